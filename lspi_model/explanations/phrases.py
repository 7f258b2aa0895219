"""Evidence as short phrases for a person."""

from collections.abc import Sequence

from lspi_prep.paths.connections import spell_nodes

from .records import ColumnEvidence, NeighborEvidence, NodeName

_TOLD_COLUMNS = 3
_LEAST_SHARE = 0.15
"""A column is told if its effect is at least this share of the strongest one's."""


def phrases(
    contribution: float,
    columns: Sequence[ColumnEvidence],
    neighbors: Sequence[NeighborEvidence],
    through: NodeName | None = None,
) -> tuple[str, ...]:
    """The `columns` that agree with the `contribution`, the node `through` which most comes, and the `neighbors`."""
    agreeing = [column for column in columns if column.effect * contribution > 0][:_TOLD_COLUMNS]
    agreeing = [column for column in agreeing if column.value != column.usual] or agreeing
    told = [column for column in agreeing if abs(column.effect) >= _LEAST_SHARE * abs(agreeing[0].effect)]
    gateway = [] if through is None else [f"above all through {through.type} {through.id}"]
    return (*map(_of_column, told), *gateway, *map(_of_neighbor, neighbors))


def spell_value(value: float | str | None) -> str:
    """A cell or a summary for a person. A number has four digits, or all those before its point."""
    if value is None:
        return "empty"
    if isinstance(value, str):
        return value
    return f"{value:.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def _of_column(column: ColumnEvidence) -> str:
    phrase = f"{column.name} is {spell_value(column.value)}"
    if column.usual is None:
        return phrase
    return f"{phrase}, as usual" if column.usual == column.value else f"{phrase}, usually {spell_value(column.usual)}"


def _of_neighbor(neighbor: NeighborEvidence) -> str:
    phrase = f"{neighbor.type} {neighbor.id}"
    if neighbor.label is not None:
        phrase += f" ({spell_value(neighbor.label) or 'no class'})"
    if neighbor.through:
        phrase += f", through {spell_nodes([(node.type, node.id) for node in neighbor.through])}"
    return phrase
