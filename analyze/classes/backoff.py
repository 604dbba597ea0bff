"""The probability of a class given an affix, smoothed by recursive back-off to shorter affixes.

Let n_l(c) be the number of word types of class c that have a word's affix of length l, N_l = Σ_c n_l(c), and
β = BACKOFF_PSEUDO_COUNT. With P_0 the class prior,

    P_l(c) = (n_l(c) + β P_{l-1}(c)) / (N_l + β).

A *back-off chain* is an array of shape (words, levels) that holds each word's affix id at each level l, or -1 for an
unknown affix.
"""

import numpy as np
from scipy import sparse

from ...store.serialization import Array
from .matrices import SparseMatrix, densify_matrix

# The class counts of an affix are smoothed with BACKOFF_PSEUDO_COUNT word types, which are distributed according to the
# class probabilities of the next shorter affix.
BACKOFF_PSEUDO_COUNT = 5


class BackoffModel:
    """The counts n_l(c) for all affixes of one back-off chain."""

    def __init__(self, chain: Array, membership: Array | SparseMatrix) -> None:
        """Count the word types of each class that have each affix.

        Args:
            chain: The affix ids of the training words, shape (words, levels).
            membership: The weight of each training word in each class, shape (words, classes).
        """
        # Each back-off level occupies a contiguous range of rows in `_type_counts`. The last row of each range is all
        # zeros, and represents the affixes that occur in no training word.
        self._unknown_ids = chain.max(axis=0) + 1
        self._level_offsets = np.append(0, np.cumsum(self._unknown_ids + 1))
        incidence = self._build_selector(self._find_rows(chain), np.ones(chain.shape, np.float32))
        self._type_counts = densify_matrix(incidence.T @ membership)
        self._type_totals = self._type_counts.sum(axis=1)

    def _find_rows(self, chain: Array) -> Array:
        """Return the row of `_type_counts` for each affix id, shape (words, levels)."""
        affix_ids = np.where(chain < 0, self._unknown_ids, np.minimum(chain, self._unknown_ids))
        rows: Array = affix_ids + self._level_offsets[:-1]
        return rows

    def _build_selector(self, rows: Array, weights: Array) -> SparseMatrix:
        """Return a matrix of shape (words, affixes) that has each word's `weights` in the columns given by `rows`."""
        row_offsets = np.arange(0, rows.size + 1, rows.shape[1])
        return sparse.csr_array((weights.ravel(), rows.ravel(), row_offsets), (len(rows), self._level_offsets[-1]))

    def compute_probabilities(self, chain: Array, prior: Array, self_membership: Array | None) -> Array:
        """Return P_L(c) for the last level L, shape (words, classes).

        The unrolled recursion is P_L = w_1 P_0 + Σ_l (w_l / β) n_l, where w_l = Π_{j ≥ l} β / (N_j + β).

        Args:
            chain: The affix ids of the words to score, shape (words, levels).
            prior: P_0, shape (1, classes).
            self_membership: Each word's contribution to the counts, shape (words, classes), which is subtracted from
                n_l. It is None for words that were not counted.
        """
        rows = self._find_rows(chain)
        self_counts = 0 if self_membership is None else self_membership.sum(axis=1, keepdims=True)
        denominators = self._type_totals[rows] + BACKOFF_PSEUDO_COUNT - self_counts
        level_weights = np.cumprod((BACKOFF_PSEUDO_COUNT / denominators)[:, ::-1], axis=1)[:, ::-1]
        probabilities: Array = self._build_selector(rows, level_weights / BACKOFF_PSEUDO_COUNT) @ self._type_counts
        if self_membership is not None:
            probabilities -= self_membership * (level_weights.sum(axis=1, keepdims=True) / BACKOFF_PSEUDO_COUNT)
            np.maximum(probabilities, 0, out=probabilities)
        probabilities += level_weights[:, :1] * prior
        return probabilities
