"""`Run`: read-only access to the results in a run directory."""

from __future__ import annotations

import difflib
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter
from typing import TYPE_CHECKING, Any

import numpy as np

from .arguments import reject_table
from .chunk_reader import ChunkReader, GroupReader, MatrixLayout
from .corpus import Corpus
from .directory import Directory, RunLocation
from .display import build_overview, render_overview_html
from .errors import InputError, Remedy, ReplacedError, StageNotBuiltError, UnknownWordError
from .manifests import Manifest, list_stored_stages, read_current_manifest, require_manifest
from .serialization import Array, deserialize_table
from .sr_zarr import COLUMN_DIMENSIONS, get_normalizer_name

if TYPE_CHECKING:
    import dask.array as da
    import polars as pl
    import xarray as xr
    import zarr

MODEL_VOCABULARY_PATH = "model/vocabulary.parquet"
# The path of the PCA vectors of all words. The `{}` placeholder is the index of the discount factor.
VECTORS_PATH_TEMPLATE = "analysis/vectors-{}.npy"
PREFETCH_CHUNK_COUNT = 4

# A `gamma` argument matches a stored discount factor if the two differ by less than _GAMMA_TOLERANCE.
_GAMMA_TOLERANCE = 1e-6


@dataclass(frozen=True, kw_only=True)
class Chunk:
    """Consecutive complete rows of the matrix of one discount factor, as `Run.chunks` yields them.

    Attributes:
        gamma: The discount factor.
        start: The index of the first row in the matrix.
        words: The word of each row.
        successors: The word of each column, which is the complete vocabulary.
        values: A float32 array of shape (len(words), len(successors)). `values[i, j]` is the expected discounted count
            of `successors[j]` after `words[i]`.
    """

    gamma: float
    start: int
    words: list[str]
    successors: list[str]
    values: Array

    def __repr__(self) -> str:
        return f"Chunk(gamma={self.gamma}, rows {self.start} to {self.start + len(self.words)})"


