"""Read a Parquet file with a document in each row."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import pyarrow
import pyarrow.parquet

from ....store.errors import InputError
from ....text.records import Record
from ...conditions import ConditionSet
from ...tables.headers import create_missing_column_error, normalize_column_name
from ..options import ReaderOptions
from ..splits import FileSplit
from .documents import TEXT_COLUMN_HINT, find_column, iter_document_records

# Matches the name of an Arrow type that contains binary data or a list of numbers, such as an image or a vector.
_BULK_DATA_TYPE = re.compile(r"\b(?:\w+_)?binary\b(?!:)|list<\w+: u?(?:int|float|halffloat|double)")
_BUFFER_BYTES = 1 << 20
_BATCH_ROW_COUNT = 256


def read_parquet(split: FileSplit, options: ReaderOptions, counts: Counter[str]) -> Iterator[Record]:
    """Yield each row as a document, with its other columns as metadata.

    Args:
        split: The range of row groups to read.
        options: Supplies `text_column` and `where`.
        counts: Receives `empty_texts` for each row whose text is null or blank.
    """

    def format_location() -> str:
        return f"{split.source.name}, column {options.text_column!r}"

    for text, fields in iter_parquet_rows(split, options):
        yield from iter_document_records(text, fields, format_location, counts, text_column=options.text_column)


def iter_parquet_rows(split: FileSplit, options: ReaderOptions) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Yield the text of each row, and its other values by column name.

    Args:
        split: The range of row groups to read.
        options: Supplies `text_column`, and `where`, whose columns are read even if they contain bulk data.

    Raises:
        InputError: If the file is not valid Parquet, or lacks the text column.
    """
    source = split.source
    try:
        with source.open() as stream:
            seekable_stream = io.BytesIO(stream.read()) if source.compression else stream
            file = pyarrow.parquet.ParquetFile(seekable_stream, buffer_size=_BUFFER_BYTES, pre_buffer=False)
            column_names = file.schema_arrow.names
            text_column = find_column(column_names, options.text_column)
            if text_column is None:
                hint = TEXT_COLUMN_HINT.format(options.text_column)
                raise create_missing_column_error(source.name, [options.text_column], column_names, hint)
            schema = _build_row_schema(file.schema_arrow, text_column, ConditionSet(options.where).keys)
            for row_group in range(*split.get_bounds(file.num_row_groups)):
                batches = file.iter_batches(
                    _BATCH_ROW_COUNT, row_groups=[row_group], columns=schema.names, use_threads=False
                )
                for batch in batches:
                    for row in batch.select(schema.names).cast(schema).to_pylist():
                        yield row.pop(text_column), row
    except pyarrow.ArrowException as error:
        raise InputError(
            f"{source.name} is truncated, or is not Parquet ({error}). Copy or download it again."
        ) from error


def _build_row_schema(file_schema: pyarrow.Schema, text_column: str, condition_keys: list[str]) -> pyarrow.Schema:
    """Return the columns to read, starting with `text_column`.

    Columns of `_BULK_DATA_TYPE` may be far larger than the text, so they are omitted unless `condition_keys` refers to
    them. Temporal columns are cast to strings, because Python's `datetime` cannot represent all of Arrow's values.
    """
    top_level_keys = [key.partition(".")[0] for key in condition_keys]
    tested_columns = {*condition_keys, *top_level_keys}
    fields = [file_schema.field(text_column)]
    for field in file_schema:
        if field.name == text_column:
            continue
        if _BULK_DATA_TYPE.search(str(field.type)) and normalize_column_name(field.name) not in tested_columns:
            continue
        fields.append(field.with_type(pyarrow.string()) if pyarrow.types.is_temporal(field.type) else field)
    return pyarrow.schema(fields)
