"""Runs that srlex 0.1 and 0.2 stored. Those releases wrote the archives, which must never be regenerated."""

import json
import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from run_files import extract_released_run, read_all_files, read_corpus_words

from srlex import study
from srlex.pipeline.inspection import verify_run
from srlex.store import open_run
from srlex.store.legacy import UNRECORDED_LANGUAGE


def test_open_run_reads_all_results_of_version_0_1_run(tmp_path):
    extract_released_run("format-1", tmp_path)
    run = open_run(tmp_path)
    assert verify_run(run.directory).error_messages == []
    assert run.words == ["<eos>", "<unk>", "the", "cat", "sees", "dog", "null"]
    assert read_corpus_words(run.corpus)[:4] == ["<eos>", "the", "cat", "sees"]
    # At γ = 0 a row is the next-word distribution, so the expected values are bigram frequencies of the corpus.
    np.testing.assert_allclose(run.row("the", 0), [0, 0, 0, 1 / 2, 0, 1 / 4, 1 / 4], atol=1e-6)
    np.testing.assert_allclose(run.row("sees", 0, predecessors=True), [0, 0, 0, 1 / 2, 0, 1 / 2, 0], atol=1e-6)
    assert run.to_xarray().shape == (2, 7, 7)
    assert run.table("clusters").filter(gamma=0.5, k=3)["word"].to_list() == run.words[2:]
    assert b"sees\t" in run.read_file("analysis/classes.tsv")


def test_read_manifest_completes_version_0_1_summaries_without_modifying_run(tmp_path):
    extract_released_run("format-1", tmp_path)
    original_files = read_all_files(tmp_path)
    manifests = open_run(tmp_path).get_manifests()
    assert manifests["ingest"].summary["tokenizer_language"] == UNRECORDED_LANGUAGE
    assert manifests["ingest"].summary["passages"][0] == ["corpus/train-000000.tar"]
    assert manifests["analyze"].summary["predecessors"] is None
    assert manifests["analyze"].summary["pca"] == []
    word_set = manifests["analyze"].summary["word_sets"]["frequent"]
    assert word_set == {"words": 5, "k": 3, "trials": None, "sampled_words": 5}
    assert manifests["classes"].summary["requested_k"] == 2
    assert manifests["classes"].summary["ambiguous_types"] == 0
    assert manifests["classes"].summary["senses"] == 0
    assert read_all_files(tmp_path) == original_files


def test_read_manifest_leaves_current_summaries_unchanged(trained_run):
    for stage, manifest in open_run(trained_run).get_manifests().items():
        stored_record = json.loads((trained_run / f"manifests/{stage}.json").read_text())
        assert manifest.summary == stored_record["summary"]


def test_version_0_1_corpus_supports_classes_and_tagging_without_reingestion(run_cli, tmp_path):
    extract_released_run("format-1", tmp_path)
    assert study.examples(tmp_path, "cat", n=1)["word", "source", "class"].rows() == [("cat", None, None)]
    assert "have no senses" in run_cli("label", "--ask", 3, "--run", tmp_path, expected_status=1).output
    run_cli("classes", "--run", tmp_path)
    study.label(tmp_path, {"the": "DET", "cat": "NOUN"})
    assert "lack their original letter case" in run_cli("tag", "--run", tmp_path, "--out", "tagged.conllu").output
    assert "\n1\tthe\t_\tDET\t" in Path("tagged.conllu").read_text()
    assert len(study.successors(tmp_path, "cat", sense=1)) > 0


def test_version_0_1_analysis_with_removed_contexts_features_is_readable_and_replaceable(run_cli, tmp_path):
    extract_released_run("format-1-commands", tmp_path)
    run = open_run("contexts")
    assert run.get_manifest("analyze").settings["features"] == "contexts"
    assert len(run.table("clusters")) > 0
    assert "0 damaged" in run_cli("verify", "--run", "contexts").output
    description = " ".join(run_cli("describe", "--run", "contexts").output.split())
    assert "spelling, and no SR" in description
    assert "skipped" in run_cli("train", "--run", "contexts").output
    run_cli("classes", "--k", "3", "--run", "contexts")
    assert b"spelling, and no SR" in run.read_file("analysis/report.html")

    assert "analyze.features='contexts' is invalid" in run_cli("analyze", "--run", "contexts", expected_status=1).output
    run_cli("analyze", "--run", "contexts", "--force", "--set=analyze.map=false", "--set=analyze.figures=false")
    settings = run.get_manifest("analyze").settings
    assert settings["features"] == "auto"
    assert settings["sides"] == "both"
    assert settings["repeats"] == 10


