"""The split of a type's nodes into training, validation and test nodes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from ..errors import LspiError
from ..graph import NodeSet, StoredArrays, node_rows
from ..graph.hashing import uniform
from .periods import describe_periods, periods_of
from .time_splits import cut_off_latest, in_time_order, known_before

VAL_SHARE = TEST_SHARE = 0.2


class Split(NamedTuple):
    """Ascending int32 row numbers of the training, validation and test nodes. All of them have a label."""

    train: np.ndarray
    val: np.ndarray
    test: np.ndarray

    def __repr__(self) -> str:
        return f"Split({len(self.train):,} training, {len(self.val):,} validation, {len(self.test):,} test)"

    def describe(self, known: np.ndarray, nodes: NodeSet) -> list[str]:
        """The lines that `Graph.describe` shows, given the (nodes,) mask of the `known` labels of these `nodes`."""
        lines = [
            f"  split    {len(self.train):,} training, {len(self.val):,} validation, {len(self.test):,} test nodes"
        ]
        if nodes.time is None:
            return lines
        lines += describe_periods(periods_of(self.times(nodes), nodes.has_dates))
        left_out = int(known.sum()) - sum(map(len, self))
        if left_out:
            lines.append(
                f"  left out {left_out:,} labels that are in no part, or are not yet known when the next starts"
            )
        return lines

    def times(self, nodes: NodeSet) -> list[np.ndarray]:
        """The times of the `nodes` in each of the three parts, or an empty list if they have none."""
        return [] if nodes.time is None else [nodes.times[rows] for rows in self]

    def restricted_to(self, kept: np.ndarray) -> Split:
        """The split of the `kept` rows (ascending), numbered by their places in `kept`."""
        return Split(*(np.flatnonzero(np.isin(kept, part)).astype(np.int32) for part in self))

    def parts(self, count: int) -> np.ndarray:
        """The (count,) part of each node: 0 for training, 1 for validation, 2 for test, and -1 for none."""
        parts = np.full(count, -1, np.int8)
        for part, rows in enumerate(self):
            parts[rows] = part
        return parts

    @classmethod
    def from_parts(cls, parts: np.ndarray) -> Split:
        """The split with these (nodes,) `parts`, numbered as `Split.parts` numbers them."""
        return cls(*(np.flatnonzero(parts == part).astype(np.int32) for part in range(3)))

    def masks(self, count: int) -> dict[str, np.ndarray]:
        """Each part as a (count,) boolean mask, under PyG's name for it."""
        return {f"{name}_mask": np.isin(np.arange(count), rows) for name, rows in self._asdict().items()}

    @classmethod
    def checked(cls, parts: Sequence[Any], known: np.ndarray, nodes: NodeSet, node_type: str) -> Split:
        """The split whose three `parts` are row numbers or masks of the `nodes` of `node_type`.

        The nodes that are not `known` leave it, and so do those whose labels come too late for the next part.
        """
        if len(parts) != len(cls._fields):
            raise LspiError(f"A split has training, validation and test nodes, not {len(parts)} parts.")
        given, _ = _given_parts(parts, known, node_type)
        rows = [np.asarray(() if rows is None else rows, np.int32) for rows in given]
        return cls(*(rows if nodes.time is None else in_time_order(rows, nodes, node_type)))

    def stored(self) -> dict[str, np.ndarray]:
        """The int32 arrays `train`, `val` and `test`, as an artifact keeps them."""
        return {name: rows.astype(np.int32) for name, rows in self._asdict().items()}

    @classmethod
    def from_stored(cls, arrays: StoredArrays, known: np.ndarray) -> Split:
        """Read a split from an artifact's `arrays`, and check it against the (nodes,) mask of `known` labels."""
        split = cls(*(arrays(part, np.int32, (None,), (0, len(known) - 1)) for part in cls._fields))
        rows = np.concatenate(split)
        if not known[rows].all() or np.bincount(rows).max(initial=0) > 1:
            raise ValueError("the split overlaps, or holds unlabelled nodes")
        return split


def complete_split(
    parts: Sequence[Any], known: np.ndarray, classes: sp.csr_array, nodes: NodeSet, node_type: str, seed: int
) -> Split:
    """Check the parts that a source gives, and draw the others.

    Training and test nodes that are not given are the unused ones. Validation nodes are cut from the training nodes.
    A node's part is drawn from its id, so it stays the same as the tables grow or are reordered. Only a class that
    would miss a part has a node moved there. Nodes that have times are not drawn, but cut by their times.

    Args:
        parts: The training, validation and test nodes, each as row numbers, a mask or None.
        known: (nodes,) mask of the nodes that have a label.
        classes: (nodes, classes) matrix with an entry for each class of each node.
        nodes: The nodes, whose ids decide the draw.
        node_type: The type's name, for messages.
        seed: Seeds the draw.
    """
    (train, val, test), unused = _given_parts(parts, known, node_type)
    if val is not None and not val.size:
        val = None
    if nodes.time is not None:
        return _complete_by_time(train, val, test, unused, nodes)
    val_below = VAL_SHARE
    if train is None:
        train = unused
        if test is None:
            draws = uniform(nodes.id_hashes, seed)
            train, test = _draw(train, classes, draws, TEST_SHARE, reserve=2 if val is None else 1)
            val_below += TEST_SHARE
    elif test is None:
        test = unused
    if val is None:
        train, val = _draw(train, classes, uniform(nodes.id_hashes, seed), val_below, reserve=1)
    return Split(*(np.sort(rows).astype(np.int32) for rows in (train, val, test)))


