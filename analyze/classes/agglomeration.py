"""Agglomerative merging of classes by Ward's criterion in Hellinger geometry.

A class is a point x: the concatenated square roots of its weighted feature distributions. Merging classes i and j
with effective sizes n_i and n_j costs n_i n_j / (n_i + n_j) × |x_i - x_j|².
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...store.serialization import Array
from .matrices import SparseMatrix, build_one_hot, count_classes, densify_matrix, normalize_rows, renumber_labels
from .mixture import WordFeatures
from .spelling import SHAPE_PUNCTUATION

# A Merge is a pair (target class, source class). The target is the class with more tokens, and the merged class keeps
# the label of the target.
type Merge = tuple[int, int]

# STEM_WEIGHT, SHAPE_WEIGHT, LETTER_CASE_WEIGHT and PREFIX_WEIGHT weight the spelling features, relative to a weight of
# 1 for the neighbours on each side. Inflected forms of one word share a stem but differ in neighbours and suffixes, so
# it is mainly the stem feature that merges the classes of different noun cases or verb persons.
STEM_WEIGHT = 0.8
SHAPE_WEIGHT = 1.0
LETTER_CASE_WEIGHT = 0.3
PREFIX_WEIGHT = 0.2
# Each of the MAX_PREFIX_COUNT most frequent two-letter prefixes has a column. All other prefixes share one column.
MAX_PREFIX_COUNT = 500
# The stem and letter case distributions of a class are smoothed with a prior that has the weight of PRIOR_TYPE_COUNT
# word types, because both features belong to word types and not to tokens. Without the smoothing, the capital letter of
# "I" would separate that word from the other pronouns.
PRIOR_TYPE_COUNT = 10
# A larger REPETITION_EXPONENT lowers the effective size, and therefore the merge cost, of a class whose words mostly
# occur once. Such a class should merge early, because its distributions are estimated from few tokens per word.
REPETITION_EXPONENT = 1.5
# The cost of merging two punctuation classes is multiplied by PUNCTUATION_COST_FACTOR. Punctuation marks are frequent
# and differ sharply in their neighbours, so at full cost they would occupy several classes even at a small k.
PUNCTUATION_COST_FACTOR = 0.01


class _ClassFeature(NamedTuple):
    """One feature's weight, its counts of shape (classes, outcomes), and the prior that smooths them, if any."""

    weight: float
    counts: Array
    prior: Array | None = None

    def compute_coordinates(self, rows: slice, type_counts: Array) -> Array:
        """Return √(weight × distribution) for the classes in `rows`, shape (rows, outcomes)."""
        distributions = normalize_rows(self.counts[rows])
        if self.prior is not None:
            prior_weights = PRIOR_TYPE_COUNT / (type_counts[rows, None] + PRIOR_TYPE_COUNT)
            distributions += (self.prior - distributions) * prior_weights
        coordinates: Array = np.sqrt(self.weight * distributions)
        return coordinates


def _encode_frequent_prefixes(prefix_ids: Array) -> SparseMatrix:
    """Return a one-hot matrix, shape (words, MAX_PREFIX_COUNT + 1), whose last column pools the rare prefixes."""
    frequency_ranks = np.argsort(np.argsort(-np.bincount(prefix_ids), kind="stable"))
    return build_one_hot(np.minimum(frequency_ranks[prefix_ids], MAX_PREFIX_COUNT), MAX_PREFIX_COUNT + 1)


def _build_class_features(labels: Array, features: WordFeatures) -> list[_ClassFeature]:
    """Sum the words' features by class. If spelling is used, the last feature is the shape."""
    words_by_class = build_one_hot(labels).T

    def sum_by_class(table: Array | SparseMatrix) -> Array:
        return densify_matrix(words_by_class @ table).astype(float)

    class_features = [
        _ClassFeature(1, sum_by_class(features.following)),
        _ClassFeature(1, sum_by_class(features.preceding)),
    ]
    spelling = features.spelling
    if spelling is None:
        return class_features
    # The last column of `stem_counts` counts the words that share a stem with no other word. `stem_prior` assigns
    # probability 1 to that column.
    relative_counts = sum_by_class(normalize_rows(features.relative_counts[0]))
    unrelated_counts = np.maximum(words_by_class.sum(axis=1) - relative_counts.sum(axis=1), 0)
    stem_counts = np.column_stack([relative_counts, unrelated_counts])
    stem_prior = np.eye(stem_counts.shape[1])[-1]
    case_counts = sum_by_class(spelling.case_counts) + 1e-3
    case_prior = case_counts.sum(axis=0) / case_counts.sum()
    return [
        *class_features,
        _ClassFeature(STEM_WEIGHT, stem_counts, stem_prior),
        _ClassFeature(PREFIX_WEIGHT, sum_by_class(_encode_frequent_prefixes(spelling.prefix_ids[:, 1]))),
        _ClassFeature(LETTER_CASE_WEIGHT, case_counts, case_prior),
        _ClassFeature(SHAPE_WEIGHT, sum_by_class(spelling.shape_counts)),
    ]


