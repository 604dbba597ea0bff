"""Read a plain text file as one document."""

import itertools
from collections import Counter
from collections.abc import Iterator

from ....store.errors import InputError
from ....text.records import BLOCK_LENGTH, DOCUMENT_BOUNDARY, Record, iter_word_aligned_blocks
from ...format_detection import TABLE_FORMAT, detect_structured_format
from ...text_files import HEAD_LENGTH
from ..options import ReaderOptions
from ..sources import Source
from ..splits import FileSplit


def read_text(split: FileSplit, options: ReaderOptions, counts: Counter[str]) -> Iterator[Record]:
    """Yield the text in blocks, after a document boundary if this is the file's first split.

    Args:
        split: The range of the file to read.
        options: Supplies the encoding. If `format` is "text", a structured file is read as words too.
        counts: Receives `empty_texts` for a file that contains only whitespace.

    Raises:
        InputError: If the file has a structured format, such as XML.
    """
    is_empty = True
    with split.open_text(options) as file:
        blocks: Iterator[str] = iter(lambda: file.read(BLOCK_LENGTH), "")
        if split.index == 0:
            head = file.read(HEAD_LENGTH)
            if options.format != "text":
                _reject_structured_format(split.source, head)
            blocks = itertools.chain([head], blocks)
            yield DOCUMENT_BOUNDARY
        for text in iter_word_aligned_blocks(blocks, split.source.name):
            is_empty = is_empty and not text.strip()
            yield text
    if is_empty and split.split_count == 1:
        counts["empty_texts"] += 1


def _reject_structured_format(source: Source, head: str) -> None:
    detected_format = detect_structured_format(source.suffix, head)
    if detected_format is None:
        return
    hint = "save its words as plain text"
    if detected_format.format_name:
        hint = f"set ingest.format={detected_format.format_name}"
    if detected_format == TABLE_FORMAT:
        hint += (
            " if it has a header, ingest.format=vertical if it has one token on each line, "
            "or ingest.format=leipzig if it has numbered sentences"
        )
    raise InputError(
        f"{source.name} is {detected_format.description}, not plain text, so ingest.format=auto rejects it. "
        f"To read it, {hint}. "
        "To read all of its contents as words, set ingest.format=text."
    )
