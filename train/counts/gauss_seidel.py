"""Solving m = O + B m for some columns of m, with B read from scratch files one block of rows at a time.

B is dense only in the rows and columns of the most frequent words (F), whose equations are solved directly. Among the
rare words (R) it is sparse and its entries are small, so one block Gauss-Seidel sweep nearly converges. Each further
sweep propagates the update of the previous one. The updates shrink, so each sweep needs fewer entries of B and affects
fewer rows.

The smallest entries in each row of B[R, R] are pooled: their sum multiplies the unigram-weighted mean row of R. That
mean is an extra last row of B[F, R], and the pooled weights are an extra last column of B[R, F]. The scratch arrays of
sweep n are `n/up` (B[F, R]), `n/down-*` (B[R, F]), the CSR arrays of B[R, R], and `n/rows` (its active rows of R).
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...store.serialization import Array
from ..scratch_arrays import ScratchArrayStore
from .sparse import CsrMatrix, split_column_strips

# The names of the scratch arrays for the fields of a `CsrMatrix`, in field order.
_CSR_ARRAY_NAMES = ("starts", "columns", "values")


@dataclass(frozen=True, kw_only=True)
class BlockGaussSeidelSolver:
    """The solver of m = O + B m. Call `write_block` for each block, then `plan_sweeps`, then `solve_panel`.

    Both tolerances are worst-case bounds, which hold even if no errors cancel.

    Attributes:
        arrays: The scratch store of B and of the plan.
        frequent_blocks: The row blocks of F, which start at word id 0.
        rare_blocks: The row blocks of R.
        row_tolerance: The largest update of a row, as an L1 norm, that a sweep may omit.
        max_pooled_weight: The largest sum of the entries in a row of B[R, R] that may be pooled.
    """

    arrays: ScratchArrayStore
    frequent_blocks: list[range]
    rare_blocks: list[range]
    row_tolerance: float
    max_pooled_weight: float

    @property
    def frequent_count(self) -> int:
        """The number of words in F."""
        return self.frequent_blocks[-1].stop

    def write_block(self, word_ids: range, bootstrap_rows: Array) -> None:
        """Store some rows of B.

        Args:
            word_ids: One of `frequent_blocks` or `rare_blocks`.
            bootstrap_rows: Their rows of B, as float32 with shape (words, vocabulary).
        """
        if word_ids in self.frequent_blocks:
            self.arrays.save_array(f"frequent-{word_ids.start}", bootstrap_rows)
            return
        frequent_count = self.frequent_count
        rare_by_rare, pooled_weights = CsrMatrix.from_dense(bootstrap_rows[:, frequent_count:], self.max_pooled_weight)
        rare_by_frequent = np.column_stack([bootstrap_rows[:, :frequent_count], pooled_weights])
        self._write_rare_block(0, word_ids, rare_by_frequent, rare_by_rare)

    def _write_rare_block(self, sweep: int, block: range, rare_by_frequent: Array, rare_by_rare: CsrMatrix) -> None:
        self.arrays.save_array(f"{sweep}/down-{block.start}", rare_by_frequent)
        for name, array in zip(_CSR_ARRAY_NAMES, rare_by_rare, strict=True):
            self.arrays.save_array(f"{sweep}/{name}-{block.start}", array)

    def _read_rare_block(self, sweep: int, block: range) -> tuple[Array, CsrMatrix]:
        """Return B[R, F] and B[R, R] in the rows of `block` that are active in `sweep`."""
        rare_by_frequent = self.arrays.load_array(f"{sweep}/down-{block.start}")
        csr_arrays = [self.arrays.load_array(f"{sweep}/{name}-{block.start}") for name in _CSR_ARRAY_NAMES]
        return rare_by_frequent, CsrMatrix(*csr_arrays)

    def plan_sweeps(self, sketch: Array, guess: Array, unigram_probabilities: Array) -> int:
        """Store the rows and the entries of B that each sweep needs, until no update can exceed `row_tolerance`.

        The plan must be valid for every column, but no process holds all columns. It is therefore computed on their
        product with a random Cauchy matrix. The median absolute value in a row of that sketch estimates the L1 norm of
        the complete row.

        Args:
            sketch: O times the Cauchy matrix, with shape (vocabulary, sketch columns). It is overwritten.
            guess: The initial guess at m[R] times the same matrix, with shape (rare words, sketch columns).
            unigram_probabilities: Each word's fraction of the training positions, with shape (vocabulary,).

        Returns:
            The number of sweeps, including the first.
        """
        frequent_by_rare = self._invert_frequent_block(unigram_probabilities)
        rare_count = len(guess)
        active_rows = np.arange(rare_count)
        self.arrays.save_array("0/up", frequent_by_rare)
        self.arrays.save_array("0/rows", active_rows)
        update = self._run_first_sweep(sketch, guess)
        sweep = 1
        while len(active_rows):
            update_norms = np.zeros(rare_count, np.float32)
            update_norms[active_rows] = np.median(np.abs(update), axis=1)
            # Because B is non-negative, a sweep over `update_norms` gives an upper bound on the norm of each row of the
            # next update.
            frequent_bounds, rare_bounds = self._run_sweep(0, update_norms[:, None])
            if max(frequent_bounds.max(), rare_bounds.max()) <= self.row_tolerance:
                break
            is_active = rare_bounds[:, 0] > self.row_tolerance
            self.arrays.save_array(f"{sweep}/up", frequent_by_rare[:, active_rows])
            self._write_pruned_blocks(sweep, is_active, active_rows, update_norms)
            active_rows = np.flatnonzero(is_active)
            self.arrays.save_array(f"{sweep}/rows", active_rows)
            _, update = self._run_sweep(sweep, update)
            sweep += 1
        return sweep

    def _invert_frequent_block(self, unigram_probabilities: Array) -> Array:
        """Store (I - B[F, F])⁻¹, and return B[F, R] with the normalised unigram probabilities of R as a last row."""
        from scipy.linalg import inv

        frequent_count = self.frequent_count
        frequent_rows = np.vstack([self.arrays.load_array(f"frequent-{block.start}") for block in self.frequent_blocks])
        frequent_by_frequent, frequent_by_rare = np.hsplit(frequent_rows, [frequent_count])
        self.arrays.save_array("inverse", inv(np.eye(frequent_count, dtype=np.float32) - frequent_by_frequent))
        rare_probabilities = unigram_probabilities[frequent_count:]
        mean_weights = rare_probabilities / max(rare_probabilities.sum(), 1e-30)
        return np.vstack([frequent_by_rare, mean_weights])

    def _write_pruned_blocks(self, sweep: int, is_active: Array, previous_rows: Array, update_norms: Array) -> None:
        """Store the rows of R that `is_active` selects, without the entries of B that are negligible in `sweep`.

        The update that `sweep` propagates has a row for each of `previous_rows`, so the columns are renumbered.
        """
        frequent_count = self.frequent_count
        column_map = np.zeros(len(is_active), np.uint32)
        column_map[previous_rows] = np.arange(len(previous_rows))
        for block in self.rare_blocks:
            row_indices = np.flatnonzero(is_active[block.start - frequent_count : block.stop - frequent_count])
            rare_by_frequent, rare_by_rare = self._read_rare_block(0, block)
            pruned_rows = rare_by_rare.prune_rows(row_indices, update_norms, column_map, self.row_tolerance)
            self._write_rare_block(sweep, block, rare_by_frequent[row_indices], pruned_rows)

    def solve_panel(self, panel: Array, guess: Array, sweep_count: int) -> None:
        """Replace some columns of O by the same columns of m, in place.

        Args:
            panel: The columns of O, as float32 with shape (vocabulary, columns).
            guess: The initial guess at these columns of m[R], with shape (rare words, columns).
            sweep_count: The result of `plan_sweeps`.
        """
        frequent_count = self.frequent_count
        rare_update = self._run_first_sweep(panel, guess)
        for sweep in range(1, sweep_count):
            frequent_update, rare_update = self._run_sweep(sweep, rare_update)
            panel[:frequent_count] += frequent_update
            panel[frequent_count + self.arrays.load_array(f"{sweep}/rows")] += rare_update

    def _run_first_sweep(self, panel: Array, guess: Array) -> Array:
        """Replace the columns of O in `panel` by a first estimate of m. Return that estimate of m[R] minus `guess`."""
        frequent_count = self.frequent_count
        frequent_solution, rare_terms = self._run_sweep(0, guess, panel[:frequent_count])
        panel[:frequent_count] = frequent_solution
        panel[frequent_count:] += rare_terms
        return np.subtract(panel[frequent_count:], guess, out=rare_terms)

    def _run_sweep(self, sweep: int, rare_values: Array, observed_terms: Array | float = 0) -> tuple[Array, Array]:
        """Return the frequent and the rare part of one sweep, the latter only in the rows that are active in `sweep`.

        They are x = (I - B[F, F])⁻¹ (observed_terms + B[F, R] rare_values), and B[R, F] x + B[R, R] rare_values.
        """
        load_array = self.arrays.load_array
        # The last row of `frequent_values` holds the unigram-weighted mean of `rare_values`. It is multiplied by the
        # pooled weights, which are the last column of `rare_by_frequent`.
        frequent_values = load_array(f"{sweep}/up") @ rare_values
        frequent_values[:-1] = load_array("inverse") @ (frequent_values[:-1] + observed_terms)
        active_count = len(load_array(f"{sweep}/rows"))
        rare_terms = np.empty((active_count, rare_values.shape[1]), np.float32)
        strips = split_column_strips(rare_values)
        row_offset = 0
        for block in self.rare_blocks:
            rare_by_frequent, rare_by_rare = self._read_rare_block(sweep, block)
            block_terms = rare_terms[row_offset : row_offset + len(rare_by_frequent)]
            np.matmul(rare_by_frequent, frequent_values, out=block_terms)
            rare_by_rare.add_product(strips, out=block_terms)
            row_offset += len(rare_by_frequent)
        return frequent_values[:-1], rare_terms
