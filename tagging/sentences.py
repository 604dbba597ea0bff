"""Sentence segmentation of a stream of token tables, as `token_streams` yields them."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from ..store.serialization import Array
from ..store.word_types import is_sentence_terminator

# Text without sentence-final punctuation is split after every MAX_SENTENCE_TOKENS tokens.
MAX_SENTENCE_TOKENS = 500

_CLOSING_PUNCTUATION_PATTERN = r"^[\p{Pe}\p{Pf}]$"
_STRAIGHT_QUOTES = ['"', "'"]


def compute_token_offsets(is_start: Array) -> Array:
    """Return the 0-based index of each token within its sentence.

    Args:
        is_start: Shape (tokens,), bool. True for the first token of each sentence.
    """
    indices = np.arange(len(is_start))
    offsets: Array = indices - np.maximum.accumulate(indices * is_start)
    return offsets


def split_long_sentences(is_start: Array) -> Array:
    """Return a copy of a mask of sentence starts, with a new start after every `MAX_SENTENCE_TOKENS` tokens.

    Args:
        is_start: Shape (tokens,), bool. True for the first token of each sentence.
    """
    is_split_start: Array = compute_token_offsets(is_start) % MAX_SENTENCE_TOKENS == 0
    return is_split_start


def find_sentence_starts(table: pl.DataFrame) -> Array:
    """Return a boolean mask of the tokens that start a sentence.

    A sentence starts after a sequence boundary. In raw text it also starts after sentence-final punctuation and any
    closing quotes or brackets that follow it.

    Args:
        table: A token table. Its first row always starts a sentence.
    """
    words = table["word"]
    indices = np.arange(len(table))
    is_terminator = is_sentence_terminator(words)
    is_attached = ~np.roll(table["has_space_after"].to_numpy(), 1)
    is_closing_quote = words.is_in(_STRAIGHT_QUOTES).to_numpy() & is_attached
    is_closing = words.str.contains(_CLOSING_PUNCTUATION_PATTERN).to_numpy() | is_closing_quote
    last_non_closing_indices = np.maximum.accumulate(indices * ~is_closing)
    follows_terminator = np.roll(is_terminator[last_non_closing_indices], 1)

    is_pretokenized = table["tokenised"].fill_null(False).to_numpy()
    is_start = follows_terminator & ~(is_terminator | is_closing | is_pretokenized)
    is_start |= table["starts_sequence"].to_numpy() | (indices == 0)
    return split_long_sentences(is_start)


def iter_sentence_aligned_tables(tables: Iterable[pl.DataFrame]) -> Iterator[tuple[pl.DataFrame, Array]]:
    """Repartition a stream of token tables so that no sentence spans two tables.

    Args:
        tables: Non-empty token tables.

    Yields:
        Each new table, with its mask from `find_sentence_starts`.
    """
    pending_rows = None
    for table in tables:
        pending_rows = table if pending_rows is None else pl.concat([pending_rows, table])
        is_start = find_sentence_starts(pending_rows)
        # The last sentence stays in `pending_rows`, because it may continue in the next table.
        last_start = int(np.flatnonzero(is_start)[-1])
        if last_start:
            yield pending_rows[:last_start], is_start[:last_start]
        pending_rows = pending_rows[last_start:]
    if pending_rows is not None:
        yield pending_rows, find_sentence_starts(pending_rows)


def add_sentence_numbers(tables: Iterable[pl.DataFrame], *, by_line: bool) -> Iterator[pl.DataFrame]:
    """Yield the same rows with the column `sentence`, which starts at 1 in each source file.

    In a file that is already divided into sentences, it equals `document`, which is the file's sentence number.

    Args:
        tables: Non-empty token tables.
        by_line: Whether only a sequence boundary starts a sentence, as is the case for `ingest.boundary="line"`.
    """
    segmented_tables: Iterable[tuple[pl.DataFrame, Array]]
    if by_line:
        segmented_tables = ((table, table["starts_sequence"].to_numpy()) for table in tables)
    else:
        segmented_tables = iter_sentence_aligned_tables(tables)
    previous_source = None
    previous_number = 0
    for table, is_start in segmented_tables:
        sources = table["source"]
        starts_source = sources.ne_missing(sources.shift(fill_value=previous_source)).to_numpy()
        sentence_numbers = previous_number + np.cumsum(is_start | starts_source)
        sentence_numbers -= np.maximum.accumulate((sentence_numbers - 1) * starts_source)
        previous_source = sources[-1]
        previous_number = int(sentence_numbers[-1])
        yield table.with_columns(sentence=pl.when("tokenised").then("document").otherwise(pl.Series(sentence_numbers)))