def added_split(parts: Sequence[Any], known: np.ndarray) -> tuple[Split, tuple[int, ...]]:
    """The split of nodes that are to be merged into a graph, and the parts that are to be drawn once they are.

    Args:
        parts: The training, validation and test nodes, each as row numbers or None. Without training nodes, those
            in no part are the training nodes.
        known: (nodes,) mask of the nodes that have a label.
    """
    numbers = np.full(len(known), 0 if parts[0] is None else -1)
    for part, rows in enumerate(parts):
        if rows is not None:
            numbers[rows] = part
    numbers[~known] = -1
    drawn = drawn_parts(parts) if all(rows is None for rows in parts) else ()
    return Split.from_parts(numbers), drawn


def drawn_parts(parts: Sequence[Any]) -> tuple[int, ...]:
    """The numbers of the parts between which `complete_split` draws, when a source gives these `parts`."""
    train, val, test = parts
    drawn = set()
    if train is None and test is None:
        drawn |= {0, 2}
    if val is None:
        drawn |= {0, 1}
    return tuple(sorted(drawn))


def _complete_by_time(
    train: np.ndarray | None, val: np.ndarray | None, test: np.ndarray | None, unused: np.ndarray, nodes: NodeSet
) -> Split:
    """The given parts of `nodes`, with those that are None cut from the `unused` rows by their times."""
    if train is None and test is None and val is not None:
        is_earlier = nodes.times[unused] < nodes.times[val].max()
        train, test = unused[is_earlier], unused[~is_earlier]
    elif train is None and test is None:
        train, test = cut_off_latest(unused, nodes, TEST_SHARE, cuts_to_follow=1)
    train = unused if train is None else train
    test = unused if test is None else test
    if val is None:
        usable = known_before(train, test, nodes)
        _, val = cut_off_latest(usable, nodes, VAL_SHARE / (1 - TEST_SHARE), cuts_to_follow=0)
        # The labels that come too late for the test part go with the validation nodes, which `checked` then trims.
        if len(val):
            is_later = nodes.times[train] >= nodes.times[val].min()
            train, val = train[~is_later], train[is_later]
    return Split(*(np.sort(rows).astype(np.int32) for rows in (train, val, test)))


def _given_parts(parts: Sequence[Any], known: np.ndarray, node_type: str) -> tuple[list[np.ndarray | None], np.ndarray]:
    """The labelled rows of each part that is given, ascending, and the labelled rows that are in none."""
    given = [None if part is None else _part_rows(part, len(known), node_type) for part in parts]
    uses = np.zeros(len(known), int)
    for rows in given:
        if rows is not None:
            uses[rows] += 1
    if (uses > 1).any():
        raise LspiError(f"Node {np.argmax(uses > 1)} is in more than one of the training, validation and test sets.")
    return [None if rows is None else rows[known[rows]] for rows in given], np.flatnonzero(known & (uses == 0))


def _part_rows(part: Any, count: int, node_type: str) -> np.ndarray:
    """Row numbers or a mask as distinct, ascending row numbers."""
    part = np.asarray(part)
    if part.shape == (count,) and (part.dtype == bool or (count > 2 and np.isin(part, (0, 1)).all())):
        part = np.flatnonzero(part)
    if not np.ndim(part):
        raise LspiError(f"train, val and test are each row numbers or a mask, not {part!r}.")
    return np.flatnonzero(np.bincount(node_rows(part, count, "The split", node_type), minlength=count))


def _draw(
    rows: np.ndarray, classes: sp.csr_array, draws: np.ndarray, below: float, reserve: int
) -> tuple[np.ndarray, np.ndarray]:
    """Take the `rows` whose draw is `below` a bound, and the lowest of each class. Return the rest and the taken.

    The `reserve` highest nodes of a class are left for the other parts, or one if it has only two. New nodes cannot
    make an old one the lowest of its class, so they do not move it into the taken part, unless it was in reserve.
    """
    rows = rows[np.argsort(draws[rows], kind="stable")]
    members = classes[rows].tocsc()  # each class lists its places in `rows`, lowest draw first
    sizes = np.diff(members.indptr)
    class_of = np.repeat(np.arange(len(sizes)), sizes)
    higher_members = members.indptr[class_of + 1] - 1 - np.arange(members.nnz)
    reserved = np.zeros(len(rows), bool)
    reserved[members.indices[higher_members < np.clip(sizes - 1, 1, reserve)[class_of]]] = True

    taken = (draws[rows] < below) & ~reserved
    free = ~reserved[members.indices]
    _, lowest = np.unique(class_of[free], return_index=True)
    taken[members.indices[free][lowest]] = True
    return rows[~taken], rows[taken]
