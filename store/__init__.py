"""The run directory: its on-disk formats, and `Run`, through which the studies read them."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .directory import RunLocation
    from .run import Run

__all__ = ["open_run"]


def open_run(run: RunLocation) -> Run:
    """Open a run directory in its current state.

    Only the manifest of the corpus is read here. Tables and matrices are read when they are first used.

    Args:
        run: The path or fsspec URL of the run directory, or a `Run` to reopen.

    Returns:
        A `Run`, which gives access to the vocabulary, the successor representations and the result tables.

    Raises:
        StageNotBuiltError: If the directory has no ingested corpus.

    Examples:
        >>> srlex.open_run("runs/default").gammas
        (0.2, 0.5, 0.8)
    """
    from .directory import Directory
    from .run import Run

    return Run(Directory.from_location(run))
