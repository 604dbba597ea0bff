"""The pair scores, the frames and the SR series of a curve, compared with reference implementations."""

import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from run_files import read_corpus_words
from sklearn.metrics import adjusted_rand_score

from srlex.study.curves.frames import compute_frame_membership
from srlex.study.curves.pair_scores import compute_pair_scores
from srlex.train.counts.series import compute_rows_and_columns
from srlex.train.lambda_returns import LambdaReturn

BOUNDARY_ID = 0
COMMA_ID = 5


@given(st.lists(st.tuples(st.sets(st.integers(0, 3), max_size=2), st.sampled_from("nv")), min_size=3, max_size=12))
def test_pair_scores_match_loop_over_pairs(words):
    hit_count = 0
    same_category_count = 0
    same_tag_count = 0
    for (categories_a, tag_a), (categories_b, tag_b) in itertools.combinations(words, 2):
        has_same_category = bool(categories_a & categories_b)
        has_same_tag = tag_a == tag_b
        hit_count += has_same_category and has_same_tag
        same_category_count += has_same_category
        same_tag_count += has_same_tag

    category_sets = [categories for categories, _ in words]
    tags = [tag for _, tag in words]
    membership = np.array([np.isin(range(4), list(categories)) for categories in category_sets])
    scores = compute_pair_scores(membership, tags)
    assert scores.accuracy == (hit_count / same_category_count if same_category_count else None)
    assert scores.completeness == hit_count / same_tag_count
    if all(len(categories) < 2 for categories in category_sets):
        # A word without a category gets a unique negative label.
        labels = [min(categories, default=-1 - index) for index, categories in enumerate(category_sets)]
        assert scores.ari == pytest.approx(adjusted_rand_score(tags, labels))


@given(st.lists(st.lists(st.integers(1, COMMA_ID), max_size=8), min_size=1, max_size=20), st.integers(1, 6))
def test_frame_membership_matches_trigram_counts(utterances, frame_count):
    token_ids = [BOUNDARY_ID]
    trigrams = []
    for words in utterances:
        token_ids += [*words, BOUNDARY_ID]
        trigrams += [trigram for trigram in zip(words, words[1:], words[2:], strict=False) if COMMA_ID not in trigram]
    frame_counts = Counter((left, right) for left, _, right in trigrams)
    expected_members = []
    for frame, _ in frame_counts.most_common(frame_count):
        expected_members.append({middle for left, middle, right in trigrams if (left, right) == frame})

    is_word = np.array([False, True, True, True, True, False])
    membership = compute_frame_membership(np.array(token_ids), is_word, frame_count)
    assert [set(np.flatnonzero(column)) for column in membership.T if column.any()] == expected_members


@pytest.mark.parametrize("gamma", [0, 0.2, 0.8])
def test_neumann_series_rows_and_columns_match_exact_learner(create_run, gamma):
    lines = [" ".join(map(str, numbers % 40)) for numbers in np.random.default_rng(0).zipf(1.3, (300, 9))]
    run = create_run("<unk>\n" + "\n".join(lines), gammas=(gamma,), min_count=1)
    tokens = read_corpus_words(run.corpus)
    token_ids = np.array([run.get_word_id(token) for token in tokens])
    word_ids = np.array([2, 9, 30])

    rows, columns = compute_rows_and_columns(token_ids, word_ids, LambdaReturn(gamma, 0.9))
    expected_matrix = (1 - gamma) * run.to_zarr()[0]
    np.testing.assert_allclose(rows, expected_matrix[word_ids], atol=2e-5)
    np.testing.assert_allclose(columns, expected_matrix[:, word_ids].T, atol=2e-5)
