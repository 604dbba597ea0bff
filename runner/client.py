"""The Dask client: a local cluster on the loopback interface, or a connection to the user's cluster."""

from __future__ import annotations

import contextlib
import logging
import os
import signal
import sys
import tempfile
import types
from collections.abc import Iterator
from multiprocessing import resource_tracker
from typing import TYPE_CHECKING, Any, cast

from ..store.directory import Directory
from ..store.errors import Remedy, ResourceError
from ..store.urls import redact_urls
from . import tasks
from .process import MMAP_THRESHOLD_BYTES, PROCESS_ENVIRONMENT, TRIM_THRESHOLD_BYTES
from .settings.validation import check_value
from .tasks import get_cpu_count, get_idle_timeout, get_worker_timeout
from .worker_checks import check_workers

if TYPE_CHECKING:
    from distributed import Client, Security

# WORKER_BYTES is the approximate peak memory of a worker in the ingest and analyze stages. By default the local cluster
# has at most one worker per WORKER_BYTES of memory.
WORKER_BYTES = 2 << 30
CONNECT_TIMEOUT_SECONDS = 10
# A workload below MIN_CLUSTER_CPU_SECONDS runs in this process, because starting two Dask workers would cost more time
# than they save.
MIN_CLUSTER_CPU_SECONDS = 8
# A logging level that suppresses every message.
_SILENT_LOG_LEVEL = logging.CRITICAL + 1


def create_client(
    scheduler: str | None, run_directory: Directory, *, workers: int | None = None
) -> contextlib.AbstractContextManager[LazyClient | None]:
    """Return a context manager that provides the client for a command's tasks, and closes it on exit.

    Args:
        scheduler: The address of a Dask scheduler, or None for a local cluster.
        run_directory: The run that the scheduler's workers must be able to read.
        workers: The size of the local cluster, or None to choose it automatically. With 0 and no `scheduler`, the
            context manager provides None, so tasks run in this process.

    Raises:
        InputError: If `workers` is negative.
    """
    check_value(workers is None or workers >= 0, "workers", workers, "at least 0")
    if workers == 0 and not scheduler:
        return contextlib.nullcontext()
    return LazyClient(scheduler, run_directory, workers=workers)


def wrap_client(
    client: tasks.Client | None, run_directory: Directory
) -> contextlib.AbstractContextManager[tasks.Client | None]:
    """Return a context manager that adds the worker checks and the TLS workaround to a client that the user created.

    Args:
        client: The user's client, which stays open on exit. None or a `LazyClient` is provided unchanged.
        run_directory: The run that the workers must be able to read.
    """
    if client is None or isinstance(client, LazyClient):
        return contextlib.nullcontext(client)
    return LazyClient(None, run_directory, user_client=cast("Client", client))


