"""Detecting that training would reproduce a stored model, which can then be reused."""

from collections.abc import Sequence

from ..runner.outdated import StageResult, list_outdated_results
from ..runner.staging import StagingArea
from ..store.corpus import Corpus
from ..store.manifests import FileChecksums, normalize_json
from ..store.progress import NULL_REPORTER
from ..store.run import MODEL_VOCABULARY_PATH
from ..store.serialization import deserialize_table, serialize_table
from .settings import TrainSettings
from .vocabulary import select_vocabulary

# The _VOCABULARY_SETTINGS affect a model only through the vocabulary that they select, so `stage_vocabulary_for_reuse`
# ignores their values and compares the vocabularies.
_VOCABULARY_SETTINGS = ("vocabulary_size", "min_count", "keep_words")


def stage_vocabulary_for_reuse(
    stored_result: StageResult, staging: StagingArea, settings: TrainSettings, keep_words: Sequence[str]
) -> FileChecksums | None:
    """Stage a new vocabulary table for a stored model, if training would produce the same model again.

    That is the case if the model has the same words, and was trained on the same text with the same settings. Its
    vocabulary table must still be rewritten, because the corpus's tags may have changed.

    Args:
        stored_result: A current or outdated result of the train stage.
        staging: The staging area of the requested training.
        settings: The requested settings.
        keep_words: The normalised words of `train.keep_words`.

    Returns:
        The checksum of the staged table by its path, or None if the model cannot be reused.
    """
    manifest = stored_result.manifest
    corpus = Corpus(staging.run_directory)
    ignored_settings = dict.fromkeys(_VOCABULARY_SETTINGS)
    if manifest.settings | ignored_settings != normalize_json(settings.to_manifest_dict()) | ignored_settings:
        return None
    if not _has_training_text(corpus, manifest.inputs["ingest"], compare_tags=settings.unknown == "pos"):
        return None
    vocabulary, _ = select_vocabulary(corpus, settings, keep_words, NULL_REPORTER)
    stored_vocabulary = deserialize_table(manifest.read_file(stored_result.directory, MODEL_VOCABULARY_PATH))
    if not vocabulary["word"].equals(stored_vocabulary["word"]):
        return None
    return staging.write_file(MODEL_VOCABULARY_PATH, serialize_table(vocabulary))


def _has_training_text(corpus: Corpus, training_corpus_digest: str, *, compare_tags: bool) -> bool:
    """Return whether `corpus` has the same text as the current or outdated corpus with `training_corpus_digest`."""
    if corpus.manifest.content_digest == training_corpus_digest:
        return True
    for result in list_outdated_results(corpus.directory, "ingest"):
        if result.manifest.content_digest == training_corpus_digest and result.is_complete():
            return corpus.has_same_text(Corpus(result.directory), compare_tags=compare_tags)
    return False
