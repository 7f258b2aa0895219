"""Settle what a build's settings leave open, above all its paths."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from .arguments import checked_arguments
from .errors import LspiError
from .graph import Graph
from .graph.snapshots import training_snapshot
from .paths.dated import has_dated_target
from .paths.discovery import choose_metapaths, choose_summary_paths, choose_target_paths
from .paths.syntax import MetaPath, Step, parse_metapath
from .recommend.planning import is_small
from .records import check_keys
from .settings import DEFAULT_TOP_T, BuildSettings


@checked_arguments
def resolve_settings(
    graph: Graph, settings: BuildSettings | None = None, threads: int | None = None, **changes: Any
) -> BuildSettings:
    """Fill in what the caller left open: from the source's preset, the defaults, and a search for paths.

    Args:
        graph: The graph.
        settings: The caller's settings, if any.
        threads: How many threads the search uses. None uses every core.
        **changes: Single fields of `BuildSettings`, which override `settings`.

    Returns:
        The settings that `build` would use, with `metapaths`, `summary_paths` and `top_t` given.
    """
    return resolved(graph, partial(training_snapshot, graph), settings, changes, threads)


def resolved(
    graph: Graph,
    snapshot: Callable[[], Graph],
    settings: BuildSettings | None,
    changes: Mapping[str, Any],
    threads: int | None,
) -> BuildSettings:
    """As `resolve_settings`, where `snapshot` gives the `training_snapshot` of `graph` if a search needs it."""
    check_keys(changes, BuildSettings, "setting")
    preset = graph.origin
    settings = (settings or preset.settings or BuildSettings()).changed(**changes)
    names = list(dict.fromkeys(preset.metapaths if settings.metapaths is None else settings.metapaths))
    summarised: list[str] = []
    if graph.task.uses_summaries:
        names, summarised = _with_summary_paths(graph, snapshot, settings, names, threads)
    # A large link task is ranked by its scores alone. Closed paths across its hubs would take more than linear time.
    scores_only = not names and graph.task.uses_candidates and (preset.link_plan is not None or not is_small(graph))
    if graph.task.needs_paths_on_every_type and not scores_only:
        paths = [parse_metapath(graph, name) for name in names]
        for node_type in graph.embedded_types:
            if not any(path.is_closed and path.node_type == node_type for path in paths):
                names += choose_metapaths(graph, node_type, threads=threads)
    if graph.task.uses_summaries:
        summarised = _summary_names(graph, names, summarised)
    return replace(
        settings,
        metapaths=names,
        summary_paths=summarised,
        large=settings.large_among(names),
        tau=preset.tau if settings.tau is None else settings.tau,
        top_t=settings.top_t or preset.top_t or DEFAULT_TOP_T,
    )


def _with_summary_paths(
    graph: Graph, snapshot: Callable[[], Graph], settings: BuildSettings, names: list[str], threads: int | None
) -> tuple[list[str], list[str]]:
    """The paths to select on, which are `names` unless they must be chosen, and those to summarise."""
    dated, summarised = has_dated_target(graph), settings.summary_paths
    if summarised is None and names:
        summarised = graph.origin.summary_paths if settings.metapaths is None else ()
    elif summarised is None and dated and settings.metapaths is None:
        summarised = graph.origin.summary_paths or None
    # An earlier build for a target with times may have chosen only summaries, and that choice stands.
    only_summaries = dated and bool(summarised) and (settings.metapaths is not None or settings.summary_paths is None)
    if not names and not only_summaries:
        names, chosen = choose_target_paths(graph, snapshot(), threads)
        return names, chosen if summarised is None else list(summarised)
    if summarised is None:
        return names, choose_summary_paths(snapshot(), _paths_on_target(graph, names))
    return names, list(summarised)


def _summary_names(graph: Graph, names: list[str], more: Sequence[str]) -> list[str]:
    """The `names` that start on the target, and then those of `more` that are other paths."""
    for name in more:
        if parse_metapath(graph, name).node_type != graph.target:
            raise LspiError(f"The summary path {name!r} must start on the target type, {graph.target}.")
    return [path.name for path in _paths_on_target(graph, [*names, *more])]


def _paths_on_target(graph: Graph, names: list[str]) -> list[MetaPath]:
    """The paths with these `names` that start on the target. One that has several names keeps the first."""
    paths: dict[tuple[Step, ...], MetaPath] = {}
    for name in names:
        path = parse_metapath(graph, name)
        if path.node_type == graph.target:
            paths.setdefault(path.steps, path)
    return list(paths.values())
