"""Tests of each step of class induction against a slow reference implementation."""

import functools
import itertools
import math
import os
from collections import Counter

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.cluster import KMeans
from toy import generate_toy_sentences, write_conllu

from srlex.analyze.classes import context_mixture, corpus_view, mixture, neighbor_counts
from srlex.analyze.classes.agglomeration import apply_merges, compute_bit_paths, compute_merges
from srlex.analyze.classes.context_mixture import fit_context_mixtures
from srlex.analyze.classes.corpus_view import CorpusView
from srlex.analyze.classes.mixture import ClassModel, WordFeatures, assign_classes, fit_mixture
from srlex.analyze.classes.model_selection import compute_held_out_gain, split_bigrams
from srlex.analyze.classes.spelling import AffixIndex
from srlex.analyze.coordinate_kmeans import fit_weighted_kmeans
from srlex.ingest import IngestSettings, ingest, sharding
from srlex.store import open_run

CORE_WORD_COUNT = 50
CORE_LABELS = np.arange(CORE_WORD_COUNT) % 3
TRAINING_SENTENCES = generate_toy_sentences(1500)
VALIDATION_SENTENCES = generate_toy_sentences(50, seed=1)


@pytest.fixture(scope="module")
def sharded_corpus(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sharded")
    validation_path = write_conllu(directory / "validation.conllu", VALIDATION_SENTENCES)
    settings = IngestSettings(tokenizer="whitespace", validation=(str(validation_path),))
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(sharding, "SHARD_TOKENS", 4096)
        ingest(directory / "run", write_conllu(directory / "training.conllu", TRAINING_SENTENCES), settings)
    corpus = open_run(directory / "run").corpus
    assert len(corpus.get_shard_lengths()) > 2
    return corpus


@pytest.fixture
def small_core_view(sharded_corpus, monkeypatch):
    """A view with CORE_WORD_COUNT core words, whose counters use both their dense and their sparse rows."""
    monkeypatch.setattr(neighbor_counts, "_MAX_BUFFERED_CELL_COUNT", 5000)
    monkeypatch.setattr(neighbor_counts, "_MAX_DENSE_CELL_COUNT", 200)
    monkeypatch.setattr(corpus_view, "MAX_CORE_WORD_COUNT", CORE_WORD_COUNT)
    return CorpusView(sharded_corpus)


def iter_bigram_ids(view):
    """Yield the word ids of each bigram of the training and validation sentences. None is the boundary."""
    word_id_by_word = {word: word_id for word_id, word in enumerate(view.types["word"])}
    for sentence in TRAINING_SENTENCES + VALIDATION_SENTENCES:
        yield from itertools.pairwise([None, *(word_id_by_word[word] for word, _ in sentence), None])


def get_column(word_id, core_labels):
    """Return a core word's label, the next column for any other word, or the last column for the boundary."""
    if word_id is None:
        return max(core_labels) + 2
    return core_labels[word_id] if word_id < CORE_WORD_COUNT else max(core_labels) + 1


def extract_spelling(words, indexed_words=None):
    affix_index = AffixIndex(pl.Series(indexed_words or words))
    return affix_index.extract_features(pl.Series(words), np.ones(len(words)), np.zeros((len(words), 2)))


def generate_random_words(rng, draw_count, max_length):
    """Return the distinct words among `draw_count` random strings over a three-letter alphabet."""
    words = ("".join(rng.choice(list("abc"), rng.integers(1, max_length + 1))) for _ in range(draw_count))
    return list(dict.fromkeys(words))


def test_count_bigrams_matches_direct_count_across_shards_and_splits(small_core_view):
    core_ids = range(CORE_WORD_COUNT)
    expected_bigrams = np.zeros((CORE_WORD_COUNT + 2, CORE_WORD_COUNT + 2))
    sentence_initial_counts = np.zeros(small_core_view.word_count)
    for first_id, second_id in iter_bigram_ids(small_core_view):
        expected_bigrams[get_column(first_id, core_ids), get_column(second_id, core_ids)] += 1
        if first_id is None:
            sentence_initial_counts[second_id] += 1
    bigram_counts, case_counts = small_core_view.count_bigrams(np.random.default_rng(0))
    np.testing.assert_array_equal(bigram_counts.toarray(), expected_bigrams)
    np.testing.assert_array_equal(case_counts[:, 1], small_core_view.token_counts - sentence_initial_counts)


def test_count_neighbors_matches_direct_count_across_shards_and_splits(small_core_view):
    expected_following = np.zeros((small_core_view.word_count, 5))
    expected_preceding = np.zeros((small_core_view.word_count, 5))
    for first_id, second_id in iter_bigram_ids(small_core_view):
        if first_id is not None:
            expected_following[first_id, get_column(second_id, CORE_LABELS)] += 1
        if second_id is not None:
            expected_preceding[second_id, get_column(first_id, CORE_LABELS)] += 1
    counts, sample = small_core_view.count_neighbors(CORE_LABELS, np.random.default_rng(0))
    np.testing.assert_array_equal(counts.following.toarray(), expected_following)
    np.testing.assert_array_equal(counts.preceding.toarray(), expected_preceding)
    expected_sample = {cell: count for cell, count in np.ndenumerate(expected_following[:CORE_WORD_COUNT]) if count}
    assert Counter(zip(sample.word_ids, sample.right_ids, strict=True)) == expected_sample


def test_count_bigrams_limits_sample_size(small_core_view, monkeypatch):
    monkeypatch.setattr(corpus_view, "MAX_SAMPLED_BIGRAM_COUNT", 3000)
    bigram_counts, _ = CorpusView(small_core_view.corpus).count_bigrams(np.random.default_rng(0))
    assert bigram_counts.sum() == pytest.approx(3000, rel=0.1)


def test_count_neighbors_limits_sample_size(small_core_view, monkeypatch):
    monkeypatch.setattr(corpus_view, "MAX_SAMPLED_CONTEXT_COUNT", 3000)
    _, sample = small_core_view.count_neighbors(CORE_LABELS, np.random.default_rng(0))
    assert len(sample.word_ids) == pytest.approx(3000, rel=0.1)


def test_spelling_features_encode_shapes_and_common_affixes():
    spelling = extract_spelling(["the", "he", "b52", "。", "+", "猫", "먹는", "좋은", "they"])
    assert spelling.shape_counts.argmax(axis=1).tolist() == [0, 0, 1, 2, 3, 0, 0, 0, 0]
    assert (spelling.suffix_ids[0] == spelling.suffix_ids[1]).tolist() == [True, True, False, False]
    # The last syllables of the two Korean words differ, but have the same vowel and final consonant.
    assert (spelling.suffix_ids[6] == spelling.suffix_ids[7]).tolist() == [True, True, False, False]
    np.testing.assert_array_equal(spelling.prefix_ids[0], spelling.prefix_ids[8])


def test_suffix_id_is_negative_for_suffix_outside_index():
    assert (extract_spelling(["she"], ["the"]).suffix_ids[0] >= 0).tolist() == [True, True, False, False]


@pytest.mark.parametrize(("side_index", "direction"), [(0, 1), (1, -1)], ids=["prefix", "suffix"])
def test_relatives_match_search_of_sorted_words(side_index, direction):
    words = generate_random_words(np.random.default_rng(0), 600, max_length=7)
    indexed_words = words[::2]
    weights = extract_spelling(words, indexed_words).relatives[side_index].toarray()
    for word, row in zip(words, weights, strict=True):
        sorted_words = sorted({word, *indexed_words}, key=lambda candidate: candidate[::direction])
        position = sorted_words.index(word)
        expected = set()
        for candidate in set(sorted_words[max(position - 4, 0) : position + 5]) - {word}:
            stem = os.path.commonprefix([word[::direction], candidate[::direction]])  # noqa: RUF071
            if len(stem) >= max(3, 0.6 * len(word), 0.6 * len(candidate)):
                expected.add(candidate)
        assert {indexed_words[index] for index in np.flatnonzero(row)} == expected
        assert (row**2).sum() == pytest.approx(1 if expected else 0)


def test_context_mixture_gain_equals_mutual_information_of_left_and_right_neighbors():
    first = np.array([0.7, 0.3, 0, 0])
    second = np.array([0, 0, 0.5, 0.5])
    dependent_table = np.outer(first, second) + np.outer(second, first)
    independent_table = np.outer(first + second, first + second) / 2
    joint_counts = np.round(np.array([dependent_table, independent_table]) * 50_000).astype(int)
    gains, is_second_component = fit_context_mixtures(joint_counts, np.full(4, 0.25))
    assert gains == pytest.approx([math.log(2), 0], abs=0.002)
    assert {is_second_component[0, :2, 2:].mean(), is_second_component[0, 2:, :2].mean()} == {0, 1}


def test_class_model_scores_equal_log_prior_plus_weighted_log_likelihood():
    following = np.array([[3.0, 0], [1, 1], [0, 2]])
    preceding = np.array([[1.0, 2], [2, 0], [2, 0]])
    features = WordFeatures(following, sparse.csr_array(preceding), None)
    scores = ClassModel(features, np.eye(2)[[0, 0, 1]]).compute_scores(features)
    # Compute the expected score of word 1 in class 0, which contains two of the three word types.
    log_prior = math.log(2.01 / 3.02)
    following_log_likelihood = math.log(4.05 / 5.1) + math.log(1.05 / 5.1)
    preceding_log_likelihood = 2 * math.log(3.05 / 5.1)
    assert scores[1, 0] == pytest.approx(log_prior + 0.6 * (following_log_likelihood + preceding_log_likelihood))


def test_affix_probabilities_exclude_self_membership():
    membership = np.eye(2)[[0, 0, 1, 1]]
    features = WordFeatures(np.ones((4, 1)), np.ones((4, 1)), extract_spelling(["ab", "cb", "xy", "zq"]), membership)
    model = ClassModel(features, membership)
    scores = model.compute_scores(features, membership)
    assert scores[0, 0] > scores[0, 1]
    suffix_probabilities, *_ = model.compute_affix_probabilities(features.backoff_chains, membership)
    assert suffix_probabilities[2] == pytest.approx([0.5, 0.5])


def test_affix_probabilities_match_recursive_backoff():
    rng = np.random.default_rng(0)
    words = generate_random_words(rng, 200, max_length=6)
    membership = rng.dirichlet(np.ones(3), len(words))
    neighbor_table = np.ones((len(words), 1))
    features = WordFeatures(neighbor_table, neighbor_table, extract_spelling(words), membership)
    model = ClassModel(features, membership)
    suffix_probabilities, *_ = model.compute_affix_probabilities(features.backoff_chains, membership)
    for word, self_membership, actual in zip(words, membership, suffix_probabilities, strict=True):
        expected = model.prior[0]
        for length in range(1, 5):
            has_suffix = [candidate[-length:] == word[-length:] for candidate in words]
            expected = membership[has_suffix].sum(axis=0) - self_membership + 5 * expected
            expected /= expected.sum()
        assert actual == pytest.approx(expected, abs=1e-6)


@pytest.fixture
def weighted_points():
    rng = np.random.default_rng(0)
    return rng.random((300, 4)), rng.integers(1, 50, 300), rng


def test_weighted_kmeans_converges_to_fixed_point_of_scikit_learn_kmeans(weighted_points):
    points, weights, rng = weighted_points
    labels = fit_weighted_kmeans(points, weights, 7, rng)
    centers = [np.average(points[labels == label], axis=0, weights=weights[labels == label]) for label in range(7)]
    reference = KMeans(7, init=np.array(centers)).fit(points, sample_weight=weights)
    np.testing.assert_array_equal(labels, reference.labels_)


def test_weighted_kmeans_returns_at_most_one_cluster_per_distinct_point(weighted_points):
    points, weights, rng = weighted_points
    assert fit_weighted_kmeans(points[np.arange(300) % 3], weights, 7, rng).max() == 2


@pytest.mark.parametrize(("min_class_count", "expected"), [(2, [1, 0, 0, 0]), (3, [1, 0, 2, 0])])
def test_assign_classes_reinitializes_empty_classes_only_up_to_minimum(min_class_count, expected):
    scores = np.eye(3)[[1, 0, 0, 0]]
    initial_labels = np.array([0, 1, 2, 2])
    assert assign_classes(scores, initial_labels, min_class_count=min_class_count).tolist() == expected


def test_compute_merges_matches_brute_force_ward_search():
    rng = np.random.default_rng(0)
    following = rng.poisson(rng.gamma(1, 8, (12, 5))).astype(float)
    preceding = rng.permuted(following, axis=1)
    merges = compute_merges(np.arange(12), WordFeatures(following, preceding, None))

    def compute_size(group):
        token_count = following[group].sum()
        return token_count * (1 - len(group) / token_count) ** 1.5

    def compute_point(group):
        return np.array([np.sqrt(counts[group].sum(axis=0) / counts[group].sum()) for counts in (following, preceding)])

    def compute_cost(pair):
        first_size, second_size = map(compute_size, pair)
        first_point, second_point = map(compute_point, pair)
        return first_size * second_size / (first_size + second_size) * ((first_point - second_point) ** 2).sum()

    expected_groups = [[index] for index in range(12)]
    for k in range(11, 0, -1):
        first_group, second_group = min(itertools.combinations(expected_groups, 2), key=compute_cost)
        expected_groups.remove(first_group)
        expected_groups.remove(second_group)
        expected_groups.append(sorted(first_group + second_group))
        labels = apply_merges(merges, k)
        actual_groups = [np.flatnonzero(labels == label).tolist() for label in range(k)]
        assert sorted(actual_groups) == sorted(expected_groups)


def test_bit_paths_assign_zero_to_merge_target():
    assert compute_bit_paths([(2, 0), (1, 3), (2, 1)]) == ["01", "10", "00", "11"]


@pytest.fixture
def bigram_split():
    """Random bigram counts, with their training counts and held-out counts."""
    rng = np.random.default_rng(0)
    bigram_counts = sparse.csr_array(rng.integers(0, 100_000, (7, 7)))
    return bigram_counts, *split_bigrams(bigram_counts, rng)


def test_split_bigrams_holds_out_one_tenth_of_counts(bigram_split):
    bigram_counts, training_counts, held_out_counts = bigram_split
    assert (training_counts + held_out_counts != bigram_counts).nnz == 0
    assert held_out_counts.sum() == pytest.approx(bigram_counts.sum() / 10, rel=0.01)


def test_held_out_gain_matches_explicit_class_bigram_model(bigram_split):
    _, training_counts, held_out_counts = bigram_split
    # Label 3 represents the unclassified words, and label 4 represents the sequence boundary.
    labels = [0, 1, 0, 2, 1, 3, 4]
    class_counts = np.zeros((5, 5))
    for (first_id, second_id), count in np.ndenumerate(training_counts.toarray()):
        class_counts[labels[first_id], labels[second_id]] += count
    word_counts = training_counts.sum(axis=0)
    saved_bits = 0
    for (first_id, second_id), count in np.ndenumerate(held_out_counts.toarray()):
        transition_probability = (
            class_counts[labels[first_id], labels[second_id]] / class_counts[labels[first_id]].sum()
        )
        emission_probability = word_counts[second_id] / class_counts[:, labels[second_id]].sum()
        unigram_probability = word_counts[second_id] / word_counts.sum()
        saved_bits += count * math.log2(transition_probability * emission_probability / unigram_probability)
    gain = compute_held_out_gain(training_counts, held_out_counts, np.array(labels[:5]))
    assert gain == pytest.approx(saved_bits / held_out_counts.sum(), rel=1e-3)


def test_context_mixtures_are_independent_of_batch_size(monkeypatch):
    joint_counts = np.random.default_rng(0).poisson(2, (7, 4, 4))
    expected = fit_context_mixtures(joint_counts, np.full(4, 0.25))
    monkeypatch.setattr(context_mixture, "_BATCH_WORD_COUNT", 3)
    actual = fit_context_mixtures(joint_counts, np.full(4, 0.25))
    np.testing.assert_array_equal(actual.gains, expected.gains)
    np.testing.assert_array_equal(actual.is_second_component, expected.is_second_component)


def test_mixture_scores_are_independent_of_thread_count(monkeypatch):
    monkeypatch.setattr(mixture, "_BATCH_CELL_COUNT", 60)
    rng = np.random.default_rng(0)
    words = generate_random_words(rng, 200, max_length=6)
    neighbor_table = rng.poisson(2, (len(words), 5)).astype(np.float32)
    get_features = functools.partial(WordFeatures, neighbor_table, neighbor_table, extract_spelling(words))
    initial_labels = np.arange(len(words)) % 3
    monkeypatch.setenv("SRLEX_THREADS", "1")
    expected_scores = fit_mixture(initial_labels, get_features, iteration_count=3)
    monkeypatch.setenv("SRLEX_THREADS", "3")
    np.testing.assert_array_equal(fit_mixture(initial_labels, get_features, iteration_count=3), expected_scores)
