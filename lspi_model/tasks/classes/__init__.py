"""Node classification (Eq. 17), with one label or several per node."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, Self, cast

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from lspi_prep.artifact.reader import Artifact
from lspi_prep.errors import LspiError, unknown
from lspi_prep.graph import Features, Graph, NodeSet
from lspi_prep.graph.id_types import IdType
from lspi_prep.tasks import Labels

from ...inputs.views import InputSpec
from ...models.network import Network
from ...settings import TrainSettings
from ..base import Problem, Scores
from ..nodes.head import NodeHead
from ..nodes.results import NodePredictions
from ..nodes.task import NodeTask
from .decisions import even_thresholds, to_probabilities
from .objective import ClassObjective
from .predictions import Predictions, is_too_wide, label_type_of

if TYPE_CHECKING:
    from ...reports.blocks import Section
    from ...reports.saved_run import SavedRun

MOST_TREE_CLASSES = 32
"""Every class costs trees of its own, so beyond this many classes `auto` grows none."""


class ClassTask(NodeTask, frozen=True, kw_only=True, tag=Labels.name):
    """Classifying the target nodes.

    Attributes:
        classes: The class names, in the order of the logits.
        multilabel: Whether a node can have several classes.
    """

    has_classes: ClassVar[bool] = True

    classes: tuple[str, ...]
    multilabel: bool

    @classmethod
    def default_settings(cls, graph: Graph, model: str) -> dict[str, object]:
        """As for any nodes; and with many classes in `graph`, the `model` auto has no trees."""
        settings = super().default_settings(graph, model)
        if model == "auto" and len(cast(Labels, graph.task).classes) > MOST_TREE_CLASSES:
            settings["trees"] = False
        return settings

    @classmethod
    def for_training(cls, artifact: Artifact, settings: TrainSettings) -> Self:
        """The classes of `artifact`, with its training labels if they vote under these `settings`."""
        labels = cast(Labels, artifact.graph.task)
        labels.check_trainable()
        return cls(classes=labels.classes, multilabel=labels.multilabel).with_votes(artifact.graph, settings)

    @classmethod
    def unused_settings(cls, graph: Graph) -> tuple[str, ...]:
        """The setting that concerns links and, with several labels per node in `graph`, self-training."""
        return ("k", "self_training") if cast(Labels, graph.task).multilabel else ("k",)

    @property
    def outputs(self) -> int:
        """A logit for each class."""
        return len(self.classes)

    def vote_targets(self, graph: Graph, rows: np.ndarray) -> Features:
        """A 1 for each class of a node."""
        labels = cast(Labels, graph.task)
        if labels.classes == self.classes:
            return labels.indicators(rows)
        number_of = {name: number for number, name in enumerate(self.classes)}
        numbers = [number_of[name] for name in labels.classes]
        return labels.indicators(rows) @ sp.eye_array(self.outputs, dtype=np.float32, format="csr")[numbers]

    def make_head(self, width: int, specs: Sequence[InputSpec]) -> NodeHead:
        """A `NodeHead` that also holds the (classes,) `thresholds` by which classes are decided."""
        head = super().make_head(width, specs)
        head.register_buffer("thresholds", torch.from_numpy(even_thresholds(self.outputs, self.multilabel)))
        return head

    def objective(self, network: Network, problem: Problem, rng: np.random.Generator) -> ClassObjective:
        """Cross-entropy on the training nodes."""
        return ClassObjective(network, problem.inputs[0], problem.graph, rng)

    def score_embeddings(self, graph: Graph, embeddings: np.ndarray) -> Scores:
        """The paper's SVM and K-means on the test nodes' `embeddings`, where nodes have one label."""
        if self.multilabel:
            return {}
        from .embedding_scores import score_embeddings  # scikit-learn's start-up would slow every prediction

        labels = cast(Labels, graph.task)
        return score_embeddings(embeddings[labels.split.test], labels.values[labels.split.test])

    def report_sections(self, run: "SavedRun") -> list["Section"]:
        """The calibration, the confusion and the worst errors of `run`."""
        from ...reports.classes import class_sections

        return class_sections(run)

    def check_artifact(self, artifact: Artifact) -> None:
        """Refuse an `artifact` with classes that the model does not know."""
        labels, known = artifact.graph.labels, set(self.classes)
        new = [name for name in labels.classes if name not in known] if labels else []
        if new:
            raise LspiError(
                f"it has the classes {', '.join(new[:10])}, but the model knows only "
                f"{', '.join(self.classes[:10])}. Train again, or empty those labels."
            )

    def table(self, ids: list[str], outputs: Sequence[Tensor], heads: Sequence[NodeHead]) -> Predictions:
        """The mean of the seeds' class probabilities, under their mean thresholds."""
        probabilities = to_probabilities(outputs[0], self.multilabel)
        for logits in outputs[1:]:
            probabilities += to_probabilities(logits, self.multilabel)
        probabilities /= len(outputs)
        thresholds = np.mean([head.get_buffer("thresholds").cpu().numpy() for head in heads], axis=0)
        return Predictions(ids, self.classes, probabilities, self.multilabel, thresholds)

    def as_written(self, table: NodePredictions, nodes: int, settings: TrainSettings) -> NodePredictions:
        """Only the likeliest classes of `table`, where so many `nodes` have too many, unless `settings` want all."""
        if settings.all_classes or not is_too_wide(nodes, self.outputs):
            return table
        return cast(Predictions, table).likeliest()

    def outcome(self, outputs: Tensor, heads: Sequence[NodeHead], of_class: str | None) -> tuple[str, int]:
        """The predicted class, which is also the one explained; of several, the likeliest; or else `of_class`."""
        predictions = self.table([""], list(outputs[:, None].float()), heads)
        (label,) = predictions.labels
        if of_class is None:
            return label, int(predictions.probabilities.argmax()) if self.multilabel else self.classes.index(label)
        if str(of_class) not in self.classes:
            raise unknown("class", str(of_class), self.classes)
        return label, self.classes.index(str(of_class))

    def on_scale(self, outputs: Tensor, explained: int) -> Tensor:
        """The log-odds of the seeds' mean probability of the class `explained`."""
        log_odds = outputs[..., explained]
        if not self.multilabel:
            log_odds = log_odds - outputs[..., np.arange(self.outputs) != explained].logsumexp(-1)
        return logsigmoid(log_odds).logsumexp(-1) - logsigmoid(-log_odds).logsumexp(-1)

    def label_type(self, nodes: NodeSet) -> IdType:
        """The type in which a table of predictions for `nodes` gives its classes."""
        return label_type_of(self.classes, self.multilabel, nodes)

    def class_named(self, output: int) -> str:
        """The name of the class number `output`."""
        return self.classes[output]

    def label_of(self, targets: np.ndarray) -> str:
        """The names of the classes that have a 1, joined by `|`."""
        return "|".join(self.classes[number] for number in np.flatnonzero(targets))

    def describe_votes(self, output: int, voters: int) -> str:
        """The share of a class among so many labels."""
        return f"the share of {self.classes[output]} among {voters:,} known {'label' if voters == 1 else 'labels'}"
