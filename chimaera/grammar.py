"""Sentence templates, the sentences sampled from them, and the probability of each symbol after a prefix.

A symbol is either a word class, written in capitals, or a marker, which is a literal word such as "who".
"""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

START = "<start>"
END = "<end>"
_CLASS_ABBREVIATIONS = {"N": "NOUN", "V": "VERB", "A": "ADJ"}


def normalize_class_name(label: str) -> str:
    """Return a class's name as a run's tags spell it. For example, `n.`, `N` and `noun` all become `NOUN`.

    Args:
        label: The class as a template, a word list or a table of norms spells it.
    """
    name = unicodedata.normalize("NFKC", label).upper().removesuffix(".")
    return _CLASS_ABBREVIATIONS.get(name, name)


@dataclass(frozen=True)
class GeneratedSentence:
    """A sentence sampled from a template.

    Attributes:
        template_name: The name of the template.
        words: The words, from START to END.
        symbols: The symbol of each word: its class, or the word itself if it is a marker.
    """

    template_name: str
    words: tuple[str, ...]
    symbols: tuple[str, ...]


@dataclass(frozen=True)
class Grammar:
    """A set of equally probable sentence templates.

    Attributes:
        templates: The symbols of each template, by the template's name. A symbol in capitals, such as "NOUN", is a
            word class. Any other symbol, such as "who", is a marker, which occurs literally in the sentences.
    """

    templates: Mapping[str, tuple[str, ...]]

    @property
    def paths(self) -> dict[str, tuple[str, ...]]:
        """The templates, each with `<start>` before it and `<end>` after it."""
        return {name: (START, *template, END) for name, template in self.templates.items()}

    @property
    def classes(self) -> tuple[str, ...]:
        """The word classes, in order of first occurrence."""
        return tuple(dict.fromkeys(filter(str.isupper, chain(*self.templates.values()))))

    @property
    def markers(self) -> tuple[str, ...]:
        """The markers in order of first occurrence, between `<start>` and `<end>`."""
        template_markers = (symbol for symbol in chain(*self.templates.values()) if not symbol.isupper())
        return (START, *dict.fromkeys(template_markers), END)

    @property
    def symbols(self) -> tuple[str, ...]:
        """The classes, followed by the markers."""
        return self.classes + self.markers

    def count_slots(self, word_class: str) -> int:
        """Count the occurrences of a class in all templates together.

        Args:
            word_class: One of `classes`.
        """
        return sum(template.count(word_class) for template in self.templates.values())

    def compute_next_probabilities(self, prefix: Sequence[str]) -> np.ndarray:
        """Return the grammar's probability q of each of `symbols` after a prefix, as an array of shape (symbols,).

        Args:
            prefix: The first symbols of one of `paths`, starting with `<start>`.
        """
        length = len(prefix)
        next_counts = Counter(path[length] for path in self.paths.values() if path[:length] == tuple(prefix))
        return np.array([next_counts[symbol] / next_counts.total() for symbol in self.symbols])


PAPER_GRAMMAR = Grammar(
    {
        "simple": ("NOUN", "VERB", "NOUN"),
        "right-branching": ("NOUN", "VERB", "NOUN", "who", "VERB", "NOUN"),
        "centre-embedded": ("NOUN", "who", "NOUN", "VERB", "VERB", "NOUN"),
    }
)


def sample_sentences(
    grammar: Grammar, words_by_class: Mapping[str, Sequence[str]], *, count_per_template: int, rng: np.random.Generator
) -> list[GeneratedSentence]:
    """Sample sentences from every template. No word is repeated until all words of its class have been used.

    Args:
        grammar: The templates.
        words_by_class: The words that can fill each class's slots.
        count_per_template: The number of sentences to sample from each template.
        rng: The random number generator.
    """
    samplers = {word_class: _iter_shuffled_words(words_by_class[word_class], rng) for word_class in grammar.classes}
    sentences = []
    for template_name, symbols in grammar.paths.items():
        for _ in range(count_per_template):
            words = tuple(next(samplers[symbol]) if symbol in samplers else symbol for symbol in symbols)
            sentences.append(GeneratedSentence(template_name, words, symbols))
    return sentences


def sample_foils(
    grammar: Grammar,
    sentences: Sequence[GeneratedSentence],
    words_by_class: Mapping[str, Sequence[str]],
    *,
    rng: np.random.Generator,
) -> list[GeneratedSentence]:
    """Return an ungrammatical variant of each sentence, in which one word is replaced with a word of another class.

    Args:
        grammar: The templates.
        sentences: Grammatical sentences. Those that no single replacement makes ungrammatical get no foil.
        words_by_class: The words from which replacements are sampled.
        rng: The random number generator.
    """
    grammatical_paths = grammar.paths.values()
    foils = []
    for sentence in sentences:
        slot_positions = [position for position, symbol in enumerate(sentence.symbols) if symbol in grammar.classes]
        candidates = [
            (position, word_class)
            for position in slot_positions
            for word_class in grammar.classes
            if _replace_item(sentence.symbols, position, word_class) not in grammatical_paths
        ]
        if not candidates:
            continue
        position, word_class = candidates[rng.integers(len(candidates))]
        class_words = words_by_class[word_class]
        words = _replace_item(sentence.words, position, class_words[int(rng.integers(len(class_words)))])
        foils.append(replace(sentence, words=words, symbols=_replace_item(sentence.symbols, position, word_class)))
    return foils


def _iter_shuffled_words(words: Sequence[str], rng: np.random.Generator) -> Iterator[str]:
    """Yield `words` indefinitely, as a sequence of random permutations."""
    while True:
        for index in rng.permutation(len(words)):
            yield words[index]


def _replace_item(items: tuple[str, ...], position: int, item: str) -> tuple[str, ...]:
    return (*items[:position], item, *items[position + 1 :])
