"""Tables of the annotations in effect, in terms of the run's current senses and classes."""

import itertools
import json

import numpy as np
import polars as pl

from ..analyze.classes.examples import BULLET
from ..store.run import Run
from .annotation_resolution import NO_INDEX, ResolvedAnnotations
from .annotations import NO_TAG, Annotation, ClassAnnotation

LISTING_COLUMNS = ["word", "sense", "class", "tag", "count"]
# A backup writes ALL_SENSES_MARKER in the `examples` cell of a row whose annotation applies to all senses of the word.
ALL_SENSES_MARKER = "every use"
# Maps the value of `ingest.lowercase` to the text that a backup writes in its `letter_case` column.
LETTER_CASE_CELLS = {True: "lowercased", False: "kept"}
# A backup lists at most _MAX_WORDS_PER_ROW words of a class in each row, because a spreadsheet cell is limited to
# 32,767 characters.
_MAX_WORDS_PER_ROW = 100
_LISTING_SCHEMA = pl.Schema(
    {"word": pl.String, "sense": pl.Int32, "class": pl.Int32, "tag": pl.String, "count": pl.Int64, "time": pl.String}
)
_IDENTIFIER_SCHEMA = pl.Schema({"examples": pl.String, "words": pl.String, "entered": pl.String})
_EARLIER_CLASS_SCHEMA = pl.Schema({"tag": pl.String, "words": pl.String, "entered": pl.String})


def count_class_tokens(resolved_annotations: ResolvedAnnotations) -> list[int]:
    """Return the number of tokens in each class.

    Args:
        resolved_annotations: The annotations, which hold the run's current classes.
    """
    classes = resolved_annotations.classes
    token_counts = np.bincount(classes.labels, weights=classes.token_counts, minlength=classes.class_count)
    return [int(token_count) for token_count in token_counts]


def format_class_words(run: Run) -> list[str]:
    """Return the `words` cell that identifies each class in a table: `BULLET` and its most frequent words.

    Args:
        run: A run with classes.
    """
    return [" ".join([BULLET, *words]) for words in run.table("classes_summary")["frequent"].to_list()]


def read_sense_examples(run: Run) -> dict[tuple[str, int], str]:
    """Return the stored `examples` cell for each word and sense number. Only words with several senses have one.

    Args:
        run: A run with classes.
    """
    rows = run.table("senses")["word", "sense", "examples"].rows()
    return {(word, sense_number): examples for word, sense_number, examples in rows}


def list_annotations(resolved_annotations: ResolvedAnnotations) -> pl.DataFrame:
    """Return `LISTING_COLUMNS` and `time` for each annotated sense, out-of-vocabulary word and class.

    Args:
        resolved_annotations: The annotations in effect. Retractions are listed too.
    """
    classes = resolved_annotations.classes
    by_target = resolved_annotations.by_target
    sense_ids = [target for target in by_target if isinstance(target, int)]
    sense_ids.sort(key=lambda sense_id: (classes.senses.word_ids[sense_id], sense_id))
    words = classes.corpus_view.types["word"].gather(classes.senses.word_ids[sense_ids]).to_list()

    rows: list[tuple[object, ...]] = []
    for sense_id, word in zip(sense_ids, words, strict=True):
        annotation: Annotation = by_target[sense_id]
        sense_number = int(classes.senses.sense_numbers[sense_id])
        class_number = int(classes.labels[sense_id])
        token_count = int(classes.token_counts[sense_id])
        rows.append((word, sense_number, class_number, annotation.tag, token_count, annotation.time))
    for target, annotation in by_target.items():
        if isinstance(target, str):
            rows.append((target, None, None, annotation.tag, 0, annotation.time))
    class_token_counts = count_class_tokens(resolved_annotations)
    for class_number, annotation in resolved_annotations.by_class.items():
        rows.append((None, None, class_number, annotation.tag, class_token_counts[class_number], annotation.time))
    return pl.DataFrame(rows, _LISTING_SCHEMA, orient="row")


def list_effective_tags(resolved_annotations: ResolvedAnnotations) -> pl.DataFrame:
    """Return `LISTING_COLUMNS` for each sense, out-of-vocabulary word and class that the user has tagged.

    Args:
        resolved_annotations: The annotations in effect. Retractions are omitted.
    """
    return list_annotations(resolved_annotations).filter(pl.col("tag") != NO_TAG).select(LISTING_COLUMNS)


