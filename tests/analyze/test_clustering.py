"""Tests of PCA, k-means, mixtures and scores, mostly against scikit-learn or SciPy as the reference."""

import numpy as np
import pytest
from sklearn.cluster import KMeans, kmeans_plusplus
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.mixture import BayesianGaussianMixture

from srlex.analyze import AnalyzeSettings, pca
from srlex.analyze.agreement import build_contingency_table, compute_agreement
from srlex.analyze.bayesian_mixture import BayesianMixture
from srlex.analyze.consensus import run_trials
from srlex.analyze.coordinate_kmeans import extend_labels
from srlex.analyze.figures.colors import OTHER_TAG_COLOR, assign_tag_colors
from srlex.analyze.gram_kmeans import run_lloyd, select_initial_centers
from srlex.analyze.pca import compute_pca_scores, normalize_signs
from srlex.analyze.transitions import build_subnetwork_table, build_transition_table, select_subnetwork

SR_SUBMATRIX = np.array([[0, 0.1, 0.3, 0], [0.1, 0, 0, 0.1], [0.2, 0.2, 0, 0.1], [0, 0, 0.5, 0]])
SR_CLUSTERS = np.array([0, 0, 1, 2])


def generate_blobs(point_count, dimension_count, standard_deviation=4.0):
    """Return the PCA scores of points from five Gaussian clusters, and their true labels."""
    points, labels = make_blobs(point_count, dimension_count, centers=5, cluster_std=standard_deviation, random_state=0)
    return PCA().fit_transform(points)[:, : point_count - 2], labels


def compute_inertia(points, labels):
    return sum(points[labels == label].var(axis=0).sum() * (labels == label).sum() for label in set(labels))


def compute_potential(points, center_indices):
    squared_distances = ((points[:, None] - points[center_indices]) ** 2).sum(axis=2)
    return squared_distances.min(axis=1).sum()


@pytest.mark.parametrize(
    ("row_count", "variance", "dimensions", "n_components", "tolerance"),
    [
        (80, 0.9999, None, 0.9999, 1e-7),
        (80, 0.9, 50, 0.9, 1e-7),
        (80, 1, 7, 7, 1e-4),
        # 4,100 rows exceed MAX_EXACT_ROW_COUNT, so the next two cases test the approximate (sketched) PCA.
        (4100, 1, 7, 7, 0.02),
        (4100, 0.9, 50, 0.9, 1e-3),
        # 2,100 rows fit one block of the sketch, which then needs no `IncrementalPCA`.
        (2100, 0.9, 50, 0.9, 1e-3),
    ],
)
def test_pca_scores_match_scikit_learn(monkeypatch, row_count, variance, dimensions, n_components, tolerance):
    monkeypatch.setattr(pca, "PANEL_COLUMN_COUNT", 70)
    monkeypatch.setattr(pca, "BLOCK_ROW_COUNT", 30)
    noise = np.random.default_rng(0).normal(size=(row_count, 300))
    points = (noise * 0.8 ** np.arange(300) + 50).astype(np.float32)
    actual = compute_pca_scores(points.__getitem__, row_count, variance=variance, dimensions=dimensions)
    expected = PCA(n_components, svd_solver="full").fit_transform(points.astype(float))
    np.testing.assert_allclose(actual, normalize_signs(expected), atol=tolerance)


def test_extend_labels_matches_scikit_learn_iterations():
    points, _ = generate_blobs(300, 20)
    sample_indices = np.arange(0, 300, 6)
    sample_labels = np.arange(50) % 7
    centers = np.array([points[sample_indices[sample_labels == label]].mean(axis=0) for label in range(7)])
    reference = KMeans(7, init=centers, n_init=1, max_iter=2, tol=0).fit(points)
    labels = extend_labels(points, sample_indices, sample_labels, iteration_count=3)
    np.testing.assert_array_equal(labels, reference.labels_)


def test_sampled_trials_reach_scikit_learn_inertia_within_two_percent():
    points, _ = generate_blobs(5000, 10)
    trial_labels = run_trials(points, "kmeans", 0, AnalyzeSettings(trial_ks=(5, 31)))
    for k, labels in zip((5, 31), trial_labels, strict=True):
        reference = KMeans(k, random_state=0).fit(points)
        assert compute_inertia(points, labels) == pytest.approx(reference.inertia_, rel=0.02)


@pytest.mark.parametrize("k", [3, 17])
def test_run_lloyd_matches_scikit_learn_from_same_centers(k):
    points, _ = generate_blobs(300, 20)
    labels, inertia = run_lloyd((points @ points.T).astype(np.float32), np.arange(k))
    reference = KMeans(k, init=points[:k], n_init=1, tol=0).fit(points)
    np.testing.assert_array_equal(labels, reference.labels_)
    assert inertia == pytest.approx(reference.inertia_, rel=1e-5)


