"""Output of a command's table: aligned in the terminal, as TSV on standard output, or to a file."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from .. import study
from ..store.messages import format_count

if TYPE_CHECKING:
    import polars as pl


def add_output_file_options(parser: argparse.ArgumentParser, help_text: str, *, required: bool = True) -> None:
    """Add `--out` and `--force`.

    Args:
        parser: The command's parser.
        help_text: The help of `--out`, which names the file formats.
        required: Whether `--out` must be specified.
    """
    parser.add_argument("--out", required=required, metavar="FILE", help=help_text)
    parser.add_argument("--force", action="store_true", help="Overwrite the output file if it exists.")


def add_table_output_options(
    parser: argparse.ArgumentParser, help_text: str = "Write the table to this .csv, .tsv or .parquet file."
) -> None:
    """Add the options that `output_table` reads: `--tsv`, `--out`, `--force` and `--plain`.

    Args:
        parser: The command's parser.
        help_text: The help of `--out`, which names the file formats.
    """
    parser.add_argument("--tsv", action="store_true", help="Print the complete table as TSV on standard output.")
    add_output_file_options(parser, help_text, required=False)
    add_plain_option(parser)


def add_plain_option(parser: argparse.ArgumentParser) -> None:
    """Add `--plain`.

    Args:
        parser: The parser of a command that can write CSV.
    """
    parser.add_argument(
        "--plain",
        action="store_true",
        help="Write CSV without a byte-order mark, and without the leading tab that stops a spreadsheet from "
        "converting words such as =sum or 007.",
    )


def check_output_option(
    arguments: argparse.Namespace,
    *,
    input_paths: Sequence[str] = (),
    run_locations: Sequence[str] = (),
    suffixes: Sequence[str] = (),
) -> None:
    """Validate `--out`, if it was specified, so that an invalid path fails before the result is computed.

    Args:
        arguments: The parsed arguments.
        input_paths: The command's input files, which must not be overwritten.
        run_locations: The runs whose files must not be overwritten. The default is the value of `--run`.
        suffixes: The accepted file suffixes. The default is those of tables.

    Raises:
        InputError: If the path has another suffix, is protected, or exists and `--force` was not specified.
    """
    if not arguments.out:
        return
    from ..formats.output_paths import check_output_path
    from ..formats.tables.writer import TABLE_SUFFIXES

    check_output_path(
        arguments.out,
        run_locations or [arguments.run],
        force=arguments.force,
        suffixes=suffixes or TABLE_SUFFIXES,
        inputs=input_paths,
    )


def output_table(table: pl.DataFrame, arguments: argparse.Namespace, *, max_printed_rows: int | None = None) -> None:
    """Write a table to the file `--out`, or print it as TSV for `--tsv`, or else print it with aligned columns.

    Args:
        table: The command's result.
        arguments: The parsed arguments, including those of `add_table_output_options`.
        max_printed_rows: The maximum number of rows of the aligned table, or None for all.
    """
    if arguments.out:
        path = study.export_table(table, arguments.out, plain=arguments.plain, force=arguments.force)
        print(f"{format_count(len(table), 'row')}: {path}")
    elif arguments.tsv:
        from ..formats.tables.writer import format_tsv

        sys.stdout.write(format_tsv(table))
    elif max_printed_rows is None:
        print_table(table)
    else:
        print_table(table.head(max(max_printed_rows, 0)))


def print_table(table: pl.DataFrame) -> None:
    """Print a table with a header row, aligning its columns by their display width in a terminal.

    Args:
        table: The rows to print. Floats are shown with four decimal places, and nulls as empty cells.
    """
    from rich.cells import cell_len

    from ..formats.tables.writer import flatten_list_columns

    padded_columns = []
    for column in flatten_list_columns(table):
        cells = [_format_cell(value) for value in (column.name, *column)]
        column_width = max(map(cell_len, cells))
        # The column "left" holds the left context of a concordance, and is right-aligned so that it is adjacent to the
        # keyword.
        is_right_aligned = column.dtype.is_numeric() or column.name == "left"
        padded_cells = []
        for cell in cells:
            padding = " " * (column_width - cell_len(cell))
            padded_cells.append(padding + cell if is_right_aligned else cell + padding)
        padded_columns.append(padded_cells)
    print("\n".join("  ".join(row).rstrip() for row in zip(*padded_columns, strict=True)))


def _format_cell(value: object) -> str:
    if value is None:
        return ""
    text = f"{value:z.4f}" if isinstance(value, float) else str(value)
    if text.isprintable():
        return text
    # Control characters from the corpus are escaped, because a terminal would interpret them.
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)
