"""Reading a table of feature norms, which has one row per word, a class column, and one column per feature."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..formats.tables.headers import ColumnSpec, create_missing_column_error, normalize_column_name
from ..formats.tables.numbers import AMBIGUOUS_NUMBER_MESSAGE, MISSING_VALUE_MARKERS, parse_numbers
from ..formats.tables.reader import read_table
from ..formats.text_files import FilePath
from ..store.errors import InputError
from ..store.messages import format_count, format_truncated_list
from ..store.normalization import normalize_text
from .grammar import Grammar, normalize_class_name
from .lexicon import Lexicon
from .settings import NormsSettings

# Rows with a missing value are excluded if their fraction of all rows is at most MAX_INCOMPLETE_FRACTION.
MAX_INCOMPLETE_FRACTION = 0.05
_MAX_LISTED_FEATURES = 100


class _Row(NamedTuple):
    """One row of the table. `class_label` is the cell in the class column, and `word_class` the class it denotes."""

    line_number: int
    word: str
    class_label: str
    word_class: str
    cells: list[str]


def read_norms(path: FilePath, grammar: Grammar, settings: NormsSettings, encoding: str = "utf-8") -> Lexicon:
    """Read the words that belong to the grammar's classes, and scale each feature to [0, 1].

    Args:
        path: The local path of the table.
        grammar: The sentence templates.
        settings: The `norms.*` settings, which select the columns and map class labels to classes.
        encoding: The table's text encoding.

    Raises:
        InputError: If a column or a class is missing, or if a feature value is not a number.
    """
    file_name = str(path)
    header, all_rows = _read_rows(path, settings, encoding)
    _check_classes_present(file_name, all_rows, grammar, settings.class_column)
    class_rows = [row for row in all_rows if row.word_class in grammar.classes]
    # A word needs exactly one vector, so it is excluded if it is listed twice, is a marker, or is empty.
    word_counts = Counter([*(row.word for row in class_rows), *grammar.markers, ""])
    unique_rows = [row for row in class_rows if word_counts[row.word] == 1]
    if not unique_rows:
        raise InputError(
            f"{file_name}: every word is empty or listed more than once. List each word in exactly one row."
        )
    feature_indices = _select_feature_columns(file_name, header, unique_rows, settings)
    incomplete_lines = _find_incomplete_lines(unique_rows, feature_indices)
    rows = [row for row in unique_rows if row.line_number not in incomplete_lines]
    values = _parse_features(file_name, header, rows, feature_indices)
    values -= np.minimum(values.min(axis=0), 0)
    values /= np.where(values.any(axis=0), values.max(axis=0), 1)

    feature_list = format_truncated_list((header[index] for index in feature_indices), _MAX_LISTED_FEATURES)
    notes = [
        f"{file_name} has {len(rows):,} usable words on {len(feature_indices):,} features.",
        f"Features: {feature_list}.",
    ]
    exclusions_by_reason = {
        "whose class is in no template": [row.class_label for row in all_rows if row.word_class not in grammar.classes],
        "whose word is repeated, empty or a marker": [row.word for row in class_rows if word_counts[row.word] > 1],
        "with a missing value": [row.word for row in unique_rows if row.line_number in incomplete_lines],
    }
    for reason, excluded_values in exclusions_by_reason.items():
        if excluded_values:
            notes.append(
                f"Excluded {format_count(len(excluded_values), 'row')} {reason}: {_format_examples(excluded_values)}."
            )
    words = tuple(row.word for row in rows)
    classes = tuple(row.word_class for row in rows)
    return Lexicon(words, values.astype(np.float32), classes, notes=tuple(notes))


def _read_rows(path: FilePath, settings: NormsSettings, encoding: str) -> tuple[list[str], list[_Row]]:
    """Return the table's header and its normalised rows."""
    hint = (
        f"Change norms.word_column={settings.word_column} and norms.class_column={settings.class_column} "
        "to the names of the table's word and class columns."
    )
    table = read_table(path, ColumnSpec([settings.word_column, settings.class_column], hint=hint), encoding)
    word_index = table.header.index(settings.word_column)
    class_index = table.header.index(settings.class_column)
    class_by_label = {
        normalize_column_name(label): word_class for word_class, labels in settings.classes.items() for label in labels
    }
    rows = []
    for line_number, raw_cells in table.rows:
        cells = [normalize_text(cell) for cell in raw_cells]
        label = cells[class_index]
        word_class = class_by_label.get(normalize_column_name(label), normalize_class_name(label))
        rows.append(_Row(line_number, cells[word_index], label, word_class, cells))
    return table.header, rows


