"""Reading an ingested corpus: its vocabulary and its token stream."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NotRequired, TypedDict, cast

import numpy as np

from . import legacy
from .directory import Directory
from .manifests import require_manifest
from .normalization import normalize_text
from .serialization import Array, deserialize_table
from .shards import deserialize_shard_field
from .word_types import EOS, UNIVERSAL_TAGS, derive_word_type

if TYPE_CHECKING:
    import polars as pl

type Split = Literal["train", "validation"]
type ShardField = Literal["ids", "tags"]

CORPUS_VOCABULARY_PATH = "corpus/vocabulary.parquet"
# TAG_COUNTS_PATH exists only if the corpus has a tag set other than UNIVERSAL_TAGS. The counts of the universal tags
# are columns of the table at CORPUS_VOCABULARY_PATH.
TAG_COUNTS_PATH = "corpus/votes.parquet"


class CorpusSummary(TypedDict):
    """The summary in the manifest of the ingest stage.

    Attributes:
        corpus: The paths, globs or URLs that the corpus was read from, without credentials.
        sources: The digest of each source file's size and timestamps, by its name. It is absent if there are too many
            files to list, in a corpus from srlex 0.1, and in `Corpus.summary`.
        files: The number of source files.
        skipped_files: The number of files that were not read.
        skipped_examples: The names of the first skipped files.
        counts: The number of documents, and the readers' counters of omitted input, by counter name.
        tokens: The number of tokens in both splits.
        validation_tokens: The number of tokens in the validation split.
        types: The number of word types.
        eos_id: The corpus id of `<eos>`.
        tokenizer_language: The language whose spaCy rules apply to the raw text, None if all text was already
            tokenised, or `legacy.UNRECORDED_LANGUAGE`.
        tags: "gold", the name of the tagger, or None if there are no tags.
        tag_set: The gold tags. It is absent if they are the universal tags.
        tagged_tokens: The number of tokens that have a tag.
        token_tags: Whether the shards store a tag for each token.
        shards: For each split, the length of each shard by its path, in stream order.
        passages: The shard paths of each token block, in text order. A block has two shards if its validation text
            was sampled from within its training text.
    """

    corpus: list[str]
    sources: NotRequired[dict[str, str]]
    files: int
    skipped_files: int
    skipped_examples: list[str]
    counts: dict[str, int]
    tokens: int
    validation_tokens: int
    types: int
    eos_id: int
    tokenizer_language: str | None
    tags: str | None
    tag_set: NotRequired[list[str]]
    tagged_tokens: int
    token_tags: bool
    shards: dict[str, dict[str, int]]
    passages: list[list[str]]


class Corpus:
    """A reader of a run's ingested corpus. It can be sent to Dask workers.

    Each split is one stream of corpus ids, `<eos> w w ... <eos> w ... <eos>`, which is divided into shards at arbitrary
    positions. The initial `<eos>` is not stored: `iter_shards`, `read_tokens` and `get_stream_length` add it.

    Args:
        directory: The run directory.

    Attributes:
        directory: The run directory.
        manifest: The manifest of the ingest stage, without the summary key `sources`.
        summary: The summary of that manifest.
        eos_id: The corpus id of `<eos>`.
    """

    def __init__(self, directory: Directory) -> None:
        self.directory = directory
        manifest = require_manifest(directory, "ingest")
        # Drop the key `sources`, which may list tens of thousands of files, because a `Corpus` is pickled with many
        # Dask tasks.
        summary = {key: value for key, value in manifest.summary.items() if key != "sources"}
        self.manifest = replace(manifest, summary=summary)
        self.summary = cast(CorpusSummary, summary)
        self.eos_id = self.summary["eos_id"]

    def __getstate__(self) -> dict[str, Any]:
        cached_attributes = ("vocabulary", "_spelling_variants")
        return {name: value for name, value in vars(self).items() if name not in cached_attributes}

    @cached_property
    def vocabulary(self) -> pl.DataFrame:
        """All word types and `<eos>` by descending count, with the columns `id`, `word`, `count`, `pos` and others."""
        return self.read_vocabulary()

    def read_vocabulary(self, *columns: str) -> pl.DataFrame:
        """Return some columns of `vocabulary`, which is faster than reading all of them.

        Args:
            *columns: The column names. By default all columns are read.
        """
        data = self.manifest.read_file(self.directory, CORPUS_VOCABULARY_PATH)
        return deserialize_table(data, list(columns) or None)

    @property
    def has_token_tags(self) -> bool:
        """Whether the shards store a tag for each token."""
        return self.summary["token_tags"]

    @property
    def tag_set(self) -> tuple[str, ...]:
        """The names of the tags. A shard stores a tag as its index here plus one, and 0 for no tag."""
        return tuple(self.summary.get("tag_set", UNIVERSAL_TAGS))

    def read_tag_counts(self) -> pl.DataFrame:
        """Return how often each word type has each tag: the columns `id`, `tag` and `votes`, without zero counts."""
        import polars as pl

        if self.tag_set != UNIVERSAL_TAGS:
            return deserialize_table(self.manifest.read_file(self.directory, TAG_COUNTS_PATH))
        vocabulary = self.read_vocabulary("id", *(f"tag_{tag}" for tag in UNIVERSAL_TAGS))
        tables = []
        for tag in UNIVERSAL_TAGS:
            tag_counts = vocabulary.select("id", tag=pl.lit(tag), votes=f"tag_{tag}")
            tables.append(tag_counts.filter(pl.col("votes") > 0))
        return pl.concat(tables)

    def normalize_word(self, word: str) -> str:
        """Return the spelling that a word has, or would have, in this corpus's vocabulary.

        Args:
            word: A word as the user typed it, or `<eos>`.
        """
        if word == EOS:
            return word
        word_type = self._normalize_word_type(word)
        variants = self._spelling_variants.get(word_type)
        if variants is None:
            return word_type
        # Return the spelling that the user typed if the corpus contains it, and otherwise the most frequent spelling.
        typed_variant = self._apply_letter_case(legacy.normalize_like_0_1(word))
        return typed_variant if typed_variant in variants else variants[0]

    def _apply_letter_case(self, form: str) -> str:
        settings = self.manifest.settings
        return derive_word_type(form, language=settings["language"], lowercase=settings["lowercase"])

    def _normalize_word_type(self, word: str) -> str:
        return self._apply_letter_case(normalize_text(word, self.manifest.settings["language"]))

    @cached_property
    def _spelling_variants(self) -> dict[str, list[str]]:
        """The result of `legacy.group_spelling_variants`, which is empty unless the corpus is from srlex 0.1."""
        if not legacy.has_spelling_variants(self.manifest.revision):
            return {}
        return legacy.group_spelling_variants(self.read_vocabulary("word")["word"], self._normalize_word_type)

    def get_shard_lengths(self, split: Split = "train") -> dict[str, int]:
        """Return the number of positions in each shard, by its path, in stream order.

        Args:
            split: "train" or "validation".
        """
        return dict(self.summary["shards"][split])

    def get_stream_length(self, split: Split = "train") -> int:
        """Return the number of positions in a split's stream, including every `<eos>`.

        Args:
            split: "train" or "validation". An empty split has length 0.
        """
        stored_length = sum(self.get_shard_lengths(split).values())
        return stored_length + 1 if stored_length else 0

    def read_shard(self, path: str, field: ShardField = "ids") -> Array:
        """Return one field of a shard, with shape (positions,).

        Args:
            path: The path of the shard in the run directory.
            field: "ids" for corpus ids, or "tags" for tag numbers as described under `tag_set`.
        """
        return deserialize_shard_field(self.manifest.read_file(self.directory, path), field)

    def has_same_text(self, other: Corpus, *, compare_tags: bool) -> bool:
        """Return whether another corpus has the same tokens in the same splits.

        Args:
            other: The other corpus.
            compare_tags: Whether each token must also have the same tag.
        """
        if self.summary["shards"] != other.summary["shards"]:
            return False
        if not self.read_vocabulary("word").equals(other.read_vocabulary("word")):
            return False
        paths = [*self.get_shard_lengths("train"), *self.get_shard_lengths("validation")]
        differing_paths = [path for path in paths if self.manifest.files[path] != other.manifest.files[path]]
        if compare_tags:
            return self.tag_set == other.tag_set and not differing_paths
        # Compare the token ids of `differing_paths`, because shards with different checksums may differ only in their
        # tags.
        return all(np.array_equal(self.read_shard(path), other.read_shard(path)) for path in differing_paths)

    def iter_shards(self, split: Split = "train", field: ShardField = "ids") -> Iterator[Array]:
        """Iterate over a split's stream one shard at a time.

        Args:
            split: "train" or "validation".
            field: "ids" or "tags".

        Yields:
            Arrays of shape (positions,). The first one starts with the stream's initial `<eos>`.
        """
        for shard_index, path in enumerate(self.get_shard_lengths(split)):
            values = self.read_shard(path, field)
            if shard_index == 0:
                values = np.concatenate([self._create_initial_boundary(field), values])
            yield values

    def _create_initial_boundary(self, field: ShardField) -> Array:
        """Return the value of `field` for the stream's initial `<eos>`, with shape (1,)."""
        return np.array([self.eos_id], np.int32) if field == "ids" else np.zeros(1, np.uint8)

    def read_tokens(
        self, split: Split = "train", start: int = 0, stop: int | None = None, field: ShardField = "ids"
    ) -> Array:
        """Return a range of a split's stream, which may span several shards, with shape (positions,).

        Args:
            split: "train" or "validation".
            start: The first position. Position 0 is the initial `<eos>`.
            stop: The position after the last one, by default the end of the stream.
            field: "ids" or "tags".
        """
        if stop is None:
            stop = self.get_stream_length(split)
        slices = [self._create_initial_boundary(field)[start:stop]]
        shard_start = 1
        for path, shard_length in self.get_shard_lengths(split).items():
            if shard_start < stop and start < shard_start + shard_length:
                slices.append(self.read_shard(path, field)[max(start - shard_start, 0) : stop - shard_start])
            shard_start += shard_length
        return np.concatenate(slices)
