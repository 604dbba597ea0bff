"""A mixture model of words, in which a class emits a word's neighbours, relatives, shape, letter case and affixes.

The score of class c for word w is its log posterior up to a constant:

    log P(c) + Σ_f weight_f Σ_x count_f(w, x) log P_f(x | c) + Σ_a weight_a log(P(c | a(w)) / P(c)).

Here f ranges over the emission tables and a over the back-off chains. The prior P(c) is the class's fraction of the
word types, not of the tokens. This assigns rare words to the open classes and keeps the closed classes small.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from ...runner.resources import open_thread_pool
from ...runner.tasks import get_cpu_count
from ...store.serialization import Array
from .backoff import BackoffModel
from .matrices import SparseMatrix, build_one_hot, densify_matrix, normalize_rows
from .spelling import SpellingFeatures

# NEIGHBOR_WEIGHT multiplies the log likelihood of the neighbours. Like most of the feature weights, it is below 1
# because the model assumes independence, but the tokens of a word are correlated, and so are its spelling features.
NEIGHBOR_WEIGHT = 0.6
# RELATIVE_WEIGHTS holds the feature weights of the related words that share a long prefix with a word, and of those
# that share a long suffix with it (see `spelling.MIN_STEM_LENGTH`).
RELATIVE_WEIGHTS = (1.0, 0.5)
# BACKOFF_CHAIN_WEIGHTS holds the feature weights of the suffixes, the prefixes and the word length, in that order.
BACKOFF_CHAIN_WEIGHTS = (1.0, 0.6, 0.5)
# For additive smoothing, EMISSION_PSEUDO_COUNT is added to each count from which emission probabilities are estimated.
EMISSION_PSEUDO_COUNT = 0.05
# When emissions are estimated, a word's token count is capped at TOKEN_CAP_FRACTION of all tokens, or at MIN_TOKEN_CAP
# if that is larger. Without the cap, the most frequent word of a class would determine its emissions.
TOKEN_CAP_FRACTION = 2e-3
MIN_TOKEN_CAP = 50
# The confidence of a class assignment is computed from scores that are scaled to an effective sample size of at most
# CONFIDENCE_TOKEN_COUNT tokens.
CONFIDENCE_TOKEN_COUNT = 5

# The score matrix is computed in batches of at most _BATCH_CELL_COUNT cells, so that a batch fits in the CPU cache.
# The rounding of the scores depends on this size, so a different value can change the classes.
_BATCH_CELL_COUNT = 1 << 16
# With more than _MAX_THREAD_COUNT threads, the batches would mostly wait for the GIL.
_MAX_THREAD_COUNT = 4

# A MapFunction is the built-in `map`, or the `map` method of a thread pool.
type MapFunction = Callable[..., Iterator[Any]]


@dataclass(frozen=True)
class WordFeatures:
    """The observations from which words or senses are classified, with one row for each.

    Attributes:
        following: Counts of the next token's category, shape (words, neighbour categories).
        preceding: Counts of the previous token's category, with the same shape.
        spelling: The spelling features, or None if spelling is not used.
        membership: The classes by which relatives are counted, shape (indexed words, classes). It is required if
            `spelling` is given.
    """

    following: Array | SparseMatrix
    preceding: Array | SparseMatrix
    spelling: SpellingFeatures | None
    membership: Array | SparseMatrix | None = None

    @cached_property
    def token_counts(self) -> Array:
        """The number of tokens of each word, at least 1, shape (words,)."""
        token_counts: Array = np.maximum(self.following.sum(axis=1), 1)
        return token_counts

    @cached_property
    def relative_counts(self) -> list[Array | SparseMatrix]:
        """The prefix and suffix relatives by class, each of shape (words, classes), if spelling is used."""
        if self.spelling is None:
            return []
        return [relatives @ self.membership for relatives in self.spelling.relatives]

    def list_emission_tables(self) -> list[tuple[float, Array | SparseMatrix]]:
        """Return the weight and the counts, shape (words, outcomes), of each emitted feature."""
        tables = [(NEIGHBOR_WEIGHT, self.following), (NEIGHBOR_WEIGHT, self.preceding)]
        if self.spelling is not None:
            tables += [(1.0, self.spelling.shape_counts), (1.0, self.spelling.case_counts)]
            tables += zip(RELATIVE_WEIGHTS, self.relative_counts, strict=True)
        return tables

    @cached_property
    def emission_counts(self) -> Array | SparseMatrix:
        """The emission tables concatenated along their columns. The result is sparse if `following` is."""
        tables = [table for _, table in self.list_emission_tables()]
        if sparse.issparse(self.following):
            return sparse.hstack([sparse.csr_array(table) for table in tables], format="csr")
        return np.hstack([densify_matrix(table) for table in tables])

    @property
    def backoff_chains(self) -> list[Array]:
        """The suffix ids, prefix ids and lengths, each of shape (words, levels), if spelling is used."""
        if self.spelling is None:
            return []
        return [self.spelling.suffix_ids, self.spelling.prefix_ids, self.spelling.lengths]


def estimate_log_emissions(features: WordFeatures, membership: Array | SparseMatrix) -> Array:
    """Return weight_f log P_f(x | c) for all emission tables f, shape (emission columns, classes).

    Args:
        features: The features of the training words.
        membership: The weight of each training word in each class, shape (words, classes).
    """
    token_cap = max(TOKEN_CAP_FRACTION * float(features.token_counts.sum()), MIN_TOKEN_CAP)
    word_weights = np.minimum(token_cap / features.token_counts, 1)
    class_counts = densify_matrix(features.emission_counts.T @ (membership * word_weights[:, None]))
    class_counts = class_counts + EMISSION_PSEUDO_COUNT
    log_emissions = []
    start = 0
    for weight, table in features.list_emission_tables():
        counts = class_counts[start : start + table.shape[1]]
        log_emissions.append(weight * np.log(counts / counts.sum(axis=0)))
        start += table.shape[1]
    return np.vstack(log_emissions)


class ClassModel:
    """The parameters of the mixture model.

    Attributes:
        prior: P(c), shape (1, classes).
        log_emissions: The weighted log emission probabilities, shape (emission columns, classes).
        backoff_models: One model for each of `WordFeatures.backoff_chains`.
    """

    def __init__(
        self, features: WordFeatures, membership: Array | SparseMatrix, map_function: MapFunction = map
    ) -> None:
        """Estimate the parameters, which is the M step of expectation maximisation.

        Args:
            features: The features of the training words.
            membership: The weight of each training word in each class, shape (words, classes).
            map_function: Runs the independent steps of this method and of `compute_scores`.
        """
        self._map_function = map_function
        backoff_models = map_function(partial(BackoffModel, membership=membership), features.backoff_chains)
        self.prior: Array = normalize_rows(membership.sum(axis=0)[None] + np.float32(0.01))
        self.log_emissions = estimate_log_emissions(features, membership)
        self.backoff_models: list[BackoffModel] = list(backoff_models)

    def compute_affix_probabilities(
        self, chains: Sequence[Array], self_membership: Array | SparseMatrix | None = None
    ) -> list[Array]:
        """Return P(c | a(w)) for each back-off chain a, each of shape (words, classes).

        Args:
            chains: The `backoff_chains` of the words to score.
            self_membership: For training words, their membership, shape (words, classes). It is subtracted from the
                counts, so that an affix that only one word has is no evidence for that word's current class.
        """
        dense_membership = None if self_membership is None else densify_matrix(self_membership)
        return [
            model.compute_probabilities(chain, self.prior, dense_membership)
            for model, chain in zip(self.backoff_models, chains, strict=True)
        ]

    def compute_scores(self, features: WordFeatures, self_membership: Array | SparseMatrix | None = None) -> Array:
        """Return the log posteriors up to a constant for each word, shape (words, classes).

        Args:
            features: The features of the words to score.
            self_membership: For training words, their membership, as in `compute_affix_probabilities`.
        """
        emission_counts = features.emission_counts
        batch_size = _BATCH_CELL_COUNT // self.prior.size

        def score_batch(start: int) -> Array:
            rows = slice(start, start + batch_size)
            chains = [chain[rows] for chain in features.backoff_chains]
            batch_membership = None if self_membership is None else self_membership[rows]
            affix_probabilities = self.compute_affix_probabilities(chains, batch_membership)
            return self.combine_scores(emission_counts[rows], affix_probabilities)

        return np.concatenate(list(self._map_function(score_batch, range(0, emission_counts.shape[0], batch_size))))

    def combine_scores(self, emission_counts: Array | SparseMatrix, affix_probabilities: list[Array]) -> Array:
        """Sum the prior, emission and affix terms into scores, shape (words, classes).

        Args:
            emission_counts: Rows in the layout of `WordFeatures.emission_counts`.
            affix_probabilities: The result of `compute_affix_probabilities` for the same words.
        """
        chain_weights = BACKOFF_CHAIN_WEIGHTS[: len(affix_probabilities)]
        scores: Array = emission_counts @ self.log_emissions
        scores += np.log(self.prior) * np.float32(1 - sum(chain_weights))
        for weight, probabilities in zip(chain_weights, affix_probabilities, strict=True):
            log_probabilities = np.log(probabilities)
            log_probabilities *= weight
            scores += log_probabilities
        return scores


def compute_posterior(scores: Array) -> Array:
    """Return the softmax of `scores` along the last axis, as a new array.

    Args:
        scores: Log posteriors up to a constant, shape (..., classes).
    """
    probabilities: Array = scores - scores.max(axis=-1, keepdims=True)
    # Clipping the log odds at -30 prevents subnormal numbers, on which arithmetic is slow.
    np.maximum(probabilities, -30, out=probabilities)
    np.exp(probabilities, out=probabilities)
    probabilities /= probabilities.sum(axis=-1, keepdims=True)
    return probabilities


def temper_scores(scores: Array, token_counts: Array, max_token_count: float) -> Array:
    """Scale the scores as if no word had more than `max_token_count` tokens.

    Without tempering, the posterior of every frequent word would be 1 for a single class.

    Args:
        scores: Log posteriors up to a constant, shape (words, classes).
        token_counts: The number of tokens of each word, shape (words,).
        max_token_count: The token count above which scores are scaled down.
    """
    temperatures = np.maximum(token_counts / max_token_count, 1).astype(np.float32)
    tempered_scores: Array = scores / temperatures[:, None]
    return tempered_scores


def compute_class_confidence(scores: Array, labels: Array, token_counts: Array) -> Array:
    """Return the tempered posterior probability of each word's assigned class, shape (words,).

    Args:
        scores: Log posteriors up to a constant, shape (words, classes).
        labels: The assigned class of each word, shape (words,).
        token_counts: The number of tokens of each word, shape (words,).
    """
    posterior = compute_posterior(temper_scores(scores, token_counts, CONFIDENCE_TOKEN_COUNT))
    confidence: Array = posterior[np.arange(len(labels)), labels]
    return confidence


def fit_mixture(initial_labels: Array, get_features: Callable[[Array], WordFeatures], *, iteration_count: int) -> Array:
    """Run damped expectation maximisation.

    Args:
        initial_labels: The initial class of each word, shape (words,).
        get_features: The function from the current membership, shape (words, classes), to the words' features, in
            which the classes of the neighbours may depend on that membership.
        iteration_count: The number of iterations, at least 1.

    Returns:
        The words' scores under the last model, shape (words, classes).
    """
    membership = build_one_hot(initial_labels).toarray()

    def update_membership(rows: Array, row_scores: Array) -> None:
        # Average the previous membership with the new posterior. All words are updated simultaneously, so without that
        # damping the classes of adjacent words would oscillate between iterations.
        rows += compute_posterior(row_scores)
        rows /= 2

    thread_count = min(get_cpu_count(), _MAX_THREAD_COUNT)
    with open_thread_pool(thread_count) as executor:
        for iteration in range(1, iteration_count + 1):
            features = get_features(membership)
            scores = ClassModel(features, membership, executor.map).compute_scores(features, membership)
            if iteration < iteration_count:
                membership_batches = np.array_split(membership, thread_count)
                list(executor.map(update_membership, membership_batches, np.array_split(scores, thread_count)))
    return scores


def assign_classes(scores: Array, initial_labels: Array, *, min_class_count: int) -> Array:
    """Return the highest-scoring class of each word, shape (words,).

    While fewer than `min_class_count` classes are in use, an empty class is assigned its first word in
    `initial_labels`.

    Args:
        scores: Log posteriors up to a constant, shape (words, classes).
        initial_labels: The labels from which the mixture was fitted, shape (words,).
        min_class_count: The minimum number of non-empty classes, if `initial_labels` has that many.
    """
    labels: Array = scores.argmax(axis=1)
    initial_classes, first_word_ids = np.unique(initial_labels, return_index=True)
    required_count = min(min_class_count, len(initial_classes))
    used_classes = np.unique(labels)
    while len(used_classes) < required_count:
        empty_index = np.flatnonzero(~np.isin(initial_classes, used_classes))[0]
        labels[first_word_ids[empty_index]] = initial_classes[empty_index]
        used_classes = np.unique(labels)
    return labels
