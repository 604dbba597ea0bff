"""A change of settings or input never deletes a model, retrains unnecessarily, or leaves a stale result."""

import errno
import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import filelock
import pytest
from fast_settings import FAST_SETTING_OPTIONS, UNTAGGED_OPTIONS, format_set_options
from processes import BIN_DIRECTORY
from run_files import extract_released_run
from toy import generate_toy_sentences, generate_toy_text, write_conllu

from srlex import study
from srlex.store import open_run
from srlex.store.errors import SrlexError
from srlex.train import TrainSettings, task_graph, train

RUN_PATH = Path("runs/default")
WEIGHTS_PATH = RUN_PATH / "model/sr.safetensors"
EXACT_OPTIONS = [*FAST_SETTING_OPTIONS, *UNTAGGED_OPTIONS, "--set=analyze.classes=false"]
FITTED_OPTIONS = [*EXACT_OPTIONS, *format_set_options({"learner": "fitted", "hidden": 8, "fitted_steps": 3}, "train.")]


@pytest.fixture
def trained_learners(monkeypatch):
    """A list to which the learner's name is appended whenever a model is trained."""
    learner_names = []
    original_build_model = task_graph.build_model

    def record_and_build_model(staging, settings, *arguments):
        learner_names.append(settings.learner)
        return original_build_model(staging, settings, *arguments)

    monkeypatch.setattr(task_graph, "build_model", record_and_build_model)
    return learner_names


@pytest.fixture
def corpus_directory(run_cli):
    """Two files of toy text, in which the words "rare" and "odd" are below the default `train.min_count`."""
    directory = Path("texts")
    directory.mkdir()
    for seed, file_name in enumerate(("first.txt", "second.txt")):
        (directory / file_name).write_text(generate_toy_text(300, seed) + "rare odd\n")
    return directory


def read_stage_manifest(stage_name):
    return open_run(RUN_PATH).get_manifest(stage_name)


def test_reverting_preset_restores_model_and_analysis_without_training(run_cli, corpus_directory, trained_learners):
    run_cli("run", corpus_directory, *FITTED_OPTIONS)
    original_weights = WEIGHTS_PATH.read_bytes()
    original_analyze_manifest = read_stage_manifest("analyze")
    run_cli("analyze", "--config", "fast")
    assert not WEIGHTS_PATH.exists()
    run_cli("run", "--config", "none")
    assert trained_learners == ["fitted", "exact"]
    assert WEIGHTS_PATH.read_bytes() == original_weights
    assert read_stage_manifest("analyze") == original_analyze_manifest


def test_replaced_models_are_kept_until_clean(run_cli, corpus_directory):
    run_cli("run", corpus_directory, *FITTED_OPTIONS)
    for seed in (1, 2):
        run_cli("train", f"--set=seed={seed}", "--force")
    assert len(list(RUN_PATH.rglob("sr.safetensors"))) == 3
    assert re.search(r"train result from .*train\.seed = 1", run_cli("describe").output)
    run_cli("clean")
    assert list(RUN_PATH.rglob("sr.safetensors")) == [WEIGHTS_PATH]
    run_cli("verify")


def test_run_reports_removed_corpus_file_and_restores_model_when_file_is_restored(
    run_cli, corpus_directory, trained_learners
):
    run_cli("run", corpus_directory, *FITTED_OPTIONS)
    original_weights = WEIGHTS_PATH.read_bytes()
    shutil.move(corpus_directory / "second.txt", "moved.txt")
    assert "second.txt is missing" in run_cli("run").output
    shutil.move("moved.txt", corpus_directory / "second.txt")
    run_cli("run")
    assert len(trained_learners) == 2
    assert WEIGHTS_PATH.read_bytes() == original_weights


@pytest.mark.parametrize("assignment", ["ingest.tagger=auto", "ingest.tag_all=true"])
def test_adding_tags_does_not_retrain(run_cli, corpus_directory, trained_learners, assignment):
    pytest.importorskip("en_core_web_sm")
    run_cli("run", corpus_directory, *FITTED_OPTIONS)
    run_cli("run", "--set=ingest.tagger=auto", "--set", assignment)
    assert trained_learners == ["fitted"]
    assert open_run(RUN_PATH).vocabulary.filter(word="the")["pos"].item() == "DET"
    assert "DET" in open_run(RUN_PATH).table("words")["pos"]
    run_cli("verify")


@pytest.mark.parametrize(("unknown", "expected_training_count"), [("single", 1), ("pos", 2)])
def test_changed_tags_trigger_retraining_only_when_unknown_setting_is_pos(
    run_cli, trained_learners, unknown, expected_training_count
):
    sentences = generate_toy_sentences(300)
    retagged_sentences = [[(word, tag.replace("ADJ", "ADV")) for word, tag in sentence] for sentence in sentences]
    write_conllu(Path("original.conllu"), sentences)
    write_conllu(Path("retagged.conllu"), retagged_sentences)
    for corpus_path in ("original.conllu", "retagged.conllu"):
        run_cli("ingest", corpus_path, *FAST_SETTING_OPTIONS, f"--set=train.unknown={unknown}")
        run_cli("train")
    assert len(trained_learners) == expected_training_count


