"""The scores that need times: a source's recent edges, what follows what, and what is popular of late."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..paths.syntax import Step
from ..tasks.link_cuts import Events, events_of, first_times
from .stages import Inputs
from .weights import SHRINKAGE, scaled

FORGOTTEN = 8.0
"""An edge that is so many memories back is left out. It would count less than 1/2,900."""
WINDOW, WINDOW_MEMORY = 12, 4.0
"""A target follows each of so many earlier ones of the same source, by `exp(-(steps between) / WINDOW_MEMORY)`."""
ERAS, ERA_MEMORY, ERA_TOP = 64, 3.0, 2000
"""Time is cut into so many eras with equal numbers of edges. Each keeps its top targets, and fades era by era."""


class Timeline(NamedTuple):
    """Events in the order of their source, time and target's id.

    Attributes:
        sources: (events,) rows, ascending.
        targets: (events,) rows.
        times: (events,) times.
        steps_back: (events,) how many of the source's events are later. Those of one time share their mean place.
        shape: The numbers of sources and of targets.
    """

    sources: np.ndarray
    targets: np.ndarray
    times: np.ndarray
    steps_back: np.ndarray
    shape: tuple[int, int]

    @classmethod
    def of(cls, events: Events, shape: tuple[int, int], target_hashes: np.ndarray) -> Timeline:
        """Put `events` in order. The hashes of the targets' ids settle equal times, so the order of rows does not."""
        order = np.lexsort((target_hashes[events.targets], events.times, events.sources))
        sources, targets, times = (field[order] for field in events)
        is_first = np.ones(len(order), bool)
        is_first[1:] = (sources[1:] != sources[:-1]) | (times[1:] != times[:-1])
        firsts = np.flatnonzero(is_first)
        sizes = np.diff(firsts, append=len(order))
        last_of_source = np.cumsum(np.bincount(sources, minlength=shape[0])) - 1
        return cls(sources, targets, times, last_of_source[sources] - np.repeat(firsts + (sizes - 1) / 2, sizes), shape)

    def latest_of_source(self, values: np.ndarray) -> np.ndarray:
        """For each event, the one of the (events,) `values` that its source's last event has."""
        return values[np.cumsum(np.bincount(self.sources))[self.sources] - 1]

    def summed(self, weights: np.ndarray) -> sp.csr_array:
        """The (sources, targets) float32 sums of the events' `weights`, without zeros."""
        matrix = sp.coo_array((weights.astype(np.float32), (self.sources, self.targets)), self.shape).tocsr()
        matrix.eliminate_zeros()
        return matrix

    def fading(self, memory: float) -> np.ndarray:
        """The (events,) weights `exp(-steps back / memory)`, counted from the source's latest time."""
        memories = (self.steps_back - self.latest_of_source(self.steps_back)) / memory
        return np.where(memories < FORGOTTEN, np.exp(-memories), 0)


