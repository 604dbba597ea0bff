"""Clustering empirical word vectors, whose classes share features, to obtain the disjoint inputs the network needs.

No function in this module receives the words' true classes.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import xlogy
from sklearn.cluster import KMeans
from sklearn.covariance import shrunk_covariance
from sklearn.decomposition import PCA

from .settings import Preparation

MAX_DIMENSIONS = 100
# `propose_splits` runs k-means TRIALS_PER_CLUSTER_COUNT times for each k from 2 to MAX_CLUSTER_COUNT.
MAX_CLUSTER_COUNT = 12
TRIALS_PER_CLUSTER_COUNT = 6
COVARIANCE_SHRINKAGE = 0.5
# _RIDGE is added to the diagonal of the scatter matrix, to keep it invertible when the clusters have zero variance.
_RIDGE = 1e-9
_MAX_REFINEMENT_ITERATIONS = 20


def cluster_words(
    vectors: np.ndarray,
    preparation: Preparation,
    cluster_count: int,
    sentences: Sequence[np.ndarray],
    *,
    rng: np.random.Generator,
) -> np.ndarray | None:
    """Return each word's cluster under a preparation method, or None if the method is "none".

    Args:
        vectors: The word vectors, of shape (words, features).
        preparation: The method.
        cluster_count: The number of clusters.
        sentences: The training sentences, as for `cluster_by_word_order`. Only the method "splits" uses them.
        rng: The generator that seeds k-means.
    """
    if preparation == "none":
        return None
    points = vectors.astype(np.float64)
    if min(points.shape) > MAX_DIMENSIONS:
        points = PCA(MAX_DIMENSIONS, random_state=0).fit_transform(points)
    if preparation == "kmeans":
        return refine_clusters(points, run_kmeans(points, cluster_count, rng=rng))
    return cluster_by_word_order(points, cluster_count, sentences, rng=rng)


def run_kmeans(points: np.ndarray, cluster_count: int, *, rng: np.random.Generator, init_count: int = 10) -> np.ndarray:
    """Return each word's k-means cluster, of shape (words,).

    Args:
        points: The word vectors, of shape (words, dimensions).
        cluster_count: The number of clusters.
        rng: The generator that seeds k-means.
        init_count: The number of initialisations, of which the best is kept.
    """
    labels: np.ndarray = KMeans(cluster_count, n_init=init_count, random_state=rng.integers(2**31)).fit_predict(points)
    return labels


def propose_splits(points: np.ndarray, *, rng: np.random.Generator) -> np.ndarray:
    """Return candidate two-way splits of the words, as boolean masks of shape (splits, words).

    Each cluster of many k-means trials is split from all other words, and that split is refined until it converges.

    Args:
        points: The word vectors, of shape (words, dimensions).
        rng: The generator that seeds k-means.
    """
    masks = [np.zeros(len(points), bool)]
    max_cluster_count = min(MAX_CLUSTER_COUNT, len(np.unique(points, axis=0)))
    for cluster_count in range(2, max_cluster_count + 1):
        for _ in range(TRIALS_PER_CLUSTER_COUNT):
            labels = run_kmeans(points, cluster_count, rng=rng, init_count=1)
            masks += list(np.equal.outer(range(cluster_count), labels))
    distinct_masks, occurrence_counts = np.unique(masks, axis=0, return_counts=True)
    refined_masks = [refine_clusters(points, mask) for mask in distinct_masks]
    # A cluster that k-means found at least TRIALS_PER_CLUSTER_COUNT times is also kept unrefined, because refinement
    # can destroy a well-separated cluster if the remaining words have a high variance.
    recurring_masks = distinct_masks[occurrence_counts >= TRIALS_PER_CLUSTER_COUNT]
    return np.unique([*refined_masks, *recurring_masks], axis=0)


def refine_clusters(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Fit Fisher's linear discriminant to the clusters and reassign the words with it, until no label changes.

    Args:
        points: The word vectors, of shape (words, dimensions).
        labels: The initial cluster of each word, of shape (words,).

    Returns:
        The new labels, with the dtype of `labels`.
    """
    for _ in range(_MAX_REFINEMENT_ITERATIONS):
        distinct_labels, cluster_indices = np.unique(labels, return_inverse=True)
        means = np.array([points[labels == label].mean(axis=0) for label in distinct_labels])
        residuals = points - means[cluster_indices]
        scatter = shrunk_covariance(residuals.T @ residuals, COVARIANCE_SHRINKAGE) + _RIDGE * np.eye(points.shape[1])
        directions = np.linalg.solve(scatter, means.T)
        scores = points @ directions - (means.T * directions).sum(axis=0) / 2
        previous_labels = labels
        labels = distinct_labels[scores.argmax(axis=1)]
        if np.array_equal(previous_labels, labels):
            break
    return labels


def compute_bigram_log_likelihood(sentences: Sequence[np.ndarray], labels: np.ndarray) -> float:
    """Return the log likelihood of sentences under a class bigram model, up to a constant independent of `labels`.

    Args:
        sentences: Arrays of word ids.
        labels: The class of each word id, of shape (words,).
    """
    class_count = labels.max() + 1
    bigram_counts = np.zeros((class_count, class_count))
    for sentence in sentences:
        np.add.at(bigram_counts, (labels[sentence[:-1]], labels[sentence[1:]]), 1)
    left_counts = bigram_counts.sum(axis=1)
    right_counts = bigram_counts.sum(axis=0)
    return float(
        xlogy(bigram_counts, bigram_counts).sum()
        - xlogy(left_counts, left_counts).sum()
        - xlogy(right_counts, right_counts).sum()
    )


def cluster_by_word_order(
    points: np.ndarray, cluster_count: int, sentences: Sequence[np.ndarray], *, rng: np.random.Generator
) -> np.ndarray:
    """Divide one cluster at a time, choosing among the features' splits by the likelihood of the word order.

    Args:
        points: The word vectors, of shape (words, dimensions).
        cluster_count: The number of clusters.
        sentences: The training sentences, as arrays of indices into `points`. Larger indices denote markers.
        rng: The generator that seeds k-means.

    Returns:
        The cluster of each word, of shape (words,).
    """
    splits = propose_splits(points, rng=rng)
    marker_count = max(sentence.max() for sentence in sentences) + 1 - len(points)
    marker_labels = cluster_count + np.arange(marker_count)
    labels = np.zeros(len(points), np.int64)
    for new_label in range(1, cluster_count):
        log_likelihoods = np.empty((new_label, len(splits)))
        for label in range(new_label):
            candidates = np.where(splits & (labels == label), new_label, labels)
            log_likelihoods[label] = [
                compute_bigram_log_likelihood(sentences, np.r_[candidate, marker_labels]) for candidate in candidates
            ]
        parent_label, best_split_index = np.unravel_index(log_likelihoods.argmax(), log_likelihoods.shape)
        is_member = labels == parent_label
        best_split = splits[best_split_index, is_member]
        # With few sentences, several splits have nearly the same likelihood, so each word is assigned to a side by a
        # likelihood-weighted majority over all splits. A split that disagrees with `best_split` on most words is
        # inverted first.
        matches_best_split = splits[:, is_member] == best_split
        matches_best_split ^= matches_best_split.mean(axis=1, keepdims=True) < 0.5
        vote_weights = np.exp(log_likelihoods[parent_label] - log_likelihoods.max())
        is_confirmed = np.average(matches_best_split, axis=0, weights=vote_weights) > 0.5
        labels[is_member] = np.where(best_split == is_confirmed, new_label, parent_label)
    return labels
