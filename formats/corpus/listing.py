"""Expand a path, a directory, a glob or a URL into files, including the members of archives."""

import contextlib
import glob
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from ...store.directory import Directory
from ...store.errors import InputError, SrlexError
from ...store.manifests import ANNOTATIONS_DIRECTORY, MANAGED_DIRECTORIES, MARKER_FILE
from ...store.urls import get_filesystem, is_url, redact_urls
from .archives import ARCHIVE_SUFFIXES, list_members
from .sources import Source
from .web import fetch_file_version, is_http_url

# The keys under which remote filesystems report a file's version in fsspec's `info`.
_VERSION_KEYS = ("ETag", "etag", "blob_id", "Content-MD5", "LastModified", "mtime", "updated", "created")
# `not-to-release` is ignored because a treebank's repository keeps its source files there, and those files duplicate
# the released sentences.
_IGNORED_DIRECTORIES = ("__MACOSX", "not-to-release")
_RUN_SUBDIRECTORIES = (*MANAGED_DIRECTORIES, ANNOTATIONS_DIRECTORY)


class ListedFile(NamedTuple):
    """A file that a corpus argument expands to.

    Attributes:
        source: The file. Its format is not yet set.
        is_explicit: Whether the argument matches the file itself, and not a directory or archive that contains it.
    """

    source: Source
    is_explicit: bool


class _FilesystemEntry(NamedTuple):
    """The fsspec `info` of a remote file, which is empty for a local one, and its `ListedFile.is_explicit`."""

    info: Mapping[str, Any]
    is_explicit: bool


def iter_listed_files(argument: str, run_directory: Directory | None) -> Iterator[ListedFile]:
    """Yield the files of a corpus argument in sorted order, with each archive replaced by its members.

    Hidden files, `_IGNORED_DIRECTORIES` and the files that a run manages are omitted.

    Args:
        argument: An absolute path, a glob or a URL.
        run_directory: The run that will store the corpus, if any. Other runs are recognised by their marker file.

    Raises:
        InputError: If `argument` does not exist, cannot be listed, or is among the results of `run_directory`.
    """
    if run_directory is not None:
        result_prefixes = tuple(f"{run_directory.location}/{name}/" for name in _RUN_SUBDIRECTORIES)
        if f"{argument}/".startswith(result_prefixes):
            raise InputError(
                f"The corpus {redact_urls(argument)} is in a directory where the run {run_directory} stores its "
                "results. Choose another run directory."
            )
    files = _iter_http_files(argument) if is_http_url(argument) else _iter_filesystem_files(argument, run_directory)
    for file in files:
        if file.source.suffix not in ARCHIVE_SUFFIXES:
            yield file
            continue
        with file.source.open_container() as stream:
            members = list_members(stream, file.source.suffix)
        for member in members:
            if not _is_ignored_path(member.name):
                yield ListedFile(replace(file.source, member=member, size=member.size), is_explicit=False)


def format_version_stamp(stat: os.stat_result) -> str:
    """Return the `Source.version_stamp` of a local file.

    Args:
        stat: The file's status, whose modification and change times form the stamp.
    """
    return f"{stat.st_mtime_ns}-{stat.st_ctime_ns}"


def _is_ignored_path(relative_path: str) -> bool:
    """Return whether a component of the path is hidden, an Office lock file, or one of `_IGNORED_DIRECTORIES`."""
    components = (component for component in relative_path.split("/") if component != "..")
    return any(component.startswith((".", "~$")) or component in _IGNORED_DIRECTORIES for component in components)


@contextlib.contextmanager
def _translate_listing_errors(argument: str) -> Iterator[None]:
    """Convert a filesystem's error to an `InputError` that contains no credentials."""
    try:
        yield
    except Exception as error:
        if isinstance(error, SrlexError) or not (is_url(argument) or isinstance(error, OSError)):
            raise
        # For a URL, convert any exception, because each remote filesystem raises its own exception types. Redact the
        # exception's message, which may contain the URL's credentials.
        raise InputError(
            f"{redact_urls(argument)} cannot be listed: {redact_urls(str(error)).rstrip('.')}. "
            "Check the path or URL, and your permission to read it."
        ) from None


