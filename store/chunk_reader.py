"""Reading the chunks of `sr.zarr`.

Every read goes through `GroupReader.read_file`, which verifies one checksum: the XXH3 in the manifest. Unlike the
CRC-32C at the end of a chunk, it also detects a missing chunk, or a valid chunk from another training.

Chunks are uncompressed, so they are decoded with NumPy. Zarr's codec pipeline takes several times as long.
"""

import json
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .directory import Directory
from .manifests import Manifest
from .serialization import Array
from .sr_zarr import CHUNK_DTYPE, CRC_BYTES, GROUP_PATH, get_chunk_key


class MatrixLayout(NamedTuple):
    """The dimensions of a stored matrix.

    Attributes:
        vocabulary_size: The number of rows and of columns.
        chunk_height: The number of rows in a chunk.
        chunk_width: The number of columns in a chunk.
    """

    vocabulary_size: int
    chunk_height: int
    chunk_width: int


@dataclass(frozen=True)
class GroupReader:
    """Verified access to the files of `sr.zarr`.

    Attributes:
        directory: The run directory.
        manifest: The manifest of the train stage.
    """

    directory: Directory
    manifest: Manifest

    def read_file(self, key: str) -> bytes:
        """Return the content of a chunk or metadata file, after verifying its checksum.

        Args:
            key: The path of the file relative to the group.

        Raises:
            DamagedError: If the file is missing or does not match the manifest.
            ReplacedError: If the model was replaced after `manifest` was read.
        """
        return self.manifest.read_file(self.directory, f"{GROUP_PATH}/{key}")

    def read_chunk_values(self, array_name: str, chunk_index: tuple[int, ...]) -> Array:
        """Return the values of a chunk as a flat, read-only float32 array.

        Args:
            array_name: The name of a matrix or of its log-normalisers.
            chunk_index: The index of the chunk along each dimension of the array.
        """
        data = self.read_file(get_chunk_key(array_name, chunk_index))
        return np.frombuffer(memoryview(data)[:-CRC_BYTES], CHUNK_DTYPE)

    def read_layout(self, matrix_name: str) -> MatrixLayout:
        """Return the dimensions of a matrix from its Zarr metadata.

        Args:
            matrix_name: "sr" or "pr".
        """
        metadata = json.loads(self.read_file(f"{matrix_name}/zarr.json"))
        _, chunk_height, chunk_width = metadata["chunk_grid"]["configuration"]["chunk_shape"]
        return MatrixLayout(metadata["shape"][-1], chunk_height, chunk_width)


class ChunkReader:
    """A reader of the matrix of one discount factor, by row and column index.

    Args:
        group: The reader of the group's files.
        matrix_name: "sr" or "pr".
        gamma_index: The index of the discount factor.
        layout: The dimensions of the matrix.

    Attributes:
        gamma_index: The index of the discount factor.
        chunk_height: The number of rows in a chunk.
        chunk_width: The number of columns in a chunk.
    """

    def __init__(self, group: GroupReader, matrix_name: str, gamma_index: int, layout: MatrixLayout) -> None:
        self._group = group
        self._matrix_name = matrix_name
        self._vocabulary_size = layout.vocabulary_size
        self.gamma_index = gamma_index
        self.chunk_height = layout.chunk_height
        self.chunk_width = layout.chunk_width

    def read_chunk(self, row_chunk: int, column_chunk: int) -> Array:
        """Return one chunk as a read-only float32 array of shape (chunk_height, chunk_width).

        Chunks at the edges of the matrix are padded with NaN.

        Args:
            row_chunk: The index of the chunk along the rows.
            column_chunk: The index of the chunk along the columns.
        """
        values = self._group.read_chunk_values(self._matrix_name, (self.gamma_index, row_chunk, column_chunk))
        return values.reshape(self.chunk_height, self.chunk_width)

    def read_submatrix(self, rows: Array | slice, columns: Array | slice) -> Array:
        """Return the entries at some rows and columns, as a float32 array of shape (rows, columns).

        Each chunk is read at most once.

        Args:
            rows: The row indices in the order of the result, or a slice.
            columns: The column indices in the order of the result, or a slice.
        """
        all_indices = np.arange(self._vocabulary_size)
        row_indices = all_indices[rows]
        column_indices = all_indices[columns]
        submatrix = np.empty((len(row_indices), len(column_indices)), np.float32)
        column_groups = _group_by_chunk(column_indices, self.chunk_width)
        for row_group in _group_by_chunk(row_indices, self.chunk_height):
            for column_group in column_groups:
                target_rows = row_group.output_indices
                target_columns = column_group.output_indices
                if isinstance(target_rows, np.ndarray) and isinstance(target_columns, np.ndarray):
                    # Reshape `target_rows` to a column, so that it broadcasts against `target_columns` and selects
                    # every combination of a row and a column.
                    target_rows = target_rows[:, None]
                chunk = self.read_chunk(row_group.chunk_index, column_group.chunk_index)
                submatrix[target_rows, target_columns] = chunk[row_group.chunk_offsets][:, column_group.chunk_offsets]
                # Free `chunk` before reading the next one, so that malloc reuses memory that is still in the CPU cache.
                del chunk
        return submatrix


class _IndexGroup(NamedTuple):
    """The requested indices along one dimension that belong to the same chunk.

    Attributes:
        chunk_index: The index of the chunk along this dimension.
        output_indices: The index of each requested element in the result.
        chunk_offsets: The index of each requested element in the chunk.
    """

    chunk_index: int
    output_indices: Array | slice
    chunk_offsets: Array | slice


def _group_by_chunk(indices: Array, chunk_length: int) -> list[_IndexGroup]:
    chunk_indices, chunk_offsets = np.divmod(indices, chunk_length)
    groups = []
    for chunk_index in np.unique(chunk_indices).tolist():
        output_indices = np.flatnonzero(chunk_indices == chunk_index)
        offsets = chunk_offsets[output_indices]
        groups.append(_IndexGroup(chunk_index, _compact_indices(output_indices), _compact_indices(offsets)))
    return groups


def _compact_indices(indices: Array) -> Array | slice:
    """Return consecutive `indices` as a slice, which NumPy copies many times faster, and others unchanged."""
    return slice(indices[0], indices[-1] + 1) if (np.diff(indices) == 1).all() else indices
