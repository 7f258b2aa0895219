"""How one node reaches others along a path: which ones, through which nodes, and with what known labels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arguments import checked_arguments
from ..artifact.reader import Artifact
from ..graph import Graph
from ..results import Rows
from ..summaries.hops import Hop
from ..summaries.timelines import Timeline, hops_of
from .syntax import MetaPath, parse_metapath


class Flow(NamedTuple):
    """The edges that a random walk may take on one hop: their (edges,) `starts` and `ends`, and their `chances`."""

    starts: np.ndarray
    ends: np.ndarray
    chances: np.ndarray


class Reach(NamedTuple):
    """Where the walks from one node end.

    Attributes:
        ends: (reached nodes,) ascending rows of the path's end type.
        chances: (reached nodes,) the probability that a random walk ends on each.
        flows: The edges taken on each hop.
    """

    ends: np.ndarray
    chances: np.ndarray
    flows: list[Flow]

    def between(self, end: int) -> list[int]:
        """The row of each inner node on the way to `end`: going back, always the one that brings it most."""
        rows: list[int] = []
        for flow in reversed(self.flows[1:]):
            arriving = np.flatnonzero(flow.ends == end)
            if not len(arriving):
                return []
            starts, places = np.unique(flow.starts[arriving], return_inverse=True)
            end = int(starts[np.argmax(np.bincount(places, flow.chances[arriving]))])
            rows.insert(0, end)
        return rows

    def gateway(self, amounts: np.ndarray) -> int:
        """The row, at the end of the first hop, through which most of the (reached nodes,) `amounts` arrive."""
        nodes = self.ends
        for flow in reversed(self.flows[1:]):
            per_chance = np.zeros(flow.ends.max() + 1)
            per_chance[nodes] = amounts / np.bincount(flow.ends, flow.chances)[nodes]
            firsts = np.flatnonzero(np.diff(flow.starts, prepend=-1))
            nodes, amounts = flow.starts[firsts], np.add.reduceat(flow.chances * per_chance[flow.ends], firsts)
        return int(nodes[np.argmax(amounts)])


class Walker:
    """Follows paths from single nodes of `graph`. A target node with a time takes only the edges that exist by then."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._hops = hops_of(graph)

    def moment_of(self, node_type: str, row: int) -> float:
        """The time as of which the node in `row` of `node_type` is predicted, or infinity if it has none."""
        nodes = self.graph.nodes[node_type]
        if nodes.time is None or node_type != self.graph.target or not self.graph.task.uses_summaries:
            return np.inf
        return float(nodes.times[row])

    def reach(self, path: MetaPath, row: int) -> Reach:
        """The walks along `path` from the node in `row`."""
        moment = self.moment_of(path.node_type, row)
        nodes, flows = np.array([row]), []
        chances: np.ndarray = np.ones(1)
        for step in path.steps:
            hop, hop_rows = self._hops.leaving(step, nodes)
            flows.append(_flow(hop, hop_rows, nodes, chances, moment))
            if len(flows[-1].ends) * 16 < hop.end_count:
                nodes, places = np.unique(flows[-1].ends, return_inverse=True)
                chances = np.bincount(places, flows[-1].chances, len(nodes))
            else:  # through a hub, counting is faster than sorting
                chances = np.bincount(flows[-1].ends, flows[-1].chances)
                nodes = np.flatnonzero(chances)
                chances = chances[nodes]
        return Reach(nodes, chances, flows)

    def names_between(self, path: MetaPath, reach: Reach, end: int) -> list[tuple[str, str]]:
        """The type and the id of each node that `Reach.between` gives for `end` on `path`, without any round trip."""
        walk = [(path.node_type, int(row)) for row in reach.flows[0].starts[:1]]
        for step, row in zip(path.steps, reach.between(end), strict=False):
            node = (step.end, row)
            walk = walk[: walk.index(node) + 1] if node in walk else [*walk, node]
        return [(node_type, self.graph.nodes[node_type].node_id(row)) for node_type, row in walk[1:]]


def _flow(hop: Hop, hop_rows: np.ndarray, nodes: np.ndarray, chances: np.ndarray, moment: float) -> Flow:
    """The edges in the `hop_rows` of `hop` that exist at `moment`. They leave `nodes`, which have these `chances`."""
    firsts = hop.indptr[hop_rows].astype(np.int64)
    degrees = hop.indptr[hop_rows + 1] - firsts
    owners = np.repeat(np.arange(len(nodes)), degrees)
    edges = np.arange(len(owners)) + np.repeat(firsts - np.cumsum(degrees) + degrees, degrees)
    if isinstance(hop, Timeline) and moment < np.inf:
        exists = hop.times[edges] <= moment
        owners, edges = owners[exists], edges[exists]
    weights = np.ones(len(edges)) if hop.weights is None else hop.weights[edges]
    shares = weights / np.bincount(owners, weights)[owners]
    return Flow(nodes[owners], hop.ends[edges], chances[owners] * shares)


class Connection(NamedTuple):
    """A `Neighbor`, with its `label` or value if that is known, and the nodes `through` which it is reached."""

    metapath: str
    rank: int
    id: Any
    transit_probability: float
    similarity: float | None
    score: float
    label: Any
    through: str


@checked_arguments
def connections(
    artifact: Artifact, node_id: str | float, metapath: str | None = None, top: int | None = None
) -> Rows[Connection]:
    """A node's neighbours, with their labels and the nodes that connect them.

    Args:
        artifact: An open artifact.
        node_id: The user's id of the node.
        metapath: As for `Artifact.neighbors`.
        top: Give only the best so many of each path.

    Returns:
        The neighbours path by path, each path's best first. A node with a time sees only labels that are known by then.
    """
    graph, found = artifact.graph, Rows[Connection]()
    walker, neighbors = Walker(graph), list(artifact.neighbors(node_id, metapath))
    if top:
        neighbors = [one for one in neighbors if one.rank <= top]
    for name in dict.fromkeys(neighbor.metapath for neighbor in neighbors):
        path = artifact.paths[name].path if name in artifact.paths else parse_metapath(graph, name)
        own = [neighbor for neighbor in neighbors if neighbor.metapath == name]
        row = int(graph.nodes[path.node_type].find([node_id], path.node_type)[0])
        reach, ends = walker.reach(path, row), graph.nodes[path.end_type].find([one.id for one in own], path.end_type)
        labels = _known_labels(graph, path.end_type, ends, walker.moment_of(path.node_type, row))
        for neighbor, end, label in zip(own, ends.tolist(), labels, strict=True):
            through = spell_nodes(walker.names_between(path, reach, end))
            found.append(Connection(*neighbor, label, through))
    return found


def spell_nodes(names: Sequence[tuple[str, str]]) -> str:
    """Nodes with these `names`, each a type and an id, as in `author ann, venue KDD`."""
    return ", ".join(f"{node_type} {node_id}" for node_type, node_id in names)


def _known_labels(graph: Graph, node_type: str, rows: np.ndarray, moment: float) -> list[Any]:
    labels = graph.task.typed_labels(graph, node_type, rows)
    if labels is None:
        return [None] * len(rows)
    in_time = graph.nodes[node_type].labels_known_from[rows] <= moment
    return [label if is_known else None for label, is_known in zip(labels, in_time, strict=True)]
