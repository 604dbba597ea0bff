"""The low-rank model P(v | w) = Σ_z W(w, z) H(v, z) of each band, fitted by expectation maximisation (EM).

The rows of the word factors W and the columns of the successor factors H are distributions. All bands share W. Only
non-zero counts are visited, one block at a time.
"""

from __future__ import annotations

from typing import NamedTuple

import numba
import numpy as np
from scipy import sparse

from ....store.serialization import Array
from .band_counts import BandCounts, CountMatrix

# The factors are fitted to count ** COUNT_EXPONENT. They only have to predict the pairs that the counts predict badly,
# so frequent pairs must not dominate them.
COUNT_EXPONENT = 0.3
PASS_COUNT = 12
# After its initialisation, the H of a band to which W is not fitted is fitted in FAR_PASS_COUNT passes.
FAR_PASS_COUNT = 1
# Each expected count of W gets WORD_PRIOR pseudo-counts on average, in proportion to the size of its latent class.
WORD_PRIOR = 0.1
# Each expected count of H loses up to SUCCESSOR_DISCOUNT, which is redistributed by the frequency of the successors.
SUCCESSOR_DISCOUNT = 1.0
# W starts from KMEANS_ITERATION_COUNT iterations of k-means on the counts of the CONTEXT_WORD_COUNT most frequent
# neighbours. A word starts with INITIAL_UNIFORM_MASS spread evenly over all classes, and the rest in its cluster.
KMEANS_ITERATION_COUNT = 10
CONTEXT_WORD_COUNT = 1000
INITIAL_UNIFORM_MASS = 0.3


class CountView(NamedTuple):
    """A table of counts to which W is fitted.

    Attributes:
        band: The index into `LAG_BANDS`.
        is_transposed: Whether the table holds each word's predecessors instead of its successors.
        weight: The multiplier of the table's expected counts of W.
    """

    band: int
    is_transposed: bool
    weight: float


# W is fitted to lags 1, 2 and -1. The first NEAR_BAND_COUNT views are the first bands, in order.
WORD_VIEWS = (CountView(0, False, 1.0), CountView(1, False, 0.5), CountView(0, True, 0.5))
NEAR_BAND_COUNT = 2


@numba.njit(cache=True, nogil=True, fastmath=True)
def _add_ratio_products(
    row_starts: Array,
    columns: Array,
    values: Array,
    row_factors: Array,
    column_factors: Array,
    row_sums: Array,
    column_sums: Array,
) -> None:
    """For a CSR matrix X ≈ A Bᵀ and R = X / (A Bᵀ), add R B to `row_sums` and Rᵀ A to `column_sums`."""
    rank = row_factors.shape[1]
    for row in range(len(row_starts) - 1):
        for entry in range(row_starts[row], row_starts[row + 1]):
            column = np.uint32(columns[entry])
            probability = np.float32(1e-30)
            for z in range(rank):
                probability += row_factors[row, z] * column_factors[column, z]
            ratio = values[entry] / probability
            for z in range(rank):
                row_sums[row, z] += ratio * column_factors[column, z]
            for z in range(rank):
                column_sums[column, z] += ratio * row_factors[row, z]


def _damp_counts(counts: Array) -> Array:
    """Return `counts ** COUNT_EXPONENT` as float32. Most counts are small, so a look-up table is faster than `pow`."""
    table = np.arange(256, dtype=np.float32) ** COUNT_EXPONENT
    damped_counts: Array = table.take(counts, mode="clip")
    large_entries = np.flatnonzero(counts >= len(table))
    damped_counts[large_entries] = counts[large_entries] ** COUNT_EXPONENT
    return damped_counts


def compute_expected_counts(
    counts: BandCounts, view: CountView, word_factors: Array, successor_factors: Array
) -> tuple[Array, Array]:
    """Run the E step: divide each damped count among the latent classes in proportion to W(w, z) H(v, z).

    Args:
        counts: The counts of the training text.
        view: The table to read.
        word_factors: W, as float32 with shape (vocabulary, rank).
        successor_factors: H, as float32 with shape (vocabulary, rank).

    Returns:
        The divided counts summed over v, and summed over w. Both have the shape (vocabulary, rank).
    """
    word_sums = np.zeros_like(word_factors)
    successor_sums = np.zeros_like(successor_factors)
    sides = [(word_factors, word_sums), (successor_factors, successor_sums)]
    (row_factors, row_sums), (column_factors, column_sums) = reversed(sides) if view.is_transposed else sides
    for rows, block in counts.iter_blocks("fitting", view.band):
        values = _damp_counts(block.data)
        _add_ratio_products(
            block.indptr, block.indices, values, row_factors[rows], column_factors, row_sums[rows], column_sums
        )
    return word_sums * word_factors, successor_sums * successor_factors


def estimate_word_factors(expected_counts: Array) -> Array:
    """Run the M step for W, and return it with the shape of `expected_counts`, (vocabulary, rank).

    Args:
        expected_counts: The weighted sum of the views' first results of `compute_expected_counts`.
    """
    class_sizes = expected_counts.sum(axis=0) + 1e-3
    smoothed_counts: Array = expected_counts + WORD_PRIOR * class_sizes / class_sizes.mean()
    smoothed_counts /= smoothed_counts.sum(axis=1, keepdims=True)
    return smoothed_counts


