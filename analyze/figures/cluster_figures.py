"""The figures of word sets and their clusters: the paper's Figures 4, 5, 6, 8 and 9."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure, SubFigure

from ...store.serialization import Array
from ..agreement import build_contingency_table
from ..word_sets import WordSet
from .colors import assign_cluster_colors, assign_tag_colors, find_majority_tags, match_clusters
from .panels import (
    ALGORITHM_LABELS,
    GraphNode,
    draw_heatmap,
    draw_tag_legend,
    draw_transition_graph,
    draw_transition_heatmap,
    draw_word_scatter,
)
from .rendering import FIGURE_WIDTH_INCHES, FigureResult
from .staged_tables import StagedTables

# A figure of more than MAX_GRAPH_CLUSTER_COUNT clusters omits its transition panels, which would be illegible.
MAX_GRAPH_CLUSTER_COUNT = 20
# The subnetwork figure labels each cluster with up to _LABEL_WORD_COUNT words, each truncated to _MAX_WORD_LENGTH
# characters.
_LABEL_WORD_COUNT = 3
_MAX_WORD_LENGTH = 12
_SUBNETWORK_EDGES_PER_CLUSTER = 3


def format_cluster_labels(majority_tags: list[str | None]) -> list[str]:
    """Return a label such as "C4 NOUN" for each cluster, or "C4" for a cluster without a tag.

    Args:
        majority_tags: The majority tag of each cluster, or None.
    """
    return [f"C{cluster_id} {tag or ''}".strip() for cluster_id, tag in enumerate(majority_tags)]


def draw_emergence_figure(staged_tables: StagedTables, word_sets: list[WordSet]) -> FigureResult:
    """Draw each word set's layout coloured by tag, next to that of the untrained control if there is one.

    Args:
        staged_tables: The analysis.
        word_sets: The word sets, one per row of panels.

    Returns:
        The figure and the table "points".
    """
    model_names = ["untrained", "trained"] if staged_tables.settings.control else ["trained"]
    figure = Figure(figsize=(FIGURE_WIDTH_INCHES, 2.9 * len(word_sets)))
    panel_grid = figure.subplots(len(word_sets), len(model_names), squeeze=False)
    for panels, word_set in zip(panel_grid, word_sets, strict=True):
        palette = assign_tag_colors(word_set.tags)
        word_colors = [palette[tag] for tag in word_set.tags]
        for axes, model_name in zip(panels, model_names, strict=True):
            points = staged_tables.read_table("umap", words=word_set.name, model=model_name)
            draw_word_scatter(axes, points, word_colors, f"{word_set.name}, {model_name}")
        draw_tag_legend(panels[-1], palette)
    word_table = staged_tables.read_table("words")
    all_points = staged_tables.read_table("umap").join(word_table, on=["words", "word"], maintain_order="left")
    return FigureResult(figure, {"points": all_points})


def draw_cluster_figure(staged_tables: StagedTables, word_set: WordSet, k: int) -> FigureResult:
    """Draw one cut in up to three rows: its layouts, its clusters' tags, and its transitions.

    The second row requires tags, and the third requires `k` to be at most `MAX_GRAPH_CLUSTER_COUNT`.

    Args:
        staged_tables: The analysis.
        word_set: The clustered word set.
        k: The number of clusters.

    Returns:
        The figure and one table per row: "points", "tags" and "transitions".
    """
    cluster_ids = staged_tables.read_cluster_ids(word_set, k)
    majority_tags = find_majority_tags(cluster_ids, word_set.tags)
    cluster_labels = format_cluster_labels(majority_tags)
    cluster_colors = assign_cluster_colors(majority_tags, assign_tag_colors(word_set.tags))
    tag_counts, tag_names = build_contingency_table(cluster_ids, word_set.tags)
    has_tags = bool(tag_names)
    has_transitions = k <= MAX_GRAPH_CLUSTER_COUNT

    row_heights = [2.4]
    if has_tags:
        row_heights.append(0.9 + 0.13 * min(k, 60))
    if has_transitions:
        row_heights.append(2.6 + 0.05 * k)
    figure = Figure(figsize=(FIGURE_WIDTH_INCHES, sum(row_heights)))
    rows = figure.subfigures(len(row_heights), 1, height_ratios=row_heights, squeeze=False)[:, 0]

    tables = {}
    tables["points"] = _draw_layout_row(
        rows[0], staged_tables, word_set, k, cluster_ids=cluster_ids, cluster_colors=cluster_colors, has_tags=has_tags
    )
    if has_tags:
        tables["tags"] = _draw_tag_row(rows[1], tag_counts, cluster_labels, tag_names)
    if has_transitions:
        tables["transitions"] = staged_tables.read_cut_table("transitions", word_set, k)
        _draw_transition_row(rows[-1], tables["transitions"], cluster_labels, cluster_colors, word_set.name)
    return FigureResult(figure, tables)


def _draw_layout_row(
    row: SubFigure,
    staged_tables: StagedTables,
    word_set: WordSet,
    k: int,
    *,
    cluster_ids: Array,
    cluster_colors: list[str],
    has_tags: bool,
) -> pl.DataFrame:
    """Draw the layout once per algorithm and once by tag. Return each word's coordinates, clusters and tag."""
    algorithms = staged_tables.settings.algorithms
    points = staged_tables.read_table("umap", words=word_set.name, model="trained").select("word", "x", "y")
    panel_count = len(algorithms) + int(has_tags)
    panels = row.subplots(1, panel_count, squeeze=False)[0]
    for axes, algorithm in zip(panels, algorithms, strict=False):
        matched_ids = match_clusters(cluster_ids, staged_tables.read_cluster_ids(word_set, k, algorithm))
        word_colors = [cluster_colors[cluster_id] for cluster_id in matched_ids]
        draw_word_scatter(axes, points, word_colors, f"{ALGORITHM_LABELS[algorithm]}, k = {k}")
        points = points.with_columns(pl.Series(algorithm, matched_ids))
    if has_tags:
        palette = assign_tag_colors(word_set.tags)
        draw_word_scatter(panels[-1], points, [palette[tag] for tag in word_set.tags], "Tags")
        draw_tag_legend(panels[-1], palette)
    return points.with_columns(pl.Series("pos", word_set.tags, pl.String))


