"""The map of the entire vocabulary, shaded with datashader and coloured by tag, by cluster and by frequency."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from ...store.serialization import Array
from .colors import TagPalette, assign_cluster_colors, assign_tag_colors
from .coordinates import rescale_coordinates
from .panels import AXIS_LIMITS, draw_tag_legend, draw_word_labels, hide_axes
from .rendering import FIGURE_WIDTH_INCHES, FigureResult
from .staged_tables import StagedTables

PANEL_SIZE_PIXELS = 600
# Word frequencies are grouped into _FREQUENCY_BIN_COUNT bins, so that all three panels show categorical data.
_FREQUENCY_BIN_COUNT = 16


class _CategoricalColoring(NamedTuple):
    """The colours of one panel.

    Attributes:
        category_ids: Each word's index into `colors`, shape (words,).
        colors: A hexadecimal string or an RGB byte triple for each category.
    """

    category_ids: Array
    colors: list[Any]


def draw_map_figure(staged_tables: StagedTables) -> FigureResult:
    """Draw the staged table "map" in three panels, coloured by tag, by k-means cluster and by frequency.

    Args:
        staged_tables: The analysis. Its `settings.map` must be true.

    Returns:
        The figure and the table "points".
    """
    points = staged_tables.read_table("map")
    tags = points["pos"].to_list()
    palette = assign_tag_colors(tags)
    log_counts = np.log10(np.maximum(points["count"].to_numpy(), 1))
    frequency_scale = Normalize(*np.quantile(log_counts, [0, 0.99]))
    coloring_by_title = {
        "Tag": _build_tag_coloring(tags, palette),
        "Cluster": _build_cluster_coloring(points["cluster"].to_numpy()),
        "Frequency": _build_frequency_coloring(np.asarray(frequency_scale(log_counts))),
    }
    rescaled_points = rescale_coordinates(points)
    disc_pixels = _find_disc_pixels(rescaled_points)

    figure = Figure(figsize=(FIGURE_WIDTH_INCHES * 1.4, 3.4))
    panels = figure.subplots(1, len(coloring_by_title))
    for axes, (title, coloring) in zip(panels, coloring_by_title.items(), strict=True):
        axes.imshow(_shade_discs(disc_pixels, coloring), extent=(*AXIS_LIMITS, *AXIS_LIMITS))
        draw_word_labels(axes, rescaled_points[staged_tables.run.first_word_id :])
        hide_axes(axes, title)
    draw_tag_legend(panels[0], palette)
    figure.colorbar(ScalarMappable(frequency_scale, "viridis"), ax=panels[2], shrink=0.7, label="log₁₀ count")
    return FigureResult(figure, {"points": points})


def _build_tag_coloring(tags: list[str | None], palette: TagPalette) -> _CategoricalColoring:
    category_id_by_tag = {tag: category_id for category_id, tag in enumerate(palette)}
    category_ids = np.array([category_id_by_tag[tag] for tag in tags])
    return _CategoricalColoring(category_ids, list(palette.values()))


def _build_cluster_coloring(cluster_ids: Array) -> _CategoricalColoring:
    """Give each cluster a categorical colour, regardless of its tags."""
    cluster_count = cluster_ids.max() + 1
    return _CategoricalColoring(cluster_ids, assign_cluster_colors([None] * cluster_count, palette={}))


def _build_frequency_coloring(scaled_frequencies: Array) -> _CategoricalColoring:
    """Bin `scaled_frequencies` evenly between 0 and 1. Values above 1 go into the last bin."""
    bin_indices = np.minimum(scaled_frequencies * _FREQUENCY_BIN_COUNT, _FREQUENCY_BIN_COUNT - 1).astype(int)
    rgba_colors = colormaps["viridis"](np.linspace(0, 1, _FREQUENCY_BIN_COUNT), bytes=True)
    return _CategoricalColoring(bin_indices, [tuple(rgba[:3]) for rgba in rgba_colors])


def _find_disc_pixels(points: pl.DataFrame) -> Array:
    """Return the flat indices of the pixels in a disc around each point, shape (pixels in a disc, words).

    Pixels are numbered row by row from the top left. The margin of `AXIS_LIMITS` keeps every disc inside the image.
    """
    radius_pixels = 1 if len(points) > 3000 else 4
    diameter_pixels = 2 * radius_pixels + 1
    grid_offsets = np.indices((diameter_pixels, diameter_pixels)) - radius_pixels
    is_inside_disc = np.hypot(*grid_offsets) <= radius_pixels + 0.5
    row_offsets, column_offsets = grid_offsets[:, is_inside_disc, None]
    x, y = np.interp(points["x", "y"].to_numpy().T, AXIS_LIMITS, (0, PANEL_SIZE_PIXELS)).astype(int)
    rows = PANEL_SIZE_PIXELS - 1 - y + row_offsets
    pixel_indices: Array = rows * PANEL_SIZE_PIXELS + x + column_offsets
    return pixel_indices


def _shade_discs(disc_pixels: Array, coloring: _CategoricalColoring) -> Array:
    """Return the RGBA bytes of the discs from `_find_disc_pixels`, shape (PANEL_SIZE_PIXELS, PANEL_SIZE_PIXELS, 4).

    datashader mixes the colours in each pixel, and sets its opacity by histogram equalisation. The words in a pixel are
    counted with NumPy, because `datashader.Canvas` compiles its kernels for seconds in every process.
    """
    # datashader is imported inside this function because it is slow to import and only the map figure needs it.
    import xarray
    from datashader.transfer_functions import shade

    occupied_pixels, occupied_indices = np.unique(disc_pixels, return_inverse=True)
    category_count = len(coloring.colors)
    word_counts = np.zeros((len(occupied_pixels), category_count), np.uint32)
    np.add.at(word_counts, (occupied_indices, coloring.category_ids), 1)
    # Only the occupied pixels are shaded, as an image of one row, because all other pixels are transparent.
    coordinates = {"y": [0], "x": occupied_pixels, "category": np.arange(category_count)}
    aggregate = xarray.DataArray(word_counts[None], coordinates)
    shaded_row = shade(aggregate, color_key=coloring.colors, min_alpha=190, color_baseline=0)
    image = np.zeros((PANEL_SIZE_PIXELS, PANEL_SIZE_PIXELS), np.uint32)
    image.flat[occupied_pixels] = shaded_row.data
    return image[..., None].view(np.uint8)
