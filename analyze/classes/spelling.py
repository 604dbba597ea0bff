"""Language-independent spelling features: shape, letter case, affixes, length and related words.

Letters are counted after Unicode canonical decomposition (NFD), so an accent counts as one letter, and so does each
jamo of a Korean syllable.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import sparse

from ...store.serialization import Array
from .matrices import SparseMatrix

SHAPE_COUNT = 4
SHAPE_LETTERS, SHAPE_NUMBER, SHAPE_PUNCTUATION, SHAPE_SYMBOL = range(SHAPE_COUNT)
MAX_SUFFIX_LENGTH = 4
MAX_PREFIX_LENGTH = 3
# The length feature is clipped to MAX_WORD_LENGTH characters.
MAX_WORD_LENGTH = 10
# Two words are relatives if their common prefix or suffix has at least MIN_STEM_LENGTH letters and covers at least
# MIN_STEM_FRACTION of the longer word.
MIN_STEM_LENGTH = 3
MIN_STEM_FRACTION = 0.6
# The candidate relatives of a word are the SEARCH_RADIUS words before it and after it in the sorted word list.
SEARCH_RADIUS = 4
# The search for relatives compares only the first MAX_COMPARED_LETTERS letters of a word for a common prefix, and only
# the last MAX_COMPARED_LETTERS letters for a common suffix.
MAX_COMPARED_LETTERS = 24

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, kw_only=True)
class SpellingFeatures:
    """The spelling features of some words, with one row for each word. Indexing selects rows.

    Attributes:
        shape_counts: The word's token count in the column of its shape, shape (words, SHAPE_COUNT).
        case_counts: The word's numbers of capitalised and uncapitalised tokens, excluding sentence-initial tokens,
            shape (words, 2).
        suffix_ids: The id in the `AffixIndex` of the suffix of each length from 1, or -1 for an unknown suffix,
            shape (words, MAX_SUFFIX_LENGTH).
        prefix_ids: The same for prefixes, shape (words, MAX_PREFIX_LENGTH).
        lengths: The number of characters, clipped to MAX_WORD_LENGTH, shape (words, 1).
        relatives: The weights of the relatives with a common prefix, and of those with a common suffix, each of shape
            (words, indexed words).
    """

    shape_counts: Array
    case_counts: Array
    suffix_ids: Array
    prefix_ids: Array
    lengths: Array
    relatives: tuple[SparseMatrix, SparseMatrix]

    def __getitem__(self, rows: slice | Array) -> SpellingFeatures:
        arrays = {name: array[rows] for name, array in vars(self).items() if name != "relatives"}
        return SpellingFeatures(**arrays, relatives=(self.relatives[0][rows], self.relatives[1][rows]))


class _PrefixIndex:
    """Sorted words, as rows of code points. An index of reversed words serves for suffixes."""

    def __init__(self, code_points: Array, max_prefix_length: int) -> None:
        self.sorted_word_ids = np.argsort(_decode_code_points(code_points), kind="stable").astype(np.int32)
        self.sorted_code_points = code_points[self.sorted_word_ids]
        self.sorted_lengths = np.count_nonzero(self.sorted_code_points, axis=1)
        self.prefix_hashes = [np.unique(hashes) for hashes in _hash_prefixes(code_points, max_prefix_length)]

    def find_prefix_ids(self, code_points: Array) -> Array:
        """Return the id of each word's prefix of each length, or -1 if it is not indexed, shape (words, lengths)."""
        columns = []
        query_hashes = _hash_prefixes(code_points, len(self.prefix_hashes))
        for indexed_hashes, hashes in zip(self.prefix_hashes, query_hashes, strict=True):
            indices = np.minimum(np.searchsorted(indexed_hashes, hashes), len(indexed_hashes) - 1)
            columns.append(np.where(indexed_hashes[indices] == hashes, indices, -1))
        return np.column_stack(columns).astype(np.int32)

    def find_relatives(self, code_points: Array, query_rows: Array) -> SparseMatrix:
        """Return the weight 1/√n for each of a word's n relatives, shape (words, indexed words).

        Only the rows listed in `query_rows` are filled.
        """
        queries = code_points[query_rows]
        indexed_count = len(self.sorted_word_ids)
        query_lengths = np.count_nonzero(queries, axis=1)
        insertion_points = np.searchsorted(_decode_code_points(self.sorted_code_points), _decode_code_points(queries))
        is_indexed = (self.sorted_code_points[np.minimum(insertion_points, indexed_count - 1)] == queries).all(axis=1)
        row_batches = []
        column_batches = []
        for first_candidates, direction in ((insertion_points - 1, -1), (insertion_points + is_indexed, 1)):
            active_queries = np.arange(len(queries))
            for distance in range(SEARCH_RADIUS):
                candidates = first_candidates[active_queries] + direction * distance
                is_in_range = (candidates >= 0) & (candidates < indexed_count)
                active_queries = active_queries[is_in_range]
                candidates = candidates[is_in_range]
                stem_lengths = (self.sorted_code_points[candidates] != queries[active_queries]).argmax(axis=1)
                covers_query = stem_lengths >= MIN_STEM_FRACTION * query_lengths[active_queries]
                has_long_stem = (stem_lengths >= MIN_STEM_LENGTH) & covers_query
                is_relative = has_long_stem & (stem_lengths >= MIN_STEM_FRACTION * self.sorted_lengths[candidates])
                row_batches.append(query_rows[active_queries[is_relative]])
                column_batches.append(self.sorted_word_ids[candidates[is_relative]])
                # Stop the search for each query whose common prefix with the candidate is too short. Candidates that
                # are further away in sorted order cannot have a longer common prefix.
                active_queries = active_queries[has_long_stem]
        rows = np.concatenate(row_batches)
        columns = np.concatenate(column_batches)
        weights = np.bincount(rows)[rows].astype(np.float32) ** -0.5
        return sparse.csr_array((weights, (rows.astype(np.int32), columns)), (len(code_points), indexed_count))


