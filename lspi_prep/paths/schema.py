"""The meta-paths that a graph's schema allows."""

from collections.abc import Iterator
from itertools import islice

from ..graph import Graph
from ..reporting import log
from .syntax import MetaPath, Step, spell, steps_from

MAX_CANDIDATES = 64
MAX_ENUMERATED = 100 * MAX_CANDIDATES


def candidate_paths(graph: Graph, node_type: str, max_hops: int) -> list[MetaPath]:
    """At most `MAX_CANDIDATES` paths from `node_type` back to it, of up to `max_hops` hops, shortest first."""
    walks = list(islice(_closed_walks(graph, node_type, max_hops), MAX_ENUMERATED))
    if len(walks) > MAX_CANDIDATES:
        log.debug(
            "The schema allows more than %d meta-paths for %s; judging the short and the symmetric first.",
            MAX_CANDIDATES,
            node_type,
        )
        walks.sort(key=lambda steps: len(steps) > 2 and not is_symmetric(steps))
        walks = sorted(walks[:MAX_CANDIDATES], key=len)
    return [MetaPath(spell(graph, steps), steps) for steps in walks]


def is_symmetric(steps: tuple[Step, ...]) -> bool:
    """Whether `steps` come back the way they went, so that every node with a neighbour has itself among them."""
    return steps == tuple(step.reversed() for step in reversed(steps))


def distinct_steps_from(graph: Graph, node_type: str) -> list[Step]:
    """The hops that leave `node_type`, without a backward one that another relation stores forwards."""
    return [step for step in steps_from(graph, node_type) if not _stored_forwards(graph, step)]


def _closed_walks(graph: Graph, start: str, max_hops: int) -> Iterator[tuple[Step, ...]]:
    """Walks over the schema that return to `start`, shortest first."""
    leaving = {node_type: distinct_steps_from(graph, node_type) for node_type in graph.nodes}
    returning_in = [{start}]  # entry h holds the types from which exactly h hops lead to `start`
    for _ in range(max_hops):
        closer = returning_in[-1]
        returning_in.append({name for name, steps in leaving.items() if any(step.end in closer for step in steps)})

    def walks_to_start(node_type: str, hops: int) -> Iterator[tuple[Step, ...]]:
        if hops == 0:
            yield ()
            return
        for step in leaving[node_type]:
            if step.end in returning_in[hops - 1]:
                for rest in walks_to_start(step.end, hops - 1):
                    yield (step, *rest)

    for hops in range(1, max_hops + 1):
        yield from walks_to_start(start, hops)


def _stored_forwards(graph: Graph, step: Step) -> bool:
    """Whether another relation already is this backward step. None is, if its edges have columns of their own."""
    walked = graph.relation(step.key)
    return step.backwards and walked.rows is None and any(relation.mirrors(walked) for relation in graph.relations)
