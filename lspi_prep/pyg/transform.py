"""A PyG transform that adds each node's best neighbours along meta-paths."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..errors import LspiError, optional
from ..graph import Relation, RelationKey
from ..paths.syntax import MetaPath, Step
from ..settings import DEFAULT_TOP_T, check_top_t
from ..sources.arrays import from_arrays
from ..sources.pyg import edge_lists, node_counts, node_features
from .export import edge_index
from .imports import import_pyg
from .neighbors import select, unscored_edges
from .weights import walk_counts

geometric = import_pyg()
torch = optional("torch", "pyg")


class AddTopMetaPaths(geometric.transforms.BaseTransform):  # type: ignore[name-defined]
    """A replacement for PyG's `AddMetaPaths` that adds only each node's exact best `top_t` neighbours.

    Calling it on a `HeteroData` returns a copy in which path `i` is the edge type
    `(first type, "metapath_i", last type)`, and whose `metapath_dict` records the paths. Each node of a path's last
    type receives edges from its best neighbours. A path between two different types is ranked by its transit
    probability alone. The edges are grouped by the node that receives them.

    Args:
        metapaths: The paths, each a list of `(source, relation, target)` or `(source, target)` steps.
        drop_orig_edge_types: Whether to remove the edge types that the data had before.
        keep_same_node_type: Whether those within one node type are kept even so.
        drop_unconnected_node_types: Whether to remove the node types that are left without an edge type.
        max_sample: `top_t` under the name and in the place that it has in `AddMetaPaths`.
        weighted: Whether to read the data's `edge_weight`, and to give the new edge types one that counts the walks,
            as `AddMetaPaths` does. They then also get Eq. 9's scores as `edge_score`.
        top_t: The most neighbours that a node keeps along a path, by default 100.
    """

    def __init__(
        self,
        metapaths: Sequence[Sequence[tuple[str, ...]]],
        drop_orig_edge_types: bool = False,
        keep_same_node_type: bool = False,
        drop_unconnected_node_types: bool = False,
        max_sample: int | None = None,
        weighted: bool = False,
        *,
        top_t: int | None = None,
    ) -> None:
        if isinstance(metapaths, str):
            raise LspiError(f"metapaths must be a list of lists of edge types, not {metapaths!r}.")
        if isinstance(max_sample, bool):
            raise LspiError("The fifth argument is max_sample, as in AddMetaPaths. Write weighted=True or False.")
        if max_sample is not None and top_t is not None:
            raise LspiError("max_sample is another name for top_t. Give only one of them.")
        if top_t is None:
            top_t = DEFAULT_TOP_T if max_sample is None else max_sample
        check_top_t(top_t)
        self.metapaths = metapaths
        self.drop_orig_edge_types = drop_orig_edge_types
        self.keep_same_node_type = keep_same_node_type
        self.drop_unconnected_node_types = drop_unconnected_node_types
        self.weighted = weighted
        self.top_t = top_t

    def forward(self, data: Any) -> Any:
        """A shallow copy of the `HeteroData` `data`, with an edge type per path."""
        original_types = data.edge_types
        data = copy.copy(data)
        data.metapath_dict = {}
        for number, written in enumerate(self.metapaths):
            steps = [data._to_canonical(tuple(step)) for step in written]
            _check_steps(steps, number, original_types)
            device = data[steps[0]].edge_index.device
            edge_type = (steps[0][0], f"metapath_{number}", steps[-1][-1])
            for attribute, values in _path_attributes(data, steps, self.top_t, self.weighted).items():
                data[edge_type][attribute] = values.to(device)
            data.metapath_dict[edge_type] = written
        if self.drop_orig_edge_types:
            for source, name, target in original_types:
                if source != target or not self.keep_same_node_type:
                    del data[source, name, target]
        if self.drop_unconnected_node_types:
            connected = {end for source, _, target in data.edge_types for end in (source, target)}
            for node_type in set(data.node_types) - connected:
                del data[node_type]
        return data


def _check_steps(steps: Sequence[RelationKey], number: int, edge_types: list[RelationKey]) -> None:
    """Refuse a step of path `number` that is none of the `edge_types`, or does not start where the last one ended."""
    for position, step in enumerate(steps):
        joins = position == 0 or steps[position - 1][-1] == step[0]
        if step not in edge_types or not joins:
            raise LspiError(f"The step {step} of meta-path {number} does not fit. The edge types are: {edge_types}.")


def _path_attributes(data: Any, steps: Sequence[RelationKey], top_t: int, weighted: bool) -> dict[str, Any]:
    """The (2, edges) `edge_index` of one path and, if `weighted`, its (edges,) `edge_weight` and `edge_score`."""
    first, last = steps[0][0], steps[-1][-1]
    features = node_features(data, [last]).get(last) if first == last else None
    edges = edge_lists(data, set(steps), weighted)
    graph = from_arrays(edges, target=last, counts=node_counts(data))
    # Messages arrive at the path's last type, so its nodes are the ones that choose, along the reversed path.
    path = MetaPath("", tuple(Step(*step).reversed() for step in reversed(steps)))
    if not weighted:
        return {"edge_index": unscored_edges(graph, path, features, top_t)}
    kept = select(graph, path, features, top_t)
    hops = [_reversed_hop(edges[step], graph.relation(step)) for step in reversed(steps)]
    in_double = any(edges[step][2] is not None and edges[step][2].dtype == np.float64 for step in steps)
    counts = torch.from_numpy(walk_counts(hops, kept.indptr, kept.indices))
    return {
        "edge_index": edge_index(kept.indptr, kept.indices),
        "edge_weight": counts if in_double else counts.float(),
        "edge_score": torch.from_numpy(kept.scores),
    }


def _reversed_hop(edges: tuple[Any, ...], relation: Relation) -> sp.csr_array:
    """The transposed matrix of some `edges`. Unlike their `relation`, it counts a repeated edge twice."""
    if not relation.repeats:
        return relation.transposed
    sources, targets, weights = edges
    values = np.ones(len(sources)) if weights is None else weights.astype(np.float64)
    return sp.csr_array((values, (targets, sources)), relation.transposed.shape)
