"""WebDataset shards: tar files whose samples are consecutive slices of the token stream."""

import io
from collections.abc import Mapping

import numpy as np

from .imports import import_without_torch
from .serialization import Array, deserialize_array, serialize_array

# A WebDataset sample holds TOKENS_PER_SAMPLE tokens, which is about 800 of the paper's training windows. Storing each
# window as a separate tar member would make reading 300 times slower.
TOKENS_PER_SAMPLE = 1 << 16


def serialize_shard(key: str, fields: Mapping[str, Array]) -> bytes:
    """Return the content of a shard file.

    Args:
        key: The prefix of the sample keys, such as "train-000000".
        fields: Arrays of shape (positions,) by field name: "ids", and "tags" if every token is tagged.
    """
    webdataset = import_without_torch("webdataset")
    buffer = io.BytesIO()
    with webdataset.TarWriter(buffer, encoder=False, compress=False, mtime=0, keep_meta=False) as writer:
        for sample_index, start in enumerate(range(0, len(fields["ids"]), TOKENS_PER_SAMPLE)):
            positions = slice(start, start + TOKENS_PER_SAMPLE)
            members = {f"{name}.npy": serialize_array(values[positions]) for name, values in fields.items()}
            writer.write({"__key__": f"{key}-{sample_index:03d}", **members})
    return buffer.getvalue()


def deserialize_shard_field(data: bytes, field: str) -> Array:
    """Return one field of a shard, concatenated over all its samples, with shape (positions,).

    Args:
        data: The content of the shard file.
        field: "ids" or "tags".
    """
    tar_iterators = import_without_torch("webdataset").tariterators
    # Pass WebDataset a stream instead of a path, because it expands braces in a path, and runs a path that starts with
    # "pipe:" as a shell command.
    members = tar_iterators.tar_file_expander([{"url": "shard", "stream": io.BytesIO(data)}])
    samples = tar_iterators.group_by_keys(members)
    return np.concatenate([deserialize_array(sample[f"{field}.npy"]) for sample in samples])
