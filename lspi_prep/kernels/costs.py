"""The four methods of selection, and the cost model that chooses between them. It never changes a result."""

from typing import NamedTuple

from .cosines import DENSE, NO_FEATURES, Scorer
from .hops import Walk
from .lanes import LANES
from .merging import MOST_CANDIDATES

NO_NEIGHBORS, BOUNDED_SEARCH, ADDING_UP, SWEEP, MERGE = range(5)
"""How a row was selected. A row without neighbours needs no method."""


class Costs(NamedTuple):
    """Rough nanoseconds for each unit of work.

    Attributes:
        push: Following one edge before the last hop.
        add: Adding up one edge of the last hop.
        screen: Bounding one cosine by the sketch, or 0 without a sketch.
        pull: Finding one candidate's transit probability from its in-edges.
        cosine: Scoring one candidate exactly.
        swept_candidate: One row's part of sweeping one candidate.
        swept_row: One row's part of a panel's other work.
        merged_candidates: The most candidates for which a row is merged, or 0 if merging does not apply.
    """

    push: float
    add: float
    screen: float
    pull: float
    cosine: float
    swept_candidate: float
    swept_row: float
    merged_candidates: int


def scores_are_transit(scorer: Scorer) -> bool:
    """Whether `scorer` ranks by the transit probability alone."""
    return scorer.kind == NO_FEATURES and scorer.floor == 0


def estimate_costs(walk: Walk, scorer: Scorer) -> Costs:
    """The costs of selecting along `walk` with `scorer`, from their sizes and constants fitted to the benchmarks."""
    end_nodes = max(int(walk.sizes[-1]), 1)
    in_degree = len(walk.in_indices) / end_nodes
    terms = len(scorer.values) / end_nodes
    row_term, panel_term = (0.22, 0.4) if scorer.kind == DENSE else (0.6, 0.9)
    inner_rows = walk.first_row[1:-1]
    inner_edges = float((walk.indptr[inner_rows + walk.sizes[1:-2]] - walk.indptr[inner_rows]).sum())
    can_merge = scores_are_transit(scorer) and len(walk.first_row) == 2 and not len(walk.weights)
    return Costs(
        push=2.0,
        add=3.0,
        screen=2 + 0.035 * terms if len(scorer.steps) else 0.0,
        pull=8 + 0.6 * in_degree,
        cosine=3 + row_term * terms,
        swept_candidate=(15 + 1.5 * in_degree + panel_term * terms) / LANES,
        swept_row=(2 * inner_edges + 0.5 * end_nodes) / LANES + 200,
        merged_candidates=MOST_CANDIDATES if can_merge else 0,
    )
