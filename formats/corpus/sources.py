"""Open a corpus file, which may be local or remote, compressed, or a member of an archive."""

import contextlib
import errno
import functools
import importlib
import lzma
import posixpath
import tarfile
import weakref
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import IO, NamedTuple, Self

from ...store.errors import InputError, SrlexError
from ...store.urls import get_filesystem, redact_urls
from .archives import ARCHIVE_SUFFIXES, ArchiveMember, open_tar_member, open_zip_member
from .registry import CORPUS_FORMATS
from .web import download_file, is_http_url

# Maps each compression suffix to the module that decompresses it. Each module raises an error for a truncated stream.
# The third-party zstandard package is not used, because it raises no such error.
COMPRESSION_MODULES = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".lzma": "lzma", ".zst": "compression.zstd"}
# Maps each abbreviated tar suffix to its compression suffix, such as .tgz (short for .tar.gz) to .gz.
_ABBREVIATED_TAR_SUFFIXES = {".tgz": ".gz", ".tbz": ".bz2", ".tbz2": ".bz2", ".txz": ".xz", ".tzst": ".zst"}
_CORRUPTION_ERRORS = (EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile, tarfile.TarError)


class FileNameComponents(NamedTuple):
    """The components of a path such as `texts/a.jsonl.gz`.

    Attributes:
        stem: The path without its suffixes, such as "texts/a".
        suffix: The suffix of the format in lower case, such as ".jsonl".
        compression: The module that decompresses the file, such as "gzip", or None.
    """

    stem: str
    suffix: str
    compression: str | None


def split_file_name(name: str) -> FileNameComponents:
    """Return the stem, the format suffix and the compression of a path.

    Args:
        name: A path or a URL, with forward slashes.
    """
    stem, suffix = posixpath.splitext(name)
    if compression_suffix := _ABBREVIATED_TAR_SUFFIXES.get(suffix.lower()):
        return FileNameComponents(stem, ".tar", COMPRESSION_MODULES[compression_suffix])
    compression = COMPRESSION_MODULES.get(suffix.lower())
    if compression:
        stem, suffix = posixpath.splitext(stem)
    return FileNameComponents(stem, suffix.lower(), compression)


