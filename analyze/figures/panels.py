"""The panels that the figures are composed of: scatter plots, heatmaps and transition graphs."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, FancyArrowPatch

from ...store.serialization import Array
from .colors import OTHER_TAG_COLOR, TagPalette
from .coordinates import rescale_coordinates
from .label_placement import LABEL_FONT_SIZE, compute_label_positions

ALGORITHM_LABELS = {"kmeans": "k-means", "bgm": "BGM"}
# Only the MAX_LABEL_CANDIDATE_COUNT most frequent words can get a label.
MAX_LABEL_CANDIDATE_COUNT = 3000
# AXIS_LIMITS is the range of both axes of a scatter plot. It adds a margin to the rescaled coordinates, which are in
# [0, 1].
AXIS_LIMITS = (-0.03, 1.03)
# A heatmap shows its values as text only if it has at most _MAX_ANNOTATED_ROW_COUNT rows and at most
# _MAX_ANNOTATED_COLUMN_COUNT columns.
_MAX_ANNOTATED_ROW_COUNT = 40
_MAX_ANNOTATED_COLUMN_COUNT = 17


class GraphNode(NamedTuple):
    """A cluster in a transition graph.

    Attributes:
        label: The text next to the node.
        color: The colour of the node and of its outgoing edges.
    """

    label: str
    color: str


def hide_axes(axes: Axes, title: str) -> None:
    """Remove the ticks and spines of a panel, and set its title.

    Args:
        axes: The panel.
        title: Its title.
    """
    axes.set(title=title, xticks=[], yticks=[])
    axes.spines[:].set_visible(False)


def draw_word_scatter(axes: Axes, points: pl.DataFrame, colors: Sequence[str], title: str) -> None:
    """Draw a rescaled layout with one marker per word, and label the most frequent words.

    Args:
        axes: The panel.
        points: The columns `word`, `x` and `y`, most frequent word first.
        colors: The colour of each word.
        title: The panel's title.
    """
    points = rescale_coordinates(points)
    marker_area = float(np.clip(5000 / len(points), 4, 18))
    axes.scatter(points["x"], points["y"], c=colors, s=marker_area, linewidths=0)
    axes.set(xlim=AXIS_LIMITS, ylim=AXIS_LIMITS)
    draw_word_labels(axes, points)
    hide_axes(axes, title)


def draw_word_labels(axes: Axes, points: pl.DataFrame) -> None:
    """Label as many of the most frequent words as fit without overlap.

    Args:
        axes: The panel.
        points: The columns `word`, `x` and `y`, with coordinates from 0 to 1, most frequent word first.
    """
    words = points["word"][:MAX_LABEL_CANDIDATE_COUNT].to_list()
    panel_size_in_points = np.array(axes.bbox.size) * 72 / axes.figure.dpi
    positions = compute_label_positions(words, points["x", "y"].to_numpy(), panel_size_in_points)
    background = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5}
    for index, (x, y) in positions.items():
        word = words[index]
        axes.text(x, y, word, ha="center", va="center", fontsize=LABEL_FONT_SIZE, bbox=background, in_layout=False)


def draw_tag_legend(axes: Axes, palette: TagPalette) -> None:
    """Draw a legend of the tags to the right of a panel, unless there are no tags.

    Args:
        axes: The panel.
        palette: The tags' colours. The tags with `OTHER_TAG_COLOR` share the entry "others".
    """
    color_by_label = {tag: color for tag, color in palette.items() if tag and color != OTHER_TAG_COLOR}
    if OTHER_TAG_COLOR in palette.values():
        color_by_label["others"] = OTHER_TAG_COLOR
    handles = [Line2D([], [], marker="o", ms=4, ls="", color=color, label=tag) for tag, color in color_by_label.items()]
    if handles:
        axes.legend(handles=handles, loc="center left", bbox_to_anchor=(1, 0.5), handletextpad=0, labelspacing=0.25)


def _select_tick_font_size(tick_count: int) -> int:
    return 7 if tick_count < 20 else 6


def _select_column_label_style(column_count: int) -> dict[str, Any]:
    """Return the text properties that keep the labels of `column_count` heatmap columns from overlapping."""
    if column_count > 24:
        return {"rotation": 90, "fontsize": 4}
    style: dict[str, Any] = {"fontsize": _select_tick_font_size(column_count)}
    if column_count > 4:
        style |= {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    return style


def _annotate_cells(axes: Axes, values: Array, max_value: float) -> None:
    """Write each value into its heatmap cell, except values that would round to 0.00."""
    is_integer = np.issubdtype(values.dtype, np.integer)
    # With more than 8 columns, write 0.25 as .25, because the cells are too narrow for the leading zero.
    omitted_prefix = "0" if values.shape[1] > 8 else ""
    font_size = 7 if max(values.shape) <= 8 else 5.5
    for (row, column), value in np.ndenumerate(values):
        if value >= 0.005:
            text = str(value) if is_integer else f"{value:.2f}".removeprefix(omitted_prefix)
            color = "white" if value > 0.55 * max_value else "black"
            axes.text(column, row, text, ha="center", va="center", color=color, fontsize=font_size, in_layout=False)


def draw_heatmap(
    axes: Axes, values: Array, row_labels: Sequence[str], column_labels: Sequence[str], title: str
) -> None:
    """Draw a heatmap from 0 to the largest value. A small heatmap also shows its values as text.

    Args:
        axes: The panel.
        values: Counts or fractions, shape (rows, columns). NaN gives a blank cell.
        row_labels: The label of each row.
        column_labels: The label of each column.
        title: The panel's title.
    """
    row_count = len(row_labels)
    column_count = len(column_labels)
    max_value = np.nanmax(values, initial=1e-9)
    axes.imshow(values, cmap="Blues", vmin=0, vmax=max_value, aspect="auto", interpolation="nearest")
    axes.set_yticks(range(row_count), row_labels, fontsize=_select_tick_font_size(row_count))
    axes.set_xticks(range(column_count), column_labels, **_select_column_label_style(column_count))
    axes.set_title(title)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    if row_count <= _MAX_ANNOTATED_ROW_COUNT and column_count <= _MAX_ANNOTATED_COLUMN_COUNT:
        _annotate_cells(axes, values, max_value)


def draw_transition_heatmap(
    axes: Axes,
    fractions: Array,
    *,
    row_labels: Sequence[str],
    column_labels: Sequence[str],
    outside_fractions: Array,
    word_set_name: str,
) -> None:
    """Draw a heatmap of the transitions within a word set, with each row's mass outside the set on a second axis.

    Args:
        axes: The panel.
        fractions: Each transition's fraction of its source's SR mass within the word set, shape (rows, columns).
        row_labels: The label of each source cluster.
        column_labels: The label of each column.
        outside_fractions: The fraction of each source's total SR mass that is outside the word set, shape (rows,).
        word_set_name: The name of the word set, for the titles.
    """
    title = f"Share of the SR mass within {word_set_name},\nrow to column"
    draw_heatmap(axes, fractions, row_labels, column_labels, title)
    row_count = len(row_labels)
    tick_labels = [f"{fraction:.0%}" for fraction in outside_fractions]
    right_axis = axes.secondary_yaxis("right")
    right_axis.set_ticks(range(row_count), tick_labels, fontsize=_select_tick_font_size(row_count))
    right_axis.set_ylabel(f"Share of all its mass outside {word_set_name}", fontsize=7)
    right_axis.tick_params(length=0)
    right_axis.spines[:].set_visible(False)


def _create_edge_patch(
    start: Array, end: Array, *, is_loop: bool, fraction: float, color: str, node_radius: float
) -> Circle | FancyArrowPatch:
    """Create a curved arrow between two node centres, or for a loop a circle on the outer side of the node."""
    line_width = 35 * node_radius * fraction
    if is_loop:
        loop_center = start * (1 + 1.1 * node_radius)
        return Circle(tuple(loop_center), 0.7 * node_radius, fill=False, color=color, lw=line_width)
    radius_vector = (end - start) / np.linalg.norm(end - start) * node_radius
    return FancyArrowPatch(
        tuple(start + radius_vector * 0.5),
        tuple(end - radius_vector * 1.15),
        arrowstyle="-|>",
        connectionstyle="arc3,rad=0.15",
        mutation_scale=7 + 8 * fraction,
        linewidth=line_width,
        color=color,
        joinstyle="miter",
    )


def draw_transition_graph(axes: Axes, edges: pl.DataFrame, nodes: Mapping[int, GraphNode], title: str) -> None:
    """Draw a directed graph with its nodes on the unit circle.

    Args:
        axes: The panel.
        edges: The columns `source`, `target` and `share`. An edge's line width is proportional to its `share`.
        nodes: The node of each cluster id, in clockwise order.
        title: The panel's title.
    """
    angles = np.linspace(0, 2 * np.pi, len(nodes), endpoint=False)
    positions = {
        cluster_id: np.array([np.sin(angle), np.cos(angle)]) for cluster_id, angle in zip(nodes, angles, strict=True)
    }
    node_radius = min(0.2, 1.5 / len(nodes))
    for source, target, fraction in edges.select("source", "target", "share").iter_rows():
        edge_patch = _create_edge_patch(
            positions[source],
            positions[target],
            is_loop=source == target,
            fraction=fraction,
            color=nodes[source].color,
            node_radius=node_radius,
        )
        axes.add_patch(edge_patch)
    for cluster_id, node in nodes.items():
        x, y = positions[cluster_id]
        axes.add_patch(Circle((x, y), node_radius, facecolor=node.color, edgecolor="white", zorder=3))
        label_x = x * (1.22 + 2.1 * node_radius)
        label_y = y * (1.18 + 2 * node_radius)
        axes.text(label_x, label_y, node.label, ha="center", va="center", fontsize=6.5)
    axes.set(xlim=(-1.8, 1.8), ylim=(-1.7, 1.7), aspect="equal")
    hide_axes(axes, title)
