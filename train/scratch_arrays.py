"""The arrays that training tasks exchange through the scratch directory."""

from __future__ import annotations

import io
import math
from dataclasses import dataclass

import numpy as np

from ..store.directory import Directory
from ..store.serialization import Array, serialize_array

# The header size of a .npy file whose array has at most two dimensions.
NPY_HEADER_BYTES = 128


@dataclass(frozen=True)
class ScratchArrayStore:
    """A directory of named arrays with at most two dimensions. `store / name` is the store in a subdirectory.

    Attributes:
        directory: The directory of the .npy files.
    """

    directory: Directory

    def __truediv__(self, name: str) -> ScratchArrayStore:
        return ScratchArrayStore(self.directory / name)

    def save_array(self, name: str, array: Array) -> None:
        """Write an array in C order, so that a range of its rows is a range of bytes.

        Args:
            name: The name of the array, which may contain slashes.
            array: The values, with one or two dimensions.
        """
        self.directory.write_bytes(f"{name}.npy", serialize_array(np.ascontiguousarray(array)))

    def load_array(self, name: str, rows: range | None = None) -> Array:
        """Return an array, or some of its rows. The result is read-only, which avoids a copy.

        Args:
            name: The name that the array was saved under.
            rows: The consecutive rows to read, by default all.
        """
        file_name = f"{name}.npy"
        if rows is None:
            data = self.directory.read_bytes(file_name)
            shape, dtype = _parse_npy_header(data)
            return np.frombuffer(data, dtype, offset=NPY_HEADER_BYTES).reshape(shape)
        shape, dtype = _parse_npy_header(self.directory.read_byte_range(file_name, 0, NPY_HEADER_BYTES))
        row_bytes = math.prod(shape[1:]) * dtype.itemsize
        start_offset = NPY_HEADER_BYTES + rows.start * row_bytes
        stop_offset = NPY_HEADER_BYTES + rows.stop * row_bytes
        data = self.directory.read_byte_range(file_name, start_offset, stop_offset)
        return np.frombuffer(data, dtype).reshape(len(rows), *shape[1:])

    def map_array(self, name: str) -> Array:
        """Return a read-only array. A local file is memory-mapped, so that only the accessed parts are read.

        Args:
            name: The name that was passed to `save_array`.
        """
        if not self.directory.is_local:
            return self.load_array(name)
        return np.asarray(np.load(f"{self.directory.location}/{name}.npy", mmap_mode="r"))

    def delete_arrays(self) -> None:
        """Delete all files in the directory and its subdirectories."""
        for name in self.directory.get_file_sizes():
            self.directory.delete_file(name)


def _parse_npy_header(data: bytes) -> tuple[tuple[int, ...], np.dtype]:
    """Return the shape and the dtype from the first `NPY_HEADER_BYTES` of a .npy file."""
    header = io.BytesIO(data[np.lib.format.MAGIC_LEN : NPY_HEADER_BYTES])
    shape, _, dtype = np.lib.format.read_array_header_1_0(header)
    return shape, dtype