def test_renaming_keep_words_file_does_not_retrain(run_cli, corpus_directory, trained_learners):
    Path("keep.txt").write_text("rare\n")
    run_cli("run", corpus_directory, *EXACT_OPTIONS, "--set=train.keep_words=keep.txt")
    Path("keep.txt").rename("renamed.txt")
    assert "keep.txt: no such file" in run_cli("analyze").output
    run_cli("analyze", "--set=train.keep_words=renamed.txt")
    assert len(trained_learners) == 1
    assert read_stage_manifest("train").settings["keep_words"].endswith("renamed.txt")
    assert b"renamed.txt" in open_run(RUN_PATH).read_file("analysis/report.html")


@pytest.mark.parametrize("analyze_options", [[], ["--set=train.keep_words=keep.txt"]])
def test_analyze_retrains_after_keep_words_file_is_edited(run_cli, corpus_directory, analyze_options):
    Path("keep.txt").write_text("rare\n")
    run_cli("run", corpus_directory, *EXACT_OPTIONS, "--set=train.keep_words=keep.txt")
    Path("keep.txt").write_text("rare\nodd\n")
    run_cli("analyze", *analyze_options)
    assert "odd" in open_run(RUN_PATH).table("words")["word"]


def test_train_command_without_options_keeps_model_trained_from_python(run_cli, corpus_directory, trained_learners):
    run_cli("ingest", corpus_directory, *EXACT_OPTIONS)
    run_cli("train")
    python_manifest = train(RUN_PATH, TrainSettings(learner="exact", gammas=(0.7,)))
    run_cli("train")
    assert len(trained_learners) == 2
    assert read_stage_manifest("train") == python_manifest


def test_config_reverts_previous_config_and_keeps_individual_settings(run_cli, toy_corpus):
    fast_options = format_set_options(
        {
            "train.learner": "exact",
            "analyze.repeats": 1,
            "analyze.trial_ks": "3,5",
            "analyze.words": "nva",
            "analyze.algorithms": "kmeans",
            "analyze.figures": "false",
            "analyze.map": "false",
        }
    )
    run_cli("run", toy_corpus, "--config", "fast", *fast_options, "--set=train.td_lambda=0.5")
    Path("custom.toml").write_text("[analyze]\nwords_per_tag = 10\ncontrol = false\n")
    run_cli("run", "--config", "custom.toml")
    train_settings = read_stage_manifest("train").settings
    assert train_settings["gammas"] == [0.2, 0.5, 0.8]
    assert train_settings["vocabulary_size"] == 20000
    assert train_settings["td_lambda"] == 0.5

    run_cli("run", "--config", "paper", *fast_options, "--set=analyze.control=false")
    analyze_settings = read_stage_manifest("analyze").settings
    assert analyze_settings["sides"] == "successors"
    assert analyze_settings["words_per_tag"] == 200


def test_open_run_object_raises_error_after_retraining(run_cli, corpus_directory, subtests):
    queries = {
        "similarity": lambda run: study.similarity(run, "nouna", "nounb"),
        "neighbours": lambda run: study.neighbours(run, "nouna"),
        "export_vectors": lambda run: study.export_vectors(run, "vectors.txt"),
        "table": lambda run: run.table("clusters"),
        "read_file": lambda run: run.read_file("analysis/vectors-0.npy"),
    }
    run_cli("run", corpus_directory, *EXACT_OPTIONS, "--set=analyze.map=true", "--set=train.gammas=0.2")
    # Each query gets a separate `Run`, so that no query depends on the caches that another query filled.
    runs = {name: open_run(RUN_PATH) for name in queries}
    for run in runs.values():
        assert "nouna" in run
    run_cli("run", corpus_directory / "second.txt", "--set=train.min_count=1", "--set=analyze.map=false")
    for name, query_run in queries.items():
        with subtests.test(name), pytest.raises(SrlexError, match="Reopen"):
            query_run(runs[name])
    assert not Path("vectors.txt").exists()


def test_run_completes_after_output_pipe_is_closed(corpus_directory):
    shell_script = f'set -o pipefail; "{BIN_DIRECTORY}/srlex" "$@" 2>&1 | head -1'
    arguments = ["run", corpus_directory, "--workers=1", *EXACT_OPTIONS]
    process = subprocess.run(["bash", "-c", shell_script, "-", *arguments], capture_output=True)
    assert process.returncode == 0
    assert read_stage_manifest("report")


def test_analyze_rebuilds_result_of_older_revision(run_cli):
    extract_released_run("format-1", RUN_PATH)
    old_fingerprint = read_stage_manifest("analyze").fingerprint
    output = run_cli("analyze").output
    assert "analyze: srlex 0.1.0 built it with a different algorithm" in output
    assert "analyze: up to date" not in output
    assert read_stage_manifest("analyze").fingerprint != old_fingerprint


def test_read_only_run_rejects_train_and_allows_lookup(run_cli, writable_run, monkeypatch):
    def raise_read_only_error(file_lock):
        raise OSError(errno.EROFS, "Read-only file system", file_lock.lock_file)

    # The error is simulated because file permissions do not apply when the tests run as root.
    monkeypatch.setattr(filelock.FileLock, "acquire", raise_read_only_error)
    output = run_cli("train", "--run", writable_run, expected_status=1).output
    assert f"{writable_run} is read-only" in output
    assert "Errno" not in output
    assert "nouna" in run_cli("successors", "adja", "--run", writable_run).output


def test_disk_space_error_formats_small_sizes_in_kilobytes(run_cli, corpus_directory, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2000))
    output = run_cli("ingest", corpus_directory, expected_status=1).output
    assert re.search(r"needs \d\d\.\d kB of disk space, but 2\.0 kB is free", output)
