"""`study.dissimilarities`."""

import itertools

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from srlex import study
from srlex.store.errors import InputError

KNOWN_WORDS = ["w9x50", "w0x0", "w4x3"]


def test_hellinger_matrices_match_pdist_in_list_order(multi_chunk_run, tmp_path):
    word_list_path = tmp_path / "words.txt"
    word_list_path.write_text("W9x50\nabsent\nw0x0\nw9x50\nw4x3\n")
    result = study.dissimilarities(multi_chunk_run, word_list_path, distance="hellinger")
    assert result.words == ["w9x50", "absent", "w0x0", "w4x3"]
    assert result.missing == ["absent"]

    word_ids = [multi_chunk_run.words.index(word) for word in KNOWN_WORDS]
    known_indices = [0, 2, 3]
    sr_matrices = multi_chunk_run.to_zarr()[:]
    for gamma, matrix, sr_matrix in zip(multi_chunk_run.gammas, result.matrices, sr_matrices, strict=True):
        expected = squareform(pdist(np.sqrt((1 - gamma) * sr_matrix[word_ids] / 2)))
        np.testing.assert_allclose(matrix[np.ix_(known_indices, known_indices)], expected, atol=1e-5)
        assert np.isnan(matrix[1, known_indices]).all()


def test_adjusted_distance_equals_one_minus_similarity(multi_chunk_run):
    result = study.dissimilarities(multi_chunk_run, [*KNOWN_WORDS, "absent"], gamma=0.2, drop_missing=True)
    assert result.words == KNOWN_WORDS
    for _, first_word, second_word, dissimilarity in result.table().rows():
        similarity = study.similarity(multi_chunk_run, first_word, second_word, gamma=0.2)["similarity"][0]
        assert dissimilarity == pytest.approx(1 - similarity, abs=1e-5)


def test_adjusted_distance_removes_frequency_bias(multi_chunk_run):
    # All words of a class have the same true successor distribution, so any difference between the distances for
    # `frequent_words` and `rare_words` is frequency bias.
    frequent_words = [f"w{label}x{rank}" for label, rank in itertools.product(range(10), range(5))]
    rare_words = [f"w{label}x{rank}" for label, rank in itertools.product(range(10), range(100, 105))]
    labels = np.arange(50) // 5
    has_different_class = labels[:, None] != labels

    def compute_bias(distance):
        """Return how much larger the rare words' distances are, in standard deviations of the frequent words'."""
        result = study.dissimilarities(multi_chunk_run, frequent_words + rare_words, gamma=0.8, distance=distance)
        frequent_distances = result.matrices[0, :50, :50][has_different_class]
        rare_distances = result.matrices[0, 50:, :50][has_different_class]
        return (rare_distances.mean() - frequent_distances.mean()) / frequent_distances.std()

    assert compute_bias("hellinger") > 1
    assert abs(compute_bias("adjusted")) < 0.2


def test_dissimilarities_rejects_fewer_than_two_known_words(multi_chunk_run):
    with pytest.raises(InputError, match="keep_words"):
        study.dissimilarities(multi_chunk_run, ["w0x0", "W0X0", "absent"])
