"""Successor representations of words, and the word classes that they contain.

`run` builds a run from a corpus, `open_run` opens an existing run, and the functions of `study` query it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import study
from .store import open_run
from .store.progress import NULL_REPORTER, Reporter

if TYPE_CHECKING:
    from collections.abc import Mapping

    from .formats.corpus.discovery import CorpusArgument
    from .formats.text_files import FilePath
    from .runner.tasks import Client
    from .store.directory import RunLocation
    from .store.run import Run

__version__ = "0.3.0"
__all__ = ["__version__", "open_run", "run", "study"]


def run(
    corpus: CorpusArgument = (),
    folder: RunLocation = "runs/default",
    *,
    config: FilePath | None = None,
    settings: Mapping[str, Any] | None = None,
    origin: RunLocation | None = None,
    force: bool = False,
    scheduler: str | None = None,
    workers: int | None = None,
    client: Client | None = None,
    reporter: Reporter = NULL_REPORTER,
) -> Run:
    """Ingest a corpus, train its successor representations and analyse them, as the command `srlex run` does.

    The word classes and the report are then brought up to date too. Stages that are already up to date are skipped.
    The run saves its corpus and settings, so a later call needs only `folder` and the settings that change.

    Args:
        corpus: A file, directory, glob pattern or URL, or a list of them. By default the run's saved corpus is used,
            or else the State of the Union addresses.
        folder: The path or URL of the run directory, or a `Run`. The directory is created if it does not exist.
        config: The name of a preset ("fast", "paper" or "none"), or the path of a TOML file.
        settings: Values that override `config`, either by key, as in `{"train.learner": "exact"}`, or by stage, as in
            `{"train": {"learner": "exact"}}`.
        origin: Another run, whose ingested corpus is copied instead of reading `corpus`.
        force: Whether to rebuild the stages even if they are up to date.
        scheduler: The address of a Dask scheduler. By default a local cluster is started for workloads that are large
            enough to benefit from one.
        workers: The number of workers in the local cluster. The default is one for each core. With 0, all tasks run in
            the calling process.
        client: An existing Dask client to use instead of `scheduler` and `workers`. It is left open.
        reporter: The receiver of notes, progress and each stage's summary. By default nothing is printed.

    Returns:
        The opened run.

    Raises:
        InputError: If a file or a setting is invalid.
        ResourceError: If memory or disk space is insufficient, another process is writing to the run, or the Dask
            cluster cannot be used.

    Examples:
        >>> run = srlex.run("texts/", "runs/mine", config="fast", settings={"ingest.boundary": "paragraph"})
        >>> run.gammas
        (0.2,)
    """
    from .formats.corpus.discovery import resolve_corpus_arguments
    from .pipeline.configuration import Command
    from .pipeline.execution import execute_command
    from .pipeline.stages import RUN_COMMAND_STAGES
    from .runner.client import create_client
    from .store.directory import Directory

    command = Command(
        stage_names=RUN_COMMAND_STAGES,
        run_directory=Directory.from_location(folder),
        corpus=resolve_corpus_arguments(corpus),
        origin=origin,
        config=config,
        settings=settings or {},
        force=force,
    )
    with create_client(scheduler, command.run_directory, workers=workers) as default_client:
        execute_command(command, client=client or default_client, reporter=reporter)
    return open_run(folder)
