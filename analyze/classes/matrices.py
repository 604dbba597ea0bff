"""Operations on dense or sparse count matrices that have one row for each word or class."""

from typing import Any

import numpy as np
from scipy import sparse

from ...store.serialization import Array

# A SparseMatrix is a `scipy.sparse.csr_array`. The alias is `Any` because SciPy has no type stubs for that class.
type SparseMatrix = Any


def count_classes(labels: Array) -> int:
    """Return the largest label plus 1.

    Args:
        labels: Class labels that are numbered from 0, shape (items,).
    """
    return int(labels.max()) + 1


def build_one_hot(labels: Array, column_count: int | None = None) -> SparseMatrix:
    """Return a float32 matrix, shape (items, column_count), in which each row has a 1 in the column of its label.

    Args:
        labels: Labels that are numbered from 0, shape (items,).
        column_count: The number of columns. The default is the largest label plus 1.
    """
    if column_count is None:
        column_count = count_classes(labels)
    ones = np.ones(len(labels), np.float32)
    row_offsets = np.arange(len(labels) + 1, dtype=np.int32)
    return sparse.csr_array((ones, labels.astype(np.int32), row_offsets), (len(labels), column_count))


def densify_matrix(matrix: Array | SparseMatrix) -> Array:
    """Convert a sparse matrix to a NumPy array.

    Args:
        matrix: A sparse matrix, or a dense one, which is returned without a copy.
    """
    array: Array = matrix.toarray() if sparse.issparse(matrix) else matrix  # type: ignore[union-attr]
    return array


def normalize_rows(counts: Array | SparseMatrix) -> Any:
    """Scale each row to sum to 1. Rows of zeros stay zero, and a sparse matrix stays sparse.

    Args:
        counts: Non-negative values, shape (rows, columns).
    """
    inverse_sums = 1 / np.maximum(counts.sum(axis=1), 1e-30)
    distributions = counts * inverse_sums[:, None]
    return distributions.tocsr() if sparse.issparse(distributions) else distributions


def compute_hellinger_rows(counts: Array | SparseMatrix) -> Any:
    """Return the square roots of the normalised rows. Their Euclidean distance is the Hellinger distance.

    Args:
        counts: Non-negative values, shape (rows, columns), dense or sparse.
    """
    return normalize_rows(counts) ** 0.5


def scale_rows_to_unit_norm(vectors: Array) -> Array:
    """Scale each row to a Euclidean norm of 1. Rows of zeros stay zero.

    Args:
        vectors: A dense matrix, shape (rows, columns).
    """
    unit_vectors: Array = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
    return unit_vectors


def renumber_labels(labels: Array) -> Array:
    """Return the same partition with consecutive labels from 0, in the sorted order of the original labels.

    Args:
        labels: Sortable labels, shape (items,).
    """
    return np.unique(labels, return_inverse=True)[1]
