"""The head of the default link model: the ranker, with the network or a single score where validation prefers them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lspi_prep.graph import Features

from ...inputs.views import Inputs, InputSpec
from ...models.network import Network
from ...models.ranker import Lists, Ranker
from .objective import LinkHead
from .vectors import link_vectors

NO_SINGLE_SCORE = -1


class Ends(NamedTuple):
    """What the head reads of all sources and all targets.

    Attributes:
        features: The sources' and the targets' (nodes, width) own features.
        factors: The network's (nodes, width) vectors for both, if there is a network.
    """

    features: tuple[Features, Features]
    factors: tuple[Tensor, Tensor] | None

    @classmethod
    def of(cls, network: Network, inputs: Sequence[Inputs], sources: np.ndarray | None = None) -> Ends:
        """The ends that these `inputs` give `network`. With the rows of some `sources`, it has vectors for those."""
        own = [given.features[:, : spec.width or 0] for given, spec in zip(inputs, network.design.inputs, strict=True)]
        return cls((own[0], own[-1]), None if sources is None else link_vectors(network, inputs, sources))


class RankerHead(LinkHead):
    """A `LinkHead` for the network, if there is one, and a `Ranker`.

    Args:
        width: The width of the network's embeddings; 0 without a network.
        symmetric: As for `LinkHead`.
        scores: The number of path scores.
        specs: The inputs of the source type, and of the target type if it is another.

    Attributes:
        network_weight: The factor on the network's score, which is added to the ranker's.
        single_score: The number of the path score that is used in place of both for sources with history,
            or `NO_SINGLE_SCORE`.
    """

    network_weight: Tensor
    single_score: Tensor

    def __init__(self, width: int, symmetric: bool, scores: int, specs: Sequence[InputSpec]) -> None:
        super().__init__(max(width, 1), symmetric)
        self.ranker = Ranker(scores, specs[0].width or 0, specs[-1].width or 0)
        self.register_buffer("network_weight", torch.zeros(()))
        self.register_buffer("single_score", torch.tensor(NO_SINGLE_SCORE))

    @torch.no_grad()
    def score(self, lists: Lists, ends: Ends) -> Tensor:
        """The model's (sources, length) scores of the candidates in `lists`, on the CPU."""
        outputs = self.ranker(lists, *ends.features).cpu()
        if ends.factors and self.network_weight:
            outputs += self.network_weight.item() * network_scores(lists, ends.factors)
        has_history = lists.source_degrees > 0
        if self.single_score != NO_SINGLE_SCORE:  # one score seldom reaches a source without history
            outputs[has_history] = single_score(lists, int(self.single_score))[has_history]
        unknown = _is_unknown(lists)
        outputs[unknown] = popularity(lists)[unknown]
        return outputs

    def uses_ranker(self, lists: Lists) -> Tensor:
        """The (sources,) mask of the `lists` that `score` ranks by the ranker, and not by one score or popularity."""
        by_single_score = (lists.source_degrees > 0) & (int(self.single_score) != NO_SINGLE_SCORE)
        return ~by_single_score & ~_is_unknown(lists)


def _is_unknown(lists: Lists) -> Tensor:
    """The (sources,) mask of those of which nothing is known, since their only score is popularity."""
    return (lists.source_degrees == 0) & ((lists.largest > 0).sum(1) <= 1)


def single_score(lists: Lists, number: int) -> Tensor:
    """The (sources, length) path score of this `number` in `lists`, with ties going to the more popular target."""
    return lists.scores[..., number] + 1e-6 * popularity(lists)


def popularity(lists: Lists) -> Tensor:
    """A (sources, length) score that orders the candidates in `lists` by their numbers of edges."""
    return torch.log1p(lists.target_degrees)


def network_scores(lists: Lists, factors: tuple[Tensor, Tensor]) -> Tensor:
    """The (sources, length) dot products of the network's `factors` for the candidates in `lists`, on the CPU."""
    return (factors[1][lists.targets] @ factors[0][lists.sources][:, :, None])[..., 0].cpu()
