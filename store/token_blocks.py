"""Reading a corpus in text order, with each token's surface form and document.

Each shard has a position table, with a row for some of its positions. `form` is set where a token's surface form
differs from its word type, and `document` where the document changes. `place` is set where the shard is discontinuous:
it holds the position in the text at which the shard continues, or -1 for an `<eos>` that was inserted by the validation
split. A corpus from srlex 0.1 has no position tables, and its validation text comes last.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from .corpus import Corpus
from .progress import NULL_REPORTER, Reporter
from .serialization import Array, deserialize_table

# The table at SOURCES_PATH has a row for each source file, with the columns `source` (the file name), `documents` (its
# number of documents) and `tokenised` (whether it was already tokenised into sentences).
SOURCES_PATH = "corpus/sources.parquet"

_EMPTY_POSITION_TABLE = pl.DataFrame(schema={"position": pl.Int64, "form": pl.String, "document": pl.Int64})


@dataclass(frozen=True, kw_only=True)
class TokenBlock:
    """Consecutive positions of the text: a core, and a margin of context on each side that belongs to adjacent blocks.

    Attributes:
        word_ids: The corpus id at each position, including the margins, with shape (positions,).
        position_table: The columns `position`, `form` and `document` for some positions, sorted by position.
        tags: The tag number at each position, or None if tags were not requested.
        eos_id: The corpus id of `<eos>`.
        core_slice: The positions of the core.
        first_token_index: The index in the corpus of the first core token, counted from 0 and without `<eos>`.
        block_index: The index of this block in the corpus.
    """

    word_ids: Array
    position_table: pl.DataFrame
    tags: Array | None
    eos_id: int
    core_slice: slice
    first_token_index: int = 0
    block_index: int = 0

    def find_token_positions(self, is_selected: Array | None = None) -> Array:
        """Return the positions of core tokens, in ascending order.

        Args:
            is_selected: A boolean mask over corpus ids that selects the tokens. The default excludes only `<eos>`.
        """
        core_ids = self.word_ids[self.core_slice]
        token_mask = core_ids != self.eos_id if is_selected is None else is_selected[core_ids]
        positions: Array = self.core_slice.start + np.flatnonzero(token_mask)
        return positions

    def get_token_indices(self, positions: Array) -> Array:
        """Return the indices in the corpus of core tokens, counted from 0 and without `<eos>`.

        Args:
            positions: The positions of the tokens in this block, with shape (tokens,).
        """
        core_offsets = positions - self.core_slice.start
        boundary_offsets = np.flatnonzero(self.word_ids[self.core_slice] == self.eos_id)
        preceding_boundary_counts = np.searchsorted(boundary_offsets, core_offsets)
        token_indices: Array = self.first_token_index + core_offsets - preceding_boundary_counts
        return token_indices

    def get_stored_forms(self) -> pl.DataFrame:
        """Return the `position` and `form` of each token whose surface form differs from its word type."""
        return self.position_table.select("position", "form").drop_nulls()

    def get_surface_forms(self, positions: Array, words: pl.Series) -> pl.Series:
        """Return tokens with their original letter case.

        Args:
            positions: The positions of the tokens in this block, with shape (tokens,).
            words: The word type of each corpus id.
        """
        stored_forms = self.get_stored_forms()
        row_indices = np.full(len(self.word_ids), -1, np.int32)
        row_indices[stored_forms["position"].to_numpy()] = np.arange(len(stored_forms))
        forms = stored_forms["form"].gather(pl.Series(row_indices[positions]).replace(-1, None))
        return forms.fill_null(words.gather(self.word_ids[positions]))

    def get_document_ids(self, positions: Array) -> Array:
        """Return the index in the corpus of each core token's document. It is 0 in a corpus without position tables.

        Args:
            positions: The positions of the tokens in this block, with shape (tokens,).
        """
        if self.position_table.is_empty():
            return np.zeros(len(positions), np.int64)
        document_starts = self.position_table.filter(pl.col("document").ne_missing(pl.col("document").shift()))
        row_indices = np.searchsorted(document_starts["position"].to_numpy(), positions, "right") - 1
        document_ids: Array = document_starts["document"].to_numpy()[row_indices]
        return document_ids

    def slice_positions(self, start: int, stop: int) -> TokenBlock:
        """Return a range of positions as a new block. `core_slice` and the indices are not adjusted.

        Args:
            start: The position that becomes position 0.
            stop: The position after the last one.
        """
        start_row, stop_row = np.searchsorted(self.position_table["position"].to_numpy(), [start, stop]).tolist()
        position_table = self.position_table[start_row:stop_row].with_columns(pl.col("position") - start)
        tags = None if self.tags is None else self.tags[start:stop]
        return replace(self, word_ids=self.word_ids[start:stop], position_table=position_table, tags=tags)


def get_position_table_path(shard_path: str) -> str:
    """Return the path of a shard's position table.

    Args:
        shard_path: The path of the shard in the run directory.
    """
    return shard_path.removesuffix(".tar") + ".parquet"


def has_surface_forms(corpus: Corpus) -> bool:
    """Return whether a corpus stores its surface forms, its text order and its sources, which srlex 0.1 did not.

    Args:
        corpus: The ingested corpus.
    """
    return SOURCES_PATH in corpus.manifest.files


def has_letter_case(corpus: Corpus) -> bool:
    """Return whether the letter case of a corpus's tokens is available, from surface forms or from the word types.

    Args:
        corpus: The ingested corpus.
    """
    return has_surface_forms(corpus) or not corpus.manifest.settings["lowercase"]


def iter_token_blocks(
    corpus: Corpus,
    *,
    margin: int = 1,
    include_tags: bool = False,
    progress_label: str = "",
    reporter: Reporter = NULL_REPORTER,
) -> Iterator[TokenBlock]:
    """Iterate over both splits of a corpus in text order, about one shard at a time.

    Args:
        corpus: The ingested corpus.
        margin: The number of context positions on each side of a block's core. Outside the text they are `<eos>`.
        include_tags: Whether to read each token's tag.
        progress_label: The label of the progress updates. If it is empty, none are sent.
        reporter: The receiver of the progress updates.

    Yields:
        Blocks whose cores partition the text. A core ends with a token, or with the `<eos>` that follows one.
    """
    shard_groups = corpus.summary["passages"]
    block_count = len(shard_groups)
    padding_block = TokenBlock(
        word_ids=np.full(margin, corpus.eos_id, np.int32),
        position_table=_EMPTY_POSITION_TABLE,
        tags=np.zeros(margin, np.uint8) if include_tags else None,
        eos_id=corpus.eos_id,
        core_slice=slice(0),
    )
    left_margin = padding_block
    first_token_index = 0
    core = _read_block(corpus, shard_groups[0], include_tags)
    for block_index in range(block_count):
        is_last = block_index + 1 == block_count
        next_core = padding_block if is_last else _read_block(corpus, shard_groups[block_index + 1], include_tags)
        # `padding_block` fills the rest of the right margin if `next_core` has fewer than `margin` positions.
        block = _concatenate_blocks([left_margin, core, next_core.slice_positions(0, margin), padding_block])
        core_length = len(core.word_ids)
        yield replace(
            block,
            core_slice=slice(margin, margin + core_length),
            first_token_index=first_token_index,
            block_index=block_index,
        )
        first_token_index += int((core.word_ids != corpus.eos_id).sum())
        left_margin = block.slice_positions(core_length, core_length + margin)
        core = next_core
        if progress_label:
            reporter.progress(progress_label, block_index + 1, block_count)


def _concatenate_blocks(blocks: Sequence[TokenBlock]) -> TokenBlock:
    """Concatenate the positions of `blocks`. The result has the `core_slice` and the indices of the first block."""
    position_tables = []
    offset = 0
    for block in blocks:
        position_tables.append(block.position_table.with_columns(pl.col("position") + offset))
        offset += len(block.word_ids)
    tag_arrays = [block.tags for block in blocks if block.tags is not None]
    return replace(
        blocks[0],
        word_ids=np.concatenate([block.word_ids for block in blocks]),
        position_table=pl.concat(position_tables),
        tags=np.concatenate(tag_arrays) if tag_arrays else None,
    )


def _read_block(corpus: Corpus, shard_paths: Sequence[str], include_tags: bool) -> TokenBlock:
    """Read a training shard and the validation shard that was sampled from it, or either alone, in text order."""
    shard_blocks = []
    text_positions = []
    for path in shard_paths:
        word_ids = corpus.read_shard(path)
        position_table = _EMPTY_POSITION_TABLE
        if has_surface_forms(corpus):
            stored_table = deserialize_table(corpus.manifest.read_file(corpus.directory, get_position_table_path(path)))
            text_positions.append(_compute_text_positions(stored_table, len(word_ids)))
            position_table = stored_table.select(
                pl.col("position").cast(pl.Int64), "form", pl.col("document").forward_fill()
            )
        tags = corpus.read_shard(path, "tags") if include_tags else None
        shard_blocks.append(
            TokenBlock(
                word_ids=word_ids, position_table=position_table, tags=tags, eos_id=corpus.eos_id, core_slice=slice(0)
            )
        )
    block = _concatenate_blocks(shard_blocks)
    if not text_positions:
        return block
    return _restore_text_order(block, np.concatenate(text_positions))


def _compute_text_positions(stored_table: pl.DataFrame, shard_length: int) -> Array:
    """Return the text position of each position of a shard, from the column `place` of its position table."""
    range_starts, range_targets = stored_table.select("position", "place").drop_nulls().to_numpy().T
    range_lengths = np.diff(range_starts, append=shard_length)
    text_positions: Array = np.arange(shard_length) + np.repeat(range_targets - range_starts, range_lengths)
    return text_positions


def _restore_text_order(block: TokenBlock, text_positions: Array) -> TokenBlock:
    """Sort a block by `text_positions`, which is modified in place, and drop the positions where that is negative."""
    retained_positions = np.flatnonzero(text_positions >= 0)
    text_positions -= text_positions[retained_positions].min()
    text_order = np.empty_like(retained_positions)
    text_order[text_positions[retained_positions]] = retained_positions
    row_positions = text_positions[block.position_table["position"].to_numpy()]
    position_table = block.position_table.with_columns(position=row_positions)
    return replace(
        block,
        word_ids=block.word_ids[text_order],
        position_table=position_table.filter(pl.col("position") >= 0).sort("position"),
        tags=None if block.tags is None else block.tags[text_order],
    )


def read_source_table(corpus: Corpus) -> pl.DataFrame:
    """Return the table at `SOURCES_PATH`, or one row of nulls if the corpus has no such table.

    Args:
        corpus: The ingested corpus.
    """
    if has_surface_forms(corpus):
        return deserialize_table(corpus.manifest.read_file(corpus.directory, SOURCES_PATH))
    return pl.DataFrame(schema={"source": pl.String, "documents": pl.Int64, "tokenised": pl.Boolean}).clear(1)


def locate_documents(sources: pl.DataFrame, document_ids: Array) -> pl.DataFrame:
    """Find the source file of each of some documents.

    Args:
        sources: The result of `read_source_table`.
        document_ids: The indices of the documents in the corpus, with shape (documents,).

    Returns:
        A row for each document: its `source` file, its number in that file as `document` (from 1), and whether the
        file was already `tokenised`.
    """
    first_document_ids = sources["documents"].cum_sum() - sources["documents"]
    file_indices = np.searchsorted(first_document_ids.fill_null(0).to_numpy(), document_ids, "right") - 1
    document_numbers = pl.Series(document_ids) - first_document_ids[file_indices] + 1
    return sources[file_indices].select("source", document=document_numbers, tokenised="tokenised")
