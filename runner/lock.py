"""The exclusive write lock of a run: a file lock on a local disk, and a lease on an object store."""

import contextlib
import errno
import threading
from collections.abc import Iterator
from http import HTTPStatus
from pathlib import Path

from ..store.directory import Directory
from ..store.errors import InputError, Remedy, ResourceError
from ..store.manifests import MARKER_FILE
from ..store.urls import get_http_status
from .lease import Lease

LOCK_FILE = ".srlex.lock"

_UNSUPPORTED_SERVER_HINT = (
    "Use a server that supports conditional writes, such as Amazon S3, or put the run on a disk that the workers share."
)
# _REJECTION_REASONS maps each HTTP status with which a server may reject a valid conditional write to the explanation
# in the error message.
_REJECTION_REASONS: dict[int | None, str] = {
    HTTPStatus.CONFLICT: (
        "concurrent requests for the lock file keep conflicting. Wait for other srlex processes to exit, and retry."
    ),
    HTTPStatus.PRECONDITION_FAILED: (
        f"it rejects preconditions that are true, such as If-Match with the current ETag. {_UNSUPPORTED_SERVER_HINT}"
    ),
    HTTPStatus.NOT_IMPLEMENTED: (
        f"it does not implement the preconditions If-None-Match and If-Match. {_UNSUPPORTED_SERVER_HINT}"
    ),
}

# The locks that this process holds, by thread id and run directory. The value is None for a local file lock.
_held_locks: dict[tuple[int, Directory], Lease | None] = {}


@contextlib.contextmanager
def lock_run(run_directory: Directory) -> Iterator[None]:
    """Hold a run's write lock for the block. The lock is reentrant within a thread, and acquiring it never waits.

    Args:
        run_directory: The run to lock. The directory and its `srlex.json` are created if they do not exist.

    Raises:
        ResourceError: If another thread or process holds the lock, or the directory is read-only.
    """
    lock_key = (threading.get_ident(), run_directory)
    if lock_key in _held_locks:
        yield
        return
    hold_lock = _hold_file_lock if run_directory.is_local else _hold_lease
    with _translate_permission_errors(run_directory), hold_lock(run_directory) as lease:
        if not run_directory.exists(MARKER_FILE):
            run_directory.write_bytes(MARKER_FILE, b"{}")
        _held_locks[lock_key] = lease
        try:
            yield
        finally:
            del _held_locks[lock_key]


def check_lock_held(run_directory: Directory) -> None:
    """Renew this thread's lease, if it has one, before a result is replaced.

    A lease expires while its holder is suspended or disconnected, after which another process can acquire it.

    Args:
        run_directory: A run that this thread has locked with `lock_run`.

    Raises:
        ResourceError: If another process has acquired the lease.
    """
    lease = _held_locks.get((threading.get_ident(), run_directory))
    if lease and not lease.renew():
        raise ResourceError(
            f"{run_directory}: this process's lease expired and another srlex process acquired the lock, "
            "so no result was replaced. Wait for that process to finish, and retry."
        )


@contextlib.contextmanager
def _translate_permission_errors(run_directory: Directory) -> Iterator[None]:
    """Convert a permission error for a path in the run directory into a `ResourceError`."""
    try:
        yield
    except OSError as error:
        is_permission_error = error.errno in (errno.EROFS, errno.EACCES, errno.EPERM)
        error_path = Path(str(error.filename))
        run_path = Path(run_directory.location)
        # `error_path` is a parent of `run_path` if the run directory itself could not be created.
        is_run_path = error_path.is_relative_to(run_path) or run_path.is_relative_to(error_path)
        if not (is_permission_error and is_run_path):
            raise
        raise ResourceError(
            f"{run_directory} is read-only ({error.strerror}), and this operation writes to it.",
            remedy=Remedy(
                python="Use a writable copy of the run, or call srlex.run with a new directory and this run as origin.",
                shell="Set --run to a writable copy of the run, or to a new directory with --from set to this run.",
            ),
        ) from error


def _create_locked_error(run_directory: Directory) -> ResourceError:
    return ResourceError(
        f"{run_directory} is locked by another srlex process.",
        remedy=Remedy(
            python="Wait for that process to finish, or use another run directory.",
            shell="Wait for that process to finish, or set --run to another directory.",
        ),
    )


@contextlib.contextmanager
def _hold_file_lock(run_directory: Directory) -> Iterator[None]:
    """Hold a local file lock, which the operating system releases if this process is killed."""
    import filelock

    if Path(run_directory.location).is_file():
        raise InputError(
            f"{run_directory} is a file, not a run directory.",
            remedy=Remedy(python="Pass the path of a directory as the run.", shell="Set --run to a directory."),
        )
    file_lock = filelock.FileLock(Path(run_directory.location, LOCK_FILE), blocking=False)
    try:
        file_lock.acquire()
    except filelock.Timeout:
        raise _create_locked_error(run_directory) from None
    try:
        yield
    finally:
        file_lock.release()


@contextlib.contextmanager
def _hold_lease(run_directory: Directory) -> Iterator[Lease]:
    """Acquire a lease on an object store, and keep renewing it for the block."""
    lease = Lease(run_directory, LOCK_FILE)
    with _translate_rejected_write(run_directory, "acquire"):
        if not lease.acquire():
            raise _create_locked_error(run_directory)
    try:
        # The lease is renewed immediately, because `acquire` uses If-None-Match and `renew` uses If-Match. A server
        # that lacks If-Match then fails before the stage is built, instead of at the commit.
        with _translate_rejected_write(run_directory, "renew"):
            if not lease.renew():
                raise _create_locked_error(run_directory)
    except (OSError, ResourceError):
        lease.release()
        raise
    with lease.renew_in_background():
        yield lease


@contextlib.contextmanager
def _translate_rejected_write(run_directory: Directory, action: str) -> Iterator[None]:
    """Convert the server's rejection of a conditional write whose precondition is true into a `ResourceError`."""
    try:
        yield
    except OSError as error:
        http_status = get_http_status(error)
        if http_status not in _REJECTION_REASONS:
            raise
        raise ResourceError(
            f"{run_directory}: srlex cannot {action} the run's lock, because the server returns HTTP {http_status} "
            f"for a conditional write: {_REJECTION_REASONS[http_status]}"
        ) from error
