"""A two-component mixture of a word's left and right neighbours: P(l, r) = Σ_s P(s) P(l | s) P(r | s).

If the mixture predicts a word's contexts better than P(l) P(r) does, its two components are candidate senses. The
words of a batch are fitted together by expectation maximisation, on the non-zero cells of their tables of joint counts.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from ...runner.resources import map_threads
from ...store.serialization import Array
from .matrices import scale_rows_to_unit_norm

ITERATION_COUNT = 20
# P(l | s) and P(r | s) are each smoothed with COMPONENT_PSEUDO_COUNT pseudo-tokens, which are distributed according to
# the marginal distributions P(l) and P(r) of the word.
COMPONENT_PSEUDO_COUNT = 10

# A batch has _BATCH_WORD_COUNT words, so that its arrays fit in the CPU cache.
_BATCH_WORD_COUNT = 128


class ContextMixtures(NamedTuple):
    """The result of `fit_context_mixtures`.

    Attributes:
        gains: The leave-one-out gain in log likelihood over P(l) P(r), in nats per token, shape (words,).
        is_second_component: Whether a cell occurs and is more probable under the second component, shape (words,
            groups, groups).
    """

    gains: Array
    is_second_component: Array


def _compute_first_singular_vectors(matrices: Array) -> tuple[Array, Array]:
    """Return the first left and right singular vectors of each matrix M in a stack, each of shape (words, groups).

    After four squarings, M Mᵀ is close to rank 1, so its largest row is parallel to the left vector.
    """
    powers = (matrices @ matrices.mT).astype(np.float32)
    for _ in range(4):
        powers /= np.maximum(np.trace(powers, axis1=1, axis2=2), 1e-30)[:, None, None]
        powers = powers @ powers
    largest_rows = powers.diagonal(axis1=1, axis2=2).argmax(axis=1)
    left_vectors = powers[np.arange(len(powers)), largest_rows]
    right_vectors = np.einsum("wl,wlr->wr", left_vectors, matrices)
    return scale_rows_to_unit_norm(left_vectors), scale_rows_to_unit_norm(right_vectors)


def _compute_correspondence_axis(
    joint_counts: Array, left_totals: Array, right_totals: Array, token_counts: Array
) -> tuple[Array, Array]:
    """Return the coordinates of the left and the right groups on the first axis of a correspondence analysis.

    The first axis maximises the correlation between the left and right neighbours of a word. Both results have shape
    (words, groups).
    """
    left_scales = np.sqrt(left_totals + 2)
    right_scales = np.sqrt(right_totals + 2)
    residuals = joint_counts - left_totals[:, :, None] * right_totals[:, None] / token_counts[:, None, None]
    residuals /= left_scales[:, :, None] * right_scales[:, None]
    left_vectors, right_vectors = _compute_first_singular_vectors(residuals)
    return left_vectors / left_scales, right_vectors / right_scales


def fit_context_mixtures(joint_counts: Array, background: Array) -> ContextMixtures:
    """Fit the mixture to each word's table of counts.

    Args:
        joint_counts: Token counts by word, left group and right group, shape (words, groups, groups).
        background: The distribution of the groups in the whole sample, shape (groups,), which smooths P(l) and P(r).
    """
    batches = [
        joint_counts[start : start + _BATCH_WORD_COUNT] for start in range(0, len(joint_counts), _BATCH_WORD_COUNT)
    ]
    results = map_threads(partial(_fit_batch, background=background), batches)
    return ContextMixtures(*(np.concatenate(arrays) for arrays in zip(*results, strict=True)))


def _fit_batch(joint_counts: Array, background: Array) -> ContextMixtures:
    # The one-dimensional arrays in this function have one entry per non-zero cell of `joint_counts`. The exceptions are
    # `background`, which has one entry per group, and `token_counts` and `gains`, which have one entry per word.
    word_rows, left_groups, right_groups = np.nonzero(joint_counts)
    cell_counts = joint_counts[word_rows, left_groups, right_groups]
    token_counts = joint_counts.sum(axis=(1, 2))
    word_token_counts = token_counts[word_rows]
    left_totals = joint_counts.sum(axis=2)
    right_totals = joint_counts.sum(axis=1)
    marginal_indices = [word_rows * joint_counts.shape[1] + groups for groups in (left_groups, right_groups)]

    def estimate_marginals(excluded_count: int) -> tuple[Array, Array]:
        """Return P(l) and P(r) for each cell, estimated without `excluded_count` of its tokens."""
        denominators = word_token_counts - excluded_count + 1
        left_counts = left_totals[word_rows, left_groups] - excluded_count + background[left_groups]
        right_counts = right_totals[word_rows, right_groups] - excluded_count + background[right_groups]
        return left_counts / denominators, right_counts / denominators

    def estimate_component(responsibilities: Array, marginals: tuple[Array, Array], excluded_count: int) -> Array:
        """Return P(s) P(l | s) P(r | s) for each cell, estimated without `excluded_count` of its tokens."""
        soft_counts = cell_counts * responsibilities
        excluded_counts = excluded_count * responsibilities
        component_sizes = np.bincount(word_rows, soft_counts)[word_rows] - excluded_counts
        probabilities: Array = component_sizes / (word_token_counts - excluded_count)
        for indices, marginal in zip(marginal_indices, marginals, strict=True):
            side_counts = np.bincount(indices, soft_counts)[indices] - excluded_counts
            smoothed_counts = side_counts + COMPONENT_PSEUDO_COUNT * marginal
            probabilities *= smoothed_counts / (component_sizes + COMPONENT_PSEUDO_COUNT)
        return probabilities

    # `responsibilities` holds the posterior probability of the second component for each cell. It is initialised from
    # the sign of the cell's coordinate on the first axis of a correspondence analysis.
    left_axis, right_axis = _compute_correspondence_axis(joint_counts, left_totals, right_totals, token_counts)
    cell_coordinates = left_axis[word_rows, left_groups] + right_axis[word_rows, right_groups]
    responsibilities = np.where(cell_coordinates > 0, 0.9, 0.1)
    marginals = estimate_marginals(0)
    for _ in range(ITERATION_COUNT):
        first_component = estimate_component(1 - responsibilities, marginals, 0)
        second_component = estimate_component(responsibilities, marginals, 0)
        responsibilities = second_component / (first_component + second_component)

    # Compute the leave-one-out likelihood, which evaluates each token under parameters estimated without that token.
    marginals = estimate_marginals(1)
    first_component = estimate_component(1 - responsibilities, marginals, 1)
    second_component = estimate_component(responsibilities, marginals, 1)
    likelihood_ratios = (first_component + second_component) / (marginals[0] * marginals[1])
    gains = np.bincount(word_rows, cell_counts * np.log(likelihood_ratios)) / token_counts
    is_second_component = np.zeros(joint_counts.shape, bool)
    is_second_component[word_rows, left_groups, right_groups] = responsibilities > 0.5
    return ContextMixtures(gains, is_second_component)
