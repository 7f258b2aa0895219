"""From an artifact's blocks of candidates to the padded lists that the ranker reads."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np
import torch

from lspi_prep.artifact.reader import Artifact
from lspi_prep.recommend import CandidateBlock, Stage

from ...models.ranker import Lists
from .metrics import Ranked, ScoredLinks, ranking_scores

MOST_SOURCES = 512
"""The sources that are ranked at once, which keeps the ranker's layers in the cache."""


class Degrees(NamedTuple):
    """A stage's degrees as the ranker reads them: those of all `sources`, and of all `targets` over their mean."""

    sources: np.ndarray
    targets: np.ndarray

    @classmethod
    def of(cls, stage: Stage) -> Self:
        """The float32 degrees in `stage`."""
        relative = stage.target_degrees / max(stage.mean_target_degree, 1e-9)
        return cls(stage.source_degrees.astype(np.float32), relative.astype(np.float32))


def read_lists(artifact: Artifact, stage_name: str, rows: np.ndarray | None = None) -> Iterator[Lists]:
    """The candidates of the sources `rows` (default: all) in one stage of `artifact`, a few sources at a time."""
    degrees = Degrees.of(artifact.stage(stage_name))
    for block in artifact.candidates(stage_name, rows):
        lists = to_lists(block, degrees)
        for start in range(0, len(block.sources), MOST_SOURCES):
            yield lists.take(np.arange(start, min(start + MOST_SOURCES, len(block.sources))))


def to_lists(block: CandidateBlock, degrees: Degrees, largest: torch.Tensor | None = None) -> Lists:
    """Pad a `block` and add its `degrees`. Scores are divided by the (sources, scores) `largest`, or by their own."""
    lengths = np.diff(block.indptr)
    filled = np.arange(lengths.max(initial=1)) < lengths[:, None]
    targets = np.full(filled.shape, -1, np.int32)
    padded = np.zeros((*filled.shape, block.scores.shape[1]), np.float32)
    targets[filled], padded[filled] = block.targets, block.scores
    scores = torch.from_numpy(padded)
    if largest is None:
        largest = scores.abs().amax(1)
    scores /= torch.where(largest > 0, largest, 1)[:, None]
    source_degrees = torch.from_numpy(degrees.sources[block.sources])
    return Lists(block.sources, targets, scores, largest, source_degrees, torch.from_numpy(degrees.targets[targets]))


def is_wanted(lists: Lists, stage: Stage) -> torch.Tensor:
    """The (sources, length) mask of the candidates in `lists` that are edges to find in `stage`."""
    owners, places = np.nonzero(lists.targets >= 0)
    mask = np.zeros(lists.targets.shape, bool)
    if len(owners):
        mask[owners, places] = stage.wanted[lists.sources[owners], lists.targets[owners, places]]
    return torch.from_numpy(mask)


def best_of(lists: Lists, outputs: torch.Tensor, count: int) -> ScoredLinks:
    """The best `count` candidates of each of the `lists`, by their (sources, length) `outputs`."""
    outputs = outputs.cpu().masked_fill(torch.from_numpy(lists.targets < 0), -torch.inf)
    values, places = (part[:, :count].numpy() for part in outputs.sort(dim=1, descending=True, stable=True))
    owners, ranks = np.nonzero(values > -np.inf)
    targets = lists.targets[owners, places[owners, ranks]]
    return ScoredLinks(lists.sources[owners], ranks + 1, targets, values[owners, ranks])


class RankedStage:
    """The lists of one stage of an `artifact`, called `name`, held in memory to be ranked in several ways.

    Attributes:
        stage: The edges to find, and the degrees.
        lists: The candidates.
        rows: The sources that have any.
    """

    def __init__(self, artifact: Artifact, name: str) -> None:
        self.stage, self.lists = artifact.stage(name), list(read_lists(artifact, name))
        self.rows = np.concatenate([np.empty(0, np.int32), *(lists.sources for lists in self.lists)])

    def ranked(self, score: Callable[[Lists], torch.Tensor], count: int) -> Ranked:
        """Each source's best `count` candidates under `score`, which gives (sources, length) scores for some lists."""
        if not self.lists:
            return Ranked(self.rows, self.rows, self.rows)
        return ScoredLinks.joined(best_of(lists, score(lists), count) for lists in self.lists).ranked

    def ndcg(self, score: Callable[[Lists], torch.Tensor], k: int) -> np.ndarray:
        """The (rows,) NDCG at `k` of each source under `score`."""
        return ranking_scores(*self.ranked(score, k), self.stage.wanted, self.rows, k)[f"ndcg_at_{k}"]
