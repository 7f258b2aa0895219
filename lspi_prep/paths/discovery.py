"""Evaluate the meta-paths that a schema allows, and choose a few."""

from collections.abc import Sequence

from .. import limits
from ..arguments import checked_arguments
from ..artifact.room import threads_for_a_search
from ..errors import LspiError, unknown
from ..graph import Graph, spell_relation
from ..graph.snapshots import training_snapshot
from ..reporting import Progress, log, silent
from ..results import Rows
from ..settings import DEFAULT_MAX_HOPS
from ..workers import block_map
from .closed_choice import SHORT_HOPS, TOO_COSTLY, Candidate, judge_closed_paths
from .dated import has_dated_target
from .degrees import count_degrees
from .effort import Efforts
from .statistics import summarize
from .summary_choice import is_cheap, judge_summary_paths
from .syntax import MetaPath
from .walks import walk_of


@checked_arguments
def find_metapaths(
    graph: Graph, max_hops: int = DEFAULT_MAX_HOPS, *, threads: int | None = None, progress: Progress = silent
) -> Rows[Candidate]:
    """List and evaluate the meta-paths of the types that a model would embed. Only training labels are read.

    Where the target has times, the paths are judged and measured on the graph as of its latest training node.

    Args:
        graph: The graph.
        max_hops: The most hops of a path. From the default on, every path that a build would summarise is listed.
        threads: How many threads to use. None uses every core.
        progress: Called with a stage's name, the rows done and the rows in all.

    Returns:
        At most 64 closed paths for each type, shortest first, and then the other paths that were considered for
        summaries, nearest first. All have their cost, and exact degree statistics unless those are too costly to count.
    """
    if max_hops < 1:
        raise LspiError(f"A meta-path has at least 1 hop, not {max_hops}.")
    limits.check_limit("The number of hops", max_hops, limits.HOPS)
    graph = graph_for_choice(graph)
    candidates, efforts = [], Efforts(graph)
    with block_map(threads_for_a_search(graph, threads)) as run:
        for node_type in graph.embedded_types:
            candidates += judge_closed_paths(graph, node_type, max_hops, efforts, run)
        measured = [one for one in candidates if efforts.of_degrees(one.path) <= efforts.budget(one.path)]
        if graph.task.uses_summaries:
            for candidate in _add_summaries(graph, candidates):
                needed = candidate.summarised and max_hops >= DEFAULT_MAX_HOPS
                if needed or len(candidate.path.steps) <= max_hops:
                    candidates.append(candidate)
                    candidate.cost = round(efforts.of(candidate.path))
                    if is_cheap(graph, candidate.path):
                        measured.append(candidate)
        for candidate in measured:
            walk, stage = walk_of(graph, candidate.path), f"Measuring {candidate.path.name}"
            candidate.degrees = summarize(count_degrees(walk, run, None, stage, progress).counts)
    return Rows(candidates)


def graph_for_choice(graph: Graph) -> Graph:
    """The part of `graph` that may decide its paths: its training snapshot if the target has times, else all of it."""
    return training_snapshot(graph) if has_dated_target(graph) else graph


@checked_arguments
def choose_metapaths(graph: Graph, node_type: str | None = None, *, threads: int | None = None) -> list[str]:
    """Choose a good, bounded set of closed meta-paths, and log why each was chosen.

    Args:
        graph: The graph.
        node_type: The type on which the paths start and end. None is the graph's target.
        threads: How many threads to use. None uses every core.

    Returns:
        The names of 1 to 8 paths, shortest first.
    """
    graph, node_type = graph_for_choice(graph), node_type or graph.target
    if node_type not in graph.nodes:
        raise unknown("node_type", node_type, graph.nodes)
    chosen = [candidate for candidate in _closed_candidates(graph, node_type, threads) if candidate.chosen]
    if not chosen:
        raise LspiError(f"No meta-path joins one {node_type} node to another. Check the graph's edges.")
    _log_choice(chosen)
    return [candidate.path.name for candidate in chosen]


