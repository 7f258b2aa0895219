"""The homophily of a meta-path: how often it joins training nodes with equal labels."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..graph import Graph, TrainingLabels
from ..workers import BlockMap
from .degrees import count_degrees
from .selection import make_scorer, select_rows
from .syntax import MetaPath
from .walks import pack

SAMPLED_NODES = 1024
COMPARED_NEIGHBORS = 32
"""How many of a node's likeliest training neighbours are compared with it."""


class Homophily(NamedTuple):
    """What the training labels say of a path. All but `coverage` keep their defaults if it joins no training nodes.

    Attributes:
        coverage: The share of training nodes from which a walk reaches another one.
        agreement: The chance that such a walk joins equal labels.
        chance: The same for a random pair of training nodes.
        signal: How far agreement lies from chance, in either direction, less its sampling error, weighted by coverage.
        noise: Whether there are enough labels to say that agreement is no more than chance.
    """

    coverage: float | None = None
    agreement: float | None = None
    chance: float | None = None
    signal: float = 0.0
    noise: bool = False


def measure_homophily(
    graph: Graph, path: MetaPath, labels: TrainingLabels, order: np.ndarray, run: BlockMap
) -> Homophily:
    """Compare sampled training nodes with their likeliest training neighbours, themselves left out.

    Args:
        graph: The graph.
        path: A path on the type that has `labels`.
        labels: The training labels.
        order: A random permutation of the places in `labels`. Its start is the sample, and it breaks ties between
            neighbours, so that they favour no class.
        run: Runs the blocks of rows.
    """
    transit = _transit_between(graph, path, labels.rows[order], run)
    totals = transit.sum(axis=1)
    covered = totals > 0
    coverage = float(covered.mean())
    if coverage == 0:
        return Homophily(coverage)

    # With several labels per node, two nodes agree by the cosine of their label sets.
    classes = labels.indicators[order]
    classes = sp.diags_array(np.maximum(classes.sum(axis=1), 1) ** -0.5) @ classes
    sampled_classes = classes[: len(totals)]
    agreements = (transit @ classes).multiply(sampled_classes).sum(axis=1)[covered] / totals[covered]
    # Chance leaves the node itself out too. Otherwise a path without signal would seem to agree less than chance.
    with_itself = sampled_classes.multiply(sampled_classes).sum(axis=1)
    chances = (sampled_classes @ classes.sum(axis=0) - with_itself)[covered] / (len(order) - 1)
    agreement, chance = float(agreements.mean()), float(chances.mean())

    # The second term keeps a few nodes that happen to agree alike from looking certain.
    variance = (agreements - chances).var() + 1 / len(agreements)
    standard_error = np.sqrt(variance / len(agreements))
    excess = max(abs(agreement - chance) - 2 * standard_error, 0) / max(1 - chance, 1e-9)
    noise = bool(excess == 0 and standard_error < (1 - chance) / 20)
    return Homophily(coverage, agreement, chance, float(excess * np.sqrt(coverage)), noise)


def _transit_between(graph: Graph, path: MetaPath, training: np.ndarray, run: BlockMap) -> sp.csr_array:
    """The (sampled, training) transit probabilities from the first `training` rows to their likeliest others."""
    sampled = training[:SAMPLED_NODES]
    last_hop_transposed = path.steps[-1].reversed().matrix(graph)[training]
    hops = [step.matrix(graph) for step in path.steps[:-1]]
    walk = pack([*hops, last_hop_transposed.T.tocsr()], last_hop_transposed)
    degrees = count_degrees(walk, run, sampled).counts
    kept = select_rows(walk, make_scorer(None), degrees, COMPARED_NEIGHBORS + 1, run, sampled)
    edge_rows = np.repeat(np.arange(len(sampled)), np.diff(kept.indptr))
    weights = np.where(kept.indices == edge_rows, 0, kept.transit.astype(np.float64))
    return sp.csr_array((weights, kept.indices, kept.indptr), (len(sampled), len(training)))
