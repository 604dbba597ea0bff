"""Adaptation of the runs that srlex 0.1 and 0.2 stored.

Reading a run never modifies it, so the adaptation happens in memory. `read_manifest` calls
`fill_missing_summary_keys`, so all other code can index every current summary key. A manifest's `settings` are not
completed, because they determine its fingerprint. The settings classes supply the defaults of newer settings. An
analysis from srlex 0.1 may record `features="contexts"`, which `AnalyzeSettings` rejects: see `analyze.descriptions`.

Data that an older version did not store cannot be reconstructed. A corpus from srlex 0.1 has no surface forms, source
table or document metadata, and its validation text comes last: see `token_blocks.has_surface_forms`. The annotation
files of srlex 0.2 lack two fields, which `tagging.annotations` infers because that module defines their format.
"""

from __future__ import annotations

import json
import posixpath
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from .directory import Directory
from .errors import DamagedError

if TYPE_CHECKING:
    import polars as pl

# UNRECORDED_LANGUAGE is the `tokenizer_language` of a corpus from srlex 0.1 or 0.2. Those versions recorded neither
# whether the corpus had raw text, nor whether spaCy had tokenisation rules for its language.
UNRECORDED_LANGUAGE = "unrecorded"

# srlex 0.1 stored the files of an outdated result directly in OUTDATED_DIRECTORY_0_1. Later versions create a
# subdirectory for each result.
OUTDATED_DIRECTORY_0_1 = "outdated"

# The first revision of the ingest stage that normalises typographic variants.
_NORMALIZATION_REVISION = 1
# The first revision of the ingest stage that stores a row for each metadata value that it omits.
_OMISSION_ROWS_REVISION = 4

# The file at _LETTER_CASE_PATH records whether the annotated corpus was case-sensitive, because the annotation files of
# srlex 0.2 lack that information.
_LETTER_CASE_PATH = "srlex-answers/letter-case.json"

type _Summary = dict[str, Any]


def fill_missing_summary_keys(stage: str, summary: _Summary) -> _Summary:
    """Return a stage's summary with a value for each key that older versions did not write.

    Args:
        stage: The name of the stage.
        summary: The summary as it is stored in the manifest. A complete summary is returned with equal content.
    """
    match stage:
        case "ingest":
            return _fill_ingest_summary(summary)
        case "analyze":
            return _fill_analyze_summary(summary)
        case "classes":
            return _fill_classes_summary(summary)
        case _:
            return summary


def _add_defaults(record: _Summary, **defaults: Any) -> _Summary:
    """Return `record` with the `defaults` that it lacks. Its existing keys keep their order."""
    return record | {key: value for key, value in defaults.items() if key not in record}


def _fill_ingest_summary(summary: _Summary) -> _Summary:
    summary = _add_defaults(summary, tokenizer_language=UNRECORDED_LANGUAGE)
    if "passages" in summary:
        return summary
    # srlex 0.1 did not record the text order, so each shard is one token block and the validation shards come last.
    shard_paths = [*summary["shards"]["train"], *summary["shards"]["validation"]]
    return summary | {"passages": [[path] for path in shard_paths]}


def _fill_analyze_summary(summary: _Summary) -> _Summary:
    # `sampled_words` defaults to the size of the word set, because the versions that did not record it ran k-means on
    # all words.
    word_sets = {
        name: _add_defaults(word_set, trials=None, sampled_words=word_set["words"])
        for name, word_set in summary["word_sets"].items()
    }
    summary = summary | {"word_sets": word_sets}
    missing_ranges = {f"{name}_{bound}": None for name in ("ari", "nmi", "purity") for bound in ("min", "max")}
    for key in {"scores", "successor_scores"} & summary.keys():
        summary[key] = [_add_defaults(record, **missing_ranges) for record in summary[key]]
    return _add_defaults(summary, predecessors=None, pca=[], low_rank=False, consensus="pairs")


def _fill_classes_summary(summary: _Summary) -> _Summary:
    # `ambiguous_types` and `senses` default to 0, because srlex 0.1 did not divide words into senses.
    return _add_defaults(summary, requested_k=summary["k"], ambiguous_types=0, senses=0)


def has_context_features(analyze_settings: Mapping[str, Any]) -> bool:
    """Return whether an analysis used `analyze.features=contexts`, which only srlex 0.1 accepts.

    Args:
        analyze_settings: The `settings` of the analyze stage's manifest.
    """
    return bool(analyze_settings["features"] == "contexts")


