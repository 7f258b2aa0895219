"""The scores of ranked links: for each source, for a held-out part, and for its nodes without history."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

STANDARD_CUTOFF = 20
"""Scores at this rank are always reported, beside those at the run's own `k`."""


class Ranked(NamedTuple):
    """The best targets of some sources.

    Attributes:
        sources: (links,) each link's source row.
        ranks: (links,) its place among that source's links, from 1.
        targets: (links,) its target row.
    """

    sources: np.ndarray
    ranks: np.ndarray
    targets: np.ndarray


class ScoredLinks(NamedTuple):
    """The (links,) rows of some links' `sources` and `targets`, their `ranks` from 1, and their `scores`."""

    sources: np.ndarray
    ranks: np.ndarray
    targets: np.ndarray
    scores: np.ndarray

    @classmethod
    def joined(cls, blocks: Iterable[Self]) -> Self:
        """The links of one or more `blocks`, in their order."""
        return cls(*map(np.concatenate, zip(*blocks, strict=True)))

    @property
    def ranked(self) -> Ranked:
        """The links without their scores."""
        return Ranked(self.sources, self.ranks, self.targets)


class PartScores(NamedTuple):
    """The scores of one held-out part. A cold group without members has only its `count`.

    Attributes:
        overall: The mean scores over all ranked sources.
        cold_sources: The `count` of the sources that have an edge to find and no input edge, and their mean scores.
        cold_targets: The `count` of the edges to find whose target has no input edge, and the scores of finding
            those edges alone.
    """

    overall: dict[str, float]
    cold_sources: dict[str, float]
    cold_targets: dict[str, float]


def ranking_depth(k: int) -> int:
    """How many targets each source needs ranked for `part_scores` at `k`."""
    return max(k, STANDARD_CUTOFF)


def ranking_scores(
    sources: np.ndarray, ranks: np.ndarray, targets: np.ndarray, wanted: sp.csr_array, rows: np.ndarray, k: int
) -> dict[str, np.ndarray]:
    """Score each source's `k` best targets.

    Args:
        sources: (links,) each ranked link's source row, in any order.
        ranks: (links,) its place among that source's links, from 1.
        targets: (links,) its target row.
        wanted: Boolean (sources, targets) matrix of the edges to find, without stored zeros.
        rows: The sources to score. One without an edge to find scores 0.
        k: The last rank that counts.

    Returns:
        The (rows,) arrays `recall_at_K` and `ndcg_at_K`. Recall is a share of all the source's edges to find.
    """
    found = np.flatnonzero(ranks <= k)
    if len(found):
        found = found[wanted[sources[found], targets[found]] != 0]
    hits = np.bincount(sources[found], minlength=wanted.shape[0])[rows]
    gains = np.bincount(sources[found], 1 / np.log2(ranks[found] + 1.0), minlength=wanted.shape[0])[rows]
    totals = np.maximum(np.diff(wanted.indptr)[rows], 1)
    best_gains = np.cumsum(1 / np.log2(np.arange(min(k, wanted.shape[1])) + 2.0))
    return {f"recall_at_{k}": hits / totals, f"ndcg_at_{k}": gains / best_gains[np.minimum(totals, k) - 1]}


def mean_scores(ranked: Ranked, wanted: sp.csr_array, rows: np.ndarray, k: int) -> dict[str, float]:
    """The means of `ranking_scores` over `rows`, at `k` and then at 20. Without any rows, there are none."""
    if not len(rows):
        return {}
    by_source = ranking_scores(*ranked, wanted, rows, k) | ranking_scores(*ranked, wanted, rows, STANDARD_CUTOFF)
    return {name: float(scores.mean()) for name, scores in by_source.items()}


def separation_scores(scores: np.ndarray, edges: int) -> dict[str, float]:
    """The `roc_auc` and `average_precision` of the `scores` of so many `edges`, followed by those of non-edges."""
    from sklearn.metrics import average_precision_score, roc_auc_score

    is_edge = np.arange(len(scores)) < edges
    return {
        "roc_auc": float(roc_auc_score(is_edge, scores)),
        "average_precision": float(average_precision_score(is_edge, scores)),
    }


def part_scores(
    ranked: Ranked,
    wanted: sp.csr_array,
    rows: np.ndarray,
    source_degrees: np.ndarray,
    target_degrees: np.ndarray,
    k: int,
) -> PartScores:
    """Score a held-out part as a whole, and its sources and targets without history apart.

    Args:
        ranked: The `ranking_depth(k)` best targets of each of `rows`.
        wanted: Boolean (sources, targets) matrix of the edges to find. The counts cover all of it.
        rows: The ranked sources, each with an edge to find. They may be a sample.
        source_degrees: (sources,) how many of the model's input edges each source has.
        target_degrees: (targets,) the same for each target.
        k: The run's last rank that counts.
    """
    cold_sources = (source_degrees == 0) & (np.diff(wanted.indptr) > 0)
    to_cold_targets = wanted.copy()
    to_cold_targets.data[target_degrees[wanted.indices] > 0] = False
    to_cold_targets.eliminate_zeros()
    rows_with_cold_targets = rows[np.diff(to_cold_targets.indptr)[rows] > 0]
    return PartScores(
        mean_scores(ranked, wanted, rows, k),
        {"count": int(cold_sources.sum()), **mean_scores(ranked, wanted, rows[cold_sources[rows]], k)},
        {"count": int(to_cold_targets.nnz), **mean_scores(ranked, to_cold_targets, rows_with_cold_targets, k)},
    )
