"""Detection of table rows whose annotations the run already has, which makes an import idempotent."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from ..store.run import Run
from .annotation_listing import LISTING_COLUMNS, list_effective_tags
from .annotation_resolution import NO_INDEX
from .annotation_rows import AnnotationRow, format_cells
from .annotations import AnyAnnotation, WordAnnotation, list_undated_imports
from .tagger import Tagger


class _DatedKey(NamedTuple):
    """Identifies a stored annotation by its time. `lowercase_word` is empty for a class annotation."""

    time: str
    tag: str
    lowercase_word: str


class _UndatedKey(NamedTuple):
    """Identifies an annotation without a time. `number_cell` is the text of its sense number or class number."""

    tag: str
    lowercase_word: str
    number_cell: str


class StoredRowIndex:
    """An index of a run's annotations, against which the rows of one table are looked up.

    Args:
        run: The run into which the table is imported.
        tagger: A tagger with the annotations that `run` already has.
        default_time: The time of the table's rows without a valid `entered` cell.
        get_lowercase_word_type: A function from a word to its lowercased word type.
    """

    def __init__(
        self, run: Run, tagger: Tagger, *, default_time: str, get_lowercase_word_type: Callable[[str], str]
    ) -> None:
        resolved_annotations = tagger.annotations
        batches = resolved_annotations.batches
        self._get_lowercase_word_type = get_lowercase_word_type
        self._listed_rows = {tuple(format_cells(row)) for row in list_effective_tags(resolved_annotations).rows()}
        self._stored_keys = self._build_dated_keys(annotation for batch in batches for annotation in batch.annotations)

        covering_indices = set(resolved_annotations.class_annotation_indices.tolist()) - {NO_INDEX}
        active_annotations = [
            *resolved_annotations.by_target.values(),
            *(annotation for annotation, _ in resolved_annotations.unapplied_pairs),
            *(resolved_annotations.class_annotations[index] for index in covering_indices),
        ]
        self._overridden_keys = self._stored_keys - self._build_dated_keys(active_annotations)

        # srlex 0.2 stored no entry times, so its annotations are matched by `_UndatedKey`. A row counts as already
        # imported if it equals such an annotation whose `import_time` is later than `default_time`.
        undated_imports = list_undated_imports(run.directory, tagger.annotation_files, batches)
        self._undated_keys = {
            self._build_undated_key(annotation)
            for annotation, import_time in undated_imports
            if default_time < import_time
        }

    def is_already_stored(self, row: AnnotationRow) -> bool:
        """Return whether a row is an unedited row of a backup, or of a file that has been imported before.

        Args:
            row: A row with a non-empty `tag` cell.
        """
        return self._is_listed(row) or self._find_stored_key(row) is not None

    def is_overridden(self, row: AnnotationRow) -> bool:
        """Return whether the run has the annotation of a row, and a newer annotation overrides it.

        Args:
            row: A row with a non-empty `tag` cell.
        """
        return not self._is_listed(row) and self._find_stored_key(row) in self._overridden_keys

    def _build_dated_keys(self, annotations: Iterable[AnyAnnotation]) -> set[_DatedKey]:
        keys = set()
        for annotation in annotations:
            word = annotation.word if isinstance(annotation, WordAnnotation) else ""
            keys.add(_DatedKey(annotation.time, annotation.tag, self._get_lowercase_word_type(word)))
        return keys

    def _build_undated_key(self, annotation: AnyAnnotation) -> _UndatedKey:
        if isinstance(annotation, WordAnnotation):
            return _UndatedKey(
                annotation.tag, self._get_lowercase_word_type(annotation.word), str(annotation.sense or "")
            )
        return _UndatedKey(annotation.tag, "", str(annotation.number))

    def _is_listed(self, row: AnnotationRow) -> bool:
        """Return whether `row` equals a row of `list_effective_tags`."""
        return tuple(row.cells[column] for column in LISTING_COLUMNS) in self._listed_rows

    def _find_stored_key(self, row: AnnotationRow) -> _DatedKey | None:
        """Return the key of the stored annotation that `row` repeats, or None."""
        cells = row.cells
        word = self._get_lowercase_word_type(cells["word"])
        entry_time = row.parse_entry_time()
        if entry_time is None:
            number_cell = cells["sense"] if word else cells["class"]
            if _UndatedKey(cells["tag"], word, number_cell) not in self._undated_keys:
                return None
            entry_time = ""
        elif not (word or cells["words"] or cells["count"]):
            # Treat a class row with empty `words` and `count` cells as new. The user may have edited its class number,
            # which `_DatedKey` does not include.
            return None
        key = _DatedKey(entry_time, cells["tag"], word)
        return key if key in self._stored_keys else None