def compute_effective_sizes(token_counts: Array, type_counts: Array) -> Array:
    """Return n = tokens × (1 - types / tokens) ^ REPETITION_EXPONENT for each class, shape (classes,).

    The base is the fraction of the tokens that repeat a word type, and is at least 0.01.

    Args:
        token_counts: The number of tokens in each class, shape (classes,).
        type_counts: The number of word types in each class, shape (classes,).
    """
    sizes: Array = token_counts * np.maximum(1 - type_counts / token_counts, 0.01) ** REPETITION_EXPONENT
    return sizes


def compute_merges(labels: Array, features: WordFeatures) -> list[Merge]:
    """Merge the pair of classes with the lowest cost, repeatedly, until one class remains.

    Args:
        labels: The class of each word, shape (words,), with no empty class.
        features: The features of the same words.

    Returns:
        The merges in order. Their number is the number of classes minus 1.
    """
    class_count = count_classes(labels)
    class_features = _build_class_features(labels, features)
    token_counts = np.bincount(labels, features.token_counts)
    type_counts = np.bincount(labels).astype(float)
    is_active = np.ones(class_count, bool)
    is_punctuation = np.zeros(class_count, bool)
    if features.spelling is not None:
        is_punctuation = class_features[-1].counts.argmax(axis=1) == SHAPE_PUNCTUATION

    def compute_points(rows: slice) -> Array:
        return np.hstack([feature.compute_coordinates(rows, type_counts) for feature in class_features])

    points = compute_points(slice(None))
    squared_norms = (points**2).sum(axis=1)

    def compute_costs(label: int, inner_products: Array) -> Array:
        """Return the cost of merging class `label` with each class, given the inner products of their points."""
        costs: Array = squared_norms + squared_norms[label] - 2 * inner_products
        sizes = compute_effective_sizes(token_counts, type_counts)
        costs *= sizes * sizes[label] / (sizes + sizes[label])
        costs[is_punctuation & is_punctuation[label]] *= PUNCTUATION_COST_FACTOR
        costs[~is_active] = np.inf
        costs[label] = np.inf
        return costs

    cost_matrix = np.array([compute_costs(label, row) for label, row in enumerate(points @ points.T)])
    additive_tables = [*(feature.counts for feature in class_features), token_counts, type_counts]
    merges = []
    for _ in range(class_count - 1):
        pair = divmod(int(cost_matrix.argmin()), class_count)
        target, source = sorted(pair, key=lambda label: (-token_counts[label], label))
        merges.append((target, source))
        for table in additive_tables:
            table[target] += table[source]
        is_active[source] = False
        points[target] = compute_points(slice(target, target + 1))
        squared_norms[target] = points[target] @ points[target]
        cost_matrix[source] = cost_matrix[:, source] = np.inf
        cost_matrix[target] = cost_matrix[:, target] = compute_costs(target, points @ points[target])
    return merges


def apply_merges(merges: Sequence[Merge], k: int) -> Array:
    """Apply merges in order until at most `k` groups remain.

    Args:
        merges: The result of `compute_merges`.
        k: The maximum number of groups.

    Returns:
        The group of each original class, shape (classes,), numbered consecutively from 0.
    """
    groups = np.arange(len(merges) + 1)
    for target, source in merges[: max(len(groups) - k, 0)]:
        groups[groups == source] = target
    return renumber_labels(groups)


def compute_bit_paths(merges: Sequence[Merge]) -> list[str]:
    """Return the path from the root of the merge tree to each class, in which 0 is the branch with more tokens.

    Args:
        merges: The result of `compute_merges`. If it is empty, the only class has the path "0".
    """
    if not merges:
        return ["0"]
    paths = [""] * (len(merges) + 1)
    for target, source in reversed(merges):
        paths[source] = paths[target] + "1"
        paths[target] += "0"
    return paths
