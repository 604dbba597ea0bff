"""Parse numbers in users' tables, where a comma or a point may be the decimal or the thousands separator."""

import contextlib
import math
import re
import unicodedata
from collections.abc import Iterable

# The lower-case spellings of a missing value.
MISSING_VALUE_MARKERS = {"", "na", "n/a", "#n/a", "nan", "null"}
# If `parse_numbers` returns None for a cell, callers build their error from a description of the cell followed by
# `AMBIGUOUS_NUMBER_MESSAGE`.
AMBIGUOUS_NUMBER_MESSAGE = (
    "has a separator that could mark decimals or thousands. "
    "Write all numbers with a decimal point and no thousands separator, as in -1234.5"
)

_THOUSANDS_SPACE = re.compile(r"(?<=\d) (?=\d{3}\b)")
# Maps each decimal separator (point or comma) to the pattern of an integer that uses the other character as its
# thousands separator.
_GROUPED_INTEGER_PATTERNS = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+"),
}


def parse_numbers(cells: Iterable[str]) -> list[float | None]:
    """Parse cells as numbers, and infer the decimal separator from those that are unambiguous.

    Args:
        cells: The cells of one column or table.

    Returns:
        For each cell, its number, or NaN if it is not a number, or None if it is ambiguous, as `1,234` is, and the
        other cells do not determine the decimal separator.
    """
    texts = list(map(_normalize_number_text, cells))
    candidates_by_cell = list(map(_parse_with_each_separator, texts))
    observed_separators: set[str] = set()
    for candidates in candidates_by_cell:
        if len(candidates) == 1:
            observed_separators.update(candidates)

    def select_number(text: str, candidates: dict[str, float]) -> float | None:
        if len(set(candidates.values())) < 2:
            return next(iter(candidates.values()), math.nan)
        # If `observed_separators` is empty, treat a point in `text` as the decimal separator, and a comma as ambiguous.
        separators = observed_separators or {"."} & set(text)
        return candidates[min(separators)] if len(separators) == 1 else None

    return list(map(select_number, texts, candidates_by_cell))


def _normalize_number_text(cell: str) -> str:
    """Apply NFKC, remove spaces between thousands, and replace the Unicode minus sign with the ASCII one."""
    text = unicodedata.normalize("NFKC", cell)
    return _THOUSANDS_SPACE.sub("", text).replace("−", "-").strip()


def _parse_with_each_separator(text: str) -> dict[str, float]:
    """Return the value of `text` under each decimal separator that makes it a valid number."""
    candidates = {}
    for separator, grouped_integer in _GROUPED_INTEGER_PATTERNS.items():
        integer_part, decimal_separator, fraction = text.partition(separator)
        if grouped_integer.fullmatch(integer_part):
            integer_part = re.sub("[.,]", "", integer_part)
        if not re.search("[.,]", integer_part + fraction):
            with contextlib.suppress(ValueError):
                candidates[separator] = float(f"{integer_part}.{fraction}" if decimal_separator else integer_part)
    return {separator: number for separator, number in candidates.items() if not math.isnan(number)}
