"""Splitting raw text into chunks, and chunks into tokens. Only `text.tokenizer` uses this module.

A chunk is a whitespace-separated substring or, in a language with a word segmenter, up to about 4,000 characters.
"""

import functools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
import pyarrow.compute as pc

from ..store.normalization import normalize_text
from ..store.serialization import Array
from ..store.word_types import UNK
from .languages import SEGMENTERS, has_spacy_rules, import_spacy, load_spacy_tokenizer
from .options import GENERIC_LANGUAGE, TokenizerOptions
from .records import MAX_TOKEN_LENGTH, create_token_length_error
from .unspaced_scripts import check_word_spacing, is_unspaced_sentence

# spaCy strips punctuation one character at a time, in quadratic time, so a chunk longer than _MAX_CHUNK_LENGTH is
# first split at punctuation with _SUBCHUNK_PATTERN.
_MAX_CHUNK_LENGTH = 2000
_SUBCHUNK_PATTERN = re.compile(r".{1,100}\w*", re.DOTALL)

# _SIMPLE_CHUNK_PATTERN has three capture groups: the leading punctuation, one to four words joined by hyphens, and an
# optional "'s" followed by the trailing punctuation.
_WORD = "[A-Za-z]{2,40}[a-z]"
_SIMPLE_CHUNK_PATTERN = re.compile(rf"""(["'(\[]{{0,2}})({_WORD}(?:-{_WORD}){{0,3}})((?:'s)?[,.;:!?"')\]]{{0,3}})""")
_PLACEHOLDER_WORD = "word"

_DASH_OR_ELLIPSIS = r"-{2,}|[\u2012-\u2015\u2e3a\u2e3b]+|\.{2,}|…+"
# _HYPHEN_AS_DASH matches a single hyphen that functions as a dash: one that follows the end of a clause or quotation,
# or that precedes an opening quotation mark or bracket.
_HYPHEN_AS_DASH = (
    r"""(?:(?<=[^\W\d]{2}[,;:!?"”»)\]])|(?<=\w[,;:!?.]["'”»)\]])|(?<=[a-z]{4}\.))-|(?<=[a-z]{2}\.)-$"""
    r"""|-(?=["“«\[][^\W\d])"""
)
_URL = r"(?:https?://|www\.)[!-~]*[A-Za-z0-9/]"
# spaCy splits at dashes and ellipses only between letters, so `_preprocess_chunk` surrounds each match of
# _SEPARATOR_PATTERN with spaces. _URL is the first alternative, so that a URL is not split at its hyphens and full
# stops.
_SEPARATOR_PATTERN = re.compile(rf"{_URL}|{UNK}|{_DASH_OR_ELLIPSIS}|{_HYPHEN_AS_DASH}")
# _SEPARATOR_PATTERN is slow, so it is applied only to the chunks that match _SEPARATOR_PREFILTER.
_SEPARATOR_PREFILTER = re.compile(rf"{UNK}|{_DASH_OR_ELLIPSIS}|\W-|-\W")

# Each match of _ATOMIC_TOKEN_PATTERN becomes one token, and is not passed to the word segmenter.
_ATOMIC_TOKEN_PATTERN = re.compile(rf"({UNK}|-{{2,}}|[—―]+|\.{{2,}}|…+)")
_SEGMENTER_CHUNK_PATTERN = re.compile(r".{1,4000}(?:[。！？\s]|$)|.{4000}", re.DOTALL)


