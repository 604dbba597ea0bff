"""Sparse matrices with non-negative entries: pruning their smallest entries, and multiplying them by dense matrices."""

from __future__ import annotations

from typing import NamedTuple

import numba
import numpy as np

from ...store.serialization import Array

# `add_product` reads the dense matrix in tiles of TILE_SIZE × TILE_SIZE elements, which fit in one core's cache.
TILE_SIZE = 256

_CACHE_LINE_BYTES = 64
_FLOAT32_BYTES = 4

# `_find_pruning_threshold` bins float32 values by their 8 exponent bits and first 2 mantissa bits. It discards the
# lower _HISTOGRAM_SHIFT bits, which leaves _HISTOGRAM_BINS bins.
_HISTOGRAM_SHIFT = 21
_HISTOGRAM_BINS = 1024
# _INFINITY_BIN is the histogram bin of float32 infinity. All finite values are in lower bins.
_INFINITY_BIN = 1020


class CsrMatrix(NamedTuple):
    """A matrix in compressed sparse row format.

    Attributes:
        row_starts: The offsets of the rows. Row i has the entries from `row_starts[i]` to `row_starts[i + 1]`.
        columns: The column of each entry, as uint32, in ascending order within a row.
        values: The value of each entry, as float32.
    """

    row_starts: Array
    columns: Array
    values: Array

    @classmethod
    def from_dense(cls, dense: Array, max_pruned_sum: float) -> tuple[CsrMatrix, Array]:
        """Convert a dense matrix, and prune the smallest entries of each row.

        Args:
            dense: A non-negative float32 array of shape (rows, columns).
            max_pruned_sum: The maximum sum of the pruned entries in a row.

        Returns:
            The sparse matrix, and the sum of the pruned entries in each row.
        """
        row_starts, columns, values, pruned_sums = _compress_dense_rows(dense, max_pruned_sum)
        return cls(row_starts, columns, values), pruned_sums

    def prune_rows(
        self, row_indices: Array, column_weights: Array, column_map: Array, max_pruned_sum: float
    ) -> CsrMatrix:
        """Return some rows without the entries whose weighted values are smallest.

        Args:
            row_indices: The rows of the result.
            column_weights: The weight of each column. All entries in a column of weight 0 are pruned.
            column_map: The index of each column in the result.
            max_pruned_sum: The maximum weighted sum of the pruned entries in a row.
        """
        return CsrMatrix(*_prune_rows(*self, row_indices, column_weights, column_map, max_pruned_sum))

    def add_product(self, strips: list[Array], *, out: Array) -> None:
        """Compute `out += self @ dense`.

        Args:
            strips: The result of `split_column_strips(dense)`.
            out: A float32 array of shape (rows, dense columns).
        """
        for strip_index, strip in enumerate(strips):
            _add_strip_product(*self, strip, out, strip_index * TILE_SIZE)


