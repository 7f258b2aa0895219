"""Results as tables, which `pandas.DataFrame` and `polars.DataFrame` each take in one call.

Both libraries look first for a dict of columns or a list of rows, so a result is one of the two: a `Table` or `Rows`.
"""

import html
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any, Self

from .errors import LspiError, unknown
from .graph import NodeSet
from .graph.id_types import IdType, typed

SHOWN_ROWS, SHOWN_COLUMNS, SHOWN_CHARACTERS = 10, 8, 30


class Tabular:
    """The conversions and the short views of anything that has `columns`."""

    def columns(self) -> dict[str, Any]:
        """A list or an array for each column's name. Ids have the type that they came in."""
        raise NotImplementedError

    def to_pandas(self) -> Any:
        """The table as a `pandas.DataFrame`."""
        import pandas

        return pandas.DataFrame(self.columns())

    def to_polars(self) -> Any:
        """The table as a `polars.DataFrame`."""
        try:
            import polars
        except ModuleNotFoundError as error:
            raise LspiError("to_polars needs Polars. Install it with: pip install polars") from error
        return polars.DataFrame(self.to_arrow())

    def to_arrow(self) -> Any:
        """The table as a `pyarrow.Table`."""
        import pyarrow

        return pyarrow.table(self.columns())

    def __repr__(self) -> str:
        title, lines = self._preview()
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        padded = ["  ".join(map(str.rjust, line, widths, strict=True)) for line in lines]
        return "\n".join([title, *padded]).rstrip()

    def _repr_html_(self) -> str:
        title, (names, *rows) = self._preview()
        head, body = _html_row("th", names), "".join(_html_row("td", row) for row in rows)
        return f"<div><p>{html.escape(title)}</p><table><thead>{head}</thead><tbody>{body}</tbody></table></div>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _preview(self) -> tuple[str, list[list[str]]]:
        """A title, and the texts of the first columns' names and of their first rows."""
        columns = self.columns()
        count = len(next(iter(columns.values()), ()))
        shown = [
            [_cell_text(name), *map(_cell_text, cells[:SHOWN_ROWS])]
            for name, cells in islice(columns.items(), SHOWN_COLUMNS)
        ]
        if len(columns) > SHOWN_COLUMNS:
            shown.append(["..."] * len(shown[0]))
        lines = [list(line) for line in zip(*shown, strict=True)] or [[]]
        if count > SHOWN_ROWS:
            lines.append(["..."] * len(shown))
        return f"{type(self).__name__}: {count:,} rows, {len(columns):,} columns", lines


class Table(Tabular, dict[str, Any]):
    """A read-only dict of columns. As in a data frame, `table[name]` is a column and `len` counts the rows.

    A subclass defines `columns`. As a dataclass, it says `eq=False, repr=False`. It has no attribute called `keys`,
    `values` or `items`.
    """

    @cached_property
    def _columns(self) -> dict[str, Any]:
        return self.columns()

    def __getitem__(self, name: Any) -> Any:
        if name not in self:
            raise KeyError(str(unknown("column", name, self._columns)))
        return self._columns[name]

    def __setitem__(self, name: str, cells: Any) -> None:
        raise TypeError(f"{type(self).__name__} cannot be changed. Make a frame of it first, with .to_pandas().")

    def __iter__(self) -> Iterator[Any]:
        return iter(self._columns)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self._columns

    def __len__(self) -> int:
        return len(next(iter(self._columns.values()), ()))

    def __bool__(self) -> bool:
        """A table has columns even without rows, and Polars reads them only from a dict that is true."""
        return True

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Table) and self.to_arrow().equals(other.to_arrow())

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __reduce__(self) -> tuple[Any, ...]:
        return dict.__new__, (type(self),), vars(self)

    def get(self, name: str, default: Any = None) -> Any:
        """The column `name`, or `default` if there is none."""
        return self._columns.get(name, default)

    def keys(self) -> Any:
        """The names of the columns."""
        return self._columns.keys()

    def values(self) -> Any:
        """The columns."""
        return self._columns.values()

    def items(self) -> Any:
        """Each name with its column."""
        return self._columns.items()


class NodeTable(Table):
    """A dataclass with a row per node. It keeps their `ids` as text, and the `id_type` of its column `id`."""

    ids: list[str]
    id_type: IdType

    def id_column(self) -> Sequence[Any]:
        """The ids, of the type that they came in."""
        return typed(self.ids, self.id_type)

    def typed_as(self, nodes: Sequence[NodeSet]) -> Self:
        """This table with the type that the ids of the first of `nodes` came in."""
        return replace(self, id_type=nodes[0].id_type)  # type: ignore[type-var]

    def as_text(self) -> Self:
        """This table with its ids as text, as files have them."""
        return replace(self, id_type="text")  # type: ignore[type-var]


class Row(Mapping[str, Any]):
    """An object that is also the mapping that its `summary` gives, so that a list of them makes a data frame."""

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def summary(self) -> dict[str, Any]:
        """A value for each column's name."""
        raise NotImplementedError

    def __getitem__(self, name: str) -> Any:
        return self.summary()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.summary())

    def __len__(self) -> int:
        return len(self.summary())

    def __repr__(self) -> str:
        cells = ", ".join(f"{name}={_cell_text(cell)}" for name, cell in self.summary().items() if cell is not None)
        return f"{type(self).__name__}({cells})"


class Rows[T](Tabular, list[T]):
    """A list of `Row`s or of named tuples, with a table's conversions and views."""

    def columns(self) -> dict[str, Any]:
        """A list for each field of the rows."""
        rows: list[Any] = self
        records = [row.summary() if isinstance(row, Row) else row._asdict() for row in rows]
        return {name: [record[name] for record in records] for name in (records[0] if records else ())}


def _cell_text(cell: Any) -> str:
    plain = cell.tolist() if hasattr(cell, "tolist") else cell
    if isinstance(plain, float):
        return f"{plain:.4g}" if abs(plain) < 1000 else f"{plain:.0f}"
    text = str(plain) if str(plain).isprintable() else repr(plain)
    return text if len(text) <= SHOWN_CHARACTERS else f"{text[: SHOWN_CHARACTERS - 3]}..."


def _html_row(tag: str, cells: Iterable[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"
