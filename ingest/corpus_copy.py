"""Building a run's ingest stage by copying the ingested corpus of another run."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, cast

from ..runner.builder import compute_fingerprint, run_stage
from ..runner.stage import BuildPlan, Job
from ..runner.staging import BuildResult, StagingArea
from ..runner.tasks import Client, map_tasks
from ..store.directory import Directory, RunLocation
from ..store.manifests import Manifest, require_manifest
from ..store.progress import NULL_REPORTER, Reporter
from .stage import INGEST

if TYPE_CHECKING:
    # CorpusSummary is imported only for type checking, because `store.corpus` imports NumPy, which would slow down
    # `srlex --help`.
    from ..store.corpus import CorpusSummary

_STORED_BYTES_PER_TOKEN = 5
_FILES_PER_TASK = 32


def copy_corpus(
    run: RunLocation,
    source_run: RunLocation,
    *,
    client: Client | None = None,
    force: bool = False,
    reporter: Reporter = NULL_REPORTER,
) -> Manifest:
    """Copy another run's ingested corpus into a run, instead of reading and tokenising the text again.

    Args:
        run: The path or URL of the run directory that receives the copy, or a `Run`.
        source_run: The run to copy from.
        client: A Dask client, which is used only if one of the two runs is in object storage.
        force: Whether to copy again even if `run` already has this corpus.
        reporter: Receives progress and notes.

    Returns:
        The manifest of the ingest stage of `run`, which has the settings and the summary of `source_run`.

    Raises:
        StageNotBuiltError: If `source_run` has no ingested corpus.

    Examples:
        >>> copy_corpus("runs/second", "runs/default").stage
        'ingest'
    """
    source_directory = Directory.from_location(source_run)
    source_manifest = require_manifest(source_directory, "ingest")

    def build_copy(job_client: Client | None, staging: StagingArea) -> BuildResult:
        token_count = cast("CorpusSummary", source_manifest.summary)["tokens"]
        staging.run_directory.check_disk_space(_STORED_BYTES_PER_TOKEN * token_count, "the corpus")
        paths = list(source_manifest.files)
        path_groups = [paths[start : start + _FILES_PER_TASK] for start in range(0, len(paths), _FILES_PER_TASK)]
        # `task_manifest` omits the summary, which can be large and which the copy tasks do not read.
        task_manifest = replace(source_manifest, summary={})
        copy_files = partial(_copy_files, manifest=task_manifest, source_directory=source_directory, staging=staging)
        # If both runs are local, this process copies the files, which is faster than starting Dask workers.
        is_local = source_directory.is_local and staging.run_directory.is_local
        map_tasks(
            None if is_local else job_client, copy_files, path_groups, label="Copying the corpus", reporter=reporter
        )
        return BuildResult(source_manifest.files, source_manifest.summary)

    # `revisions` is truncated so that the new manifest records `source_manifest.revision`, and not the revision of the
    # installed srlex.
    copy_stage = replace(
        INGEST,
        plan_build=lambda job: BuildPlan(partial(build_copy, job.client), source_manifest.content_digest),
        revisions=INGEST.revisions[: source_manifest.revision],
    )
    settings = INGEST.build_settings(source_manifest.settings)
    return run_stage(copy_stage, Job(Directory.from_location(run), settings, client, reporter), force=force)


def is_corpus_copy(manifest: Manifest) -> bool:
    """Return whether `copy_corpus` wrote a manifest, in which case its content digest is its only external input.

    Args:
        manifest: The manifest of a run's ingest stage.
    """
    copy_fingerprint = compute_fingerprint(manifest.settings, {}, manifest.content_digest, manifest.revision)
    return manifest.fingerprint == copy_fingerprint


def _copy_files(paths: list[str], *, manifest: Manifest, source_directory: Directory, staging: StagingArea) -> None:
    for path in paths:
        staging.write_file(path, manifest.read_file(source_directory, path))
