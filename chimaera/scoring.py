"""The paper's measures, and sentence acceptance. The network is trained without the class labels that they use."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components
from sklearn.metrics.pairwise import cosine_similarity

from .association import ACTIVATION_NOISE
from .grammar import GeneratedSentence
from .kernels import Floats

# The predicted probability of a grammatical symbol counts as correct if it is within PROBABILITY_TOLERANCE of the true
# probability. The paper calls this tolerance the "buffer".
PROBABILITY_TOLERANCE = 0.1
MIN_SIMILAR_MAP_COSINE = 0.9


def tag_nodes(activation: Floats, step_symbols: Sequence[str], symbols: Sequence[str]) -> np.ndarray:
    """Return whether each symbol ever activated each node above ACTIVATION_NOISE, of shape (nodes, symbols).

    Args:
        activation: The top layer's activation at every training step, of shape (steps, nodes).
        step_symbols: The symbol at each step.
        symbols: All symbols of the grammar, in the order of the result's columns.
    """
    tags: np.ndarray = (activation > ACTIVATION_NOISE).T @ np.equal.outer(np.array(step_symbols), np.array(symbols))
    return tags


def find_predicted_nodes(flow: Floats) -> np.ndarray:
    """Return a mask of the nodes whose flow exceeds ACTIVATION_NOISE times the maximum flow at that step.

    Args:
        flow: The top layer's flow, of shape (steps, nodes).
    """
    is_predicted: np.ndarray = flow > ACTIVATION_NOISE * flow.max(axis=1, keepdims=True)
    return is_predicted


def compute_predicted_probabilities(flow: Floats, tags: np.ndarray) -> np.ndarray:
    """Return each symbol's fraction of the predicted nodes' tags.

    Args:
        flow: The top layer's flow, of shape (steps, nodes).
        tags: The result of `tag_nodes`, of shape (nodes, symbols).

    Returns:
        The probabilities p, of shape (steps, symbols). A step without a prediction has a row of zeros.
    """
    tag_counts = find_predicted_nodes(flow).astype(np.float64) @ tags
    probabilities: np.ndarray = tag_counts / np.maximum(tag_counts.sum(axis=1, keepdims=True), 1)
    return probabilities


def compute_prediction_error(predicted_probabilities: np.ndarray, true_probabilities: np.ndarray) -> np.ndarray:
    """Return the grammatical prediction error, GPE = 1 - hits / (hits + false alarms + misses), at each step.

    Args:
        predicted_probabilities: The network's probabilities p, of shape (steps, symbols) or (symbols,).
        true_probabilities: The grammar's probabilities q, of the same shape.
    """
    capped_probabilities = np.minimum(predicted_probabilities, true_probabilities + PROBABILITY_TOLERANCE)
    hits = np.where(true_probabilities > 0, capped_probabilities, 0).sum(axis=-1)
    misses = np.maximum(true_probabilities - PROBABILITY_TOLERANCE - predicted_probabilities, 0).sum(axis=-1)
    # In the denominator, 1 replaces hits + false alarms, because their sum is the total predicted probability.
    error: np.ndarray = np.maximum(1 - hits / (1 + misses), 0)
    return error


def is_accepted(activation: Floats, flow: Floats) -> bool:
    """Return whether, at every step after the first, the most active node exceeds ACTIVATION_NOISE and was predicted.

    Args:
        activation: The top layer's activation for one sentence, of shape (steps, nodes).
        flow: Its flow, of the same shape.
    """
    next_activation = activation[1:]
    steps = np.arange(len(next_activation))
    winners = next_activation.argmax(axis=1)
    is_active = next_activation[steps, winners] > ACTIVATION_NOISE
    return bool(np.all(is_active & find_predicted_nodes(flow)[steps, winners]))


def predict_by_lookup(
    cluster_by_word: Mapping[str, int],
    training_sentences: Sequence[GeneratedSentence],
    sentences: Sequence[GeneratedSentence],
) -> list[bool]:
    """Return whether the baseline accepts each sentence, which it does if a training sentence has the same pattern.

    Args:
        cluster_by_word: The cluster of each word. A sentence's pattern is its sequence of clusters and markers.
        training_sentences: The sentences whose patterns are accepted.
        sentences: The sentences to judge.
    """

    def get_cluster_pattern(sentence: GeneratedSentence) -> tuple[int | str, ...]:
        return tuple(cluster_by_word.get(word, word) for word in sentence.words)

    training_patterns = set(map(get_cluster_pattern, training_sentences))
    return [get_cluster_pattern(sentence) in training_patterns for sentence in sentences]


def compute_abstraction_percentages(activations: Floats) -> np.ndarray:
    """Return 100 · (1 - Σ|a - b| / Σ(a + b)) for the maps a and b of each pair of sentences at each step.

    Args:
        activations: The top layer's activation for sentences of one template, of shape (sentences, steps, nodes).

    Returns:
        The percentages, of shape (pairs * steps,).
    """
    percentages = [np.zeros(0)]
    for index, activation in enumerate(activations[:-1]):
        later_activations = activations[index + 1 :]
        # The numerator uses the identity a + b - |a - b| = 2 min(a, b), with which two all-zero maps score 0.
        overlap = 2 * np.minimum(activation, later_activations).sum(axis=2, dtype=np.float64)
        total = (activation + later_activations).sum(axis=2, dtype=np.float64)
        percentages.append(np.minimum(100 * overlap / np.maximum(total, 1e-30), 100).ravel())
    return np.concatenate(percentages)


def group_similar_maps(maps: Floats) -> np.ndarray:
    """Return each map's connected component in the graph that links cosines above MIN_SIMILAR_MAP_COSINE.

    Args:
        maps: One activation map per word, of shape (words, nodes).
    """
    groups: np.ndarray = connected_components(cosine_similarity(maps) > MIN_SIMILAR_MAP_COSINE, directed=False)[1]
    return groups
