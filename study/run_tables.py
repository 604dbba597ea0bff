"""Access to a run's Parquet tables by the short names that `srlex export table` accepts."""

from pathlib import PurePosixPath

import polars as pl

from ..store.corpus import CORPUS_VOCABULARY_PATH
from ..store.errors import InputError
from ..store.run import Run

# A path that starts with one of _SHARD_PATH_PREFIXES is an internal table of one corpus shard, and cannot be exported.
_SHARD_PATH_PREFIXES = ("corpus/train-", "corpus/validation-")


def list_table_paths(run: Run) -> dict[str, str]:
    """Return the relative path of each table of the completed stages, by name.

    A table's name is its file name without the suffix. The corpus vocabulary is named `types`, because `vocabulary` is
    the name of the model's vocabulary.

    Args:
        run: A run with at least one completed stage.
    """
    paths_by_name = {}
    for manifest in run.get_manifests().values():
        for path in manifest.files:
            if path.endswith(".parquet") and not path.startswith(_SHARD_PATH_PREFIXES):
                name = "types" if path == CORPUS_VOCABULARY_PATH else PurePosixPath(path).stem
                paths_by_name[name] = path
    return paths_by_name


def read_named_table(run: Run, name: str) -> pl.DataFrame:
    """Read one table of a completed stage.

    Args:
        run: The run to read from.
        name: A key of the result of `list_table_paths`.

    Raises:
        InputError: If the run has no table of that name.
    """
    paths_by_name = list_table_paths(run)
    if name not in paths_by_name:
        raise InputError(f"{run.directory} has no table {name!r}. Choose from {', '.join(paths_by_name)}.")
    return run.table(paths_by_name[name])
