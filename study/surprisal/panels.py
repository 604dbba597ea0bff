"""Panels: the parts of the SR that the language models read, one chunk wide."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...store.run import Run
from ...store.serialization import Array
from ...train.ranges import convert_range_to_slice, split_range


@dataclass(frozen=True)
class Panel:
    """Some rows of one SR matrix, in a range of columns.

    Attributes:
        gamma: The discount factor of the matrix.
        context_ids: The word id of each row, in ascending order.
        columns: The word id of each column.
        values: The SR entries as float32, shape (context words, columns).
    """

    gamma: float
    context_ids: Array
    columns: range
    values: Array

    @classmethod
    def from_run(cls, run: Run, gamma: float, context_ids: Array, columns: range) -> Self:
        """Read a panel from the store.

        Args:
            run: A trained run.
            gamma: One of its discount factors.
            context_ids: The rows, in ascending order.
            columns: An element of `list_column_ranges`.
        """
        values = run.get_chunk_reader(gamma).read_submatrix(context_ids, convert_range_to_slice(columns))
        return cls(gamma, context_ids, columns, values)


def list_column_ranges(run: Run) -> list[range]:
    """Split the columns of the SR matrix into ranges that are one chunk wide.

    Args:
        run: A trained run.
    """
    return split_range(run.get_chunk_reader().chunk_width, range(len(run.words)))


def find_ids_in_range(word_ids: Array, columns: range) -> Array:
    """Return the indices of the elements of `word_ids` that are in `columns`.

    Args:
        word_ids: Shape (tokens,).
        columns: A range of word ids.
    """
    return np.flatnonzero((columns.start <= word_ids) & (word_ids < columns.stop))
