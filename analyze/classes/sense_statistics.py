"""The corpus statistics of each sense, from which its features are built, and the records of induced classes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from ...store.serialization import Array
from .matrices import SparseMatrix, build_one_hot
from .mixture import WordFeatures
from .neighbor_counts import NeighborCounts
from .senses import SenseClassifier
from .spelling import AffixIndex
from .token_contexts import CASE_COUNT, CASE_UNKNOWN, TokenContexts

# When a word's counts are divided among its senses, results below _MIN_FRACTIONAL_COUNT are set to 0.
_MIN_FRACTIONAL_COUNT = 1e-3


@dataclass(frozen=True, kw_only=True)
class SenseStatistics:
    """Counts with one row for each sense id. Before `split_by_sense`, each word is a single sense.

    Attributes:
        words: The word type of each sense.
        neighbor_counts: The neighbours by fine class, each matrix of shape (senses, fine classes + 2).
        case_counts: The numbers of capitalised and uncapitalised tokens, excluding sentence-initial tokens, shape
            (senses, 2).
        fine_labels: The fine class of each core word, shape (core words,).
        affix_index: The index of the core words, or None if spelling is not used.
    """

    words: pl.Series
    neighbor_counts: NeighborCounts
    case_counts: Array
    fine_labels: Array
    affix_index: AffixIndex | None

    def get_features(self, sense_ids: slice | Array) -> WordFeatures:
        """Return the features of some senses of the corpus.

        Args:
            sense_ids: The rows to select.
        """
        return self.build_features(self.words[sense_ids], self.neighbor_counts[sense_ids], self.case_counts[sense_ids])

    def build_features(self, words: pl.Series, neighbor_counts: NeighborCounts, case_counts: Array) -> WordFeatures:
        """Return the features of any words, which need not occur in the corpus.

        Args:
            words: The word types.
            neighbor_counts: Their neighbours by fine class, each matrix of shape (words, fine classes + 2).
            case_counts: Their numbers of capitalised and uncapitalised tokens, excluding sentence-initial tokens, shape
                (words, 2).
        """
        spelling = None
        if self.affix_index is not None:
            token_counts = np.maximum(neighbor_counts.following.sum(axis=1), 1)
            spelling = self.affix_index.extract_features(words, token_counts, case_counts)
        fine_membership = build_one_hot(self.fine_labels)
        return WordFeatures(neighbor_counts.following, neighbor_counts.preceding, spelling, fine_membership)

    def split_by_sense(
        self, senses: SenseClassifier, sample: TokenContexts, sample_sense_ids: Array
    ) -> SenseStatistics:
        """Divide each count of an ambiguous word among its senses, in the proportions observed in `sample`.

        Args:
            senses: The classifier that defines the sense ids.
            sample: Sampled tokens, with their neighbours given by fine class.
            sample_sense_ids: The sense id of each sampled token, shape (tokens,).

        Returns:
            The statistics with one row for each sense id, where this object has one for each word id.
        """
        word_ids = senses.word_ids
        ambiguous_sense_ids = np.flatnonzero(senses.row_by_word_id[word_ids] >= 0)
        ambiguous_count = len(ambiguous_sense_ids)
        row_by_sense_id = np.full(len(word_ids), -1)
        row_by_sense_id[ambiguous_sense_ids] = np.arange(ambiguous_count)
        is_ambiguous_token = row_by_sense_id[sample_sense_ids] >= 0
        ambiguous_sample = sample.select_rows(is_ambiguous_token)
        token_rows = row_by_sense_id[sample_sense_ids[is_ambiguous_token]]
        sense_word_ids = word_ids[ambiguous_sense_ids]
        word_membership = build_one_hot(senses.row_by_word_id[sense_word_ids], len(senses.ambiguous_word_ids))
        # `split_counts` stacks the rows of the ambiguous senses below the rows of all words. `stacked_rows` maps each
        # sense id to its row in the stacked matrix.
        stacked_rows = np.where(row_by_sense_id < 0, word_ids, len(self.words) + row_by_sense_id)

        def split_counts(word_counts: SparseMatrix, token_columns: Array, column_count: int) -> SparseMatrix:
            token_cells = token_rows * column_count + token_columns
            sample_counts = np.bincount(token_cells, minlength=ambiguous_count * column_count).reshape(-1, column_count)
            # If a column has no sampled tokens of a word, the 1e-9 term allocates the word's count in that column in
            # proportion to the token counts of its senses.
            weights = sample_counts + 1e-9 * sample_counts.sum(axis=1, keepdims=True)
            weights = weights[:, : word_counts.shape[1]]
            word_weights = word_membership @ (word_membership.T @ weights)
            sense_counts = word_counts[sense_word_ids].toarray() * weights / word_weights
            sense_counts = np.where(sense_counts < _MIN_FRACTIONAL_COUNT, 0, sense_counts).astype(np.float32)
            return sparse.vstack([word_counts, sparse.csr_array(sense_counts)], format="csr")[stacked_rows]

        neighbor_column_count = self.neighbor_counts.following.shape[1]
        following = split_counts(self.neighbor_counts.following, ambiguous_sample.right_ids, neighbor_column_count)
        preceding = split_counts(self.neighbor_counts.preceding, ambiguous_sample.left_ids, neighbor_column_count)
        case_counts = split_counts(sparse.csr_array(self.case_counts), ambiguous_sample.letter_cases, CASE_COUNT)
        return SenseStatistics(
            words=self.words[word_ids],
            neighbor_counts=NeighborCounts(following, preceding),
            case_counts=case_counts.toarray()[:, :CASE_UNKNOWN],
            fine_labels=self.fine_labels,
            affix_index=self.affix_index,
        )


class ClassAssignment(NamedTuple):
    """The classes of all words, or of all senses.

    Attributes:
        labels: The class of each item, shape (items,).
        confidence: The tempered posterior probability of that class, shape (items,).
    """

    labels: Array
    confidence: Array


@dataclass(frozen=True, kw_only=True)
class InducedClasses:
    """The complete result of class induction. Classes are numbered in the sorted order of their `paths`.

    Attributes:
        word_assignment: The class of each word id, based on all tokens of the word.
        sense_assignment: The class of each sense id.
        typicality: The cosine similarity of each word's neighbours to the mean of its class, shape (words,).
        paths: The bit string of each class in the merge tree.
        senses: The classifier that assigns a sense to each token.
        sense_statistics: The counts of each sense id.
    """

    word_assignment: ClassAssignment
    sense_assignment: ClassAssignment
    typicality: Array
    paths: list[str]
    senses: SenseClassifier
    sense_statistics: SenseStatistics
