"""Skipping, replacing and restoring a stage's result, and recovery from a failed commit."""

import errno
import itertools
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

from srlex.pipeline.inspection import VerificationResult, verify_run
from srlex.runner.builder import run_stage
from srlex.runner.lock import LOCK_FILE, lock_run
from srlex.runner.outdated import list_outdated_results
from srlex.runner.settings.base import StageSettings
from srlex.runner.stage import BuildPlan, Job, Stage
from srlex.runner.staging import BuildResult
from srlex.runner.transaction import clean_run
from srlex.store.directory import Directory
from srlex.store.errors import InputError, ResourceError
from srlex.store.manifests import read_current_manifest
from srlex.store.progress import NULL_REPORTER

# file_count is 4 because each of the two fake stages writes two files.
INTACT_RUN_RESULT = VerificationResult(file_count=4, error_messages=[])


@dataclass(frozen=True)
class FakeSettings(StageSettings):
    text: str = ""


def run_fake_stage(run_location, stage_name, text, *, build_log=None, build=None, force=False, revisions=()):
    """Run the fake stage "upstream" or "downstream", which writes two files.

    The file `fixed` contains `text`, and the other file is empty and has `text` as its name. Each build appends
    `stage_name` to `build_log`. The function `build` replaces the default build.
    """

    def write_files(staging):
        if build_log is not None:
            build_log.append(stage_name)
        directory_name = "corpus" if stage_name == "upstream" else "model"
        files = staging.write_file(f"{directory_name}/fixed", text.encode())
        files |= staging.write_file(f"{directory_name}/{text}", b"")
        return BuildResult(files, {})

    stage = Stage(
        name=stage_name,
        help_text="",
        output_path="",
        dependencies=("upstream",) if stage_name == "downstream" else (),
        settings_class=FakeSettings,
        plan_build=lambda _: BuildPlan(build or write_files),
        revisions=revisions,
    )
    job = Job(Directory.from_location(run_location), FakeSettings(text), None, NULL_REPORTER)
    return run_stage(stage, job, force=force)


def list_relative_paths(run_path):
    return {path.relative_to(run_path).as_posix() for path in run_path.rglob("*") if path.is_file()}


def inject_disk_failure(monkeypatch, failing_operation_index):
    """Make the write, move or deletion with this index, counted from 0, fail with ENOSPC."""
    operation_indices = itertools.count()

    def wrap_method(original_method):
        def call_or_fail(*arguments):
            if next(operation_indices) == failing_operation_index:
                raise OSError(errno.ENOSPC, "No space left on device")
            return original_method(*arguments)

        return call_or_fail

    for method_name in ("write_bytes", "move_file", "delete_file"):
        monkeypatch.setattr(Directory, method_name, wrap_method(getattr(Directory, method_name)))


def test_run_stage_skips_archives_and_restores_results_without_deleting_user_files(tmp_path):
    run_directory = Directory.from_location(tmp_path)
    build_log = []
    for force in (False, False, True):
        run_fake_stage(tmp_path, "upstream", "a", build_log=build_log, force=force)
        run_fake_stage(tmp_path, "downstream", "x", build_log=build_log)
    assert build_log == ["upstream", "downstream", "upstream"]

    (tmp_path / "model/user.txt").write_text("user data")
    run_fake_stage(tmp_path, "upstream", "b")
    assert read_current_manifest(run_directory, "downstream") is None
    assert sorted(path.name for path in (tmp_path / "corpus").iterdir()) == ["b", "fixed"]
    assert [path.name for path in (tmp_path / "model").iterdir()] == ["user.txt"]

    run_fake_stage(tmp_path, "upstream", "a")
    run_fake_stage(tmp_path, "downstream", "x", build_log=build_log)
    assert build_log == ["upstream", "downstream", "upstream"]
    assert verify_run(run_directory) == INTACT_RUN_RESULT
    assert [result.manifest.settings for result in list_outdated_results(run_directory)] == [{"text": "b"}]
    assert not (tmp_path / ".staging").exists()

    (tmp_path / "outdated/user.txt").write_text("user data")
    assert clean_run(run_directory) > 0
    assert list_relative_paths(tmp_path / "outdated") == {"user.txt"}


