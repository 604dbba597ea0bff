"""The definition of the ingest stage, and its entry function."""

import importlib.util

from ..formats.corpus.discovery import CorpusArgument, resolve_corpus_arguments
from ..runner.stage import BuildPlan, Job, Stage
from ..runner.stage_calls import SettingsArgument, call_stage
from ..runner.staging import BuildResult, StagingArea
from ..runner.tasks import Client
from ..store.directory import RunLocation
from ..store.legacy import record_letter_case
from ..store.manifests import Manifest, read_manifest_if_intact
from ..store.progress import NULL_REPORTER, Reporter
from ..text.options import ENGLISH_TAGGER
from .descriptions import describe_methods, format_summary
from .inputs import find_inputs
from .settings import IngestSettings


def ingest(
    run: RunLocation,
    corpus: CorpusArgument = (),
    settings: SettingsArgument[IngestSettings] = None,
    *,
    client: Client | None = None,
    force: bool = False,
    reporter: Reporter = NULL_REPORTER,
) -> Manifest:
    """Read and tokenise a corpus, and store its tokens and vocabulary in a run directory.

    Nothing is recomputed if the run already has this corpus with the same settings.

    Args:
        run: The path or URL of the run directory, or a `Run`.
        corpus: One or more files, directories, glob patterns or URLs. By default this is the run's previous corpus,
            or the State of the Union addresses if the run has none.
        settings: An `IngestSettings`, or a mapping of the settings to change, such as `{"language": "de"}`. Settings
            that a mapping omits keep the run's saved values.
        client: A Dask client that runs the tasks. Without one, they run in this process.
        force: Whether to rebuild the stage even if it is up to date.
        reporter: Receives progress and notes.

    Returns:
        The stage's manifest. Its `summary` includes the numbers of `tokens`, word `types`, `files` and
        `validation_tokens`, and the source of the `tags`.

    Raises:
        InputError: If a setting is invalid, or if a corpus file is missing, malformed or of an ambiguous format.

    Examples:
        >>> ingest("runs/mine", "texts/", IngestSettings(boundary="paragraph")).settings["boundary"]
        'paragraph'
    """
    corpus_arguments = resolve_corpus_arguments(corpus)
    return call_stage(INGEST, run, settings, corpus=corpus_arguments, client=client, force=force, reporter=reporter)


def _resolve_tagger(settings: IngestSettings) -> str | None:
    """Return the spaCy pipeline that `ingest.tagger` selects, or None if it selects none."""
    if settings.tagger == "auto":
        return ENGLISH_TAGGER if settings.language == "en" and importlib.util.find_spec(ENGLISH_TAGGER) else None
    return None if settings.tagger.lower() == "none" else settings.tagger


def _plan_build(job: Job[IngestSettings]) -> BuildPlan:
    inputs = find_inputs(job.corpus, job.settings, job.run_directory)
    tagger = _resolve_tagger(job.settings)

    def build_result(staging: StagingArea) -> BuildResult:
        from .task_graph import build_corpus

        previous_manifest = read_manifest_if_intact(job.run_directory, "ingest")
        if previous_manifest:
            old_lowercase = previous_manifest.settings["lowercase"]
            record_letter_case(job.run_directory, old_lowercase=old_lowercase, new_lowercase=job.settings.lowercase)
        return build_corpus(staging, inputs, job.settings, tagger, job.client, job.reporter)

    return BuildPlan(
        build_result,
        external_inputs=[inputs.list_file_versions(), tagger],
        input_summary=inputs.get_summary_fields(),
        describe_input_changes=inputs.describe_changes,
    )


INGEST = Stage(
    name="ingest",
    help_text="read a corpus into token shards and a vocabulary",
    description=(
        "Read and tokenise a corpus, hold out a validation split, and store the token shards and the vocabulary in "
        "the run directory. If the corpus has no gold tags and a spaCy tagger is available, a sample of the tokens "
        "is tagged to give each word type a part of speech."
    ),
    settings_class=IngestSettings,
    plan_build=_plan_build,
    output_path="corpus",
    format_summary=format_summary,
    describe_methods=describe_methods,
    revisions=(
        "words are now split at dashes, typographic variants are one word type, documentation files are skipped, "
        "and a determiner without a noun is tagged PRON",
        "each token's letter case and document are stored",
        "document metadata is stored, and transcripts are tagged from their %mor tier",
        "conditions apply to lists and long values, copies of a frequent utterance are held out independently, "
        "a treebank's invisible tokens are kept, and more CHAT codes are supported",
    ),
    reads_corpus=True,
)
