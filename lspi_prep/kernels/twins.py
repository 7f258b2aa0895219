"""Rows with the same first hop. Without features they have the same neighbours, so only one of them is selected."""

import numpy as np

from .hops import Walk
from .jit import helper, int64, kernel, uint64
from .ranking import Kept


def find_twins(walk: Walk, rows: np.ndarray) -> np.ndarray:
    """For each of the (rows,) uint32 nodes `rows`, the first position in `rows` that has the same edges in `walk`."""
    twins = np.empty(len(rows), np.int64)
    _find_twins(walk, rows, np.full(2 << len(rows).bit_length(), -1, np.int64), twins)
    return twins


@helper
def _have_same_edges(walk: Walk, one: int, other: int) -> bool:
    start, other_start = walk.indptr[one], walk.indptr[other]
    length = walk.indptr[one + 1] - start
    if length != walk.indptr[other + 1] - other_start:
        return False
    for k in range(length):
        if walk.indices[start + k] != walk.indices[other_start + k]:
            return False
        if len(walk.weights) and walk.weights[start + k] != walk.weights[other_start + k]:
            return False
    return True


@kernel
def _find_twins(walk: Walk, rows: np.ndarray, table: np.ndarray, twins: np.ndarray) -> None:
    """Fill `twins` by way of the hash `table` of positions. Its size is a power of two, and it starts as all -1."""
    for i in range(len(rows)):
        source, digest = int64(rows[i]), int64(0)
        for edge in range(walk.indptr[source], walk.indptr[source + 1]):
            digest += int64(walk.indices[edge]) + 1
            if len(walk.weights):
                digest += int64(walk.weights[edge] * 2.0**60)
            digest = (digest ^ (digest >> 29)) * 0x5851F42D4C957F2D
        at = (digest >> 32) & (len(table) - 1)
        while table[at] >= 0 and not _have_same_edges(walk, source, int64(rows[table[at]])):
            at = (at + 1) & (len(table) - 1)
        if table[at] < 0:
            table[at] = i
        twins[i] = table[at]


@kernel
def copy_from_twins(twins: np.ndarray, kept: Kept) -> None:
    """Give each row of `kept` the indices and scores of its entry in `twins`, from `find_twins`."""
    for i in range(len(twins)):
        if twins[i] == i:
            continue
        start, twin_start = uint64(kept.indptr[i]), uint64(kept.indptr[twins[i]])
        length = uint64(kept.indptr[i + 1] - kept.indptr[i])
        for k in range(length):
            kept.indices[start + k] = kept.indices[twin_start + k]
        for k in range(length):
            kept.scores[start + k] = kept.scores[twin_start + k]
