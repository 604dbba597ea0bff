"""Chimaera's input vectors from the successor representations of a run."""

import numpy as np
import pytest
from toy import LEXICON, generate_toy_text

from srlex.chimaera import PAPER_GRAMMAR, BridgeSettings, ChimaeraSettings, Grammar, plan_simulations
from srlex.chimaera.sequences import simulate_sequences
from srlex.chimaera.sr_features import compute_context_distributions, compute_contrast_vectors, read_run_lexicon
from srlex.ingest import IngestSettings, ingest
from srlex.store import open_run
from srlex.store.errors import InputError
from srlex.train import TrainSettings, train


def compute_acceptance_gap(trial):
    return trial.metrics["valid_accepted"] - trial.metrics["foils_accepted"]


def test_sr_condition_rejects_foils_unlike_shuffled_control(trained_run):
    plan = plan_simulations(ChimaeraSettings(), run=trained_run)
    conditions = {condition.name: condition for condition in plan.conditions}
    sr_trial = simulate_sequences(conditions["sr"], plan.grammar, plan.settings, seed=0)
    shuffled_trial = simulate_sequences(conditions["sr-shuffled"], plan.grammar, plan.settings, seed=0)
    assert compute_acceptance_gap(sr_trial) == 1
    assert compute_acceptance_gap(shuffled_trial) < 0.5
    assert sr_trial.model.accepts(["null", "verba", "007"])


def test_context_distributions_match_successor_and_predecessor_rows(trained_run):
    run = open_run(trained_run)
    words = ["nouna", "verba"]
    successors, predecessors = np.hsplit(compute_context_distributions(run, words, BridgeSettings()), 2)
    frequency_order = np.argsort(-run.vocabulary["count"].to_numpy().astype(int), kind="stable")
    np.testing.assert_allclose(successors, 0.8 * run.rows(words)[:, frequency_order], atol=1e-5)
    np.testing.assert_allclose(predecessors, 0.8 * run.rows(words, predecessors=True)[:, frequency_order], atol=0.01)


def test_contrast_vectors_divide_each_context_by_its_mean():
    distributions = np.array([[0.9, 0.1, 0], [0.7, 0.3, 0]])
    ratios = np.array([[9 / 8, 1 / 2, 0], [7 / 8, 3 / 2, 0]])
    expected_squares = ratios / ratios.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(compute_contrast_vectors(distributions) ** 2, expected_squares, atol=1e-6)


def test_read_run_lexicon_selects_most_frequent_words_of_each_tag(trained_run):
    run = open_run(trained_run)
    count_by_word = dict(run.vocabulary.select("word", "count").rows())
    settings = BridgeSettings(words_per_class=5, contexts=7, predecessors=False)
    lexicon = read_run_lexicon(run, PAPER_GRAMMAR, settings)
    assert lexicon.vectors.shape == (10, 7)
    for word_class, words in lexicon.group_words_by_class().items():
        expected_counts = sorted(map(count_by_word.get, LEXICON[word_class]), reverse=True)[:5]
        assert [count_by_word[word] for word in words] == expected_counts


def test_plan_simulations_rejects_class_missing_from_run(trained_run):
    with pytest.raises(InputError, match="0 words of class ADV"):
        plan_simulations(ChimaeraSettings(), run=trained_run, grammar=Grammar({"a": ("NOUN", "ADV")}))


def test_read_run_lexicon_requires_word_list_for_untagged_run(tmp_path):
    (tmp_path / "toy.txt").write_text(generate_toy_text(500))
    ingest(tmp_path / "run", tmp_path / "toy.txt", IngestSettings(tagger="none", tokenizer="whitespace"))
    train(tmp_path / "run", TrainSettings(learner="exact", gammas=(0.2,)))
    run = open_run(tmp_path / "run")
    with pytest.raises(InputError, match=r"bridge\.words=FILE"):
        read_run_lexicon(run, PAPER_GRAMMAR, BridgeSettings())

    (tmp_path / "words.csv").write_text("word,pos\nNounA,n\nverba,VERB\nabsent,N\nnounb,N\nnounb,V\nnounc,\n")
    lexicon = read_run_lexicon(run, PAPER_GRAMMAR, BridgeSettings(words=str(tmp_path / "words.csv")))
    assert lexicon.group_words_by_class() == {"NOUN": ["nouna"], "VERB": ["verba"]}
    assert "'absent', 'nounc', 'nounb'" in lexicon.notes[-1]
