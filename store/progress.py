"""The interface through which a stage reports to its caller. The library never prints."""


class Reporter:
    """A receiver of messages and progress updates that discards them all.

    Subclass it and override its methods to display or log them.
    """

    def note(self, message: str) -> None:
        """Receive a message for the user, such as a warning or an assumption about the input.

        Args:
            message: One or more complete sentences.
        """

    def result(self, summary: str) -> None:
        """Receive the summary of a stage that has finished.

        Args:
            summary: The location of the stage's results, and its main statistics.
        """

    def progress(self, label: str, done: int, total: int) -> None:
        """Receive a progress update.

        Args:
            label: The name of the current step, such as "Training".
            done: The number of completed units of work in this step.
            total: The total number of units of work in this step.
        """


NULL_REPORTER = Reporter()
