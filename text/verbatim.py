"""Restoring the original spelling and spacing of normalised tokens, for `Tokenizer(verbatim=True)`."""

import itertools
import re

from ..store.normalization import normalize_text

# _COMBINING_CHARACTERS lists the accents, joiners and voicing marks that normalisation may merge into the preceding
# character.
_COMBINING_CHARACTERS = (
    r"\u0300-\u036f\u0640\u0653-\u0655\u093c\u09be\u09d7\u1161-\u11ff\u200c\u200d\u3099\u309a\uff9e\uff9f"
)
_GRAPHEME_PATTERN = re.compile(f".[{_COMBINING_CHARACTERS}]*", re.DOTALL)


def restore_verbatim_forms(text: str, tokens: list[str], language: str) -> list[str]:
    """Return the substrings of `text` that correspond to its normalised tokens.

    Args:
        text: One chunk before normalisation, including any whitespace that follows it.
        tokens: The chunk's normalised tokens. The list may be modified in place.
        language: The language code with which the tokens were normalised.

    Returns:
        One form per token, which ends in a space if whitespace follows the token. If the tokens cannot be aligned
        with `text`, they keep their normalised spelling.
    """
    if "".join(tokens) != text.removesuffix(" "):
        return _align_tokens(text, tokens, language)
    if tokens and text.endswith(" "):
        tokens[-1] += " "
    return tokens


def _align_tokens(text: str, tokens: list[str], language: str) -> list[str]:
    """Split `text` at the graphemes where its normalised `tokens` end."""
    if not tokens:
        return []
    graphemes = _GRAPHEME_PATTERN.findall(text)
    normalized_lengths = (len(normalize_text(grapheme, language).replace(" ", "")) for grapheme in graphemes)
    # A later dict entry overwrites an earlier one with the same offset, so a grapheme whose normalised length is 0 is
    # assigned to the preceding token.
    grapheme_count_by_offset = {
        offset: grapheme_count for grapheme_count, offset in enumerate(itertools.accumulate(normalized_lengths), 1)
    }
    end_offsets = list(itertools.accumulate(map(len, tokens)))
    has_same_length = max(grapheme_count_by_offset) == end_offsets[-1]
    if not has_same_length or not all(offset in grapheme_count_by_offset for offset in end_offsets):
        return [*tokens[:-1], tokens[-1] + " "]
    split_indices = [0, *(grapheme_count_by_offset[offset] for offset in end_offsets)]
    forms = []
    for start, stop in itertools.pairwise(split_indices):
        substring = "".join(graphemes[start:stop])
        trailing_space = " " if substring[-1].isspace() else ""
        forms.append(" ".join(substring.split()) + trailing_space)
    return forms
