"""What training and prediction need from a task."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
from torch import Tensor, nn

from lspi_prep.artifact.reader import Artifact
from lspi_prep.errors import LspiError
from lspi_prep.graph import Graph, NodeSet
from lspi_prep.graph.id_types import IdType
from lspi_prep.records import Record

from ..explanations.records import Explanation
from ..inputs.labels import KnownLabels
from ..inputs.scope import Focus
from ..inputs.views import Inputs, InputSpec
from ..settings import TrainSettings

if TYPE_CHECKING:
    from ..models.network import Network
    from ..reports.blocks import Section
    from ..reports.saved_run import SavedRun

type Scores = Mapping[str, float | str | Scores | None]
"""Named scores, in groups as `metrics.json` holds them."""


class Table(Protocol):
    """A model's predictions."""

    def columns(self) -> dict[str, Any]:
        """The table that `lspi-predict` writes, as a list or an array for each column's name."""

    def typed_as(self, nodes: Sequence[NodeSet]) -> Self:
        """This table with the types that the ids of `nodes`, those of each embedded type, came in."""

    def as_text(self) -> Self:
        """This table with its ids as text, as files have them."""

    def arrays(self) -> dict[str, np.ndarray]:
        """The arrays that a run saves beside that table, by file name."""


class Problem(NamedTuple):
    """What a model trains or predicts on.

    Attributes:
        artifact: The open artifact.
        graph: Its graph, with the split to use.
        inputs: The inputs of each embedded type.
    """

    artifact: Artifact
    graph: Graph
    inputs: list[Inputs]


class Evaluation(NamedTuple):
    """What a trained network yields on its own artifact.

    Attributes:
        scores: Its entries in `metrics.json`.
        arrays: The arrays to save, by file name. `embeddings` is (target nodes, width).
        predictions: The table to save beside them, if the task has one for all nodes.
        validation_losses: (2, validation nodes) each one's loss under the model and under the best constant, if any.
    """

    scores: Scores
    arrays: dict[str, np.ndarray]
    predictions: Table | None
    validation_losses: np.ndarray | None = None


class Objective:
    """One seed's training problem.

    Attributes:
        weight_decay: The L2 penalty to train with.
    """

    weight_decay: float

    def stages(self) -> Iterator[list[Tensor]]:
        """Prepare each stage of training in turn, and yield the parameters that it changes."""
        raise NotImplementedError

    def losses(self, epoch: int) -> Iterator[Tensor]:
        """The loss of each step of this `epoch`, counted from 1."""
        raise NotImplementedError

    def validation_loss(self) -> float:
        """The loss on the validation part, on which training stops."""
        raise NotImplementedError

    def finish(self) -> Evaluation:
        """Fit all that is fitted after the network, and evaluate. Only this reads the test part, and only to score."""
        raise NotImplementedError

    def finish_like(self, chosen: "Network") -> Evaluation:
        """As `finish`, for training on every label: what needs validation is taken from the `chosen` network.

        Only a task that has `with_every_label` needs it.
        """
        raise NotImplementedError


