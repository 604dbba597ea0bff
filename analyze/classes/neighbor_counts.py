"""Counts of the neighbours of each word.

A matrix that counts neighbours by class has two extra columns after the classes: one for the words that have no class
yet, and one for the sequence boundary. A bigram matrix has the same two as extra rows and columns after the core words.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ...store.serialization import Array
from .matrices import SparseMatrix, build_one_hot, count_classes
from .token_contexts import TokenContexts

EXTRA_COLUMN_COUNT = 2

# To bound its memory, a SparseCounter flushes its buffer once that holds _MAX_BUFFERED_CELL_COUNT cell indices, and
# stores at most _MAX_DENSE_CELL_COUNT cells in its dense array.
_MAX_BUFFERED_CELL_COUNT = 1 << 22
_MAX_DENSE_CELL_COUNT = 1 << 22


@dataclass(frozen=True)
class NeighborCounts:
    """Two count matrices of shape (words, neighbour categories). Iteration yields `following`, then `preceding`.

    Attributes:
        following: How often each category of neighbour immediately follows each word.
        preceding: How often each category of neighbour immediately precedes each word.
    """

    following: SparseMatrix
    preceding: SparseMatrix

    def __getitem__(self, rows: slice | Array) -> NeighborCounts:
        return NeighborCounts(self.following[rows], self.preceding[rows])

    def __iter__(self) -> Iterator[SparseMatrix]:
        return iter((self.following, self.preceding))

    @classmethod
    def from_bigrams(cls, bigram_counts: SparseMatrix) -> NeighborCounts:
        """Return the neighbours of the core words, each matrix of shape (core words, core words + 2).

        Args:
            bigram_counts: Counts by first and second word, shape (core words + 2, core words + 2).
        """
        return cls(bigram_counts[:-EXTRA_COLUMN_COUNT], bigram_counts.T.tocsr()[:-EXTRA_COLUMN_COUNT])

    def sum_by_class(self, labels: Array) -> NeighborCounts:
        """Sum the columns of the neighbours that have the same class, giving shape (words, classes + 2).

        Args:
            labels: The class of each column except the two extra ones.
        """
        membership = build_one_hot(append_extra_labels(labels))
        return NeighborCounts(self.following @ membership, self.preceding @ membership)


def append_extra_labels(labels: Array) -> Array:
    """Append two new labels, for the unclassified words and the boundary, giving shape (items + 2,).

    Args:
        labels: Class labels that are numbered from 0, shape (items,).
    """
    return np.concatenate([labels, count_classes(labels) + np.arange(EXTRA_COLUMN_COUNT)])


def build_class_columns(labels: Array, word_count: int) -> Array:
    """Return the column in which each word is counted as a neighbour, followed by the column of the boundary.

    Args:
        labels: The classes of the first len(labels) words. All later words get the column for unclassified words.
        word_count: The number of word types.

    Returns:
        Column indices, shape (word_count + 1,), int32.
    """
    unclassified_column = count_classes(labels)
    boundary_column = unclassified_column + 1
    unclassified_labels = np.full(word_count - len(labels), unclassified_column)
    return np.concatenate([labels, unclassified_labels, [boundary_column]]).astype(np.int32)


class SparseCounter:
    """A count matrix that is incremented in batches. Its first rows get most increments, and are stored densely."""

    def __init__(self, row_count: int, column_count: int) -> None:
        """Create a matrix of zeros.

        Args:
            row_count: The number of rows.
            column_count: The number of columns.
        """
        dense_row_count = min(row_count, _MAX_DENSE_CELL_COUNT // column_count)
        self._dense_counts = np.zeros((dense_row_count, column_count), np.int64)
        self._sparse_counts = sparse.csr_array((row_count, column_count), dtype=np.int64)
        self._buffered_cells: list[Array] = []

    def increment_cells(self, rows: Array, columns: Array) -> None:
        """Add 1 to a cell for each time that it is listed.

        Args:
            rows: Row indices, shape (increments,).
            columns: Column indices, shape (increments,).
        """
        cells = rows.astype(np.int64) * self._sparse_counts.shape[1] + columns
        is_dense = cells < self._dense_counts.size
        np.add.at(self._dense_counts.ravel(), cells[is_dense], 1)
        self._buffered_cells.append(cells[~is_dense])
        if sum(map(len, self._buffered_cells)) >= _MAX_BUFFERED_CELL_COUNT:
            self._flush_buffer()

    def build_matrix(self) -> SparseMatrix:
        """Return the counts so far, shape (row_count, column_count), int64."""
        self._flush_buffer()
        sparse_rows = self._sparse_counts[len(self._dense_counts) :]
        return sparse.vstack([sparse.csr_array(self._dense_counts), sparse_rows], format="csr")

    def _flush_buffer(self) -> None:
        if not self._buffered_cells:
            return
        # Count duplicate cell indices with `np.unique`, which is several times faster than letting SciPy sum them.
        cells, counts = np.unique(np.concatenate(self._buffered_cells), return_counts=True)
        coordinates = tuple(indices.astype(np.int32) for indices in np.divmod(cells, self._sparse_counts.shape[1]))
        self._sparse_counts += sparse.csr_array((counts, coordinates), self._sparse_counts.shape)
        self._buffered_cells = []


class NeighborCounter:
    """An accumulator of every word's neighbours by class.

    Attributes:
        class_columns: The column of each word and of the boundary, as from `build_class_columns`.
    """

    def __init__(self, word_count: int, labels: Array) -> None:
        """Create empty counts.

        Args:
            word_count: The number of word types.
            labels: The classes of the first len(labels) words.
        """
        self.class_columns = build_class_columns(labels, word_count)
        column_count = count_classes(labels) + EXTRA_COLUMN_COUNT
        self._following = SparseCounter(word_count, column_count)
        self._preceding = SparseCounter(word_count, column_count)

    def add_contexts(self, contexts: TokenContexts) -> None:
        """Count both neighbours of each token.

        Args:
            contexts: Tokens whose neighbours are word ids.
        """
        self._following.increment_cells(contexts.word_ids, self.class_columns[contexts.right_ids])
        self._preceding.increment_cells(contexts.word_ids, self.class_columns[contexts.left_ids])

    def get_counts(self) -> NeighborCounts:
        """Return the counts so far, each matrix of shape (word_count, classes + 2)."""
        return NeighborCounts(self._following.build_matrix(), self._preceding.build_matrix())
