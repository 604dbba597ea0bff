"""The tasks that build the corpus vocabulary: every word type with its id, count and majority tag."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ..runner.staging import StagingArea
from ..store.corpus import CORPUS_VOCABULARY_PATH, TAG_COUNTS_PATH
from ..store.manifests import FileChecksums
from ..store.serialization import deserialize_table, serialize_table
from ..store.word_types import EOS, UNIVERSAL_TAGS
from ..text.languages import is_language_plausible
from .encoded_block import BlockFiles
from .pos_tagger import load_tagger
from .tag_sets import TagSet

_WORD_TYPES_PATH = "types.parquet"
# `assign_word_ids` aggregates the form tables of _BLOCKS_PER_AGGREGATION blocks at a time, to bound its memory use.
_BLOCKS_PER_AGGREGATION = 8


class WordTypeSummary(NamedTuple):
    """The result of `assign_word_ids`.

    Attributes:
        type_count: The number of word types, excluding `<eos>`.
        eos_id: The id of `<eos>`.
    """

    type_count: int
    eos_id: int


class VocabularyResult(NamedTuple):
    """The result of `write_vocabulary`.

    Attributes:
        files: The checksums of the files that were staged.
        tagged_token_count: The number of tokens that have a tag.
    """

    files: FileChecksums
    tagged_token_count: int


def assign_word_ids(block_names: Sequence[str], *, sequence_count: int, staging: StagingArea) -> WordTypeSummary:
    """Count the word types of all blocks, assign their ids, and write the table to the scratch directory.

    Ids follow descending count and then spelling, so that they do not depend on the order of the text.

    Args:
        block_names: The names of the corpus's encoded blocks.
        sequence_count: The number of sequences in the corpus, which is the count of `<eos>`.
        staging: The stage's staging area.
    """
    word_types = pl.DataFrame({"word": [EOS], "count": [sequence_count], "capitalised": [0]})
    for start in range(0, len(block_names), _BLOCKS_PER_AGGREGATION):
        tables = [_read_word_counts(name, staging) for name in block_names[start : start + _BLOCKS_PER_AGGREGATION]]
        word_types = pl.concat([word_types, *tables]).group_by("word").agg(pl.sum("count"), pl.sum("capitalised"))
    word_types = word_types.sort(["count", "word"], descending=[True, False])
    word_types = word_types.select(pl.int_range(pl.len(), dtype=pl.Int32).alias("id"), pl.all())
    staging.scratch_directory.write_bytes(_WORD_TYPES_PATH, serialize_table(word_types))
    return WordTypeSummary(type_count=len(word_types) - 1, eos_id=word_types.filter(word=EOS)["id"].item())


def _read_word_counts(block_name: str, staging: StagingArea) -> pl.DataFrame:
    """Return the `word`, the token `count` and the `capitalised` token count of each form in a block."""
    form_table = BlockFiles(staging.scratch_directory, block_name).read_form_table(["word", "count", "capitalised"])
    # Row 0, the boundary, is skipped, because the count of `<eos>` in the stream is not the sum of the per-block
    # boundary counts.
    return form_table[1:].select("word", "count", capitalised=pl.col("count") * pl.col("capitalised"))


def read_word_types(staging: StagingArea, columns: list[str] | None = None) -> pl.DataFrame:
    """Return the table that `assign_word_ids` wrote, ordered by id.

    Args:
        staging: The stage's staging area.
        columns: The columns to read, of `id`, `word`, `count` and `capitalised`. None reads all of them.
    """
    return deserialize_table(staging.scratch_directory.read_bytes(_WORD_TYPES_PATH), columns)


def is_tagger_applicable(tagger: str, *, language: str, staging: StagingArea) -> bool:
    """Return False if the tagger is for `language` but the corpus does not appear to be in that language.

    A tagger for any other language is always applicable, because the user must have chosen it explicitly.

    Args:
        tagger: The name or path of a spaCy pipeline.
        language: The value of `ingest.language`.
        staging: The stage's staging area, after `assign_word_ids`.
    """
    return load_tagger(tagger).lang != language or is_language_plausible(language, read_word_types(staging))


def write_vocabulary(tag_count_paths: Sequence[str], *, tag_set: TagSet, staging: StagingArea) -> VocabularyResult:
    """Add the tag counts and the majority tag to each word type, and stage the vocabulary table.

    Universal tags get one count column each. The counts of any other tag set are staged as a separate table.

    Args:
        tag_count_paths: The scratch files in which the shard tasks counted (word id, tag id) pairs.
        tag_set: The corpus's tag set.
        staging: The stage's staging area.
    """
    tag_counts = pl.DataFrame(schema={"id": pl.Int32, "tag": pl.Int32, "votes": pl.Int64})
    for path in tag_count_paths:
        task_counts = deserialize_table(staging.scratch_directory.read_bytes(path)).cast({"votes": pl.Int64})
        tag_counts = pl.concat([tag_counts, task_counts]).group_by("id", "tag").agg(pl.sum("votes"))
    tag_counts = tag_counts.sort("id", -pl.col("votes"), "tag")
    tag_counts = tag_counts.with_columns(tag=pl.Series(tag_set.names).gather(tag_counts["tag"] - 1))
    majority_tags = tag_counts.unique("id", keep="first").select("id", pos="tag")
    vocabulary = read_word_types(staging).join(majority_tags, on="id", how="left", maintain_order="left")
    vocabulary = vocabulary.select("id", "word", "count", "pos", "capitalised")
    files: FileChecksums = {}
    if tag_set.is_universal:
        for tag in UNIVERSAL_TAGS:
            tag_rows = tag_counts.filter(tag=tag)
            column = np.zeros(len(vocabulary), np.int64)
            column[tag_rows["id"].to_numpy()] = tag_rows["votes"].to_numpy()
            vocabulary = vocabulary.with_columns(pl.Series(f"tag_{tag}", column))
    else:
        files |= staging.write_file(TAG_COUNTS_PATH, serialize_table(tag_counts))
    files |= staging.write_file(CORPUS_VOCABULARY_PATH, serialize_table(vocabulary))
    return VocabularyResult(files, int(tag_counts["votes"].sum()))
