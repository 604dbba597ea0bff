"""Normalisation of typographic variants, which is the same for corpora, word lists and queries."""

import re
import unicodedata

SOFT_HYPHEN = "\u00ad"

# Characters that only control layout: soft hyphens, direction marks, word joiners, emoji variation selectors and
# byte-order marks.
INVISIBLE_CHARACTERS = re.compile(
    "[\u00ad\u034f\u061c\u200e\u200f\u202a-\u202e\u2060-\u2064\u2066-\u206f\ufe0e\ufe0f\ufeff]"
)
_REDUNDANT_JOINERS = re.compile(
    # Match zero-width joiners and non-joiners after Latin, Greek or Cyrillic letters. In Arabic and Indic scripts and
    # in emoji, they are part of the spelling.
    r"(?<![^\x00-\u058f\u1e00-\u200f])[\u200c\u200d]+"
    # In Arabic script, match a word-final non-joiner, which has no effect, and the tatweel (U+0640), which only
    # elongates a word.
    r"|(?<=[\u0600-\u06ff])\u200c+(?![\w\u200c])|(?<=[\u0621-\u065f\u066e-\u06d3])\u0640+"
)
# `normalize_text` applies NFKC only to _PRESENTATION_FORMS: ligatures, the long s, Hebrew and Arabic presentation
# forms, and full-width or half-width letters and digits.
_PRESENTATION_FORMS = re.compile(r"[Ĳĳſ\u01c4-\u01cc\ufb00-\ufdc7\ufe80-\ufefc０-９Ａ-Ｚａ-ｚ\uff66-\uff9f]+")
_GENERAL_REPLACEMENTS = {"’": "'", "‘": "'", "\u2010": "-", "\u2011": "-", "\u200b": " "}

_PERSIAN_REPLACEMENTS = {"\u0643": "\u06a9", "\u064a": "\u06cc", "\u0649": "\u06cc"}
_PERSIAN_REPLACEMENTS |= {chr(0x660 + digit): chr(0x6F0 + digit) for digit in range(10)}
# For each ISO 639 code, _LANGUAGE_REPLACEMENTS maps the homoglyphs that keyboards and fonts produce to the language's
# standard characters. The homoglyphs are not in _GENERAL_REPLACEMENTS, because they are distinct letters in other
# languages.
_LANGUAGE_REPLACEMENTS: dict[str, dict[str, str]] = {
    **{language: {"\u02bc": "'"} for language in ("br", "ca", "de", "el", "en", "fr", "it", "nl", "pt")},
    **{language: {"\u02bc": "'", "`": "'", "´": "'"} for language in ("be", "uk")},
    **{language: {"\u02bc": "'", "ș": "ş", "Ș": "Ş"} for language in ("az", "tr")},
    "ar": {"\u06a9": "\u0643"},
    "fa": _PERSIAN_REPLACEMENTS,
    "he": {"\u05f3": "'", "\u05f4": '"', "\u05be": "-"},
    "ro": {"ş": "ș", "Ş": "Ș", "ţ": "ț", "Ţ": "Ț"},
    "ur": _PERSIAN_REPLACEMENTS,
    "uz": {"\u02bb": "'", "\u02bc": "'", "`": "'"},
}
_GENERAL_TABLE = str.maketrans(_GENERAL_REPLACEMENTS)
_LANGUAGE_TABLES = {
    language: str.maketrans(_GENERAL_REPLACEMENTS | replacements)
    for language, replacements in _LANGUAGE_REPLACEMENTS.items()
}
_SOFT_HYPHEN_LINE_BREAK = re.compile(rf"{SOFT_HYPHEN}(?<=\S.)[^\S\n]*[\r\n]\s*(?=\w)")


def get_translation_table(language: str) -> dict[int, str]:
    """Return the `str.translate` table that replaces each variant of a character by its standard form.

    Args:
        language: An ISO 639 code. A language without rules of its own gets the general replacements.
    """
    return _LANGUAGE_TABLES.get(language, _GENERAL_TABLE)


def normalize_text(text: str, language: str = "") -> str:
    """Return text in Unicode NFC, with single spaces, standard character forms and no invisible characters.

    Args:
        text: A word or any longer text. Its letter case is preserved.
        language: The ISO 639 code whose replacements apply in addition to the general ones.
    """
    previous_text = None
    # Repeat until `text` stops changing, because removing a joiner or reordering accents can create a character
    # sequence that needs another pass. ASCII text is skipped unless it contains a backtick, which is the only ASCII
    # character that a translation table replaces.
    while text != previous_text and (not text.isascii() or "`" in text):
        previous_text = text
        text = INVISIBLE_CHARACTERS.sub("", text)
        text = _PRESENTATION_FORMS.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
        text = unicodedata.normalize("NFC", text).translate(get_translation_table(language))
        text = unicodedata.normalize("NFC", _REDUNDANT_JOINERS.sub("", text))
    return " ".join(text.split())


def join_soft_hyphenated_words(text: str) -> str:
    """Return text without the line breaks that follow a soft hyphen inside a word.

    Args:
        text: Text that has not been normalised yet, since `normalize_text` removes soft hyphens.
    """
    return _SOFT_HYPHEN_LINE_BREAK.sub("", text) if SOFT_HYPHEN in text else text
