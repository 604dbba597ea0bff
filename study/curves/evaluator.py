"""Evaluation of one cell: each method induces categories from a text sample and is scored on the same words."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from ...analyze.classes.corpus_view import InMemoryCorpusView
from ...analyze.classes.induction import ClassInducer
from ...analyze.consensus import cluster_by_consensus
from ...analyze.features import ContextDistribution, create_feature_reader
from ...analyze.pca import compute_pca_scores
from ...analyze.settings import AnalyzeSettings, resolve_feature_transform
from ...ingest.shuffling import sample_shuffle_order
from ...store.serialization import Array
from ...store.word_types import UNK, is_punctuation
from ...train.counts.series import compute_rows_and_columns
from ...train.lambda_returns import LambdaReturn
from ...train.settings import TrainSettings
from .frames import compute_frame_membership
from .pair_scores import compute_pair_scores

# BOUNDARY_ID is the word id of the sequence boundary in an `InMemoryCorpusView`. It is also assigned to each scored
# word that does not occur in the sample.
BOUNDARY_ID = 0
# The label of a word that is in no category.
NO_CATEGORY = -1


@dataclass(frozen=True, kw_only=True)
class MethodResult:
    """The scores of one method in one cell. The field names are columns of `Curve.table`.

    Attributes:
        method: The name of the method.
        ari: See `PairScores`.
        accuracy: See `PairScores`.
        completeness: See `PairScores`.
        occurred: The number of scored words that occur in the sample.
        sampled_min: The lowest value of the band key in the sample, or None without bands.
        sampled_max: The highest value of the band key in the sample, or None without bands.
    """

    method: str
    ari: float
    accuracy: float | None
    completeness: float
    occurred: int
    sampled_min: float | None
    sampled_max: float | None


@dataclass(frozen=True, kw_only=True)
class CurveEvaluator:
    """The evaluation parameters that all cells share. It is sent to Dask workers.

    Attributes:
        words: The scored words.
        tags: The tag of each scored word.
        methods: The names of the methods to evaluate.
        gamma: The discount factor of the SRs.
        seed: The random seed of the clustering, the class induction and the shuffle.
        has_letter_case: Whether the corpus records the letter case of its tokens.
    """

    words: list[str]
    tags: list[str]
    methods: tuple[str, ...]
    gamma: float
    seed: int
    has_letter_case: bool

    def evaluate_sample(self, sample: pl.DataFrame) -> list[MethodResult]:
        """Return one result for each of `methods`.

        Args:
            sample: One row per token, with the columns that `InMemoryCorpusView` requires. A sample from a band also
                has the column `band_value`.
        """
        corpus_view = InMemoryCorpusView(sample, has_letter_case=self.has_letter_case)
        vocabulary = corpus_view.vocabulary
        scored_words = pl.Series(self.words)
        word_ids = scored_words.replace_strict(vocabulary, range(len(vocabulary)), default=BOUNDARY_ID).to_numpy()
        # Use one thread, so that the categories do not depend on the number of CPU cores. The rounding error of a
        # floating-point sum varies with the thread count.
        with threadpool_limits(1):
            membership_by_method = self._induce_categories(corpus_view, word_ids)

        band_values = sample["band_value"].to_numpy() if "band_value" in sample.columns else None
        results = []
        for method in self.methods:
            scores = compute_pair_scores(membership_by_method[method], self.tags)
            result = MethodResult(
                method=method,
                ari=scores.ari,
                accuracy=scores.accuracy,
                completeness=scores.completeness,
                occurred=int((word_ids != BOUNDARY_ID).sum()),
                sampled_min=None if band_values is None else band_values.min().item(),
                sampled_max=None if band_values is None else band_values.max().item(),
            )
            results.append(result)
        return results

    def _induce_categories(self, corpus_view: InMemoryCorpusView, word_ids: Array) -> dict[str, Array]:
        """Return each method's boolean membership matrix, shape (scored words, categories)."""
        membership_by_method: dict[str, Array] = {}
        token_ids = corpus_view.token_ids
        # The method names "both" and "successors" are also the values of `analyze.sides` that those methods use.
        sides_values = [method for method in self.methods if method in ("both", "successors")]
        if sides_values:
            membership_by_method |= self._cluster_words(token_ids, word_ids, sides_values)
        if "shuffled" in self.methods:
            is_fixed = corpus_view.is_sentence_end[corpus_view.word_id_by_corpus_id[token_ids]]
            order = sample_shuffle_order(is_fixed, np.random.default_rng(self.seed))
            membership_by_method["shuffled"] = self._cluster_words(token_ids[order], word_ids, ["both"])["both"]
        if "classes" in self.methods:
            label_by_word_id = np.append(NO_CATEGORY, self._induce_classes(corpus_view))
            membership_by_method["classes"] = _build_membership_matrix(label_by_word_id[word_ids])
        if "frames" in self.methods:
            is_word = ~is_punctuation(corpus_view.vocabulary) & (corpus_view.vocabulary != UNK).to_numpy()
            is_word[BOUNDARY_ID] = False
            membership_by_method["frames"] = compute_frame_membership(token_ids, is_word)[word_ids]
        return membership_by_method

    def _cluster_words(self, token_ids: Array, word_ids: Array, sides_values: list[str]) -> dict[str, Array]:
        """Return a membership matrix for each value of `analyze.sides`, as the analyze stage clusters an exact SR."""
        analyze_settings = AnalyzeSettings(seed=self.seed)
        train_settings = TrainSettings()
        cluster_count = len(set(self.tags))
        # Word ids are in descending order of frequency, so clipping `token_ids` maps all words outside the vocabulary
        # to `unknown_id`.
        unknown_id = train_settings.vocabulary_size - 1
        token_ids = np.minimum(token_ids, unknown_id)
        known_indices = np.flatnonzero((word_ids != BOUNDARY_ID) & (word_ids < unknown_id))
        known_indices = known_indices[np.argsort(word_ids[known_indices])]
        known_count = len(known_indices)
        labels = np.full(len(word_ids), NO_CATEGORY)
        if known_count <= cluster_count:
            return dict.fromkeys(sides_values, _build_membership_matrix(labels))

        lambda_return = LambdaReturn(self.gamma, train_settings.td_lambda)
        successor_rows, columns = compute_rows_and_columns(token_ids, word_ids[known_indices], lambda_return)
        predecessor_rows = columns * np.bincount(token_ids[:-1]).astype(np.float32)
        predecessor_rows /= predecessor_rows.sum(axis=1, keepdims=True)
        read_successors = partial(_read_distributions, successor_rows)
        read_predecessors = partial(_read_distributions, predecessor_rows)

        membership_by_sides = {}
        for sides in sides_values:
            readers = [read_successors, read_predecessors] if sides == "both" else [read_successors]
            transform = resolve_feature_transform("auto", sides)
            read_features = create_feature_reader(readers, np.arange(known_count), transform)
            pca_scores = compute_pca_scores(
                read_features, known_count, variance=analyze_settings.variance, dimensions=analyze_settings.dimensions
            )
            labels[known_indices] = cluster_by_consensus(pca_scores, [cluster_count], analyze_settings)[cluster_count]
            membership_by_sides[sides] = _build_membership_matrix(labels)
        return membership_by_sides

    def _induce_classes(self, corpus_view: InMemoryCorpusView) -> Array:
        """Return the class of each word type of the sample, with the class count that model selection chooses."""
        inducer = ClassInducer(corpus_view, use_spelling=True, seed=self.seed)
        class_count = int(inducer.compute_likelihood_curve().filter("chosen")["k"].item())
        return inducer.fit_word_classes(class_count).assignment.labels


def _read_distributions(rows: Array, row_indices: Array) -> ContextDistribution:
    return ContextDistribution(rows[row_indices], np.zeros(len(row_indices)))


def _build_membership_matrix(labels: Array) -> Array:
    """One-hot encode the labels, shape (words, categories). The row of a word with `NO_CATEGORY` is all False."""
    membership: Array = labels[:, None] == np.arange(labels.max() + 1)
    return membership
