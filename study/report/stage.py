"""The definition of the report stage, and its entry function `write_report`."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, TypedDict

from ...analyze.classes.stage import CLASSES
from ...analyze.stage import ANALYZE
from ...ingest.stage import INGEST
from ...runner.stage import BuildPlan, Job, Stage
from ...runner.stage_calls import SettingsArgument, call_stage
from ...runner.staging import BuildResult, StagingArea
from ...runner.tasks import Client, run_task
from ...store.directory import RunLocation
from ...store.manifests import Manifest, read_current_manifest
from ...store.progress import NULL_REPORTER, Reporter
from ...tagging.annotations import list_annotation_files
from ...train.stage import TRAIN
from .paths import EXAMPLES_FILE_NAME, EXAMPLES_PATH, PAGE_PATH
from .settings import ReportSettings

# `UPSTREAM_STAGES` lists the stages that precede the report, in dependency order. The page shows the methods and
# settings of each stage, and `pipeline.stages` builds its stage table from the tuple. The tuple is defined in this
# module because `write_report` needs it and the package `study` must not import `pipeline`.
UPSTREAM_STAGES: tuple[Stage[Any], ...] = (INGEST, TRAIN, ANALYZE, CLASSES)


class ReportSummary(TypedDict):
    """The summary in the manifest of the report stage.

    Attributes:
        bytes: The size of `report.html`, which excludes `report-examples.js`.
    """

    bytes: int


def write_report(
    run: RunLocation,
    settings: SettingsArgument[ReportSettings] = None,
    *,
    client: Client | None = None,
    force: bool = False,
    reporter: Reporter = NULL_REPORTER,
) -> Manifest:
    """Write `analysis/report.html` for an analysed run, including its classes if it has any.

    By default the page contains no running text. Its examples are in `analysis/report-examples.js`, and the page
    displays them whenever that file is in the same directory.

    Args:
        run: The path or URL of the run directory, or a `Run`.
        settings: A `ReportSettings`, or a mapping with some of its fields. Settings that the mapping omits keep the
            run's saved values.
        client: A Dask client. One of its workers then writes the report. By default the calling process does.
        force: Whether to write the report even if it is up to date.
        reporter: Receives notes and progress updates.

    Returns:
        The manifest of the report stage. Its `files` lists the report's files.

    Raises:
        SrlexError: If the run has not been analysed, or if a setting is invalid.

    Examples:
        >>> list(write_report("runs/default").files)
        ['analysis/report-examples.js', 'analysis/report.html']
    """
    return call_stage(REPORT, run, settings, client=client, force=force, reporter=reporter)


def _plan_build(job: Job[ReportSettings]) -> BuildPlan:
    # Add `upstream_settings` to the fingerprint, because the page lists them. The content digests of the dependencies
    # are insufficient, because a setting can change without changing the files of its stage.
    manifests = [read_current_manifest(job.run_directory, stage.name) for stage in UPSTREAM_STAGES]
    upstream_settings = [manifest.settings for manifest in manifests if manifest]
    annotation_files = list_annotation_files(job.run_directory)

    def build_report(staging: StagingArea) -> BuildResult:
        task = partial(_write_report_files, staging, job.settings, annotation_files)
        return run_task(job.client, task, reporter=job.reporter)

    return BuildPlan(build_report, external_inputs=[upstream_settings, annotation_files])


def _write_report_files(
    staging: StagingArea, settings: ReportSettings, annotation_files: Sequence[str], reporter: Reporter
) -> BuildResult:
    # Every command imports this module, so polars, matplotlib and Jinja are imported only when a report is written.
    from ...store.run import Run
    from .page import render_page

    report_files = render_page(Run(staging.run_directory), settings, UPSTREAM_STAGES, annotation_files, reporter)
    checksums = staging.write_file(PAGE_PATH, report_files.page)
    if report_files.examples_script is not None:
        checksums |= staging.write_file(EXAMPLES_PATH, report_files.examples_script)
    return BuildResult(checksums, ReportSummary(bytes=len(report_files.page)))


def _format_summary(manifest: Manifest) -> Iterator[str]:
    """Yield a line that says which file, if any, quotes the corpus."""
    if EXAMPLES_PATH in manifest.files:
        yield (
            "The page contains no running text. "
            f"Its examples, which quote the corpus, are in {EXAMPLES_FILE_NAME} in the same directory."
        )
    # A manifest that predates the setting `report.examples` has no key "examples". Read the settings dictionary
    # directly, because `ReportSettings` would substitute a nonzero default for the missing key.
    elif manifest.settings.get("examples"):
        yield "The page contains examples, which quote the corpus."


REPORT = Stage(
    name="report",
    help_text="write the report of an analysed run",
    description=(
        "Write analysis/report.html, a page that works offline and shows the run's classes, words, clusters, figures "
        "and methods. By default its examples, which quote the corpus, are in a second file, report-examples.js."
    ),
    dependencies=(ANALYZE.name,),
    optional_dependencies=(CLASSES.name,),
    settings_class=ReportSettings,
    plan_build=_plan_build,
    output_path=PAGE_PATH,
    format_summary=_format_summary,
    revisions=(
        "the page now states which features were clustered, and also scores the successors alone",
        "the page is organised by class",
        "the examples are in a second file, and annotations have timestamps",
        "the layouts of large transition graphs differ slightly",
    ),
)
