"""The paper's measures and sentence acceptance, on small examples."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest

from srlex.chimaera import scoring
from srlex.chimaera.report import compute_template_errors


@pytest.mark.parametrize(
    ("predicted_probabilities", "true_probabilities", "expected"),
    [
        ([1, 0, 0], [1, 0, 0], 0),
        ([0, 1, 0], [1, 0, 0], 1),
        ([0, 0, 0], [1, 0, 0], 1),
        ([0.58, 0.42, 0], [0.5, 0.5, 0], 0),
        # PROBABILITY_TOLERANCE does not apply to a symbol whose true probability is 0.
        ([0.95, 0.05, 0], [1, 0, 0], 0.05),
        # In the next case, the GPE formula has hits = 0.6, false alarms = 0.4 and misses = 0.4.
        ([1, 0, 0], [0.5, 0.5, 0], 1 - 0.6 / 1.4),
    ],
)
def test_prediction_error_matches_formula(predicted_probabilities, true_probabilities, expected):
    error = scoring.compute_prediction_error(np.array(predicted_probabilities), np.array(true_probabilities))
    assert error == pytest.approx(expected)


def test_predicted_probabilities_count_tags_of_predicted_nodes():
    activation = np.float32([[1, 0.5, 0.05, 0], [0, 0.5, 1, 0]])
    tags = scoring.tag_nodes(activation, ["N", "V"], ["N", "V", "who"])
    assert tags.tolist() == [[1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 0]]
    flow = np.float32([[0.02, 0.01, 0.001, 0.02], [0, 0, 0, 0]])
    np.testing.assert_allclose(scoring.compute_predicted_probabilities(flow, tags), [[2 / 3, 1 / 3, 0], [0, 0, 0]])


@pytest.mark.parametrize(
    ("last_activation", "preceding_flow", "expected"),
    [
        ([0.2, 1], [0, 0.3], True),
        ([1, 0.2], [0, 0.3], False),
        ([0, 0.05], [0, 0.3], False),
        ([0, 1], [0, 0], False),
    ],
)
def test_is_accepted_requires_active_and_predicted_winner(last_activation, preceding_flow, expected):
    activation = np.float32([[0, 1], [1, 0], last_activation])
    flow = np.float32([[1, 0], preceding_flow, [0, 0]])
    assert scoring.is_accepted(activation, flow) is expected


def test_abstraction_percentages_match_formula_for_all_sentence_pairs():
    activations = np.random.default_rng(0).random((4, 3, 5), np.float32)
    activations[:2, 0] = 0
    expected = []
    for first_sentence, second_sentence in combinations(activations, 2):
        for first_map, second_map in zip(first_sentence, second_sentence, strict=True):
            total = (first_map + second_map).sum()
            expected.append(100 * (1 - np.abs(first_map - second_map).sum() / total) if total else 0)
    np.testing.assert_allclose(scoring.compute_abstraction_percentages(activations), expected, atol=1e-4)


def test_group_similar_maps_is_transitive():
    angles = np.radians([0, 20, 40, 80])
    assert scoring.group_similar_maps(np.c_[np.cos(angles), np.sin(angles)]).tolist() == [0, 0, 0, 1]


def test_template_errors_average_standard_deviation_over_transitions():
    rows = [(0, 0, 0.0), (0, 0, 0.2), (1, 0, 0.3), (1, 0, 0.3), (0, 1, 0.5), (1, 1, 0.5)]
    transitions = pl.DataFrame(rows, ["seed", "step", "gpe"], orient="row")
    transitions = transitions.with_columns(input=pl.lit("x"), part=pl.lit("test"), template=pl.lit("simple"))
    assert compute_template_errors(transitions)["x", "test"] == [pytest.approx((0.35, 0.2 / 2**0.5 / 2))]
