"""The experimental conditions of Simulation 2: each kind of input vector, and its controls."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..store.errors import InputError
from .grammar import Grammar
from .lexicon import Lexicon, build_localist_lexicon, build_merged_lexicon, generate_lexicon
from .settings import ChimaeraSettings, LayerSettings, Preparation

_INPUT_DESCRIPTIONS = {"norms": "Feature norms", "sr": "Successor representations"}
_PREPARATION_DESCRIPTIONS = {
    "none": "fed to the network with no clustering",
    "kmeans": "reduced to k-means clusters",
    "splits": "reduced to the feature splits that best fit the training sentences' word order",
}


@dataclass(frozen=True, kw_only=True)
class Condition:
    """One experimental condition.

    Attributes:
        name: The value of the column `input` in the result tables.
        description: The text that describes the condition in the report.
        build_lexicon: Returns the words and their vectors, given a random number generator.
        layers: The settings of each layer, from the input upwards.
        preparation: How the vectors are reduced to clusters before the network reads them.
        reuses_training_words: Whether test sentences are sampled from the training words instead of unseen words.
        is_control: Whether the condition is a control. A control appears only in tables, and its model is not saved.
    """

    name: str
    description: str
    build_lexicon: Callable[[np.random.Generator], Lexicon]
    layers: tuple[LayerSettings, ...]
    preparation: Preparation = "none"
    reuses_training_words: bool = False
    is_control: bool = False


def build_paper_conditions(grammar: Grammar, settings: ChimaeraSettings) -> list[Condition]:
    """Return the generated and localist conditions, each with the other's τ as a control, and a merged control.

    Args:
        grammar: The sentence templates, which determine how many words each class needs.
        settings: The simulation settings.
    """
    training_word_counts = {name: grammar.count_slots(name) * settings.training_sentences for name in grammar.classes}
    # Each class has twice as many words as the training sentences use, which leaves an equal number of unseen words for
    # the test sentences.
    lexicon_sizes = {name: 2 * count for name, count in training_word_counts.items()}
    # For localist input, the paper's Appendix 2 uses τ = 1 in the first layer and τ = 0.5 in all others.
    localist_layers = tuple(replace(layer, tau=0.5 if index else 1.0) for index, layer in enumerate(settings.layers))
    generated = Condition(
        name="generated",
        description="Generated feature vectors, as a substitute for the paper's norms",
        build_lexicon=lambda rng: generate_lexicon(lexicon_sizes, rng=rng),
        layers=settings.layers,
    )
    localist = Condition(
        name="localist",
        description="The paper's control: one-hot vectors, broader τ, and familiar test words",
        build_lexicon=lambda _: build_localist_lexicon(training_word_counts),
        layers=localist_layers,
        reuses_training_words=True,
    )
    return [
        generated,
        localist,
        _derive_control(
            generated, "generated-localist-tau", "Generated vectors under the localist τ", layers=localist_layers
        ),
        _derive_control(
            localist, "localist-grounded-tau", "One-hot vectors under the grounded τ", layers=settings.layers
        ),
        _derive_control(
            generated, "merged", "One vector for all words", build_lexicon=lambda _: build_merged_lexicon(lexicon_sizes)
        ),
    ]


def build_empirical_conditions(
    name: str, lexicon: Lexicon, preparation: Preparation, grammar: Grammar, settings: ChimaeraSettings
) -> list[Condition]:
    """Return the condition for empirical vectors, a control for each other preparation, and a shuffled control.

    Args:
        name: "norms" or "sr".
        lexicon: The words and their vectors. Its first note describes their source.
        preparation: The preparation of the main condition.
        grammar: The sentence templates.
        settings: The simulation settings.

    Raises:
        InputError: If the lexicon has too few words of a class, or fewer distinct vectors than there are classes.
    """
    _check_lexicon_size(lexicon, grammar, settings.training_sentences)
    input_description = _INPUT_DESCRIPTIONS[name]
    main_condition = Condition(
        name=name,
        description=f"{input_description}, {_PREPARATION_DESCRIPTIONS[preparation]}",
        build_lexicon=lambda _: lexicon,
        layers=settings.layers,
        preparation=preparation,
    )
    conditions = [main_condition]
    for control_preparation, preparation_description in _PREPARATION_DESCRIPTIONS.items():
        if control_preparation != preparation:
            suffix = "raw" if control_preparation == "none" else control_preparation
            description = f"{input_description}, {preparation_description}"
            control = _derive_control(main_condition, f"{name}-{suffix}", description, preparation=control_preparation)
            conditions.append(control)
    shuffled_control = _derive_control(
        main_condition,
        f"{name}-shuffled",
        f"As {name}, with the vectors randomly permuted among the words",
        build_lexicon=lambda rng: replace(lexicon, vectors=rng.permutation(lexicon.vectors)),
    )
    return [*conditions, shuffled_control]


def _check_lexicon_size(lexicon: Lexicon, grammar: Grammar, training_sentences: int) -> None:
    source_note = lexicon.notes[0]
    words_by_class = lexicon.group_words_by_class()
    for word_class in grammar.classes:
        word_count = len(words_by_class.get(word_class, ()))
        required_count = grammar.count_slots(word_class) * training_sentences + 1
        if word_count < required_count:
            raise InputError(
                f"{source_note} The input has {word_count} words of class {word_class}, but {required_count} are "
                "needed to fill the training sentences and leave one unseen word for testing. "
                f"Add words of class {word_class}, or lower training_sentences={training_sentences}."
            )
    vector_count = len(np.unique(lexicon.vectors, axis=0))
    if vector_count < len(grammar.classes):
        raise InputError(
            f"{source_note} The words have only {vector_count} distinct feature vectors, but the templates have "
            f"{len(grammar.classes)} classes. Use features that distinguish the words."
        )


def _derive_control(condition: Condition, name: str, description: str, **changes: Any) -> Condition:
    return replace(condition, name=name, description=description, is_control=True, **changes)
