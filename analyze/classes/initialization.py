"""The initial partition of the core words: k-means on their neighbour distributions, in Hellinger geometry."""

import numpy as np
from scipy import sparse

from ...store.serialization import Array
from ..coordinate_kmeans import FITTED_WORD_COUNT, fit_weighted_kmeans
from .matrices import SparseMatrix, build_one_hot, compute_hellinger_rows, scale_rows_to_unit_norm
from .neighbor_counts import NeighborCounts
from .spelling import SpellingFeatures

# The first k-means pass counts each of the CONTEXT_WORD_COUNT most frequent words as a separate neighbour category, and
# projects the neighbour distributions onto their DIMENSION_COUNT leading singular vectors.
CONTEXT_WORD_COUNT = 1000
DIMENSION_COUNT = 32
# Each of the REFINEMENT_PASS_COUNT later k-means passes counts neighbours by their classes from the previous pass.
REFINEMENT_PASS_COUNT = 4

_OVERSAMPLING_COUNT = 10
_SUBSPACE_ITERATION_COUNT = 4


def _build_points(neighbor_counts: NeighborCounts, spelling: SpellingFeatures | None) -> SparseMatrix:
    """Concatenate the Hellinger rows of each word's following neighbours, preceding neighbours and shape."""
    blocks = [compute_hellinger_rows(counts) for counts in neighbor_counts]
    if spelling is not None:
        blocks.append(sparse.csr_array(compute_hellinger_rows(spelling.shape_counts)))
    return sparse.hstack(blocks, format="csr")


def _compute_singular_vectors(rows: SparseMatrix, rng: np.random.Generator) -> Array:
    """Return the leading right singular vectors, shape (columns, DIMENSION_COUNT), by subspace iteration."""
    basis = rng.standard_normal((rows.shape[1], DIMENSION_COUNT + _OVERSAMPLING_COUNT), np.float32)
    for _ in range(_SUBSPACE_ITERATION_COUNT):
        basis = np.linalg.qr(rows.T @ (rows @ basis)).Q
    rotation = np.linalg.svd(rows @ basis, full_matrices=False).Vh[:DIMENSION_COUNT].T
    singular_vectors: Array = basis @ rotation
    return singular_vectors


def initialize_classes(
    neighbor_counts: NeighborCounts,
    token_counts: Array,
    spelling: SpellingFeatures | None,
    *,
    class_count: int,
    rng: np.random.Generator,
) -> Array:
    """Return an initial class for each core word, shape (core words,).

    Args:
        neighbor_counts: The neighbours by word, each matrix of shape (core words, core words + 2).
        token_counts: The number of tokens of each core word, in descending order.
        spelling: The core words' spelling features, or None if spelling is not used.
        class_count: The maximum number of classes.
        rng: The generator for the projection and for k-means++.
    """
    word_ids = np.arange(len(token_counts))
    if len(word_ids) <= class_count:
        return word_ids
    rows = _build_points(neighbor_counts.sum_by_class(np.minimum(word_ids, CONTEXT_WORD_COUNT)), None)
    singular_vectors = _compute_singular_vectors(rows[:FITTED_WORD_COUNT], rng)
    labels = fit_weighted_kmeans(scale_rows_to_unit_norm(rows @ singular_vectors), token_counts, class_count, rng)
    for _ in range(REFINEMENT_PASS_COUNT):
        rows = _build_points(neighbor_counts.sum_by_class(labels), spelling)
        labels = fit_weighted_kmeans(rows, token_counts, class_count, rng)
    return labels


def subdivide_fine_classes(
    fine_labels: Array,
    neighbor_counts: NeighborCounts,
    token_counts: Array,
    spelling: SpellingFeatures | None,
    *,
    class_count: int,
    rng: np.random.Generator,
) -> Array:
    """Return an initial class for each core word, shape (core words,), if k exceeds the number of fine classes.

    The fine class is one of the features, so most of the new classes lie within a single fine class.

    Args:
        fine_labels: The fine class of each core word, shape (core words,).
        neighbor_counts: The neighbours by fine class, each matrix of shape (core words, fine classes + 2).
        token_counts: The number of tokens of each core word, in descending order.
        spelling: The core words' spelling features, or None if spelling is not used.
        class_count: The maximum number of classes.
        rng: The generator for k-means++.
    """
    if len(token_counts) <= class_count:
        return np.arange(len(token_counts))
    points = sparse.hstack([_build_points(neighbor_counts, spelling), build_one_hot(fine_labels)], format="csr")
    return fit_weighted_kmeans(points, token_counts, class_count, rng)
