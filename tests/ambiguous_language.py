"""A synthetic language in which a few known words have two senses, and spelling does not predict the tag."""

import functools

import numpy as np

WORD_COUNT_BY_TAG = {"DET": 5, "ADP": 8, "AUX": 6, "ADV": 40, "ADJ": 150, "NOUN": 500, "VERB": 300, "PROPN": 120}
# For each ambiguous word, its frequency rank among the words of each of its two tags.
AMBIGUOUS_WORD_RANKS = {
    "wurk": {"NOUN": 1, "VERB": 0},
    "plai": {"NOUN": 12, "VERB": 8},
    "lite": {"ADJ": 2, "VERB": 4},
    "tu": {"ADP": 0, "AUX": 1},
    "mai": {"AUX": 3, "PROPN": 0},
}


@functools.cache
def get_lexicon():
    """Return the words of each tag, in descending order of frequency."""
    rng = np.random.default_rng(0)
    syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
    candidates = ["".join(rng.choice(syllables, 3)) for _ in range(2 * sum(WORD_COUNT_BY_TAG.values()))]
    distinct_words = iter(dict.fromkeys(candidates))
    lexicon = {tag: [next(distinct_words) for _ in range(count)] for tag, count in WORD_COUNT_BY_TAG.items()}
    for word, rank_by_tag in AMBIGUOUS_WORD_RANKS.items():
        for tag, rank in rank_by_tag.items():
            lexicon[tag][rank] = word
    lexicon["PROPN"] = [word.title() for word in lexicon["PROPN"]]
    return lexicon | {"PUNCT": ["."]}


@functools.cache
def generate_sentences(count, seed=0):
    """Return `count` sentences, each a list of (form, tag) pairs.

    As in natural languages, the token after a noun or a proper noun depends on the tokens before it. The
    result is cached, so callers must not modify it.
    """
    rng = np.random.default_rng(seed)
    lexicon = get_lexicon()
    cumulative_weights = {tag: np.cumsum(1 / np.arange(2, len(words) + 2)) for tag, words in lexicon.items()}

    def sample_optional(probability, *tags):
        return list(tags) if rng.random() < probability else []

    def sample_noun_phrase():
        return sample_optional(0.25, "PROPN") or ["DET", *sample_optional(0.35, "ADJ"), "NOUN"]

    def sample_word(tag):
        weights = cumulative_weights[tag]
        return lexicon[tag][np.searchsorted(weights, rng.random() * weights[-1])]

    def sample_sentence():
        verb_group = [*sample_optional(0.4, "AUX"), "VERB", *sample_optional(0.15, "ADV")]
        subject = sample_noun_phrase()
        direct_object = sample_optional(0.7, *sample_noun_phrase())
        prepositional_phrase = sample_optional(0.4, "ADP", *sample_noun_phrase())
        tags = [*subject, *verb_group, *direct_object, *prepositional_phrase, "PUNCT"]
        forms = [sample_word(tag) for tag in tags]
        forms[0] = forms[0].title()
        return list(zip(forms, tags, strict=True))

    return [sample_sentence() for _ in range(count)]


def format_text(sentences):
    """Join `sentences` into raw text, with no space before each full stop."""
    return " ".join(" ".join(form for form, _ in sentence[:-1]) + "." for sentence in sentences)