def _draw_tag_row(row: SubFigure, tag_counts: Array, cluster_labels: list[str], tag_names: list[str]) -> pl.DataFrame:
    """Draw `tag_counts`, shape (clusters, tags), as counts and as row fractions. Return the counts in long format."""
    count_axes, fraction_axes = row.subplots(1, 2)
    tag_fractions = tag_counts / np.maximum(tag_counts.sum(axis=1, keepdims=True), 1)
    draw_heatmap(count_axes, tag_counts, cluster_labels, tag_names, "Words by tag")
    draw_heatmap(fraction_axes, tag_fractions, cluster_labels, tag_names, "Share of the cluster")
    records = [
        (cluster_id, tag_names[tag_index], int(count)) for (cluster_id, tag_index), count in np.ndenumerate(tag_counts)
    ]
    return pl.DataFrame(records, schema=["cluster", "pos", "words"], orient="row")


def _draw_transition_row(
    row: SubFigure, transitions: pl.DataFrame, cluster_labels: list[str], cluster_colors: list[str], word_set_name: str
) -> None:
    """Draw a graph and a heatmap of `transitions`, which has one row per pair of clusters, sorted by source."""
    k = len(cluster_labels)
    graph_axes, heatmap_axes = row.subplots(1, 2)
    nodes = {
        cluster_id: GraphNode(label.replace(" ", "\n"), cluster_colors[cluster_id])
        for cluster_id, label in enumerate(cluster_labels)
    }
    draw_transition_graph(graph_axes, transitions.filter("top"), nodes, "Three strongest transitions of each cluster")
    draw_transition_heatmap(
        heatmap_axes,
        transitions["share"].to_numpy().reshape(k, k),
        row_labels=cluster_labels,
        column_labels=cluster_labels,
        outside_fractions=transitions["outside"].to_numpy()[::k],
        word_set_name=word_set_name,
    )


def _select_label_words(word_set: WordSet, cluster_ids: Array, cluster_id: int, majority_tag: str | None) -> list[str]:
    """Return the most frequent words of a cluster that have its majority tag."""
    member_indices = np.flatnonzero(cluster_ids == cluster_id)
    words = [word_set.words[index] for index in member_indices if word_set.tags[index] == majority_tag]
    return [word[:_MAX_WORD_LENGTH] for word in words[:_LABEL_WORD_COUNT]]


def draw_subnetwork_figure(staged_tables: StagedTables, word_set: WordSet) -> FigureResult:
    """Draw the transitions among the clusters of the staged table "subnetwork" as a graph and a heatmap.

    Args:
        staged_tables: The analysis.
        word_set: The word set that the subnetwork belongs to.

    Returns:
        The figure and the tables "transitions" and "words".
    """
    transitions = staged_tables.read_table("subnetwork")
    k = transitions["k"][0]
    subnetwork_ids = transitions["source"].unique(maintain_order=True).to_list()
    node_count = len(subnetwork_ids)
    cluster_table = staged_tables.read_cut_table("clusters", word_set, k)
    cluster_ids = cluster_table["cluster"].to_numpy()
    majority_tags = find_majority_tags(cluster_ids, word_set.tags)
    subnetwork_tags = [majority_tags[cluster_id] for cluster_id in subnetwork_ids]
    colors = assign_cluster_colors(subnetwork_tags, assign_tag_colors(word_set.tags))

    nodes = {}
    row_labels = []
    column_labels = []
    for cluster_id, color in zip(subnetwork_ids, colors, strict=True):
        label_words = _select_label_words(word_set, cluster_ids, cluster_id, majority_tags[cluster_id])
        nodes[cluster_id] = GraphNode(f"C{cluster_id}\n{label_words[0]}", color)
        row_labels.append(f"C{cluster_id}: {', '.join(label_words)}")
        column_labels.append(f"C{cluster_id}")

    figure = Figure(figsize=(FIGURE_WIDTH_INCHES, 3.3))
    graph_axes, heatmap_axes = figure.subplots(1, 2)
    rank_within_source = pl.col("share").rank("ordinal", descending=True).over("source")
    strongest_transitions = transitions.filter(rank_within_source <= _SUBNETWORK_EDGES_PER_CLUSTER)
    draw_transition_graph(graph_axes, strongest_transitions, nodes, f"Subnetwork at k = {k}")

    # The columns `max_external` and `outside` have the same value in all `node_count` rows of a source cluster, so
    # slicing with the step `node_count` gives one value per source.
    internal_fractions = transitions["share"].to_numpy().reshape(node_count, node_count)
    max_external_fractions = transitions["max_external"].to_numpy()[::node_count]
    draw_transition_heatmap(
        heatmap_axes,
        np.column_stack([internal_fractions, max_external_fractions]),
        row_labels=row_labels,
        column_labels=[*column_labels, "Max external"],
        outside_fractions=transitions["outside"].to_numpy()[::node_count],
        word_set_name=word_set.name,
    )
    heatmap_axes.axvline(node_count - 0.5, color="black", lw=0.8)
    member_table = cluster_table.filter(pl.col("cluster").is_in(subnetwork_ids))
    return FigureResult(figure, {"transitions": transitions, "words": member_table})
