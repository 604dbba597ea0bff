"""Loading spaCy's tokenizer for a language code, and checking that a text is in that language."""

import importlib.util
import re
from typing import Any, NamedTuple

import polars as pl

from ..store.errors import InputError
from ..store.imports import import_without_torch
from .options import ENGLISH_TAGGER, GENERIC_LANGUAGE


class Segmenter(NamedTuple):
    """A third-party word segmenter that spaCy requires for a language.

    Attributes:
        module_name: The module that must be importable.
        requirements: The packages that provide the module, as the error message lists them.
        spacy_config: The `nlp.tokenizer` section of spaCy's config.
    """

    module_name: str
    requirements: str
    spacy_config: dict[str, str]


SEGMENTERS = {
    "ja": Segmenter("sudachipy", "sudachipy sudachidict_core", {}),
    "ko": Segmenter("natto", "natto-py (with the programs mecab-ko and mecab-ko-dic)", {}),
    "th": Segmenter("pythainlp", "pythainlp", {}),
    "vi": Segmenter("pyvi", "pyvi", {}),
    "zh": Segmenter("jieba", "jieba", {"segmenter": "jieba"}),
}

# A text matches a language if spaCy's stop words make up at least MIN_STOP_WORD_FRACTION of its alphabetic tokens, or
# if the stop words with at least MIN_LONG_STOP_WORD_LENGTH letters make up at least MIN_LONG_STOP_WORD_FRACTION of
# them. Measured on treebanks, the stop words of the correct language reach one of the two thresholds, and those of
# other languages reach at most 16% and 2%, respectively.
MIN_STOP_WORD_FRACTION = 0.25
MIN_LONG_STOP_WORD_FRACTION = 0.05
MIN_LONG_STOP_WORD_LENGTH = 3
# The language check is skipped for a text with fewer than MIN_CHECKED_TOKEN_COUNT alphabetic tokens, because its stop
# word fractions are unreliable.
MIN_CHECKED_TOKEN_COUNT = 20


def import_spacy(tagger: str) -> None:
    """Import spaCy without torch, which is slow to import, unless `tagger` may depend on torch.

    Args:
        tagger: The value of `ingest.tagger`. For a user-specified pipeline, this function does nothing.
    """
    if tagger.lower() in ("auto", "none", ENGLISH_TAGGER):
        import_without_torch("spacy")


def has_spacy_rules(language: str) -> bool:
    """Return whether spaCy has tokenisation rules for a language.

    Args:
        language: An ISO 639 code, or a name in spaCy's language registry.
    """
    from spacy.util import registry

    return language in registry.languages or importlib.util.find_spec(f"spacy.lang.{language}") is not None


def load_spacy_tokenizer(language: str) -> Any:
    """Return spaCy's tokenizer for a language, or one with language-independent rules if spaCy has none.

    Args:
        language: An ISO 639 code, or a name in spaCy's language registry.

    Raises:
        InputError: If `language` is not a language code, or if its segmenter cannot be loaded.
    """
    import spacy

    if not re.fullmatch("[a-z]{2,3}", language) and language not in spacy.util.registry.languages:
        raise InputError(
            f"ingest.language={language!r} is invalid: it must be an ISO 639 code such as en, de or wo, "
            f"or {GENERIC_LANGUAGE} for language-independent rules."
        )
    if language in SEGMENTERS:
        nlp = _create_segmenter_pipeline(language)
    elif language != GENERIC_LANGUAGE and has_spacy_rules(language):
        nlp = spacy.blank(language)
    else:
        nlp = _create_generic_pipeline()
    # The getters of lexical attributes such as shape and norm are removed, because srlex does not use the attributes,
    # and computing them takes longer than the tokenisation.
    nlp.vocab.lex_attr_getters = {}
    return nlp.tokenizer


def _create_segmenter_pipeline(language: str) -> Any:
    """Return a blank pipeline that uses the language's entry in SEGMENTERS, after checking that it runs."""
    import spacy

    segmenter = SEGMENTERS[language]
    try:
        importlib.import_module(segmenter.module_name)
        nlp = spacy.blank(language, config={"nlp": {"tokenizer": segmenter.spacy_config}})
        # `nlp` is called once as a test, because some segmenters load their program or dictionary only on the first
        # call. They may raise any exception type.
        nlp("a")
    except Exception as error:
        raise InputError(
            f"ingest.language={language} requires a word segmenter: pip install {segmenter.requirements}. If the text "
            "already has spaces between its words, set ingest.tokenizer=whitespace, or set "
            f"ingest.language={GENERIC_LANGUAGE} to also split off punctuation. ({type(error).__name__}: {error})"
        ) from error
    return nlp


def _create_generic_pipeline() -> Any:
    """Return a pipeline with spaCy's shared rules, except the two English ones that split at hyphens and at 's."""
    import spacy
    from spacy.lang.char_classes import HYPHENS
    from spacy.util import compile_infix_regex, compile_suffix_regex

    nlp: Any = spacy.blank(GENERIC_LANGUAGE)
    infixes = [rule for rule in nlp.Defaults.infixes if HYPHENS not in rule]
    suffixes = [rule for rule in nlp.Defaults.suffixes if rule.lower() != "'s"]
    nlp.tokenizer.infix_finditer = compile_infix_regex(infixes).finditer
    nlp.tokenizer.suffix_search = compile_suffix_regex(suffixes).search
    return nlp


def is_language_plausible(language: str, word_types: pl.DataFrame) -> bool:
    """Return False if a corpus has too few of a language's stop words to be in that language.

    Args:
        language: A language code for which spaCy has rules.
        word_types: The corpus's word types, with the columns `word` and `count`.
    """
    from spacy.util import get_lang_class

    stop_words = get_lang_class(language).Defaults.stop_words
    alphabetic_types = word_types.filter(pl.col("word").str.contains(r"^[\p{L}\p{M}]+$"))
    token_count = int(alphabetic_types["count"].sum())
    # Korean ("ko") is not checked: it attaches function words to content words, so its stop words rarely occur as
    # separate tokens.
    if token_count < MIN_CHECKED_TOKEN_COUNT or not stop_words or language == "ko":
        return True
    stop_word_types = alphabetic_types.filter(pl.col("word").str.to_lowercase().is_in(list(stop_words)))
    long_stop_word_types = stop_word_types.filter(pl.col("word").str.len_chars() >= MIN_LONG_STOP_WORD_LENGTH)
    return (
        int(stop_word_types["count"].sum()) >= MIN_STOP_WORD_FRACTION * token_count
        or int(long_stop_word_types["count"].sum()) >= MIN_LONG_STOP_WORD_FRACTION * token_count
    )
