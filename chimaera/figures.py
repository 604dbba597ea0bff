"""The paper's result figures, rendered as SVG. Figure numbers in the docstrings are the paper's."""

import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from .categories import CategoryTrial
from .grammar import GeneratedSentence, Grammar
from .sequences import Trial
from .simulations import ABSTRACTION_BIN_EDGES

# RC_PARAMS stores labels as SVG text instead of paths, so that the browser can render any writing system. It also
# disables mathtext, which a "$" in a word would otherwise start.
RC_PARAMS: Any = {"svg.fonttype": "none", "svg.hashsalt": "srlex", "text.parse_math": False, "font.size": 9}
_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#f0e442", "#7f3b08", "#542788")
_BORDER_COLOR = "#999"
_UNGRAMMATICAL_HATCH = "xxx"
_TILE_INCHES = 0.8
# Each activation map fills the fraction _MAP_EXTENT of the width and the height of its tile.
_MAP_EXTENT = 0.92
_MAX_HORIZONTAL_LABEL_LENGTH = 10
_MAX_PANEL_COLUMNS = 3
_EXAMPLE_WORD_COUNT = 12
_EXAMPLE_CATEGORY_COUNT = 4


class _TemplatePanel(NamedTuple):
    axes: Axes
    template_name: str
    symbols: tuple[str, ...]


def render_svg(figure: Figure) -> bytes:
    """Return a figure as an SVG document without a timestamp.

    Args:
        figure: A figure of this module. Both plotting and rendering must run in `matplotlib.rc_context(RC_PARAMS)`.
    """
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format="svg", bbox_inches="tight", metadata={"Date": None, "Creator": None})
    return buffer.getvalue()


def plot_category_maps(trial: CategoryTrial) -> Figure:
    """Plot Figure 1: every layer's map for up to twelve words from the four largest true categories.

    Args:
        trial: A result of Simulation 1A or 1B.
    """
    labels = np.array(trial.labels)
    categories, word_counts = np.unique(labels, return_counts=True)
    largest_categories = np.sort(categories[np.argsort(-word_counts, kind="stable")[:_EXAMPLE_CATEGORY_COUNT]])
    words_per_category = _EXAMPLE_WORD_COUNT // len(largest_categories)
    word_indices = np.concatenate([np.flatnonzero(labels == name)[:words_per_category] for name in largest_categories])
    maps_by_row = {f"layer {number}": maps[word_indices] for number, maps in enumerate(trial.maps, 1)}
    return _plot_map_grid(maps_by_row, [f"{trial.words[index]}\n({trial.labels[index]})" for index in word_indices])


def plot_layer_maps(trial: Trial, sentence: GeneratedSentence) -> Figure:
    """Plot Figure 3: each layer's response and similarity map, and the top layer's decay, flow and total activation.

    Args:
        trial: A result of Simulation 2.
        sentence: The sentence to present to the trial's model.
    """
    response = trial.model.compute_response(sentence.words)
    maps_by_row = {}
    for number, (layer, maps) in enumerate(zip(trial.model.network.layers, response.maps, strict=True), 1):
        similarity_map = 1 - _scale_to_peak(layer.compute_neighbor_distances())
        maps_by_row[f"layer {number}"] = np.vstack([maps, similarity_map])
    maps_by_row["decay"] = response.compute_decay()
    maps_by_row["flow"] = _scale_to_peak(response.flow)
    maps_by_row["total"] = response.compute_total_activation()
    return _plot_map_grid(maps_by_row, [*sentence.words, "similarity"])


def plot_flow_maps(trial: Trial, sentence: GeneratedSentence) -> Figure:
    """Plot Figure 7: the top layer's activation at each step, and the flow that predicts the next step.

    Args:
        trial: A result of Simulation 2.
        sentence: The sentence to present to the trial's model.
    """
    response = trial.model.compute_response(sentence.words)
    maps_by_row = {"activation": _scale_to_peak(response.activation), "flow": _scale_to_peak(response.flow)}
    return _plot_map_grid(maps_by_row, sentence.words)


