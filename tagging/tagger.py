"""Prediction of the sense, class and tag of tokens. Each depends only on the token and its two neighbours."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ..analyze.classes.mixture import compute_class_confidence, compute_posterior
from ..analyze.classes.stored_classes import StoredClasses
from ..analyze.classes.token_contexts import TokenContexts
from ..store.corpus import Corpus
from ..store.progress import NULL_REPORTER, Reporter
from ..store.serialization import Array
from .annotation_resolution import NO_INDEX, ResolvedAnnotations
from .annotations import list_annotation_files, read_annotation_batch
from .context_extraction import ContextExtractor, ExtractedContexts, OutOfVocabularyWords
from .gaussian_process import KernelFeatures, TagRegression, build_kernel_features, build_sense_kernel_features

# Fitting takes cubic time, so the regression uses only the MAX_TRAINING_EXAMPLE_COUNT most frequent annotated senses.
MAX_TRAINING_EXAMPLE_COUNT = 3000
# To bound memory use, prediction runs in batches whose score matrix, of shape (rows, classes), has at most
# _MAX_BATCH_ELEMENT_COUNT elements.
_MAX_BATCH_ELEMENT_COUNT = 1 << 20


class TagPredictions(NamedTuple):
    """The tags of some senses or contexts, in two arrays of the same shape.

    Attributes:
        tag_indices: The tag index of each sense or context, or `NO_INDEX`.
        confidence: The confidence in each tag, or in the class where there is no tag. It lies in [0, 1].
    """

    tag_indices: Array
    confidence: Array


class Tagger:
    """Assigns a sense, a class and a tag to each token.

    The tag is the first that exists of: the annotation of the token's sense or word, the annotation of its class, and
    the prediction of the regression.

    Args:
        corpus: The corpus of a run with classes.
        annotation_files: The names of the annotation files to apply. By default all of the run's files apply.
        reporter: Receives the progress of passes over the corpus.

    Attributes:
        classes: The stored classes of the run.
        annotation_files: The names of the annotation files that apply.
        extractor: The context extractor for new text.
        annotations: The annotations in effect.
    """

    def __init__(
        self, corpus: Corpus, annotation_files: Sequence[str] | None = None, reporter: Reporter = NULL_REPORTER
    ) -> None:
        self.classes = StoredClasses(corpus, reporter)
        if annotation_files is None:
            annotation_files = list_annotation_files(corpus.directory)
        self.annotation_files = tuple(annotation_files)
        self.extractor = ContextExtractor(self.classes)
        batches = [read_annotation_batch(corpus.directory, file_name) for file_name in self.annotation_files]
        self.annotations = ResolvedAnnotations(self.extractor, batches)
        self._tag_by_index = pl.Series("tag", [*self.annotations.tags, None], pl.String)
        self._batch_size = _MAX_BATCH_ELEMENT_COUNT // max(self.classes.class_count, 64)

        # `_sense_tag_indices` and `_sense_confidence` cache the tag and the confidence of each sense. A confidence of
        # NaN marks a sense whose tag has not been predicted yet.
        word_annotation_tags = self.annotations.word_annotation_tags
        is_annotated = word_annotation_tags != NO_INDEX
        self._sense_tag_indices = np.where(is_annotated, word_annotation_tags, self.annotations.class_annotation_tags)
        needs_prediction = (self._sense_tag_indices == NO_INDEX) & self.annotations.is_training_example.any()
        unannotated_confidence = np.where(needs_prediction, np.nan, self.classes.confidence)
        self._sense_confidence = np.where(is_annotated, 1, unannotated_confidence)

    @functools.cached_property
    def regression(self) -> TagRegression | None:
        """The regression fitted to the annotated senses, or None if there are none."""
        sense_ids = np.flatnonzero(self.annotations.is_training_example)
        if not len(sense_ids):
            return None
        frequency_order = np.argsort(-self.classes.token_counts[sense_ids], kind="stable")
        sense_ids = sense_ids[frequency_order[:MAX_TRAINING_EXAMPLE_COUNT]]
        features = build_sense_kernel_features(self.classes, sense_ids)
        return TagRegression(features, self.annotations.word_annotation_tags[sense_ids])

    def tag_senses(self, sense_ids: Array) -> TagPredictions:
        """Return the tags of some senses. Each sense is predicted once, when it is first requested.

        Args:
            sense_ids: An array of any shape, which the results also have.
        """
        pending_ids = np.unique(sense_ids[np.isnan(self._sense_confidence[sense_ids])])
        for start in range(0, len(pending_ids), self._batch_size):
            batch_ids = pending_ids[start : start + self._batch_size]
            predictions = self._predict_tags(build_sense_kernel_features(self.classes, batch_ids))
            self._sense_tag_indices[batch_ids] = predictions.tag_indices
            self._sense_confidence[batch_ids] = predictions.confidence
        return TagPredictions(self._sense_tag_indices[sense_ids], self._sense_confidence[sense_ids])

    def tag_forms(self, forms: Sequence[str], form_ids: Array) -> pl.DataFrame:
        """Tag a form stream, and return the table of `tag_contexts` without rows for the boundaries.

        Args:
            forms: The forms as written. `forms[0]` is a placeholder for the sequence boundary.
            form_ids: The stream of indices into `forms`.
        """
        return self.tag_contexts(self.extractor.extract_contexts(forms, form_ids))

    def tag_contexts(self, extracted_contexts: ExtractedContexts) -> pl.DataFrame:
        """Return a table with the columns `sense`, `class`, `tag` and `confidence`, and one row per token.

        Args:
            extracted_contexts: The context of each token.
        """
        senses = self.classes.senses
        contexts = extracted_contexts.contexts
        ambiguous_rows, sense_scores = senses.compute_scores(contexts)
        sense_ids = senses.select_sense_ids(contexts.word_ids, ambiguous_rows, sense_scores)
        # Give out-of-vocabulary tokens the placeholder sense id 0, so that their sense number is 1. Their class, tag
        # and confidence are overwritten below with the results of `_tag_oov_words`.
        sense_ids[contexts.word_ids > self.classes.corpus_view.word_count] = 0
        sense_numbers = senses.sense_numbers[sense_ids]
        labels = self.classes.labels[sense_ids]
        tag_indices, confidence = self.tag_senses(sense_ids)
        confidence[ambiguous_rows] = self._compute_marginal_confidence(sense_ids[ambiguous_rows], sense_scores)

        oov_words = extracted_contexts.oov_words
        if oov_words is not None:
            oov_labels, oov_predictions = self._tag_oov_words(oov_words)
            labels[oov_words.token_indices] = oov_labels[oov_words.context_indices]
            tag_indices[oov_words.token_indices] = oov_predictions.tag_indices[oov_words.context_indices]
            confidence[oov_words.token_indices] = oov_predictions.confidence[oov_words.context_indices]
        confidence = confidence.astype(float).round(4)
        return pl.DataFrame(
            {"sense": sense_numbers, "class": labels, "tag": self._tag_by_index[tag_indices], "confidence": confidence}
        )

    def _predict_tags(self, features: KernelFeatures) -> TagPredictions:
        """Return the regression's most probable tag for each row of `features`."""
        assert self.regression is not None
        probabilities = self.regression.predict_probabilities(features)
        return TagPredictions(probabilities.argmax(axis=1), np.clip(probabilities.max(axis=1), 0, 1))

    def _compute_marginal_confidence(self, sense_ids: Array, sense_scores: Array) -> Array:
        """Return the confidence for tokens of ambiguous words, summed over the senses that agree with `sense_ids`.

        Two senses agree if they have the same tag, or the same class if the selected sense has no tag. Each is weighted
        by its posterior probability from `sense_scores`, which has shape (tokens, MAX_SENSE_COUNT).
        """
        senses = self.classes.senses
        labels = self.classes.labels
        table_rows = senses.row_by_word_id[senses.word_ids[sense_ids]]
        # Replace the padding value -1 of `sense_id_table` with the valid sense id 0. A padding entry has the posterior
        # probability 0, so it does not affect `confidence`.
        candidate_ids = np.maximum(senses.sense_id_table[table_rows], 0)
        candidate_tags, candidate_confidence = self.tag_senses(candidate_ids)

        selected_ids = sense_ids[:, None]
        selected_tags = self._sense_tag_indices[selected_ids]
        has_same_class = labels[candidate_ids] == labels[selected_ids]
        is_agreeing = np.where(selected_tags == NO_INDEX, has_same_class, candidate_tags == selected_tags)
        confidence: Array = (compute_posterior(sense_scores) * is_agreeing * candidate_confidence).sum(axis=1)
        return confidence

    def _tag_oov_words(self, oov_words: OutOfVocabularyWords) -> tuple[Array, TagPredictions]:
        """Return the class and the tag of each row of `oov_words.contexts`."""
        labels = []
        tag_indices = []
        confidence = []
        for start in range(0, len(oov_words.contexts.word_ids), self._batch_size):
            contexts = oov_words.contexts.select_rows(slice(start, start + self._batch_size))
            batch_labels, predictions = self._tag_oov_batch(oov_words, contexts)
            labels.append(batch_labels)
            tag_indices.append(predictions.tag_indices)
            confidence.append(predictions.confidence)
        return np.concatenate(labels), TagPredictions(np.concatenate(tag_indices), np.concatenate(confidence))

    def _tag_oov_batch(self, oov_words: OutOfVocabularyWords, contexts: TokenContexts) -> tuple[Array, TagPredictions]:
        """Predict the class and the tag of each of `contexts` from the word's spelling and that single context."""
        features = oov_words.build_features(contexts)
        class_scores = self.classes.model.compute_scores(features)
        labels = class_scores.argmax(axis=1)
        tag_indices = self.annotations.class_tags[labels]
        confidence = compute_class_confidence(class_scores, labels, features.token_counts).astype(np.float64)
        if self.regression is not None:
            predictions = self._predict_tags(build_kernel_features(self.classes, features))
            is_untagged = tag_indices == NO_INDEX
            tag_indices = np.where(is_untagged, predictions.tag_indices, tag_indices)
            confidence = np.where(is_untagged, predictions.confidence, confidence)
        if self.annotations.oov_word_tags:
            words = oov_words.words[contexts.word_ids]
            annotated_tags = words.replace_strict(self.annotations.oov_word_tags, default=NO_INDEX).to_numpy()
            is_annotated = annotated_tags != NO_INDEX
            tag_indices = np.where(is_annotated, annotated_tags, tag_indices)
            confidence = np.where(is_annotated, 1, confidence)
        return labels, TagPredictions(tag_indices, confidence)
