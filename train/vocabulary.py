"""Selecting the model's vocabulary, and reading the corpus in that vocabulary's ids."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ..store.corpus import Corpus, Split
from ..store.errors import InputError
from ..store.messages import format_truncated_list
from ..store.progress import Reporter
from ..store.serialization import Array
from ..store.urls import redact_urls
from ..store.word_types import EOS, UNK
from .settings import TrainSettings

if TYPE_CHECKING:
    import polars as pl

EOS_ID = 0
UNK_ID = 1
# The corpus is read and counted in segments of SEGMENT_LENGTH tokens, so that the memory usage of counting does not
# grow with the corpus size.
SEGMENT_LENGTH = 1 << 24


@dataclass(frozen=True, kw_only=True)
class MappedCorpus:
    """A corpus whose tokens are read as word ids of the model's vocabulary.

    Attributes:
        corpus: The ingested corpus.
        id_map: The word id of each corpus id, with shape (word types,).
        unknown_ids: With `train.unknown=pos`, the word id of an unknown word for each tag number. Otherwise None.
        vocabulary_size: The number of word ids, including the special tokens.
        first_word_id: The id of the first ordinary word. The lower ids are `<eos>` and the unknown-word tokens.
        is_reversed: Whether each split is read from its end, for the predecessor representation.
    """

    corpus: Corpus
    id_map: Array
    unknown_ids: Array | None
    vocabulary_size: int
    first_word_id: int
    is_reversed: bool = False

    def reverse_streams(self) -> MappedCorpus:
        """Return the same corpus with each split's stream reversed."""
        return replace(self, is_reversed=True)

    def read_tokens(self, split: Split, start: int, stop: int) -> Array:
        """Return the word ids of a range of positions, as a contiguous int32 array.

        Args:
            split: "train" or "validation".
            start: The first position. In a reversed corpus, positions count from the end of the stream.
            stop: The position after the last one. It may exceed the length of the stream.
        """
        stream_length = self.corpus.get_stream_length(split)
        stop = min(stop, stream_length)
        stream_start = stream_length - stop if self.is_reversed else start
        stream_stop = stream_length - start if self.is_reversed else stop
        word_ids = self.id_map[self.corpus.read_tokens(split, stream_start, stream_stop)]
        if self.unknown_ids is not None:
            tags = self.corpus.read_tokens(split, stream_start, stream_stop, "tags")
            word_ids = np.where(word_ids == UNK_ID, self.unknown_ids[tags], word_ids)
        return np.ascontiguousarray(word_ids[::-1] if self.is_reversed else word_ids)


