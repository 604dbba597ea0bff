"""The word types that the page contains, with their counts, tags and classes."""

from dataclasses import dataclass

import polars as pl

from ...analyze.classes.corpus_view import MAX_CORE_WORD_COUNT
from ...store.run import Run
from ...store.word_types import EOS
from .payloads import Payloads, encode_table_payloads

# The page contains at most `MAX_WORD_COUNT` word types. One million rare words add about 6 MB to its size.
MAX_WORD_COUNT = 1_000_000


@dataclass(frozen=True, kw_only=True)
class WordTables:
    """The page's word types, in two tables with the columns `word`, `count`, `tag`, `class` and `confidence`.

    Attributes:
        common_words: The SR vocabulary in id order, followed by the other types among the `MAX_CORE_WORD_COUNT` most
            frequent. Payloads refer to a word by its row index in this table.
        rare_words: The remaining types by descending count, up to `MAX_WORD_COUNT` types in both tables together.
        omitted_type_count: The number of types beyond `MAX_WORD_COUNT`.
    """

    common_words: pl.DataFrame
    rare_words: pl.DataFrame
    omitted_type_count: int

    def encode_rare_words(self) -> Payloads:
        """Return one payload `rare-CLASS` per class, or the single payload `rare-null` for a run without classes."""
        tables = {}
        for (class_id,), table in self.rare_words.partition_by("class", as_dict=True, include_key=False).items():
            suffix = "null" if class_id is None else class_id
            tables[f"rare-{suffix}"] = table
        return encode_table_payloads(tables)


def build_word_tables(run: Run) -> WordTables:
    """Divide the corpus's word types into common and rare words, and join their classes.

    Args:
        run: A trained run. If it has no classes, `class` and `confidence` are null.
    """
    word_types = run.corpus.read_vocabulary("word", "count", "pos").filter(pl.col("word") != EOS)
    is_outside_vocabulary = ~pl.col("word").is_in(run.words)
    other_core_words = word_types[:MAX_CORE_WORD_COUNT].filter(is_outside_vocabulary)
    common_words = pl.concat([run.vocabulary.select(word_types.columns), other_core_words])
    rare_words = word_types[MAX_CORE_WORD_COUNT:].filter(is_outside_vocabulary)
    common_count = len(common_words)
    max_rare_count = max(MAX_WORD_COUNT - common_count, 0)

    class_table = pl.DataFrame(schema={"word": pl.String, "class": pl.Int32, "confidence": pl.Float32})
    if run.get_manifest("classes"):
        class_table = run.table("classes").select(class_table.columns)
    words = pl.concat([common_words, rare_words[:max_rare_count]]).rename({"pos": "tag"})
    words = words.join(class_table, on="word", how="left", maintain_order="left")
    words = words.with_columns(pl.col("confidence").cast(pl.Float64).round(2))
    return WordTables(
        common_words=words[:common_count],
        rare_words=words[common_count:],
        omitted_type_count=len(rare_words[max_rare_count:]),
    )
