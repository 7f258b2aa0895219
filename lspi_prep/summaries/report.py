"""What a build summarised, in lines for a person."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..errors import counted
from ..graph import Graph
from .plans import PathPlan

_SHOWN_INPUTS = 6


def describe_plans(plans: Sequence[PathPlan]) -> str:
    """A heading, and for each of the `plans` a line with its numbers of columns and what they are made of."""
    lines = [f"Summarised {counted(len(plans), 'path')}:"]
    for plan in plans:
        parts = []
        if plan.width:
            labels = [*plan.counts, *("votes" if number.is_vote else number.input.label for number in plan.numbers)]
            labels += [vector.input.label for vector in plan.vectors]
            labels = list(dict.fromkeys(labels))
            parts.append(f"{counted(plan.width, 'dense column')} from {_listed(labels)}")
        if plan.mixes:
            labels = [mix.input.label for mix in plan.mixes]
            parts.append(f"{counted(plan.mix_width, 'sparse column')} from {_listed(labels)}")
        lines.append(f"  {plan.name}: {'; '.join(parts) or 'no columns'}")
        windows = dict.fromkeys(number.window.label for number in plan.numbers if number.window)
        if windows:
            lines.append(f"    recent: {', '.join(windows)}")
    return "\n".join(lines)


def describe_stale_rows(graph: Graph, rows_by_path: Mapping[str, np.ndarray]) -> str:
    """Say that some target nodes of `graph`, given as `rows_by_path`, lie long after the last events."""
    nodes, rows = graph.nodes[graph.target], np.unique(np.concatenate(list(rows_by_path.values())))
    return (
        f"{len(rows):,} {graph.target} nodes, from {nodes.spell_time(nodes.times[rows].min())} on, lie longer after "
        f"the last event or known label than any training node does (on {_listed(list(rows_by_path), 2)}). A model "
        "counts their recency from where those end. If the tables have later rows, add them."
    )


def _listed(labels: Sequence[str], most: int = _SHOWN_INPUTS) -> str:
    shown = ", ".join(labels[:most])
    return shown if len(labels) <= most else f"{shown} and {len(labels) - most:,} more"