def estimate_successor_factors(expected_counts: Array, discount: float = SUCCESSOR_DISCOUNT) -> Array:
    """Run the M step for H with absolute discounting, and return it with shape (vocabulary, rank).

    Args:
        expected_counts: The second result of `compute_expected_counts`.
        discount: The amount that is subtracted from each expected count.
    """
    successor_totals = expected_counts.sum(axis=1, keepdims=True) + 0.1
    removed_counts = np.minimum(expected_counts, discount)
    removed_totals = removed_counts.sum(axis=0) + 1e-3
    smoothed_counts: Array = expected_counts - removed_counts
    smoothed_counts += successor_totals / successor_totals.sum() * removed_totals
    smoothed_counts /= smoothed_counts.sum(axis=0, dtype=np.float64).astype(np.float32)
    return smoothed_counts


def _initialize_successor_factors(
    counts: BandCounts, view: CountView, word_factors: Array, discount: float = SUCCESSOR_DISCOUNT
) -> Array:
    """Return H after one EM step from a uniform H, which divides each count in proportion to W alone."""
    _, expected_counts = compute_expected_counts(counts, view, word_factors, np.ones_like(word_factors))
    return estimate_successor_factors(expected_counts, discount)


def _read_context_points(counts: BandCounts) -> tuple[CountMatrix, Array]:
    """Return each word's Hellinger rows over its most frequent successors and predecessors, and its total weight."""
    following_blocks = []
    preceding_blocks = []
    for rows, block in counts.iter_blocks("fitting", 0):
        following_blocks.append(block[:, :CONTEXT_WORD_COUNT])
        if rows.start < CONTEXT_WORD_COUNT:
            preceding_blocks.append(block)
    sides = []
    word_weights = np.ones(counts.vocabulary_size, np.float32)
    for side in (sparse.vstack(following_blocks, "csr"), sparse.vstack(preceding_blocks).T.tocsr()):
        side.data = _damp_counts(side.data)
        totals = side.sum(axis=1)
        word_weights += totals
        sides.append((sparse.diags_array(1 / np.maximum(totals, 1)) @ side).sqrt())
    return sparse.hstack(sides, "csr"), word_weights


def _initialize_word_factors(counts: BandCounts, rank: int, rng: np.random.Generator) -> Array:
    """Return W from a spherical k-means whose initial centres are words, drawn by frequency."""
    points, word_weights = _read_context_points(counts)
    word_count = len(word_weights)
    center_ids = rng.choice(word_count, rank, replace=False, p=word_weights / word_weights.sum())
    centers = points[center_ids].T.toarray()
    for _ in range(KMEANS_ITERATION_COUNT):
        centers /= np.maximum(np.linalg.norm(centers, axis=0), 1e-30)
        membership = np.eye(rank, dtype=np.float32)[(points @ centers).argmax(axis=1)]
        centers = points.T @ (membership * word_weights[:, None])
    word_factors: Array = (1 - INITIAL_UNIFORM_MASS) * membership + INITIAL_UNIFORM_MASS / rank
    return word_factors


def fit_near_factors(counts: BandCounts, rank: int, rng: np.random.Generator) -> tuple[Array, list[Array]]:
    """Fit W and the H of the first `NEAR_BAND_COUNT` bands.

    Args:
        counts: The counts of the training text.
        rank: The number of latent classes, at most the vocabulary size.
        rng: The source of the initial k-means centres.

    Returns:
        W and each H, as float32 with shape (vocabulary, rank).
    """
    word_factors = _initialize_word_factors(counts, rank, rng)
    view_factors = [_initialize_successor_factors(counts, view, word_factors) for view in WORD_VIEWS]
    for _ in range(PASS_COUNT):
        word_counts = np.zeros_like(word_factors)
        for index, view in enumerate(WORD_VIEWS):
            view_counts, successor_counts = compute_expected_counts(counts, view, word_factors, view_factors[index])
            word_counts += view.weight * view_counts
            view_factors[index] = estimate_successor_factors(successor_counts)
        word_factors = estimate_word_factors(word_counts)
    return word_factors, view_factors[:NEAR_BAND_COUNT]


def fit_far_factors(counts: BandCounts, band: int, word_factors: Array, discount: float) -> Array:
    """Fit the H of one band for a fixed W, and return it as float32 with shape (vocabulary, rank).

    Args:
        counts: The counts of the training text.
        band: The index into `LAG_BANDS`.
        word_factors: W, as float32 with shape (vocabulary, rank).
        discount: The argument of `estimate_successor_factors`.
    """
    view = CountView(band, is_transposed=False, weight=0)
    successor_factors = _initialize_successor_factors(counts, view, word_factors, discount)
    for _ in range(FAR_PASS_COUNT):
        _, expected_counts = compute_expected_counts(counts, view, word_factors, successor_factors)
        successor_factors = estimate_successor_factors(expected_counts, discount)
    return successor_factors
