"""Numbers the nodes that cells of ids name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import LspiError
from ...graph import NodeSet
from ...graph.checks import check_node_count
from ...tasks.class_names import NO_VALUE_PATTERN, no_value_words
from ...workers import in_parallel
from .cells import Table, concatenated, factorize, release_memory
from .id_types import id_type_of
from .ids import (
    AS_WRITTEN,
    check_no_lists,
    check_no_lookalikes,
    checked_ids,
    matching,
    missing_advice,
    without_zero_fractions,
)


@dataclass(eq=False)
class End:
    """The nodes that some rows name in one column. A row may name none, one or several.

    Attributes:
        type: The node type.
        table: The rows.
        column: The column of ids, or None where each row is itself a node.
        rows: (items,) ascending row of each item, or None if item `i` is in row `i`.
        ids: (items,) the id of each item until it is numbered. None where each row is itself a node.
        nodes: (items,) node numbers. Where there are `ids`, `number_nodes` fills these in.
    """

    type: str
    table: Table
    column: str | None
    rows: np.ndarray | None
    ids: pa.ChunkedArray | None
    nodes: np.ndarray

    def item_rows(self) -> np.ndarray:
        """The (items,) row of each item."""
        return np.arange(self.table.length) if self.rows is None else self.rows

    def error_at(self, item: int, problem: str) -> LspiError:
        """The error for a `problem` with an `item`, which names the table and the item's row."""
        return self.table.error_at(self.item_rows()[item], problem)


def read_end(node_type: str, table: Table, column: str, separator: str | None) -> End:
    """The nodes of `node_type` that `column` names in `table`, split at `separator`. They are not yet numbered."""
    table.check_precision(column)
    # The `missing` words stay for now, since a node table may declare them as ids.
    rows, ids = replace(table, missing=None).items(column, separator)
    return End(node_type, table, column, rows, ids, np.empty(0, np.int32))


def number_nodes(ends: Sequence[End], declared: Mapping[str, NodeSet]) -> dict[str, NodeSet]:
    """Fill in the node numbers of every end, and drop its items that mean "no value".

    Args:
        ends: All the columns of ids in the graph.
        declared: The nodes of the types that have a table.

    Returns:
        The nodes of every type. A type without a table takes its ids from `ends`, in order of first appearance.

    Raises:
        LspiError: An id is not in its type's table, may mean "no value", or was damaged by an export.
    """
    types = list(dict.fromkeys([*declared, *(end.type for end in ends)]))

    def number(node_type: str) -> NodeSet:
        named = [end for end in ends if end.type == node_type and end.ids is not None]
        if node_type not in declared:
            return _number_new(node_type, named)
        if named:
            _number_declared(named, declared[node_type])
        return declared[node_type]

    nodes = dict(zip(types, in_parallel(number, types), strict=True))
    for end in ends:
        end.ids = None
    release_memory()
    return nodes


def _number_new(node_type: str, ends: list[End]) -> NodeSet:
    """Number the ids in the `ends` of a `node_type` without a table."""
    for end in ends:
        _drop_words(end, end.table.missing or ())
    ids, numbers = factorize(concatenated([end.ids for end in ends]))
    check_node_count(node_type, len(ids))
    words = matching(ids, NO_VALUE_PATTERN)
    words = words.filter(pc.not_equal(pc.utf8_lower(words), "unknown"))  # many lists of categories have one so called
    if len(words):
        _check_no_words([end for end in ends if end.table.missing is None], words)
    if not any(end.table.exact_ids for end in ends):
        refusal = partial(_refusal, ends)
        check_no_lists(ids, refusal, AS_WRITTEN)
        check_no_lookalikes(ids, refusal)
        plain = checked_ids(ids, refusal)
        if not plain.equals(ids):
            ids, merged = factorize(pa.chunked_array([plain]))
            numbers = merged[numbers]
    _hand_out(numbers, ends)
    texts = ids.to_pylist()
    return NodeSet(len(ids), texts, id_type=id_type_of([(end.table, str(end.column)) for end in ends], texts))


