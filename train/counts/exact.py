"""The tasks that solve m = O + B m for the exact table m: counting blocks of rows, and solving panels of columns.

`lambda_returns` defines O and B. In the solver, F denotes the most frequent words and R the remaining, rare words.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...store.serialization import Array
from ..lambda_returns import LambdaReturn
from ..ranges import convert_range_to_slice, split_range
from ..scratch_arrays import ScratchArrayStore
from .gauss_seidel import BlockGaussSeidelSolver
from .position_index import PositionIndex


class SolverTolerances(NamedTuple):
    """The trade-off between the accuracy and the speed of the solver.

    Attributes:
        max_direct_size: The largest vocabulary that is solved directly.
        frequent_words_factor: In a larger vocabulary, the size of F is `frequent_words_factor` times the square root of
            the number of lags.
        row_tolerance: See `BlockGaussSeidelSolver`.
        max_pooled_weight: See `BlockGaussSeidelSolver`.
    """

    max_direct_size: int
    frequent_words_factor: int
    row_tolerance: float
    max_pooled_weight: float


EXACT_TOLERANCES = SolverTolerances(
    max_direct_size=2000, frequent_words_factor=96, row_tolerance=3e-4, max_pooled_weight=2e-4
)
# APPROXIMATE_TOLERANCES apply to the target tables of the learner `fitted`. They can be loose, because the network's
# approximation error is much larger than the solver's error.
APPROXIMATE_TOLERANCES = SolverTolerances(
    max_direct_size=0, frequent_words_factor=24, row_tolerance=5e-2, max_pooled_weight=4e-2
)

# Each `solve_panel` task solves PANEL_COLUMNS columns of the table.
PANEL_COLUMNS = 1000
# `plan_sweeps` works on a sketch of O, which consists of SKETCH_COLUMNS random linear combinations of its columns.
SKETCH_COLUMNS = 64
# A row block has at most MAX_BLOCK_ROWS rows. To distribute the frequent words over several tasks, a new block also
# starts whenever the rows have covered another BLOCK_POSITION_FRACTION of the corpus positions, or another
# MIN_BLOCK_POSITIONS positions if that is more.
MAX_BLOCK_ROWS = 1000
BLOCK_POSITION_FRACTION = 1 / 16
MIN_BLOCK_POSITIONS = 1 << 21


def _split_row_blocks(position_counts: Array, frequent_count: int) -> list[range]:
    """Divide the word ids into blocks for counting, with a block boundary at `frequent_count`."""
    positions_per_block = max(BLOCK_POSITION_FRACTION * position_counts.sum(), MIN_BLOCK_POSITIONS)
    group_indices = (np.cumsum(position_counts) - position_counts) // positions_per_block
    group_starts = np.flatnonzero(np.diff(group_indices)) + 1
    boundaries = sorted({0, frequent_count, len(position_counts), *group_starts.tolist()})
    blocks = []
    for start, stop in itertools.pairwise(boundaries):
        blocks += split_range(MAX_BLOCK_ROWS, range(start, stop))
    return blocks


@dataclass(frozen=True, kw_only=True)
class ExactSolver:
    """The solver of one discount factor's table, whose intermediate arrays are in a scratch store.

    Its methods are Dask tasks, in this order: `count_block` for each of `row_blocks`, `plan_sweeps`, and `solve_panel`
    for each of `column_panels`. After that, `read_rows` returns the solution.

    Attributes:
        position_index: The position index of the training split.
        lambda_return: The weights of the λ-return.
        linear_solver: The solver of the linear system.
        position_counts: Each word's number of source positions in the training split, with shape (vocabulary,).
    """

    position_index: PositionIndex
    lambda_return: LambdaReturn
    linear_solver: BlockGaussSeidelSolver
    position_counts: Array

    @classmethod
    def from_index(
        cls,
        position_index: PositionIndex,
        position_counts: Array,
        lambda_return: LambdaReturn,
        tolerances: SolverTolerances,
        arrays: ScratchArrayStore,
    ) -> ExactSolver:
        """Return a solver whose blocks and tolerances are adapted to the corpus and the discount factor.

        Args:
            position_index: The position index of the training split.
            position_counts: The result of its `count_positions`.
            lambda_return: The weights of the λ-return.
            tolerances: `EXACT_TOLERANCES` or `APPROXIMATE_TOLERANCES`.
            arrays: The scratch store for the intermediate arrays.
        """
        vocabulary_size = len(position_counts)
        if vocabulary_size <= tolerances.max_direct_size:
            frequent_count = vocabulary_size
        else:
            lag_count = len(lambda_return.lag_weights)
            frequent_count = min(tolerances.frequent_words_factor * round(lag_count**0.5), vocabulary_size)
        blocks = _split_row_blocks(position_counts, frequent_count)
        # `tolerance_scale` tightens the tolerances when the weights of B are large (γ near 1, or a low λ), because
        # multiplying by B propagates the errors of one row to other rows.
        bootstrap_ratio = lambda_return.get_bootstrap_weight(is_last_lag=False) / lambda_return.observed_weight
        tolerance_scale = min(1 / (1 + bootstrap_ratio) / 0.7, 1) ** 2
        linear_solver = BlockGaussSeidelSolver(
            arrays=arrays,
            frequent_blocks=[block for block in blocks if block.start < frequent_count],
            rare_blocks=[block for block in blocks if block.start >= frequent_count],
            row_tolerance=tolerances.row_tolerance * tolerance_scale,
            max_pooled_weight=tolerances.max_pooled_weight * tolerance_scale,
        )
        return cls(
            position_index=position_index,
            lambda_return=lambda_return,
            linear_solver=linear_solver,
            position_counts=position_counts,
        )

    @property
    def vocabulary_size(self) -> int:
        """The number of rows and of columns."""
        return len(self.position_counts)

    @property
    def unigram_probabilities(self) -> Array:
        """Each word's fraction of the training positions, as float32 with shape (vocabulary,).

        This is computed on each use and is not a field. Dask may deliver a field at an unaligned address, and NumPy
        rounds the sum of an unaligned array differently, which would make the result irreproducible.
        """
        probabilities: Array = (self.position_counts / self.position_counts.sum()).astype(np.float32)
        return probabilities

    @property
    def row_blocks(self) -> list[range]:
        """The word ids of each `count_block` task."""
        return self.linear_solver.frequent_blocks + self.linear_solver.rare_blocks

    @property
    def column_panels(self) -> list[range]:
        """The columns of each `solve_panel` task."""
        return split_range(PANEL_COLUMNS, range(self.vocabulary_size))

    @property
    def _arrays(self) -> ScratchArrayStore:
        return self.linear_solver.arrays

    def _sample_cauchy_matrix(self) -> Array:
        """Return the sketching matrix, with shape (vocabulary, SKETCH_COLUMNS). It is the same in every task."""
        uniform_samples = np.random.default_rng(0).random((self.vocabulary_size, SKETCH_COLUMNS), np.float32)
        # The factor 3.14 is slightly below π, which keeps the tangent finite.
        return np.tan(np.float32(3.14) * (uniform_samples - 0.5))

    def count_block(self, word_ids: range) -> None:
        """Count and store some rows of O and B.

        Both matrices are the mean over positions of the sum of lag_weights[k] e(s[t+k]), and differ only by a factor
        for each column. The weight of the truncated lags is added to the last lag's word, so that this also holds at
        the last lag and the rows of the solution still sum to 1.

        Args:
            word_ids: One of `row_blocks`.
        """
        lambda_return = self.lambda_return
        rows = self.position_index.count_successors(
            word_ids, self.vocabulary_size, lambda_return.lag_weights, lambda_return.tail_factor
        )
        row_counts = np.maximum(self.position_counts[convert_range_to_slice(word_ids), None], 1)
        rows *= (lambda_return.observed_weight / row_counts).astype(np.float32)
        for panel in self.column_panels:
            tile = rows[:, convert_range_to_slice(panel)].ravel()
            cells = np.flatnonzero(tile != 0)
            # Row 0 of `sparse_tile` holds the flat indices of the non-zero cells, and row 1 holds their float32 values,
            # reinterpreted as int32.
            sparse_tile = np.stack([cells.astype(np.int32), tile[cells].view(np.int32)])
            self._arrays.save_array(f"observed/{panel.start}-{word_ids.start}", sparse_tile)
        self._arrays.save_array(f"sketch-{word_ids.start}", rows @ self._sample_cauchy_matrix())
        self._arrays.save_array(f"unobserved-{word_ids.start}", 1 - rows.sum(axis=1))
        # Multiplying by `column_factors` converts `rows` in place from rows of O to rows of B.
        column_factors = lambda_return.get_bootstrap_weights(self.vocabulary_size) / lambda_return.observed_weight
        rows *= column_factors.astype(np.float32)
        self.linear_solver.write_block(word_ids, rows)

    def _concatenate_blocks(self, name: str) -> Array:
        return np.concatenate([self._arrays.load_array(f"{name}-{block.start}") for block in self.row_blocks])

    def _compute_initial_guess(self, observed_panel: Array, unigram_panel: Array) -> Array:
        """Estimate some columns of m[R] as O[R] plus each row's unobserved probability mass times `unigram_panel`."""
        frequent_count = self.linear_solver.frequent_count
        guess = np.outer(self._arrays.load_array("unobserved")[frequent_count:], unigram_panel)
        guess += observed_panel[frequent_count:]
        return guess

    def plan_sweeps(self) -> int:
        """Plan the Gauss-Seidel sweeps on a random sketch of O, and return the number of sweeps."""
        self._arrays.save_array("unobserved", self._concatenate_blocks("unobserved"))
        sketch = self._concatenate_blocks("sketch")
        guess = self._compute_initial_guess(sketch, self.unigram_probabilities @ self._sample_cauchy_matrix())
        return self.linear_solver.plan_sweeps(sketch, guess, self.unigram_probabilities)

    def solve_panel(self, columns: range, *, sweep_count: int) -> None:
        """Solve and store some columns of m.

        Args:
            columns: One of `column_panels`.
            sweep_count: The result of `plan_sweeps`.
        """
        panel = np.zeros((self.vocabulary_size, len(columns)), np.float32)
        for block in self.row_blocks:
            cells, value_bits = self._arrays.load_array(f"observed/{columns.start}-{block.start}")
            panel[convert_range_to_slice(block)].reshape(-1)[cells] = value_bits.view(np.float32)
        unigram_panel = self.unigram_probabilities[convert_range_to_slice(columns)]
        # The initial guess is not assigned to a variable, so that it is freed before `save_array` serialises `panel`.
        self.linear_solver.solve_panel(panel, self._compute_initial_guess(panel, unigram_panel), sweep_count)
        self._arrays.save_array(f"solved-{columns.start}", panel)

    def read_rows(self, word_ids: range) -> Array:
        """Return some rows of the solution, as float32 with shape (words, vocabulary). Each row sums to 1.

        A word without training positions gets the unigram distribution.

        Args:
            word_ids: Consecutive word ids.
        """
        rows = np.empty((len(word_ids), self.vocabulary_size), np.float32)
        for panel in self.column_panels:
            np.maximum(
                self._arrays.load_array(f"solved-{panel.start}", word_ids),
                0,
                out=rows[:, convert_range_to_slice(panel)],
            )
        rows[self.position_counts[convert_range_to_slice(word_ids)] == 0] = self.unigram_probabilities
        rows /= rows.sum(axis=1, keepdims=True)
        return rows
