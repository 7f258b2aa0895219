"""The sections that explain single predictions: a run's worst errors, or some of its suggested links."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lspi_prep.graph import RelationKey

from ..explanations.records import Explanation
from .blocks import Block, Case, Cell, Section, Table
from .saved_run import SavedRun

SHOWN_ERRORS = 5
_SOURCE_QUANTILES = (0.25, 0.5, 0.75, 0.95)
"""Suggestions are shown for the sources at these quantiles of the number of links."""


class Error(NamedTuple):
    """A wrong prediction: its node's `row`, `what` was wrong, and the class to explain if there are classes."""

    row: int
    what: str
    of_class: str | None = None


def errors_section(run: SavedRun, errors: Sequence[Error], order: str) -> Section:
    """The `errors` of `run` with their explanations. `order` says by what they are the worst."""
    if not errors:
        return Section("Worst errors", [f"The model makes no error on the {run.part} nodes."])
    blocks: list[Block] = [f"These are the {run.part} nodes with {order}."]
    if run.metrics["final"]:
        blocks.append(
            "The errors are those of the first training. The explanations are of the saved model, which has since "
            "learned from these nodes and may now be right."
        )
    model = run.model
    problem = model.problem(np.array([error.row for error in errors]))
    for error in errors:
        (explanation,) = model.design.task.explain(model.networks, problem, np.array([error.row]), 1, error.of_class)
        of_class = "" if error.of_class is None else f" of “{error.of_class}”"
        blocks.append(_case(f"{run.id_of(error.row)}: {error.what}", explanation, of_class))
    return Section("Worst errors", blocks)


def suggestions_section(run: SavedRun, relation: RelationKey) -> Section:
    """The best new link of the `relation` for a few sources of `run`, with its explanation."""
    model = run.model
    degrees = np.diff(model.artifact.graph.relation(relation).matrix.indptr)
    by_degree = np.argsort(degrees, kind="stable")[np.count_nonzero(degrees == 0) :]
    rows = by_degree[np.unique((np.array(_SOURCE_QUANTILES) * len(by_degree)).astype(int))]
    explanations = model.design.task.explain(model.networks, model.problem(rows), rows, 1, None)
    about = f"These are the best new links of a few {relation[0]} nodes, from one with few links to one with many."
    return Section("Suggestions", [about, *(_case(one.headline(), one, "") for one in explanations)])


def _case(title: str, explanation: Explanation, of_class: str) -> Case:
    """The sum that leads to the output of `explanation`. `of_class` follows the name of its scale."""
    base, *parts, output = explanation.terms()
    widest = max((abs(part.number) for part in parts), default=0.0) or 1.0
    rows: list[list[str | Cell]] = [
        [part.label, "\n".join(part.because), Cell(part.text, part.number / widest)] for part in parts
    ]
    note = f"The paths move the {explanation.scale}{of_class} from the usual {base.text} to {output.text}."
    return Case(title, note, Table(["Path", "Evidence", "Contribution"], rows, labels=2))
