"""Selection of installed fallback fonts for scripts that DejaVu Sans lacks, such as Chinese, Japanese and Korean."""

import contextlib
import functools
import os
from collections.abc import Iterable
from typing import NamedTuple

from matplotlib.font_manager import FontEntry, FontPath, findSystemFonts, fontManager, get_font

DEFAULT_FONT_FAMILY = "DejaVu Sans"


class FontSelection(NamedTuple):
    """The fonts for a set of texts.

    Attributes:
        families: `DEFAULT_FONT_FAMILY`, followed by the fallback families that the texts need.
        missing_characters: The printable characters for which no installed font has a glyph.
    """

    families: list[str]
    missing_characters: set[str]


def select_fonts(texts: Iterable[str]) -> FontSelection:
    """Select font families greedily, each time the one with glyphs for the most characters that are still missing.

    Args:
        texts: The strings to be drawn.
    """
    families = [DEFAULT_FONT_FAMILY]
    missing_characters = {character for text in texts for character in text if character.isprintable()}
    missing_characters -= _filter_supported_characters(fontManager.findfont(DEFAULT_FONT_FAMILY), missing_characters)
    if not missing_characters:
        return FontSelection(families, missing_characters)
    characters_by_family = {
        font.name: _filter_supported_characters(FontPath(font.fname, font.index), missing_characters)
        for font in _list_installed_fonts()
    }
    while True:
        best_family = max(characters_by_family, key=lambda name: len(characters_by_family[name] & missing_characters))
        covered_characters = characters_by_family[best_family] & missing_characters
        if not covered_characters:
            return FontSelection(families, missing_characters)
        families.append(best_family)
        missing_characters -= covered_characters


def _filter_supported_characters(font_path: str, characters: set[str]) -> set[str]:
    font = get_font(font_path)
    return {character for character in characters if font.get_char_index(ord(character))}


def _register_new_system_fonts() -> None:
    """Add the fonts that were installed after matplotlib built its font cache, which it does only on its first use."""
    registered_paths = {font.fname for font in fontManager.ttflist}
    for path in set(findSystemFonts()) - registered_paths:
        # Skip the fonts that matplotlib cannot open, which are colour bitmap fonts such as emoji fonts.
        with contextlib.suppress(OSError, RuntimeError):
            fontManager.addfont(path)


@functools.cache
def _list_installed_fonts() -> list[FontEntry]:
    """Return one upright face of each installed family, with the sans-serif families first."""
    _register_new_system_fonts()
    # The "Last Resort" font is excluded because it maps every character to a placeholder glyph.
    upright_fonts = [font for font in fontManager.ttflist if font.style == "normal" and "Last Resort" not in font.name]
    # The regular weight sorts last, so it overwrites the family's other weights in `font_by_family`.
    upright_fonts.sort(key=lambda font: font.weight in (400, "normal"))
    font_by_family = {font.name: font for font in upright_fonts}
    # Keep only the fonts whose files exist, because matplotlib's font cache still lists uninstalled fonts.
    existing_fonts = [font for font in font_by_family.values() if os.path.exists(font.fname)]
    return sorted(existing_fonts, key=lambda font: ("Sans" not in font.name, font.name))
