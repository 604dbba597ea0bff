"""The bands of lags in which successors are counted, and the weight of each band in an SR row."""

import numpy as np

from ....store.serialization import Array

# The first and the last lag of each band. All lags of a band share one successor distribution, and the distribution of
# the last band also stands for all longer lags.
LAG_BANDS = ((1, 1), (2, 2), (3, 4), (5, 8), (9, 20))
BAND_COUNT = len(LAG_BANDS)
MAX_LAG = LAG_BANDS[-1][1]


def compute_band_weights(gamma: float, boundary_probabilities: Array) -> Array:
    """Return Σ (1-γ) γ^(k-1) s(k) over the lags k of each band, where s(k) = P(no `<eos>` before lag k).

    A word's weights sum to less than 1. The remainder is the discount mass that lies beyond the end of the sequence.

    Args:
        gamma: The discount factor.
        boundary_probabilities: Each band's probability of `<eos>` after each word, with shape (bands, words).

    Returns:
        The weights, as float32 with shape (bands, words).
    """
    weights = np.empty(boundary_probabilities.shape, np.float32)
    first_lag_weights = np.full(boundary_probabilities.shape[1], 1 - gamma)
    for band, (first_lag, last_lag) in enumerate(LAG_BANDS):
        decay = gamma * (1 - boundary_probabilities[band].astype(np.float64))
        band_decay = 0 if last_lag == MAX_LAG else decay ** (last_lag - first_lag + 1)
        weights[band] = first_lag_weights * (1 - band_decay) / (1 - decay)
        first_lag_weights *= band_decay
    return weights
