"""PCA of wide rows that are read in blocks: exact for a few thousand rows, and through a sketch for more."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from threadpoolctl import threadpool_limits

from ..store.serialization import Array

# A RowReader returns the float32 rows at the given indices as a new array, which the caller may modify.
type RowReader = Callable[[Array], Array]

BLOCK_ROW_COUNT = 500
PANEL_COLUMN_COUNT = 4000
# A matrix with at most MAX_EXACT_ROW_COUNT rows always gets the exact PCA, which at that size is about as fast as the
# approximate (sketched) PCA.
MAX_EXACT_ROW_COUNT = 2000
# The sketched PCA projects the rows on EXTRA_DIRECTION_COUNT more basis vectors than the requested components. The
# basis is initialised from a sample of ROWS_PER_DIRECTION rows per basis vector.
EXTRA_DIRECTION_COUNT = 50
ROWS_PER_DIRECTION = 5


class PcaResult(NamedTuple):
    """The result of `compute_pca`.

    Attributes:
        scores: The coordinates of the rows on the components, shape (rows, components).
        explained_variance: The fraction of the total variance that these components explain.
    """

    scores: Array
    explained_variance: float


def _get_exact_row_limit(dimensions: int) -> int:
    """Return the largest row count with an exact PCA. The sketch is used only if it samples under half of the rows."""
    return max(MAX_EXACT_ROW_COUNT, 2 * ROWS_PER_DIRECTION * (dimensions + EXTRA_DIRECTION_COUNT))


def is_sketched(row_count: int, dimensions: int | None) -> bool:
    """Return whether the PCA is approximate.

    Args:
        row_count: The number of rows.
        dimensions: The maximum number of components, or None for no limit.
    """
    return dimensions is not None and row_count > _get_exact_row_limit(dimensions)


def _count_incremental_blocks(row_count: int, direction_count: int) -> int:
    return row_count // (20 * direction_count)


def uses_dask_ml(row_count: int, dimensions: int | None) -> bool:
    """Return whether `compute_pca` imports dask-ml.

    Args:
        row_count: The number of rows.
        dimensions: The maximum number of components, or None for no limit.
    """
    return dimensions is not None and _count_incremental_blocks(row_count, dimensions + EXTRA_DIRECTION_COUNT) > 1


def compute_pca_scores(read_rows: RowReader, row_count: int, *, variance: float = 1, dimensions: int | None) -> Array:
    """Return only the scores of `compute_pca`, shape (row_count, components).

    Args:
        read_rows: The function that reads rows by index.
        row_count: The number of rows.
        variance: The fraction of the variance to exceed, in (0, 1].
        dimensions: The maximum number of components, or None for no limit.
    """
    return compute_pca(read_rows, row_count, variance=variance, dimensions=dimensions).scores


def compute_pca(read_rows: RowReader, row_count: int, *, variance: float, dimensions: int | None) -> PcaResult:
    """Project the rows on the fewest components that explain more than `variance`, up to `dimensions` of them.

    Args:
        read_rows: The function that reads rows by index.
        row_count: The number of rows.
        variance: The fraction of the variance to exceed, in (0, 1].
        dimensions: The maximum number of components, or None for no limit.
    """
    # LAPACK's eigensolvers synchronise their threads thousands of times by busy-waiting, so on a loaded machine they
    # are many times slower with a thread pool than without. The rounding of sums also depends on the thread count.
    with threadpool_limits(1):
        scores, total_squares = _compute_scores(read_rows, row_count, dimensions)
    component_squares = np.square(scores[:, :dimensions]).sum(axis=0)
    required_count = int(np.searchsorted(np.cumsum(component_squares), variance * total_squares, side="right")) + 1
    numerical_rank = int((component_squares > component_squares[0] * 1e-12).sum())
    component_count = max(min(required_count, numerical_rank), 1)
    explained_variance = 1.0
    if total_squares > 0:
        explained_variance = min(float(component_squares[:component_count].sum() / total_squares), 1.0)
    return PcaResult(normalize_signs(scores[:, :component_count]), explained_variance)


def estimate_pca_memory(row_count: int, column_count: int, dimensions: int | None) -> int:
    """Return the approximate peak memory of `compute_pca` in bytes.

    Args:
        row_count: The number of rows.
        column_count: The length of a row.
        dimensions: The maximum number of components, or None for no limit.
    """
    resident_row_count = min(row_count, _get_exact_row_limit(dimensions or row_count))
    return 4 * column_count * (resident_row_count + 3 * BLOCK_ROW_COUNT) + 24 * resident_row_count**2


def normalize_signs(scores: Array) -> Array:
    """Flip the sign of each component whose score of largest magnitude is negative.

    Args:
        scores: PCA scores, shape (rows, components).

    Returns:
        A new array of the same shape.
    """
    extreme_scores = scores[np.abs(scores).argmax(axis=0), np.arange(scores.shape[1])]
    signed_scores: Array = scores * np.sign(extreme_scores)
    return signed_scores


def _compute_scores(read_rows: RowReader, row_count: int, dimensions: int | None) -> tuple[Array, float]:
    """Return at least the leading `dimensions` scores, exact or sketched, and the total sum of squares."""
    if dimensions and is_sketched(row_count, dimensions):
        return _compute_sketched_scores(read_rows, row_count, dimensions + EXTRA_DIRECTION_COUNT)
    # Use float32 if `dimensions` keeps under a quarter of the components. It is twice as fast as float64, and its
    # rounding errors affect only the trailing components.
    dtype = np.float32 if dimensions and dimensions < row_count / 4 else np.float64
    return _compute_exact_scores(_read_matrix(read_rows, np.arange(row_count)), dimensions or row_count, dtype)


def _iter_row_blocks(read_rows: RowReader, indices: Array) -> Iterator[Array]:
    for start in range(0, len(indices), BLOCK_ROW_COUNT):
        yield read_rows(indices[start : start + BLOCK_ROW_COUNT])


def _read_matrix(read_rows: RowReader, indices: Array) -> Array:
    """Read the rows at `indices` into one array. Reading in blocks bounds the reader's temporary memory."""
    matrix = np.empty((0, 0), np.float32)
    start = 0
    for block in _iter_row_blocks(read_rows, indices):
        if start == 0:
            matrix = np.empty((len(indices), block.shape[1]), np.float32)
        matrix[start : start + len(block)] = block
        start += len(block)
    return matrix


