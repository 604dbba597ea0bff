"""Token-level scores of the classes and the tagger."""

import polars as pl
import pytest
from sklearn.metrics import v_measure_score

from srlex import study


def test_score_matches_counts_over_tagged_corpus(labeled_run, gold_tokens, tag_to_table, run_cli):
    table = tag_to_table(labeled_run).with_columns(gold=gold_tokens["tag"], type=pl.col("word").str.to_lowercase())
    majority_tag = pl.col("gold").mode().sort().first()
    table = table.with_columns(class_tag=majority_tag.over("class"), word_tag=majority_tag.over("type"))
    minority_tokens = table.filter(pl.col("gold") != pl.col("word_tag"))

    scores = study.score(labeled_run)
    assert scores.tokens.v_measure == pytest.approx(v_measure_score(table["gold"], table["class"]))
    assert scores.tokens.many_to_one > scores.by_word.many_to_one
    assert scores.minority_share == pytest.approx(len(minority_tokens) / len(table))
    assert scores.minority == pytest.approx((minority_tokens["class_tag"] == minority_tokens["gold"]).mean())
    assert scores.minority > 0.8
    assert scores.tagger.tokens == pytest.approx((table["tag"] == table["gold"]).mean())
    assert scores.tagger.minority == pytest.approx((minority_tokens["tag"] == minority_tokens["gold"]).mean())
    assert f"many-to-one {scores.minority:.3f}" in run_cli("score", "--run", labeled_run).output
