"""Writing of tagged tokens as CoNLL-U: either as new sentences, or into the lines of a CoNLL-U or CoNLL-X file."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import polars as pl

from ..store.serialization import Array
from ..store.word_types import UNIVERSAL_TAGS
from .corpus.options import ReaderOptions
from .corpus.readers.column_layout import detect_column_layout
from .corpus.sources import Source
from .corpus.splits import FileSplit

CONLLU_SUFFIX = ".conllu"

# The 0-based indices of the fields of a token line.
_ID = 0
_FORM = 1
_UPOS = 3
_XPOS = 4
_DEPS = 8
_MISC = 9
_EMPTY_FIELD = "_"
# The value of a tag field. Spaces become underscores, because CoNLL-U forbids spaces in UPOS and XPOS.
_TAG_FIELD = pl.col("tag").str.replace_all(" ", "_").fill_null(_EMPTY_FIELD)


def is_universal_tag_set(tags: Iterable[str]) -> bool:
    """Return whether all tags are universal part-of-speech tags.

    Args:
        tags: The distinct tags to be written.
    """
    return set(tags) <= set(UNIVERSAL_TAGS)


def has_conll_columns(source: Source, options: ReaderOptions) -> bool:
    """Return whether a file has the ten standard fields of CoNLL-U or CoNLL-X, so that its lines can be retagged.

    Args:
        source: The file. Only its beginning is read.
        options: The options with which it is read.
    """
    if source.format != "conllu":
        return False
    layout = detect_column_layout(FileSplit(source).read_head(options), source.name, source.format, options)
    return layout is not None and layout.has_conllu_columns


class ConlluWriter:
    """Formats the sentences of one CoNLL-U file, in Unicode NFC as the format requires.

    Args:
        misc_columns: For each attribute to write to the MISC field, the table column that holds its values.
        has_universal_tags: Whether all tags are universal ones. If not, the tags are written to XPOS, because spaCy
            rejects a file with other values in UPOS.
    """

    def __init__(self, misc_columns: Mapping[str, str], *, has_universal_tags: bool) -> None:
        self._has_universal_tags = has_universal_tags
        self._misc_prefixes = tuple(f"{attribute}=" for attribute in misc_columns)
        misc_template = "|".join(prefix + "{}" for prefix in self._misc_prefixes)
        self._misc_field = pl.format(misc_template, *misc_columns.values())
        self._last_sentence_id = 0

    def format_sentences(self, table: pl.DataFrame, token_offsets: Array) -> str:
        """Format complete sentences, each with a new `sent_id` comment and a `text` comment.

        Args:
            table: One row per token, with `word`, `tag`, `has_space_after` and the columns of `misc_columns`.
            token_offsets: Shape (tokens,). The 0-based index of each token within its sentence.
        """
        is_start = token_offsets == 0
        table = table.with_columns(
            pl.col("word").str.replace_all(r"\s+", " ").replace("", _EMPTY_FIELD),
            sentence_id=self._last_sentence_id + np.cumsum(is_start),
            token_id=token_offsets + 1,
        )
        self._last_sentence_id += int(is_start.sum())

        upos_field = pl.when(pl.col("tag").is_in(UNIVERSAL_TAGS)).then("tag").otherwise(pl.lit(_EMPTY_FIELD))
        xpos_field = pl.lit(_EMPTY_FIELD) if self._has_universal_tags else _TAG_FIELD
        spacing = pl.when("has_space_after").then(pl.lit("")).otherwise(pl.lit("|SpaceAfter=No"))
        line_template = "{}\t{}\t_\t{}\t{}\t_\t_\t_\t_\t{}{}\n"
        tokens = table.select(
            "sentence_id",
            lines=pl.format(line_template, "token_id", "word", upos_field, xpos_field, self._misc_field, spacing),
            text=pl.when("has_space_after").then(pl.col("word") + " ").otherwise("word"),
        )
        sentences = tokens.group_by("sentence_id", maintain_order=True).agg("lines", "text")
        sentences = sentences.with_columns(pl.col("lines", "text").list.join(""))
        sentence_template = "# sent_id = {}\n# text = {}\n{}\n"
        sentence_text = pl.format(sentence_template, "sentence_id", pl.col("text").str.strip_chars_end(), "lines")
        return unicodedata.normalize("NFC", "".join(sentences.select(sentence_text).to_series().to_list()))

    def iter_retagged_sentences(
        self, source: Source, options: ReaderOptions, tables: Iterable[pl.DataFrame]
    ) -> Iterator[str]:
        """Yield the sentences of a CoNLL file, with its tag field and the attributes of `misc_columns` replaced.

        A token without a row in `tables` gets an empty tag, so that none of the file's tags remains in that field.

        Args:
            source: A file for which `has_conll_columns` is true.
            options: The options with which it is read.
            tables: The tagged tokens in file order, with `line_number`, `tag` and the columns of `misc_columns`.
        """
        rows = (
            row for table in tables for row in table.select("line_number", _TAG_FIELD, self._misc_field).iter_rows()
        )
        may_be_conllx = source.suffix in (".conll", ".conllx")
        with FileSplit(source).open_text(options) as file:
            retagged_lines = self._iter_retagged_lines(file, rows, is_conllx=source.suffix == ".conllx")
            for lines in _iter_sentence_lines(retagged_lines):
                if may_be_conllx and not lines[0].startswith("#"):
                    lines = [*self._create_comments(lines), *lines]
                yield unicodedata.normalize("NFC", "\n".join(lines) + "\n\n")

    def _create_comments(self, lines: Iterable[str]) -> list[str]:
        """Return the `sent_id` and `text` comments that CoNLL-U requires and a CoNLL-X sentence lacks."""
        self._last_sentence_id += 1
        split_lines = (line.split("\t") for line in lines)
        forms = (fields[_FORM] for fields in split_lines if fields[_ID].isdigit())
        return [f"# sent_id = {self._last_sentence_id}", f"# text = {' '.join(forms)}"]

    def _iter_retagged_lines(
        self, lines: Iterable[str], rows: Iterator[tuple[int, str, str]], *, is_conllx: bool
    ) -> Iterator[str]:
        """Yield `lines` without line ends. `rows` has the line number, tag and MISC attributes of each tagged token."""
        tag_index = _UPOS if self._has_universal_tags else _XPOS
        next_row = next(rows, None)
        for line_number, line in enumerate(lines, 1):
            fields = line.lstrip("\ufeff ").rstrip().split("\t")
            if fields[_ID].strip().isdigit():
                # Clear the last two fields of a CoNLL-X line. They hold PHEAD (an integer) and PDEPREL, which are
                # invalid as the DEPS and MISC fields of CoNLL-U.
                if is_conllx or fields[_DEPS].isdigit():
                    fields[_DEPS] = _EMPTY_FIELD
                    fields[_MISC] = _EMPTY_FIELD
                attributes = [
                    attribute
                    for attribute in fields[_MISC].split("|")
                    if attribute != _EMPTY_FIELD and not attribute.startswith(self._misc_prefixes)
                ]
                tag = _EMPTY_FIELD
                if next_row is not None and next_row[0] == line_number:
                    _, tag, new_attributes = next_row
                    attributes.append(new_attributes)
                    next_row = next(rows, None)
                fields[tag_index] = tag
                fields[_MISC] = "|".join(attributes) or _EMPTY_FIELD
            yield "\t".join(fields)


def _iter_sentence_lines(lines: Iterable[str]) -> Iterator[list[str]]:
    """Yield the non-blank lines of each sentence, even if blank lines between sentences are repeated or missing."""
    sentence_lines: list[str] = []
    for line in lines:
        if sentence_lines and not sentence_lines[-1].startswith("#"):
            is_separator_or_start = not line or line.startswith(("#", "1\t", "1-"))
            # Token 1 does not start a new sentence if it follows a multiword range ("1-2") or an empty node ("0.1").
            follows_initial_line = line.startswith("1") and sentence_lines[-1].startswith(("1-", "0."))
            if is_separator_or_start and not follows_initial_line:
                yield sentence_lines
                sentence_lines = []
        if line:
            sentence_lines.append(line)
    if sentence_lines:
        yield sentence_lines
