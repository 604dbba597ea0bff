"""Sparse counts of (word, successor) pairs in each band of lags, stored in blocks of `CHUNK_ROWS` words.

The training text has two parts. The factors are fitted to the part "fitting", and the discounts to the small part
"tuning", which the factors have not seen. The final rows use the counts of both parts.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numba
import numpy as np
from scipy import sparse

from ....store.serialization import Array
from ....store.sr_zarr import CHUNK_ROWS
from ...ranges import convert_range_to_slice, split_range
from ...scratch_arrays import ScratchArrayStore
from ...vocabulary import EOS_ID
from ..position_index import PositionIndex
from .lag_bands import BAND_COUNT, LAG_BANDS

type TextPart = Literal["fitting", "tuning"]
# A CountMatrix is a `scipy.sparse.csr_array`. The alias is `Any` because SciPy has no type stubs for that class.
type CountMatrix = Any

# The tuning text consists of evenly spaced windows of TUNING_WINDOW_LENGTH source positions. It has at most
# 1 / MIN_TUNING_STRIDE of the training text, and at most about MAX_TUNING_POSITIONS positions.
TUNING_WINDOW_LENGTH = 256
MIN_TUNING_STRIDE = 50
MAX_TUNING_POSITIONS = 50_000


@numba.njit(cache=True, nogil=True)
def _add_pairs(
    tokens: Array, positions: Array, offsets: Array, lag_offsets: Array, counts: Array, cells: Array, cell_count: int
) -> int:
    """Count the successors of `positions` up to the first `<eos>`, and return the new number of non-zero cells.

    The pair of `positions[i]` and its successor at lag k + 1 has the index `offsets[i] + lag_offsets[k] + successor` in
    the flat array `counts`. Each index that becomes non-zero is appended to `cells`, which avoids a scan of `counts`.
    """
    for index in range(len(positions)):
        window = tokens[positions[index] + 1 : positions[index] + 1 + len(lag_offsets)]
        for lag in range(len(window)):
            cell = np.uint32(offsets[index] + lag_offsets[lag] + window[lag])
            # Always write `cell`, and advance `cell_count` only for a new cell, to avoid a mispredicted branch.
            cells[cell_count] = cell
            cell_count += counts[cell] == 0
            counts[cell] += 1
            if window[lag] == EOS_ID:
                break
    return cell_count


@dataclass(frozen=True)
class BandCounts:
    """The counts of one training text. Call `write_block` for each of `blocks` before reading any counts.

    Attributes:
        position_index: The index of the training text, with a lookahead of at least `MAX_LAG`.
        stream_length: The number of positions in the training text.
        vocabulary_size: The number of rows and of columns.
        arrays: The scratch store of the blocks.
    """

    position_index: PositionIndex
    stream_length: int
    vocabulary_size: int
    arrays: ScratchArrayStore

    @property
    def blocks(self) -> list[range]:
        """The word ids of each block."""
        return split_range(CHUNK_ROWS, range(self.vocabulary_size))

    def _is_tuning_position(self, positions: Array) -> Array:
        """Return a mask of the `positions`, which are relative to one segment, that belong to the tuning text."""
        stride = max(MIN_TUNING_STRIDE, self.stream_length // MAX_TUNING_POSITIONS)
        is_tuning: Array = positions // TUNING_WINDOW_LENGTH % stride == stride - 1
        return is_tuning

    def write_block(self, word_ids: range) -> None:
        """Count and store the pairs of one block, for each part of the text and each band.

        Args:
            word_ids: One of `blocks`.
        """
        band_size = len(word_ids) * self.vocabulary_size
        band_lengths = [last_lag - first_lag + 1 for first_lag, last_lag in LAG_BANDS]
        lag_offsets = np.repeat(np.arange(BAND_COUNT) * band_size, band_lengths)
        row_offsets = np.arange(len(word_ids), dtype=np.int32) * self.vocabulary_size
        counts = np.zeros(BAND_COUNT * band_size, np.int32)
        cell_buffer = np.empty(len(counts) + 1, np.int32)
        part: TextPart
        for part in ("fitting", "tuning"):
            cell_count = 0
            for tokens, positions, word_starts in self.position_index.iter_segments(word_ids):
                is_selected = self._is_tuning_position(positions) == (part == "tuning")
                offsets = np.repeat(row_offsets, np.diff(word_starts))[is_selected]
                cell_count = _add_pairs(
                    tokens, positions[is_selected], offsets, lag_offsets, counts, cell_buffer, cell_count
                )
            cells = cell_buffer[:cell_count]
            cells.sort()
            self._save_bands(part, word_ids, cells, counts[cells])
            counts[cells] = 0

    def _save_bands(self, part: TextPart, word_ids: range, cells: Array, values: Array) -> None:
        """Store each band's CSR arrays as one array. `cells` has sorted flat indices into (bands, words, words)."""
        row_count = len(word_ids)
        row_offsets = np.arange(BAND_COUNT * row_count + 1, dtype=np.int32) * self.vocabulary_size
        row_starts = np.searchsorted(cells, row_offsets)
        columns = cells - np.repeat(row_offsets[:-1], np.diff(row_starts))
        for band in range(BAND_COUNT):
            band_starts = row_starts[band * row_count : (band + 1) * row_count + 1]
            entries = slice(band_starts[0], band_starts[-1])
            csr_arrays = [band_starts - band_starts[0], columns[entries], values[entries]]
            self.arrays.save_array(f"{part}-{band}-{word_ids.start}", np.concatenate(csr_arrays, dtype=np.int32))

    def read_block(self, part: TextPart, band: int, word_ids: range) -> CountMatrix:
        """Return read-only int32 counts with shape (words, vocabulary).

        Args:
            part: The part of the training text.
            band: The index into `LAG_BANDS`.
            word_ids: One of `blocks`.
        """
        packed_arrays = self.arrays.load_array(f"{part}-{band}-{word_ids.start}")
        row_starts = packed_arrays[: len(word_ids) + 1]
        columns, values = packed_arrays[len(row_starts) :].reshape(2, -1)
        return sparse.csr_array((values, columns, row_starts), (len(word_ids), self.vocabulary_size))

    def iter_blocks(self, part: TextPart, band: int) -> Iterator[tuple[slice, CountMatrix]]:
        """Yield the word ids and the result of `read_block` for each block.

        Args:
            part: The part of the training text.
            band: The index into `LAG_BANDS`.
        """
        for word_ids in self.blocks:
            yield convert_range_to_slice(word_ids), self.read_block(part, band, word_ids)
