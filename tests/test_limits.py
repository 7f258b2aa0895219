"""A source past a stated limit is refused before the work that would grow with it."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp

import lspi_prep
from lspi_prep import LspiError, limits
from lspi_prep.graph import Graph, NodeSet

BY = ("paper", "by", "author")
EDGES = {BY: ([0, 1, 1, 2], [0, 0, 1, 1])}
ENDS = {"source": {"type": "paper", "column": "paper"}, "target": {"type": "author", "column": "author"}}


def test_too_many_nodes_in_a_graph():
    with pytest.raises(LspiError, match="'paper' nodes is 200,000,001, above the limit"):
        Graph({"paper": NodeSet(limits.NODES + 1)}, (), "paper")


@pytest.mark.parametrize("keys", [None, {"id": "paper"}, {"id": "paper", "duplicates": "first"}])
def test_too_many_nodes_in_a_table(monkeypatch, keys):
    monkeypatch.setattr(limits, "NODES", 2)
    rows = {"paper": ["a", "b", "c"], "author": ["x", "x", "y"]}
    nodes = keys and {"paper": {"frame": rows, **keys}}
    with pytest.raises(LspiError, match="'paper' nodes is 3, above the limit of 2"):
        lspi_prep.from_frames(target="paper", nodes=nodes, edges=[{"frame": rows, **ENDS}])


def test_two_lists_in_one_row_that_make_too_many_edges():
    cell = "|".join(f"n{number}" for number in range(47_000))
    edges = [{"frame": {"paper": [cell], "author": [cell]}, "separator": "|", **ENDS}]
    with pytest.raises(LspiError, match="is 2,209,000,000, above the limit of 2,147,483,647"):
        lspi_prep.from_frames(target="paper", edges=edges)


def test_sparse_edge_features_that_are_too_wide():
    with pytest.raises(LspiError, match="the width of 'x' is 5,000,000,000,000, above the limit"):
        lspi_prep.from_arrays(EDGES, target="paper", edge_features={BY: sp.csr_array((4, 5 * 10**12))})


def test_too_many_classes():
    with pytest.raises(LspiError, match="classes is 1,000,000,000,000, above the limit"):
        lspi_prep.from_arrays(EDGES, target="paper", labels=np.broadcast_to(np.int8(0), (3, 10**12)))
    graph = lspi_prep.from_arrays(EDGES, target="paper", labels=[0, 1, 0])
    with pytest.raises(LspiError, match="classes is 10,001, above the limit"):
        replace(graph, task=replace(graph.task, classes=tuple(map(str, range(limits.CLASSES + 1)))))


def test_a_time_out_of_range_is_told_the_limit():
    with pytest.raises(LspiError, match=r"the limit is 1e\+30"):
        lspi_prep.from_arrays(EDGES, target="paper", times={"paper": [1, 2, 1e31]})
