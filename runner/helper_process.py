"""A subprocess that executes function calls, for work that holds the GIL or must be isolated from this process."""

from __future__ import annotations

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from operator import call
from typing import Any, Protocol

from ..store.errors import ResourceError
from .process import configure_process

# The helper process occupies one core, so its BLAS and OpenMP libraries get no thread pools.
_SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class FunctionCaller(Protocol):
    """Calls a function without arguments, in this process or another, and returns its result."""

    def __call__[R](self, function: Callable[[], R], /) -> R: ...


class HelperProcess:
    """A Python subprocess that executes one call at a time. Use it as a context manager, which kills it on exit.

    It starts much faster than a Dask cluster. It also exits at once if this process is killed.

    Args:
        module_name: The module that the subprocess runs as `__main__`. It must call `serve_calls`.
    """

    def __init__(self, module_name: str) -> None:
        self._stderr_file = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `close`)
        # -P removes the working directory from sys.path, so that a user's file cannot shadow a library.
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", module_name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._stderr_file,
            env=os.environ | _SINGLE_THREAD_ENVIRONMENT,
        )
        self._pipe_lock = threading.Lock()
        self._idle_callers = queue.LifoQueue[FunctionCaller]()
        self._idle_callers.put(self.call_function)
        self._idle_callers.put(call)

    def __enter__(self) -> HelperProcess:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Kill the subprocess, which makes a call in progress fail. This is thread-safe and idempotent."""
        self._process.kill()
        with self._pipe_lock:
            self._process.wait()
            for file in (self._process.stdin, self._process.stdout, self._stderr_file):
                with contextlib.suppress(BrokenPipeError):
                    file.close()

    def call_function[R](self, function: Callable[[], R]) -> R:
        """Call a function in the subprocess, and return its result or raise its exception. This is thread-safe.

        Args:
            function: A picklable function with a picklable result.

        Raises:
            ResourceError: If the subprocess has exited.
        """
        request = pickle.dumps(function)
        result: R
        with self._pipe_lock:
            try:
                pickle.dump(request, self._process.stdin)
                self._process.stdin.flush()
                result, error = pickle.load(self._process.stdout)
            except (OSError, EOFError, pickle.UnpicklingError):
                raise self._create_exit_error() from None
        if error is not None:
            raise error
        return result

    def call_in_idle_process[R](self, function: Callable[[], R]) -> R:
        """Call a function in this process or the subprocess, so that two threads that need the GIL run in parallel.

        Args:
            function: A picklable function that returns the same picklable result in both processes.
        """
        call_function = self._idle_callers.get()
        try:
            return call_function(function)
        finally:
            self._idle_callers.put(call_function)

    def _create_exit_error(self) -> ResourceError:
        exit_status = self._process.wait()
        self._stderr_file.seek(0)
        last_stderr_line = self._stderr_file.read().decode(errors="replace").strip().rpartition("\n")[2]
        cause = last_stderr_line if exit_status > 0 else "it may have run out of memory"
        return ResourceError(f"The helper process exited with status {exit_status}: {cause}")


def serve_calls(initialize: Callable[[], object] = lambda: None) -> None:
    """Execute the calls of a `HelperProcess`, which arrive on stdin, until stdin is closed.

    Args:
        initialize: The function to call first, while the parent process does other work.
    """
    configure_process()
    # Output that a library prints is redirected to stderr, because it would corrupt the pickles on stdout.
    response_stream = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    requests = queue.SimpleQueue[bytes]()
    threading.Thread(target=_receive_requests, args=[requests], daemon=True).start()
    initialize()
    while True:
        function = pickle.loads(requests.get())
        try:
            response: tuple[object, Exception | None] = (function(), None)
        except Exception as error:
            response = (None, error)
        pickle.dump(response, response_stream)
        response_stream.flush()


def _receive_requests(requests: queue.SimpleQueue[bytes]) -> None:
    """Queue the pickled functions from stdin, and exit this process, even during a call, once its parent has exited."""
    # The descriptor is duplicated, because Python aborts at exit if a daemon thread is reading `sys.stdin`.
    with open(os.dup(sys.stdin.fileno()), "rb") as stream, contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            requests.put(pickle.load(stream))
    os._exit(0)
