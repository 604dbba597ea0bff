"""The word lookups, compared with computations on the dense matrix."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.polynomial import polynomial
from sklearn.decomposition import PCA

from srlex import study
from srlex.analyze.vectors import compute_vocabulary_vectors
from srlex.store import open_run
from srlex.store.errors import InputError, UnknownWordError
from srlex.study.ranking import MIN_PAIR_COUNT, select_top_by_pmi, select_top_columns


def read_dense_matrix(run, gamma):
    return np.asarray(run.to_zarr()[run.gammas.index(gamma)], np.float64)


def compute_adjusted_cosines(run, vectors, query_word, words):
    """Return the cosines of `query_word` with `words`, after regressing a cubic in log count out of `vectors`."""
    log_counts = np.log(np.minimum(run.vocabulary["count"].to_numpy(), 1000))
    residuals = vectors - polynomial.polyval(log_counts, polynomial.polyfit(log_counts, vectors, 3)).T
    residuals /= np.linalg.norm(residuals, axis=1, keepdims=True)
    word_ids = [run.words.index(word) for word in words]
    return residuals[word_ids] @ residuals[run.words.index(query_word)]


@pytest.mark.parametrize("word", ["w3x0", "w7x100"])
@pytest.mark.parametrize("by", ["occupancy", "pmi"])
@pytest.mark.parametrize("lookup", [study.successors, study.predecessors])
def test_lookup_ranking_matches_dense_computation(multi_chunk_run, word, by, lookup):
    word_id = multi_chunk_run.words.index(word)
    token_counts = multi_chunk_run.vocabulary["count"].to_numpy()
    pair_matrix = token_counts[:, None] * read_dense_matrix(multi_chunk_run, 0.8)
    pair_counts = pair_matrix[word_id] if lookup is study.successors else pair_matrix[:, word_id]
    occupancy = pair_counts / token_counts[word_id]
    pmi = np.log2(0.2 * occupancy * token_counts.sum() / token_counts)
    expected_ids = np.argsort(-pair_counts)[:8]
    if by == "pmi":
        candidate_ids = np.flatnonzero(pair_counts >= 3)
        if len(candidate_ids) < 8:
            candidate_ids = expected_ids
        expected_ids = candidate_ids[np.argsort(-pmi[candidate_ids])[:8]]

    table = lookup(multi_chunk_run, word.upper(), gamma=0.8, n=8, by=by)
    assert table["word"].to_list() == [multi_chunk_run.words[index] for index in expected_ids]
    expected_values = np.column_stack([occupancy, pmi, pair_counts])[expected_ids]
    np.testing.assert_allclose(table["occupancy", "pmi", "pairs"], expected_values, rtol=1e-5)


def test_predecessors_uses_trained_predecessor_matrix(trained_run):
    run = open_run(trained_run)
    table = study.predecessors(run, "nouna", n=10_000)
    np.testing.assert_allclose(table["occupancy"], np.sort(run.row("nouna", predecessors=True))[::-1])
    assert table["word"][0] == "the"


@pytest.fixture(scope="module")
def neighbor_table(multi_chunk_run):
    """All neighbours of the word w3x0 at γ = 0.2."""
    return study.neighbours(multi_chunk_run, "w3x0", n=10_000)


def test_neighbours_excludes_query_word_and_special_tokens(multi_chunk_run, neighbor_table):
    assert set(neighbor_table["word"]) == set(multi_chunk_run.words) - {"w3x0", "<eos>", "<unk>"}


def test_neighbours_ranks_words_of_same_class_first(neighbor_table):
    assert neighbor_table["similarity"].is_sorted(descending=True)
    assert neighbor_table["word"][:50].str.starts_with("w3x").all()


def test_neighbours_matches_reference_frequency_adjustment(multi_chunk_run, neighbor_table):
    vectors = compute_vocabulary_vectors(multi_chunk_run)
    expected = compute_adjusted_cosines(multi_chunk_run, vectors, "w3x0", neighbor_table["word"])
    np.testing.assert_allclose(neighbor_table["similarity"], expected, atol=1e-5)


def test_neighbours_approximates_dense_pca(multi_chunk_run, neighbor_table):
    vectors = PCA(100, svd_solver="full").fit_transform(np.sqrt(0.8 * read_dense_matrix(multi_chunk_run, 0.2)))
    expected = compute_adjusted_cosines(multi_chunk_run, vectors, "w3x0", neighbor_table["word"])
    # The tolerance is atol=0.05 because the eigenvalues near component 100 are almost equal, so srlex and scikit-learn
    # select different trailing components.
    np.testing.assert_allclose(neighbor_table["similarity"], expected, atol=0.05)


def test_similarity_matches_neighbours(multi_chunk_run, neighbor_table):
    table = study.similarity(multi_chunk_run, "w3x0", neighbor_table["word"][5])
    assert table["gamma"].to_list() == [0.2, 0.8]
    assert table["similarity"][0] == pytest.approx(neighbor_table["similarity"][5], abs=1e-6)


@pytest.mark.parametrize("lookup", [study.successors, study.predecessors, study.neighbours])
@pytest.mark.parametrize(
    ("word", "options", "error_type", "message"),
    [
        ("Once", {}, UnknownWordError, r"occurs 1 time.*min_count"),
        ("w3xx1", {}, UnknownWordError, r"Close spellings: .*w3x1"),
        ("w3x0", {"gamma": 0.5}, InputError, r"0\.2, 0\.8"),
        ("w3x0", {"n": 0}, InputError, "at least 1"),
    ],
)
def test_lookup_rejects_invalid_query(multi_chunk_run, lookup, word, options, error_type, message):
    with pytest.raises(error_type, match=message):
        lookup(multi_chunk_run, word, **options)


def test_lookup_commands_do_not_import_large_dependencies(special_words_run):
    script = """import sys
from srlex.cli.main import main
assert not {"numpy", "polars"} & set(sys.modules)
for command in ("successors", "predecessors", "neighbours"):
    assert main([command, "null", "--run", sys.argv[1]]) == 0
assert not {"torch", "spacy", "sklearn", "scipy", "dask", "pandas", "numba"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, str(special_words_run.directory)], check=True, capture_output=True)


@pytest.mark.parametrize(("column_count", "n"), [(5, 9), (100, 3), (1013, 10), (1024, 1)])
def test_select_top_columns_matches_full_sort(column_count, n):
    scores = np.random.default_rng(0).normal(size=(200, column_count))
    np.testing.assert_array_equal(select_top_columns(scores, n), np.argsort(-scores, axis=1)[:, :n])


@pytest.mark.parametrize(("column_count", "n"), [(5, 9), (1013, 10)])
def test_select_top_by_pmi_matches_full_sort(column_count, n):
    rng = np.random.default_rng(0)
    rows = rng.dirichlet(np.ones(column_count), 50)
    token_counts = np.geomspace(1, 100_000, 50)
    unigram_probabilities = rng.dirichlet(np.ones(column_count))
    top_columns = select_top_by_pmi(rows, select_top_columns(rows, n), token_counts, unigram_probabilities)

    for row, token_count, columns in zip(rows, token_counts, top_columns, strict=True):
        ranked_count = max(np.count_nonzero(row * token_count >= MIN_PAIR_COUNT), n)
        ranked_columns = np.argsort(-row)[:ranked_count]
        pmi_order = np.argsort(-(row / unigram_probabilities)[ranked_columns])
        np.testing.assert_array_equal(columns, ranked_columns[pmi_order[:n]])