class LazyClient:
    """A proxy for a Dask client that starts, connects to or checks its cluster on first use.

    A stage that is skipped therefore never waits for a cluster. Use it as a context manager: on exit it closes what it
    opened, and undoes its changes to the global state of this process.

    Args:
        scheduler: The address of a Dask scheduler, or None for a local cluster.
        run_directory: The run that the workers of the user's cluster must be able to read.
        workers: The size of the local cluster. By default it has one worker for each core, as memory allows.
        user_client: An open client to use instead of `scheduler` and `workers`.
    """

    def __init__(
        self,
        scheduler: str | None,
        run_directory: Directory | None = None,
        *,
        workers: int | None = None,
        user_client: Client | None = None,
    ) -> None:
        self._scheduler_address = scheduler
        self._run_directory = run_directory
        self._worker_count = workers
        self._user_client = user_client
        self._client: Client | None = None
        self._exit_stack = contextlib.ExitStack()

    def __enter__(self) -> LazyClient:
        return self

    def __exit__(self, *_: object) -> None:
        self._close_client()

    def __getattr__(self, name: str) -> Any:
        if self._client is None:
            self._client = self._open_client()
        return getattr(self._client, name)

    def select_for_workload(self, cpu_seconds: float) -> LazyClient | None:
        """Return this client if the user requested a cluster or the workload is large enough to benefit from one.

        Otherwise stop any idle local workers, to free their memory, and return None.

        Args:
            cpu_seconds: The estimated duration of the workload on one core.
        """
        is_requested = self._scheduler_address or self._worker_count or self._user_client is not None
        if is_requested or (cpu_seconds > MIN_CLUSTER_CPU_SECONDS and get_cpu_count() > 1):
            return self
        self._close_client()
        return None

    def _close_client(self) -> None:
        self._client = None
        # TimeoutError is ignored: a worker that is stopped during a task may exceed the shutdown timeout of Dask, which
        # does not affect the run directory.
        with contextlib.suppress(TimeoutError):
            self._exit_stack.close()

    def _open_client(self) -> Client:
        """Return a usable Dask client, registering on `_exit_stack` the reversal of every global change."""
        import dask
        import distributed  # noqa: F401 (the import configures the "distributed" logger)

        from . import tls

        tls.enable_workaround()
        self._exit_stack.callback(tls.disable_workaround)
        self._exit_stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}))
        if self._user_client is not None:
            # `get_idle_timeout()` is used instead of `get_worker_timeout()`, because the first worker of an adaptive
            # cluster may wait in a batch queue.
            self._prepare_cluster(self._user_client, timeout_seconds=get_idle_timeout())
            return self._user_client
        # Dask's logger is silenced, because it would log a traceback for each failed task, and srlex reports the
        # failure in one message.
        logger = logging.getLogger("distributed")
        self._exit_stack.callback(logger.setLevel, logger.level)
        logger.setLevel(_SILENT_LOG_LEVEL)
        if not self._scheduler_address:
            return self._start_local_cluster()
        client = self._connect_to_scheduler(self._scheduler_address)
        self._prepare_cluster(client, timeout_seconds=get_worker_timeout())
        return client

    def _start_local_cluster(self) -> Client:
        """Start single-threaded worker processes on the loopback interface, and return a client of their scheduler."""
        import dask
        from distributed import Client, LocalCluster
        from distributed.system import MEMORY_LIMIT

        worker_environment = {
            "MALLOC_TRIM_THRESHOLD_": TRIM_THRESHOLD_BYTES,
            "MALLOC_MMAP_THRESHOLD_": MMAP_THRESHOLD_BYTES,
            **PROCESS_ENVIRONMENT,
        }
        dask_options = {
            f"distributed.nanny.pre-spawn-environ.{name}": value for name, value in worker_environment.items()
        }
        dask_options |= {"distributed.worker.profile.enabled": False, "distributed.scheduler.worker-ttl": None}
        self._exit_stack.enter_context(dask.config.set(dask_options))
        # `os.environ` is restored on exit, because Dask also sets the workers' environment variables, such as
        # OMP_NUM_THREADS=1, in this process.
        self._exit_stack.callback(os.environ.update, dict(os.environ))
        self._exit_stack.callback(os.environ.clear)
        # `__main__` is replaced with an empty module, because a spawned worker imports it, which would rerun a user
        # script that has no `if __name__ == "__main__"` guard.
        self._exit_stack.callback(sys.modules.__setitem__, "__main__", sys.modules["__main__"])
        sys.modules["__main__"] = types.ModuleType("__main__")

        worker_count = self._worker_count or max(min(get_cpu_count(), MEMORY_LIMIT // WORKER_BYTES), 1)
        temporary_directory = self._exit_stack.enter_context(tempfile.TemporaryDirectory(prefix="srlex-"))
        with _block_sigint():
            cluster = LocalCluster(
                n_workers=worker_count,
                threads_per_worker=1,
                host="127.0.0.1",
                # TLS is enabled, because every user of a shared machine can connect to the loopback interface, and a
                # Dask scheduler executes any code that it receives.
                security=True,
                protocol="tls://",
                preload=[f"{__package__}.tls"],
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                # memory_limit=0 disables the per-worker limit, because training may use most of the machine's memory in
                # one worker. The train stage checks its memory requirement beforehand.
                memory_limit=0,
                silence_logs=_SILENT_LOG_LEVEL,
                local_directory=temporary_directory,
            )
        self._exit_stack.enter_context(cluster)
        client: Client = self._exit_stack.enter_context(Client(cluster, set_as_default=False))
        return client

    def _connect_to_scheduler(self, address: str) -> Client:
        from distributed import Client

        security = _load_security(address)
        try:
            client = Client(address, security=security, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
            self._exit_stack.enter_context(client)
        except (OSError, ValueError, RuntimeError) as error:
            if address.startswith("tls://"):
                tls_hint = (
                    "If the scheduler is running, check that it and this client trust each other's TLS certificates."
                )
            else:
                tls_hint = "If the scheduler uses TLS, its address must start with tls://."
            raise ResourceError(
                f"Cannot connect to a Dask scheduler at {redact_urls(address)}. {tls_hint}",
                remedy=Remedy(
                    python="Start the scheduler, or pass scheduler=None to use this machine.",
                    shell="Start the scheduler with `dask scheduler`, or omit --scheduler to use this machine.",
                ),
            ) from error
        return client

    def _prepare_cluster(self, client: Client, *, timeout_seconds: float) -> None:
        """Wait for the first worker of a cluster that srlex did not start, check the workers, and patch their TLS."""
        from .tls import patch_cluster

        address: str = client.scheduler.address  # type: ignore[union-attr, assignment]
        # `placeholder_future` makes an adaptive cluster start a worker, and keep it until the future is released.
        placeholder_future = client.submit(os.getpid, pure=False)
        try:
            client.wait_for_workers(1, timeout=timeout_seconds)
            check_workers(client, self._run_directory)
        except TimeoutError:
            raise ResourceError(
                f"The Dask scheduler at {redact_urls(address)} has had no workers for {timeout_seconds:.0f} s. "
                "Start workers, or, if they are in a batch queue, set SRLEX_WORKER_WAIT to more than "
                f"{timeout_seconds:.0f} seconds."
            ) from None
        finally:
            placeholder_future.release()
        if address.startswith("tls://"):
            self._exit_stack.enter_context(patch_cluster(client))


@contextlib.contextmanager
def _block_sigint() -> Iterator[None]:
    """Block SIGINT in this thread for the block, so that the processes that it starts inherit the blocked signal.

    Ctrl-C signals every process in the foreground group, and each worker would print a traceback. With the signal
    blocked in the workers, only this process handles it, and then stops them.
    """
    if os.name != "posix":
        yield
        return
    # Starting the resource tracker unblocks SIGINT, so it must be running before the signal is blocked.
    resource_tracker.ensure_running()
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def _load_security(address: str) -> Security:
    """Return the TLS settings for `address` from Dask's configuration files or environment variables."""
    from distributed import Security

    if not address.startswith("tls://"):
        return Security()
    hint = (
        "Set the environment variables DASK_DISTRIBUTED__COMM__TLS__CA_FILE, DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT "
        "and DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY to the paths of the TLS files."
    )
    try:
        security = Security(require_encryption=True)
        has_certificate = security.get_connection_args("client")["ssl_context"] is not None
    except (OSError, ValueError) as error:
        raise ResourceError(f"Dask's TLS files cannot be loaded ({error}). {hint}") from error
    if not has_certificate:
        raise ResourceError(
            f"{redact_urls(address)} requires a certificate, but Dask has no TLS certificate configured. {hint}"
        )
    return security
