"""Prefetching on a thread, and the choice between a local cluster and this process."""

import threading

import psutil
import pytest

from srlex.runner.client import LazyClient
from srlex.runner.tasks import prefetch_items, select_client


@pytest.fixture(autouse=True)
def two_core_environment(monkeypatch):
    monkeypatch.setenv("SRLEX_THREADS", "2")


def test_prefetch_items_advances_iterator_early_and_raises_error_in_order():
    second_item_event = threading.Event()

    def iter_items():
        yield None
        second_item_event.set()
        yield 0
        raise KeyError

    prefetched_items = prefetch_items(iter_items())
    assert next(prefetched_items) is None
    assert second_item_event.wait(30)
    assert next(prefetched_items) == 0
    with pytest.raises(KeyError):
        next(prefetched_items)


def test_select_client_stops_automatic_cluster_for_small_workload_and_restarts_it():
    with LazyClient(None) as client:
        pid_by_address = select_client(client, cpu_seconds=100).run(lambda: psutil.Process().pid)
        worker_processes = [psutil.Process(pid) for pid in pid_by_address.values()]
        assert worker_processes
        assert select_client(client, cpu_seconds=1) is None
        _, running_processes = psutil.wait_procs(worker_processes, timeout=30)
        assert running_processes == []
        assert select_client(client, cpu_seconds=100).submit(abs, -1).result() == 1
