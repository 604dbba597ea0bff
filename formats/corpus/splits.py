"""Divide the files of a corpus into splits that tasks can read in parallel."""

import codecs
import contextlib
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any, TextIO

from ..text_files import HEAD_LENGTH, StreamOpener, open_text_stream
from .options import ReaderOptions
from .registry import CORPUS_FORMATS
from .sources import Source

# Each task reads one group of splits. The target size of a group is 1 / `_TARGET_GROUP_COUNT` of the corpus, clamped to
# the range from `MIN_GROUP_BYTES` to `MAX_GROUP_BYTES`.
MIN_GROUP_BYTES = 1 << 20
MAX_GROUP_BYTES = 1 << 25
_TARGET_GROUP_COUNT = 16
_ASSUMED_COMPRESSION_RATIO = 3
# `_find_split_point` advances by `_SEARCH_STEP_BYTES` for each read. Consecutive reads overlap by
# `_SEARCH_OVERLAP_BYTES`, so that a match that crosses the boundary between two steps is found.
_SEARCH_STEP_BYTES = 1 << 16
_SEARCH_OVERLAP_BYTES = 1 << 12
# In any encoding, `_HEAD_BYTES` bytes contain more than `HEAD_LENGTH` characters.
_HEAD_BYTES = 16 * HEAD_LENGTH
# The name prefixes of the codecs in which a byte below 128 is always an ASCII character. Text in other codecs is not
# split, because `CorpusFormat.split_pattern` matches ASCII bytes.
_ASCII_COMPATIBLE_CODEC_PREFIXES = ("utf-8", "ascii", "cp125", "iso8859")


@dataclass(frozen=True)
class FileSplit:
    """One of several consecutive ranges of nearly equal size in a file. By default it is the entire file.

    Attributes:
        source: The file.
        index: The split's position in the file, counted from 0.
        split_count: The number of splits in the file.
    """

    source: Source
    index: int = 0
    split_count: int = 1

    def get_bounds(self, total: int) -> tuple[int, int]:
        """Return the start and the exclusive end of this split's fraction of `range(total)`.

        Args:
            total: The number of bytes or row groups in the file.
        """
        start = total * self.index // self.split_count
        stop = total * (self.index + 1) // self.split_count
        return start, stop

    def open_text(self, options: ReaderOptions) -> contextlib.AbstractContextManager[TextIO]:
        """Return a context manager for the split's text, decompressed and decoded, with universal newlines.

        Args:
            options: Supplies the encoding.
        """
        return self._decode_stream(self._open_bytes, options)

    def read_head(self, options: ReaderOptions) -> str:
        """Return the first `HEAD_LENGTH` characters of the entire file, from which any split can detect the layout.

        Args:
            options: Supplies the encoding.
        """
        with self._decode_stream(self._open_head_bytes, options) as file:
            return file.read(HEAD_LENGTH)

    def format_location(self, line_number: int) -> str:
        """Return "FILE, line N" for an error message, with N counted from the start of the file.

        This reads all of the file before the split, so call it only when an error occurs.

        Args:
            line_number: The line within this split, counted from 1.
        """
        if self.index:
            with self.source.open() as stream:
                start, _ = self._find_byte_range(stream)
                preceding_bytes = io.BufferedReader(_ByteRangeReader(stream, 0, start))
                preceding_text = io.TextIOWrapper(preceding_bytes, "latin-1")
                while block := preceding_text.read(1 << 20):
                    line_number += block.count("\n")
        return f"{self.source.name}, line {line_number}"

    def _find_byte_range(self, stream: IO[bytes]) -> tuple[int, int]:
        """Return the split's bounds in bytes, each advanced to the next split point."""
        start, stop = self.get_bounds(self.source.size)
        if start:
            start = self._find_split_point(stream, start)
        return start, self._find_split_point(stream, stop)

    def _find_split_point(self, stream: IO[bytes], offset: int) -> int:
        """Return the end of the first match of the format's `split_pattern` from `offset` on, or the file's size."""
        split_pattern = CORPUS_FORMATS[self.source.format].split_pattern
        assert split_pattern is not None
        while offset < self.source.size:
            stream.seek(offset)
            if match := split_pattern.search(stream.read(_SEARCH_STEP_BYTES + _SEARCH_OVERLAP_BYTES)):
                return offset + match.end()
            offset += _SEARCH_STEP_BYTES
        return self.source.size

    @contextlib.contextmanager
    def _open_bytes(self) -> Iterator[Any]:
        with self.source.open() as stream:
            yield stream if self.split_count == 1 else _ByteRangeReader(stream, *self._find_byte_range(stream))

    @contextlib.contextmanager
    def _open_head_bytes(self) -> Iterator[Any]:
        """Open only the first `_HEAD_BYTES`, because the check in `open_text_stream` may read its entire stream."""
        with self.source.open() as stream:
            yield _ByteRangeReader(stream, 0, _HEAD_BYTES)

    def _decode_stream(
        self, open_stream: StreamOpener, options: ReaderOptions
    ) -> contextlib.AbstractContextManager[TextIO]:
        return open_text_stream(
            open_stream,
            self.source.name,
            encoding=options.encoding,
            encoding_key="ingest.encoding",
            open_entire_file=self.source.open,
        )


