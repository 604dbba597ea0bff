"""The task that reads and tokenises a group of file splits, and writes them as encoded blocks."""

import sys
from collections import Counter
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from ..formats.corpus.reading import read_records
from ..formats.corpus.sources import open_cached_zip
from ..formats.corpus.splits import FileSplit
from ..runner.staging import StagingArea
from ..store.directory import Directory
from ..text.tokenizer import EncodedBatch, Tokenizer, clear_cached_tokenizers, use_cached_tokenizer
from .document_filter import DocumentFilter
from .encoded_block import BlockFiles, BlockSummary
from .settings import IngestSettings

# A block is written when its size reaches BLOCK_TOKENS. The size is the number of positions, plus
# TOKENS_PER_METADATA_VALUE for each metadata value.
BLOCK_TOKENS = 1 << 22
TOKENS_PER_METADATA_VALUE = 16


@dataclass(frozen=True)
class EncodeTask:
    """The input of one encoding task.

    Attributes:
        name: A name that is unique within the ingest. It identifies the task's cached result and its blocks.
        file_splits: The file splits to read, in corpus order.
        max_tokens: The number of tokens after which reading stops.
    """

    name: str
    file_splits: list[FileSplit]
    max_tokens: int = sys.maxsize

    def limit_tokens(self, max_tokens: int) -> Self:
        """Return a copy with a token limit, under a new name so that its result is cached separately.

        Args:
            max_tokens: The number of tokens after which reading stops.
        """
        return replace(self, name=f"{self.name}-first-{max_tokens}", max_tokens=max_tokens)


@dataclass(frozen=True, kw_only=True)
class EncodeResult:
    """The result of one encoding task.

    Attributes:
        blocks: The blocks that were written, in corpus order.
        token_count: The number of tokens in them.
        document_counts: The number of documents that start in each file split that was read.
        reader_counts: The readers' counters, such as the number of empty texts.
        tags_by_source: The distinct gold tags of each file that has any.
        metadata_keys: The metadata keys that occurred. It is empty if `ingest.where` has no conditions.
        matched_conditions: The conditions of `ingest.where` that matched a document.
        unknown_keys: The keys of `ingest.where` whose value was unknown for a document.
        has_used_fallback_rules: Whether spaCy's language-independent rules replaced those of `ingest.language`.
    """

    blocks: list[BlockSummary]
    token_count: int
    document_counts: list[int]
    reader_counts: dict[str, int]
    tags_by_source: dict[str, list[str]]
    metadata_keys: list[str]
    matched_conditions: list[str]
    unknown_keys: list[str]
    has_used_fallback_rules: bool

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        """Rebuild a result from its cached JSON form.

        Args:
            values: The output of `dataclasses.asdict` for a result.
        """
        blocks = [BlockSummary(**block) for block in values["blocks"]]
        return replace(cls(**values), blocks=blocks)


class _BlockWriter:
    """Buffers a task's batches, and writes a block whenever their size reaches BLOCK_TOKENS."""

    def __init__(self, task_name: str, tokenizer: Tokenizer, directory: Directory) -> None:
        self.blocks: list[BlockSummary] = []
        self._task_name = task_name
        self._tokenizer = tokenizer
        self._directory = directory
        self._batches: list[EncodedBatch] = []
        self._buffered_size = 0

    def add_batch(self, batch: EncodedBatch) -> None:
        """Buffer `batch`. This may clear the tokenizer's cache, which invalidates the batch's ids."""
        self._batches.append(batch)
        self._buffered_size += len(batch.form_ids) + TOKENS_PER_METADATA_VALUE * sum(map(len, batch.metadata))
        if self._buffered_size >= BLOCK_TOKENS:
            self.flush_batches()

    def flush_batches(self) -> None:
        """Write the buffered batches as a block, unless they are empty."""
        if any(len(batch.form_ids) for batch in self._batches):
            files = BlockFiles(self._directory, f"{self._task_name}-{len(self.blocks)}")
            self.blocks.append(files.write_batches(self._batches, self._tokenizer))
        self._batches.clear()
        self._buffered_size = 0
        self._tokenizer.clear_cache_if_full()


def run_encode_task(
    task: EncodeTask, *, common_directory: str, settings: IngestSettings, staging: StagingArea
) -> EncodeResult:
    """Write a task's blocks to the scratch directory, unless an interrupted ingest has already done so.

    Args:
        task: The file splits to encode.
        common_directory: The prefix that is removed from file names before `ingest.where` tests them.
        settings: The ingest settings.
        staging: The stage's staging area.
    """

    def compute_result() -> dict[str, Any]:
        with use_cached_tokenizer(settings.tokenizer_options) as tokenizer:
            return asdict(_encode_file_splits(task, tokenizer, common_directory, settings, staging))

    return EncodeResult.from_dict(staging.get_or_compute(task.name, compute_result))


def clear_encoding_caches() -> None:
    """Release the tokenizers and the open ZIP archive that this process has cached for encoding tasks."""
    clear_cached_tokenizers()
    open_cached_zip.cache_clear()


def _encode_file_splits(
    task: EncodeTask, tokenizer: Tokenizer, common_directory: str, settings: IngestSettings, staging: StagingArea
) -> EncodeResult:
    reader_options = settings.reader_options
    reader_counts: Counter[str] = Counter()
    document_filter = DocumentFilter(settings.where, reader_counts)
    writer = _BlockWriter(task.name, tokenizer, staging.scratch_directory)
    token_count = 0
    document_counts: list[int] = []
    tags_by_source: dict[str, set[str]] = {}
    for file_split in task.file_splits:
        if token_count == task.max_tokens:
            break
        source_name = file_split.source.name
        records = read_records(file_split, reader_options, reader_counts)
        records = document_filter.filter_records(records, source_name.removeprefix(common_directory))
        document_count = 0
        for batch in tokenizer.iter_batches(records, source_name, max_tokens=task.max_tokens - token_count):
            if batch.tag_ids.any():
                tags = tokenizer.get_tags(tag_id for tag_id in np.unique(batch.tag_ids) if tag_id)
                tags_by_source.setdefault(source_name, set()).update(tags)
            document_count += len(batch.document_starts)
            token_count += int(np.count_nonzero(batch.form_ids))
            writer.add_batch(batch)
        document_counts.append(document_count)
    writer.flush_batches()
    return EncodeResult(
        blocks=writer.blocks,
        token_count=token_count,
        document_counts=document_counts,
        # The Counter is converted to a dict, because `dataclasses.asdict` would rebuild it from (key, value) pairs, and
        # Counter would count those pairs.
        reader_counts=dict(reader_counts),
        tags_by_source={name: sorted(tags) for name, tags in tags_by_source.items()},
        metadata_keys=sorted(document_filter.observed_keys),
        matched_conditions=sorted(document_filter.condition_set.matched_conditions),
        unknown_keys=sorted(document_filter.condition_set.unknown_keys),
        has_used_fallback_rules=tokenizer.has_used_fallback_rules,
    )
