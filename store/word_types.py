"""Word types: the special tokens, the universal tags, the word type of a token, and tests for punctuation."""

from __future__ import annotations

import re
import unicodedata
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

    from .serialization import Array

# The token that ends each sequence.
EOS = "<eos>"
# The token that replaces a word outside the vocabulary.
UNK = "<unk>"
# The part-of-speech tags of Universal Dependencies. A corpus's gold tags may belong to another tag set.
UNIVERSAL_TAGS = (
    *("ADJ", "ADP", "ADV", "AUX", "CCONJ", "DET", "INTJ", "NOUN", "NUM"),
    *("PART", "PRON", "PROPN", "PUNCT", "SCONJ", "SYM", "VERB", "X"),
)
NO_TAGS_MESSAGE = (
    "There are no tags, so clusters are not scored. To score them, install a spaCy pipeline and ingest the corpus "
    "again. For English, run `python -m spacy download en_core_web_sm`. For other languages, also set "
    "ingest.tagger=NAME."
)

_TURKIC_LOWERCASE = str.maketrans({"İ": "i", "I": "ı"})
_LITERAL_EOS = re.compile(r"\\*" + EOS)


def derive_word_type(form: str, *, language: str, lowercase: bool) -> str:
    """Return the vocabulary entry of a token.

    A literal `<eos>` in the text is escaped with a backslash, so that it is not read as a sequence boundary.

    Args:
        form: The token, after `normalize_text`.
        language: The ISO 639 code of the corpus. Turkish and Azerbaijani have their own lowercase forms of İ and I.
        lowercase: Whether the corpus is lowercased.
    """
    if lowercase:
        if language in ("tr", "az"):
            form = form.translate(_TURKIC_LOWERCASE)
        form = form.lower()
        if not form.isascii():
            form = unicodedata.normalize("NFC", form)
    if form.endswith(EOS) and _LITERAL_EOS.fullmatch(form):
        return "\\" + form
    return form


def is_sentence_terminator(words: pl.Series) -> Array:
    """Return a boolean mask of the words that consist only of sentence-final punctuation or ellipses.

    Args:
        words: A series of strings.
    """
    return words.str.contains(r"^[\p{Sentence_Terminal}…]+$").to_numpy()


def is_punctuation(words: pl.Series) -> Array:
    """Return a boolean mask of the words that consist only of punctuation.

    Symbols that are pronounced as words, such as % and &, do not count as punctuation.

    Args:
        words: A series of strings.
    """
    return words.str.contains(r"^[\p{P}`--[%‰&@#§]]+$").to_numpy()
