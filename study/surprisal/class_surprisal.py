"""Decomposition of a token's surprisal into that of its class and that of the word given its class.

The `ProductOfExperts` assigns one probability to all out-of-vocabulary (OOV) words together. It is divided among the
classes in proportion to their OOV token counts, each multiplied by the factor by which the context changes the
probability of the class's rare in-vocabulary words. Within a class, it is divided in proportion to the word counts.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from ...analyze.classes.stage import CLASSES
from ...analyze.classes.stored_classes import CLASS_MODEL_PATH, StoredClasses
from ...store.progress import Reporter
from ...store.run import Run
from ...store.serialization import Array
from ...store.word_types import EOS
from ..vocabulary import build_word_id_map, get_unigram_probabilities
from .discounted_mixture import DiscountedMixture
from .product_of_experts import ProductOfExperts

# A word counts as rare if it is in the least frequent RARE_WORD_FRACTION of the vocabulary.
RARE_WORD_FRACTION = 0.5
# A batch has at most MAX_BATCH_TOKEN_COUNT tokens, and its probability matrix of shape (tokens, groups) has at most
# MAX_BATCH_MATRIX_SIZE entries. The SR is read once per batch.
MAX_BATCH_TOKEN_COUNT = 50_000
MAX_BATCH_MATRIX_SIZE = 1 << 23


class ClassSurprisalScorer:
    """Computes word, class and within-class surprisal.

    With k classes, the vocabulary is partitioned into 2k + 2 groups: the frequent words of each class (0 to k - 1), the
    rare words of each class (k to 2k - 1), the unknown-word tokens (2k), and `<eos>` (2k + 1).

    Args:
        run: A trained run. If it has no classes, all words are treated as one class.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        self._manifest = run.get_manifest("classes")
        type_counts = run.corpus.read_vocabulary("count")["count"].to_numpy()
        if self._manifest:
            # The `classes` table lists the word types in corpus id order, without `<eos>`.
            self._class_by_corpus_id = np.insert(run.table("classes")["class"].to_numpy(), run.corpus.eos_id, 0)
        else:
            self._class_by_corpus_id = np.zeros(len(type_counts), np.int64)
        self._class_count = int(self._class_by_corpus_id.max()) + 1
        self._unknown_group = 2 * self._class_count
        self._eos_group = self._unknown_group + 1
        self._group_by_word_id = self._assign_groups()

        word_id_map = build_word_id_map(run)
        is_oov = (word_id_map < run.first_word_id) & (word_id_map != run.get_word_id(EOS))
        # Add 1 to the out-of-vocabulary token count of each class, to reserve probability for words that do not occur
        # in the corpus.
        self._oov_counts = np.bincount(self._class_by_corpus_id[is_oov], type_counts[is_oov], self._class_count) + 1

    def score_tokens(
        self,
        model: ProductOfExperts,
        mixture: DiscountedMixture,
        tokens: pl.DataFrame,
        stream: Array,
        positions: Array,
        reporter: Reporter,
    ) -> pl.DataFrame:
        """Return the columns `surprisal`, `scored_by`, `class`, `class_surprisal` and `within_surprisal`.

        Args:
            model: The language model.
            mixture: A mixture for `stream`, which scores the tokens in the same pass over the SR.
            tokens: One row per token: its `word`, the model's `word_id` (null if OOV), the `corpus_id` (null if the
                word does not occur in the corpus), and the corpus `count` (at least 1).
            stream: Word ids, starting with `<eos>`.
            positions: The position of each token in `stream`, shape (tokens,).
            reporter: Receives progress updates, and a note if the run has no classes. The last three columns are then
                null.
        """
        # The tokens are classified while the first batch is predicted, because the spelling model is estimated on one
        # core.
        executor = ThreadPoolExecutor(1)
        labels_future = executor.submit(self._classify_tokens, tokens)
        executor.shutdown(wait=False)

        is_known = tokens["word_id"].is_not_null().to_numpy()
        corpus_counts = tokens["count"].to_numpy()
        word_probabilities = np.empty(len(tokens))
        class_probabilities = np.empty(len(tokens))
        batch_size = min(MAX_BATCH_TOKEN_COUNT, MAX_BATCH_MATRIX_SIZE // (self._eos_group + 1))
        batch_starts = range(0, len(tokens), batch_size)
        for completed_count, start in enumerate(batch_starts, 1):
            batch = slice(start, start + batch_size)
            token_probabilities, group_probabilities = model.predict_probabilities(
                stream, positions[batch], self._group_by_word_id, mixture
            )
            rows = np.arange(len(token_probabilities))
            batch_labels = labels_future.result()[batch]
            frequent_mass = group_probabilities[rows, batch_labels]
            rare_mass = group_probabilities[rows, self._class_count + batch_labels]
            oov_mass = self._split_oov_probability(group_probabilities)[rows, batch_labels]
            oov_fractions = corpus_counts[batch] / self._oov_counts[batch_labels]
            word_probabilities[batch] = np.where(is_known[batch], token_probabilities, oov_mass * oov_fractions)
            class_probabilities[batch] = frequent_mass + rare_mass + oov_mass
            reporter.progress("Scoring with all lags", completed_count, len(batch_starts))

        class_columns = {
            "class": pl.Series(labels_future.result()),
            "class_surprisal": pl.Series(-np.log2(class_probabilities)),
            "within_surprisal": pl.Series(np.maximum(np.log2(class_probabilities / word_probabilities), 0)),
        }
        if not self._manifest:
            reporter.note(
                "The run has no classes, so the class columns are empty. Run the classes stage to compute them."
            )
            class_columns = {name: column.clear(len(column)) for name, column in class_columns.items()}
        scored_by = np.where(is_known, "word", "class")
        return pl.DataFrame({"surprisal": -np.log2(word_probabilities), "scored_by": scored_by, **class_columns})

    def _assign_groups(self) -> Array:
        """Return the group of each word id, shape (vocabulary,)."""
        run = self._run
        first_word_id = run.first_word_id
        first_rare_id = first_word_id + int((1 - RARE_WORD_FRACTION) * (len(run.words) - first_word_id))
        corpus_ids = run.vocabulary["corpus_id"][first_word_id:].to_numpy()
        groups = np.full(len(run.words), self._unknown_group)
        groups[first_word_id:] = self._class_by_corpus_id[corpus_ids]
        groups[first_rare_id:] += self._class_count
        groups[run.get_word_id(EOS)] = self._eos_group
        return groups

    def _classify_tokens(self, tokens: pl.DataFrame) -> Array:
        """Return the class of each token's word. Senses are not used, because they depend on the following token.

        A word that does not occur in the corpus is classified by its spelling if the run has a spelling model, and
        otherwise gets the class with the most word types.
        """
        labels: Array = self._class_by_corpus_id[tokens["corpus_id"].fill_null(0).to_numpy()]
        is_unseen = tokens["corpus_id"].is_null()
        if is_unseen.any() and self._has_spelling_model():
            classes = StoredClasses(self._run.corpus)
            unseen_words = tokens["word"].filter(is_unseen)
            distinct_words = unseen_words.unique()
            class_scores = classes.model.compute_scores(classes.build_spelling_features(distinct_words))
            labels[is_unseen] = unseen_words.replace_strict(distinct_words, class_scores.argmax(axis=1)).to_numpy()
        else:
            labels[is_unseen] = np.bincount(self._class_by_corpus_id).argmax()
        return labels

    def _has_spelling_model(self) -> bool:
        if self._manifest is None or CLASS_MODEL_PATH not in self._manifest.files:
            return False
        return CLASSES.build_settings(self._manifest.settings).spelling

    def _split_oov_probability(self, group_probabilities: Array) -> Array:
        """Divide the probability of the unknown-word group among the classes, shape (tokens, classes)."""
        rare_groups = slice(self._class_count, 2 * self._class_count)
        rare_priors = np.bincount(self._group_by_word_id, get_unigram_probabilities(self._run))[rare_groups]
        rare_probabilities = group_probabilities[:, rare_groups]
        # A class without rare words uses `pooled_ratios`: the predicted probability of all rare words divided by their
        # unigram probability.
        pooled_ratios = rare_probabilities.sum(axis=1, keepdims=True) / rare_priors.sum()
        ratios = np.where(rare_priors > 0, rare_probabilities / np.maximum(rare_priors, 1e-300), pooled_ratios)
        weights = self._oov_counts * ratios
        oov_probabilities = group_probabilities[:, [self._unknown_group]]
        class_probabilities: Array = oov_probabilities * weights / weights.sum(axis=1, keepdims=True)
        return class_probabilities
