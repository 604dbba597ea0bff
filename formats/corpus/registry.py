"""List the corpus formats that srlex reads.

To add a format, write its reader in a new module of `readers/`, and add an entry to `_FORMATS`. The choices of
`ingest.format`, the detection by suffix and the splitting of large files all follow from that entry.
"""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal


@dataclass(frozen=True, kw_only=True)
class CorpusFormat:
    """A corpus format and its reader.

    Attributes:
        name: The value of `ingest.format` that selects the format.
        suffixes: The file suffixes that select it when `ingest.format` is "auto", in lower case and with their dot.
        reader: The reader as "module:function", for a module of `readers/`. It is imported on first use, because the
            settings import this table and must not load the readers' dependencies.
        split_pattern: A large file may be split between tasks at the end of any match of this pattern. The reader must
            then need no text before that offset, apart from `FileSplit.read_head`. If it is None, one task reads the
            entire file.
        splits_by_row_group: Whether the file is instead split between its row groups, which the reader selects with
            `FileSplit.get_bounds`.
        is_tokenized: Whether the reader yields `Sentence` records instead of untokenised text.
    """

    name: str
    suffixes: tuple[str, ...]
    reader: str
    split_pattern: re.Pattern[bytes] | None = None
    splits_by_row_group: bool = False
    is_tokenized: bool = False


_NEWLINE = rb"(?:\r\n|\n|\r(?!\n))"
_WIKITEXT_BLANK_LINE = _NEWLINE + b" ?" + _NEWLINE
# `_BEFORE_WORD` does not match whitespace after the byte 0xAD. That byte ends a soft hyphen, and the hyphenated word
# may continue on the next line.
_BEFORE_WORD = re.compile(rb"[^\xad\s]\s+(?=[!-~]|[\xc3-\xe0\xe4-\xee])")
_BEFORE_JSON_OBJECT = re.compile(rb"[\r\n](?=[ \t]*\{)")
_BEFORE_ARTICLE = re.compile(_WIKITEXT_BLANK_LINE + rb"(?= ?= [^=\r\n][^\r\n]* = ?" + _WIKITEXT_BLANK_LINE + b")")
_BEFORE_SENTENCE = re.compile(_NEWLINE + _NEWLINE + rb"(?=\S)|[\r\n](?=<(?:s|text|doc)[ >])")
_BEFORE_NUMBERED_LINE = re.compile(rb"[\r\n](?=\d+\t)")

_FORMATS = (
    CorpusFormat(
        name="text",
        suffixes=(".txt", ".text"),
        reader="plain_text:read_text",
        split_pattern=_BEFORE_WORD,
    ),
    CorpusFormat(
        name="jsonl",
        suffixes=(".jsonl", ".ndjson", ".json"),
        reader="json_lines:read_jsonl",
        split_pattern=_BEFORE_JSON_OBJECT,
    ),
    CorpusFormat(
        name="parquet",
        suffixes=(".parquet", ".pq"),
        reader="parquet:read_parquet",
        splits_by_row_group=True,
    ),
    # `discovery` also selects the format "csv" for a workbook that a corpus argument names directly.
    CorpusFormat(
        name="csv",
        suffixes=(".csv", ".tsv"),
        reader="spreadsheet:read_csv",
    ),
    CorpusFormat(
        name="wikitext",
        suffixes=(".tokens", ".raw"),
        reader="wikitext:read_wikitext",
        split_pattern=_BEFORE_ARTICLE,
    ),
    CorpusFormat(
        name="conllu",
        suffixes=(".conllu", ".conllup", ".conll", ".conllx"),
        reader="token_lines:read_token_lines",
        split_pattern=_BEFORE_SENTENCE,
        is_tokenized=True,
    ),
    CorpusFormat(
        name="vertical",
        suffixes=(".vrt", ".vert"),
        reader="token_lines:read_token_lines",
        split_pattern=_BEFORE_SENTENCE,
        is_tokenized=True,
    ),
    # The format "leipzig" has no suffix. `discovery` selects it for a file named NAME-sentences.txt.
    CorpusFormat(
        name="leipzig",
        suffixes=(),
        reader="leipzig:read_leipzig",
        split_pattern=_BEFORE_NUMBERED_LINE,
    ),
    CorpusFormat(
        name="chat",
        suffixes=(".cha",),
        reader="chat:read_chat",
        is_tokenized=True,
    ),
)

CORPUS_FORMATS = {entry.name: entry for entry in _FORMATS}
FORMAT_NAMES_BY_SUFFIX = {suffix: entry.name for entry in _FORMATS for suffix in entry.suffixes}

# `FormatSetting` is the type of `ingest.format`. At run time it is a `Literal`, from which `build_settings` reads the
# valid choices. For mypy it is `str`, because mypy cannot evaluate a computed `Literal`.
if TYPE_CHECKING:
    FormatSetting = str
else:
    FormatSetting = Literal["auto", *CORPUS_FORMATS]
