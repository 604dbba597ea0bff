"""srlex processes that are killed, interrupted, or run out of disk space."""

import os
import resource
import signal
import subprocess

from fast_settings import FAST_SETTING_OPTIONS, UNTAGGED_OPTIONS, format_set_options
from processes import start_process, wait_until
from toy import generate_toy_text

from benchmarks.kills import find_live_processes
from srlex.cli.main import main
from srlex.pipeline.inspection import verify_run
from srlex.pipeline.stages import STAGES
from srlex.store import open_run
from srlex.store.directory import Directory
from srlex.store.manifests import read_current_manifest

# This program runs the command in sys.argv[2:], and pauses after it has moved the first staged file of the stage
# sys.argv[1]. A signal therefore arrives during that stage's commit, regardless of the host's speed.
PAUSING_COMMAND_CODE = """
import sys, time
from srlex.cli.main import main
from srlex.store.directory import Directory

original_move_file = Directory.move_file

def move_file_and_pause(directory, source_path, target_path):
    original_move_file(directory, source_path, target_path)
    if source_path.startswith(f".staging/{sys.argv[1]}/"):
        Directory.move_file = original_move_file
        print("paused", flush=True)
        time.sleep(60)

Directory.move_file = move_file_and_pause
sys.exit(main(sys.argv[2:]))
"""


def start_train_command(run_path, train_settings, *, worker_count, **popen_options):
    """Run `srlex train` in a new process whose standard error is captured."""
    arguments = ["train", "--run", run_path, f"--workers={worker_count}", *format_set_options(train_settings, "train.")]
    return start_process("srlex", *arguments, stderr=subprocess.PIPE, text=True, **popen_options)


def read_verified_digests(run_path):
    """Verify a run, and return the content digest of each complete stage except the report, which contains a time."""
    directory = Directory.from_location(run_path)
    manifests = {name: manifest for name in STAGES if (manifest := read_current_manifest(directory, name))}
    if manifests:
        assert verify_run(directory).error_messages == []
    return {name: manifest.content_digest for name, manifest in manifests.items() if name != "report"}


def test_run_resumes_to_identical_result_after_kill_in_each_stage(tmp_path):
    corpus_path = tmp_path / "toy.txt"
    corpus_path.write_text(generate_toy_text(500))
    run_path = tmp_path / "run"
    command = ["run", str(corpus_path), *FAST_SETTING_OPTIONS, *UNTAGGED_OPTIONS, "--set=train.gammas=0.2"]
    assert main([*command, "--run", str(run_path), "--workers=0"]) == 0
    previous_digests = read_verified_digests(run_path)
    # Another value of `ingest.boundary` changes the result of every stage.
    command.append("--set=ingest.boundary=line")
    assert main([*command, "--run", str(tmp_path / "reference"), "--workers=0"]) == 0
    expected_digests = read_verified_digests(tmp_path / "reference")

    for stage_name, send_signal, signal_number in [
        ("ingest", os.killpg, signal.SIGKILL),
        ("train", os.kill, signal.SIGKILL),
        ("analyze", os.killpg, signal.SIGINT),
    ]:
        arguments = ["-c", PAUSING_COMMAND_CODE, stage_name, *command, "--run", run_path, "--workers=1"]
        with start_process("python", *arguments, stdout=subprocess.PIPE, stderr=None, text=True) as process:
            assert "paused\n" in process.stdout
            send_signal(process.pid, signal_number)
            wait_until(lambda: not find_live_processes(process.pid), timeout_seconds=20)
        digests = read_verified_digests(run_path)
        assert digests.items() <= previous_digests.items() or digests.items() <= expected_digests.items()
        assert digests.get(stage_name) != expected_digests[stage_name]

    assert main([*command, "--run", str(run_path), "--workers=0"]) == 0
    assert read_verified_digests(run_path) == expected_digests


def test_train_rejects_second_writer_and_exits_cleanly_on_sigint(writable_run, capsys):
    original_manifest = open_run(writable_run).get_manifest("train")
    long_training_settings = {"learner": "fitted", "hidden": 8, "fitted_steps": 9999999, "checkpoint_seconds": 0}
    with start_train_command(writable_run, long_training_settings, worker_count=1) as process:
        wait_until(lambda: list(writable_run.glob(".staging/train/*/scratch/sr.checkpoint")))
        assert main(["train", "--run", str(writable_run)]) == 1
        assert "locked by another srlex process" in capsys.readouterr().err
        os.killpg(process.pid, signal.SIGINT)
        _, stderr = process.communicate(timeout=60)
        wait_until(lambda: not find_live_processes(process.pid), timeout_seconds=10)
    assert process.returncode == 130, stderr
    assert "Interrupted" in stderr
    assert "Traceback" not in stderr
    assert open_run(writable_run).get_manifest("train") == original_manifest


def test_network_training_prints_no_leak_warning_at_exit(writable_run):
    settings = {"learner": "fitted", "hidden": 8, "fitted_steps": 2, "predecessors": "false"}
    with start_train_command(writable_run, settings, worker_count=0) as process:
        _, stderr = process.communicate(timeout=120)
    assert process.returncode == 0, stderr
    assert "leaked" not in stderr


def test_train_preserves_previous_result_when_disk_is_full(writable_run):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    with start_train_command(writable_run, {"td_lambda": 0.5}, worker_count=1, preexec_fn=limit_file_size) as process:
        _, stderr = process.communicate(timeout=120)
    assert process.returncode == 1, stderr
    assert "The disk is full" in stderr
    assert "Traceback" not in stderr
    assert open_run(writable_run).get_manifest("train").settings["td_lambda"] == 0.9
    assert verify_run(open_run(writable_run).directory).error_messages == []
