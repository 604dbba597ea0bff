"""Class induction from end to end.

1. Initialise the fine classes of the core words by k-means (`initialization`), and fit them as a mixture (`mixture`).
2. Merge them into k classes (`agglomeration`), where k is given or selected (`model_selection`), and refit.
3. Assign every word outside the core to its most probable class.
4. Split ambiguous words into senses (`sense_induction`), and assign each sense to one of the same k classes.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from ...runner.resources import map_threads, open_thread_pool
from ...runner.tasks import get_cpu_count
from ...store.serialization import Array
from .agglomeration import Merge, apply_merges, compute_bit_paths, compute_merges
from .corpus_view import CorpusView
from .initialization import initialize_classes, subdivide_fine_classes
from .matrices import SparseMatrix, build_one_hot, renumber_labels
from .mixture import ClassModel, WordFeatures, assign_classes, compute_class_confidence, fit_mixture, temper_scores
from .model_selection import build_likelihood_curve, split_bigrams
from .neighbor_counts import EXTRA_COLUMN_COUNT, NeighborCounts, append_extra_labels, build_class_columns
from .sense_induction import induce_senses
from .sense_statistics import ClassAssignment, InducedClasses, SenseStatistics
from .senses import SenseClassifier
from .spelling import AffixIndex, SpellingFeatures
from .token_contexts import CASE_UNKNOWN, TokenContexts
from .typicality import compute_class_means, compute_typicality

FINE_CLASS_COUNT = 64
# If k is below INTERMEDIATE_CLASS_COUNT, the fine classes are first merged into INTERMEDIATE_CLASS_COUNT classes, and
# the mixture is refitted before those classes are merged into k.
INTERMEDIATE_CLASS_COUNT = 32
# Sense induction uses SENSE_GROUP_COUNT groups of fine classes, independently of k.
SENSE_GROUP_COUNT = 40

# The fine classes are fitted in FINE_ITERATION_COUNT iterations of expectation maximisation (EM). Each iteration also
# updates the classes by which neighbours are counted.
FINE_ITERATION_COUNT = 12
# After classes are merged, the mixture is refitted in MERGED_ITERATION_COUNT EM iterations.
MERGED_ITERATION_COUNT = 5
# After the fine classes are subdivided, the mixture is refitted in SUBDIVIDED_ITERATION_COUNT EM iterations.
SUBDIVIDED_ITERATION_COUNT = 2
# The groups for sense induction are fitted in GROUP_ITERATION_COUNT EM iterations.
GROUP_ITERATION_COUNT = 3

# The group scores of a word are scaled to an effective sample size of at most GROUP_SCORE_TOKEN_COUNT tokens before
# they are added to the log likelihoods of a single token's context.
GROUP_SCORE_TOKEN_COUNT = 2
# A sense keeps the class of its word unless another class scores at least REASSIGNMENT_MARGIN nats per token higher.
REASSIGNMENT_MARGIN = 0.5
# A sense with at least TYPICALITY_TOKEN_COUNT tokens changes class only if its typicality in the new class is at least
# MIN_TYPICALITY. Likelihood alone is insufficient, because any unusual sense is more likely under a class with
# high-entropy neighbour distributions than under a class with low-entropy ones.
TYPICALITY_TOKEN_COUNT = 30
MIN_TYPICALITY = 0.8
# When the model that assigns classes to senses is estimated, an ambiguous word contributes only its first sense, with
# the weight AMBIGUOUS_WORD_WEIGHT. Otherwise a class whose only member is "to" would fit every sense of "to".
AMBIGUOUS_WORD_WEIGHT = 0.1

# Words that are not core words are scored in batches whose score matrix has at most _BATCH_CELL_COUNT cells.
_BATCH_CELL_COUNT = 1 << 21


class WordClassFit(NamedTuple):
    """The classes of whole words.

    Attributes:
        assignment: The class of each word id.
        paths: The path of each class in the merge tree.
    """

    assignment: ClassAssignment
    paths: list[str]


class _FineStatistics(NamedTuple):
    """The corpus counts by fine class, from which the word classes and the senses are induced independently.

    Attributes:
        word_statistics: The counts of each word id.
        core_features: The features of the core words.
        context_sample: Sampled tokens of the core words, with their neighbours given by fine class.
        merges: The merges of the fine classes.
    """

    word_statistics: SenseStatistics
    core_features: WordFeatures
    context_sample: TokenContexts
    merges: list[Merge]


class _FineClassFit(NamedTuple):
    """The core words' scores for the fine classes, shape (core words, classes), and their initial labels."""

    scores: Array
    initial_labels: Array

    def assign_labels(self, min_class_count: int) -> Array:
        """Return the fine class of each core word, numbered consecutively from 0."""
        return renumber_labels(assign_classes(self.scores, self.initial_labels, min_class_count=min_class_count))


