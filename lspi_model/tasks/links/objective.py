"""Training a link model: edges are told from random pairs by a sampled softmax over all pairs.

Each epoch deals the training edges into folds, and finds each fold's edges from inputs that lack them.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from lspi_prep.graph import Graph
from lspi_prep.tasks import Links
from lspi_prep.tasks.link_cuts import existing_nodes
from lspi_prep.tasks.link_parts import pair_codes

from ...inputs.batches import CACHE_BYTES, all_nodes, batch_nodes, embed, fix_attention
from ...inputs.views import Inputs
from ...models.encoder import Encoder
from ...models.network import Network
from ..base import Evaluation, Objective, Scores
from .folds import inputs_without
from .metrics import ranking_scores
from .ranking import KnownLinks, ranked_links, score_links, sources_to_rank
from .vectors import embedding_arrays

WHOLE_GRAPH_BATCHES = 8
WHOLE_GRAPH_NODES = 100_000
"""A graph whose paths hold at most so many batches of edges, and these nodes, is embedded whole in every step."""
FOLDS = 4
"""An epoch's folds. On a graph that is embedded whole, each is usually one step."""
EDGES_PER_STEP = 1 << 18
MOST_STEPS = 16
"""Every step updates all the learned embeddings, so an epoch's steps must not grow with the graph."""
NEGATIVES = 1024
"""Uniformly drawn sources and targets, all of whose combinations are a step's negative pairs."""
NEGATIVE_WEIGHT = 10
"""How many negative pairs each edge is weighed against."""
OWN_NEGATIVE_WEIGHT = 200
"""How many of the drawn targets it is weighed against for its own source, which is what ranking asks."""
ALL_PAIRS_WEIGHT = 0.3
"""The weight of the first loss beside the second. It keeps the scores of different sources comparable."""
AVERAGING_RATE = 0.125
"""A step's share in the running mean of the weights, which ranks better and more steadily than the last step's."""
VALIDATION_PAIRS = 1 << 25
"""After each epoch, targets are ranked for as many validation sources as have about this many pairs."""

_PARTS: tuple[tuple[str, Literal["val", "test"]], ...] = (("validation", "val"), ("test", "test"))


