"""Tests that the methods paragraph and the figure captions describe what was computed."""

import re

import numpy as np
import pytest
from sklearn.decomposition import PCA
from toy import generate_toy_text

from srlex.analyze import AnalyzeSettings, analyze
from srlex.store import open_run


def read_methods_paragraph(run_cli, run_directory):
    """Return the methods paragraph of `srlex describe` as a single line."""
    output = run_cli("describe", "--run", run_directory).output
    paragraph = output.split("Methods")[1].split("\n\n")[0]
    return " ".join(paragraph.split())


def test_methods_report_explained_variance_and_actual_trial_count(writable_run, run_cli):
    options = {"words": ("nva",), "sides": "successors", "dimensions": 2, "trial_ks": (3, 5, 997), "repeats": 2}
    analyze(writable_run, AnalyzeSettings(control=False, map=False, figures=False, **options))
    run = open_run(writable_run)
    words = run.table("words")["word"]
    variances = [PCA(2).fit(np.sqrt(run.rows(words, gamma))).explained_variance_ratio_.sum() for gamma in run.gammas]
    assert max(variances) < 0.99
    methods = read_methods_paragraph(run_cli, writable_run)
    assert f"For nva, PCA kept {min(variances):.0%} to {max(variances):.0%} of the variance in 2 components" in methods
    assert "co-association profiles in 4 k-means trials" in methods


def test_methods_omit_tokenizer_and_replacements_for_tokenized_corpus(trained_run, run_cli):
    methods = read_methods_paragraph(run_cli, trained_run)
    assert methods.startswith("The corpus was toy.conllu: ")
    assert "The corpus's own tokens were used." in methods
    assert "were replaced" not in methods


def test_methods_report_language_independent_rules_for_unsupported_language(run_cli, tmp_path):
    (tmp_path / "a.txt").write_text(generate_toy_text(20))
    run_cli("ingest", "a.txt", "--run", "run", "--set=ingest.language=wo")
    methods = read_methods_paragraph(run_cli, "run")
    assert "language-independent rules of spaCy" in methods
    assert "No text was held out" in methods


@pytest.mark.parametrize("panel", ["transitions", "tags"])
def test_cluster_caption_mentions_panel_only_if_figure_has_it(analyzed_run, panel):
    manifest = open_run(analyzed_run).get_manifest("analyze")
    captions = {name: caption for name, caption in manifest.summary["figures"].items() if "-clusters-" in name}
    assert "fig06-clusters-k30" in captions
    for name, caption in captions.items():
        has_panel = f"analysis/figures/{name}.{panel}.parquet" in manifest.files
        assert (panel in caption) == has_panel, name


def test_captions_describe_every_umap_layout_as_rescaled(analyzed_run):
    captions = " ".join(open_run(analyzed_run).get_manifest("analyze").summary["figures"].values())
    assert set(re.findall(r"(\w+) UMAP", captions)) == {"rescaled"}
