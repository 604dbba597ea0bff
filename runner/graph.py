"""Run tasks that depend on each other, on Dask workers or on threads of this process."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..store.progress import Reporter
from .resources import MEMORY_RESOURCE, get_task_memory, open_thread_pool
from .tasks import Client, gather_results, get_cpu_count


@dataclass(frozen=True, eq=False)
class Task:
    """A node of a task graph. Tasks exchange data through files, and not through their results.

    Attributes:
        function: A picklable, thread-safe and idempotent function with a small result.
        dependencies: The tasks that must finish before this one starts.
    """

    function: Callable[[], Any]
    dependencies: Sequence[Task] = ()


def run_task_graph(
    client: Client | None, tasks: Sequence[Task], *, task_bytes: int, label: str, reporter: Reporter
) -> dict[Task, Any]:
    """Start each task once its dependencies have finished and a core is idle, and return the result of every task.

    The first exception is raised, and no further task starts.

    Args:
        client: A Dask client that has been passed to `get_max_worker_memory`, or None to use threads.
        tasks: All tasks, in descending order of priority. Each task must follow its dependencies.
        task_bytes: The peak memory of one task, which limits the number of concurrent tasks.
        label: The label of the progress reports.
        reporter: The receiver of one progress report for each finished task.
    """
    if client is None:
        thread_count = max(min(get_cpu_count(), int(get_task_memory() // task_bytes)), 1)
        return _run_on_threads(tasks, thread_count, label, reporter)
    futures: dict[Task, Any] = {}
    for index, task in enumerate(tasks):
        futures[task] = client.submit(
            partial(_call_after_dependencies, task.function),
            [futures[dependency] for dependency in task.dependencies],
            pure=False,
            priority=-index,
            resources={MEMORY_RESOURCE: task_bytes},
        )
    results = gather_results(client, list(futures.values()), label=label, reporter=reporter)
    return dict(zip(tasks, results, strict=True))


def _call_after_dependencies[R](function: Callable[[], R], _dependency_results: object) -> R:
    """Call `function`. Dask waits for the futures in the second argument before it starts the task."""
    return function()


def _run_on_threads(tasks: Sequence[Task], thread_count: int, label: str, reporter: Reporter) -> dict[Task, Any]:
    results: dict[Task, Any] = {}
    waiting_tasks = list(tasks)
    running_tasks: dict[Future[Any], Task] = {}
    with open_thread_pool(thread_count) as executor:
        while waiting_tasks or running_tasks:
            ready_tasks = [task for task in waiting_tasks if all(map(results.__contains__, task.dependencies))]
            # Tasks are submitted only to idle threads, because the executor's queue ignores priorities.
            for task in ready_tasks[: thread_count - len(running_tasks)]:
                waiting_tasks.remove(task)
                running_tasks[executor.submit(task.function)] = task
            for future in wait(running_tasks, return_when=FIRST_COMPLETED).done:
                results[running_tasks.pop(future)] = future.result()
                reporter.progress(label, len(results), len(tasks))
    return results
