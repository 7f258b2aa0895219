"""Pack a product of sparse matrices for the kernels, and choose how to compute it."""

from collections.abc import Sequence
from enum import Enum, auto
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from ..kernels.chains import Chain, Hop
from ..kernels.lanes import LANES
from ..kernels.targets import Pattern

_CHAIN_STEP = 4
"""Chains are padded to a multiple of this many hops."""

# Rough nanoseconds for each unit of work, fitted to the benchmarks.
_ROW_EDGE = 1.2
_OFFERED_EDGE = 1.5
_OFFERED_ROW = 4.0
_TRANSPOSED_EDGE = 8.0


class Method(Enum):
    """The methods of `lspi_prep.kernels.targets`."""

    ROWS = auto()
    SOURCE_PANELS = auto()
    TARGET_PANELS = auto()


def pack_hops(matrices: Sequence[sp.csr_array], normalise: bool) -> list[Hop]:
    """The `matrices` of a product as hops, whose rows sum to 1 if `normalise` is set. Weights become float32."""
    for before, after in pairwise(matrices):
        if before.shape[1] != after.shape[0]:
            raise ValueError(f"A hop of shape {after.shape} cannot follow one of shape {before.shape}.")
    return [_pack_hop(matrix, normalise) for matrix in matrices]


def chain_of(hops: Sequence[Hop], end_nodes: int) -> Chain:
    """The chain of these `hops`, the last of which leads to `end_nodes` nodes."""
    padding = [hops[-1]] * (-len(hops) % _CHAIN_STEP)
    inner_nodes = max([LANES, *(len(hop.scales) for hop in hops[1:])])
    return Chain((*hops, *padding), len(hops), inner_nodes, end_nodes)


def reversed_chain(hops: Sequence[Hop], end_nodes: int) -> Chain:
    """The transpose of the product of `hops`, which lead to `end_nodes` nodes, without the first hop's scales."""
    backwards, scales = [], np.ones(end_nodes)
    for hop in reversed(hops):
        transposed = matrix_of(hop, len(scales)).T.tocsr()
        backwards.append(Hop(*pattern_of(transposed), transposed.data, scales))
        scales = hop.scales
    return chain_of(backwards, len(scales))


def slice_hop(hop: Hop, rows: slice) -> Hop:
    """The consecutive `rows` of `hop`."""
    indptr = hop.indptr[rows.start : rows.stop + 1]
    edges = slice(indptr[0], indptr[-1])
    return Hop(indptr - indptr[0], hop.indices[edges], hop.weights[edges], hop.scales[rows])


def matrix_of(hop: Hop, columns: int) -> sp.csr_array:
    """The weights of `hop`, without its scales, as a matrix with this many `columns`."""
    index_type = sp.get_index_dtype(maxval=len(hop.indices))
    arrays = hop.weights, hop.indices.view(np.int32), hop.indptr.astype(index_type)
    return sp.csr_array(arrays, (len(hop.scales), columns))


def pattern_of(matrix: sp.csr_array) -> Pattern:
    """The stored entries of `matrix`."""
    return Pattern(plain(matrix.indptr, np.int64), plain(matrix.indices, np.int32).view(np.uint32))


def plain(values: np.ndarray, dtype: type) -> np.ndarray:
    """`values` as a contiguous and writable array of `dtype`, since Numba compiles again for any other kind."""
    return np.require(values, dtype, ["C", "W"])


def method_costs(hops: Sequence[Hop], end_nodes: int, target_blocks: int) -> dict[Method, float]:
    """Estimate the nanoseconds of each method that can pay. The estimates never change a result.

    Args:
        hops: The product, whose first hop has the rows to compute.
        end_nodes: The number of its columns.
        target_blocks: The number of blocks of rows, each of which would walk back from every target.

    Returns:
        The cost of each method.
    """
    rows = len(hops[0].scales)
    by_rows = by_panels = 0.0
    # The chance that each node is reached by one row, and by one panel, as if all edges were independent.
    by_row, by_panel = np.full(rows, 1 / max(rows, 1)), np.full(rows, min(LANES / max(rows, 1), 1))
    for hop, following in zip(hops, [*hops[1:], None], strict=True):
        lengths, nodes = np.diff(hop.indptr), end_nodes if following is None else len(following.scales)
        by_rows += rows * (by_row * lengths).sum() * _ROW_EDGE
        by_panels += -(-rows // LANES) * (by_panel * lengths).sum() * _panel_edge(nodes)
        if following is not None:
            by_row, by_panel = _reach(hop, nodes, by_row, by_panel)
    costs = {Method.ROWS: by_rows, Method.SOURCE_PANELS: by_panels}
    if len(hops) > 1:
        panels = -(-end_nodes // LANES)
        walked_back = float(len(hops[-1].indices))
        share = min(walked_back / max(panels * len(hops[-1].scales), 1), 1)  # Of the nodes, those that a panel reaches.
        for hop in reversed(hops[1:-1]):
            walked_back += panels * share * len(hop.indices)
            share = min(share * len(hop.indices) / max(len(hop.scales), 1), 1)
        offered = panels * (len(hops[0].indices) * _OFFERED_EDGE + rows * _OFFERED_ROW)
        transposed = sum(len(hop.indices) for hop in hops[1:]) * _TRANSPOSED_EDGE
        costs[Method.TARGET_PANELS] = (
            offered + transposed + target_blocks * walked_back * _panel_edge(len(hops[1].scales))
        )
    return costs


def _panel_edge(nodes: int) -> float:
    """The nanoseconds for a panel to follow one edge into a type of this many `nodes`, which fill the caches."""
    return float(np.interp(nodes, [2000, 10_000, 100_000], [2.5, 6, 12]))


def _reach(hop: Hop, nodes: int, *chances: np.ndarray) -> list[np.ndarray]:
    """For each of the `chances` to be at the rows of `hop`, the chance to reach each of its `nodes` columns."""
    matrix = matrix_of(hop, nodes)
    edges = sp.csr_array((np.ones_like(hop.weights), matrix.indices, matrix.indptr), matrix.shape).T
    return [-np.expm1(-(edges @ chance.astype(np.float32))) for chance in chances]


def _pack_hop(matrix: sp.csr_array, normalise: bool) -> Hop:
    matrix = sp.csr_array(matrix)
    pattern, weights = pattern_of(matrix), plain(matrix.data, np.float32)
    scales = np.ones(matrix.shape[0])
    if normalise:
        filled = np.flatnonzero(np.diff(pattern.indptr))
        totals = np.add.reduceat(weights, pattern.indptr[filled], dtype=np.float64)
        scales[filled] = 1 / np.where(totals != 0, totals, 1)
    return Hop(pattern.indptr, pattern.indices, weights, scales)
