"""Remove the CHAT codes that pylangacq would leave in the words of a main tier."""

import functools
import re
import unicodedata

from ....store.normalization import normalize_text
from ....store.word_types import UNK

# Untranscribed speech is replaced by `_UNTRANSCRIBED_PLACEHOLDER` before parsing, because pylangacq would drop it and
# make the words on either side adjacent. pylangacq keeps the placeholder as a word, and `strip_markup` converts the
# placeholder to `UNK`.
_UNTRANSCRIBED_PLACEHOLDER = "xxxuntranscribedxxx"
# Matches a main tier (the line of an utterance, which starts with `*`), including its continuation lines.
_MAIN_TIER = re.compile(r"(\n\*.*(?:\n[ \t].*)*)")
# Each pattern in `_REPLACEMENTS_BY_PATTERN` starts with a literal character and has any lookbehind after it, because a
# pattern that starts with a lookbehind is much slower.
_REPLACEMENTS_BY_PATTERN = {
    # Remove any bracketed code, except the replacement, retracing and exclusion codes that pylangacq interprets.
    r"\[(?!::?\s|/[/?-]*\]|e\])(?:[^\[\]\n]|\n[ \t])*\]": " ",
    # Remove a part-of-speech suffix, such as the $n in dog$n.
    r"\$(?<=[^\s$]\$)[a-z][\w:]*": "",
    # Remove the number after an overlap marker, such as the 2 in ⌈2.
    r"([⌈⌉⌊⌋])[2-9]": r"\1",
    # Remove the error marker `*` from an omitted word, so that 0*aux becomes 0aux.
    r"0\*(?<=\s0\*)": "0",
    # Insert a space before an utterance terminator that is attached to the last word, as in "home+...".
    r'\+(?<=\w\+)(?=[./"!?]*[.!?])': " +",
    # Replace the codes for unintelligible or untranscribed speech with `_UNTRANSCRIBED_PLACEHOLDER`.
    r"(?:xxx|yyy|www)(?<![^\s<“]...)(?=[\s>@”.,?!\[]|$)": _UNTRANSCRIBED_PLACEHOLDER,
}
# Matches the markup within a word: the marks for lengthening, pauses, clitics, prefixes and stress, the Greek letters
# that mark laughing and yawning, control characters, and repeated segments between two ↫ marks.
_WORD_INTERNAL_MARKUP = re.compile(r'[:^~#"ˈˌἩΫ\x00-\x1f]|↫[^↫]*↫')
# The Unicode categories of the symbols, brackets and quotation marks that conversation analysis uses as markup.
_SYMBOL_CATEGORIES = ("Sm", "So", "Ps", "Pe", "Pi", "Pf")


def simplify_main_tiers(transcript: str) -> str:
    """Return a transcript whose main tiers contain only the codes that pylangacq interprets.

    Args:
        transcript: The text of one transcript, with no trailing whitespace on its lines.
    """
    # The odd indices of `segments` hold the main tiers, each with its leading newline.
    segments = _MAIN_TIER.split("\n" + transcript)
    # Join the main tiers, so that each pattern is applied only once. The separator is a blank line, which no tier
    # contains.
    joined_tiers = "\n\n".join(tier[1:] for tier in segments[1::2])
    for pattern, replacement in _REPLACEMENTS_BY_PATTERN.items():
        joined_tiers = re.sub(pattern, replacement, joined_tiers)
    segments[1::2] = ["\n" + tier for tier in joined_tiers.split("\n\n") if tier]
    return "".join(segments)[1:]


@functools.lru_cache(1 << 16)
def strip_markup(word: str) -> str:
    """Return a token in its ordinary spelling, or "" if it consists only of markup.

    Args:
        word: A token that pylangacq parsed from the result of `simplify_main_tiers`.
    """
    if word.startswith("+") and word[-1] in ".?!":
        # Reduce the terminators for trailing off, interruption and quotation, such as "+...", to their last character.
        return word[-1]
    if word in ("‡", "„"):
        return ","
    word = "".join(character for character in _WORD_INTERNAL_MARKUP.sub("", word) if not _is_symbol(character))
    if not normalize_text(word):
        return ""
    return UNK if word == _UNTRANSCRIBED_PLACEHOLDER else word.strip("+").replace("+", "_")


def _is_symbol(character: str) -> bool:
    if character.isascii() or character in "‘’":
        return False
    # The range from ※ to ⁞ in the General Punctuation block includes the marks for voice quality, such as ⁎ and ⁑.
    is_voice_quality_mark = "\u203b" <= character <= "\u205e"
    return character == "§" or is_voice_quality_mark or unicodedata.category(character) in _SYMBOL_CATEGORIES
