"""Find inputs that hold the answer, by their content. Each comparison stops at the first row that differs."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..errors import LspiError
from ..graph import EdgeRows, Graph, NodeSet, Relation, RelationKey, spell_relation
from ..graph.columns import TRUTH_VALUES, Column
from ..graph.snapshots import edge_rows_of, existing_from
from ..reporting import log

type Cell = str | float | None
"""A cell in a form that ignores spelling: a number, text without case and outer spaces, or None if it is empty."""

LEAST_ROWS = 30
LEAST_REPEATS = 10
"""A copy needs `LEAST_ROWS` rows, and this many outside the commonest answer that repeat an earlier row."""
LEAST_LINKS = 8
"""A column gives links away once it names a neighbour of this many nodes, or of three if the ids are not numbers."""
SAMPLED_NODES = 5000

_FLOAT32_STEP = float(np.finfo(np.float32).eps)


def _declared_columns(graph: Graph, node_type: str, columns: Mapping[str, Collection[str]] | None) -> list[Column]:
    """The columns of `node_type` that have one value per cell and are named in `columns`. None names them all."""
    return [
        column
        for column in graph.nodes[node_type].columns
        if getattr(column.cells, "ndim", 1) == 1 and (columns is None or column.name in columns.get(node_type, ()))
    ]


def _declared_relations(graph: Graph, relations: Collection[RelationKey] | None) -> list[Relation]:
    """The relations of `graph` whose keys are in `relations`. None names them all."""
    return [relation for relation in graph.relations if relations is None or relation.key in relations]


def check_answers(
    graph: Graph,
    rows: np.ndarray,
    answer_of: Callable[[int], tuple[str, ...]],
    columns: Mapping[str, Collection[str]] | None,
    relations: Collection[RelationKey] | None,
) -> None:
    """Refuse a column, a weight or an edge's end that copies the answers of the target nodes.

    A target's own column or neighbour that matches them one to one under other names may be an honest, decisive input.
    That is only reported.

    Args:
        graph: The graph.
        rows: (n,) target nodes.
        answer_of: Gives the class names of one of `rows`.
        columns: The names of the columns that are read, by node type, or None for all.
        relations: The relations that are read, or None for all.
    """
    for what, cells, may_be_honest in _inputs(graph, rows, columns, relations):
        pairs = _one_to_one((cell, answer_of(row)) for row, cell in cells)
        if pairs is None:
            continue
        cell, answer = next(iter(pairs.items()))
        finding = f"{what} matches the label of {graph.target} one to one ({cell!r} always means {', '.join(answer)!r})"
        literal = all(_mentions(cell, name) for cell, names in pairs.items() for name in names)
        if literal or not may_be_honest:
            raise LspiError(f"{finding}, which would give the answer away. Leave it out of the graph.")
        log.warning("%s. Leave it out unless it is known before the label is.", finding)


def check_amounts(
    graph: Graph,
    rows: np.ndarray,
    values: np.ndarray,
    columns: Mapping[str, Collection[str]] | None,
    relations: Collection[RelationKey] | None,
) -> None:
    """As `check_answers`, for an input whose every filled cell is its target node's number in the (nodes,) `values`."""
    for what, cells, _ in _inputs(graph, rows, columns, relations):
        if _copies((cell, float(values[row])) for row, cell in cells):
            raise LspiError(
                f"{what} is a copy of the value of {graph.target}, which would give the answer away. "
                "Leave it out of the graph."
            )


class _Input(NamedTuple):
    """What a message calls an input, its `cells` with the target node of each, and if a match `may_be_honest`."""

    what: str
    cells: Iterable[tuple[int, Cell]]
    may_be_honest: bool


def _inputs(
    graph: Graph,
    rows: np.ndarray,
    columns: Mapping[str, Collection[str]] | None,
    relations: Collection[RelationKey] | None,
) -> Iterator[_Input]:
    """The columns of the target nodes `rows`, and what their edges carry and reach. Read each before the next."""
    for column in _declared_columns(graph, graph.target, columns):
        yield _Input(f"The column {column.name!r}", ((row, _cell(column.cells[row])) for row in rows), True)
    for relation in _declared_relations(graph, relations):
        label = spell_relation(relation.key)
        yield from _edge_columns(graph, relation, rows)
        for matrix, other in _leaving(graph, relation):
            if relation.weighted:
                weights = ((row, float(matrix.data[edge])) for row, edge in _edges(matrix, rows))
                yield _Input(f"The weight of {label}", weights, False)
            if other == graph.target:
                continue
            nodes = graph.nodes[other]
            if nodes.ids is not None:
                yield _Input(f"The {other} in {label}", _far_cells(matrix, rows, nodes.ids), True)
            for column in _declared_columns(graph, other, columns):
                what = f"The column {column.name!r} of {other}, reached over {label},"
                yield _Input(what, _far_cells(matrix, rows, column.cells), False)


