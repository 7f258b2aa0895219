"""The trials that make up each study."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from lspi_prep import Graph, MetaPath, PathStatistics
from lspi_prep.errors import counted
from lspi_prep.paths.syntax import spell

from ..reports.wording import listed
from .trials import Plan, Trial
from .workspace import MAX_EDGES, Workspace, kept_edges

SWEPT_T = (20, 100, 300, 500, 700, 1000)
DELETED_ONE_IN = (50, 20, 10, 5)

_UNPRUNED = {"tau": math.inf}
_NOTHING_CUT = "no path is cut to T neighbours"
_CRITERIA = {
    "topology": "Selection by topology only",
    "features": "Selection by features only",
    "random": "Selection at random",
}
_DEGREE_STATISTICS: dict[str, Callable[[np.ndarray], Any]] = {
    "min": np.min,
    "median": np.median,
    "mean": np.mean,
    "max": np.max,
}


def compare(workspace: Workspace) -> Plan:
    """LSPI against HAN, with and without the selection, and against the features alone."""
    graph, reasons = workspace.graph, {}
    trials = [
        Trial({"model": "LSPI"}, tsne=True),
        Trial({"model": "HAN"}, _UNPRUNED, {"model": "han"}, tsne=True),
        Trial({"model": "HAN on LSPI's selection"}, {}, {"model": "han"}),
        Trial({"model": "Features only"}, {}, {"model": "mlp"}, tsne=True),
    ]
    if workspace.training["recipe"] != "default":
        trials.append(Trial({"model": "LSPI, default recipe"}, {}, {"recipe": "default"}, tsne=True))
    if not workspace.closed_paths():
        reasons["HAN"] = reasons["HAN on LSPI's selection"] = no_closed_path(graph)
    elif not _cut_paths(workspace):
        reasons["HAN on LSPI's selection"] = _NOTHING_CUT
    if not _have_features(graph, graph.embedded_types):
        reasons["Features only"] = _no_features(graph.embedded_types)
    return _without(trials, "model", reasons)


def ablation(workspace: Workspace) -> Plan:
    """LSPI without each kind of path, and with each other criterion of selection."""
    no_large, no_small = "No large paths (tau = inf)", "No small paths (tau = 0)"
    variants: dict[str, Mapping[str, Any]] = {"LSPI": {}, no_large: _UNPRUNED, no_small: {"tau": 0}}
    variants |= {name: {"criterion": criterion} for criterion, name in _CRITERIA.items()}
    cut = _cut_paths(workspace)
    cut_types = list(dict.fromkeys(path.path.node_type for path in cut))
    reasons = {}
    if not cut:
        reasons = dict.fromkeys([no_large, *_CRITERIA.values()], _NOTHING_CUT)
    elif not _have_features(workspace.graph, cut_types):
        reasons = dict.fromkeys([_CRITERIA["topology"], _CRITERIA["features"]], _no_features(cut_types))
    if len(_cut_paths(workspace, tau=0)) == len(cut):
        reasons[no_small] = "no small path has more than T neighbours to cut"
    return _without([Trial({"variant": name}, build) for name, build in variants.items()], "variant", reasons)


def sweep(workspace: Workspace) -> Plan:
    """Every split of the closed paths into large and small ones that a tau can give, at several T.

    Each split takes one build, at the greatest T that fits, since every smaller T is a prefix of it.
    """
    paths = workspace.closed_paths()
    large_open = tuple(path.name for path in workspace.measure() if path.large and not path.path.is_closed)
    tau_labels = _splits_by_tau(paths)
    default_split = tuple(path.name for path in paths if path.large)
    if default_split:
        tau_labels.setdefault(default_split, "default")
    trials, uncut = [], 0
    for large, tau in tau_labels.items():
        statistics_by_t = dict.fromkeys(SWEPT_T, "")
        if large == default_split:
            statistics_by_t |= _t_from_degrees(paths)
        most = max(int(path.degrees.max()) for path in paths if path.name in large)
        for top_t in sorted(top_t for top_t in statistics_by_t if top_t >= most)[1:]:
            del statistics_by_t[top_t]
            uncut += 1
        fitting = [top_t for top_t in statistics_by_t if _fits(paths, large, top_t)]
        for top_t, statistics in sorted(statistics_by_t.items()):
            labels: dict[str, str | int] = {"tau": tau, "large": ", ".join(large), "T": top_t, "degree": statistics}
            build = {"large": large + large_open, "top_t": max([*fitting, top_t])}
            trials.append(Trial(labels, build, {"top_t": top_t}))
    if not uncut:
        return Plan(trials)
    return Plan(
        trials, [f"Left out: {counted(uncut, 'setting')} of T, since a smaller T already keeps every neighbour."]
    )


def lengths(workspace: Workspace) -> Plan:
    """For each embedded type, its first closed path of at most two hops (else its first), alone and walked twice."""
    paths = sorted((path.path for path in workspace.closed_paths()), key=lambda path: len(path.steps) > 2)
    short = [
        next(path for path in paths if path.node_type == node_type) for node_type in workspace.graph.embedded_types
    ]
    once = [path.name for path in short]
    twice = [_doubled_name(workspace.graph, path) for path in short]
    trials = []
    for model, tau, train in (("HAN", math.inf, {"model": "han"}), ("LSPI", 0, {})):
        for names in (once, twice):
            trials.append(Trial({"model": model, "path": ", ".join(names)}, {"metapaths": names, "tau": tau}, train))
    return Plan(trials)


def robustness(workspace: Workspace) -> Plan:
    """LSPI and HAN on the whole graph, and with a growing share of its nodes deleted. The large paths stay the same."""
    same_large = {"large": [path.name for path in workspace.measure() if path.large]}
    models: list[tuple[str, Mapping[str, Any], Mapping[str, Any]]] = [
        ("LSPI", same_large, {}),
        ("HAN", _UNPRUNED, {"model": "han"}),
    ]
    trials = []
    for model, build, train in models:
        trials.append(Trial({"model": model, "deleted": "none"}, build, train))
        for one_in in DELETED_ONE_IN:
            trials.append(Trial({"model": model, "deleted": f"1/{one_in}"}, build, train, deleted=1 / one_in))
    return _without(trials, "model", {} if workspace.closed_paths() else {"HAN": no_closed_path(workspace.graph)})


PLANS: dict[str, Callable[[Workspace], Plan]] = {
    plan.__name__: plan for plan in (compare, ablation, sweep, lengths, robustness)
}
NEED_CLOSED_PATHS = ("ablation", "sweep", "lengths")
"""The studies that vary the neighbours kept on closed paths."""


def no_closed_path(graph: Graph) -> str:
    """The reason for leaving out what needs a closed path in `graph`."""
    return f"no meta-path returns to {graph.target}"


def _without(trials: list[Trial], label: str, reasons: Mapping[str, str]) -> Plan:
    """The plan of those `trials` whose value of `label` has no entry in `reasons`, with a sentence for each reason."""
    names_by_reason: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        names_by_reason.setdefault(reason, []).append(f"“{name}”")
    left_out = [f"Left out: {listed(names)}, since {reason}." for reason, names in names_by_reason.items()]
    return Plan([trial for trial in trials if trial.labels[label] not in reasons], left_out)


def _cut_paths(workspace: Workspace, **changes: Any) -> list[PathStatistics]:
    """The closed paths on which some node loses a neighbour, under `changes` to the build settings."""
    paths = workspace.measure(**changes)
    return [path for path in paths if path.path.is_closed and path.kept_edges < path.degrees.sum()]


def _have_features(graph: Graph, node_types: Sequence[str]) -> bool:
    return any(graph.nodes[node_type].features is not None for node_type in node_types)


def _no_features(node_types: Sequence[str]) -> str:
    return f"{listed(node_types)} nodes have no features"


def _splits_by_tau(paths: list[PathStatistics]) -> dict[tuple[str, ...], str]:
    """Each set of large paths that some tau gives, with a round such tau as text."""
    differences = sorted({path.relative_difference for path in paths})
    taus = [0, *(_between(low, high) for low, high in pairwise(differences))]
    return {tuple(path.name for path in paths if path.relative_difference >= tau): f"{tau:g}" for tau in taus}


def _t_from_degrees(paths: list[PathStatistics]) -> dict[int, str]:
    """The statistics of the large paths' degrees as values of T, each with the names of those that give it."""
    degrees = np.concatenate([path.degrees for path in paths if path.large])
    names_by_t: dict[int, list[str]] = {}
    for name, statistic in _DEGREE_STATISTICS.items():
        top_t = max(round(float(statistic(degrees))), 1)
        names_by_t.setdefault(top_t, []).append(name)
    return {top_t: " ".join(names) for top_t, names in names_by_t.items()}


def _fits(paths: list[PathStatistics], large: tuple[str, ...], top_t: int) -> bool:
    """Whether a build stays within `MAX_EDGES` if it cuts the paths named in `large` to `top_t`."""
    cut = [replace(path, top_t=top_t if path.name in large else None) for path in paths]
    return kept_edges(cut) <= MAX_EDGES


def _doubled_name(graph: Graph, path: MetaPath) -> str:
    """The name of `path` walked twice, in initials if its own name is."""
    if "-" in path.name:
        return spell(graph, path.steps * 2)
    return path.name + path.name[1:]


def _between(low: float, high: float) -> float:
    """A round number above `low` and at most `high`."""
    for digits in range(-12, 16):
        value = (math.floor(low * 10.0**digits) + 1) / 10.0**digits
        if value <= high:
            return round(value, digits)
    return high