class AffixIndex:
    """An index of the core words, in which the affixes and relatives of any word can be looked up."""

    def __init__(self, words: pl.Series) -> None:
        """Index the words by prefix, and the reversed words for the look-up of suffixes.

        Args:
            words: The core words, in the order of their ids.
        """
        code_points, reversed_code_points = _encode_words(words)
        self._prefix_index = _PrefixIndex(code_points, MAX_PREFIX_LENGTH)
        self._suffix_index = _PrefixIndex(reversed_code_points, MAX_SUFFIX_LENGTH)
        # The features of the core words are kept, because induction needs them with several different counts.
        self._core_words = words
        self._core_features: SpellingFeatures | None = None

    def extract_features(self, words: pl.Series, token_counts: Array, case_counts: Array) -> SpellingFeatures:
        """Compute the spelling features of any words.

        Args:
            words: Word types, which need not be in the index.
            token_counts: The number of tokens of each word, shape (words,).
            case_counts: Each word's numbers of capitalised and uncapitalised tokens, excluding sentence-initial tokens,
                shape (words, 2).
        """
        if words.equals(self._core_words):
            self._core_features = self._core_features or self._look_up_words(words)
            features = self._core_features
        else:
            features = self._look_up_words(words)
        shape_counts = features.shape_counts * token_counts.astype(np.float32)[:, None]
        return replace(features, shape_counts=shape_counts, case_counts=case_counts.astype(np.float32))

    def _look_up_words(self, words: pl.Series) -> SpellingFeatures:
        """Return the features that the words would have with one sentence-initial token each."""
        shapes = _classify_shapes(words)
        code_points, reversed_code_points = _encode_words(words)
        alphabetic_rows = np.flatnonzero(shapes == SHAPE_LETTERS)
        return SpellingFeatures(
            shape_counts=np.eye(SHAPE_COUNT, dtype=np.float32)[shapes],
            case_counts=np.zeros((len(words), 2), np.float32),
            suffix_ids=self._suffix_index.find_prefix_ids(reversed_code_points),
            prefix_ids=self._prefix_index.find_prefix_ids(code_points),
            lengths=np.minimum(words.str.len_chars().to_numpy(), MAX_WORD_LENGTH).astype(np.int32)[:, None],
            relatives=(
                self._prefix_index.find_relatives(code_points, alphabetic_rows),
                self._suffix_index.find_relatives(reversed_code_points, alphabetic_rows),
            ),
        )


def _classify_shapes(words: pl.Series) -> Array:
    shape_expression = (
        pl.when(words.str.contains(r"\p{N}"))
        .then(SHAPE_NUMBER)
        .when(words.str.contains(r"\p{L}"))
        .then(SHAPE_LETTERS)
        .when(words.str.contains(r"^\p{P}+$"))
        .then(SHAPE_PUNCTUATION)
        .otherwise(SHAPE_SYMBOL)
    )
    return pl.select(shape_expression).to_series().to_numpy()


def _encode_words(words: pl.Series) -> tuple[Array, Array]:
    """Return the code points of the decomposed words, and those of the reversed decomposed words."""
    strings = words.str.normalize("NFD").to_list()
    return _encode_code_points(strings), _encode_code_points([string[::-1] for string in strings])


def _encode_code_points(strings: list[str]) -> Array:
    """Return the code points of each string, truncated or zero-padded, shape (strings, MAX_COMPARED_LETTERS)."""
    return np.array(strings, f"U{MAX_COMPARED_LETTERS}")[:, None].view(np.uint32)


def _decode_code_points(code_points: Array) -> Array:
    return code_points.view(f"U{MAX_COMPARED_LETTERS}")[:, 0]


def _hash_prefixes(code_points: Array, max_length: int) -> list[Array]:
    """Return the 64-bit hashes of the words' prefixes, as one array for each length from 1 to `max_length`."""
    hashes = [code_points[:, 0].astype(np.uint64)]
    for column in code_points.T[1:max_length]:
        hashes.append(hashes[-1] * _HASH_MULTIPLIER + column)
    return hashes
