"""The table that `fitted` is trained against. It is stored on disk in bfloat16, and each batch reads its own rows."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ...store.directory import Directory
from ...store.serialization import Array
from ...store.sr_zarr import CHUNK_ROWS
from ..scratch_arrays import NPY_HEADER_BYTES, ScratchArrayStore


def write_target_rows(arrays: ScratchArrayStore, word_ids: range, rows: Array) -> None:
    """Store one block of a target table in bfloat16.

    Args:
        arrays: The scratch store of the table.
        word_ids: `CHUNK_ROWS` consecutive ids that start at a multiple of `CHUNK_ROWS`. The last block may have fewer.
        rows: Their rows, as float32 with shape (words, vocabulary).
    """
    # A bfloat16 is the upper 16 bits of a float32. Adding 0x8000 before the truncation rounds to the nearest value.
    rounded_bits = rows.view(np.uint32) + 0x8000
    arrays.save_array(str(word_ids.start), rounded_bits.view(np.uint16)[:, 1::2])


class TargetTable:
    """A reader of the files that `write_target_rows` stored.

    Args:
        directory: The local directory of the files.
        vocabulary_size: The number of rows and of columns.
    """

    def __init__(self, directory: Directory, vocabulary_size: int) -> None:
        block_starts = range(0, vocabulary_size, CHUNK_ROWS)
        self.paths = [Path(directory.location, f"{first_row}.npy") for first_row in block_starts]
        self.vocabulary_size = vocabulary_size

    def read_rows(self, word_ids: Array) -> Array:
        """Return the bfloat16 bits of some rows, as uint16 with shape (words, vocabulary).

        Args:
            word_ids: The words of the rows, in ascending order.
        """
        rows = np.empty((len(word_ids), self.vocabulary_size), np.uint16)
        boundaries = np.searchsorted(word_ids, np.arange(len(self.paths) + 1) * CHUNK_ROWS).tolist()
        for path, start, stop in zip(self.paths, boundaries, boundaries[1:], strict=False):
            if start == stop:
                continue
            file_row_indices = (word_ids[start:stop] % CHUNK_ROWS).tolist()
            with path.open("rb", buffering=0) as file:
                for row, file_row_index in zip(rows[start:stop], file_row_indices, strict=True):
                    file.seek(NPY_HEADER_BYTES + file_row_index * row.nbytes)
                    file.readinto(row.data)
        return rows


@contextlib.contextmanager
def open_target_tables(stores: Sequence[ScratchArrayStore], vocabulary_size: int) -> Iterator[list[TargetTable]]:
    """Open target tables. Tables on an object store are first copied to a local temporary directory.

    Args:
        stores: The scratch store of each table.
        vocabulary_size: The number of rows and of columns.

    Yields:
        A reader for each table, which is valid within the `with` block.
    """
    with tempfile.TemporaryDirectory(prefix="srlex-") as temporary_path:
        tables = []
        for table_index, store in enumerate(stores):
            local_directory = store.directory
            if not store.directory.is_local:
                local_directory = Directory.from_location(temporary_path) / str(table_index)
                for name in store.directory.get_file_sizes():
                    local_directory.write_bytes(name, store.directory.read_bytes(name))
            tables.append(TargetTable(local_directory, vocabulary_size))
        yield tables
