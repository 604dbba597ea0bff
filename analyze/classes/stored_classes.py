"""The stored class model of a run, with which any token can be classified without repeating the induction."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import polars as pl
import safetensors.numpy
from scipy import sparse

from ...runner.settings.conversion import build_settings
from ...store.corpus import Corpus
from ...store.errors import Remedy, StageNotBuiltError
from ...store.manifests import Manifest, require_manifest
from ...store.progress import NULL_REPORTER, Reporter
from ...store.serialization import Array
from .corpus_view import CorpusView
from .matrices import SparseMatrix, build_one_hot, count_classes
from .mixture import ClassModel, WordFeatures
from .neighbor_counts import EXTRA_COLUMN_COUNT, NeighborCounts
from .sense_statistics import InducedClasses, SenseStatistics
from .senses import SenseClassifier
from .settings import ClassesSettings
from .spelling import AffixIndex
from .summary import get_classes_summary

CLASS_MODEL_PATH = "analysis/classes.safetensors"


def serialize_class_model(classes: InducedClasses, token_counts: Array) -> bytes:
    """Return the content of the file CLASS_MODEL_PATH.

    Args:
        classes: The induced classes.
        token_counts: The number of tokens of each sense id, shape (senses,).
    """
    statistics = classes.sense_statistics
    arrays = {
        "groups": classes.senses.neighbor_groups,
        "words": classes.senses.ambiguous_word_ids,
        "weights": classes.senses.weights,
        "fine": statistics.fine_labels,
        "capitals": statistics.case_counts,
        "labels": classes.sense_assignment.labels,
        "confidence": classes.sense_assignment.confidence,
        "counts": token_counts,
    }
    for side, matrix in zip(("following", "preceding"), statistics.neighbor_counts, strict=True):
        arrays[f"{side}.data"] = matrix.data
        arrays[f"{side}.indices"] = matrix.indices.astype(np.int16)
        arrays[f"{side}.indptr"] = matrix.indptr
    return safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def require_sense_manifest(corpus: Corpus) -> Manifest:
    """Return the manifest of the classes stage, which must include senses.

    Args:
        corpus: The corpus of the run.

    Raises:
        StageNotBuiltError: The run has no classes, or they were built by a release that did not induce senses.
    """
    manifest = require_manifest(corpus.directory, "classes")
    if CLASS_MODEL_PATH not in manifest.files:
        raise StageNotBuiltError(
            f"The classes of {corpus.directory} were built by an earlier release of srlex and have no senses.",
            remedy=Remedy(
                python="Rebuild the classes with srlex.analyze.classes.find_classes(run).",
                shell=f"Rebuild the classes with `srlex classes --run {corpus.directory}`.",
            ),
        )
    return manifest


class StoredClasses:
    """The classes and senses of a run. The class models are estimated from the stored counts on first use.

    Attributes:
        manifest: The manifest of the classes stage.
        class_count: The number of classes.
        corpus_view: The corpus, whose word ids the arrays use.
        senses: The classifier that assigns a sense to each token.
        labels: The class of each sense id, shape (senses,).
        confidence: The tempered posterior probability of that class, shape (senses,).
        token_counts: The number of tokens of each sense id, shape (senses,).
    """

    def __init__(self, corpus: Corpus, reporter: Reporter = NULL_REPORTER) -> None:
        """Read the stored arrays.

        Args:
            corpus: The corpus of a run that has classes.
            reporter: Receives the progress of passes over `corpus_view`.

        Raises:
            StageNotBuiltError: The run has no classes with senses.
        """
        self.manifest = require_sense_manifest(corpus)
        self.class_count = get_classes_summary(self.manifest)["k"]
        self.corpus_view = CorpusView(corpus, reporter)
        arrays = safetensors.numpy.load(self.manifest.read_file(corpus.directory, CLASS_MODEL_PATH))
        self.senses = SenseClassifier(
            neighbor_groups=arrays["groups"], ambiguous_word_ids=arrays["words"], weights=arrays["weights"]
        )
        self.labels = arrays["labels"]
        self.confidence = arrays["confidence"]
        self.token_counts = arrays["counts"]
        self._arrays = arrays

    def _load_neighbor_matrix(self, side: str) -> SparseMatrix:
        arrays = self._arrays
        shape = (len(self.labels), count_classes(arrays["fine"]) + EXTRA_COLUMN_COUNT)
        return sparse.csr_array((arrays[f"{side}.data"], arrays[f"{side}.indices"], arrays[f"{side}.indptr"]), shape)

    @cached_property
    def sense_statistics(self) -> SenseStatistics:
        """The counts of each sense id."""
        words = self.corpus_view.types["word"]
        fine_labels = self._arrays["fine"]
        settings = build_settings(ClassesSettings, self.manifest.settings, prefix="classes.")
        following = self._load_neighbor_matrix("following")
        preceding = self._load_neighbor_matrix("preceding")
        return SenseStatistics(
            words=words[self.senses.word_ids],
            neighbor_counts=NeighborCounts(following, preceding),
            case_counts=self._arrays["capitals"],
            fine_labels=fine_labels,
            affix_index=AffixIndex(words[: len(fine_labels)]) if settings.spelling else None,
        )

    def build_spelling_features(self, words: pl.Series) -> WordFeatures:
        """Return the features of words without any context: their neighbour counts and case counts are zero.

        Args:
            words: Word types, which need not occur in the corpus.
        """
        column_count = self.sense_statistics.neighbor_counts.following.shape[1]
        zero_counts = sparse.csr_array((len(words), column_count), dtype=np.float32)
        neighbor_counts = NeighborCounts(zero_counts, zero_counts)
        return self.sense_statistics.build_features(words, neighbor_counts, np.zeros((len(words), 2)))

    @cached_property
    def _core_sense_ids(self) -> Array:
        return np.flatnonzero(self.senses.word_ids < len(self.sense_statistics.fine_labels))

    @cached_property
    def _core_features(self) -> WordFeatures:
        return self.sense_statistics.get_features(self._core_sense_ids)

    def _estimate_model(self, labels: Array, class_count: int) -> ClassModel:
        """Estimate a model from the senses of the core words, given the label of every sense id."""
        return ClassModel(self._core_features, build_one_hot(labels[self._core_sense_ids], class_count))

    @cached_property
    def model(self) -> ClassModel:
        """The mixture model of the k classes."""
        return self._estimate_model(self.labels, self.class_count)

    @cached_property
    def fine_labels(self) -> Array:
        """The fine class of each sense's word, or -1 if that is not a core word, shape (senses,)."""
        core_labels = self.sense_statistics.fine_labels
        word_labels: Array = np.pad(
            core_labels, (0, self.corpus_view.word_count - len(core_labels)), constant_values=-1
        )
        return word_labels[self.senses.word_ids]

    @cached_property
    def fine_model(self) -> ClassModel:
        """The mixture model of the fine classes."""
        return self._estimate_model(self.fine_labels, count_classes(self.fine_labels))

    @cached_property
    def word_id_by_word(self) -> dict[str, int]:
        """The word id of each word type of the corpus."""
        words = self.corpus_view.types["word"].to_list()
        return dict(zip(words, range(len(words)), strict=True))
