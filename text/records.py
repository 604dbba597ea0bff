"""Define the records that corpus readers yield and that the tokenizer consumes.

A record is a string of untokenised text, a `Sentence` of tokens, or a `Boundary`. A reader must yield a `Boundary`,
or a `Sentence` that starts a document, before the first words of a file.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..store.documents import ListValue
from ..store.errors import InputError
from ..store.normalization import join_soft_hyphenated_words

# A corpus reader puts about BLOCK_LENGTH characters into each string record.
BLOCK_LENGTH = 1 << 20
# A token longer than MAX_TOKEN_LENGTH characters is an input error.
MAX_TOKEN_LENGTH = 100_000

# A document's metadata, by key. None marks a value that exists, but is unknown or too large to store.
type MetadataMapping = Mapping[str, str | ListValue | None]


@dataclass(frozen=True)
class Boundary:
    """The end of a sequence. Consecutive boundaries become a single `<eos>`.

    Attributes:
        starts_document: Whether a document starts after the boundary. An empty document is counted too, so that
            document numbers equal the numbers of the file's rows or records.
        metadata: The metadata to store for that document.
        source_fields: The unabridged fields from which `metadata` was extracted. Conditions test these.
    """

    starts_document: bool = False
    metadata: MetadataMapping = field(default_factory=dict)
    source_fields: Mapping[str, Any] = field(default_factory=dict, compare=False)


SEQUENCE_BOUNDARY = Boundary()
DOCUMENT_BOUNDARY = Boundary(starts_document=True)


@dataclass(frozen=True, slots=True)
class Sentence:
    """Text that is already tokenised.

    Attributes:
        words: The tokens.
        tags: Each token's gold tag as the file spells it, or "" for an untagged token. None if no token has a tag.
        ends_sequence: Whether a boundary follows the last token.
        starts_document: Whether the first token starts a document, and therefore a sequence.
        line_numbers: Each token's line in its file, for formats with one token on each line.
        counter_names: The counters in the summary of ingest to increment, unless a condition excludes the document.
        metadata: The metadata to store for the document that the sentence starts.
    """

    words: list[str]
    tags: list[str] | None = None
    ends_sequence: bool = True
    starts_document: bool = False
    line_numbers: list[int] | None = None
    counter_names: tuple[str, ...] = ()
    metadata: MetadataMapping = field(default_factory=dict)


# EMPTY_SENTENCE replaces an excluded sentence, so that the numbers of later documents do not change.
EMPTY_SENTENCE = Sentence([], starts_document=True)

# A `str` record is untokenised text. It must not end in the middle of a word or of a sequence of whitespace characters.
type Record = str | Boundary | Sentence


def create_token_length_error(word: str, source_location: str) -> InputError:
    """Return the error for a token that is longer than `MAX_TOKEN_LENGTH`.

    Args:
        word: The token, whose first characters the message quotes.
        source_location: The file, and the line if it is known.
    """
    return InputError(
        f"{source_location}: more than {MAX_TOKEN_LENGTH:,} characters without a space or punctuation, starting "
        f"with {word[:30]!r}. This exceeds the maximum token length. Remove these characters from the file."
    )


def iter_word_aligned_blocks(blocks: Iterator[str], source_location: str) -> Iterator[str]:
    """Yield the same text in blocks that each end just before a word, as string records must.

    Args:
        blocks: Consecutive blocks of text, which may end anywhere.
        source_location: The file, and the line if it is known, for the error message.

    Raises:
        InputError: If a block has no whitespace, and no punctuation in its last `MAX_TOKEN_LENGTH` characters.
    """
    remainder = ""
    for block in blocks:
        text = join_soft_hyphenated_words(remainder + block)
        stripped_text = text.rstrip()
        last_word_length = len(stripped_text.rsplit(None, 1)[-1]) if stripped_text else 0
        split_offset = len(stripped_text) - last_word_length
        if last_word_length > BLOCK_LENGTH:
            # A "word" longer than BLOCK_LENGTH is text in a script without spaces, or a long string of punctuation. It
            # is split after its last non-word character.
            punctuation_ends = [match.end() for match in re.finditer(r"\W", text[-MAX_TOKEN_LENGTH:])]
            if not punctuation_ends:
                raise create_token_length_error(text[split_offset:], source_location)
            split_offset = len(text) - MAX_TOKEN_LENGTH + punctuation_ends[-1]
        if split_offset:
            yield text[:split_offset]
        remainder = text[split_offset:]
    yield remainder
