"""Selection of the tagged words on which every cell of a curve is scored."""

from collections.abc import Sequence

import polars as pl

from ...formats.tables.reader import read_word_list
from ...formats.text_files import FilePath
from ...store.corpus import Corpus
from ...store.errors import InputError, Remedy
from ...store.messages import format_truncated_list
from ...store.progress import Reporter
from ...store.serialization import Array
from ...store.word_types import EOS, UNK

# At most MAX_SCORED_WORD_COUNT words can be scored, because `compute_pair_scores` allocates matrices of shape (words,
# words) for every sample.
MAX_SCORED_WORD_COUNT = 5000
# The maximum number of tags that an error message lists.
MAX_LISTED_TAG_COUNT = 100


def select_frequent_words(corpus: Corpus, word_counts: Array, tags: Sequence[str], words_per_tag: int) -> pl.DataFrame:
    """Select the most frequent words of each tag, and return their `word` and `pos`.

    Args:
        corpus: Supplies each word's majority tag, which is computed over the entire corpus.
        word_counts: The token counts in the selected documents, by corpus id.
        tags: The tags to score. A tag that the corpus lacks is retried in upper case.
        words_per_tag: The maximum number of words for each tag.

    Raises:
        InputError: If the corpus has no tags or lacks one of `tags`, or the selection cannot be scored.
    """
    word_types = corpus.read_vocabulary("word", "pos").with_columns(count=word_counts)
    word_types = word_types.filter(pl.col("count") > 0, ~pl.col("word").is_in([EOS, UNK])).drop_nulls()
    if word_types.is_empty():
        raise InputError(
            "A curve is scored against part-of-speech tags, but the corpus has none. Ingest a corpus that has gold "
            "tags, or ingest it again with a tagger (ingest.tagger=NAME).",
            remedy=Remedy(
                python="Alternatively, pass words=PATH for a table with the columns word and pos.",
                shell="Alternatively, pass --words FILE for a table with the columns word and pos.",
            ),
        )
    available_tags = word_types["pos"].unique().sort().to_list()
    tags = [tag if tag in available_tags else tag.upper() for tag in tags]
    missing_tags = [tag for tag in tags if tag not in available_tags]
    if missing_tags:
        choices = format_truncated_list(available_tags, MAX_LISTED_TAG_COUNT)
        raise InputError(
            f"No word has the tag {missing_tags[0]}.",
            remedy=Remedy(python=f"Choose tags from {choices}.", shell=f"Choose --tags from {choices}."),
        )
    candidates = word_types.filter(pl.col("pos").is_in(tags)).sort("count", descending=True, maintain_order=True)
    rank_within_tag = pl.int_range(pl.len()).over("pos")
    scored_words = candidates.filter(rank_within_tag < words_per_tag).drop("count")
    _validate_scored_words(scored_words, f"The tag selection {','.join(tags)}")
    return scored_words


def read_scored_words(corpus: Corpus, path: FilePath, encoding: str, reporter: Reporter) -> pl.DataFrame:
    """Read a word list, and return the `word` and `pos` of its distinct tagged words.

    Args:
        corpus: Normalises the words, and supplies their tags if the list has none.
        path: The word list, with an optional column `pos`.
        encoding: The text encoding of the file.
        reporter: Receives a note about the words that are excluded because they have no tag.

    Raises:
        InputError: If the list cannot be scored.
    """
    table = read_word_list(path, encoding, reporter=reporter)
    table = table.with_columns(word=pl.Series(map(corpus.normalize_word, table["word"])))
    table = table.group_by("word", maintain_order=True).agg(pl.col("pos").drop_nulls().first())
    if table["pos"].is_null().all():
        corpus_tags = corpus.read_vocabulary("word", "pos")
        table = table.drop("pos").join(corpus_tags, on="word", how="left", maintain_order="left")
    untagged_words = table.filter(pl.col("pos").is_null())["word"].to_list()
    if untagged_words:
        reporter.note(f"{path}: these words have no tag and are excluded: {format_truncated_list(untagged_words)}.")
    scored_words = table.drop_nulls()
    _validate_scored_words(scored_words, str(path))
    return scored_words


def _validate_scored_words(scored_words: pl.DataFrame, source_name: str) -> None:
    tag_count = scored_words["pos"].n_unique()
    word_count = len(scored_words)
    if not 2 <= tag_count < word_count <= MAX_SCORED_WORD_COUNT:
        raise InputError(
            f"{source_name} yields {word_count:,} words with {tag_count} distinct tags. Scoring requires at least 2 "
            f"tags, more words than tags, and at most {MAX_SCORED_WORD_COUNT:,} words. Select different words or tags."
        )
