"""A quick estimate of how much a meta-path says about the training labels, in time linear in the graph."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from ..graph import Graph, TrainingLabels
from ..graph.hashing import uniform
from .syntax import MetaPath
from .transit import along, row_normalised

MAX_CLASSES = 8
"""Only the commonest classes are looked at."""
_BLOCK_COLUMNS = 16
_HALVES_SEED = -2


def measure_relevance(graph: Graph, path: MetaPath, labels: TrainingLabels) -> float:
    """The strongest correlation of a class with a simple summary along `path`, less what chance would give.

    Args:
        graph: The graph.
        path: A path from the type that has `labels`.
        labels: The training labels.

    Returns:
        A number from 0 to 1.
    """
    commonest = np.argsort(-labels.indicators.sum(axis=0), kind="stable")[:MAX_CLASSES]
    classes = labels.indicators[:, commonest].toarray().astype(np.float64)
    hops = [step.matrix(graph) for step in path.steps]
    hops[0] = hops[0][labels.rows]
    transitions = [row_normalised(hop) for hop in hops]

    counts = along(hops, np.ones((hops[-1].shape[1], 1)))
    correlations = [_correlations(np.log1p(counts), classes)]
    for block in _last_hop_means(graph, path, transitions[-1], labels.rows):
        correlations.append(_correlations(along(transitions[:-1], block), classes))
    relevance = _beyond_chance(np.concatenate(correlations), len(classes))

    known = uniform(graph.nodes[path.node_type].id_hashes[labels.rows], _HALVES_SEED) < 0.5
    if known.all() or not known.any():
        return relevance
    residuals = np.where(known[:, None], classes - classes[known].mean(axis=0), 0)
    votes = along(transitions, _end_scores(graph, path, transitions, labels.rows, residuals))
    return max(relevance, _beyond_chance(_correlations(votes[~known], classes[~known]), int((~known).sum())))


def _last_hop_means(graph: Graph, path: MetaPath, transition: sp.csr_array, rows: np.ndarray) -> Iterator[np.ndarray]:
    """For the nodes that the last hop leaves, the means of the dense features at its end and of its edges' numbers."""
    step = path.steps[-1]
    features = graph.nodes[step.end].features
    if features is not None:
        if not isinstance(features, np.ndarray):
            # Numbers and common categories fill much of a column. `_end_scores` covers the rest.
            features = features[:, np.bincount(features.indices, minlength=features.shape[1]) > features.shape[0] / 20]
        for start in range(0, features.shape[1], _BLOCK_COLUMNS):
            block = features[:, start : start + _BLOCK_COLUMNS]
            yield transition @ (block if isinstance(block, np.ndarray) else block.toarray())
    edge_rows = graph.relation(step.key).rows
    if edge_rows is None:
        return
    starts, count = edge_rows.targets if step.backwards else edge_rows.sources, graph.nodes[step.start].count
    for column in edge_rows.columns:
        if column.kind in ("numeric", "boolean", "time") and not column.is_missing().all():
            cells = np.nan_to_num(column.cells - np.nanmean(column.cells))
            means = np.bincount(starts, cells, count) / np.maximum(np.bincount(starts, minlength=count), 1)
            yield (means[rows] if len(path.steps) == 1 else means)[:, None]


def _end_scores(
    graph: Graph, path: MetaPath, transitions: list[sp.csr_array], rows: np.ndarray, residuals: np.ndarray
) -> np.ndarray:
    """What the `residuals` of the labelled `rows` say of each end node, by its label, id or sparse features."""
    nodes = graph.nodes[path.end_type]
    if path.is_closed:
        own = np.zeros((nodes.count, residuals.shape[1]))
        own[rows] = residuals
        return own
    by_id = along([transition.T for transition in reversed(transitions)], residuals)
    if not isinstance(nodes.features, sp.csr_array):
        return by_id
    by_features = nodes.features @ (nodes.features.T @ by_id)
    return np.hstack([by_id, by_features])


def _correlations(summaries: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The absolute correlation of each column of `summaries` with each of `classes`, flattened."""
    return np.abs(_unit_columns(summaries).T @ _unit_columns(classes)).ravel()


def _unit_columns(values: np.ndarray) -> np.ndarray:
    """`values` with centred columns of length 1. A column that is constant but for rounding becomes zero."""
    centred = values - values.mean(axis=0, dtype=np.float64)
    lengths = np.linalg.norm(centred, axis=0)
    return centred / np.where(lengths > 1e-6 * np.linalg.norm(values, axis=0), lengths, np.inf)


def _beyond_chance(correlations: np.ndarray, nodes: int) -> float:
    """The greatest of `correlations` over so many `nodes`, less a bound that unrelated columns rarely pass."""
    chance = np.sqrt(2 * np.log(100 * len(correlations)) / nodes)
    return float(max(np.nan_to_num(correlations).max() - chance, 0))
