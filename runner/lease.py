"""The lock of a run on an object store: a file that expires unless its holder keeps renewing it."""

import contextlib
import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator

from ..store.directory import Directory

LEASE_SECONDS = 60
# A lease is renewed RENEWALS_PER_LEASE times per LEASE_SECONDS, so a few consecutive failed renewals do not let it
# expire.
RENEWALS_PER_LEASE = 6


class Lease:
    """One process's attempt to hold the lock file of a run on an object store.

    Every write is a compare-and-swap against the content that was last read, so only one of two competing writers
    succeeds, however long either is delayed.

    Args:
        run_directory: The run to lock.
        lock_path: The path of the lock file, relative to `run_directory`.

    Attributes:
        holder: The host name, process id and random token that identify this lease in the lock file.
    """

    def __init__(self, run_directory: Directory, lock_path: str) -> None:
        self.run_directory = run_directory
        self.lock_path = lock_path
        self.holder = {"host": socket.gethostname(), "pid": os.getpid(), "token": uuid.uuid4().hex}
        self._renewal_lock = threading.Lock()

    def acquire(self) -> bool:
        """Try to acquire the lease, and return whether that succeeded.

        An existing lease is replaced if it has expired, or if its holder was a process on this host that has exited.
        """
        import psutil

        content = self._read_lock_file()
        if content is not None:
            other_lease = json.loads(content)
            has_exited = other_lease["host"] == self.holder["host"] and not psutil.pid_exists(other_lease["pid"])
            if not has_exited and time.time() < other_lease["until"]:
                return False
        return self._write_lock_file(content)

    def renew(self) -> bool:
        """Extend the lease to LEASE_SECONDS from now. Return False if another process has acquired it."""
        with self._renewal_lock:
            content = self._read_lock_file()
            return self._is_holder(content) and self._write_lock_file(content)

    def release(self) -> None:
        """Delete the lock file without renewing the lease first, which is safe only long before its expiry."""
        if self._is_holder(self._read_lock_file()):
            self.run_directory.delete_file(self.lock_path)

    @contextlib.contextmanager
    def renew_in_background(self) -> Iterator[None]:
        """Renew an acquired lease in a background thread until the block exits, and then release it."""
        stop_event = threading.Event()

        def renew_periodically() -> None:
            while not stop_event.wait(LEASE_SECONDS / RENEWALS_PER_LEASE):
                # A failed renewal is ignored, because the object store may be temporarily unreachable. Its client
                # library also raises exceptions other than OSError.
                with contextlib.suppress(Exception):
                    self.renew()

        renewal_thread = threading.Thread(target=renew_periodically, daemon=True)
        renewal_thread.start()
        try:
            yield
        finally:
            stop_event.set()
            renewal_thread.join()
            if self.renew():
                self.run_directory.delete_file(self.lock_path)

    def _is_holder(self, content: bytes | None) -> bool:
        return content is not None and json.loads(content)["token"] == self.holder["token"]

    def _read_lock_file(self) -> bytes | None:
        """Return the content of the lock file, or None if it does not exist."""
        try:
            return self.run_directory.read_bytes(self.lock_path)
        except FileNotFoundError:
            return None

    def _write_lock_file(self, expected_content: bytes | None) -> bool:
        """Write a new expiry time if the lock file still has `expected_content`, and return whether it had."""
        content = json.dumps({**self.holder, "until": time.time() + LEASE_SECONDS}).encode()
        return self.run_directory.compare_and_swap(self.lock_path, expected_content, content)
