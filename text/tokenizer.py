"""The tokenizer, which encodes a reader's records as arrays of word form ids.

A word form is a token with its letter case. Its word type is the vocabulary entry that it counts towards.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from ..store.errors import InputError
from ..store.normalization import join_soft_hyphenated_words, normalize_text
from ..store.serialization import Array
from ..store.word_types import EOS, UNK, derive_word_type
from .options import TokenizerOptions
from .records import MAX_TOKEN_LENGTH, Boundary, MetadataMapping, Record, Sentence, create_token_length_error
from .verbatim import restore_verbatim_forms

if TYPE_CHECKING:
    from .chunk_splitter import ChunkSplitter

# A batch ends when its estimated size reaches BATCH_CHARACTERS. The estimate is the length of the raw text, plus
# CHARACTERS_PER_METADATA_VALUE for each metadata value, plus CHARACTERS_PER_ITEM for each word, boundary or text.
BATCH_CHARACTERS = 1 << 23
CHARACTERS_PER_METADATA_VALUE = 32
CHARACTERS_PER_ITEM = 16
# `clear_cache_if_full` clears the cache when it has more than MAX_CACHED_CHUNKS chunks and forms in total, which keeps
# a worker's memory use below about 1 GB.
MAX_CACHED_CHUNKS = 3_000_000

# BOUNDARY_PATTERNS maps each value of `ingest.boundary`, except "document", to the pattern that ends a sequence in raw
# text.
BOUNDARY_PATTERNS = {"paragraph": re.compile(r"\n\s*\n|\u2029"), "line": re.compile(r"[\n\u2028\u2029]")}
# _BOUNDARY_MARKER cannot equal a token, because `_check_no_nul` rejects input that contains a NUL character.
_BOUNDARY_MARKER = "\0"


class EncodedBatch(NamedTuple):
    """Consecutive tokens and boundaries, encoded by one `Tokenizer`.

    Attributes:
        form_ids: The form id at each position, of shape (positions,). Id 0 is a boundary, and boundaries may repeat.
        tag_ids: The gold tag id at each position, of shape (positions,). Id 0 means that there is no tag.
        document_starts: The position at which each document starts, of shape (documents,).
        metadata: The metadata of each document in `document_starts`.
    """

    form_ids: Array
    tag_ids: Array
    document_starts: Array
    metadata: list[MetadataMapping]

    @classmethod
    def concatenate(cls, batches: Sequence[EncodedBatch]) -> EncodedBatch:
        """Join batches into one, and shift their document starts accordingly.

        Args:
            batches: Batches from one tokenizer, in text order. An empty sequence gives an empty batch.
        """
        if not batches:
            return cls(np.zeros(0, np.int32), np.zeros(0, np.uint8), np.zeros(0, np.intp), [])
        offsets = np.cumsum([0, *(len(batch.form_ids) for batch in batches[:-1])])
        return cls(
            np.concatenate([batch.form_ids for batch in batches]),
            np.concatenate([batch.tag_ids for batch in batches]),
            np.concatenate([batch.document_starts + offset for batch, offset in zip(batches, offsets, strict=True)]),
            [metadata for batch in batches for metadata in batch.metadata],
        )

    def truncate_tokens(self, token_count: int) -> EncodedBatch:
        """Return the prefix of the batch that ends with its `token_count`-th token.

        Args:
            token_count: The number of tokens to keep. Boundaries are not counted.
        """
        stop = np.searchsorted(np.cumsum(self.form_ids != 0), token_count) + 1
        document_starts = self.document_starts[self.document_starts < stop]
        metadata = self.metadata[: len(document_starts)]
        return EncodedBatch(self.form_ids[:stop], self.tag_ids[:stop], document_starts, metadata)


class _StringIndex(dict[str, int]):
    """Assigns consecutive ids to strings on their first lookup, so that a batch is mapped without a Python loop."""

    def __init__(self, first_string: str) -> None:
        super().__init__({first_string: 0})
        self.strings = [first_string]

    def __missing__(self, string: str) -> int:
        string_id = len(self.strings)
        self[string] = string_id
        self.strings.append(string)
        return string_id

    def encode_strings(self, strings: Iterable[str], count: int = -1) -> Array:
        """Return the int32 id of each string. Passing the `count` of strings avoids resizing the array."""
        return np.fromiter(map(self.__getitem__, strings), np.int32, count)


class Tokenizer:
    """Encodes records as word form ids, and caches the tokens of each distinct chunk of raw text.

    Ids are assigned on first occurrence, and stay valid until `clear_cache_if_full` clears the cache.

    Args:
        options: The language, the tokenisation method and the sequence boundary.
        verbatim: Whether forms keep their original spelling instead of being normalised. A verbatim form ends in a
            space unless the next token follows it directly. The token boundaries are the same in both modes.
    """

    _form_table: pl.DataFrame

    def __init__(self, options: TokenizerOptions, *, verbatim: bool = False) -> None:
        self.options = options
        self.verbatim = verbatim
        self._splitter: ChunkSplitter | None = None
        self._clear_cache()

    @property
    def has_used_fallback_rules(self) -> bool:
        """Whether raw text was tokenised with language-independent rules because spaCy has none for its language."""
        return self._splitter is not None and self._splitter.uses_fallback_rules

    def iter_batches(
        self, records: Iterable[Record], source_name: str, *, max_tokens: int = sys.maxsize
    ) -> Iterator[EncodedBatch]:
        """Encode records lazily, in batches of about BATCH_CHARACTERS characters.

        Args:
            records: Raw text, boundaries and tokenised sentences, in text order.
            source_name: The name of the records' file in error messages.
            max_tokens: The maximum total number of tokens. Batches shrink near this limit, so that no record beyond
                it is read.

        Raises:
            InputError: If the text contains a NUL, an unpaired surrogate or a token longer than MAX_TOKEN_LENGTH, or
                has no spaces between its words.
        """
        remaining_token_count = max_tokens
        for is_tokenized, group in itertools.groupby(records, key=lambda record: isinstance(record, Sentence)):
            # Each call of `_encode_next_batch` consumes the records of one batch from `pending_records`.
            pending_records = iter(group)
            while True:
                batch = self._encode_next_batch(
                    pending_records, source_name, remaining_token_count, is_tokenized=is_tokenized
                )
                if batch is None:
                    break
                token_count = int(np.count_nonzero(batch.form_ids))
                if token_count >= remaining_token_count:
                    yield batch.truncate_tokens(remaining_token_count)
                    return
                remaining_token_count -= token_count
                yield batch

    def encode_records(self, records: Iterable[Record], source_name: str) -> EncodedBatch:
        """Encode all records as one batch.

        Args:
            records: Raw text, boundaries and tokenised sentences, in text order.
            source_name: The name of the records' file in error messages.
        """
        return EncodedBatch.concatenate(list(self.iter_batches(records, source_name)))

    def get_forms(self, form_ids: Iterable[int]) -> list[str]:
        """Return the word form of each id.

        Args:
            form_ids: Non-zero values of `EncodedBatch.form_ids`.
        """
        forms = self._form_index.strings
        return [forms[form_id] for form_id in form_ids]

    def get_tags(self, tag_ids: Iterable[int]) -> list[str]:
        """Return the gold tag of each id, as the input file spells it.

        Args:
            tag_ids: Non-zero values of `EncodedBatch.tag_ids`.
        """
        tags = self._tag_index.strings
        return [tags[tag_id] for tag_id in tag_ids]

    def get_form_table(self) -> pl.DataFrame:
        """Return one row per form id, with the `form`, its `word` type, and whether it is `capitalised`."""
        new_forms = self._form_index.strings[len(self._form_table) :]
        if new_forms:
            language = self.options.language
            lowercase = self.options.lowercase
            # A form that has only invisible characters is normalised to "", so it is assigned the word type `<unk>`.
            words = [
                derive_word_type(form, language=language, lowercase=lowercase)
                if form[0].isalnum() or normalize_text(form, language)
                else UNK
                for form in new_forms
            ]
            is_capitalized = [form[0].isupper() for form in new_forms]
            new_rows = pl.DataFrame({"form": new_forms, "word": words, "capitalised": is_capitalized})
            self._form_table = pl.concat([self._form_table, new_rows], rechunk=True)
        return self._form_table

    def clear_cache_if_full(self) -> None:
        """Clear the cache if it exceeds MAX_CACHED_CHUNKS entries. This invalidates the ids of all earlier batches."""
        if len(self._chunk_index) + len(self._form_index) > MAX_CACHED_CHUNKS:
            self._clear_cache()

    def _clear_cache(self) -> None:
        self._chunk_index = _StringIndex(_BOUNDARY_MARKER)
        self._form_index = _StringIndex(_BOUNDARY_MARKER)
        self._tag_index = _StringIndex("")
        self._get_cached_form = functools.cache(self._normalize_sentence_form)
        self._form_table = pl.DataFrame({"form": [EOS], "word": [EOS], "capitalised": [False]})
        # The form ids of chunk c are _chunk_form_ids[_chunk_offsets[c] : _chunk_offsets[c + 1]].
        self._chunk_form_ids: Array = np.zeros(1, np.int32)
        self._chunk_offsets: Array = np.arange(2)

    def _get_splitter(self) -> ChunkSplitter:
        """Return the chunk splitter. It is created on first use, so that tokenised input never imports spaCy."""
        if self._splitter is None:
            from .chunk_splitter import ChunkSplitter

            self._splitter = ChunkSplitter(self.options, verbatim=self.verbatim)
        return self._splitter

    def _normalize_sentence_form(self, word: str) -> str:
        """Return the form of a word of a tokenised sentence. It is never empty, so later tokens keep their index."""
        if self.verbatim:
            return (word.strip() or UNK) + " "
        return normalize_text(word, self.options.language) or word.strip() or UNK

    def _encode_next_batch(
        self, records: Iterator[Record], source_name: str, max_tokens: int, *, is_tokenized: bool
    ) -> EncodedBatch | None:
        """Consume records until the batch is full or may contain `max_tokens` tokens. Return None if none is left."""
        boundary_pattern = BOUNDARY_PATTERNS.get(self.options.boundary)
        # Apart from boundary markers, `items` holds word forms if `is_tokenized`, and raw texts otherwise.
        items: list[str] = []
        tags: list[str] = []
        boundary_counts_by_document: list[int] = []
        metadata: list[MetadataMapping] = []
        character_count = 0
        token_upper_bound = 0
        boundary_count = 0
        for record in records:
            if isinstance(record, Boundary):
                items.append(_BOUNDARY_MARKER)
                boundary_count += 1
                if record.starts_document:
                    boundary_counts_by_document.append(boundary_count)
                    metadata.append(record.metadata)
                    character_count += CHARACTERS_PER_METADATA_VALUE * len(record.metadata)
            elif isinstance(record, Sentence):
                _check_no_nul("".join(record.words), source_name)
                if record.starts_document:
                    boundary_counts_by_document.append(boundary_count)
                    metadata.append(record.metadata)
                token_upper_bound += len(record.words)
                items += map(self._get_cached_form, record.words)
                tags += record.tags or [""] * len(record.words)
                if record.ends_sequence:
                    items.append(_BOUNDARY_MARKER)
                    tags.append("")
                    boundary_count += 1
            else:
                _check_no_nul(record, source_name)
                text = join_soft_hyphenated_words(record)
                character_count += len(text)
                token_upper_bound += len(text)
                sequences = boundary_pattern.split(re.sub("\r\n?", "\n", text)) if boundary_pattern else [text]
                items.append(sequences[0])
                for sequence in sequences[1:]:
                    items += [_BOUNDARY_MARKER, sequence]
                boundary_count += len(sequences) - 1
            is_full = character_count + CHARACTERS_PER_ITEM * len(items) >= BATCH_CHARACTERS
            if is_full or token_upper_bound >= max_tokens:
                break
        if not items:
            return None
        if is_tokenized:
            form_ids, tag_ids = self._encode_forms(items, tags, source_name)
        else:
            form_ids, tag_ids = self._encode_texts(items, source_name)
        sequence_starts = np.append(0, np.flatnonzero(form_ids == 0) + 1)
        return EncodedBatch(form_ids, tag_ids, sequence_starts[boundary_counts_by_document], metadata)

    def _encode_forms(self, forms: list[str], tags: list[str], source_name: str) -> tuple[Array, Array]:
        """Return the form ids and tag ids of tokenised input."""
        longest_form = max(forms, key=len, default="")
        if len(longest_form) > MAX_TOKEN_LENGTH:
            raise create_token_length_error(longest_form, source_name)
        return self._form_index.encode_strings(forms), self._tag_index.encode_strings(tags)

    def _encode_texts(self, texts: list[str], source_name: str) -> tuple[Array, Array]:
        """Tokenise raw texts, and return the form ids and the tag ids, which are all 0."""
        if all(text == _BOUNDARY_MARKER for text in texts):
            # A batch that has only boundaries bypasses the chunk splitter. A treebank has no other untokenised batches,
            # so reading one never imports PyArrow.
            return self._encode_forms(texts, [""] * len(texts), source_name)
        try:
            distinct_chunks, chunk_indices = self._get_splitter().split_texts(texts, source_name)
        except UnicodeEncodeError as error:
            context = error.object[max(error.start - 30, 0) : error.end]
            raise InputError(
                f"{source_name}: {context!r} ends in an unpaired UTF-16 surrogate. Remove that escape sequence."
            ) from None
        chunk_ids = self._chunk_index.encode_strings(distinct_chunks, len(distinct_chunks))[chunk_indices]
        self._tokenize_new_chunks(source_name)
        starts = self._chunk_offsets[chunk_ids]
        lengths = self._chunk_offsets[chunk_ids + 1] - starts
        # `cache_indices` is the concatenation of range(start, start + length) over all chunks, computed without a
        # Python loop.
        cache_indices = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())
        form_ids = self._chunk_form_ids[cache_indices]
        return form_ids, np.zeros(len(form_ids), np.uint8)

    def _tokenize_new_chunks(self, source_name: str) -> None:
        """Tokenise the chunks that have an id but no cached form ids, and append their form ids to the cache."""
        splitter = self._get_splitter()
        chunks = self._chunk_index.strings[len(self._chunk_offsets) - 1 :]
        forms_by_chunk = splitter.tokenize_chunks(chunks, source_name)
        if self.verbatim:
            # The chunks of a word segmenter include their whitespace. All other chunks were split at whitespace, so
            # `separator` restores a trailing space.
            separator = "" if splitter.uses_segmenter else " "
            forms_by_chunk = [
                restore_verbatim_forms(chunk + separator, tokens, self.options.language)
                for chunk, tokens in zip(chunks, forms_by_chunk, strict=True)
            ]
        form_ids = self._form_index.encode_strings(itertools.chain.from_iterable(forms_by_chunk))
        offsets = self._chunk_offsets[-1] + np.cumsum([len(forms) for forms in forms_by_chunk], dtype=np.intp)
        self._chunk_form_ids = np.concatenate([self._chunk_form_ids, form_ids])
        self._chunk_offsets = np.concatenate([self._chunk_offsets, offsets])


def _check_no_nul(text: str, source_name: str) -> None:
    nul_index = text.find("\0")
    if nul_index >= 0:
        context = text[max(nul_index - 30, 0) : nul_index + 1]
        raise InputError(
            f"{source_name}: {context!r} ends in a NUL character, which is not allowed in text. "
            "Remove the character, or, if the file is encoded in UTF-16, set ingest.encoding=utf-16."
        )


_tokenizers_by_thread: dict[int, Tokenizer] = {}


@contextlib.contextmanager
def use_cached_tokenizer(options: TokenizerOptions, *, verbatim: bool = False) -> Iterator[Tokenizer]:
    """Yield the current thread's tokenizer, so that successive tasks on a worker reuse its chunk cache.

    Args:
        options: As for `Tokenizer`. A cached tokenizer with other options is replaced.
        verbatim: As for `Tokenizer`.
    """
    # The tokenizer is removed from `_tokenizers_by_thread` while it is in use, so that a partly updated tokenizer is
    # not reused after an exception.
    tokenizer = _tokenizers_by_thread.pop(threading.get_ident(), None)
    if tokenizer is None or tokenizer.options != options or tokenizer.verbatim != verbatim:
        tokenizer = Tokenizer(options, verbatim=verbatim)
    yield tokenizer
    _tokenizers_by_thread[threading.get_ident()] = tokenizer


def clear_cached_tokenizers() -> None:
    """Release the tokenizers that `use_cached_tokenizer` has cached for all threads of this process."""
    _tokenizers_by_thread.clear()
