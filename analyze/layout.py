"""Two-dimensional UMAP layouts. They are computed in a subprocess, because `umap_process` patches numba."""

import contextlib
from collections.abc import Sequence
from functools import partial

from ..runner.helper_process import HelperProcess
from ..store.errors import ResourceError
from ..store.serialization import Array
from .umap_process import UMAP_NEIGHBOR_COUNT, compute_layout


def describe_layout(point_count: int) -> str:
    """Return a caption's phrase for the layout of a set of PCA vectors, which figures rescale before plotting.

    Args:
        point_count: The number of vectors.
    """
    if point_count > UMAP_NEIGHBOR_COUNT:
        return "a rescaled UMAP layout"
    return "the first two principal components, rescaled"


def start_umap_process() -> HelperProcess:
    """Start a subprocess that imports and compiles UMAP in the background, and then executes calls."""
    return HelperProcess(f"{__package__}.umap_process")


def compute_layouts(point_sets: Sequence[Array], *, seed: int, process: HelperProcess | None = None) -> list[Array]:
    """Compute a layout for each set of points, all in one subprocess.

    Args:
        point_sets: Arrays of shape (points, dimensions).
        seed: The random seed of UMAP.
        process: A result of `start_umap_process`, which stays open. By default a new subprocess is used.

    Returns:
        The coordinates of each set, shape (points, 2), float32.

    Raises:
        ResourceError: UMAP failed, or the subprocess was killed.
    """
    with contextlib.nullcontext(process) if process else start_umap_process() as umap_process:
        try:
            return [umap_process.call_function(partial(compute_layout, points, seed)) for points in point_sets]
        except Exception as error:
            raise ResourceError(
                f"UMAP failed ({error}). Set analyze.map=false and analyze.figures=false to run the analysis without "
                "UMAP."
            ) from error
