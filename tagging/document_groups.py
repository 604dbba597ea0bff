"""Filtering and grouping of a corpus's tokens by the metadata of their documents."""

import bisect
import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from ..formats.conditions import ConditionSet, parse_metadata_number, require_metadata_keys
from ..formats.tables.headers import normalize_column_name
from ..runner.settings.validation import check_value
from ..store.corpus import Corpus
from ..store.documents import DocumentMetadata
from ..store.errors import InputError, Remedy
from ..store.messages import format_count
from ..store.progress import Reporter
from ..store.serialization import Array
from ..store.token_blocks import TokenBlock, iter_token_blocks

type StringOrStrings = str | Sequence[str]

NO_GROUP = -1
# The name of the only group when there is no grouping key.
WHOLE_CORPUS_GROUP = "all"
# The names of the temporary columns in `assign_groups`. They are uppercase so that they cannot collide with a metadata
# key, which is always lowercased.
_CONDITION_COLUMN_TEMPLATE = "WHERE {}"
_GROUP_ID_COLUMN = "GROUP ID"


@dataclass(frozen=True)
class Bands:
    """Consecutive half-open intervals of a numeric metadata value, such as a child's age.

    Attributes:
        key: The normalised metadata key.
        edges: The strictly increasing interval bounds. Band i contains edges[i] <= value < edges[i + 1].
    """

    key: str
    edges: tuple[float, ...]

    @classmethod
    def from_mapping(cls, bands: Mapping[str, Sequence[float]]) -> Self:
        """Validate and convert the `bands` argument of a study.

        Args:
            bands: One metadata key with its edges, such as {"age": [20, 26, 32]}.

        Raises:
            InputError: There is not exactly one key, or the edges are too few or not increasing.
        """
        check_value(len(bands) == 1, "bands", bands, "one key with its edges, such as {'age': [20, 26, 32]}")
        [(key, edges)] = bands.items()
        is_increasing = len(edges) > 1 and all(lower < upper for lower, upper in itertools.pairwise(edges))
        check_value(is_increasing, f"bands[{key!r}]", list(edges), "two or more strictly increasing numbers")
        return cls(normalize_column_name(key), tuple(edges))

    @property
    def names(self) -> list[str]:
        """The name of each band, such as "20 to 26"."""
        return [f"{lower:.15g} to {upper:.15g}" for lower, upper in itertools.pairwise(self.edges)]

    def find_band_index(self, value: str | None) -> int | None:
        """Return the index of the band that contains a value, or None if no band does.

        Args:
            value: A document's value for `key`, or None if it has none.
        """
        number = parse_metadata_number(self.key, value)
        is_in_range = self.edges[0] <= number < self.edges[-1]
        return bisect.bisect_right(self.edges, number) - 1 if is_in_range else None


class GroupKey(NamedTuple):
    """The identity of a group of documents.

    Attributes:
        values: The value of each grouping key.
        corpus: The case-folded CHILDES corpus name if it distinguishes the groups, or else the empty string.
        band_index: The index of the band, or 0 without bands.
    """

    values: tuple[str, ...]
    corpus: str
    band_index: int


