"""Grouping and ordering the rows of a word table into texts. A table with an ambiguous structure is rejected."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ...formats.tables.headers import normalize_column_name
from ...formats.tables.numbers import MISSING_VALUE_MARKERS, parse_numbers
from ...store.errors import InputError, Remedy
from ...store.serialization import Array

# A table with more than MAX_SORTED_ROW_COUNT rows is rejected if its words are in alphabetical order. A shorter text
# can be in that order by chance.
MAX_SORTED_ROW_COUNT = 20

# The *_NAME_PATTERN constants classify a column by its normalised name.
_PARTICIPANT_NAME_PATTERN = re.compile(r"subj|particip|reader|worker")
_GROUP_NAME_PATTERN = re.compile(
    rf"{_PARTICIPANT_NAME_PATTERN.pattern}|item|trial|sent|story|text|passage|doc|cond|list|stim|block|cloze"
)
_POSITION_NAME_PATTERN = re.compile(
    r"zone|region|order|(?:(?:word|token|w|ia)[\W_]?)?(?:n|no|nr|num|number|id|index|pos|position)"
)
_MEASUREMENT_NAME_PATTERN = re.compile(r"(?<![a-z])rt|time|dur|len|freq|reward")

# _NUMBER_PATTERN, _INTEGER_PATTERN and _PHRASE_PATTERN classify a cell by its content. They use the regular expression
# syntax of polars.
_NUMBER_PATTERN = r"^[-+−]?[\d.,\s]*\d(?:[eE][-+]?\d+)?%?$"
_INTEGER_PATTERN = r"^\d+(?:\.0)?$"
_PHRASE_PATTERN = r"\pL\S*\s+\S*\pL"

_STRUCTURE_REMEDY = Remedy(
    python=(
        "Pass by=COLUMN if rows with equal values in that column form a text, context_column=COLUMN if each row has a "
        "separate context, or in_order=True to accept the row order."
    ),
    shell=(
        "Pass --by COLUMN if rows with equal values in that column form a text, --context-column COLUMN if each row "
        "has a separate context, or --in-order to accept the row order."
    ),
)
_ORDER_REMEDY = Remedy(
    python=(
        "Pass order=COLUMN to sort the rows, add a column to `by` to separate the texts, or pass in_order=True to "
        "accept the row order."
    ),
    shell=(
        "Pass --order COLUMN to sort the rows, another --by COLUMN to separate the texts, or --in-order to accept the "
        "row order."
    ),
)


class ReadingOrder(NamedTuple):
    """The order in which the rows of a word table are read.

    Attributes:
        row_indices: The table's row indices, sorted by text and by position within the text, shape (rows,).
        text_ids: The text of each of `row_indices`, shape (rows,).
    """

    row_indices: Array
    text_ids: Array


class _Ambiguity(NamedTuple):
    """Evidence in one column against the requested grouping or order. `description` follows the column's name."""

    description: str
    remedy: Remedy


def resolve_reading_order(
    table: pl.DataFrame,
    line_numbers: Sequence[int],
    source_name: str,
    *,
    word_column: str,
    group_columns: Sequence[str],
    order_column: str | None,
    in_order: bool,
) -> ReadingOrder:
    """Group the rows of a word table into texts, and sort the rows of each text.

    Args:
        table: A table with one word or phrase per row.
        line_numbers: The line number of each row in its file.
        source_name: The name of the table, for error messages.
        word_column: The column with the words.
        group_columns: Rows with equal values in these columns form a text. Without any, all rows do.
        order_column: The column with each word's position in its text, or None for the row order.
        in_order: Skip the heuristic checks of the grouping and the order.

    Raises:
        InputError: If a group or position value is invalid, or a heuristic check fails.
    """
    scalar_columns = pl.selectors.exclude(pl.selectors.nested(), pl.selectors.object())
    cells = table.select(scalar_columns.cast(pl.String).str.strip_chars().fill_null(""))
    text_ids = _assign_text_ids(cells, group_columns, line_numbers, source_name)
    if order_column:
        positions = _parse_positions(cells[order_column], line_numbers, source_name)
    else:
        positions = np.arange(len(table))
    row_indices = np.lexsort((positions, text_ids))
    cells = cells[row_indices]
    text_ids = text_ids[row_indices]
    # `continues_text[i]` is true if the sorted rows i and i + 1 belong to the same text.
    continues_text = np.diff(text_ids) == 0

    is_tied = continues_text & (np.diff(positions[row_indices]) == 0)
    if is_tied.any():
        tie_index = int(is_tied.argmax())
        first_line = line_numbers[row_indices[tie_index]]
        second_line = line_numbers[row_indices[tie_index + 1]]
        raise InputError(
            f"{source_name}: lines {first_line} and {second_line} have the same position "
            f"{positions[row_indices[tie_index]]:.15g} in the order column {order_column!r}, and belong to one text.",
            remedy=Remedy(python="Separate the texts with by=COLUMN.", shell="Separate the texts with --by COLUMN."),
        )

    if not in_order and continues_text.any():
        is_grouped = bool(group_columns)
        is_ordered = bool(order_column)
        if not is_grouped and not is_ordered:
            _reject_empty_rows(line_numbers, source_name)
        other_columns = [name for name in cells.columns if name not in (word_column, order_column, *group_columns)]
        for name in other_columns:
            ambiguity = _detect_ambiguity(cells[name], continues_text, is_grouped=is_grouped, is_ordered=is_ordered)
            if ambiguity:
                raise InputError(
                    f"{source_name}: the grouping of rows into texts is ambiguous. "
                    f"The column {name!r} {ambiguity.description}.",
                    remedy=ambiguity.remedy,
                )
        if not is_ordered:
            _reject_sorted_words(cells[word_column], source_name)
    return ReadingOrder(row_indices, text_ids)


