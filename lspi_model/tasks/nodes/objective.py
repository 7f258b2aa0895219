"""One seed's training on the target nodes: the network, then its attention, the trees, and the blend of them all."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import cast

import numpy as np
import torch
from torch import Tensor

from lspi_prep.graph import Graph
from lspi_prep.tasks import NodeTargets

from ...inputs.batches import Batches, batch_nodes, fix_attention
from ...inputs.views import Inputs
from ...models.encoder import Encoder
from ...models.network import Network
from ...models.projections import SharedProjections
from ...models.trees import Part, TreeProblem
from ..base import Evaluation, Objective, Scores
from .head import Evidence, NodeHead
from .importance import path_importance
from .parts import network_parts, stacked_views, weighted_views
from .results import Collected, NodePredictions, joined
from .stacking import fit_attention, fit_blend
from .task import NodeTask, split_of

FULL_DECAY_NODES = 1000
"""The default recipe's L2 penalty is a prior, so beyond this many training nodes it fades."""
STACKING_CELLS = 8_000_000
"""Weights are fitted on as many validation nodes as have this many outputs and embedding values in all their views."""
FEWEST_STACKING_NODES = 2000
VALIDATION_CELLS = 30_000_000
"""Training stops, and thresholds are chosen, on as many validation nodes as have this many outputs."""
IMPORTANCE_NODES = 5000
TYPICAL_NODES = 2000
"""Explanations start from the mean over so many training nodes."""
TREE_NODES = (40, 15)
"""Beside a network, trees are grown only with at least so many training and validation nodes."""
MOST_TREE_CELLS = 500_000_000
"""Beside a network, trees are grown only up to so many training nodes times columns times outputs."""
USELESS_TREES = 1.2
"""No trees are grown if a quick trial's validation loss is this many times the network's."""