def _edge_columns(graph: Graph, relation: Relation, rows: np.ndarray) -> Iterator[_Input]:
    """Each column of `relation`, once for each of its ends that is among the target nodes `rows`."""
    if relation.rows is None:
        return
    is_read = np.zeros(graph.nodes[graph.target].count, bool)
    is_read[rows] = True
    for node_type, ends in ((relation.source, relation.rows.sources), (relation.target, relation.rows.targets)):
        if node_type != graph.target:
            continue
        places = np.flatnonzero(is_read[ends] & _exists_in_time(graph, relation, relation.rows, ends))
        if relation.symmetric:  # the reverses come last, and would hide a copy of one end's answer
            places = places[places < len(ends) // 2]
        for column in relation.rows.columns:
            if column.kind != "vector":
                cells = ((ends[place], _cell(column.cells[place])) for place in places)
                yield _Input(f"The column {column.name!r} of {spell_relation(relation.key)}", cells, False)


def check_links(
    graph: Graph,
    predicted: Relation,
    held: np.ndarray,
    columns: Mapping[str, Collection[str]] | None,
    relations: Collection[RelationKey] | None,
) -> None:
    """Refuse held-out edges that are still in their relation, in a copy of it, or named in a column of either end.

    Args:
        graph: The graph without the held-out edges.
        predicted: The relation to predict.
        held: (2, edges) source and target rows of the held-out edges.
        columns: The names of the columns that are read, by node type, or None for all.
        relations: The relations that are read, or None for all.
    """
    if not held.size:
        return
    label = spell_relation(predicted.key)
    if predicted.symmetric:
        held = np.hstack([held, held[::-1]])
    sample = held[:, :: held.shape[1] // SAMPLED_NODES + 1]
    if predicted.matrix[sample[0], sample[1]].any():
        raise LspiError(
            f"Held-out edges are still in {label}, which would give them away. Make the task with hold_out."
        )
    for relation in _declared_relations(graph, relations):
        same_ends = (relation.source, relation.target) == (predicted.source, predicted.target)
        if same_ends and _is_whole_copy(relation, predicted, held, sample):
            raise LspiError(
                f"{spell_relation(relation.key)} has the same edges as {label}, the links to predict, "
                "so it would give them away. Leave it out of the graph."
            )
    ends = ((predicted.source, predicted.target, held), (predicted.target, predicted.source, held[::-1]))
    for end, (node_type, other, edges) in enumerate(ends):
        for column in _declared_columns(graph, node_type, columns):
            matrix = predicted.transposed if end else predicted.matrix
            if _names_neighbours(column, matrix, edges, graph.nodes[other]):
                raise LspiError(
                    f"The column {column.name!r} holds the links to predict ({label}), so as a feature of {node_type} "
                    "it would give them away. Leave it out of the features."
                )


def _cell(value: object) -> Cell:
    text = str(value).strip().casefold()
    try:
        number = float(text)
    except ValueError:
        return TRUTH_VALUES.get(text, text or None)
    return None if math.isnan(number) else number


def _mentions(cell: Cell, name: str) -> bool:
    """Whether `cell` is `name`, or has it as a whole word or an item of a list."""
    if cell == _cell(name):
        return True
    text = name.strip().casefold()
    return isinstance(cell, str) and text in cell and bool(re.search(rf"(?<!\w){re.escape(text)}(?!\w)", cell))


def _one_to_one(rows: Iterable[tuple[Cell, tuple[str, ...]]]) -> dict[Cell, tuple[str, ...]] | None:
    """The answer that each cell stands for, if `rows` pair them one to one often enough to rule out chance.

    Empty cells are passed over, unless they stand for one answer that has no other cell.
    """
    answer_of: dict[Cell, tuple[str, ...]] = {}
    cell_of: dict[Hashable, Cell] = {}
    counts: Counter[tuple[str, ...]] = Counter()
    empty_counts: Counter[tuple[str, ...]] = Counter()
    for cell, answer in rows:
        if cell is None:
            empty_counts[answer] += 1
        elif answer_of.setdefault(cell, answer) != answer or cell_of.setdefault(answer, cell) != cell:
            return None
        else:
            counts[answer] += 1
    if len(empty_counts) == 1 and not empty_counts.keys() & counts.keys():
        counts += empty_counts
    repeats = sum(count - 1 for _, count in counts.most_common()[1:])
    return answer_of if counts.total() >= LEAST_ROWS and repeats >= LEAST_REPEATS else None


def _copies(rows: Iterable[tuple[Cell, float]]) -> bool:
    """Whether every filled cell of `rows` is its answer, to float32's precision, often enough to rule out chance."""
    counts: Counter[float] = Counter()
    for cell, answer in rows:
        if cell is None:
            continue
        if isinstance(cell, str) or not math.isclose(cell, answer, rel_tol=_FLOAT32_STEP):
            return False
        counts[answer] += 1
    return counts.total() >= LEAST_ROWS and counts.total() - max(counts.values()) >= LEAST_REPEATS


def _leaving(graph: Graph, relation: Relation) -> Iterator[tuple[sp.csr_array, str]]:
    """The matrix and the far type for each way in which `relation` leaves the target type of `graph`.

    An edge that is later than its target node is no input of that node, and is left out.
    """
    has_times = graph.nodes[graph.target].time is not None
    if relation.source == graph.target:
        yield _edges_in_time(graph, relation, False) if has_times else relation.matrix, relation.target
    if relation.target == graph.target:
        yield _edges_in_time(graph, relation, True) if has_times else relation.transposed, relation.source


def _edges_in_time(graph: Graph, relation: Relation, backwards: bool) -> sp.csr_array:
    """The matrix of the edges of `relation`, which may be walked `backwards`, that exist by their start's time."""
    rows = edge_rows_of(relation)
    starts, ends = (rows.targets, rows.sources) if backwards else (rows.sources, rows.targets)
    kept = _exists_in_time(graph, relation, rows, starts)
    weights = np.ones(kept.sum(), bool) if rows.weights is None else rows.weights[kept]
    shape = relation.matrix.shape[::-1] if backwards else relation.matrix.shape
    return sp.csr_array((weights, (starts[kept], ends[kept])), shape)


def _exists_in_time(graph: Graph, relation: Relation, rows: EdgeRows, targets: np.ndarray) -> np.ndarray:
    """The mask of the `rows` of `relation` that exist when their ends, the (rows,) `targets`, are predicted."""
    time = graph.nodes[graph.target].time
    if time is None:
        return np.ones(len(rows), bool)
    return existing_from(graph, relation, rows) <= time.cells[targets]


def _edges(matrix: sp.csr_array, rows: np.ndarray) -> Iterator[tuple[int, int]]:
    """Each edge of `rows`, as its row and its place in `matrix`."""
    for row in rows:
        for edge in range(matrix.indptr[row], matrix.indptr[row + 1]):
            yield row, edge


def _far_cells(matrix: sp.csr_array, rows: np.ndarray, cells: Sequence[object]) -> Iterator[tuple[int, Cell]]:
    """For each edge of `rows`, its row and the cell of the node that it reaches."""
    return ((row, _cell(cells[matrix.indices[edge]])) for row, edge in _edges(matrix, rows))


def _is_whole_copy(relation: Relation, predicted: Relation, held: np.ndarray, sample: np.ndarray) -> bool:
    """Whether `relation` has just the edges of `predicted` and the `held` ones, of which `sample` has a few."""
    matrix = relation.matrix
    if matrix.nnz < LEAST_ROWS or not matrix[sample[0], sample[1]].all():
        return False
    whole = predicted.matrix.astype(bool) + sp.csr_array((np.ones(held.shape[1], bool), tuple(held)), matrix.shape)
    return not (whole != matrix.astype(bool)).nnz


def _names_neighbours(column: Column, matrix: sp.csr_array, held: np.ndarray, others: NodeSet) -> bool:
    """Whether every filled cell of a node with edges, in `matrix` or `held`, names one of its neighbours.

    Only a sample of the rows is read. At least one cell must name the end of a held-out edge.
    """
    step = matrix.shape[0] // SAMPLED_NODES + 1
    held = held[:, held[0] % step == 0]
    held_matrix = sp.csr_array((np.ones(held.shape[1], bool), tuple(held)), matrix.shape)
    found, names_held = [], False
    for row in range(0, matrix.shape[0], step):
        hidden, known = (part.indices[part.indptr[row] : part.indptr[row + 1]] for part in (held_matrix, matrix))
        cell = _cell(column.cells[row])
        if cell is None or not len(hidden) + len(known):
            continue
        if any(_mentions(cell, others.node_id(node)) for node in hidden):
            names_held = True
        elif not any(_mentions(cell, others.node_id(node)) for node in known):
            return False
        found.append(cell)
    least = 3 if all(isinstance(cell, str) for cell in found) else LEAST_LINKS
    return names_held and len(found) >= least and len(set(found)) > 1
