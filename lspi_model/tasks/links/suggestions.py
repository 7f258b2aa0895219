"""Suggested links, and the scores of given pairs, from saved link models."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import cast

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from lspi_prep.artifact.reader import Artifact
from lspi_prep.recommend import CandidateBlock
from lspi_prep.recommend.pairs import ServingScores

from ...inputs.views import Inputs
from ...models.network import Network
from ...models.ranker import Lists
from .candidates import Degrees, best_of, read_lists, to_lists
from .metrics import ScoredLinks
from .ranker_head import Ends, RankerHead
from .ranking import best_links
from .vectors import link_vectors

MOST_PAIRS = 1 << 20
"""Pairs that the artifact does not hold are scored in groups of about this many."""


class NetworkSuggestions:
    """Scores pairs by the mean dot product of the seeds' `networks` on these `inputs`, for the rows `sources`."""

    def __init__(self, networks: Sequence[Network], inputs: list[Inputs], sources: np.ndarray) -> None:
        # With the seeds' vectors side by side, one dot product is the sum of their scores.
        by_seed = [link_vectors(network, inputs, sources) for network in networks]
        of_sources, of_targets = (torch.cat(side, dim=1) for side in zip(*by_seed, strict=True))
        self._factors = (of_sources / len(networks), of_targets)

    def best(self, rows: np.ndarray, known: sp.csr_array, top: int) -> Iterator[ScoredLinks]:
        """The `top` best targets of the sources `rows`, apart from the `known` (sources, targets) edges."""
        return best_links(self._factors, rows, known, top)

    def of_pairs(self, pairs: sp.csr_array) -> np.ndarray:
        """The score of each entry of the (sources, targets) matrix `pairs`."""
        sources, targets = pairs.tocoo().coords
        return (self._factors[0][sources] * self._factors[1][targets]).sum(1).cpu().numpy()


class RankerSuggestions:
    """As `NetworkSuggestions`, by the mean of the seeds' `RankerHead`s on the `artifact`'s path scores.

    Attributes:
        heads: Each seed's head.
        ends: What each of them reads of the nodes.
    """

    def __init__(
        self, networks: Sequence[Network], inputs: list[Inputs], sources: np.ndarray, artifact: Artifact
    ) -> None:
        self._artifact, self._stage = artifact, artifact.stage("serving")
        self.heads = [cast(RankerHead, network.head) for network in networks]
        self.ends = [
            Ends.of(network, inputs, sources if head.network_weight else None)
            for network, head in zip(networks, self.heads, strict=True)
        ]

    @cached_property
    def serving(self) -> ServingScores:
        """The path scores, for the pairs that are no stored candidates."""
        return ServingScores(self._artifact)

    @cached_property
    def _degrees(self) -> Degrees:
        return Degrees.of(self._stage)

    def best(self, rows: np.ndarray, known: sp.csr_array, top: int) -> Iterator[ScoredLinks]:
        """Rank each source's candidates. Where they are fewer than `top`, popular targets join them."""
        for lists in read_lists(self._artifact, "serving", rows):
            free = known.shape[1] - np.diff(known.indptr)[lists.sources]
            if ((lists.targets >= 0).sum(1) < np.minimum(free, top)).any():
                lists = self.scored(lists, self._lengthened(lists, known, top))
            yield best_of(lists, self._score(lists), top)

    def of_pairs(self, pairs: sp.csr_array) -> np.ndarray:
        """The score of each entry of the (sources, targets) matrix `pairs`, as a suggestion would have it."""
        scores = []
        for lists in read_lists(self._artifact, "serving", np.flatnonzero(np.diff(pairs.indptr))):
            step = max(MOST_PAIRS // int(np.diff(pairs.indptr)[lists.sources].max()), 1)
            for start in range(0, len(lists.sources), step):
                some = lists.take(np.arange(start, min(start + step, len(lists.sources))))
                given = self.scored(some, pairs[some.sources])
                scores.append(self._score(given).numpy()[given.targets >= 0])
        return np.concatenate(scores)

    def _score(self, lists: Lists) -> Tensor:
        return torch.stack([head.score(lists, ends) for head, ends in zip(self.heads, self.ends, strict=True)]).mean(0)

    def scored(self, lists: Lists, targets: sp.csr_array) -> Lists:
        """`lists` with the (sources, targets) entries of `targets` as candidates, on the scale of the old ones."""
        scores = self.serving.at(lists.sources, targets.indptr, targets.indices)
        return to_lists(
            CandidateBlock(lists.sources, targets.indptr, targets.indices, scores), self._degrees, lists.largest
        )

    def _lengthened(self, lists: Lists, known: sp.csr_array, top: int) -> sp.csr_array:
        """The candidates of `lists`, and enough of the most popular targets that are not `known` to make `top`."""
        taken = known[lists.sources]
        popular = np.argsort(-self._stage.target_degrees, kind="stable")[: top + np.diff(taken.indptr).max()]
        targets = np.hstack([lists.targets, np.broadcast_to(popular, (len(lists.sources), len(popular)))])
        owners, places = np.nonzero(targets >= 0)
        return sp.csr_array((np.ones(len(owners), bool), (owners, targets[owners, places])), taken.shape) > taken


type Suggestions = NetworkSuggestions | RankerSuggestions
"""What scores the links of a saved model."""
