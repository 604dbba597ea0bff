"""Reading the metadata of a corpus's documents.

If the documents of a token block have metadata, a table is stored next to the block's first shard. It has a row for
each `document`, `key` and `value`, and covers every document that has tokens in the block. For a list, the column
`items` holds its elements. A null `value` means that the document has a value that was too large to store. Every
document also has the keys `file` and `folder`, which are derived from the name of its source file.
"""

import posixpath
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from . import legacy
from .corpus import Corpus
from .errors import Remedy, StageNotBuiltError
from .serialization import Array, deserialize_table
from .token_blocks import get_position_table_path, has_surface_forms, locate_documents, read_source_table

# The key in `CorpusSummary.counts` that counts the metadata values that were too large to store.
OMITTED_VALUES_COUNTER = "metadata_values_too_large_to_keep"
METADATA_SCHEMA = pl.Schema(
    {"document": pl.Int64(), "key": pl.String(), "value": pl.String(), "items": pl.List(pl.String)}
)

# The metadata keys that `get_file_metadata` derives from the name of a source file.
_FILE_KEYS = ("file", "folder")


class ListValue(NamedTuple):
    """A list in a document's metadata.

    Attributes:
        text: The list as one string, which names the document's group when documents are grouped by this key.
        items: The elements, which conditions test individually.
    """

    text: str
    items: tuple[str, ...]


def get_metadata_path(shard_path: str) -> str:
    """Return the path of a token block's metadata table.

    Args:
        shard_path: The path of the block's first shard in the run directory.
    """
    return shard_path.removesuffix(".tar") + ".documents.parquet"


def get_file_metadata(file_name: str) -> dict[str, str]:
    """Return the metadata keys `file` and `folder`, which every document of a source file has.

    Args:
        file_name: The name of the source file, with forward slashes.
    """
    return {"file": file_name, "folder": posixpath.dirname(file_name) or "."}


