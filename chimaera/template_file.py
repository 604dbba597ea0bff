"""Reading a file of sentence templates, which has one per line, such as `relative: N V N who V N`."""

import re

from ..formats.text_files import FilePath, open_text
from ..store.errors import InputError
from ..store.normalization import normalize_text
from .grammar import END, START, Grammar, normalize_class_name

# Symbols are separated by whitespace, hyphens, dashes, commas or semicolons.
_SYMBOL_PATTERN = re.compile(r"[^\s\-–—,;]+")


def read_templates(path: FilePath, encoding: str = "utf-8") -> Grammar:
    """Read a grammar from a text file with one sentence template per line, such as `relative: N V N who V N`.

    A symbol in capitals is a word class, and `N`, `V` and `A` abbreviate `NOUN`, `VERB` and `ADJ`. Any other symbol is
    a marker, which occurs literally. The name before the colon is optional, and `#` starts a comment.

    Args:
        path: The local path of the file.
        encoding: The file's text encoding.

    Returns:
        The grammar to pass to `plan_simulations`.

    Raises:
        InputError: If the file has no template, or a template has no class, contains `<start>` or `<end>`, or
            duplicates an earlier one.

    Examples:
        >>> _ = Path("mine.txt").write_text("short: N V")
        >>> read_templates("mine.txt").templates
        {'short': ('NOUN', 'VERB')}
    """
    with open_text(path, encoding) as file:
        lines = [normalize_text(line.partition("#")[0]) for line in file]
    templates: dict[str, tuple[str, ...]] = {}
    for line_number, line in enumerate(lines, 1):
        name, _, body = line.rpartition(":")
        symbols = tuple(map(_normalize_symbol, _SYMBOL_PATTERN.findall(body)))
        if not symbols and not name:
            continue
        name = name.strip() or " ".join(symbols)
        _check_template(name, symbols, templates, description=f"{path}, line {line_number}: {line[:80]!r}")
        templates[name] = symbols
    if not templates:
        raise InputError(f"{path} contains no templates. Write one per line, such as `simple: N V N`.")
    return Grammar(templates)


def _normalize_symbol(symbol: str) -> str:
    return normalize_class_name(symbol) if symbol.isupper() else symbol.lower()


def _check_template(
    name: str, symbols: tuple[str, ...], earlier_templates: dict[str, tuple[str, ...]], *, description: str
) -> None:
    """Raise InputError if a template is invalid. The message starts with `description`."""
    if not any(map(str.isupper, symbols)):
        raise InputError(f"{description} has no word class. Write class symbols in upper case, as in `simple: N V N`.")
    if START in symbols or END in symbols:
        raise InputError(f"{description} contains {START} or {END}. Remove them: both are added to every sentence.")
    if name in earlier_templates or symbols in earlier_templates.values():
        raise InputError(f"{description} repeats the name or the symbols of an earlier template. Change or remove it.")
