"""Short names for corpus files in output tables. Users publish those tables, so the names contain no absolute path."""

import posixpath
from collections.abc import Sequence
from pathlib import PurePosixPath

import polars as pl

from .corpus import Corpus
from .token_blocks import has_surface_forms, read_source_table


def shorten_paths(paths: Sequence[str]) -> list[str]:
    """Return a short, distinct name for each path.

    Under each top-level directory, the leading directories that all of its files have in common are removed, except
    the last one. More are retained if the names would otherwise collide.

    Args:
        paths: POSIX paths, relative to their common directory. If that directory is the root, they still contain
            private names such as a home directory.
    """
    split_paths = [path.lstrip("/").split("/") for path in paths]
    directories_by_top_level: dict[str, set[str]] = {}
    for components in split_paths:
        directories_by_top_level.setdefault(components[0], set()).add("/".join(components[:-1]))
    common_depths = {
        top_level: len(PurePosixPath(posixpath.commonpath(directories)).parts)
        for top_level, directories in directories_by_top_level.items()
    }
    for retained_depth in range(1, max(common_depths.values(), default=0)):
        names = []
        for components in split_paths:
            removed_depth = max(common_depths[components[0]] - retained_depth, 0)
            names.append(posixpath.join(*components[removed_depth:]))
        if len(set(names)) == len(set(paths)):
            return names
    return [path.lstrip("/") for path in paths]


def read_source_names(corpus: Corpus) -> pl.DataFrame:
    """Return the table of `read_source_table`, with its `source` column shortened for output.

    Args:
        corpus: The corpus. If it was ingested from a single argument, the stored names are already short.
    """
    sources = read_source_table(corpus)
    if not has_surface_forms(corpus):
        return sources
    argument_count = len(corpus.summary["corpus"]) + len(corpus.manifest.settings["validation"])
    if argument_count == 1:
        return sources
    return sources.with_columns(source=pl.Series(shorten_paths(sources["source"].to_list())))
