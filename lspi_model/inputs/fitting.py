"""Deciding what a model sees of a training artifact. Labels only serve to refuse an input that copies them."""

import statistics

import numpy as np
from msgspec.structs import replace

from lspi_prep.artifact.reader import Artifact
from lspi_prep.errors import LspiError, naming
from lspi_prep.graph import Features, Graph
from lspi_prep.graph.columns import NUMBER_KINDS, Column
from lspi_prep.paths.statistics import PathStatistics

from ..settings import MODELS, TrainSettings
from ..tasks.base import Task
from .features import choose_id_features, fitting_rows, node_features
from .scaling import SAMPLE_ROWS, fit_scaling
from .summaries import SummaryInput
from .tree_table import commonest_features
from .views import OWN_VIEW, InputSpec, View

MOST_IDS = 1_000_000
"""Featureless nodes are described by at most so many neighbours of a hop, since each step updates all their weights."""


def fit_spec(artifact: Artifact, node_type: str, task: Task, settings: TrainSettings) -> InputSpec:
    """Choose the views of one node type, and fit their scaling.

    Args:
        artifact: The open artifact to train on.
        node_type: A type that the model embeds.
        task: What the model will predict.
        settings: The run's settings.

    Returns:
        The spec to save with the model.
    """
    graph, model = artifact.graph, MODELS[settings.model]
    nodes = graph.nodes[node_type]
    views = _path_views(artifact, node_type, task, settings) if model.uses_paths else []
    width = None if nodes.features is None else nodes.features.shape[1]
    spec = InputSpec(node_type, width, nodes.encoding, id_features=(), scaling=None, views=tuple(views))
    spec = replace(spec, mixes_apart=nodes.time is not None)
    # Summaries describe a featureless node by themselves. Ids are only needed as something to gather.
    if model.encoder and (task.learns_ids or (width is None and (spec.path_views or not views))):
        steps = [view.steps[0] for view in spec.path_views] if settings.neighbor_ids else []
        # A neighbour of one node alone could only memorise that node's label. For links, that is what is wanted.
        least, most = (1, None) if task.learns_ids else (2, MOST_IDS)
        spec = replace(spec, id_features=choose_id_features(graph, node_type, steps, least, most))
    if spec.in_dim and (settings.own_view or not views):
        columns = tuple(rule.name for rule in nodes.encoding)
        spec = replace(spec, views=(*views, View(OWN_VIEW, columns=columns)))
    if not spec.views and model.uses_paths:
        raise LspiError(f"{artifact.path} has neither features nor summaries of {node_type}. Rebuild it.")
    with naming(artifact.path):
        _check_leaks(graph, spec)
    rows = fitting_rows(graph, node_type)
    sample = rows[:: len(rows) // SAMPLE_ROWS + 1]
    spec = replace(spec, usual_cells=tuple(_usual_cell(column.take(sample)) for column in nodes.columns))
    if settings.trees and nodes.features is not None:
        spec = replace(spec, tree_features=commonest_features(_only(nodes.features, rows)))
    if settings.rescale and spec.in_dim:
        features = _only(node_features(graph, spec), rows)
        spec = replace(spec, scaling=fit_scaling(features, encoded=bool(nodes.encoding)))
    return spec


def _usual_cell(column: Column) -> float | str | None:
    """The median of a `column` of numbers, or its commonest category or tags. Text and vectors have none."""
    cells = column.take(np.flatnonzero(~column.is_missing())).cells
    if not len(cells) or column.kind in ("text", "vector"):
        return None
    return float(np.quantile(cells, 0.5, method="lower")) if column.kind in NUMBER_KINDS else statistics.mode(cells)


def _only(features: Features, rows: np.ndarray) -> Features:
    """The ascending `rows` of `features`, without a copy if they are all."""
    return features if len(rows) == features.shape[0] else features[rows]


def _path_views(artifact: Artifact, node_type: str, task: Task, settings: TrainSettings) -> list[View]:
    """A view for each path that the network can gather along, or whose summaries the model reads."""
    nodes, has_labels = artifact.graph.nodes[node_type], task.voting_labels is not None
    columns = tuple(rule.name for rule in nodes.encoding)
    views = {}
    for path in artifact.paths.values():
        if MODELS[settings.model].encoder and path.path.is_closed and path.path.node_type == node_type:
            top_t = _kept_neighbors(path, settings)
            views[path.name] = View(
                path.name, path.path.steps, gathers=True, top_t=top_t, columns=columns, labels=has_labels
            )
    if settings.summaries:
        rows = fitting_rows(artifact.graph, node_type)
        sample = rows[np.argsort(nodes.id_hashes[rows], kind="stable")[:SAMPLE_ROWS]]
        for name, metapath in artifact.summary_paths.items():
            summaries = artifact.summary_arrays(name)
            read = SummaryInput.fit(summaries, sample)
            if read.width:
                view = View(name, metapath.steps, columns=summaries.columns, labels=has_labels and metapath.is_closed)
                views[name] = replace(views.get(name, view), summaries=read)
    if not views and not settings.summaries and settings.model != "auto":
        raise LspiError(
            f"{artifact.path} keeps neighbours on no meta-path from {node_type} back to {node_type}, which this model "
            "needs. Build it again with such a --metapath, or train with the default model and recipe."
        )
    return list(views.values())


def _kept_neighbors(path: PathStatistics, settings: TrainSettings) -> int | None:
    """A small path keeps all its neighbours. A large one keeps the run's T, else the build's."""
    if path.large and settings.top_t is not None:
        return settings.top_t
    return path.top_t


def _check_leaks(graph: Graph, spec: InputSpec) -> None:
    """Have the task check all that the views declare."""
    columns: dict[str, set[str]] = {}
    for view in spec.views:
        columns.setdefault(view.steps[-1].end if view.steps else spec.node_type, set()).update(view.columns)
    graph.task.check_leaks(graph, columns, {key for view in spec.views for key in view.relations})
