"""An adapter that presents a `GroupReader` as a read-only Zarr store, for `Run.to_zarr`, Dask and xarray."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from dataclasses import replace
from typing import Any

import zarr
from zarr.abc.store import ByteRequest, Store
from zarr.codecs import BytesCodec, Crc32cCodec
from zarr.core.array_spec import ArraySpec
from zarr.core.buffer import Buffer, BufferPrototype
from zarr.core.metadata import ArrayV3Metadata
from zarr.storage import StorePath

from .chunk_reader import GroupReader
from .sr_zarr import CRC_BYTES, GROUP_PATH


def open_zarr_array(group: GroupReader, matrix_name: str) -> zarr.Array[Any]:
    """Open a matrix as a read-only Zarr array whose chunks are verified once, against the manifest.

    Args:
        group: The reader of the group's files.
        matrix_name: "sr" or "pr".
    """
    store_path = StorePath(VerifiedStore(group), matrix_name)
    metadata = zarr.Array.open(store_path).metadata
    assert isinstance(metadata, ArrayV3Metadata)
    metadata = replace(metadata, codecs=(BytesCodec(endian="little"), _CrcStrippingCodec()))
    return zarr.Array(zarr.AsyncArray(metadata, store_path))


class _CrcStrippingCodec(Crc32cCodec):
    """A codec that removes a chunk's CRC-32C without verifying it, since `VerifiedStore` has verified the chunk."""

    def _decode_sync(self, chunk_bytes: Buffer, chunk_spec: ArraySpec) -> Buffer:
        return chunk_bytes[:-CRC_BYTES]


class VerifiedStore(Store):
    """A read-only Zarr store that raises `DamagedError` for a missing or modified chunk.

    With a plain store, Zarr would return NaN for a missing chunk. The methods implement `zarr.abc.store.Store`, and
    their keys are paths relative to the group.

    Args:
        group: The reader of the group's files.
    """

    supports_writes = False
    supports_deletes = False
    supports_listing = True

    def __init__(self, group: GroupReader) -> None:
        super().__init__(read_only=True)
        self.group = group

    def __eq__(self, other: object) -> bool:
        return isinstance(other, VerifiedStore) and self.group == other.group

    async def exists(self, key: str) -> bool:
        """Return whether the manifest lists a file.

        Args:
            key: The path of the file.
        """
        return f"{GROUP_PATH}/{key}" in self.group.manifest.files

    async def get(self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None) -> Buffer | None:
        """Return the verified content of a file, or None if the manifest does not list it.

        Args:
            key: The path of the file.
            prototype: The buffer class of the result.
            byte_range: Must be None, because a checksum covers a complete file.
        """
        assert byte_range is None, "Zarr requests a byte range only for sharded arrays, which sr.zarr does not have"
        if not await self.exists(key):
            return None
        data = await asyncio.to_thread(self.group.read_file, key)
        return prototype.buffer.from_bytes(data)

    async def get_partial_values(
        self, prototype: BufferPrototype, key_ranges: Iterable[tuple[str, ByteRequest | None]]
    ) -> list[Buffer | None]:
        """Return the result of `get` for each of several files.

        Args:
            prototype: The buffer class of the results.
            key_ranges: The arguments `key` and `byte_range` of each call.
        """
        return [await self.get(key, prototype, byte_range) for key, byte_range in key_ranges]

    async def set(self, key: str, value: Buffer) -> None:
        """Raise `ValueError`, because the store is read-only.

        Args:
            key: Unused.
            value: Unused.
        """
        self._check_writable()

    async def delete(self, key: str) -> None:
        """Raise `ValueError`, because the store is read-only.

        Args:
            key: Unused.
        """
        self._check_writable()

    def list(self) -> AsyncIterator[str]:
        """Return an iterator over all keys."""
        return self.list_prefix("")

    async def list_prefix(self, prefix: str) -> AsyncIterator[str]:
        """Yield the keys that the manifest lists under a prefix.

        Args:
            prefix: The string that the keys start with.
        """
        for path in self.group.manifest.files:
            if path.startswith(f"{GROUP_PATH}/{prefix}"):
                yield path.removeprefix(f"{GROUP_PATH}/")

    async def list_dir(self, prefix: str) -> AsyncIterator[str]:
        """Yield the sorted names of the files and subdirectories in a directory.

        Args:
            prefix: The path of the directory, or "" for the group itself.
        """
        if prefix:
            prefix = prefix.rstrip("/") + "/"
        names = {key.removeprefix(prefix).split("/")[0] async for key in self.list_prefix(prefix)}
        for name in sorted(names):
            yield name
