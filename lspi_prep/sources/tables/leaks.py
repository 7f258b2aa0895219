"""Refuse a manifest that reads the answer's own column a second time.

Only a manifest knows which table a column came from, and that holds for a table of any size. The checks by content,
which every graph passes, are in `lspi_prep.tasks.leaks`.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ...errors import LspiError
from ...graph import spell_relation

if TYPE_CHECKING:
    from .manifest import EdgeSpec, Manifest, TableSpec


def check_column_uses(manifest: "Manifest") -> None:
    """Refuse a `manifest` in which the label or value, or an end of the links to predict, is also an input."""
    for target in (manifest.nodes.get(manifest.target or ""), manifest.labels):
        if target is None:
            continue
        for column, use in _inputs(manifest, target.table):
            if same_column(column, target.label):
                raise LspiError(f"{column!r} is both the label and {use}, which would give the answer away.")
            if same_column(column, target.value):
                raise LspiError(f"{column!r} is both the value and {use}, which would give the answer away.")
    for edge in manifest.edges:
        if not edge.predicted:
            continue
        for node_type, node in manifest.nodes.items():
            for end in edge.ends:
                is_feature = any(same_column(end.column, column) for column in node.columns)
                is_own_id = node_type == end.type and same_column(end.column, node.id)
                if node.table is edge.table and is_feature and not is_own_id:
                    raise LspiError(
                        f"{end.column!r} holds the links to predict, so as a feature it would give them away."
                    )
        for other in manifest.edges:
            if other.table is edge.table and not other.predicted:
                _check_other_relation(edge, other)


def _check_other_relation(predicted: "EdgeSpec", other: "EdgeSpec") -> None:
    """Refuse an end of the `predicted` links as a feature of `other` edges from their table, which are not held out."""
    for end in predicted.ends:
        is_feature = any(same_column(end.column, column) for column in other.columns)
        if is_feature and not any(same_column(end.column, own.column) for own in other.ends):
            raise LspiError(
                f"{end.column!r} holds the links to predict, so as a feature of {spell_relation(other.key)} it would "
                "give them away."
            )


def _inputs(manifest: "Manifest", table: "TableSpec") -> Iterator[tuple[str | None, str]]:
    """Each column of `table` that becomes an input, and what it is used as."""
    for node_type, node in manifest.nodes.items():
        if node.table is table:
            if node.time is not None:
                yield node.time.column, f"the time of {node_type}"
            for column in node.columns:
                yield column, f"a feature of {node_type}"
    for edge in manifest.edges:
        if edge.table is table:
            if edge.time is not None:
                yield edge.time.column, f"the time of {spell_relation(edge.key)}"
            if not _has_own_time(manifest, edge):
                yield from _edge_inputs(edge)


def _edge_inputs(edge: "EdgeSpec") -> Iterator[tuple[str | None, str]]:
    yield edge.weight, f"the weight of {spell_relation(edge.key)}"
    for column in edge.columns:
        yield column, f"a feature of {spell_relation(edge.key)}"
    for end in edge.ends:
        yield end.column, f"an end of {spell_relation(edge.key)}"


def _has_own_time(manifest: "Manifest", edge: "EdgeSpec") -> bool:
    """Whether `edge` comes from the table of a target with times, and has another time column than that target."""
    target = manifest.nodes.get(manifest.target or "")
    if target is None or target.table is not edge.table or target.time is None or edge.time is None:
        return False
    return manifest.labels is None and not same_column(target.time.column, edge.time.column)


def edges_with_answers(manifest: "Manifest") -> Iterator[tuple["EdgeSpec", str, str]]:
    """Each entry of `manifest` that reads the answers as history, with their column and what it uses them as.

    Such an entry is honest only if each of its rows is later than that row's target node.
    """
    for edge in manifest.edges:
        if _has_own_time(manifest, edge):
            target = manifest.nodes[str(manifest.target)]
            for column, use in _edge_inputs(edge):
                if same_column(column, target.label or target.value):
                    yield edge, str(column), use


def same_column(first: str | None, second: str | None) -> bool:
    """Whether both are given, and name one column in any letter case."""
    if not first or not second:
        return False
    return first.casefold() == second.casefold()
