"""Node classification, with one label or several per node."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from .. import limits
from ..errors import LspiError
from ..graph import Graph, NodeSet, RelationKey, StoredArrays, TrainingLabels
from ..graph.task import PygAttributes
from ..records import Record
from .class_names import look_like_amounts, no_value_words, other_spelling
from .leaks import check_answers
from .node_targets import NodeTargets
from .splits import Split, added_split, complete_split, drawn_parts
from .undated_copies import check_undated_copies

SHOWN_CLASSES = 8


class LabelsHeader(Record, frozen=True):
    """What an artifact's metadata says of a classification task: its `classes`, and whether it is `multilabel`."""

    classes: tuple[str, ...]
    multilabel: bool


@dataclass(frozen=True, eq=False, repr=False)
class Labels(NodeTargets):
    """A classification task on the graph's target type.

    Attributes:
        classes: The class names.
        values: (nodes,) int32 class numbers, or (nodes, classes) int8 zeros and ones if multi-label. An unlabelled
            node has -1.
        split: The training, validation and test nodes.
        drawn: As in `NodeTargets`.
    """

    name = "labels"
    action = "classifies"
    Header = LabelsHeader

    classes: tuple[str, ...]
    values: np.ndarray
    split: Split
    drawn: tuple[int, ...] = ()

    @property
    def multilabel(self) -> bool:
        """Whether a node can have several classes."""
        return self.values.ndim == 2

    @property
    def known(self) -> np.ndarray:
        """The (nodes,) mask of the labelled nodes."""
        return _is_labelled(self.values)

    @property
    def output_names(self) -> tuple[str, ...]:
        """The class of each column of `targets`."""
        return self.classes

    def telling_outputs(self) -> list[str]:
        """The classes that occur, commonest first. Of just two that exclude each other, only the second."""
        counts = self.strata().sum(axis=0)
        occurring = np.flatnonzero(counts)
        if len(occurring) == 2 and not self.multilabel:
            return [self.classes[occurring[1]]]
        return [self.classes[number] for number in occurring[np.argsort(-counts[occurring], kind="stable")]]

    def classes_of(self, row: int) -> tuple[str, ...]:
        """The classes of the labelled node `row`."""
        numbers = np.flatnonzero(self.values[row]) if self.multilabel else [self.values[row]]
        return tuple(self.classes[number] for number in numbers)

    def label_of(self, row: int) -> str:
        """The class of the labelled node `row`, or its classes joined by `|`."""
        return "|".join(self.classes_of(row))

    def targets(self, rows: np.ndarray) -> sp.csr_array:
        """The `indicators` of the labelled nodes `rows`."""
        return self.indicators(rows)

    def strata(self) -> sp.csr_array:
        """A (nodes, classes) boolean matrix of each node's classes."""
        return _memberships(self.values, len(self.classes))

    def indicators(self, rows: np.ndarray) -> sp.csr_array:
        """The labels of the labelled nodes `rows`, as a (rows, classes) float32 matrix of zeros and ones."""
        if self.multilabel:
            return sp.csr_array(self.values[rows], dtype=np.float32)
        return sp.eye_array(len(self.classes), dtype=np.float32, format="csr")[self.values[rows]]

    def check_trainable(self) -> None:
        """Refuse to train where all the training nodes have the same label. Such labels still do for predicting."""
        values = self.values[self.split.train]
        if len(values) and (values == values[0]).all():
            label = self.label_of(self.split.train[0])
            raise LspiError(
                f"All {len(values):,} training nodes have the label {label!r}, so there is nothing to tell apart. "
                "Label some nodes of another class, and build again. An empty cell or -1 means unknown: if it was "
                "meant as a class, write that class's name or number."
            )

    def fitted_to(self, graph: Graph) -> Self:
        """The labels in their usual type, with a sorted split, once they fit the target nodes and the classes."""
        _check_class_count(len(self.classes))
        values, count = np.asarray(self.values), graph.nodes[graph.target].count
        if values.shape not in ((count,), (count, len(self.classes))) or values.dtype.kind not in "biuf":
            raise LspiError(
                f"The labels are {values.dtype} of shape {values.shape}, but must be class numbers for "
                f"{count:,} {graph.target!r} nodes and {len(self.classes):,} classes."
            )
        classes = tuple(map(str, self.classes))
        if len(set(classes)) < len(classes):
            raise LspiError("Two classes have the same name.")
        highest = len(classes) - 1 if values.ndim == 1 else 1
        valid = (values >= -1) & (values <= highest)
        if values.dtype.kind == "f":
            valid &= values == np.floor(values)
        if not valid.all():
            raise LspiError(f"A label is {values[~valid][0]}, but must be a whole number from -1 (none) to {highest}.")
        values = values.astype(np.int32 if values.ndim == 1 else np.int8, copy=False)
        split = Split.checked(self.split, _is_labelled(values), graph.nodes[graph.target], graph.target)
        return replace(self, classes=classes, values=values, split=split)

    def check_leaks(
        self,
        graph: Graph,
        columns: Mapping[str, Collection[str]] | None = None,
        relations: Collection[RelationKey] | None = None,
    ) -> None:
        """Refuse an input that copies the labels of the training and validation nodes. No test label is read."""
        check_undated_copies(graph)
        check_answers(graph, np.concatenate([self.split.train, self.split.val]), self.classes_of, columns, relations)

    def describe(self, graph: Graph) -> list[str]:
        """A line for the classes and those of the split."""
        shown = list(self.classes[:SHOWN_CLASSES])
        if len(self.classes) > SHOWN_CLASSES:
            shown.append("...")
        kind = ", multi-label" if self.multilabel else ""
        line = f"  classes  {len(self.classes):,} for {graph.target}{kind}: {', '.join(shown)}"
        return [line, *self.split.describe(self.known, graph.nodes[graph.target])]

    def training_labels(self, graph: Graph, node_type: str) -> TrainingLabels | None:
        """The training nodes' classes, if `node_type` is the target."""
        if node_type != graph.target:
            return None
        return TrainingLabels(self.split.train, self.indicators(self.split.train))

    def named_test_nodes(self) -> tuple[np.ndarray, list[str]]:
        """The test nodes' rows and class names. A node with several labels is named by its first."""
        values = self.values[self.split.test]
        numbers = values.argmax(axis=1) if self.multilabel else values
        return self.split.test, [self.classes[number] for number in numbers]

    @classmethod
    def _unlabelled(cls, tasks: Sequence[Self], count: int) -> Self:
        classes = tuple(dict.fromkeys(name for labels in tasks for name in labels.classes))
        _check_class_count(len(classes))
        multilabel = any(labels.multilabel for labels in tasks)
        values = np.full((count, len(classes)), -1, np.int8) if multilabel else np.full(count, -1, np.int32)
        return cls(classes, values, Split.from_parts(np.empty(0)))

    def _values_for(self, merged: Self, rows: np.ndarray) -> np.ndarray:
        number_of = {name: number for number, name in enumerate(merged.classes)}
        numbers = np.array([number_of[name] for name in self.classes], np.int32)
        if not merged.multilabel:
            return numbers[self.values[rows]]
        values = np.zeros((len(rows), len(merged.classes)), np.int8)
        values[:, numbers] = self.indicators(rows).toarray()
        return values

    def pyg_attributes(self, graph: Graph) -> PygAttributes:
        """The target type's `y` and its three masks."""
        y = self.values.astype(np.float32 if self.multilabel else np.int64)
        return {graph.target: {"y": y, **self.split.masks(len(y))}}

    def stored(self) -> tuple[Record, dict[str, np.ndarray]]:
        """The class names, and the arrays `values`, `train`, `val` and `test`."""
        values = self.values.astype(np.int8 if self.multilabel else np.int32)
        return LabelsHeader(self.classes, self.multilabel), {"values": values, **self.split.stored()}

    @classmethod
    def from_stored(cls, header: LabelsHeader, arrays: StoredArrays, counts: Mapping[str, int], target: str) -> Self:
        """Read the labels and the split back, and check that they fit together."""
        count, classes = counts[target], len(header.classes)
        if header.multilabel:
            values = arrays("values", np.int8, (count, classes), (-1, 1))
        else:
            values = arrays("values", np.int32, (count,), (-1, classes - 1))
        return cls(header.classes, values, Split.from_stored(arrays, _is_labelled(values)))


