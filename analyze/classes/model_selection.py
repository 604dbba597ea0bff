"""Selection of the number of classes by the penalised likelihood of held-out bigrams."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ...store.serialization import Array
from .agglomeration import Merge, apply_merges
from .matrices import SparseMatrix, build_one_hot, count_classes, densify_matrix, normalize_rows
from .neighbor_counts import append_extra_labels

HELD_OUT_FRACTION = 0.1
# The selection of k subtracts a penalty per class of CLASS_PENALTY times the largest gain in held-out log likelihood.
# Without a penalty, the likelihood keeps increasing up to hundreds of classes.
CLASS_PENALTY = 1 / 64


def split_bigrams(bigram_counts: SparseMatrix, rng: np.random.Generator) -> tuple[SparseMatrix, SparseMatrix]:
    """Hold out each occurrence of a bigram with probability HELD_OUT_FRACTION.

    Args:
        bigram_counts: Integer counts, shape (core words + 2, core words + 2).
        rng: The generator for the split.

    Returns:
        The training counts and the held-out counts, which sum to `bigram_counts`.
    """
    held_out_counts = bigram_counts.copy()
    held_out_counts.data = rng.binomial(bigram_counts.data, HELD_OUT_FRACTION)
    return bigram_counts - held_out_counts, held_out_counts


def _sum_bigrams_by_class(bigram_counts: Array | SparseMatrix, labels: Array) -> Array:
    """Return the class bigram counts, shape (classes + 2, classes + 2)."""
    membership = build_one_hot(append_extra_labels(labels)).astype(float)
    return densify_matrix(membership.T @ bigram_counts @ membership)


def compute_held_out_gain(training_counts: SparseMatrix, held_out_counts: SparseMatrix, labels: Array) -> float:
    """Return the bits per held-out token that a class bigram model saves over a unigram model.

    The model is P(w' | w) = P(c' | c) P(w' | c'), so the saving is the mean of log₂(P(c' | c) / P(c')).

    Args:
        training_counts: The bigram counts from which the model is estimated, shape (items + 2, items + 2).
        held_out_counts: The bigram counts on which it is evaluated, with the same shape.
        labels: The class of each item (a word or a fine class), shape (items,).
    """
    training_class_counts = _sum_bigrams_by_class(training_counts, labels)
    held_out_class_counts = _sum_bigrams_by_class(held_out_counts, labels)
    unigram_probabilities = normalize_rows(training_class_counts.sum(axis=0)[None] + 0.5)
    bigram_probabilities = normalize_rows(training_class_counts + count_classes(labels) * unigram_probabilities)
    saved_bits = (held_out_class_counts * np.log2(bigram_probabilities / unigram_probabilities)).sum()
    return float(saved_bits / max(held_out_class_counts.sum(), 1))


def build_likelihood_curve(
    training_counts: SparseMatrix, held_out_counts: SparseMatrix, fine_labels: Array, merges: Sequence[Merge]
) -> pl.DataFrame:
    """Evaluate every cut of the merge tree, and select the best cut with at least two classes.

    Args:
        training_counts: The training bigram counts, shape (core words + 2, core words + 2).
        held_out_counts: The held-out bigram counts, with the same shape.
        fine_labels: The fine class of each core word, shape (core words,).
        merges: The merges of the fine classes.

    Returns:
        One row for each `k` from 1, with the `gain` over one class in bits per token, that gain `net` of the penalty,
        and whether this k is `chosen`.
    """
    ks = np.arange(1, len(merges) + 2)
    fine_training_counts = _sum_bigrams_by_class(training_counts, fine_labels)
    fine_held_out_counts = _sum_bigrams_by_class(held_out_counts, fine_labels)
    saved_bits = np.array(
        [
            compute_held_out_gain(fine_training_counts, fine_held_out_counts, apply_merges(merges, k))
            for k in ks.tolist()
        ]
    )
    gains = saved_bits - saved_bits[0]
    net_gains = gains - CLASS_PENALTY * gains.max() * (ks - 1)
    selected_k = 2 + int(net_gains[1:].argmax()) if merges else 1
    return pl.DataFrame({"k": ks, "gain": gains, "net": net_gains, "chosen": ks == selected_k})
