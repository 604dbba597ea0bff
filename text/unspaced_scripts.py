"""Detecting text in scripts without spaces between words, so that whole sentences do not become word types."""

import re
from collections.abc import Sequence

import numpy as np

from ..store.errors import InputError
from ..store.serialization import Array

_HAN_AND_HIRAGANA = "\u3001\u3002\u3005\u3041-\u309f\u3400-\u9fff\uff01\uff0c\uff1f\U00020000-\U000323af"
_KATAKANA = "\u30a0-\u30ff"
# _UNSPACED_ALPHABETS has the Unicode ranges of Thai, Lao, Tibetan, Myanmar, Khmer, Tai Tham, Balinese, Yi and Javanese.
_UNSPACED_ALPHABETS = "\u0e00-\u109f\u1780-\u17ff\u1a20-\u1aaf\u1b00-\u1b7f\ua000-\ua48f\ua980-\ua9df"
# A file is rejected if the chunks that match _LONG_WORD_PATTERN contain more than MAX_UNSPACED_FRACTION of its
# characters. Occasional names and quotations in an unspaced script stay well below that fraction.
MAX_UNSPACED_FRACTION = 0.25
# A token shorter than _MIN_SENTENCE_LENGTH characters cannot match _SENTENCE_PATTERN.
_MIN_SENTENCE_LENGTH = 12


def _compile_length_pattern(multiplier: int) -> re.Pattern[str]:
    """Return a pattern for `multiplier` times as many consecutive characters as nearly any word in these scripts."""
    return re.compile(
        f"[{_HAN_AND_HIRAGANA}]{{{6 * multiplier},}}"
        f"|[{_HAN_AND_HIRAGANA}{_KATAKANA}]{{{14 * multiplier},}}"
        f"|[{_UNSPACED_ALPHABETS}]{{{18 * multiplier},}}"
    )


_LONG_WORD_PATTERN = _compile_length_pattern(1)
_SENTENCE_PATTERN = _compile_length_pattern(2)


def is_unspaced_sentence(token: str) -> bool:
    """Return whether a token is in a script without spaces and is too long to be one word.

    Args:
        token: A normalised token.
    """
    return len(token) >= _MIN_SENTENCE_LENGTH and _SENTENCE_PATTERN.search(token) is not None


def check_word_spacing(chunks: Sequence[str], chunk_indices: Array, source_name: str) -> None:
    """Check that a text has spaces between its words.

    Args:
        chunks: The text's distinct whitespace-separated chunks.
        chunk_indices: The text as indices into `chunks`, of shape (occurrences,).
        source_name: The name of the text in the error message.

    Raises:
        InputError: If long chunks in an unspaced script hold more than MAX_UNSPACED_FRACTION of the characters.
    """
    long_chunk_indices = [
        index for index, chunk in enumerate(chunks) if not chunk.isascii() and _LONG_WORD_PATTERN.search(chunk)
    ]
    if not long_chunk_indices:
        return
    occurrence_counts = np.bincount(chunk_indices, minlength=len(chunks))
    character_counts = np.fromiter(map(len, chunks), np.intp) * occurrence_counts
    max_fraction = MAX_UNSPACED_FRACTION
    if occurrence_counts[long_chunk_indices].sum() <= 2:
        # `max_fraction` is doubled, because in a very short file one or two long words can exceed
        # MAX_UNSPACED_FRACTION.
        max_fraction *= 2
    if character_counts[long_chunk_indices].sum() > max_fraction * character_counts.sum():
        example = chunks[long_chunk_indices[0]][:20]
        raise InputError(
            f"{source_name} has no spaces between its words, for example in {example!r}. For Chinese, Japanese or "
            "Thai, set ingest.language to zh, ja or th, with ingest.tokenizer=spacy. For any other language, insert "
            "spaces with a word segmenter first."
        )
