"""Serialisation of tables and arrays, in formats that execute no code when they are read."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

if TYPE_CHECKING:
    import polars as pl

type Array = npt.NDArray[Any]


def serialize_table(table: pl.DataFrame) -> bytes:
    """Return a table in Parquet format.

    Args:
        table: The table. It is rechunked first, so that the bytes do not depend on how it was assembled.
    """
    buffer = io.BytesIO()
    table.rechunk().write_parquet(buffer)
    return buffer.getvalue()


def deserialize_table(data: bytes, columns: list[str] | None = None) -> pl.DataFrame:
    """Return the table that a Parquet file contains.

    Args:
        data: The content of the file.
        columns: The names of the columns to read, or None for all columns.
    """
    import polars as pl

    return pl.read_parquet(io.BytesIO(data), columns=columns)


def serialize_array(array: Array) -> bytes:
    """Return an array in NumPy's .npy format.

    Args:
        array: An array of any shape. Object arrays are rejected, because they would be pickled.
    """
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def deserialize_array(data: bytes) -> Array:
    """Return the array that a .npy file contains.

    Args:
        data: The content of the file. Pickled content is rejected.
    """
    array: Array = np.load(io.BytesIO(data), allow_pickle=False)
    return array
