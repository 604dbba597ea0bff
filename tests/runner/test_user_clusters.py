"""Dask clusters that the user creates, including clusters whose workers exit or join during a stage."""

import asyncio
import ssl
import subprocess
import sys
import threading

import pytest
from distributed import Client, LocalCluster, Worker
from fast_settings import FAST_SETTINGS
from processes import wait_until
from threadpoolctl import threadpool_limits

import srlex
from srlex import study
from srlex.analyze import analyze
from srlex.analyze.classes import find_classes
from srlex.ingest import ingest
from srlex.runner import tasks
from srlex.store.errors import ResourceError
from srlex.store.progress import Reporter
from srlex.train import train

SINGLE_GAMMA_SETTINGS = FAST_SETTINGS | {"train.gammas": "0.2"}
LOOPBACK_OPTIONS = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


@pytest.fixture
def user_client(monkeypatch):
    """A client of an in-process scheduler that has no workers yet."""
    monkeypatch.setattr(tasks, "IDLE_TIMEOUT_SECONDS", 20)
    monkeypatch.setenv("SRLEX_WORKER_WAIT", "20")
    with (
        LocalCluster(n_workers=0, processes=False, threads_per_worker=1, protocol="tcp", **LOOPBACK_OPTIONS) as cluster,
        Client(cluster, set_as_default=False) as client,
        # BLAS is limited to one thread, as in a worker process, because the thread count changes floating-point
        # rounding.
        threadpool_limits(1),
    ):
        yield client


class WorkerReplacer(Reporter):
    """Closes the only worker at each step's first progress report, and starts a new one once a task is waiting."""

    def __init__(self, client):
        self.client = client
        self.progress_labels = set()
        self.worker = None
        self.supervisor_future = asyncio.run_coroutine_threadsafe(self.start_workers(), client.loop.asyncio_loop)

    async def start_workers(self):
        scheduler = self.client.cluster.scheduler
        while True:
            if not scheduler.workers and (scheduler.unrunnable or scheduler.queued):
                self.worker = await Worker(scheduler.address, nthreads=1, memory_limit=0, **LOOPBACK_OPTIONS)
            await asyncio.sleep(0.01)

    def close_worker(self):
        self.client.sync(self.worker.close, executor_wait=True)

    def close_worker_permanently(self):
        self.supervisor_future.cancel()
        self.close_worker()

    def progress(self, label, completed_count, total_count):
        # Only calls on the main thread close a worker. `run_task` reports progress on the client's event loop thread,
        # where `client.sync` must not be called.
        if label not in self.progress_labels and threading.current_thread() is threading.main_thread():
            self.progress_labels.add(label)
            self.close_worker()


def get_checksums_by_stage(run):
    return {stage_name: manifest.files for stage_name, manifest in run.get_manifests().items()}


def test_stages_produce_identical_results_when_sole_worker_is_replaced_at_each_step(user_client, toy_corpus, tmp_path):
    in_process_run = srlex.run(toy_corpus, tmp_path / "in-process", settings=SINGLE_GAMMA_SETTINGS, workers=0)
    replacer = WorkerReplacer(user_client)
    try:
        run = srlex.run(
            toy_corpus, tmp_path / "run", settings=SINGLE_GAMMA_SETTINGS, client=user_client, reporter=replacer
        )
        for stage_function in (find_classes, study.write_report):
            replacer.close_worker()
            stage_function(run, client=user_client, force=True)
    finally:
        replacer.close_worker_permanently()
    assert replacer.progress_labels >= {"Tokenising", "Sorting the text", "Solving, γ = 0.2", "Analysing"}
    assert get_checksums_by_stage(run) == get_checksums_by_stage(in_process_run)


def test_map_tasks_times_out_when_last_worker_exits_with_results(user_client, monkeypatch):
    monkeypatch.setattr(tasks, "IDLE_TIMEOUT_SECONDS", 1)
    monkeypatch.setenv("SRLEX_WORKER_WAIT", "1")
    replacer = WorkerReplacer(user_client)
    replacer.progress = lambda *_: replacer.close_worker_permanently()
    with pytest.raises(ResourceError, match="no worker that can run the remaining tasks"):
        tasks.map_tasks(user_client, abs, [-1], label="Test", reporter=replacer)


def test_analyze_scales_up_adaptive_cluster_without_workers(user_client, writable_run):
    user_client.cluster.adapt(maximum=1, interval="50ms", wait_count=100)
    settings = {key: value for key, value in FAST_SETTINGS.items() if key.startswith("analyze.")}
    manifest = analyze(writable_run, settings, client=user_client)
    assert manifest.summary["scores"][0]["ari"] == 1


def build_classes_and_tag_text(run, client):
    find_classes(run, {"k": 3})
    study.tag_texts(run, "the", client=client)


@pytest.mark.parametrize(
    "call_with_client",
    [
        lambda run, client: srlex.run(folder=run, client=client, force=True),
        lambda run, client: ingest(run, client=client, force=True),
        lambda run, client: train(run, client=client, force=True),
        lambda run, client: study.map_chunks(run, len, client=client),
        lambda run, client: study.curve(run, tokens=200, methods="frames", client=client),
        build_classes_and_tag_text,
    ],
    ids=["run", "ingest", "train", "map_chunks", "curve", "tag_texts"],
)
def test_public_function_rejects_worker_with_other_version(user_client, writable_run, monkeypatch, call_with_client):
    user_client.cluster.scale(1)
    user_client.wait_for_workers(1)
    [worker_address] = user_client.nthreads()
    monkeypatch.setattr(user_client, "run", lambda *_, **__: {worker_address: ("9.9", True)})
    with pytest.raises(ResourceError, match=r"has srlex 9\.9"):
        call_with_client(writable_run, user_client)
    assert user_client.status == "running"


def test_tls_workaround_is_enabled_on_user_cluster_only_during_call(trained_run):
    def is_patched(*_):
        return ssl.SSLSocket.close.__module__ == "srlex.runner.tls"

    with (
        LocalCluster(n_workers=1, threads_per_worker=1, security=True, protocol="tls", **LOOPBACK_OPTIONS) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        assert study.map_chunks(trained_run, is_patched, gamma=0.2, client=client) == [True]
        wait_until(lambda: not client.submit(is_patched, pure=False).result(), timeout_seconds=10)


def test_lazy_client_restores_ssl_module_and_log_level_on_exit():
    code = """
import logging, ssl, distributed
from srlex.runner.client import LazyClient

def get_global_state():
    return ssl.SSLContext.sslsocket_class, ssl.SSLSocket.close, logging.getLogger("distributed").level

original_state = get_global_state()
with LazyClient(None, workers=1) as client:
    client.submit(abs, -1).result()
    assert get_global_state() != original_state
assert get_global_state() == original_state, get_global_state()
"""
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
