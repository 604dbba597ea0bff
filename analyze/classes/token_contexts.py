"""Tokens with the features that determine their sense: the two adjacent words and the letter case."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ...store.serialization import Array

# The first token of a sentence has CASE_UNKNOWN, because its capital letter gives no information about the word.
CASE_UPPER, CASE_LOWER, CASE_UNKNOWN = range(3)
CASE_COUNT = 3


class TokenContexts(NamedTuple):
    """Parallel arrays of shape (tokens,). Neighbours are word ids, or class labels after `map_neighbors`.

    Attributes:
        word_ids: The word id of each token.
        left_ids: The neighbour that precedes each token.
        right_ids: The neighbour that follows each token.
        letter_cases: `CASE_UPPER`, `CASE_LOWER` or `CASE_UNKNOWN` for each token, int8.
    """

    word_ids: Array
    left_ids: Array
    right_ids: Array
    letter_cases: Array

    def select_rows(self, rows: Array | slice) -> TokenContexts:
        """Return the contexts of a subset of the tokens.

        Args:
            rows: Indices, a Boolean mask or a slice.
        """
        return TokenContexts(*(column[rows] for column in self))

    def map_neighbors(self, labels: Array) -> TokenContexts:
        """Return the same tokens with each neighbour replaced by its label.

        Args:
            labels: The label of each neighbour id, including the boundary's.
        """
        return self._replace(left_ids=labels[self.left_ids], right_ids=labels[self.right_ids])

    @classmethod
    def concatenate(cls, batches: Sequence[TokenContexts]) -> TokenContexts:
        """Join batches of contexts in order.

        Args:
            batches: At least one batch. All must number their neighbours in the same way.
        """
        return cls(*(np.concatenate(columns) for columns in zip(*batches, strict=True)))


def has_uppercase_initial(forms: pl.Series) -> Array:
    """Return whether each string starts with an upper-case letter, shape (len(forms),).

    Args:
        forms: Surface forms or word types.
    """
    return forms.str.contains(r"^\p{Uppercase}").to_numpy()


def encode_letter_cases(is_uppercase_initial: Array, starts_sentence: Array) -> Array:
    """Return `CASE_UPPER`, `CASE_LOWER` or `CASE_UNKNOWN` for each token, shape (tokens,), int8.

    Args:
        is_uppercase_initial: Whether each token starts with an upper-case letter, shape (tokens,).
        starts_sentence: Whether each token is the first of its sentence, shape (tokens,).
    """
    letter_cases: Array = np.where(is_uppercase_initial, np.int8(CASE_UPPER), np.int8(CASE_LOWER))
    letter_cases[starts_sentence] = CASE_UNKNOWN
    return letter_cases
