"""Token probabilities from a weighted product of the SR rows of the preceding words.

Let u be the unigram distribution, and m a row of the SR scaled to sum to 1. At each γ, a context word v contributes the
log ratio

    r(v, w) = log( (1-ε) m(v, w) / u(w) + ε )

for a target word w. Then p(w) ∝ u(w) exp( Σ weight[band of the lag, γ] r(v, w) ), summed over all lags and γs.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from ...runner.resources import map_threads
from ...runner.tasks import get_cpu_count
from ...store.run import Run
from ...store.serialization import Array
from ...store.word_types import EOS
from ..vocabulary import get_unigram_probabilities
from .discounted_mixture import DiscountedMixture
from .panels import Panel, find_ids_in_range, list_column_ranges

# The highest lag of each band. All lags in a band have the same weight.
BAND_MAX_LAGS = (1, 2, 3, 6, 12, 24)
BAND_COUNT = len(BAND_MAX_LAGS)
# SMOOTHING is ε in the module docstring. It keeps the log ratio r(v, w) finite for an SR entry of 0, which
# `train.learner=exact` produces for an unobserved pair of words.
SMOOTHING = 0.05
# Log odds are clipped to ±MAX_LOG_ODDS, because a context that repeats one rare word could otherwise make exp()
# overflow float32.
MAX_LOG_ODDS = 80
# Odds are computed in tiles of TILE_TOKEN_COUNT tokens by TILE_COLUMN_COUNT words, which fit in a CPU core's cache.
TILE_TOKEN_COUNT = 1000
TILE_COLUMN_COUNT = 125


@dataclass(frozen=True)
class ContextCounts:
    """The context words of some tokens, counted by lag band.

    Attributes:
        word_ids: The distinct context words and any extra words, in ascending order.
        counts: The number of occurrences of each context word in each band, shape (tokens, bands × context words).
    """

    word_ids: Array
    counts: sparse.csr_array

    @classmethod
    def from_stream(
        cls, stream: Array, positions: Array, eos_id: int, max_lag: int, extra_ids: Array | None = None
    ) -> Self:
        """Count the words before each position, back to and including the preceding `<eos>`.

        Args:
            stream: Word ids, starting with `eos_id`.
            positions: The positions of the tokens in `stream`, shape (tokens,).
            eos_id: The word id of `<eos>`.
            max_lag: The highest lag that is counted, at most the last of `BAND_MAX_LAGS`.
            extra_ids: Words to include in `word_ids` even if their counts are 0.
        """
        sequence_starts = np.flatnonzero(stream == eos_id)
        context_lengths = positions - sequence_starts[np.searchsorted(sequence_starts, positions) - 1]
        lags = np.arange(1, max_lag + 1)
        token_indices, lag_indices = np.nonzero(lags <= context_lengths[:, None])
        context_ids = stream[positions[token_indices] - lags[lag_indices]]
        word_ids = np.unique(context_ids) if extra_ids is None else np.union1d(context_ids, extra_ids)
        band_indices = np.searchsorted(BAND_MAX_LAGS, lags)[lag_indices]
        column_indices = band_indices * len(word_ids) + np.searchsorted(word_ids, context_ids)
        ones = np.ones(len(token_indices), np.float32)
        shape = (len(positions), BAND_COUNT * len(word_ids))
        return cls(word_ids, sparse.csr_array((ones, (token_indices, column_indices)), shape))


def compute_log_ratios(sr_entries: Array, gamma: float, unigram_probabilities: Array) -> Array:
    """Return r(v, w) as float32, in the shape of `sr_entries`.

    Args:
        sr_entries: Entries of one SR matrix as float32. The last axis is that of the target words w.
        gamma: The discount factor of the matrix.
        unigram_probabilities: u(w) for each of those target words.
    """
    scales = (1 - SMOOTHING) * (1 - gamma) / unigram_probabilities
    ratios: Array = sr_entries * scales.astype(np.float32)
    ratios += SMOOTHING
    return np.log(ratios, out=ratios)


@dataclass(frozen=True)
class ProductOfExperts:
    """The language model that this module's docstring defines.

    Attributes:
        run: The trained run that supplies the SR.
        gammas: The discount factors whose matrices are combined.
        max_lag: The number of preceding tokens that are used.
        weights: Shape (bands, gammas).
    """

    run: Run
    gammas: tuple[float, ...]
    max_lag: int
    weights: Array

    def predict_probabilities(
        self, stream: Array, positions: Array, group_by_word_id: Array, mixture: DiscountedMixture
    ) -> tuple[Array, Array]:
        """Compute the probability of each token, and the total probability of each group of words at its position.

        Each thread processes a subset of the column ranges, so no complete row of the SR is held in memory.

        Args:
            stream: Word ids, starting with `<eos>`.
            positions: The positions of the tokens to predict, in ascending order, shape (tokens,).
            group_by_word_id: A partition of the vocabulary into groups numbered from 0, shape (vocabulary,).
            mixture: A mixture for the same stream and discount factors. It scores the tokens from the same panels, so
                that the SR is read only once.

        Returns:
            The token probabilities, shape (tokens,), and the group probabilities, shape (tokens, groups).
        """
        target_ids = stream[positions]
        mixture_ids = mixture.list_context_ids(positions)
        contexts = ContextCounts.from_stream(stream, positions, self.run.get_word_id(EOS), self.max_lag, mixture_ids)
        token_slices = [slice(start, start + TILE_TOKEN_COUNT) for start in range(0, len(positions), TILE_TOKEN_COUNT)]
        count_blocks = [contexts.counts[token_slice] for token_slice in token_slices]
        unigram_probabilities = get_unigram_probabilities(self.run)
        weights = self.weights.astype(np.float32)
        # Threads write disjoint entries of `target_odds`, because each target word is in exactly one column range.
        target_odds = np.zeros(len(positions))

        def accumulate_strip(panels: list[Panel], strip: slice, group_masses: Array) -> None:
            """Add the unnormalised probabilities of the columns `strip` to `group_masses`, and set `target_odds`."""
            columns = panels[0].columns[strip]
            log_ratios = [
                compute_log_ratios(panel.values[:, strip], panel.gamma, unigram_probabilities[columns]).ravel()
                for panel in panels
            ]
            band_log_odds = (weights @ np.stack(log_ratios)).reshape(-1, len(columns))
            group_ids, group_indices = np.unique(group_by_word_id[columns], return_inverse=True)
            membership = group_indices[:, None] == np.arange(len(group_ids))
            group_priors = membership * unigram_probabilities[columns, None].astype(np.float32)
            for token_slice, counts in zip(token_slices, count_blocks, strict=True):
                odds = counts @ band_log_odds
                np.clip(odds, -MAX_LOG_ODDS, MAX_LOG_ODDS, out=odds)
                np.exp(odds, out=odds)
                group_masses[token_slice, group_ids] += odds @ group_priors
                tile_targets = target_ids[token_slice]
                rows = find_ids_in_range(tile_targets, columns)
                target_odds[token_slice][rows] = odds[rows, tile_targets[rows] - columns.start]

        def sum_group_masses(column_ranges: list[range]) -> Array:
            """Return the unnormalised group probabilities of the words in `column_ranges`, shape (tokens, groups)."""
            group_masses = np.zeros((len(positions), group_by_word_id.max() + 1))
            for columns in column_ranges:
                panels = [Panel.from_run(self.run, gamma, contexts.word_ids, columns) for gamma in self.gammas]
                for panel in panels:
                    mixture.score_panel(panel, positions)
                for start in range(0, len(columns), TILE_COLUMN_COUNT):
                    accumulate_strip(panels, slice(start, start + TILE_COLUMN_COUNT), group_masses)
            return group_masses

        all_ranges = list_column_ranges(self.run)
        thread_count = min(get_cpu_count(), len(all_ranges))
        ranges_by_thread = [all_ranges[thread_index::thread_count] for thread_index in range(thread_count)]
        total_masses = sum(map_threads(sum_group_masses, ranges_by_thread))
        normalizers = np.sum(total_masses, axis=1)
        token_probabilities = target_odds * unigram_probabilities[target_ids] / normalizers
        return token_probabilities, total_masses / normalizers[:, None]
