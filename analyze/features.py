"""The vectors that are clustered: each word's successor and predecessor distributions, after a transform."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..store.errors import InputError
from ..store.run import Run
from ..store.serialization import Array
from ..train.counts.smoothed.low_rank import LowRankMatrix
from .pca import RowReader

# Probabilities are clipped to at least MIN_PROBABILITY, because the `exact` learner gives some successors a probability
# of 0, whose logit would be infinite.
MIN_PROBABILITY = np.float32(1e-12)
# `analyze.rows=auto` selects the low-rank part below MAX_LOW_RANK_TOKEN_COUNT training tokens. In so little text, most
# of a word's observed successors occur once, and their cube roots would dominate its features.
MAX_LOW_RANK_TOKEN_COUNT = 20_000_000

_PREDECESSOR_FLAGS_BY_SIDES = {"successors": [False], "predecessors": [True], "both": [False, True]}


def _compute_cube_roots(values: Array) -> Array:
    """Return exp(log(values) / 3), which is three times as fast as `np.cbrt` on a processor without AVX-512."""
    with np.errstate(divide="ignore"):
        roots: Array = np.log(values)
    roots /= 3
    np.exp(roots, out=roots)
    return roots


@dataclass(frozen=True)
class ContextDistribution:
    """The successor distributions, or the predecessor distributions, of some words.

    Attributes:
        rows: The distributions, shape (words, vocabulary). Each row sums to 1.
        log_normalizer: The log of each row's softmax denominator, shape (words,), from which logits are recovered.
    """

    rows: Array
    log_normalizer: Array

    def transform_rows(self, transform: str) -> Array:
        """Return the transformed rows, shape (words, vocabulary).

        Args:
            transform: "hellinger", "cube_root", "logits", or "probability" for `rows` itself.
        """
        features = self.rows
        if transform == "hellinger":
            features = np.sqrt(self.rows)
        elif transform == "cube_root":
            # Scale each row of cube roots to unit length. The square roots of a distribution already have unit length.
            features = _compute_cube_roots(self.rows)
            features /= np.maximum(np.sqrt(np.vecdot(features, features)), MIN_PROBABILITY)[:, None]
        elif transform == "logits":
            features = np.log(np.maximum(self.rows, MIN_PROBABILITY)) + self.log_normalizer[:, None]
        return features


# A DistributionReader returns the distributions of the words with the given ids.
type DistributionReader = Callable[[Array], ContextDistribution]


def _normalize_predecessor_rows(rows: Array) -> ContextDistribution:
    """Scale `rows` in place to sum to 1, because Bayes' rule determines each row only up to a constant factor."""
    rows /= np.maximum(rows.sum(axis=1, keepdims=True, dtype=np.float64), MIN_PROBABILITY).astype(np.float32)
    # No network produced logits for the rows, so `log_normalizer` is 0.
    return ContextDistribution(rows, np.zeros(len(rows), np.float32))


def read_distribution(run: Run, word_ids: Array, gamma: float, *, predecessors: bool) -> ContextDistribution:
    """Read the distributions of some words from the store.

    Args:
        run: A trained run.
        word_ids: Ids in the run's vocabulary, shape (words,).
        gamma: One of the run's discount factors.
        predecessors: Whether to read predecessors instead of successors. If they were not trained, they are derived
            from the columns of the SR by Bayes' rule.
    """
    if predecessors and not run.has_predecessors:
        return _normalize_predecessor_rows(run.compute_predecessor_rows(word_ids, gamma))
    rows = run.get_chunk_reader(gamma, predecessors=predecessors).read_submatrix(word_ids, slice(None))
    rows *= np.float32(1 - gamma)
    return ContextDistribution(rows, run.read_log_normalizers(gamma, predecessors=predecessors)[word_ids])


def create_stored_readers(run: Run, gamma: float, sides: str) -> list[DistributionReader]:
    """Return one reader of the store for each side, with the successors first.

    Args:
        run: A trained run.
        gamma: One of the run's discount factors.
        sides: "successors", "predecessors" or "both".
    """
    return [
        partial(read_distribution, run, gamma=gamma, predecessors=predecessors)
        for predecessors in _PREDECESSOR_FLAGS_BY_SIDES[sides]
    ]


