"""Read users' tables and word lists. Every cell remains a string, so `null` and `007` are read as words."""

from __future__ import annotations

import contextlib
import itertools
import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, TextIO

from ...store.errors import InputError
from ...store.normalization import normalize_text
from ...store.progress import NULL_REPORTER, Reporter
from ..text_files import ENCODING_PARAMETER, FilePath, iter_bounded_lines, open_binary, open_text
from .dialects import NumberedRows, has_row_names, list_candidate_delimiters, split_line, split_rows
from .headers import HEADER_SEARCH_LINE_COUNT, ColumnSpec, normalize_column_name
from .numbers import parse_numbers
from .workbooks import WORKBOOK_SUFFIXES, read_sheets

if TYPE_CHECKING:
    import polars as pl

# A line that matches `_CELL_DELIMITER` has several cells, so its file is not a headerless list of words.
_CELL_DELIMITER = re.compile(r'\S\t+\S|\w[,;]\s*[^\W\d]|"[ ,;]"')
_MARKDOWN_FENCE = "```"


@dataclass(frozen=True)
class ParsedTable:
    """The header of a table, and an iterator over its rows.

    Attributes:
        header: The column names.
        rows: The line number and the cells of each row, with one cell for each column. Empty rows are omitted, and so
            are repetitions of the header in concatenated files. The iterator can be consumed only once.
        header_line_number: The line of the header, counted from 1, or None for a headerless list.
        missing_marker: The text of a missing value. It is "NA" if the header is quoted, which indicates R's output.
    """

    header: list[str]
    rows: NumberedRows
    header_line_number: int | None
    missing_marker: str | None = None

    def to_data_frame(self) -> tuple[pl.DataFrame, list[int]]:
        """Consume `rows` into a data frame of strings.

        Returns:
            The data frame, and the line number of each row. An empty or repeated column name gets the column's number
            as a suffix. A column with no name and no values is dropped.
        """
        import polars as pl

        rows = list(self.rows)
        columns: dict[str, list[str]] = {}
        for index, name in enumerate(self.header):
            values = [cells[index] for _, cells in rows]
            if name or any(value.strip() for value in values):
                unique_name = name if name and name not in columns else f"{name}_{index + 1}"
                columns[unique_name] = values
        line_numbers = [line_number for line_number, _ in rows]
        return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String)), line_numbers


def parse_text_table(file: TextIO, file_name: str, columns: ColumnSpec) -> ParsedTable:
    """Find the header of delimited text, and parse the rows with the header's delimiter.

    Args:
        file: The text. It must stay open until the rows have been consumed.
        file_name: The file's name, for error messages.
        columns: The columns that identify the header.

    Returns:
        The table, whose rows are read lazily.

    Raises:
        MissingColumnError: If none of the first `HEADER_SEARCH_LINE_COUNT` lines is a header with `columns`.
    """
    remaining_lines = iter_bounded_lines(file, file_name)
    first_lines = list(itertools.islice(remaining_lines, HEADER_SEARCH_LINE_COUNT))
    rejected_index = None
    for index, (line, next_line) in enumerate(itertools.pairwise([*first_lines, ""])):
        delimiter = _find_header_delimiter(line, next_line, columns)
        if delimiter is None:
            continue
        if not _is_header_line(first_lines, index, delimiter, columns):
            if rejected_index is None:
                rejected_index = index
            continue
        header_cells = split_line(line, delimiter)
        body_lines = enumerate(itertools.chain(first_lines[index + 1 :], remaining_lines), index + 2)
        rows = split_rows(body_lines, file_name, header_line=line, delimiter=delimiter, column_count=len(header_cells))
        return _build_text_table(
            header_cells,
            rows,
            file_name,
            columns,
            header_line_number=index + 1,
            delimiter=delimiter,
            has_quoted_header=line.startswith('"'),
        )
    if columns.allow_headerless_list and not any(map(_CELL_DELIMITER.search, first_lines)):
        all_lines = enumerate(itertools.chain(first_lines, remaining_lines), 1)
        rows = split_rows(all_lines, file_name, header_line="", delimiter="\t", column_count=1)
        return _build_headerless_table(rows, file_name, columns)
    first_rows = [re.split('[\t,;]|" "', line) for line in first_lines]
    raise columns.create_error(file_name, first_rows, rejected_index)


def _find_header_delimiter(line: str, next_line: str, columns: ColumnSpec) -> str | None:
    """Return the first delimiter that splits `line` into cells that include `columns`, or None."""
    for delimiter in list_candidate_delimiters(line, next_line):
        if columns.is_satisfied_by(split_line(line, delimiter)):
            return delimiter
    return None


