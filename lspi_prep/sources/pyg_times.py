"""The times in a `HeteroData`: `time` on nodes, `time` or `edge_time` on edges, and those of held-out links."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from ..errors import LspiError
from ..graph import Graph, RelationKey, spell_relation
from ..graph.columns import Column, empty_column
from ..graph.times import check_one_kind
from ..reporting import log
from ..tasks import hold_out_dated_rows
from .arrays import read_times_of
from .assembly import edge_relation


def time_attribute(attributes: Mapping[str, Any], holder: object) -> Any:
    """The (rows,) times among the `attributes` of the node or edge type `holder`, or None if it has none.

    `attributes` has its `time` and `edge_time` as arrays, or as None. One that is a single value, or has several for
    each row, means something else and is passed over.
    """
    found = {}
    for name, given in attributes.items():
        if np.ndim(given) and np.shape(given)[1:] in ((), (1,)):
            found[name] = given
        elif given is not None:
            log.warning("The %s of %s is not one time for each row, so it is not read.", name, holder)
    if len(found) > 1 and not np.array_equal(np.ravel(found["time"]), np.ravel(found["edge_time"])):
        raise LspiError(f"The time and the edge_time of {holder} differ. Keep only one.")
    return next(iter(found.values()), None)


def hold_out_dated(graph: Graph, key: RelationKey, links: Sequence[np.ndarray | None], times: Sequence[Any]) -> Graph:
    """The task of predicting a relation with times, of which `graph` has only the training edges.

    Args:
        graph: The graph.
        key: The relation.
        links: For validation and then test, the (2, links) sources and targets, or None.
        times: For each, their (links,) times. With None, the links come just after all the earlier ones.
    """
    training_time = cast(Column, graph.edge_time(key))
    label = f"the held-out links of {spell_relation(key)}"
    latest = training_time.cells.max(initial=0.0)
    parts = []
    for edges, given in zip(links, times, strict=True):
        sources, targets = np.empty((2, 0), np.int32) if edges is None else edges
        if given is None:
            time = replace(training_time, cells=np.full(len(sources), np.nextafter(latest, np.inf)))
        else:
            time = read_times_of(given, label)
            check_one_kind({"the training edges": training_time, label: time})
        latest = time.cells.max(initial=latest)
        columns = [empty_column(rule, len(sources)) for rule in graph.edge_encoding(key)]
        parts.append(edge_relation(key, graph.nodes, sources, targets, columns=columns, time=time))
    return hold_out_dated_rows(graph, None if links[0] is None else parts[0], parts[1])