class NodeObjective(Objective):
    """The base of the training problems on nodes. A subclass gives the loss and the scores.

    Args:
        network: The network to train, with a `NodeHead`.
        inputs: The target type's inputs.
        graph: The graph, with the targets and the split.
        rng: Draws the batches.
    """

    def __init__(self, network: Network, inputs: Inputs, graph: Graph, rng: np.random.Generator) -> None:
        self.network, self.inputs, self.rng = network, inputs, rng
        self.head, self.settings = cast(NodeHead, network.head), network.design.settings
        self.nodes, self.split = graph.nodes[graph.target], split_of(graph)
        self._known = cast(NodeTargets, graph.task).known
        train, val, _ = self.split
        stopping_nodes = max(VALIDATION_CELLS // len(self.head.offsets), FEWEST_STACKING_NODES)
        self.val_rows = self.sample(val if len(val) else train, stopping_nodes)
        self._shared = SharedProjections(inputs.features, self.head.offsets.device)
        self.weight_decay = self.settings.weight_decay
        if self.settings.fade_decay:
            self.weight_decay *= min(FULL_DECAY_NODES / len(train), 1)

    def sample(self, rows: np.ndarray, size: int) -> np.ndarray:
        """At most `size` of the ascending `rows`, chosen by their ids alone, and ascending too."""
        if len(rows) <= size:
            return rows
        return np.sort(rows[np.argsort(self.nodes.id_hashes[rows], kind="stable")[:size]])

    def stages(self) -> Iterator[list[Tensor]]:
        """Train each member of the encoder on its own. The first trains the head too, and the others keep to it."""
        for encoder in self.network.encoders:
            for number, member in enumerate(encoder.members):
                self.start_stage(member)
                parameters: list[Tensor] = list(member.parameters())
                if number == 0:
                    parameters += self.head.parameters()
                yield parameters
                self._shared.forget()
                fix_attention(member, self.inputs, self.settings.batch_size)
            del self._train, self._val  # their cached batches may be large
            weights = torch.cat([member.attention.fixed for member in encoder.members])
            encoder.attention.fixed.copy_(weights / len(encoder.members))

    def start_stage(self, member: Encoder) -> None:
        """Deal the nodes into batches for training this `member` of the encoder."""
        self.member = member
        self.batch_size = self.settings.batch_size or batch_nodes(member, self.inputs)
        self._train = self.batches(self.rng.permutation(self.split.train), self.batch_size)
        self._val = self.batches(self.val_rows, self.batch_size, same_weights=True)

    def batches(self, rows: np.ndarray, size: int, same_weights: bool = False) -> Batches:
        """The nodes `rows` in `Batches` of `size` for the present stage, all of which may share its projections."""
        return Batches(self.member, self.inputs._replace(shared=self._shared), rows, size, same_weights=same_weights)

    def node_losses(self, outputs: Tensor, rows: np.ndarray) -> Tensor:
        """The (rows,) negative log-likelihoods of the nodes `rows`, given their (rows, outputs) `outputs`."""
        raise NotImplementedError

    def training_loss(self, outputs: Tensor, rows: np.ndarray) -> Tensor:
        """The mean loss on which the network is trained and stopped, with the parameters of `node_losses`."""
        return self.node_losses(outputs, rows).mean()

    def tree_problems(self) -> list[list[TreeProblem]]:
        """The ways in which trees can learn the targets."""
        raise NotImplementedError

    def offset_units(self, rows: np.ndarray) -> Tensor:
        """The (outputs,) relative standard errors of offsets that are fitted on the nodes `rows`."""
        return torch.ones_like(self.head.offsets)

    def undo_training_bias(self) -> None:
        """Take out of the head what `training_loss` has put in and `node_losses` would not."""

    def adjust(self, outputs: Tensor) -> None:
        """Make the task's last changes to the head, given the validation nodes' (nodes, outputs) `outputs`."""

    def outcomes(self, outputs: Tensor, rows: np.ndarray) -> tuple[np.ndarray, ...]:
        """All that `scores` needs of the (rows, outputs) `outputs` of the nodes `rows`, as arrays with a row each."""
        raise NotImplementedError

    def scores(self, outcomes: Sequence[np.ndarray]) -> Scores:
        """The `validation` and `test` scores of all nodes' `outcomes`, and any of the task's own."""
        raise NotImplementedError

    def constant_baseline(self) -> tuple[str, Scores, Tensor]:
        """The name of the best constant prediction, its `scores`, and its (outputs,) outputs."""
        raise NotImplementedError

    def report_arrays(self, embeddings: Sequence[Tensor]) -> dict[str, np.ndarray]:
        """What a report needs beside the saved predictions, by file name, given all nodes' `embeddings`."""
        return {}

    def losses(self, epoch: int) -> Iterator[Tensor]:
        """The loss of each training batch."""
        for number in self.rng.permutation(len(self._train)):
            rows, batch = self._train[number]
            yield self.training_loss(self.head(self.member(batch)), rows)
            self._shared.forget()  # the step has been taken

    def validation_loss(self) -> float:
        """The loss on the validation nodes, or without any on the training nodes."""
        outputs = torch.cat([self.head(self.member(batch)) for _, batch in self._val])
        return self.training_loss(outputs, self.val_rows).item()

    @torch.no_grad()
    def finish(self) -> Evaluation:
        """Fit the attention, the trees and the blend on the validation nodes, and evaluate."""
        head, settings, encoders = self.head, self.settings, self.network.encoders
        cells_per_node = len(self.network.design.inputs[0].views) * sum(head.linear.weight.shape)
        rows = self.sample(self.split.val, max(STACKING_CELLS // cells_per_node, FEWEST_STACKING_NODES))
        total_loss = partial(self._total_loss, rows=rows)
        if encoders:
            self.undo_training_bias()
        if encoders and len(rows) and settings.fit_attention:
            fit_attention(encoders[0], head, stacked_views(self.network, self.inputs, rows), total_loss)
        embeddings = self.network.embeddings([self.inputs])
        if self._grows_trees():
            self._fit_trees(embeddings)
        if not len(rows):
            self.adjust(head.predict(embeddings, self.inputs, self.val_rows)[1])
            return self._evaluate(embeddings, {})
        evidence = head.evidence(embeddings, self.inputs, rows, settings.blend)
        if settings.calibrate or settings.blend or head.trees.ensembles:
            units = self.offset_units(rows) if settings.calibrate else torch.zeros_like(head.offsets)
            fit_blend(head, evidence, total_loss, units, has_network=bool(encoders))
        if not head.tree_share:  # they would be saved, and score every node, for nothing
            head.trees.ensembles, evidence = [], evidence._replace(trees=None)
        if np.array_equal(rows, self.val_rows):
            self.adjust(head.blend(evidence)[1])
        else:
            self.adjust(head.predict(embeddings, self.inputs, self.val_rows)[1])
        importance = self._importance(evidence, rows)
        if self.nodes.time is not None and head.trees.ensembles:
            self._fit_later_trees()
        return self._evaluate(embeddings, importance)

    @torch.no_grad()
    def finish_like(self, chosen: Network) -> Evaluation:
        """Take the attention, the kinds of trees and the blend from the `chosen` network, and predict."""
        if self.network.encoders:
            self.undo_training_bias()
        for name, buffer in chosen.named_buffers():
            self.network.get_buffer(name).copy_(buffer)
        self.head.later_from.fill_(math.inf)
        chosen_trees = cast(NodeHead, chosen.head).trees
        if chosen_trees.ensembles:
            self.head.trees.fit_like(chosen_trees, self.tree_problems()[0], self._tree_part(self.split.train))
        return self._evaluate(self.network.embeddings([self.inputs]), {})

    def _total_loss(self, outputs: Tensor, rows: np.ndarray) -> Tensor:
        return self.node_losses(outputs, rows).sum()

    def _mean_loss(self, outputs: Tensor, rows: np.ndarray) -> float:
        return self.node_losses(outputs.to(self.head.offsets.device), rows).mean().item()

    def _grows_trees(self) -> bool:
        table, (train, val, _) = self.inputs.tree_table, self.split
        if table is None or not len(table.column_views):
            return False
        if not self.network.encoders:
            return True
        cells = len(train) * len(table.column_views) * max(len(self.head.offsets) - 1, 1)
        return len(train) >= TREE_NODES[0] and len(val) >= TREE_NODES[1] and cells <= MOST_TREE_CELLS

    def _fit_trees(self, embeddings: Sequence[Tensor]) -> None:
        train, val, _ = self.split
        loss = partial(self._mean_loss, rows=val)
        useless = USELESS_TREES * loss(self.head(embeddings[0][val])) if embeddings else math.inf
        seed = int(self.rng.integers(2**20))
        parts = (self._tree_part(train), self._tree_part(val))
        self.head.trees.fit(self.tree_problems(), *parts, loss, useless, self.nodes.count, seed)
        if not embeddings:
            self.head.tree_share.fill_(1)

    def _fit_later_trees(self) -> None:
        """Grow the chosen trees again with the validation labels, for the nodes by whose time all those are known."""
        later_from = self.nodes.labels_known_from[self.split.val].max()
        rows = np.flatnonzero(self._known & (self.nodes.labels_known_from <= later_from))
        rows = np.setdiff1d(rows, self.split.test)
        self.head.later_trees.fit_like(self.head.trees, self.tree_problems()[0], self._tree_part(rows))
        self.head.later_from.fill_(later_from)

    def _tree_part(self, rows: np.ndarray) -> Part:
        assert self.inputs.tree_table is not None
        return Part(rows, self.inputs.tree_table.take(rows))

    def _evaluate(self, embeddings: Sequence[Tensor], importance: Scores) -> Evaluation:
        """Predict and score all nodes, a block at a time."""
        head, task, ids = self.head, cast(NodeTask, self.network.design.task), self.nodes.node_ids()
        typical = self.sample(self.split.train, TYPICAL_NODES)
        head.usual_parts.copy_(network_parts(self.network, self.inputs, embeddings, typical).by_view.mean(0))
        name, constant_scores, constant = self.constant_baseline()
        all_rows, is_val = np.arange(len(ids)), np.zeros(len(ids), bool)
        is_val[self.split.val] = True
        blended, outcomes, losses = Collected(len(ids)), Collected(len(ids)), Collected(len(self.split.val))

        def evaluate(block: slice) -> NodePredictions:
            rows = all_rows[block]
            own_embeddings, outputs = head.predict(embeddings, self.inputs, rows)
            blended.add(own_embeddings.cpu().numpy())
            outcomes.add(*self.outcomes(outputs, rows))
            val = rows[is_val[block]]
            both = (outputs[is_val[block]], constant.expand(len(val), -1))
            losses.add(*(self.node_losses(own, val).cpu().numpy() for own in both))
            return task.as_written(task.table(ids[block], [outputs], [head]), len(ids), self.settings)

        predictions = joined(map(evaluate, head.blocks(len(ids))), len(ids))
        arrays = predictions.arrays() | self.report_arrays(embeddings)
        if embeddings:
            (arrays["embeddings"],) = blended.arrays
        tree_share = head.tree_share.item()
        scores = {
            **self.scores(outcomes.arrays),
            "baselines": {name: constant_scores},
            "members": {"network": 1 - tree_share, "trees": tree_share},
            "importance": importance,
        }
        return Evaluation(scores, arrays, predictions, np.array(losses.arrays))

    def _importance(self, evidence: Evidence, rows: np.ndarray) -> dict[str, float]:
        """Each view's importance, from the `evidence` on the validation nodes `rows`."""
        step = -(-len(rows) // IMPORTANCE_NODES)
        evidence, rows = evidence.every(step), rows[::step]
        loss = partial(self._mean_loss, rows=rows)
        views = weighted_views(self.network, self.inputs, rows)
        found = path_importance(self.head, evidence, views, self.inputs.tree_table, rows, loss)
        return {view.name: found.get(view.name, 0.0) for view in self.network.design.inputs[0].views}
