"""Pair-counting scores of word categories that may overlap and need not cover every word."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...analyze.agreement import compute_adjusted_rand_index
from ...store.serialization import Array


class PairScores(NamedTuple):
    """The agreement of induced categories with tags. The last two scores follow Redington, Chater and Finch (1998).

    Attributes:
        ari: The adjusted Rand index.
        accuracy: The fraction of same-category pairs that have the same tag, or None if there is no such pair.
        completeness: The fraction of same-tag pairs that have a category in common.
    """

    ari: float
    accuracy: float | None
    completeness: float


def compute_pair_scores(membership: Array, tags: Sequence[str]) -> PairScores:
    """Score categories against tags over all unordered pairs of words.

    Args:
        membership: A boolean matrix of shape (words, categories). A pair in several categories counts once.
        tags: The tag of each word. At least two words must have the same tag.
    """
    indicators = membership.astype(np.float32)
    _, tag_ids = np.unique(tags, return_inverse=True)
    has_same_category = np.triu(indicators @ indicators.T > 0, 1)
    has_same_tag = np.triu(tag_ids[:, None] == tag_ids, 1)
    hit_count = int((has_same_category & has_same_tag).sum())
    same_category_count = int(has_same_category.sum())
    same_tag_count = int(has_same_tag.sum())
    pair_count = len(tags) * (len(tags) - 1) / 2
    return PairScores(
        ari=compute_adjusted_rand_index(hit_count, same_category_count, same_tag_count, pair_count),
        accuracy=hit_count / same_category_count if same_category_count else None,
        completeness=hit_count / same_tag_count,
    )