def _number_declared(ends: list[End], nodes: NodeSet) -> None:
    """Look up the ids in the `ends` of a type whose table declares these `nodes`."""
    known = pa.array(nodes.node_ids(), pa.large_string())
    for end in ends:
        words = pa.array(end.table.missing or (), known.type)
        if len(words):
            _drop_words(end, words.filter(pc.invert(pc.is_in(words, known))).to_pylist())
    _hand_out(_positions(concatenated([end.ids for end in ends]).cast(known.type), known), ends)
    for end in ends:
        if (end.nodes < 0).any() and not end.table.exact_ids:
            _match_whole_numbers(end, known)
        if (end.nodes < 0).any():
            raise _undeclared(end, nodes)


def _match_whole_numbers(end: End, known: pa.Array) -> None:
    """Give the items of `end` that have no node yet the one whose `known` id differs only as 12 and 12.0 do."""
    items = np.flatnonzero(end.nodes < 0)
    ids, codes = factorize(concatenated([end.ids]).take(items))
    checked_ids(ids, partial(_refusal, [end]))
    end.nodes = end.nodes.copy()
    end.nodes[items] = _positions(without_zero_fractions(ids.cast(known.type)), without_zero_fractions(known))[codes]


def _positions(ids: pa.Array | pa.ChunkedArray, known: pa.Array) -> np.ndarray:
    return pc.index_in(ids, known).fill_null(-1).to_numpy()


def _hand_out(numbers: np.ndarray, ends: list[End]) -> None:
    """Give each of the `ends` its stretch of `numbers`, which has an entry for each of their items."""
    start = 0
    for end in ends:
        stop = start + (end.table.length if end.rows is None else len(end.rows))
        end.nodes = numbers[start:stop]
        start = stop


def _drop_words(end: End, words: Sequence[str]) -> None:
    if words and end.ids is not None:
        kept = pc.invert(pc.is_in(end.ids, pa.array(words, end.ids.type)))
        end.rows, end.ids = end.item_rows()[kept.to_numpy()], end.ids.filter(kept)


def _check_no_words(ends: list[End], words: pa.Array) -> None:
    """Refuse a cell that holds only `words`. Among the other items of a list, such a word is an item too."""
    for end in ends:
        ids, rows = concatenated([end.ids]), end.item_rows()
        is_word = pc.is_in(ids, words.cast(ids.type)).to_numpy(zero_copy_only=False)
        items = np.flatnonzero(~np.isin(rows, rows[~is_word]))
        if len(items):
            found = pc.unique(ids.take(items)).to_pylist()
            advice = missing_advice(found, f"the id of one {end.type}")
            raise end.error_at(int(items[0]), f"column {end.column!r} holds {found[0]!r}, {advice}")


def _refusal(ends: list[End], text: str, problem: str) -> LspiError:
    """The error for the id `text`, at the first place where one of the `ends` has it."""
    for end in ends:
        item = pc.index(end.ids, text).as_py()
        if item >= 0:
            return end.error_at(item, f"column {end.column!r} holds {text!r}, {problem}")
    return LspiError(f"{ends[0].table.name}: column {ends[0].column!r} holds {text!r}, {problem}")


def _undeclared(end: End, nodes: NodeSet) -> LspiError:
    item = int(np.argmax(end.nodes < 0))
    text = concatenated([end.ids])[item].as_py()
    problem = f"the {end.type} {text!r} is not in the table of [nodes.{end.type}], but column {end.column!r} names it."
    if no_value_words([text]):
        remedy = f"If it means \"no value\", say missing = ['{text}']."
    elif nodes.ids is None:
        remedy = "Without an id column, nodes are numbered from 0."
    else:
        remedy = "Add it there. A table that only gives some nodes their labels belongs under [labels] instead."
    return end.error_at(item, f"{problem} {remedy}")