def test_initial_centers_match_scikit_learn_mean_potential():
    points, _ = generate_blobs(300, 5, standard_deviation=0.5)
    gram_matrix = (points @ points.T).astype(np.float32)
    rng = np.random.default_rng(0)
    actual = [compute_potential(points, select_initial_centers(gram_matrix, rng.random((11, 4)))) for _ in range(50)]
    expected = [compute_potential(points, kmeans_plusplus(points, 11, random_state=seed)[1]) for seed in range(50)]
    assert np.mean(actual) == pytest.approx(np.mean(expected), rel=0.03)


@pytest.mark.parametrize(("point_count", "dimension_count", "k"), [(300, 3, 8), (150, 12, 15), (60, 100, 5)])
def test_bayesian_mixture_matches_scikit_learn_from_same_initial_labels(point_count, dimension_count, k):
    points, _ = generate_blobs(point_count, dimension_count)
    bound_offsets = []
    for seed in range(2):
        initial_labels = KMeans(k, n_init=1, random_state=np.random.RandomState(seed)).fit_predict(points)
        reference = BayesianGaussianMixture(n_components=k, reg_covar=0, max_iter=300, random_state=seed)
        labels, lower_bound = BayesianMixture(points).fit_components(initial_labels, k)
        np.testing.assert_array_equal(labels, reference.fit_predict(points))
        if dimension_count <= 3:
            assert (labels != initial_labels).any()
        bound_offsets.append(lower_bound - reference.lower_bound_)
    # The lower bounds of `BayesianMixture` and scikit-learn differ by a constant, so the offset must be equal for both
    # seeds.
    assert bound_offsets[0] == pytest.approx(bound_offsets[1], abs=0.01)


def test_agreement_matches_scikit_learn_and_ignores_untagged_words():
    rng = np.random.default_rng(0)
    tags = rng.integers(0, 4, 200)
    clusters = np.where(rng.random(200) < 0.6, tags, rng.integers(0, 7, 200))
    table, _ = build_contingency_table(np.append(clusters, 0), [*map(str, tags), None])
    agreement = compute_agreement(table)
    assert agreement.ari == pytest.approx(adjusted_rand_score(tags, clusters))
    assert agreement.v_measure == pytest.approx(normalized_mutual_info_score(tags, clusters))


def test_many_to_one_counts_majority_tag_of_each_cluster():
    table, _ = build_contingency_table(np.array([0, 0, 0, 1]), list("aabb"))
    assert compute_agreement(table).many_to_one == 0.75


def test_transition_table_averages_mass_over_source_words():
    transitions = build_transition_table(SR_SUBMATRIX, SR_CLUSTERS, per_word=False).filter(source=0)
    assert transitions["mass"].to_list() == pytest.approx([0.1, 0.15, 0.05])
    assert transitions["share"].to_list() == pytest.approx([1 / 3, 1 / 2, 1 / 6])


def test_transition_table_weights_words_equally_when_transitions_setting_is_per_word():
    transitions = build_transition_table(SR_SUBMATRIX, SR_CLUSTERS, per_word=True)
    assert transitions["share"][:3].to_list() == pytest.approx([0.375, 0.375, 0.25])


@pytest.mark.parametrize("per_word", [False, True])
def test_transition_table_reports_mass_outside_word_set(per_word):
    transitions = build_transition_table(SR_SUBMATRIX, SR_CLUSTERS, per_word=per_word)
    assert transitions["outside"][::3].to_list() == pytest.approx([0.7, 0.5, 0.5])


def test_subnetwork_table_reports_largest_external_transition():
    transitions = build_transition_table(SR_SUBMATRIX, SR_CLUSTERS, per_word=False)
    subnetwork = build_subnetwork_table(transitions, [0, 1])
    assert subnetwork["max_external"].to_list() == pytest.approx([1 / 6, 1 / 6, 0.2, 0.2])


@pytest.mark.parametrize(
    ("last_word", "word_indices", "expected_clusters", "expected_description"),
    [
        ("1990", [], [1, 2], "clusters that are mostly numerals or month names"),
        ("year", [], [0, 1, 2], "the largest clusters"),
        ("1990", [1, 7], [0, 2], "the clusters of god, 1990"),
    ],
)
def test_select_subnetwork_uses_listed_words_or_majority_date_clusters(
    last_word, word_indices, expected_clusters, expected_description
):
    words = ["america", "god", "majesty", "march", "june", "july", "last", last_word]
    selection = select_subnetwork(words, np.array([0, 0, 0, 0, 1, 1, 1, 2]), word_indices)
    assert selection.clusters == expected_clusters
    assert selection.description == expected_description


def test_tag_colors_are_distinct_for_15_most_frequent_tags():
    colors = assign_tag_colors([f"T{index}" for index in range(45) for _ in range(index + 1)])
    specific_colors = {tag: color for tag, color in colors.items() if tag and color != OTHER_TAG_COLOR}
    assert set(specific_colors) == {f"T{index}" for index in range(30, 45)}
    assert len(set(specific_colors.values())) == 15