class ClassInducer:
    """The induction of classes for one corpus.

    Attributes:
        corpus_view: The corpus.
        seed: The random seed. Each step derives a separate generator from it.
        bigram_counts: The sampled bigram counts, shape (core words + 2, core words + 2).
        case_counts: Each word's numbers of capitalised and uncapitalised tokens, excluding sentence-initial tokens,
            shape (words, 2).
        affix_index: The index of the core words, or None if spelling is not used.
        spelling: The spelling features of the core words, or None if spelling is not used.
    """

    def __init__(self, corpus_view: CorpusView, *, use_spelling: bool, seed: int) -> None:
        """Sample the bigrams of the corpus in one pass.

        Args:
            corpus_view: The corpus.
            use_spelling: Whether spelling features are used in addition to the neighbours.
            seed: The random seed.
        """
        self.corpus_view = corpus_view
        self.seed = seed
        self.bigram_counts, self.case_counts = corpus_view.count_bigrams(np.random.default_rng([seed, 0]))
        self.affix_index: AffixIndex | None = None
        self.spelling: SpellingFeatures | None = None
        self._core_slice = slice(corpus_view.core_word_count)
        self._fine_fit: _FineClassFit | None = None
        if use_spelling:
            core_words = corpus_view.types["word"][self._core_slice]
            # Scale the corpus counts to their expected values in the bigram sample, so that they match `bigram_counts`.
            token_counts = corpus_view.token_counts[self._core_slice] * corpus_view.bigram_sample_rate
            case_counts = self.case_counts[self._core_slice] * corpus_view.bigram_sample_rate
            self.affix_index = AffixIndex(core_words)
            self.spelling = self.affix_index.extract_features(core_words, token_counts, case_counts)

    def _fit_fine_classes(self, bigram_counts: SparseMatrix) -> _FineClassFit:
        """Fit the fine classes. In each iteration, neighbours are counted by their current soft membership."""
        neighbor_counts = NeighborCounts.from_bigrams(bigram_counts.astype(np.float32))
        initial_labels = initialize_classes(
            neighbor_counts,
            self.corpus_view.token_counts[self._core_slice],
            self.spelling,
            class_count=FINE_CLASS_COUNT,
            rng=np.random.default_rng([self.seed, 1, 0]),
        )

        def build_features(membership: Array) -> WordFeatures:
            neighbor_membership = np.pad(membership, (0, EXTRA_COLUMN_COUNT))
            neighbor_membership[-EXTRA_COLUMN_COUNT:, -EXTRA_COLUMN_COUNT:] = np.eye(EXTRA_COLUMN_COUNT)
            following = neighbor_counts.following @ neighbor_membership
            preceding = neighbor_counts.preceding @ neighbor_membership
            return WordFeatures(following, preceding, self.spelling, membership)

        scores = fit_mixture(initial_labels, build_features, iteration_count=FINE_ITERATION_COUNT)
        return _FineClassFit(scores, initial_labels)

    def compute_likelihood_curve(self) -> pl.DataFrame:
        """Return the table of `build_likelihood_curve`, for classes that are fitted without the held-out bigrams."""
        training_counts, held_out_counts = split_bigrams(self.bigram_counts, np.random.default_rng([self.seed, 2]))
        # Fit the fine classes to `training_counts` and, on a second thread, to all bigrams. The second result is cached
        # in `_fine_fit` for `_count_fine_statistics`.
        training_fit, self._fine_fit = map_threads(self._fit_fine_classes, (training_counts, self.bigram_counts))
        fine_labels = training_fit.assign_labels(min_class_count=2)
        following, preceding = NeighborCounts.from_bigrams(training_counts).sum_by_class(fine_labels)
        features = WordFeatures(following, preceding, self.spelling, build_one_hot(fine_labels))
        merges = compute_merges(fine_labels, features)
        return build_likelihood_curve(training_counts, held_out_counts, fine_labels, merges)

    def fit_word_classes(self, k: int) -> WordClassFit:
        """Assign a class to every word, without distinguishing senses.

        Args:
            k: The number of classes. There are fewer if the corpus has fewer distinguishable word types.
        """
        return self._assign_word_classes(self._count_fine_statistics(k), k)

    def _assign_word_classes(self, statistics: _FineStatistics, k: int) -> WordClassFit:
        """Merge or subdivide the fine classes into `k` classes, and assign every word to one of them."""
        word_statistics = statistics.word_statistics
        core_features = statistics.core_features
        fine_labels = word_statistics.fine_labels
        if k > FINE_CLASS_COUNT:
            initial_labels = subdivide_fine_classes(
                fine_labels,
                NeighborCounts(core_features.following, core_features.preceding),
                core_features.token_counts,
                core_features.spelling,
                class_count=k,
                rng=np.random.default_rng([self.seed, 5]),
            )
        else:
            initial_labels = apply_merges(statistics.merges, max(k, INTERMEDIATE_CLASS_COUNT))[fine_labels]
        core_assignment, model = _fit_core_classes(initial_labels, core_features, k)

        label_batches = [core_assignment.labels]
        confidence_batches = [core_assignment.confidence]
        batch_size = _BATCH_CELL_COUNT // max(k, FINE_CLASS_COUNT)
        for start in range(self.corpus_view.core_word_count, self.corpus_view.word_count, batch_size):
            word_ids = slice(start, start + batch_size)
            scores = model.compute_scores(word_statistics.get_features(word_ids))
            labels = scores.argmax(axis=1)
            label_batches.append(labels)
            confidence_batches.append(compute_class_confidence(scores, labels, self.corpus_view.token_counts[word_ids]))
        assignment = ClassAssignment(np.concatenate(label_batches), np.concatenate(confidence_batches))
        return WordClassFit(assignment, compute_bit_paths(compute_merges(core_assignment.labels, core_features)))

    def fit_classes(self, k: int) -> InducedClasses:
        """Assign a class to every word and every sense, and number the classes in the order of their merge tree.

        Args:
            k: The number of classes. There are fewer if the corpus has fewer distinguishable word types.
        """
        statistics = self._count_fine_statistics(k)
        with open_thread_pool(min(get_cpu_count(), 2)) as executor:
            senses_future = executor.submit(self._find_senses, statistics)
            word_fit = executor.submit(self._assign_word_classes, statistics, k).result()
            senses, sense_statistics = senses_future.result()
        word_labels = word_fit.assignment.labels
        neighbor_counts = statistics.word_statistics.neighbor_counts
        class_means = compute_class_means(word_labels, neighbor_counts, self.corpus_view.token_counts)
        sense_assignment = _assign_sense_classes(senses, sense_statistics, word_fit.assignment, class_means)
        path_ranks = renumber_labels(np.array(word_fit.paths)).astype(np.int32)
        return InducedClasses(
            word_assignment=word_fit.assignment._replace(labels=path_ranks[word_labels]),
            sense_assignment=sense_assignment._replace(labels=path_ranks[sense_assignment.labels]),
            typicality=compute_typicality(word_labels, neighbor_counts, class_means),
            paths=sorted(word_fit.paths),
            senses=senses,
            sense_statistics=sense_statistics,
        )

    def _count_fine_statistics(self, k: int) -> _FineStatistics:
        """Count every word's neighbours by fine class over the whole corpus, and sample the core words' tokens."""
        min_class_count = 2 if k > FINE_CLASS_COUNT else k
        fine_labels = (self._fine_fit or self._fit_fine_classes(self.bigram_counts)).assign_labels(min_class_count)
        counts, context_sample = self.corpus_view.count_neighbors(fine_labels, np.random.default_rng([self.seed, 3]))
        word_statistics = SenseStatistics(
            words=self.corpus_view.types["word"],
            neighbor_counts=NeighborCounts(counts.following.astype(np.float32), counts.preceding.astype(np.float32)),
            case_counts=self.case_counts,
            fine_labels=fine_labels,
            affix_index=self.affix_index,
        )
        core_features = word_statistics.get_features(self._core_slice)
        merges = compute_merges(fine_labels, core_features)
        return _FineStatistics(word_statistics, core_features, context_sample, merges)

    def _find_senses(self, statistics: _FineStatistics) -> tuple[SenseClassifier, SenseStatistics]:
        """Induce the senses from the sampled tokens, and divide the words' counts among them."""
        features = statistics.core_features
        sample = statistics.context_sample
        if features.spelling is None:
            sample = sample._replace(letter_cases=np.full_like(sample.letter_cases, CASE_UNKNOWN))
        else:
            # Set the per-word `case_counts` to zero, because sense induction uses the letter case of each token
            # instead.
            spelling = replace(features.spelling, case_counts=np.zeros_like(features.spelling.case_counts))
            features = replace(features, spelling=spelling)
        group_by_fine_class = apply_merges(statistics.merges, SENSE_GROUP_COUNT)
        word_groups = group_by_fine_class[statistics.word_statistics.fine_labels]
        group_scores = fit_mixture(word_groups, lambda _: features, iteration_count=GROUP_ITERATION_COUNT)
        group_scores = temper_scores(group_scores, features.token_counts, GROUP_SCORE_TOKEN_COUNT)
        grouped_sample = sample.map_neighbors(append_extra_labels(group_by_fine_class))
        neighbor_groups = build_class_columns(word_groups, self.corpus_view.word_count)
        senses = induce_senses(grouped_sample, neighbor_groups, group_scores)
        sample_sense_ids = senses.select_sense_ids(sample.word_ids, *senses.compute_scores(grouped_sample))
        return senses, statistics.word_statistics.split_by_sense(senses, sample, sample_sense_ids)


