"""Training a classifier: cross-entropy on the training nodes, and self-training on the others."""

from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, normalize

from lspi_prep.graph import Graph
from lspi_prep.tasks import Labels

from ...inputs.batches import Batches
from ...inputs.views import Inputs
from ...models.encoder import Encoder
from ...models.network import Network
from ...models.summaries import SummaryEncoder
from ...models.trees import TreeProblem
from ..base import Scores
from ..nodes.objective import NodeObjective
from .decisions import choose_thresholds, even_thresholds, prior_correction, to_probabilities
from .predictions import is_too_wide
from .scores import Outcomes, score_predictions

SHARPENING = 3
"""The inverse temperature of the pseudo-labels."""
UNLABELLED_BATCH = 800
WARM_UP = (5, 15)
"""Self-training starts at the first of these epochs and has its full weight from the second."""
REPORT_CELLS = 5_000_000
"""The most probabilities of a part's sample."""


class ClassObjective(NodeObjective):
    """One seed's training problem for node classification, with the parameters of `NodeObjective`."""

    def __init__(self, network: Network, inputs: Inputs, graph: Graph, rng: np.random.Generator) -> None:
        super().__init__(network, inputs, graph, rng)
        self._labels = labels = cast(Labels, graph.task)
        train = labels.split.train
        self._others: Batches | None = None
        counts = self._class_counts(train)
        self._class_shares = counts / len(train)
        self._class_weights = None
        if self.settings.balance:
            opposing = len(train) - counts if labels.multilabel else counts.max()
            self._class_weights = torch.where(counts > 0, opposing.clamp(min=1) / counts.clamp(min=1), 1)

    def start_stage(self, member: Encoder) -> None:
        """Also deal out other nodes for self-training, which pays only for views of features."""
        super().start_stage(member)
        self._others, train = None, self.split.train
        if self.settings.self_training and not self._labels.multilabel and not isinstance(member, SummaryEncoder):
            others = self.rng.permutation(np.setdiff1d(self.inputs.fitting_rows, train))[: 10 * len(train)]
            self._others = self.batches(others, min(self.batch_size, UNLABELLED_BATCH))

    def losses(self, epoch: int) -> Iterator[Tensor]:
        """The loss of each training batch in this `epoch`, with self-training once it has warmed up."""
        self_training = self.settings.self_training * np.interp(epoch, WARM_UP, (0, 1))
        for loss in super().losses(epoch):
            if self_training and self._others:
                loss = loss + self_training * self._self_training_loss(self._others)
            yield loss

    def node_losses(self, outputs: Tensor, rows: np.ndarray) -> Tensor:
        """Each node's cross-entropy, summed over its classes if it can have several."""
        truth = torch.from_numpy(self._labels.values[rows]).to(outputs.device)
        if self._labels.multilabel:
            return binary_cross_entropy_with_logits(outputs, truth.float(), reduction="none").sum(1)
        return cross_entropy(outputs, truth.long(), reduction="none")

    def training_loss(self, outputs: Tensor, rows: np.ndarray) -> Tensor:
        """The mean cross-entropy under the class weights."""
        truth = torch.from_numpy(self._labels.values[rows]).to(outputs.device)
        if self._labels.multilabel:
            return binary_cross_entropy_with_logits(outputs, truth.float(), pos_weight=self._class_weights)
        return cross_entropy(outputs, truth.long(), self._class_weights)

    def tree_problems(self) -> list[list[TreeProblem]]:
        """A booster for each of several labels, or else one for all classes."""
        values, classes = self._labels.values, len(self._labels.classes)
        if self._labels.multilabel:
            return [[TreeProblem({"objective": "binary"}, values[:, number], number) for number in range(classes)]]
        if classes == 2:
            return [[TreeProblem({"objective": "binary"}, values, first_output=1)]]
        return [[TreeProblem({"objective": "multiclass", "num_class": classes}, values)]]

    def offset_units(self, rows: np.ndarray) -> Tensor:
        """The rarer a class is among `rows`, the less is known of its offset."""
        return (len(rows) / (self._class_counts(rows) + 1)).sqrt()

    def undo_training_bias(self) -> None:
        """Class weights add their logarithms to an ideal model's logits."""
        if self.settings.calibrate and self._class_weights is not None:
            self.head.linear.bias.sub_(self._class_weights.log())

    def adjust(self, outputs: Tensor) -> None:
        """Correct the classes' shares, and choose the thresholds."""
        labels = self._labels
        if self.settings.calibrate and len(labels.split.val):
            correction = outputs.new_tensor(prior_correction(labels, to_probabilities(outputs, labels.multilabel)))
            self.head.offsets += correction
            outputs = outputs + correction
        if self.settings.calibrate and self.settings.balance:
            thresholds = choose_thresholds(to_probabilities(outputs, labels.multilabel), labels.multilabel)
            self.head.get_buffer("thresholds").copy_(torch.from_numpy(thresholds))

    def outcomes(self, outputs: Tensor, rows: np.ndarray) -> Outcomes:
        """The decisions and the log losses."""
        probabilities = to_probabilities(outputs, self._labels.multilabel)
        return Outcomes.of(self._labels.values[rows], probabilities, self.head.get_buffer("thresholds").cpu().numpy())

    def scores(self, outcomes: Sequence[np.ndarray]) -> Scores:
        """The scores of the decisions and of the probabilities, the test scores by class, and the thresholds."""
        thresholds = dict(zip(self._labels.classes, self.head.get_buffer("thresholds").tolist(), strict=True))
        return {**score_predictions(self._labels, Outcomes(*outcomes)), "thresholds": thresholds}

    def constant_baseline(self) -> tuple[str, Scores, Tensor]:
        """Every node gets the classes' shares in training, and so the commonest class."""
        labels, shares = self._labels, self._class_shares.clamp(1e-6, 1 - 1e-6)
        probabilities = np.broadcast_to(shares.cpu().numpy(), (self.nodes.count, len(shares)))
        thresholds, blocks = even_thresholds(len(shares), labels.multilabel), self.head.blocks(self.nodes.count)
        outcomes = [Outcomes.of(labels.values[block], probabilities[block], thresholds) for block in blocks]
        scores = score_predictions(labels, Outcomes(*map(np.concatenate, zip(*outcomes, strict=True))))
        return "commonest class", scores, shares.logit() if labels.multilabel else shares.log()

    def report_arrays(self, embeddings: Sequence[Tensor]) -> dict[str, np.ndarray]:
        """Where only the likeliest classes are saved, all the probabilities of a sample of each scored part."""
        classes = len(self._labels.classes)
        if self.settings.all_classes or not is_too_wide(self.nodes.count, classes):
            return {}
        rows = np.union1d(*(self.sample(part, REPORT_CELLS // classes) for part in (self.split.val, self.split.test)))
        if not len(rows):
            return {}
        outputs = self.head.predict(embeddings, self.inputs, rows)[1]
        return {"sample-rows": rows, "sample-probabilities": to_probabilities(outputs, self._labels.multilabel)}

    def _class_counts(self, rows: np.ndarray) -> Tensor:
        return torch.from_numpy(self._labels.indicators(rows).sum(axis=0)).to(self.head.offsets.device)

    def _self_training_loss(self, others: Batches) -> Tensor:
        """Under dropout, nodes outside the training set should get their own sharpened prediction."""
        _, batch = others[int(self.rng.integers(len(others)))]
        with torch.no_grad():
            pseudo_labels = (SHARPENING * self.head(self.member.eval()(batch))).softmax(1)
            for _ in range(3):  # hold them to the classes' shares in training, or they drift towards one class
                pseudo_labels = pseudo_labels * self._class_shares / pseudo_labels.mean(0).clamp(min=1e-12)
                pseudo_labels = normalize(pseudo_labels, p=1)
        weights = self._class_weights
        if weights is not None:
            weights = weights / (weights @ self._class_shares)
        return cross_entropy(self.head(self.member.train()(batch)), pseudo_labels, weights)