def _is_header_line(lines: list[str], index: int, delimiter: str, columns: ColumnSpec) -> bool:
    """Split `lines` at `delimiter`, and return whether the one at `index` passes `ColumnSpec.is_header`."""
    # Do not split at a comma or semicolon that is followed by a space, because it is punctuation in a title line. The
    # exception is a candidate header, `lines[index]`, that also has a space after its delimiter.
    padded_delimiter = f"{delimiter} "
    ignored_text = padded_delimiter if delimiter in ",;" and padded_delimiter not in lines[index] else "\n"
    rows = [split_line(line.replace(ignored_text, " "), delimiter) for line in lines]
    return columns.is_header(rows, index)


def _build_text_table(
    header_cells: list[str],
    rows: NumberedRows,
    file_name: str,
    columns: ColumnSpec,
    *,
    header_line_number: int,
    delimiter: str,
    has_quoted_header: bool,
) -> ParsedTable:
    """Combine a header and its rows, and add an unnamed first column if the rows start with R's row names."""
    non_empty_rows = ((line_number, cells) for line_number, cells in rows if any(cells))
    first_rows = list(itertools.islice(non_empty_rows, HEADER_SEARCH_LINE_COUNT))
    first_row_cells = [cells for _, cells in first_rows]
    if header_cells[-1] and has_row_names(
        first_row_cells, len(header_cells), file_name, has_quoted_header=has_quoted_header, delimiter=delimiter
    ):
        header_cells = ["", *header_cells]
    return ParsedTable(
        header=columns.normalize_header(header_cells, f"{file_name}, line {header_line_number}"),
        rows=_iter_data_rows(itertools.chain(first_rows, rows), header_cells, file_name),
        header_line_number=header_line_number,
        missing_marker="NA" if has_quoted_header else None,
    )


def _build_headerless_table(rows: NumberedRows, file_name: str, columns: ColumnSpec) -> ParsedTable:
    return ParsedTable(list(columns.required), _iter_data_rows(rows, [""], file_name), header_line_number=None)


def parse_workbook_table(stream: IO[bytes], file_name: str, columns: ColumnSpec) -> ParsedTable:
    """Return the table in the one sheet of a workbook that has the specified columns.

    Args:
        stream: The bytes of an Excel or OpenDocument workbook.
        file_name: The file's name, for error messages.
        columns: The columns that identify the sheet and its header.

    Raises:
        InputError: If no sheet has `columns`, or several sheets do.
    """
    sheets = read_sheets(stream, file_name)
    tables_by_sheet = {}
    for sheet_name, rows in sheets.items():
        header_index = _find_header_index(rows[:HEADER_SEARCH_LINE_COUNT], columns)
        if header_index is None:
            continue
        header_line_number = header_index + 1
        body_rows = enumerate(rows[header_index + 1 :], header_line_number + 1)
        tables_by_sheet[sheet_name] = ParsedTable(
            header=columns.normalize_header(rows[header_index], f"{file_name}, line {header_line_number}"),
            rows=_iter_data_rows(body_rows, rows[header_index], file_name),
            header_line_number=header_line_number,
        )
    if len(tables_by_sheet) > 1:
        sheet_names = ", ".join(map(repr, tables_by_sheet))
        raise InputError(
            f"{file_name}: the sheets {sheet_names} all have the required columns "
            f"({', '.join([*columns.required, *columns.one_of[:1]])}). Save the sheet to read as a separate file."
        )
    if tables_by_sheet:
        return next(iter(tables_by_sheet.values()))
    rows = next(iter(sheets.values()), [])
    if columns.allow_headerless_list and len(sheets) == 1 and not any("".join(row[:-1]) for row in rows):
        last_cells = (row[-1:] for row in rows)
        return _build_headerless_table(enumerate(last_cells, 1), file_name, columns)
    raise columns.create_error(file_name, rows[:HEADER_SEARCH_LINE_COUNT], None)


def _find_header_index(rows: list[list[str]], columns: ColumnSpec) -> int | None:
    for index, row in enumerate(rows):
        if columns.is_satisfied_by(row) and columns.is_header(rows, index):
            return index
    return None


