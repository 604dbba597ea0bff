"""Identify the header of a table, and distinguish it from title lines and data rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ...store.errors import InputError, Remedy
from ...store.normalization import normalize_text

# The number of lines at the start of a file that are searched for the header.
HEADER_SEARCH_LINE_COUNT = 30
_MAX_NAME_LENGTH_IN_MESSAGE = 40


class MissingColumnError(InputError):
    """A table that lacks a required column."""


def normalize_column_name(name: str) -> str:
    """Return the form in which column names are compared, which ignores letter case and surrounding spaces.

    Args:
        name: A column name or a metadata key.
    """
    return normalize_text(name).casefold()


def create_missing_column_error(
    file_name: str,
    expected_columns: Sequence[str],
    actual_columns: Iterable[str],
    hint: str | Remedy = "",
    *,
    conjunction: str = "and",
) -> MissingColumnError:
    """Return an error that lists the expected and the actual columns of a table.

    Args:
        file_name: The name of the table.
        expected_columns: The columns that the caller needs.
        actual_columns: The columns that the table has.
        hint: The corrective action.
        conjunction: "and" if all of `expected_columns` are needed, or "or" if one is enough.
    """
    expected_names = f" {conjunction} ".join(map(repr, expected_columns))
    actual_names = ", ".join(repr(column[:_MAX_NAME_LENGTH_IN_MESSAGE]) for column in actual_columns) or "none"
    error = MissingColumnError(f"{file_name}: no column {expected_names}. The columns are: {actual_names}.")
    return _append_hint(error, hint)


def _append_hint(error: MissingColumnError, hint: str | Remedy) -> MissingColumnError:
    if isinstance(hint, Remedy):
        return MissingColumnError(error.message, remedy=hint)
    return MissingColumnError(f"{error.message} {hint}".strip())


@dataclass(frozen=True)
class ColumnSpec:
    """The columns that a table must have.

    Attributes:
        required: The table must have all of these columns.
        one_of: Unless this is empty, the table must have at least one of these columns.
        hint: The corrective action in the error about a missing column.
        allow_headerless_list: Whether the file may instead have one value on each line, and no header.
    """

    required: Sequence[str] = ()
    one_of: Sequence[str] = ()
    hint: str | Remedy = ""
    allow_headerless_list: bool = False

    def is_satisfied_by(self, cells: Sequence[str]) -> bool:
        """Return whether a row contains the specified column names.

        Args:
            cells: The cells of a candidate header.
        """
        names = set(map(normalize_column_name, cells))
        has_alternative = not self.one_of or not names.isdisjoint(map(normalize_column_name, self.one_of))
        return has_alternative and names.issuperset(map(normalize_column_name, self.required))

    def normalize_header(self, cells: Sequence[str], source_location: str) -> list[str]:
        """Return the column names, with the specified columns spelled as in `required` and `one_of`.

        Args:
            cells: The cells of the header.
            source_location: The file and line of the header, for the error message.

        Raises:
            InputError: If a specified column occurs twice.
        """
        spellings = {normalize_column_name(column): column for column in (*self.one_of, *self.required)}
        header = [spellings.get(normalize_column_name(cell), normalize_text(cell)) for cell in cells]
        for column in spellings.values():
            if header.count(column) > 1:
                raise InputError(f"{source_location}: two columns are named {column!r}. Rename one of them.")
        return header

    def is_header(self, rows: Sequence[Sequence[str]], row_index: int) -> bool:
        """Return whether a row is the header, which requires that the rows above it are titles or comments.

        Args:
            rows: The first rows of the file.
            row_index: The index of a row that contains the specified column names.
        """
        compact_rows = [_drop_empty_cells(row) for row in rows]
        preceding_rows = [row for row in compact_rows[:row_index] if row and not row[0].startswith("# ")]
        if not preceding_rows:
            return True
        cells = compact_rows[row_index]
        follows_blank_row = not compact_rows[row_index - 1]
        if len(cells) == 1:
            # In a single column, a title is recognised by its spaces and the blank row after it. The values in a list
            # of phrases also contain spaces, so such a list has no header if `allow_headerless_list` is set.
            has_phrases = any(" " in cell for row in compact_rows[row_index:] for cell in row)
            if self.allow_headerless_list and has_phrases:
                return False
            return follows_blank_row and all(" " in " ".join(row) for row in preceding_rows)
        next_row = next((row for row in rows[row_index + 1 :] if any(row)), cells)
        if cells[0].isdecimal() or len(next_row) == 1:
            return False
        max_title_cell_count = len(cells) - 1 if follows_blank_row else len(cells) // 2
        return all(len(row) <= max_title_cell_count or row[0].startswith("#") for row in preceding_rows)

    def create_error(
        self, file_name: str, rows: Sequence[Sequence[str]], rejected_index: int | None
    ) -> MissingColumnError:
        """Return the error for a file in which no header was found.

        Args:
            file_name: The file's name.
            rows: The first rows of the file. The error quotes the one that is most probably its header.
            rejected_index: The index of a row that has the specified columns but failed `is_header`, if any.
        """
        compact_rows = [_drop_empty_cells(row) for row in rows]
        first_row = next(filter(None, compact_rows), [])
        probable_header = next((row for row in compact_rows[:rejected_index] if len(row) > 1), first_row)
        actual_columns = [cell.strip('"') for cell in probable_header]
        header_hint = ""
        if rejected_index is not None:
            header_hint = f"If line {rejected_index + 1} is the header, delete the lines above it."
        if self.required:
            expected_columns = [*self.required, *self.one_of[:1]]
            error = create_missing_column_error(file_name, expected_columns, actual_columns, header_hint)
        else:
            error = create_missing_column_error(file_name, self.one_of, actual_columns, header_hint, conjunction="or")
        return _append_hint(error, self.hint)


def _drop_empty_cells(row: Sequence[str]) -> list[str]:
    """Return the non-blank cells of `row`, without surrounding spaces."""
    return [cell.strip() for cell in row if cell.strip()]