def choose_target_paths(whole: Graph, graph: Graph, threads: int | None = None) -> tuple[list[str], list[str]]:
    """Choose the closed and the open paths of a node task, and log why.

    Args:
        whole: The graph.
        graph: Its `training_snapshot`, which decides.
        threads: How many threads to use. None uses every core.

    Returns:
        The names of the paths to measure and select on, and the names of those to summarise, which include them.
        Where the target has times, the former are all closed, and there may be none.
    """
    _warn_of_late_relations(whole, graph)
    candidates = _closed_candidates(graph, graph.target, threads)
    candidates += _add_summaries(graph, candidates)
    chosen = [candidate.path.name for candidate in candidates if candidate.chosen]
    summarised = [candidate.path.name for candidate in candidates if candidate.summarised]
    if not summarised and has_dated_target(graph):
        raise LspiError(
            f"No meta-path leads from a training {graph.target} node to any other node over edges that exist by its "
            "own time. Check the graph's edges and their times."
        )
    if not summarised:
        raise LspiError(f"No meta-path leads from a {graph.target} node to any other node. Check the graph's edges.")
    _log_choice(candidates)
    return chosen, summarised


def choose_summary_paths(graph: Graph, taken: Sequence[MetaPath]) -> list[str]:
    """The names of the paths to summarise beside those that are `taken` already. The log says why."""
    chosen = [candidate for candidate in judge_summary_paths(graph_for_choice(graph), taken) if candidate.chosen]
    _log_choice([Candidate(candidate.path, summarised=True, reason=candidate.reason) for candidate in chosen])
    return [candidate.path.name for candidate in chosen]


def _warn_of_late_relations(whole: Graph, training: Graph) -> None:
    """Name each relation of the `whole` graph that has no edge yet in its `training` snapshot."""
    for relation in whole.relations:
        if relation.matrix.nnz and not training.relation(relation.key).matrix.nnz:
            log.warning(
                "%s is not used: all its edges come after the latest training %s, of %s. Check its times.",
                spell_relation(relation.key),
                whole.target,
                whole.nodes[whole.target].spell_time(whole.task.training_time(whole)),
            )


def _log_choice(candidates: list[Candidate]) -> None:
    for candidate in candidates:
        if candidate.chosen:
            log.debug("Chose %s: %s.", candidate.path.name, candidate.reason)
        elif candidate.summarised:
            log.debug("Summarising %s: %s.", candidate.path.name, candidate.reason)
    left_out = sum(not (candidate.chosen or candidate.summarised) for candidate in candidates)
    if left_out:
        log.debug("Left out %d of %d paths; `lspi-prep paths` says why.", left_out, len(candidates))


def _closed_candidates(graph: Graph, node_type: str, threads: int | None) -> list[Candidate]:
    """The closed paths on `node_type` that a build considers, each marked as chosen or not."""
    efforts, hop_limits = Efforts(graph), [DEFAULT_MAX_HOPS]
    if graph.task.training_labels(graph, graph.target) is None:
        # Without labels, a long path is chosen only if there is no short one.
        hop_limits = [SHORT_HOPS, DEFAULT_MAX_HOPS]
    with block_map(threads_for_a_search(graph, threads)) as run:
        for max_hops in hop_limits:
            candidates = judge_closed_paths(graph, node_type, max_hops, efforts, run)
            if any(candidate.chosen for candidate in candidates):
                break
    return candidates


def _add_summaries(graph: Graph, closed: list[Candidate]) -> list[Candidate]:
    """Mark which of the `closed` candidates are summarised, and return the other paths that were considered for it."""
    known = {candidate.path.steps: candidate for candidate in closed}
    for candidate in closed:
        candidate.summarised |= candidate.chosen
    others = []
    dated = has_dated_target(graph)
    for judged in judge_summary_paths(graph, [candidate.path for candidate in closed if candidate.summarised]):
        path = judged.path
        if path.steps not in known:
            candidate = Candidate(path, redundant_with=judged.redundant_with, reason=judged.reason)
            candidate.summarised = judged.chosen
            candidate.chosen = judged.chosen and not dated and not path.is_closed and is_cheap(graph, path)
            others.append(candidate)
        elif judged.chosen:
            candidate = known[path.steps]
            candidate.summarised = True
            candidate.reason = f"{TOO_COSTLY}, but {judged.reason}" if candidate.reason == TOO_COSTLY else judged.reason
    summarised = [candidate for candidate in [*others, *closed] if candidate.summarised]
    if summarised and not dated and not any(candidate.chosen for candidate in summarised):
        # Without times, an artifact keeps the neighbours of at least one path.
        min(summarised, key=lambda candidate: candidate.cost or 0).chosen = True
    return others
