"""The walks of target nodes over the edges that exist at their own times."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..kernels.timelines import Arrivals, advance, find_ranges
from .plans import Window
from .timelines import Timeline

_scratch = threading.local()


class TooManyWalksError(Exception):
    """The walks take more edges than they may."""


class Starts(NamedTuple):
    """Target nodes from which walks start.

    Attributes:
        rows: (starts,) their row numbers.
        moments: (starts,) the time of each. Its walks take only edges that exist by then.
        presents: (starts,) the time from which its recency is counted, which is its moment unless it is stale.
    """

    rows: np.ndarray
    moments: np.ndarray
    presents: np.ndarray

    def take(self, places: np.ndarray) -> Starts:
        """The starts in these `places`."""
        return Starts(self.rows[places], self.moments[places], self.presents[places])


class Frontier(NamedTuple):
    """Some rows' `arrivals` at the start of a hop, and the (arrivals, 2) `ranges` of edges by which they go on."""

    arrivals: Arrivals
    ranges: np.ndarray

    @property
    def edge_count(self) -> int:
        """The number of edges in all the ranges."""
        return int((self.ranges[:, 1] - self.ranges[:, 0]).sum(dtype=np.int64))

    def advanced(self, line: Timeline, ends: np.ndarray, end_count: int) -> Arrivals:
        """The arrivals beyond the hop `line`, whose edges lead to the (edges,) `ends` among `end_count`."""
        room = self.edge_count
        out = Arrivals(np.empty_like(self.arrivals.indptr), np.empty(room, np.int32), np.empty(room), np.empty(room))
        if len(getattr(_scratch, "places", ())) < max(end_count, 1):
            _scratch.places = np.zeros(max(end_count, 1), np.int64)
        weights = np.empty(0) if line.weights is None else line.weights
        advance(self.arrivals, self.ranges, ends, weights, _scratch.places, out)
        filled = out.indptr[-1]
        return Arrivals(out.indptr, out.nodes[:filled], out.chances[:filled], out.walks[:filled])


def walk(
    lines: Sequence[Timeline], starts: Starts, window: Window | None = None, most_edges: float = np.inf
) -> Frontier:
    """Walk from some target nodes over all of `lines` but the last.

    Args:
        lines: The hops.
        starts: Where and when the walks start.
        window: If given, the walks take only its recent edges on the hops that it names.
        most_edges: How many edges the walks may take on one hop.

    Returns:
        Where they stand before the last hop.

    Raises:
        TooManyWalksError: They would take more than `most_edges`.
    """
    count = len(starts.rows)
    arrivals = Arrivals(np.arange(count + 1), starts.rows.astype(np.int32), np.ones(count), np.ones(count))
    for number, line in enumerate(lines):
        span, latest = (window.span, window.latest) if window and number in window.hops else (0.0, 0)
        cutoffs = starts.presents - span if span else np.empty(0)
        frontier = Frontier(arrivals, np.empty((len(arrivals.nodes), 2), np.int32))
        find_ranges(line.indptr, line.times, arrivals, starts.moments, cutoffs, latest, frontier.ranges)
        if number == len(lines) - 1:
            break
        if most_edges < np.inf and frontier.edge_count > most_edges:
            raise TooManyWalksError
        arrivals = frontier.advanced(line, line.ends, line.end_count)
    return frontier
