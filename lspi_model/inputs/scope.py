"""Which nodes the predictions for a few rows depend on, and inputs of those nodes alone."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from lspi_prep.graph import Features


class Focus(NamedTuple):
    """Some nodes to predict for, and how far a model looks from them.

    Attributes:
        rows: Their distinct, ascending rows.
        embeds_neighbors: Whether the embeddings of their kept neighbours are needed too.
        layers: How many times an embedding gathers from kept neighbours.
    """

    rows: np.ndarray
    embeds_neighbors: bool
    layers: int


class Scope(NamedTuple):
    """The nodes that inputs are of. Each field holds ascending rows of the graph, or None for all of them.

    Attributes:
        asked: The nodes that are predicted for.
        embedded: Those, and any others whose embeddings are needed.
        nodes: Those, and all whose features or labels are gathered.
    """

    asked: np.ndarray | None = None
    embedded: np.ndarray | None = None
    nodes: np.ndarray | None = None

    def spread(self, block: Features, rows: np.ndarray | None) -> Features:
        """The (rows, width) `block` of the graph's `rows` with a row for each of the `nodes`: zeros for the others."""
        if rows is None or self.nodes is None or len(rows) == len(self.nodes):
            return block
        places, shape = np.searchsorted(self.nodes, rows), (len(self.nodes), block.shape[1])
        if isinstance(block, np.ndarray):
            spread = np.zeros(shape, block.dtype)
            spread[places] = block
            return spread
        indptr = np.zeros(len(self.nodes) + 1, block.indptr.dtype)
        indptr[places + 1] = np.diff(block.indptr)
        return sp.csr_array((block.data, block.indices, np.cumsum(indptr, out=indptr)), shape)


def gather_scope(
    focus: Focus | None, read_paths: Callable[[np.ndarray | None], dict[str, sp.csr_array]]
) -> tuple[Scope, dict[str, sp.csr_array]]:
    """Follow the kept neighbours from some nodes for as far as their predictions depend on them.

    Args:
        focus: The nodes, or None for all.
        read_paths: Gives, by view name, the (rows, graph's nodes) weights of some ascending rows, or of all for None.

    Returns:
        The scope, and by view name the (nodes, nodes) weights among its nodes. Those that never gather have no entry.
    """
    if focus is None:
        return Scope(), read_paths(None)
    gathering = embedded = focus.rows
    paths = read_paths(gathering)
    if focus.embeds_neighbors:
        gathering = embedded = _with_neighbors(gathering, paths)
        paths = read_paths(gathering)
    for _ in range(focus.layers - 1):
        gathering = _with_neighbors(gathering, paths)
        paths = read_paths(gathering)
    nodes = _with_neighbors(gathering, paths)
    scope = Scope(focus.rows, embedded, nodes)
    for name, matrix in paths.items():
        places = np.searchsorted(nodes, matrix.indices).astype(np.int32)
        renumbered = sp.csr_array((matrix.data, places, matrix.indptr), (len(gathering), len(nodes)))
        paths[name] = scope.spread(renumbered, gathering)
    return scope, paths


def _with_neighbors(rows: np.ndarray, paths: dict[str, sp.csr_array]) -> np.ndarray:
    return np.flatnonzero(np.bincount(np.concatenate([rows, *(matrix.indices for matrix in paths.values())])))
