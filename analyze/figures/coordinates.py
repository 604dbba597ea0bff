"""Monotonic rescaling of a two-dimensional layout, so that outliers and gaps do not take up most of a panel."""

import numpy as np
import polars as pl

from ...store.serialization import Array

# A gap between consecutive coordinates is compressed to at most MAX_GAP_FRACTION of the axis length.
MAX_GAP_FRACTION = 0.03
# At each end of an axis, the outermost fraction TAIL_QUANTILE of the points is compressed into an interval of at most
# TAIL_MARGIN times the range of the remaining points.
TAIL_QUANTILE = 0.02
TAIL_MARGIN = 0.07
# `_compress_gaps` runs _COMPRESSION_ITERATION_COUNT iterations, because compressing one gap shortens the axis, after
# which other gaps can exceed MAX_GAP_FRACTION of its length.
_COMPRESSION_ITERATION_COUNT = 20


def rescale_coordinates(points: pl.DataFrame) -> pl.DataFrame:
    """Rescale each axis to the range 0 to 1, compressing gaps and outliers and preserving the order of the points.

    Little information is lost, because the distance at which UMAP puts a disconnected component is not meaningful.

    Args:
        points: A table with the columns `x` and `y`.

    Returns:
        `points` with those two columns replaced.
    """
    rescaled_columns = []
    for axis in ("x", "y"):
        values = _compress_gaps(points[axis].to_numpy())
        rescaled_columns.append(pl.Series(axis, _compress_tails(values)))
    return points.with_columns(rescaled_columns)


def _compress_gaps(values: Array) -> Array:
    """Shift `values` to start at 0, and limit each gap to `MAX_GAP_FRACTION` of their range."""
    unique_values, unique_indices = np.unique(values.astype(np.float64), return_inverse=True)
    gaps = np.diff(unique_values)
    # `max_fraction` allows at least five times the mean gap, because wide gaps are expected if there are few points.
    max_fraction = max(MAX_GAP_FRACTION, 5 / len(unique_values))
    for _ in range(_COMPRESSION_ITERATION_COUNT):
        gaps = np.minimum(gaps, max_fraction * gaps.sum())
    return np.append(0, np.cumsum(gaps))[unique_indices]


def _compress_tails(values: Array) -> Array:
    """Map `values` piecewise linearly to the range 0 to 1, limiting both tails to `TAIL_MARGIN`."""
    source_knots = np.quantile(values, [0, TAIL_QUANTILE, 1 - TAIL_QUANTILE, 1])
    minimum, lower_quantile, upper_quantile, maximum = source_knots
    if lower_quantile == upper_quantile:
        return np.full(len(values), 0.5)
    margin = TAIL_MARGIN * (upper_quantile - lower_quantile)
    lower_bound = max(minimum, lower_quantile - margin)
    upper_bound = min(maximum, upper_quantile + margin)
    target_knots = np.array([lower_bound, lower_quantile, upper_quantile, upper_bound])
    normalized_knots = (target_knots - lower_bound) / (upper_bound - lower_bound)
    rescaled_values: Array = np.interp(values, source_knots, normalized_knots)
    return rescaled_values
