"""The compiled layer and the associations, compared with reference implementations that loop over the nodes."""

import itertools
import math

import numpy as np
import pytest

from srlex.chimaera.association import compute_flow, learn_associations
from srlex.chimaera.layer import Layer, compute_neighborhood, train_layer
from srlex.chimaera.network import Response
from srlex.chimaera.settings import LayerSettings


def compute_reference_match(vector, node_weights, match_name):
    if match_name == "euclidean":
        return 1 - math.dist(vector, node_weights) / math.sqrt(len(vector))
    vector = np.where(vector > 0.01, vector, 0)
    node_weights = np.where(node_weights > 0.01, node_weights, 0)
    if not vector.any() or not node_weights.any():
        return 0.0
    return vector @ node_weights / (np.linalg.norm(vector) * np.linalg.norm(node_weights))


def compute_reference_distance(node, other_node, size):
    coordinate_pairs = zip(divmod(node, size), divmod(other_node, size), strict=True)
    offsets = [abs(first - second) for first, second in coordinate_pairs]
    return math.hypot(*(min(offset, size - offset) for offset in offsets))


def run_reference_layer(weights, sequence, settings, radius=None):
    """Return the activations and outputs for `sequence`. If `radius` is given, update `weights` in place."""
    output = np.zeros(len(weights))
    activations = []
    outputs = []
    for features in sequence:
        vector = np.concatenate([features, output]) if settings.recurrent else features
        matches = np.array([compute_reference_match(vector, node_weights, settings.match) for node_weights in weights])
        activation = np.clip((matches - 1 + settings.tau) / settings.tau, 0, 1)
        output = np.minimum(1, activation + settings.carry * output)
        if radius is not None:
            for node in range(len(weights)):
                distance = compute_reference_distance(node, matches.argmax(), settings.size)
                neighborhood = max(0, 1 - distance / radius) if radius else float(distance == 0)
                weights[node] += settings.learning_rate * neighborhood * (vector - weights[node])
        activations.append(activation)
        outputs.append(output)
    return activations, outputs


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tau": 0.3, "learning_rate": 0.4},
        {"tau": 0.5, "recurrent": True, "carry": 0.25},
        {"tau": 0.6, "match": "euclidean"},
        {"match": "euclidean", "recurrent": True, "carry": 0.5, "learning_rate": 0.3},
    ],
)
def test_layer_matches_reference_implementation(options):
    settings = LayerSettings(size=4, **options)
    data_rng = np.random.default_rng(1)
    # Raising to the fourth power puts about a third of the entries below FEATURE_NOISE.
    sequences = [data_rng.random((step_count, 9), np.float32) ** 4 for step_count in (3, 1, 5)]
    layer = train_layer(settings, sequences, rng=np.random.default_rng(2))

    rng = np.random.default_rng(2)
    expected_weights = rng.random((16, 9 + 16 * settings.recurrent), np.float32).astype(float)
    for radius in (4, 3, 2, 1, 0):
        for index in rng.permutation(3):
            run_reference_layer(expected_weights, sequences[index], settings, radius)
    np.testing.assert_allclose(layer.weights, expected_weights, atol=1e-4)

    trained_weights = layer.weights.copy()
    expected_response = run_reference_layer(expected_weights, sequences[2], settings)
    np.testing.assert_allclose(layer.compute_response(sequences[2]), expected_response, atol=1e-4)
    np.testing.assert_array_equal(layer.weights, trained_weights)


@pytest.mark.parametrize(("match", "expected_winner"), [("co-occurrence", 0), ("euclidean", 1)])
def test_layer_match_reproduces_paper_table_1(match, expected_winner):
    weights = np.float32([[0, 0.9], [0.1, 0], [1, 1], [1, 0]])
    activation, _ = Layer(LayerSettings(size=2, match=match), weights).compute_response(np.float32([[0, 0.1]]))
    assert activation[0, :2].argmax() == expected_winner


def test_layer_is_inactive_for_input_below_noise_threshold():
    layer = Layer(LayerSettings(size=2), np.ones((4, 2), np.float32))
    activation, _ = layer.compute_response(np.float32([[0, 0], [0.01, 0.005]]))
    assert not activation.any()


def test_layer_rejects_input_with_wrong_feature_count():
    layer = Layer(LayerSettings(size=2), np.ones((4, 2), np.float32))
    with pytest.raises(ValueError, match=r"\(steps, 2\)"):
        layer.compute_response(np.ones((1, 3), np.float32))


def test_neighborhood_wraps_around_grid_edges():
    assert compute_neighborhood(5, 2)[0].reshape(5, 5)[0].tolist() == [1, 0.5, 0, 0, 0.5]


def test_neighborhood_contains_only_winner_at_radius_zero():
    np.testing.assert_array_equal(compute_neighborhood(5, 0), np.eye(25))


def test_neighbor_distances_average_over_nodes_within_radius():
    weights = np.zeros((25, 1), np.float32)
    weights[0] = 1
    distances = Layer(LayerSettings(size=5), weights).compute_neighbor_distances(radius=1)
    assert distances[[0, 1, 4, 20, 6]].tolist() == [1, 0.25, 0.25, 0.25, 0]


def test_learn_associations_matches_reference_implementation():
    data_rng = np.random.default_rng(0)
    weights = data_rng.random((9, 2), np.float32)
    # With sentences of 25 and 15 steps and with `node_scales`, the outgoing weights of some nodes, but not of all
    # nodes, reach their maximum sum of 1.
    node_scales = np.float32([1] * 8 + [0.2])
    activations = [data_rng.random((step_count, 9), np.float32) * node_scales for step_count in (25, 15)]
    associations = learn_associations(Layer(LayerSettings(size=3), weights), activations, rng=np.random.default_rng(1))

    node_pairs = [
        (target, source)
        for target, source in itertools.product(range(9), repeat=2)
        if math.dist(weights[target], weights[source]) > 0.2
    ]
    rng = np.random.default_rng(1)
    expected = np.zeros((9, 9))
    for _ in range(20):
        for sentence_index in rng.permutation(2):
            for previous_map, current_map in itertools.pairwise(activations[sentence_index]):
                for target, source in node_pairs:
                    if current_map[target] > 0.1 and previous_map[source] > 0.1:
                        expected[target, source] += 0.1 * 0.01 * current_map[target] * previous_map[source]
                expected /= np.maximum(expected.sum(axis=0), 1)
    assert len(node_pairs) < 72
    assert expected.sum(axis=0).min() < 0.9
    assert expected.sum(axis=0).max() > 0.9
    np.testing.assert_allclose(associations, expected, atol=1e-5)


def test_compute_flow_maps_columns_to_rows_and_clips_at_one():
    associations = np.float32([[0, 0, 0], [0.5, 0, 0], [0.5, 1, 0]])
    assert compute_flow(associations, np.float32([[1, 0, 0], [1, 1, 0]])).tolist() == [[0, 0.5, 0.5], [0, 0.5, 1]]


def test_total_activation_decays_by_carry_factor_of_top_layer():
    response = Response((), np.float32([[1], [0], [0]]), np.float32([[0.5], [0.25], [0]]))
    assert response.compute_total_activation().ravel().tolist() == [1, 0.5, 0.125]
    assert response.compute_decay().ravel().tolist() == [0, 0.25, 0.125]
