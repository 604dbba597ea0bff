"""Build the records of one document, for the formats that have a document in each line, row or object."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ....store.errors import InputError
from ....text.records import BLOCK_LENGTH, DOCUMENT_BOUNDARY, Boundary, Record, iter_word_aligned_blocks
from ...tables.headers import normalize_column_name
from ..metadata import extract_metadata

# A `LocationFormatter` returns a document's file name and line number for an error message. It is called only when an
# error occurs, because computing the line number may require reading the file.
type LocationFormatter = Callable[[], str]

TEXT_COLUMN_HINT = "Change ingest.text_column={!r} to the name of the column that contains the text."


def iter_document_records(
    text: Any,
    fields: Mapping[str, Any],
    format_location: LocationFormatter,
    counts: Counter[str],
    *,
    text_column: str = "text",
) -> Iterator[Record]:
    """Yield a document boundary with the document's metadata, and then its text in blocks.

    Args:
        text: The document's text, or None if it has none.
        fields: The document's other values by name, which become its metadata.
        format_location: Returns the document's location for an error message.
        counts: Receives `empty_texts` for a document without text, and the counts of `extract_metadata`.
        text_column: The value of `ingest.text_column`, for the error message.

    Raises:
        InputError: If `text` is neither a string nor None.
    """
    if text is not None and not isinstance(text, str):
        hint = TEXT_COLUMN_HINT.format(text_column)
        raise InputError(f"{format_location()}: the text is {str(text)[:40]}, not a string. {hint}")
    if fields:
        yield Boundary(starts_document=True, metadata=extract_metadata(fields, counts), source_fields=fields)
    else:
        yield DOCUMENT_BOUNDARY
    if not text or text.isspace():
        counts["empty_texts"] += 1
    elif len(text) <= BLOCK_LENGTH:
        yield text
    else:
        blocks = (text[start : start + BLOCK_LENGTH] for start in range(0, len(text), BLOCK_LENGTH))
        yield from iter_word_aligned_blocks(blocks, format_location())


def find_column(column_names: list[str], requested_name: str) -> str | None:
    """Return the column that equals a name, or else the first that does after normalisation, or None.

    Args:
        column_names: The names in the file.
        requested_name: The name in the user's settings.
    """
    if requested_name in column_names:
        return requested_name
    normalized_name = normalize_column_name(requested_name)
    return next((name for name in column_names if normalize_column_name(name) == normalized_name), None)
