"""The analysis of a `smoothed` run, which clusters the low-rank part of its SRs, and the ranges of its scores."""

import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from toy import generate_toy_sentences, write_conllu

from srlex.analyze import AnalyzeSettings, analyze, features
from srlex.analyze.descriptions import describe_analysis_methods, format_analysis_summary
from srlex.ingest import ingest
from srlex.store import open_run
from srlex.store.errors import InputError
from srlex.train import TrainSettings, train
from srlex.train.counts.smoothed import model
from srlex.train.counts.smoothed.discounting import Discount

TRAIN_SETTINGS = TrainSettings(gammas=(0.2, 0.8), min_count=3)
SETTINGS = AnalyzeSettings(words=("nva",), trial_ks=(3, 5, 7), repeats=4, map=False, figures=False)


@pytest.fixture(scope="module")
def source_run_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("low-rank")
    ingest(directory / "run", write_conllu(directory / "toy.conllu", generate_toy_sentences(1000)))
    train(directory / "run", TRAIN_SETTINGS)
    return directory / "run"


@pytest.fixture
def run_path(tmp_path, source_run_path):
    return shutil.copytree(source_run_path, tmp_path / "run")


@pytest.mark.parametrize("predecessors", [False, True], ids=["derived", "trained"])
def test_low_rank_rows_equal_stored_rows_when_counts_have_no_weight(run_path, monkeypatch, predecessors):
    monkeypatch.setattr(model, "fit_discount", lambda *_: Discount(scale=0, concentration=1e12))
    train(run_path, replace(TRAIN_SETTINGS, predecessors=predecessors), force=True)
    run = open_run(run_path)
    word_ids = np.array([0, 9, 3])
    low_rank_readers = features.create_distribution_readers(run, 0.8, "both", "low_rank")
    stored_readers = features.create_distribution_readers(run, 0.8, "both", "stored")
    for read_low_rank, read_stored in zip(low_rank_readers, stored_readers, strict=True):
        np.testing.assert_allclose(read_low_rank(word_ids).rows, read_stored(word_ids).rows, rtol=1e-3)


@pytest.mark.parametrize(("max_token_count", "is_low_rank"), [(10**6, True), (1000, False)])
def test_methods_mention_low_rank_part_only_for_small_corpus(run_path, monkeypatch, max_token_count, is_low_rank):
    monkeypatch.setattr(features, "MAX_LOW_RANK_TOKEN_COUNT", max_token_count)
    manifest = analyze(run_path, SETTINGS)
    assert manifest.summary["scores"][0]["ari"] == 1
    assert ("the low-rank part of each word's" in " ".join(describe_analysis_methods(manifest))) == is_low_rank


def test_analyze_rejects_low_rank_rows_for_other_learner(writable_run):
    with pytest.raises(InputError, match=r"analyze\.rows=low_rank needs train\.learner=smoothed"):
        analyze(writable_run, replace(SETTINGS, rows="low_rank"))


def test_score_range_contains_score_and_is_wider_for_arbitrary_cut(run_path):
    # The toy words have three classes, so a cut into ten clusters depends on the trials.
    manifest = analyze(run_path, replace(SETTINGS, cuts=(3, 10)))
    metrics = open_run(run_path).table("metrics")
    for name in ("ari", "nmi", "purity"):
        assert metrics.select(pl.col(name).is_between(pl.col(f"{name}_min"), pl.col(f"{name}_max")).all()).item()
    widths = metrics.filter(gamma=0.2).select(pl.col("ari_max") - pl.col("ari_min")).to_series()
    assert widths[0] == 0
    assert widths[1] > 0.01
    assert "ARI 1.000 (1.00 to 1.00)" in "\n".join(format_analysis_summary(manifest))


def test_scores_have_no_range_for_single_repeat(run_path):
    manifest = analyze(run_path, replace(SETTINGS, repeats=1))
    assert manifest.summary["scores"][0]["ari_min"] is None
    assert "ARI 1.000  NMI" in "\n".join(format_analysis_summary(manifest))
