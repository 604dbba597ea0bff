"""k-means on coordinates, which initialises the classes and extends the trials of large word sets to all words.

scikit-learn's `KMeans` would save 0.1 to 0.4 CPU seconds over the ten fits of a run, but importing it takes 1.1
seconds, and the classes stage does not otherwise need it. `gram_kmeans` has no weights, its Gram matrix would
serve only one fit here, and loading it with numba takes 0.4 seconds, which is more than it would save.
"""

import numpy as np

from ..store.serialization import Array
from .classes.matrices import SparseMatrix, build_one_hot, densify_matrix, renumber_labels

# The centres are fitted to the max(FITTED_WORD_COUNT, FITTED_WORDS_PER_CLUSTER × k) most frequent words. The vectors of
# rarer words are too noisy to fit, so each of those words is only assigned to its nearest centre.
FITTED_WORD_COUNT = 3000
FITTED_WORDS_PER_CLUSTER = 5
MAX_ITERATIONS = 40

# `_find_nearest_centers` computes at most _BATCH_CELL_COUNT similarities between a point and a centre in each batch.
_BATCH_CELL_COUNT = 1 << 20
# A point whose squared distance to a centre is at most _DUPLICATE_DISTANCE is treated as equal to that centre.
_DUPLICATE_DISTANCE = 1e-5


def _select_initial_centers(points: Array, weights: Array, k: int, rng: np.random.Generator) -> Array:
    """Return `k` centres by greedy k-means++, or fewer if there are fewer distinct points."""
    squared_norms = np.square(points).sum(axis=1)
    # The initial value 100 acts as infinity: each point is a concatenation of a few unit vectors, so every squared
    # distance is smaller.
    min_distances = np.full(len(points), 100, np.float32)
    gram_matrix = points @ points.T if 10 * k > len(points) else None
    candidate_count = 2 + int(np.log(k))
    center_indices: list[int] = []
    while len(center_indices) < k:
        cumulative_weights = np.cumsum(weights * min_distances, dtype=float)
        total_weight = cumulative_weights[-1]
        if total_weight <= 0:
            break
        candidates = np.searchsorted(cumulative_weights, rng.random(candidate_count) * total_weight, "right")
        inner_products = points[candidates] @ points.T if gram_matrix is None else gram_matrix[candidates]
        distances = np.minimum(squared_norms + squared_norms[candidates, None] - 2 * inner_products, min_distances)
        best_index = (distances @ weights).argmin()
        min_distances = np.where(distances[best_index] > _DUPLICATE_DISTANCE, distances[best_index], 0)
        center_indices.append(candidates[best_index])
    centers: Array = points[center_indices]
    return centers


def _find_nearest_centers(points: Array | SparseMatrix, centers: Array) -> Array:
    """Return for each point x the index of the centre c that maximises x·c - |c|² / 2, shape (points,)."""
    offsets = np.square(centers).sum(axis=1) / 2
    batch_size = _BATCH_CELL_COUNT // len(centers)
    label_batches = []
    for start in range(0, points.shape[0], batch_size):
        similarities = points[start : start + batch_size] @ centers.T
        similarities -= offsets
        label_batches.append(similarities.argmax(axis=1))
    return np.concatenate(label_batches)


def _compute_centers(points: Array, weights: Array, labels: Array) -> Array:
    """Return the weighted mean of each cluster, shape (clusters, dimensions). `labels` must be consecutive."""
    weights_by_cluster = build_one_hot(labels).T
    weights_by_cluster.data = weights
    centers: Array = (weights_by_cluster @ points) / weights_by_cluster.sum(axis=1)[:, None]
    return centers


def extend_labels(points: Array, sample_indices: Array, sample_labels: Array, *, iteration_count: int) -> Array:
    """Extend a clustering of a sample to all points, by unweighted Lloyd iterations.

    Args:
        points: All points, shape (points, dimensions).
        sample_indices: The indices of the sampled points, shape (sample,).
        sample_labels: The cluster of each sampled point, shape (sample,).
        iteration_count: The number of iterations, at least 1.

    Returns:
        The cluster of every point, shape (points,).
    """
    labeled_points = points[sample_indices]
    labels = sample_labels
    for _ in range(iteration_count):
        centers = _compute_centers(labeled_points, np.ones(len(labels), points.dtype), renumber_labels(labels))
        labels = _find_nearest_centers(points, centers)
        labeled_points = points
    return labels


def fit_weighted_kmeans(points: Array | SparseMatrix, token_counts: Array, k: int, rng: np.random.Generator) -> Array:
    """Cluster words, weighting each by its token count.

    Args:
        points: The words' coordinates in descending order of frequency, shape (words, dimensions).
        token_counts: The number of tokens of each word, shape (words,).
        k: The maximum number of clusters.
        rng: The generator for k-means++.

    Returns:
        The cluster of each word, shape (words,), numbered consecutively from 0.
    """
    fitted_count = max(FITTED_WORD_COUNT, FITTED_WORDS_PER_CLUSTER * k)
    fitted_points = densify_matrix(points[:fitted_count]).astype(np.float32)
    weights = token_counts[:fitted_count].astype(np.float32)
    centers = _select_initial_centers(fitted_points, weights, k, rng)
    previous_labels = None
    for _ in range(MAX_ITERATIONS):
        labels = renumber_labels(_find_nearest_centers(fitted_points, centers))
        if previous_labels is not None and np.array_equal(previous_labels, labels):
            break
        centers = _compute_centers(fitted_points, weights, labels)
        previous_labels = labels
    return renumber_labels(_find_nearest_centers(points, centers))
