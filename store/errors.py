"""Errors whose message is addressed to the user. The command line prints them without a traceback."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Remedy:
    """The corrective action for an error, worded once for each interface.

    Attributes:
        python: A sentence that names a function or a parameter, such as "Pass force=True."
        shell: A sentence that names a command or an option, such as "Add --force."
    """

    python: str
    shell: str


class SrlexError(Exception):
    """Base class of every error that srlex reports to the user.

    Args:
        message: The cause, with the setting or file and its value. It also holds the corrective action if that is the
            same in Python and on the command line.
        remedy: The corrective action, if it differs between the two.
    """

    def __init__(self, message: str, *, remedy: Remedy | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.message} {self.remedy.python}" if self.remedy else self.message

    def format_for_shell(self) -> str:
        """Return the message, followed by the command-line wording of the remedy."""
        return f"{self.message} {self.remedy.shell}" if self.remedy else self.message


class InputError(SrlexError, ValueError):
    """Raised when an input file, a setting or an argument is invalid."""


class UnknownWordError(SrlexError, KeyError):
    """Raised when a word is not in the vocabulary."""


class StageNotBuiltError(SrlexError, FileNotFoundError):
    """Raised when a required stage has not been built, or its inputs have changed since it was built."""


class ReplacedError(SrlexError, RuntimeError):
    """Raised by a `Run` whose corpus or model was replaced on disk after the `Run` was opened."""


class DamagedError(SrlexError, OSError):
    """Raised when a stored file is missing, cannot be parsed or does not match its checksum."""


class ResourceError(SrlexError, RuntimeError):
    """Raised for insufficient memory or disk space, a locked or read-only run directory, or an unusable cluster."""
