"""Token probabilities at each discount factor: a weighted mean of the SR rows of the preceding words."""

import itertools
import math

import numpy as np

from ...runner.resources import map_threads
from ...store.progress import Reporter
from ...store.run import Run
from ...store.serialization import Array
from ...store.word_types import EOS
from .panels import Panel, find_ids_in_range, list_column_ranges

# If `context_length` is None, the maximum lag is the lowest k for which γ^k is at most MIN_LAG_WEIGHT.
MIN_LAG_WEIGHT = 1e-3
# Each thread holds one panel, which takes 4 kB for each context word.
MAX_THREAD_COUNT = 8


class DiscountedMixture:
    """Computes p(s[t]) = Σ γ^(k-1) m(s[t-k], s[t]) / Σ γ^(k-1) for positions t of the stream s.

    m is the SR with its rows scaled to sum to 1, and the sums run over the lags k back to the preceding `<eos>`.

    Args:
        run: A trained run.
        stream: Word ids, starting with `<eos>`, shape (positions,).
        gammas: Discount factors of the run.
        context_length: The maximum lag, or None to derive it from `MIN_LAG_WEIGHT`.

    Attributes:
        probabilities: An array of shape (positions,) for each γ. It is 0 at the positions that have not been scored.
    """

    def __init__(self, run: Run, stream: Array, gammas: tuple[float, ...], context_length: int | None) -> None:
        self._run = run
        self._stream = stream
        sequence_starts = np.flatnonzero(stream == run.get_word_id(EOS))
        sequence_lengths = np.diff(sequence_starts, append=len(stream))
        self._preceding_counts = np.arange(len(stream)) - np.repeat(sequence_starts, sequence_lengths)
        longest_context = int(self._preceding_counts.max())
        self._max_lags = {gamma: min(_compute_max_lag(gamma, context_length), longest_context) for gamma in gammas}
        self.probabilities = {gamma: np.zeros(len(stream)) for gamma in gammas}

    def list_context_ids(self, positions: Array) -> Array:
        """Return the rows that a panel needs to score some tokens, in ascending order.

        Args:
            positions: The positions of the tokens, in ascending order.
        """
        start = max(positions[0] - max(self._max_lags.values()), 0)
        return np.unique(self._stream[start : positions[-1]])

    def score_panel(self, panel: Panel, positions: Array) -> None:
        """Fill in the `probabilities` of the tokens whose words are columns of a panel.

        Several threads may call this method with different panels, because they then write disjoint entries.

        Args:
            panel: A panel whose rows include those of `list_context_ids`.
            positions: The positions of the tokens to score. Tokens outside the panel's columns are skipped.
        """
        positions = positions[find_ids_in_range(self._stream[positions], panel.columns)]
        column_indices = self._stream[positions] - panel.columns.start
        preceding_counts = self._preceding_counts[positions]
        row_offsets = np.zeros(len(self._run.words), np.intp)
        row_offsets[panel.context_ids] = np.arange(len(panel.context_ids)) * len(panel.columns)

        lag_weights = panel.gamma ** np.arange(self._max_lags[panel.gamma], dtype=np.float64)
        weighted_sums = np.zeros(len(positions))
        for lag, weight in enumerate(lag_weights, 1):
            entries = panel.values.take(row_offsets.take(self._stream.take(positions - lag)) + column_indices)
            np.add(weighted_sums, weight * entries, out=weighted_sums, where=preceding_counts >= lag)
        weight_sums = np.cumsum(lag_weights)[np.minimum(preceding_counts, len(lag_weights)) - 1]
        self.probabilities[panel.gamma][positions] = (1 - panel.gamma) * weighted_sums / weight_sums

    def score_tokens(self, positions: Array, reporter: Reporter) -> None:
        """Read the panels that some tokens need, and fill in their `probabilities`.

        Args:
            positions: The positions of the tokens, in ascending order.
            reporter: Receives progress updates.
        """
        context_ids = self.list_context_ids(positions)
        target_ids = np.unique(self._stream[positions])
        ranges = [columns for columns in list_column_ranges(self._run) if len(find_ids_in_range(target_ids, columns))]

        def read_and_score_panel(panel_key: tuple[range, float]) -> None:
            columns, gamma = panel_key
            self.score_panel(Panel.from_run(self._run, gamma, context_ids, columns), positions)

        panel_keys = itertools.product(ranges, self.probabilities)
        map_threads(read_and_score_panel, panel_keys, max_threads=MAX_THREAD_COUNT, label="Scoring", reporter=reporter)


def _compute_max_lag(gamma: float, context_length: int | None) -> int:
    if gamma == 0:
        return 1
    return context_length or math.ceil(math.log(MIN_LAG_WEIGHT) / math.log(gamma))
