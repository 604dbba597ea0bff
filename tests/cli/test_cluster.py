"""Commands on `dask scheduler` and `dask worker` processes and an S3 server, all on the loopback interface."""

import contextlib
import os
import signal
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor

import dask
import fsspec
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster, Security, get_task_stream
from fast_settings import FAST_SETTING_OPTIONS, format_set_options
from processes import find_free_port, is_listening, start_process, wait_until

from srlex.cli.main import main
from srlex.ingest import IngestSettings, ingest
from srlex.pipeline.inspection import verify_run
from srlex.pipeline.stages import STAGES
from srlex.runner import client as client_module
from srlex.runner.client import LazyClient
from srlex.runner.worker_checks import check_workers
from srlex.store import open_run
from srlex.store.directory import Directory
from srlex.store.errors import ResourceError
from srlex.train import TrainSettings, train
from srlex.train.counts.exact import EXACT_TOLERANCES

SMALL_TD_SETTINGS = {
    "learner": "td",
    "hidden": 16,
    "trunk_blocks": 1,
    "head_blocks": 1,
    "td_steps": 12,
    "td_batch": 15,
    "precision": "float32",
    "device": "cpu",
}
LOOPBACK_OPTIONS = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextlib.contextmanager
def start_scheduler(working_directory, *extra_options):
    """Run `dask scheduler`, and provide its address."""
    port = find_free_port()
    options = [*LOOPBACK_OPTIONS, "--port", port, *extra_options]
    protocol = "tls" if "tls" in extra_options else "tcp"
    with start_process("dask", "scheduler", *options, cwd=working_directory, stderr=None):
        wait_until(lambda: is_listening(port))
        yield f"{protocol}://127.0.0.1:{port}"


def start_worker(scheduler_address, working_directory, *extra_options):
    options = [*LOOPBACK_OPTIONS, "--nthreads", 1, "--memory-limit", "4GB", *extra_options]
    return start_process("dask", "worker", scheduler_address, *options, cwd=working_directory)


@pytest.fixture(scope="module")
def scheduler_address(tmp_path_factory, bucket):
    """A scheduler with two workers, which inherit the credentials of `bucket` and have another working directory."""
    with (
        start_scheduler(tmp_path_factory.mktemp("scheduler")) as address,
        start_worker(address, tmp_path_factory.mktemp("workers"), "--nworkers", 2),
    ):
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2)
        yield address


def read_checksums(run_location):
    """Return the file checksums of each stage except the report, which contains the corpus's location."""
    run = open_run(run_location)
    return {name: run.get_manifest(name).files for name in STAGES if name != "report"}


def test_td_with_loader_processes_on_daemon_workers_matches_in_process_result(scheduler_address, writable_run):
    in_process_manifest = train(writable_run, TrainSettings(gammas=(0.2,), **SMALL_TD_SETTINGS))
    settings = SMALL_TD_SETTINGS | {"gammas": 0.2, "loader_workers": 1}
    options = [*format_set_options(settings, "train."), "--force"]
    assert main(["train", "--run", str(writable_run), "--scheduler", scheduler_address, *options]) == 0
    assert open_run(writable_run).get_manifest("train").files == in_process_manifest.files


def test_exact_learner_on_two_workers_matches_in_process_result(scheduler_address, tmp_path):
    # A vocabulary of 2,100 word types spans several row blocks and column panels, and exceeds the size limit of the
    # direct solver.
    word_ids = np.random.default_rng(0).zipf(1.05, (2000, 30)) % 2100
    lines = [" ".join(f"w{word_id}" for word_id in line_ids) for line_ids in word_ids]
    (tmp_path / "text.txt").write_text("\n".join(lines))
    ingest(tmp_path / "run", tmp_path / "text.txt", IngestSettings(tokenizer="whitespace", tagger="none"))
    settings = TrainSettings(learner="exact", gammas=(0.5,), min_count=1)
    in_process_manifest = train(tmp_path / "run", settings)
    with Client(scheduler_address, set_as_default=False) as client, get_task_stream(client) as task_stream:
        client.wait_for_workers(2)
        assert train(tmp_path / "run", settings, client=client, force=True).files == in_process_manifest.files
    assert in_process_manifest.summary["words"] > EXACT_TOLERANCES.max_direct_size
    assert len({task["worker"] for task in task_stream.data}) == 2


def kill_busy_worker(client, pid_by_address, command_future):
    """Wait until a worker executes a task of the running command, and kill that worker."""

    def list_busy_addresses():
        assert not command_future.done(), f"The command returned {command_future.result()} before a worker was busy."
        return [address for address, keys in client.processing().items() if keys]

    os.kill(pid_by_address[wait_until(list_busy_addresses)[0]], signal.SIGKILL)