def select_vocabulary(
    corpus: Corpus, settings: TrainSettings, keep_words: Sequence[str], reporter: Reporter
) -> tuple[pl.DataFrame, MappedCorpus]:
    """Select the model's vocabulary: `<eos>`, the unknown-word tokens, then the words by descending count.

    Args:
        corpus: The ingested corpus.
        settings: The settings, of which `vocabulary_size`, `min_count` and `unknown` apply.
        keep_words: The normalised words of `train.keep_words`, which are included whatever their counts.
        reporter: The receiver of a note about `keep_words` that the corpus lacks.

    Returns:
        The vocabulary table, with the columns `id`, `word`, `count`, `pos` and `corpus_id`, and the mapped corpus.

    Raises:
        InputError: If the settings select fewer than two words, or cannot be satisfied for this corpus.
    """
    import polars as pl

    uses_tags = settings.unknown == "pos"
    if uses_tags and not corpus.has_token_tags:
        raise InputError(
            "train.unknown=pos requires a tag for every token, but the corpus was ingested without per-token tags. "
            "Ingest it again with ingest.tag_all=true, or set train.unknown=single."
        )
    special_tokens = [EOS, UNK]
    if uses_tags:
        special_tokens += [f"UNK_{tag}" for tag in corpus.tag_set]
    special_count = len(special_tokens)
    word_types = corpus.read_vocabulary("id", "word", "count", "pos").rename({"id": "corpus_id"})
    words = _select_words(word_types, special_tokens, settings, keep_words, reporter)

    id_map = np.full(len(word_types), UNK_ID, np.int32)
    id_map[corpus.eos_id] = EOS_ID
    id_map[words["corpus_id"].to_numpy()] = np.arange(len(words)) + special_count
    mapped_corpus = MappedCorpus(
        corpus=corpus,
        id_map=id_map,
        unknown_ids=np.arange(UNK_ID, special_count, dtype=np.int32) if uses_tags else None,
        vocabulary_size=special_count + len(words),
        first_word_id=special_count,
    )
    if uses_tags:
        # Count the tokens in the streams. The `count` column of `word_types` is insufficient, because the id of an
        # unknown word depends on the tag of each token.
        counts = count_source_positions(mapped_corpus, "train") + count_source_positions(mapped_corpus, "validation")
    else:
        counts = np.bincount(id_map, word_types["count"].to_numpy(), mapped_corpus.vocabulary_size)
    special_rows = pl.DataFrame({"word": special_tokens, "count": counts[:special_count].astype(np.int64)})
    table = pl.concat([special_rows, words], how="diagonal").with_columns(id=pl.int_range(pl.len(), dtype=pl.Int32))
    return table.select("id", "word", "count", "pos", "corpus_id"), mapped_corpus


def _select_words(
    word_types: pl.DataFrame,
    special_tokens: list[str],
    settings: TrainSettings,
    keep_words: Sequence[str],
    reporter: Reporter,
) -> pl.DataFrame:
    """Return the rows of `word_types` for `keep_words` and the most frequent other words, sorted by `corpus_id`."""
    import polars as pl

    candidates = word_types.filter(~pl.col("word").is_in(special_tokens))
    is_required = pl.col("word").is_in(list(keep_words))
    required_words = candidates.filter(is_required)
    missing_words = sorted(set(keep_words) - set(required_words["word"]) - set(special_tokens))
    keep_words_setting = f"train.keep_words={redact_urls(str(settings.keep_words))}"
    if missing_words:
        examples = format_truncated_list(missing_words)
        reporter.note(f"These words in {keep_words_setting} never occur in the corpus: {examples}")
    required_size = len(special_tokens) + len(required_words)
    if settings.vocabulary_size < required_size:
        keep_words_clause = f" and {len(required_words):,} words in {keep_words_setting}" if keep_words else ""
        raise InputError(
            f"train.vocabulary_size={settings.vocabulary_size} is too small for {len(special_tokens)} special tokens"
            f"{keep_words_clause}. Increase it to at least {required_size}."
        )
    frequent_words = candidates.filter(pl.col("count") >= settings.min_count, ~is_required)
    words = pl.concat([required_words, frequent_words.head(settings.vocabulary_size - required_size)])
    if len(words) < 2:
        raise InputError(
            f"The corpus is too small: {len(words)} of its {len(candidates):,} word types occur at least "
            f"train.min_count={settings.min_count} times, but training requires 2 such word types. "
            "Add text, or lower train.min_count."
        )
    return words.sort("corpus_id")


def count_source_positions(mapped_corpus: MappedCorpus, split: Split) -> Array:
    """Return each word's number of source positions, which are all positions but the last, with shape (vocabulary,).

    Args:
        mapped_corpus: The corpus.
        split: "train" or "validation".
    """
    counts = np.zeros(mapped_corpus.vocabulary_size, np.int64)
    source_count = mapped_corpus.corpus.get_stream_length(split) - 1
    for start in range(0, source_count, SEGMENT_LENGTH):
        stop = min(start + SEGMENT_LENGTH, source_count)
        counts += np.bincount(mapped_corpus.read_tokens(split, start, stop), minlength=len(counts))
    return counts
