"""Run a stage's tasks on Dask workers, or in this process if there is no client."""

from __future__ import annotations

import contextlib
import os
import queue
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, Protocol

from ..store.errors import ResourceError
from ..store.progress import NULL_REPORTER, Reporter

if TYPE_CHECKING:
    from distributed import Future

# Submitted tasks fail if the cluster runs no task for IDLE_TIMEOUT_SECONDS, which is long enough for a terminated
# worker to restart.
IDLE_TIMEOUT_SECONDS = 120
# The timeout for a cluster's first worker is DEFAULT_WORKER_TIMEOUT_SECONDS, unless SRLEX_WORKER_WAIT is set.
DEFAULT_WORKER_TIMEOUT_SECONDS = 30
# A waiting client polls the scheduler for running tasks every POLL_INTERVAL_SECONDS.
POLL_INTERVAL_SECONDS = 2
# A worker sends the client at most one progress event per PROGRESS_INTERVAL_SECONDS, except for a step's final event.
PROGRESS_INTERVAL_SECONDS = 0.2


class Client(Protocol):
    """A `distributed.Client`, or a `LazyClient` that creates one on first use."""

    def __getattr__(self, name: str) -> Any: ...


def get_cpu_count() -> int:
    """Return SRLEX_THREADS if it is set, or else the number of cores within the CPU affinity and container quota."""
    from dask.system import CPU_COUNT

    return int(os.environ.get("SRLEX_THREADS") or CPU_COUNT)


def get_worker_timeout() -> float:
    """Return the number of seconds to wait for a cluster's first worker, which SRLEX_WORKER_WAIT overrides."""
    return float(os.environ.get("SRLEX_WORKER_WAIT", DEFAULT_WORKER_TIMEOUT_SECONDS))


def get_idle_timeout() -> float:
    """Return the number of seconds that submitted tasks wait for a worker, which SRLEX_WORKER_WAIT can increase."""
    return max(IDLE_TIMEOUT_SECONDS, get_worker_timeout())


def select_client(client: Client | None, cpu_seconds: float) -> Client | None:
    """Return `client`, or None if it would start a local cluster that the user did not request for a small workload.

    Args:
        client: The job's client. Only a `LazyClient` is ever replaced by None.
        cpu_seconds: The estimated duration of the workload on one core.
    """
    # `hasattr` tests `type(client)` and not `client`, because looking up a missing attribute on a LazyClient starts its
    # cluster.
    if client is not None and hasattr(type(client), "select_for_workload"):
        selected_client: Client | None = client.select_for_workload(cpu_seconds)
        return selected_client
    return client


def call_with_retry(client: Any, broadcast: Callable[[], Any]) -> Any:
    """Return the result of a call to all workers, with up to three retries.

    One dead worker or dropped connection makes such a call fail.

    Args:
        client: The Dask client on whose event loop the retries are scheduled.
        broadcast: A blocking function, such as a partial application of `client.run`.
    """
    import asyncio

    from distributed.utils_comm import retry

    return client.sync(retry, partial(asyncio.to_thread, broadcast), count=3, delay_min=0.5, delay_max=2)


def map_tasks[T, R](
    client: Client | None,
    function: Callable[[T], R],
    items: Iterable[T],
    *,
    label: str,
    reporter: Reporter = NULL_REPORTER,
    resources: Mapping[str, float] | None = None,
) -> list[R]:
    """Apply a function to each item as a separate task, and return the results in the order of the items.

    Args:
        client: The Dask client, or None to process the items sequentially in this process.
        function: A picklable function. Its results pass through the client, so they should be small.
        items: The argument of each task. Earlier items have a higher priority.
        label: The label of the progress reports.
        reporter: The receiver of one progress report for each finished task.
        resources: The Dask resources that each task requires.
    """
    items = list(items)
    if client is not None:
        futures = [
            client.submit(function, item, pure=False, priority=-index, resources=resources)
            for index, item in enumerate(items)
        ]
        return gather_results(client, futures, label=label, reporter=reporter)
    results = []
    for item in items:
        results.append(function(item))
        reporter.progress(label, len(results), len(items))
    return results


def prefetch_items[T](items: Iterable[T]) -> Iterator[T]:
    """Yield the items in order, while a background thread produces the next one if there is a second core.

    Args:
        items: An iterable that is slow to advance. An exception from it is raised after all preceding items.
    """
    if get_cpu_count() == 1:
        yield from items
        return
    iterator = iter(items)
    with ThreadPoolExecutor(1) as executor:
        # Each future returns a list of one item, or an empty list when `iterator` is exhausted.
        future = executor.submit(list, islice(iterator, 1))
        while next_items := future.result():
            future = executor.submit(list, islice(iterator, 1))
            yield next_items.pop()


