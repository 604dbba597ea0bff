"""Reader for reward tables, which assign a number to each word."""

import math

from ...store.errors import InputError, Remedy
from ...store.normalization import normalize_text
from ...store.progress import Reporter
from .headers import ColumnSpec, create_missing_column_error, normalize_column_name
from .numbers import AMBIGUOUS_NUMBER_MESSAGE, MISSING_VALUE_MARKERS, parse_numbers
from .reader import read_table

_COLUMN_REMEDY = Remedy(
    python='Select the reward column with column="NAME".', shell="Select the reward column with --column NAME."
)


def read_rewards(path: str, column: str, encoding: str, reporter: Reporter) -> list[tuple[str, float]]:
    """Return the (word, reward) pairs of a table in file order, without the rows whose reward is missing.

    Args:
        path: A CSV, TSV or Excel file with the column `word`.
        column: The name of the reward column, in any letter case.
        encoding: The text encoding of a CSV or TSV file.
        reporter: Receives a note with the number of missing rewards.

    Raises:
        InputError: If a column is missing, a reward is not a number, or a reward has no word.
    """
    table, _ = read_table(path, ColumnSpec(["word"]), encoding).to_data_frame()
    matching_names = [name for name in table.columns if normalize_column_name(name) == normalize_column_name(column)]
    if not matching_names:
        raise create_missing_column_error(path, [column], table.columns, _COLUMN_REMEDY)
    column_name = matching_names[0]
    words = map(normalize_text, table["word"])
    cells = table[column_name]

    rewards = []
    missing_count = 0
    for word, cell, reward in zip(words, cells, parse_numbers(cells), strict=True):
        if normalize_text(cell).lower() in MISSING_VALUE_MARKERS:
            missing_count += 1
        elif not word:
            raise InputError(
                f"{path}: the row with {column_name}={cell!r} has no word. Enter the word or remove the row."
            )
        elif reward is None:
            raise InputError(f"{path}: the {column_name} of {word!r} is {cell!r}, which {AMBIGUOUS_NUMBER_MESSAGE}.")
        elif math.isnan(reward):
            raise InputError(
                f"{path}: the {column_name} of {word!r} is {cell!r}, which is not a number. "
                "Write a number such as -1234.5, or remove the row."
            )
        else:
            rewards.append((word, reward))
    if missing_count:
        reporter.note(
            f"{path}: {missing_count:,} of {len(table):,} rows have no value in the column {column_name!r}, "
            "so their reward is 0."
        )
    return rewards
