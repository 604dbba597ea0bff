"""Split delimited text into cells, in the dialects of spreadsheets, corpus tools and R."""

import csv
import itertools
import re
from collections import deque
from collections.abc import Iterator, Sequence

from ...store.errors import InputError
from ..text_files import MAX_RECORD_LENGTH

# Each line or row is paired with its line number in the file, counted from 1.
type NumberedLines = Iterator[tuple[int, str]]
type NumberedRows = Iterator[tuple[int, list[str]]]

_QUOTED_CELL = re.compile(r'"((?:[^"]|"")+)"', re.DOTALL)
# Matches the contents of a cell that a writer would have quoted. Spreadsheets quote a cell that contains a quotation
# mark, a comma or a semicolon. srlex also quotes a cell that contains ' or #. The pattern matches those two characters
# only in a single word, or in a cell that starts with a bullet (a list of examples or words).
_REQUIRES_QUOTING = re.compile(r"""[",;]|^\S*['#]\S*$|^•.*['#]""")
_SPACE_DELIMITED_HEADER = re.compile(r'"[^"]*"(?: "[^"]*")+')
_DELIMITER_AFTER_ROW_NAME = re.compile(r'"[^"]*"([\t ,;])\S')
# A quoted TSV cell may continue over at most `_MAX_LOOKAHEAD_LINES` lines after the line on which it starts.
_MAX_LOOKAHEAD_LINES = 10_000


def list_candidate_delimiters(line: str, next_line: str) -> list[str]:
    """Return the delimiters that a header line may use, with the most probable one first.

    Args:
        line: The candidate header.
        next_line: The line after it, or an empty string.
    """
    if _SPACE_DELIMITED_HEADER.fullmatch(line.strip()):
        return [" "]
    # Take the delimiter from `next_line`, after its row name. R writes no header cell for row names, so the header of a
    # table with one column contains no delimiter.
    if _QUOTED_CELL.fullmatch(line.strip()):
        row_name_match = _DELIMITER_AFTER_ROW_NAME.match(next_line)
        if row_name_match:
            return [row_name_match[1]]
    return sorted("\t,;|", key=line.count, reverse=True)


def split_line(line: str, delimiter: str) -> list[str]:
    """Return the cells of a single line, tolerating invalid quoting.

    Args:
        line: The line.
        delimiter: The character between cells. Unless it is a tab, spaces after it are dropped.
    """
    csv.field_size_limit(MAX_RECORD_LENGTH)
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=delimiter != "\t"), [])


def split_rows(
    lines: NumberedLines, file_name: str, *, header_line: str, delimiter: str, column_count: int
) -> NumberedRows:
    """Split the lines below a header into rows of cells.

    Args:
        lines: The lines after the header.
        file_name: The file's name, for error messages.
        header_line: The header as it is in the file. Its quoting and padding identify the dialect.
        delimiter: The character between cells.
        column_count: The number of cells in the header.

    Returns:
        An iterator of rows. A row has `column_count + 1` cells if it starts with a row name: see `has_row_names`.
    """
    has_quoted_header = header_line.startswith('"')
    if has_quoted_header:
        # Convert \" to "", because R's write.table escapes a quotation mark with a backslash. Unless the delimiter is a
        # space, the file may come from another writer. `escaped_quote` then does not match \" at the end of a cell,
        # where it is a literal backslash followed by the closing quotation mark.
        cell_end = rf"(?:{re.escape(delimiter)}|$)"
        escaped_quote = re.compile(r'\\"(?!$)' if delimiter == " " else rf'\\"(?!{cell_end}|"(?!{cell_end}))')
        lines = ((line_number, escaped_quote.sub('""', line)) for line_number, line in lines)
    if delimiter == "\t":
        return _iter_tsv_rows(lines, column_count, is_all_quoted=has_quoted_header)
    return _iter_csv_rows(lines, delimiter, file_name, is_padded=delimiter + " " in header_line)


def has_row_names(
    first_rows: Sequence[list[str]], column_count: int, file_name: str, *, has_quoted_header: bool, delimiter: str
) -> bool:
    """Return whether the rows start with a cell that has no header, as in the output of R's write.table.

    Args:
        first_rows: The first non-empty rows below the header.
        column_count: The number of cells in the header.
        file_name: The file's name, for the error message.
        has_quoted_header: Whether the header starts with a quotation mark.
        delimiter: The character between cells.

    Raises:
        InputError: If the extra cell could be either a row name or the result of a trailing tab.
    """
    if not first_rows or any(len(cells) != column_count + 1 for cells in first_rows):
        return False
    first_cells = [cells[0] for cells in first_rows]
    if len(set(first_cells)) < len(first_cells):
        return False
    is_last_cell_used = any(cells[-1].strip() for cells in first_rows)
    is_numbered = all(map(str.isdecimal, first_cells))
    if has_quoted_header:
        return is_last_cell_used or is_numbered
    if delimiter != "\t" or not is_numbered or len(first_rows) == 1:
        return False
    if not is_last_cell_used and first_cells[0] == "1":
        raise InputError(
            f"{file_name}: each row has {column_count + 1} cells, but the header has {column_count} cells. "
            "Either the first column has R's row names, or the lines end in a tab. "
            "Name the first column, or remove the trailing tabs."
        )
    return is_last_cell_used


