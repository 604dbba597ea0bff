"""`srlex predictability`: detect the layout of a stimulus file, and score its tokens."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from .. import study
from ..store import open_run
from ..store.errors import InputError
from .console import Console
from .options import Subparsers, add_command, add_encoding_option, add_gamma_option
from .output import add_table_output_options, check_output_option, output_table

if TYPE_CHECKING:
    import polars as pl

_PLAIN_TEXT_SUFFIXES = ("", ".txt", ".text", ".md")
_COLUMN_HINT = (
    "Specify the column of stimuli: --texts COLUMN if each row has a text, or --words COLUMN if each row has a word."
)
# _ROW_GROUPING_OPTIONS lists the argparse destinations of the options that combine the rows of a word table into texts.
_ROW_GROUPING_OPTIONS = ("by", "order", "in_order", "context_column")


def add_commands(subparsers: Subparsers) -> None:
    """Register `predictability`.

    Args:
        subparsers: The top-level group of commands.
    """
    parser = add_command(
        subparsers,
        "predictability",
        _handle_predictability,
        help_text="compute the surprisal of each token of a text or a stimulus table",
        description="Compute each token's surprisal in bits, as a word and as a class, with unigram and bigram "
        "baselines. The input is running text, a table with a text in each row, or a table with a word in each row, "
        "whose columns are copied to the result.",
    )
    parser.add_argument("file", metavar="FILE", help="A plain text file (.txt), or a CSV, TSV or Excel table.")
    layout_group = parser.add_mutually_exclusive_group()
    layout_group.add_argument(
        "--lines", action="store_true", help="Read FILE as plain text with a separate text on each line."
    )
    layout_group.add_argument(
        "--texts",
        metavar="COLUMN",
        help="The column that has a complete text in each row. A column named text is detected automatically.",
    )
    layout_group.add_argument(
        "--words",
        "--target",
        metavar="COLUMN",
        help="The column that has one word in each row. A column named word is detected automatically.",
    )
    row_group = parser.add_argument_group("options for a table with a word in each row")
    row_group.add_argument(
        "--by",
        action="append",
        default=[],
        metavar="COLUMN",
        help="Rows with the same value in this column form one text. Repeat the option for several columns. "
        "Default: the entire table is one text.",
    )
    row_group.add_argument(
        "--order",
        metavar="COLUMN",
        help="The column that has each word's position in its text. Default: the order of the rows.",
    )
    row_group.add_argument(
        "--in-order",
        action="store_true",
        help="Read the rows in file order, even if other columns indicate separate texts or a different order.",
    )
    row_group.add_argument(
        "--context-column", metavar="COLUMN", help="The column that has the text that precedes each row's word."
    )
    row_group.add_argument(
        "--no-punctuation",
        action="store_true",
        help="Exclude punctuation tokens from the sum for a row's word. They still serve as context.",
    )
    parser.add_argument("--context", type=int, metavar="N", help="Use at most N preceding tokens as context.")
    parser.add_argument(
        "--tokenised", action="store_true", help="Split the text only at whitespace, because it is already tokenised."
    )
    parser.add_argument(
        "--quick",
        action="store_true",
        help="Compute only the scores at each γ, without the combined surprisal, the classes or the baselines.",
    )
    add_gamma_option(parser, "every γ of the run")
    add_encoding_option(parser)
    add_table_output_options(parser)


def _handle_predictability(arguments: argparse.Namespace, console: Console) -> None:
    check_output_option(arguments, input_paths=[arguments.file])
    output_table(_score_stimuli(arguments, console), arguments)


def _score_stimuli(arguments: argparse.Namespace, console: Console) -> pl.DataFrame:
    """Call the function of `srlex.study` that matches the layout of the file."""
    run = open_run(arguments.run)
    path = arguments.file
    text_column = arguments.texts
    word_column = arguments.words
    scoring_options = {name: getattr(arguments, name) for name in ("gamma", "context", "tokenised", "quick")}
    scoring_options["reporter"] = console

    word_table_options = [name for name in (*_ROW_GROUPING_OPTIONS, "no_punctuation") if getattr(arguments, name)]
    if word_table_options:
        if text_column or arguments.lines:
            option = "--" + word_table_options[0].replace("_", "-")
            raise InputError(
                f"{option} applies only to a table with a word in each row, and cannot be combined with --texts or "
                f"--lines. Omit {option}."
            )
        word_column = word_column or "word"

    if not (text_column or word_column):
        text = _read_plain_text(path, arguments.encoding, has_text_per_line=arguments.lines)
        if text is not None:
            return study.score_text(run, text, lines=arguments.lines, name=path, **scoring_options)
        if _has_text_column(path, arguments.encoding):
            text_column = "text"
        else:
            word_column = "word"

    if not word_column:
        return study.score_texts(run, path, column=text_column, encoding=arguments.encoding, **scoring_options)
    grouping_options = {name: getattr(arguments, name) for name in _ROW_GROUPING_OPTIONS}
    return study.score_words(
        run,
        path,
        column=word_column,
        encoding=arguments.encoding,
        punctuation=not arguments.no_punctuation,
        **grouping_options,
        **scoring_options,
    )


def _read_plain_text(path: str, encoding: str, *, has_text_per_line: bool) -> str | None:
    """Return the content of a plain text file, or None if the file is a table. Any other format is an error."""
    from ..formats.format_detection import TABLE_FORMAT, detect_structured_format
    from ..formats.tables.reader import is_workbook
    from ..formats.text_files import HEAD_LENGTH, open_text

    suffix = Path(path).suffix.lower()
    file_format = TABLE_FORMAT
    if not is_workbook(path):
        with open_text(path, encoding) as file:
            head = file.read(HEAD_LENGTH)
            first_line = head.lstrip().partition("\n")[0]
            # A table with one column has no delimiters, so only its header distinguishes it from plain text.
            has_column_header = first_line.strip('" ').casefold() in ("text", "word")
            if has_text_per_line or not has_column_header:
                detected_format = detect_structured_format(suffix, head)
                if detected_format is None and (suffix in _PLAIN_TEXT_SUFFIXES or has_text_per_line):
                    return head + file.read()
                file_format = detected_format or TABLE_FORMAT
    if file_format != TABLE_FORMAT or has_text_per_line:
        raise InputError(
            f"{path} is {file_format.description}, not prose. Save its words as plain text, or in a column of a table."
        )
    return None


def _has_text_column(path: str, encoding: str) -> bool:
    """Return whether a table's stimuli are in the column `text` rather than `word`. An ambiguous table is an error."""
    from ..formats.tables.headers import ColumnSpec
    from ..formats.tables.reader import read_table

    table = read_table(path, ColumnSpec(one_of=["text", "word"], hint=_COLUMN_HINT), encoding)
    if "text" not in table.header:
        return False
    if "word" in table.header:
        raise InputError(f"{path} has both a column 'text' and a column 'word'. {_COLUMN_HINT}")
    text_index = table.header.index("text")
    word_counts = [len(cells[text_index].split()) for _, cells in table.rows]
    if len(word_counts) > 1 and max(word_counts) == 1:
        raise InputError(f"{path}: each cell of its column 'text' is a single word. {_COLUMN_HINT}")
    return True
