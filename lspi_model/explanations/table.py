"""Several explanations together: as a list, as text, as JSON and as a table."""

import html
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lspi_prep.graph.id_types import IdType, typed
from lspi_prep.records import from_json, to_json
from lspi_prep.results import Row, Tabular

from .records import Explanation

SHOWN = 3
"""A notebook shows so many explanations."""


class ExplanationRow(Row):
    """An `explanation`, whose attributes it has, and its `cells` in a table, which pandas reads as it iterates."""

    def __init__(self, explanation: Explanation, cells: dict[str, Any]) -> None:
        self.explanation, self._cells = explanation, cells

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "explanation"), name)

    def summary(self) -> dict[str, Any]:
        """A cell for each column of `Explanations`."""
        return self._cells

    def __repr__(self) -> str:
        return str(self.explanation)


@dataclass(frozen=True, eq=False, repr=False)
class Explanations(Tabular):
    """A table with a row for each explanation. A name gives a column, a number an explanation, and iterating the rows.

    It is no `Table`, since Polars expects a dict to give its keys when it is iterated.

    Attributes:
        explanations: The explanation of each node or link.
        id_types: The types that the ids of the nodes, or of the links' sources and targets, came in.
        label_type: The type that the classes came in.
    """

    explanations: Sequence[Explanation]
    id_types: tuple[IdType, ...]
    label_type: IdType = "text"

    def __getitem__(self, key: Any) -> Any:
        return self._columns[key] if isinstance(key, str) else self.explanations[key]

    def __iter__(self) -> Iterator[Any]:
        columns = self._columns
        for explanation, *cells in zip(self.explanations, *columns.values(), strict=True):
            yield ExplanationRow(explanation, dict(zip(columns, cells, strict=True)))

    def __len__(self) -> int:
        return len(self.explanations)

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def columns(self) -> dict[str, Any]:
        """What is explained, `base`, `output`, the `leading_path` with its `because`, and each path's contribution."""
        return dict(self._columns)

    @cached_property
    def _columns(self) -> dict[str, Any]:
        subjects = [explanation.subject() for explanation in self.explanations]
        columns: dict[str, Any] = {name: [one[name] for one in subjects] for name in (subjects[0] if subjects else ())}
        for name, id_type in {"id": self.id_types[0], "source": self.id_types[0], "target": self.id_types[-1]}.items():
            if name in columns:
                columns[name] = typed(columns[name], id_type)
        if self.label_type != "text":
            columns["prediction"] = typed(columns["prediction"], self.label_type)
        columns["base"] = np.array([explanation.base for explanation in self.explanations])
        columns["output"] = np.array([explanation.output for explanation in self.explanations])
        columns["leading_path"] = [explanation.parts[0].path for explanation in self.explanations]
        columns["because"] = ["; ".join(explanation.parts[0].because) for explanation in self.explanations]
        contributions = [
            {part.path: part.contribution for part in explanation.parts} for explanation in self.explanations
        ]
        for path in sorted({path for own in contributions for path in own}):
            columns[path] = np.array([own.get(path, 0.0) for own in contributions])
        return columns

    def to_list(self) -> list[dict[str, Any]]:
        """The explanations as plain lists and dicts, as `--format json` prints them. Their ids are text."""
        return list(from_json(to_json(list(self.explanations)), list))

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.explanations))

    def __repr__(self) -> str:
        more = len(self.explanations) - SHOWN
        texts = [str(explanation) for explanation in self.explanations[:SHOWN]]
        return "\n\n".join([*texts, f"... and {more:,} more"] if more > 0 else texts)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"
