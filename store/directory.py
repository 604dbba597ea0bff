"""`Directory`: the file operations that a run needs, on a local directory or an object-store prefix."""

from __future__ import annotations

import contextlib
import os
import shutil
import time
import uuid
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from http import HTTPStatus
from pathlib import Path
from typing import IO, Any, Protocol

from . import urls
from .errors import InputError, Remedy, ResourceError

# `compare_and_swap` sleeps for each of CONFLICT_DELAYS_SECONDS in turn before it retries a conditional write that
# conflicted with a concurrent request.
CONFLICT_DELAYS_SECONDS = (0.2, 0.5, 1, 2, 4)


def format_size(size: float) -> str:
    """Return a size in decimal units, such as "1.5 GB".

    Args:
        size: The size in bytes.
    """
    from rich.filesize import decimal

    return decimal(round(size))


class HasDirectory(Protocol):
    """An object that belongs to a run directory, such as a `Run`."""

    directory: Directory


@dataclass(frozen=True)
class Directory:
    """A local directory or an object-store prefix. It can be pickled, and `str` gives it without credentials.

    Methods identify a file by its path relative to `location`, with forward slashes.

    Attributes:
        location: An absolute path or an fsspec URL, without a trailing slash.
    """

    location: str = field(repr=False)

    @classmethod
    def from_location(cls, location: RunLocation) -> Directory:
        """Return the directory that an argument of the Python API refers to.

        Args:
            location: A relative or absolute path, a URL, a `Directory` or a `Run`.
        """
        if isinstance(location, str | os.PathLike):
            return cls(urls.resolve_location(location).rstrip("/") or "/")
        return location if isinstance(location, Directory) else location.directory

    def __str__(self) -> str:
        return urls.redact_urls(self.location)

    def __truediv__(self, name: str) -> Directory:
        return Directory(f"{self.location}/{name}")

    def __getstate__(self) -> dict[str, str]:
        return {"location": self.location}

    @property
    def is_local(self) -> bool:
        """Whether `location` is a local path and not a URL."""
        return not urls.is_url(self.location)

    @cached_property
    def _filesystem_and_root(self) -> tuple[Any, str]:
        return urls.get_filesystem(self.location)

    @property
    def _filesystem(self) -> Any:
        return self._filesystem_and_root[0]

    def _get_object_key(self, name: str) -> str:
        _, root = self._filesystem_and_root
        return f"{root}/{name}"

    def exists(self, name: str) -> bool:
        """Return whether a file or subdirectory exists.

        Args:
            name: Its relative path.
        """
        if self.is_local:
            return Path(self.location, name).exists()
        return bool(self._filesystem.exists(self._get_object_key(name)))

    def read_bytes(self, name: str) -> bytes:
        """Return the content of a file.

        Args:
            name: The relative path of the file.

        Raises:
            FileNotFoundError: If the file does not exist.
        """
        if self.is_local:
            return Path(self.location, name).read_bytes()
        return bytes(self._filesystem.cat_file(self._get_object_key(name)))

    def read_byte_range(self, name: str, start: int, stop: int) -> bytes:
        """Return a part of a file.

        Args:
            name: The relative path of the file.
            start: The offset of the first byte.
            stop: The offset after the last byte.
        """
        if self.is_local:
            with Path(self.location, name).open("rb") as file:
                file.seek(start)
                return file.read(stop - start)
        if start >= stop:
            return b""
        return bytes(self._filesystem.cat_file(self._get_object_key(name), start=start, end=stop))

    def get_modification_time(self, name: str) -> datetime:
        """Return the time at which a file was last written, with its time zone.

        Args:
            name: The relative path of the file.
        """
        if self.is_local:
            return datetime.fromtimestamp(Path(self.location, name).stat().st_mtime, UTC)
        modification_time: datetime = self._filesystem.modified(self._get_object_key(name))
        return modification_time

    def write_bytes(self, name: str, data: bytes, *, durable: bool = False) -> None:
        """Write a file atomically, so that a concurrent reader never sees partial content.

        Args:
            name: The relative path of the file. Missing parent directories are created.
            data: The content of the file.
            durable: Whether to fsync a local file and its directories, so that it survives a power failure.
        """
        if not self.is_local:
            self._filesystem.pipe_file(self._get_object_key(name), data)
            return
        with self.open_atomic(name) as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        if durable:
            self._sync_parent_directories(name)

    def _sync_parent_directories(self, name: str) -> None:
        """Flush the directory entries that the rename of the file `name`, and any new subdirectories, have changed."""
        for parent in Path(name).parents:
            descriptor = os.open(Path(self.location, parent), os.O_RDONLY)
            # Ignore OSError, because some network filesystems do not support fsync on a directory.
            with contextlib.suppress(OSError):
                os.fsync(descriptor)
            os.close(descriptor)

    @contextlib.contextmanager
    def open_atomic(self, name: str) -> Iterator[IO[bytes]]:
        """Open a file for streaming writes, for content that may not fit in memory.

        A local file is written under a temporary name, and renamed if the `with` block raises no exception.

        Args:
            name: The relative path of the file. Missing parent directories are created.

        Yields:
            A binary file object.
        """
        if not self.is_local:
            with self._filesystem.open(self._get_object_key(name), "wb") as file:
                yield file
            return
        path = Path(self.location, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = path.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            with temporary_path.open("wb") as file:
                yield file
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)

    def compare_and_swap(self, name: str, expected: bytes | None, replacement: bytes) -> bool:
        """Write a file on an object store only if its current content is `expected`.

        Args:
            name: The relative path of the file.
            expected: The required current content, or None if the file must not exist.
            replacement: The content to write.

        Returns:
            Whether the file was written.
        """
        for delay_seconds in CONFLICT_DELAYS_SECONDS:
            try:
                return self._write_conditionally(name, expected, replacement)
            except OSError as error:
                # Retry only after status 409 (ConditionalRequestConflict), which means that another request for the
                # same file was in progress.
                if urls.get_http_status(error) != HTTPStatus.CONFLICT:
                    raise
            time.sleep(delay_seconds)
        return self._write_conditionally(name, expected, replacement)

    def _write_conditionally(self, name: str, expected: bytes | None, replacement: bytes) -> bool:
        """Make one attempt at `compare_and_swap`."""
        filesystem = self._filesystem
        key = self._get_object_key(name)
        try:
            if expected is None:
                filesystem.pipe_file(key, replacement, mode="create")
                return True
            # Read `etag` before the content, so that a concurrent change makes either the comparison with `expected` or
            # the conditional write fail.
            etag = filesystem.info(key).get("ETag")
            if self.read_bytes(name) != expected:
                return False
            condition = {"IfMatch": etag} if etag else {}
            filesystem.pipe_file(key, replacement, **condition)
        except OSError:
            # Read the file again to determine the outcome, because the exception is ambiguous: each object store
            # reports a failed precondition with a different error, and a write that succeeded also raises an error if
            # its response was lost and the client retried it.
            current_content = self.read_bytes(name) if self.exists(name) else None
            if current_content == expected:
                raise
            return current_content == replacement
        return True

    def move_file(self, source: str, target: str) -> None:
        """Move a file, and delete the directories that become empty.

        Args:
            source: The current relative path of the file.
            target: Its new relative path. An existing file is replaced.
        """
        if self.is_local:
            target_path = Path(self.location, target)
            target_path.parent.mkdir(parents=True, exist_ok=True)
            Path(self.location, source).replace(target_path)
        else:
            self._filesystem.cp_file(self._get_object_key(source), self._get_object_key(target))
        self.delete_file(source)

    def delete_file(self, name: str) -> None:
        """Delete a file if it exists, and the directories that become empty.

        Args:
            name: The relative path of the file.
        """
        if not self.is_local:
            with contextlib.suppress(FileNotFoundError):
                self._filesystem.rm_file(self._get_object_key(name))
            return
        Path(self.location, name).unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            for parent in Path(name).parents[:-1]:
                Path(self.location, parent).rmdir()

    def get_file_sizes(self, name: str = "") -> dict[str, int]:
        """Return the size in bytes of every file below a subdirectory, by its path relative to `location`.

        Args:
            name: The relative path of the subdirectory. By default all files are listed.
        """
        if self.is_local:
            paths = (path for path in Path(self.location, name).rglob("*") if path.is_file())
            return {path.relative_to(self.location).as_posix(): path.stat().st_size for path in paths}
        listing = self._filesystem.find(self._get_object_key(name), detail=True)
        root_key = self._get_object_key("")
        return {key.removeprefix(root_key): details["size"] for key, details in listing.items()}

    def list_children(self, name: str) -> list[str]:
        """Return the sorted names of the entries of a subdirectory, or an empty list if it does not exist.

        Args:
            name: The relative path of the subdirectory.
        """
        try:
            if self.is_local:
                return sorted(os.listdir(Path(self.location, name)))
            keys = self._filesystem.ls(self._get_object_key(name), detail=False)
        except (FileNotFoundError, NotADirectoryError):
            return []
        return sorted(Path(key).name for key in keys)

    def check_no_overwrite(self, names: Iterable[str], *, managed_files: Container[str] = (), force: bool) -> None:
        """Check that writing some files would not overwrite a file that srlex did not create.

        Args:
            names: The relative paths of the files to be written.
            managed_files: The relative paths of the files that srlex created, which may be overwritten.
            force: Whether to skip the check.

        Raises:
            InputError: If one of `names` exists and is not in `managed_files`.
        """
        if force:
            return
        for name in names:
            if name not in managed_files and self.exists(name):
                raise InputError(
                    f"{self}/{name} already exists.",
                    remedy=Remedy(
                        python="Move it, choose another output path, or pass force=True to overwrite it.",
                        shell="Move it, choose another output path, or add --force to overwrite it.",
                    ),
                )

    def check_disk_space(self, size: int, purpose: str) -> None:
        """Check that a local directory has enough free disk space. An object store is not checked.

        Args:
            size: The required space in bytes.
            purpose: The data that requires it, such as "the corpus", for the error message.

        Raises:
            ResourceError: If fewer than `size` bytes are free.
        """
        if not self.is_local:
            return
        free_bytes = shutil.disk_usage(self.location).free
        if free_bytes < size:
            raise ResourceError(
                f"{self}: {purpose} needs {format_size(size)} of disk space, but {format_size(free_bytes)} is free.",
                remedy=Remedy(
                    python="Free disk space (the run's outdated/ and .staging/ directories hold only outdated and "
                    "unfinished results), or choose another run directory.",
                    shell="Free disk space (`srlex clean` deletes the run's outdated and unfinished results), or "
                    "choose another directory with --run.",
                ),
            )


# `RunLocation` uses the protocol `HasDirectory` instead of `Run`, because importing `Run` here would be circular.
type RunLocation = str | os.PathLike[str] | Directory | HasDirectory
