"""The consensus of trials, against SciPy and scikit-learn."""

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from srlex.analyze import AnalyzeSettings, consensus


@pytest.fixture
def trial_labels():
    """Random labels of 300 words, which span several blocks, in 70 trials."""
    return np.random.default_rng(0).integers(0, 3, (70, 300))


def test_pair_distances_equal_hamming_distances(trial_labels):
    np.testing.assert_allclose(consensus.compute_pair_distances(trial_labels), pdist(trial_labels.T, "hamming"))


@pytest.mark.parametrize(("reference_count", "stride"), [(1000, 1), (100, 3)])
def test_profile_distances_equal_correlation_distances(trial_labels, monkeypatch, reference_count, stride):
    monkeypatch.setattr(consensus, "MAX_REFERENCE_WORD_COUNT", reference_count)
    coassociation = 1 - squareform(pdist(trial_labels.T, "hamming"))
    expected = pdist(coassociation[:, ::stride], "correlation")
    np.testing.assert_allclose(consensus.compute_profile_distances(trial_labels), expected)


def test_profile_distances_are_finite_if_no_trial_separates_any_words():
    assert np.isfinite(consensus.compute_profile_distances(np.zeros((5, 4), np.int16))).all()


def test_cut_tree_matches_scipy_and_numbers_clusters_by_first_word(trial_labels):
    tree = consensus.build_consensus_tree(trial_labels, "profiles")
    for k, labels in consensus.cut_tree(tree, [2, 7, 24, 999]).items():
        assert adjusted_rand_score(labels, hierarchy.cut_tree(tree, k)[:, 0]) == 1
        assert list(dict.fromkeys(labels)) == list(range(k))


@pytest.mark.parametrize("method", ["profiles", "pairs"])
@pytest.mark.parametrize("algorithm", ["kmeans", "bgm"])
def test_consensus_recovers_separated_clusters(algorithm, method):
    points, true_labels = make_blobs(100, 10, centers=5, random_state=0)
    settings = AnalyzeSettings(trial_ks=(3, 5, 7, 11), repeats=2, consensus=method)
    labels_by_k = consensus.cluster_by_consensus(points - points.mean(axis=0), [5], settings, algorithm)
    assert adjusted_rand_score(true_labels, labels_by_k[5]) == 1


def test_resampled_trials_are_stratified_by_k(monkeypatch):
    monkeypatch.setattr(consensus, "build_consensus_tree", lambda labels, _: labels)
    # Each trial's labels are its own index. There are four repeats of three values of k.
    trial_indices = np.arange(12)[:, None].repeat(5, axis=1)
    samples = np.array(list(consensus.iter_resampled_trees(trial_indices, AnalyzeSettings(repeats=4))))[:, :, 0]
    assert len(np.unique(samples, axis=0)) == consensus.RESAMPLE_COUNT
    assert (samples % 3 == np.arange(12) % 3).all()
