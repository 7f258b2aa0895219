"""A table's feature columns, and the rules that say how each becomes features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp

from ..records import Record
from .scaling import Fences

type Kind = Literal["numeric", "boolean", "time", "vector", "categorical", "tags", "text"]

NUMBER_KINDS = ("numeric", "boolean", "time", "vector")
"""The kinds whose cells are float64 arrays. The others have a list of strings."""

TRUTH_VALUES = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
"""The words of a boolean column, in lower case."""

TAG_SEPARATOR = "\N{INFORMATION SEPARATOR ONE}"


@dataclass(frozen=True, eq=False)
class Column:
    """One feature column of a table.

    Attributes:
        name: The column's name.
        kind: How its cells are read.
        cells: For `NUMBER_KINDS`, a (rows,) or, for vectors, a (rows, length) float64 array with NaN where a value is
            missing. A boolean is 0 or 1, and a time is in seconds since 1970 in UTC. For other kinds, a list of
            strings with "" where a value is missing. A cell's tags are joined by `TAG_SEPARATOR`.
        date_format: The `strptime` format that a time column was read with, unless it was typed or in ISO 8601.
        exact: Whether categories that differ only in spelling are different ones.
        zoned: For the time of nodes or edges, whether its clock times came with a time zone. None if it has only whole
            days or plain numbers, which go with either.
    """

    name: str
    kind: Kind
    cells: Any
    date_format: str | None = None
    exact: bool = False
    zoned: bool | None = None

    def __repr__(self) -> str:
        return f"Column({self.name!r}, {self.kind}, {len(self.cells):,} cells)"

    def take(self, rows: np.ndarray) -> Column:
        """The column with only the cells in `rows`."""
        cells = (
            self.cells[rows]
            if isinstance(self.cells, np.ndarray)
            else [self.cells[row] for row in np.asarray(rows).tolist()]
        )
        return replace(self, cells=cells)

    def is_missing(self) -> np.ndarray:
        """The (rows,) mask of the cells without a value."""
        if self.kind == "vector":
            return np.isnan(self.cells).all(axis=1)
        if self.kind in NUMBER_KINDS:
            return np.isnan(self.cells)
        return np.array([not cell for cell in self.cells], bool)


class Rule(Record, frozen=True):
    """How one column becomes features. The defaults are what a rule of format version 1 means.

    Attributes:
        name: The column's name.
        kind: How its cells are read.
        mean: What is subtracted from a number, a boolean or a time.
        scale: What it is then divided by.
        vocabulary: The categories, tags or words, sorted. Each is one feature.
        weights: The inverse document frequency of each word of a text column.
        fences: Where a value is pulled in before it is standardised, or None.
        components: The numeric rule of each position of a vector.
        date_format: As in `Column`. It settles day and month for later rows.
        exact: Whether another spelling of a known category counts as an unknown one.
        whole_words: Whether text is brought to one Unicode form and words keep their combining marks.
    """

    name: str
    kind: Kind
    mean: float = 0.0
    scale: float = 1.0
    vocabulary: tuple[str, ...] = ()
    weights: tuple[float, ...] = ()
    fences: Fences | None = None
    components: tuple[Rule, ...] = ()
    date_format: str | None = None
    exact: bool = True
    whole_words: bool = False

    @property
    def width(self) -> int:
        """The number of features that the column becomes."""
        return max(len(self.vocabulary), len(self.components), 1)

    def cell_shape(self, rows: int) -> tuple[int, ...]:
        """The shape of so many `rows` of cells, for a rule of one of the `NUMBER_KINDS`."""
        return (rows, self.width) if self.kind == "vector" else (rows,)

    def feature_names(self) -> list[str]:
        """A readable name for each of the `width` features: `age`, `embedding[0]`, `city=Paris` or `title:graph`."""
        if self.components:
            return [component.name for component in self.components]
        sign = ":" if self.kind == "text" else "="
        return [f"{self.name}{sign}{token}" for token in self.vocabulary] or [self.name]


type Encoding = tuple[Rule, ...]
"""A rule per column, in the order of their features."""


def empty_column(rule: Rule, rows: int) -> Column:
    """A column of the name and kind of `rule`, with so many `rows` and no value in any."""
    cells = np.full(rule.cell_shape(rows), np.nan) if rule.kind in NUMBER_KINDS else [""] * rows
    return Column(rule.name, rule.kind, cells)


def chain_columns(columns: Sequence[Column]) -> Column:
    """The first of `columns`, which are of one kind, with the cells of all of them one after another."""
    if len(columns) == 1:
        return columns[0]
    if columns[0].kind in NUMBER_KINDS:
        return replace(columns[0], cells=np.concatenate([column.cells for column in columns]))
    return replace(columns[0], cells=[cell for column in columns for cell in column.cells])


def join_features(blocks: list[np.ndarray | sp.csr_array]) -> np.ndarray | sp.csr_array:
    """The (rows, width) `blocks` side by side, as CSR if any is sparse."""
    if any(map(sp.issparse, blocks)):
        return sp.hstack(list(map(sp.csr_array, blocks)), format="csr", dtype=np.float32)
    return np.hstack(blocks)
