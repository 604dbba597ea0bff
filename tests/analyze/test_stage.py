"""Tests of the analyze stage on trained toy corpora whose word classes are known."""

import shutil
import subprocess
import sys

import matplotlib
import numpy as np
import polars as pl
import pytest
from fast_settings import FAST_ANALYZE_SETTINGS
from reporters import RecordingReporter
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.preprocessing import normalize
from toy import generate_toy_text, write_conllu

from srlex.analyze import AnalyzeSettings, analyze, pca
from srlex.analyze.features import read_distribution
from srlex.analyze.figures.colors import match_clusters
from srlex.analyze.layout import compute_layouts
from srlex.analyze.vectors import compute_vocabulary_vectors
from srlex.ingest import IngestSettings, ingest
from srlex.store import open_run
from srlex.store.errors import InputError, ResourceError
from srlex.train import TrainSettings, train


def create_settings(**overrides):
    """Return fast settings without the map, the figures or the control."""
    return AnalyzeSettings(**{"map": False, "figures": False, "control": False, **FAST_ANALYZE_SETTINGS, **overrides})


def test_analyze_recovers_toy_classes_with_both_algorithms(analyzed_run):
    metrics = open_run(analyzed_run).table("metrics")
    range_columns = ["ari_min", "ari_max", "nmi_min", "nmi_max", "purity_min", "purity_max"]
    assert metrics.columns == ["words", "algorithm", "gamma", "k", "ari", "nmi", "purity", *range_columns]
    assert metrics.filter(words="nva", gamma=0.2, k=3)["ari"].to_list() == [1, 1]


# This program analyses the run sys.argv[1], and prints the modules that are imported outside the main thread. It makes
# the PCA of the toy vocabulary use dask-ml.
THREAD_IMPORTS_CODE = """
import sys, threading
from srlex.analyze import AnalyzeSettings, analyze, pca

class ImportPrinter:
    def find_spec(self, name, *_):
        if threading.current_thread() is not threading.main_thread():
            print(name)

pca.is_sketched = lambda *_: True
pca.EXTRA_DIRECTION_COUNT = -96
pca._count_incremental_blocks = lambda *_: 2
sys.meta_path.insert(0, ImportPrinter())
analyze(sys.argv[1], AnalyzeSettings(words=("nva",), trial_ks=(3,), repeats=1, cuts=(3,)))
"""


