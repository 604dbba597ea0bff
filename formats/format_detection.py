"""Detect structured files, whose markup, timestamps or tags would be counted as words if read as plain text."""

import re
from collections import Counter
from dataclasses import dataclass


@dataclass(frozen=True)
class DetectedFormat:
    """A file format other than plain text.

    Attributes:
        description: A noun phrase that names the format in messages.
        format_name: The value of `ingest.format` that reads it, or None if srlex has no reader for it.
    """

    description: str
    format_name: str | None = None


TABLE_FORMAT = DetectedFormat("a table", "csv")
_CHAT = DetectedFormat("a CHAT transcript", "chat")
_CONLL = DetectedFormat("a CoNLL file", "conllu")
_JSON = DetectedFormat("JSON", "jsonl")
_VERTICAL = DetectedFormat("a vertical file", "vertical")
_BRACKETED_TREES = DetectedFormat("a treebank of bracketed trees")
_LATEX = DetectedFormat("LaTeX")
_MARKUP = DetectedFormat("XML or HTML")
_SUBTITLES = DetectedFormat("a subtitle file")
_TAGGED_TEXT = DetectedFormat("tagged text, as in dog_NN or dog/nn")
_TEXTGRID = DetectedFormat("a Praat TextGrid")
_TOOLBOX = DetectedFormat("a Toolbox file")

_FORMATS_BY_SUFFIX = {
    **dict.fromkeys([".xml", ".html", ".htm", ".xhtml", ".tei", ".sgm", ".sgml", ".tmx", ".ttml"], _MARKUP),
    **dict.fromkeys([".eaf", ".exb", ".trs", ".flextext"], _MARKUP),
    **dict.fromkeys([".srt", ".vtt", ".ass", ".ssa", ".sub", ".sbv", ".lrc"], _SUBTITLES),
    ".textgrid": _TEXTGRID,
    ".tex": _LATEX,
    ".mrg": _BRACKETED_TREES,
    ".psd": _BRACKETED_TREES,
    ".sfm": _TOOLBOX,
}
# Each pattern in `_FORMATS_BY_LINE_PATTERN` is matched at the start of every line of the sample. The first pattern that
# matches determines the format.
_FORMATS_BY_LINE_PATTERN = {
    r"\d+(?:\t[^\t\n]*){7,}\n\d+[-.\d]*\t|# *global\.columns": _CONLL,
    r"<(?:s|p|text|doc)\b[^\t\n]*>\n[^<\s][^\t\n]*\t": _VERTICAL,
    r"\d\d?:\d\d[:.,\d]*(?: --> |,)\d\d?:\d\d": _SUBTITLES,
    r"\*[A-Z]{3}:\t.*\n[*%]\w+:\t": _CHAT,
    r"\\documentclass\b": _LATEX,
    r"\\(?:tx|t) .*\n\\(?:mb|m) ": _TOOLBOX,
}
# Each pattern in `_FORMATS_BY_START_PATTERN` is matched only at the start of the sample, and only if no pattern in
# `_FORMATS_BY_LINE_PATTERN` matches.
_FORMATS_BY_START_PATTERN = {
    # Matches an opening XML or HTML tag. Inline elements such as <i> are excluded, because plain text may start with an
    # inline element but an XML document does not.
    r"(?i)<(?!(?:unk|eos|[abiu]|em|img|script)\b)([a-z][\w:]*)(?:\s+[\w:-]+=|>(?:\n|[\s\S]*</\1>))": _MARKUP,
    r"(?i)<[?!](?:xml|doctype|-- )": _MARKUP,
    r"WEBVTT|\[Script Info\]|\{\d+\}\{\d+\}": _SUBTITLES,
    r'File type = "ooTextFile': _TEXTGRID,
    r"@(?:UTF8|Begin)\b": _CHAT,
    r'(?:\[\s*)?\{\s*"[^"\n]*"\s*:': _JSON,
    r"\\_sh ": _TOOLBOX,
    r"\( ?\(?[A-Z][A-Z-]*\s+\([A-Z]": _BRACKETED_TREES,
    r'(?i)(?=.*[,;])(?:[\w".]*[,;])*"?(?:text|word)"?(?:[,;][\w".]*)*\n|"[\w.]+"(?: "[\w.]+")*\n"1" ': TABLE_FORMAT,
}
_TAGGED_WORD = re.compile(r".+[_/|](?:[A-Za-z][\w$*+-]{0,9}|[^\w\s]{1,2})")
_SAMPLE_LENGTH = 2000
_SAMPLE_WORD_COUNT = 50
# A file is tagged text if more than `_MIN_MATCH_FRACTION` of its sampled words match `_TAGGED_WORD`. It is a table if
# more than that fraction of its first lines contain the same, non-zero number of tabs.
_MIN_MATCH_FRACTION = 0.7


def detect_structured_format(suffix: str, head: str) -> DetectedFormat | None:
    """Identify a file's format from its suffix and its first characters.

    Args:
        suffix: The file's suffix in lower case, with its dot.
        head: The first `HEAD_LENGTH` characters of the file.

    Returns:
        The format, or None if the file may be plain text.
    """
    if suffix in _FORMATS_BY_SUFFIX:
        return _FORMATS_BY_SUFFIX[suffix]
    sample = head.lstrip("\ufeff \t\n")[:_SAMPLE_LENGTH]
    for pattern, detected_format in _FORMATS_BY_LINE_PATTERN.items():
        if re.search(rf"\n(?:{pattern})", f"\n{sample}"):
            return detected_format
    for pattern, detected_format in _FORMATS_BY_START_PATTERN.items():
        if re.match(pattern, sample):
            return detected_format
    if _is_tagged_text(sample):
        return _TAGGED_TEXT
    return TABLE_FORMAT if _is_tab_delimited(head) else None


def _is_tagged_text(sample: str) -> bool:
    words = sample.split()[:_SAMPLE_WORD_COUNT]
    tagged_word_count = sum(_TAGGED_WORD.fullmatch(word) is not None for word in words)
    return len(words) > 2 and tagged_word_count > _MIN_MATCH_FRACTION * len(words)


def _is_tab_delimited(head: str) -> bool:
    """Return whether most lines contain the same, non-zero number of tabs."""
    # Strip each line before counting its tabs, because a tab that indents a line is not a delimiter.
    lines_by_tab_count = Counter(line.strip().count("\t") for line in head.split("\n") if line.strip())
    if not lines_by_tab_count:
        return False
    [(tab_count, line_count)] = lines_by_tab_count.most_common(1)
    return tab_count > 0 and line_count > max(1, _MIN_MATCH_FRACTION * lines_by_tab_count.total())
