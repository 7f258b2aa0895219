"""Cosines (Eq. 7) of a chunk of candidates with one row, or with a panel of `LANES` rows.

Both forms add a cosine's terms in float32 and in column order, so they give the same bits.
"""

from typing import Any, NamedTuple

import numpy as np

from .jit import helper, uint64
from .lanes import HALF, LANES, aligned_zeros, fma, half_zeros, load, load_transposed, prefetch, store, zeros

EPSILON = 1e-8
"""Added to every cosine, so that the transit probability still ranks candidates whose cosine is zero."""
NO_FEATURES, DENSE, SPARSE = range(3)
CHUNK = 64
"""The most candidates that are scored together, so that their memory fetches overlap. Each has one bit of a mask."""
TERMS = 8
"""Sparse rows are padded to a multiple of this with zeros in a spare column, which makes their loops predictable."""
_LINE = 16
"""Float32 values in a cache line."""


class Scorer(NamedTuple):
    """What a score, `max(transit, floor) * (cosine + EPSILON)`, needs besides the walk.

    With features, a path must end on the type that it starts from. Without them, the second factor is left out, and the
    path may end on any type.

    Attributes:
        kind: `NO_FEATURES`, `DENSE` or `SPARSE`.
        width: The number of columns, with the spare column of sparse features.
        values: The feature rows at unit length, float32. Dense rows lie end to end; sparse ones are CSR data.
        indptr: Where each sparse row starts, int64 of shape (nodes + 1,).
        indices: The column of each sparse value, uint32.
        floor: 0, or 1 to take the transit probability out of the score.
        sketch: Wide dense features quantised to int8, nodes * len(steps) of them, and otherwise empty. A value is its
            sketch times its column's step, to within half a step. It bounds a cosine from a quarter of the memory.
        steps: Each column's step, float32, padded with zeros to a multiple of `LANES`. It is empty without a sketch.
    """

    kind: int
    width: int
    values: np.ndarray
    indptr: np.ndarray
    indices: np.ndarray
    floor: float
    sketch: np.ndarray
    steps: np.ndarray


class Chunk(NamedTuple):
    """The candidates that are being scored, and the one row or `LANES` rows that they are scored against.

    Attributes:
        nodes: The candidates, uint32.
        transit: Their transit probabilities, float64, flat from shape (CHUNK, rows).
        cosines: Their cosines, float32, flat from shape (CHUNK, rows).
        query: The rows' own features, float32, flat from shape (columns, rows).
    """

    nodes: np.ndarray
    transit: np.ndarray
    cosines: np.ndarray
    query: np.ndarray


def new_chunk(rows: int, columns: int) -> Chunk:
    """Allocate a chunk that is scored against `rows` rows with `columns` feature columns."""
    return Chunk(
        # `_eight_dots` looks at 16 candidates whatever the chunk's size, so unused entries must be valid nodes too.
        nodes=np.zeros(CHUNK + 16, np.uint32),
        transit=aligned_zeros(CHUNK * rows, np.float64),
        cosines=aligned_zeros(CHUNK * rows, np.float32),
        query=aligned_zeros(columns * rows, np.float32),
    )


@helper
def _eight_dots(scorer: Scorer, chunk: Chunk, first: int) -> tuple[Any, ...]:
    """The products of eight dense candidates, from `first` on, with a panel's query, a vector each.

    Eight independent sums hide the latency of each, while the next eight candidates are fetched.
    """
    nodes, values, width = chunk.nodes[first:], scorer.values, scorer.width
    a, b = values[nodes[0] * width :], values[nodes[1] * width :]
    c, d = values[nodes[2] * width :], values[nodes[3] * width :]
    e, f = values[nodes[4] * width :], values[nodes[5] * width :]
    g, h = values[nodes[6] * width :], values[nodes[7] * width :]
    sa = sb = sc = sd = se = sf = sg = sh = zeros(chunk.query)
    for start in range(0, width, _LINE):
        for ahead in range(8, 16):
            prefetch(values, nodes[ahead] * width + start)
        for k in range(uint64(start), uint64(min(start + _LINE, width))):
            q = load(chunk.query, k * uint64(LANES))
            sa, sb, sc, sd = fma(a[k], q, sa), fma(b[k], q, sb), fma(c[k], q, sc), fma(d[k], q, sd)
            se, sf, sg, sh = fma(e[k], q, se), fma(f[k], q, sf), fma(g[k], q, sg), fma(h[k], q, sh)
    return sa, sb, sc, sd, se, sf, sg, sh


@helper
def _row_dots(scorer: Scorer, chunk: Chunk, first: int, size: int) -> None:
    """Write the products of one row's query with `HALF` dense candidates from `first` on, a candidate in each lane.

    Meanwhile the next `HALF` of the `size` candidates are fetched.
    """
    nodes, values, width, query = chunk.nodes[first:], scorer.values, scorer.width, chunk.query
    total, whole = half_zeros(), width - width % 4
    for start in range(0, whole, _LINE):
        for ahead in range(uint64(HALF), uint64(max(min(size - first, 2 * HALF), 0))):
            prefetch(values, nodes[ahead] * width + start)
        for k in range(start, min(start + _LINE, whole), 4):
            a, b, c, d = load_transposed(values, nodes, width, k)
            four = query[k:]
            total = fma(d, four[3], fma(c, four[2], fma(b, four[1], fma(a, four[0], total))))
    store(chunk.cosines, first, total)
    for k in range(whole, width):
        for i in range(HALF):
            chunk.cosines[first + i] = fma(values[nodes[i] * width + k], query[k], chunk.cosines[first + i])


