"""Dispatch a file to the reader of its format."""

import functools
import importlib
from collections import Counter
from collections.abc import Callable, Iterator

from ...text.records import Record
from .options import ReaderOptions
from .registry import CORPUS_FORMATS
from .splits import FileSplit

type RecordReader = Callable[[FileSplit, ReaderOptions, Counter[str]], Iterator[Record]]


def read_records(split: FileSplit, options: ReaderOptions, counts: Counter[str]) -> Iterator[Record]:
    """Read a corpus file, or one split of it.

    Args:
        split: What to read. `FileSplit(source)` is an entire file.
        options: The options for the reader. The caller must apply `options.where` to the result.
        counts: Receives the reader's counts, such as `empty_texts`.

    Returns:
        An iterator of records, which raises `InputError` where the file is malformed.
    """
    reader = _import_reader(CORPUS_FORMATS[split.source.format].reader)
    return reader(split, options, counts)


@functools.cache
def _import_reader(reference: str) -> RecordReader:
    """Return the function that a `CorpusFormat.reader` names."""
    module_name, function_name = reference.split(":")
    module = importlib.import_module(f".readers.{module_name}", __package__)
    reader: RecordReader = getattr(module, function_name)
    return reader
