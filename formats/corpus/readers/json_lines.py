"""Read JSON Lines, or one JSON array, with a document in each object."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

import orjson

from ....store.errors import InputError
from ....text.records import Record
from ...tables.headers import create_missing_column_error
from ...text_files import MAX_RECORD_LENGTH, iter_bounded_lines
from ..options import ReaderOptions
from ..sources import Source
from ..splits import FileSplit
from .documents import TEXT_COLUMN_HINT, LocationFormatter, find_column, iter_document_records

_ARRAY_START = re.compile(r"\s*\[")
# A file is read as one JSON array only if the line number of its opening bracket is below `_ARRAY_START_LINE_LIMIT`.
_ARRAY_START_LINE_LIMIT = 100
_MAX_KEYS_IN_MESSAGE = 50


def read_jsonl(split: FileSplit, options: ReaderOptions, counts: Counter[str]) -> Iterator[Record]:
    """Yield each JSON object as a document, with its other keys as metadata.

    Args:
        split: The range of the file to read.
        options: Supplies the encoding and `text_column`.
        counts: Receives `empty_texts` for each object whose text is missing or blank.

    Raises:
        InputError: If the JSON is invalid, a value is not an object, or no object has the key `text_column`.
    """
    text_column = options.text_column
    has_text_key = False
    # `observed_keys` is an ordered set of the objects' keys. The error lists them if no object has the key
    # `text_column`.
    observed_keys: dict[str, None] = {}
    for fields, format_location in _iter_json_values(split, options):
        if not isinstance(fields, dict):
            raise InputError(
                f'{format_location()}: not a JSON object. Wrap each text in an object, such as {{"text": "..."}}.'
            )
        text_key = text_column if text_column in fields else find_column(list(fields), text_column)
        has_text_key = has_text_key or text_key is not None
        if not has_text_key:
            observed_keys |= dict.fromkeys(list(fields)[:_MAX_KEYS_IN_MESSAGE])
        text = fields.pop(text_key, None)
        yield from iter_document_records(text, fields, format_location, counts, text_column=text_column)
    if observed_keys and not has_text_key:
        hint = TEXT_COLUMN_HINT.format(text_column)
        raise create_missing_column_error(split.source.name, [text_column], observed_keys, hint)


def _iter_json_values(split: FileSplit, options: ReaderOptions) -> Iterator[tuple[Any, LocationFormatter]]:
    """Yield the value of each line, or each item if the file is one array, with a formatter of its location."""
    # A JSON array cannot be parsed in parts, so the first split reads the entire file and later splits yield nothing.
    if split.index and _is_array_file(split, options):
        return
    with split.open_text(options) as file:
        for line_number, line in enumerate(iter_bounded_lines(file, split.source.name), 1):
            if line.isspace():
                continue
            may_start_array = line_number < _ARRAY_START_LINE_LIMIT and line.lstrip().startswith("[")
            if may_start_array and _is_array_file(split, options):
                yield from _iter_array_items(split.source, options)
                return
            format_location = partial(split.format_location, line_number)
            yield _parse_json(line, format_location), format_location


def _is_array_file(split: FileSplit, options: ReaderOptions) -> bool:
    return _ARRAY_START.match(split.read_head(options)) is not None


def _iter_array_items(source: Source, options: ReaderOptions) -> Iterator[tuple[Any, LocationFormatter]]:
    with FileSplit(source).open_text(options) as file:
        text = file.read(MAX_RECORD_LENGTH)
    if len(text) == MAX_RECORD_LENGTH:
        raise InputError(
            f"{source.name} is one JSON array of over {MAX_RECORD_LENGTH:,} characters. Save it as JSON Lines."
        )
    items = _parse_json(text, lambda: f"{source.name}, a JSON array")
    for item_number, item in enumerate(items, 1):
        yield item, partial("{}, item {} of the array".format, source.name, item_number)


def _parse_json(text: str, format_location: LocationFormatter) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        try:
            # Fall back to the slower `json` module and convert NaN to None. Python and pandas write NaN, which orjson
            # rejects.
            return json.loads(text.lstrip("\ufeff"), parse_constant=lambda _: None)
        except json.JSONDecodeError as error:
            line_text = f", line {error.lineno}" if "\n" in text.rstrip() else ""
            raise InputError(
                f"{format_location()}{line_text}, column {error.colno}: not valid JSON ({error.msg}). "
                "The file must have one complete JSON object on each line, or be one array of objects."
            ) from None
