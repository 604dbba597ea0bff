"""The numba kernels of a self-organising layer. Weights are float32 arrays of shape (nodes, dimensions).

A layer learns from one vector at a time, so its running time is dominated by one pass over the weights per vector.
The update for one input and the match against the next input therefore share a single pass.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float32]

# The co-occurrence match treats any entry that is at most FEATURE_NOISE as zero.
FEATURE_NOISE = np.float32(0.01)
# A weight of at most _MIN_WEIGHT is set to zero. Unused weights decay geometrically, and would otherwise become
# subnormal numbers, on which many processors are slow.
_MIN_WEIGHT = np.float32(1e-15)
_ZERO = np.float32(0)


@njit(cache=True, fastmath=True, inline="always")
def _suppress_noise(value: np.float32) -> np.float32:
    return value if value > FEATURE_NOISE else _ZERO


@njit(cache=True, fastmath=True)
def _update_weights(node_weights: Floats, target: Floats, rate: np.float32) -> None:
    """Move one node's weights towards `target` by the fraction `rate`, in place."""
    for index in range(len(node_weights)):
        new_weight = node_weights[index] + rate * (target[index] - node_weights[index])
        node_weights[index] = new_weight if new_weight > _MIN_WEIGHT else _ZERO


@njit(cache=True, fastmath=True)
def _compute_co_occurrence_match(node_weights: Floats, unit_input: Floats) -> float:
    """Return the cosine between one node's denoised weights and `unit_input`, which is denoised and has length 1."""
    dot_product = _ZERO
    squared_norm = _ZERO
    for index in range(len(node_weights)):
        weight = _suppress_noise(node_weights[index])
        dot_product += weight * unit_input[index]
        squared_norm += weight * weight
    return float(dot_product / np.sqrt(squared_norm)) if squared_norm > 0 else 0.0


@njit(cache=True, fastmath=True)
def _compute_euclidean_match(node_weights: Floats, vector: Floats, dimension_count: int) -> float:
    """Return 1 minus the Euclidean distance, measured as a fraction of the unit cube's diagonal."""
    squared_distance = _ZERO
    for index in range(len(node_weights)):
        squared_distance += (node_weights[index] - vector[index]) * (node_weights[index] - vector[index])
    return float(1 - np.sqrt(squared_distance / dimension_count))


@njit(cache=True)
def _normalize_input(vector: Floats) -> Floats:
    """Return a denoised copy of `vector` with length 1, or zeros if every entry is noise."""
    unit_vector = np.empty_like(vector)
    squared_norm = 0.0
    for index in range(len(vector)):
        unit_vector[index] = _suppress_noise(vector[index])
        squared_norm += unit_vector[index] * unit_vector[index]
    if squared_norm > 0:
        for index in range(len(vector)):
            unit_vector[index] /= np.sqrt(squared_norm)
    return unit_vector


@njit(cache=True)
def run_layer(
    weights: Floats,
    inputs: Floats,
    is_sequence_start: NDArray[np.bool_],
    learning_rates: Floats,
    tau: float,
    carry: float,
    is_recurrent: bool,
    is_euclidean: bool,
) -> tuple[Floats, Floats]:
    """Present input vectors to a layer in order, and update its weights in place.

    Args:
        weights: The weights, of shape (nodes, dimensions). Extra columns of zeros are allowed and have no effect.
        inputs: The input vectors, of shape (steps, features).
        is_sequence_start: Whether the previous output is reset to zero before each step, of shape (steps,). It must
            be true at step 0.
        learning_rates: The rate of node i when node k wins, at index [k, i]. With zero rows, the layer is frozen.
        tau: τ. A node is active if its match exceeds 1 - τ.
        carry: ρ, the fraction of the previous output that is added to the next one.
        is_recurrent: Whether the previous output is appended to each input vector.
        is_euclidean: Whether to use the Euclidean match instead of the co-occurrence match.

    Returns:
        The activation s and the output y, each of shape (steps, nodes).
    """
    node_count, padded_width = weights.shape
    step_count, feature_count = inputs.shape
    dimension_count = feature_count + node_count if is_recurrent else feature_count
    activation = np.zeros((step_count, node_count), np.float32)
    output = np.zeros((step_count, node_count), np.float32)
    current_input = np.zeros(padded_width, np.float32)
    previous_input = np.zeros(padded_width, np.float32)
    previous_output = np.zeros(node_count, np.float32)
    # `pending_rates` holds each node's learning rate for `previous_input`. The weight update is deferred so that it
    # shares one pass over the weights with the matching of the next input.
    pending_rates = np.zeros(node_count, np.float32)
    for step in range(step_count):
        for node in range(node_count):
            previous_output[node] = _ZERO if is_sequence_start[step] else output[step - 1, node]
        current_input, previous_input = previous_input, current_input
        for index in range(dimension_count):
            is_feature = index < feature_count
            current_input[index] = inputs[step, index] if is_feature else previous_output[index - feature_count]
        unit_input = _normalize_input(current_input)
        winner = 0
        best_match = -np.inf
        for node in range(node_count):
            if pending_rates[node] > 0:
                _update_weights(weights[node], previous_input, pending_rates[node])
            if is_euclidean:
                match = _compute_euclidean_match(weights[node], current_input, dimension_count)
            else:
                match = _compute_co_occurrence_match(weights[node], unit_input)
            if match > best_match:
                winner = node
                best_match = match
            activation[step, node] = min(max((match - 1 + tau) / tau, 0.0), 1.0)
            output[step, node] = min(activation[step, node] + carry * previous_output[node], 1.0)
        if len(learning_rates):
            pending_rates = learning_rates[winner]
    for node in range(node_count):
        if pending_rates[node] > 0:
            _update_weights(weights[node], current_input, pending_rates[node])
    return activation, output
