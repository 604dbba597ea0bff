"""Top-n selection within rows of the SR, by occupancy or by pointwise mutual information (PMI)."""

import numpy as np

from ..store.serialization import Array

# By default, ranking by PMI excludes word pairs whose discounted count is below MIN_PAIR_COUNT, because pairs that
# occur once have the highest and least reliable PMI.
MIN_PAIR_COUNT = 3.0
# The number of columns that `_select_candidate_columns` reduces to one maximum.
COLUMN_GROUP_SIZE = 16


def select_top_columns(scores: Array, n: int) -> Array:
    """Return the column indices of each row's highest scores, in descending order of score.

    Args:
        scores: Shape (rows, columns).
        n: The number of indices per row.

    Returns:
        Shape (rows, min(n, columns)).
    """
    n = min(n, scores.shape[1])
    candidates = _select_candidate_columns(scores, n)
    candidate_indices = np.argpartition(np.take_along_axis(scores, candidates, axis=1), -n, axis=1)[:, -n:]
    top_columns = np.sort(np.take_along_axis(candidates, candidate_indices, axis=1), axis=1)
    top_scores = np.take_along_axis(scores, top_columns, axis=1)
    order = np.argsort(-top_scores, axis=1, kind="stable")
    return np.take_along_axis(top_columns, order, axis=1)


def _select_candidate_columns(scores: Array, n: int) -> Array:
    """Return a superset of the column indices of each row's `n` highest scores.

    The columns are divided into strided groups of `COLUMN_GROUP_SIZE`. The `n` groups with the highest maxima contain
    the `n` highest scores, and computing the maxima is faster than partitioning every column.
    """
    row_count, column_count = scores.shape
    group_count = column_count // COLUMN_GROUP_SIZE
    if group_count <= n:
        return np.broadcast_to(np.arange(column_count), scores.shape)
    grouped_count = group_count * COLUMN_GROUP_SIZE
    group_maxima = scores[:, :grouped_count].reshape(row_count, COLUMN_GROUP_SIZE, group_count).max(axis=1)
    top_groups = np.argpartition(group_maxima, -n, axis=1)[:, -n:, None]
    group_columns = top_groups + group_count * np.arange(COLUMN_GROUP_SIZE)
    ungrouped_columns = np.tile(np.arange(grouped_count, column_count), (row_count, 1))
    return np.hstack([group_columns.reshape(row_count, -1), ungrouped_columns])


def compute_pmi(occupancy: Array, unigram_probabilities: Array, gamma: float) -> Array:
    """Return the PMI in bits, log₂((1 - γ) · occupancy / unigram probability), which is -inf for an occupancy of 0.

    Args:
        occupancy: SR entries, of any shape.
        unigram_probabilities: The relative frequency of each entry's successor, broadcastable to that shape.
        gamma: The discount factor. A row of the SR sums to 1 / (1 - γ).
    """
    with np.errstate(divide="ignore"):
        bits: Array = np.log2((1 - gamma) * occupancy / unigram_probabilities)
    return bits


def select_top_by_pmi(
    rows: Array,
    top_columns: Array,
    token_counts: Array,
    unigram_probabilities: Array,
    min_pair_count: float = MIN_PAIR_COUNT,
) -> Array:
    """Return the column indices with the highest PMI in each row, in descending order, shape (rows, n).

    Args:
        rows: Rows of the SR, shape (rows, vocabulary).
        top_columns: The result of `select_top_columns` for `rows`, shape (rows, n).
        token_counts: The number of tokens of each row's word, shape (rows,).
        unigram_probabilities: Shape (vocabulary,).
        min_pair_count: The minimum discounted count of a ranked pair. If fewer than `n` pairs of a row reach it, the
            row's `n` most frequent pairs are ranked.
    """
    nth_occupancies = np.take_along_axis(rows, top_columns[:, -1:], axis=1)
    min_occupancies = np.minimum(min_pair_count / token_counts[:, None], nth_occupancies).astype(rows.dtype)
    candidates, is_candidate = _list_true_columns(rows >= min_occupancies)
    ratios = np.take_along_axis(rows, candidates, axis=1) / unigram_probabilities.astype(rows.dtype)[candidates]
    top_indices = select_top_columns(np.where(is_candidate, ratios, -np.inf), top_columns.shape[1])
    return np.take_along_axis(candidates, top_indices, axis=1)


def _list_true_columns(mask: Array) -> tuple[Array, Array]:
    """Return each row's indices of true entries, padded to one length, and a mask that is False for the padding."""
    row_indices, column_indices = np.divmod(np.flatnonzero(mask), mask.shape[1])
    true_counts = np.bincount(row_indices, minlength=len(mask))
    is_listed = np.arange(true_counts.max()) < true_counts[:, None]
    columns = np.zeros(is_listed.shape, np.intp)
    columns[is_listed] = column_indices
    return columns, is_listed
