"""The order, concurrency and failure of the tasks of a graph."""

import sys
import threading
from functools import partial

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from srlex.runner.graph import Task, run_task_graph
from srlex.runner.resources import get_max_worker_memory
from srlex.store.progress import NULL_REPORTER


def run_tasks(tasks, client=None):
    return run_task_graph(client, tasks, task_bytes=1, label="Test", reporter=NULL_REPORTER)


def test_task_that_becomes_ready_precedes_tasks_of_lower_priority():
    names = []
    first_task = Task(partial(names.append, "first"))
    run_tasks([first_task, Task(partial(names.append, "second"), [first_task]), Task(partial(names.append, "third"))])
    assert names == ["first", "second", "third"]


def test_task_starts_while_unrelated_task_is_running(monkeypatch):
    monkeypatch.setenv("SRLEX_THREADS", "2")
    event = threading.Event()
    waiting_task = Task(partial(event.wait, timeout=30))
    short_task = Task(int)
    results = run_tasks([waiting_task, short_task, Task(event.set, [short_task])])
    assert results[waiting_task] is True


def test_exception_prevents_remaining_tasks_and_restores_switch_interval():
    switch_interval = sys.getswitchinterval()
    names = []
    with pytest.raises(ValueError, match="invalid literal"):
        run_tasks([Task(partial(int, "text")), Task(partial(names.append, "second"))])
    assert names == []
    assert sys.getswitchinterval() == pytest.approx(switch_interval, abs=1e-5)


def test_tasks_use_single_threaded_blas():
    task = Task(threadpool_info)
    with threadpool_limits(2):
        libraries = run_tasks([task])[task]
    assert {library["num_threads"] for library in libraries if library["user_api"] == "blas"} == {1}


def test_dask_task_reads_file_of_its_dependency(client, tmp_path):
    get_max_worker_memory(client)
    path = tmp_path / "file.txt"
    write_task = Task(partial(path.write_text, "content"))
    read_task = Task(path.read_text, [write_task])
    assert run_tasks([write_task, read_task], client) == {write_task: 7, read_task: "content"}
