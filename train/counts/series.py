"""Selected rows and columns of the exact table of an in-memory text, from the series m = (I + B + B² + …) O."""

import numpy as np
from scipy import sparse

from ...store.serialization import Array
from ..lambda_returns import NEGLIGIBLE_WEIGHT, LambdaReturn
from ..ranges import split_range
from .exact import MAX_BLOCK_ROWS
from .position_index import add_successors, sort_positions


def compute_rows_and_columns(tokens: Array, word_ids: Array, lambda_return: LambdaReturn) -> tuple[Array, Array]:
    """Compute some words' rows and columns of the exact table m, without solving for the complete table.

    Args:
        tokens: The word id at each position. The text must start and end with `<eos>`, and contain every id up to its
            largest one.
        word_ids: The words whose rows and columns to compute, with shape (words,).
        lambda_return: The weights of the λ-return.

    Returns:
        `m[word_ids]` and `m[:, word_ids].T`, each as float32 with shape (words, vocabulary).
    """
    vocabulary_size = int(tokens.max()) + 1
    observed_matrix = _build_observed_matrix(tokens, vocabulary_size, lambda_return)
    column_factors = lambda_return.get_bootstrap_weights(vocabulary_size) / lambda_return.observed_weight
    bootstrap_matrix = observed_matrix @ sparse.diags_array(column_factors.astype(np.float32))
    one_hot_columns = np.zeros((vocabulary_size, len(word_ids)), np.float32)
    one_hot_columns[word_ids, np.arange(len(word_ids))] = 1
    transposed_rows = observed_matrix.T @ _sum_neumann_series(bootstrap_matrix.T, one_hot_columns)
    columns = _sum_neumann_series(bootstrap_matrix, observed_matrix @ one_hot_columns)
    return transposed_rows.T, columns.T


def _build_observed_matrix(tokens: Array, vocabulary_size: int, lambda_return: LambdaReturn) -> sparse.sparray:
    """Return the sparse matrix O, with shape (vocabulary, vocabulary)."""
    positions, word_starts = sort_positions(tokens, len(tokens) - 1, vocabulary_size)
    count_blocks = []
    for block in split_range(MAX_BLOCK_ROWS, range(vocabulary_size)):
        counts = np.zeros((len(block), vocabulary_size), np.float32)
        add_successors(
            tokens,
            positions,
            word_starts,
            lambda_return.lag_weights,
            lambda_return.tail_factor,
            np.array(block),
            np.arange(len(block)),
            counts,
        )
        # Pass explicit coordinates to `csr_array`, because `np.flatnonzero` on a boolean array is many times faster
        # than SciPy's conversion of a dense float array.
        cells = np.flatnonzero(counts != 0)
        count_blocks.append(sparse.csr_array((counts.take(cells), np.divmod(cells, vocabulary_size)), counts.shape))
    row_factors = lambda_return.observed_weight / np.diff(word_starts)
    return sparse.diags_array(row_factors.astype(np.float32)) @ sparse.vstack(count_blocks, "csr")


def _sum_neumann_series(matrix: sparse.sparray, first_term: Array) -> Array:
    """Return (I + matrix + matrix² + …) first_term, up to a term below `NEGLIGIBLE_WEIGHT` of each column's sum."""
    total = first_term.copy()
    term = first_term
    while (term.sum(axis=0) > NEGLIGIBLE_WEIGHT * total.sum(axis=0)).any():
        term = matrix @ term
        total += term
    return total
