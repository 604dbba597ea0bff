"""The main module of the subprocess that `layout.start_umap_process` starts.

On import, umap-learn compiles many functions that a layout never calls, which takes a minute the first time and ten
seconds after that. This module avoids the delay by patching numba, in a subprocess so that the caller is unaffected.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np

from ..runner.helper_process import serve_calls
from ..store.serialization import Array

# UMAP_NEIGHBOR_COUNT and UMAP_MIN_DISTANCE are the paper's UMAP parameters. For a set of at most UMAP_NEIGHBOR_COUNT
# points, UMAP is skipped and the layout is the points' first two coordinates.
UMAP_NEIGHBOR_COUNT = 15
UMAP_MIN_DISTANCE = 0.1
# A layout is optimised for EPOCH_COUNT epochs, or for LARGE_SET_EPOCH_COUNT if it has more than LARGE_SET_SIZE points.
# Twice as many epochs take twice as long, and preserve only about one percentage point more of the nearest neighbours.
EPOCH_COUNT = 200
LARGE_SET_SIZE = 2000
LARGE_SET_EPOCH_COUNT = 100

# The umap-learn functions in _FUNCTIONS_WITH_SIGNATURES keep their declared numba signatures, because their results
# depend on the declared types, for example on 32-bit integer overflow.
_FUNCTIONS_WITH_SIGNATURES = ("umap.utils.tau_rand_int", "umap.layouts.rdist")


def _import_umap_with_lazy_compilation() -> None:
    """Import umap-learn so that each function is compiled on its first call, single-threaded, into a separate cache."""
    numba_module: Any = numba
    original_njit = numba_module.njit
    cache_directory = os.environ.get("NUMBA_CACHE_DIR") or Path(__file__).with_name("__pycache__")
    numba_module.config.CACHE_DIR = str(Path(cache_directory, "umap"))

    def compile_lazily(function_or_signature: Any = None, **options: Any) -> Any:
        def wrap_function(function: Callable[..., Any]) -> Any:
            qualified_name = f"{function.__module__}.{function.__name__}"
            signatures = [function_or_signature] if qualified_name in _FUNCTIONS_WITH_SIGNATURES else []
            return original_njit(*signatures, **options | {"parallel": False, "cache": True})(function)

        is_function = hasattr(function_or_signature, "__code__")
        return wrap_function(function_or_signature) if is_function else wrap_function

    numba_module.njit = compile_lazily
    import umap  # noqa: F401

    numba_module.njit = original_njit


def _find_nearest_neighbors(points: Array) -> tuple[Array, Array]:
    """Return exact neighbour indices and distances, each of shape (points, UMAP_NEIGHBOR_COUNT).

    As UMAP requires, the first neighbour of each point is the point itself.
    """
    from sklearn.neighbors import NearestNeighbors

    search = NearestNeighbors(n_neighbors=UMAP_NEIGHBOR_COUNT - 1, algorithm="brute").fit(points)
    distances, indices = search.kneighbors()
    indices = np.column_stack([np.arange(len(points)), indices])
    distances = np.column_stack([np.zeros(len(points)), distances])
    return indices, distances.astype(np.float32)


def compute_layout(points: Array, seed: int) -> Array:
    """Return the UMAP layout, or the first two coordinates if there are too few points for a neighbour graph.

    Call it only in the subprocess.

    Args:
        points: The vectors, shape (points, dimensions).
        seed: The random seed of UMAP.
    """
    from umap.umap_ import UMAP

    if len(points) <= UMAP_NEIGHBOR_COUNT:
        return np.pad(points, ((0, 0), (0, 1)))[:, :2].astype(np.float32)
    points = np.ascontiguousarray(points, np.float32)
    # With `precomputed_knn`, UMAP does not compile its approximate neighbour search, which takes over a minute.
    model = UMAP(
        n_neighbors=UMAP_NEIGHBOR_COUNT,
        min_dist=UMAP_MIN_DISTANCE,
        precomputed_knn=_find_nearest_neighbors(points),
        n_epochs=LARGE_SET_EPOCH_COUNT if len(points) > LARGE_SET_SIZE else EPOCH_COUNT,
        random_state=seed,
        n_jobs=1,
        compatibility_layout=True,
    )
    return np.asarray(model.fit_transform(points), np.float32)


def _load_umap() -> None:
    """Import umap-learn, and lay out a few points so that its kernels are ready when the first real points arrive."""
    _import_umap_with_lazy_compilation()
    compute_layout(np.random.default_rng(0).random((2 * UMAP_NEIGHBOR_COUNT, 3)), seed=0)


if __name__ == "__main__":
    serve_calls(_load_umap)
