"""Simulations 1A and 1B, in which a stack of layers recovers classes and subcategories from generated features."""

from dataclasses import dataclass

import numpy as np

from ..analyze.agreement import build_contingency_table, compute_agreement
from .kernels import Floats
from .layer import train_layer
from .lexicon import generate_lexicon
from .scoring import group_similar_maps
from .settings import LayerSettings

LAYER_TAUS_BY_SIMULATION = {"1A": (1.0, 0.5), "1B": (0.3, 0.3, 0.3)}
WORDS_PER_CLASS = 25
_CLASSES = ("NOUN", "VERB")


@dataclass(frozen=True)
class CategoryTrial:
    """The result of Simulation 1A or 1B for one seed.

    Attributes:
        simulation: "1A" or "1B".
        seed: The random seed.
        words: The sampled words.
        labels: The true category of each word: its class in 1A, and its subcategory in 1B.
        maps: The activation of each layer, each of shape (words, nodes).
        groups: The group of each word, of shape (words,). Words in one group have nearly the same top-layer map.
    """

    simulation: str
    seed: int
    words: tuple[str, ...]
    labels: tuple[str, ...]
    maps: tuple[Floats, ...]
    groups: np.ndarray

    @property
    def ari(self) -> float:
        """The adjusted Rand index between `groups` and `labels`."""
        return compute_agreement(build_contingency_table(self.groups, self.labels)[0]).ari


def simulate_categories(simulation: str, *, seed: int, size: int = 20) -> CategoryTrial:
    """Train a stack of layers on WORDS_PER_CLASS generated nouns and as many verbs, and group the words by their maps.

    Args:
        simulation: "1A" or "1B".
        seed: The seed of the vectors, the sample of words and the weights.
        size: The side length of each layer's grid.
    """
    rng = np.random.default_rng(seed)
    lexicon = generate_lexicon(dict.fromkeys(_CLASSES, WORDS_PER_CLASS), rng=rng)
    indices_by_class = [np.flatnonzero(np.array(lexicon.classes) == word_class) for word_class in _CLASSES]
    samples = [rng.choice(indices, WORDS_PER_CLASS, replace=False) for indices in indices_by_class]
    word_indices = np.sort(np.concatenate(samples))
    layer_input = lexicon.vectors[word_indices]
    maps = []
    for tau in LAYER_TAUS_BY_SIMULATION[simulation]:
        # Each word is a separate sequence of length 1, so that every training pass shuffles the words.
        layer = train_layer(LayerSettings(tau=tau, size=size), list(layer_input[:, None]), rng=rng)
        layer_input, _ = layer.compute_response(layer_input)
        maps.append(layer_input)
    labels = lexicon.classes if simulation == "1A" else lexicon.subcategories
    return CategoryTrial(
        simulation=simulation,
        seed=seed,
        words=tuple(lexicon.words[index] for index in word_indices),
        labels=tuple(labels[index] for index in word_indices),
        maps=tuple(maps),
        groups=group_similar_maps(maps[-1]),
    )