def test_run_stage_rebuilds_once_after_new_revision(tmp_path):
    build_log = []
    for revisions in ((), ("a bug is fixed",), ("a bug is fixed",)):
        run_fake_stage(tmp_path, "upstream", "a", build_log=build_log, revisions=revisions)
    assert build_log == ["upstream", "upstream"]


def test_saved_step_result_persists_after_failed_build_with_other_settings(tmp_path):
    computed_prefixes = []

    def compute_step_and_fail(staging):
        staging.get_or_compute("step", lambda: computed_prefixes.append(staging.prefix))
        raise InputError("The build failed.")

    for text in ("a", "b", "a"):
        with pytest.raises(InputError):
            run_fake_stage(tmp_path, "upstream", text, build=compute_step_and_fail)
    assert len(computed_prefixes) == 2


def test_run_stage_does_not_overwrite_user_file(tmp_path):
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus/fixed").write_text("user data")
    with pytest.raises(InputError, match="already exists"):
        run_fake_stage(tmp_path, "upstream", "a")
    assert (tmp_path / "corpus/fixed").read_text() == "user data"


@pytest.mark.parametrize("is_restoring", [False, True])
def test_run_stage_preserves_results_when_any_file_operation_fails(tmp_path, monkeypatch, is_restoring):
    template_path = tmp_path / "template"
    if is_restoring:
        run_fake_stage(template_path, "upstream", "b")
    run_fake_stage(template_path, "upstream", "a")
    run_fake_stage(template_path, "downstream", "x")
    expected_paths = {path for path in list_relative_paths(template_path) if "outdated" not in path}

    for failing_operation_index in itertools.count():
        run_path = shutil.copytree(template_path, tmp_path / str(failing_operation_index))
        run_directory = Directory.from_location(run_path)
        with monkeypatch.context() as patch:
            inject_disk_failure(patch, failing_operation_index)
            try:
                run_fake_stage(run_path, "upstream", "b")
            except OSError:
                pass
            else:
                break

        # Any manifest that is visible after the failure must match its files.
        for stage_name in ("upstream", "downstream"):
            if manifest := read_current_manifest(run_directory, stage_name):
                file_contents = [manifest.read_file(run_directory, path) for path in manifest.files]
                assert manifest.settings["text"].encode() in file_contents

        run_fake_stage(run_path, "upstream", "b")
        assert (run_path / "corpus/fixed").read_text() == "b"

        build_log = []
        run_fake_stage(run_path, "upstream", "a", build_log=build_log)
        run_fake_stage(run_path, "downstream", "x", build_log=build_log)
        assert build_log == []
        assert verify_run(run_directory) == INTACT_RUN_RESULT
        clean_run(run_directory)
        assert list_relative_paths(run_path) == expected_paths
    assert failing_operation_index > 15


@pytest.mark.parametrize("is_remote", [False, True])
def test_run_stage_fails_only_while_another_thread_holds_lock(tmp_path, is_remote):
    run_directory = Directory.from_location(f"memory://{tmp_path.name}" if is_remote else tmp_path)
    with lock_run(run_directory), ThreadPoolExecutor(1) as executor:
        second_writer = executor.submit(run_fake_stage, run_directory, "upstream", "a")
        with pytest.raises(ResourceError, match="locked by another srlex process"):
            second_writer.result()
    if is_remote:
        expired_lease = b'{"host": "other-host", "pid": 1, "until": 0}'
        run_directory.write_bytes(LOCK_FILE, expired_lease)
    assert run_fake_stage(run_directory, "upstream", "a").files
