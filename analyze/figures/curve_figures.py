"""The line charts: training losses (the paper's Figure 3) and clustering scores (Figures 7 and 10)."""

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..word_sets import WordSet
from .panels import ALGORITHM_LABELS
from .rendering import FIGURE_WIDTH_INCHES, FigureResult
from .staged_tables import StagedTables

LOSSES_PATH = "model/losses.parquet"
_LINE_FORMAT_BY_SPLIT = {"train": "k-", "validation": "r--"}
# _ALGORITHM_LINE_STYLES holds the line styles of the first and the second algorithm in `analyze.algorithms`.
_ALGORITHM_LINE_STYLES = ("-", "--")


def draw_loss_figure(staged_tables: StagedTables) -> FigureResult:
    """Draw the KL loss by epoch, with one panel for the mean over gammas and one for each gamma.

    Args:
        staged_tables: The analysis. Its run must contain `LOSSES_PATH`.

    Returns:
        The figure and the table "curves".
    """
    losses = staged_tables.run.table(LOSSES_PATH).filter(matrix="sr")
    losses_by_title = {"Mean": losses.group_by("split", "epoch", maintain_order=True).agg(pl.col("kl").mean())}
    for gamma in staged_tables.run.gammas:
        losses_by_title[f"γ = {gamma}"] = losses.filter(gamma=gamma)
    figure = Figure(figsize=(FIGURE_WIDTH_INCHES, 2.1))
    panels = figure.subplots(1, len(losses_by_title))
    for axes, (title, panel_losses) in zip(panels, losses_by_title.items(), strict=True):
        for split, line_format in _LINE_FORMAT_BY_SPLIT.items():
            curve = panel_losses.filter(split=split)
            # Omit the first point of a curve with more than three points. The loss at initialisation is so high that
            # the other points would occupy only a small part of the y axis.
            if len(curve) > 3:
                curve = curve[1:]
            if len(curve):
                axes.plot(curve["epoch"], curve["kl"], line_format, lw=1.2, label=split)
        axes.set(title=title, xlabel="Epoch")
    panels[0].set_ylabel("KL divergence (nats)")
    panels[0].legend()
    return FigureResult(figure, {"curves": losses})


def draw_score_figure(staged_tables: StagedTables, word_set: WordSet) -> FigureResult:
    """Draw ARI (left) and NMI (right) as functions of gamma (top) and of k (bottom).

    Args:
        staged_tables: The analysis.
        word_set: A word set whose `is_scored` is true.

    Returns:
        The figure and the table "scores".
    """
    scores = staged_tables.read_table("scan", words=word_set.name)
    algorithms = staged_tables.settings.algorithms
    style_by_algorithm: dict[str, str] = dict(zip(algorithms, _ALGORITHM_LINE_STYLES, strict=False))
    gammas = staged_tables.run.gammas
    figure = Figure(figsize=(FIGURE_WIDTH_INCHES, 4.8))
    panel_grid = figure.subplots(2, 2)
    for (gamma_axes, k_axes), metric in zip(panel_grid.T, ("ari", "nmi"), strict=True):
        _plot_scores_by_gamma(gamma_axes, scores, metric, style_by_algorithm, word_set)
        gamma_axes.set(xlabel="γ", ylabel=metric.upper(), xticks=gammas)
        _plot_scores_by_k(k_axes, scores.filter(gamma=gammas[0]), metric, style_by_algorithm)
        k_axes.set(xlabel=f"k, at γ = {gammas[0]}", ylabel=metric.upper())
    for axes in panel_grid[:, 1]:
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return FigureResult(figure, {"scores": scores})


def _plot_scores_by_gamma(
    axes: Axes, scores: pl.DataFrame, metric: str, style_by_algorithm: dict[str, str], word_set: WordSet
) -> None:
    """Plot one line per algorithm and stored k. Only the first algorithm's lines have legend entries."""
    colors = colormaps["viridis"](np.linspace(0, 0.9, len(word_set.cuts)))
    for algorithm_index, (algorithm, line_style) in enumerate(style_by_algorithm.items()):
        for k, color in zip(word_set.cuts, colors, strict=True):
            curve = scores.filter(algorithm=algorithm, k=k).sort("gamma")
            label = f"k = {k}" if algorithm_index == 0 else None
            axes.plot(curve["gamma"], curve[metric], line_style, marker="o", ms=2.5, lw=1, color=color, label=label)


def _plot_scores_by_k(axes: Axes, scores: pl.DataFrame, metric: str, style_by_algorithm: dict[str, str]) -> None:
    """Plot one line per algorithm. `scores` must be restricted to one gamma."""
    for algorithm, line_style in style_by_algorithm.items():
        curve = scores.filter(algorithm=algorithm)
        axes.plot(curve["k"], curve[metric], line_style, lw=1.2, label=ALGORITHM_LABELS[algorithm])
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
