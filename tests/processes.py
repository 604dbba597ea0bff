"""Helpers that start programs on the loopback interface and terminate them."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from http.server import ThreadingHTTPServer
from pathlib import Path

BIN_DIRECTORY = Path(sys.executable).parent


def find_free_port():
    with socket.socket() as probe_socket:
        probe_socket.bind(("127.0.0.1", 0))
        return probe_socket.getsockname()[1]


def wait_until(condition, timeout_seconds=90):
    """Poll `condition` until it returns a true value, and return that value."""
    deadline = time.monotonic() + timeout_seconds
    while True:
        result = condition()
        if result:
            return result
        assert time.monotonic() < deadline, f"The condition was still false after {timeout_seconds} s."
        time.sleep(0.02)


def is_listening(port):
    with socket.socket() as probe_socket:
        return probe_socket.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def start_process(program, *arguments, **popen_options):
    """Run a program from BIN_DIRECTORY in a new process group, and kill the group on exit.

    Its output is discarded, unless `popen_options` redirects it.
    """
    command = [BIN_DIRECTORY / program, *map(str, arguments)]
    popen_options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | popen_options
    with subprocess.Popen(command, start_new_session=True, **popen_options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def serve_http(handler_class):
    """Run an HTTP server on the loopback interface in a thread, and provide its port."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler_class) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
