"""Encoded blocks: the scratch files that hold tokenised text until the corpus's vocabulary is known.

Each block has a separate table of word forms and local form ids, so that workers can write blocks independently.
Form id 0 is a sequence boundary in every block.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from ..formats.corpus.metadata import build_metadata_table
from ..store.directory import Directory
from ..store.serialization import Array, deserialize_array, deserialize_table, serialize_array, serialize_table
from ..text.tokenizer import EncodedBatch, Tokenizer


@dataclass(frozen=True, kw_only=True)
class BlockSummary:
    """The properties of a block that determine its position in a stream.

    Attributes:
        name: The common prefix of the block's file names.
        length: The number of positions, including boundaries.
        boundary_count: The number of boundaries.
        document_count: The number of documents that start in the block.
        starts_with_boundary: Whether position 0 is a boundary.
        trailing_token_count: The number of tokens after the last boundary, or None if there is no boundary.
        tags: The block's gold tags. Tag id i is `tags[i - 1]`.
    """

    name: str
    length: int
    boundary_count: int
    document_count: int
    starts_with_boundary: bool
    trailing_token_count: int | None
    tags: list[str]


@dataclass(frozen=True)
class BlockFiles:
    """Writes and reads the files of one block.

    Attributes:
        directory: The stage's scratch directory.
        name: The common prefix of the block's file names.
    """

    directory: Directory
    name: str

    def write_batches(self, batches: Sequence[EncodedBatch], tokenizer: Tokenizer) -> BlockSummary:
        """Write batches as the block, with consecutive boundaries collapsed into one.

        Args:
            batches: Consecutive batches, with at least one position in total.
            tokenizer: The tokenizer that encoded them. Its cache must not have been cleared since.
        """
        form_ids, tag_ids, document_starts, metadata = EncodedBatch.concatenate(batches)
        is_retained = np.ones(len(form_ids), bool)
        is_retained[1:] = (form_ids[1:] != 0) | (form_ids[:-1] != 0)
        form_ids = form_ids[is_retained]
        tag_ids = tag_ids[is_retained]
        document_starts = document_starts - np.searchsorted(np.flatnonzero(~is_retained), document_starts)
        self._write_file("document-starts", serialize_array(document_starts))
        self._write_file("metadata", serialize_table(build_metadata_table(metadata)))

        form_counts = np.bincount(form_ids)
        is_used = form_counts > 0
        is_used[0] = True
        form_table = tokenizer.get_form_table()[np.flatnonzero(is_used)].with_columns(count=form_counts[is_used])
        self._write_file("forms", serialize_table(form_table))
        block_id_by_form_id = np.cumsum(is_used, dtype=np.int32) - 1
        self._write_file("form-ids", serialize_array(block_id_by_form_id[form_ids]))

        used_tag_ids = np.unique(tag_ids[tag_ids > 0])
        if len(used_tag_ids):
            block_tag_ids = np.searchsorted(used_tag_ids, tag_ids, "right").astype(np.uint32)
            self._write_file("tag-ids", serialize_array(block_tag_ids))

        boundary_positions = np.flatnonzero(form_ids == 0)
        return BlockSummary(
            name=self.name,
            length=len(form_ids),
            boundary_count=len(boundary_positions),
            document_count=len(document_starts),
            starts_with_boundary=bool(form_ids[0] == 0),
            trailing_token_count=int(len(form_ids) - 1 - boundary_positions[-1]) if len(boundary_positions) else None,
            tags=tokenizer.get_tags(used_tag_ids),
        )

    def read_form_table(self, columns: list[str]) -> pl.DataFrame:
        """Return one row per form id of the block.

        Args:
            columns: The columns to read, of `form`, `word`, `capitalised` and `count`.
        """
        return deserialize_table(self._read_file("forms"), columns)

    def read_form_ids(self) -> Array:
        """Return each position's row in the block's form table."""
        return deserialize_array(self._read_file("form-ids"))

    def read_tag_ids(self) -> Array:
        """Return each position's tag id, or 0 for no tag. The file exists only if `BlockSummary.tags` is not empty."""
        return deserialize_array(self._read_file("tag-ids"))

    def read_document_starts(self) -> Array:
        """Return the position at which each of the block's documents starts."""
        return deserialize_array(self._read_file("document-starts"))

    def read_metadata(self) -> pl.DataFrame:
        """Return the metadata table of the block's documents, which are numbered from 0."""
        return deserialize_table(self._read_file("metadata"))

    def _write_file(self, suffix: str, data: bytes) -> None:
        self.directory.write_bytes(f"{self.name}.{suffix}", data)

    def _read_file(self, suffix: str) -> bytes:
        return self.directory.read_bytes(f"{self.name}.{suffix}")
