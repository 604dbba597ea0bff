"""Reading of an annotation table as rows of text cells, from a file, a data frame or a mapping."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NoReturn

import polars as pl

from ..formats.tables.headers import ColumnSpec, normalize_column_name
from ..formats.tables.numbers import parse_numbers
from ..formats.tables.reader import read_table
from ..formats.text_files import FilePath
from ..store.errors import InputError, Remedy
from ..store.normalization import normalize_text
from .annotations import format_time

type AnnotationSource = FilePath | pl.DataFrame | Mapping[str, str]

# The time in an `entered` cell may be up to MAX_CLOCK_SKEW in the future, because the HTML report may have recorded it
# on a machine with a different clock.
MAX_CLOCK_SKEW = timedelta(minutes=10)

_REQUIRED_COLUMNS = ColumnSpec(
    ["tag"], ["word", "class"], "An annotation table needs the columns 'word' and 'tag', or 'class' and 'tag'."
)
_PARSED_COLUMNS = ("word", "sense", "class", "tag", "count", "examples", "words", "entered", "letter_case")
# A table is assumed to have one row per token if it has both columns of any set in _TOKEN_TABLE_COLUMNS, and no `count`
# column.
_TOKEN_TABLE_COLUMNS = (
    {"left", "right"},
    {"sense", "document"},
    {"sense", "confidence"},
    {"class", "confidence"},
    {"source", "document"},
    {"source", "sentence"},
    {"document", "sentence"},
)
_NOTHING_IMPORTED = "No annotation was imported from this table."


@dataclass(frozen=True)
class AnnotationRow:
    """One row of an annotation table.

    Attributes:
        table_name: The name of the table in error messages.
        location: The line or row number in error messages, such as "line 3".
        cells: The text of each of `_PARSED_COLUMNS`. It is empty for a missing value or a missing column.
    """

    table_name: str
    location: str
    cells: dict[str, str]

    def reject_table(self, cause: str, remedy: str | Remedy) -> NoReturn:
        """Raise the `InputError` that rejects the table because of this row.

        Args:
            cause: A sentence that follows the location, and so starts in lowercase.
            remedy: The corrective action.
        """
        message = f"{self.table_name}, {self.location}: {cause} {_NOTHING_IMPORTED}"
        if isinstance(remedy, Remedy):
            raise InputError(message, remedy=remedy)
        raise InputError(f"{message} {remedy}")

    def format_annotation(self) -> str:
        """Return the subject and the tag of the row as they appear in notes."""
        subject = repr(self.cells["word"]) if self.cells["word"] else f"the class in {self.location}"
        return f"{subject} = {self.cells['tag']}"

    def parse_integer(self, column: str) -> int:
        """Parse a cell as a non-negative integer, or reject the table.

        Args:
            column: The name of the cell's column.
        """
        # Parse the cell as a float, because pandas writes the integer 1 as 1.0 in a column that has missing values.
        [number] = parse_numbers([self.cells[column]])
        if number is None or number < 0 or not number.is_integer():
            self.reject_table(
                f"{column}={self.cells[column][:40]!r} is invalid: it must be a non-negative integer.",
                f"Correct the {column!r} cell.",
            )
        return int(number)

    def has_different_count(self, expected_count: int) -> bool:
        """Return whether the `count` cell is non-empty and differs from a count. Thousands separators are ignored.

        Args:
            expected_count: The current token count of the row's sense or class.
        """
        cell = self.cells["count"]
        digits = "".join(filter(str.isdecimal, cell))
        return bool(cell) and digits != str(expected_count) and parse_numbers([cell]) != [expected_count]

    def parse_entry_time(self) -> str | None:
        """Return the time in the `entered` cell, or None if the cell is empty or the row's tag has been edited."""
        time_text, _, entered_tag = self.cells["entered"].partition(" ")
        if entered_tag != self.cells["tag"]:
            return None
        try:
            entry_time = datetime.fromisoformat(time_text).astimezone(UTC)
        except ValueError:
            self.reject_table(
                f"the 'entered' cell starts with {time_text[:40]!r}, which is not an ISO 8601 time.", "Clear that cell."
            )
        if entry_time > datetime.now(UTC) + MAX_CLOCK_SKEW:
            self.reject_table(
                f"the time {time_text} in the 'entered' cell is more than {MAX_CLOCK_SKEW.total_seconds() / 60:g} "
                "minutes in the future.",
                "Check the clocks of this machine and of the machine that recorded the time, or clear that cell.",
            )
        return format_time(entry_time)