def build_backup(run: Run, resolved_annotations: ResolvedAnnotations) -> pl.DataFrame:
    """Return `list_effective_tags` with the columns that identify each row after the classes are rebuilt.

    An annotation of an earlier class applies to the words of that class, so its rows list those words and have no
    class number.

    Args:
        run: A run with classes.
        resolved_annotations: The annotations in effect in `run`.
    """
    class_words = format_class_words(run)
    sense_examples = read_sense_examples(run)
    current_class_annotations = _select_current_class_annotations(resolved_annotations)
    is_listed = pl.col("word").is_not_null() | pl.col("class").is_in(list(current_class_annotations))
    table = list_effective_tags(resolved_annotations).filter(is_listed)

    identifier_rows: list[tuple[str | None, ...]] = []
    for word, sense_number, class_number in table["word", "sense", "class"].rows():
        if word is None:
            entry_time = _format_entered_cell(resolved_annotations.by_class[class_number])
            identifier_rows.append((None, class_words[class_number], entry_time))
        elif sense_number is None:
            identifier_rows.append((None, None, _format_entered_cell(resolved_annotations.by_target[word])))
        else:
            examples, entry_time = _format_sense_cells(resolved_annotations, word, sense_number, sense_examples)
            identifier_rows.append((examples, None, entry_time))
    table = table.hstack(pl.DataFrame(identifier_rows, _IDENTIFIER_SCHEMA, orient="row"))

    earlier_class_rows = _list_earlier_class_words(resolved_annotations, current_class_annotations)
    letter_case = LETTER_CASE_CELLS[run.corpus.manifest.settings["lowercase"]]
    return pl.concat([table, earlier_class_rows], how="diagonal").with_columns(letter_case=pl.lit(letter_case))


def _format_entered_cell(annotation: Annotation) -> str | None:
    """Return the `entered` cell: the entry time and the tag. An import compares it with `tag` to detect an edit."""
    return f"{annotation.time} {annotation.tag}" if annotation.time else None


def _format_sense_cells(
    resolved_annotations: ResolvedAnnotations, word: str, sense_number: int, sense_examples: dict[tuple[str, int], str]
) -> tuple[str, str | None]:
    """Return the `examples` and `entered` cells of the backup row for one annotated sense."""
    classes = resolved_annotations.classes
    by_target = resolved_annotations.by_target
    sense_ids = classes.senses.get_sense_ids(classes.word_id_by_word[word]).tolist()
    annotation = by_target[sense_ids[sense_number - 1]]

    example_tokens: list[str | None] = []
    for left_form, form, right_form in annotation.contexts:
        if classes.corpus_view.corpus.normalize_word(form) == word:
            example_tokens += [BULLET, left_form, f"[{form}]", right_form]
    examples = " ".join(filter(None, example_tokens))
    if not examples:
        covers_all_senses = all(by_target.get(sense_id) is annotation for sense_id in sense_ids)
        examples = "" if covers_all_senses else sense_examples[word, sense_number]
    return examples or ALL_SENSES_MARKER, _format_entered_cell(annotation)


def _select_current_class_annotations(resolved_annotations: ResolvedAnnotations) -> dict[int, ClassAnnotation]:
    """Return the entries of `by_class` that were entered for the same class of the current build."""
    classes_digest = resolved_annotations.classes.manifest.content_digest
    current_batches = [batch for batch in resolved_annotations.batches if batch.classes_digest == classes_digest]
    current_ids = {id(annotation) for batch in current_batches for annotation in batch.class_annotations}
    return {
        class_number: annotation
        for class_number, annotation in resolved_annotations.by_class.items()
        if id(annotation) in current_ids and annotation.number == class_number
    }


def _list_earlier_class_words(
    resolved_annotations: ResolvedAnnotations, current_class_annotations: dict[int, ClassAnnotation]
) -> pl.DataFrame:
    """Return `tag`, `words` as a JSON list, and `entered` for the other class annotations that still cover a word."""
    corpus_view = resolved_annotations.classes.corpus_view
    first_sense_indices = resolved_annotations.class_annotation_indices[: corpus_view.word_count]
    word_table = corpus_view.types.select("word", annotation_index=first_sense_indices)
    word_table = word_table.filter(pl.col("annotation_index") != NO_INDEX)
    words_by_annotation = word_table.group_by("annotation_index").agg("word").sort("annotation_index")

    current_ids = {id(annotation) for annotation in current_class_annotations.values()}
    rows = []
    for annotation_index, covered_words in words_by_annotation.rows():
        annotation = resolved_annotations.class_annotations[annotation_index]
        if id(annotation) not in current_ids:
            for words in itertools.batched(covered_words, _MAX_WORDS_PER_ROW, strict=False):
                rows.append((annotation.tag, json.dumps(words, ensure_ascii=False), _format_entered_cell(annotation)))
    return pl.DataFrame(rows, _EARLIER_CLASS_SCHEMA, orient="row")
