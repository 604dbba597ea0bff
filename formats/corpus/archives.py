"""List and open the members of zip and tar archives."""

import posixpath
import tarfile
import zipfile
from dataclasses import dataclass, replace
from typing import IO

from ...store.errors import InputError

ARCHIVE_SUFFIXES = (".zip", ".tar")
_SUPPORTED_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_ZIP_DEFLATE64 = 9
_ZIP_ENCRYPTED_FLAG = 1


@dataclass(frozen=True)
class ArchiveMember:
    """A regular file in an archive.

    Attributes:
        name: The path that extraction would create: relative, without `./`, and with forward slashes.
        size: The size in bytes after extraction.
        key: The unnormalised name in a zip archive, or the byte offset of the data in a tar archive.
    """

    name: str
    size: int
    key: str | int


def list_members(stream: IO[bytes], suffix: str) -> list[ArchiveMember]:
    """List the regular files of an archive.

    Args:
        stream: The archive's bytes, decompressed and seekable.
        suffix: One of `ARCHIVE_SUFFIXES`.

    Returns:
        The members, sorted by name. Links are omitted. Of two members with the same name, only the later one is
        returned, as in extraction.
    """
    stored_members = _list_zip_members(stream) if suffix == ".zip" else _list_tar_members(stream)
    members_by_name = {}
    for member in stored_members:
        name = posixpath.normpath(member.name.replace("\\", "/")).lstrip("/")
        members_by_name[name] = member if name == member.name else replace(member, name=name)
    return [members_by_name[name] for name in sorted(members_by_name)]


def _list_zip_members(stream: IO[bytes]) -> list[ArchiveMember]:
    with zipfile.ZipFile(stream) as archive:
        entries = [entry for entry in archive.infolist() if not entry.is_dir()]
    return [ArchiveMember(entry.filename, entry.file_size, entry.filename) for entry in entries]


def _list_tar_members(stream: IO[bytes]) -> list[ArchiveMember]:
    with tarfile.open(fileobj=stream, mode="r:") as archive:
        members = [ArchiveMember(entry.name, entry.size, entry.offset_data) for entry in archive if entry.isfile()]
        # Check for the block of zeros that ends a complete archive, because `tarfile` stops iterating without an error
        # at a missing or corrupt header.
        stream.seek(archive.offset)
        if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("the end-of-archive marker is missing")
    return members


def open_tar_member(stream: IO[bytes], offset: int, size: int) -> IO[bytes]:
    """Return a stream of one member of a tar archive, without scanning the members before it.

    Args:
        stream: The archive's bytes, decompressed and seekable.
        offset: The member's `ArchiveMember.key`.
        size: The member's size in bytes.
    """
    entry = tarfile.TarInfo()
    entry.size = size
    entry.offset_data = offset
    member_stream = tarfile.TarFile(fileobj=stream).extractfile(entry)
    assert member_stream is not None
    return member_stream


def open_zip_member(archive: zipfile.ZipFile, key: str, source_name: str) -> IO[bytes]:
    """Return a stream of one member of a zip archive.

    Args:
        archive: The open archive.
        key: The member's `ArchiveMember.key`.
        source_name: The path of the archive and the member, for error messages.

    Raises:
        InputError: If the member is encrypted, or its compression method is unsupported.
    """
    entry = archive.getinfo(key)
    if entry.flag_bits & _ZIP_ENCRYPTED_FLAG:
        raise InputError(
            f"{source_name} is encrypted. Extract the archive with its password, and use the extracted directory."
        )
    if entry.compress_type not in _SUPPORTED_ZIP_METHODS:
        method = "Deflate64" if entry.compress_type == _ZIP_DEFLATE64 else f"method {entry.compress_type}"
        raise InputError(f"{source_name} is compressed with {method}, which is unsupported. Extract the archive first.")
    return archive.open(entry)
