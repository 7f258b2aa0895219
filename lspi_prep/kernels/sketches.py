"""Bound the cosines of wide dense features from both sides, by their one-byte sketch.

The upper bound rules candidates out. The lower bound gives a row a threshold before any real feature vector is
fetched, so few more than the kept neighbours are ever scored exactly.
"""

from typing import NamedTuple

import numpy as np

from .cosines import EPSILON, Scorer
from .jit import helper, int64, uint64
from .lanes import LANES, above, add_ints, float_bits, load, lowest_bit, multiply_bytes, prefetch, store
from .ranking import make_key

BINS = 512
"""The bins of a tally of scores. The first has the highest scores, and the last has all that are too low to matter."""
_BIN_BITS = 18
"""The low bits of a float32 that do not change its bin. That leaves 32 bins for each factor of two."""
_LINE = 64
"""Bytes in a cache line."""
_BYTES_AHEAD = 12288
"""How much of the sketch is being fetched at any time. Fetches from memory are slow unless very many overlap."""


class Query(NamedTuple):
    """A row as the sketch sees it. A cosine is `unit` times a sketch's product with `values`, to within `error`.

    Attributes:
        values: The row's features times the sketch's steps, in multiples of `unit`, int16.
        unit: The cosine that a product of 1 stands for.
        error: The most by which that estimate is off.
        ceiling: The bits of a float32 that no score of the row exceeds. The tally's bins start there.
    """

    values: np.ndarray
    unit: float
    error: float
    ceiling: int


@helper
def new_query(scorer: Scorer, values: np.ndarray, source: int, most_transit: float) -> Query:
    """The query of node `source`, whose transit probabilities are at most `most_transit`. It overwrites `values`."""
    columns = len(scorer.steps)
    row, steps = scorer.values[source * scorer.width :], scorer.steps
    total, largest = 0.0, 0.0
    for k in range(uint64(scorer.width)):
        size = abs(np.float64(row[k]) * steps[k])
        total += size
        largest = max(largest, size)
    # Each value must fit in 16 bits, and a product with any sketch in 32.
    unit = max(largest / 32000, total / 2**23, 1e-100)
    for k in range(uint64(scorer.width)):
        values[k] = np.int16(np.float64(row[k]) * steps[k] * (1 / unit))
    # A sketch is off by at most half a step, and a value by one unit. The last term covers float32 rounding.
    error = 0.501 * total + 127 * columns * unit + 3e-7 * (columns + 8)
    return Query(values, unit, error, int64(float_bits(np.float32(max(most_transit, scorer.floor)))))


@helper
def estimate_cosines(scorer: Scorer, query: Query, nodes: np.ndarray, count: int, cosines: np.ndarray) -> None:
    """Write to `cosines` the sketch's estimate for each of the first `count` of `nodes`.

    Nodes are taken four at a time, so up to three more are read and written, and those must be valid nodes too.
    """
    sketch, values, columns = scorer.sketch, query.values, uint64(len(scorer.steps))
    ahead, fetched = uint64(_BYTES_AHEAD // len(scorer.steps) + 4), uint64(0)
    for i in range(uint64(0), uint64(count), uint64(4)):
        while fetched < min(i + ahead, uint64(count)):
            at = nodes[fetched] * columns
            last = at + columns - uint64(1)
            while at < last:  # Two lines at a time, which is all of a usual sketch.
                prefetch(sketch, at)
                prefetch(sketch, min(at + uint64(_LINE), last))
                at += uint64(2 * _LINE)
            fetched += uint64(1)
        four = nodes[i:]
        a, b, c, d = four[0] * columns, four[1] * columns, four[2] * columns, four[3] * columns
        sa, sb = multiply_bytes(sketch, a, values, 0), multiply_bytes(sketch, b, values, 0)
        sc, sd = multiply_bytes(sketch, c, values, 0), multiply_bytes(sketch, d, values, 0)
        for k in range(uint64(LANES), columns, uint64(LANES)):
            sa, sb = sa + multiply_bytes(sketch, a + k, values, k), sb + multiply_bytes(sketch, b + k, values, k)
            sc, sd = sc + multiply_bytes(sketch, c + k, values, k), sd + multiply_bytes(sketch, d + k, values, k)
        store(cosines, i, add_ints(sa, sb, sc, sd) * query.unit)


@helper
def filter_by_sketch(
    scorer: Scorer,
    query: Query,
    nodes: np.ndarray,
    count: int,
    transit: np.ndarray,
    cosines: np.ndarray,
    least_score: float,
) -> int:
    """Move to the front those of the first `count` of `nodes` that might reach `least_score`, and return their number.

    `transit` has a bound on each one's transit probability, of at least the scorer's floor, which moves with it.
    `cosines` receives an upper bound on the cosine of each that passes, plus `EPSILON`. Both have a vector to spare.
    """
    if least_score <= 0:
        least_score = -np.inf  # With a negative cosine, a bound on the transit probability is none on the score.
    estimate_cosines(scorer, query, nodes, count, cosines)
    size, margin = uint64(0), query.error + EPSILON
    for start in range(0, count, LANES):
        survivors = above((load(cosines, start) + margin) * load(transit, start), least_score)
        survivors &= (1 << min(count - start, LANES)) - 1
        while survivors:
            i = uint64(start + lowest_bit(survivors))
            survivors &= survivors - 1
            nodes[size], transit[size], cosines[size] = nodes[i], transit[i], cosines[i] + margin
            size += uint64(1)
    return int64(size)


@helper
def tally_score(tally: np.ndarray, query: Query, score: float) -> None:
    """Count in the `BINS` of `tally` one more candidate whose score is at least `score`."""
    below = query.ceiling - int64(float_bits(np.float32(max(score, 0.0))) & 0x7FFFFFFF)
    tally[uint64(min(max(below, 0) >> _BIN_BITS, BINS - 1))] += 1


@helper
def tallied_threshold(tally: np.ndarray, query: Query, top: int) -> np.uint64:
    """A key with a positive score that `top` of the candidates in `tally` exceed, or 0 if none is known."""
    count = 0
    for i in range(uint64(BINS - 1)):
        count += tally[i]
        if count >= top:
            edge = query.ceiling - ((int64(i) + 1) << _BIN_BITS)
            if edge <= 0:
                break
            return make_key(np.float64(float_bits(np.uint32(edge))), int64(0))
    return uint64(0)
