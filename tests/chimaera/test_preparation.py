"""Clustering word vectors by their features and by the word order of the training sentences."""

import math
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from srlex.chimaera.preparation import cluster_by_word_order, compute_bigram_log_likelihood, refine_clusters, run_kmeans


def sample_points(centers, rng):
    """Return 30 points from a narrow Gaussian around each centre."""
    return rng.normal(np.repeat(centers, 30, axis=0), 0.1)


def sample_sentences(templates, classes, rng):
    """Return four sentences of word ids per template. The two ids after the last word are the start and end markers."""
    start_id = len(classes)
    end_id = len(classes) + 1
    sentences = []
    for template in templates * 4:
        word_ids = [rng.choice(np.flatnonzero(classes == word_class)) for word_class in template]
        sentences.append(np.array([start_id, *word_ids, end_id]))
    return sentences


def compute_reference_log_likelihood(sentences, labels):
    bigrams = [bigram for sentence in sentences for bigram in pairwise(sentence)]
    class_bigram_counts = Counter((labels[left], labels[right]) for left, right in bigrams)
    left_class_counts = Counter(labels[left] for left, _ in bigrams)
    right_class_counts = Counter(labels[right] for _, right in bigrams)
    right_word_counts = Counter(right for _, right in bigrams)
    log_likelihood = 0
    for left, right in bigrams:
        transition_probability = class_bigram_counts[labels[left], labels[right]] / left_class_counts[labels[left]]
        emission_probability = right_word_counts[right] / right_class_counts[labels[right]]
        log_likelihood += math.log(transition_probability * emission_probability)
    return log_likelihood


def test_bigram_log_likelihood_matches_reference_up_to_constant():
    sentences = [np.array([4, 0, 2, 1, 5]), np.array([4, 1, 3, 3, 0, 5])]
    labelings = [np.array([0, 0, 1, 1, 2, 3]), np.array([0, 1, 0, 1, 2, 3])]
    actual = [compute_bigram_log_likelihood(sentences, labels) for labels in labelings]
    expected = [compute_reference_log_likelihood(sentences, labels) for labels in labelings]
    assert actual[0] - actual[1] == pytest.approx(expected[0] - expected[1])


def test_refine_clusters_corrects_mislabeled_points():
    points = sample_points([[0, 0], [1, 0]], np.random.default_rng(0))
    initial_labels = np.arange(60) < 20
    np.testing.assert_array_equal(refine_clusters(points, initial_labels), np.arange(60) < 30)


def test_cluster_by_word_order_recovers_classes_where_kmeans_fails():
    # The three centres represent inanimate nouns, animate nouns and verbs. The animate nouns are closer to the verbs
    # than to the inanimate nouns.
    rng = np.random.default_rng(0)
    points = sample_points([[0, 0], [3, 0], [3, 1]], rng)
    classes = np.repeat([0, 0, 1], 30)
    assert adjusted_rand_score(classes, run_kmeans(points, 2, rng=rng)) < 0.2
    clusters = cluster_by_word_order(points, 2, sample_sentences([(0, 1, 0), (0, 1)], classes, rng), rng=rng)
    assert adjusted_rand_score(classes, clusters) == 1


def test_cluster_by_word_order_recovers_three_classes():
    rng = np.random.default_rng(0)
    points = sample_points([[0, 0], [3, 0], [3, 1], [0, 1]], rng)
    classes = np.repeat([0, 0, 1, 2], 30)
    clusters = cluster_by_word_order(points, 3, sample_sentences([(2, 0, 1, 0), (0, 1, 2, 0)], classes, rng), rng=rng)
    assert adjusted_rand_score(classes, clusters) == 1


def test_cluster_by_word_order_does_not_recover_classes_independent_of_features():
    rng = np.random.default_rng(0)
    points = sample_points([[0, 0], [3, 0], [3, 1]], rng)
    classes = np.arange(90) % 2
    clusters = cluster_by_word_order(points, 2, sample_sentences([(0, 1, 0), (0, 1)], classes, rng), rng=rng)
    assert adjusted_rand_score(classes, clusters) < 0.1
