"""The results of Simulations 1 and 2 and their controls, and saving and loading a trained model.

A foil is an ungrammatical sentence that differs from a grammatical one in a single word.
"""

from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy

from srlex.chimaera import PAPER_GRAMMAR, ChimaeraSettings, Grammar, load_model, plan_simulations
from srlex.chimaera.categories import simulate_categories
from srlex.chimaera.conditions import build_paper_conditions
from srlex.chimaera.sequences import simulate_sequences
from srlex.store.errors import DamagedError, InputError, UnknownWordError

SETTINGS = ChimaeraSettings()


def run_trial(condition_name, *, seed=0, **plan_options):
    plan = plan_simulations(SETTINGS, **plan_options)
    [condition] = [condition for condition in plan.conditions if condition.name == condition_name]
    return simulate_sequences(condition, plan.grammar, SETTINGS, seed=seed)


def collect_words(sentences):
    return {word for sentence in sentences for word in sentence.words}


@pytest.fixture(scope="module")
def generated_trial():
    return run_trial("generated")


@pytest.fixture
def norms_path(tmp_path):
    """A table of norms with two clusters of nouns and one of verbs, which all use the same four features."""
    centers = np.repeat([[1, 5, 2, 2], [5, 1, 2, 2], [5, 1, 4, 2]], 40, axis=0)
    lines = ["word,pos,a,b,c,d"]
    for index, vector in enumerate(np.random.default_rng(0).normal(centers, 0.15)):
        word_class = "N" if index < 80 else "V"
        lines.append(f"w{index},{word_class},{','.join(map(str, vector))}")
    path = tmp_path / "norms.csv"
    path.write_text("\n".join(lines))
    return path


@pytest.mark.parametrize(("simulation", "expected_group_counts"), [("1A", range(2, 3)), ("1B", range(15, 21))])
def test_simulation_1_recovers_true_categories(simulation, expected_group_counts):
    trial = simulate_categories(simulation, seed=0)
    assert trial.ari >= 0.95
    assert len(set(trial.groups)) in expected_group_counts


def test_chimaera_with_generated_input_generalizes_to_unseen_words(generated_trial):
    training_words = collect_words(generated_trial.training)
    test_words = collect_words(generated_trial.test + generated_trial.foils)
    assert training_words & test_words == {"<start>", "who", "<end>"}
    assert len(generated_trial.training) == 9
    assert len(generated_trial.test) == 30
    assert len(generated_trial.foils) == 30
    assert generated_trial.model.vectors.shape == (352 + 89 + 3, 184)
    assert generated_trial.metrics["gpe"] <= 0.019
    assert generated_trial.metrics["valid_accepted"] == 1
    assert generated_trial.metrics["foils_accepted"] == 0


def test_chimaera_with_localist_input_has_high_prediction_error():
    trial = run_trial("localist")
    assert trial.model.vectors.shape == (42, 42)
    assert trial.metrics["gpe"] > 0.15


def test_chimaera_with_identical_word_vectors_has_low_prediction_error_but_accepts_all_foils():
    metrics = run_trial("merged").metrics
    assert metrics["gpe"] < 0.05
    assert metrics["foils_accepted"] == 1


def test_tau_controls_combine_lexicon_and_layers_of_main_conditions():
    conditions = {condition.name: condition for condition in build_paper_conditions(PAPER_GRAMMAR, SETTINGS)}
    assert [layer.tau for layer in conditions["localist"].layers] == [1, 0.5, 0.5, 0.5, 0.5]
    for control_name, lexicon_source, layer_source in [
        ("generated-localist-tau", "generated", "localist"),
        ("localist-grounded-tau", "localist", "generated"),
    ]:
        assert conditions[control_name].build_lexicon is conditions[lexicon_source].build_lexicon
        assert conditions[control_name].layers == conditions[layer_source].layers


def test_simulate_sequences_is_determined_by_seed(generated_trial):
    assert run_trial("generated").model.to_bytes() == generated_trial.model.to_bytes()
    assert run_trial("generated", seed=1).training != generated_trial.training


