"""A workaround that stops one broken TLS connection from closing the others.

After a failed write, Python leaves OpenSSL's error in a per-thread queue, and raises it again on the next connection
that has no data to read (python/cpython#148594). Dask handles all its connections on one thread.

To enable the workaround for the lifetime of a scheduler or worker, start it with `--preload srlex.runner.tls`.
"""

from __future__ import annotations

import contextlib
import ssl
import threading
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from .tasks import call_with_retry

if TYPE_CHECKING:
    from distributed import Client

_original_close = ssl.SSLSocket.close
_patch_lock = threading.Lock()
# `_enable_count` is the number of `enable_workaround` calls minus the number of `disable_workaround` calls.
_enable_count = 0


def _close_and_clear_errors(self: ssl.SSLSocket) -> None:
    _original_close(self)
    # Python has no function that only clears OpenSSL's error queue, but `wrap_bio` clears it as a side effect.
    self.context.wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), server_side=self.server_side)


def enable_workaround() -> None:
    """Patch `ssl.SSLSocket.close` in this process, which also affects the connections that are already open."""
    global _enable_count
    with _patch_lock:
        _enable_count += 1
        ssl.SSLSocket.close = _close_and_clear_errors  # type: ignore[method-assign, assignment]


def disable_workaround() -> None:
    """Undo one call of `enable_workaround`, and remove the patch if that was the last one."""
    global _enable_count
    with _patch_lock:
        _enable_count -= 1
        if not _enable_count:
            ssl.SSLSocket.close = _original_close  # type: ignore[method-assign]


def dask_setup(_server: object = None) -> None:
    """Enable the workaround. Dask calls the function of this name in each module that it preloads.

    Args:
        _server: The scheduler, nanny or worker that is starting. It is not used.
    """
    enable_workaround()


@contextlib.contextmanager
def patch_cluster(client: Client) -> Iterator[None]:
    """Enable the workaround on a cluster's scheduler and workers, including workers that join later, for the block.

    Args:
        client: A client that is connected to the cluster.
    """
    from distributed import WorkerPlugin

    class TlsWorkaroundPlugin(WorkerPlugin):
        def setup(self, worker: object) -> None:
            enable_workaround()

        def teardown(self, worker: object) -> None:
            disable_workaround()

    plugin_name = f"srlex-tls-{uuid.uuid4().hex}"
    with contextlib.ExitStack() as exit_stack:
        # Errors are ignored, because `run_on_scheduler` fails if srlex is not installed on the scheduler, which is a
        # supported setup.
        with contextlib.suppress(Exception):
            client.run_on_scheduler(enable_workaround)
            exit_stack.callback(_call_ignoring_errors, partial(client.run_on_scheduler, disable_workaround))
        call_with_retry(client, partial(client.register_plugin, TlsWorkaroundPlugin(), name=plugin_name))
        exit_stack.callback(_call_ignoring_errors, partial(client.unregister_worker_plugin, plugin_name))
        yield


def _call_ignoring_errors(cleanup: Callable[[], object]) -> None:
    """Call `cleanup`, whose failure on an unreachable cluster must not replace the error that the block raised."""
    with contextlib.suppress(Exception):
        cleanup()