def get_source_name(source: AnnotationSource) -> str:
    """Return the name of an annotation table in error messages.

    Args:
        source: A path, a data frame or a mapping.
    """
    return "The table" if isinstance(source, pl.DataFrame | Mapping) else str(source)


def get_modification_time(source: AnnotationSource) -> str:
    """Return the modification time of an annotation table, formatted by `format_time` and never in the future.

    Args:
        source: The table. A data frame, a mapping or a pipe has the current time.
    """
    modification_time = datetime.now(UTC)
    if not isinstance(source, pl.DataFrame | Mapping):
        path = Path(source).expanduser()
        if path.is_file():
            modification_time = min(modification_time, datetime.fromtimestamp(path.stat().st_mtime, UTC))
    return format_time(modification_time)


def iter_annotation_rows(source: AnnotationSource, encoding: str) -> Iterator[AnnotationRow]:
    """Yield the rows of an annotation table.

    Args:
        source: A path, a data frame, or a mapping from words to tags.
        encoding: The text encoding of a file.

    Raises:
        InputError: A required column is missing, or the table has one row per token.
    """
    table_name = get_source_name(source)
    if isinstance(source, Mapping):
        source = pl.DataFrame({"word": list(source), "tag": list(source.values())})
    numbered_rows: Iterator[tuple[int, list[str]]]
    if isinstance(source, pl.DataFrame):
        if not _REQUIRED_COLUMNS.is_satisfied_by(source.columns):
            raise _REQUIRED_COLUMNS.create_error(table_name, [source.columns], None)
        header = source.columns
        missing_marker = None
        location_prefix = "row"
        numbered_rows = enumerate(map(format_cells, source.iter_rows()), 1)
    else:
        table = read_table(source, _REQUIRED_COLUMNS, encoding)
        header = table.header
        missing_marker = table.missing_marker
        location_prefix = "line"
        numbered_rows = table.rows

    column_names = list(map(normalize_column_name, header))
    _reject_token_table(table_name, set(column_names))
    column_indices = {column: column_names.index(column) for column in _PARSED_COLUMNS if column in column_names}
    for row_number, row in numbered_rows:
        cells = dict.fromkeys(_PARSED_COLUMNS, "")
        cells |= {column: normalize_text(row[index]) for column, index in column_indices.items()}
        yield AnnotationRow(table_name, f"{location_prefix} {row_number}", _clear_missing_cells(cells, missing_marker))


def format_cells(row: Sequence[object]) -> list[str]:
    """Convert a row of a data frame to text cells.

    Args:
        row: The values. None becomes the empty string.
    """
    return ["" if value is None else str(value) for value in row]


def _clear_missing_cells(cells: dict[str, str], missing_marker: str | None) -> dict[str, str]:
    """Return `cells` with each `missing_marker`, such as R's NA, replaced by the empty string."""
    cleared_cells = {column: "" if cell == missing_marker else cell for column, cell in cells.items()}
    # Clear a `word` cell that equals `missing_marker` only in a row that annotates a class. In other rows, "NA" can be
    # a word of a case-sensitive corpus.
    is_class_row = bool(cells["class"]) and not cleared_cells["sense"]
    if not is_class_row:
        cleared_cells["word"] = cells["word"]
    return cleared_cells


def _reject_token_table(table_name: str, column_names: set[str]) -> None:
    """Reject the output of `srlex tag` or `srlex examples`, even if some of its columns were deleted."""
    for marker_columns in ({"token"}, *_TOKEN_TABLE_COLUMNS):
        # Accept a table that has a `count` column and no `token` column, because the output of `srlex senses` also has
        # the columns `sense` and `confidence`.
        if marker_columns <= column_names and ("count" not in column_names or "token" in marker_columns):
            raise InputError(
                f"{table_name} has a row for each token, as its column {max(marker_columns)!r} indicates. srlex "
                "cannot annotate a single token: each row would retag every token of its word or sense. "
                f"{_NOTHING_IMPORTED} To retag those words or senses, keep only their rows and the columns 'word', "
                "'sense' and 'tag'."
            )
