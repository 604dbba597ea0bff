"""Typicality: the cosine similarity between a word's neighbour distributions and the mean of its class."""

import numpy as np

from ...store.serialization import Array
from .matrices import build_one_hot, compute_hellinger_rows
from .neighbor_counts import NeighborCounts


def compute_class_means(labels: Array, neighbor_counts: NeighborCounts, token_counts: Array) -> list[Array]:
    """Return the weighted mean of each class's Hellinger rows, scaled to a norm of 1.

    Args:
        labels: The class of each word, shape (words,).
        neighbor_counts: The words' neighbours, each matrix of shape (words, neighbour categories).
        token_counts: The number of tokens of each word, shape (words,).

    Returns:
        One float32 array of shape (classes, neighbour categories) for each side.
    """
    # With logarithmic weights, neither the most frequent word nor the noise of the rare words dominates a mean.
    weights = build_one_hot(labels).T * np.log1p(token_counts)
    class_means = []
    for counts in neighbor_counts:
        weighted_sums = (weights @ compute_hellinger_rows(counts)).toarray()
        class_means.append(compute_hellinger_rows(weighted_sums**2).astype(np.float32))
    return class_means


def compute_typicality(labels: Array, neighbor_counts: NeighborCounts, class_means: list[Array]) -> Array:
    """Return the cosine between each word's Hellinger row and its class's mean, averaged over both sides.

    Args:
        labels: The class against which each word is compared, shape (words,).
        neighbor_counts: The words' neighbours, each matrix of shape (words, neighbour categories).
        class_means: The result of `compute_class_means`.

    Returns:
        Values from 0 to 1, shape (words,).
    """
    cosine_sums = np.zeros(len(labels))
    for counts, means in zip(neighbor_counts, class_means, strict=True):
        cells = compute_hellinger_rows(counts).tocoo()
        cosine_sums += np.bincount(cells.row, cells.data * means[labels[cells.row], cells.col], len(labels))
    return cosine_sums / 2