def plot_tagged_maps(trials: Mapping[str, Trial], grammar: Grammar) -> Figure:
    """Plot Figure 4: the symbol that activated each top-layer node in training.

    Args:
        trials: A result of Simulation 2 for each condition name. Each gets one panel.
        grammar: The grammar on which the models were trained.
    """
    legend_labels = (*grammar.symbols, "several", "none")
    several_index = len(grammar.symbols)
    none_index = several_index + 1
    colors = [*map(_get_color, range(len(grammar.symbols))), "#333333", "#ffffff"]
    figure, panels = _create_panels(1, len(trials), width=2.5 * len(trials) + 1, height=2.7)
    for axes, (name, trial) in zip(panels[0], trials.items(), strict=True):
        tags = trial.model.tags
        color_indices = np.select([tags.sum(1) == 1, tags.any(1)], [tags.argmax(1), several_index], none_index)
        colormap = ListedColormap(colors)
        axes.imshow(
            _reshape_to_grid(color_indices), cmap=colormap, vmin=-0.5, vmax=none_index + 0.5, interpolation="none"
        )
        axes.set(title=name, xticks=[], yticks=[])
    handles = [Patch(fc=color, ec=_BORDER_COLOR) for color in colors]
    figure.legend(handles, legend_labels, loc="outside right center")
    return figure


def plot_transition_errors(transitions: pl.DataFrame, inputs: Sequence[str], grammar: Grammar) -> Figure:
    """Plot Figure 5: the GPE at each transition, averaged over all seeds and for the seed with the lowest GPE.

    Args:
        transitions: The test sentences' rows of the `transitions` table.
        inputs: The names of the conditions to plot.
        grammar: The grammar, whose templates get one panel each.
    """
    figure, panels = _create_template_panels(grammar)
    for input_index, name in enumerate(inputs):
        input_rows = transitions.filter(input=name)
        best_seed = input_rows.group_by("seed").agg(pl.mean("gpe")).sort("gpe", "seed")["seed"][0]
        curves = ((input_rows, "o-", name), (input_rows.filter(seed=best_seed), ":", f"{name}, best seed"))
        for panel in panels:
            for rows, line_style, label in curves:
                errors = rows.filter(template=panel.template_name).group_by("step").agg(pl.mean("gpe")).sort("step")
                color = _get_color(input_index)
                panel.axes.plot(errors["gpe"].to_numpy(), line_style, color=color, markersize=4, label=label)
    panels[0].axes.set_ylabel("GPE")
    figure.legend(*panels[0].axes.get_legend_handles_labels(), loc="outside right upper")
    return figure


def plot_transition_predictions(transitions: pl.DataFrame, grammar: Grammar) -> Figure:
    """Plot Figure 6: the mean predicted distribution at each transition, with ungrammatical symbols hatched.

    Args:
        transitions: The test sentences' rows of the `transitions` table, for one condition.
        grammar: The grammar, whose templates get one panel each.
    """
    figure, panels = _create_template_panels(grammar)
    columns = [f"p_{symbol}" for symbol in grammar.symbols]
    for axes, template_name, symbols in panels:
        means = transitions.filter(template=template_name).group_by("step").agg(pl.mean(*columns)).sort("step")
        probabilities = means.drop("step").to_numpy()
        for step, symbol_index in zip(*np.nonzero(probabilities), strict=True):
            is_grammatical = grammar.compute_next_probabilities(symbols[: step + 1])[symbol_index] > 0
            axes.bar(
                step,
                probabilities[step, symbol_index],
                bottom=probabilities[step, :symbol_index].sum(),
                fc=_get_color(symbol_index),
                hatch=None if is_grammatical else _UNGRAMMATICAL_HATCH,
                lw=0,
            )
    panels[0].axes.set_ylabel("predicted probability")
    handles = [Patch(fc=_get_color(symbol_index)) for symbol_index in range(len(columns))]
    handles.append(Patch(fc="white", hatch=_UNGRAMMATICAL_HATCH))
    figure.legend(handles, [*grammar.symbols, "ungrammatical"], loc="outside right upper")
    return figure


