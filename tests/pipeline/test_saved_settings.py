"""In the stages' Python functions, as on the command line, an omitted setting keeps the run's saved value."""

import json

import pytest
from fast_settings import FAST_SETTING_OPTIONS

from srlex import study
from srlex.analyze import analyze
from srlex.analyze.classes import find_classes
from srlex.ingest import ingest
from srlex.store import open_run
from srlex.store.errors import InputError
from srlex.study.report import ReportSettings
from srlex.train import TrainSettings, train


def test_stage_functions_keep_saved_values_of_omitted_settings(run_cli, toy_corpus):
    run_cli("run", toy_corpus, "--run", "run", *FAST_SETTING_OPTIONS, "--max-tokens", 9000, "--set=report.examples=0")
    expected_manifests = open_run("run").get_manifests()
    for stage_function in (study.write_report, find_classes, analyze, train, ingest):
        stage_function("run")
        assert open_run("run").get_manifests() == expected_manifests

    assert study.write_report("run", {"single_file": True}).settings == {"examples": 0, "single_file": True}
    assert study.write_report("run", ReportSettings(examples=2)).settings == {"examples": 2, "single_file": False}
    with pytest.raises(InputError, match=r"The closest match is 'report\.examples'"):
        study.write_report("run", {"exampels": 1})


def test_ingest_keeps_saved_where_condition_when_another_setting_changes(run_cli, tmp_path):
    records = [{"text": "Public", "tags": "open"}, {"text": "Secret", "tags": "private"}]
    (tmp_path / "corpus.jsonl").write_text("\n".join(map(json.dumps, records)))
    run_cli("ingest", "corpus.jsonl", "--run", "run", "--where", "tags!=private", "--set=ingest.tagger=none")
    ingest("run", settings={"ingest.lowercase": False})
    assert set(open_run("run").corpus.vocabulary["word"]) == {"<eos>", "Public"}


def test_train_saves_setting_that_manifest_omits(writable_run, run_cli, tmp_path):
    (tmp_path / "words.txt").write_bytes("café\nthe".encode("cp1252"))
    settings = TrainSettings(learner="exact", gammas=(0.2,), keep_words="words.txt", encoding="cp1252")
    manifest = train(writable_run, settings)
    assert train(writable_run) == manifest
    assert "skipped" in run_cli("train", "--run", writable_run).output
