"""Writing of a stream of tables to one CSV, TSV or Parquet file, in constant memory."""

import contextlib
from collections.abc import Iterable
from typing import IO

import polars as pl

from .writer import format_csv, format_tsv


def write_table_stream(tables: Iterable[pl.DataFrame], file: IO[bytes], suffix: str, *, plain: bool) -> None:
    """Write consecutive tables as one table. Nothing is written if there are none.

    Args:
        tables: Tables with the same schema.
        file: The binary output stream, which stays open.
        suffix: One of `TABLE_SUFFIXES`, which selects the format.
        plain: For CSV, whether to omit the byte-order mark and the escaping for spreadsheets. See `format_csv`.
    """
    if suffix == ".parquet":
        _write_parquet(tables, file)
        return
    for index, table in enumerate(tables):
        if suffix == ".csv":
            text = format_csv(table, plain=plain, include_header=index == 0)
        else:
            text = format_tsv(table, include_header=index == 0)
        file.write(text.encode())


def _write_parquet(tables: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    """Write `tables` as consecutive row groups, with the schema of the first."""
    from pyarrow.parquet import ParquetWriter

    with contextlib.ExitStack() as stack:
        writer = None
        for table in tables:
            arrow_table = table.to_arrow()
            if writer is None:
                writer = stack.enter_context(ParquetWriter(file, arrow_table.schema, compression="zstd"))
            writer.write_table(arrow_table)
