"""Convert the non-text fields of a corpus record to document metadata."""

import functools
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from ...store.documents import METADATA_SCHEMA, OMITTED_VALUES_COUNTER, ListValue
from ...text.records import MetadataMapping
from ..tables.headers import normalize_column_name

# A run stores values for at most `MAX_METADATA_KEYS` keys of each document, and only values of at most
# `MAX_METADATA_VALUE_LENGTH` characters. Larger fields are usually bulk data or additional text.
MAX_METADATA_KEYS = 100
MAX_METADATA_VALUE_LENGTH = 1000
_KEY_CACHE_SIZE = 1 << 12

type MetadataValue = str | ListValue | None

_normalize_key = functools.lru_cache(_KEY_CACHE_SIZE)(normalize_column_name)


def extract_metadata(fields: Mapping[str, Any], counts: Counter[str], key_prefix: str = "") -> dict[str, MetadataValue]:
    """Convert a record's fields to the metadata that a run stores.

    Args:
        fields: The record's values by field name, without its text.
        counts: Receives the number of omitted values, under `OMITTED_VALUES_COUNTER`.
        key_prefix: The key of the enclosing object and a dot, in a recursive call.

    Returns:
        The values as text, by normalised key. A field of a nested object has the key `outer.inner`. Empty values are
        dropped. None replaces binary data, a list of anything but strings, and a value that exceeds
        `MAX_METADATA_VALUE_LENGTH` or `MAX_METADATA_KEYS`.
    """
    metadata: dict[str, MetadataValue] = {}
    for name, value in fields.items():
        if isinstance(value, dict):
            metadata |= extract_metadata(value, counts, f"{key_prefix}{name}.")
            continue
        if not name or value is None:
            continue
        stored_value = _convert_metadata_value(value)
        if stored_value == "":
            continue
        key = _normalize_key(key_prefix + name)
        # Store None if the value cannot be stored, or if two field names that differ only in letter case have different
        # values. If only one of the two values were stored, a `!=` condition could not exclude the document by the
        # other value.
        if metadata.setdefault(key, stored_value) != stored_value or stored_value is None:
            metadata[key] = None
            counts[OMITTED_VALUES_COUNTER] += 1
    if not key_prefix and len(metadata) > MAX_METADATA_KEYS:
        for key in list(metadata)[MAX_METADATA_KEYS:]:
            counts[OMITTED_VALUES_COUNTER] += metadata[key] is not None
            metadata[key] = None
    return metadata


def _convert_metadata_value(value: Any) -> MetadataValue:
    """Return `value` as text or a `ListValue`, or "" if it is empty, or None if it cannot be stored."""
    if isinstance(value, list):
        if not all(isinstance(item, str) for item in value):
            return None
        text = _format_value(", ".join(value))
        if not text:
            return ""
        return ListValue(text, tuple(map(_format_value, value))) if len(text) <= MAX_METADATA_VALUE_LENGTH else None
    if isinstance(value, bytes):
        return None
    if isinstance(value, ListValue):
        return value
    text = _format_value(value)
    return text if len(text) <= MAX_METADATA_VALUE_LENGTH else None


def _format_value(value: Any) -> str:
    """Return a scalar as text that is the same in every corpus format. NaN becomes an empty string."""
    if isinstance(value, str):
        # Replace unpaired surrogates with "?". JSON can contain them as escapes, but Parquet cannot store them.
        return value.strip() if value.isascii() else value.encode(errors="replace").decode().strip()
    if isinstance(value, float):
        is_nan = value != value
        return "" if is_nan else str(value).removesuffix(".0")
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    return str(value).lower() if isinstance(value, bool) else str(value)


def collect_values(value: Any, key: str) -> list[str]:
    """Return every value under a metadata key as text, whatever its length, through any lists and nested objects.

    Args:
        value: A record's fields, or in a recursive call a value within them.
        key: The part of the dotted key that remains to be matched within `value`.
    """
    if isinstance(value, dict):
        values = []
        for name, nested_value in value.items():
            remaining_key = _strip_key_prefix(name, key)
            if remaining_key is not None:
                values += collect_values(nested_value, remaining_key)
        return values
    if isinstance(value, list | tuple):
        return [text for item in value for text in collect_values(item, key)]
    text = "" if key or value is None else _format_value(value)
    return [text] if text else []


@functools.lru_cache(_KEY_CACHE_SIZE)
def _strip_key_prefix(field_name: str, key: str) -> str | None:
    """Return the part of the dotted `key` after `field_name`, or None if the field does not match the key."""
    field_name = normalize_column_name(field_name)
    if not key or f"{field_name}.".startswith(f"{key}."):
        return ""
    return key.removeprefix(f"{field_name}.") if key.startswith(f"{field_name}.") else None


def build_metadata_table(documents: Sequence[MetadataMapping]) -> pl.DataFrame:
    """Return a table of `METADATA_SCHEMA`, with one row for each document and key.

    Args:
        documents: The metadata of consecutive documents. The column `document` is the index in this sequence.
    """
    values = [value for metadata in documents for value in metadata.values()]
    columns = {
        "document": [index for index, metadata in enumerate(documents) for _ in metadata],
        "key": [key for metadata in documents for key in metadata],
        "value": [value.text if type(value) is ListValue else value for value in values],
        # Join each list's items with NUL and split them in polars, which converts Python strings many times faster than
        # Python lists.
        "items": ["\0".join(value.items) if type(value) is ListValue else None for value in values],
    }
    table = pl.DataFrame(columns, schema={**METADATA_SCHEMA, "items": pl.String})
    return table.with_columns(pl.col("items").str.split("\0"))