# This is the last test that uses `scheduler_address`, because restarted workers must import the libraries again.
def test_s3_run_with_killed_workers_matches_local_run(scheduler_address, bucket, toy_corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    setting_options = [*FAST_SETTING_OPTIONS, "--set=train.gammas=0.2"]
    options = ["--scheduler", scheduler_address, *setting_options]
    s3_run = f"{bucket}/run"
    # The paths are relative, and the workers have another working directory.
    assert main(["ingest", os.path.relpath(toy_corpus), "--run", "local", *options]) == 0
    assert main(["run", "--run", "local", "--workers=0", *setting_options]) == 0
    fsspec.filesystem("s3").put(str(toy_corpus), "bucket/corpus/toy.conllu")
    with Client(scheduler_address, set_as_default=False) as client, ThreadPoolExecutor() as executor:
        for command in (["ingest", f"{bucket}/corpus"], ["train"], ["analyze"]):
            client.wait_for_workers(2)
            pid_by_address = client.run(os.getpid)
            command_future = executor.submit(main, [*command, "--run", s3_run, *options])
            kill_busy_worker(client, pid_by_address, command_future)
            assert command_future.result() == 0
    assert read_checksums(s3_run) == read_checksums("local")
    assert verify_run(Directory.from_location(s3_run)).error_messages == []
    np.testing.assert_array_equal(open_run(s3_run).row("the"), open_run("local").row("the"))

    assert main(["train", "--run", s3_run, "--workers=0", "--set=train.td_lambda=0"]) == 0
    assert open_run(s3_run).get_manifest("analyze") is None


def test_network_task_runs_on_worker_with_enough_memory(tmp_path, writable_run, capsys):
    # With hidden=640, the task that trains the network is the only one that exceeds a memory limit of 1 GB.
    settings = {"learner": "fitted", "hidden": 640, "fitted_steps": 1, "device": "cpu", "predecessors": "false"}
    with (
        start_scheduler(tmp_path) as address,
        start_worker(address, tmp_path, "--memory-limit", "1GB"),
        Client(address, set_as_default=False) as client,
    ):
        command = ["train", "--run", str(writable_run), "--scheduler", address, *format_set_options(settings, "train.")]
        assert main(command) == 1
        assert "the largest Dask worker (--memory-limit) has 1.0 GB" in capsys.readouterr().err
        [small_worker_address] = client.nthreads()
        with start_worker(address, tmp_path), get_task_stream(client) as task_stream:
            client.wait_for_workers(2)
            assert main(command) == 0
    # The tasks that `run_task` submits have keys that start with "srlex-". The last of them to finish trains the
    # network.
    single_tasks = [task for task in task_stream.data if task["key"].startswith("srlex-")]
    network_task = max(single_tasks, key=lambda task: task["startstops"][-1]["stop"])
    assert network_task["worker"] != small_worker_address


@pytest.mark.parametrize("connect_by_address", [False, True])
def test_train_scales_up_adaptive_cluster_without_workers(writable_run, connect_by_address):
    cluster_options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=0, protocol="tcp", processes=False, **cluster_options) as cluster,
        Client(cluster, set_as_default=False) as user_client,
    ):
        cluster.adapt(maximum=1, interval="100ms", wait_count=100)
        with LazyClient(cluster.scheduler_address) as lazy_client:
            settings = TrainSettings(learner="exact", gammas=(0.1,))
            train(writable_run, settings, client=lazy_client if connect_by_address else user_client)
        assert cluster.workers
    assert open_run(writable_run).gammas == (0.1,)


def test_td_on_two_torchrun_ranks_approximates_single_process_result(writable_run):
    train(writable_run, TrainSettings(**SMALL_TD_SETTINGS))
    single_process_matrix = open_run(writable_run).to_dask().compute()
    torchrun_options = ["--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", find_free_port()]
    command = ["-m", "--", "srlex.cli", "train", "--run", writable_run, "--force"]
    with start_process("torchrun", *torchrun_options, *command, stderr=None) as process:
        assert process.wait(120) == 0
    two_rank_matrix = open_run(writable_run).to_dask().compute()
    np.testing.assert_allclose(two_rank_matrix, single_process_matrix, rtol=1e-3)
    assert (two_rank_matrix != single_process_matrix).any()