def uses_low_rank_rows(run: Run, rows: str) -> bool:
    """Return whether the setting `analyze.rows` selects the low-rank part of a run's SRs.

    Args:
        run: A trained run.
        rows: The value of `analyze.rows`.

    Raises:
        InputError: `rows` is "low_rank", but the run's learner has no low-rank part.
    """
    learner = run.train_manifest.settings["learner"]
    if rows == "auto":
        return learner == "smoothed" and run.corpus.get_stream_length() < MAX_LOW_RANK_TOKEN_COUNT
    if rows == "low_rank" and learner != "smoothed":
        raise InputError(
            f"analyze.rows=low_rank needs train.learner=smoothed, but the run has train.learner={learner}. "
            "Set analyze.rows=stored."
        )
    return rows == "low_rank"


def _compute_low_rank_rows(matrix: LowRankMatrix, word_ids: Array) -> ContextDistribution:
    return ContextDistribution(matrix.compute_rows(word_ids), np.zeros(len(word_ids), np.float32))


def _compute_low_rank_predecessors(matrix: LowRankMatrix, word_counts: Array, word_ids: Array) -> ContextDistribution:
    rows = matrix.compute_columns(word_ids)
    rows *= word_counts.astype(np.float32)
    return _normalize_predecessor_rows(rows)


def _create_low_rank_readers(run: Run, gamma: float, sides: str) -> list[DistributionReader]:
    """Return one reader of the SR's low-rank part for each side, with the successors first."""
    readers: list[DistributionReader] = []
    for predecessors in _PREDECESSOR_FLAGS_BY_SIDES[sides]:
        matrix = LowRankMatrix.from_run(run, gamma, predecessors=predecessors and run.has_predecessors)
        if predecessors and not run.has_predecessors:
            readers.append(partial(_compute_low_rank_predecessors, matrix, run.word_counts))
        else:
            readers.append(partial(_compute_low_rank_rows, matrix))
    return readers


def create_distribution_readers(run: Run, gamma: float, sides: str, rows: str) -> list[DistributionReader]:
    """Return one reader for each side, with the successors first, of the stored rows or of their low-rank part.

    Args:
        run: A trained run.
        gamma: One of the run's discount factors.
        sides: "successors", "predecessors" or "both".
        rows: The value of `analyze.rows`.
    """
    if uses_low_rank_rows(run, rows):
        return _create_low_rank_readers(run, gamma, sides)
    return create_stored_readers(run, gamma, sides)


def create_untrained_reader(run: Run) -> DistributionReader:
    """Return a reader of the successors that the paper's network predicts for the first γ before any training.

    Args:
        run: A trained run, whose train settings define the network and the seed of its initial weights.
    """
    import torch

    from ..train.neural.network import SuccessorNetwork
    from ..train.stage import TRAIN

    train_settings = TRAIN.build_settings(run.train_manifest.settings)
    network = SuccessorNetwork(len(run.words), train_settings).requires_grad_(False)

    def predict_distribution(word_ids: Array) -> ContextDistribution:
        trunk_output = network.compute_trunk_output(torch.from_numpy(word_ids))
        rows, log_normalizer = next(network.iter_row_blocks(trunk_output, 0, block_size=len(word_ids)))
        return ContextDistribution(rows, log_normalizer)

    return predict_distribution


def create_feature_reader(readers: Sequence[DistributionReader], word_ids: Array, transform: str) -> RowReader:
    """Return a reader of feature rows for PCA, in which the transformed sides are concatenated.

    Args:
        readers: One reader for each side.
        word_ids: The word id of each row, shape (rows,).
        transform: The argument for `ContextDistribution.transform_rows`.
    """

    def read_features(row_indices: Array) -> Array:
        blocks = [reader(word_ids[row_indices]).transform_rows(transform) for reader in readers]
        return np.hstack(blocks) if len(blocks) > 1 else blocks[0]

    return read_features