def split_column_strips(dense: Array) -> list[Array]:
    """Return contiguous copies of a matrix's columns, `TILE_SIZE` at a time, each aligned to a cache line.

    Args:
        dense: A float32 array of shape (rows, columns).
    """
    strips = []
    for first_column in range(0, dense.shape[1], TILE_SIZE):
        columns = dense[:, first_column : first_column + TILE_SIZE]
        buffer = np.empty(columns.size + _CACHE_LINE_BYTES // _FLOAT32_BYTES, np.float32)
        aligned_start = -buffer.ctypes.data % _CACHE_LINE_BYTES // _FLOAT32_BYTES
        strip = buffer[aligned_start : aligned_start + columns.size].reshape(columns.shape)
        strip[:] = columns
        strips.append(strip)
    return strips


@numba.njit(cache=True, nogil=True)
def _find_pruning_threshold(values: Array, max_pruned_sum: float) -> float:
    """Return a positive threshold such that the float32 `values` below it sum to at most `max_pruned_sum`."""
    # Positive floats have the same order as their bit patterns, so a histogram over the leading bits replaces a sort.
    # The histogram has four bins for each power of two.
    value_bits = values.view(np.uint32)
    bin_sums = np.zeros(_HISTOGRAM_BINS)
    for entry in range(len(values)):
        bin_sums[(value_bits[entry] >> _HISTOGRAM_SHIFT) & (_HISTOGRAM_BINS - 1)] += values[entry]
    threshold_bin = 1
    cumulative_sum = 0.0
    while threshold_bin < _INFINITY_BIN:
        cumulative_sum += bin_sums[threshold_bin]
        if cumulative_sum > max_pruned_sum:
            break
        threshold_bin += 1
    return np.uint32(threshold_bin << _HISTOGRAM_SHIFT).view(np.float32)  # type: ignore[return-value]


# To avoid branch mispredictions, `_compress_dense_rows` and `_prune_rows` write every entry at `output_offset`, and
# increment the offset only if the entry is retained. Their output buffers therefore need one extra element.


@numba.njit(cache=True, nogil=True)
def _compress_dense_rows(dense: Array, max_pruned_sum: float) -> tuple[Array, Array, Array, Array]:
    """Implement `CsrMatrix.from_dense`. Return the three CSR arrays and the pruned sum of each row."""
    # `columns` and `values` are sized for a matrix without zeros, but only the pages that are written use memory.
    columns = np.empty(dense.size + 1, np.uint32)
    values = np.empty(dense.size + 1, np.float32)
    row_starts = np.zeros(len(dense) + 1, np.int64)
    pruned_sums = np.zeros(len(dense), np.float32)
    for row in range(len(dense)):
        row_start = row_starts[row]
        row_stop = row_start
        for column in range(dense.shape[1]):
            value = dense[row, column]
            columns[row_stop] = column
            values[row_stop] = value
            row_stop += value > 0
        threshold = _find_pruning_threshold(values[row_start:row_stop], max_pruned_sum)
        output_offset = row_start
        pruned_sum = 0.0
        for entry in range(row_start, row_stop):
            value = values[entry]
            columns[output_offset] = columns[entry]
            values[output_offset] = value
            output_offset += value >= threshold
            pruned_sum += value * (value < threshold)
        row_starts[row + 1] = output_offset
        pruned_sums[row] = pruned_sum
    return row_starts, columns[: row_starts[-1]], values[: row_starts[-1]], pruned_sums


@numba.njit(cache=True, nogil=True)
def _prune_rows(
    row_starts: Array,
    columns: Array,
    values: Array,
    row_indices: Array,
    column_weights: Array,
    column_map: Array,
    max_pruned_sum: float,
) -> tuple[Array, Array, Array]:
    """Implement `CsrMatrix.prune_rows`. Return the three CSR arrays."""
    output_columns = np.empty(len(values) + 1, np.uint32)
    output_values = np.empty(len(values) + 1, np.float32)
    output_row_starts = np.zeros(len(row_indices) + 1, np.int64)
    weighted_values = np.empty(len(column_weights), np.float32)
    output_offset = 0
    for output_row in range(len(row_indices)):
        row_start = row_starts[row_indices[output_row]]
        row_stop = row_starts[row_indices[output_row] + 1]
        for entry in range(row_start, row_stop):
            weighted_values[entry - row_start] = values[entry] * column_weights[columns[entry]]
        threshold = _find_pruning_threshold(weighted_values[: row_stop - row_start], max_pruned_sum)
        for entry in range(row_start, row_stop):
            output_columns[output_offset] = column_map[columns[entry]]
            output_values[output_offset] = values[entry]
            output_offset += weighted_values[entry - row_start] >= threshold
        output_row_starts[output_row + 1] = output_offset
    return output_row_starts, output_columns[:output_offset], output_values[:output_offset]


@numba.njit(cache=True, nogil=True, fastmath=True)
def _add_strip_product(
    row_starts: Array, columns: Array, values: Array, strip: Array, out: Array, first_column: int
) -> None:
    """Add the product of a CSR matrix and `strip` to the columns of `out` that start at `first_column`."""
    row_count = len(row_starts) - 1
    strip_width = strip.shape[1]
    next_entries = row_starts.copy()
    sums = np.zeros((row_count, strip_width), np.float32)
    for tile_stop in range(TILE_SIZE, len(strip) + TILE_SIZE, TILE_SIZE):
        for row in range(row_count):
            row_sums = sums[row]
            entry = next_entries[row]
            # Each iteration processes eight entries, which reduces the loads and stores of `row_sums` by a factor of
            # eight.
            while entry + 8 <= row_starts[row + 1] and columns[entry] < tile_stop:
                column_0 = columns[entry]
                column_1 = columns[entry + 1]
                column_2 = columns[entry + 2]
                column_3 = columns[entry + 3]
                column_4 = columns[entry + 4]
                column_5 = columns[entry + 5]
                column_6 = columns[entry + 6]
                column_7 = columns[entry + 7]
                value_0 = values[entry]
                value_1 = values[entry + 1]
                value_2 = values[entry + 2]
                value_3 = values[entry + 3]
                value_4 = values[entry + 4]
                value_5 = values[entry + 5]
                value_6 = values[entry + 6]
                value_7 = values[entry + 7]
                for offset in range(strip_width):
                    partial_sum = (
                        value_0 * strip[column_0, offset]
                        + value_1 * strip[column_1, offset]
                        + value_2 * strip[column_2, offset]
                        + value_3 * strip[column_3, offset]
                    )
                    row_sums[offset] += (
                        partial_sum
                        + value_4 * strip[column_4, offset]
                        + value_5 * strip[column_5, offset]
                        + value_6 * strip[column_6, offset]
                        + value_7 * strip[column_7, offset]
                    )
                entry += 8
            next_entries[row] = entry
    # Add the fewer than eight entries per row that the unrolled loop did not process, then add `sums` to `out`.
    for row in range(row_count):
        row_sums = sums[row]
        output_row = out[row, first_column : first_column + strip_width]
        for entry in range(next_entries[row], row_starts[row + 1]):
            column = columns[entry]
            value = values[entry]
            for offset in range(strip_width):
                row_sums[offset] += value * strip[column, offset]
        for offset in range(strip_width):
            output_row[offset] += row_sums[offset]
