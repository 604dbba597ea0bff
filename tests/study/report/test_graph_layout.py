"""The layout of the transition graph."""

import networkx as nx
import numpy as np
import pytest

from srlex.study.report.graph_layout import compute_graph_layout


@pytest.mark.parametrize("node_count", [2, 3, 12])
def test_graph_layout_matches_networkx(node_count):
    sources = np.repeat(np.arange(node_count), 3)
    targets = np.random.default_rng(0).integers(node_count, size=len(sources))
    graph = nx.empty_graph(node_count)
    graph.add_edges_from(zip(sources, targets, strict=True))
    positions = np.array(list(nx.spring_layout(graph, seed=0).values()))
    expected_coordinates = positions.argsort(axis=0).argsort(axis=0).T / (node_count - 1)
    np.testing.assert_allclose(compute_graph_layout(node_count, sources, targets), expected_coordinates, atol=1e-4)


def test_graph_layout_of_one_node_is_origin():
    no_nodes = np.zeros(0, int)
    assert compute_graph_layout(1, no_nodes, no_nodes).tolist() == [[0], [0]]
