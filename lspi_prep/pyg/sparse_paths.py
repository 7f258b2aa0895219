"""Follow every walk of a path that has few of them, which is then cheaper than ranking or than pair by pair."""

from collections.abc import Sequence
from functools import reduce
from operator import matmul

import numpy as np
import scipy.sparse as sp

from ..kernels.jit import kernel, uint64
from ..kernels.pairs import Rows

WALKS_PER_ENTRY = 8
"""A path is sparse if it has at most so many walks for each of its hops' edges and each pair that is kept."""


def is_sparse(hops: Sequence[sp.csr_array], walks: np.ndarray, pairs: int) -> bool:
    """Whether it pays to follow all `walks`, as `walks_from` counts them along `hops`, to keep so many `pairs`."""
    return bool(walks.sum() <= WALKS_PER_ENTRY * (pairs + sum(hop.nnz for hop in hops)))


def walks_from(hops: Sequence[sp.csr_array]) -> np.ndarray:
    """For each row of the first of `hops`, the walks from it over two or more of them, as (rows,) float64.

    This is the work of multiplying the hops from the left. Of a single hop, it is each row's edges.
    """
    walks = np.diff(hops[-1].indptr).astype(np.float64)
    for number in reversed(range(len(hops) - 1)):
        hop = hops[number]
        walks = sp.csr_array((np.ones(hop.nnz), hop.indices, hop.indptr), hop.shape) @ walks
        if number:
            walks += np.diff(hop.indptr)
    return walks


def list_neighbors(hops: Sequence[sp.csr_array], top: int, ends: np.ndarray) -> np.ndarray:
    """Count each row's neighbours, and list them where there are at most `top`.

    Args:
        hops: The (start nodes, end nodes) positive weights of each hop.
        top: How many neighbours a row keeps.
        ends: Receives the rows' neighbours, one row after another, as int64. A row with more than `top` has so many
            places, which are left to be filled. It needs room for all that are kept.

    Returns:
        The (rows,) int64 degrees.
    """
    left, right = _two_factors(hops)
    degrees, end_nodes = np.empty(left.shape[0], np.int64), right.shape[1]
    marks, found = np.full(end_nodes, -1, np.int32), np.empty(end_nodes + 1, np.uint32)
    _list_rows(_pattern(left), _pattern(right), top, marks, found, degrees, ends)
    return degrees


def count_walks(hops: Sequence[sp.csr_array], indptr: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """The (pairs,) entries of the product of the float64 `hops` at the CSR pattern `indptr` and `indices`."""
    left, right = _two_factors(hops)
    totals = np.empty(len(indices))
    pairs = indptr.astype(np.int64, copy=False), indices.astype(np.int32, copy=False).view(np.uint32)
    _count_rows((*_pattern(left), left.data), (*_pattern(right), right.data), pairs, np.zeros(right.shape[1]), totals)
    return totals


def _two_factors(hops: Sequence[sp.csr_array]) -> tuple[sp.csr_array, sp.csr_array]:
    """The product of all `hops` but the last, and the last."""
    if len(hops) == 1:
        return sp.eye_array(hops[0].shape[0], format="csr"), hops[0]
    return reduce(matmul, hops[:-1]), hops[-1]


def _pattern(matrix: sp.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """The row offsets and the columns of `matrix`. They are unsigned, which saves Numba's check for negative ones."""
    return matrix.indptr.astype(np.uint64), matrix.indices.astype(np.int32, copy=False).view(np.uint32)


@kernel
def _list_rows(
    left: tuple[np.ndarray, np.ndarray],
    right: tuple[np.ndarray, np.ndarray],
    top: int,
    marks: np.ndarray,
    found: np.ndarray,
    degrees: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Do the work of `list_neighbors`. `marks` holds the last row that reached each end node, and `found` its nodes."""
    left_indptr, middles = left
    right_indptr, nodes = right
    start = 0
    for row in range(len(degrees)):
        count = uint64(0)
        for edge in range(left_indptr[row], left_indptr[row + 1]):
            middle = middles[edge]
            for onward in range(right_indptr[middle], right_indptr[middle + uint64(1)]):
                node = nodes[onward]
                found[count] = node
                count += uint64(marks[node] != row)  # Arithmetic on this avoids an unpredictable branch.
                marks[node] = row
        degrees[row] = count
        if degrees[row] <= top:
            own = ends[start:]
            for place in range(count):
                own[place] = found[place]
        start += min(degrees[row], top)


@kernel
def _count_rows(
    left: Rows, right: Rows, pairs: tuple[np.ndarray, np.ndarray], sums: np.ndarray, totals: np.ndarray
) -> None:
    """Write the entries of the product of `left` and `right` at `pairs` to `totals`. `sums` is one row of scratch."""
    left_indptr, middles, left_values = left
    right_indptr, nodes, right_values = right
    pair_indptr, partners = pairs
    for row in range(len(pair_indptr) - 1):
        first, last = uint64(pair_indptr[row]), uint64(pair_indptr[row + 1])
        for pair in range(first, last):  # Only these sums are read, so the others may hold anything.
            sums[partners[pair]] = 0.0
        for edge in range(left_indptr[row], left_indptr[row + 1]):
            middle, weight = middles[edge], left_values[edge]
            for onward in range(right_indptr[middle], right_indptr[middle + uint64(1)]):
                sums[nodes[onward]] += weight * right_values[onward]
        for pair in range(first, last):
            totals[pair] = sums[partners[pair]]
