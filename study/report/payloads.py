"""Encoding of the page's data as named payloads, which `scripts/data.js` decodes when a view first needs them."""

import base64
import gzip
from collections.abc import Mapping

import orjson
import polars as pl

from ...runner.resources import map_threads

# The base64 text of each payload, by name.
type Payloads = dict[str, str]


def encode_binary_payload(data: bytes) -> str:
    """Encode bytes as base64, which contains no character that an HTML parser could treat as markup.

    Args:
        data: The content of a file.
    """
    return base64.b64encode(data).decode()


def encode_json_payload(value: object) -> str:
    """Encode a value as gzip-compressed JSON in base64. The result is reproducible.

    Args:
        value: JSON values, dataclasses, NumPy arrays and DataFrames. A DataFrame becomes one list per column.
    """
    options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS
    json_bytes = orjson.dumps(value, default=_convert_table_to_columns, option=options)
    return encode_binary_payload(gzip.compress(json_bytes, compresslevel=5, mtime=0))


def encode_table_payloads(tables: Mapping[str, pl.DataFrame]) -> Payloads:
    """Apply `encode_json_payload` to several tables in parallel threads.

    Args:
        tables: The table for each payload name.
    """
    encoded_tables = map_threads(encode_json_payload, tables.values())
    return dict(zip(tables, encoded_tables, strict=True))


def _convert_table_to_columns(value: object) -> object:
    if isinstance(value, pl.DataFrame):
        return value.to_dict(as_series=False)
    raise TypeError(
        f"A value of type {type(value).__name__} cannot be encoded in a JSON payload. "
        "Convert it to a JSON value, a dataclass, a C-contiguous NumPy array or a polars DataFrame."
    )
