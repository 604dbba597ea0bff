"""Unweighted k-means on a Gram matrix, for the trials of consensus clustering.

All trials of a word set share one Gram matrix. The cost of an iteration is then independent of the number of
dimensions, and only points that change cluster update the cluster sums. On 600 to 1,400 words in 100 dimensions,
this is 6 to 18 times as fast as scikit-learn's `KMeans` or `coordinate_kmeans`, which both work on coordinates.
"""

import numba
import numpy as np

from ..store.serialization import Array

MAX_ITERATIONS = 300


@numba.njit(cache=True, nogil=True, fastmath=True)
def select_initial_centers(gram_matrix: Array, uniform_draws: Array) -> Array:
    """Select the initial centres by greedy k-means++.

    Args:
        gram_matrix: The inner products of the points, shape (points, points), float32.
        uniform_draws: Random numbers in [0, 1), shape (k, candidates for each centre).

    Returns:
        The indices of the selected points, shape (k,).
    """
    point_count = len(gram_matrix)
    squared_norms = np.diag(gram_matrix).copy()
    center_indices = np.empty(len(uniform_draws), np.int64)
    # `min_distances` holds each point's squared distance to its nearest centre. Candidates are sampled from
    # `cumulative_weights`, which is uniform for the first centre and then the cumulative sum of `min_distances`.
    min_distances = np.full(point_count, 1e30, np.float32)
    cumulative_weights = np.arange(1.0, point_count + 1)
    for cluster in range(len(uniform_draws)):
        min_potential = np.float32(3e38)
        candidate_count = 1 if cluster == 0 else uniform_draws.shape[1]
        for draw in uniform_draws[cluster, :candidate_count]:
            candidate = min(np.searchsorted(cumulative_weights, draw * cumulative_weights[-1]), point_count - 1)
            products = gram_matrix[candidate]
            squared_norm = squared_norms[candidate]
            potential = np.float32(0)
            for i in range(point_count):
                potential += min(min_distances[i], squared_norms[i] + squared_norm - products[i] - products[i])
            if potential < min_potential:
                min_potential = potential
                center_indices[cluster] = candidate
        products = gram_matrix[center_indices[cluster]]
        squared_norm = squared_norms[center_indices[cluster]]
        total_weight = 0.0
        for i in range(point_count):
            distance = squared_norms[i] + squared_norm - products[i] - products[i]
            min_distances[i] = max(min(min_distances[i], distance), np.float32(0))
            total_weight += min_distances[i]
            cumulative_weights[i] = total_weight
    return center_indices


@numba.njit(cache=True, nogil=True, fastmath=True)
def run_lloyd(gram_matrix: Array, center_indices: Array) -> tuple[Array, float]:
    """Run Lloyd's algorithm until no point changes cluster.

    With s the sum of a cluster's n points, the squared distance from x to its centre is |x|² - 2 x·s / n + |s|² / n².
    The first term is the same for all clusters, so only the inertia includes it.

    Args:
        gram_matrix: The inner products of the points, shape (points, points), float32.
        center_indices: The points that are the initial centres, shape (k,).

    Returns:
        The cluster of each point, shape (points,), and the inertia (the sum of squared distances to the centres).
    """
    point_count = len(gram_matrix)
    k = len(center_indices)
    # With s the sum of a cluster's points, sum_products[cluster, i] is the dot product of s and point i, and
    # squared_sum_norms[cluster] is |s|².
    sum_products = np.zeros((k, point_count))
    squared_sum_norms = np.zeros(k)
    cluster_sizes = np.ones(k)
    for cluster in range(k):
        squared_sum_norms[cluster] = gram_matrix[center_indices[cluster], center_indices[cluster]]
        for i in range(point_count):
            sum_products[cluster, i] = gram_matrix[center_indices[cluster], i]
    labels = np.full(point_count, -1)
    nearest_clusters = np.zeros(point_count, np.int64)
    min_distances = np.empty(point_count)
    for iteration in range(MAX_ITERATIONS):
        min_distances[:] = 1e300
        for cluster in range(k):
            if cluster_sizes[cluster]:
                offset = squared_sum_norms[cluster] / cluster_sizes[cluster] ** 2
                slope = 2 / cluster_sizes[cluster]
                for i in range(point_count):
                    distance = offset - slope * sum_products[cluster, i]
                    nearest_clusters[i] = cluster if distance < min_distances[i] else nearest_clusters[i]
                    min_distances[i] = min(distance, min_distances[i])
        if iteration == 0:
            sum_products[:] = 0
            cluster_sizes[:] = 0
        has_changed = False
        for i in range(point_count):
            old_cluster = labels[i]
            new_cluster = nearest_clusters[i]
            products = gram_matrix[i]
            if old_cluster != new_cluster:
                has_changed = True
                labels[i] = new_cluster
                cluster_sizes[new_cluster] += 1
                for j in range(point_count):
                    sum_products[new_cluster, j] += products[j]
                if old_cluster >= 0:
                    cluster_sizes[old_cluster] -= 1
                    for j in range(point_count):
                        sum_products[old_cluster, j] -= products[j]
        if not has_changed:
            break
        squared_sum_norms[:] = 0
        for i in range(point_count):
            squared_sum_norms[labels[i]] += sum_products[labels[i], i]
    inertia = 0.0
    for i in range(point_count):
        inertia += min_distances[i] + gram_matrix[i, i]
    return labels, inertia


def fit_gram_kmeans(gram_matrix: Array, k: int, rng: np.random.Generator, *, start_count: int = 1) -> Array:
    """Return the cluster of each point, shape (points,), from the start with the lowest inertia.

    Args:
        gram_matrix: The inner products of the centred points, shape (points, points), float32.
        k: The number of clusters.
        rng: The generator for k-means++.
        start_count: The number of random initialisations.
    """
    candidate_count = 2 + int(np.log(k))
    fits = []
    for _ in range(start_count):
        center_indices = select_initial_centers(gram_matrix, rng.random((k, candidate_count)))
        fits.append(run_lloyd(gram_matrix, center_indices))
    labels, _ = min(fits, key=lambda fit: fit[1])
    return labels
