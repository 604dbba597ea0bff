"""Hebbian associations between the nodes of the top layer, and the activation flow that predicts the next step."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .kernels import Floats
from .layer import Layer

# ACTIVATION_NOISE, LEARNING_RATE, MIN_WEIGHT_DISTANCE and PASS_COUNT are from the paper's Appendix 2. A node whose
# activation is at most ACTIVATION_NOISE forms no association, receives no tag and predicts nothing.
ACTIVATION_NOISE = 0.1
LEARNING_RATE = 0.1 * 0.01
MIN_WEIGHT_DISTANCE = 0.2
PASS_COUNT = 20


class _HebbianUpdate(NamedTuple):
    """The increments to the outgoing weights of `source_nodes` at one step, of shape (source nodes, nodes)."""

    source_nodes: np.ndarray
    increments: Floats


def learn_associations(layer: Layer, activations: Sequence[Floats], *, rng: np.random.Generator) -> Floats:
    """Learn which nodes become active one step after each node, in PASS_COUNT passes over the sentences.

    Args:
        layer: The trained top layer. Only nodes whose weights differ by more than MIN_WEIGHT_DISTANCE are associated.
        activations: The layer's activation s for each training sentence, each of shape (steps, nodes).
        rng: The generator that shuffles the sentences in each pass.

    Returns:
        The matrix a of shape (nodes, nodes), in which a[i, j] is the weight from node j to node i.
    """
    can_associate = layer.compute_weight_distances() > MIN_WEIGHT_DISTANCE
    updates_by_sentence = [_compute_updates(activation, can_associate) for activation in activations]
    # `outgoing_weights` is the transpose of the returned matrix, so that a node's outgoing weights are one contiguous
    # row.
    outgoing_weights = np.zeros(can_associate.shape, np.float32)
    for _ in range(PASS_COUNT):
        for sentence_index in rng.permutation(len(updates_by_sentence)):
            for source_nodes, increments in updates_by_sentence[sentence_index]:
                rows = outgoing_weights[source_nodes] + increments
                outgoing_weights[source_nodes] = rows / np.maximum(rows.sum(axis=1, keepdims=True), 1)
    return np.ascontiguousarray(outgoing_weights.T)


def _compute_updates(activation: Floats, can_associate: np.ndarray) -> list[_HebbianUpdate]:
    """Return the Hebbian update for each pair of consecutive steps of one sentence."""
    updates = []
    for previous_map, current_map in pairwise(np.where(activation > ACTIVATION_NOISE, activation, 0)):
        source_nodes = np.flatnonzero(previous_map)
        increments = LEARNING_RATE * np.outer(previous_map[source_nodes], current_map) * can_associate[source_nodes]
        updates.append(_HebbianUpdate(source_nodes, increments))
    return updates


def compute_flow(associations: Floats, activation: Floats) -> Floats:
    """Return the flow fᵢ = min(1, Σⱼ aᵢⱼ sⱼ) at each step, of shape (steps, nodes).

    Args:
        associations: The matrix a from `learn_associations`, of shape (nodes, nodes).
        activation: The top layer's activation s, of shape (steps, nodes).
    """
    return np.asarray(np.minimum(activation @ associations.T, 1), np.float32)
