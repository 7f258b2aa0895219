"""Link prediction on a relation with times: its latest rows are held out, to be predicted from what came before."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np

from ..errors import LspiError
from ..graph import Graph, Relation, RelationKey, StoredArrays, Task, spell_relation
from ..graph.encoding import fit_rules
from ..graph.snapshots import encoded_by
from ..graph.times import spell_time
from ..records import Record
from ..reporting import log
from .held_edges import among, edge_codes, edges_of
from .leaks import check_links
from .link_cuts import (
    Events,
    Start,
    all_joined,
    cut_off,
    divided,
    events_of,
    first_times,
    from_start,
    joined,
    latest_start,
    no_rows,
    own_starts,
)
from .link_parts import TEST_SHARE, VAL_SHARE
from .links import Links, LinksHeader
from .periods import PART_NAMES, describe_periods, periods_of


@dataclass(frozen=True, eq=False, repr=False)
class DatedLinks(Links):
    """A link task that is split by rows in time. Every relation of the graph lacks its later rows.

    `val` and `test` have each pair of their period once. Without `repeats`, they lack the pairs of the earlier
    periods, and `dropped` counts those. `drawn` means that the cuts were not given.

    Attributes:
        removed: The rows of the validation period, for each relation that has any, and then those of the test period.
        test_from: Where in `removed` the test period begins.
    """

    test_from: int = 0

    @classmethod
    def of_periods(
        cls, before: Relation, val: tuple[Relation, ...], test: tuple[Relation, ...], drawn: bool, repeats: bool
    ) -> Self:
        """The task that has the training edges `before`, and the rows of all relations in the two later periods."""
        known, parts, dropped = edge_codes(edges_of(before)), [], 0
        for period in (val, test):
            edges = np.empty((2, 0), np.int32)
            for relation in period:
                if relation.key == before.key:
                    edges = edges_of(relation)
                    if before.symmetric and relation.symmetric:
                        edges = edges[:, edges[0] <= edges[1]]
            if not repeats:
                is_known = among(edge_codes(edges), known)
                edges, dropped = edges[:, ~is_known], dropped + int(is_known.sum())
                known = np.sort(np.concatenate([known, edge_codes(edges)]), kind="stable")
            parts.append(edges)
        return cls(before.key, parts[0], parts[1], val + test, dropped, drawn, repeats, len(val))

    @property
    def periods(self) -> tuple[tuple[Relation, ...], tuple[Relation, ...]]:
        """The rows of all relations in the validation period, and in the test period."""
        return self.removed[: self.test_from], self.removed[self.test_from :]

    def fitted_to(self, graph: Graph) -> Self:
        """As for `Links`, where a relation is among `removed` once for each period."""
        for period in self.periods:
            Links(self.relation, self.val[:, :0], self.test[:, :0], period).fitted_to(graph)
        fitted = Links(self.relation, self.val, self.test).fitted_to(graph)
        return replace(self, relation=fitted.relation, val=fitted.val, test=fitted.test)

    def check_leaks(
        self,
        graph: Graph,
        columns: Mapping[str, Collection[str]] | None = None,
        relations: Collection[RelationKey] | None = None,
    ) -> None:
        """Refuse a column or a relation that holds the held-out edges of new pairs."""
        predicted, held = graph.relation(self.relation), np.hstack([self.val, self.test])
        if self.repeats:
            held = held[:, ~among(edge_codes(held), edge_codes(edges_of(predicted)))]
        check_links(graph, predicted, held, columns, relations)

    def check_learnable(self, graph: Graph) -> None:
        """As for `Links`, and refuse edges that all have one time, since none of them can be held out as later.

        With `repeats`, a node's only partner can be predicted from its history.
        """
        times = np.concatenate(self.part_times(graph))
        if self.drawn and not graph.origin.follows and len(times) and times.min() == times.max():
            raise LspiError(
                f"{spell_relation(self.relation)} cannot be split by time: all its edges are of "
                f"{spell_time(times[0], graph.has_dates)}. Add edges of other times, or leave the times out to have "
                "the split drawn."
            )
        if not self.repeats:
            super().check_learnable(graph)

    def describe(self, graph: Graph) -> list[str]:
        """The numbers of held-out edges, the dates of the three periods, and what cannot be found."""
        lines = super().describe(graph)[:1]
        lines += describe_periods(periods_of(self.part_times(graph), graph.has_dates))
        if self.repeats:
            lines.append("  repeats  a target that the source has had before counts, and may be suggested")
        if self.dropped:
            lines.append(f"  dropped  {self.dropped:,} held-out edges that repeat a pair; --repeats would predict them")
        target_times = graph.nodes[self.relation[2]].times
        moments = zip((self.val, self.test), self.moments(graph), strict=True)
        unborn = sum(int((target_times[edges[1]] > moment).sum()) for edges, moment in moments)
        if unborn:
            lines.append(f"  missed   {unborn:,} held-out edges, whose target does not exist when their period starts")
        return lines

    def part_times(self, graph: Graph) -> list[np.ndarray]:
        """The times of the predicted relation's rows in each of the three periods."""
        return [part.times for part in self._events(graph)]

    def moments(self, graph: Graph) -> tuple[float, float]:
        """The times at which the validation and the test edges are predicted: just before they start.

        Under a given split, they are at least the time of the latest edge of an earlier part.
        """
        train, val, test = self.part_times(graph)
        test_start = test.min(initial=np.inf)
        starts = np.nextafter([val.min(initial=test_start), test_start], -np.inf)
        starts[starts == np.finfo(np.float64).max] = np.inf
        latest = train.max(initial=-np.inf)
        return float(max(starts[0], latest)), float(max(starts[1], val.max(initial=latest)))

    def training_time(self, graph: Graph) -> float:
        """The moment at which the validation edges are predicted."""
        return self.moments(graph)[0]

    def _events(self, graph: Graph) -> list[Events]:
        """The rows of the relation to predict in the three periods."""
        nothing = Events(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))
        return [
            next((events_of(graph, own) for own in relations if own.key == self.relation), nothing)
            for relations in (graph.relations, *self.periods)
        ]

    def whole_graph(self, graph: Graph) -> Graph:
        """`graph` with every known row, and a task that holds none out. If it holds none out, `graph` itself."""
        if not self.removed:
            return graph
        return self._with_only(graph, all_joined(all_joined(graph.relations, self.periods[0]), self.periods[1]))

    def with_validation_edges(self, graph: Graph) -> Graph:
        """`graph` with the rows of the validation period put back."""
        return self._with_only(graph, all_joined(graph.relations, self.periods[0]))

    def _with_only(self, graph: Graph, relations: tuple[Relation, ...]) -> Graph:
        task = replace(self.without_split(self.relation), drawn=True, repeats=self.repeats)
        return replace(graph, relations=relations, task=task)

    def relations_that_lose_pairs(self, graph: Graph) -> set[RelationKey]:
        """Only the relations that run the other way. What others lack is the future, not certain pairs."""
        return Links.without_split(self.relation).relations_that_lose_pairs(graph)

    def with_repeats(self, graph: Graph) -> Graph:
        """`graph`, where a target that the source has had before counts as well."""
        if self.repeats:
            return graph
        return replace(graph, task=self.of_periods(graph.relation(self.relation), *self.periods, self.drawn, True))

    def split_as(self, graph: Graph, earlier: Graph) -> Graph:
        """`graph` with its own cuts, but none before those of `earlier`, and with repeats if `earlier` has them."""
        old = earlier.links
        if self.drawn and isinstance(old, DatedLinks) and old.relation == self.relation:
            least = old.drawn_starts(earlier)
            if np.less(self.drawn_starts(graph), least).any():
                graph = split_by_time(self.whole_graph(graph), self.relation, self.repeats, least)
        return graph.task.with_repeats(graph) if old is not None and old.repeats else graph

    def drawn_starts(self, graph: Graph) -> tuple[float, float]:
        """When the validation and the test period start. It is minus infinity for an empty one, or a given split."""
        val, test = (times.min() if self.drawn and len(times) else -np.inf for times in self.part_times(graph)[1:])
        return float(val), float(test)

    def merged(self, graph: Graph, earlier: Graph, added: Graph, rows: Mapping[str, np.ndarray], seed: int) -> Graph:
        """`graph`, cut again by time. Later rows move the cuts forward, and earlier ones leave them as they are."""
        self._check_same_relation(added)
        new = added.links or self
        if not (self.drawn and new.drawn):
            log.info("The old and the new edges are split again by time, in place of the given split.")
        return split_by_time(graph, self.relation, self.repeats or new.repeats, self.drawn_starts(earlier))

    def stored(self) -> tuple[Record, dict[str, np.ndarray]]:
        """As for `Links`, with `test_from` in the header."""
        return self._header(self.test_from), super().stored()[1]

    @classmethod
    def from_stored(cls, header: LinksHeader, arrays: StoredArrays, counts: Mapping[str, int], target: str) -> Links:
        """Read back either kind of link task. Both are stored under one name, which the most derived class reads."""
        own = Links.from_stored(header, arrays, counts, target)
        if header.test_from is None:
            return own
        if not 0 <= header.test_from <= len(own.removed):
            raise ValueError("the test period lies outside the held-out rows")
        fields = own.relation, own.val, own.test, own.removed, own.dropped, own.drawn
        return cls(*fields, header.repeats, header.test_from)


