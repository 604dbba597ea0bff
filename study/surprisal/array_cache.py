"""A cache for arrays that depend only on a run's corpus and model, in memory and in the run directory.

A cache file starts with a digest of its inputs and of the rest of its content. A file that is damaged, or that belongs
to another corpus, model or method, is therefore ignored and replaced. Files are written atomically, and concurrent
writers produce equivalent content, so no lock is needed.
"""

import contextlib
import weakref
from collections.abc import Callable

import safetensors.numpy

from ...runner.staging import STAGING_DIRECTORY
from ...store.manifests import compute_checksum, compute_digest
from ...store.run import Run
from ...store.serialization import Array

# `srlex clean` deletes the files in CACHE_DIRECTORY, and no manifest lists them.
CACHE_DIRECTORY = f"{STAGING_DIRECTORY}/predictability"

type NamedArrays = dict[str, Array]

_memory_cache: weakref.WeakKeyDictionary[Run, dict[str, NamedArrays]] = weakref.WeakKeyDictionary()


def get_or_compute_arrays(run: Run, name: str, revision: int, compute: Callable[[], NamedArrays]) -> NamedArrays:
    """Return cached arrays, or compute and cache them.

    Args:
        run: A trained run. If it is read-only or remote, the arrays are cached only for the lifetime of this object.
        name: The name of the cache file. It must include every parameter of `compute`.
        revision: The version of the method that `compute` implements.
        compute: A deterministic function that returns C-contiguous arrays.
    """
    arrays_by_name = _memory_cache.setdefault(run, {})
    if name not in arrays_by_name:
        is_local = run.directory.is_local
        arrays_by_name[name] = _read_or_write_file(run, name, revision, compute) if is_local else compute()
    return arrays_by_name[name]


def _read_or_write_file(run: Run, name: str, revision: int, compute: Callable[[], NamedArrays]) -> NamedArrays:
    path = f"{CACHE_DIRECTORY}/{name}"
    inputs = [run.corpus.manifest.content_digest, run.train_manifest.content_digest, name, revision]

    def compute_header(content: bytes) -> bytes:
        return compute_digest([inputs, compute_checksum(content)]).encode()

    with contextlib.suppress(OSError):
        header, _, content = run.directory.read_bytes(path).partition(b"\n")
        if header == compute_header(content):
            return safetensors.numpy.load(content)

    arrays = compute()
    content = safetensors.numpy.save(arrays)
    # A failed write, as on a read-only run or a full disk, only makes the next process compute the arrays again.
    with contextlib.suppress(OSError), run.directory.open_atomic(path) as file:
        file.writelines([compute_header(content), b"\n", content])
    return arrays
