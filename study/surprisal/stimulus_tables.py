"""Reading and tokenising stimulus tables, and joining scores back onto them."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ...formats.tables.headers import ColumnSpec, create_missing_column_error
from ...formats.tables.reader import read_table
from ...store.errors import InputError
from ...store.messages import format_count
from ...store.progress import Reporter
from ...store.run import Run
from ...store.serialization import Array
from .reading_order import resolve_reading_order
from .token_scores import report_missing_scores, tokenize_texts

type Stimuli = pl.DataFrame | str | os.PathLike[str]

# Matches the end of a cloze prompt: two or more underscores and all text after them, or a final ellipsis.
_CLOZE_BLANK_PATTERN = re.compile(r"_{2,}.*|(?:\.{3}|…)\s*\Z", re.DOTALL)


class StimulusTable(NamedTuple):
    """A user's table of stimuli.

    Attributes:
        data: The table with all of its columns.
        line_numbers: The line number of each row in its file, or its row number for an in-memory table, from 1.
        source_name: The path of the file, or "The table", for messages.
    """

    data: pl.DataFrame
    line_numbers: Sequence[int]
    source_name: str

    def get_strings(self, column: str) -> pl.Series:
        """Return a column as strings, with "" for null.

        Args:
            column: The name of the column.
        """
        return self.data[column].cast(pl.String).fill_null("")


class TokenizedRows(NamedTuple):
    """The tokens of a table with one word or phrase per row, in reading order.

    Attributes:
        tokens: The columns of `tokenize_texts`. `segment` is the index of the token's table row.
        text_ids: The text of each token, shape (tokens,).
        is_target: False for the tokens that serve only as context, shape (tokens,).
        description: How the rows were interpreted, for a note to the user.
    """

    tokens: pl.DataFrame
    text_ids: Array
    is_target: Array
    description: str


def read_stimulus_table(stimuli: Stimuli, column_spec: ColumnSpec, encoding: str) -> StimulusTable:
    """Read a stimulus file, or wrap an in-memory table.

    Args:
        stimuli: A polars table, or the path of a CSV, TSV or Excel file.
        column_spec: The required columns.
        encoding: The text encoding of a CSV or TSV file.

    Raises:
        InputError: If a required column is missing.
    """
    if isinstance(stimuli, pl.DataFrame):
        missing_columns = [name for name in column_spec.required if name not in stimuli.columns]
        if missing_columns:
            raise create_missing_column_error("The table", missing_columns, stimuli.columns)
        return StimulusTable(stimuli, range(1, len(stimuli) + 1), "The table")
    data, line_numbers = read_table(stimuli, column_spec, encoding).to_data_frame()
    return StimulusTable(data, line_numbers, os.fspath(stimuli))


def tokenize_trials(
    run: Run, table: StimulusTable, *, word_column: str, context_column: str, is_tokenized: bool
) -> TokenizedRows:
    """Tokenise a table in which each row is a separate text: a context followed by a target.

    Args:
        run: A trained run.
        table: The stimuli.
        word_column: The column with the targets.
        context_column: The column with the contexts. A cloze blank and any text after it are removed.
        is_tokenized: Split only at whitespace.

    Raises:
        InputError: If most contexts end in their target.
    """
    targets = table.get_strings(word_column)
    contexts = [_CLOZE_BLANK_PATTERN.sub("", cell) for cell in table.get_strings(context_column)]
    if sum(map(_has_target_suffix, contexts, targets, strict=True)) > len(contexts) / 2:
        raise InputError(
            f"{table.source_name}: most cells of the column {context_column!r} end in their row's target word, which "
            "would then be predicted from itself. Remove the target word from each context."
        )
    # Segment 2i is the context of row i, and segment 2i + 1 is its target.
    texts = []
    for context, target in zip(contexts, targets, strict=True):
        texts += [context, target]
    tokens = tokenize_texts(run, texts, table.source_name, is_tokenized=is_tokenized)
    segments = tokens["segment"].to_numpy()
    row_indices = segments // 2
    return TokenizedRows(
        tokens=tokens.with_columns(segment=row_indices),
        text_ids=row_indices,
        is_target=segments % 2 == 1,
        description=f"{format_count(len(contexts), 'text')}: each row's {word_column!r} after its {context_column!r}",
    )


def _has_target_suffix(context: str, target: str) -> bool:
    """Return whether `context` ends in the words of `target`, ignoring letter case and punctuation."""
    context_words = re.findall(r"\w+", context.casefold())
    target_words = re.findall(r"\w+", target.casefold())
    return bool(target_words) and context_words[-len(target_words) :] == target_words


def tokenize_word_rows(
    run: Run,
    table: StimulusTable,
    *,
    word_column: str,
    group_columns: Sequence[str],
    order_column: str | None,
    in_order: bool,
    is_tokenized: bool,
) -> TokenizedRows:
    """Tokenise a table in which consecutive rows form texts.

    Args:
        run: A trained run.
        table: The stimuli.
        word_column: The column with the words.
        group_columns: Rows with equal values in these columns form a text. Without any, all rows do.
        order_column: The column with each word's position in its text, or None for the row order.
        in_order: Skip the heuristic checks of the grouping and the order.
        is_tokenized: Split only at whitespace.
    """
    row_indices, text_ids = resolve_reading_order(
        table.data,
        table.line_numbers,
        table.source_name,
        word_column=word_column,
        group_columns=group_columns,
        order_column=order_column,
        in_order=in_order,
    )
    words = table.get_strings(word_column).gather(row_indices)
    tokens = tokenize_texts(run, words, table.source_name, is_tokenized=is_tokenized)
    segments = tokens["segment"].to_numpy()

    if group_columns:
        grouping = f"{format_count(len(set(text_ids)), 'text')}, one for each {' and '.join(map(repr, group_columns))}"
    else:
        grouping = f"one running text of {len(table.data):,} rows"
    ordering = f"the column {order_column!r}" if order_column else "its rows"
    return TokenizedRows(
        tokens=tokens.with_columns(segment=row_indices[segments]),
        text_ids=text_ids[segments],
        is_target=np.ones(len(tokens), bool),
        description=f"{grouping}, in the order of {ordering}",
    )


def join_scores(
    table: pl.DataFrame, scores: pl.DataFrame, token_scores: pl.DataFrame, reporter: Reporter
) -> pl.DataFrame:
    """Left-join scores onto a stimulus table, preserving its row order, and report the missing scores.

    Args:
        table: The user's table. If it has a column with the name of a score, the score gets the prefix `sr_`.
        scores: Any number of rows for each table row, whose index is in the column `segment`.
        token_scores: The result of `score_tokens` from which `scores` was derived.
        reporter: Receives the notes of `report_missing_scores`.
    """
    all_segments = pl.DataFrame({"segment": np.arange(len(table))})
    scores = all_segments.join(scores, on="segment", how="left", maintain_order="left_right")
    report_missing_scores(scores, token_scores, reporter)
    result = table[scores["segment"]]
    for column in scores.drop("segment"):
        name = column.name
        while name in result.columns:
            name = f"sr_{name}"
        result = result.with_columns(column.alias(name))
    return result
