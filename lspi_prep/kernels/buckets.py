"""Sort the end nodes of a path into buckets by the hubs that hold them, so that `degrees` can count whole buckets.

A hub is one of the few longest lists of the last hop. If every row of a panel reaches some hub of a bucket, each of the
bucket's nodes is a neighbour of them all, and none needs to be visited.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from .hops import Walk

_MOST_HUBS = 12
_LEAST_MEAN_BUCKET = 64
"""The fewest end nodes for each bucket. Smaller buckets would cost more than they save."""
_LEAST_HUB_SHARE = 1 / 50
"""The least part of the end nodes that a hub holds."""


class Buckets(NamedTuple):
    """The end nodes in buckets, and their in-edges from lists that are not hubs.

    Attributes:
        hubs: The hubs, longest last, int64. Bucket `b` has the nodes in just those `hubs[k]` for which `b` has bit `k`.
        starts: Where each bucket starts among the sorted nodes, int64 of shape (2 ** hubs + 1,).
        indptr: Where each sorted node's in-edges start, int64 of shape (end nodes + 1,).
        indices: The list that each in-edge comes from, uint32.
    """

    hubs: np.ndarray
    starts: np.ndarray
    indptr: np.ndarray
    indices: np.ndarray


def one_bucket(walk: Walk) -> Buckets:
    """All end nodes of `walk` in their own order, with no hub."""
    return Buckets(np.empty(0, np.int64), np.array([0, walk.sizes[-1]]), walk.in_indptr, walk.in_indices)


def hub_buckets(walk: Walk) -> Buckets:
    """The end nodes of `walk` in the buckets of its hubs, or in one bucket if it has none."""
    end_nodes, first = int(walk.sizes[-1]), walk.first_row[-1]
    indptr = walk.indptr[first : first + walk.sizes[-2] + 1]
    lengths = np.diff(indptr)
    hubs = np.flatnonzero(lengths >= _LEAST_HUB_SHARE * end_nodes)
    count = min(len(hubs), _MOST_HUBS, (end_nodes // _LEAST_MEAN_BUCKET).bit_length() - 1)
    if count <= 0:
        return one_bucket(walk)
    hubs = hubs[np.argsort(lengths[hubs], kind="stable")[-count:]]

    buckets, other_edges = np.zeros(end_nodes, np.uint16), np.diff(walk.in_indptr)
    for bit, hub in enumerate(hubs):
        held = walk.indices[indptr[hub] : indptr[hub + 1]]
        buckets[held] |= 1 << bit
        other_edges[held] -= 1
    # In a bucket, nodes with equally many in-edges follow each other, which makes the loops over them predictable.
    order = np.lexsort((np.minimum(other_edges, 255).astype(np.uint8), buckets))
    is_other = np.ones(len(lengths), np.bool_)
    is_other[hubs] = False
    indices = walk.in_indices[is_other[walk.in_indices]].view(np.int32)
    others = sp.csr_array((np.ones(len(indices), np.bool_), indices, _offsets(other_edges)), (end_nodes, len(lengths)))
    others = others[order]
    starts = _offsets(np.bincount(buckets, minlength=1 << count))
    return Buckets(hubs, starts, others.indptr.astype(np.int64), others.indices.astype(np.uint32))


def order_by_hubs(walk: Walk, buckets: Buckets, rows: np.ndarray) -> np.ndarray:
    """The positions in `rows`, nodes of the path's first type, in an order where neighbouring rows share hubs.

    Only on a path of two hops is that another order than their own. A longer path leads most rows to most hubs.
    """
    if len(walk.first_row) != 2 or not len(buckets.hubs):
        return np.arange(len(rows))
    bits = np.zeros(walk.sizes[1], np.uint16)
    bits[buckets.hubs] = 1 << np.arange(len(buckets.hubs))
    indptr = walk.indptr[: walk.sizes[0] + 1]
    # A row's sum of bits is a difference of running sums, which stays right when those overflow.
    sums = np.zeros(indptr[-1] + 1, np.uint16)
    np.cumsum(bits[walk.indices[: indptr[-1]]], dtype=np.uint16, out=sums[1:])
    return np.argsort(sums[indptr[rows + 1]] - sums[indptr[rows]], kind="stable")


def _offsets(counts: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(counts)])
