"""Streams of token tables: the tagged tokens of the run's corpus or of new text, in order.

A token table has one row per token, with the columns of `Tagger.tag_contexts` and these:

- `source`, `document`: the name of the token's file, and the number of its document there, starting at 1.
- `word`: the form as written.
- `has_space_after`: whether whitespace follows the token.
- `starts_sequence`: whether a sequence boundary precedes the token. New text also has `ends_sequence`.
- `tokenised`: whether the file is already divided into sentences and tokens.
- `line_number`: the token's line in a file with one token per line, or null.
"""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from ..runner.tasks import Client, iter_task_results
from ..store.corpus import Corpus
from ..store.directory import Directory
from ..store.errors import ReplacedError
from ..store.serialization import Array
from ..store.source_names import read_source_names
from ..store.token_blocks import locate_documents
from ..text.options import TokenizerOptions
from ..text.records import DOCUMENT_BOUNDARY, SEQUENCE_BOUNDARY, Boundary, Record, Sentence
from ..text.tokenizer import EncodedBatch, use_cached_tokenizer
from .context_extraction import ExtractedContexts
from .tagger import Tagger

# A task is submitted once its records have at least TASK_CHARACTERS characters.
TASK_CHARACTERS = 1 << 21
# When `_iter_tasks` measures a task, each boundary and each token of pre-tokenised text counts as _CHARACTERS_PER_TOKEN
# characters.
_CHARACTERS_PER_TOKEN = 6
# Retagging reads _OVERLAP_TOKEN_COUNT tokens on each side of a task boundary: the token next to the boundary, and its
# other neighbour.
_OVERLAP_TOKEN_COUNT = 2


class SourceRecords(NamedTuple):
    """All records of one input.

    Attributes:
        source_name: The name of the input in the `source` column and in error messages.
        records: The records, which are iterated once.
    """

    source_name: str
    records: Iterable[Record]


@dataclass(frozen=True)
class RecordBatch:
    """Consecutive records of one input. A task is a list of these.

    Attributes:
        source_name: The name of the input.
        records: The records, without the metadata of boundaries.
        document_offset: The number of the input's documents that start before the first record.
    """

    source_name: str
    records: list[Record]
    document_offset: int


def iter_tagged_corpus(tagger: Tagger) -> Iterator[pl.DataFrame]:
    """Yield a token table for each block of the run's corpus.

    Args:
        tagger: The run's tagger.
    """
    corpus_view = tagger.classes.corpus_view
    sources = read_source_names(corpus_view.corpus)
    for block in corpus_view.iter_blocks("Tagging"):
        positions = block.find_token_positions()
        contexts = corpus_view.get_contexts(block, positions)
        locations = locate_documents(sources, block.get_document_ids(positions))
        results = tagger.tag_contexts(ExtractedContexts(contexts.map_neighbors(tagger.classes.senses.neighbor_groups)))
        yield locations.hstack(results).with_columns(
            word=block.get_surface_forms(positions, corpus_view.vocabulary),
            has_space_after=True,
            starts_sequence=contexts.left_ids == corpus_view.word_count,
            line_number=pl.lit(None, pl.Int64),
        )


def iter_tagged_text(
    tagger: Tagger, inputs: Iterable[SourceRecords], options: TokenizerOptions, client: Client | None
) -> Iterator[pl.DataFrame]:
    """Tokenise and tag new text, and return an iterator over its non-empty token tables.

    Args:
        tagger: The run's tagger.
        inputs: The records of each input. They are always read in this process.
        options: The options of the tokenizer.
        client: The Dask client whose workers tokenise and tag the records, or None to do so in this process.
    """
    tasks = _iter_tasks(inputs)
    tables: Iterable[pl.DataFrame]
    if client is None:
        tables = (_tag_task(tagger, options, task) for task in tasks)
    else:
        run_directory = tagger.classes.corpus_view.corpus.directory
        classes_digest = tagger.classes.manifest.content_digest
        tag_task = functools.partial(_tag_on_worker, run_directory, classes_digest, tagger.annotation_files, options)
        tables = iter_task_results(client, tag_task, tasks)
    return _retag_task_boundaries(tagger, (table for table in tables if len(table)))