def test_model_learns_custom_grammar():
    grammar = Grammar({"plain": ("NOUN", "NOUN", "VERB"), "modified": ("the", "ADJ", "NOUN", "VERB")})
    model = run_trial("generated", grammar=grammar).model
    assert model.predict(["the"]) == {"ADJ": 1}
    assert model.accepts(["NOUN-1", "NOUN-2", "VERB-1"])
    assert not model.accepts(["NOUN-1", "VERB-1", "NOUN-2"])


def test_foil_acceptance_is_none_for_single_class_grammar():
    grammar = Grammar({"list": ("NOUN", "and", "NOUN")})
    assert run_trial("generated", grammar=grammar).metrics["foils_accepted"] is None


def test_norms_condition_rejects_foils_with_splits_preparation(norms_path):
    metrics = run_trial("norms", norms=norms_path).metrics
    assert metrics["valid_accepted"] == 1
    assert metrics["foils_accepted"] == 0


@pytest.mark.parametrize("control_name", ["norms-raw", "norms-kmeans", "norms-shuffled"])
def test_norms_control_accepts_valid_sentences_and_foils_at_similar_rates(norms_path, control_name):
    metrics = run_trial(control_name, norms=norms_path).metrics
    assert metrics["valid_accepted"] - metrics["foils_accepted"] < 0.6


def test_lookup_baseline_accepts_cluster_sequences_from_training(norms_path):
    trial = run_trial("norms-kmeans", norms=norms_path)
    cluster_by_word = dict(zip(trial.model.words, trial.model.vectors.argmax(axis=1), strict=True))

    def get_cluster_pattern(sentence):
        return [cluster_by_word[word] for word in sentence.words]

    # k-means separates the first 40 nouns from the other 40 nouns and the 40 verbs, so 80 of the 120 words are in the
    # cluster that is matched to their class.
    assert trial.metrics["cluster_accuracy"] == pytest.approx(80 / 120)
    training_patterns = list(map(get_cluster_pattern, trial.training))
    for metric_name, sentences in (("lookup_valid_accepted", trial.test), ("lookup_foils_accepted", trial.foils)):
        expected = np.mean([get_cluster_pattern(sentence) in training_patterns for sentence in sentences])
        assert trial.metrics[metric_name] == expected
        assert expected < 1


def test_cluster_accuracy_is_none_without_preparation(generated_trial):
    assert generated_trial.metrics["cluster_accuracy"] is None


def test_plan_simulations_rejects_class_with_too_few_words(norms_path):
    with pytest.raises(InputError, match="40 words of class VERB, but 41 are needed"):
        plan_simulations(replace(SETTINGS, training_sentences=8), norms=norms_path)


def test_load_model_restores_saved_model(generated_trial, tmp_path):
    generated_trial.model.save(tmp_path / "model")
    model = load_model(tmp_path / "model")
    assert model.predict([]) == {"NOUN": 1}
    assert model.predict(["NOUN-7"]) == pytest.approx({"VERB": 2 / 3, "who": 1 / 3}, abs=0.15)
    assert model.predict(["NOUN-7", "Who", "NOUN-8", "VERB-1"]) == {"VERB": 1}
    assert model.predict(["VERB-1", "VERB-2"]) == {}
    assert model.to_bytes() == generated_trial.model.to_bytes()


def test_predict_rejects_unknown_word_with_suggestions(generated_trial):
    with pytest.raises(UnknownWordError, match=r"'NOUN-999'.*NOUN-99"):
        generated_trial.model.predict(["NOUN-999"])


def test_model_save_rejects_existing_file(generated_trial, tmp_path):
    generated_trial.model.save(tmp_path / "model")
    with pytest.raises(FileExistsError):
        generated_trial.model.save(tmp_path / "model")


def test_load_model_rejects_truncated_unrelated_or_corrupt_file(generated_trial, tmp_path):
    valid_data = generated_trial.model.to_bytes()
    corrupt_data = bytearray(valid_data)
    corrupt_data[len(valid_data) // 2] ^= 1
    unrelated_data = safetensors.numpy.save({"x": np.zeros(1)})
    path = tmp_path / "model"
    for data, expected_error, expected_message in [
        (valid_data[:-1], InputError, "is truncated"),
        (b"", InputError, "is truncated"),
        (unrelated_data, InputError, "model is not a Chimaera model"),
        (corrupt_data, DamagedError, "does not match its checksum"),
    ]:
        path.write_bytes(data)
        with pytest.raises(expected_error, match=expected_message):
            load_model(path)
