"""The layout of the Zarr group `sr.zarr`, and the serialisation of its files.

Chunks are uncompressed little-endian float32 values, followed by a CRC-32C that lets other Zarr readers detect
corruption. srlex itself verifies the checksum in the manifest: see `chunk_reader`.
"""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .serialization import Array

GROUP_PATH = "sr.zarr"
# A chunk of CHUNK_ROWS × CHUNK_COLUMNS float32 values occupies 1 MB. With 20,000 words, a matrix row spans 20 chunks
# and a column spans 80 chunks. Chunks are uncompressed, because compression barely reduces the size of probabilities.
CHUNK_ROWS = 250
CHUNK_COLUMNS = 1000
CHUNK_DTYPE = "<f4"
CRC_BYTES = 4
# The name of each matrix's last dimension, by the name of the matrix.
COLUMN_DIMENSIONS = {"sr": "successor", "pr": "predecessor"}


def get_normalizer_name(matrix_name: str) -> str:
    """Return the name of the array that holds a matrix's log-normalisers.

    Args:
        matrix_name: "sr" or "pr".
    """
    return "log_normaliser" if matrix_name == "sr" else f"{matrix_name}_log_normaliser"


def get_chunk_key(array_name: str, chunk_index: Sequence[int]) -> str:
    """Return the path of a chunk relative to the group, in Zarr's default key encoding.

    Args:
        array_name: The name of the array in the group.
        chunk_index: The index of the chunk along each dimension of the array.
    """
    return "/".join([array_name, "c", *map(str, chunk_index)])


def _get_chunk_shape(vocabulary_size: int) -> tuple[int, int]:
    return min(vocabulary_size, CHUNK_ROWS), min(vocabulary_size, CHUNK_COLUMNS)


def serialize_labels(words: Sequence[str], gammas: Sequence[float], matrix_names: Sequence[str]) -> dict[str, bytes]:
    """Serialise the group's metadata and label arrays: all files but the chunks of matrices and log-normalisers.

    Args:
        words: The vocabulary, in row order.
        gammas: The discount factors.
        matrix_names: "sr", and also "pr" if the run has predecessor representations.

    Returns:
        The content of each file, by its path in the run directory.
    """
    import zarr
    from zarr.codecs import Crc32cCodec
    from zarr.storage import MemoryStore

    buffers: dict[str, Any] = {}
    store = MemoryStore(buffers)
    group = zarr.create_group(store)
    word_count = len(words)
    gamma_count = len(gammas)

    def create_array(
        name: str, dimensions: list[str], shape: tuple[int, ...], chunks: tuple[int, ...], dtype: Any = "float32"
    ) -> zarr.Array[Any]:
        return group.create_array(
            name,
            shape=shape,
            chunks=chunks,
            dtype=dtype,
            dimension_names=dimensions,
            fill_value="" if dtype is str else np.nan,
            compressors=[Crc32cCodec()],
        )

    gamma_labels = create_array("gamma", ["gamma"], (gamma_count,), (gamma_count,), "float64")
    gamma_labels[:] = np.array(gammas)
    for dimension in ("word", *(COLUMN_DIMENSIONS[name] for name in matrix_names)):
        word_labels = create_array(dimension, [dimension], (word_count,), (word_count,), str)
        word_labels[:] = np.array(words, dtype=object)
    for name in matrix_names:
        dimensions = ["gamma", "word", COLUMN_DIMENSIONS[name]]
        create_array(name, dimensions, (gamma_count, word_count, word_count), (1, *_get_chunk_shape(word_count)))
        create_array(get_normalizer_name(name), ["gamma", "word"], (gamma_count, word_count), (1, word_count))
    with warnings.catch_warnings():
        # Write consolidated metadata, which xarray looks for, and suppress Zarr's warning that such metadata is not yet
        # part of the specification.
        warnings.simplefilter("ignore")
        zarr.consolidate_metadata(store)
    return {f"{GROUP_PATH}/{key}": buffer.to_bytes() for key, buffer in buffers.items()}


def _serialize_chunk(array_name: str, chunk_index: Sequence[int], values: Array) -> tuple[str, bytes]:
    """Return a chunk's path and content. Zarr's codecs produce the same bytes, but take several times as long."""
    import google_crc32c

    data = values.astype(CHUNK_DTYPE, copy=False).tobytes()
    data += google_crc32c.value(data).to_bytes(CRC_BYTES, "little")
    return f"{GROUP_PATH}/{get_chunk_key(array_name, chunk_index)}", data


def iter_row_chunks(matrix_name: str, gamma_index: int, first_row: int, rows: Array) -> Iterator[tuple[str, bytes]]:
    """Serialise the chunks that hold `CHUNK_ROWS` consecutive rows of a matrix.

    Args:
        matrix_name: "sr" or "pr".
        gamma_index: The index of the discount factor.
        first_row: The index of the first row, which must be a multiple of `CHUNK_ROWS`.
        rows: The values, with shape (CHUNK_ROWS, vocabulary). The last rows of a matrix may be fewer.

    Yields:
        Each chunk's path in the run directory, and its content. Chunks at the edges are padded with NaN.
    """
    vocabulary_size = rows.shape[1]
    chunk_shape = _get_chunk_shape(vocabulary_size)
    for first_column in range(0, vocabulary_size, CHUNK_COLUMNS):
        values = rows[:, first_column : first_column + CHUNK_COLUMNS]
        if values.shape != chunk_shape:
            padded_values = np.full(chunk_shape, np.nan, np.float32)
            padded_values[: values.shape[0], : values.shape[1]] = values
            values = padded_values
        chunk_index = (gamma_index, first_row // CHUNK_ROWS, first_column // CHUNK_COLUMNS)
        yield _serialize_chunk(matrix_name, chunk_index, values)


def serialize_normalizers(matrix_name: str, gamma_index: int, log_normalizers: Array) -> tuple[str, bytes]:
    """Return the path and the content of the chunk that holds one matrix's log-normalisers for one discount factor.

    Args:
        matrix_name: "sr" or "pr".
        gamma_index: The index of the discount factor.
        log_normalizers: The values, with shape (vocabulary,).
    """
    return _serialize_chunk(get_normalizer_name(matrix_name), (gamma_index, 0), log_normalizers)
