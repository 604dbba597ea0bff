"""Counting discounted successors. Positions are sorted by word, so that the row being counted stays in cache."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numba
import numpy as np

from ...store.corpus import Split
from ...store.serialization import Array
from ..scratch_arrays import ScratchArrayStore
from ..vocabulary import EOS_ID, SEGMENT_LENGTH, MappedCorpus

# `add_successors` prefetches the successor windows of _PREFETCH_COUNT positions at a time.
_PREFETCH_COUNT = 32
# The row of a word with more than _MAX_FLOAT32_POSITIONS positions is accumulated in float64, because adding a small
# weight to a large float32 sum would lose the weight to rounding.
_MAX_FLOAT32_POSITIONS = 2000


@numba.njit(cache=True, nogil=True)
def sort_positions(tokens: Array, source_count: int, vocabulary_size: int) -> tuple[Array, Array]:
    """Sort the positions of a text by word, with a counting sort.

    Args:
        tokens: The word id at each position.
        source_count: The number of leading positions to sort.
        vocabulary_size: The number of word ids.

    Returns:
        `positions`, as uint32 with shape (source_count,), and `word_starts`, with shape (vocabulary_size + 1,). Word w
        occurs at `positions[word_starts[w] : word_starts[w + 1]]`, in ascending order.
    """
    word_starts = np.zeros(vocabulary_size + 1, np.int64)
    for position in range(source_count):
        word_starts[tokens[position] + 1] += 1
    word_starts = np.cumsum(word_starts)
    write_offsets = word_starts.copy()
    positions = np.empty(source_count, np.uint32)
    for position in range(source_count):
        positions[write_offsets[tokens[position]]] = position
        write_offsets[tokens[position]] += 1
    return positions, word_starts


@numba.njit(inline="always")
def _add_window(window: Array, lag_weights: Array, tail_factor: float, row: Array) -> None:
    """Add each lag's weight to `row` at the word of `window` at that lag, up to and including the first `<eos>`."""
    for lag in range(len(window)):
        word_id = np.uint32(window[lag])
        row[word_id] += lag_weights[lag]
        if word_id == EOS_ID:
            return
    if len(window) == len(lag_weights):
        row[window[-1]] += lag_weights[-1] * (tail_factor - 1)


@numba.njit(cache=True, nogil=True)
def add_successors(
    tokens: Array,
    positions: Array,
    word_starts: Array,
    lag_weights: Array,
    tail_factor: float,
    word_ids: Array,
    row_indices: Array,
    out: Array,
) -> None:
    """Add the discounted counts of some words' successors to the rows of a matrix.

    For each position of `word_ids[i]`, `lag_weights[k]` is added to row `row_indices[i]` of `out`, in the column of the
    token k + 1 positions later. Counting stops after the `<eos>` that ends the sequence.

    Args:
        tokens: The word id at each position.
        positions: The first result of `sort_positions`.
        word_starts: The second result of `sort_positions`.
        lag_weights: The weight of each lag, with shape (lags,).
        tail_factor: The multiplier of the last lag's weight. It does not apply if that token is `<eos>`.
        word_ids: The words to count, as indices into `word_starts`, with shape (words,).
        row_indices: The row of `out` for each of these words, with shape (words,).
        out: The matrix to add to, with shape (rows, vocabulary).
    """
    float64_row = np.zeros(out.shape[1])
    prefetch_buffer = np.empty(_PREFETCH_COUNT, tokens.dtype)
    lag_count = len(lag_weights)
    for word_index in range(len(word_ids)):
        word_id = word_ids[word_index]
        word_positions = positions[word_starts[word_id] : word_starts[word_id + 1]]
        row = out[row_indices[word_index]]
        uses_float64 = len(word_positions) > _MAX_FLOAT32_POSITIONS
        for batch_start in range(0, len(word_positions), _PREFETCH_COUNT):
            batch_positions = word_positions[batch_start : batch_start + _PREFETCH_COUNT]
            # Read the first and last token of each window in `batch_positions` before counting, so that the CPU handles
            # the cache misses concurrently. The values in `prefetch_buffer` are never used.
            for batch_index in range(len(batch_positions)):
                window_start = batch_positions[batch_index]
                window_end = min(window_start + lag_count, len(tokens) - 1)
                prefetch_buffer[batch_index] = tokens[window_start] | tokens[window_end]
            for position in batch_positions:
                window = tokens[position + 1 : position + 1 + lag_count]
                if uses_float64:
                    _add_window(window, lag_weights, tail_factor, float64_row)
                else:
                    _add_window(window, lag_weights, tail_factor, row)
        if uses_float64:
            row += float64_row
            float64_row[:] = 0