def split_by_time(
    graph: Graph, key: RelationKey, repeats: bool = False, least_starts: tuple[float, float] = (-np.inf, -np.inf)
) -> Graph:
    """The task of predicting the latest rows of the relation `key`, in a `graph` that has every row.

    About the latest fifth is the test part, and the tenth before it the validation part. Equal times stay together.
    The validation and the test part start no earlier than `least_starts`, if any rows are that late, so that what an
    earlier model learned from is not held out.
    """
    times = events_of(graph, graph.relation(key)).times
    distinct = np.unique(times)
    # Where there are three distinct times, one is left for each part.
    test_start = latest_start(times[times > distinct[0]] if len(distinct) > 2 else times, TEST_SHARE * len(times))
    least_val_start, least_test_start = least_starts
    if not (times >= least_test_start).any():
        least_val_start = least_test_start = -np.inf
    test_start = max(test_start, least_test_start)
    val_start = max(latest_start(times[times < test_start], VAL_SHARE * len(times)), least_val_start)
    graph, test = cut_off(replace(graph, task=Task()), key, test_start)
    graph, val = cut_off(graph, key, val_start)
    return _with_task(graph, key, val, test, True, repeats)


def split_as_given(graph: Graph, val: Relation | None, test: Relation, repeats: bool = False) -> Graph:
    """The task of predicting the given rows of a relation, of which `graph` has only the training rows.

    Args:
        graph: The graph. Its other relations have all their rows.
        val: The validation rows, or None to take the latest training rows.
        test: The test rows.
        repeats: As in `Links`.

    Raises:
        LspiError: A source has a row that is later than one of its rows in a later part.
    """
    key, train = test.key, graph.relation(test.key)
    graph = replace(graph, task=Task())
    _check_time_order(graph, key, [events_of(graph, part) for part in (train, val or no_rows(train), test)])
    if val is None:
        train, val = _latest_for_validation(graph, train, test)
    events = [events_of(graph, part) for part in (train, val, test)]
    known = joined(train, val)
    relations = tuple(joined(known, test) if own.key == key else own for own in graph.relations)
    graph, test_rows = cut_off(
        replace(graph, relations=relations), key, _start(graph, key, events[:2], events[2]), (known, test)
    )
    graph, val_rows = cut_off(graph, key, _start(graph, key, events[:1], events[1]), (train, val))
    return _with_task(graph, key, val_rows, test_rows, False, repeats)


