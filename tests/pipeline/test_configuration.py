"""The combination of a command's settings with the run's saved settings, and the addition of a stage."""

import doctest
import json
import shutil
from pathlib import Path

import pytest
from fast_settings import FAST_SETTING_OPTIONS

from srlex.pipeline.configuration import PRESET_DIRECTORY, Command, Configuration
from srlex.pipeline.stages import RUN_COMMAND_STAGES, STAGES
from srlex.runner.stage import Stage
from srlex.store import open_run
from srlex.store.directory import Directory
from srlex.train import task_graph

PRESET_NAMES = sorted(path.stem for path in PRESET_DIRECTORY.glob("*.toml"))


def save_command_settings(run_path, stage_names=RUN_COMMAND_STAGES, config=None, **settings):
    """Save a command's settings without running a stage, and return each stage's resulting settings."""
    run_directory = Directory.from_location(run_path)
    configuration = Configuration(Command(stage_names, run_directory, config=config, settings=settings))
    run_directory.write_bytes("srlex.json", configuration.pending_settings.to_bytes())
    return {name: configuration.build_settings(name) for name in STAGES}


@pytest.mark.parametrize("first_preset", PRESET_NAMES)
@pytest.mark.parametrize("second_preset", PRESET_NAMES)
def test_preset_replaces_all_values_of_previous_preset(tmp_path, first_preset, second_preset):
    expected_settings = save_command_settings(tmp_path / "new", config=second_preset)
    save_command_settings(tmp_path / "reused", config=first_preset)
    assert save_command_settings(tmp_path / "reused", config=second_preset) == expected_settings
    assert save_command_settings(tmp_path / "reused") == expected_settings


def test_preset_none_restores_overridden_settings_and_keeps_individual_settings(tmp_path):
    save_command_settings(tmp_path, train={"vocabulary_size": 500})
    assert save_command_settings(tmp_path, config="fast", train={"gammas": "0.3"})["train"].vocabulary_size == 8000
    train_settings = save_command_settings(tmp_path, config="none")["train"]
    assert train_settings.vocabulary_size == 500
    assert train_settings.gammas == (0.3,)
    assert train_settings.learner == "smoothed"


def test_config_for_analyze_command_does_not_change_train_settings(tmp_path):
    config_path = tmp_path / "custom.toml"
    config_path.write_text("seed = 3\n[analyze]\nrepeats = 2\n")
    save_command_settings(tmp_path, config="paper")
    settings = save_command_settings(tmp_path, ("analyze",), config_path)
    assert settings["train"].learner == "td"
    assert settings["train"].seed == 0
    assert settings["analyze"].algorithms == ("kmeans",)
    assert settings["analyze"].seed == 3


def test_marker_file_omits_settings_that_manifests_record(run_cli, toy_corpus):
    run_cli("run", toy_corpus, *FAST_SETTING_OPTIONS, "--set=train.device=cpu")
    marker_path = Path("runs/default/srlex.json")
    assert json.loads(marker_path.read_text()) == {"settings": {"train": {"device": "cpu"}}}
    marker_path.unlink()
    assert run_cli("run").output.count("skipped") == len(STAGES)


def test_interrupted_command_resumes_without_options(run_cli, writable_run, monkeypatch):
    def raise_interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(task_graph, "build_model", raise_interrupt)
        run_cli("train", "--run", writable_run, "--set=train.gammas=0.6", expected_status=130)
    analyze_options = [option for option in FAST_SETTING_OPTIONS if "=analyze." in option]
    output = run_cli("analyze", "--run", writable_run, *analyze_options).output
    assert "Using the existing train result: train.gammas changed" in output
    run_cli("train", "--run", writable_run)
    assert open_run(writable_run).gammas == (0.6,)


def test_train_does_not_ingest_default_corpus_after_failed_ingest(run_cli):
    Path("empty.txt").write_text(" ")
    run_cli("ingest", "empty.txt", expected_status=1)
    assert "no finished ingest" in run_cli("train", "--config", "paper", expected_status=1).output


def test_run_does_not_read_source_files_of_copied_corpus(run_cli, toy_corpus):
    run_cli("ingest", shutil.copy(toy_corpus, "corpus.conllu"), "--run", "origin")
    Path("corpus.conllu").unlink()
    run_cli("ingest", "--from", "origin")
    run_cli("run", *(option for option in FAST_SETTING_OPTIONS if "=ingest." not in option))
    assert open_run("runs/default").get_manifest("report")


def test_stage_from_docstring_example_supports_command_settings_describe_and_verify(run_cli, writable_run, monkeypatch):
    example_globals = {"__name__": __name__}
    for example in doctest.DocTestParser().get_examples(Stage.__doc__):
        exec(example.source, example_globals)
    monkeypatch.setitem(STAGES, "top_words", example_globals["TOP_WORDS"])

    assert "top_words: not built" in run_cli("describe", "--run", writable_run).output
    assert "\n  2 words" in run_cli("top_words", "--run", writable_run, "--set=top_words.n=2").output
    assert sorted(open_run(writable_run).read_file("analysis/top-words.txt").split()) == [b".", b"<eos>"]
    assert "top_words.n = 2" in run_cli("describe", "--run", writable_run).output
    (writable_run / "analysis/top-words.txt").write_text("modified")
    assert "top-words.txt is damaged" in run_cli("verify", "--run", writable_run, expected_status=1).output