class LinkHead(nn.Module):
    """Maps a source's embedding to the space of the targets.

    Args:
        width: The width of an embedding.
        symmetric: Whether to leave the map out, so that a pair scores the same both ways.
    """

    def __init__(self, width: int, symmetric: bool) -> None:
        super().__init__()
        self.symmetric = symmetric
        self.linear = nn.Linear(width, width)
        nn.init.eye_(self.linear.weight)
        nn.init.zeros_(self.linear.bias)

    def forward(self, embeddings: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Source and target vectors whose dot product scores a link, from the first and the last of `embeddings`."""
        return embeddings[0] if self.symmetric else self.linear(embeddings[0]), embeddings[-1]


class LinkObjective(Objective):
    """One seed's training problem for link prediction.

    Args:
        network: The network to train, with a `LinkHead`.
        inputs: The inputs of the source type, and of the target type if it is another.
        graph: The graph with the training edges.
        links: The held-out edges.
        rng: Draws the batches and the negative pairs.
    """

    def __init__(
        self, network: Network, inputs: list[Inputs], graph: Graph, links: Links, rng: np.random.Generator
    ) -> None:
        self._network, self._graph, self._links, self._rng = network, graph, links, rng
        self._inputs = inputs
        self._types = list(zip(network.encoders, inputs, strict=True))
        self.weight_decay = network.design.settings.weight_decay
        matrix = graph.relation(links.relation).matrix
        self._edges, self._counts = np.array(matrix.tocoo().coords, np.int64), matrix.shape

        size = network.design.settings.batch_size
        self._whole_graph = not size and all(_fits_whole(encoder, own) for encoder, own in self._types)
        self._edges_per_step = size or max(self._fitting_edges(), -(-matrix.nnz // MOST_STEPS))
        self._all_nodes = [
            all_nodes(encoder, own, own.features.shape[0] if self._whole_graph else size, cache_bytes=2 * CACHE_BYTES)
            for encoder, own in self._types
        ]
        # Within one type, an edge and its mirror are one pair, and so share a fold.
        self._pairs = np.unique(pair_codes(graph.relation(links.relation), self._edges), return_inverse=True)[1]
        self._known = KnownLinks(graph, links)
        self._val_rows = sources_to_rank(self._known.matrices["val"], VALIDATION_PAIRS)
        self._other_weights = [parameter.detach().clone() for parameter in network.parameters()]
        self._steps = 0
        moment = links.training_time(graph)
        self._existing = [np.flatnonzero(existing_nodes(graph, end, moment)) for end in links.relation[::2]]
        self._fixed_negatives = [rows[rng.permutation(len(rows))[: 2 * NEGATIVES]] for rows in self._existing]

    def stages(self) -> Iterator[list[Tensor]]:
        """All is trained at once, and then the attention is fixed."""
        yield list(self._network.parameters())
        for encoder, own in self._types:
            fix_attention(encoder, own, self._network.design.settings.batch_size)

    def losses(self, epoch: int) -> Iterator[Tensor]:
        """The loss of each step. Between epochs, the network holds the running mean of its weights instead of them."""
        if epoch > 1:
            self._swap_weights()
        for loss in self._fold_losses():
            yield loss
            self._steps += 1
            for mean, parameter in zip(self._other_weights, self._network.parameters(), strict=True):
                mean.lerp_(parameter.detach(), max(1 / self._steps, AVERAGING_RATE))
        self._swap_weights()

    def _swap_weights(self) -> None:
        for other, parameter in zip(self._other_weights, self._network.parameters(), strict=True):
            other.data, parameter.data = parameter.data, other.data

    def _fold_losses(self) -> Iterator[Tensor]:
        """The loss of each batch of training edges, from inputs that lack its fold, against newly drawn pairs."""
        folds = (self._rng.permutation(self._pairs.max() + 1) % FOLDS)[self._pairs]
        for fold in np.unique(folds):
            edges = self._edges[:, self._rng.permutation(np.flatnonzero(folds == fold))]
            inputs = inputs_without(edges, self._graph, self._network.design, self._inputs, self._rng)
            types = list(zip(self._network.encoders, inputs, strict=True))
            whole = []
            if self._whole_graph:
                whole = [encoder.prepare(own, np.arange(own.features.shape[0])) for encoder, own in types]
            for batch in np.array_split(edges, -(-edges.shape[1] // self._edges_per_step), axis=1):
                negatives = [rows[self._rng.integers(len(rows), size=NEGATIVES)] for rows in self._existing]
                sources, targets = _with_negatives(batch, negatives)
                if self._whole_graph:
                    embeddings = [encoder(nodes) for encoder, nodes in zip(self._network.encoders, whole, strict=True)]
                    ends = [_take(embeddings[0], sources), _take(embeddings[-1], targets)]
                else:
                    ends = [_embed_rows(*types[0], sources), _embed_rows(*types[-1], targets)]
                yield self._loss(ends, batch[0])

    def validation_loss(self) -> float:
        """One less the mean of validation Recall and NDCG, or without validation edges the training edges' loss."""
        embeddings = [embed(*pair) for pair in zip(self._network.encoders, self._all_nodes, strict=True)]
        if not self._links.val.size:
            sources, targets = _with_negatives(self._edges, self._fixed_negatives)
            ends = [_take(embeddings[0], sources), _take(embeddings[-1], targets)]
            return self._loss(ends, self._edges[0]).item()
        if not all(own.isfinite().all() for own in embeddings):
            return math.inf
        return 1 - float(np.mean(list(self._validation_scores(embeddings).values())))

    @torch.no_grad()
    def finish(self) -> Evaluation:
        """Score the held-out edges, by popularity too, and measure each path's importance."""
        embeddings = self._network.embeddings(self._inputs)
        factors, k = self._network.head(embeddings), self._network.design.settings.k
        degrees = torch.from_numpy(self._known.degrees[1]).to(factors[1])
        by_popularity = (degrees.new_ones(self._counts[0], 1), degrees[:, None])
        scores: dict[str, Scores] = {}
        popularity: dict[str, Scores] = {}
        for name, part in _PARTS:
            if self._known.held[part].size:
                own = score_links(factors, self._known, part, k)
                # The cold groups are those of the test part, and of the validation part only without one.
                scores |= {name: own.overall, "cold_sources": own.cold_sources, "cold_targets": own.cold_targets}
                popularity[name] = score_links(by_popularity, self._known, part, k).overall
        scores["baselines"] = {"popularity": popularity}
        if "test" in popularity:
            scores["popularity"] = popularity["test"]
        if "validation" in scores:
            scores["importance"] = self._importance(embeddings)
        return Evaluation(scores, embedding_arrays(embeddings), None)

    def _validation_scores(self, embeddings: Sequence[Tensor]) -> dict[str, float]:
        """Recall and NDCG at the run's k, on a bounded sample of the validation sources."""
        k, matrices = self._network.design.settings.k, self._known.matrices
        ranked = ranked_links(
            self._network.head(embeddings), self._val_rows, self._known.barred("train"), k, self._known.absent["val"]
        )
        by_source = ranking_scores(*ranked, matrices["val"], self._val_rows, k)
        return {name: float(scores.mean()) for name, scores in by_source.items()}

    def _importance(self, embeddings: list[Tensor]) -> dict[str, float]:
        """The validation Recall that is lost when a view's part of the `embeddings` is replaced by its mean."""
        recall = f"recall_at_{self._network.design.settings.k}"
        whole, importance = self._validation_scores(embeddings)[recall], {}
        for number, (encoder, batches) in enumerate(zip(self._network.encoders, self._all_nodes, strict=True)):
            views = torch.cat([encoder.views(batch) for _, batch in batches], dim=1)
            for name, factor, view in zip(
                self._network.view_names(number), encoder.attention.factors, views, strict=True
            ):
                without = list(embeddings)
                without[number] = embeddings[number] - factor * (view - view.mean(0))
                importance[name] = whole - self._validation_scores(without)[recall]
        return importance

    def _fitting_edges(self) -> int:
        if self._whole_graph:
            return EDGES_PER_STEP
        return min(batch_nodes(encoder, own) for encoder, own in self._types)

    def _loss(self, ends: list[Tensor], source_rows: np.ndarray) -> Tensor:
        """The first rows of both `ends` belong to edges, with these `source_rows`, and the rest to drawn nodes."""
        edges = len(source_rows)
        sources, targets = self._network.head(ends)
        positive = (sources[:edges] * targets[:edges]).sum(1)
        negative = (sources[edges:] @ targets[edges:].T).flatten()
        against_all = negative.logsumexp(0) - np.log(len(negative) / NEGATIVE_WEIGHT)
        _, firsts, places = np.unique(source_rows, return_index=True, return_inverse=True)
        against_own = _take((_take(sources, firsts) @ targets[edges:].T).logsumexp(1), places)
        against_own = against_own - np.log(NEGATIVES / OWN_NEGATIVE_WEIGHT)
        return (softplus(against_own - positive) + ALL_PAIRS_WEIGHT * softplus(against_all - positive)).mean()


def _fits_whole(encoder: Encoder, inputs: Inputs) -> bool:
    edges = sum(matrix.nnz for matrix in inputs.paths.values())
    return edges <= WHOLE_GRAPH_BATCHES * encoder.edges_per_batch and inputs.features.shape[0] <= WHOLE_GRAPH_NODES


def _with_negatives(edges: np.ndarray, negatives: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    return np.concatenate([edges[0], negatives[0]]), np.concatenate([edges[1], negatives[1]])


def _embed_rows(encoder: Encoder, inputs: Inputs, rows: np.ndarray) -> Tensor:
    distinct, places = np.unique(rows, return_inverse=True)
    return _take(encoder(encoder.prepare(inputs, distinct)), places)


def _take(embeddings: Tensor, rows: np.ndarray) -> Tensor:
    """Plain indexing would add up a repeated row's gradients in the threads' order, and a seed would not repeat."""
    return embeddings.index_select(0, torch.from_numpy(rows).to(embeddings.device))