def encoded_for_training(graph: Graph) -> Graph:
    """`graph` with its columns encoded without later rows, unless it keeps the encodings of an artifact."""
    if graph.origin.follows:
        return graph
    time = graph.task.training_time(graph)
    # `encoded_by` passes over a graph without later rows, but this one's rules were fitted before they were taken out.
    graph = replace(graph, relations=tuple(map(_refitted, graph.relations)))
    return encoded_by(graph, time)


def _refitted(relation: Relation) -> Relation:
    if relation.rows is None or not relation.rows.columns:
        return relation
    return relation.encoded_as(fit_rules(relation.rows.columns))


def _with_task(
    graph: Graph, key: RelationKey, val: tuple[Relation, ...], test: tuple[Relation, ...], drawn: bool, repeats: bool
) -> Graph:
    graph = replace(graph, target=key[0], task=DatedLinks.of_periods(graph.relation(key), val, test, drawn, repeats))
    graph.task.check_leaks(graph)
    return graph


def _latest_for_validation(graph: Graph, train: Relation, test: Relation) -> tuple[Relation, Relation]:
    """Divide `train` as `test` is divided from it: at one time, or at a time for each source."""
    events, share = events_of(graph, train), VAL_SHARE / (1 - TEST_SHARE)
    start: Start = latest_start(events.times, share * len(events.times))
    if isinstance(_start(graph, train.key, [events], events_of(graph, test)), np.ndarray):
        start = own_starts(events, train.matrix.shape[0], share)
    return divided(train, from_start(graph, train, train.source, start))


def _start(graph: Graph, key: RelationKey, earlier: list[Events], part: Events) -> Start:
    """When a given `part` starts: at one time if all the `earlier` parts end by then, else at each source's own."""
    start = float(part.times.min(initial=np.inf))
    if all(events.times.max(initial=-np.inf) <= start for events in earlier):
        return start
    return first_times(part.sources, part.times, graph.nodes[key[0]].count)


def _check_time_order(graph: Graph, key: RelationKey, events: list[Events]) -> None:
    sources = graph.nodes[key[0]]
    for (name, earlier), (later_name, later) in combinations(zip(PART_NAMES, events, strict=True), 2):
        starts = first_times(later.sources, later.times, sources.count)[earlier.sources]
        if (earlier.times > starts).any():
            row = int(np.argmax(earlier.times > starts))
            own, other = (spell_time(time, graph.has_dates) for time in (earlier.times[row], starts[row]))
            raise LspiError(
                f"The split of {spell_relation(key)} runs against time: the {key[0]} "
                f"{sources.node_id(earlier.sources[row])!r} has a {name} edge of {own}, after its {later_name} edge of "
                f"{other}, so that edge would be predicted from its own future. Hold out the latest edges of each "
                f"{key[0]}, or give no split to have one made by time."
            )
