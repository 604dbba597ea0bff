"""The same failure advises a function or parameter in Python, and a command or option on the command line."""

import contextlib
import json
from pathlib import Path

import pytest

import srlex
from srlex.cli import stage_commands
from srlex.formats.config_files import prefix_errors
from srlex.ingest import ingest
from srlex.pipeline.stages import STAGES
from srlex.runner.settings.base import StageSettings
from srlex.runner.stage import BuildPlan, Stage
from srlex.runner.stage_calls import call_stage
from srlex.runner.tasks import map_tasks, run_task
from srlex.store.errors import (
    DamagedError,
    InputError,
    Remedy,
    ReplacedError,
    ResourceError,
    SrlexError,
    StageNotBuiltError,
    UnknownWordError,
)
from srlex.store.progress import NULL_REPORTER
from srlex.train import train

REMEDY = Remedy(python="Pass force=True.", shell="Add --force.")


def assert_no_shell_remedy(error):
    assert "`srlex " not in str(error)
    assert " --" not in str(error)


@pytest.mark.parametrize(
    "error_class", [InputError, UnknownWordError, StageNotBuiltError, ReplacedError, DamagedError, ResourceError]
)
def test_error_from_dask_worker_preserves_type_and_python_and_shell_remedies(client, error_class):
    def raise_error(remedy):
        raise error_class("The task failed.", remedy=remedy)

    with pytest.raises(error_class) as raised:
        map_tasks(client, raise_error, [REMEDY], label="Test")
    assert str(raised.value) == "The task failed. Pass force=True."
    assert raised.value.format_for_shell() == "The task failed. Add --force."


def test_stage_failure_on_dask_worker_error_has_interface_specific_remedy(run_cli, client, writable_run, monkeypatch):
    def raise_error(reporter):
        raise InputError("The task failed.", remedy=REMEDY)

    stage = Stage(
        name="failing",
        help_text="fail on a worker",
        settings_class=StageSettings,
        plan_build=lambda job: BuildPlan(lambda _: run_task(job.client, raise_error)),
        output_path="",
    )
    monkeypatch.setitem(STAGES, stage.name, stage)
    monkeypatch.setattr(stage_commands, "create_client", lambda *_, **__: contextlib.nullcontext(client))
    assert (
        run_cli("failing", "--run", writable_run, expected_status=1).output == "srlex: The task failed. Add --force.\n"
    )
    with pytest.raises(InputError) as raised:
        call_stage(stage, writable_run, None, client=client, force=False, reporter=NULL_REPORTER)
    assert str(raised.value) == "The task failed. Pass force=True."


def test_prefix_errors_preserves_python_and_shell_remedies():
    with pytest.raises(InputError) as raised, prefix_errors("custom.toml"):
        raise InputError("The value is invalid.", remedy=REMEDY)
    assert str(raised.value) == "custom.toml: The value is invalid. Pass force=True."
    assert raised.value.format_for_shell() == "custom.toml: The value is invalid. Add --force."


def test_unbuilt_dependency_error_has_interface_specific_remedy(run_cli):
    assert "`srlex ingest" in run_cli("train", "--run", "empty", expected_status=1).output
    with pytest.raises(StageNotBuiltError) as raised:
        train("empty")
    assert_no_shell_remedy(raised.value)


def test_corpus_with_origin_error_has_interface_specific_remedy(run_cli, toy_corpus, trained_run):
    assert "either CORPUS or --from" in run_cli("run", toy_corpus, "--from", trained_run, expected_status=1).output
    with pytest.raises(InputError, match="either corpus or origin") as raised:
        srlex.run(toy_corpus, origin=trained_run)
    assert_no_shell_remedy(raised.value)


def test_file_as_run_directory_error_has_interface_specific_remedy(run_cli, toy_corpus):
    Path("file.txt").touch()
    assert "Set --run to a directory" in run_cli("ingest", toy_corpus, "--run", "file.txt", expected_status=1).output
    with pytest.raises(InputError, match="is a file, not a run directory") as raised:
        ingest("file.txt", toy_corpus)
    assert_no_shell_remedy(raised.value)


def test_invalid_saved_setting_error_has_interface_specific_remedy(run_cli, writable_run):
    (writable_run / "srlex.json").write_text(json.dumps({"settings": {"train": {"min_count": 0}}}))
    output = run_cli("train", "--run", writable_run, expected_status=1).output
    assert "train.min_count=0 is invalid" in output
    assert "`srlex train --force`" in output
    with pytest.raises(InputError, match=r"train\.min_count=0 is invalid.*Pass force=True") as raised:
        srlex.run(folder=writable_run, workers=0)
    assert_no_shell_remedy(raised.value)


def test_unknown_config_error_omits_shell_option_in_python(tmp_path):
    with pytest.raises(SrlexError, match="neither a file nor a preset") as raised:
        srlex.run(folder=tmp_path / "run", config="papr")
    assert_no_shell_remedy(raised.value)
