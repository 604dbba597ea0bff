"""`srlex analyze` builds the classes in a subprocess during the analysis."""

import shutil

import psutil
import pytest
from fast_settings import format_set_options

from srlex.analyze.classes import classes_task
from srlex.pipeline import execution
from srlex.store import open_run

OPTIONS = format_set_options({"map": "false", "figures": "false", "trial_ks": 3, "repeats": 1}, "analyze.")


@pytest.fixture(autouse=True)
def two_core_environment(monkeypatch):
    monkeypatch.setenv("SRLEX_THREADS", "2")


def test_background_build_matches_foreground_build_and_runs_only_once(run_cli, writable_run, tmp_path, monkeypatch):
    reference_run = shutil.copytree(writable_run, tmp_path / "reference")
    run_cli("classes", "--run", reference_run)
    # Any further build of the classes in this process fails.
    monkeypatch.delattr(classes_task, "build_classes")
    assert "maximises the held-out likelihood" in run_cli("analyze", "--run", writable_run, *OPTIONS).output
    expected_checksums = open_run(reference_run).get_manifest("classes").files
    assert open_run(writable_run).get_manifest("classes").files == expected_checksums
    assert open_run(writable_run).directory.get_file_sizes(".staging") == {}

    monkeypatch.delattr(execution, "build_in_background")
    assert "classes: up to date" in run_cli("analyze", "--run", writable_run, "--force").output


def test_failed_analysis_kills_background_build_and_commits_nothing(run_cli, writable_run):
    child_processes = set(psutil.Process().children())
    output = run_cli(
        "analyze", "--run", writable_run, *OPTIONS, "--set=analyze.subnetwork=absent", expected_status=1
    ).output
    assert "analyze.subnetwork has words" in output
    assert set(psutil.Process().children()) <= child_processes
    assert "classes" not in open_run(writable_run).get_manifests()
