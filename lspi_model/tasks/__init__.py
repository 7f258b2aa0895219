"""What a model predicts. Each kind of task owns its head, its loss, its scores and its output."""

from functools import cache

from lspi_prep.errors import LspiError
from lspi_prep.graph import Graph
from lspi_prep.registry import subclasses_in

from .base import Task


@cache
def task_types() -> dict[str, type[Task]]:
    """Every kind of task in this package, by the name of the `lspi_prep` task that it learns."""
    return {str(task_type.__struct_config__.tag): task_type for task_type in subclasses_in(__name__, Task)}


def task_type_of(graph: Graph) -> type[Task]:
    """The kind of task that learns what `graph` asks for, or an error if it asks for nothing."""
    if graph.task.name not in task_types():
        raise LspiError(
            f"The graph has no training labels. Give {graph.target} a label, or name a relation to predict."
        )
    return task_types()[graph.task.name]
