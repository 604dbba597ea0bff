"""A self-organising map whose nodes lie on a torus."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from .kernels import Floats, run_layer
from .settings import LayerSettings

# Passing _NO_LEARNING_RATES, which has no rows, as `learning_rates` makes `run_layer` leave the weights unchanged.
_NO_LEARNING_RATES = np.zeros((0, 0), np.float32)
# Each row of weights is padded to a multiple of _ROW_ALIGNMENT, because the vectorised kernels process _ROW_ALIGNMENT
# weights at a time and any remainder in a scalar loop.
_ROW_ALIGNMENT = 32


@cache
def compute_torus_distances(size: int) -> Floats:
    """Return the Euclidean distances between the nodes of a grid whose edges wrap around, of shape (nodes, nodes).

    Args:
        size: The side length of the square grid.
    """
    offsets = np.abs(np.subtract.outer(np.arange(size), np.arange(size)))
    wrapped_offsets = np.minimum(offsets, size - offsets).astype(np.float32)
    distances: Floats = np.hypot(wrapped_offsets[:, None, :, None], wrapped_offsets[None, :, None, :])
    return distances.reshape(size * size, size * size)


def compute_neighborhood(size: int, radius: int) -> Floats:
    """Return the neighbourhood function h[k, i] = max(0, 1 - d(i, k) / σ), of shape (nodes, nodes).

    Args:
        size: The side length of the square grid, on which d is the distance between node i and the winner k.
        radius: σ. At σ = 0, only the winner has a non-zero value.
    """
    # `max(radius, 1)` avoids a division by zero. Distinct nodes are at least 1 apart, so σ = 1 gives the same result as
    # σ = 0.
    return np.maximum(np.float32(0), 1 - compute_torus_distances(size) / np.float32(max(radius, 1)))


@dataclass(frozen=True)
class Layer:
    """A trained layer.

    Attributes:
        settings: The layer's settings.
        weights: The weights, of shape (nodes, dimensions). In a recurrent layer, the last `nodes` dimensions are
            those of the previous output.
    """

    settings: LayerSettings
    weights: Floats

    def compute_response(self, sequence: Floats) -> tuple[Floats, Floats]:
        """Return the activation s and the output y, each of shape (steps, nodes), without changing the weights.

        Args:
            sequence: The input vectors, of shape (steps, features).

        Raises:
            ValueError: If `sequence` has another number of features than the layer was trained on.
        """
        # The shape is validated here because `run_layer` is compiled without bounds checks.
        feature_count = self.weights.shape[1] - self.settings.recurrent_input_count
        if sequence.ndim != 2 or sequence.shape[1] != feature_count:
            raise ValueError(f"sequence has shape {sequence.shape}, but the layer requires (steps, {feature_count}).")
        return _run_sequences(self.settings, self.weights, [sequence], _NO_LEARNING_RATES)

    def compute_neighbor_distances(self, *, radius: int = 3) -> Floats:
        """Return each node's mean weight distance to its neighbours, which is the paper's similarity map.

        Args:
            radius: The maximum grid distance of a neighbour.
        """
        is_neighbor = compute_torus_distances(self.settings.size) <= radius
        np.fill_diagonal(is_neighbor, False)
        mean_distances: Floats = self.compute_weight_distances().mean(axis=1, where=is_neighbor)
        return mean_distances

    def compute_weight_distances(self) -> Floats:
        """Return ‖wᵢ - wⱼ‖ for the weight vectors of every pair of nodes, of shape (nodes, nodes)."""
        weights = self.weights.astype(np.float64)
        dot_products = weights @ weights.T
        squared_norms = np.diag(dot_products)
        squared_distances = squared_norms[:, None] + squared_norms - 2 * dot_products
        distances: Floats = np.sqrt(np.maximum(squared_distances, 0)).astype(np.float32)
        return distances


def train_layer(settings: LayerSettings, sequences: Sequence[Floats], *, rng: np.random.Generator) -> Layer:
    """Train a layer from random weights, with one pass over the sequences at each radius σ from `size` down to 0.

    Args:
        settings: The layer's settings.
        sequences: The training sequences, each of shape (steps, features).
        rng: The generator that initialises the weights and shuffles the sequences in each pass.
    """
    dimension_count = sequences[0].shape[1] + settings.recurrent_input_count
    padding = ((0, 0), (0, -dimension_count % _ROW_ALIGNMENT))
    weights = np.pad(rng.random((settings.node_count, dimension_count), np.float32), padding)
    for radius in range(settings.size, -1, -1):
        learning_rates = np.float32(settings.learning_rate) * compute_neighborhood(settings.size, radius)
        shuffled_sequences = [sequences[index] for index in rng.permutation(len(sequences))]
        _run_sequences(settings, weights, shuffled_sequences, learning_rates)
    return Layer(settings, weights[:, :dimension_count].copy())


def _run_sequences(
    settings: LayerSettings, weights: Floats, sequences: Sequence[Floats], learning_rates: Floats
) -> tuple[Floats, Floats]:
    """Call `run_layer` on the concatenated sequences, with the output reset at the start of each."""
    inputs = np.ascontiguousarray(np.concatenate(sequences), np.float32)
    is_sequence_start = np.concatenate([np.arange(len(sequence)) == 0 for sequence in sequences])
    return run_layer(
        weights,
        inputs,
        is_sequence_start,
        learning_rates,
        float(settings.tau),
        float(settings.carry),
        settings.recurrent,
        settings.match == "euclidean",
    )
