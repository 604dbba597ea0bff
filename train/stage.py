"""The train stage: its public function, and its entry in the table of stages."""

from collections.abc import Iterator

from ..runner.outdated import StageResult
from ..runner.stage import BuildPlan, Job, Stage
from ..runner.stage_calls import SettingsArgument, call_stage
from ..runner.staging import BuildResult, StagingArea
from ..runner.tasks import Client, select_client
from ..store.directory import RunLocation
from ..store.manifests import FileChecksums, Manifest
from ..store.progress import NULL_REPORTER, Reporter
from ..store.urls import redact_urls
from .neural.ranks import get_rank
from .settings import TrainSettings
from .summary import get_train_summary

# The description of each learner. `_describe_methods` inserts it after the words "were learned".
_LEARNER_DESCRIPTIONS = {
    "smoothed": "from the counts of word pairs in five bands of lags, smoothed with a low-rank factorisation",
    "exact": "as the table that TD(λ) converges to",
    "fitted": "by a residual network, initialised from a low-rank factorisation of the table that TD(λ) converges to "
    "and fitted to that table",
    "td": "by a residual network trained with temporal-difference targets",
}


def train(
    run: RunLocation,
    settings: SettingsArgument[TrainSettings] = None,
    *,
    client: Client | None = None,
    force: bool = False,
    reporter: Reporter = NULL_REPORTER,
) -> Manifest:
    """Learn the successor representations of an ingested corpus, and write them to `sr.zarr` in the run directory.

    Training is skipped if the run already has a model for this corpus and these settings. An interrupted training
    resumes from its completed tasks and its last checkpoint.

    Args:
        run: The path or URL of the run directory, or a `Run`.
        settings: A `TrainSettings`, which specifies all settings, or a mapping with some of them by name. Settings that
            a mapping omits keep the run's saved values.
        client: A Dask client, whose workers run the tasks. By default the threads of this process run them.
        force: Whether to train again even if nothing has changed.
        reporter: The receiver of notes and progress updates.

    Returns:
        The manifest of the stage. Its `summary` has the vocabulary size (`words`), the fraction of tokens outside the
        vocabulary (`unknown_share`), the `hardware`, and the validation loss for each discount factor (`held_out`).

    Raises:
        StageNotBuiltError: If the run has no ingested corpus.
        InputError: If a setting is invalid, or too few words reach `train.min_count`.
        ResourceError: If there is not enough memory or disk space.

    Examples:
        >>> train("runs/mine", TrainSettings(learner="exact", gammas=(0.2,))).settings["gammas"]
        [0.2]
    """
    return call_stage(TRAIN, run, settings, client=client, force=force, reporter=reporter)


def _read_keep_words(job: Job[TrainSettings]) -> list[str]:
    """Return the distinct words of the `train.keep_words` file, normalised like the corpus and sorted."""
    settings = job.settings
    if not settings.keep_words:
        return []
    from ..formats.tables.reader import read_word_list
    from ..store.corpus import Corpus

    word_list = read_word_list(
        settings.keep_words, settings.encoding, encoding_key="train.encoding", reporter=job.reporter
    )
    corpus = Corpus(job.run_directory)
    return sorted({corpus.normalize_word(word) for word in word_list["word"]})


def _plan_build(job: Job[TrainSettings]) -> BuildPlan:
    settings = job.settings
    keep_words = _read_keep_words(job)

    def build_result(staging: StagingArea) -> BuildResult:
        from .task_graph import build_model

        unused_keys = [f"train.{name}" for name in settings.list_unused_settings()]
        if unused_keys:
            job.reporter.note(f"train.learner={settings.learner} ignores these settings: {', '.join(unused_keys)}.")
        # Under torchrun, `client` is None, because this process is rank 0 and must run the training task itself.
        # Otherwise, passing an estimate of 0 CPU seconds stops `select_client` from starting a local cluster: the
        # training tasks run as fast on threads as on local workers.
        client = select_client(job.client, 0) if get_rank() is None else None
        return build_model(staging, settings, keep_words, client, job.reporter)

    def adapt_result(stored_result: StageResult, staging: StagingArea) -> FileChecksums | None:
        from .reuse import stage_vocabulary_for_reuse

        return stage_vocabulary_for_reuse(stored_result, staging, settings, keep_words)

    def describe_input_changes(previous_manifest: Manifest) -> Iterator[str]:
        if previous_manifest.inputs != TRAIN.read_input_digests(job.run_directory):
            yield "the corpus has changed"
        elif TRAIN.build_settings(previous_manifest.settings).keep_words == settings.keep_words:
            yield f"the words in train.keep_words={redact_urls(str(settings.keep_words))} have changed"

    return BuildPlan(
        build_result,
        external_inputs=keep_words,
        describe_input_changes=describe_input_changes,
        adapt_result=adapt_result,
    )


def _format_summary(manifest: Manifest) -> Iterator[str]:
    summary = get_train_summary(manifest)
    yield f"{summary['words']:,} words; {summary['unknown_share']:.1%} of the tokens are outside the vocabulary."
    if summary["held_out"]:
        losses = ", ".join(f"{loss:.3f} at γ = {gamma}" for gamma, loss in summary["held_out"].items())
        yield f"Held-out loss in nats: {losses}."
    else:
        yield "There is no validation text, so the held-out loss was not computed."


def _describe_target(settings: TrainSettings) -> str:
    if settings.learner == "smoothed":
        return "λ = 1"
    match settings.td_target:
        case "one_step":
            return "1-step targets"
        case "n_step":
            return f"{settings.td_n}-step targets"
        case "lambda":
            return f"λ = {settings.td_lambda}"


def _describe_methods(manifest: Manifest) -> Iterator[str]:
    settings = TRAIN.build_settings(manifest.settings)
    summary = get_train_summary(manifest)
    uses_tags = settings.unknown == "pos"
    directions = "Successor and predecessor" if settings.predecessors else "Successor"
    unknown_tokens = "unknown-word tokens" if uses_tags else "unknown-word token"
    gammas = ", ".join(map(str, settings.gammas))
    yield (
        f"{directions} representations of {summary['words']:,} vocabulary entries, counting the boundary and the "
        f"{unknown_tokens}, were learned {_LEARNER_DESCRIPTIONS[settings.learner]} "
        f"(γ = {gammas}; {_describe_target(settings)})."
    )
    if summary["unknown_share"]:
        unknown_percentage = 100 * summary["unknown_share"]
        replacement = "a token for their part of speech" if uses_tags else "one unknown-word token"
        yield f"Words outside the vocabulary, {unknown_percentage:.2g}% of the tokens, were replaced by {replacement}."


TRAIN: Stage[TrainSettings] = Stage(
    name="train",
    help_text="learn the successor representations and write sr.zarr",
    description=(
        "Select the vocabulary, learn a successor representation for each discount factor in train.gammas, and write "
        "the matrices to sr.zarr in the run directory. An interrupted training resumes when the command is repeated."
    ),
    dependencies=("ingest",),
    settings_class=TrainSettings,
    plan_build=_plan_build,
    output_path="sr.zarr",
    format_summary=_format_summary,
    describe_methods=_describe_methods,
    keep_partial_results=True,
)
