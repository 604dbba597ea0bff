"""The positions of the clusters in the page's transition graph."""

import numpy as np
from scipy.spatial.distance import cdist

from ...store.serialization import Array

ITERATION_COUNT = 50
# The first step of each node is INITIAL_STEP_FRACTION of the layout's extent. Later steps decrease linearly.
INITIAL_STEP_FRACTION = 0.1
# Distances and forces are raised to at least MIN_MAGNITUDE before they are used as divisors.
MIN_MAGNITUDE = 0.01


def compute_graph_layout(node_count: int, sources: Array, targets: Array) -> Array:
    """Return the x and y of each node from 0 to 1, shape (2, nodes), with connected nodes close together.

    The spring layout's coordinates are replaced by their ranks, which gives each node a separate row for its label.

    Args:
        node_count: The number of nodes.
        sources: The first node of each edge, shape (edges,). The direction of an edge is ignored.
        targets: The second node of each edge, shape (edges,).
    """
    adjacency = np.zeros((node_count, node_count))
    adjacency[sources, targets] = 1
    adjacency[targets, sources] = 1
    ranks = _compute_spring_layout(adjacency).argsort(axis=0).argsort(axis=0)
    coordinates: Array = (ranks.T / max(node_count - 1, 1)).round(4)
    return coordinates


def _compute_spring_layout(adjacency: Array) -> Array:
    """Return the Fruchterman-Reingold positions of the nodes, shape (nodes, 2).

    The method and the random start are those of `networkx.spring_layout`, which takes several times as long.
    """
    node_count = len(adjacency)
    positions = np.random.RandomState(0).rand(node_count, 2)
    initial_step = INITIAL_STEP_FRACTION * np.ptp(positions, axis=0).max()
    attractions = adjacency * np.sqrt(node_count)
    for iteration in range(ITERATION_COUNT):
        squared_distances = np.maximum(cdist(positions, positions, "sqeuclidean"), MIN_MAGNITUDE**2)
        # Node j pushes node i by weights[i, j] * (positions[i] - positions[j]).
        weights = 1 / node_count / squared_distances - attractions * np.sqrt(squared_distances)
        np.fill_diagonal(weights, 0)
        forces = weights.sum(axis=1, keepdims=True) * positions - weights @ positions
        magnitudes = np.maximum(np.linalg.norm(forces, axis=1, keepdims=True), MIN_MAGNITUDE)
        step = initial_step * (1 - iteration / (ITERATION_COUNT + 1))
        positions += step * forces / magnitudes
    return positions
