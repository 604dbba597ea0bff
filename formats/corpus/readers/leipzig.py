"""Read the sentence files of the Leipzig Corpora Collection, in which each line is a number, a tab and a sentence."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial

from ....store.errors import InputError
from ....text.records import Record
from ...text_files import iter_bounded_lines
from ..options import ReaderOptions
from ..splits import FileSplit
from .documents import iter_document_records
from .plain_text import read_text

_SENTENCE_NUMBER = re.compile(r"\ufeff?\d+\t")


def read_leipzig(split: FileSplit, options: ReaderOptions, counts: Counter[str]) -> Iterator[Record]:
    """Yield each sentence as a document.

    Args:
        split: The range of the file to read.
        options: Supplies the encoding. If `format` is "auto", a file whose head has no numbered line is read as plain
            text, since only its name indicated this format.
        counts: Receives `empty_texts` for each empty sentence.

    Raises:
        InputError: If a non-blank line does not start with a number and a tab.
    """
    if options.format == "auto" and not any(map(_SENTENCE_NUMBER.match, split.read_head(options).split("\n"))):
        yield from read_text(split, options, counts)
        return
    with split.open_text(options) as file:
        for line_number, line in enumerate(iter_bounded_lines(file, split.source.name), 1):
            if number_match := _SENTENCE_NUMBER.match(line):
                sentence = line[number_match.end() :]
                yield from iter_document_records(sentence, {}, partial(split.format_location, line_number), counts)
            elif line.strip():
                raise InputError(
                    f"{split.format_location(line_number)}: not a line of a Leipzig corpus, which must be a number, "
                    f"a tab and a sentence. Correct the line, or change ingest.format={options.format} "
                    "to the file's actual format."
                )