def _check_classes_present(file_name: str, rows: Sequence[_Row], grammar: Grammar, class_column: str) -> None:
    present_classes = {row.word_class for row in rows}
    for word_class in grammar.classes:
        if word_class not in present_classes:
            labels = _format_examples([row.class_label for row in rows]) or "no values"
            raise InputError(
                f"{file_name} has no word of class {word_class}. Column {class_column!r} contains {labels}. "
                f"Set norms.classes.{word_class}=VALUE,VALUE to the values that denote this class."
            )


def _format_examples(values: Sequence[str]) -> str:
    """Return the first distinct values, quoted and separated by commas."""
    return format_truncated_list(map(repr, dict.fromkeys(values)))


def _select_feature_columns(
    file_name: str, header: list[str], rows: Sequence[_Row], settings: NormsSettings
) -> list[int]:
    """Return the column indices of `norms.features` (default: all numeric columns), without `norms.exclude`."""
    if settings.features:
        indices = _resolve_columns(file_name, header, settings.features, "norms.features")
    else:
        # Unnamed columns are skipped, because pandas and R write row numbers to an unnamed column.
        indices = [index for index, name in enumerate(header) if name and _has_numbers(rows, index)]
    excluded_indices = {header.index(settings.word_column), header.index(settings.class_column)}
    excluded_indices.update(_resolve_columns(file_name, header, settings.exclude, "norms.exclude"))
    feature_indices = [index for index in indices if index not in excluded_indices]
    if not feature_indices:
        raise InputError(
            f"{file_name} has no numeric feature column with norms.features={list(settings.features)} and "
            f"norms.exclude={list(settings.exclude)}. Add a numeric column, or change those settings."
        )
    return feature_indices


def _has_numbers(rows: Sequence[_Row], column_index: int) -> bool:
    """Return whether a column has a finite number, or an ambiguous one, for which `parse_numbers` returns None."""
    values = parse_numbers(row.cells[column_index] for row in rows)
    return any(value is None or math.isfinite(value) for value in values)


def _resolve_columns(file_name: str, header: list[str], selectors: Sequence[str], setting_key: str) -> list[int]:
    """Return the sorted indices of the columns that `selectors` name, each a column name or a range `first..last`."""
    index_by_key = {normalize_column_name(name): index for index, name in enumerate(header)}
    indices: set[int] = set()
    for selector in selectors:
        names = [selector] if normalize_column_name(selector) in index_by_key else selector.split("..", 1)
        missing_names = [name for name in names if normalize_column_name(name) not in index_by_key]
        if missing_names:
            hint = f"Change {setting_key}={','.join(selectors)} so that it names only columns of the table."
            raise create_missing_column_error(file_name, missing_names, header, hint)
        endpoints = [index_by_key[normalize_column_name(name)] for name in names]
        indices.update(range(min(endpoints), max(endpoints) + 1))
    return sorted(indices)


def _find_incomplete_lines(rows: Sequence[_Row], feature_indices: Sequence[int]) -> set[int]:
    """Return the line numbers of the rows to exclude because they lack a feature value."""
    line_numbers = set()
    for row in rows:
        if any(row.cells[index].lower() in MISSING_VALUE_MARKERS for index in feature_indices):
            line_numbers.add(row.line_number)
    # If the fraction of incomplete rows exceeds MAX_INCOMPLETE_FRACTION, a whole column is probably unusable. No row is
    # then excluded, so that `_parse_features` raises an error that names the column.
    return set() if len(line_numbers) > MAX_INCOMPLETE_FRACTION * len(rows) else line_numbers


def _parse_features(
    file_name: str, header: list[str], rows: Sequence[_Row], feature_indices: Sequence[int]
) -> np.ndarray:
    """Return the feature values, of shape (rows, features), or raise InputError for the first invalid cell."""
    cell_locations = [(row, index) for row in rows for index in feature_indices]
    values = parse_numbers(row.cells[index] for row, index in cell_locations)
    for (row, index), value in zip(cell_locations, values, strict=True):
        if value is not None and math.isfinite(value):
            continue
        column = header[index]
        if value is None:
            problem = AMBIGUOUS_NUMBER_MESSAGE
        else:
            problem = f"is not a finite number. Enter a value, or exclude the column by setting norms.exclude={column}"
        location = f"{file_name}, line {row.line_number}, column {column!r}"
        raise InputError(f"{location}: {row.cells[index][:40]!r} {problem}.")
    return np.array(values).reshape(len(rows), len(feature_indices))
