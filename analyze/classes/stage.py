"""The definition of the classes stage, its public entry function, and the descriptions of its result."""

from collections.abc import Iterator
from functools import partial

from ...runner.stage import BuildPlan, Job, Stage
from ...runner.stage_calls import SettingsArgument, call_stage
from ...runner.staging import BuildResult, StagingArea
from ...runner.tasks import Client, run_task
from ...store.directory import RunLocation
from ...store.manifests import Manifest
from ...store.progress import NULL_REPORTER, Reporter
from .settings import ClassesSettings
from .summary import get_classes_summary


def find_classes(
    run: RunLocation,
    settings: SettingsArgument[ClassesSettings] = None,
    *,
    client: Client | None = None,
    force: bool = False,
    reporter: Reporter = NULL_REPORTER,
) -> Manifest:
    """Find the senses of all words of a corpus, and assign a class to each word and each sense.

    The classes are induced from neighbouring words and spelling. They need neither tags nor a trained model. Read the
    result with `Run.table("classes")` and `Run.table("senses")`. The stage is skipped if its result is up to date.

    Args:
        run: The path or URL of a run with an ingested corpus, or a `Run`.
        settings: A mapping of the settings to change, or a complete `ClassesSettings`. Settings that a mapping omits
            keep the values that are saved in the run.
        client: A Dask client, one of whose workers builds the stage. Without one, this process builds it.
        force: Whether to rebuild the stage even if it is up to date.
        reporter: Receives notes and progress.

    Returns:
        The stage's manifest. Its `summary` has the number of classes as `k`, the numbers of `types` and `tokens`, and
        the number of `ambiguous_types` with their total number of `senses`.

    Raises:
        InputError: A setting is invalid.

    Examples:
        >>> find_classes("runs/mine", ClassesSettings(k=17)).summary["k"]
        17
    """
    return call_stage(CLASSES, run, settings, client=client, force=force, reporter=reporter)


def _plan_build(job: Job[ClassesSettings]) -> BuildPlan:
    def build_stage(staging: StagingArea) -> BuildResult:
        return run_task(job.client, partial(_run_classes_task, staging, job.settings), reporter=job.reporter)

    return BuildPlan(build_stage)


def _run_classes_task(staging: StagingArea, settings: ClassesSettings, reporter: Reporter) -> BuildResult:
    # The import is deferred so that only the process that runs the task loads SciPy and polars.
    from .classes_task import build_classes

    return build_classes(staging, settings, reporter)


def _describe_methods(manifest: Manifest) -> Iterator[str]:
    summary = get_classes_summary(manifest)
    features = "its adjacent words alone"
    if CLASSES.build_settings(manifest.settings).spelling:
        features = "its adjacent words and its spelling, including letter case"
    yield (
        f"Every type was assigned to one of {summary['k']} classes from {features}, "
        "without tags or successor representations."
    )
    if summary["automatic"]:
        subject = "That number"
        if summary["requested_k"] != summary["k"]:
            subject = f"We requested {summary['requested_k']}, the number that"
        yield f"{subject} maximised held-out likelihood minus a penalty per class, among cuts of 2 classes or more."
    if summary["ambiguous_types"]:
        yield (
            f"The tokens of {summary['ambiguous_types']:,} types were divided by their contexts into "
            f"{summary['senses']:,} senses, which were classified separately."
        )


def _format_summary(manifest: Manifest) -> Iterator[str]:
    summary = get_classes_summary(manifest)
    yield f"{summary['k']} classes for {summary['types']:,} word types."
    if summary["ambiguous_types"]:
        yield f"{summary['ambiguous_types']:,} word types have several senses, which are listed in analysis/senses.tsv."


CLASSES: Stage[ClassesSettings] = Stage(
    name="classes",
    help_text="find the senses of all words and assign a class to each, without tags",
    description=(
        "Find the senses of all words of the corpus, and assign a class to each word and each sense. The classes are "
        "induced from neighbouring words and spelling, and need neither tags nor a trained model."
    ),
    dependencies=("ingest",),
    settings_class=ClassesSettings,
    plan_build=_plan_build,
    output_path="analysis/classes.tsv",
    format_summary=_format_summary,
    describe_methods=_describe_methods,
    get_downstream_stages=lambda _: ("report",),
    revisions=(
        "words now have senses, prefixes and common stems are features, and the merge criterion has changed",
        "cells of the TSV files are quoted where necessary",
    ),
)
