"""Predicting a number for each target node. The model aims at the median, so its loss is the absolute error."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from lspi_prep.artifact.reader import Artifact
from lspi_prep.errors import LspiError
from lspi_prep.graph import Graph
from lspi_prep.graph.id_types import IdType
from lspi_prep.tasks import Values

from ..inputs.scaling import as_dense
from ..inputs.views import Inputs
from ..models.network import Network
from ..models.trees import TreeProblem
from ..settings import TrainSettings
from .base import Problem, Scores
from .nodes.head import NodeHead
from .nodes.objective import NodeObjective
from .nodes.results import NodePredictions
from .nodes.task import NodeTask

if TYPE_CHECKING:
    from ..reports.blocks import Section
    from ..reports.saved_run import SavedRun

SMOOTH_WITHIN = 0.1
"""Below this error, in units of the values' spread, the loss is quadratic, which gives it a gradient at zero."""


@dataclass(frozen=True, eq=False, repr=False)
class ValuePredictions(NodePredictions):
    """A number for each of some nodes.

    Attributes:
        ids: The nodes' ids, as text.
        predictions: (nodes,) float64 numbers.
        id_type: The type of the column `id`.
    """

    node_arrays = ("predictions",)

    ids: list[str]
    predictions: np.ndarray
    id_type: IdType = "text"

    def columns(self) -> dict[str, Any]:
        """The columns `id` and `prediction`."""
        return {"id": self.id_column(), "prediction": self.predictions}


class ValueTask(NodeTask, frozen=True, kw_only=True, tag=Values.name):
    """Predicting a number. The model's output is `(value - median) / spread`.

    Attributes:
        median: The training values' median.
        spread: Their mean distance from it.
    """

    median: float
    spread: float

    @classmethod
    def for_training(cls, artifact: Artifact, settings: TrainSettings) -> Self:
        """The scale of the training values of `artifact`, and those values if they vote under these `settings`."""
        task = cast(Values, artifact.graph.task)
        task.check_trainable()
        values = task.values[task.split.train]
        median = float(np.median(values))
        spread = float(np.abs(values - median).mean())
        return cls(median=median, spread=spread).with_votes(artifact.graph, settings)

    @classmethod
    def unused_settings(cls, graph: Graph) -> tuple[str, ...]:
        """The settings that concern classes or links."""
        return ("balance", "self_training", "all_classes", "k")

    @property
    def outputs(self) -> int:
        """One number."""
        return 1

    def vote_targets(self, graph: Graph, rows: np.ndarray) -> np.ndarray:
        """The signed logarithm of the standardised values, which keeps a few huge ones from drowning the others."""
        return np.arcsinh((cast(Values, graph.task).values[rows, None] - self.median) / self.spread)

    def objective(self, network: Network, problem: Problem, rng: np.random.Generator) -> "ValueObjective":
        """The absolute error on the training nodes."""
        return ValueObjective(network, problem.inputs[0], problem.graph, rng)

    def table(self, ids: list[str], outputs: Sequence[Tensor], heads: Sequence[NodeHead]) -> ValuePredictions:
        """The mean of the seeds' predictions."""
        return ValuePredictions(ids, self.to_values(torch.stack(list(outputs)).mean(0)))

    def outcome(self, outputs: Tensor, heads: Sequence[NodeHead], of_class: str | None) -> tuple[float, int]:
        """The predicted value, which has the only output."""
        if of_class is not None:
            raise LspiError("This model predicts a number, so it does not use of_class (--class). Leave it out.")
        return self.on_scale(outputs, 0).item(), 0

    def on_scale(self, outputs: Tensor, explained: int) -> Tensor:
        """The seeds' mean value."""
        return self.median + self.spread * outputs[..., 0].mean(-1)

    def readable_labels(self, graph: Graph) -> tuple[np.ndarray, np.ndarray]:
        """The rows whose values can vote, and those (rows, 1) values."""
        rows, votes = super().readable_labels(graph)
        return rows, self.median + self.spread * np.sinh(as_dense(votes), dtype=np.float64)

    def label_of(self, targets: np.ndarray) -> float:
        """The value, to the digits that it has kept as a vote."""
        digits = 5 - int(np.floor(np.log10(max(abs(targets[0]), abs(targets[0] - self.median), self.spread))))
        return round(float(targets[0]), digits) + 0.0

    def describe_votes(self, output: int, voters: int) -> str:
        """The mean of so many values."""
        return f"the mean of {voters:,} known {'value' if voters == 1 else 'values'}"

    def report_sections(self, run: "SavedRun") -> list["Section"]:
        """The residuals and the worst errors of `run`."""
        from ..reports.values import value_sections

        return value_sections(run)

    def to_values(self, outputs: Tensor) -> np.ndarray:
        """The (nodes,) values that (nodes, 1) `outputs` stand for."""
        return self.median + self.spread * outputs[:, 0].double().cpu().numpy()


class ValueObjective(NodeObjective):
    """One seed's training problem for a numeric target, with the parameters of `NodeObjective`."""

    def __init__(self, network: Network, inputs: Inputs, graph: Graph, rng: np.random.Generator) -> None:
        super().__init__(network, inputs, graph, rng)
        self._task, self._values = cast(ValueTask, network.design.task), cast(Values, graph.task).values
        self._targets = ((self._values - self._task.median) / self._task.spread).astype(np.float32)

    def node_losses(self, outputs: Tensor, rows: np.ndarray) -> Tensor:
        """Each node's absolute error, in units of the spread."""
        truth = torch.from_numpy(self._targets[rows]).to(outputs.device)
        return smooth_l1_loss(outputs[:, 0], truth, reduction="none", beta=SMOOTH_WITHIN)

    def tree_problems(self) -> list[list[TreeProblem]]:
        """The absolute error suits skewed values. The squared error learns more from few nodes."""
        return [[TreeProblem({"objective": objective, "metric": "l1"}, self._targets)] for objective in ("l1", "l2")]

    def outcomes(self, outputs: Tensor, rows: np.ndarray) -> tuple[np.ndarray]:
        """The predicted values."""
        return (self._task.to_values(outputs),)

    def scores(self, outcomes: Sequence[np.ndarray]) -> Scores:
        """The `mae`, `rmse` and `r2` of each part."""
        from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error

        predicted, scores = outcomes[0], {}
        for name, rows in (("validation", self.split.val), ("test", self.split.test)):
            if len(rows):
                pair = (self._values[rows], predicted[rows])
                r2 = r2_score(*pair) if len(rows) > 1 else 0.0
                scores[name] = {"mae": mean_absolute_error(*pair), "rmse": root_mean_squared_error(*pair), "r2": r2}
        return scores

    def constant_baseline(self) -> tuple[str, Scores, Tensor]:
        """Every node gets the training values' median."""
        zero = torch.zeros_like(self.head.offsets)
        return "median", self.scores([np.full(self.nodes.count, self._task.median)]), zero
