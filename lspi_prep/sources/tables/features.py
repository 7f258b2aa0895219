"""A table's feature columns, each read as the kind that is recorded, declared or plain from its cells."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import LspiError
from ...graph.columns import TRUTH_VALUES, Column, Encoding, Kind, Rule, empty_column
from ...workers import in_parallel
from .categories import check_is_categorical, check_spellings
from .cells import Table, factorize, holds_lists
from .lists import holds_vectors, joined_items, read_vectors
from .numbers import without_missing_words
from .times import holds_times, in_seconds, read_times

MOSTLY_NUMBERS = 0.75
"""A column with this share of numbers among its distinct values is a numeric one with faults."""


def read_columns(
    table: Table,
    kinds: Mapping[str, Kind | None],
    *,
    date_formats: Mapping[str, str] | None = None,
    exact_categories: bool = False,
    earlier: Encoding = (),
) -> tuple[Column, ...]:
    """Read the feature columns of any table.

    Args:
        table: The table.
        kinds: The declared kind of each column, or None where its cells are to decide.
        date_formats: The `strptime` format of some time columns.
        exact_categories: Whether categories that are spelt nearly alike are different ones, rather than an error.
        earlier: The rules of an earlier build. A column that has one is read as its kind, without any guess.

    Returns:
        The columns, in the order of `kinds`.

    Raises:
        LspiError: A cell does not fit its column's kind, or the kind is in doubt.
    """
    rules = {rule.name.casefold(): rule for rule in earlier}
    formats = date_formats or {}

    def read(name: str) -> Column:
        rule = rules.get(name.casefold())
        if rule is not None:
            return _read_as_recorded(table, name, rule, formats.get(name))
        kind = kinds[name]
        column = _read_undeclared(table, name) if kind is None else _read_as(table, name, kind, formats.get(name))
        if column.kind != "categorical":
            return column
        if not exact_categories:
            check_spellings(table, name)
        return Column(name, column.kind, column.cells, exact=exact_categories)

    return tuple(in_parallel(read, kinds))


def _read_as_recorded(table: Table, name: str, rule: Rule, date_format: str | None) -> Column:
    if rule.kind != "vector":
        return _read_as(table, name, rule.kind, date_format, rule.date_format)
    if holds_vectors(table.columns[name].type):
        return read_vectors(table, name)
    example = next(filter(None, joined_items(table, name)), None)
    if example is not None:
        raise LspiError(f"{table.name}: column {name!r} held lists of numbers, but now holds {example!r}.")
    return empty_column(rule, table.length)


def _read_as(table: Table, name: str, kind: Kind, date_format: str | None, earlier_format: str | None = None) -> Column:
    if holds_lists(table.columns[name].type):
        return Column(name, "text" if kind == "text" else "tags", joined_items(table, name))
    if kind == "time":
        times = read_times(table, name, date_format, earlier_format)
        return Column(name, kind, times.seconds, date_format=times.format)
    if kind == "numeric" and pa.types.is_duration(table.columns[name].type):
        return Column(name, kind, in_seconds(table.columns[name]))
    if kind in ("numeric", "boolean"):
        values, is_other_text = table.numbers(name)
        if is_other_text.any():
            truths = _truth_values(table, name)
            values, is_other_text = np.where(is_other_text, truths, values), is_other_text & np.isnan(truths)
        expected = "a finite number" if kind == "numeric" else "true or false"
        remedy = f"The earlier build read the column as {kind}, so mend the cell or list its word under missing."
        _check_numbers(table, name, is_other_text | np.isinf(values), f"which is not {expected}. {remedy}")
        return Column(name, kind, values)
    distinct, codes = factorize(table.text(name))
    return Column(name, kind, distinct.to_numpy(zero_copy_only=False)[codes].tolist())  # equal cells share a string


def _read_undeclared(table: Table, name: str) -> Column:
    data_type = table.columns[name].type
    if holds_vectors(data_type):
        return read_vectors(table, name)
    if holds_lists(data_type):
        return _read_as(table, name, "tags", None)
    if pa.types.is_duration(data_type):
        return _read_as(table, name, "numeric", None)
    if not pa.types.is_integer(data_type) and not pa.types.is_floating(data_type) and holds_times(table, name):
        return _read_as(table, name, "time", None)
    values, is_other_text = table.numbers(name)
    if _is_mostly_numbers(table, name, values, is_other_text):
        problem = (
            "which is not a finite number. Mend the cell, list its word under missing if it means no value, "
            f'or say categorical = ["{name}"].'
        )
        _check_numbers(table, name, is_other_text | np.isinf(values), problem)
        return Column(name, "numeric", values)
    truths = _truth_values(table, name)
    if np.isnan(values).all() and not np.isnan(truths[is_other_text]).any():
        return Column(name, "boolean", truths)
    check_is_categorical(table, name)
    return _read_as(table, name, "categorical", None)


def _is_mostly_numbers(table: Table, name: str, values: np.ndarray, is_other_text: np.ndarray) -> bool:
    """Whether numbers fill most of the cells, or make up `MOSTLY_NUMBERS` of the distinct values."""
    numbers = values[~np.isnan(values)]
    if not is_other_text.any() or len(numbers) > is_other_text.sum():
        return True
    distinct_numbers = len(np.unique(numbers))
    distinct_words = len(pc.unique(table.text(name).filter(is_other_text)))
    return distinct_numbers >= MOSTLY_NUMBERS * (distinct_numbers + distinct_words)


def _truth_values(table: Table, name: str) -> np.ndarray:
    """(rows,) 1 or 0 where the column `name` has a word for true or false, and NaN elsewhere."""
    words = pc.utf8_lower(without_missing_words(table.text(name), table.missing))
    return pc.take(list(TRUTH_VALUES.values()), pc.index_in(words, pa.array(TRUTH_VALUES.keys()))).to_numpy()


def _check_numbers(table: Table, name: str, is_faulty: np.ndarray, problem: str) -> None:
    if is_faulty.any():
        row = int(np.argmax(is_faulty))
        owner = "" if table.node_id is None else f" for node {table.node_id(row)!r}"
        raise table.error_at(row, f"column {name!r} holds {table.cell(name, row)!r}{owner}, {problem}")
