"""What each path adds to the ranker's score of a link: Shapley values against the source's typical candidate."""

from collections.abc import Sequence
from math import comb
from typing import NamedTuple

import numpy as np
import torch

from lspi_prep.recommend import Score

from ..inputs.scaling import as_dense
from ..models.ranker import Lists
from ..tasks.links.ranker_head import Ends, RankerHead

MOST_EXACT = 10
"""With up to so many paths, every subset of them is scored."""
ORDERS = 32
"""With more, the paths are added one at a time in so many drawn orders, and in the reverse of each."""
ROUNDING = 1e-6
"""A smaller contribution is the rounding of a score."""


class PathShares(NamedTuple):
    """The ranker's scores of one source's links, without the targets' own features and the network.

    Attributes:
        base: The score of the typical candidate.
        contributions: By path, what it adds to `base` for each of the (links,).
        effects: (links, scores) what each link's score loses if one path score alone is typical.
        leads: (links, scores) by how much each path score exceeds the typical one.
    """

    base: float
    contributions: dict[str, np.ndarray]
    effects: np.ndarray
    leads: np.ndarray


class RankerShares:
    """Splits the mean score of the seeds' `heads`, which read the path `scores` and the features of their `ends`."""

    def __init__(self, heads: Sequence[RankerHead], ends: Sequence[Ends], scores: Sequence[Score]) -> None:
        self._heads = heads
        self._source_features, self._target_features = ends[0].features
        self._mean_features = self._target_features.mean(axis=0)
        # The ranker's last input is the target's degree, which belongs to popularity.
        credited = [*(score.path for score in scores), "popularity"]
        self._paths = list(dict.fromkeys(credited))
        subsets, self._weights = shapley_weights(len(self._paths))
        by_path = subsets[:, [self._paths.index(path) for path in credited]]
        but_one_score = ~np.eye(len(scores), len(credited), dtype=bool)
        self._kept = torch.from_numpy(np.vstack([by_path, but_one_score]))

    def of_paths(self, candidates: Lists, links: Lists) -> PathShares:
        """The paths' shares in one source's `links`. The typical one of its `candidates` has each input's median."""
        typical, own = _inputs(candidates).median(0).values, _inputs(links)
        mixed = torch.where(self._kept, own[:, None], typical).flatten(0, 1)[None]
        lists = links._replace(
            targets=np.zeros(mixed.shape[:2], np.int32), scores=mixed[..., :-1], target_degrees=mixed[..., -1]
        )
        ends = Ends((self._source_features, self._target_features[:, :0]), None)
        outputs = torch.stack([head.score(lists, ends) for head in self._heads]).double().mean(0)
        of_subsets, but_one_score = np.split(outputs.view(len(own), -1).numpy(), [self._weights.shape[1]], axis=1)
        contributions = self._weights @ (of_subsets - of_subsets[:, :1]).T
        contributions[np.abs(contributions) < ROUNDING] = 0
        return PathShares(
            float(of_subsets[0, 0]),
            dict(zip(self._paths, contributions, strict=True)),
            of_subsets[:, -1:] - but_one_score,
            (own - typical)[:, :-1].numpy(),
        )

    def of_features(self, links: Lists) -> tuple[float, np.ndarray] | None:
        """What the targets' own features add, in which the score is linear, or None if they do not count.

        Returns:
            What the mean target's features add, and the (links, features) further amounts for one source's `links`.
        """
        rankers = [head.ranker for head in self._heads if head.uses_ranker(links).item()]
        if not rankers or not self._target_features.shape[1]:
            return None
        weights = [ranker.feature_weights(links.sources, self._source_features)[0].cpu().numpy() for ranker in rankers]
        mean_weights = np.sum(weights, axis=0, dtype=np.float64) / len(self._heads)
        usual = self._mean_features
        return float(usual @ mean_weights), (as_dense(self._target_features[links.targets[0]]) - usual) * mean_weights


def shapley_weights(players: int) -> tuple[np.ndarray, np.ndarray]:
    """The subsets of so many `players` to evaluate, and how their values give Shapley values.

    Returns:
        A (subsets, players) mask, from the empty subset to the full one, and the (players, subsets) weights of the
        subsets' values. The results add up to the last value less the first, also where they are estimates.
    """
    if players <= MOST_EXACT:
        bits = np.arange(1 << players)[:, None] >> np.arange(players)
        subsets = (bits & 1).astype(bool)
        others = subsets.sum(1, keepdims=True) - subsets
        chances = np.array([1 / (players * comb(players - 1, count)) for count in range(players)])[others]
        return subsets, np.where(subsets, chances, -chances).T
    drawn = np.random.default_rng(0).permuted(np.tile(np.arange(players), (ORDERS, 1)), axis=1)
    places = np.vstack([drawn, players - 1 - drawn])[:, None, :]
    sizes = np.arange(players + 1)[:, None]
    weights = ((places + 1 == sizes).astype(float) - (places == sizes)) / len(places)
    return (places < sizes).reshape(-1, players), weights.reshape(-1, players).T


def _inputs(lists: Lists) -> torch.Tensor:
    """The (length, scores + 1) path scores and degrees of the first list in `lists`."""
    return torch.cat([lists.scores[0], lists.target_degrees[0, :, None]], dim=1)
