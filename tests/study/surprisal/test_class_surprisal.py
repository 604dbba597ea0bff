"""The product of experts, its decomposition into class and within-class surprisal, and the baselines."""

import itertools
from collections import Counter

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from run_files import read_corpus_words
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from srlex import study
from srlex.analyze.classes import ClassesSettings, find_classes
from srlex.ingest import IngestSettings, ingest
from srlex.store import open_run
from srlex.store.progress import NULL_REPORTER
from srlex.study.surprisal import baselines, class_surprisal, weight_fitting
from srlex.study.surprisal.discounted_mixture import DiscountedMixture
from srlex.study.surprisal.product_of_experts import BAND_COUNT, BAND_MAX_LAGS, SMOOTHING, ProductOfExperts
from srlex.study.surprisal.weight_fitting import PRIOR_PRECISION, fit_conditional_logit, fit_product_of_experts
from srlex.train import TrainSettings, train

MONTHS = ["march", "april", "may", "june"]


def generate_text(sentence_count, seed):
    """Return sentences whose verb agrees with the subject at lag 2. Days up to 28 are frequent, and later days rare."""
    rng = np.random.default_rng(seed)
    lines = []
    for subject in rng.integers(6, size=sentence_count):
        day = rng.integers(1, 29) if rng.random() < 0.97 else rng.integers(29, 90)
        noun = f"thing{rng.zipf(1.5) % 300}x"
        month = rng.choice(MONTHS)
        adverb = rng.choice(["often", "never"])
        lines.append(f"who{subject} {adverb} does{subject} a {noun} on the {day}th of {month} .")
    return "\n".join(lines)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A run with classes and a validation split."""
    directory = tmp_path_factory.mktemp("class_surprisal")
    corpus_path = directory / "text.txt"
    corpus_path.write_text(generate_text(3000, seed=0))
    run_path = directory / "run"
    ingest_settings = IngestSettings(tokenizer="whitespace", tagger="none", boundary="line", validation_share=0.1)
    ingest(run_path, corpus_path, ingest_settings)
    train(run_path, TrainSettings(learner="exact", min_count=8))
    find_classes(run_path, ClassesSettings(k=11))
    return open_run(run_path)


@pytest.mark.parametrize("max_lag", [2, 24])
def test_product_of_experts_matches_dense_computation(multi_chunk_run, max_lag):
    rng = np.random.default_rng(0)
    eos_id = 0
    vocabulary_size = len(multi_chunk_run.words)
    stream = rng.integers(1, vocabulary_size, 1100)
    stream[[0, 40, 42]] = eos_id
    positions = np.flatnonzero(stream != eos_id)
    weights = rng.normal(0, 0.3, (BAND_COUNT, 2))
    group_by_word_id = rng.integers(5, size=vocabulary_size)
    model = ProductOfExperts(multi_chunk_run, multi_chunk_run.gammas, max_lag, weights)
    mixture = DiscountedMixture(multi_chunk_run, stream, multi_chunk_run.gammas, None)
    token_probabilities, group_probabilities = model.predict_probabilities(stream, positions, group_by_word_id, mixture)

    unigram_probabilities = multi_chunk_run.word_counts / multi_chunk_run.word_counts.sum()
    log_ratio_matrices = [
        np.log((1 - SMOOTHING) * (1 - gamma) * matrix / unigram_probabilities + SMOOTHING)
        for gamma, matrix in zip(multi_chunk_run.gammas, multi_chunk_run.to_zarr()[:], strict=True)
    ]
    for token_index in [*range(60), len(positions) - 1]:
        position = positions[token_index]
        logits = np.log(unigram_probabilities)
        for lag in range(1, max_lag + 1):
            context_id = stream[position - lag]
            band = next(band for band, band_max_lag in enumerate(BAND_MAX_LAGS) if lag <= band_max_lag)
            logits += weights[band] @ [matrix[context_id] for matrix in log_ratio_matrices]
            if context_id == eos_id:
                break
        expected = softmax(logits)
        assert token_probabilities[token_index] == pytest.approx(expected[stream[position]], rel=1e-4)
        np.testing.assert_allclose(group_probabilities[token_index], np.bincount(group_by_word_id, expected), rtol=1e-4)


def test_fit_conditional_logit_matches_scipy_minimize():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(300, 3, 8))
    features[:, 1, 0] += 1
    log_priors = rng.normal(size=(300, 8))
    prior_mean = np.array([4.0, 0, 0])

    def compute_loss(weights):
        log_likelihood = log_softmax(log_priors + weights @ features, axis=1)[:, 0].sum()
        return PRIOR_PRECISION * np.square(weights - prior_mean).sum() / 2 - log_likelihood

    expected_weights = minimize(compute_loss, prior_mean).x
    np.testing.assert_allclose(fit_conditional_logit(features, log_priors, prior_mean), expected_weights, atol=0.01)


def test_fitted_weights_capture_dependency_at_lag_two(run):
    scores = study.score_text(run, generate_text(100, seed=1))
    verb_scores = scores.filter(pl.col("token").str.starts_with("does"))
    assert verb_scores["surprisal"].mean() < 0.5
    assert verb_scores["bigram_surprisal"].mean() > 2.5
    assert scores.filter("known")["surprisal"].mean() < scores["surprisal_0.2"].mean() - 0.3


def test_context_length_of_one_excludes_lag_two(run):
    scores = study.score_text(run, "who1 often does1", context=1)
    assert scores["surprisal"][2] > 2


def test_fit_product_of_experts_uses_only_lag_one_without_validation_split(multi_chunk_run):
    assert fit_product_of_experts(multi_chunk_run, multi_chunk_run.gammas, None, NULL_REPORTER).max_lag == 1


def test_predictability_scores_all_tokens_without_classes_or_validation_split(multi_chunk_run, run_cli, tmp_path):
    text_path = tmp_path / "text.txt"
    text_path.write_text("w1x0 w2x0 yak")
    result = run_cli("predictability", text_path, "--run", multi_chunk_run.directory, "--tsv")
    for substring in (
        "no validation text",
        "has no classes",
        "Rows without a score: 0 of 3",
        "estimated from its class",
    ):
        assert substring in result.stderr
    table = pl.read_csv(result.stdout.encode(), separator="\t")
    assert table["class_surprisal"].null_count() == 3
    assert table["surprisal"].is_finite().all()


def test_out_of_vocabulary_word_has_high_word_surprisal_and_low_class_surprisal(run):
    trials = pl.DataFrame({"context": "who1 often does1 a thing1x on the", "word": ["12th", "320th", "march"]})
    known_day, unknown_day, month = study.score_words(run, trials, context_column="context").to_dicts()
    assert unknown_day["scored_by"] == "class"
    assert unknown_day["known"] is False
    assert unknown_day["surprisal_0.2"] is None
    assert unknown_day["class"] == known_day["class"]
    assert unknown_day["surprisal"] > known_day["surprisal"] + 5
    assert unknown_day["class_surprisal"] == pytest.approx(known_day["class_surprisal"])
    assert unknown_day["class_surprisal"] < 0.5
    assert month["class_surprisal"] > 5


def test_class_and_within_class_probabilities_are_normalized(run, monkeypatch):
    monkeypatch.setattr(class_surprisal, "MAX_BATCH_TOKEN_COUNT", 100)
    words = [word for word in run.corpus.vocabulary["word"] if word != "<eos>"]
    trials = pl.DataFrame({"context": "who1 often does1 a", "word": words})
    table = study.score_words(run, trials, context_column="context")
    assert (table["scored_by"] == "class").sum() > 100
    assert dict(table["word", "class"].rows()) == dict(run.table("classes")["word", "class"].rows())
    np.testing.assert_allclose(table["class_surprisal"] + table["within_surprisal"], table["surprisal"], atol=1e-9)

    totals = table.group_by("class").agg(
        class_probability=2 ** -pl.first("class_surprisal"), within_sum=(2 ** -pl.col("within_surprisal")).sum()
    )
    class_total = totals["class_probability"].sum()
    word_total = (totals["class_probability"] * totals["within_sum"]).sum()
    # Both totals are slightly below 1, because some probability is assigned to `<eos>` and to words that do not occur
    # in the corpus.
    assert 0.99 < class_total <= 1
    assert 0.99 < word_total < class_total
    assert totals["within_sum"].max() <= 1 + 1e-9


@pytest.mark.parametrize("context", [None, 1, 60])
def test_mixture_scores_from_batches_match_quick_scores(multi_chunk_run, monkeypatch, context):
    monkeypatch.setattr(class_surprisal, "MAX_BATCH_TOKEN_COUNT", 50)
    words = np.random.default_rng(0).choice(multi_chunk_run.words[2:], 120)
    text = " ".join(words[:100]) + "\n" + " ".join(words[100:])
    quick_scores = study.score_text(multi_chunk_run, text, context=context, quick=True)
    scores = study.score_text(multi_chunk_run, text, context=context)
    assert_frame_equal(scores[quick_scores.columns], quick_scores, check_exact=True)


def test_baseline_surprisals_match_reference_counts(run):
    def map_to_vocabulary(word):
        return word if word in run else "<unk>"

    corpus_counts = dict(run.corpus.vocabulary["word", "count"].rows())
    vocabulary_counts = dict(run.vocabulary["word", "count"].rows())
    total_count = sum(corpus_counts.values())
    tokens = read_corpus_words(run.corpus)
    bigram_counts = Counter(itertools.pairwise(map(map_to_vocabulary, tokens)))
    rare_word = next(word for word, count in corpus_counts.items() if count == 2)
    words = ["who1", "often", "march", "a", rare_word, "on", "yak", "of"]

    expected_probabilities = []
    for previous_word, word in itertools.pairwise(["<eos>", *words]):
        context = map_to_vocabulary(previous_word)
        target = map_to_vocabulary(word)
        successor_counts = {right: count for (left, right), count in bigram_counts.items() if left == context}
        discounted_count = max(successor_counts.get(target, 0) - 0.75, 0)
        backoff_count = 0.75 * len(successor_counts) * vocabulary_counts[target] / total_count
        target_probability = (discounted_count + backoff_count) / sum(successor_counts.values())
        word_count = corpus_counts.get(word, 1)
        bigram_probability = target_probability * word_count / vocabulary_counts[target]
        expected_probabilities.append([word_count / total_count, bigram_probability])

    scores = study.score_text(run, " ".join(words))
    np.testing.assert_allclose(scores["unigram_surprisal", "bigram_surprisal"], -np.log2(expected_probabilities))


def test_bigram_counts_do_not_depend_on_shard_boundaries(run, monkeypatch):
    expected_arrays = baselines._count_bigrams(run)
    shards = np.array_split(run.corpus.read_tokens(), 7)
    monkeypatch.setattr(run.corpus, "iter_shards", lambda: iter(shards))
    monkeypatch.setattr(baselines, "BATCH_SHARD_COUNT", 2)
    np.testing.assert_equal(baselines._count_bigrams(run), expected_arrays)


def test_reopened_run_uses_cached_weights_and_bigram_counts(run, monkeypatch):
    text = generate_text(5, seed=1)
    expected_scores = study.score_text(run, text)
    monkeypatch.delattr(weight_fitting, "fit_conditional_logit")
    monkeypatch.delattr(baselines, "_iter_bigram_keys")
    assert_frame_equal(study.score_text(open_run(run.directory), text), expected_scores, check_exact=True)


@pytest.mark.parametrize(
    ("options", "token_indices_by_cell"),
    [([], [[0], [1, 2, 3], [4], [5, 6]]), (["--no-punctuation"], [[0], [2, 3], [], [5]])],
)
def test_cell_sum_includes_punctuation_unless_disabled(run, run_cli, tmp_path, options, token_indices_by_cell):
    cells = pl.DataFrame({"word": ["who1", ". often yak", "...", "march ."]})
    score_columns = ["surprisal", "class_surprisal", "bigram_surprisal"]
    token_scores = study.score_text(run, " ".join(cells["word"]))
    expected_sums = [
        token_scores[indices, score_columns].sum().row(0) if indices else [np.nan] * 3
        for indices in token_indices_by_cell
    ]

    cells_path = study.export_table(cells, tmp_path / "cells.tsv")
    result = run_cli("predictability", cells_path, "--run", run.directory, "--tsv", *options)
    table = pl.read_csv(result.stdout.encode(), separator="\t")
    assert table["tokens"].to_list() == [len(indices) or None for indices in token_indices_by_cell]
    np.testing.assert_allclose(table[score_columns], expected_sums)
    phrase_row = table.row(1, named=True)
    assert phrase_row["class"] == token_scores["class"][2]
    assert phrase_row["scored_by"] == "class"
    assert phrase_row["surprisal_0.2"] is None
