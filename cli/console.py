"""Terminal output: results on standard output, and notes and progress on standard error."""

from __future__ import annotations

import io
import os
import sys
import time
from typing import TYPE_CHECKING, Any, TextIO

from ..store.progress import Reporter
from ..store.urls import redact_urls

if TYPE_CHECKING:
    from rich.progress import Progress

# If standard error is not a terminal, at most one progress percentage is printed per LOG_INTERVAL_SECONDS.
LOG_INTERVAL_SECONDS = 15


class _PipeTolerantFile(io.FileIO):
    """A file that redirects its descriptor to the null device when the reader of its pipe has exited."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
            return len(data)


def ignore_broken_pipe(stream: TextIO) -> TextIO:
    """Return a replacement for a standard stream that discards output once a reader such as `head` has exited.

    The command then runs to completion. The replacement writes UTF-8 regardless of the locale.

    Args:
        stream: `sys.stdout` or `sys.stderr`, whose descriptor, error handler and line buffering are retained.
    """
    buffered_file = io.BufferedWriter(_PipeTolerantFile(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(buffered_file, "utf-8", stream.errors, line_buffering=bool(stream.line_buffering))


class Console(Reporter):
    """The command line's reporter. It shows progress as a bar on a terminal, and as periodic lines in a log file.

    Use it as a context manager, so that the progress bar is removed if the command fails.
    """

    def __init__(self) -> None:
        self._step_start_time = time.monotonic()
        self._last_log_time = self._step_start_time
        self._progress_bar: Progress | None = None

    def __enter__(self) -> Console:
        return self

    def __exit__(self, *_: object) -> None:
        self._finish_step()

    def note(self, message: str) -> None:
        """Print a note on standard error.

        Args:
            message: The text, from whose URLs any credentials are removed.
        """
        print(redact_urls(message), file=sys.stderr, flush=True)

    def result(self, summary: str) -> None:
        """Remove the progress bar, and print a stage's result on standard output.

        Args:
            summary: The stage's output path and statistics.
        """
        self._finish_step()
        print(summary, flush=True)

    def progress(self, label: str, done: int, total: int) -> None:
        """Show the progress of a step on standard error, or its duration once it is complete.

        Args:
            label: The name of the step.
            done: The number of completed units.
            total: The total number of units.
        """
        current_time = time.monotonic()
        if done >= total:
            elapsed_seconds = current_time - self._step_start_time
            self._finish_step()
            self.note(f"  {label}: done in {elapsed_seconds:.1f} s")
        elif sys.stderr.isatty():
            self._update_progress_bar(label, done, total)
        elif current_time - max(self._last_log_time, self._step_start_time) > LOG_INTERVAL_SECONDS:
            self._last_log_time = current_time
            self.note(f"  {label}: {done / total:.0%}")

    def _update_progress_bar(self, label: str, completed_count: int, total_count: int) -> None:
        from rich.console import Console as RichConsole
        from rich.progress import Progress

        if self._progress_bar is None:
            self._progress_bar = Progress(console=RichConsole(stderr=True), transient=True)
            self._progress_bar.add_task("")
            self._progress_bar.start()
        task_id = self._progress_bar.task_ids[0]
        self._progress_bar.update(task_id, description=f"  {label}", completed=completed_count, total=total_count)

    def _finish_step(self) -> None:
        """Remove the progress bar, and start the timer of the next step."""
        if self._progress_bar is not None:
            self._progress_bar.stop()
        self._progress_bar = None
        self._step_start_time = time.monotonic()
