"""The held-out loss: the cross-entropy of the SRs against the discounted successors in the validation split."""

from collections.abc import Iterable, Sequence

import numpy as np

from ..store.serialization import Array
from .counts.position_index import PositionIndex
from .lambda_returns import LambdaReturn

# Maps the name of each frequency band in `model/held_out.parquet` to the largest frequency rank that the band includes.
# `<eos>` and the unknown-word tokens belong to the first band.
FREQUENCY_BANDS = {"1-100": 100, "101-1000": 1000, "1001-5000": 5000, "rest": np.inf}
# Probabilities below MIN_PROBABILITY are raised to it, so that the loss stays finite if a table assigns probability 0
# to an observed successor.
MIN_PROBABILITY = 1e-10


def sum_loss_by_band(
    validation_index: PositionIndex, gamma: float, word_ids: range, rows: Array, *, first_word_id: int
) -> Array:
    """Sum the held-out loss of some words' rows within each frequency band.

    Args:
        validation_index: The position index of the validation split.
        gamma: The discount factor.
        word_ids: The words of the rows.
        rows: The successor distributions, with shape (words, vocabulary). Each row sums to 1.
        first_word_id: The id of the most frequent ordinary word, which has frequency rank 1.

    Returns:
        An array of shape (2, bands): the total loss in nats, and the total discounted count of observed successors.
    """
    vocabulary_size = rows.shape[1]
    discounts = LambdaReturn(gamma, 1).lag_weights
    successor_counts = validation_index.count_successors(word_ids, vocabulary_size, discounts, 1.0).reshape(-1)
    nonzero_cells = np.flatnonzero(successor_counts != 0)
    weights = successor_counts[nonzero_cells]
    surprisals = -np.log(np.maximum(rows.reshape(-1)[nonzero_cells], MIN_PROBABILITY))
    row_bands = np.searchsorted(list(FREQUENCY_BANDS.values()), np.array(word_ids) - first_word_id, side="right")
    cell_bands = row_bands[nonzero_cells // vocabulary_size]
    loss_sums = np.bincount(cell_bands, weights * surprisals, len(FREQUENCY_BANDS))
    weight_sums = np.bincount(cell_bands, weights, len(FREQUENCY_BANDS))
    return np.array([loss_sums, weight_sums])


def average_loss_by_band(partial_sums: Iterable[Sequence[Sequence[float]]]) -> dict[str, float]:
    """Return the mean loss in nats, under "all" and under the name of each band that occurs in the validation split.

    Args:
        partial_sums: The results of `sum_loss_by_band` for disjoint sets of words, as nested lists.
    """
    band_sums = np.sum(list(partial_sums), axis=0)
    sums_by_name = {"all": band_sums.sum(axis=1), **dict(zip(FREQUENCY_BANDS, band_sums.T, strict=True))}
    return {name: float(loss / weight) for name, (loss, weight) in sums_by_name.items() if weight}
