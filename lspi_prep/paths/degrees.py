"""The degrees of a meta-path (Eq. 1), counted one block of rows at a time."""

import hashlib
from typing import NamedTuple

import numpy as np

from ..kernels.buckets import Buckets, hub_buckets, one_bucket, order_by_hubs
from ..kernels.degrees import PANEL, count_neighbors
from ..kernels.hops import Walk
from ..kernels.unions import count_unions
from ..reporting import Progress, silent
from ..workers import BlockMap
from .walks import start_nodes

LEAST_BUCKETED_ROWS = 32 * PANEL
"""The fewest rows that repay sorting the end nodes into buckets."""


class Degrees(NamedTuple):
    """The neighbour counts of a meta-path.

    Attributes:
        counts: The number of neighbours of each row, int64 of shape (rows,).
        fingerprint: A hash that paths with identical neighbourhoods share. Unless it was asked to identify them, so do
            other paths with the same counts.
    """

    counts: np.ndarray
    fingerprint: str


def count_degrees(
    walk: Walk,
    run: BlockMap,
    rows: np.ndarray | None = None,
    stage: str = "",
    progress: Progress = silent,
    identify: bool = False,
) -> Degrees:
    """Count each row's neighbours exactly, without storing the path's product.

    Args:
        walk: The packed path.
        run: Runs the blocks on threads or on a cluster.
        rows: Distinct nodes of the path's first type, of shape (rows,). The default is all of them.
        stage: The name under which progress is reported.
        progress: Called with the stage, the rows done and the rows in all.
        identify: Whether the fingerprint tells which nodes the neighbours are. That is slower under hubs.

    Returns:
        The degrees, in the order of `rows`.
    """
    if rows is None:
        rows = np.arange(walk.sizes[0])
    rows = start_nodes(walk, rows)
    buckets = one_bucket(walk) if identify or len(rows) < LEAST_BUCKETED_ROWS else hub_buckets(walk)
    order = order_by_hubs(walk, buckets, rows)
    # About 16 blocks keep the workers evenly busy. A block holds from 2 to 64 whole panels.
    block_rows = PANEL * int(np.clip(len(rows) // (16 * PANEL), 2, 64))
    starts = range(0, len(rows), block_rows)
    counts = np.empty(len(rows), np.int64)
    digest = hashlib.sha256()
    progress(stage, 0, len(rows))
    results = run(_count, (walk, buckets, identify), (rows[order[start : start + block_rows]] for start in starts))
    for start, (block, hashes) in zip(starts, results, strict=True):
        counts[order[start : start + block_rows]] = block
        if identify:
            digest.update(hashes)
        progress(stage, start + len(block), len(rows))
    digest.update(counts.tobytes())
    return Degrees(counts, digest.hexdigest())


def _count(shared: tuple[Walk, Buckets, bool], rows: np.ndarray) -> tuple[np.ndarray, bytes]:
    """Count one block, in the form that a `BlockMap` calls."""
    walk, buckets, identify = shared
    counts = None if identify else count_unions(walk, rows)
    if counts is not None:
        return counts, b""
    return count_neighbors(walk, rows, buckets)
