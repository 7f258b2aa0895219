"""Sort edges by their start node and their time.

NumPy sorts plain integers with vector instructions, many times as fast as it finds an order. So each edge becomes one
integer, which holds its node, its time cut to the bits that are left, and its own number. The few edges whose cut times
are equal are then put right. No kernel is used, since explanations sort edges too, and load no Numba.
"""

from typing import NamedTuple

import numpy as np

_KEY_BITS = 63
_MOST_TIME_BITS = 52
"""A float64 holds every whole number of so many bits."""
_SAMPLED_TIMES = 4096
_USUAL_TIMES = (0.001, 0.999)
"""The cut times tell apart the times between these quantiles, so that a few far ones do not use up the bits."""
_KEYS_AT_ONCE = 1 << 15


class TimeOrder(NamedTuple):
    """Edges in the order of their start node, their time and their number.

    Attributes:
        indptr: (nodes + 1,) int32, where each node's edges start.
        edges: (edges,) int64, the number that each edge had.
        times: (edges,) float64, the time of each.
    """

    indptr: np.ndarray
    edges: np.ndarray
    times: np.ndarray


def by_start_and_time(starts: np.ndarray, count: int, times: np.ndarray) -> TimeOrder:
    """Sort the edges with these (edges,) `starts` among `count` nodes and `times`, and drop those at infinity."""
    if times.max(initial=0) == np.inf:
        existing = np.flatnonzero(times < np.inf)
        order = by_start_and_time(starts[existing], count, times[existing])
        return order._replace(edges=existing[order.edges])
    edge_bits = len(times).bit_length()
    time_bits = min(_KEY_BITS - edge_bits - count.bit_length(), _MOST_TIME_BITS)
    keys = _keys(starts, times, time_bits, edge_bits)
    keys.sort()
    indptr = np.searchsorted(keys, np.arange(count + 1) << (time_bits + edge_bits)).astype(np.int32)
    edges = keys & ((1 << edge_bits) - 1)
    order = TimeOrder(indptr, edges, times.take(edges))
    keys >>= edge_bits
    _sort_within_runs(order, keys)
    return order


def _keys(starts: np.ndarray, times: np.ndarray, time_bits: int, edge_bits: int) -> np.ndarray:
    """The (edges,) int64 keys: the start node, then `time_bits` that ascend with the time, then the edge's number."""
    sample = times[:: len(times) // _SAMPLED_TIMES + 1]
    sample = sample[sample > -np.inf]
    first, last = np.quantile(sample, _USUAL_TIMES, method="nearest") if len(sample) else (0.0, 0.0)
    keys = np.empty(len(times), np.int64)
    for start in range(0, len(times), _KEYS_AT_ONCE):  # in parts that stay in the cache
        part = slice(start, start + _KEYS_AT_ONCE)
        own = keys[part]
        own[:] = starts[part]
        own <<= time_bits
        if first < last:
            shares = (np.clip(times[part], first, last) - first) / (last - first)
            own += (shares * ((1 << time_bits) - 1)).astype(np.int64)
        own <<= edge_bits
        own += np.arange(start, start + len(own))
    return keys


def _sort_within_runs(order: TimeOrder, runs: np.ndarray) -> None:
    """Sort `order` by time, in place, within each run of equal numbers in the ascending (edges,) `runs`."""
    descends = (runs[1:] == runs[:-1]) & (order.times[1:] < order.times[:-1])
    unsorted = np.unique(runs[1:][descends])
    firsts = np.searchsorted(runs, unsorted)
    lengths = np.searchsorted(runs, unsorted, side="right") - firsts
    places = np.arange(lengths.sum()) + np.repeat(firsts - (np.cumsum(lengths) - lengths), lengths)
    moved = places[np.lexsort((order.times[places], runs[places]))]
    order.edges[places], order.times[places] = order.edges[moved], order.times[moved]
