"""Ranking candidate links: a node's best new ones, and the scores of held-out ones."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from lspi_prep.errors import LspiError
from lspi_prep.graph import Graph
from lspi_prep.reporting import log
from lspi_prep.tasks import Links
from lspi_prep.tasks.link_cuts import existing_nodes

from .metrics import PartScores, Ranked, ScoredLinks, part_scores, ranking_depth, separation_scores

BLOCK_PAIRS = 1 << 22
"""The pairs that are scored at once."""
GROUP = 32
"""The number of columns in each of the groups whose maxima `_top` compares first."""
FEWEST_SOURCES = 500
"""A sample of the sources has at least so many."""
MOST_PAIRS = 1 << 32
"""Recall is taken on a sample of the sources where ranking for all would score more pairs than this."""


class KnownLinks:
    """A relation's edges by part. A node never links to itself, and a symmetric edge runs both ways.

    Args:
        graph: The graph with the training edges.
        links: The held-out edges.

    Attributes:
        held: The (2, edges) arrays `val` and `test`.
        matrices: The boolean (sources, targets) matrices `train`, `val` and `test`.
        degrees: The number of training edges of each source, and of each target.
        absent: For `val` and `test`, the rows of the targets that do not exist yet when the part is predicted.
    """

    def __init__(self, graph: Graph, links: Links) -> None:
        relation = graph.relation(links.relation)
        self.held = {"val": links.val, "test": links.test}
        self.matrices = {"train": relation.matrix != 0}
        self.degrees = (self.matrices["train"].sum(axis=1), self.matrices["train"].sum(axis=0))
        self.absent = {
            part: np.flatnonzero(~existing_nodes(graph, relation.target, moment))
            for part, moment in zip(self.held, links.moments(graph), strict=True)
        }
        self._repeats = links.repeats
        self._loops = sp.csr_array(relation.matrix.shape, dtype=bool)
        if relation.source == relation.target:
            self._loops = sp.eye_array(relation.matrix.shape[0], dtype=bool, format="csr")
            self.matrices["train"] += self._loops
        for part, edges in self.held.items():
            matrix = sp.csr_array((np.ones(edges.shape[1], bool), tuple(edges)), relation.matrix.shape)
            self.matrices[part] = matrix + matrix.T if relation.symmetric else matrix

    def union(self, *parts: str) -> sp.csr_array:
        """The boolean (sources, targets) matrix of the edges in these `parts` (default: all)."""
        first, *others = (self.matrices[part] for part in parts or self.matrices)
        return sp.csr_array(sum(others, first))

    def barred(self, *parts: str) -> sp.csr_array:
        """The pairs that are not suggested once these `parts` are known: their `union`, unless edges may repeat."""
        return self._loops if self._repeats else self.union(*parts)

    def right_or_barred(self, *parts: str) -> sp.csr_array:
        """The pairs that are no wrong answers for the last of these `parts`: its own, and those `barred` before it."""
        return sp.csr_array(self.barred(*parts[:-1]) + self.matrices[parts[-1]])


def best_links(
    factors: tuple[Tensor, Tensor], rows: np.ndarray, taken: sp.csr_array, count: int, absent: np.ndarray | None = None
) -> Iterator[ScoredLinks]:
    """Rank the targets for each of some sources, a block of sources at a time.

    Args:
        factors: (sources, width) and (targets, width) vectors, whose dot product scores a link.
        rows: The sources to rank for.
        taken: Boolean (sources, targets) matrix of the pairs to leave out.
        count: The most targets for a source.
        absent: The rows of any targets that no source gets.

    Yields:
        Each block's links.
    """
    sources, targets = factors
    step = max(BLOCK_PAIRS // len(targets), 16)
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        scores = sources[torch.from_numpy(block)] @ targets.T
        left_out = torch.from_numpy(np.array(taken[block].tocoo().coords, np.int64))
        scores[left_out[0], left_out[1]] = -torch.inf
        if absent is not None:
            scores[:, torch.from_numpy(absent)] = -torch.inf
        values, found = (part.cpu().numpy() for part in _top(scores, count))
        owners, ranks = np.nonzero(values > -np.inf)
        yield ScoredLinks(block[owners], ranks + 1, found[owners, ranks], values[owners, ranks])


def _top(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """`topk`, but only among the groups of columns with the greatest maxima, which are far cheaper to find."""
    rows, width = scores.shape
    groups = width // GROUP
    if groups < 4 * count:
        return scores.topk(min(count, width))
    columns = torch.arange(width, device=scores.device)
    best = scores[:, : groups * GROUP].unflatten(1, (GROUP, groups)).amax(1).topk(count, sorted=False).indices
    members = (best[:, :, None] + groups * columns[:GROUP]).flatten(1)
    candidates = torch.cat([members, columns[groups * GROUP :].expand(rows, -1)], dim=1)
    values, places = scores.gather(1, candidates).topk(count)
    return values, candidates.gather(1, places)


def ranked_links(
    factors: tuple[Tensor, Tensor], rows: np.ndarray, taken: sp.csr_array, count: int, absent: np.ndarray | None = None
) -> Ranked:
    """All the blocks of `best_links` with the same arguments, joined. There must be some `rows`."""
    return ScoredLinks.joined(best_links(factors, rows, taken, count, absent)).ranked


def sources_to_rank(wanted: sp.csr_array, most_pairs: int) -> np.ndarray:
    """The rows of `wanted` that have an edge, or a fixed sample of them that has about `most_pairs` pairs to score."""
    rows = np.flatnonzero(np.diff(wanted.indptr))
    affordable = max(most_pairs // wanted.shape[1], FEWEST_SOURCES)
    if len(rows) <= affordable:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, affordable, replace=False))


def score_links(
    factors: tuple[Tensor, Tensor], known: KnownLinks, part: Literal["val", "test"], k: int = 20
) -> PartScores:
    """Score the `factors` of `best_links` on one held-out `part` of the `known` edges.

    Returns:
        Recall and NDCG at `k` among all targets but those of the earlier parts. The overall scores end with ROC-AUC
        and AP against one uniformly drawn non-edge per edge.
    """
    rng, edges, wanted = np.random.default_rng(0), known.held[part], known.matrices[part]
    earlier = ("train",) if part == "val" else ("train", "val")
    pairs = torch.from_numpy(np.hstack([edges, non_edges(known.right_or_barred(*earlier, part), edges.shape[1], rng)]))
    scores = torch.cat([(factors[0][a] * factors[1][b]).sum(1) for a, b in pairs.split(1 << 18, dim=1)]).cpu().numpy()

    rows, sources = sources_to_rank(wanted, MOST_PAIRS), np.count_nonzero(np.diff(wanted.indptr))
    if len(rows) < sources:
        log.info("Taking Recall and NDCG on a sample of %s of the %s sources.", f"{len(rows):,}", f"{sources:,}")
    ranked = ranked_links(factors, rows, known.barred(*earlier), ranking_depth(k), known.absent[part])
    result = part_scores(ranked, wanted, rows, *known.degrees, k)
    result.overall.update(separation_scores(scores, edges.shape[1]))
    return result


def non_edges(edges: sp.csr_array, count: int, rng: np.random.Generator) -> np.ndarray:
    """Uniformly drawn pairs that are not edges, found by their rank among the free cells."""
    cells = edges.sorted_indices().tocoo()
    codes = cells.row.astype(np.int64) * edges.shape[1] + cells.col
    free = edges.shape[0] * edges.shape[1] - len(codes)
    if not free:
        raise LspiError("Every possible pair is an edge, so there is no link to predict.")
    picks = rng.integers(free, size=count)
    return np.array(np.divmod(picks + np.searchsorted(codes - np.arange(len(codes)), picks, "right"), edges.shape[1]))