class _ByteRangeReader(io.RawIOBase):
    """A read-only view of the bytes of `stream` from `start` up to `stop`."""

    def __init__(self, stream: IO[bytes], start: int, stop: int) -> None:
        self._stream = stream
        self._remaining_bytes = max(stop - start, 0)
        stream.seek(start)

    def readable(self) -> bool:
        """Return True, as `io.BufferedReader` requires."""
        return True

    def readinto(self, buffer: Any) -> int:
        """Fill `buffer` without passing the end of the range, and return the number of bytes read."""
        data = self._stream.read(min(len(buffer), self._remaining_bytes))
        buffer[: len(data)] = data
        self._remaining_bytes -= len(data)
        return len(data)


def estimate_text_size(source: Source) -> int:
    """Return the approximate number of bytes in a file after decompression, for balancing tasks.

    Args:
        source: The file.
    """
    return source.size * (_ASSUMED_COMPRESSION_RATIO if source.compression else 1)


def _has_splittable_format(source: Source, options: ReaderOptions) -> bool:
    corpus_format = CORPUS_FORMATS[source.format]
    if corpus_format.splits_by_row_group:
        return True
    # Do not split a WikiText file in Parquet format, because the `split_pattern` of WikiText applies only to text.
    if corpus_format.split_pattern is None or source.suffix == ".parquet":
        return False
    return codecs.lookup(options.encoding).name.startswith(_ASCII_COMPATIBLE_CODEC_PREFIXES)


def select_sources_to_decompress(sources: Sequence[Source], options: ReaderOptions) -> list[Source]:
    """Return the compressed files that are too large for one task, and that can be split once decompressed.

    A file is too large if it is over a third of the corpus, because its task would finish long after the others. That
    threshold is limited to between 4 × `MIN_GROUP_BYTES` and 4 × `MAX_GROUP_BYTES`.

    Args:
        sources: All files of the corpus.
        options: Supplies the encoding.
    """
    total_bytes = sum(map(estimate_text_size, sources))
    max_unsplit_bytes = min(max(total_bytes // 3, 4 * MIN_GROUP_BYTES), 4 * MAX_GROUP_BYTES)
    large_sources = [source for source in sources if estimate_text_size(source) > max_unsplit_bytes]
    return [source for source in large_sources if not source.can_seek and _has_splittable_format(source, options)]


def plan_split_groups(sources: Sequence[Source], options: ReaderOptions) -> list[list[FileSplit]]:
    """Group small files and split large ones into similar amounts of work. The stored corpus is unaffected.

    Args:
        sources: The files, in the order of the corpus.
        options: Supplies the encoding.

    Returns:
        One list of splits for each task, in the order of the corpus.
    """
    total_bytes = sum(map(estimate_text_size, sources))
    target_bytes = min(max(total_bytes // _TARGET_GROUP_COUNT, MIN_GROUP_BYTES), MAX_GROUP_BYTES)
    groups: list[list[FileSplit]] = []
    group_bytes = 0
    for source in sources:
        can_split = source.can_seek and _has_splittable_format(source, options)
        split_count = max(source.size // target_bytes, 1) if can_split else 1
        split_bytes = estimate_text_size(source) // split_count
        for index in range(split_count):
            if not groups or group_bytes + split_bytes > target_bytes:
                groups.append([])
                group_bytes = 0
            groups[-1].append(FileSplit(source, index, split_count))
            group_bytes += split_bytes
    return groups
