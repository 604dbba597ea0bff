"""Consensus clustering (section 2.6 of the paper): trials, their co-association, average linkage and tree cuts."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numba
import numpy as np
from scipy.cluster.hierarchy import linkage

from ..store.serialization import Array
from .bayesian_mixture import BayesianMixture
from .coordinate_kmeans import extend_labels
from .gram_kmeans import fit_gram_kmeans
from .settings import AnalyzeSettings, ConsensusMethod

# In a large word set, k-means converges on a random sample and then runs FULL_ITERATION_COUNT iterations on all words.
# The sample has MIN_SAMPLE_SIZE words, or SAMPLED_WORDS_PER_CLUSTER times the largest k if that is more.
MIN_SAMPLE_SIZE = 2000
SAMPLED_WORDS_PER_CLUSTER = 20
FULL_ITERATION_COUNT = 3

# A word's profile covers at most MAX_REFERENCE_WORD_COUNT evenly spaced words of its set.
MAX_REFERENCE_WORD_COUNT = 500
# A score's range is taken over RESAMPLE_COUNT further trees. The time of a tree grows with the square of its size, so
# a set of more than MAX_RESAMPLED_WORD_COUNT words gets no ranges.
RESAMPLE_COUNT = 10
MAX_RESAMPLED_WORD_COUNT = 3000

# The number of trials is padded to a multiple of _TRIAL_ALIGNMENT, so that the SIMD loop in `_count_disagreements`
# needs no scalar loop for a remainder.
_TRIAL_ALIGNMENT = 64
_BLOCK_WORD_COUNT = 128


def select_trial_ks(word_count: int, settings: AnalyzeSettings) -> list[int]:
    """Return the distinct values of `settings.trial_ks` below `word_count`, or [2] if there are none.

    Args:
        word_count: The number of words to cluster.
        settings: The analysis settings.
    """
    return [k for k in dict.fromkeys(settings.trial_ks) if k < word_count] or [2]


def get_sample_size(word_count: int, settings: AnalyzeSettings) -> int:
    """Return the number of words on which a trial's k-means converges.

    Args:
        word_count: The number of words to cluster.
        settings: The analysis settings, whose largest trial k sets the size of the sample.
    """
    max_k = max(select_trial_ks(word_count, settings))
    return min(word_count, max(MIN_SAMPLE_SIZE, SAMPLED_WORDS_PER_CLUSTER * max_k))


def run_trials(pca_scores: Array, algorithm: str, repeat_index: int, settings: AnalyzeSettings) -> Array:
    """Run one base clustering (a trial) for each k that `select_trial_ks` returns.

    A trial's seed depends only on `settings.seed`, `algorithm`, k and `repeat_index`, and not on the worker.

    Args:
        pca_scores: Centred word vectors, shape (words, dimensions).
        algorithm: "kmeans" or "bgm".
        repeat_index: The index of this repetition, below `settings.repeats`.
        settings: The analysis settings.

    Returns:
        The cluster of each word in each trial, shape (trial ks, words), int16.
    """
    word_count = len(pca_scores)
    sample_size = get_sample_size(word_count, settings)
    permutation = np.random.default_rng([settings.seed, repeat_index]).permutation(word_count)
    sample_indices = np.sort(permutation[:sample_size])
    max_norm = max(np.linalg.norm(pca_scores, axis=1).max(), 1e-150)
    points = (pca_scores / max_norm).astype(np.float32)
    sampled_points = points[sample_indices]
    gram_matrix = sampled_points @ sampled_points.T
    mixture = BayesianMixture(pca_scores) if algorithm == "bgm" else None

    def run_kmeans(k: int, rng: np.random.Generator, start_count: int) -> Array:
        labels = fit_gram_kmeans(gram_matrix, k, rng, start_count=start_count)
        if sample_size == word_count:
            return labels
        return extend_labels(points, sample_indices, labels, iteration_count=FULL_ITERATION_COUNT)

    def run_trial(k: int) -> Array:
        rng = np.random.default_rng([settings.seed, algorithm == "bgm", k, repeat_index])
        if mixture is None:
            return run_kmeans(k, rng, settings.kmeans_starts)
        fits = (mixture.fit_components(run_kmeans(k, rng, 1), k) for _ in range(settings.bgm_starts))
        return max(fits, key=lambda fit: fit.lower_bound).labels

    return np.array([run_trial(k) for k in select_trial_ks(word_count, settings)], np.int16)


@numba.njit(cache=True, nogil=True)
def _count_disagreements(row_labels: Array, column_labels: Array, output: Array) -> None:
    """Write the number of trials that separate each row word from each column word. Labels are (words, trials)."""
    for row in range(len(row_labels)):
        first_labels = row_labels[row]
        for column in range(len(column_labels)):
            second_labels = column_labels[column]
            count = np.int32(0)
            for trial in range(len(first_labels)):
                count = np.int32(count + (first_labels[trial] != second_labels[trial]))
            output[row, column] = count


def _compute_disagreements(row_labels: Array, column_labels: Array) -> Array:
    """Return the result of `_count_disagreements`, as float64 with shape (row words, column words)."""
    counts = np.empty((len(row_labels), len(column_labels)))
    _count_disagreements(row_labels, column_labels, counts)
    return counts


def _arrange_labels_by_word(trial_labels: Array) -> Array:
    """Return the transposed labels, padded with trials in which all words have the label 0."""
    trial_count, word_count = trial_labels.shape
    labels_by_word = np.zeros((word_count, trial_count + -trial_count % _TRIAL_ALIGNMENT), np.int16)
    labels_by_word[:, :trial_count] = trial_labels.T
    return labels_by_word


def _build_condensed_matrix(word_count: int, compute_block: Callable[[slice, slice], Array]) -> Array:
    """Return the upper triangle, in SciPy's order, of the matrix whose blocks are `compute_block(rows, columns)`."""
    condensed_matrix = np.empty(word_count * (word_count - 1) // 2)
    offset = 0
    for start in range(0, word_count, _BLOCK_WORD_COUNT):
        block = compute_block(slice(start, start + _BLOCK_WORD_COUNT), slice(start, None))
        for index, row in enumerate(block):
            upper_row = row[index + 1 :]
            condensed_matrix[offset : offset + len(upper_row)] = upper_row
            offset += len(upper_row)
    return condensed_matrix


def compute_pair_distances(trial_labels: Array) -> Array:
    """Return 1 - co-association: the fraction of the trials that assign two words to different clusters.

    Args:
        trial_labels: The cluster of each word in each trial, shape (trials, words).

    Returns:
        A condensed distance matrix in SciPy's order, shape (words × (words - 1) / 2,).
    """
    labels_by_word = _arrange_labels_by_word(trial_labels)

    def compute_block(rows: slice, columns: slice) -> Array:
        return _compute_disagreements(labels_by_word[rows], labels_by_word[columns]) / len(trial_labels)

    return _build_condensed_matrix(len(labels_by_word), compute_block)


def compute_profile_distances(trial_labels: Array) -> Array:
    """Return 1 - the correlation between two words' profiles, which are their co-associations with reference words.

    Large groups of words share a cluster only in the few trials with a small k, so their pair distances are all close
    to 1, and a few trials decide the last merges. Profiles also use the words that connect two groups in other trials.

    Args:
        trial_labels: The cluster of each word in each trial, shape (trials, words).

    Returns:
        A condensed distance matrix in SciPy's order, shape (words × (words - 1) / 2,).
    """
    labels_by_word = _arrange_labels_by_word(trial_labels)
    word_count = len(labels_by_word)
    reference_count = min(word_count, MAX_REFERENCE_WORD_COUNT)
    reference_indices = np.arange(reference_count) * word_count // reference_count
    profiles = _compute_disagreements(labels_by_word, labels_by_word[reference_indices])
    # The profiles hold integers, so their products are exact in float64 on every processor and thread count.
    sums = profiles.sum(axis=1)
    inverse_norms = 1 / np.sqrt(np.maximum(reference_count * np.vecdot(profiles, profiles) - sums**2, 1))

    def compute_block(rows: slice, columns: slice) -> Array:
        correlations: Array = reference_count * (profiles[rows] @ profiles[columns].T)
        correlations -= np.outer(sums[rows], sums[columns])
        correlations *= np.outer(inverse_norms[rows], inverse_norms[columns])
        distances: Array = np.maximum(1 - correlations, 0)
        return distances

    return _build_condensed_matrix(word_count, compute_block)


def build_consensus_tree(trial_labels: Array, consensus: ConsensusMethod) -> Array:
    """Return SciPy's linkage matrix, shape (words - 1, 4), for average linkage on the consensus distances.

    Args:
        trial_labels: The cluster of each word in each trial, shape (trials, words).
        consensus: The value of `analyze.consensus`, which selects the distances.
    """
    compute_distances = compute_profile_distances if consensus == "profiles" else compute_pair_distances
    tree: Array = linkage(compute_distances(trial_labels), "average")
    return tree


def iter_resampled_trees(trial_labels: Array, settings: AnalyzeSettings) -> Iterator[Array]:
    """Yield the trees of `RESAMPLE_COUNT` bootstrap samples of the trials, stratified by the trials' k.

    Nothing is yielded if there is one trial for each k, or if there are more than `MAX_RESAMPLED_WORD_COUNT` words.

    Args:
        trial_labels: The concatenated results of `run_trials` for all repeats, shape (trials, words).
        settings: The analysis settings.
    """
    trial_count, word_count = trial_labels.shape
    if settings.repeats == 1 or word_count > MAX_RESAMPLED_WORD_COUNT:
        return
    k_count = trial_count // settings.repeats
    rng = np.random.default_rng(settings.seed)
    for _ in range(RESAMPLE_COUNT):
        repeat_indices = rng.integers(settings.repeats, size=(settings.repeats, k_count))
        trial_indices = repeat_indices * k_count + np.arange(k_count)
        yield build_consensus_tree(trial_labels[trial_indices.ravel()], settings.consensus)


def cut_tree(tree: Array, ks: Iterable[int]) -> dict[int, Array]:
    """Cut a tree into exactly k clusters, for each k.

    Args:
        tree: A linkage matrix, shape (words - 1, 4).
        ks: The numbers of clusters. Values above the number of words are ignored.

    Returns:
        For each k in ascending order, the cluster of each word, shape (words,). Clusters are numbered in the order
        of their first words.
    """
    word_count = len(tree) + 1
    requested_ks = set(ks)
    merges = tree[:, :2].astype(int).tolist()
    # During the merges, the label of a cluster is the index of its first word.
    label_by_node = list(range(word_count))
    labels = np.arange(word_count)
    labels_by_k = {}
    for merge_index, k in enumerate(range(word_count, 0, -1)):
        if k in requested_ks:
            labels_by_k[k] = np.unique(labels, return_inverse=True)[1]
        if k > 1:
            lower_label, higher_label = sorted(label_by_node[node] for node in merges[merge_index])
            labels[labels == higher_label] = lower_label
            label_by_node.append(lower_label)
    return dict(sorted(labels_by_k.items()))


def cluster_by_consensus(
    pca_scores: Array, ks: Sequence[int], settings: AnalyzeSettings, algorithm: str = "kmeans"
) -> dict[int, Array]:
    """Run all trials in this process, and cut their consensus tree.

    Args:
        pca_scores: Centred word vectors, shape (words, dimensions).
        ks: The numbers of clusters at which to cut the tree.
        settings: The analysis settings, which define the trials.
        algorithm: "kmeans" or "bgm".

    Returns:
        For each k, the cluster of each word, shape (words,).
    """
    trials = [run_trials(pca_scores, algorithm, repeat_index, settings) for repeat_index in range(settings.repeats)]
    return cut_tree(build_consensus_tree(np.concatenate(trials), settings.consensus), ks)
