"""Exclude the documents that do not satisfy `ingest.where` from a reader's records."""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from ..formats.conditions import ConditionSet
from ..formats.corpus.metadata import MAX_METADATA_KEYS, collect_values
from ..store.documents import ListValue, get_file_metadata
from ..text.records import DOCUMENT_BOUNDARY, EMPTY_SENTENCE, Boundary, MetadataMapping, Record, Sentence

_EXCLUDED_DOCUMENTS_COUNTER = "documents_outside_ingest.where"
_RESULT_CACHE_SIZE = 256

# The values that one document has for one metadata key. None represents an unknown value.
type _KeyValues = tuple[str | None, ...]


class DocumentFilter:
    """A filter that replaces each excluded document with an empty one, so that document numbers do not change.

    Args:
        where: The conditions of `ingest.where`.
        counts: Receives the number of excluded documents, and the `Sentence.counter_names` of the others.

    Attributes:
        condition_set: The parsed conditions, which also record the values that documents have matched.
        counts: The counter that was passed in.
        observed_keys: The metadata keys of the tested documents, for the error about a mistyped key.
    """

    def __init__(self, where: Sequence[str], counts: Counter[str]) -> None:
        self.condition_set = ConditionSet(where)
        self.counts = counts
        self.observed_keys: set[str] = set()
        # The results of `_evaluate_conditions` are cached, because a metadata key such as the speaker role usually has
        # few distinct values.
        self._evaluate_cached = functools.lru_cache(_RESULT_CACHE_SIZE)(self._evaluate_conditions)

    def filter_records(self, records: Iterable[Record], relative_path: str) -> Iterator[Record]:
        """Yield the records of the selected documents, and one placeholder for each excluded document.

        Args:
            records: The records of one file split.
            relative_path: The file's path below the corpus's common directory, which determines the metadata keys
                `file` and `folder`.
        """
        file_metadata = get_file_metadata(relative_path)
        has_conditions = bool(self.condition_set.conditions)
        # `is_selected` is initialised from `file_metadata`, because a file split may start in the middle of a text
        # file. Such a file is one document, and has no other metadata.
        is_selected = self.condition_set.is_satisfied_by({key: [value] for key, value in file_metadata.items()})
        for record in records:
            if has_conditions and isinstance(record, Boundary | Sentence) and record.starts_document:
                is_selected = self._is_document_selected(record, file_metadata)
                if not is_selected:
                    is_boundary = isinstance(record, Boundary)
                    # A Sentence without words is a placeholder for a document that the reader has already excluded and
                    # counted, so it is not counted again.
                    is_placeholder = isinstance(record, Sentence) and not record.words
                    self.counts[_EXCLUDED_DOCUMENTS_COUNTER] += not is_placeholder
                    yield DOCUMENT_BOUNDARY if is_boundary else EMPTY_SENTENCE
            if is_selected:
                if isinstance(record, Sentence):
                    for counter_name in record.counter_names:
                        self.counts[counter_name] += 1
                yield record

    def _is_document_selected(self, record: Boundary | Sentence, file_metadata: MetadataMapping) -> bool:
        """Return whether the document that `record` starts satisfies the conditions."""
        values = tuple(_get_condition_values(record, file_metadata, key) for key in self.condition_set.keys)
        if len(self.observed_keys) < MAX_METADATA_KEYS:
            self.observed_keys.update(file_metadata, record.metadata)
        return self._evaluate_cached(values)

    def _evaluate_conditions(self, values: tuple[_KeyValues, ...]) -> bool:
        """Test a document's `values`, which are in the order of `condition_set.keys`."""
        values_by_key = dict(zip(self.condition_set.keys, values, strict=True))
        self.observed_keys.update(key for key, key_values in values_by_key.items() if key_values)
        return self.condition_set.is_satisfied_by(values_by_key)


def _get_condition_values(record: Boundary | Sentence, file_metadata: MetadataMapping, key: str) -> _KeyValues:
    """Return the values for `key` from the unabridged fields, or else from the document's or the file's metadata."""
    if isinstance(record, Boundary):
        field_values = collect_values(record.source_fields, key)
        if field_values:
            return tuple(field_values)
    value = record.metadata.get(key, file_metadata.get(key, ""))
    if isinstance(value, ListValue):
        return value.items
    return () if value == "" else (value,)