class DocumentMetadata:
    """A reader of the documents' metadata, one token block at a time.

    Args:
        corpus: The ingested corpus.

    Attributes:
        corpus: The ingested corpus.
        sources: Its table of source files, from `read_source_table`.
        block_indices: The indices of its token blocks.

    Raises:
        StageNotBuiltError: If srlex 0.1 ingested the corpus.
    """

    def __init__(self, corpus: Corpus) -> None:
        if not has_surface_forms(corpus):
            raise StageNotBuiltError(
                f"{corpus.directory} was ingested by srlex 0.1, which stored no document metadata.",
                remedy=Remedy(
                    python="Ingest the corpus again with srlex.ingest.ingest.",
                    shell="Ingest the corpus again with `srlex ingest`.",
                ),
            )
        self.corpus = corpus
        self.sources = read_source_table(corpus)
        self.block_indices = range(len(corpus.summary["passages"]))
        omitted_value_count = corpus.summary["counts"].get(OMITTED_VALUES_COUNTER, 0)
        self._has_unmarked_omissions = legacy.has_unmarked_omissions(corpus.manifest.revision, omitted_value_count)

    def _read_block_table(self, block_index: int) -> pl.DataFrame:
        """Return a block's metadata table with `METADATA_SCHEMA`. It is empty if the block has no stored table."""
        corpus = self.corpus
        path = get_metadata_path(corpus.summary["passages"][block_index][0])
        if path not in corpus.manifest.files:
            return METADATA_SCHEMA.to_frame()
        table = deserialize_table(corpus.manifest.read_file(corpus.directory, path))
        return legacy.add_missing_items_column(table)

    def list_keys(self) -> list[str]:
        """Return the sorted metadata keys of all documents, including `file` and `folder`."""
        keys = set(_FILE_KEYS)
        for block_index in self.block_indices:
            keys.update(self._read_block_table(block_index)["key"].unique())
        return sorted(keys)

    def read_example_values(self, count: int) -> dict[str, list[str]]:
        """Return the first distinct values of each metadata key, sorted by key.

        Args:
            count: The maximum number of values for each key.
        """
        values_by_key: dict[str, list[str]] = {}
        for key, value in self._iter_example_candidates(count):
            values = values_by_key.setdefault(key, [])
            if len(values) < count and value not in values:
                values.append(value)
        return dict(sorted(values_by_key.items()))

    def _iter_example_candidates(self, count: int) -> Iterator[tuple[str, str]]:
        """Yield (key, value) pairs: the first `count` of each key in each block, then those of the source files."""
        for block_index in self.block_indices:
            pairs = self._read_block_table(block_index)["key", "value"].drop_nulls().unique(maintain_order=True)
            yield from pairs.group_by("key").head(count).rows()
        for file_name in self.sources.filter(pl.col("documents") > 0)["source"]:
            yield from get_file_metadata(file_name).items()

    def read_values(self, block_index: int, document_ids: Array, keys: Sequence[str]) -> list[pl.Series]:
        """Read the metadata of some documents of a token block.

        Args:
            block_index: The index of the block.
            document_ids: The indices of the documents in the corpus, with shape (documents,).
            keys: The metadata keys.

        Returns:
            For each key, a series with that name and each document's value, which is null if the document has none.
        """
        block_table = self._read_block_table(block_index)
        id_series = pl.Series(document_ids, dtype=pl.Int64)
        file_names = locate_documents(self.sources, document_ids)["source"]
        columns = []
        for key in keys:
            rows = block_table.filter(key=key)
            values = id_series.replace_strict(rows["document"], rows["value"], default=None, return_dtype=pl.String)
            if key in _FILE_KEYS:
                value_by_file = {file_name: get_file_metadata(file_name)[key] for file_name in file_names.unique()}
                values = values.fill_null(file_names.replace(value_by_file))
            columns.append(values.alias(key))
        return columns

    def get_condition_values(self, block_index: int, document_ids: Array, key: str) -> pl.Series:
        """Return the list of values that a condition on `key` tests, for each of some documents of a token block.

        The list has the value, or the items of a list, or the values of a nested object. It is empty if the document
        has no such key, and contains a null if one of the values was not stored.

        Args:
            block_index: The index of the block.
            document_ids: The indices of the documents in the corpus, with shape (documents,).
            key: The metadata key. Dots separate the keys of nested objects.
        """
        stored_key = pl.col("key")
        is_key_or_child = (stored_key == key) | stored_key.str.starts_with(f"{key}.")
        is_omitted_parent = pl.col("value").is_null() & pl.lit(key).str.starts_with(stored_key + ".")
        rows = self._read_block_table(block_index).filter(is_key_or_child | is_omitted_parent)
        row_values = pl.col("items").fill_null(pl.concat_list("value"))
        value_lists = rows.group_by("document").agg(
            values=row_values.list.explode(keep_nulls=True, empty_as_null=False)
        )
        table = pl.DataFrame({"document": document_ids}, {"document": pl.Int64})
        table = table.join(value_lists, on="document", how="left", maintain_order="left")
        if key in _FILE_KEYS:
            default_values = pl.concat_list(self.read_values(block_index, document_ids, [key])[0])
        elif self._has_unmarked_omissions:
            default_values = pl.lit([None], pl.List(pl.String))
        else:
            default_values = pl.lit([], pl.List(pl.String))
        return table.select(pl.col("values").fill_null(default_values)).to_series()

    def read_training_offsets(self) -> list[Array]:
        """Return two arrays of positions in the training stream: where files start, and where documents start."""
        corpus = self.corpus
        tables = []
        # The first shard starts at stream position 1, because position 0 is the initial `<eos>`, which no shard stores.
        shard_start = 1
        for shard_path, shard_length in corpus.get_shard_lengths().items():
            data = corpus.manifest.read_file(corpus.directory, get_position_table_path(shard_path))
            document_changes = deserialize_table(data, ["position", "document"]).drop_nulls()
            tables.append(document_changes.select(pl.col("position").cast(pl.Int64) + shard_start, "document"))
            shard_start += shard_length
        # Select the first row of each document. `cum_max` skips the rows of `<eos>` tokens that the validation split
        # inserted, which have the document id 0.
        document_starts = pl.concat(tables).filter(pl.col("document").cum_max().is_first_distinct())
        file_names = locate_documents(self.sources, document_starts["document"].to_numpy())["source"]
        positions = document_starts["position"]
        return [positions.filter(file_names.is_first_distinct()).to_numpy(), positions.to_numpy()]