def _iter_http_files(argument: str) -> Iterator[ListedFile]:
    urls = [argument]
    if "*" in redact_urls(argument):
        # fsspec expands an HTTP glob by following the links on the server's index pages.
        filesystem, path = get_filesystem(argument)
        with _translate_listing_errors(argument):
            matching_urls = filesystem.glob(path)
        urls = sorted(url for url in matching_urls if not url.endswith("/"))
    for url in urls:
        version = fetch_file_version(url)
        yield ListedFile(Source(location=url, size=version.size, version_stamp=version.stamp), is_explicit=True)


def _iter_filesystem_files(argument: str, run_directory: Directory | None) -> Iterator[ListedFile]:
    filesystem, path = get_filesystem(argument)
    with _translate_listing_errors(argument):
        entries = _list_entries(filesystem, path, argument)
    run_prefixes = [name.removesuffix(MARKER_FILE) for name in entries if name.endswith(f"/{MARKER_FILE}")]
    if run_directory is not None and run_directory.is_local != is_url(argument):
        _, run_path = get_filesystem(run_directory.location)
        run_prefixes.append(f"{run_path}/")
    managed_names = [MARKER_FILE, *(f"{name}/" for name in _RUN_SUBDIRECTORIES)]
    managed_prefixes = tuple(run_prefix + name for run_prefix in run_prefixes for name in managed_names)
    # fsspec returns paths without the URL's prefix, such as its scheme. Copy `url_prefix` from `argument`, so that each
    # file's URL keeps any credentials.
    url_prefix = argument.rpartition(path.strip("/"))[0]
    if path.startswith("/"):
        url_prefix = url_prefix.removesuffix("/")
    for name, entry in sorted(entries.items()):
        if name.startswith(managed_prefixes):
            continue
        if is_url(argument):
            source = Source(
                location=argument if name == path else url_prefix + name,
                size=entry.info.get("size") or 0,
                version_stamp=str([entry.info.get(key) for key in _VERSION_KEYS]),
            )
        else:
            stat = os.stat(name)
            source = Source(location=name, size=stat.st_size, version_stamp=format_version_stamp(stat))
        yield ListedFile(source, entry.is_explicit)


def _list_entries(filesystem: Any, path: str, argument: str) -> dict[str, _FilesystemEntry]:
    """Return the files that `path` matches, and those below the directories that it matches, by their path."""
    is_local = not is_url(argument)
    entries: dict[str, _FilesystemEntry] = {}
    for matching_path in _expand_glob(filesystem, path, argument):
        # In an object store, the same path can be both a file and a directory prefix. Treat such a path as a file.
        is_directory = filesystem.isdir(matching_path) and (is_local or not filesystem.isfile(matching_path))
        if not is_directory:
            info = {} if is_local else filesystem.info(matching_path)
            entries[matching_path] = _FilesystemEntry(info, is_explicit=True)
            continue
        infos_by_path: dict[str, Mapping[str, Any]]
        if is_local:
            infos_by_path = {name: {} for name in _iter_local_files(matching_path)}
        else:
            infos_by_path = filesystem.find(matching_path, detail=True)
        for name, file_info in infos_by_path.items():
            if not _is_ignored_path(name.removeprefix(matching_path)) and not name.endswith("/"):
                entries.setdefault(name, _FilesystemEntry(file_info, is_explicit=False))
    return entries


def _expand_glob(filesystem: Any, path: str, argument: str) -> list[str]:
    """Return `path` itself if it exists, even if it contains glob characters, or else the paths that it matches."""
    if filesystem.exists(path):
        return [path]
    if not glob.has_magic(path):
        raise InputError(f"{redact_urls(argument)}: no such file or directory. Check the path.")
    matching_paths = filesystem.glob(path) if is_url(argument) else glob.glob(path, recursive=True)
    literal_prefix = re.split(r"[*?\[]", path)[0]
    base_directory = literal_prefix.rpartition("/")[0]
    return [name for name in matching_paths if not _is_ignored_path(name.removeprefix(base_directory))]


def _iter_local_files(root: str) -> Iterator[str]:
    """Yield the files below a local directory. Symbolic links are followed, except to a directory already visited."""

    def raise_error(error: OSError) -> None:
        raise error

    visited_directories = set()
    for directory, subdirectories, file_names in os.walk(root, followlinks=True, onerror=raise_error):
        visited_directories.add(os.path.realpath(directory))
        subdirectories[:] = [
            name
            for name in subdirectories
            if not _is_ignored_path(name) and os.path.realpath(f"{directory}/{name}") not in visited_directories
        ]
        yield from (f"{directory}/{name}" for name in file_names)
