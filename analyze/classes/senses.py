"""The naive Bayes classifier that assigns a token its sense, from its neighbours' groups and its letter case.

A *sense id* identifies a sense in the whole corpus. The id of a word's first sense is the word id, and the ids of all
further senses follow the last word id. A *sense number* counts from 1 within a word, in descending order of frequency,
and is what users see.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...store.serialization import Array
from .token_contexts import CASE_COUNT, TokenContexts

MAX_SENSE_COUNT = 4


def get_feature_indices(contexts: TokenContexts, group_count: int) -> tuple[Array, Array, Array]:
    """Return each token's three indices into the context features: left groups, then right groups, then letter cases.

    Args:
        contexts: Tokens whose neighbours are given by group.
        group_count: The number of neighbour groups, including the two extra ones.

    Returns:
        Three arrays of shape (tokens,), with values below 2 × group_count + CASE_COUNT.
    """
    left_indices = contexts.left_ids
    right_indices = group_count + contexts.right_ids
    case_indices = 2 * group_count + contexts.letter_cases.astype(np.int32)
    return left_indices, right_indices, case_indices


@dataclass(frozen=True, kw_only=True)
class SenseClassifier:
    """The sense classifiers of all ambiguous words, which are the words that have several senses.

    Attributes:
        neighbor_groups: The neighbour group of each word, followed by that of the boundary, shape (words + 1,).
        ambiguous_word_ids: The ids of the ambiguous words, in ascending order.
        weights: The term that each context feature adds to the log odds of each sense, shape (ambiguous words,
            context features, MAX_SENSE_COUNT). It is minus infinity for the senses that a word does not have.
    """

    neighbor_groups: Array
    ambiguous_word_ids: Array
    weights: Array

    @property
    def group_count(self) -> int:
        """The number of neighbour groups, including those of the unclassified words and the boundary."""
        return int(self.weights.shape[1] - CASE_COUNT) // 2

    @property
    def _word_count(self) -> int:
        return len(self.neighbor_groups) - 1

    @cached_property
    def row_by_word_id(self) -> Array:
        """The index of each word in `ambiguous_word_ids`, or -1 if it has one sense, shape (words + 1,)."""
        rows = np.full(len(self.neighbor_groups), -1, np.int32)
        rows[self.ambiguous_word_ids] = np.arange(len(self.ambiguous_word_ids))
        return rows

    @cached_property
    def sense_id_table(self) -> Array:
        """The sense ids of each ambiguous word, padded with -1, shape (ambiguous words, MAX_SENSE_COUNT)."""
        has_sense = np.isfinite(self.weights[:, 0])
        table = np.where(has_sense, self.ambiguous_word_ids[:, None], -1)
        is_further_sense = has_sense & (np.arange(MAX_SENSE_COUNT) > 0)
        table[is_further_sense] = self._word_count + np.arange(is_further_sense.sum())
        return table

    @property
    def ambiguous_sense_ids(self) -> Array:
        """The ids of all senses of the ambiguous words, ordered by word id and then by sense number."""
        sense_ids: Array = self.sense_id_table[self.sense_id_table >= 0]
        return sense_ids

    @cached_property
    def word_ids(self) -> Array:
        """The word id of each sense id, shape (senses,)."""
        rows, _ = np.nonzero(self.sense_id_table[:, 1:] >= 0)
        return np.concatenate([np.arange(self._word_count), self.ambiguous_word_ids[rows]])

    @cached_property
    def sense_numbers(self) -> Array:
        """The sense number of each sense id, shape (senses,), int32."""
        _, columns = np.nonzero(self.sense_id_table[:, 1:] >= 0)
        return np.concatenate([np.ones(self._word_count), columns + 2]).astype(np.int32)

    def get_sense_ids(self, word_id: int) -> Array:
        """Return the sense ids of one word, in the order of their sense numbers.

        Args:
            word_id: The id of any word of the corpus.
        """
        row = self.row_by_word_id[word_id]
        sense_ids: Array = self.sense_id_table[row] if row >= 0 else np.array([word_id])
        return sense_ids[sense_ids >= 0]

    def compute_scores(self, contexts: TokenContexts) -> tuple[Array, Array]:
        """Compute the log odds of each sense for the tokens of ambiguous words.

        Args:
            contexts: Tokens whose neighbours are given by group. A word id above the boundary's id denotes a word
                outside the corpus, which has one sense.

        Returns:
            The indices of the ambiguous tokens in `contexts`, and their log odds, shape (indices, MAX_SENSE_COUNT).
        """
        rows = self.row_by_word_id.take(contexts.word_ids, mode="clip")
        token_indices = np.flatnonzero(rows >= 0)
        flat_weights = self.weights.reshape(-1, MAX_SENSE_COUNT)
        offsets = rows[token_indices] * self.weights.shape[1]
        left_indices, right_indices, case_indices = get_feature_indices(
            contexts.select_rows(token_indices), self.group_count
        )
        scores = flat_weights.take(offsets + left_indices, axis=0)
        scores += flat_weights.take(offsets + right_indices, axis=0)
        scores += flat_weights.take(offsets + case_indices, axis=0)
        return token_indices, scores

    def predict_sense_ids(self, contexts: TokenContexts) -> Array:
        """Return the most probable sense id of each token, shape (tokens,).

        Args:
            contexts: Tokens whose neighbours are word ids.
        """
        token_indices, scores = self.compute_scores(contexts.map_neighbors(self.neighbor_groups))
        return self.select_sense_ids(contexts.word_ids, token_indices, scores)

    def select_sense_ids(self, word_ids: Array, token_indices: Array, scores: Array) -> Array:
        """Return the highest-scoring sense id of each token, shape (tokens,).

        Args:
            word_ids: The word id of each token, shape (tokens,).
            token_indices: The indices of the ambiguous tokens, from `compute_scores`.
            scores: Their log odds, from `compute_scores`.
        """
        sense_ids = word_ids.copy()
        rows = self.row_by_word_id[word_ids[token_indices]]
        sense_ids[token_indices] = self.sense_id_table[rows, scores.argmax(axis=1)]
        return sense_ids
