"""The task that tags a range of the token stream, separates the validation split, and writes the shards."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from ..runner.staging import StagingArea
from ..store.documents import get_metadata_path
from ..store.manifests import FileChecksums
from ..store.serialization import Array, serialize_table
from ..store.shards import serialize_shard
from ..store.token_blocks import get_position_table_path
from ..store.word_types import is_sentence_terminator
from .encode_task import clear_encoding_caches
from .pos_tagger import CONTEXT_LENGTH, sample_positions, tag_positions
from .settings import IngestSettings
from .shuffling import sample_shuffle_order
from .stream import TokenSlice, TokenStream, advance_sequence_offset
from .tag_sets import TagSet
from .validation_split import SplitAssignment, assign_splits, compute_block_length
from .vocabulary import read_word_types

# Shard i holds the blocks of `assign_splits` whose first stream position is in the interval [i * SHARD_TOKENS, (i + 1)
# * SHARD_TOKENS).
SHARD_TOKENS = 1 << 19
_TARGET_TASK_COUNT = 16
_MAX_SHARDS_PER_TASK = 8


@dataclass(frozen=True, kw_only=True)
class ShardTask:
    """The input of one shard task.

    Attributes:
        stream: The stream to read.
        split: The split that receives all of the stream's text that is not held out.
        shard_indices: The consecutive shards to write.
    """

    stream: TokenStream
    split: str
    shard_indices: range


@dataclass(frozen=True, kw_only=True)
class ShardOptions:
    """The parameters that all shard tasks of an ingest have in common.

    Attributes:
        eos_id: The id of `<eos>`.
        tag_set: The corpus's tag set.
        tagger: The spaCy pipeline to tag with, or None to keep the gold tags, if there are any.
        tag_sample_rate: The fraction of the text that `tagger` tags.
        tagger_thread_count: The number of threads on which each task tags.
        stores_token_tags: Whether the shards get a `tags` field.
        validation_fraction: The fraction of the text to hold out.
    """

    eos_id: int
    tag_set: TagSet
    tagger: str | None
    tag_sample_rate: float
    tagger_thread_count: int
    stores_token_tags: bool
    validation_fraction: float


@dataclass(frozen=True, kw_only=True)
class ShardSummary:
    """One shard that was written.

    Attributes:
        split: "train" or "validation".
        path: The shard's path in the run directory.
        length: The number of positions, including `<eos>`.
        sequence_count: The number of `<eos>` tokens.
    """

    split: str
    path: str
    length: int
    sequence_count: int


@dataclass(frozen=True, kw_only=True)
class ShardGroup:
    """The shards with one shard index, which together hold a contiguous range of the stream.

    Attributes:
        shards: One shard for each split that received text from the range.
        first_document_id: The id of the first document with a token in the range.
        last_document_id: The id of the last such document.
        document_count: The number of such documents.
    """

    shards: list[ShardSummary]
    first_document_id: int
    last_document_id: int
    document_count: int


@dataclass(frozen=True, kw_only=True)
class ShardResult:
    """The result of one shard task.

    Attributes:
        groups: The shard groups, in corpus order.
        files: The checksums of the files that were staged.
        tag_count_path: The scratch file with the number of `votes` for each pair of a word `id` and a `tag` id.
    """

    groups: list[ShardGroup]
    files: FileChecksums
    tag_count_path: str

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        """Rebuild a result from its cached JSON form.

        Args:
            values: The output of `dataclasses.asdict` for a result.
        """
        groups = []
        for group in values["groups"]:
            shards = [ShardSummary(**shard) for shard in group["shards"]]
            groups.append(replace(ShardGroup(**group), shards=shards))
        return replace(cls(**values), groups=groups)


def plan_shard_tasks(stream: TokenStream, split: str) -> list[ShardTask]:
    """Divide the shards of a stream among tasks.

    Args:
        stream: The stream to write.
        split: The split that receives all of the stream's text that is not held out.
    """
    shard_count = -(-stream.length // SHARD_TOKENS)
    shards_per_task = min(max(shard_count // _TARGET_TASK_COUNT, 1), _MAX_SHARDS_PER_TASK)
    return [
        ShardTask(stream=stream, split=split, shard_indices=range(start, min(start + shards_per_task, shard_count)))
        for start in range(0, shard_count, shards_per_task)
    ]


def run_shard_task(
    task: ShardTask, *, options: ShardOptions, settings: IngestSettings, staging: StagingArea
) -> ShardResult:
    """Stage a task's shards and count their tags, unless an interrupted ingest has already done so.

    Args:
        task: The shards to write.
        options: The parameters that were derived from the encoded corpus.
        settings: The ingest settings, of which `seed` and `shuffle` are used.
        staging: The stage's staging area, after `assign_word_ids`.
    """
    task_name = f"write-{task.split}-{task.shard_indices[0]}"

    def compute_result() -> dict[str, Any]:
        clear_encoding_caches()
        writer = _ShardWriter(task, options, settings, staging)
        return asdict(writer.write_shards(tag_count_path=f"{task_name}.parquet"))

    return ShardResult.from_dict(staging.get_or_compute(task_name, compute_result))


class _ShardWriter:
    """Holds one task's slice of the stream in memory, and writes its shards."""

    def __init__(self, task: ShardTask, options: ShardOptions, settings: IngestSettings, staging: StagingArea) -> None:
        self._task = task
        self._options = options
        self._seed = settings.seed
        self._staging = staging
        self._files: FileChecksums = {}
        word_types = read_word_types(staging, ["id", "word", "count"])
        self._word_counts = word_types["count"].to_numpy()
        self._is_terminator = is_sentence_terminator(word_types["word"]) if settings.shuffle else None
        self._block_length = compute_block_length(task.stream.token_count, options.validation_fraction)
        # A shard's last validation block may extend beyond SHARD_TOKENS positions, and `assign_splits` also reads the
        # block after it. `_lookahead_length` therefore covers two additional blocks.
        self._lookahead_length = 2 * self._block_length + 2 + CONTEXT_LENGTH
        self._tokens = task.stream.read_slice(
            task.shard_indices.start * SHARD_TOKENS,
            task.shard_indices.stop * SHARD_TOKENS + self._lookahead_length,
            word_types=word_types,
            eos_id=options.eos_id,
            tag_set=options.tag_set,
            directory=staging.scratch_directory,
        )
        self._is_eos = self._tokens.word_ids == options.eos_id

    def write_shards(self, *, tag_count_path: str) -> ShardResult:
        """Stage every shard of the task, and write its tag counts to `tag_count_path` in the scratch directory."""
        groups = []
        tagged_tokens = [pl.DataFrame(schema={"id": pl.Int32, "tag": pl.Int32})]
        for shard_index in self._task.shard_indices:
            start = shard_index * SHARD_TOKENS - self._tokens.start
            assignment = self._assign_splits(start)
            if not len(assignment.positions):
                continue
            window = slice(start + assignment.positions[0], start + assignment.positions[-1] + 1)
            word_ids = self._tokens.word_ids[window]
            tag_ids = self._compute_tag_ids(shard_index, window)
            is_tagged = tag_ids > 0
            tagged_tokens.append(pl.DataFrame({"id": word_ids[is_tagged], "tag": tag_ids[is_tagged].astype(np.int32)}))
            if self._is_terminator is not None:
                is_fixed = self._is_eos[window] | self._is_terminator[word_ids]
                rng = np.random.default_rng([self._seed, shard_index, 1])
                order = sample_shuffle_order(is_fixed, rng, ends_sequence=assignment.needs_eos)
                # `self._tokens.word_ids` is not shuffled in place, because `_assign_splits` reads it again for the next
                # shard.
                word_ids = word_ids[order]
                tag_ids = tag_ids[order]
                self._tokens.form_ids[window] = self._tokens.form_ids[window][order]
            groups.append(self._write_group(shard_index, window, assignment, word_ids, tag_ids))
        tag_counts = pl.concat(tagged_tokens).group_by("id", "tag").len("votes")
        self._staging.scratch_directory.write_bytes(tag_count_path, serialize_table(tag_counts))
        return ShardResult(groups=groups, files=self._files, tag_count_path=tag_count_path)

    def _assign_splits(self, start: int) -> SplitAssignment:
        """Assign splits to the shard whose range starts at index `start` of the slice."""
        return assign_splits(
            self._tokens.word_ids[start : start + SHARD_TOKENS + self._lookahead_length],
            SHARD_TOKENS,
            stream_offset=self._tokens.start + start,
            sequence_offset=advance_sequence_offset(self._tokens.sequence_offset, self._is_eos[:start]),
            eos_id=self._options.eos_id,
            word_counts=self._word_counts,
            block_length=self._block_length,
            validation_fraction=self._options.validation_fraction,
            seed=self._seed,
        )

    def _compute_tag_ids(self, shard_index: int, window: slice) -> Array:
        """Return the tagger's tags for a sample of the positions in `window`, or the gold tags without a tagger."""
        tagger = self._options.tagger
        if not tagger:
            return self._tokens.tag_ids[window]
        is_selected = sample_positions(
            self._tokens.word_ids[window],
            self._word_counts,
            sample_rate=self._options.tag_sample_rate,
            rng=np.random.default_rng([self._seed, shard_index]),
        )
        form_ids = self._tokens.form_ids[window]
        is_eos = self._is_eos[window]
        thread_count = self._options.tagger_thread_count
        return tag_positions(tagger, form_ids, self._tokens.forms, is_eos, is_selected, thread_count=thread_count)

    def _write_group(
        self, shard_index: int, window: slice, assignment: SplitAssignment, word_ids: Array, tag_ids: Array
    ) -> ShardGroup:
        """Stage the positions in `window` as one shard per split, with their position tables and metadata."""
        shards = []
        for split, mask in ((self._task.split, ~assignment.is_validation), ("validation", assignment.is_validation)):
            if not mask.any():
                continue
            needs_eos = assignment.needs_eos[mask]
            fields = {"ids": _insert_boundaries(word_ids[mask], needs_eos, self._options.eos_id)}
            if self._options.stores_token_tags:
                fields["tags"] = _insert_boundaries(tag_ids[mask], needs_eos, 0)
            shard = self._write_shard(split, shard_index, fields)
            shards.append(shard)
            position_table = _build_position_table(self._tokens, window.start + np.flatnonzero(mask), needs_eos)
            self._stage_file(get_position_table_path(shard.path), serialize_table(position_table))
        document_ids = np.unique(self._tokens.document_ids[window][~self._is_eos[window]])
        metadata = self._task.stream.read_metadata(document_ids, self._staging.scratch_directory)
        if len(metadata):
            self._stage_file(get_metadata_path(shards[0].path), serialize_table(metadata))
        return ShardGroup(
            shards=shards,
            first_document_id=int(document_ids[0]),
            last_document_id=int(document_ids[-1]),
            document_count=len(document_ids),
        )

    def _write_shard(self, split: str, shard_index: int, fields: dict[str, Array]) -> ShardSummary:
        key = f"{split}-{shard_index:06d}"
        path = f"corpus/{key}.tar"
        self._stage_file(path, serialize_shard(key, fields))
        sequence_count = int((fields["ids"] == self._options.eos_id).sum())
        return ShardSummary(split=split, path=path, length=len(fields["ids"]), sequence_count=sequence_count)

    def _stage_file(self, path: str, data: bytes) -> None:
        self._files |= self._staging.write_file(path, data)


