"""The labels and the split of the target nodes, from their own table or from a table of labels."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ... import limits
from ...errors import LspiError, naming
from ...reporting import log
from ...tasks.class_names import look_like_amounts, no_value_words, other_spelling
from ..assembly import GivenLabels, label_values
from .cells import Table, factorize
from .ids import as_whole_numbers, check_no_lists, missing_advice
from .manifest import LabelSpec, NodeSpec
from .numbering import End
from .splits import NO_PART, PARTS, parts_from_column

_AS_WRITTEN = "If they are classes as they are written, say exact_labels = true."


def read_labels(spec: NodeSpec, table: Table, numbers: np.ndarray, parts: np.ndarray) -> GivenLabels | None:
    """Read the labels in the target type's own table.

    Args:
        spec: The type's entry, which names a label column.
        table: A row for each of some or all target nodes.
        numbers: (rows,) the node of each row.
        parts: (nodes,) each target node's part of the split, or `NO_PART`.

    Returns:
        The labels of all the target nodes, or None if no node has one.
    """
    classes, rows, codes = _read_classes(table, str(spec.label), spec.separator, spec.exact_labels)
    if not classes:
        return None
    return GivenLabels(label_values(numbers[rows], codes, len(parts), len(classes)), classes, members_of_parts(parts))


def read_label_table(spec: LabelSpec, end: End, parts: np.ndarray) -> GivenLabels | None:
    """Read a table of labels, in which a node has any number of rows.

    Args:
        spec: The `[labels]` entry.
        end: The numbered nodes of the table's id column.
        parts: (nodes,) each target node's part of the split as the node table gives it, or `NO_PART`.

    Returns:
        The labels, or None if no node has one.
    """
    table, node_count = end.table, len(parts)
    classes, rows, codes = _read_classes(table, str(spec.label), spec.separator, spec.exact_labels)
    if not classes:
        return None
    node_of_row = nodes_of_rows(spec, end, rows)
    nodes, codes = np.divmod(np.unique(node_of_row[rows] * len(classes) + codes), len(classes))
    if spec.split:
        parts = parts_of_nodes(table, spec.split, node_of_row, node_count)
    return GivenLabels(label_values(nodes, codes, node_count, len(classes)), classes, members_of_parts(parts))


def nodes_of_rows(spec: LabelSpec, end: End, labelled: np.ndarray) -> np.ndarray:
    """The (rows,) node in the id column `end` of each row of the table `spec`, or -1. The `labelled` rows need one."""
    table = end.table
    if (np.diff(end.item_rows()) == 0).any():
        raise LspiError(f"{table.name}: column {spec.id!r} holds lists of ids. Give each node a row of its own.")
    node_of_row = np.full(table.length, -1, np.int64)
    node_of_row[end.item_rows()] = end.nodes
    if (node_of_row[labelled] < 0).any():
        row = labelled[np.argmin(node_of_row[labelled])]
        raise table.error_at(row, f"the id column {spec.id!r} is empty. Give the label a node, or delete the row.")
    return node_of_row


def members_of_parts(parts: np.ndarray) -> list[np.ndarray | None]:
    """The nodes of each part of the split, or None for a part without any."""
    members = [np.flatnonzero(parts == part) for part in PARTS]
    return [nodes if len(nodes) else None for nodes in members]


def parts_of_nodes(table: Table, column: str, node_of_row: np.ndarray, node_count: int) -> np.ndarray:
    """The (nodes,) part that each node's rows name in `column`."""
    row_parts = parts_from_column(table, column)
    rows = np.flatnonzero((row_parts != NO_PART) & (node_of_row >= 0))
    parts = np.full(node_count, NO_PART)
    parts[node_of_row[rows]] = row_parts[rows]
    differing = rows[parts[node_of_row[rows]] != row_parts[rows]]
    if len(differing):
        raise table.error_at(
            differing[0],
            f"column {column!r} holds {table.cell(column, differing[0])!r}, but another row of this node names "
            "another part. Put all of a node's rows in one part.",
        )
    return parts


def _read_classes(
    table: Table, column: str, separator: str | None, exact: bool
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The class names in `column`, and the (labels,) ascending row and class number of each label."""
    rows, items = table.items(column, separator)
    if rows is None:
        rows = np.arange(table.length)
    written, written_codes = factorize(items)
    names = written if exact else as_whole_numbers(written)
    classes = sorted(pc.unique(names).to_pylist(), key=_class_order)
    with naming(f"{table.name}, column {column!r}"):
        limits.check_limit(
            "the number of classes",
            len(classes),
            limits.CLASSES,
            "Is this the right label column? To predict a number, say value in place of label.",
        )
    codes = pc.index_in(names, pa.array(classes, names.type)).to_numpy()[written_codes]

    def refusal(name: str, problem: str) -> LspiError:
        row = rows[np.argmax(codes == classes.index(name))]
        return table.error_at(row, f"the label column {column!r} holds {name!r}, {problem}")

    words = no_value_words(classes) if table.missing is None else []
    if words:
        raise refusal(words[0], missing_advice(words, "a class"))
    if not exact:
        check_no_lists(names, refusal, _AS_WRITTEN)
        spellings = other_spelling(classes, np.bincount(codes))
        if spellings:
            rarer, usual = spellings
            raise refusal(rarer, f"which looks like another spelling of {usual!r}. Spell them alike. {_AS_WRITTEN}")
        if look_like_amounts(classes, len(codes)):
            problem = f"one of {len(classes):,} different numbers, which look like amounts."
            remedy = f"To predict the number, say value = {column!r} in place of label."
            raise refusal(classes[-1], f"{problem} {remedy} {_AS_WRITTEN}")
    if len(classes) == 1:
        message = "%s: the label column %r holds only the class %r. That will do to predict, but not to train."
        log.warning(message, table.name, column, classes[0])
    return classes, rows, codes


def _class_order(name: str) -> tuple[int, str]:
    """Names in alphabetical order, then whole numbers by their length, so that 2 comes before 10."""
    return (len(name) if name.isdecimal() else 0), name
