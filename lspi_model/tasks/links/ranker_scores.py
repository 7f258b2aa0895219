"""The scores of the default link model on its held-out parts, beside its baselines."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import scipy.sparse as sp
import torch

from lspi_prep.recommend import Score

from ...models.ranker import Lists
from .candidates import RankedStage
from .metrics import PartScores, Ranked, part_scores, ranking_depth, separation_scores
from .ranking import non_edges

type Scorer = Callable[[Lists], torch.Tensor]
"""Gives the (sources, length) scores of some lists."""


def score_stage(ranked: RankedStage, score: Scorer, known: sp.csr_array, k: int) -> PartScores:
    """Score the ranking of a stage's candidates by `score`, at rank `k`.

    Args:
        ranked: The stage.
        score: The model or a baseline.
        known: Boolean (sources, targets) matrix of the edges that may not be drawn as non-edges.
        k: The last rank that counts.
    """
    stage = ranked.stage
    every = ranked.ranked(score, stage.wanted.shape[1])
    best = Ranked(*(field[every.ranks <= ranking_depth(k)] for field in every))
    scores = part_scores(best, stage.wanted, ranked.rows, stage.source_degrees, stage.target_degrees, k)
    reciprocal_ranks = sp.csr_array((1 / every.ranks, (every.sources, every.targets)), stage.wanted.shape)
    scores.overall.update(_against_non_edges(ranked, reciprocal_ranks, known))
    return scores


def importance(ranked: RankedStage, score: Scorer, link_scores: Sequence[Score], k: int) -> dict[str, float]:
    """By path, the NDCG at `k` that the stage loses when the path's scores are shuffled within each list."""
    whole, paths = ranked.ndcg(score, k), np.array([found.path for found in link_scores])

    def without(lists: Lists, path: str) -> torch.Tensor:
        keys = np.random.default_rng(0).random(lists.targets.shape) + (lists.targets < 0)  # padding stays last
        shuffled = lists.scores.gather(1, torch.from_numpy(keys.argsort(axis=1))[..., None].expand_as(lists.scores))
        return score(lists._replace(scores=torch.where(torch.from_numpy(paths == path), shuffled, lists.scores)))

    return {
        path: float((whole - ranked.ndcg(partial(without, path=path), k)).mean())
        for path in dict.fromkeys(paths.tolist())
    }


def neighbourhood_score(link_scores: Sequence[Score], one_type: bool) -> int:
    """The number of the usual neighbourhood method: within `one_type` a two-hop transit probability, else RP3beta."""
    names = [found.name for found in link_scores]
    two_hops = [found.path for found in link_scores if found.name.startswith("walks")]
    return names.index(f"transit {two_hops[0]}" if one_type and two_hops else "rp3beta")


def _against_non_edges(ranked: RankedStage, reciprocal_ranks: sp.csr_array, known: sp.csr_array) -> dict[str, float]:
    """ROC-AUC and AP against uniformly drawn non-edges. Candidates come by rank, and then the rest by popularity."""
    edges = np.array(ranked.stage.wanted[ranked.rows].tocoo().coords)
    places, targets = np.hstack([edges, non_edges(known[ranked.rows], edges.shape[1], np.random.default_rng(0))])
    scores = reciprocal_ranks[ranked.rows[places], targets]
    scores = np.where(scores > 0, scores, -1 / (1 + ranked.stage.target_degrees[targets]))
    return separation_scores(scores, edges.shape[1])
