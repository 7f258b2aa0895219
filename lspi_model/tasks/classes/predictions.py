"""A classifier's output."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch

from lspi_prep.graph import NodeSet
from lspi_prep.graph.id_types import IdType, fitting_type, typed

from ..nodes.results import NodePredictions
from .decisions import decide

MOST_PROBABILITIES, FEW_CLASSES = 50_000_000, 32
"""Every class's probability is given if there are at most so many in all, or if there are at most so many classes."""
LIKELIEST = 5
"""Beyond that, each node gets those of so many classes."""


def is_too_wide(nodes: int, classes: int) -> bool:
    """Whether predictions for so many `nodes` and `classes` give, by default, only the likeliest classes."""
    return classes > FEW_CLASSES and nodes * classes > MOST_PROBABILITIES


def label_type_of(classes: Sequence[str], multilabel: bool, nodes: NodeSet) -> IdType:
    """The type that the labels of `nodes` came in, if all `classes` have it. `multilabel` predictions are text."""
    return "text" if multilabel else fitting_type(classes, nodes.label_type)


class _ClassTable(NodePredictions):
    """A dataclass of decisions among `classes`, whose names are of the `label_type` unless it is `multilabel`."""

    classes: Sequence[str]
    multilabel: bool

    def typed_as(self, nodes: Sequence[NodeSet]) -> Self:
        """This table with the types that the ids and the labels of the first of `nodes` came in."""
        label_type = label_type_of(self.classes, self.multilabel, nodes[0])
        return replace(self, id_type=nodes[0].id_type, label_type=label_type)  # type: ignore[type-var]

    def as_text(self) -> Self:
        """This table with its ids and classes as text, as files have them."""
        return replace(self, id_type="text", label_type="text")  # type: ignore[type-var]


@dataclass(frozen=True, eq=False, repr=False)
class Predictions(_ClassTable):
    """Class probabilities for some nodes.

    Attributes:
        ids: The nodes' ids, as text.
        classes: The class names.
        probabilities: (nodes, classes) calibrated probabilities.
        multilabel: Whether a node can have several classes.
        thresholds: (classes,) probabilities by which `labels` are decided.
        id_type: The type of the column `id`.
        label_type: The type of the column `prediction`.
    """

    node_arrays = ("probabilities",)

    ids: list[str]
    classes: Sequence[str]
    probabilities: np.ndarray
    multilabel: bool
    thresholds: np.ndarray
    id_type: IdType = "text"
    label_type: IdType = "text"

    @property
    def labels(self) -> list[str]:
        """Each node's class name; with several labels, all that reach their threshold, joined by `|`."""
        decided = decide(self.probabilities, self.thresholds, self.multilabel)
        if self.multilabel:
            names = np.array(self.classes, object)
            return ["|".join(names[row]) for row in decided]
        return [self.classes[number] for number in decided.tolist()]

    def columns(self) -> dict[str, Any]:
        """The columns `id`, `prediction` and `p_CLASS`."""
        per_class = zip(self.classes, self.probabilities.T, strict=True)
        decisions = {"id": self.id_column(), "prediction": typed(self.labels, self.label_type)}
        return decisions | {f"p_{name}": column for name, column in per_class}

    def likeliest(self) -> LikeliestClasses:
        """The same decisions, with only each node's `LIKELIEST` classes."""
        probabilities, numbers = torch.from_numpy(self.probabilities).topk(min(LIKELIEST, len(self.classes)))
        likeliest = (numbers.int().numpy(), probabilities.numpy())
        return LikeliestClasses(self.ids, self.classes, np.array(self.labels, object), *likeliest, self.multilabel)


@dataclass(frozen=True, eq=False, repr=False)
class LikeliestClasses(_ClassTable):
    """The decisions for some nodes, and the probabilities of only their likeliest classes.

    Attributes:
        ids: The nodes' ids, as text.
        classes: The class names.
        labels: (nodes,) the decisions, as in `Predictions`.
        likeliest_classes: (nodes, 5) places in `classes`, the likeliest first.
        likeliest_probabilities: (nodes, 5) their calibrated probabilities.
        multilabel: Whether a node can have several classes.
        id_type: The type of the column `id`.
        label_type: The type of the columns that name classes.
    """

    node_arrays = ("labels", "likeliest_classes", "likeliest_probabilities")

    ids: list[str]
    classes: Sequence[str]
    labels: np.ndarray
    likeliest_classes: np.ndarray
    likeliest_probabilities: np.ndarray
    multilabel: bool
    id_type: IdType = "text"
    label_type: IdType = "text"

    def columns(self) -> dict[str, Any]:
        """The columns `id` and `prediction`, and then `class_1`, `probability_1`, `class_2` and so on."""
        columns: dict[str, Any] = {"id": self.id_column(), "prediction": typed(self.labels.tolist(), self.label_type)}
        names = np.array(self.classes, object)
        for place in range(self.likeliest_classes.shape[1]):
            columns[f"class_{place + 1}"] = typed(names[self.likeliest_classes[:, place]].tolist(), self.label_type)
            columns[f"probability_{place + 1}"] = self.likeliest_probabilities[:, place]
        return columns

    def arrays(self) -> dict[str, np.ndarray]:
        """The likeliest classes and their probabilities, as a run saves them."""
        return {"likeliest-classes": self.likeliest_classes, "likeliest-probabilities": self.likeliest_probabilities}