class ChunkSplitter:
    """Splits text into chunks and tokenises each chunk independently, so that callers can cache the result.

    Args:
        options: The language and the tokenisation method.
        verbatim: If False, a sentence in a script without spaces is replaced with `<unk>`.

    Attributes:
        uses_segmenter: Whether a word segmenter tokenises the chunks. The chunks then include their whitespace.
        uses_fallback_rules: Whether spaCy has no rules for the language, so that language-independent rules apply.
    """

    def __init__(self, options: TokenizerOptions, *, verbatim: bool = False) -> None:
        language = options.language
        uses_spacy = options.tokenizer == "spacy"
        self._language = language
        self._is_verbatim = verbatim
        self._spacy_tokenizer: Any = None
        if uses_spacy:
            import_spacy(options.tagger)
            self._spacy_tokenizer = load_spacy_tokenizer(language)
        self.uses_segmenter = uses_spacy and language in SEGMENTERS
        self.uses_fallback_rules = uses_spacy and language != GENERIC_LANGUAGE and not has_spacy_rules(language)
        self._uses_english_fast_path = uses_spacy and language == "en"
        if uses_spacy and not self.uses_segmenter:
            self._spacy_tokenizer.add_special_case(UNK, [{"ORTH": UNK}])
            self._special_cases = set(self._spacy_tokenizer.rules)
            self._special_case_words = set(re.findall("[A-Za-z]+", " ".join(self._special_cases)))
        self._get_affix_tokens = functools.cache(self._tokenize_affixes)

    def split_texts(self, texts: Sequence[str], source_name: str) -> tuple[list[str], Array]:
        """Split texts into chunks.

        Args:
            texts: Raw texts. No chunk spans two of them.
            source_name: The name of the texts in error messages.

        Returns:
            The distinct chunks, and the index of each chunk occurrence among them, of shape (occurrences,).

        Raises:
            InputError: If the text has no spaces between its words and no segmenter is used.
        """
        # The arrays are converted through polars and DLPack, because PyArrow's own conversions import pandas.
        if self.uses_segmenter:
            # Chunks are not split at whitespace, because a segmenter needs context and may join words across spaces.
            segments = (segment for text in texts for segment in _ATOMIC_TOKEN_PATTERN.split(text))
            chunk_strings = [chunk for segment in segments for chunk in _SEGMENTER_CHUNK_PATTERN.findall(segment)]
            chunks = pl.Series(chunk_strings, dtype=pl.String).to_arrow()
        else:
            chunks = pc.utf8_split_whitespace(pl.Series(texts, dtype=pl.String).to_arrow()).flatten()
        encoded_chunks = chunks.dictionary_encode()
        distinct_chunks = encoded_chunks.dictionary.to_pylist()
        chunk_indices = np.from_dlpack(encoded_chunks.indices)
        if not self.uses_segmenter:
            check_word_spacing(distinct_chunks, chunk_indices, source_name)
        return distinct_chunks, chunk_indices

    def tokenize_chunks(self, chunks: Sequence[str], source_name: str) -> list[list[str]]:
        """Return the normalised tokens of each chunk.

        Args:
            chunks: Chunks from `split_texts`.
            source_name: The name of the text in error messages.

        Raises:
            InputError: If a token is longer than MAX_TOKEN_LENGTH.
        """
        if not self._uses_english_fast_path:
            return self._tokenize_general_chunks(chunks, source_name)
        fast_results = [self._tokenize_simple_chunk(chunk) for chunk in chunks]
        remaining_chunks = [chunk for chunk, tokens in zip(chunks, fast_results, strict=True) if not tokens]
        remaining_results = iter(self._tokenize_general_chunks(remaining_chunks, source_name))
        return [tokens or next(remaining_results) for tokens in fast_results]

    def _tokenize_simple_chunk(self, chunk: str) -> list[str] | None:
        """Tokenise an English chunk without calling spaCy, or return None if the fast path does not apply.

        Most English chunks are words between punctuation. spaCy splits such punctuation in the same way for every
        word that is not part of a special case.
        """
        match = _SIMPLE_CHUNK_PATTERN.fullmatch(chunk)
        if match is None:
            return None
        prefix, words, suffix = match.groups()
        tokens = words.replace("-", " - ").split()
        if not self._special_case_words.isdisjoint(tokens):
            return None
        affix_tokens = self._get_affix_tokens(prefix, suffix)
        if affix_tokens is None:
            return None
        prefix_tokens, suffix_tokens = affix_tokens
        return prefix_tokens + tokens + suffix_tokens

    def _tokenize_affixes(self, prefix: str, suffix: str) -> tuple[list[str], list[str]] | None:
        """Return the tokens of the punctuation before and after a word, or None if spaCy leaves some attached."""
        [tokens] = self._tokenize_general_chunks([f"{prefix}{_PLACEHOLDER_WORD}{suffix}"], "")
        if _PLACEHOLDER_WORD not in tokens:
            return None
        word_index = tokens.index(_PLACEHOLDER_WORD)
        return tokens[:word_index], tokens[word_index + 1 :]

    def _tokenize_general_chunks(self, chunks: Sequence[str], source_name: str) -> list[list[str]]:
        """Tokenise chunks with the segmenter, with spaCy's rules, or at whitespace."""
        if self.uses_segmenter:
            return [self._segment_chunk(chunk) for chunk in chunks]
        texts = [self._preprocess_chunk(chunk, source_name) for chunk in chunks]
        if self._spacy_tokenizer is not None:
            texts = self._apply_spacy_rules(texts)
        return [
            text.split() if self._is_verbatim or text.isascii() else _mask_unspaced_sentences(text) for text in texts
        ]

    def _segment_chunk(self, chunk: str) -> list[str]:
        """Tokenise one chunk with the word segmenter, and drop whitespace tokens."""
        text = normalize_text(chunk, self._language)
        if _ATOMIC_TOKEN_PATTERN.fullmatch(text):
            return [text]
        return [token.text for token in self._spacy_tokenizer(text) if token.text.strip()]

    def _preprocess_chunk(self, chunk: str, source_name: str) -> str:
        """Normalise a chunk, and insert a space at each token boundary that spaCy's rules would miss."""
        text = normalize_text(chunk, self._language)
        if len(text) > _MAX_CHUNK_LENGTH:
            subchunks = text.split() if self._spacy_tokenizer is None else _SUBCHUNK_PATTERN.findall(text)
            longest_subchunk = max(subchunks, key=len)
            if len(longest_subchunk) > MAX_TOKEN_LENGTH:
                raise create_token_length_error(longest_subchunk, source_name)
            text = " ".join(subchunks)
        if self._spacy_tokenizer is None or text in self._special_cases or not _SEPARATOR_PREFILTER.search(text):
            return text
        return " ".join(_SEPARATOR_PATTERN.sub(r" \g<0> ", text).split())

    def _apply_spacy_rules(self, texts: Sequence[str]) -> list[str]:
        """Return each text with whitespace between the tokens that spaCy finds."""
        # The texts are joined with newlines and tokenised in one spaCy call. Each newline becomes a token, so no
        # special-case rule of spaCy can match across two texts.
        joined_text = "\n".join(text for text in texts if text)
        with self._spacy_tokenizer.vocab.memory_zone():
            starts = self._spacy_tokenizer(joined_text).to_array("IDX").astype(np.intp).tolist()
        tokens = [joined_text[start:stop] for start, stop in zip(starts, [*starts[1:], None], strict=False)]
        lines = iter(" ".join(tokens).split("\n"))
        return [next(lines) if text else "" for text in texts]


def _mask_unspaced_sentences(text: str) -> list[str]:
    """Split `text` at whitespace, and replace each unsegmented sentence with `<unk>`."""
    return [UNK if is_unspaced_sentence(token) else token for token in text.split()]
