"""Schedule tasks on workers that have enough memory or a GPU, or else on threads of this process."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from typing import Any

from ..store.progress import NULL_REPORTER, Reporter
from .tasks import Client, call_with_retry, get_cpu_count, map_tasks

# MEMORY_RESOURCE names a Dask resource. Its amount on a worker is the number of bytes that the worker's concurrent
# tasks may allocate.
MEMORY_RESOURCE = "srlex-memory"
# GPU_RESOURCE is the name prefix of the Dask resources that have the amount 1 on a worker with a usable GPU.
GPU_RESOURCE = "srlex-gpu"
# PROCESS_OVERHEAD_BYTES is the memory that a process uses before it runs any task.
PROCESS_OVERHEAD_BYTES = 300_000_000
# Dask terminates a worker whose memory use exceeds TERMINATION_FRACTION of its memory limit.
TERMINATION_FRACTION = 0.95
# A thread that returns from NumPy or from I/O waits up to GIL_SWITCH_SECONDS while another thread runs Python code.
# With Python's default of 5 ms, reading the store next to such a thread takes many times as long.
GIL_SWITCH_SECONDS = 0.0002


def compute_required_memory_limit(task_bytes: float) -> float:
    """Return the memory limit in bytes that a process needs to run a task. This is the inverse of `get_task_memory`.

    Args:
        task_bytes: The task's peak memory.
    """
    return (task_bytes + PROCESS_OVERHEAD_BYTES) / TERMINATION_FRACTION


def get_task_memory(worker: Any = None) -> float:
    """Return the number of bytes that the tasks of this process may allocate.

    Args:
        worker: This process's Dask worker. If it is None or has no memory limit, the machine's limit applies.
    """
    from distributed.system import MEMORY_LIMIT

    memory_limit = (worker and worker.memory_manager.memory_limit) or MEMORY_LIMIT
    return float(memory_limit * TERMINATION_FRACTION - PROCESS_OVERHEAD_BYTES)


def register_resource(client: Client, name: str, measure_amount: Callable[[Any], float]) -> list[float]:
    """Declare a Dask resource on every worker, including workers that join later.

    Args:
        client: The Dask client.
        name: The name of the resource.
        measure_amount: A picklable function that runs on each worker, takes the worker, and returns its amount.

    Returns:
        The amount on each worker that is connected now.
    """
    import asyncio

    from distributed import Status, WorkerPlugin

    class ResourcePlugin(WorkerPlugin):
        async def setup(self, worker: Any) -> None:
            amount = await asyncio.to_thread(measure_amount, worker)
            await worker.set_resources(**{name: amount})
            # The worker is paused and resumed, because the scheduler assigns tasks that are waiting for a resource only
            # when a worker's status changes. A new worker already has the status `running` when its plugins are set up.
            if worker.status == Status.running:
                worker.status = Status.paused
                worker.status = Status.running

    call_with_retry(client, partial(client.register_plugin, ResourcePlugin(), name=name))
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    return [worker["resources"][name] for worker in workers if name in worker["resources"]]


def get_max_worker_memory(client: Client | None) -> float:
    """Register MEMORY_RESOURCE, and return the number of bytes that one task may allocate on the largest worker.

    Args:
        client: The Dask client, or None for the limit of this process.

    Returns:
        The number of bytes, or infinity if the cluster has no workers yet.
    """
    if client is None:
        return get_task_memory()
    return max(register_resource(client, MEMORY_RESOURCE, get_task_memory), default=float("inf"))


def map_with_memory_limit[T, R](
    client: Client | None,
    function: Callable[[T], R],
    items: Iterable[T],
    *,
    task_bytes: int,
    label: str,
    reporter: Reporter,
) -> list[R]:
    """Apply a function to each item, with only as many concurrent tasks as fit in memory, and return the results.

    Args:
        client: A Dask client that has been passed to `get_max_worker_memory`, or None to use threads.
        function: A picklable function. It should release the GIL, or the threads will not run in parallel.
        items: The argument of each task. The results have the same order.
        task_bytes: The peak memory of one task.
        label: The label of the progress reports.
        reporter: The receiver of one progress report for each finished task.
    """
    if client is not None:
        resources = {MEMORY_RESOURCE: task_bytes}
        return map_tasks(client, function, items, label=label, reporter=reporter, resources=resources)
    max_threads = int(get_task_memory() // task_bytes)
    return map_threads(function, items, max_threads=max_threads, label=label, reporter=reporter)


def map_threads[T, R](
    function: Callable[[T], R],
    items: Iterable[T],
    *,
    max_threads: int = 64,
    label: str = "",
    reporter: Reporter = NULL_REPORTER,
) -> list[R]:
    """Apply a function to each item on one thread for each core, with single-threaded BLAS, and return the results.

    Args:
        function: A thread-safe function. Its first exception is raised, and cancels the calls that have not started.
        items: The argument of each call. The results have the same order.
        max_threads: The upper bound on the number of threads. At least one thread is used.
        label: The label of the progress reports. If it is empty, no progress is reported.
        reporter: The receiver of one progress report for each finished call.
    """
    thread_count = max(min(get_cpu_count(), max_threads), 1)
    with open_thread_pool(thread_count) as executor:
        futures = [executor.submit(function, item) for item in items]
        for finished_count, future in enumerate(as_completed(futures), 1):
            future.result()
            if label:
                reporter.progress(label, finished_count, len(futures))
    return [future.result() for future in futures]


@contextlib.contextmanager
def open_thread_pool(thread_count: int) -> Iterator[ThreadPoolExecutor]:
    """Provide a thread pool with single-threaded BLAS. On exit, cancel its queued calls and wait for the others.

    Args:
        thread_count: The number of threads.
    """
    from threadpoolctl import threadpool_limits

    executor = ThreadPoolExecutor(thread_count)
    with threadpool_limits(1, "blas"), contextlib.ExitStack() as exit_stack:
        exit_stack.callback(sys.setswitchinterval, sys.getswitchinterval())
        exit_stack.callback(executor.shutdown, cancel_futures=True)
        sys.setswitchinterval(GIL_SWITCH_SECONDS)
        yield executor
