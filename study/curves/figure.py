"""The figure of a learning curve."""

import itertools
import string
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...analyze.figures.rendering import FIGURE_WIDTH_INCHES
from .curve import Curve


class _LineStyle(NamedTuple):
    label: str
    color: str
    marker: str
    dash_pattern: str


# The colours are from the Okabe-Ito palette. Markers and dash patterns distinguish the methods in greyscale.
_STYLE_BY_METHOD = {
    "both": _LineStyle("SR, both sides", "#0072b2", "o", "-"),
    "successors": _LineStyle("SR, successors", "#56b4e9", "s", "-"),
    "classes": _LineStyle("Classes", "#009e73", "^", "-"),
    "frames": _LineStyle("Frequent frames", "#d55e00", "D", "--"),
    "shuffled": _LineStyle("SR, shuffled text", "#555555", "x", ":"),
}
_AXIS_LABEL_BY_SCORE = {
    "ari": "Adjusted Rand index",
    "accuracy": "Pairwise accuracy",
    "completeness": "Pairwise completeness",
}
# The tick labels of the x axis are rotated if their total length exceeds _MAX_HORIZONTAL_LABEL_LENGTH characters.
_MAX_HORIZONTAL_LABEL_LENGTH = 26


def plot_curve(result: Curve) -> tuple[Figure, None]:
    """Plot the summary of a curve, with one column of panels for each score.

    Args:
        result: The curve. Without bands, the x axis is the sample size on a log scale. With bands, the x axis is the
            band, and each sample size has a row of panels.

    Returns:
        The figure and None, because `render_figure` expects a figure and its data.
    """
    summary = result.summary
    if result.banded_by:
        x_column = "band"
        x_label = result.banded_by.capitalize()
        band_names = summary["band"].unique(maintain_order=True).to_list()
        x_by_value = {name: float(index) for index, name in enumerate(band_names)}
        tick_labels = [name.replace(" to ", "–") for name in band_names]
        row_summaries = summary.sort("tokens", maintain_order=True).partition_by("tokens")
    else:
        x_column = "tokens"
        x_label = "Input (thousands of tokens)"
        sample_sizes = summary["tokens"].unique(maintain_order=True).to_list()
        x_by_value = dict(zip(sample_sizes, np.log2(sample_sizes), strict=True))
        tick_labels = [f"{size / 1000:g}" for size in sample_sizes]
        row_summaries = [summary]

    figure = Figure(figsize=(FIGURE_WIDTH_INCHES, 0.75 + 1.8 * len(row_summaries)))
    axes_grid = figure.subplots(len(row_summaries), len(_AXIS_LABEL_BY_SCORE), sharex=True, squeeze=False)
    y_min = min(-0.04, summary.select(pl.col("ari").min() - 0.04).item())
    panel_letters = _iter_panel_letters()
    for row_summary, axes_row in zip(row_summaries, axes_grid, strict=True):
        points = row_summary.with_columns(x=pl.col(x_column).replace_strict(x_by_value, return_dtype=pl.Float64))
        title_suffix = f"   {points['tokens'][0]:,} tokens" if result.banded_by else ""
        for axes, (score, y_label) in zip(axes_row, _AXIS_LABEL_BY_SCORE.items(), strict=True):
            _plot_score(axes, points, score)
            axes.set(ylabel=y_label, ylim=(y_min, 1.03))
            axes.set_title(f"({next(panel_letters)}){title_suffix}", loc="left")

    rotation = 45 if sum(map(len, tick_labels)) > _MAX_HORIZONTAL_LABEL_LENGTH else 0
    for axes in axes_grid[-1]:
        axes.set_xlabel(x_label)
        axes.set_xticks(list(x_by_value.values()), tick_labels, rotation=rotation)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=len(labels), columnspacing=1.4)
    return figure, None


def _iter_panel_letters() -> Iterator[str]:
    """Yield "a" to "z", then "aa" to "zz", and so on."""
    for repeat_count in itertools.count(1):
        for letter in string.ascii_lowercase:
            yield letter * repeat_count


def _plot_score(axes: Axes, points: pl.DataFrame, score: str) -> None:
    """Plot each method's mean and confidence interval of `score`. `points` has summary rows and the column `x`."""
    for (method,), method_points in points.partition_by("method", as_dict=True).items():
        style = _STYLE_BY_METHOD[str(method)]
        values = method_points.sort("x").select("x", score, f"{score}_low", f"{score}_high").to_numpy()
        x, means, lower_bounds, upper_bounds = values.T
        axes.plot(
            x, means, color=style.color, marker=style.marker, ls=style.dash_pattern, lw=1.2, ms=3.5, label=style.label
        )
        if len(x) > 1:
            axes.fill_between(x, lower_bounds, upper_bounds, color=style.color, alpha=0.15, lw=0)
        else:
            axes.vlines(x, lower_bounds, upper_bounds, color=style.color, lw=1)
    axes.grid(axis="y", color="#e6e6e6", lw=0.5)
    axes.set_axisbelow(True)
