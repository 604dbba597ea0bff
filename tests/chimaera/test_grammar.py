"""Sentence templates, their next-symbol probabilities, and the sentences and foils sampled from them.

A foil is an ungrammatical sentence that differs from a grammatical one in a single word.
"""

import numpy as np
import pytest

from srlex.chimaera import PAPER_GRAMMAR, Grammar, read_templates
from srlex.chimaera.grammar import sample_foils, sample_sentences
from srlex.store.errors import InputError

WORDS_BY_CLASS = {"NOUN": [f"n{index}" for index in range(24)], "VERB": [f"v{index}" for index in range(15)]}


@pytest.mark.parametrize(
    ("prefix", "expected"),
    [
        ("", {"NOUN": 1}),
        ("NOUN", {"VERB": 2 / 3, "who": 1 / 3}),
        ("NOUN VERB NOUN", {"who": 0.5, "<end>": 0.5}),
        ("NOUN who NOUN VERB", {"VERB": 1}),
    ],
)
def test_next_probabilities_weight_matching_templates_equally(prefix, expected):
    probabilities = PAPER_GRAMMAR.compute_next_probabilities(["<start>", *prefix.split()])
    symbol_probabilities = zip(PAPER_GRAMMAR.symbols, probabilities, strict=True)
    assert {symbol: probability for symbol, probability in symbol_probabilities if probability} == expected


def test_sample_sentences_uses_each_word_once_before_repeating():
    sentences = sample_sentences(PAPER_GRAMMAR, WORDS_BY_CLASS, count_per_template=3, rng=np.random.default_rng(0))
    tokens = [token for sentence in sentences for token in zip(sentence.words, sentence.symbols, strict=True)]
    for word_class, class_words in WORDS_BY_CLASS.items():
        sampled_words = [word for word, symbol in tokens if symbol == word_class]
        assert sorted(sampled_words) == sorted(class_words)


def test_sample_foils_replaces_one_word_to_make_sentence_ungrammatical():
    grammar = Grammar({"a": ("NOUN", "VERB"), "b": ("NOUN", "NOUN")})
    rng = np.random.default_rng(0)
    sentences = sample_sentences(grammar, WORDS_BY_CLASS, count_per_template=20, rng=rng)
    foils = sample_foils(grammar, sentences, WORDS_BY_CLASS, rng=rng)
    for sentence, foil in zip(sentences, foils, strict=True):
        assert foil.words[1] in WORDS_BY_CLASS["VERB"]
        assert foil.words[2:] == sentence.words[2:]


def test_read_templates_accepts_bom_comments_and_dash_separators(tmp_path):
    path = tmp_path / "grammar.txt"
    path.write_bytes("\ufeff# comment\r\n\r\nsimple : N-V-N\r\nN – Who – ADJ  # unnamed\r\n".encode())
    assert read_templates(path).templates == {
        "simple": ("NOUN", "VERB", "NOUN"),
        "NOUN who ADJ": ("NOUN", "who", "ADJ"),
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing\n", "contains no templates"),
        ("N V\nnoun verb\n", "line 2.*in upper case"),
        ("simple:\n", "line 1.*no word class"),
        ("<start> N V\n", "line 1.*Remove them"),
        ("a: N V\nb: NOUN VERB\n", "line 2.*repeats"),
        ("a: N V\na: V N\n", "line 2.*repeats"),
    ],
)
def test_read_templates_rejects_invalid_file(tmp_path, text, message):
    (tmp_path / "grammar.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        read_templates(tmp_path / "grammar.txt")
