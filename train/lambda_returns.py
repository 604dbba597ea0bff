"""The λ-return of the paper's equations 6 and 7, unrolled into a weight for each lag.

Rows are scaled to sum to 1. Let s[t] be the word at position t, e(w) the one-hot vector of w, and m(w) the current
estimate of its row. The target at position t is

    G(t) = sum over k of lag_weights[k] · ( (1-γ) e(s[t+k]) + b[k] m(s[t+k]) ),    lag_weights[k] = (γλ)^(k-1)

The bootstrap weight b[k] is γ(1-λ), or γ at the last lag: a closing `<eos>`, the end of a window, or the end of
`lag_weights`. The mean of G over a word's positions is therefore that word's row of `O + B m`, where the matrix O holds
the observed terms and B the bootstrap weights.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..store.serialization import Array
from .vocabulary import EOS_ID

# The λ-return includes only the lags whose weight is at least NEGLIGIBLE_WEIGHT, and bootstraps at the last of them.
NEGLIGIBLE_WEIGHT = 1e-5


@dataclass(frozen=True)
class LambdaReturn:
    """The weights of the λ-return for one discount factor.

    Attributes:
        gamma: The discount factor γ, in [0, 1).
        td_lambda: The trace decay λ, in [0, 1].
        max_lags: The maximum number of lags. An n-step return has λ = 1 and `max_lags` = n.
    """

    gamma: float
    td_lambda: float
    max_lags: int | None = None

    @property
    def lag_weights(self) -> Array:
        """The fraction of the target that earlier lags leave unassigned, (γλ)^(k-1) at lag k, with shape (lags,)."""
        decay = self.gamma * self.td_lambda
        lag_count = math.ceil(math.log(NEGLIGIBLE_WEIGHT) / math.log(decay)) if decay else 1
        if self.max_lags:
            lag_count = min(lag_count, self.max_lags)
        return decay ** np.arange(lag_count)

    @property
    def tail_factor(self) -> float:
        """The multiplier of the last lag weight that adds the weights of all truncated lags to it."""
        return 1 / (1 - self.gamma * self.td_lambda)

    @property
    def observed_weight(self) -> float:
        """The coefficient 1-γ of the observed word at each lag."""
        return 1 - self.gamma

    def get_bootstrap_weight(self, *, is_last_lag: bool) -> float:
        """Return the coefficient b of the current estimate at a lag.

        Args:
            is_last_lag: Whether the return ends at this lag.
        """
        return self.gamma if is_last_lag else self.gamma * (1 - self.td_lambda)

    def get_bootstrap_weights(self, vocabulary_size: int) -> Array:
        """Return the coefficient b for each word, with shape (vocabulary,). Only `<eos>` ends the return.

        Args:
            vocabulary_size: The number of words.
        """
        weights = np.full(vocabulary_size, self.get_bootstrap_weight(is_last_lag=False))
        weights[EOS_ID] = self.get_bootstrap_weight(is_last_lag=True)
        return weights