def _iter_tasks(inputs: Iterable[SourceRecords]) -> Iterator[list[RecordBatch]]:
    """Divide the records of `inputs` into tasks of about `TASK_CHARACTERS` characters."""
    task: list[RecordBatch] = []
    character_count = 0
    for source_name, records in inputs:
        document_count = 0
        task.append(RecordBatch(source_name, [SEQUENCE_BOUNDARY], document_count))
        for record in records:
            if character_count >= TASK_CHARACTERS:
                yield task
                task = [RecordBatch(source_name, [], document_count)]
                character_count = 0
            if isinstance(record, str):
                character_count += len(record)
            elif isinstance(record, Boundary):
                character_count += _CHARACTERS_PER_TOKEN
                if record.starts_document:
                    document_count += 1
                    # Replace the record with DOCUMENT_BOUNDARY to drop its metadata, which may be large and is not used
                    # for tagging.
                    record = DOCUMENT_BOUNDARY
            else:
                character_count += _CHARACTERS_PER_TOKEN * len(record.words)
                document_count += record.starts_document
            task[-1].records.append(record)
    yield task


@functools.lru_cache(maxsize=1)
def _load_worker_tagger(run_directory: Directory, classes_digest: str, annotation_files: tuple[str, ...]) -> Tagger:
    """Load the same tagger as in the client process. The cache lets a worker reuse it for all of its tasks."""
    tagger = Tagger(Corpus(run_directory), annotation_files)
    if tagger.classes.manifest.content_digest != classes_digest:
        raise ReplacedError(f"The classes of {run_directory} were rebuilt during tagging. Tag the text again.")
    return tagger


def _tag_on_worker(
    run_directory: Directory,
    classes_digest: str,
    annotation_files: tuple[str, ...],
    options: TokenizerOptions,
    task: list[RecordBatch],
) -> pl.DataFrame:
    return _tag_task(_load_worker_tagger(run_directory, classes_digest, annotation_files), options, task)


def _tag_task(tagger: Tagger, options: TokenizerOptions, task: list[RecordBatch]) -> pl.DataFrame:
    """Tokenise and tag one task, and return its token table.

    The first and last tokens are tagged as if the task were surrounded by sequence boundaries. `starts_sequence` and
    `ends_sequence` record only the real boundaries, so that `_retag_task_boundaries` can correct those tokens.
    """
    with use_cached_tokenizer(options, verbatim=True) as tokenizer:
        tokenizer.clear_cache_if_full()
        encoded_batches = [tokenizer.encode_records(batch.records, batch.source_name) for batch in task]
        used_ids, form_ids = _renumber_form_ids(encoded_batches)
        forms = ["", *tokenizer.get_forms(used_ids[1:].tolist())]

    batch_indices = []
    document_numbers = []
    line_numbers = []
    for batch_index, (batch, encoded_batch) in enumerate(zip(task, encoded_batches, strict=True)):
        batch_positions = np.flatnonzero(encoded_batch.form_ids)
        batch_indices.append(np.full(len(batch_positions), batch_index))
        started_counts = np.searchsorted(encoded_batch.document_starts, batch_positions, "right")
        document_numbers.append(batch.document_offset + started_counts)
        line_numbers.append(_collect_line_numbers(batch, len(batch_positions)))
    batch_table = pl.DataFrame(
        {
            "source": [batch.source_name for batch in task],
            "tokenised": [any(isinstance(record, Sentence) for record in batch.records) for batch in task],
        }
    )

    # In verbatim mode, a form ends with a space if whitespace follows the token.
    spaced_forms = pl.Series(forms)
    form_table = pl.DataFrame(
        {"word": spaced_forms.str.strip_suffix(" "), "has_space_after": spaced_forms.str.ends_with(" ")}
    )
    positions = np.flatnonzero(form_ids)
    is_padded_boundary = np.pad(form_ids == 0, 1)
    table = pl.DataFrame(
        [
            *batch_table[np.concatenate(batch_indices)],
            *form_table[form_ids[positions]],
            *tagger.tag_forms(forms, form_ids),
        ]
    )
    return table.with_columns(
        document=np.maximum(np.concatenate(document_numbers), 1),
        line_number=pl.Series(np.concatenate(line_numbers)).replace(0, None),
        starts_sequence=is_padded_boundary[positions],
        ends_sequence=is_padded_boundary[positions + 2],
    )