def _iter_csv_rows(lines: NumberedLines, delimiter: str, file_name: str, *, is_padded: bool) -> NumberedRows:
    """Yield rows with strict quoting. If `is_padded` is true, spaces after the delimiter are dropped."""
    for line_number, line in lines:
        # A quoted cell may contain line breaks, in which case the CSV reader consumes further items of `lines`.
        record_lines = itertools.chain([line], (next_line for _, next_line in lines))
        try:
            reader = csv.reader(record_lines, delimiter=delimiter, strict=True, skipinitialspace=is_padded)
            yield line_number, next(reader)
        except csv.Error as error:
            raise InputError(
                f"{file_name}, line {line_number}: invalid quoting ({error}). "
                "Enclose each cell that contains a quotation mark in quotation marks, and double the inner marks, "
                'as in "say ""hi"" now".'
            ) from error


def _iter_tsv_rows(lines: NumberedLines, column_count: int, *, is_all_quoted: bool) -> NumberedRows:
    """Yield the rows of a TSV file, or of a file with a single column.

    Corpus tools write these files without quoting, so that `"` is a word, while spreadsheets quote the cells that
    need it. Quotation marks are therefore removed only from a well-formed cell that a writer would have quoted.
    """
    lookahead: deque[tuple[int, str]] = deque()
    while True:
        numbered_line = lookahead.popleft() if lookahead else next(lines, None)
        if numbered_line is None:
            return
        line_number, line = numbered_line
        cells = line.rstrip("\n").split("\t")
        if _has_unclosed_quote(cells, column_count):
            lookahead.extend(itertools.islice(lines, _MAX_LOOKAHEAD_LINES - len(lookahead)))
            quoted_row = _parse_quoted_row(line, lookahead, column_count, is_all_quoted=is_all_quoted)
            if quoted_row is not None:
                yield line_number, quoted_row
                continue
        yield line_number, [_unquote_cell(cell, is_all_quoted) if cell.endswith('"') else cell for cell in cells]


def _has_unclosed_quote(cells: list[str], column_count: int) -> bool:
    """Return whether one of `cells` may be the start of a quoted cell that contains a tab or a line break."""
    # A cell that is only a quotation mark is a word, unless the row has more than `column_count` cells. The mark may
    # then open a quoted cell whose text starts with a tab, which `format_csv` adds to escape text.
    has_extra_cells = len(cells) > column_count
    return any(cell.startswith('"') and (cell != '"' or has_extra_cells) and cell.count('"') % 2 for cell in cells)


def _parse_quoted_row(
    line: str, lookahead: deque[tuple[int, str]], column_count: int, *, is_all_quoted: bool
) -> list[str] | None:
    """Parse the TSV row that starts at `line` with strict quoting, and remove its further lines from `lookahead`.

    Returns None and leaves `lookahead` unchanged if the quotation marks are more probably words.
    """
    reader = csv.reader(itertools.chain([line], (text for _, text in lookahead)), delimiter="\t", strict=True)
    try:
        cells = next(reader)
    except csv.Error:
        return None
    has_row_name = is_all_quoted and len(cells) == column_count + 1
    if len(cells) != column_count and not has_row_name:
        return None
    continuation_lines = [text for _, text in itertools.islice(lookahead, reader.line_num - 1)]
    is_each_line_a_row = all(text.count("\t") == column_count - 1 for text in (line, *continuation_lines))
    if is_each_line_a_row and column_count != 1 and not is_all_quoted:
        return None
    for _ in continuation_lines:
        lookahead.popleft()
    return cells


def _unquote_cell(cell: str, is_all_quoted: bool) -> str:
    """Remove the enclosing quotation marks if the file quotes all text or the contents match `_REQUIRES_QUOTING`."""
    match = _QUOTED_CELL.fullmatch(cell)
    if match and (is_all_quoted or _REQUIRES_QUOTING.search(match[1])):
        return match[1].replace('""', '"')
    return "" if is_all_quoted and cell == '""' else cell
