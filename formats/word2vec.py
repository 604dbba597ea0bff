"""Writer for word2vec's text format."""

import polars as pl

from ..store.serialization import Array
from .tables.writer import format_unquoted_rows


def serialize_word2vec(words: list[str], vectors: Array) -> bytes:
    """Return the UTF-8 content of a word2vec text file.

    Args:
        words: The word of each vector. Spaces are replaced by underscores.
        vectors: Shape (words, dimensions).
    """
    table = pl.DataFrame(vectors, orient="row")
    table.insert_column(0, pl.Series("word", _replace_spaces(words)))
    lines = format_unquoted_rows(table, separator=" ")
    word_count, dimension_count = vectors.shape
    return f"{word_count} {dimension_count}\n{lines}".encode()


def _replace_spaces(words: list[str]) -> list[str]:
    """Replace spaces by underscores, and append underscores where that would make two words equal.

    A treebank word may contain a space, which is the field separator of this format.
    """
    used_keys = set(words)
    keys = []
    for word in words:
        key = word
        if " " in word:
            key = word.replace(" ", "_")
            while key in used_keys:
                key += "_"
            used_keys.add(key)
        keys.append(key)
    return keys