def _renumber_form_ids(encoded_batches: list[EncodedBatch]) -> tuple[Array, Array]:
    """Return the tokenizer's ids that `encoded_batches` use, and their concatenated stream as indices into those.

    The cached tokenizer also holds the forms of earlier tasks, which the tagger would otherwise have to normalise.
    """
    # Prepend the boundary id 0, so that it is always the first entry of `used_ids` and is renumbered to 0.
    stream = np.concatenate([[0], *(batch.form_ids for batch in encoded_batches)])
    used_ids = np.flatnonzero(np.bincount(stream))
    index_by_id = np.zeros(used_ids[-1] + 1, np.int32)
    index_by_id[used_ids] = np.arange(len(used_ids))
    return used_ids, index_by_id[stream[1:]]


def _collect_line_numbers(batch: RecordBatch, token_count: int) -> Array:
    """Return the line number of each token of `batch`, or zeros if its file does not have one token per line."""
    line_numbers: list[int] = []
    for record in batch.records:
        if isinstance(record, Sentence) and record.line_numbers:
            line_numbers += record.line_numbers
    return np.array(line_numbers, np.int64) if line_numbers else np.zeros(token_count, np.int64)


def _retag_task_boundaries(tagger: Tagger, tables: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Yield the rows of `tables`, retagging the two tokens at each task boundary that lies within a sequence."""
    pending_rows = next(tables, None)
    if pending_rows is None:
        return
    for table in tables:
        is_sequence_boundary = pending_rows["ends_sequence"][-1] or table["starts_sequence"][0]
        starts_sequence = table["starts_sequence"].clone().scatter(0, is_sequence_boundary)
        boundary_row = len(pending_rows)
        pending_rows = pl.concat([pending_rows, table.with_columns(starts_sequence)])
        if not is_sequence_boundary:
            pending_rows = _retag_adjacent_tokens(tagger, pending_rows, boundary_row)
        # Keep the last _OVERLAP_TOKEN_COUNT rows in `pending_rows`, as the left context of the next task boundary.
        if len(pending_rows) > _OVERLAP_TOKEN_COUNT:
            yield pending_rows[:-_OVERLAP_TOKEN_COUNT]
            pending_rows = pending_rows[-_OVERLAP_TOKEN_COUNT:]
    yield pending_rows


def _retag_adjacent_tokens(tagger: Tagger, table: pl.DataFrame, boundary_row: int) -> pl.DataFrame:
    """Return `table` with the rows `boundary_row - 1` and `boundary_row` tagged again as neighbours."""
    window_start = max(boundary_row - _OVERLAP_TOKEN_COUNT, 0)
    window = table[window_start : boundary_row + _OVERLAP_TOKEN_COUNT]
    form_ids = np.insert(np.arange(1, len(window) + 1), np.flatnonzero(window["starts_sequence"]), 0)
    window = window.with_columns(tagger.tag_forms(["", *window["word"]], form_ids))
    retagged_rows = window.slice(boundary_row - 1 - window_start, 2)
    return pl.concat([table[: boundary_row - 1], retagged_rows, table[boundary_row + 1 :]])
