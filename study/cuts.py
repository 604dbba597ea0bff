"""Selection of one cut of a consensus dendrogram, and the transition graph of its clusters."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import polars as pl

from ..analyze.summary import get_analyze_summary
from ..store.errors import InputError
from ..store.manifests import require_manifest
from ..store.run import Run

if TYPE_CHECKING:
    import networkx as nx

# The columns of the analysis tables that identify a cut.
CUT_COLUMNS = ("words", "algorithm", "gamma", "k")
# The number of member words in a node's label.
LABEL_WORD_COUNT = 3


def select_cut(
    run: Run, *, word_set: str | None, algorithm: str | None, gamma: float | None, k: int | None
) -> dict[str, Any]:
    """Return the value of each of `CUT_COLUMNS` for the requested cut.

    Args:
        run: An analysed run.
        word_set: The name of the word set, or None for the first.
        algorithm: The clustering algorithm, or None for the first.
        gamma: The discount factor, or None for the first.
        k: The number of clusters, or None for the word set's k in the manifest summary.

    Raises:
        InputError: If the analysis has no such cut.
    """
    word_sets = get_analyze_summary(require_manifest(run.directory, "analyze"))["word_sets"]
    word_set = word_set or next(iter(word_sets))
    gamma = run.gammas[run.get_gamma_index(gamma)]
    if k is None and word_set in word_sets:
        k = word_sets[word_set]["k"]
    cuts = run.table("metrics").select(CUT_COLUMNS)
    for column, requested_value in zip(CUT_COLUMNS, (word_set, algorithm, gamma, k), strict=True):
        available_values = cuts[column].unique(maintain_order=True).to_list()
        selected_value = available_values[0] if requested_value is None else requested_value
        if selected_value not in available_values:
            choices = ", ".join(map(str, available_values))
            raise InputError(f"The analysis has no result for {column}={selected_value}. Choose from {choices}.")
        cuts = cuts.filter(pl.col(column) == selected_value)
    return cuts.row(0, named=True)


def build_transition_graph(
    clusters: pl.DataFrame, composition: pl.DataFrame, transitions: pl.DataFrame, *, all_edges: bool = False
) -> nx.DiGraph:
    """Build a directed graph with a node for each cluster of one cut, and an edge for each transition.

    Args:
        clusters: The cut's rows of the `clusters` table.
        composition: The cut's rows of the `composition` table.
        transitions: The cut's rows of the `transitions` table.
        all_edges: Include every transition with a positive mass, instead of only those marked `top`.
    """
    import networkx as nx

    graph = nx.DiGraph()
    words_by_cluster = dict(clusters.group_by("cluster").agg("word").iter_rows())
    for cluster, size, tag, purity in composition.select("cluster", "size", "pos", "purity").iter_rows():
        words = words_by_cluster[cluster]
        label = " ".join(words[:LABEL_WORD_COUNT])
        tag_attributes = {} if tag is None else {"pos": tag, "purity": purity}
        graph.add_node(cluster, label=label, words=" ".join(words), members=size, **tag_attributes)
    edges = transitions.filter(pl.col("top") | all_edges, pl.col("mass") > 0)
    for source, target, fraction, mass in edges.select("source", "target", "share", "mass").iter_rows():
        graph.add_edge(source, target, weight=fraction, mass=mass)
    return graph
