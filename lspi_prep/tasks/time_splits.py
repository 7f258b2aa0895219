"""The split of target nodes that have times: the earliest train, later ones validate, and the latest test."""

from itertools import combinations

import numpy as np

from ..errors import LspiError
from ..graph import NodeSet
from .periods import PART_NAMES


def cut_off_latest(
    rows: np.ndarray, nodes: NodeSet, share: float, cuts_to_follow: int
) -> tuple[np.ndarray, np.ndarray]:
    """Split `rows` at the time that leaves about a `share` of them from then on. Equal times stay together.

    Args:
        rows: Labelled nodes.
        nodes: All the nodes of their type, with times.
        share: The wanted share of the later part.
        cuts_to_follow: How many more parts will be cut from the earlier one. Times are left for them.

    Returns:
        The earlier and the later rows. There are no later ones if no label would be known when they start.
    """
    if not len(rows):
        return rows, rows
    times, known_from = nodes.times[rows], nodes.labels_known_from[rows]
    earliest_cut = known_from.min()
    for _ in range(cuts_to_follow):
        earliest_cut = known_from[times >= earliest_cut].min(initial=np.inf)
    cuts, counts = np.unique(times[times >= earliest_cut], return_counts=True)
    if not len(cuts):
        return rows, rows[:0]
    later_counts = np.cumsum(counts[::-1])[::-1]
    cut = cuts[np.argmin(np.abs(later_counts - share * len(rows)))]
    return rows[times < cut], rows[times >= cut]


def known_before(rows: np.ndarray, later: np.ndarray, nodes: NodeSet) -> np.ndarray:
    """Those of `rows` whose labels are known by the time of the first of the `later` rows of `nodes`."""
    return rows[nodes.labels_known_from[rows] <= nodes.times[later].min(initial=np.inf)]


def parts_by_cuts(times: np.ndarray, part_times: list[np.ndarray]) -> np.ndarray:
    """The part, from 0 to 2, of each of the (n,) `times` in a split whose three parts have these `part_times`.

    Where that split has no test nodes, its test part starts after all the others.
    """
    train, val, test = part_times
    test_start = test.min() if len(test) else np.nextafter(np.concatenate([train, val]).max(), np.inf)
    return np.searchsorted([val.min(initial=test_start), test_start], times, side="right").astype(np.int8)


def in_time_order(parts: list[np.ndarray], nodes: NodeSet, node_type: str) -> list[np.ndarray]:
    """The training, validation and test `parts` of `nodes`, less the labels that are unknown when a later part starts.

    Raises:
        LspiError: A node of one part is later than a node of a later part.
    """
    for (name, rows), (later_name, later) in combinations(zip(PART_NAMES, parts, strict=True), 2):
        if not len(rows) or not len(later):
            continue
        last, first = rows[np.argmax(nodes.times[rows])], later[np.argmin(nodes.times[later])]
        if nodes.times[last] > nodes.times[first]:
            raise LspiError(
                f"The split runs against time: the {name} {node_type} {nodes.node_id(last)!r} is of "
                f"{nodes.spell_time(nodes.times[last])}, after the {later_name} {node_type} {nodes.node_id(first)!r} "
                f"of {nodes.spell_time(nodes.times[first])}, so a model would learn from that one's future. "
                "Give each part only later times than the one before it, or give no split to have one made by time."
            )
    train, val, test = parts
    val = known_before(val, test, nodes)
    return [known_before(train, np.concatenate([val, test]), nodes), val, test]