def test_train_reports_unusable_scheduler_or_workers(tmp_path, writable_run, monkeypatch, capsys):
    monkeypatch.setattr(client_module, "CONNECT_TIMEOUT_SECONDS", 1)

    def capture_train_error(address, timeout_seconds=60):
        monkeypatch.setenv("SRLEX_WORKER_WAIT", str(timeout_seconds))
        assert main(["train", "--force", "--run", str(writable_run), "--scheduler", address]) == 1
        return capsys.readouterr().err

    assert "Cannot connect to a Dask scheduler" in capture_train_error(f"tcp://127.0.0.1:{find_free_port()}")
    with start_scheduler(tmp_path) as address:
        assert "no workers" in capture_train_error(address, timeout_seconds=0.5)
        with start_worker(address, tmp_path), Client(address, set_as_default=False) as client:
            client.wait_for_workers(1)
            # /proc/self/cwd resolves to a different directory in this process and in the worker.
            monkeypatch.chdir(writable_run)
            with pytest.raises(ResourceError, match="cannot read the run directory"):
                check_workers(client, Directory("/proc/self/cwd"))

            # Simulate a release with another version number and another module layout.
            (tmp_path / "srlex-9.9.dist-info").mkdir()
            (tmp_path / "srlex-9.9.dist-info/METADATA").write_text("Name: srlex\nVersion: 9.9\n")
            client.run(lambda: sys.path.insert(0, str(tmp_path)))
            client.run(lambda: sys.modules.update({"srlex.store.directory": None}))
            assert "has srlex 9.9" in capture_train_error(address)

            client.run(lambda: sys.modules.update({"srlex": None}))
            assert "does not have srlex" in capture_train_error(address)


def create_tls_config(directory):
    """Write a new certificate to `directory`, and return the Dask settings with which every role uses it."""
    security = Security.temporary()
    certificate_path = directory / "cert.pem"
    key_path = directory / "key.pem"
    directory.mkdir()
    certificate_path.write_text(security.tls_client_cert)
    key_path.write_text(security.tls_client_key)
    dask_config = {"distributed.comm.tls.ca_file": str(certificate_path)}
    for role in ("scheduler", "worker", "client"):
        dask_config[f"distributed.comm.tls.{role}.cert"] = str(certificate_path)
        dask_config[f"distributed.comm.tls.{role}.key"] = str(key_path)
    return dask_config


def test_ingest_connects_to_tls_scheduler_only_with_matching_certificate(tmp_path, toy_corpus, monkeypatch, capsys):
    monkeypatch.setattr(client_module, "CONNECT_TIMEOUT_SECONDS", 1)
    trusted_config = create_tls_config(tmp_path / "trusted")
    untrusted_config = create_tls_config(tmp_path / "untrusted")
    for key, value in trusted_config.items():
        monkeypatch.setenv("DASK_" + key.replace(".", "__").upper(), value)
    preload_option = "--preload=srlex.runner.tls"
    with (
        start_scheduler(tmp_path, "--protocol", "tls", preload_option) as address,
        start_worker(address, tmp_path, preload_option),
    ):
        command = ["ingest", str(toy_corpus), "--run", str(tmp_path / "run"), *FAST_SETTING_OPTIONS, "--scheduler"]
        for dask_config, scheduler_argument, expected_message in (
            ({}, address, "requires a certificate"),
            (untrusted_config, address, "trust each other's TLS certificates"),
            (trusted_config | {"distributed.comm.tls.client.cert": "missing.pem"}, address, "cannot be loaded"),
            (trusted_config, address.replace("tls", "tcp"), "must start with tls://"),
        ):
            with dask.config.set(dask_config):
                assert main([*command, scheduler_argument]) == 1
            assert expected_message in capsys.readouterr().err
        # The command runs in a subprocess, because Dask reads the TLS environment variables only when it is imported.
        with start_process("srlex", *command, address, stderr=None) as process:
            assert process.wait(120) == 0
    assert open_run(tmp_path / "run").corpus.summary["tokens"] > 0


def test_local_cluster_rejects_client_with_other_certificate(client):
    assert client.scheduler.address.startswith("tls://")
    with pytest.raises((OSError, RuntimeError)) as error_info:
        Client(client.scheduler.address, security=Security.temporary(), timeout=5, set_as_default=False)
    assert "CERTIFICATE_VERIFY_FAILED" in "".join(traceback.format_exception(error_info.value))


def test_local_cluster_listens_on_loopback_only(client):
    worker_processes = [psutil.Process(pid) for pid in client.run(os.getpid).values()]
    listening_ips = set()
    for process in (psutil.Process(), *worker_processes):
        listening_ips |= {socket.laddr.ip for socket in process.net_connections() if socket.status == "LISTEN"}
    assert listening_ips == {"127.0.0.1"}


def test_small_workload_starts_no_cluster_and_imports_no_unused_library(toy_corpus, tmp_path):
    code = """
import sys
import traceback
from srlex.cli.main import main
assert main(['ingest', sys.argv[1]]) == 0
assert main(['classes', '--k', '6']) == 0
print(*sys.modules)
"""
    command = [sys.executable, "-c", code, toy_corpus]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert not {"distributed", "matplotlib", "sklearn", "spacy", "torch", "zarr"} & set(process.stdout.split())


def test_train_imports_without_spacy():
    code = "import sys; sys.modules['spacy'] = None; import srlex.cli.main, srlex.train.task_graph"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
