"""Reading of an annotation table for import. One invalid row rejects the table, so an import is never partial."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..store.errors import InputError
from ..store.messages import format_count, format_truncated_list
from ..store.progress import Reporter
from ..store.run import Run
from .annotation_parser import AnnotationParser
from .annotation_rows import (
    AnnotationRow,
    AnnotationSource,
    get_modification_time,
    get_source_name,
    iter_annotation_rows,
)
from .annotations import AnnotationBatch, AnyAnnotation, ClassAnnotation, WordAnnotation
from .stored_rows import StoredRowIndex
from .tagger import Tagger

type _SubjectKey = tuple[str, int | None]


@dataclass(frozen=True)
class AnnotationTable:
    """A parsed annotation table.

    Attributes:
        batch: The annotations that the run does not have yet.
        annotation_count: The number of distinct annotations in the table, including those that the run already has.
    """

    batch: AnnotationBatch
    annotation_count: int


def read_annotation_table(
    source: AnnotationSource, run: Run, tagger: Tagger, *, encoding: str, reporter: Reporter
) -> AnnotationTable:
    """Read and validate an annotation table, without changing the run.

    Args:
        source: A path, a data frame, or a mapping from words to tags.
        run: The run whose senses and classes the rows refer to.
        tagger: A tagger with the annotations that `run` already has.
        encoding: The text encoding of a file.
        reporter: Receives notes on the rows that are skipped.

    Raises:
        InputError: No row has a tag, a row is invalid, or two rows give different tags to the same subject.
    """
    rows = list(iter_annotation_rows(source, encoding))
    tagged_rows = [row for row in rows if row.cells["tag"]]
    if not tagged_rows:
        raise InputError(
            f"{get_source_name(source)} contains no annotations: its 'tag' column is empty. Fill in that column, and "
            "save the file."
        )
    default_time = get_modification_time(source)
    parser = AnnotationParser(run, tagger.annotations, default_time=default_time)
    stored_rows = StoredRowIndex(
        run, tagger, default_time=default_time, get_lowercase_word_type=parser.get_lowercase_word_type
    )
    new_rows = [row for row in tagged_rows if not stored_rows.is_already_stored(row)]
    annotations = _parse_distinct_annotations(new_rows, parser)

    untagged_count = len(rows) - len(tagged_rows)
    if untagged_count:
        reporter.note(f"Skipped {format_count(untagged_count, 'row')} without a tag.")
    stored_count = len(tagged_rows) - len(new_rows)
    if stored_count:
        reporter.note(f"Skipped {format_count(stored_count, 'annotation')} that the run already has.")
    overridden_subjects = [row.format_annotation() for row in tagged_rows if stored_rows.is_overridden(row)]
    if overridden_subjects:
        reporter.note(
            f"Newer annotations override {len(overridden_subjects):,} of the skipped annotations: "
            f"{format_truncated_list(overridden_subjects)}. To apply an overridden annotation again, clear its "
            "'entered' cell, if any, save the file and import it again."
        )
    batch = AnnotationBatch(
        classes_digest=tagger.classes.manifest.content_digest,
        word_annotations=[annotation for annotation in annotations if isinstance(annotation, WordAnnotation)],
        class_annotations=[annotation for annotation in annotations if isinstance(annotation, ClassAnnotation)],
    )
    return AnnotationTable(batch, len(annotations) + stored_count)


def _parse_distinct_annotations(rows: Sequence[AnnotationRow], parser: AnnotationParser) -> list[AnyAnnotation]:
    """Return the first annotation of each subject in `rows`, and reject the table if a later one has another tag."""
    is_case_sensitive = parser.infer_case_sensitivity(rows)
    first_entries: dict[_SubjectKey, tuple[AnnotationRow, AnyAnnotation]] = {}
    for row in rows:
        annotation = parser.parse_row(row, is_case_sensitive=is_case_sensitive)
        first_row, first_annotation = first_entries.setdefault(_get_subject_key(row, annotation), (row, annotation))
        if first_annotation.tag != annotation.tag:
            row.reject_table(
                f"{annotation.format_annotated_item()} has the tag {annotation.tag!r}, "
                f"but {first_row.location} assigns it the tag {first_annotation.tag!r}.",
                "Delete one of the two rows.",
            )
    return [annotation for _, annotation in first_entries.values()]


def _get_subject_key(row: AnnotationRow, annotation: AnyAnnotation) -> _SubjectKey:
    """Return a key that is equal for two rows that annotate the same word, sense or class."""
    if isinstance(annotation, WordAnnotation):
        return annotation.word, annotation.sense
    if annotation.number is None:
        return row.cells["words"], None
    return "", annotation.number