class DocumentGrouper:
    """Assigns tokens to groups of documents. Group ids are allocated in order of first occurrence.

    Without `by`, `where` and `bands`, the entire corpus is group 0.

    Args:
        corpus: The corpus to divide.
        by: The metadata keys whose values define the groups.
        where: The conditions that a document must meet to be in a group.
        bands: Intervals of a numeric key that subdivide each group.

    Attributes:
        corpus: The corpus to divide.
        condition_set: The parsed conditions of `where`.
        bands: The intervals that subdivide each group, or None.
        by: The distinct normalised keys of `by`.
        keys: The distinct keys that `by`, `where` and `bands` use.
        group_ids: The id of each group that has occurred so far.
        has_target_child_speech: Whether any grouped document so far has the role Target_Child.

    Raises:
        InputError: A condition is malformed, or no document has one of the keys.
    """

    def __init__(
        self, corpus: Corpus, *, by: StringOrStrings = (), where: StringOrStrings = (), bands: Bands | None = None
    ) -> None:
        self.corpus = corpus
        self.condition_set = ConditionSet(where)
        self.bands = bands
        grouping_keys = [by] if isinstance(by, str) else by
        self.by = list(dict.fromkeys(map(normalize_column_name, grouping_keys)))
        band_keys = [bands.key] if bands else []
        self.keys = list(dict.fromkeys([*self.by, *self.condition_set.keys, *band_keys]))
        self._metadata = DocumentMetadata(corpus) if self.keys else None
        if self._metadata:
            require_metadata_keys(self.keys, self._metadata.list_keys())
        # When grouping by `child`, also group by `corpus`, because two CHILDES corpora may use the same name for
        # different children.
        self._should_separate_corpora = "child" in self.by and "corpus" not in self.by
        self.has_target_child_speech = False
        self.group_ids: dict[GroupKey, int] = {} if self.keys else {GroupKey((), "", 0): 0}
        # The number of tokens whose document meets the `where` conditions, but has no value for a key in `by` or is
        # outside all bands.
        self._ungrouped_token_count = 0

    def assign_groups(self, block: TokenBlock, positions: Array) -> Array:
        """Return the group id of some tokens, or `NO_GROUP` for those that are excluded.

        Args:
            block: A block of the corpus.
            positions: Shape (tokens,). Ascending positions of tokens in the block, outside its margins.
        """
        if self._metadata is None or not len(positions):
            return np.zeros(len(positions), np.int64)
        token_document_ids = block.get_document_ids(positions)
        document_starts = np.flatnonzero(np.diff(token_document_ids, prepend=-1))
        document_ids = token_document_ids[document_starts]
        token_counts = np.diff(document_starts, append=len(token_document_ids))

        keys = list(dict.fromkeys([*self.keys, "corpus", "role"]))
        columns = self._metadata.read_values(block.block_index, document_ids, keys)
        for key in self.condition_set.keys:
            condition_values = self._metadata.get_condition_values(block.block_index, document_ids, key)
            columns.append(condition_values.alias(_CONDITION_COLUMN_TEMPLATE.format(key)))
        documents = pl.DataFrame(columns)

        # Call `_assign_group_id` once for each distinct row of `documents`, because a Python call for every document
        # would be slow.
        distinct_rows = documents.unique(maintain_order=True)
        distinct_ids = map(self._assign_group_id, distinct_rows.iter_rows(named=True))
        distinct_rows = distinct_rows.with_columns(pl.Series(_GROUP_ID_COLUMN, distinct_ids, pl.Int64))
        documents = documents.join(
            distinct_rows, on=documents.columns, how="left", nulls_equal=True, maintain_order="left"
        )
        group_ids = documents[_GROUP_ID_COLUMN]
        self._ungrouped_token_count += int(token_counts[group_ids.is_null()].sum())
        return np.repeat(group_ids.fill_null(NO_GROUP).to_numpy(), token_counts)

    def get_band_values(self, block: TokenBlock, positions: Array) -> Array:
        """Return the numeric value of `bands.key`, such as the child's age, for some tokens. It requires `bands`.

        Args:
            block: A block of the corpus.
            positions: Shape (tokens,). Positions of tokens in the block.
        """
        assert self.bands is not None
        assert self._metadata is not None
        document_ids, document_rows = np.unique(block.get_document_ids(positions), return_inverse=True)
        [values] = self._metadata.read_values(block.block_index, document_ids, [self.bands.key])
        numbers = np.array([parse_metadata_number(self.bands.key, value) for value in values])
        band_values: Array = numbers[document_rows]
        return band_values

    def iter_grouped_tokens(self, label: str, reporter: Reporter) -> Iterator[tuple[TokenBlock, Array, Array]]:
        """Read the corpus once, and assign all of its tokens to groups.

        Args:
            label: The progress label.
            reporter: Receives the progress.

        Yields:
            Each block, the positions of its tokens that are in a group, and the group ids of those tokens.
        """
        self._ungrouped_token_count = 0
        for block in iter_token_blocks(self.corpus, progress_label=label, reporter=reporter):
            positions = block.find_token_positions()
            group_ids = self.assign_groups(block, positions)
            is_grouped = group_ids != NO_GROUP
            yield block, positions[is_grouped], group_ids[is_grouped]

    def report_exclusions(self, reporter: Reporter) -> None:
        """Report unmatched conditions and ungrouped tokens. Call it after `iter_grouped_tokens` has finished.

        Args:
            reporter: Receives the notes.

        Raises:
            InputError: No document is in a group.
        """
        self.condition_set.report_problems(reporter)
        if self._ungrouped_token_count:
            required_values = [*self.by, f"{self.bands.key} within the bands"] if self.bands else self.by
            reporter.note(
                f"{format_count(self._ungrouped_token_count, 'token is', 'tokens are')} excluded, in documents without "
                f"a value for {' or for '.join(required_values)}."
            )
        if not self.group_ids:
            raise InputError(
                f"No document matches the selection by={self.by}, where={str(self.condition_set)!r}, "
                f"bands={self.bands.names if self.bands else None} on the metadata keys {', '.join(self.keys)}.",
                remedy=Remedy(
                    python="List the keys with srlex.study.documents(), and the values of one key with by=KEY.",
                    shell="List the keys with `srlex documents`, and the values of one key with --by KEY.",
                ),
            )

    def get_group_names(self) -> list[str]:
        """Return the name of each group, indexed by group id. Groups that differ only in their band share a name."""
        distinct_groups = {(group.values, group.corpus) for group in self.group_ids}
        corpus_counts = Counter(values for values, _ in distinct_groups)
        names = []
        for group in self.group_ids:
            name = " / ".join(group.values) or WHOLE_CORPUS_GROUP
            names.append(f"{name} ({group.corpus})" if corpus_counts[group.values] > 1 else name)
        return names

    def _assign_group_id(self, metadata: Mapping[str, Any]) -> int | None:
        """Return the group id for one document's `metadata`, and allocate it if the group is new.

        The result is `NO_GROUP` if the document fails the conditions, and None if it meets them but has no group.
        """
        condition_values = {key: metadata[_CONDITION_COLUMN_TEMPLATE.format(key)] for key in self.condition_set.keys}
        if not self.condition_set.is_satisfied_by(condition_values):
            return NO_GROUP
        values = tuple(metadata[key] for key in self.by)
        band_index = self.bands.find_band_index(metadata[self.bands.key]) if self.bands else 0
        if None in values or band_index is None:
            return None
        self.has_target_child_speech |= metadata["role"] == "Target_Child"
        corpus_name = (metadata["corpus"] or "").casefold() if self._should_separate_corpora else ""
        return self.group_ids.setdefault(GroupKey(values, corpus_name, band_index), len(self.group_ids))


def count_group_ids(group_ids: Array) -> dict[int, int]:
    """Return the number of occurrences of each group id that occurs.

    Args:
        group_ids: Shape (tokens,). Non-negative group ids.
    """
    counts = np.bincount(group_ids)
    return dict(zip(np.flatnonzero(counts).tolist(), counts[counts > 0].tolist(), strict=True))
