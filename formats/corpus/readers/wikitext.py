"""Read WikiText, in which ` = Title = ` starts an article and `@-@` marks punctuation within a word."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from ....store.normalization import normalize_text
from ....text.records import DOCUMENT_BOUNDARY, SEQUENCE_BOUNDARY, Record
from ...text_files import iter_bounded_lines
from ..options import ReaderOptions
from ..splits import FileSplit

_HEADING = re.compile(r"(?P<level>(?:= )+)(?P<title>.*?)(?: =)+")
_WORD_INTERNAL_PUNCTUATION = re.compile(r"[^\S\n]*@([-,.])@[^\S\n]*")


def read_wikitext(split: FileSplit, options: ReaderOptions, counts: Counter[str]) -> Iterator[Record]:
    """Yield each article as a document, without its markup.

    Args:
        split: The range of a text file to read, or an entire Parquet file.
        options: Supplies the encoding, or `text_column` for a Parquet file.
        counts: Unused by this reader.
    """
    if split.source.suffix == ".parquet":
        from .parquet import iter_parquet_rows

        # The Parquet files on Hugging Face have one row for each line of text. An article may continue from the
        # previous file, so pass `starts_document=False`.
        lines = (line or "" for line, _ in iter_parquet_rows(split, options))
        yield from _iter_article_records(lines, starts_document=False)
        return
    yield SEQUENCE_BOUNDARY
    with split.open_text(options) as file:
        yield from _iter_article_records(iter_bounded_lines(file, split.source.name), starts_document=split.index == 0)


def _iter_article_records(lines: Iterable[str], *, starts_document: bool) -> Iterator[Record]:
    """Yield each line as a paragraph. A heading keeps its words, and a first-level heading starts a document.

    If `starts_document` is false, the lines before the first such heading continue the previous document.
    """
    stripped_lines = (line.strip().lstrip("\ufeff").strip() for line in lines)
    previous_line = ""
    line = ""
    for next_line in itertools.chain(stripped_lines, [""]):
        text = line
        # Require a blank line before and after a heading, because formulas and table legends can also match `_HEADING`.
        if line.startswith("=") and not previous_line and not next_line:
            heading = _HEADING.fullmatch(normalize_text(line))
            if heading:
                text = heading["title"]
                starts_document = starts_document or heading["level"] == "= "
        if text:
            if starts_document:
                yield DOCUMENT_BOUNDARY
            starts_document = False
            if "@" in text:
                text = _WORD_INTERNAL_PUNCTUATION.sub(r"\1", text)
            yield text + "\n\n"
        previous_line = line
        line = next_line
