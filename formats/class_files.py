"""The reader of class files, in which clustering tools assign a class to each word."""

import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import polars as pl

from ..store.errors import InputError
from ..store.normalization import normalize_text
from .tables.headers import ColumnSpec, MissingColumnError, normalize_column_name
from .tables.reader import is_workbook, read_table
from .text_files import MAX_RECORD_LENGTH, iter_bounded_lines, open_text

_BIT_STRING_PATTERN = re.compile("[01]+")
_FORMAT_HINT = (
    "A class file must be a table with the columns word and class, a `paths` file of Brown clustering "
    "(bit string, word, count), or a list with a word and its class on each line."
)


class _ClassEntry(NamedTuple):
    """The unparsed cells of one line. `count_text` is empty if the file has no counts."""

    line_number: int
    word: str
    label: str
    count_text: str = ""


def read_class_file(path: str | Path, encoding: str = "utf-8") -> pl.DataFrame:
    """Read a class file in any supported format.

    Args:
        path: A table with a header, a `paths` file of Brown clustering, or a list of words with their classes.
        encoding: The text encoding of the file.

    Returns:
        The string columns `word` and `class`, and `count`, which is 0 where the file has no count.

    Raises:
        InputError: The file is empty or malformed, or assigns two classes to one word.
    """
    try:
        table = read_table(path, ColumnSpec(["word"], ["class", "cluster"], _FORMAT_HINT), encoding)
    except MissingColumnError:
        if is_workbook(path):
            raise
        with open_text(path, encoding) as file:
            return _build_entry_table(_parse_headerless_lines(iter_bounded_lines(file, str(path)), path), path)
    column_names = [normalize_column_name(name) for name in table.header]
    word_index = column_names.index("word")
    label_index = column_names.index("class" if "class" in column_names else "cluster")
    count_index = column_names.index("count") if "count" in column_names else None
    entries = []
    for line_number, cells in table.rows:
        count_text = "" if count_index is None else cells[count_index]
        entries.append(_ClassEntry(line_number, cells[word_index], cells[label_index], count_text))
    return _build_entry_table(entries, path)


def _detect_delimiter(lines: list[str]) -> str:
    """Return the first of tab, comma and semicolon that occurs in most lines, or else a space."""
    for delimiter in "\t,;":
        if sum(delimiter in line for line in lines) > len(lines) / 2:
            return delimiter
    return " "


def _split_lines(lines: Iterator[str]) -> list[tuple[int, list[str]]]:
    """Return the line number and the cells of each non-empty line."""
    text_by_line_number = {number: line.strip() for number, line in enumerate(lines, 1) if line.strip()}
    texts = list(text_by_line_number.values())
    delimiter = _detect_delimiter(texts)
    # Parse `"` as a quote character only if the file appears to come from a spreadsheet or from R. Clustering tools
    # never quote cells, so in their files `"` is an ordinary word.
    is_quoted = delimiter in ",;" or all(text.startswith('"') for text in texts)
    quote_character = '"' if is_quoted else None
    csv.field_size_limit(MAX_RECORD_LENGTH)
    return [
        (line_number, next(csv.reader([text], delimiter=delimiter, quotechar=quote_character, skipinitialspace=True)))
        for line_number, text in text_by_line_number.items()
    ]


def _parse_headerless_lines(lines: Iterator[str], path: str | Path) -> Iterator[_ClassEntry]:
    """Parse lines that are all (bit string, word, count) or all (word, class)."""
    rows = _split_lines(lines)
    # Remove a space-delimited header line here, because `read_table` does not recognise such a header.
    if rows and [cell.casefold() for cell in rows[0][1]] in (["word", "class"], ["word", "cluster"]):
        del rows[0]
    is_paths_file = sum(len(cells) == 3 for _, cells in rows) > len(rows) / 2
    column_count = 3 if is_paths_file else 2
    for line_number, cells in rows:
        if len(cells) != column_count or (is_paths_file and not _BIT_STRING_PATTERN.fullmatch(cells[0].strip())):
            raise InputError(f"{path}, line {line_number}: cannot parse {' '.join(cells)[:60]!r}. {_FORMAT_HINT}")
    if is_paths_file:
        return (_ClassEntry(line_number, word, bits, count) for line_number, (bits, word, count) in rows)
    # Reject a file whose columns appear to be in the order (class, word). The columns cannot be swapped automatically,
    # because a line such as "1 noun" could also assign the class "noun" to the word "1".
    if len({cells[0] for _, cells in rows}) < len({cells[1] for _, cells in rows}):
        raise InputError(
            f"{path}: the first column has fewer distinct values ({len({cells[0] for _, cells in rows}):,}) than the "
            f"second column ({len({cells[1] for _, cells in rows}):,}), so it cannot be the word column. "
            "Add a header line with the column names class and word."
        )
    return (_ClassEntry(line_number, word, label) for line_number, (word, label) in rows)


def _build_entry_table(entries: Iterable[_ClassEntry], path: str | Path) -> pl.DataFrame:
    """Normalise and validate the entries, and return them as the table of `read_class_file`."""
    first_occurrences: dict[str, tuple[int, str]] = {}
    rows = []
    for entry in entries:
        word = normalize_text(entry.word)
        label = normalize_text(entry.label)
        location = f"{path}, line {entry.line_number}"
        if not (word and label):
            column_name = "class" if word else "word"
            raise InputError(f"{location}: the {column_name} cell is empty. Enter a value or remove the line.")
        first_line_number, first_label = first_occurrences.setdefault(entry.word, (entry.line_number, label))
        if first_label != label:
            raise InputError(
                f"{location}: the word {word!r} has the class {label!r}, but line {first_line_number} assigns it the "
                f"class {first_label!r}. Remove one of the two lines."
            )
        count = int(entry.count_text) if entry.count_text.strip().isdecimal() else 0
        rows.append((word, label, count))
    if not rows:
        raise InputError(f"{path} contains no words. {_FORMAT_HINT}")
    return pl.DataFrame(rows, {"word": pl.String, "class": pl.String, "count": pl.Int64}, orient="row")