def _insert_boundaries(values: Array, needs_eos: Array, fill_value: int) -> Array:
    """Return `values` with `fill_value` inserted after each position where `needs_eos` is true."""
    return np.insert(values, np.flatnonzero(needs_eos) + 1, fill_value)


def _build_position_table(tokens: TokenSlice, indices: Array, needs_eos: Array) -> pl.DataFrame:
    """Return the forms, documents and stream positions of a shard that holds `indices` of `tokens`.

    The table has a row only where a value cannot be inferred. `store.token_blocks` describes the format.
    """
    form_ids = _insert_boundaries(tokens.form_ids[indices], needs_eos, 0)
    stream_positions = _insert_boundaries(indices + tokens.start, needs_eos, -1)
    document_ids = _insert_boundaries(tokens.document_ids[indices], needs_eos, 0)
    needs_form = tokens.form_differs_from_word[form_ids]
    # `stream_positions` has no value below -1, so with prepend=-3 the first difference is never 1, and the shard's
    # first position is always a discontinuity.
    is_discontinuity = np.diff(stream_positions, prepend=-3) != 1
    needs_document = is_discontinuity | (np.diff(document_ids, prepend=0) != 0)
    rows = np.flatnonzero(needs_form | needs_document)
    return pl.select(
        position=pl.Series(rows, dtype=pl.Int32),
        form=pl.when(pl.Series(needs_form[rows])).then(tokens.forms.gather(form_ids[rows])),
        document=pl.when(pl.Series(needs_document[rows])).then(pl.Series(document_ids[rows])),
        place=pl.when(pl.Series(is_discontinuity[rows])).then(pl.Series(stream_positions[rows])),
    )
