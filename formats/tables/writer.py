"""Format tables as CSV and TSV, so that spreadsheets, pandas and R read every word back as text."""

import polars as pl

# The suffixes of the file formats to which a result table can be exported.
TABLE_SUFFIXES = (".csv", ".tsv", ".parquet")

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# `_DIGIT` and `_NON_WORD` replace \d and \W, because the report's JavaScript uses the same patterns, and in JavaScript
# \d and \W recognise only ASCII digits and letters.
_DIGIT = r"\p{Nd}"
_NON_WORD = r"[^\p{L}\p{M}\p{Nd}_]"
# Matches an integer that a spreadsheet displays unchanged: at most 11 digits, with no sign and no leading zero.
PLAIN_INTEGER_PATTERN = r"^(?:0|[1-9][0-9]{0,10})$"
# Matches text that a spreadsheet converts to a formula, error, Boolean, number, date or time. Callers must apply
# `AUTO_CONVERTED_PATTERN` case-insensitively.
AUTO_CONVERTED_PATTERN = (
    r"^\s*[=+\-@#']|^(?:true|false)$"
    rf"|^(?:{_NON_WORD}|{_MONTH})*{_DIGIT}(?:{_NON_WORD}|{_DIGIT}|[et]|[ap]m?|{_MONTH})*$"
)
# Matches a cell that holds a number, a Boolean or a missing value, in a column of strings.
_NUMERIC_CELL_PATTERN = r"^(?:-?(?:0|[1-9]\d{0,10})(?:\.\d+)?(?:[eE][-+]?\d+)?|NA|NaN|TRUE|FALSE|)$"
# A TSV cell is quoted if it contains one of `_CHARACTERS_TO_QUOTE`. The list includes ' and #, because R's read.table
# parses them as a quotation mark and as the start of a comment.
_CHARACTERS_TO_QUOTE = list("\"'#\t\r\n")
_WORD_COLUMNS = ("word", "token", "first", "second", "path", "left", "right")


def flatten_list_columns(table: pl.DataFrame) -> pl.DataFrame:
    """Return a table in which each list is replaced by its items, joined with spaces.

    Args:
        table: A table with any number of list columns.
    """
    return table.with_columns(pl.selectors.list().cast(pl.List(pl.String)).list.join(" "))


def format_unquoted_rows(table: pl.DataFrame, *, separator: str = "\t") -> str:
    """Return the rows with no header and no quoting, for other tools' formats in which `"` is a word.

    Args:
        table: A table in which no cell contains `separator`.
        separator: The character between cells.
    """
    return table.write_csv(separator=separator, quote_style="never", include_header=False)


def format_tsv(table: pl.DataFrame, *, include_header: bool = True, decimals: int | None = None) -> str:
    """Return a table as TSV, in which only the cells that contain one of `_CHARACTERS_TO_QUOTE` are quoted.

    Args:
        table: The table. Its lists are joined with spaces.
        include_header: Whether the first line has the column names.
        decimals: The number of decimal places of floats, or None for full precision.
    """
    table = flatten_list_columns(table)
    table = table.with_columns(map(_quote_special_cells, table.select(pl.col(pl.String))))
    table.columns = _quote_special_cells(pl.Series(table.columns)).to_list()
    empty_cell = ""
    if table.width == 1:
        # Write an empty cell as "". Unquoted, it would be a blank line in a single column, which readers skip.
        empty_cell = '""'
        table = table.with_columns(pl.col(pl.String).replace("", None))
    return table.write_csv(
        separator="\t",
        quote_style="never",
        include_header=include_header,
        float_precision=decimals,
        null_value=empty_cell,
    )


def _quote_special_cells(cells: pl.Series) -> pl.Series:
    """Quote the cells that contain one of `_CHARACTERS_TO_QUOTE`, and double their quotation marks."""
    indices = cells.str.contains_any(_CHARACTERS_TO_QUOTE).arg_true()
    if indices.is_empty():
        return cells
    quoted_cells = '"' + cells.gather(indices).str.replace_all('"', '""', literal=True) + '"'
    return cells.clone().scatter(indices, quoted_cells)


def format_csv(table: pl.DataFrame, *, plain: bool = False, include_header: bool = True) -> str:
    """Return a table as CSV for spreadsheets, with all text quoted.

    The header starts with a byte-order mark, without which Excel does not decode UTF-8. Quoting does not stop a
    spreadsheet from converting `=sum` or `007`, so such a cell also gets a leading tab, which R's readr trims.

    Args:
        table: The table. Its lists are joined with spaces.
        plain: Whether to omit the byte-order mark and the leading tabs.
        include_header: Whether the first line has the column names.
    """
    table = flatten_list_columns(table)
    if not plain:
        text_columns = filter(_is_text_column, table.select(pl.col(pl.String)))
        table = table.with_columns(map(_escape_convertible_cells, text_columns))
        table.columns = _escape_convertible_cells(pl.Series(table.columns)).to_list()
    include_bom = include_header and not plain
    return table.write_csv(include_bom=include_bom, include_header=include_header, quote_style="non_numeric")


def _is_text_column(column: pl.Series) -> bool:
    # Detect numeric columns by their cells, because every column of a user's table is read as strings. `format_csv`
    # must not escape a numeric column, such as reading times.
    return column.name in _WORD_COLUMNS or not column.str.contains(_NUMERIC_CELL_PATTERN).all()


def _escape_convertible_cells(cells: pl.Series) -> pl.Series:
    """Prefix a tab to the cells that match `AUTO_CONVERTED_PATTERN` but not `PLAIN_INTEGER_PATTERN`."""
    is_convertible = cells.str.contains(f"(?i){AUTO_CONVERTED_PATTERN}") & ~cells.str.contains(PLAIN_INTEGER_PATTERN)
    return ("\t" + cells).zip_with(is_convertible, cells).alias(cells.name)