def make_labels(
    values: Any, nodes: NodeSet, node_type: str, parts: Sequence[Any], classes: Sequence[str] | None, seed: int
) -> Labels:
    """Number a source's classes and complete its split.

    Args:
        values: (nodes,) classes, where a negative number, NaN, None or "" is unlabelled; or (nodes, classes) zeros
            and ones, with -1 or NaN in the rows of unlabelled nodes.
        nodes: The target nodes.
        node_type: The target type's name, for messages.
        parts: The training, validation and test nodes, each as row numbers, a mask or None.
        classes: The name of each class number or column, or None to name them by their values.
        seed: Seeds the parts that are drawn.
    """
    textual = isinstance(values, list | tuple) and any(isinstance(value, str) for value in values)
    values = np.asarray(values, object if textual else None)
    if values.ndim == 2 and values.shape[1] == 1 and classes is None:
        values = values[:, 0]
    if values.ndim not in (1, 2) or len(values) != nodes.count:
        raise LspiError(f"The labels have shape {values.shape}, but {node_type!r} has {nodes.count:,} nodes.")
    if classes is not None:
        _check_class_count(len(classes))
    numbered, names = _number_classes(values, classes) if values.ndim == 1 else _check_indicators(values, classes)
    known = _is_labelled(numbered)
    if not known.any():
        raise LspiError(f"No {node_type} node has a label.")
    split = complete_split(parts, known, _memberships(numbered, len(names)), nodes, node_type, seed)
    return Labels(tuple(names), numbered, split, drawn_parts(parts))


