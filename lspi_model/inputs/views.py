"""A model's inputs: the views that it declares, and the matrices that they become."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from lspi_prep.graph import Features, RelationKey
from lspi_prep.graph.columns import Rule
from lspi_prep.paths.syntax import Step
from lspi_prep.records import Record

from ..models.projections import SharedProjections
from .label_matrix import LabelMatrix
from .scaling import Scaling
from .summaries import SummaryInput
from .tree_table import TreeTable

OWN_VIEW = "(own features)"


def own_view_name(node_type: str, one_type: bool) -> str:
    """The name for the own features of `node_type`. The type is left out if only `one_type` is embedded."""
    return OWN_VIEW if one_type else f"{node_type} {OWN_VIEW}"


class View(Record, frozen=True):
    """One named input of a model, and everything that it is made from.

    Attributes:
        name: The meta-path's name, or `OWN_VIEW`.
        steps: The hops along which it gathers. A node's own features have none.
        gathers: Whether it gathers the features of each node's kept neighbours.
        top_t: How many of those there are, or None for all.
        summaries: The path's summaries that it reads, if any.
        columns: The table columns that it reads where the steps end. A feature matrix has no named columns.
        labels: Whether it also reads the training labels there.
    """

    name: str
    steps: tuple[Step, ...] = ()
    gathers: bool = False
    top_t: int | None = None
    summaries: SummaryInput | None = None
    columns: tuple[str, ...] = ()
    labels: bool = False

    @property
    def relations(self) -> tuple[RelationKey, ...]:
        """The relations whose edges it follows."""
        return tuple(step.key for step in self.steps)


class IdFeatures(Record, frozen=True):
    """Nodes that each get a feature column, and so a learned embedding.

    Attributes:
        step: The hop that leads to those nodes, or None if they are the embedded type's own.
        ids: Their ids, in column order.
    """

    step: Step | None
    ids: tuple[str, ...]


class InputSpec(Record, frozen=True):
    """What one node type's inputs meant in training. It is saved with the model.

    Attributes:
        node_type: The embedded type.
        width: The number of its features in the artifact, or None.
        encoding: How its table's columns became those features.
        id_features: The columns that are appended to them.
        scaling: How all the columns are brought to one scale, or None.
        views: The views, with the node's own last.
        tree_features: The numbers of the artifact's features that trees read.
        mixes_apart: Whether the summaries' mixes have an encoder of their own. Where nodes have times, what ids and
            categories say drifts, and validation can then weigh it apart from the dense summaries.
        usual_cells: The median or the commonest cell of each column of `encoding`, where it has one, for explanations.
    """

    node_type: str
    width: int | None
    encoding: tuple[Rule, ...]
    id_features: tuple[IdFeatures, ...]
    scaling: Scaling | None
    views: tuple[View, ...]
    tree_features: tuple[int, ...] = ()
    mixes_apart: bool = False
    usual_cells: tuple[float | str | None, ...] = ()

    @property
    def in_dim(self) -> int:
        """The width of the features that the model sees."""
        return (self.width or 0) + sum(len(block.ids) for block in self.id_features)

    @property
    def path_views(self) -> tuple[View, ...]:
        """The views that gather from kept neighbours."""
        return tuple(view for view in self.views if view.gathers)


class Inputs(NamedTuple):
    """One node type as a model sees it.

    Attributes:
        features: (nodes, in_dim) float32 array, CSR matrix or tensor.
        paths: By view name, the (nodes, nodes) weights whose row `v` gathers for node `v`.
        summaries: By view name, the (nodes, width) scaled summaries.
        labels: The known labels, if they vote.
        tree_table: What trees read, if the model has any.
        earlier_rows: The ascending rows that training may read, if it may not read those of later nodes.
        mixes: By view name, the (nodes, width) scaled mixes, if they are not among the `summaries`.
        graph_rows: Where these inputs are of only some nodes, the ascending row of each in the graph.
        asked_rows: There, the graph's ascending rows of the nodes whose inputs are complete.
        shared: The projections of sparse `features` that batches may share, if any.
        shared_by: How many batches like the present one see the same weights.
    """

    features: Any
    paths: dict[str, sp.csr_array]
    summaries: Mapping[str, Features] = MappingProxyType({})
    labels: LabelMatrix | None = None
    tree_table: TreeTable | None = None
    earlier_rows: np.ndarray | None = None
    mixes: Mapping[str, Features] = MappingProxyType({})
    graph_rows: np.ndarray | None = None
    asked_rows: np.ndarray | None = None
    shared: SharedProjections | None = None
    shared_by: int = 1

    def places_of(self, rows: np.ndarray) -> np.ndarray:
        """Where the graph's `rows` are in these inputs."""
        return rows if self.graph_rows is None else np.searchsorted(self.graph_rows, rows)

    def rows_at(self, places: np.ndarray) -> np.ndarray:
        """The graph's rows of the nodes at these `places`."""
        return places if self.graph_rows is None else self.graph_rows[places]

    @property
    def fitting_rows(self) -> np.ndarray:
        """The ascending rows to which anything may be fitted."""
        return np.arange(self.features.shape[0]) if self.earlier_rows is None else self.earlier_rows