def convert_marker(marker: Mapping[str, Any]) -> dict[str, dict[str, Any]] | None:
    """Convert the `srlex.json` of srlex 0.1, which has all settings of every stage, whether it was built or not.

    Args:
        marker: The parsed content of `srlex.json`.

    Returns:
        The settings by stage name, with the corpus locations under "corpus" in those of ingest. None if a later
        version wrote the file.
    """
    if "borrowed" not in marker:
        return None
    settings_by_stage = {stage: dict(settings) for stage, settings in marker.items() if isinstance(settings, dict)}
    settings_by_stage["ingest"]["corpus"] = marker["corpus"]
    return settings_by_stage


def has_spelling_variants(ingest_revision: int) -> bool:
    """Return whether a corpus may have a separate word type for each typographic variant of a word, as in srlex 0.1.

    Args:
        ingest_revision: The `revision` of the corpus's manifest.
    """
    return ingest_revision < _NORMALIZATION_REVISION


def group_spelling_variants(words: pl.Series, normalize_word: Callable[[str], str]) -> dict[str, list[str]]:
    """Group the word types of a corpus from srlex 0.1 that the current version would merge or respell.

    Args:
        words: All word types of the corpus, by descending count.
        normalize_word: The function that returns the current version's word type for a stored one.

    Returns:
        For each normalised word type that is stored with another spelling, its stored spellings by descending count.
    """
    # Skip the words that consist only of printable ASCII characters other than the backtick, because normalisation
    # never changes them.
    candidate_words = words.filter(words.str.contains("[^ -_a-~]"))
    normalized_words = {}
    for word in candidate_words:
        normalized_word = normalize_word(word)
        if normalized_word != word:
            normalized_words[word] = normalized_word
    variants: dict[str, list[str]] = {}
    for word in words.filter(words.is_in([*normalized_words, *normalized_words.values()])):
        variants.setdefault(normalized_words.get(word, word), []).append(word)
    return variants


def normalize_like_0_1(word: str) -> str:
    """Return a word with only the normalisation that srlex 0.1 applied, which replaced the curly apostrophe.

    Args:
        word: A word as the user typed it.
    """
    return word.strip().replace("’", "'")


def has_unmarked_omissions(ingest_revision: int, omitted_value_count: int) -> bool:
    """Return whether any missing metadata value of a corpus may be one that was omitted for its size.

    srlex 0.2 stored no row for an omitted value, so it cannot be distinguished from a key that the document lacks.

    Args:
        ingest_revision: The `revision` of the corpus's manifest.
        omitted_value_count: The number of metadata values that the ingest omitted.
    """
    return ingest_revision < _OMISSION_ROWS_REVISION and omitted_value_count > 0


def add_missing_items_column(table: pl.DataFrame) -> pl.DataFrame:
    """Return a table of document metadata with the column `items`, which srlex 0.2 did not store.

    srlex 0.2 joined the items of a list with ", ", so any value that contains this separator is treated as a list.

    Args:
        table: The table as it is stored, with the columns `document`, `key` and `value`, and possibly `items`.
    """
    import polars as pl

    if "items" in table.columns:
        return table
    return table.with_columns(items=pl.col("value").str.split(", "))


def record_letter_case(directory: Directory, *, old_lowercase: bool, new_lowercase: bool) -> None:
    """Record the letter case of an annotated run's corpus, before the first ingest that changes it.

    Args:
        directory: The run directory.
        old_lowercase: The value of `ingest.lowercase` for the stored corpus.
        new_lowercase: The value of `ingest.lowercase` for the corpus that will replace it.
    """
    if old_lowercase == new_lowercase:
        return
    has_annotations = bool(directory.list_children(posixpath.dirname(_LETTER_CASE_PATH)))
    if has_annotations and not directory.exists(_LETTER_CASE_PATH):
        content = json.dumps({"case_sensitive": not old_lowercase})
        directory.write_bytes(_LETTER_CASE_PATH, content.encode(), durable=True)


def read_case_sensitivity(directory: Directory) -> bool | None:
    """Read the value that `record_letter_case` stored.

    Args:
        directory: The run directory.

    Returns:
        Whether the corpus was case-sensitive before the first change of `ingest.lowercase`, or None if that setting
        has not changed since the run was annotated.

    Raises:
        DamagedError: If the file cannot be parsed.
    """
    try:
        return bool(json.loads(directory.read_bytes(_LETTER_CASE_PATH))["case_sensitive"])
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError):
        raise DamagedError(
            f"{directory}/{_LETTER_CASE_PATH} is damaged: it is not a JSON object with the key 'case_sensitive'. "
            "Restore it from a backup, or move it out of the run directory."
        ) from None