class Task(Record, frozen=True, tag_field="kind"):
    """What a model predicts. Its fields are saved with the model, and its tag is the name of `lspi_prep`'s task.

    Attributes:
        learns_ids: Whether nodes are described by ids even where they have features.
        ranks: Whether a prediction is a list of each node's `top` best answers.
        has_classes: Whether a prediction holds the probabilities of classes.
        has_own_features_baseline: Whether a run is shown beside a model of the nodes' own features.
    """

    learns_ids: ClassVar[bool] = False
    ranks: ClassVar[bool] = False
    has_classes: ClassVar[bool] = False
    has_own_features_baseline: ClassVar[bool] = False

    @classmethod
    def model_for(cls, graph: Graph, model: str) -> str:
        """The model that the choice `model` stands for on `graph`, which for `auto` may be one of its members."""
        return model

    @classmethod
    def default_settings(cls, graph: Graph, model: str) -> Mapping[str, object]:
        """The settings in which the default recipe differs for the task of `graph` and this `model`."""
        return {}

    @classmethod
    def for_training(cls, artifact: Artifact, settings: TrainSettings) -> Self:
        """The task of training on `artifact` with these `settings`."""
        raise NotImplementedError

    @classmethod
    def unused_settings(cls, graph: Graph) -> tuple[str, ...]:
        """The settings that mean nothing for this task on `graph`."""
        return ()

    @property
    def voting_labels(self) -> KnownLabels | None:
        """The training labels that the model reads along its paths, if any."""
        return None

    @classmethod
    def with_every_label(cls, graph: Graph) -> Graph:
        """`graph` with its validation and test parts moved into the training part."""
        raise LspiError("This artifact's task does not use final (--final). Leave it out.")

    def make_head(self, width: int, specs: Sequence[InputSpec]) -> nn.Module:
        """A newly initialised head for embeddings of this `width`, made from each type's inputs `specs`."""
        raise NotImplementedError

    def objective(self, network: "Network", problem: Problem, rng: np.random.Generator) -> Objective:
        """The objective of training `network` on `problem`, with batches drawn by `rng`."""
        raise NotImplementedError

    def score_embeddings(self, graph: Graph, embeddings: np.ndarray) -> Scores:
        """The scores, if any, of fitting simple models to the (target nodes, width) `embeddings` of `graph`."""
        return {}

    def report_sections(self, run: "SavedRun") -> list["Section"]:
        """The sections of the report on `run` that only this kind of task has. They need the `plot` extra."""
        raise NotImplementedError

    def check_artifact(self, artifact: Artifact) -> None:
        """Raise an `LspiError` that gives the reason, if a saved model of this task cannot predict on `artifact`."""

    def knowing(self, graph: Graph) -> Self:
        """This task with the training labels of `graph` as those that vote, if any do."""
        return self

    def for_new_graph(self) -> Self:
        """This task without what it knows of single training nodes, to predict on another graph."""
        return self

    def focus(self, networks: Sequence["Network"], rows: np.ndarray) -> Focus | None:
        """How far the predictions of the `networks` look from the ascending `rows`, or None if they need every node."""
        return None

    def predict(self, networks: Sequence["Network"], problem: Problem, rows: np.ndarray, top: int) -> Table:
        """The mean prediction of several seeds.

        Args:
            networks: The trained seeds.
            problem: The artifact and its inputs.
            rows: The nodes of the first embedded type to predict for.
            top: How many answers each node gets, where a task ranks them.
        """
        raise NotImplementedError

    def predict_blocks(
        self, networks: Sequence["Network"], problem: Problem, rows: np.ndarray, top: int
    ) -> Iterator[Table]:
        """What `predict` gives, as one or more tables with the same columns, so that each can be written in turn."""
        yield self.predict(networks, problem, rows, top)

    def embed(self, network: "Network", problem: Problem, type_number: int, rows: np.ndarray) -> Tensor:
        """The (rows, width) embeddings that `network` gives the ascending `rows` of one type.

        `type_number` is that type's place among the inputs of `problem`.
        """
        raise NotImplementedError

    def score_pairs(self, networks: Sequence["Network"], problem: Problem, pairs: Any) -> Table:
        """The mean score that the seeds' `networks` give the links in the table or list `pairs`, on `problem`."""
        raise NotImplementedError

    def label_type(self, nodes: NodeSet) -> IdType:
        """The type in which a table gives the predicted classes of `nodes`. Other predictions need none."""
        return "text"

    def explain(
        self, networks: Sequence["Network"], problem: Problem, rows: np.ndarray, top: int, of_class: str | None
    ) -> list[Explanation]:
        """The explanation of each prediction that `predict` gives. `of_class` may name the class to explain."""
        raise NotImplementedError

    def explain_pairs(self, networks: Sequence["Network"], problem: Problem, pairs: Any) -> list[Explanation]:
        """The explanation of each score that `score_pairs` gives."""
        raise NotImplementedError
