"""Top-T selection (Eq. 6-10) along a meta-path, one block of rows at a time."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from ..graph import Features
from ..kernels.cosines import DENSE, NO_FEATURES, SPARSE, TERMS, Scorer
from ..kernels.costs import Costs, estimate_costs
from ..kernels.hops import Walk
from ..kernels.lanes import LANES, aligned_zeros
from ..kernels.ranking import Kept, new_kept
from ..kernels.selection import renumber, select_block
from ..kernels.signatures import with_signatures
from ..workers import BlockMap
from .walks import start_nodes

BLOCK_ROWS = 8192
"""The most rows in a block. The search numbers a block's rows in 16 bits."""
BLOCK_EDGES = 1 << 20
"""The most neighbours that a block keeps, unless one panel of rows has more."""


def make_scorer(features: Features | None, by_transit: bool = True, typical: np.ndarray | None = None) -> Scorer:
    """Prepare features for the kernels, with each row scaled to unit length (Eq. 7). Zero rows stay zero.

    Args:
        features: A dense or sparse matrix of shape (nodes, columns), or None to score without cosines.
        by_transit: Whether the transit probability is a factor of the score.
        typical: The rows by which dense features are told from mostly zero ones. The default is all of them.

    Returns:
        The scorer. It stores dense features as sparse ones if about a tenth of their values or fewer are non-zero.
    """
    scorer = Scorer(
        kind=NO_FEATURES,
        width=0,
        values=np.empty(0, np.float32),
        indptr=np.zeros(1, np.int64),
        indices=np.empty(0, np.uint32),
        floor=0.0 if by_transit else 1.0,
        sketch=np.empty(0, np.int8),
        steps=np.empty(0, np.float32),
    )
    if features is None:
        return scorer
    if isinstance(features, np.ndarray):
        rows = np.arange(len(features)) if typical is None else typical
        sample = features[rows[:: max(len(rows) // 256, 1)]]
        if np.count_nonzero(sample) > sample.size / 10:
            return _with_dense(scorer, features)
        features = nonzero_entries(features)
    return _with_sparse(scorer, sp.csr_array(features))


def select_blocks(
    walk: Walk, scorer: Scorer, degrees: np.ndarray, top_t: int, run: BlockMap, rows: np.ndarray | None = None
) -> Iterator[Kept]:
    """Select each row's best neighbours, one block of rows at a time.

    Args:
        walk: The packed path.
        scorer: The features, from `make_scorer`.
        degrees: The exact degree of each of `rows`, from `count_degrees`.
        top_t: The most neighbours to keep for a row.
        run: Runs the blocks on threads or on a cluster.
        rows: Nodes of the path's first type, of shape (rows,). The default is all of them.

    Returns:
        The neighbours of consecutive blocks of `rows`, best first. Equal scores follow the order of the ids.
        The blocks never depend on `run`.
    """
    if rows is None:
        rows = np.arange(len(degrees))
    rows = start_nodes(walk, rows)
    if len(walk.end_rows):
        scorer = _reordered(scorer, walk.end_rows)
    if scorer.kind != NO_FEATURES:
        walk = with_signatures(walk, top_t)
    blocks = ((rows[block], degrees[block]) for block in _cut_blocks(np.minimum(degrees, top_t)))
    return run(_select, (walk, scorer, estimate_costs(walk, scorer), top_t), blocks)


def select_rows(
    walk: Walk, scorer: Scorer, degrees: np.ndarray, top_t: int, run: BlockMap, rows: np.ndarray | None = None
) -> Kept:
    """Call `select_blocks` with these arguments, and return its blocks joined in memory."""
    whole = new_kept(np.minimum(degrees, top_t), np.int32)
    start = 0
    for block in select_blocks(walk, scorer, degrees, top_t, run, rows):
        stop = start + len(block.indices)
        whole.indices[start:stop] = block.indices
        whole.scores[start:stop] = block.scores
        whole.transit[start:stop] = block.transit
        start = stop
    return whole


def _cut_blocks(counts: np.ndarray) -> Iterator[slice]:
    """Cut rows that keep `counts` neighbours each into consecutive blocks."""
    # Many blocks keep the workers evenly busy, while long ones have more rows that share a hub. So a small graph gets
    # about 8 blocks of 128 to 1,024 rows, and a large one at least 32.
    least_rows = np.clip(len(counts) // 8 + 1, 128, 1024)
    block_rows = int(np.clip(len(counts) // 32, least_rows, BLOCK_ROWS))
    ends = np.cumsum(counts)
    start = 0
    while start < len(counts):
        kept_before = ends[start] - counts[start]
        fitting = int(np.searchsorted(ends, kept_before + BLOCK_EDGES))
        stop = min(start + block_rows, max(fitting, start + LANES))
        yield slice(start, stop)
        start = stop


def _select(shared: tuple[Walk, Scorer, Costs, int], block: tuple[np.ndarray, np.ndarray]) -> Kept:
    """Select one block, in the form that a `BlockMap` calls."""
    walk, scorer, costs, top_t = shared
    rows, degrees = block
    kept, _ = select_block(walk, scorer, costs, rows, degrees, top_t)
    if len(walk.end_rows):
        renumber(kept.indices, walk.end_rows)
    return kept


def _reordered(scorer: Scorer, rows: np.ndarray) -> Scorer:
    """`scorer` with its nodes in the order of `rows`, which lists them all."""
    if scorer.kind == DENSE:
        return scorer._replace(values=_take_rows(scorer.values, rows), sketch=_take_rows(scorer.sketch, rows))
    if scorer.kind == SPARSE:
        matrix = sp.csr_array((scorer.values, scorer.indices.view(np.int32), scorer.indptr), (len(rows), scorer.width))
        matrix = matrix[rows]
        indptr, indices = matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32)
        return scorer._replace(values=matrix.data, indptr=indptr, indices=indices)
    return scorer


def _take_rows(flat: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """An aligned copy of the flattened matrix `flat`, in the order of `rows`."""
    if not flat.size:
        return flat
    taken = aligned_zeros(flat.size, flat.dtype.type)
    flat.reshape(len(rows), -1).take(rows, axis=0, out=taken.reshape(len(rows), -1), mode="clip")  # "raise" buffers
    return taken


def _with_dense(scorer: Scorer, features: np.ndarray) -> Scorer:
    """`scorer` with dense `features`, and with their sketch if a row fills a vector."""
    count, width = features.shape
    lengths = np.sqrt(np.einsum("ij,ij->i", features, features, dtype=np.float64))
    unit = aligned_zeros(count * width, np.float32).reshape(count, width)
    np.multiply(features, _inverse(lengths)[:, None], out=unit, casting="same_kind")
    scorer = scorer._replace(kind=DENSE, width=width, values=unit.ravel())
    if width < LANES:
        return scorer

    # Each column is quantised to the integers from -127 to 127, in slices that keep the temporary arrays small.
    steps = np.zeros(_round_up(width, LANES), np.float32)
    largest = np.maximum(unit.max(axis=0), -unit.min(axis=0))
    steps[:width] = np.maximum(largest / 127, 1e-20)
    sketch = aligned_zeros(count * len(steps), np.int8).reshape(count, -1)
    for start in range(0, count, 1024):
        sketch[start : start + 1024, :width] = np.rint(unit[start : start + 1024] / steps[:width])
    return scorer._replace(sketch=sketch.ravel(), steps=steps)


def nonzero_entries(features: np.ndarray) -> sp.csr_array:
    """The dense `features` as a sparse float64 matrix. SciPy's own conversion takes several times as long."""
    rows, columns = np.divmod(np.flatnonzero(features != 0), features.shape[1])
    indptr = np.searchsorted(rows, np.arange(len(features) + 1))
    return sp.csr_array((features[rows, columns].astype(np.float64), columns, indptr), features.shape)


def _with_sparse(scorer: Scorer, features: sp.csr_array) -> Scorer:
    """`scorer` with sparse `features`, whose rows are padded to a multiple of `TERMS` with zeros in a spare column."""
    count, width = features.shape
    row_sizes = np.diff(features.indptr)
    value_rows = np.repeat(np.arange(count), row_sizes)
    lengths = np.sqrt(np.bincount(value_rows, np.square(features.data, dtype=np.float64), count))
    indptr = np.concatenate([[0], np.cumsum(_round_up(row_sizes, TERMS), dtype=np.int64)])
    places = np.arange(features.nnz) + (indptr - features.indptr)[value_rows]
    values = np.zeros(indptr[-1], np.float32)
    values[places] = features.data * _inverse(lengths)[value_rows]
    indices = np.full(indptr[-1], width, np.uint32)
    indices[places] = features.indices
    return scorer._replace(kind=SPARSE, width=width + 1, values=values, indptr=indptr, indices=indices)


def _round_up(sizes: np.ndarray | int, multiple: int) -> np.ndarray | int:
    return (sizes + multiple - 1) // multiple * multiple


def _inverse(lengths: np.ndarray) -> np.ndarray:
    """One over each length, or 1 for a length of zero."""
    return 1 / np.where(lengths > 0, lengths, 1)
