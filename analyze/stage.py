"""The definition of the analyze stage, and its public entry function."""

from ..runner.stage import BuildPlan, Job, Stage
from ..runner.stage_calls import SettingsArgument, call_stage
from ..runner.staging import BuildResult, StagingArea
from ..runner.tasks import Client
from ..store.directory import RunLocation
from ..store.manifests import Manifest
from ..store.progress import NULL_REPORTER, Reporter
from .descriptions import describe_analysis_methods, format_analysis_summary
from .settings import BUILTIN_WORD_SETS, AnalyzeSettings


def analyze(
    run: RunLocation,
    settings: SettingsArgument[AnalyzeSettings] = None,
    *,
    client: Client | None = None,
    force: bool = False,
    reporter: Reporter = NULL_REPORTER,
) -> Manifest:
    """Cluster words by their successor representations, and score the clusters against the corpus's tags.

    The tables and figures are written to the `analysis` directory of the run. Read the tables with `Run.table`. The
    stage is skipped if its result is up to date.

    Args:
        run: The path or URL of a trained run, or a `Run`.
        settings: A mapping of the settings to change, or a complete `AnalyzeSettings`. Settings that a mapping omits
            keep the values that are saved in the run.
        client: A Dask client. Without one, the tasks run on threads in this process.
        force: Whether to rebuild the stage even if it is up to date.
        reporter: Receives notes and progress.

    Returns:
        The stage's manifest. Its `summary["scores"]` has a record for each word set, algorithm and γ, and
        `summary["figures"]` has the caption of each figure.

    Raises:
        InputError: A setting or a word list is invalid.

    Examples:
        >>> manifest = analyze("runs/mine", AnalyzeSettings(control=False, map=False, figures=False))
        >>> list(manifest.summary["scores"][0])[:7]
        ['words', 'algorithm', 'gamma', 'k', 'ari', 'nmi', 'purity']
    """
    return call_stage(ANALYZE, run, settings, client=client, force=force, reporter=reporter)


def _plan_build(job: Job[AnalyzeSettings]) -> BuildPlan:
    """Read the word lists, whose content is part of the stage's fingerprint."""
    from ..formats.tables.reader import read_word_list

    settings = job.settings
    word_lists = {
        path: read_word_list(path, settings.encoding, encoding_key="analyze.encoding", reporter=job.reporter).rows()
        for path in settings.words
        if path not in BUILTIN_WORD_SETS
    }

    def build_stage(staging: StagingArea) -> BuildResult:
        from .task_graph import build_analysis

        return build_analysis(staging, settings, word_lists, job.client, job.reporter)

    return BuildPlan(build_stage, external_inputs=word_lists)


ANALYZE = Stage(
    name="analyze",
    help_text="cluster words by their successor representations, score the clusters and write the report",
    description=(
        "Cluster sets of words by their successor representations, score the clusters against the corpus's tags, and "
        "draw the figures. The command then updates the classes, unless analyze.classes is false, and the report."
    ),
    dependencies=("train",),
    settings_class=AnalyzeSettings,
    plan_build=_plan_build,
    output_path="analysis",
    format_summary=format_analysis_summary,
    describe_methods=describe_analysis_methods,
    get_downstream_stages=lambda settings: ("classes", "report") if settings.classes else ("report",),
    revisions=(
        "the default features are now the cube roots of both sides, and successors alone are also scored",
        "large word sets use a sketched PCA and sampled k-means",
        "transitions include the mass outside the word set, maps have labels, and the default subnetwork has only "
        "clusters that are mostly numerals or month names",
        "the variance that PCA explains is recorded, and figures have specific captions",
        "only a network has an untrained control, UMAP runs fewer epochs, and the sketched PCA has fewer directions",
        "the default consensus compares co-association profiles, and scores have ranges over resampled trials",
    ),
)
