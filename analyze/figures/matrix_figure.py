"""The heatmap of the SR matrix among the words of one word set, ordered by cluster."""

import math

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...store.serialization import Array
from ..word_sets import WordSet
from .cluster_figures import format_cluster_labels
from .colors import find_majority_tags
from .rendering import FIGURE_WIDTH_INCHES, FigureResult
from .staged_tables import StagedTables

# A word set of more than MAX_MATRIX_WORD_COUNT words is subsampled, because the image has too few pixels for more rows.
MAX_MATRIX_WORD_COUNT = 1500
# A cluster gets a tick label only if it spans more than 1 / `_MAX_TICK_LABEL_COUNT` of an axis.
_MAX_TICK_LABEL_COUNT = 70


def compute_matrix_stride(word_count: int) -> int:
    """Return the smallest n for which every nth word gives at most `MAX_MATRIX_WORD_COUNT` words.

    Args:
        word_count: The size of the word set.
    """
    return math.ceil(word_count / MAX_MATRIX_WORD_COUNT)


def draw_matrix_figure(staged_tables: StagedTables, word_set: WordSet) -> FigureResult:
    """Draw the base-2 logarithm of each SR entry divided by its column's median, at the first gamma.

    Args:
        staged_tables: The analysis.
        word_set: The words of the rows and columns. They are ordered by their cluster at `word_set.k`.

    Returns:
        The figure and the table "order", which has the `word` and `cluster` of each row.
    """
    cluster_ids = staged_tables.read_cluster_ids(word_set, word_set.k)
    stride = compute_matrix_stride(len(cluster_ids))
    row_indices = np.argsort(cluster_ids, kind="stable")[::stride]
    word_ids = np.array(word_set.word_ids)[row_indices]
    occupancies = staged_tables.run.get_chunk_reader().read_submatrix(word_ids, word_ids) + 1e-12
    # Divide each column by its median. Otherwise the image would show only how frequent each successor word is.
    log_ratios = np.log2(occupancies / np.median(occupancies, axis=0))

    figure = Figure(figsize=(FIGURE_WIDTH_INCHES, 6.3))
    axes = figure.subplots()
    image = axes.imshow(log_ratios, cmap="RdBu_r", vmin=-4, vmax=4)
    cluster_labels = format_cluster_labels(find_majority_tags(cluster_ids, word_set.tags))
    _draw_cluster_boundaries(axes, np.bincount(cluster_ids[row_indices]), cluster_labels)
    axes.set(xlabel="Successor", ylabel="Word")
    figure.colorbar(image, shrink=0.6, label="log₂ of occupancy over its column's median")
    row_words = pl.Series(word_set.words).gather(row_indices)
    return FigureResult(figure, {"order": pl.DataFrame({"word": row_words, "cluster": cluster_ids[row_indices]})})


def _draw_cluster_boundaries(axes: Axes, cluster_sizes: Array, cluster_labels: list[str]) -> None:
    """Draw lines between consecutive clusters, and put a tick label at the centre of each large cluster."""
    end_positions = np.cumsum(cluster_sizes) - 0.5
    for position in end_positions[:-1]:
        axes.axhline(position, color="black", lw=0.3)
        axes.axvline(position, color="black", lw=0.3)
    labeled_ids = np.flatnonzero(cluster_sizes > cluster_sizes.sum() / _MAX_TICK_LABEL_COUNT)
    tick_positions = (end_positions - cluster_sizes / 2)[labeled_ids]
    tick_labels = [cluster_labels[cluster_id] for cluster_id in labeled_ids]
    axes.set_xticks(tick_positions, tick_labels, rotation=90)
    axes.set_yticks(tick_positions, tick_labels)