def plot_abstraction_histogram(histogram: pl.DataFrame, inputs: Sequence[str]) -> Figure:
    """Plot Figure 8: the similarity of the top-layer maps of two sentences at the same position of one template.

    Args:
        histogram: The `abstraction` table.
        inputs: The names of the conditions to plot.
    """
    figure, panels = _create_panels(1, 2, width=10, height=2.8)
    bin_positions = np.arange(len(ABSTRACTION_BIN_EDGES))
    bar_width = 0.8 / len(inputs)
    for axes, split in zip(panels[0], ("training", "test"), strict=True):
        for input_index, name in enumerate(inputs):
            bins = histogram.filter(input=name, part=split).group_by("at_most").agg(pl.sum("pairs"))
            pair_counts = bins.sort("at_most")["pairs"].to_numpy()
            fractions = pair_counts / max(pair_counts.sum(), 1)
            left_edges = bin_positions - 0.4 + input_index * bar_width
            axes.bar(left_edges, fractions, bar_width, align="edge", fc=_get_color(input_index), label=name)
        axes.set_xticks(bin_positions, [f"≤ {edge}" for edge in ABSTRACTION_BIN_EDGES])
        axes.set(title=split, xlabel="abstraction percentage")
    panels[0, 0].set_ylabel("fraction of comparisons")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside right upper")
    return figure


def _get_color(index: int) -> str:
    return _COLORS[index % len(_COLORS)]


def _reshape_to_grid(node_values: np.ndarray) -> np.ndarray:
    """Reshape an array of shape (nodes,) to the layer's square grid."""
    return node_values.reshape(round(len(node_values) ** 0.5), -1)


def _scale_to_peak(maps: np.ndarray) -> np.ndarray:
    """Divide each map by its maximum along the last axis. An all-zero map stays zero."""
    scaled_maps: np.ndarray = maps / np.maximum(maps.max(axis=-1, keepdims=True), 1e-30)
    return scaled_maps


def _plot_map_grid(maps_by_row: Mapping[str, np.ndarray], column_labels: Sequence[str]) -> Figure:
    """Plot one row of tiles for each array of shape (columns, nodes), in grey levels from 0 (white) to 1 (black)."""
    row_count = len(maps_by_row)
    column_count = len(column_labels)
    figure = Figure(figsize=(_TILE_INCHES * column_count, _TILE_INCHES * row_count))
    axes = figure.add_axes((0, 0, 1, 1))
    half_extent = _MAP_EXTENT / 2
    for row, maps in enumerate(maps_by_row.values()):
        for column, node_values in enumerate(maps):
            left = column - half_extent
            top = row - half_extent
            extent = (left, column + half_extent, row + half_extent, top)
            axes.imshow(
                _reshape_to_grid(node_values), cmap="gray_r", vmin=0, vmax=1, extent=extent, interpolation="none"
            )
            axes.add_patch(Rectangle((left, top), _MAP_EXTENT, _MAP_EXTENT, fill=False, ec=_BORDER_COLOR))
    axes.set(xlim=(-0.5, column_count - 0.5), ylim=(row_count - 0.5, -0.5), frame_on=False)
    label_length = max(len(line) for label in column_labels for line in label.split("\n"))
    label_style: dict[str, Any] = {"rotation": 30, "ha": "left"} if label_length > _MAX_HORIZONTAL_LABEL_LENGTH else {}
    axes.set_xticks(range(column_count), column_labels, **label_style)
    axes.set_yticks(range(row_count), list(maps_by_row))
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    return figure


def _create_panels(row_count: int, column_count: int, *, width: float, height: float) -> tuple[Figure, np.ndarray]:
    """Return a figure of `width` × `height` inches, and its axes as an array of shape (row_count, column_count)."""
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.subplots(row_count, column_count, squeeze=False, sharey=True)


def _create_template_panels(grammar: Grammar) -> tuple[Figure, list[_TemplatePanel]]:
    """Return a figure with one panel per template, whose x-axis lists that template's transitions."""
    column_count = min(len(grammar.paths), _MAX_PANEL_COLUMNS)
    row_count = -(-len(grammar.paths) // column_count)
    figure, grid = _create_panels(row_count, column_count, width=3.4 * column_count + 1.4, height=2.9 * row_count)
    panels = []
    for axes, (template_name, symbols) in zip(grid.flat, grammar.paths.items(), strict=False):
        labels = [f"{symbols[step]} → {symbols[step + 1]}" for step in range(len(symbols) - 1)]
        axes.set_xticks(range(len(labels)), labels, rotation=40, ha="right", rotation_mode="anchor")
        axes.set(title=template_name, ylim=(-0.03, 1.03))
        panels.append(_TemplatePanel(axes, template_name, symbols))
    for unused_axes in grid.flat[len(panels) :]:
        unused_axes.set_visible(False)
    return figure, panels
