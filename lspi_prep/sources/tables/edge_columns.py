"""The feature columns of `[[edges]]` entries. All the entries of a relation end up with the same ones."""

from collections.abc import Sequence
from dataclasses import replace

from ...errors import LspiError
from ...graph import spell_relation
from ...graph.columns import Column, Encoding, Rule, empty_column
from .cells import Table
from .features import read_columns
from .manifest import EdgeSpec


def read_edge_columns(
    specs: Sequence[EdgeSpec], tables: Sequence[Table], earlier: Encoding
) -> list[tuple[Column, ...]]:
    """Read the columns of one relation.

    Args:
        specs: The relation's entries.
        tables: The table of each.
        earlier: The relation's rules in an earlier build, whose kinds are used in place of any guess.

    Returns:
        For each entry, every column that any entry names, with a cell per row of its table. A column that it does not
        name is empty.
    """
    own_columns = []
    for spec, table in zip(specs, tables, strict=True):
        columns = read_columns(
            table, spec.columns, date_formats=spec.dates, exact_categories=spec.exact_categories, earlier=earlier
        )
        own_columns.append({column.name.casefold(): column for column in columns})
    if len(specs) == 1:
        return [tuple(own_columns[0].values())]
    aligned: list[list[Column]] = [[] for _ in specs]
    for name in dict.fromkeys(name for columns in own_columns for name in columns):
        filled = {
            number: columns[name]
            for number, columns in enumerate(own_columns)
            if name in columns and not columns[name].is_missing().all()
        }
        lead = next(iter(filled.values()), None) or next(columns[name] for columns in own_columns if name in columns)
        for number, table in enumerate(tables):
            column = filled.get(number) or empty_column(_rule_of(lead), table.length)
            if _spell_kind(column) != _spell_kind(lead):
                raise LspiError(
                    f"{table.name}: column {column.name!r} is {_spell_kind(column)}, but another entry of "
                    f"{spell_relation(specs[0].key)} has it as {_spell_kind(lead)}. Write it alike in both, or say "
                    f'categorical = ["{column.name}"] in both.'
                )
            aligned[number].append(replace(lead, cells=column.cells))
    return [tuple(columns) for columns in aligned]


def _rule_of(column: Column) -> Rule:
    """A rule that has only the name, the kind and the width of `column`."""
    length = column.cells.shape[1] if column.kind == "vector" else 0
    return Rule(column.name, column.kind, components=(Rule(column.name, "numeric"),) * length)


def _spell_kind(column: Column) -> str:
    return f"a vector of {column.cells.shape[1]}" if column.kind == "vector" else column.kind
