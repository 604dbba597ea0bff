"""Words with their input vectors, and the three synthetic lexicons: generated, localist and merged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from .kernels import Floats


class _ClassShape(NamedTuple):
    word_count: int
    feature_count: int
    subcategory_count: int


# _NOUN_SHAPE and _OTHER_CLASS_SHAPE match the sizes of the feature norms of Howell, Jankowicz and Becker (2005), which
# the paper uses.
_NOUN_SHAPE = _ClassShape(word_count=352, feature_count=97, subcategory_count=11)
_OTHER_CLASS_SHAPE = _ClassShape(word_count=89, feature_count=84, subcategory_count=9)
_HIGH_FEATURE_PROBABILITY = 0.2
_WORD_NOISE_SD = 0.12


@dataclass(frozen=True)
class Lexicon:
    """Words with their feature vectors.

    Attributes:
        words: The words.
        vectors: Their features, in [0, 1], of shape (words, features).
        classes: The class of each word. Classes are used only to fill template slots and to compute scores.
        subcategories: The subcategory of each word, in a generated lexicon.
        notes: Messages for the user. The first describes the source of the words, and later ones any exclusions.
    """

    words: tuple[str, ...]
    vectors: Floats
    classes: tuple[str, ...]
    subcategories: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def group_words_by_class(self) -> dict[str, list[str]]:
        """Return the words of each class, in the lexicon's order."""
        words_by_class: dict[str, list[str]] = {}
        for word, word_class in zip(self.words, self.classes, strict=True):
            words_by_class.setdefault(word_class, []).append(word)
        return words_by_class


def generate_lexicon(min_word_counts: Mapping[str, int], *, rng: np.random.Generator) -> Lexicon:
    """Generate random feature vectors with the dimensions of the paper's norms.

    No two classes share a feature. Each subcategory's prototype has high values on about a fifth of its class's
    features, and each word is its prototype plus Gaussian noise.

    Args:
        min_word_counts: The minimum number of words of each class.
        rng: The random number generator.
    """
    class_vectors = []
    word_counts = {}
    subcategories = []
    for word_class, min_word_count in min_word_counts.items():
        shape = _NOUN_SHAPE if word_class == "NOUN" else _OTHER_CLASS_SHAPE
        word_counts[word_class] = max(shape.word_count, min_word_count)
        baseline = 0.6 * rng.beta(1.2, 3.5, shape.feature_count)
        is_high = rng.random((shape.subcategory_count, shape.feature_count)) < _HIGH_FEATURE_PROBABILITY
        prototypes = np.where(is_high, rng.uniform(0.6, 1, is_high.shape), baseline)
        subcategory_indices = np.arange(word_counts[word_class]) % shape.subcategory_count
        class_vectors.append(np.clip(rng.normal(prototypes[subcategory_indices], _WORD_NOISE_SD), 0, 1))
        subcategories += [f"{word_class} {index + 1}" for index in subcategory_indices]
    return _build_numbered_lexicon(word_counts, block_diag(*class_vectors), subcategories)


def build_localist_lexicon(word_counts: Mapping[str, int]) -> Lexicon:
    """Return a lexicon of one-hot vectors, in which no word is similar to any other.

    Args:
        word_counts: The number of words of each class.
    """
    return _build_numbered_lexicon(word_counts, np.eye(sum(word_counts.values())))


def build_merged_lexicon(word_counts: Mapping[str, int]) -> Lexicon:
    """Return a lexicon in which all words have the same vector, so that no class can be learned.

    Args:
        word_counts: The number of words of each class.
    """
    return _build_numbered_lexicon(word_counts, np.ones((sum(word_counts.values()), 1)))


def _build_numbered_lexicon(
    word_counts: Mapping[str, int], vectors: np.ndarray, subcategories: Sequence[str] = ()
) -> Lexicon:
    """Return a lexicon whose words are named NOUN-1, NOUN-2, and so on. No marker has such a name in capitals."""
    words: list[str] = []
    classes: list[str] = []
    for word_class, word_count in word_counts.items():
        words += [f"{word_class}-{number}" for number in range(1, word_count + 1)]
        classes += [word_class] * word_count
    return Lexicon(tuple(words), vectors.astype(np.float32), tuple(classes), tuple(subcategories))


def append_marker_vectors(vectors: np.ndarray, marker_count: int) -> Floats:
    """Return `vectors` with a one-hot row for each marker, on a new feature.

    Args:
        vectors: The word vectors, of shape (words, features).
        marker_count: The number of rows, and of columns, to append.
    """
    extended_vectors: Floats = block_diag(vectors, np.eye(marker_count)).astype(np.float32)
    return extended_vectors