def test_task_threads_import_no_library_that_other_libraries_detect(writable_run):
    train(writable_run, TrainSettings(gammas=(0.2,)))
    result = subprocess.run([sys.executable, "-c", THREAD_IMPORTS_CODE, writable_run], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert not {"xarray", "pandas", "dask.array", "dask.dataframe", "torch"} & set(result.stdout.split())


def test_untrained_control_scores_near_chance(writable_run):
    train(writable_run, TrainSettings(learner="fitted", gammas=(0.2,), hidden=32, fitted_steps=2))
    summary = analyze(writable_run, create_settings(control=True, figures=True, words=("nva",))).summary
    run = open_run(writable_run)
    assert run.table("control").filter(k=3)["ari"].max() < 0.15
    assert set(run.table("umap")["model"]) == {"trained", "untrained"}
    assert "random weights" in summary["figures"]["fig04-emergence"]
    assert "fig03-losses" in summary["figures"]


def test_control_is_omitted_for_learner_without_network(analyzed_run):
    run = open_run(analyzed_run)
    manifest = run.get_manifest("analyze")
    assert manifest.settings["control"] is True
    assert "analysis/control.parquet" not in manifest.files
    assert set(run.table("umap")["model"]) == {"trained"}
    assert "random weights" not in manifest.summary["figures"]["fig04-emergence"]


def test_scan_table_covers_every_k_up_to_word_count(analyzed_run):
    scan = open_run(analyzed_run).table("scan").filter(words="nva", gamma=0.5, algorithm="bgm")
    assert scan["k"].to_list() == list(range(2, 85))


def test_metrics_table_matches_scores_of_stored_clusters(analyzed_run):
    run = open_run(analyzed_run)
    cut = {"words": "extended", "algorithm": "kmeans", "gamma": 0.8, "k": 13}
    words = run.table("clusters").filter(**cut).join(run.table("words"), on=["words", "word"])
    expected_ari = adjusted_rand_score(words["pos"], words["cluster"])
    assert run.table("metrics").filter(**cut)["ari"].item() == pytest.approx(expected_ari)
    assert {"null", "nan", "007", '"'} <= set(words["word"])


def test_transitions_from_adjective_cluster_mostly_target_noun_cluster(analyzed_run):
    run = open_run(analyzed_run)
    cut = {"words": "nva", "algorithm": "kmeans", "gamma": 0.2, "k": 3}
    cluster_by_tag = dict(run.table("composition").filter(**cut).select("pos", "cluster").iter_rows())
    transition = run.table("transitions").filter(**cut, source=cluster_by_tag["ADJ"], target=cluster_by_tag["NOUN"])
    assert transition["share"].item() > 0.8


def test_analyze_writes_png_pdf_and_data_for_every_figure(analyzed_run):
    names = list(open_run(analyzed_run).get_manifest("analyze").summary["figures"])
    expected_prefixes = [*(f"fig{number:02d}" for number in range(4, 11)), "map", "matrix"]
    assert [name.split("-")[0] for name in names] == expected_prefixes
    figure_directory = analyzed_run / "analysis/figures"
    for name in names:
        assert (figure_directory / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        assert (figure_directory / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        data_paths = list(figure_directory.glob(f"{name}.*.parquet"))
        assert data_paths, name
        for path in data_paths:
            assert len(pl.read_parquet(path)) > 0, path


def test_figures_depend_neither_on_thread_count_nor_on_rc_params(writable_run, monkeypatch):
    settings = create_settings(figures=True, map=True, words=("nva",), cuts=(3,))
    checksums = analyze(writable_run, settings).files
    monkeypatch.setenv("SRLEX_THREADS", "2")
    with matplotlib.rc_context({"axes.facecolor": "red"}):
        assert analyze(writable_run, settings, force=True).files == checksums


def test_compute_layouts_separates_clusters_reproducibly_in_subprocess():
    points, labels = make_blobs(200, 10, centers=4, random_state=0)
    layout, repeated_layout, small_layout = compute_layouts([points, points, points[:3]], seed=0)
    assert silhouette_score(layout, labels) > 0.8
    np.testing.assert_array_equal(layout, repeated_layout)
    np.testing.assert_allclose(small_layout, points[:3, :2], rtol=1e-6)
    assert "umap" not in sys.modules


def test_compute_layouts_raises_resource_error_when_umap_fails():
    with pytest.raises(ResourceError, match=r"UMAP failed .*NaN"):
        compute_layouts([np.full((200, 10), np.nan)], seed=0)


def test_match_clusters_relabels_clusters_by_overlap_with_reference():
    assert match_clusters(np.array([0, 0, 1, 1, 2]), np.array([2, 2, 0, 1, 1])).tolist() == [0, 0, 1, 2, 2]


def test_sketched_vocabulary_vectors_match_scikit_learn_pca(trained_run, monkeypatch):
    run = open_run(trained_run)
    monkeypatch.setattr(pca, "MAX_EXACT_ROW_COUNT", 10)
    monkeypatch.setattr(pca, "EXTRA_DIRECTION_COUNT", 4)
    actual = compute_vocabulary_vectors(run, 0.5, dimensions=4)
    expected = PCA(4, svd_solver="full").fit_transform(np.sqrt(run.rows(run.words, 0.5) / 2))
    np.testing.assert_allclose(np.abs(actual), np.abs(expected), atol=4e-3)


@pytest.mark.parametrize("predecessors", [False, True])
def test_feature_transforms_match_stored_rows(trained_run, predecessors):
    run = open_run(trained_run)
    word_ids = np.array([5, 3])
    rows = run.rows([run.words[word_id] for word_id in word_ids], 0.5, predecessors=predecessors)
    distribution = read_distribution(run, word_ids, 0.5, predecessors=predecessors)
    for transform, inverse in {"hellinger": np.square, "logits": np.exp}.items():
        np.testing.assert_allclose(2 * inverse(distribution.transform_rows(transform)), rows, rtol=1e-4, atol=1e-9)
    np.testing.assert_allclose(distribution.transform_rows("cube_root"), normalize(rows ** (1 / 3)), rtol=1e-4)


def test_derived_predecessors_match_discounted_counts(tmp_path):
    text = generate_toy_text(2000)
    (tmp_path / "toy.txt").write_text(text)
    ingest_settings = IngestSettings(tagger="none", tokenizer="whitespace", validation_share=0)
    ingest(tmp_path / "run", tmp_path / "toy.txt", ingest_settings)
    train(tmp_path / "run", TrainSettings(learner="exact", gammas=(0.5,), td_lambda=1, min_count=1))
    run = open_run(tmp_path / "run")
    token_ids = np.array([run.get_word_id(word) for word in text.split()])
    discounted_counts = np.zeros((len(run.words), len(run.words)))
    for lag in range(1, 20):
        np.add.at(discounted_counts, (token_ids[lag:], token_ids[:-lag]), 0.5**lag)
    word_ids = np.arange(2, len(run.words))
    expected = discounted_counts[word_ids] / discounted_counts[word_ids].sum(axis=1, keepdims=True)
    np.testing.assert_allclose(read_distribution(run, word_ids, 0.5, predecessors=True).rows, expected, atol=5e-3)


def test_successor_and_predecessor_features_separate_classes_that_have_identical_successors(tmp_path):
    # Nouns and verbs have the same successors and different predecessors.
    rng = np.random.default_rng(0)
    predecessor_by_tag = {"NOUN": "the", "VERB": "to"}
    sentences = [
        [(predecessor_by_tag[tag], "X"), (f"{tag}{rng.integers(20)}", tag), (f"end{rng.integers(5)}", "X")]
        for tag in rng.choice(list(predecessor_by_tag), 4000)
    ]
    run_directory = tmp_path / "run"
    ingest(run_directory, write_conllu(tmp_path / "c.conllu", sentences))
    train(run_directory, TrainSettings(learner="exact", gammas=(0.2,)))
    options = {"words": ("nva",), "trial_ks": (2, 3)}
    both_summary = analyze(run_directory, create_settings(**options)).summary
    comparison_table = open_run(run_directory).table("successors")
    successor_summary = analyze(run_directory, create_settings(sides="successors", **options)).summary
    assert both_summary["scores"][0]["ari"] == 1
    assert successor_summary["scores"][0]["ari"] < 0.2
    assert both_summary["successor_scores"] == successor_summary["scores"]
    assert comparison_table.equals(open_run(run_directory).table("metrics"))


def test_word_list_is_normalized_and_missing_words_are_reported(writable_run, tmp_path):
    lines = ["Word\tPOS", "NounA\tn", "nouna\tn", "null\tn", '"\tn', "verba\tv", "verbb\tv", "absent\tv"]
    word_list_path = tmp_path / "custom.tsv"
    word_list_path.write_text("\n".join(lines))
    reporter = RecordingReporter()
    analyze(writable_run, create_settings(words=(str(word_list_path),), trial_ks=(2,)), reporter=reporter)
    run = open_run(writable_run)
    assert sorted(run.table("words")["word"]) == ['"', "nouna", "null", "verba", "verbb"]
    assert run.table("metrics").filter(words="custom", gamma=0.2, k=2)["ari"].item() == 1
    assert "absent" in reporter.notes[0]
    assert "only 5 words" in reporter.notes[1]


def test_analyze_clusters_frequent_words_and_rejects_nva_without_tags(tmp_path):
    run_directory = tmp_path / "run"
    (tmp_path / "toy.txt").write_text(generate_toy_text(1000))
    ingest(run_directory, tmp_path / "toy.txt", IngestSettings(tagger="none", tokenizer="whitespace"))
    train(run_directory, TrainSettings(learner="exact", gammas=(0.3,)))
    manifest = analyze(run_directory, create_settings(figures=True))
    assert "set1-clusters" in " ".join(manifest.summary["figures"])
    metrics = open_run(run_directory).table("metrics")
    assert set(metrics["words"]) == {"frequent"}
    assert metrics["ari"].is_null().all()
    with pytest.raises(InputError, match="needs tags"):
        analyze(run_directory, AnalyzeSettings(words=("nva",)))


def test_analyze_checksums_depend_on_seed_but_not_on_client(writable_run, tmp_path, client):
    copied_run = shutil.copytree(writable_run, tmp_path / "copy")
    checksums = analyze(writable_run, create_settings()).files
    assert analyze(copied_run, create_settings(), client=client).files == checksums
    assert analyze(copied_run, create_settings(seed=1)).files != checksums
