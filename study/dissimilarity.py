"""Dissimilarity matrices of a word list, for representational similarity analysis."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from ..formats.tables.reader import read_word_list
from ..formats.text_files import FilePath
from ..runner.settings.validation import check_value
from ..store.arguments import reject_table
from ..store.directory import RunLocation
from ..store.errors import InputError
from ..store.progress import NULL_REPORTER, Reporter
from ..store.run import Run, resolve_run
from ..store.serialization import Array
from .embeddings import get_adjusted_vectors
from .vocabulary import format_out_of_vocabulary_note

type DistanceName = Literal["adjusted", "hellinger"]


@dataclass(frozen=True, kw_only=True)
class Dissimilarities:
    """The result of `dissimilarities`.

    Attributes:
        words: The word of each row and column, in the order of the input list and normalised as the corpus was.
        gammas: The discount factor of each matrix.
        distance: The name of the distance measure.
        matrices: The symmetric matrices, with shape (gammas, words, words), as `rsatoolbox.rdm.RDMs` accepts them.
        missing: The words of the input list that are outside the vocabulary.
    """

    words: list[str]
    gammas: tuple[float, ...]
    distance: DistanceName
    matrices: Array
    missing: list[str]

    def table(self) -> pl.DataFrame:
        """Convert the matrices to a table of word pairs.

        Returns:
            A table with one row for each discount factor and unordered pair, in the order of rsatoolbox's vectors,
            and these columns:

            - `gamma`: The discount factor.
            - `first`, `second`: The two words.
            - `dissimilarity`: Their distance, or null if either word is outside the vocabulary.
        """
        row_indices, column_indices = np.triu_indices(len(self.words), 1)
        words = pl.Series(self.words)
        pairs = pl.DataFrame({"first": words.gather(row_indices), "second": words.gather(column_indices)})
        tables = [
            pairs.select(pl.lit(gamma).alias("gamma"), pl.all(), dissimilarity=matrix[row_indices, column_indices])
            for gamma, matrix in zip(self.gammas, self.matrices, strict=True)
        ]
        return pl.concat(tables).fill_nan(None)


def dissimilarities(
    run: RunLocation,
    words: Sequence[str] | FilePath,
    *,
    gamma: float | None = None,
    distance: DistanceName = "adjusted",
    drop_missing: bool = False,
    encoding: str = "utf-8",
    reporter: Reporter = NULL_REPORTER,
) -> Dissimilarities:
    """Compute the pairwise dissimilarities of a list of words, with one matrix for each discount factor.

    Args:
        run: The path or URL of a trained run, or a `Run`.
        words: A list of words, or the path of a file with one word per line or with the column `word`. The words are
            normalised as the corpus was. A repeated word is reported and included once.
        gamma: One of the run's discount factors. By default, all of them are used.
        distance: "adjusted" is 1 minus the cosine that `similarity` reports, which corrects for the sampling noise in
            the rows of rare words. "hellinger" is the Hellinger distance between complete rows of the successor
            representation, without that correction.
        drop_missing: Omit words outside the vocabulary. By default their rows and columns are filled with NaN, so that
            the matrices stay aligned with other matrices for the same list.
        encoding: The text encoding of the file.
        reporter: Receives notes about repeated and missing words.

    Returns:
        A `Dissimilarities` object. Its `matrices` have the shape (gammas, words, words), `words` and `gammas` label
        those axes, and `missing` lists the words outside the vocabulary. `table()` converts it to a table of pairs,
        and `export_dissimilarities` writes it to a file.

    Raises:
        InputError: If fewer than two of the words are in the vocabulary, the run was not trained with `gamma`, or
            `distance` is invalid.

    Examples:
        >>> study.dissimilarities("runs/default", ["war", "peace", "would"], gamma=0.2).matrices.shape
        (1, 3, 3)
    """
    run = resolve_run(run)
    check_value(distance in ("adjusted", "hellinger"), "distance", distance, "one of adjusted, hellinger")
    unique_words = _resolve_words(run, words, encoding, reporter)
    known_words = [word for word in unique_words if word in run]
    missing_words = [word for word in unique_words if word not in run]
    if len(known_words) < 2:
        raise InputError(
            f"Only {len(known_words)} of the {len(unique_words)} listed words are in the vocabulary, but at least 2 "
            "are required. Retrain with train.keep_words=PATH, where PATH is the word list, to add the listed words "
            "that occur in the corpus to the vocabulary."
        )
    if missing_words:
        consequence = "they are omitted" if drop_missing else "their dissimilarities are NaN"
        reporter.note(format_out_of_vocabulary_note(missing_words, consequence))

    matrix_words = known_words if drop_missing else unique_words
    known_indices = np.flatnonzero([word in run for word in matrix_words])
    gammas = run.select_gammas(gamma)
    matrices = np.full((len(gammas), len(matrix_words), len(matrix_words)), np.nan)
    for selected_gamma, matrix in zip(gammas, matrices, strict=True):
        if distance == "adjusted":
            word_ids = [run.get_word_id(word) for word in known_words]
            adjusted_vectors = get_adjusted_vectors(run, selected_gamma, reporter=reporter)
            distances = _compute_cosine_distances(adjusted_vectors[word_ids])
        else:
            distances = _compute_hellinger_distances(run.rows(known_words, selected_gamma))
        matrix[np.ix_(known_indices, known_indices)] = distances
        np.fill_diagonal(matrix, 0)
    return Dissimilarities(
        words=matrix_words, gammas=gammas, distance=distance, matrices=matrices, missing=missing_words
    )


def _resolve_words(run: Run, words: Sequence[str] | FilePath, encoding: str, reporter: Reporter) -> list[str]:
    """Return the normalised words of a list or file in their original order, without duplicates."""
    if isinstance(words, str | os.PathLike):
        words = read_word_list(os.fspath(words), encoding, reporter=reporter)["word"].to_list()
    reject_table(words, "words")
    normalized_words = [run.corpus.normalize_word(word) for word in words]
    unique_words = list(dict.fromkeys(normalized_words))
    if len(unique_words) < len(normalized_words):
        reporter.note(
            f"The word list contains duplicates: it has {len(normalized_words)} entries, but only {len(unique_words)} "
            "distinct words. Each word is included once."
        )
    return unique_words


def _compute_hellinger_distances(rows: Array) -> Array:
    """Return the pairwise distances of the rows after scaling each to sum to 1, shape (rows, rows), from 0 to 1."""
    row_sums = rows.sum(axis=1, keepdims=True, dtype=np.float64)
    distances: Array = np.sqrt(_compute_cosine_distances(np.sqrt(rows / row_sums)))
    return distances


def _compute_cosine_distances(unit_vectors: Array) -> Array:
    unit_vectors = unit_vectors.astype(np.float64)
    distances: Array = np.maximum(1 - unit_vectors @ unit_vectors.T, 0)
    return distances