def _iter_data_rows(rows: NumberedRows, header_cells: list[str], file_name: str) -> NumberedRows:
    """Yield the rows padded to the header's length, without empty rows and repeated headers."""
    column_count = len(header_cells)
    # Skip repeated headers only if the header has several names. In a single column, a row that equals the header may
    # be data, such as the word "word".
    repeated_header = header_cells if sum(map(bool, header_cells)) > 1 else None
    for line_number, cells in rows:
        if any(cell.strip() for cell in cells[column_count:]):
            raise InputError(
                f"{file_name}, line {line_number}: {len(cells)} cells in the row, but {column_count} in the header. "
                "Name every column, and quote the cells that contain the delimiter."
            )
        cells = cells[:column_count] + [""] * (column_count - len(cells))
        # Skip blank rows, and the code fence that may end a table that was copied from Markdown.
        has_data = any(cell.strip() for cell in cells[1:]) or cells[0].strip() not in ("", _MARKDOWN_FENCE)
        if has_data and [cells[0].lstrip("\ufeff"), *cells[1:]] != repeated_header:
            yield line_number, cells


def is_workbook(path: FilePath) -> bool:
    """Return whether a file is an Excel or OpenDocument workbook.

    Args:
        path: The file's path. Only its suffix is examined.
    """
    return Path(path).suffix.lower() in WORKBOOK_SUFFIXES


def read_table(
    path: FilePath, columns: ColumnSpec, encoding: str = "utf-8", *, encoding_key: str = ENCODING_PARAMETER
) -> ParsedTable:
    """Read a local delimited file or workbook into memory.

    Args:
        path: The file's path.
        columns: The columns that identify the header.
        encoding: The encoding of a delimited file.
        encoding_key: The setting that supplied `encoding`, as for `open_text`.

    Returns:
        The table. Its rows remain readable after the file is closed.

    Raises:
        InputError: If the file is missing or malformed, lacks `columns`, or ends in a row of totals.
    """
    file_name = str(path)
    with contextlib.ExitStack() as stack:
        if is_workbook(path):
            stream = stack.enter_context(open_binary(path))
            table = parse_workbook_table(stream, file_name, columns)
        else:
            file = stack.enter_context(open_text(path, encoding, encoding_key=encoding_key))
            table = parse_text_table(file, file_name, columns)
        rows = list(table.rows)
    _reject_total_row(rows, file_name)
    return replace(table, rows=iter(rows))


def _reject_total_row(rows: list[tuple[int, list[str]]], file_name: str) -> None:
    """Raise `InputError` if the last row is a spreadsheet's column sum, which would be read as the word "total"."""
    if len(rows) < 3:
        return
    line_number, last_cells = rows[-1]
    label = next((cell for cell in last_cells if normalize_column_name(cell) in ("total", "sum")), None)
    if label is None:
        return
    for column_number, column in enumerate(zip(*(cells for _, cells in rows), strict=True), 1):
        *summands, last_number = (math.nan if number is None else number for number in parse_numbers(column))
        column_sum = sum(number for number in summands if not math.isnan(number))
        if last_number and math.isclose(last_number, column_sum):
            raise InputError(
                f"{file_name}, line {line_number}: row {label!r} equals the sum of the other rows in column "
                f"{column_number}. If it is a total, remove the row. If {label!r} is a word, move it to an earlier row."
            )


def read_word_list(
    path: FilePath,
    encoding: str = "utf-8",
    *,
    encoding_key: str = ENCODING_PARAMETER,
    reporter: Reporter = NULL_REPORTER,
) -> pl.DataFrame:
    """Read a table with a `word` column, or a file with one word on each line.

    Args:
        path: The file's path.
        encoding: The encoding of a text file.
        encoding_key: The setting that supplied `encoding`, as for `open_text`.
        reporter: Receives a note if the first line of a single column is read as its header.

    Returns:
        A table with the normalised `word`, and its `pos` in upper case, which is null where the file has none.

    Raises:
        InputError: If the file cannot be read as a table, or contains no words.
    """
    import polars as pl

    columns = ColumnSpec(["word"], allow_headerless_list=True)
    parsed_table = read_table(path, columns, encoding, encoding_key=encoding_key)
    table, _ = parsed_table.to_data_frame()
    if table.width == 1 and parsed_table.header_line_number:
        reporter.note(
            f"{path}: line {parsed_table.header_line_number} is read as the header. "
            "To include the word 'word' in the list, repeat it on a later line."
        )
    tag_columns = [name for name in table.columns if normalize_column_name(name) == "pos"]
    tag_cells = table[tag_columns[0]].to_list() if tag_columns else [""] * len(table)
    rows = []
    for word_cell, tag_cell in zip(table["word"], tag_cells, strict=True):
        word = normalize_text(word_cell)
        tag = "" if tag_cell == parsed_table.missing_marker else normalize_text(tag_cell).upper()
        if word:
            rows.append((word, tag or None))
    if not rows:
        raise InputError(f"{path} contains no words. List one word on each line, or use a column named 'word'.")
    return pl.DataFrame(rows, schema={"word": pl.String, "pos": pl.String}, orient="row")
