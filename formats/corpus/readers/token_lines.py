"""Read files with one token on each line: CoNLL-U, CoNLL-U Plus, CoNLL-X, and CWB or Sketch Engine vertical files."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from xml.sax.saxutils import unescape

from ....store.errors import InputError
from ....text.records import SEQUENCE_BOUNDARY, Record, Sentence
from ...text_files import iter_bounded_lines
from ..options import ReaderOptions
from ..splits import FileSplit
from .column_layout import MARKUP_LINE, ColumnLayout, detect_column_layout, is_comment, split_cells

# Matches the id of a multiword token, such as 1-2, or of an empty node, such as 2.1.
_NON_WORD_ID = re.compile(r"\d+[-.]\d+")
# A start tag or an end tag of an element in `_SEQUENCE_ELEMENTS` ends the current sequence.
_SEQUENCE_ELEMENTS = ("s", "sentence", "p", "paragraph", "text", "doc", "u")
_QUOTE_ENTITIES = {"&quot;": '"', "&apos;": "'"}
# A sequence of more than `_MAX_WORDS_PER_RECORD` words is yielded as several `Sentence` records.
_MAX_WORDS_PER_RECORD = 100_000


def read_token_lines(split: FileSplit, options: ReaderOptions, counts: Counter[str]) -> Iterator[Record]:
    """Yield each sentence as a document of tokens with their gold tags.

    The line of a multiword token (`1-2 zum`) is skipped in favour of its words, and so is an empty node.

    Args:
        split: The range of the file to read.
        options: Supplies the encoding, `word_column` and `tag_column`.
        counts: Receives `empty_texts` for an empty file, and `sentences_without_their_words` for each sentence whose
            forms are all `_`.

    Raises:
        InputError: If the columns are ambiguous, or a line does not have the file's columns.
    """
    source = split.source
    layout = detect_column_layout(split.read_head(options), source.name, source.format, options)
    if layout is None:
        counts["empty_texts"] += 1
        return
    has_token_ids = layout.has_token_ids
    words: list[str] = []
    tags: list[str] = []
    line_numbers: list[int] = []
    starts_document = True
    yield SEQUENCE_BOUNDARY
    with split.open_text(options) as file:
        # The appended blank line ends the last sentence.
        lines = itertools.chain(iter_bounded_lines(file, source.name), [""])
        for line_number, line in enumerate(lines, 1):
            cells = split_cells(line)
            # Fast path: a well-formed word line with an id other than 1 skips the checks in the branch below. Most
            # lines are of that kind.
            if not (has_token_ids and len(cells) == layout.column_count and cells[0].isdigit() and cells[0] != "1"):
                markup = MARKUP_LINE.fullmatch(cells[0]) if len(cells) == 1 else None
                is_blank = cells == [""]
                if markup:
                    ends_sentence = markup["element"] in _SEQUENCE_ELEMENTS
                else:
                    # The id 1 also ends the previous sentence, since concatenated files may lack the blank line.
                    ends_sentence = is_blank or (has_token_ids and cells[0] == "1")
                if words and ends_sentence:
                    if len(words) > 1 and set(words) == {"_"}:
                        counts["sentences_without_their_words"] += 1
                        yield Sentence([], [], starts_document=starts_document, line_numbers=[])
                    else:
                        yield Sentence(words, tags, starts_document=starts_document, line_numbers=line_numbers)
                    words = []
                    tags = []
                    line_numbers = []
                    starts_document = True
                if is_blank or markup or is_comment(cells, has_token_ids=has_token_ids):
                    continue
                if has_token_ids and _NON_WORD_ID.fullmatch(cells[0]):
                    continue
                if len(cells) != layout.column_count or (has_token_ids and not cells[0].strip().isdigit()):
                    cells = _pad_cells(cells, layout, split, line_number)
            if len(words) == _MAX_WORDS_PER_RECORD:
                yield Sentence(
                    words, tags, ends_sequence=False, starts_document=starts_document, line_numbers=line_numbers
                )
                words = []
                tags = []
                line_numbers = []
                starts_document = False
            word = cells[layout.word_index]
            if "&" in word and source.format == "vertical":
                word = unescape(word, _QUOTE_ENTITIES)
            tag = "_" if layout.tag_index is None else cells[layout.tag_index].strip()
            words.append(word)
            tags.append("" if tag == "_" else tag)
            line_numbers.append(line_number)


def _pad_cells(cells: list[str], layout: ColumnLayout, split: FileSplit, line_number: int) -> list[str]:
    """Append the trailing empty cells that a vertical file may omit, and reject any other irregular line."""
    if not layout.has_token_ids and layout.word_index < len(cells) <= layout.column_count:
        return cells + [""] * (layout.column_count - len(cells))
    if layout.has_token_ids:
        requirement = f"not a CoNLL-U word line, which has a number and {layout.column_count - 1} more columns"
    else:
        requirement = f"inconsistent with the first lines, which have {layout.column_count} columns"
    raise InputError(
        f"{split.format_location(line_number)}: {requirement}, separated by tabs. "
        f"This line has {len(cells)} cells, starting with {cells[0][:20]!r}. Correct or remove it."
    )
