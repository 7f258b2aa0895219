"""What to predict. Each kind of task owns its targets, its split, and how both are stored."""

from ..graph import Task
from ..registry import subclasses_in
from .classes import Labels, make_labels
from .dated_links import DatedLinks
from .holding_out import hold_out, hold_out_dated_rows, hold_out_given
from .links import Links
from .node_targets import NodeTargets
from .splits import Split
from .values import Values, make_values

TASKS = subclasses_in(__name__, Task)
"""Every kind of task that an artifact can hold."""

__all__ = [
    "TASKS",
    "DatedLinks",
    "Labels",
    "Links",
    "NodeTargets",
    "Split",
    "Values",
    "hold_out",
    "hold_out_dated_rows",
    "hold_out_given",
    "make_labels",
    "make_values",
]