@dataclass(frozen=True)
class PositionIndex:
    """An index from words to their positions in one split, with which a task can count any range of words.

    The split is divided into segments of `SEGMENT_LENGTH` positions, which are sorted and stored separately.

    Attributes:
        arrays: The scratch store of the segments.
        split: "train" or "validation".
        segment_starts: The first position of each segment.
    """

    arrays: ScratchArrayStore
    split: Split
    segment_starts: range

    @classmethod
    def from_corpus(
        cls, mapped_corpus: MappedCorpus, split: Split, arrays: ScratchArrayStore, *, max_segments: int | None = None
    ) -> PositionIndex:
        """Return the index of a split. Call `write_segment` for each segment before counting with it.

        Args:
            mapped_corpus: The corpus.
            split: "train" or "validation".
            arrays: The scratch store, in which the index uses a subdirectory named after the split.
            max_segments: The maximum number of segments to index, by default all.
        """
        source_count = mapped_corpus.corpus.get_stream_length(split) - 1
        return cls(arrays / split, split, range(0, source_count, SEGMENT_LENGTH)[:max_segments])

    def write_segment(self, segment_start: int, mapped_corpus: MappedCorpus, *, lookahead: int) -> None:
        """Sort the positions of one segment, and store them with its tokens.

        Args:
            segment_start: One of `segment_starts`.
            mapped_corpus: The corpus.
            lookahead: The number of tokens after the segment to store with it. It must cover the longest lag.
        """
        segment_length = self.segment_starts.step
        vocabulary_size = mapped_corpus.vocabulary_size
        tokens = mapped_corpus.read_tokens(self.split, segment_start, segment_start + segment_length + lookahead)
        positions, word_starts = sort_positions(tokens, min(segment_length, len(tokens) - 1), vocabulary_size)
        if vocabulary_size <= 1 << 16:
            tokens = tokens.astype(np.uint16)
        self.arrays.save_array(f"text-{segment_start}", tokens)
        self.arrays.save_array(f"positions-{segment_start}", positions)
        self.arrays.save_array(f"starts-{segment_start}", word_starts)

    def count_positions(self) -> Array:
        """Return each word's number of source positions, with shape (vocabulary,)."""
        return np.diff(sum(self.arrays.load_array(f"starts-{start}") for start in self.segment_starts))

    def iter_segments(self, word_ids: range) -> Iterator[tuple[Array, Array, Array]]:
        """Yield each segment's tokens, and the two results of `sort_positions` for some words only.

        Args:
            word_ids: Consecutive word ids. In the yielded `word_starts`, the first of them has the index 0.
        """
        for segment_start in self.segment_starts:
            word_starts = self.arrays.load_array(f"starts-{segment_start}", range(word_ids.start, word_ids.stop + 1))
            positions = self.arrays.load_array(f"positions-{segment_start}", range(word_starts[0], word_starts[-1]))
            yield self.arrays.map_array(f"text-{segment_start}"), positions, word_starts - word_starts[0]

    def count_successors(self, word_ids: range, vocabulary_size: int, lag_weights: Array, tail_factor: float) -> Array:
        """Return the discounted successor counts of some words, as float32 with shape (words, vocabulary).

        Args:
            word_ids: Consecutive word ids.
            vocabulary_size: The number of columns.
            lag_weights: The weight of each lag, with shape (lags,).
            tail_factor: The multiplier of the last lag's weight: see `add_successors`.
        """
        counts = np.zeros((len(word_ids), vocabulary_size), np.float32)
        row_indices = np.arange(len(word_ids))
        for tokens, positions, word_starts in self.iter_segments(word_ids):
            add_successors(tokens, positions, word_starts, lag_weights, tail_factor, row_indices, row_indices, counts)
        return counts
