"""How each feature column was read, in lines for a person."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from .columns import Column, Encoding, Rule

SHOWN_COLUMNS = 20
SHOWN_VALUES = 3
_LONGEST_VALUE = 24


def describe_columns(columns: Sequence[Column], encoding: Encoding) -> list[str]:
    """A line for each of `columns` under its rule in `encoding`: kind, missing cells, and range or commonest values.

    Of a wide table, `SHOWN_COLUMNS` are shown and the rest are counted. Numeric columns are the first to be left out.
    """
    numeric_last = sorted(range(len(columns)), key=lambda number: columns[number].kind == "numeric")
    lines = []
    for number in sorted(numeric_last[:SHOWN_COLUMNS]):
        column = columns[number]
        missing = column.is_missing()
        line = f"    column {column.name}: {column.kind}, {np.count_nonzero(missing):,} missing"
        if not missing.all():
            line += f", {_describe_values(column, encoding[number])}"
        lines.append(line)
    left_out = Counter(columns[number].kind for number in numeric_last[SHOWN_COLUMNS:])
    if left_out:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in left_out.items())
        lines.append(f"    and {left_out.total():,} more columns: {kinds}")
    return lines


def _describe_values(column: Column, rule: Rule) -> str:
    if column.kind == "boolean":
        return f"{np.count_nonzero(column.cells == 1):,} true, {np.count_nonzero(column.cells == 0):,} false"
    if column.kind == "vector":
        return f"{rule.width:,} numbers a row, {_range(column)}"
    if column.kind in ("numeric", "time"):
        outliers = 0 if rule.fences is None else np.count_nonzero(rule.fences.is_outside(column.cells))
        return f"{_range(column)}, {outliers:,} far out and pulled in" if outliers else _range(column)
    if column.kind == "categorical":
        counts = Counter(filter(None, column.cells))
        commonest = ", ".join(f"{_quoted(name)} ({count:,})" for name, count in counts.most_common(SHOWN_VALUES))
        return f"{len(counts):,} distinct, commonest {commonest}"
    if column.kind == "tags":
        return f"{len(rule.vocabulary):,} distinct, such as {', '.join(map(_quoted, rule.vocabulary[:SHOWN_VALUES]))}"
    words = [rule.vocabulary[number] for number in np.argsort(rule.weights, kind="stable")[:SHOWN_VALUES]]
    return f"{len(rule.vocabulary):,} words, commonest {', '.join(map(_quoted, words)) or 'none'}"


def _range(column: Column) -> str:
    ends = np.array([np.nanmin(column.cells), np.nanmax(column.cells)])
    if column.kind == "time":
        return " to ".join(str(end).removesuffix("T00:00:00") for end in ends.astype("datetime64[s]"))
    return " to ".join(f"{end:.0f}" if 1e6 <= abs(end) < 1e15 else f"{end:g}" for end in ends)


def _quoted(value: str) -> str:
    return repr(value if len(value) <= _LONGEST_VALUE else value[:_LONGEST_VALUE] + "...")
