"""A reporter for tests that check a function's notes."""

from srlex.store.progress import Reporter


class RecordingReporter(Reporter):
    """Appends each note to `notes`."""

    def __init__(self):
        self.notes = []

    def note(self, message):
        self.notes.append(message)
