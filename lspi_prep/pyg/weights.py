"""The weights that PyG's `AddMetaPaths` gives, for the kept pairs alone."""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import matmul

import numpy as np
import scipy.sparse as sp

from ..kernels.pairs import Rows, add_pair_products
from .sparse_paths import count_walks, is_sparse, walks_from

BLOCK_ENTRIES = 1 << 24
"""About the most entries of partial products that are held at a time."""


def walk_counts(hops: Sequence[sp.csr_array], indptr: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Count the walks between some pairs of nodes, each walk with the product of its edges' weights.

    A path with many more walks than pairs is cut at its smallest type. The walks from there to both ends are multiplied
    out, a block of that type's nodes at a time, so the path's whole product is never stored.

    Args:
        hops: The (start nodes, end nodes) weights of each hop.
        indptr: For each node of the first type, where its pairs start in `indices`.
        indices: (pairs,) nodes of the last type.

    Returns:
        The (pairs,) float64 counts.
    """
    hops = [hop.astype(np.float64, copy=False) for hop in hops]
    if is_sparse(hops, walks_from(hops), len(indices)):
        return count_walks(hops, indptr, indices)
    if len(hops) == 1:
        hops.append(sp.eye_array(hops[0].shape[1], format="csr"))
    cut = min(range(1, len(hops)), key=lambda hop: (hops[hop].shape[0], abs(2 * hop - len(hops))))
    to_start, to_end = [hop.T.tocsr() for hop in reversed(hops[:cut])], hops[cut:]
    start_sizes, end_sizes = _row_sizes(to_start), _row_sizes(to_end)
    pairs = sp.csr_array((np.arange(len(indices)), indices, indptr), (hops[0].shape[0], hops[-1].shape[1]))
    if start_sizes.sum() < end_sizes.sum():  # The kernel reads a left row once, and a right row once for each pair.
        to_start, to_end, pairs = to_end, to_start, pairs.T.tocsr()
    totals = np.zeros(len(indices))
    for block in _blocks(start_sizes + end_sizes):
        left, right = (reduce(matmul, side[1:], side[0][block]).T.tocsr() for side in (to_start, to_end))
        add_pair_products(_rows(left), _rows(right), _rows(pairs), np.zeros(left.shape[1]), totals)
    return totals


def _row_sizes(hops: Sequence[sp.csr_array]) -> np.ndarray:
    """An upper bound on the entries in each row of the product of `hops`."""
    end_nodes = hops[-1].shape[1]
    sizes = np.ones(end_nodes)
    for hop in reversed(hops):
        sizes = np.minimum(hop.sign() @ sizes, end_nodes)
    return sizes


def _blocks(sizes: np.ndarray) -> Iterator[slice]:
    """Cut rows of these `sizes` into consecutive blocks."""
    numbers = np.cumsum(sizes) // BLOCK_ENTRIES
    starts = [0, *(np.flatnonzero(np.diff(numbers)) + 1)]
    return map(slice, starts, [*starts[1:], len(sizes)], strict=True)


def _rows(matrix: sp.csr_array) -> Rows:
    return matrix.indptr.astype(np.int64, copy=False), matrix.indices.astype(np.int32, copy=False), matrix.data
