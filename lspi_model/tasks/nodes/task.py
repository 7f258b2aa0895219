"""The base of the tasks that predict something for each target node."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self, cast

import msgspec
import numpy as np
import torch
from torch import Tensor

from lspi_prep.errors import LspiError
from lspi_prep.graph import Features, Graph
from lspi_prep.tasks import Split
from lspi_prep.tasks.node_targets import NodeTargets

from ...explanations.records import Explanation
from ...inputs.labels import KnownLabels
from ...inputs.scope import Focus
from ...inputs.views import InputSpec
from ...models.network import Network
from ...settings import MODELS, TrainSettings
from ..base import Problem, Task
from .embeddings import needed_embeddings
from .head import NodeHead
from .results import NodePredictions, joined

FULL_PATIENCE_NODES, LEAST_PATIENCE = 50_000, 5
"""Beyond so many training nodes an epoch has many steps, so the default patience falls, down to so many epochs."""


class NodeTask(Task, frozen=True, kw_only=True):
    """Predicting something for each target node.

    Attributes:
        known_labels: The training labels, if they vote in predictions.
    """

    has_own_features_baseline: ClassVar[bool] = True

    known_labels: KnownLabels | None = None

    @classmethod
    def default_settings(cls, graph: Graph, model: str) -> dict[str, object]:
        """With many training nodes in `graph`, the `model` waits fewer epochs for a better validation loss."""
        share = FULL_PATIENCE_NODES / max(len(split_of(graph).train), 1)
        if share >= 1:
            return {}
        return {"patience": max(round(share * TrainSettings.for_recipe(model=model).patience), LEAST_PATIENCE)}

    def with_votes(self, graph: Graph, settings: TrainSettings) -> Self:
        """This task with the training labels of `graph`, if a model with these `settings` lets them vote."""
        if settings.model == "ranker":
            raise LspiError("The model ranker predicts links. For classes and values, use auto.")
        if not len(split_of(graph).train):
            raise LspiError(f"The graph has no training labels. Put some {graph.target} nodes in the training part.")
        # Where nodes have times, the artifact's summaries hold the votes of the labels that were known by each.
        has_times = graph.nodes[graph.target].time is not None
        if MODELS[settings.model].uses_paths and (settings.blend or settings.trees) and not has_times:
            return msgspec.structs.replace(self, known_labels=self._training_labels(graph))
        return self

    def knowing(self, graph: Graph) -> Self:
        """This task with the training labels of `graph` in place of its `known_labels`."""
        if self.known_labels is None:
            return self
        return msgspec.structs.replace(self, known_labels=self._training_labels(graph))

    def vote_targets(self, graph: Graph, rows: np.ndarray) -> Features:
        """The (rows, outputs) matrix with which the labelled nodes `rows` of `graph` vote."""
        raise NotImplementedError

    def _training_labels(self, graph: Graph) -> KnownLabels:
        rows = split_of(graph).train
        return KnownLabels.of(graph.nodes[graph.target], rows, self.vote_targets(graph, rows))

    @classmethod
    def with_every_label(cls, graph: Graph) -> Graph:
        """`graph` with all its labelled nodes as training nodes."""
        split = split_of(graph)
        rows = np.sort(np.concatenate(split))
        if graph.nodes[graph.target].time is not None:  # also the labels that came too late for the next part
            rows = np.flatnonzero(cast(NodeTargets, graph.task).known).astype(np.int32)
        everything = Split(rows, split.val[:0], split.test[:0])
        return replace(graph, task=replace(cast(Any, graph.task), split=everything))

    @property
    def outputs(self) -> int:
        """The number of outputs for a node."""
        raise NotImplementedError

    @property
    def voting_labels(self) -> KnownLabels | None:
        """The `known_labels`."""
        return self.known_labels

    def make_head(self, width: int, specs: Sequence[InputSpec]) -> NodeHead:
        """A linear map from embeddings of this `width`, with a vote weight for each gathering path in `specs`."""
        return NodeHead(width, self.outputs, len(specs[0].path_views), len(specs[0].views))

    def for_new_graph(self) -> Self:
        """This task with no label to vote."""
        if self.known_labels is None:
            return self
        return msgspec.structs.replace(self, known_labels=KnownLabels((), (), self.outputs, (0,), ()))

    def table(self, ids: list[str], outputs: Sequence[Tensor], heads: Sequence[NodeHead]) -> NodePredictions:
        """The predictions for the nodes with these `ids`, from each seed's (nodes, outputs) `outputs` and head."""
        raise NotImplementedError

    def as_written(self, table: NodePredictions, nodes: int, settings: TrainSettings) -> NodePredictions:
        """A block's `table` in the form that suits predictions for so many `nodes` in all, under these `settings`."""
        return table

    def focus(self, networks: Sequence[Network], rows: np.ndarray) -> Focus:
        """The `rows`, with their neighbours if the blend of any of the `networks` smooths."""
        smooths = any(cast(NodeHead, network.head).smooths for network in networks)
        layers = [len(member.attentions) for encoder in networks[0].encoders for member in encoder.members]
        return Focus(rows, smooths, max(layers, default=1))

    def predict(self, networks: Sequence[Network], problem: Problem, rows: np.ndarray, top: int) -> NodePredictions:
        """The seeds' mean prediction for the target nodes `rows`."""
        return joined(self.predict_blocks(networks, problem, rows, top), len(rows))

    @torch.no_grad()
    def predict_blocks(
        self, networks: Sequence[Network], problem: Problem, rows: np.ndarray, top: int
    ) -> Iterator[NodePredictions]:
        """The rows of `predict`, in the head's blocks."""
        design, inputs = networks[0].design, problem.inputs[0]
        nodes, places = problem.graph.nodes[design.inputs[0].node_type], inputs.places_of(rows)
        heads = [cast(NodeHead, network.head) for network in networks]
        embeddings = [needed_embeddings(network, inputs, places) for network in networks]
        for block in heads[0].blocks(len(rows)):
            outputs = [head.predict(own, inputs, places[block])[1] for head, own in zip(heads, embeddings, strict=True)]
            table = self.table(list(map(nodes.node_id, rows[block].tolist())), outputs, heads)
            yield self.as_written(table, len(rows), design.settings)

    def embed(self, network: Network, problem: Problem, type_number: int, rows: np.ndarray) -> Tensor:
        """The embeddings of the target nodes `rows`, blended with those of their kept neighbours."""
        inputs = problem.inputs[0]._replace(tree_table=None)  # trees add nothing to an embedding
        head, places = cast(NodeHead, network.head), inputs.places_of(rows)
        embeddings = needed_embeddings(network, inputs, places)
        return torch.cat([head.predict(embeddings, inputs, places[block])[0] for block in head.blocks(len(rows))])

    @torch.no_grad()
    def explain(
        self, networks: Sequence[Network], problem: Problem, rows: np.ndarray, top: int, of_class: str | None
    ) -> list[Explanation]:
        """The explanation of the seeds' mean prediction for each of the target nodes `rows`."""
        from ...explanations.nodes import explain_nodes  # it needs this module

        return list(explain_nodes(self, networks, problem, rows, of_class))

    def outcome(self, outputs: Tensor, heads: Sequence[NodeHead], of_class: str | None) -> tuple[str | float, int]:
        """The prediction from one node's (seeds, outputs) `outputs`, and the number of the output to explain."""
        raise NotImplementedError

    def on_scale(self, outputs: Tensor, explained: int) -> Tensor:
        """What an explanation of the output `explained` adds up to: (..., seeds, outputs) `outputs` to (...)."""
        raise NotImplementedError

    def class_named(self, output: int) -> str | None:
        """The class that an `output` stands for, if any."""
        return None

    def readable_labels(self, graph: Graph) -> tuple[np.ndarray, Features]:
        """The rows of `graph` whose labels can vote, and their (rows, outputs) classes or values.

        A model that keeps no labels has those of the training nodes or, where nodes have times, of all.
        """
        nodes = graph.nodes[graph.target]
        if self.known_labels is not None:
            return self.known_labels.among(nodes)
        if graph.task.name != self.__struct_config__.tag:
            return np.empty(0, int), np.empty((0, self.outputs))
        rows = split_of(graph).train if nodes.time is None else np.flatnonzero(cast(NodeTargets, graph.task).known)
        return rows, self.vote_targets(graph, rows)

    def label_of(self, targets: np.ndarray) -> str | float:
        """One node's (outputs,) `targets` from `readable_labels`, as the user gave them."""
        raise NotImplementedError

    def describe_votes(self, output: int, voters: int) -> str:
        """What the mean `output` of so many `voters`' labels is called."""
        raise NotImplementedError


def split_of(graph: Graph) -> Split:
    """The split of a `graph` whose task is on its nodes."""
    return cast(NodeTargets, graph.task).split
