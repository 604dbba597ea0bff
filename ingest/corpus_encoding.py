"""The first phase of an ingest: running the encoding tasks, and merging their results."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import polars as pl

from ..formats.conditions import ConditionSet, require_metadata_keys
from ..formats.corpus.local_copies import create_local_copies, decompress_large_sources
from ..formats.corpus.sources import Source, get_common_directory
from ..formats.corpus.splits import plan_split_groups
from ..runner.staging import StagingArea
from ..runner.tasks import Client, map_tasks
from ..store.progress import Reporter
from ..text.options import GENERIC_LANGUAGE
from .encode_task import EncodeResult, EncodeTask, run_encode_task
from .inputs import CorpusInputs
from .settings import IngestSettings
from .stream import TokenStream


@dataclass(frozen=True, kw_only=True)
class EncodedCorpus:
    """A corpus whose encoded blocks are in the scratch directory.

    Attributes:
        streams: The token stream of the "train" files and that of the "validation" files.
        source_table: One row per file that was read, with its `source` name, its number of `documents`, and whether
            it was already `tokenised`.
        reader_counts: The readers' non-zero counters, such as the number of empty texts.
        tags_by_source: The distinct gold tags of each file that has any.
        tokenizer_language: The language whose rules apply to the raw text, or None if all files were tokenised.
    """

    streams: dict[str, TokenStream]
    source_table: pl.DataFrame
    reader_counts: Counter[str]
    tags_by_source: dict[str, set[str]]
    tokenizer_language: str | None

    @property
    def token_count(self) -> int:
        """The number of tokens in both streams, excluding `<eos>`."""
        return sum(stream.token_count for stream in self.streams.values())


class _CompletedTask(NamedTuple):
    task: EncodeTask
    result: EncodeResult


def encode_corpus(
    inputs: CorpusInputs, settings: IngestSettings, staging: StagingArea, client: Client | None, reporter: Reporter
) -> EncodedCorpus:
    """Read and tokenise the corpus files, and write their encoded blocks to the scratch directory.

    Args:
        inputs: The training and validation files.
        settings: The ingest settings.
        staging: The stage's staging area.
        client: The Dask client that runs the tasks, or None to run them in this process.
        reporter: Receives progress and notes.

    Raises:
        InputError: If a file cannot be read or tokenised, or if `ingest.where` names a key that no document has.
    """
    reader_options = settings.reader_options
    sources = inputs.train + inputs.validation
    local_sources = create_local_copies(sources, staging, client, reporter)
    local_sources = decompress_large_sources(local_sources, reader_options, staging, client, reporter)
    sources_by_split = {"train": local_sources[: len(inputs.train)], "validation": local_sources[len(inputs.train) :]}
    common_directory = get_common_directory(sources)
    run_task = partial(run_encode_task, common_directory=common_directory, settings=settings, staging=staging)
    run_tasks = partial(map_tasks, client, run_task, label="Tokenising", reporter=reporter)

    completed_tasks: list[_CompletedTask] = []
    streams = {}
    for split, split_sources in sources_by_split.items():
        groups = plan_split_groups(split_sources, reader_options)
        tasks = [EncodeTask(f"encode-{split}-{index}", file_splits) for index, file_splits in enumerate(groups)]
        split_tasks = _run_until_token_limit(tasks, run_tasks, settings.max_tokens if split == "train" else None)
        blocks = [block for _, result in split_tasks for block in result.blocks]
        first_document_id = sum(sum(result.document_counts) for _, result in completed_tasks)
        streams[split] = TokenStream.from_summaries(blocks, first_document_id=first_document_id)
        completed_tasks += split_tasks

    results = [result for _, result in completed_tasks]
    _check_conditions(settings.where, results, reporter)
    return EncodedCorpus(
        streams=streams,
        source_table=_build_source_table(completed_tasks, common_directory),
        reader_counts=sum((Counter(result.reader_counts) for result in results), Counter[str]()),
        tags_by_source=_merge_source_tags(results),
        tokenizer_language=_resolve_tokenizer_language(settings.language, sources, results, reporter),
    )


def _run_until_token_limit(
    tasks: list[EncodeTask], run_tasks: Callable[[list[EncodeTask]], list[EncodeResult]], max_tokens: int | None
) -> list[_CompletedTask]:
    """Run `tasks` in order until they have encoded `max_tokens` tokens, or all at once if it is None.

    With a limit, tasks are submitted in batches that double in size. The task that exceeds the limit is run again
    with the number of tokens that remain.
    """
    if max_tokens is None or not tasks:
        return [_CompletedTask(task, result) for task, result in zip(tasks, run_tasks(tasks), strict=True)]
    completed_tasks: list[_CompletedTask] = []
    remaining_token_count = max_tokens
    while len(completed_tasks) < len(tasks):
        batch = tasks[len(completed_tasks) : 2 * len(completed_tasks) + 1]
        results = run_tasks([task.limit_tokens(remaining_token_count) for task in batch])
        for task, result in zip(batch, results, strict=True):
            if result.token_count > remaining_token_count:
                [result] = run_tasks([task.limit_tokens(remaining_token_count)])
            completed_tasks.append(_CompletedTask(task, result))
            remaining_token_count -= result.token_count
            if remaining_token_count == 0:
                return completed_tasks
    return completed_tasks


def _check_conditions(conditions: Sequence[str], results: list[EncodeResult], reporter: Reporter) -> None:
    """Reject keys of `ingest.where` that no document has, and report the conditions that matched no document."""
    metadata_keys = {key for result in results for key in result.metadata_keys}
    if not metadata_keys:
        # `metadata_keys` is empty if `conditions` is empty or if the corpus has no documents. `build_corpus` raises the
        # error for an empty corpus.
        return
    condition_set = ConditionSet(conditions)
    require_metadata_keys(condition_set.keys, metadata_keys)
    condition_set.matched_conditions = {condition for result in results for condition in result.matched_conditions}
    condition_set.unknown_keys = {key for result in results for key in result.unknown_keys}
    condition_set.report_problems(reporter)


def _build_source_table(completed_tasks: list[_CompletedTask], common_directory: str) -> pl.DataFrame:
    sources: list[Source] = []
    document_counts: list[int] = []
    for task, result in completed_tasks:
        # strict=False is required because a task that reached its token limit has fewer `document_counts` than
        # `file_splits`.
        for file_split, document_count in zip(task.file_splits, result.document_counts, strict=False):
            if file_split.index == 0:
                sources.append(file_split.source)
                document_counts.append(0)
            document_counts[-1] += document_count
    return pl.DataFrame(
        {
            "source": [source.name.removeprefix(common_directory) for source in sources],
            "documents": document_counts,
            "tokenised": [source.is_tokenized for source in sources],
        }
    )


def _merge_source_tags(results: list[EncodeResult]) -> dict[str, set[str]]:
    tags_by_source: dict[str, set[str]] = {}
    for result in results:
        for source_name, tags in result.tags_by_source.items():
            tags_by_source.setdefault(source_name, set()).update(tags)
    return tags_by_source


def _resolve_tokenizer_language(
    language: str, sources: list[Source], results: list[EncodeResult], reporter: Reporter
) -> str | None:
    """Return `EncodedCorpus.tokenizer_language`, and report a fallback to the language-independent rules."""
    if all(source.is_tokenized for source in sources):
        return None
    if not any(result.has_used_fallback_rules for result in results):
        return language
    reporter.note(
        f"spaCy has no rules for ingest.language={language}, so the text is tokenised with language-independent rules."
    )
    return GENERIC_LANGUAGE