def _compute_centered_gram_matrix(rows: Array, dtype: Any) -> Array:
    """Return X Xᵀ in `dtype`, where X is `rows` minus the column means."""
    gram_matrix = np.zeros((len(rows), len(rows)), dtype)
    for start in range(0, rows.shape[1], PANEL_COLUMN_COUNT):
        panel = rows[:, start : start + PANEL_COLUMN_COUNT]
        centered_panel = panel - panel.mean(axis=0, dtype=np.float64).astype(dtype)
        gram_matrix += centered_panel @ centered_panel.T
    return gram_matrix


def _compute_exact_scores(rows: Array, component_count: int, dtype: Any) -> tuple[Array, float]:
    """Return the leading scores U √Λ, where X Xᵀ = U Λ Uᵀ, and the total sum of squares of the centred rows X."""
    row_count = len(rows)
    gram_matrix = _compute_centered_gram_matrix(rows, dtype)
    total_squares = float(np.trace(gram_matrix, dtype=np.float64))
    if component_count < row_count // 4:
        index_range = [row_count - component_count, row_count - 1]
        eigenvalues, eigenvectors = scipy.linalg.eigh(gram_matrix, subset_by_index=index_range, driver="evr")
    else:
        eigenvalues, eigenvectors = scipy.linalg.eigh(gram_matrix, driver="evd")
    ascending_scores = eigenvectors * np.sqrt(np.maximum(eigenvalues, 0), dtype=np.float64)
    return ascending_scores[:, ::-1][:, :component_count], total_squares


def _compute_sketched_scores(read_rows: RowReader, row_count: int, direction_count: int) -> tuple[Array, float]:
    """Approximate `_compute_exact_scores` without holding all rows in memory.

    One power iteration on all rows refines the leading directions of a sample. The rows are projected on those
    directions before they are passed to `IncrementalPCA`, whose SVD of each block would be slow on full-length rows.
    """
    all_indices = np.arange(row_count)
    sample_indices = np.linspace(0, row_count - 1, ROWS_PER_DIRECTION * direction_count).astype(np.intp)
    sample = _read_matrix(read_rows, sample_indices)
    # Subtract the sample mean from every row to prevent catastrophic cancellation in float32. `column_sums` later
    # corrects for the difference between the sample mean and the mean of all rows.
    origin = sample.mean(axis=0)
    sample -= origin
    sample_scores, _ = _compute_exact_scores(sample, direction_count, np.float32)
    basis = _orthonormalize_columns(sample.T @ sample_scores.astype(np.float32))
    del sample

    scatter_product = np.zeros(basis.T.shape, np.float32)
    column_sums = np.zeros(len(basis))
    uncentered_squares = 0.0
    for block in _iter_row_blocks(read_rows, all_indices):
        block -= origin
        scatter_product += (block @ basis).T @ block
        column_sums += block.sum(axis=0)
        uncentered_squares += np.vecdot(block, block).sum(dtype=np.float64)
    basis = _orthonormalize_columns(scatter_product.T - np.outer(column_sums / row_count, column_sums @ basis))

    projections = np.concatenate(
        [np.subtract(block, origin, out=block) @ basis for block in _iter_row_blocks(read_rows, all_indices)]
    )
    total_squares = float(uncentered_squares - column_sums @ column_sums / row_count)
    return _rotate_to_principal_axes(projections.astype(np.float64)), total_squares


def _orthonormalize_columns(matrix: Array) -> Array:
    basis: Array = scipy.linalg.qr(matrix.astype(np.float32), mode="economic", check_finite=False)[0]
    return basis


def _rotate_to_principal_axes(projections: Array) -> Array:
    """Return all principal scores of `projections`. `IncrementalPCA` is exact when it keeps every component."""
    row_count, direction_count = projections.shape
    block_count = _count_incremental_blocks(row_count, direction_count)
    # A single block needs no incremental fit, and importing dask-ml would take longer than the whole PCA.
    if block_count <= 1:
        left_vectors, singular_values, _ = np.linalg.svd(projections - projections.mean(axis=0), full_matrices=False)
        return np.asarray(left_vectors * singular_values)

    import dask
    import dask.array as da
    from dask_ml.decomposition import IncrementalPCA

    blocks = da.from_array(projections, chunks=(math.ceil(row_count / block_count), direction_count))
    # `np.errstate` suppresses a warning from the unused `noise_variance_`, which is the mean of an empty array when
    # every component is kept.
    with dask.config.set(scheduler="synchronous"), np.errstate(invalid="ignore"):
        model = IncrementalPCA(direction_count, svd_solver="full", batch_size=blocks.chunks[0][0]).fit(blocks)
        return np.asarray(model.transform(blocks))