def iter_task_results[T, R](client: Client, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Apply a function to each item of a stream as a separate task, and yield the results in the order of the items.

    Args:
        client: The Dask client.
        function: A picklable function.
        items: An iterable of any length. Only about two items for each worker thread are in memory at a time.
    """
    pending_futures = deque["Future[Any]"]()
    try:
        for index, item in enumerate(items):
            # `item` is bound with `partial`, because Dask would otherwise traverse it in search of futures and Dask
            # collections.
            task = partial(function, item)
            pending_futures.append(client.submit(task, key=_create_task_key(), priority=-index))
            max_pending_count = 2 * sum(client.nthreads().values()) + 1
            if len(pending_futures) > max_pending_count:
                yield gather_results(client, [pending_futures.popleft()])[0]
        while pending_futures:
            yield gather_results(client, [pending_futures.popleft()])[0]
    finally:
        for future in pending_futures:
            future.release()


def run_task[R](
    client: Client | None,
    function: Callable[[Reporter], R],
    *,
    reporter: Reporter = NULL_REPORTER,
    resources: Mapping[str, float] | None = None,
) -> R:
    """Run one long task that reports its progress, and return its result.

    Args:
        client: The Dask client. The task runs in this process if it is None or would have to start a local cluster
            that the user did not request.
        function: A picklable function that takes a reporter.
        reporter: The receiver of the task's notes and progress.
        resources: The Dask resources that the task requires.
    """
    client = select_client(client, 0)
    if client is None:
        return function(reporter)

    def dispatch_event(event: tuple[float, list[Any]]) -> None:
        _timestamp, (method_name, *arguments) = event
        getattr(reporter, method_name)(*arguments)

    task_key = _create_task_key()
    client.subscribe_topic(task_key, dispatch_event)
    try:
        future = client.submit(_call_with_worker_reporter, function, task_key, key=task_key, resources=resources)
        result: R = gather_results(client, [future])[0]
        return result
    finally:
        client.unsubscribe_topic(task_key)


def gather_results(
    client: Client, futures: list[Future[Any]], *, label: str = "", reporter: Reporter = NULL_REPORTER
) -> list[Any]:
    """Wait for futures, and return their results in order. The first failure is raised, and cancels the other tasks.

    Args:
        client: The Dask client that submitted the tasks.
        futures: The futures, which are released on return.
        label: The label of the progress reports. If it is empty, no progress is reported.
        reporter: The receiver of one progress report for each finished task.

    Raises:
        ResourceError: If a task kills several workers, no worker is available, or the scheduler is unreachable.
    """
    import distributed

    finished_futures: queue.SimpleQueue[Any] = queue.SimpleQueue()
    for future in futures:
        future.add_done_callback(finished_futures.put)
    try:
        for finished_count in range(1, len(futures) + 1):
            future = _wait_for_future(client, finished_futures)
            if future.status != "finished":
                future.result()
            if label:
                reporter.progress(label, finished_count, len(futures))
        return _fetch_results(client, futures)
    except distributed.KilledWorker as error:
        raise ResourceError(
            "One task killed several Dask workers, most likely by exceeding their memory limit. "
            "Increase the workers' memory limit, or decrease train.vocabulary_size."
        ) from error
    except CancelledError as error:
        raise ResourceError(
            "The connection to the Dask scheduler was lost. Check that the scheduler is running, and retry."
        ) from error
    finally:
        for future in futures:
            future.release()


def _create_task_key() -> str:
    return f"srlex-{uuid.uuid4().hex}"


def _wait_for_future(client: Client, finished_futures: queue.SimpleQueue[Any]) -> Any:
    """Return the next entry of `finished_futures`, or raise if the cluster runs no task for the idle timeout."""
    last_active_time = time.monotonic()
    while True:
        with contextlib.suppress(queue.Empty):
            return finished_futures.get(timeout=POLL_INTERVAL_SECONDS)
        if any(client.processing().values()):
            last_active_time = time.monotonic()
        elif time.monotonic() - last_active_time > get_idle_timeout():
            raise ResourceError(
                f"The Dask cluster has had no worker that can run the remaining tasks for {get_idle_timeout():.0f} s. "
                f"Start workers and retry, or set SRLEX_WORKER_WAIT to more than {get_idle_timeout():.0f} seconds."
            )


def _fetch_results(client: Client, futures: list[Future[Any]]) -> list[Any]:
    """Call `client.gather` with the idle timeout, since it never returns if the last worker died with the results."""
    import asyncio

    async def gather_futures() -> list[Any]:
        return list(await client.gather(futures, asynchronous=True))

    finished_futures: queue.SimpleQueue[Any] = queue.SimpleQueue()
    gather_future = asyncio.run_coroutine_threadsafe(gather_futures(), client.loop.asyncio_loop)
    gather_future.add_done_callback(finished_futures.put)
    try:
        _wait_for_future(client, finished_futures)
        return gather_future.result()
    finally:
        gather_future.cancel()


class _WorkerReporter(Reporter):
    """Sends a task's notes and progress to the client as Dask events, and aborts the task once it is cancelled."""

    def __init__(self, task_key: str) -> None:
        from distributed import get_worker

        self._worker = get_worker()
        self._task_key = task_key
        self._last_event_time = 0.0

    def note(self, message: str) -> None:
        self._worker.log_event(self._task_key, ["note", message])

    def progress(self, label: str, done: int, total: int) -> None:
        task_state = self._worker.state.tasks.get(self._task_key)
        if task_state is None or task_state.state == "cancelled":
            raise CancelledError
        if done == total or time.monotonic() - self._last_event_time > PROGRESS_INTERVAL_SECONDS:
            self._last_event_time = time.monotonic()
            self._worker.log_event(self._task_key, ["progress", label, done, total])


def _call_with_worker_reporter[R](function: Callable[[Reporter], R], task_key: str) -> R:
    return function(_WorkerReporter(task_key))