def added_labels(values: np.ndarray, classes: Sequence[str], parts: Sequence[Any]) -> Labels:
    """The labels of rows that are to be merged into a graph. They may have one class, and no part is drawn yet.

    Args:
        values: As `Labels` holds them.
        classes: The class names.
        parts: As `added_split` takes them.
    """
    return Labels(tuple(classes), values, *added_split(parts, _is_labelled(values)))


def _check_class_count(count: int) -> None:
    limits.check_limit("The number of classes", count, limits.CLASSES, "Is this the right label column?")


def _is_labelled(values: np.ndarray) -> np.ndarray:
    return values >= 0 if values.ndim == 1 else np.all(values >= 0, axis=1)


def _memberships(values: np.ndarray, class_count: int) -> sp.csr_array:
    """A (nodes, classes) boolean matrix of each node's classes."""
    if values.ndim == 2:
        return sp.csr_array(values == 1)
    rows = np.flatnonzero(values >= 0)
    return sp.csr_array((np.ones(len(rows), bool), (rows, values[rows])), (len(values), class_count))


def _number_classes(values: np.ndarray, classes: Sequence[str] | None) -> tuple[np.ndarray, Sequence[str]]:
    numbered = np.full(len(values), -1, np.int32)
    if values.dtype == object and not any(isinstance(value, str | bytes | bool) for value in values):
        values = np.array([float(value) if isinstance(value, Real) else np.nan for value in values])
    if values.dtype.kind in "biuf":
        if classes is None:
            _check_signs(values)
        known = values >= 0
        fractional = known & ~(np.isfinite(values) & (values == np.floor(values)))
        if fractional.any():
            row = np.argmax(fractional)
            raise LspiError(
                f"Node {row} has the label {values[row]}. Classes are whole numbers or names. "
                "To predict a number, give values=, not labels=."
            )
        values = np.where(known, values, 0).astype(np.int64)
        if classes is not None:
            if values.max(initial=0) >= max(len(classes), 1):
                raise LspiError(f"There is a class {values.max()}, but only {len(classes)} class names.")
            numbered[known] = values[known]
            return numbered, classes
    else:
        known = np.array([_is_class(value) for value in values], bool)
        values = values.astype(str)
    found, numbered[known] = np.unique(values[known], return_inverse=True)
    _check_class_count(len(found))
    names = list(map(str, found))
    _check_names(names, np.bincount(numbered[known]))
    return numbered, names


def _check_signs(values: np.ndarray) -> None:
    """Refuse negative numbers that look like classes, since they would be read as unlabelled."""
    negative, others = np.unique(values[values < 0]), np.unique(values[values >= 0])
    if len(negative) > 1 or (negative.tolist() == [-1] and others.tolist() == [1]):
        shown = ", ".join(f"{value:g}" for value in [*negative, *others][:SHOWN_CLASSES])
        raise LspiError(
            f"The labels include {shown}, but a negative number means that a node has no label. If they are classes, "
            "number them from 0, as (y + 1) // 2 does for -1 and 1. If not, give NaN for no label."
        )


def _check_names(names: list[str], counts: np.ndarray) -> None:
    """Refuse labels that are unlikely to be meant as the classes `names`, which have these `counts` of nodes."""
    as_written = "If they are classes, number them from 0, and give from_arrays their names as classes=[...]."
    words = no_value_words(names)
    if words:
        raise LspiError(f"The labels include {words[0]!r}. Give None for a node that has no label. {as_written}")
    spellings = other_spelling(names, counts)
    if spellings:
        raise LspiError(
            f"The labels {spellings[0]!r} and {spellings[1]!r} look like one. Spell them alike. {as_written}"
        )
    if look_like_amounts(names, counts.sum()):
        raise LspiError(
            f"The labels are {len(names):,} different numbers, such as {names[-1]}, which look like amounts. "
            f"To predict the number, give them as values=, not labels=. {as_written}"
        )


def _is_class(value: Any) -> bool:
    if isinstance(value, str):
        return value != ""
    return isinstance(value, Real) and float(value) >= 0


def _check_indicators(values: np.ndarray, classes: Sequence[str] | None) -> tuple[np.ndarray, Sequence[str]]:
    _check_class_count(values.shape[1])
    known = _is_labelled(values)
    if (values[~known] == 1).any() and not (values == 0).any():
        raise LspiError("The label matrix holds -1 and 1, but -1 marks an unlabelled node. Give 0 for an absent class.")
    if not np.isin(values[known], (0, 1)).all():
        raise LspiError("A label matrix holds 0 and 1, with -1 or NaN in the rows of unlabelled nodes.")
    if classes is not None and len(classes) != values.shape[1]:
        raise LspiError(f"The label matrix has {values.shape[1]} columns, but {len(classes)} class names.")
    numbered = np.full(values.shape, -1, np.int8)
    numbered[known] = values[known]
    return numbered, classes or list(map(str, range(values.shape[1])))
