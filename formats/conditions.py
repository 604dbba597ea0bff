"""Select documents by their metadata, with conditions such as `role!=Target_Child` and `age<30`."""

from __future__ import annotations

import contextlib
import functools
import json
import math
import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from ..store.errors import InputError, Remedy
from ..store.messages import format_truncated_list
from ..store.progress import Reporter
from .tables.headers import normalize_column_name
from .tables.numbers import MISSING_VALUE_MARKERS, parse_numbers

_ORDER_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_CONDITION = re.compile(r"(?P<key>[^<>=!]*[^<>=!\s])\s*(?P<operator>==?|!=|[<>]=?)\s*(?P<value>\S.*)", re.DOTALL)
_ISO_DATE = re.compile(r"\d{4}-\d\d(?:-\d\d)?")
_LEADING_YEAR = re.compile(r"\d{4}(?=\D)")
_ZERO_FRACTION = re.compile(r"(?<=\d)\.0$")
# Matches a list, tuple or object literal in the syntax of JSON, Python or R. Group 1 captures its contents.
_COLLECTION_LITERAL = re.compile(r"""(?:[\[{]|c\(|\((?=["']))(.*)[\]})]""", re.DOTALL)
# Matches one item or one object key within the contents that `_COLLECTION_LITERAL` captures.
_COLLECTION_ITEM = re.compile(
    r"""(?:(?P<json>"(?:[^"\\]|\\.)*")|'(?P<python>(?:[^'\\]|\\.)*)')(?P<key>\s*:)?"""
    r"""|(?P<unquoted>[^\s,:\[\]{}()][^,\[\]{}]*)"""
)
_NUMBER_CACHE_SIZE = 1 << 14
_MAX_KEYS_IN_MESSAGE = 50


@functools.lru_cache(_NUMBER_CACHE_SIZE)
def parse_metadata_number(key: str, value: str | None) -> float:
    """Convert a document's metadata value to a number.

    Args:
        key: The metadata key, for the error message.
        value: The value as text, or None if the document has none.

    Returns:
        The number, or the year of a date or a name that starts with one, or NaN for a missing value.

    Raises:
        InputError: If `value` is not a number and does not start with a year.
    """
    if value is None or value.lower() in MISSING_VALUE_MARKERS:
        return math.nan
    [number] = parse_numbers([value])
    if number is not None and not math.isnan(number):
        return number
    if year_match := _LEADING_YEAR.match(value):
        return float(year_match[0])
    raise InputError(
        f"A document has {key}={value!r}, which is not a number and does not start with a year. "
        f"Use a metadata key with numeric values instead of {key!r}."
    )


def _normalize_value(value: str) -> str:
    """Return the form in which two values are compared for equality."""
    # Remove a trailing ".0", because pandas writes 1990 as 1990.0 in a column that has missing values.
    return _ZERO_FRACTION.sub("", normalize_column_name(value))


def _split_collection_literal(value: str) -> list[str]:
    """Return `value`, followed by its items at any depth if it is a collection serialised into a table cell."""
    texts = [value]
    collection_match = _COLLECTION_LITERAL.fullmatch(value)
    contents = collection_match[1] if collection_match else ""
    for item in _COLLECTION_ITEM.finditer(contents):
        if item["key"]:
            continue
        if item["json"]:
            texts.append(item["json"][1:-1])
            with contextlib.suppress(ValueError):
                texts.append(json.loads(item["json"]))
        else:
            texts.append(item["unquoted"] or re.sub(r"\\(['\\])", r"\1", item["python"]))
    return [text.strip() for text in texts]


@dataclass(frozen=True)
class Condition:
    """A comparison of one metadata key with a value.

    Attributes:
        key: The metadata key, normalised by `normalize_column_name`.
        operator: One of `=`, `!=`, `<`, `<=`, `>` and `>=`.
        value: The right operand as text. For `=` and `!=`, letter case is ignored and `*` matches any characters.
        is_literal: Whether `=` and `!=` instead compare `value` exactly, with no wildcard and no normalisation.
    """

    key: str
    operator: str
    value: str
    is_literal: bool = False

    @classmethod
    def parse(cls, text: str) -> Condition:
        """Parse a condition as the user writes it.

        Args:
            text: A key, an operator and a value, such as `year>=1946`. `==` is accepted for `=`.

        Returns:
            The condition.

        Raises:
            InputError: If `text` has another form, or an order operator's value is neither a number nor a date.
        """
        match = _CONDITION.fullmatch(text.strip())
        if not match:
            raise InputError(
                f"{text!r} is not a valid condition. Use a form such as child=Anne, role!=Target_Child or age<30.",
                remedy=Remedy(
                    python="To test several values of a key, write one condition for each value.",
                    shell=(
                        "To test several values of a key, write one condition for each value. "
                        "Quote a condition that contains <, > or !."
                    ),
                ),
            )
        condition = cls(normalize_column_name(match["key"]), match["operator"].replace("==", "="), match["value"])
        has_ordered_value = _ISO_DATE.fullmatch(condition.value) or math.isfinite(condition.numeric_value)
        if condition.operator in _ORDER_OPERATORS and not has_ordered_value:
            raise InputError(
                f"{text}: the operator {condition.operator} needs a number, or a date such as 1990-12-31. "
                f"Replace {condition.value!r} with a number or a date. Ages are numbers of months."
            )
        return condition

    def __str__(self) -> str:
        return f"{self.key}{self.operator}{self.value}"

    @functools.cached_property
    def numeric_value(self) -> float:
        """`value` as a number, or NaN if it is not one."""
        [number] = parse_numbers([self.value])
        return math.nan if number is None else number

    @functools.cached_property
    def pattern(self) -> str:
        """The normalised `value` as an `fnmatch` pattern."""
        # Escape `[` and `?`, which occur in titles, so that `*` is the only wildcard in the pattern.
        return re.sub(r"[\[?]", r"[\g<0>]", _normalize_value(self.value))

    def is_match(self, values: Sequence[str | None]) -> bool:
        """Compare a document's values with `value`. The caller negates the result for `!=`.

        Args:
            values: The document's values for `key`. None marks an unknown value, which matches only for `!=`,
                because it may be the value to exclude.

        Returns:
            For `=` and `!=`, whether any of `values` equals `value`. For an order operator, whether `values` is not
            empty and all of them satisfy the comparison.
        """
        if self.operator in _ORDER_OPERATORS:
            return bool(values) and all(value is not None and self._is_in_range(value) for value in values)
        if self.operator == "!=" and None in values:
            return True
        if self.is_literal:
            return self.value in values
        known_values = [value for value in values if value is not None]
        texts = [text for value in known_values for text in _split_collection_literal(value)]
        if len(known_values) > 1:
            texts.append(", ".join(known_values))
        return any(fnmatchcase(_normalize_value(text), self.pattern) for text in texts)

    def _is_in_range(self, document_value: str) -> bool:
        """Apply the order operator to numbers, or to ISO dates at the precision of `value`."""
        compare = _ORDER_OPERATORS[self.operator]
        if not math.isnan(self.numeric_value):
            return bool(compare(parse_metadata_number(self.key, document_value), self.numeric_value))
        if document_value.lower() in MISSING_VALUE_MARKERS:
            return False
        date = document_value[: len(self.value)]
        if not _ISO_DATE.fullmatch(date) or len(date) < len(self.value):
            raise InputError(
                f"{self}: a document has {self.key}={document_value!r}, which does not have the date format of "
                f"{self.value}. Write the condition's value in the same format as the documents' values."
            )
        return bool(compare(date, self.value))