@helper
def set_row_query(scorer: Scorer, query: np.ndarray, source: int) -> None:
    """Write the features of node `source` to `query`, of shape (width,), which must be clear."""
    if scorer.kind == DENSE:
        row = scorer.values[source * scorer.width :]
        for k in range(uint64(scorer.width)):
            query[k] = row[k]
    elif scorer.kind == SPARSE:
        for at in range(scorer.indptr[source], scorer.indptr[source + 1]):
            query[scorer.indices[at]] = scorer.values[at]


@helper
def clear_row_query(scorer: Scorer, query: np.ndarray, source: int) -> None:
    """Remove the sparse features of node `source` from `query`. Dense ones are simply overwritten by the next row."""
    if scorer.kind == SPARSE:
        for at in range(scorer.indptr[source], scorer.indptr[source + 1]):
            query[scorer.indices[at]] = 0.0


@helper
def fetch_first_rows(scorer: Scorer, nodes: np.ndarray) -> None:
    """Start fetching the dense features that `row_cosines` reads first, if it is to score `nodes`."""
    if scorer.kind == DENSE:
        for node in nodes[:HALF]:
            for column in range(0, min(scorer.width, 8 * _LINE), _LINE):
                prefetch(scorer.values, node * scorer.width + column)


@helper
def row_cosines(scorer: Scorer, chunk: Chunk, size: int, known: int) -> None:
    """Fill `chunk.cosines` for the first `size` candidates and one row. Of its `known` nodes, the next are fetched."""
    nodes, values = chunk.nodes, scorer.values
    if scorer.kind == DENSE:
        for i in range(0, size, HALF):
            _row_dots(scorer, chunk, i, known)
    elif scorer.kind == SPARSE:
        for i in range(size):
            prefetch(values, scorer.indptr[nodes[i]])
            prefetch(scorer.indices, scorer.indptr[nodes[i]])
        for i in range(size):
            total = np.float32(0)
            at, end = uint64(scorer.indptr[nodes[i]]), uint64(scorer.indptr[nodes[i] + 1])
            while at < end:
                for _ in range(TERMS):
                    total = fma(values[at], chunk.query[scorer.indices[at]], total)
                    at += uint64(1)
            chunk.cosines[i] = total


@helper
def set_panel_query(scorer: Scorer, query: np.ndarray, column_slots: np.ndarray, sources: np.ndarray) -> None:
    """Write the features of up to `LANES` nodes, `sources`, to `query`: a vector per column and a lane per node.

    Of sparse features, only the columns that the panel uses get a vector. `column_slots`, of shape (width,), must be
    zero, and receives the number of each such column's vector. Vector 0 stays zero, and serves all other columns.
    """
    used = 0
    for lane in range(len(sources)):
        source = sources[lane]
        if scorer.kind == DENSE:
            for k in range(scorer.width):
                query[k * LANES + lane] = scorer.values[source * scorer.width + k]
        elif scorer.kind == SPARSE:
            for at in range(scorer.indptr[source], scorer.indptr[source + 1]):
                column = scorer.indices[at]
                if column_slots[column] == 0:
                    used += 1
                    column_slots[column] = used
                    store(query, used * LANES, 0)
                query[column_slots[column] * LANES + lane] = scorer.values[at]


@helper
def clear_panel_query(scorer: Scorer, column_slots: np.ndarray, sources: np.ndarray) -> None:
    """Zero the `column_slots` that `set_panel_query` set for `sources`."""
    if scorer.kind == SPARSE:
        for lane in range(len(sources)):
            for at in range(scorer.indptr[sources[lane]], scorer.indptr[sources[lane] + 1]):
                column_slots[scorer.indices[at]] = 0


@helper
def panel_cosines(scorer: Scorer, chunk: Chunk, size: int, column_slots: np.ndarray) -> None:
    """Fill `chunk.cosines` for the first `size` candidates and a panel, whose query set `column_slots`."""
    nodes, query = chunk.nodes, chunk.query
    if scorer.kind == DENSE:
        for i in range(0, size, 8):
            for j, total in enumerate(_eight_dots(scorer, chunk, i)):
                store(chunk.cosines, (i + j) * LANES, total)
    elif scorer.kind == SPARSE:
        for i in range(size):
            total = zeros(query)
            at, end = uint64(scorer.indptr[nodes[i]]), uint64(scorer.indptr[nodes[i] + 1])
            while at < end:
                for _ in range(TERMS):
                    total = fma(scorer.values[at], load(query, column_slots[scorer.indices[at]] * LANES), total)
                    at += uint64(1)
            store(chunk.cosines, i * LANES, total)