@dataclass(frozen=True, kw_only=True)
class Source:
    """One corpus file, or one member of an archive.

    Attributes:
        location: The absolute path or the URL of the file or its archive. It may contain credentials.
        member: The member, if the file is in an archive.
        format: A key of `CORPUS_FORMATS`, or "" if the file has no format assigned.
        size: The size of the file or member in bytes, as it is stored.
        version_stamp: A string that changes whenever the file at `location` does.
        copy_location: The location of a copy in the scratch directory, if there is one.
        is_copy_extracted: Whether the copy has the bytes of `open`. Otherwise it has those of `open_container`.
    """

    location: str = field(repr=False)
    member: ArchiveMember | None = None
    format: str = ""
    size: int
    version_stamp: str
    copy_location: str | None = field(default=None, repr=False)
    is_copy_extracted: bool = False

    @functools.cached_property
    def name(self) -> str:
        """The location without credentials, followed by the member's path. Messages and manifests use it."""
        return redact_urls(self.location) + (f"/{self.member.name}" if self.member else "")

    @functools.cached_property
    def _name_components(self) -> FileNameComponents:
        return split_file_name(self.name)

    @property
    def compression(self) -> str | None:
        """The module with which `open` decompresses the file, or None."""
        return None if self.is_copy_extracted else self._name_components.compression

    @property
    def suffix(self) -> str:
        """The suffix before any compression suffix, in lower case."""
        return self._name_components.suffix

    @property
    def is_tokenized(self) -> bool:
        """Whether the file's format consists of tokenised sentences, which may have gold tags."""
        return CORPUS_FORMATS[self.format].is_tokenized

    @property
    def needs_copy(self) -> bool:
        """Whether every task would otherwise download the file, or decompress its archive from the start."""
        if self.copy_location:
            return False
        return is_http_url(self.location) or bool(self.member and self._container_name.compression)

    @property
    def can_seek(self) -> bool:
        """Whether a task can start at any offset without reading the bytes before it."""
        is_in_zip = isinstance(self._member_key, str)
        return not (self.compression or self.needs_copy or is_in_zip)

    @property
    def _member_key(self) -> str | int | None:
        """The file's `ArchiveMember.key` within `open_container`, or None if that stream is the file itself."""
        return self.member.key if self.member and not self.is_copy_extracted else None

    @property
    def _container_name(self) -> FileNameComponents:
        return split_file_name(redact_urls(self.location))

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open the file or member.

        Yields:
            Its decompressed bytes.

        Raises:
            InputError: If the file is unreadable, truncated or corrupt. This includes errors within the `with` block.
        """
        with _translate_read_errors(self.name), contextlib.ExitStack() as stack:
            member_key = self._member_key
            if isinstance(member_key, str):
                # Reset `member`, `format` and `size`, so that all members of an archive have the same cache key in
                # `open_cached_zip`.
                archive = open_cached_zip(replace(self, member=None, format="", size=0))
                stream = stack.enter_context(open_zip_member(archive, member_key, self.name))
            else:
                stream = stack.enter_context(self.open_container())
            if isinstance(member_key, int):
                stream = stack.enter_context(open_tar_member(stream, member_key, self.size))
            if self.compression:
                stream = stack.enter_context(importlib.import_module(self.compression).open(stream, "rb"))
            yield stream

    @contextlib.contextmanager
    def open_container(self) -> Iterator[IO[bytes]]:
        """Open the file at `copy_location`, or at `location` if there is no copy.

        Yields:
            The decompressed bytes of an entire archive, or the stored bytes of any other file.
        """
        location = self.copy_location or self.location
        _, suffix, compression = self._container_name
        with _translate_read_errors(self.name), contextlib.ExitStack() as stack:
            if is_http_url(location):
                stream = stack.enter_context(download_file(location, is_compressed=bool(compression)))
            else:
                filesystem, path = get_filesystem(location)
                stream = stack.enter_context(filesystem.open(path, "rb"))
            if compression and not self.copy_location and suffix in ARCHIVE_SUFFIXES:
                stream = stack.enter_context(importlib.import_module(compression).open(stream, "rb"))
            yield stream

    def attach_copy(self, copy_location: str, copy_size: int, *, is_extracted: bool) -> Self:
        """Return a source that reads the same file from a copy.

        Args:
            copy_location: The location of the copy.
            copy_size: The size of the copy in bytes.
            is_extracted: The new value of `is_copy_extracted`.
        """
        is_copy_of_archive = self.member is not None and not is_extracted
        size = self.size if is_copy_of_archive else copy_size
        return replace(self, copy_location=copy_location, size=size, is_copy_extracted=is_extracted)


@functools.lru_cache(maxsize=1)
def open_cached_zip(source: Source) -> zipfile.ZipFile:
    """Return a zip archive that stays open until another is requested or `open_cached_zip.cache_clear()` is called.

    Reading the central directory again for each member would take quadratic time.

    Args:
        source: The archive, with no member.
    """
    with contextlib.ExitStack() as stack:
        archive = zipfile.ZipFile(stack.enter_context(source.open_container()))
        weakref.finalize(archive, stack.pop_all().close)
    return archive


def get_common_directory(sources: Sequence[Source]) -> str:
    """Return the deepest directory that contains all sources, with a trailing slash, or "" if there is none.

    A run stores file names relative to it, so that they do not change when the corpus is moved.

    Args:
        sources: At least one file.
    """
    directory = posixpath.dirname(sources[0].name) + "/"
    while directory and not all(source.name.startswith(directory) for source in sources):
        parent_length = directory.rfind("/", 0, -1) + 1
        directory = directory[:parent_length]
    return directory


@contextlib.contextmanager
def _translate_read_errors(source_name: str) -> Iterator[None]:
    """Convert the errors of a missing, unreadable or corrupt file to an `InputError` that names the file."""
    try:
        yield
    except SrlexError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(
            f"{source_name} cannot be opened ({type(error).__name__}). "
            "Check that the file exists, and that every worker has permission to read it."
        ) from error
    except Exception as error:
        # For corrupt data, decompressors raise OSError with no errno or with EINVAL. An OSError with any other errno,
        # such as ENOSPC, is a system error and is re-raised.
        is_decompressor_error = isinstance(error, OSError) and error.errno in (None, errno.EINVAL)
        is_zstd_error = type(error).__name__ == "ZstdError"
        if not (is_decompressor_error or is_zstd_error or isinstance(error, _CORRUPTION_ERRORS)):
            raise
        raise InputError(
            f"{source_name} is truncated or corrupt ({redact_urls(str(error))}). Copy or download it again."
        ) from error
