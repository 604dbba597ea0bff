"""`study.score_text`, `study.score_texts` and `study.score_words`, at single discount factors."""

import numpy as np
import polars as pl
import pytest

from srlex import study
from srlex.store.errors import InputError


def compute_reference_scores(run, words, gamma, max_lag):
    """Return the surprisal and the PMI of each word of one sequence, shape (words, 2), with NaN for unknown words."""
    matrix = (1 - gamma) * np.asarray(run.to_zarr()[run.gammas.index(gamma)], np.float64)
    token_counts = run.vocabulary["count"].to_numpy()
    word_ids = [run.words.index(word if word in run.words else "<unk>") for word in ["<eos>", *words]]
    scores = []
    for position, word in enumerate(words, 1):
        if word not in run.words:
            scores.append([np.nan, np.nan])
            continue
        target_id = word_ids[position]
        lags = range(1, min(position, max_lag) + 1)
        entries = [matrix[word_ids[position - lag], target_id] for lag in lags]
        probability = np.average(entries, weights=[gamma ** (lag - 1) for lag in lags])
        unigram_probability = token_counts[target_id] / token_counts.sum()
        scores.append([-np.log2(probability), np.log2(probability / unigram_probability)])
    return np.array(scores)


@pytest.fixture(scope="module")
def english_run(create_run):
    return create_run("The dog didn't bark.\nThe cat did bark, the dog ran.\nA cat ran.\n" * 5, tokenizer="spacy")


@pytest.mark.parametrize(
    ("gamma", "context", "max_lag"), [(0.2, None, 5), (0.8, None, 31), (0.8, 1, 1), (0.2, 500, 500)]
)
def test_score_text_matches_reference_implementation(multi_chunk_run, gamma, context, max_lag):
    rng = np.random.default_rng(1)
    sequences = [list(rng.choice(multi_chunk_run.words[2:], length)) for length in (90, 1, 12)]
    sequences[0][40] = "unheard"
    text = "\n\n".join(" ".join(words).upper() for words in sequences)

    table = study.score_text(multi_chunk_run, text, context=context)
    expected = np.concatenate([compute_reference_scores(multi_chunk_run, words, gamma, max_lag) for words in sequences])
    np.testing.assert_allclose(table[f"surprisal_{gamma}", f"pmi_{gamma}"], expected, atol=1e-5)
    assert table.filter(~pl.col("known"))["position", "token"].rows() == [(41, "UNHEARD")]


def test_continuation_probabilities_sum_to_one(english_run):
    stimuli = pl.DataFrame({"text": [f"the dog {word}" for word in english_run.words[2:]]})
    table = study.score_texts(english_run, stimuli, tokenised=True)
    word_probability = (2 ** -table.filter(position=3)["surprisal_0.8"]).sum()
    context_rows = english_run.rows(["dog", "the", "<eos>"], 0.8)
    special_token_probability = 0.2 * np.average(context_rows[:, :2].sum(axis=1), weights=0.8 ** np.arange(3))
    assert word_probability + special_token_probability == pytest.approx(1, abs=1e-5)


def test_score_texts_preserves_input_rows_and_columns(english_run, tmp_path):
    stimuli_path = tmp_path / "stimuli.csv"
    stimuli_path.write_text('item,token,text\n007,NA,"The dog didn’t\nbark."\n=1,null,\n3,x,A yak\n', "utf-8")
    table = study.score_texts(english_run, stimuli_path)
    first_text_tokens = ["The", "dog", "did", "n't", "bark", "."]
    assert table["item", "token", "position", "sr_token", "known"].rows() == [
        *(("007", "NA", position, token, True) for position, token in enumerate(first_text_tokens, 1)),
        ("=1", "null", None, None, None),
        ("3", "x", 1, "A", True),
        ("3", "x", 2, "yak", False),
    ]
    assert table["pmi_0.5"][7] == study.score_text(english_run, "A")["pmi_0.5"][0]


def test_score_words_sums_tokens_per_cell_within_groups(english_run):
    stimuli = pl.DataFrame(
        {
            "item": [1, 2, 1, 2, 1, 1, 2],
            "word": ["The", "A", "dog", "yak,", "didn't", "bark.", None],
            "rt": [301.5, 280, 350, 500, 320, 410, None],
        }
    )
    table = study.score_words(english_run, stimuli, by="item")
    assert table[stimuli.columns].equals(stimuli)
    assert table["tokens"].to_list() == [1, 1, 1, 2, 2, 2, None]
    assert table["known"].to_list() == [True, True, True, False, True, True, None]

    item_1_bits = compute_reference_scores(english_run, ["the", "dog", "did", "n't", "bark", "."], 0.5, 10)[:, 0]
    item_2_bits = compute_reference_scores(english_run, ["a"], 0.5, 10)[:, 0]
    expected = [
        item_1_bits[0],
        item_2_bits[0],
        item_1_bits[1],
        np.nan,
        item_1_bits[2:4].sum(),
        item_1_bits[4:].sum(),
        np.nan,
    ]
    np.testing.assert_allclose(table["surprisal_0.5"], expected, atol=1e-5)


def test_score_text_treats_literal_special_tokens_as_unknown(multi_chunk_run):
    table = study.score_text(multi_chunk_run, "w1x0 <eos> <unk> w2x0")
    assert table["known"].to_list() == [True, False, False, True]


def test_score_text_rejects_blank_text(english_run):
    with pytest.raises(InputError, match="contains no words"):
        study.score_text(english_run, " \n")


def test_score_text_rejects_zero_context(english_run):
    with pytest.raises(InputError, match="context=0"):
        study.score_text(english_run, "a", context=0)


def test_score_words_rejects_missing_group_column(english_run):
    with pytest.raises(InputError, match="no column 'item'"):
        study.score_words(english_run, pl.DataFrame({"word": ["a"]}), by="item")
