"""The low-rank part of a `smoothed` model: the SR that its factors define without the counts."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import safetensors.numpy

from ....store.run import Run
from ....store.serialization import Array
from ...vocabulary import EOS_ID
from .lag_bands import compute_band_weights


def get_factors_path(matrix_name: str) -> str:
    """Return the path of a matrix's factors in the run directory.

    Args:
        matrix_name: "sr" or "pr".
    """
    return f"model/{matrix_name}-factors.safetensors"


@dataclass(frozen=True)
class LowRankMatrix:
    """The matrix `row_factors @ column_factors.T` for one discount factor. Each of its rows sums to 1.

    Attributes:
        row_factors: float32 with shape (vocabulary, bands × rank + 1).
        column_factors: float32 with the same shape. Its last column is the row of `<eos>`.
    """

    row_factors: Array
    column_factors: Array

    @classmethod
    def from_run(cls, run: Run, gamma: float, *, predecessors: bool) -> LowRankMatrix:
        """Read the factors of a run, and weight their bands as `SmoothedModel.iter_rows` does.

        Args:
            run: A run whose learner is `smoothed`.
            gamma: The discount factor.
            predecessors: Whether to read the factors of the reversed text, which `train.predecessors` adds.
        """
        path = get_factors_path("pr" if predecessors else "sr")
        factors = safetensors.numpy.load(run.train_manifest.read_file(run.directory, path))
        word_factors = factors["word_factors"]
        successor_factors = factors["successor_factors"]
        band_weights = compute_band_weights(gamma, successor_factors[:, EOS_ID] @ word_factors.T)
        row_factors = np.hstack([weights[:, None] * word_factors for weights in band_weights])
        column_factors = np.hstack(list(successor_factors))
        boundary_row = column_factors @ row_factors[EOS_ID]
        boundary_weights = np.maximum(1 - band_weights.sum(axis=0), 0)
        return cls(
            np.column_stack([row_factors, boundary_weights]),
            np.column_stack([column_factors, boundary_row / boundary_row.sum()]),
        )

    def compute_rows(self, word_ids: Array) -> Array:
        """Return the rows of some words, with shape (words, vocabulary).

        Args:
            word_ids: Ids in the run's vocabulary.
        """
        rows: Array = self.row_factors[word_ids] @ self.column_factors.T
        return rows

    def compute_columns(self, word_ids: Array) -> Array:
        """Return the columns of some words, transposed to the shape (words, vocabulary).

        Args:
            word_ids: Ids in the run's vocabulary.
        """
        columns: Array = self.column_factors[word_ids] @ self.row_factors.T
        return columns