class ConditionSet:
    """A conjunction of conditions, in which the `=` conditions on the same key are alternatives.

    Args:
        conditions: One condition as text, or several as text or `Condition` objects.

    Attributes:
        conditions: The parsed conditions, in their original order.
        keys: The distinct metadata keys of the conditions.
        matched_conditions: The text of each condition that has matched at least one tested document.
        unknown_keys: The keys for which at least one tested document had an unknown value.
    """

    def __init__(self, conditions: str | Sequence[str | Condition]) -> None:
        if isinstance(conditions, str):
            conditions = [conditions]
        self.conditions = [item if isinstance(item, Condition) else Condition.parse(item) for item in conditions]
        self.keys = list(dict.fromkeys(condition.key for condition in self.conditions))
        self.matched_conditions: set[str] = set()
        self.unknown_keys: set[str] = set()
        clauses: dict[str | Condition, list[Condition]] = {}
        for condition in self.conditions:
            clause_key = condition.key if condition.operator == "=" else condition
            clauses.setdefault(clause_key, []).append(condition)
        # A document must satisfy at least one condition of every clause.
        self._clauses = list(clauses.values())

    def __str__(self) -> str:
        clause_texts = [" or ".join(map(str, clause)) for clause in self._clauses]
        if len(clause_texts) > 1:
            clause_texts = [f"({text})" if " or " in text else text for text in clause_texts]
        return " and ".join(clause_texts)

    def is_satisfied_by(self, values: Mapping[str, Sequence[str | None]]) -> bool:
        """Return whether a document satisfies the conditions, and update `matched_conditions` and `unknown_keys`.

        Args:
            values: The document's values for each key, in the form that `Condition.is_match` takes.
        """
        matches = {condition for condition in self.conditions if condition.is_match(values.get(condition.key, ()))}
        self.unknown_keys.update(key for key in self.keys if None in values.get(key, ()))
        self.matched_conditions.update(map(str, matches))

        def is_condition_met(condition: Condition) -> bool:
            return (condition in matches) != (condition.operator == "!=")

        return all(any(map(is_condition_met, clause)) for clause in self._clauses)

    def list_unmatched(self) -> list[Condition]:
        """Return the `=` and `!=` conditions whose value occurred in no tested document."""
        return [
            condition
            for condition in self.conditions
            if condition.operator not in _ORDER_OPERATORS and str(condition) not in self.matched_conditions
        ]

    def report_problems(self, reporter: Reporter) -> None:
        """Report the values that matched no document, which may be mistyped, and the keys with unknown values.

        Args:
            reporter: Receives one note for each such value or key.
        """
        for condition in self.list_unmatched():
            reporter.note(
                f"{condition}: no document's {condition.key} is {condition.value!r}. Check the value's spelling."
            )
        for key in sorted(self.unknown_keys):
            reporter.note(
                f"Documents are excluded if their value for the metadata key {key!r} is unknown, "
                "or was too large for the run to store. "
                "Conditions in ingest.where test values of any size."
            )


def require_metadata_keys(required_keys: Iterable[str], available_keys: Iterable[str]) -> None:
    """Check that the documents have the metadata keys that the user named.

    Args:
        required_keys: The keys in the user's conditions or grouping.
        available_keys: The keys that occur in at least one document.

    Raises:
        InputError: If one of `required_keys` is not available.
    """
    sorted_keys = sorted(available_keys)
    for key in required_keys:
        if key not in sorted_keys:
            key_list = format_truncated_list(sorted_keys, _MAX_KEYS_IN_MESSAGE)
            raise InputError(f"No document has the metadata key {key!r}. The available keys are: {key_list or 'none'}.")
