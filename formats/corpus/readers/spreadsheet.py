"""Read a CSV file, a TSV file or a workbook with a document in each row."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from functools import partial

from ....text.records import Record
from ...tables.headers import ColumnSpec
from ...tables.reader import parse_text_table, parse_workbook_table
from ...tables.workbooks import WORKBOOK_SUFFIXES
from ...text_files import HEAD_LENGTH
from ..options import ReaderOptions
from ..splits import FileSplit
from .documents import TEXT_COLUMN_HINT, iter_document_records


def read_csv(split: FileSplit, options: ReaderOptions, counts: Counter[str]) -> Iterator[Record]:
    """Yield each row as a document, with its other columns as metadata.

    Args:
        split: An entire file.
        options: Supplies the encoding and `text_column`.
        counts: Receives `empty_texts` for a blank file, and for each row without text.

    Raises:
        InputError: If the table is malformed, or lacks the text column.
    """
    source = split.source
    columns = ColumnSpec([options.text_column], hint=TEXT_COLUMN_HINT.format(options.text_column))
    with contextlib.ExitStack() as stack:
        if source.suffix in WORKBOOK_SUFFIXES:
            table = parse_workbook_table(stack.enter_context(source.open()), source.name, columns)
        elif source.size < HEAD_LENGTH and not split.read_head(options).strip():
            counts["empty_texts"] += 1
            return
        else:
            table = parse_text_table(stack.enter_context(split.open_text(options)), source.name, columns)
        for line_number, cells in table.rows:
            named_cells = zip(table.header, cells, strict=True)
            fields = {name: cell for name, cell in named_cells if cell != table.missing_marker}
            text = fields.pop(options.text_column, None)
            yield from iter_document_records(text, fields, partial(split.format_location, line_number), counts)