def _assign_text_ids(
    cells: pl.DataFrame, group_columns: Sequence[str], line_numbers: Sequence[int], source_name: str
) -> Array:
    """Return one id for each distinct combination of values in `group_columns`, shape (rows,)."""
    if not group_columns:
        return np.zeros(len(cells), np.intp)
    for name in group_columns:
        blank_lines = [line_number for line_number, cell in zip(line_numbers, cells[name], strict=True) if not cell]
        if blank_lines:
            raise InputError(
                f"{source_name}: {len(blank_lines):,} cells of the column {name!r} are blank, the first on line "
                f"{blank_lines[0]}, so their rows belong to no text. Enter a value in every cell, including cells that "
                "were merged in a spreadsheet."
            )
    return cells.select(pl.struct(group_columns).rank("dense")).to_series().to_numpy().astype(np.intp)


def _parse_positions(cells: pl.Series, line_numbers: Sequence[int], source_name: str) -> Array:
    positions = np.array(parse_numbers(cells), float)
    is_invalid = ~np.isfinite(positions)
    if is_invalid.any():
        row_index = int(is_invalid.argmax())
        raise InputError(
            f"{source_name}, line {line_numbers[row_index]}: {cells.name!r} is {cells[row_index]!r}, but the order "
            "column must contain a number in every row. Correct the cell, or choose a different order column."
        )
    return positions


def _reject_empty_rows(line_numbers: Sequence[int], source_name: str) -> None:
    """Raise `InputError` if the line numbers have a gap, which is where the table reader skipped an empty row."""
    precedes_gap = np.diff(line_numbers) > 1
    if precedes_gap.any():
        line_number = line_numbers[int(precedes_gap.argmax())]
        raise InputError(
            f"{source_name}: an empty row follows line {line_number} and may mark the end of a text.",
            remedy=_STRUCTURE_REMEDY,
        )


def _reject_sorted_words(words: pl.Series, source_name: str) -> None:
    if len(words) > MAX_SORTED_ROW_COUNT and words.str.to_lowercase().is_sorted():
        raise InputError(
            f"{source_name}: the words are in alphabetical order, which is unlikely to be the reading order.",
            remedy=Remedy(
                python="Pass order=COLUMN to sort the rows, or in_order=True to accept the row order.",
                shell="Pass --order COLUMN to sort the rows, or --in-order to accept the row order.",
            ),
        )


def _detect_ambiguity(
    cells: pl.Series, continues_text: Array, *, is_grouped: bool, is_ordered: bool
) -> _Ambiguity | None:
    """Return the evidence in one column against the requested grouping or order, or None if there is none.

    Args:
        cells: The column's values as strings, in reading order.
        continues_text: Whether each pair of consecutive rows belongs to one text, shape (rows - 1,).
        is_grouped: Whether the caller specified group columns.
        is_ordered: Whether the caller specified an order column.
    """
    normalized_name = normalize_column_name(cells.name)
    if not is_ordered and _POSITION_NAME_PATTERN.fullmatch(normalized_name):
        differences = np.diff(np.array(parse_numbers(cells), float))[continues_text]
        if (differences < 0).any():
            return _Ambiguity("decreases within a text", _ORDER_REMEDY)

    is_change = (cells[1:] != cells[:-1]).to_numpy()[continues_text]
    if is_grouped and is_change.any() and _PARTICIPANT_NAME_PATTERN.search(normalized_name):
        remedy = Remedy(
            python=f"Add {cells.name!r} to `by`, or pass in_order=True to accept the row order.",
            shell=f"Add --by {cells.name}, or pass --in-order to accept the row order.",
        )
        return _Ambiguity("changes within a text", remedy)

    values = cells.filter(~cells.str.to_lowercase().is_in(MISSING_VALUE_MARKERS))
    is_numeric = values.str.contains(_NUMBER_PATTERN).all()
    if not is_numeric and values.str.contains(_PHRASE_PATTERN).any():
        # If `is_grouped`, report the column as possible contexts only if most cells are phrases and differ from the
        # previous row. A column that repeats the same sentence in every row of a text is accepted.
        has_mostly_phrases = values.str.contains(" ").sum() > len(values) / 2
        if not is_grouped or (is_change.mean() > 0.5 and has_mostly_phrases):
            return _Ambiguity("may contain contexts", _STRUCTURE_REMEDY)

    if not is_grouped and is_change.any() and (not is_numeric or _is_numeric_label_column(normalized_name, values)):
        return _Ambiguity("may identify texts or trials", _STRUCTURE_REMEDY)
    return None


def _is_numeric_label_column(normalized_name: str, values: pl.Series) -> bool:
    """Return whether a numeric column appears to hold labels, such as item numbers, instead of measurements."""
    if _MEASUREMENT_NAME_PATTERN.search(normalized_name):
        return False
    if _GROUP_NAME_PATTERN.search(normalized_name):
        return True
    return values.n_unique() <= len(values) / 2 and values.str.contains(_INTEGER_PATTERN).all()