class History:
    """Computes weights from the times of the edges of `inputs`. Ages count from the latest edge."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._timelines: dict[Step, Timeline] = {}
        self._latest: dict[tuple[Step, float], sp.csr_array] = {}

    def latest(self, memory: float, step: Step | None = None) -> sp.csr_array:
        """The edges of `step`, or of the relation to predict, each with the `fading` of its pair's latest row."""
        step = step or Step(*self._inputs.predicted.key)
        if (step, memory) not in self._latest:
            line = self._timeline(step)
            self._latest[step, memory] = _largest_of_pairs(line, line.fading(memory))
        return self._latest[step, memory]

    def near_latest(self, span: float) -> sp.csr_array:
        """The edges, each counting `span / (span + age)`, where its age is the time until its source's latest edge."""
        line = self._own
        return _largest_of_pairs(line, span / (span + line.latest_of_source(line.times) - line.times))

    def repeats(self, memory: float | None, span: float | None) -> sp.csr_array:
        """For each pair, the number of its rows, where each may fade by steps with `memory` or by age with `span`."""
        line = self._own
        if memory is not None:
            return line.summed(line.fading(memory))
        return line.summed(np.ones(len(line.times)) if span is None else span / (span + self._now - line.times))

    def popularity(self, span: float) -> np.ndarray:
        """The (targets,) sums of `exp(-age / span)` over each target's rows, as shares of the largest."""
        line = self._own
        sums = np.bincount(line.targets, np.exp((line.times - self._now) / span), line.shape[1])
        return (sums / max(sums.max(initial=0), 1)).astype(np.float32)

    def newness(self, span: float) -> np.ndarray:
        """The (targets,) values `span / (span + age)`, by a target's own time or else its first edge, or 0."""
        born = self.births
        exists = np.isfinite(born) & (born <= self._inputs.moment)
        newness = np.zeros(len(born), np.float32)
        newness[exists] = span / (span + np.maximum(self._now - born[exists], 0))
        return newness

    def era_shares(self, largest: Callable[[sp.csr_array, int], sp.csr_array]) -> sp.csr_array:
        """(eras, targets) each target's popularity up to an era. `largest` cuts each row to so many entries."""
        line, eras = self._own, self._eras
        counts = sp.coo_array((np.ones(len(eras), np.float32), (eras, line.targets)), (ERAS, line.shape[1])).tocsr()
        back = np.subtract.outer(np.arange(ERAS), np.arange(ERAS))
        fading = np.where(back >= 0, np.exp(-np.abs(back) / ERA_MEMORY), 0)
        fading /= np.maximum(fading @ counts.sum(axis=1), 1)[:, None]
        shares = sp.csr_array(fading.astype(np.float32)) @ largest(counts, ERA_TOP)
        return largest(shares.sorted_indices(), ERA_TOP)

    def latest_eras(self) -> sp.csr_array:
        """The (sources, eras) matrix with a 1 at the era of each source's latest edge."""
        line = self._own
        count = line.shape[0]
        own_era = np.full(count, ERAS - 1)  # a source without edges is of the present
        own_era[line.sources] = line.latest_of_source(self._eras)
        return sp.csr_array((np.ones(count, np.float32), own_era, np.arange(count + 1)), (count, ERAS))

    def rows_within(self, span: float) -> np.ndarray:
        """The (targets,) numbers of rows that are at most `span` old."""
        line = self._own
        return np.bincount(line.targets[line.times >= self._now - span], minlength=line.shape[1])

    @cached_property
    def births(self) -> np.ndarray:
        """The (targets,) own times, or without any those of the first edges."""
        line, nodes = self._own, self._inputs.graph.nodes[self._inputs.predicted.target]
        return first_times(line.targets, line.times, nodes.count) if nodes.time is None else nodes.times

    @cached_property
    def transitions(self) -> sp.csr_array:
        """(targets, targets) each target's shrunk cosines with the targets that sources took soon after it."""
        line = self._own
        count = line.shape[1]
        sums = sp.csr_array((count, count), dtype=np.float32)
        for lag in range(1, WINDOW + 1):
            first = np.flatnonzero(
                (line.sources[lag:] == line.sources[:-lag]) & (line.targets[lag:] != line.targets[:-lag])
            )
            weights = np.full(len(first), np.exp((1 - lag) / WINDOW_MEMORY), np.float32)
            sums += sp.coo_array((weights, (line.targets[first], line.targets[first + lag])), sums.shape).tocsr()
        scales = (np.bincount(line.targets, minlength=count) + SHRINKAGE) ** -0.5
        return scaled(sums, scales, scales)

    @cached_property
    def _eras(self) -> np.ndarray:
        times = self._own.times
        return np.searchsorted(np.sort(times), times) * ERAS // max(len(times), 1)

    @cached_property
    def _own(self) -> Timeline:
        return self._timeline(Step(*self._inputs.predicted.key))

    @cached_property
    def _now(self) -> float:
        return float(self._own.times.max()) if len(self._own.times) else 0.0

    def _timeline(self, step: Step) -> Timeline:
        if step not in self._timelines:
            graph = self._inputs.graph
            events = events_of(graph, graph.relation(step.key))
            if step.backwards:
                events = Events(events.targets, events.sources, events.times)
            start, end = graph.nodes[step.start], graph.nodes[step.end]
            self._timelines[step] = Timeline.of(events, (start.count, end.count), end.id_hashes)
        return self._timelines[step]


def _largest_of_pairs(line: Timeline, weights: np.ndarray) -> sp.csr_array:
    """The (sources, targets) matrix with the largest of each pair's (events,) `weights`, without zeros."""
    kept = np.flatnonzero(weights)
    pairs, places = np.unique(
        line.sources[kept].astype(np.int64) * line.shape[1] + line.targets[kept], return_inverse=True
    )
    largest = np.zeros(len(pairs), np.float32)
    np.maximum.at(largest, places, weights[kept].astype(np.float32))
    return sp.csr_array((largest, np.divmod(pairs, line.shape[1])), line.shape)
