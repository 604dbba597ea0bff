"""Transitions between clusters: the SR mass from the words of one cluster to those of another (section 2.9)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import scipy.sparse

from ..store.run import Run
from ..store.serialization import Array

# The column `top` marks the TOP_EDGE_COUNT strongest transitions from each cluster.
TOP_EDGE_COUNT = 3
MAX_SUBNETWORK_CLUSTER_COUNT = 7

# _MONTH_NAMES omits "may", because that word is usually the modal verb.
_MONTH_NAMES = "january february march april june july august september october november december".split()  # noqa: SIM905


class SubnetworkSelection(NamedTuple):
    """The result of `select_subnetwork`.

    Attributes:
        clusters: The labels of the selected clusters.
        description: A phrase for the figure's caption that says how they were selected.
    """

    clusters: list[int]
    description: str


def read_sr_submatrix(run: Run, word_ids: Array, gamma: float) -> Array:
    """Return the SR between some words, shape (words, words), scaled so that each complete row sums to 1.

    Args:
        run: A trained run.
        word_ids: The ids of the rows and columns, shape (words,).
        gamma: One of the run's discount factors.
    """
    return run.get_chunk_reader(gamma).read_submatrix(word_ids, word_ids) * (1 - gamma)


def build_transition_table(sr_submatrix: Array, clusters: Array, *, per_word: bool) -> pl.DataFrame:
    """Compute the transitions between all pairs of clusters.

    Args:
        sr_submatrix: The result of `read_sr_submatrix`, shape (words, words).
        clusters: The cluster of each word, shape (words,).
        per_word: Whether to first scale each row of `sr_submatrix` to sum to 1.

    Returns:
        One row for each `source` and `target` cluster. `mass` is the mean over the source's words of their mass on the
        target's words, and `share` is `mass` normalised over the targets. `top` marks each source's strongest
        transitions. `outside` is the source's mean mass on the words outside the word set.
    """
    word_count = len(clusters)
    cluster_sizes = np.bincount(clusters)
    row_sums = sr_submatrix.sum(axis=1)
    if per_word:
        sr_submatrix = sr_submatrix / np.maximum(row_sums[:, None], 1e-30)
    membership = scipy.sparse.csr_array((np.ones(word_count, sr_submatrix.dtype), (clusters, np.arange(word_count))))
    total_mass = (membership @ (membership @ sr_submatrix).T).T
    mean_mass = total_mass.astype(np.float64) / cluster_sizes[:, None]
    mass_fractions = mean_mass / np.maximum(mean_mass.sum(axis=1, keepdims=True), 1e-30)
    target_ranks = np.argsort(np.argsort(-mean_mass, axis=1, kind="stable"), axis=1)
    outside_mass = np.maximum(1 - np.bincount(clusters, row_sums) / cluster_sizes, 0)
    sources, targets = np.indices(mean_mass.shape).reshape(2, -1)
    return pl.DataFrame(
        {
            "source": sources,
            "target": targets,
            "mass": mean_mass.ravel(),
            "share": mass_fractions.ravel(),
            "top": target_ranks.ravel() < TOP_EDGE_COUNT,
            "outside": outside_mass[sources],
        }
    )


def build_subnetwork_table(transitions: pl.DataFrame, clusters: Sequence[int]) -> pl.DataFrame:
    """Return the transitions within `clusters`. `max_external` is a source's largest `share` to any other cluster.

    Args:
        transitions: The result of `build_transition_table` for one cut.
        clusters: The labels of the clusters in the subnetwork.
    """
    has_internal_source = pl.col("source").is_in(list(clusters))
    has_internal_target = pl.col("target").is_in(list(clusters))
    max_external = pl.col("share").filter(~has_internal_target).max().over("source")
    return transitions.filter(has_internal_source).with_columns(max_external=max_external).filter(has_internal_target)


def select_subnetwork(words: Sequence[str], clusters: Array, word_indices: Sequence[int]) -> SubnetworkSelection:
    """Select the clusters of the subnetwork.

    Without `word_indices`, they are the clusters in which most words are numerals or month names. If there are fewer
    than two of those, they are the largest clusters.

    Args:
        words: The words of the word set.
        clusters: The cluster of each word, shape (words,).
        word_indices: The indices in `words` of the words in `analyze.subnetwork`.
    """
    if word_indices:
        listed_words = ", ".join(words[index] for index in word_indices)
        return SubnetworkSelection(clusters[list(word_indices)].tolist(), f"the clusters of {listed_words}")
    cluster_sizes = np.bincount(clusters)
    date_word_counts = np.bincount(clusters, [word.lower() in _MONTH_NAMES or word.isdecimal() for word in words])
    priorities = np.where(2 * date_word_counts > cluster_sizes, date_word_counts, 0)
    description = "clusters that are mostly numerals or month names"
    if np.count_nonzero(priorities) < 2:
        priorities = cluster_sizes
        description = "the largest clusters"
    top_clusters = np.argsort(-priorities, kind="stable")[:MAX_SUBNETWORK_CLUSTER_COUNT]
    return SubnetworkSelection(sorted(int(cluster) for cluster in top_clusters if priorities[cluster]), description)
