"""Download or decompress a corpus file once, where each task would otherwise have to repeat that work."""

import shutil
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ...runner.staging import StagingArea
from ...runner.tasks import Client, map_tasks
from ...store.manifests import compute_digest
from ...store.progress import Reporter
from .options import ReaderOptions
from .sources import Source
from .splits import select_sources_to_decompress

_COPY_BUFFER_BYTES = 1 << 20


class _LocalCopy(NamedTuple):
    """A file in the scratch directory, with its size in bytes."""

    file_name: str
    size: int


def create_local_copies(
    sources: Sequence[Source], staging: StagingArea, client: Client | None, reporter: Reporter
) -> list[Source]:
    """Download each HTTP file and decompress each compressed archive into the scratch directory.

    Args:
        sources: The corpus files. The members of one archive use the same copy.
        staging: The staging area whose scratch directory receives the copies.
        client: The Dask client, or None to copy in this process.
        reporter: Receives the progress.

    Returns:
        The sources in the same order. Those for which `needs_copy` was true now read from their copy.
    """
    sources_by_location = {source.location: source for source in sources if source.needs_copy}
    if not sources_by_location:
        return list(sources)
    write_copy = partial(_write_copy, is_extracted=False, staging=staging)
    copies = map_tasks(
        client, write_copy, sources_by_location.values(), label="Downloading and extracting files", reporter=reporter
    )
    copies_by_location = dict(zip(sources_by_location, copies, strict=True))
    return [
        _attach_copy(source, copies_by_location[source.location], staging, is_extracted=False)
        if source.needs_copy
        else source
        for source in sources
    ]


def decompress_large_sources(
    sources: Sequence[Source], options: ReaderOptions, staging: StagingArea, client: Client | None, reporter: Reporter
) -> list[Source]:
    """Decompress large files into the scratch directory, so that they can be split between tasks.

    A compressed stream does not support seeking, and decompression is many times faster than tokenisation.

    Args:
        sources: The result of `create_local_copies`.
        options: The reader options, whose encoding determines whether a file can be split.
        staging: The staging area whose scratch directory receives the copies.
        client: The Dask client, or None to decompress in this process.
        reporter: Receives the progress.

    Returns:
        The sources in the same order. Those that `select_sources_to_decompress` selects now read from their copy.
    """
    large_sources = select_sources_to_decompress(sources, options)
    if not large_sources:
        return list(sources)
    write_copy = partial(_write_copy, is_extracted=True, staging=staging)
    copies = map_tasks(client, write_copy, large_sources, label="Decompressing large files", reporter=reporter)
    copies_by_source = dict(zip(large_sources, copies, strict=True))
    return [
        _attach_copy(source, copies_by_source[source], staging, is_extracted=True)
        if source in copies_by_source
        else source
        for source in sources
    ]


def _write_copy(source: Source, *, is_extracted: bool, staging: StagingArea) -> _LocalCopy:
    """Copy `source.open()` if `is_extracted`, or else `source.open_container()`, to the scratch directory."""
    copy_key = [source.location, source.name] if is_extracted else source.location
    file_name = f"copy-{compute_digest(copy_key)}"
    open_stream = source.open if is_extracted else source.open_container

    def copy_bytes() -> int:
        with open_stream() as stream, staging.scratch_directory.open_atomic(file_name) as output_file:
            shutil.copyfileobj(stream, output_file, _COPY_BUFFER_BYTES)
            return output_file.tell()

    return _LocalCopy(file_name, staging.get_or_compute(file_name, copy_bytes))


def _attach_copy(source: Source, copy: _LocalCopy, staging: StagingArea, *, is_extracted: bool) -> Source:
    copy_location = (staging.scratch_directory / copy.file_name).location
    return source.attach_copy(copy_location, copy.size, is_extracted=is_extracted)