def test_word_lookup_resolves_spelling_variants_of_version_0_1_corpus(tmp_path):
    """The corpus has "first" with and without a ligature, and "government" only with a soft hyphen."""
    extract_released_run("format-1-variants", tmp_path)
    run = open_run(tmp_path)
    expected_words = {
        "First": "first",
        "ﬁrst": "ﬁrst",
        "Ofﬁce": "oﬃce",
        "office": "oﬃce",
        "Government": "govern\u00adment",
        "--to": "--to",
    }
    assert {query: run.words[run.get_word_id(query)] for query in expected_words} == expected_words
    assert study.score_text(run, "The government ofﬁce")["known"].all()


def test_outdated_version_0_1_model_is_listed_by_describe_and_deleted_by_clean(run_cli, tmp_path):
    extract_released_run("format-1-commands", tmp_path)
    assert "train result from 20" in run_cli("describe", "--run", "outdated").output
    # The train stage has no current manifest, so its settings come from the srlex.json that srlex 0.1 wrote.
    run_cli("train", "--run", "outdated")
    assert open_run("outdated").gammas == (0.4,)
    assert Path("outdated/outdated/sr.zarr").exists()
    run_cli("clean", "--run", "outdated")
    assert not Path("outdated/outdated").exists()
    assert "0 damaged" in run_cli("verify", "--run", "outdated").output


def test_studies_accept_version_0_1_run_unless_they_need_document_metadata(run_cli, tmp_path):
    extract_released_run("format-1", tmp_path)
    assert (
        "stored no document metadata" in run_cli("curve", "--by", "file", "--run", tmp_path, expected_status=1).output
    )
    scores = study.score_text(tmp_path, "the yak sees")
    assert scores["scored_by"].to_list() == ["word", "class", "word"]
    class_by_word = dict(open_run(tmp_path).table("classes")["word", "class"].rows())
    assert scores["class"].gather([0, 2]).to_list() == [class_by_word["the"], class_by_word["sees"]]
    assert scores["class_surprisal"].is_finite().all()
    assert (study.compare(tmp_path, tmp_path, min_count=2).changes["p"] == 1).all()


def test_open_run_reads_all_results_and_annotations_of_version_0_2_run(tmp_path):
    """The archive contains the run, its corpus, and the output of `srlex label --out` and `srlex tag` in 0.2.0."""
    extract_released_run("format-1-annotations", tmp_path)
    run = open_run(tmp_path / "run")
    assert verify_run(run.directory).error_messages == []
    assert list(run.get_manifests()) == ["ingest", "classes", "train", "analyze", "report"]
    assert run.row("tu").sum() == pytest.approx(1 / (1 - 0.2))
    assert study.answers(run).rows() == pl.read_csv(tmp_path / "answers.csv").rows()
    expected_tokens = pl.read_parquet(tmp_path / "tagged.parquet")
    tagged_tokens = pl.read_parquet(study.tag(run, out=tmp_path / "retagged.parquet"))
    assert tagged_tokens[expected_tokens.columns].equals(expected_tokens)


def test_rebuilding_classes_preserves_version_0_2_annotations_and_invalidates_their_backup(run_cli, tmp_path):
    extract_released_run("format-1-annotations", tmp_path)
    run_cli("classes", "--run", "run", "--k", 12)
    tags = pl.read_parquet(study.tag("run", out="retagged.parquet"))["tag"]
    assert (tags == pl.read_parquet("tagged.parquet")["tag"]).mean() > 0.95
    assert "the classes have changed" in run_cli("label", "answers.csv", "--run", "run", expected_status=1).output


def test_reimporting_file_from_version_0_2_does_not_revert_newer_annotation(run_cli, tmp_path):
    extract_released_run("format-1-annotations", tmp_path)
    Path("old.csv").write_text("word,tag\nunseenword,X\n")
    os.utime("old.csv", (1e9, 1e9))
    study.label("run", {"unseenword": "Y"})
    output = run_cli("label", "old.csv", "--run", "run").output
    assert "Newer annotations override 1 of the skipped annotations: 'unseenword' = X." in output
    assert study.answers("run").filter(word="unseenword")["tag"].to_list() == ["Y"]


def test_version_0_2_word_annotations_apply_to_capitalized_types_after_case_sensitive_ingest(run_cli, tmp_path):
    extract_released_run("format-1-annotations", tmp_path)
    run_cli("ingest", "texts.jsonl", "--run", "run", "--set", "ingest.lowercase=false")
    run_cli("classes", "--run", "run")
    annotations = set(study.answers("run")["word", "tag"].rows())
    assert {("tupuna", "DET"), ("Tupuna", "DET"), ("Mimipe", "PROPN")} <= annotations


@pytest.mark.parametrize(("condition", "document_count"), [("tags!=private", 50), ("note!=confidential*", 25)])
def test_negated_condition_excludes_documents_in_version_0_2_metadata(tmp_path, condition, document_count):
    """Of the four kinds of record, one has no tags and two have no note. srlex 0.2.0 omitted all the long notes."""
    extract_released_run("format-1-annotations", tmp_path)
    assert study.documents(tmp_path / "run", where=condition)["documents"].to_list() == [document_count]
