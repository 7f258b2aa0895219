"""Find the artifact's meta-path that a list of edge types means, as OpenHGNN writes paths."""

from collections.abc import Sequence

from lspi_prep.artifact.reader import Artifact
from lspi_prep.errors import LspiError
from lspi_prep.graph import Graph
from lspi_prep.paths.syntax import Step

type EdgeType = str | Sequence[str]
"""A relation's name, or `(source type, name, target type)`."""


def path_along(artifact: Artifact, node_type: str, name: str, edge_types: Sequence[EdgeType]) -> str:
    """The name of the path in `artifact` that brings messages to `node_type` along `edge_types`.

    Raises:
        LspiError: It has none. The message calls the list `name`, and spells out the paths that there are.
    """
    graph, options = artifact.graph, {}
    for known, path in artifact.paths.items():
        if path.path.node_type == node_type and path.path.is_closed:
            # Messages come from the neighbour, so they run against the walk that found it.
            options[known] = [step.reversed() for step in reversed(path.path.steps)]
    fitting = [
        known
        for known, steps in options.items()
        if len(steps) == len(edge_types) and all(_means(graph, *pair) for pair in zip(edge_types, steps, strict=True))
    ]
    if not fitting:
        listed = "; ".join(f"{known} is {[_edge_type(step) for step in steps]}" for known, steps in options.items())
        raise LspiError(
            f"{artifact.path} has no meta-path of {node_type!r} along {name!r}, {list(edge_types)}. Build it with that "
            f"path, or give a list of its paths' names: {listed or 'there are none'}."
        )
    if len(fitting) > 1 and name not in fitting and not all(options[known] == options[fitting[0]] for known in fitting):
        raise LspiError(f"The edge types of {name!r} fit {' and '.join(fitting)}. Give the path's name instead.")
    return name if name in fitting else fitting[0]


def _edge_type(step: Step) -> tuple[str, str, str]:
    return step.start, f"~{step.relation}" if step.backwards else step.relation, step.end


def _means(graph: Graph, edge_type: EdgeType, step: Step) -> bool:
    """Whether `edge_type` has the edges of `step`."""
    if isinstance(edge_type, str):
        edge_type = (step.start, edge_type, step.end)
    if len(edge_type) != 3 or (edge_type[0], edge_type[2]) != (step.start, step.end):
        return False
    if tuple(edge_type) == _edge_type(step):
        return True
    if not step.backwards:
        return False
    walked = graph.relation(step.key)
    named = [relation for relation in graph.relations if relation.name == edge_type[1]]
    if named:
        is_the_way_back = walked in named and step.start != step.end
        return is_the_way_back or any(relation.mirrors(walked) for relation in named)
    # Readers drop a relation that only mirrors another. Its name is then unknown, and can mean only this way back.
    between = [relation for relation in graph.relations if {relation.source, relation.target} == {step.start, step.end}]
    return step.start != step.end and between == [walked]
