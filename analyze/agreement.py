"""Agreement between a grouping of words and their tags, including equations 12 to 14 of the paper.

All measures are computed from a contingency table. scikit-learn's metrics need a label for each token and accept no
weights, so they cannot score a corpus from its counts.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import entr

from ..store.serialization import Array


@dataclass(frozen=True, kw_only=True)
class Agreement:
    """Measures of how well groups (clusters or classes) match tags. Each is 1 for a perfect match.

    Attributes:
        many_to_one: The accuracy when each group predicts its most frequent tag. The paper calls this purity.
        one_to_one: The accuracy under the best mapping in which no two groups predict the same tag.
        homogeneity: The mutual information of groups and tags, divided by the entropy of the tags.
        completeness: The mutual information of groups and tags, divided by the entropy of the groups.
        v_measure: The harmonic mean of homogeneity and completeness. It equals the paper's normalised mutual
            information (NMI).
        ari: The adjusted Rand index, which is 0 on average for a random grouping.
    """

    many_to_one: float
    one_to_one: float
    homogeneity: float
    completeness: float
    v_measure: float
    ari: float


def build_contingency_table[Tag: (str, int)](
    groups: Array, tags: Sequence[Tag | None], weights: Array | int = 1
) -> tuple[Array, list[Tag]]:
    """Sum the weights of the items for each combination of group and tag.

    Args:
        groups: The group of each item, shape (items,), numbered from 0.
        tags: The tag of each item. Items whose tag is None are excluded.
        weights: The weight of each item, shape (items,), or one weight for all items.

    Returns:
        The table, shape (groups, distinct tags), and the sorted tags that label its columns.
    """
    tag_names = sorted({tag for tag in tags if tag is not None})
    # Untagged items are counted in an extra last column, which is then dropped.
    column_by_tag = {None: len(tag_names)} | {tag: column for column, tag in enumerate(tag_names)}
    columns = np.array([column_by_tag[tag] for tag in tags])
    table = np.zeros((groups.max() + 1, len(tag_names) + 1), np.result_type(weights, np.int64))
    np.add.at(table, (groups, columns), weights)
    return table[:, :-1], tag_names


def _compute_entropy(counts: Array, total: float) -> float:
    """Return -Σ p log p in nats, where p = `counts` / `total`."""
    return float(entr(counts / total).sum())


def _count_pairs(counts: Array) -> float:
    """Return Σ n (n - 1) / 2 over the entries n of `counts`."""
    return float((counts * (counts - 1.0) / 2).sum())


def _normalize_information(mutual_information: float, entropy: float) -> float:
    """Return `mutual_information` / `entropy`. As in scikit-learn, the result is 1 if `entropy` is 0."""
    return mutual_information / entropy if entropy > 1e-12 else 1.0


def compute_agreement(table: Array) -> Agreement:
    """Compute all measures of agreement.

    Args:
        table: A contingency table of counts or weights, shape (groups, tags).
    """
    total = table.sum()
    group_totals = table.sum(axis=1)
    tag_totals = table.sum(axis=0)
    group_entropy = _compute_entropy(group_totals, total)
    tag_entropy = _compute_entropy(tag_totals, total)
    mutual_information = max(group_entropy + tag_entropy - _compute_entropy(table, total), 0)
    homogeneity = _normalize_information(mutual_information, tag_entropy)
    completeness = _normalize_information(mutual_information, group_entropy)
    return Agreement(
        many_to_one=float(table.max(axis=1).sum() / total),
        one_to_one=float(table[linear_sum_assignment(table, maximize=True)].sum() / total),
        homogeneity=homogeneity,
        completeness=completeness,
        v_measure=2 * homogeneity * completeness / (homogeneity + completeness or 1),
        ari=compute_adjusted_rand_index(
            _count_pairs(table), _count_pairs(group_totals), _count_pairs(tag_totals), _count_pairs(total)
        ),
    )


def compute_adjusted_rand_index(joint_pairs: float, group_pairs: float, tag_pairs: float, total_pairs: float) -> float:
    """Return (index - expected index) / (maximum index - expected index), or 1 if the denominator is 0.

    Args:
        joint_pairs: The number of pairs of items with the same group and the same tag, which is the index.
        group_pairs: The number of pairs with the same group.
        tag_pairs: The number of pairs with the same tag.
        total_pairs: The number of all pairs.
    """
    expected_index = group_pairs * tag_pairs / max(total_pairs, 1)
    denominator = (group_pairs + tag_pairs) / 2 - expected_index
    return float((joint_pairs - expected_index) / denominator) if denominator else 1.0
