"""Columns and summaries as evidence: their names, a node's values, and the usual ones."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from lspi_prep.artifact.reader import Artifact
from lspi_prep.graph.columns import TAG_SEPARATOR, Column, Rule
from lspi_prep.graph.times import spell_time

from ..inputs.summaries import SummaryInput
from ..inputs.views import InputSpec
from .records import ColumnEvidence

SHOWN_COLUMNS = 5


def strongest(effects: np.ndarray, count: int) -> list[int]:
    """The places of up to `count` of the `effects` that are largest in either direction, and not zero."""
    places = np.flatnonzero(effects)
    return places[np.argsort(-np.abs(effects[places]), kind="stable")[:count]].tolist()


def summary_evidence(read: SummaryInput, cells: np.ndarray, effects: np.ndarray) -> list[ColumnEvidence]:
    """The strongest of the summaries that a model has `read`, given a node's (width,) `cells` and their `effects`."""
    names = read.names + read.mix_names
    return [
        ColumnEvidence(
            names[column].split(": ", 1)[-1],
            rounded(cells[column]),
            rounded(read.usual(column)),
            float(effects[column]),
        )
        for column in strongest(effects, SHOWN_COLUMNS)
    ]


class OwnColumns:
    """The own features of the target nodes of `artifact`, as the model with this `spec` reads them."""

    def __init__(self, artifact: Artifact, spec: InputSpec) -> None:
        self._nodes, self._spec = artifact.graph.nodes[spec.node_type], spec
        self._columns = {column.name.casefold(): column for column in self._nodes.columns}

    def evidence(self, row: int, effects: np.ndarray) -> list[ColumnEvidence]:
        """The strongest columns of the node in `row`, given the (in_dim,) `effects` of its features."""
        found: list[ColumnEvidence] = []
        first = 0
        usual_cells = self._spec.usual_cells or (None,) * len(self._spec.encoding)
        for rule, usual in zip(self._spec.encoding, usual_cells, strict=True):
            found += _of_column(
                rule, self._columns[rule.name.casefold()], row, usual, effects[first : first + rule.width]
            )
            first += rule.width
        width = self._spec.width or 0
        for number in strongest(effects[first:width], SHOWN_COLUMNS):
            value = self._matrix_cell(row, from_the_end=number - (width - first))
            centre = self._spec.scaling.centre[first + number] if self._spec.scaling else None
            found.append(ColumnEvidence(f"x{number}", rounded(value), rounded(centre), float(effects[first + number])))
        for number in strongest(effects[width:], SHOWN_COLUMNS):
            found.append(ColumnEvidence(*self._id_features[number], None, float(effects[width + number])))
        return sorted(found, key=lambda column: -abs(column.effect))[:SHOWN_COLUMNS]

    def _matrix_cell(self, row: int, from_the_end: int) -> float:
        features = self._nodes.features_at(np.array([row]))
        assert features is not None
        return float(features[0, from_the_end])

    @cached_property
    def _id_features(self) -> list[tuple[str, str]]:
        """The type and the id that each id feature stands for."""
        blocks = self._spec.id_features
        return [(block.step.end if block.step else "id", node_id) for block in blocks for node_id in block.ids]


def _of_column(
    rule: Rule, column: Column, row: int, usual: float | str | None, effects: np.ndarray
) -> Iterator[ColumnEvidence]:
    """The evidence of one `column`: its words or positions one by one, and any other cell as a whole."""
    cell = column.cells[row]
    if rule.kind == "text":
        words = [
            number for number in strongest(effects, 4 * SHOWN_COLUMNS) if rule.vocabulary[number] in cell.casefold()
        ]
        for number in words[:SHOWN_COLUMNS]:
            yield ColumnEvidence(rule.name, f"... {rule.vocabulary[number]} ...", None, float(effects[number]))
    elif rule.kind == "vector":
        for number in strongest(effects, SHOWN_COLUMNS):
            part = rule.components[number]
            yield ColumnEvidence(part.name, rounded(cell[number]), rounded(part.mean), float(effects[number]))
    elif effects.any():
        yield ColumnEvidence(rule.name, _shown(cell, rule), _shown(usual, rule), float(effects.sum()))


def _shown(cell: float | str | None, rule: Rule) -> float | str | None:
    """A `cell` of a column with this `rule`, as its table has it."""
    if isinstance(cell, str):
        return cell.replace(TAG_SEPARATOR, ", ") or None
    if cell is None or np.isnan(cell):
        return None
    if rule.kind == "time":
        return spell_time(cell, dates=True)
    if rule.kind == "boolean":
        return "true" if cell else "false"
    return float(cell)


def rounded(value: float | None) -> float | None:
    """A float32 `value` without the digits that it does not have, or None for NaN."""
    return None if value is None or np.isnan(value) else float(f"{value:.7g}")
