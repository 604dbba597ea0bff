"""Power-law discounting, which interpolates between a word's counts and its low-rank row.

For a word with n pairs in a band, the probability of a successor with the count c and the low-rank probability L is
(c - d c^ρ + (α + Σ d c^ρ) L) / (n + α), where the sum is over all of the word's successors.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ....store.serialization import Array
from .band_counts import BandCounts, CountMatrix

# A count above MAX_DISCOUNTED_COUNT gets the discount of MAX_DISCOUNTED_COUNT, so that discounts can be tabulated.
MAX_DISCOUNTED_COUNT = 1000
# `fit_discount` searches the grids of d, ρ and α in turn, SEARCH_ROUND_COUNT times, on at most MAX_TUNING_CELLS cells.
_SCALE_GRID = np.arange(5, 50) / 50
_EXPONENT_GRID = np.arange(2, 19) / 20
_CONCENTRATION_GRID = 2.0 ** np.arange(-1, 6)
SEARCH_ROUND_COUNT = 3
MAX_TUNING_CELLS = 60_000


class Discount(NamedTuple):
    """The constants of one band. The defaults start the search, and apply if the text is too short for tuning.

    Attributes:
        scale: d, which is below 1.
        exponent: ρ, which is below 1.
        concentration: α, the pseudo-count of the low-rank row.
    """

    scale: float = 0.8
    exponent: float = 0.5
    concentration: float = 1.0


def _tabulate_powers(exponents: Array | float) -> Array:
    """Return c^ρ for c from 0 to `MAX_DISCOUNTED_COUNT` along the first axis, and for `exponents` along any other."""
    powers: Array = np.power.outer(np.arange(MAX_DISCOUNTED_COUNT + 1), exponents).astype(np.float32)
    return powers


def discount_counts(counts: CountMatrix, discount: Discount) -> tuple[CountMatrix, Array]:
    """Split the probability of each word into the part that its counts retain and the weight of its low-rank row.

    Args:
        counts: The counts of one band, with shape (words, vocabulary).
        discount: The band's constants.

    Returns:
        (c - d c^ρ) / (n + α) as a sparse float32 matrix, and (α + Σ d c^ρ) / (n + α) with shape (words,).
    """
    denominators = counts.sum(axis=1, dtype=np.float64) + discount.concentration
    discounts = discount.scale * _tabulate_powers(discount.exponent)
    probabilities = counts.data.astype(np.float32) - discounts.take(counts.data, mode="clip")
    probabilities /= np.repeat(denominators.astype(np.float32), np.diff(counts.indptr))
    retained_part = sparse.csr_array((probabilities, counts.indices, counts.indptr), counts.shape)
    return retained_part, (1 - retained_part.sum(axis=1, dtype=np.float64)).astype(np.float32)


def _sample_tuning_cells(counts: BandCounts, band: int) -> CountMatrix:
    """Return an evenly spaced sample of the non-zero cells of the tuning text, in coordinate format."""
    cells = sparse.vstack([block for _, block in counts.iter_blocks("tuning", band)]).tocoo()
    stride = cells.nnz // MAX_TUNING_CELLS + 1
    return sparse.coo_array((cells.data[::stride], (cells.row[::stride], cells.col[::stride])), cells.shape)


def fit_discount(counts: BandCounts, band: int, word_factors: Array, successor_factors: Array) -> Discount:
    """Select the constants with which the fitting text best predicts the tuning text.

    Args:
        counts: The counts of the training text.
        band: The index into `LAG_BANDS`.
        word_factors: W, with shape (vocabulary, rank).
        successor_factors: The band's H, with shape (vocabulary, rank).
    """
    cells = _sample_tuning_cells(counts, band)
    if not cells.nnz:
        return Discount()
    powers = _tabulate_powers(_EXPONENT_GRID)
    cell_counts = np.zeros(cells.nnz, np.int32)
    totals = np.zeros(counts.vocabulary_size, np.float32)
    power_sums = np.zeros((counts.vocabulary_size, len(_EXPONENT_GRID)), np.float32)
    for rows, block in counts.iter_blocks("fitting", band):
        entries = slice(*np.searchsorted(cells.row, [rows.start, rows.stop]))
        if entries.start < entries.stop:
            cell_counts[entries] = block[cells.row[entries] - rows.start, cells.col[entries]]
        totals[rows] = block.sum(axis=1)
        # `histogram` has an entry of 1 for each non-zero cell, in the column of that cell's count.
        histogram_arrays = (np.ones(block.nnz, np.float32), np.minimum(block.data, MAX_DISCOUNTED_COUNT), block.indptr)
        histogram = sparse.csr_array(histogram_arrays, (block.shape[0], len(powers)))
        power_sums[rows] = histogram @ powers

    low_rank_probabilities = np.vecdot(word_factors[cells.row], successor_factors[cells.col])
    cell_totals = totals[cells.row]
    weights = cells.data.astype(np.float32)
    # For each ρ, `slopes` holds the derivative of each cell's numerator with respect to d.
    cell_powers = powers.take(cell_counts, axis=0, mode="clip")
    slope_matrix = power_sums[cells.row] * low_rank_probabilities[:, None] - cell_powers
    slopes = dict(zip(_EXPONENT_GRID.tolist(), np.ascontiguousarray(slope_matrix.T), strict=True))
    undiscounted_counts = cell_counts.astype(np.float32)

    def compute_log_likelihood(discount: Discount) -> float:
        numerators = undiscounted_counts + discount.scale * slopes[discount.exponent]
        numerators += discount.concentration * low_rank_probabilities
        return float((weights * np.log(numerators / (cell_totals + discount.concentration))).sum(dtype=np.float64))

    best_discount = Discount()
    grids = dict(zip(Discount._fields, (_SCALE_GRID, _EXPONENT_GRID, _CONCENTRATION_GRID), strict=True))
    for _ in range(SEARCH_ROUND_COUNT):
        for name, grid in grids.items():
            candidates = [best_discount._replace(**{name: value}) for value in grid.tolist()]
            best_discount = max(candidates, key=compute_log_likelihood)
    return best_discount