def _fit_core_classes(initial_labels: Array, features: WordFeatures, k: int) -> tuple[ClassAssignment, ClassModel]:
    """Alternate fitting and merging until at most `k` classes remain. Return the core words' classes and the model."""
    iteration_count = MERGED_ITERATION_COUNT if k <= FINE_CLASS_COUNT else SUBDIVIDED_ITERATION_COUNT
    while True:
        scores = fit_mixture(initial_labels, lambda _: features, iteration_count=iteration_count)
        assigned_classes = assign_classes(scores, initial_labels, min_class_count=k)
        used_classes, labels = np.unique(assigned_classes, return_inverse=True)
        if len(used_classes) <= k:
            break
        initial_labels = apply_merges(compute_merges(labels, features), k)[labels]
    confidence = compute_class_confidence(scores[:, used_classes], labels, features.token_counts)
    return ClassAssignment(labels, confidence), ClassModel(features, build_one_hot(labels))


def _assign_sense_classes(
    senses: SenseClassifier, statistics: SenseStatistics, word_assignment: ClassAssignment, class_means: list[Array]
) -> ClassAssignment:
    """Assign each sense to one of the classes that were fitted to whole words.

    The classes are not refitted to the senses, because they would then separate subjects from objects.
    """
    labels = word_assignment.labels[senses.word_ids]
    confidence = word_assignment.confidence[senses.word_ids]
    sense_ids = senses.ambiguous_sense_ids
    if not len(sense_ids):
        return ClassAssignment(labels, confidence)

    class_count = len(class_means[0])
    core_slice = slice(len(statistics.fine_labels))
    ambiguous_weight = np.float32(AMBIGUOUS_WORD_WEIGHT)
    word_weights = np.where(senses.row_by_word_id[core_slice] >= 0, ambiguous_weight, np.float32(1))
    core_membership = build_one_hot(labels[core_slice], class_count).toarray() * word_weights[:, None]
    model = ClassModel(statistics.get_features(core_slice), core_membership)

    features = statistics.get_features(sense_ids)
    word_membership = build_one_hot(labels[sense_ids], class_count).toarray()
    word_class_bonus = REASSIGNMENT_MARGIN * features.token_counts[:, None] * word_membership
    scores = model.compute_scores(features, ambiguous_weight * word_membership) + word_class_bonus
    best_labels = scores.argmax(axis=1)
    typicality = compute_typicality(best_labels, statistics.neighbor_counts[sense_ids], class_means)
    is_atypical = (typicality < MIN_TYPICALITY) & (features.token_counts >= TYPICALITY_TOKEN_COUNT)
    labels[sense_ids] = np.where(is_atypical, labels[sense_ids], best_labels)
    confidence[sense_ids] = compute_class_confidence(scores, labels[sense_ids], features.token_counts)
    return ClassAssignment(labels, confidence)
