"""A toy language whose word classes are known."""

import functools

import numpy as np

# The last six nouns are strings that table readers, spreadsheets or HTML treat specially.
LEXICON = {
    "DET": ["the", "a", "this", "every"],
    "ADJ": [f"adj{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"],
    "NOUN": [f"noun{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"] + ["null", "nan", "007", "=sum", '"', "<b>"],
    "VERB": [f"verb{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"],
    "ADP": ["in", "on", "near", "with"],
    "PUNCT": ["."],
}


@functools.cache
def generate_toy_sentences(sentence_count, seed=0):
    """Return random sentences of the form NP VERB NP (ADP NP) PUNCT, each as a list of (word, tag) pairs.

    The result is cached, so callers must not modify it.
    """
    rng = np.random.default_rng(seed)

    def sample_noun_phrase_tags():
        adjective_count = rng.integers(0, 2)
        return ["DET", *["ADJ"] * adjective_count, "NOUN"]

    def sample_word(tag):
        # The exponent skews the distribution towards the first words of each list.
        word_index = int(len(LEXICON[tag]) * rng.random() ** 1.5)
        return LEXICON[tag][word_index]

    sentences = []
    for _ in range(sentence_count):
        tags = [*sample_noun_phrase_tags(), "VERB", *sample_noun_phrase_tags()]
        if rng.random() < 0.5:
            tags += ["ADP", *sample_noun_phrase_tags()]
        tags.append("PUNCT")
        sentences.append([(sample_word(tag), tag) for tag in tags])
    return sentences


def generate_toy_text(sentence_count, seed=0):
    """Return the sentences of `generate_toy_sentences` as plain text, with one sentence on each line."""
    sentences = generate_toy_sentences(sentence_count, seed)
    return "".join(" ".join(word for word, _ in sentence) + "\n" for sentence in sentences)


def write_conllu(path, sentences):
    """Write lists of (word, tag) pairs as a CoNLL-U file, and return `path`."""
    sentence_blocks = []
    for sentence in sentences:
        lines = [f"{number}\t{word}\t_\t{tag}\t_\t_\t_\t_\t_\t_\n" for number, (word, tag) in enumerate(sentence, 1)]
        sentence_blocks.append("".join(lines))
    path.write_text("\n".join(sentence_blocks) + "\n", encoding="utf-8")
    return path