class Run:
    """The results in a run directory: the vocabulary, the successor representations (SRs) and the result tables.

    Get a `Run` from `srlex.open_run` or `srlex.run`. Its methods normalise words in the same way as the corpus, so
    "Nation" finds "nation" in a lowercased corpus. `word in run` tests whether a word is in the vocabulary.

    With `predecessors=True`, a method reads the predecessor representation, which is the SR of the reversed text. Only
    runs that were trained with `train.predecessors=true` have one.

    A `Run` caches the data that it has read, and can be sent to Dask workers. It can read stages that finish after it
    was opened. Once the corpus or the model that it has read is replaced, it raises `ReplacedError`.

    Args:
        directory: The run directory.

    Attributes:
        directory: The run directory.
        corpus: The reader of the ingested corpus.
    """

    def __init__(self, directory: Directory) -> None:
        self.directory = directory
        self.corpus = Corpus(directory)

    def _build_overview(self) -> dict[str, str]:
        try:
            return build_overview(self.get_manifests())
        except ReplacedError:
            return {"State": "replaced since it was opened: reopen it with srlex.open_run"}

    def __repr__(self) -> str:
        lines = [f"{label}: {text}" for label, text in self._build_overview().items()]
        return "\n  ".join([f"srlex run at {self.directory}", *lines])

    def _repr_html_(self) -> str:
        return render_overview_html(f"srlex run at {self.directory}", self._build_overview())

    def __getstate__(self) -> dict[str, Any]:
        # Pickle `corpus` and `train_manifest`, so that a Dask worker reads the same corpus and model. Omit the cached
        # data.
        pickled_attributes = ("directory", "corpus", "train_manifest")
        return {name: value for name, value in vars(self).items() if name in pickled_attributes}

    def check_not_replaced(self) -> None:
        """Check that the run directory still contains the corpus and the model that this object has read.

        Raises:
            ReplacedError: If either has been replaced.
        """
        self.corpus.manifest.check_not_replaced(self.directory)
        if "train_manifest" in vars(self):
            self.train_manifest.check_not_replaced(self.directory)

    def get_manifest(self, stage: str) -> Manifest | None:
        """Return the settings, summary and file list of a stage, or None if the stage is missing or out of date.

        Args:
            stage: "ingest", "train", "analyze", "classes" or "report".
        """
        self.check_not_replaced()
        return read_current_manifest(self.directory, stage)

    def _iter_current_manifests(self) -> Iterator[tuple[str, Manifest]]:
        """Yield the name and the manifest of each stage that is up to date, in alphabetical order."""
        self.check_not_replaced()
        for stage in list_stored_stages(self.directory):
            manifest = read_current_manifest(self.directory, stage)
            if manifest is not None:
                yield stage, manifest

    def get_manifests(self) -> dict[str, Manifest]:
        """Return the manifests of all stages that are up to date, by stage name, with each stage after its inputs."""
        manifests = dict(self._iter_current_manifests())
        dependencies = {stage: manifest.inputs for stage, manifest in manifests.items()}
        return {stage: manifests[stage] for stage in TopologicalSorter(dependencies).static_order()}

    def read_file(self, name: str) -> bytes:
        """Return the content of a file that a finished stage wrote, after verifying its checksum.

        Args:
            name: The path of the file in the run directory, such as "analysis/classes.tsv".

        Raises:
            StageNotBuiltError: If no stage that is up to date lists the file.
            DamagedError: If the file is missing or does not match its checksum.
        """
        for _, manifest in self._iter_current_manifests():
            if name in manifest.files:
                return manifest.read_file(self.directory, name)
        raise StageNotBuiltError(
            f"No finished stage of {self.directory} has written {name}. "
            "Check the file name, or first build the stage that writes the file."
        )

    def table(self, name: str) -> pl.DataFrame:
        """Return a stored table as a polars data frame.

        Args:
            name: The name of a table in `analysis/`, such as "metrics", or the path of any Parquet file in the run
                directory, such as "model/held_out.parquet". Printing the `Run` lists the names.

        Raises:
            StageNotBuiltError: If no stage that is up to date has written the table.
        """
        path = name if "/" in name else f"analysis/{name}.parquet"
        return deserialize_table(self.read_file(path))

    @cached_property
    def train_manifest(self) -> Manifest:
        """The manifest of the model that this object reads."""
        self.check_not_replaced()
        return require_manifest(self.directory, "train")

    @cached_property
    def vocabulary(self) -> pl.DataFrame:
        """The model's vocabulary as a polars data frame: the special tokens, then the words by descending count.

        The columns are `id` (the word's row and column in the matrices), `word`, `count`, `pos` (the majority tag) and
        `corpus_id` (the word's id in the ingested corpus, which is null for the special tokens).
        """
        return deserialize_table(self.train_manifest.read_file(self.directory, MODEL_VOCABULARY_PATH))

    @cached_property
    def words(self) -> list[str]:
        """The column `word` of `vocabulary`, which labels the rows and columns of the matrices."""
        return self.vocabulary["word"].to_list()

    @property
    def first_word_id(self) -> int:
        """The id of the first ordinary word. The lower ids are `<eos>` and the unknown-word tokens."""
        return self.vocabulary["corpus_id"].null_count()

    @cached_property
    def word_counts(self) -> Array:
        """Each word's corpus count, as float64 with shape (vocabulary,). An unused unknown-word token has count 1."""
        counts: Array = np.maximum(self.vocabulary["count"].to_numpy(), 1).astype(np.float64)
        return counts

    @property
    def gammas(self) -> tuple[float, ...]:
        """The discount factors of the model. Methods use the first one by default."""
        return tuple(self.train_manifest.settings["gammas"])

    @property
    def has_predecessors(self) -> bool:
        """Whether the model has predecessor representations, which `train.predecessors=true` learns."""
        return bool(self.train_manifest.settings["predecessors"])

    @cached_property
    def _word_ids(self) -> dict[str, int]:
        return {word: word_id for word_id, word in enumerate(self.words)}

    def find_word_id(self, word: str) -> int | None:
        """Return the index of a word's row and column, or None if the word is not in the vocabulary.

        Args:
            word: The word. It is normalised unless the vocabulary contains exactly this spelling.
        """
        if word in self._word_ids:
            return self._word_ids[word]
        return self._word_ids.get(self.corpus.normalize_word(word))

    def __contains__(self, word: str) -> bool:
        return self.find_word_id(word) is not None

    def get_word_id(self, word: str) -> int:
        """Return the index of a word's row and column.

        Args:
            word: The word. It is normalised unless the vocabulary contains exactly this spelling.

        Raises:
            UnknownWordError: If the word is not in the vocabulary. The message gives the reason and similar words.
        """
        word_id = self.find_word_id(word)
        if word_id is None:
            raise UnknownWordError(self._format_unknown_word_message(self.corpus.normalize_word(word)))
        return word_id

    def _format_unknown_word_message(self, word: str) -> str:
        word_types = self.corpus.read_vocabulary("word", "count")
        count = int(word_types.filter(word=word)["count"].sum())
        if count == 0:
            reason = "it occurs 0 times in the corpus."
        else:
            settings = self.train_manifest.settings
            setting_name = "min_count" if count < settings["min_count"] else "vocabulary_size"
            reason = (
                f"it occurs {count:,} times in the corpus, too rarely for train.{setting_name}="
                f"{settings[setting_name]}. To include it, list it in the train.keep_words file and train again."
            )
        return f"{word!r} is not in the vocabulary: {reason}{format_close_spellings(word, self.words)}"

    def _get_word_ids(self, words: Iterable[str]) -> Array:
        reject_table(words, "words")
        if isinstance(words, str):
            words = [words]
        return np.array([self.get_word_id(word) for word in words], np.intp)

    def get_gamma_index(self, gamma: float | None = None) -> int:
        """Return the index of a discount factor in `gammas`, which is its index on the first axis of the matrices.

        Args:
            gamma: One of `gammas`, by default the first.

        Raises:
            InputError: If the run does not have this discount factor.
        """
        for gamma_index, stored_gamma in enumerate(self.gammas):
            if gamma is None or abs(gamma - stored_gamma) < _GAMMA_TOLERANCE:
                return gamma_index
        available_gammas = ", ".join(map(str, self.gammas))
        raise InputError(f"gamma={gamma} is invalid: it must be one of the run's discount factors, {available_gammas}.")

    def select_gammas(self, gamma: float | None) -> tuple[float, ...]:
        """Return the stored discount factors that an optional `gamma` argument selects.

        Args:
            gamma: One of `gammas`, or None for all of them.
        """
        if gamma is None:
            return self.gammas
        return (self.gammas[self.get_gamma_index(gamma)],)

    def _select_matrix(self, predecessors: bool) -> str:
        """Return the name of the requested matrix in `sr.zarr`, after checking that the run has it."""
        if not predecessors:
            return "sr"
        if not self.has_predecessors:
            raise InputError(
                f"{self.directory} has no predecessor representations, because it was trained with "
                "train.predecessors=false.",
                remedy=Remedy(
                    python='Train the model again with srlex.train.train(run, {"predecessors": True}).',
                    shell="Train the model again with --set train.predecessors=true.",
                ),
            )
        return "pr"

    @cached_property
    def _group_reader(self) -> GroupReader:
        return GroupReader(self.directory, self.train_manifest)

    @cached_property
    def _matrix_layout(self) -> MatrixLayout:
        """The dimensions of the matrices, which are the same for "sr" and "pr"."""
        return self._group_reader.read_layout("sr")

    @cached_property
    def _zarr_arrays(self) -> dict[str, zarr.Array[Any]]:
        """The cache of `to_zarr`, by matrix name. It is a property, so that an unpickled `Run` has one too."""
        return {}

    def get_chunk_reader(self, gamma: float | None = None, *, predecessors: bool = False) -> ChunkReader:
        """Return the fastest reader for access by word id, as in `run.get_chunk_reader(0.5).read_submatrix(ids, ids)`.

        Args:
            gamma: One of `gammas`, by default the first.
            predecessors: Whether to read the predecessor representation.
        """
        matrix_name = self._select_matrix(predecessors)
        return ChunkReader(self._group_reader, matrix_name, self.get_gamma_index(gamma), self._matrix_layout)

    def rows(self, words: Iterable[str], gamma: float | None = None, *, predecessors: bool = False) -> Array:
        """Return the SRs of several words: the expected discounted count of every word after each of them.

        Args:
            words: The words whose rows to read.
            gamma: One of `gammas`, by default the first.
            predecessors: Whether to read the predecessor representation.

        Returns:
            A float32 array of shape (len(words), vocabulary). Each row sums to 1/(1-γ).

        Raises:
            UnknownWordError: If a word is not in the vocabulary.
        """
        reader = self.get_chunk_reader(gamma, predecessors=predecessors)
        return reader.read_submatrix(self._get_word_ids(words), slice(None))

    def row(self, word: str, gamma: float | None = None, *, predecessors: bool = False) -> Array:
        """Return the SR of one word: the expected discounted count of every word after it.

        Args:
            word: The word whose row to read.
            gamma: One of `gammas`, by default the first.
            predecessors: Whether to read the predecessor representation.

        Returns:
            A float32 array of shape (vocabulary,), in the order of `words`. It sums to 1/(1-γ).

        Raises:
            UnknownWordError: If the word is not in the vocabulary.
        """
        return self.rows([word], gamma, predecessors=predecessors).ravel()

    def columns(self, words: Iterable[str], gamma: float | None = None, *, predecessors: bool = False) -> Array:
        """Return the expected discounted count of each of several words after every word of the vocabulary.

        Args:
            words: The words whose columns to read.
            gamma: One of `gammas`, by default the first.
            predecessors: Whether to read the predecessor representation.

        Returns:
            A float32 array of shape (vocabulary, len(words)).

        Raises:
            UnknownWordError: If a word is not in the vocabulary.
        """
        reader = self.get_chunk_reader(gamma, predecessors=predecessors)
        return reader.read_submatrix(slice(None), self._get_word_ids(words))

    def column(self, word: str, gamma: float | None = None, *, predecessors: bool = False) -> Array:
        """Return the expected discounted count of one word after every word of the vocabulary.

        Args:
            word: The word whose column to read.
            gamma: One of `gammas`, by default the first.
            predecessors: Whether to read the predecessor representation.

        Returns:
            A float32 array of shape (vocabulary,), in the order of `words`.

        Raises:
            UnknownWordError: If the word is not in the vocabulary.
        """
        return self.columns([word], gamma, predecessors=predecessors).ravel()

    def compute_predecessor_rows(
        self, word_ids: Array, gamma: float | None = None, predecessor_ids: Array | slice = slice(None)
    ) -> Array:
        """Derive the discounted counts of words' predecessors from the columns of the SR, by Bayes' rule.

        The entry for a word w and a predecessor v is count(v) M(v, w) / count(w), where M is the SR. A complete row
        therefore sums to approximately 1/(1-γ).

        Args:
            word_ids: The ids of the words w, with shape (words,).
            gamma: One of `gammas`, by default the first.
            predecessor_ids: The ids of the predecessors v, by default the complete vocabulary.

        Returns:
            A float32 array of shape (words, predecessors).
        """
        counts = self.word_counts.astype(np.float32)
        rows: Array = self.get_chunk_reader(gamma).read_submatrix(predecessor_ids, word_ids).T
        rows *= counts[predecessor_ids]
        rows /= counts[word_ids, None]
        return rows

    def read_log_normalizers(self, gamma: float | None = None, *, predecessors: bool = False) -> Array:
        """Return the log-normaliser of each word's softmax. The network's logits are log((1-γ) row) plus this value.

        Args:
            gamma: One of `gammas`, by default the first.
            predecessors: Whether to read those of the predecessor representation.

        Returns:
            A float32 array of shape (vocabulary,). All values are 0 for the `exact` learner.
        """
        array_name = get_normalizer_name(self._select_matrix(predecessors))
        return self._group_reader.read_chunk_values(array_name, (self.get_gamma_index(gamma), 0)).copy()

    def to_zarr(self, *, predecessors: bool = False) -> zarr.Array[Any]:
        """Return the SRs as a read-only Zarr array with the dimensions (gamma, word, successor), indexed by position.

        Args:
            predecessors: Whether to return the predecessor representation.
        """
        from .zarr_adapter import open_zarr_array

        matrix_name = self._select_matrix(predecessors)
        if matrix_name not in self._zarr_arrays:
            self._zarr_arrays[matrix_name] = open_zarr_array(self._group_reader, matrix_name)
        return self._zarr_arrays[matrix_name]

    def to_dask(self, gamma: float | None = None, *, predecessors: bool = False) -> da.Array:
        """Return the SRs as a lazy Dask array, in blocks of complete rows.

        Args:
            gamma: One of `gammas` to get only its matrix. By default all matrices are included.
            predecessors: Whether to return the predecessor representation.

        Returns:
            A float32 array with the dimensions (gamma, word, successor), or (word, successor) if `gamma` is specified.
        """
        import dask.array as da

        zarr_array = self.to_zarr(predecessors=predecessors)
        dask_name = f"{zarr_array.basename}-{self.train_manifest.content_digest}-{hash(self.directory)}"
        dask_array: da.Array = da.from_array(
            zarr_array, chunks=(1, zarr_array.chunks[1], -1), name=dask_name, meta=np.empty((0, 0, 0), np.float32)
        )
        return dask_array if gamma is None else dask_array[self.get_gamma_index(gamma)]

    def to_xarray(self, *, predecessors: bool = False) -> xr.DataArray:
        """Return the SRs as a lazy xarray array with labels, as in `run.to_xarray().sel(gamma=0.2, word="the")`.

        Args:
            predecessors: Whether to return the predecessor representation.

        Returns:
            An array with the dimensions `gamma`, `word` and `successor`. With `predecessors=True`, the last dimension
            is named `predecessor`.
        """
        import xarray as xr

        matrix_name = self._select_matrix(predecessors)
        labels = np.array(self.words, dtype=object)
        coordinates = {"gamma": list(self.gammas), "word": labels, COLUMN_DIMENSIONS[matrix_name]: labels}
        return xr.DataArray(self.to_dask(predecessors=predecessors), coordinates, list(coordinates), name=matrix_name)

    def list_chunk_starts(self, gamma: float | None, rows: int) -> list[tuple[float, int]]:
        """Return the discount factor and the first row of each `Chunk` that `chunks` would yield.

        Args:
            gamma: One of `gammas`, or None for all of them.
            rows: The number of rows in a chunk.

        Raises:
            InputError: If `rows` is less than 1.
        """
        if rows < 1:
            raise InputError(f"rows={rows} is invalid: it must be at least 1.")
        gammas = self.select_gammas(gamma)
        first_rows = range(0, len(self.words), rows)
        return [(chunk_gamma, first_row) for chunk_gamma in gammas for first_row in first_rows]

    def read_chunk(self, gamma: float, start: int, *, rows: int, predecessors: bool = False) -> Chunk:
        """Return consecutive complete rows of one matrix.

        Args:
            gamma: One of `gammas`.
            start: The index of the first row.
            rows: The number of rows. The result has fewer at the end of the matrix.
            predecessors: Whether to read the predecessor representation.
        """
        row_slice = slice(start, start + rows)
        values = self.get_chunk_reader(gamma, predecessors=predecessors).read_submatrix(row_slice, slice(None))
        return Chunk(gamma=gamma, start=start, words=self.words[row_slice], successors=self.words, values=values)

    def chunks(self, gamma: float | None = None, *, rows: int = 250, predecessors: bool = False) -> Iterator[Chunk]:
        """Iterate over the SRs of all words in constant memory. Background threads prefetch the next few chunks.

        Args:
            gamma: One of `gammas` to read only its matrix. By default all matrices are read, one after another.
            rows: The number of rows in a chunk.
            predecessors: Whether to read the predecessor representation.

        Yields:
            A `Chunk` for each block of rows, with the attributes `gamma`, `start`, `words`, `successors` and `values`.
        """
        with ThreadPoolExecutor(PREFETCH_CHUNK_COUNT) as executor:
            futures: deque[Future[Chunk]] = deque()
            for chunk_gamma, start in self.list_chunk_starts(gamma, rows):
                futures.append(
                    executor.submit(self.read_chunk, chunk_gamma, start, rows=rows, predecessors=predecessors)
                )
                if len(futures) > PREFETCH_CHUNK_COUNT:
                    yield futures.popleft().result()
            while futures:
                yield futures.popleft().result()


def format_close_spellings(word: str, words: Iterable[str]) -> str:
    """Return a sentence that suggests similar words, to append to an error message, or "" if there are none.

    Args:
        word: The word that was not found.
        words: The candidate words.
    """
    similar_length_words = [candidate for candidate in words if abs(len(candidate) - len(word)) <= 2]
    matches = difflib.get_close_matches(word, similar_length_words, n=5, cutoff=0.7)
    return f" Close spellings: {', '.join(matches)}." if matches else ""


def resolve_run(run: RunLocation) -> Run:
    """Return the `Run` that an argument of the Python API refers to.

    Args:
        run: A path or URL, which is opened, or a `Run`, which is returned with its caches.

    Raises:
        ReplacedError: If `run` is a `Run` whose corpus or model has been replaced.
    """
    if not isinstance(run, Run):
        return Run(Directory.from_location(run))
    run.check_not_replaced()
    return run
