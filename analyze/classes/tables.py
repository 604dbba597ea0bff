"""The result tables of the classes stage."""

import numpy as np
import polars as pl

from ...store.serialization import Array
from .matrices import SparseMatrix, build_one_hot
from .neighbor_counts import NeighborCounts
from .sense_statistics import InducedClasses

# Each list of words in the class table has at most LISTED_WORD_COUNT entries.
LISTED_WORD_COUNT = 12
# The typical words of a class are selected among its TYPICAL_CANDIDATE_COUNT most frequent words, because a word with
# a single token can have a high typicality by chance.
TYPICAL_CANDIDATE_COUNT = 300


def build_word_table(types: pl.DataFrame, classes: InducedClasses) -> pl.DataFrame:
    """Return the table `classes`, with `word`, `class`, `count`, `confidence`, `typicality` and `path`.

    Args:
        types: The `word` and `count` of each word id. The result has the same rows.
        classes: The induced classes.
    """
    labels, confidence = classes.word_assignment
    return pl.DataFrame(
        {
            "word": types["word"],
            "class": pl.Series(labels, dtype=pl.Int32),
            "count": types["count"],
            "confidence": pl.Series(confidence, dtype=pl.Float32),
            "typicality": pl.Series(classes.typicality, dtype=pl.Float32),
            "path": pl.Series(classes.paths).gather(labels),
        }
    )


def build_sense_table(classes: InducedClasses, token_counts: Array, examples: pl.DataFrame) -> pl.DataFrame:
    """Return the table `senses`, with a row for each sense of each ambiguous word.

    Its columns are `word`, `sense`, `class`, `count`, `share` (of the word's tokens), `confidence` and `examples`.

    Args:
        classes: The induced classes.
        token_counts: The number of tokens of each sense id, shape (senses,).
        examples: The result of `ExampleSampler.format_cells`, in which the groups are sense ids.
    """
    senses = classes.senses
    sense_ids = senses.ambiguous_sense_ids
    word_token_counts = np.bincount(senses.word_ids, token_counts)
    table = pl.DataFrame(
        {
            "word": classes.sense_statistics.words[sense_ids],
            "sense": senses.sense_numbers[sense_ids],
            "class": pl.Series(classes.sense_assignment.labels[sense_ids], dtype=pl.Int32),
            "count": token_counts[sense_ids],
            "share": token_counts[sense_ids] / word_token_counts[senses.word_ids[sense_ids]],
            "confidence": pl.Series(classes.sense_assignment.confidence[sense_ids], dtype=pl.Float32),
            "group": pl.Series(sense_ids, dtype=examples["group"].dtype),
        }
    )
    return table.join(examples.select("group", "examples"), on="group", how="left", maintain_order="left").drop("group")


def _list_top_words(words: pl.Series, counts: SparseMatrix, class_count: int) -> pl.Series:
    """Return the words with the highest counts in each of the first `class_count` columns of `counts`."""
    counts_by_class = counts.T.tocsr()
    word_lists = []
    for label in range(class_count):
        class_row = counts_by_class[[label]]
        top_indices = np.lexsort((class_row.indices, -class_row.data))[:LISTED_WORD_COUNT]
        word_lists.append(words.gather(class_row.indices[top_indices]).to_list())
    return pl.Series(word_lists, dtype=pl.List(pl.String))


def build_class_table(word_table: pl.DataFrame, neighbor_counts: NeighborCounts) -> pl.DataFrame:
    """Return the table `classes_summary`, with a row for each class.

    Its columns are `class`, `path`, `types`, `tokens`, and the word lists `frequent`, `typical`, `words_after` and
    `words_before`.

    Args:
        word_table: The result of `build_word_table`.
        neighbor_counts: Each word's neighbours by class, each matrix of shape (words, classes + 2).
    """
    candidates = pl.col("word").head(TYPICAL_CANDIDATE_COUNT)
    typicality = pl.col("typicality").head(TYPICAL_CANDIDATE_COUNT)
    table = word_table.group_by("class").agg(
        pl.first("path"),
        types=pl.len().cast(pl.Int64),
        tokens=pl.sum("count"),
        frequent=candidates.head(LISTED_WORD_COUNT),
        typical=candidates.sort_by(typicality, descending=True, maintain_order=True).head(LISTED_WORD_COUNT),
    )
    # `words_after` is computed from `preceding`, because the number of times that a word follows a class equals the
    # number of times that the class precedes the word.
    return table.sort("class").with_columns(
        words_after=_list_top_words(word_table["word"], neighbor_counts.preceding, len(table)),
        words_before=_list_top_words(word_table["word"], neighbor_counts.following, len(table)),
    )


def build_neighbor_table(classes: InducedClasses, neighbor_counts: NeighborCounts) -> pl.DataFrame:
    """Return the table `classes_neighbours`: how often each class is adjacent to each other, in descending order.

    Its columns are `class`, `side`, `neighbour` (null for the boundary), `count` and `share`.

    Args:
        classes: The induced classes.
        neighbor_counts: Each word's neighbours by class, each matrix of shape (words, classes + 2).
    """
    class_count = len(classes.paths)
    words_by_class = build_one_hot(classes.word_assignment.labels, class_count).T.astype(np.int64)
    side_tables = []
    for side, counts in zip(("after", "before"), neighbor_counts, strict=True):
        cells = (words_by_class @ counts).tocoo()
        columns = {"class": cells.row, "side": side, "neighbour": cells.col, "count": cells.data}
        side_tables.append(pl.DataFrame(columns))
    count = pl.col("count")
    neighbor = pl.col("neighbour")
    return (
        pl.concat(side_tables)
        .cast({"class": pl.Int32, "neighbour": pl.Int32})
        .sort("class", "side", -count, neighbor)
        .with_columns(pl.when(neighbor < class_count).then(neighbor), share=count / count.sum().over("class", "side"))
    )
