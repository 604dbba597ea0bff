"""The token stream of a split: its encoded blocks concatenated so that exactly one `<eos>` follows each sequence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from ..store.directory import Directory
from ..store.documents import METADATA_SCHEMA
from ..store.serialization import Array
from .encoded_block import BlockFiles, BlockSummary
from .tag_sets import TagSet


@dataclass(frozen=True, kw_only=True)
class StreamBlock:
    """An encoded block with its position in a stream.

    Attributes:
        name: The common prefix of the block's file names.
        start: The stream position of its first retained position.
        stop: The stream position after its last position.
        skip_count: 1 if its first position is dropped, because it is a boundary that ends no sequence, and else 0.
        sequence_offset: The number of tokens between the previous boundary and `start`.
        document_ids: The corpus-wide ids of the documents that start in it.
        tags: Its gold tags. Tag id i is `tags[i - 1]`.
    """

    name: str
    start: int
    stop: int
    skip_count: int
    sequence_offset: int
    document_ids: range
    tags: list[str]


@dataclass(frozen=True, kw_only=True)
class TokenSlice:
    """Consecutive positions of a stream, loaded into memory.

    Attributes:
        start: The stream position of the slice's first position.
        sequence_offset: The number of tokens between the previous boundary and `start`.
        word_ids: The vocabulary id at each position, of shape (positions,).
        form_ids: The index into `forms` at each position, of shape (positions,).
        tag_ids: The gold tag id at each position, or 0 for no tag, of shape (positions,).
        document_ids: The corpus-wide document id at each position, of shape (positions,).
        forms: The word forms, which keep their letter case. Index 0 is the empty string.
        form_differs_from_word: Whether each of `forms` differs from its word type, of shape (forms,).
    """

    start: int
    sequence_offset: int
    word_ids: Array
    form_ids: Array
    tag_ids: Array
    document_ids: Array
    forms: pl.Series
    form_differs_from_word: Array


@dataclass(frozen=True, kw_only=True)
class TokenStream:
    """The layout of the blocks of one split's input files.

    Attributes:
        blocks: The blocks, in corpus order.
        length: The number of positions. It includes the final `<eos>`, which may lie after the last block.
        sequence_count: The number of sequences, which equals the number of `<eos>` tokens.
    """

    blocks: list[StreamBlock]
    length: int
    sequence_count: int

    @classmethod
    def from_summaries(cls, summaries: Sequence[BlockSummary], *, first_document_id: int) -> Self:
        """Compute the layout of consecutive blocks without reading their files.

        Args:
            summaries: The blocks' summaries, in corpus order.
            first_document_id: The number of documents in the corpus's earlier streams.
        """
        blocks = []
        position = 0
        sequence_offset = 0
        sequence_count = 0
        document_id = first_document_id
        for summary in summaries:
            skip_count = int(summary.starts_with_boundary and sequence_offset == 0)
            block = StreamBlock(
                name=summary.name,
                start=position,
                stop=position + summary.length - skip_count,
                skip_count=skip_count,
                sequence_offset=sequence_offset,
                document_ids=range(document_id, document_id + summary.document_count),
                tags=summary.tags,
            )
            blocks.append(block)
            position = block.stop
            document_id = block.document_ids.stop
            sequence_count += summary.boundary_count - skip_count
            if summary.trailing_token_count is None:
                sequence_offset += summary.length
            else:
                sequence_offset = summary.trailing_token_count
        final_eos_count = int(sequence_offset > 0)
        return cls(blocks=blocks, length=position + final_eos_count, sequence_count=sequence_count + final_eos_count)

    @property
    def token_count(self) -> int:
        """The number of tokens, excluding `<eos>`."""
        return self.length - self.sequence_count

    def read_slice(
        self, start: int, stop: int, *, word_types: pl.DataFrame, eos_id: int, tag_set: TagSet, directory: Directory
    ) -> TokenSlice:
        """Read a range of positions, and convert the blocks' local ids to those of the corpus.

        Args:
            start: The first stream position.
            stop: The position after the last one. It is clipped to the stream's length.
            word_types: The corpus's word types, with the columns `word` and `id`.
            eos_id: The id of `<eos>`.
            tag_set: The corpus's tag set.
            directory: The scratch directory that holds the blocks.
        """
        stop = min(stop, self.length)
        word_ids = np.full(stop - start, eos_id, np.int32)
        form_ids = np.zeros(stop - start, np.int32)
        tag_ids = np.zeros(stop - start, tag_set.dtype)
        document_ids = np.zeros(stop - start, np.int64)
        forms = pl.Series([""])
        difference_masks = [np.zeros(1, bool)]
        sequence_offset = 0
        for block in self.blocks:
            if block.stop <= start or stop <= block.start:
                continue
            files = BlockFiles(directory, block.name)
            form_table = files.read_form_table(["form", "word"])
            joined_table = form_table.join(
                word_types.select("word", "id"), on="word", how="left", maintain_order="left"
            )
            block_form_ids = files.read_form_ids()[block.skip_count :]
            local_start = max(start - block.start, 0)
            local_stop = min(stop, block.stop) - block.start
            if block.start <= start:
                sequence_offset = advance_sequence_offset(block.sequence_offset, block_form_ids[:local_start] == 0)
            source_slice = slice(local_start, local_stop)
            target_slice = slice(block.start + local_start - start, block.start + local_stop - start)
            word_ids[target_slice] = joined_table["id"].to_numpy()[block_form_ids[source_slice]]
            form_ids[target_slice] = block_form_ids[source_slice] + len(forms)
            forms = pl.concat([forms, form_table["form"]])
            difference_masks.append((form_table["form"] != form_table["word"]).to_numpy())
            document_ids[target_slice] = _read_document_ids(files, block, local_start, local_stop)
            if block.tags:
                block_tag_ids = files.read_tag_ids()[block.skip_count :]
                tag_ids[target_slice] = tag_set.build_id_table(block.tags)[block_tag_ids[source_slice]]
        return TokenSlice(
            start=start,
            sequence_offset=sequence_offset,
            word_ids=word_ids,
            form_ids=form_ids,
            tag_ids=tag_ids,
            document_ids=document_ids,
            forms=forms.rechunk(),
            form_differs_from_word=np.concatenate(difference_masks),
        )

    def read_metadata(self, document_ids: Array, directory: Directory) -> pl.DataFrame:
        """Return the metadata of the specified documents, in METADATA_SCHEMA.

        Args:
            document_ids: One or more corpus-wide document ids, in ascending order.
            directory: The scratch directory that holds the blocks.
        """
        tables = [METADATA_SCHEMA.to_frame()]
        for block in self.blocks:
            if block.document_ids.start <= document_ids[-1] and document_ids[0] < block.document_ids.stop:
                table = BlockFiles(directory, block.name).read_metadata()
                tables.append(table.with_columns(pl.col("document") + block.document_ids.start))
        return pl.concat(tables).filter(pl.col("document").is_in(pl.Series(document_ids).implode()))


def advance_sequence_offset(sequence_offset: int, is_eos: Array) -> int:
    """Return the number of tokens since the last boundary, after a range of positions.

    Args:
        sequence_offset: The number of tokens since the last boundary before the range.
        is_eos: Whether each position in the range is a boundary.
    """
    boundary_positions = np.flatnonzero(is_eos)
    if len(boundary_positions):
        return int(len(is_eos) - 1 - boundary_positions[-1])
    return sequence_offset + len(is_eos)


def _read_document_ids(files: BlockFiles, block: StreamBlock, local_start: int, local_stop: int) -> Array:
    """Return the corpus-wide document id of each position from `local_start` to `local_stop` of a block."""
    document_starts = np.clip(files.read_document_starts() - block.skip_count, local_start, local_stop)
    document_lengths = np.diff(document_starts, prepend=local_start, append=local_stop)
    # Positions before the first document start belong to the last document of the previous block.
    document_ids = np.maximum(block.document_ids.start - 1 + np.arange(len(document_lengths)), 0)
    return np.repeat(document_ids, document_lengths)
