"""Simulation 2, which trains a network on a few sentences and tests it on sentences of unseen words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ..analyze.agreement import build_contingency_table, compute_agreement
from .conditions import Condition
from .grammar import GeneratedSentence, Grammar, sample_foils, sample_sentences
from .lexicon import Lexicon, append_marker_vectors
from .model import Model
from .network import Response, train_network
from .preparation import cluster_words
from .scoring import (
    compute_abstraction_percentages,
    compute_predicted_probabilities,
    compute_prediction_error,
    is_accepted,
    predict_by_lookup,
    tag_nodes,
)
from .settings import ChimaeraSettings

# The metrics in BASELINE_COLUMNS evaluate the word clusters as a baseline for the network. They are None in a condition
# that does not cluster the words.
BASELINE_COLUMNS = ("cluster_accuracy", "lookup_valid_accepted", "lookup_foils_accepted", "lookup_agreement")


@dataclass(frozen=True)
class Trial:
    """The result of Simulation 2 for one condition and one seed.

    Attributes:
        model: The trained model.
        training: The training sentences.
        test: The grammatical test sentences.
        foils: The ungrammatical variants of the test sentences.
        metrics: One row of the `metrics` table, without `input` and `seed`.
        transitions: One row per step of each training and test sentence, with its `gpe` and the list of predicted
            `probabilities`.
        abstraction: The abstraction percentage of every comparison, under the keys "training" and "test".
    """

    model: Model
    training: list[GeneratedSentence]
    test: list[GeneratedSentence]
    foils: list[GeneratedSentence]
    metrics: dict[str, float | None]
    transitions: pl.DataFrame
    abstraction: dict[str, np.ndarray]


@dataclass(frozen=True)
class _Dataset:
    training: list[GeneratedSentence]
    test: list[GeneratedSentence]
    foils: list[GeneratedSentence]


def simulate_sequences(condition: Condition, grammar: Grammar, settings: ChimaeraSettings, *, seed: int) -> Trial:
    """Sample sentences, train a network on them, and score it.

    Args:
        condition: The input vectors and the layers.
        grammar: The sentence templates.
        settings: The simulation settings, of which the numbers of training and test sentences are used.
        seed: The seed of the vectors, the sentences, the clustering and the weights.
    """
    # Each step has its own random generator, so that a control condition draws the same random numbers as its main
    # condition in every step that the control does not change.
    vector_rng, sentence_rng, cluster_rng, weight_rng = np.random.default_rng(seed).spawn(4)
    lexicon = condition.build_lexicon(vector_rng)
    dataset = _sample_dataset(lexicon, grammar, settings, condition.reuses_training_words, sentence_rng)

    words = lexicon.words + grammar.markers
    id_by_word = {word: word_id for word_id, word in enumerate(words)}
    training_ids = [np.array([id_by_word[word] for word in sentence.words]) for sentence in dataset.training]
    class_count = len(grammar.classes)
    clusters = cluster_words(lexicon.vectors, condition.preparation, class_count, training_ids, rng=cluster_rng)
    word_vectors = lexicon.vectors if clusters is None else np.eye(class_count)[clusters]
    vectors = append_marker_vectors(word_vectors, len(grammar.markers))
    training_inputs = [vectors[word_ids] for word_ids in training_ids]
    network = train_network(condition.layers, training_inputs, rng=weight_rng)

    training_responses = [network.compute_response(inputs) for inputs in training_inputs]
    training_activation = np.concatenate([response.activation for response in training_responses])
    training_symbols = [symbol for sentence in dataset.training for symbol in sentence.symbols]
    tags = tag_nodes(training_activation, training_symbols, grammar.symbols)
    model = Model(network, words, vectors, grammar.symbols, tags)

    test_responses = [model.compute_response(sentence.words) for sentence in dataset.test]
    transitions = pl.DataFrame(
        _build_transition_rows("training", dataset.training, training_responses, grammar, tags)
        + _build_transition_rows("test", dataset.test, test_responses, grammar, tags)
    )
    abstraction = {
        "training": _compute_abstraction(dataset.training, training_responses),
        "test": _compute_abstraction(dataset.test, test_responses),
    }
    test_transitions = transitions.filter(part="test")
    test_decisions = [is_accepted(response.activation, response.flow) for response in test_responses]
    foil_decisions = [model.accepts(foil.words[1:-1]) for foil in dataset.foils]
    metrics = {
        "gpe": _compute_mean(test_transitions["gpe"].to_numpy()),
        "abstraction": _compute_mean(abstraction["test"]),
        "valid_accepted": _compute_mean(test_decisions),
        "foils_accepted": _compute_mean(foil_decisions),
        "no_prediction": _compute_mean((test_transitions["probabilities"].list.sum() == 0).to_numpy()),
        **_score_baseline(lexicon, clusters, dataset, test_decisions + foil_decisions),
    }
    return Trial(model, dataset.training, dataset.test, dataset.foils, metrics, transitions, abstraction)


def _sample_dataset(
    lexicon: Lexicon,
    grammar: Grammar,
    settings: ChimaeraSettings,
    reuses_training_words: bool,
    rng: np.random.Generator,
) -> _Dataset:
    """Sample the training sentences, and then the test sentences and foils, by default from the remaining words."""
    words_by_class = lexicon.group_words_by_class()
    training = sample_sentences(grammar, words_by_class, count_per_template=settings.training_sentences, rng=rng)
    if not reuses_training_words:
        training_words = {word for sentence in training for word in sentence.words}
        for word_class, class_words in words_by_class.items():
            words_by_class[word_class] = [word for word in class_words if word not in training_words]
    test = sample_sentences(grammar, words_by_class, count_per_template=settings.test_sentences, rng=rng)
    return _Dataset(training, test, sample_foils(grammar, test, words_by_class, rng=rng))


def _score_baseline(
    lexicon: Lexicon, clusters: np.ndarray | None, dataset: _Dataset, network_decisions: list[bool]
) -> dict[str, float | None]:
    """Return the metrics in BASELINE_COLUMNS. `network_decisions` covers the test sentences and then the foils."""
    if clusters is None:
        return dict.fromkeys(BASELINE_COLUMNS)
    cluster_by_word = dict(zip(lexicon.words, clusters.tolist(), strict=True))
    lookup_decisions = predict_by_lookup(cluster_by_word, dataset.training, dataset.test + dataset.foils)
    return {
        "cluster_accuracy": compute_agreement(build_contingency_table(clusters, lexicon.classes)[0]).one_to_one,
        "lookup_valid_accepted": _compute_mean(lookup_decisions[: len(dataset.test)]),
        "lookup_foils_accepted": _compute_mean(lookup_decisions[len(dataset.test) :]),
        "lookup_agreement": _compute_mean(np.equal(lookup_decisions, network_decisions)),
    }


def _build_transition_rows(
    split: str,
    sentences: Sequence[GeneratedSentence],
    responses: Sequence[Response],
    grammar: Grammar,
    tags: np.ndarray,
) -> list[dict[str, Any]]:
    """Return the rows of `Trial.transitions` for the "training" or "test" sentences."""
    rows = []
    for sentence_index, (sentence, response) in enumerate(zip(sentences, responses, strict=True)):
        for step, probabilities in enumerate(compute_predicted_probabilities(response.flow, tags)[:-1]):
            true_probabilities = grammar.compute_next_probabilities(sentence.symbols[: step + 1])
            row = {
                "part": split,
                "template": sentence.template_name,
                "sentence": sentence_index,
                "step": step,
                "word": sentence.words[step],
                "gpe": float(compute_prediction_error(probabilities, true_probabilities)),
                "probabilities": probabilities.tolist(),
            }
            rows.append(row)
    return rows


def _compute_abstraction(sentences: Sequence[GeneratedSentence], responses: Sequence[Response]) -> np.ndarray:
    """Return the abstraction percentages of all pairs of sentences that have the same template."""
    activations_by_template: dict[str, list[np.ndarray]] = {}
    for sentence, response in zip(sentences, responses, strict=True):
        activations_by_template.setdefault(sentence.template_name, []).append(response.activation)
    return np.concatenate(
        [compute_abstraction_percentages(np.stack(activations)) for activations in activations_by_template.values()]
    )


def _compute_mean(values: Sequence[bool] | np.ndarray) -> float | None:
    return float(np.mean(values)) if len(values) else None
