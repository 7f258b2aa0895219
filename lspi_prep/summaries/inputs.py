"""What a path's last hop reaches: the columns, features and ids of its end nodes, and its edges' own columns."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..errors import LspiError
from ..graph import Features, Graph, NodeSet
from ..graph.columns import Column, Rule
from ..graph.encoding import encode
from ..graph.vocabulary import token_features
from ..paths.syntax import Step
from .hops import Hop
from .plans import Input, Place

WIDE = 64
"""More features than this make an input wide."""
BY_ID_COLUMNS = 2
"""So many numeric columns of the edges are also summarised for each end node, as a rating is for each movie."""
_SPARSE_SHARE = 0.1
"""A wide dense matrix with less than this share of non-zeros is summarised as a sparse one."""


class Offer(NamedTuple):
    """An `input` that could be summarised, its `kind` (a column's, or `sparse` or `ids`), and its `width`."""

    input: Input
    kind: str
    width: int


class SparseInput(NamedTuple):
    """Sparse features.

    Attributes:
        matrix: (rows, features) values.
        features: The category, tag, word, id or position of each feature.
        known: (rows,) mask of the rows whose cell is not missing.
    """

    matrix: sp.csr_array
    features: Sequence[str]
    known: np.ndarray


class Inputs:
    """The inputs that the `hop` of a path's last `step` reaches in `graph`."""

    def __init__(self, graph: Graph, step: Step, hop: Hop) -> None:
        self._step = step
        self._hop = hop
        self._nodes: NodeSet = graph.nodes[step.end]
        self._edges = graph.relation(step.key).rows
        self._columns: dict[tuple[Place, str], tuple[Column, Rule]] = {}
        for column, rule in zip(self._nodes.columns, self._nodes.encoding, strict=False):
            self._columns["node", rule.name] = column, rule
        if self._edges is not None:
            for column, rule in zip(self._edges.columns, self._edges.encoding, strict=True):
                self._columns["edge", rule.name] = column, rule

    def offers(self) -> list[Offer]:
        """Every input, each with a label of its own."""
        labels: set[str] = set()

        def offer(place: Place, column: str, label: str, kind: str, width: int) -> Offer:
            owner = self._step.relation if place in ("edge", "weight") else self._step.end
            while label in labels:
                label = f"{label}.id" if place == "id" else f"{owner}.{label}"
            labels.add(label)
            return Offer(Input(place, column, label), kind, width)

        offers = [offer(place, name, name, rule.kind, rule.width) for (place, name), (_, rule) in self._columns.items()]
        if self._hop.weights is not None:
            offers.append(offer("weight", "", "weight", "numeric", 1))
        matrix = self._matrix()
        if matrix is not None:
            offers.append(offer("matrix", "", "x", "sparse" if _is_sparse(matrix) else "vector", matrix.shape[1]))
        numeric = [
            name for (place, name), (_, rule) in self._columns.items() if (place, rule.kind) == ("edge", "numeric")
        ]
        for name in numeric[:BY_ID_COLUMNS]:
            offers.append(offer("edge by id", name, f"{name} for {self._step.end}", "ids", self._nodes.count))
        offers.append(offer("id", "", self._step.end, "ids", self._nodes.count))
        return offers

    def time(self, taken: Collection[str]) -> Input | None:
        """The time of the edges, or else of the end nodes, if either has one. Its label is none of those `taken`."""
        time = self._time()
        if time is None:
            return None
        label = time.name
        while label in taken:
            label = f"{self._step.relation}.{label}"
        return Input("time", "", label)

    def holds_dates(self, found: Input) -> bool:
        """Whether the input `found` is a column of dates."""
        return found.place in ("node", "edge") and self._column(found)[1].kind == "time"

    @property
    def end_count(self) -> int:
        """The number of end nodes."""
        return self._nodes.count

    def hop_to(self, found: Input) -> Hop:
        """The last hop, ending on the rows that the cells of `found` are given for."""
        if found.place == "weight":
            count = len(self._hop.ends)
            return self._hop.onto_edges(np.arange(count, dtype=np.int32), count)
        if self._edges is not None and self._hop.rows is not None:
            edges_have_it = found.place == "time" and self._edges.time is not None
            if edges_have_it or found.place in ("edge", "edge by id"):
                return self._hop.onto_edges(self._hop.rows, len(self._edges))
        return self._hop

    def numbers(self, found: Input) -> np.ndarray:
        """The (rows,) float64 cells of an input with one number a row, with NaN where one is missing."""
        if found.place == "time":
            time = self._time()
            if time is None:
                raise self._lost(found)
            return time.cells
        if found.place != "weight":
            return self._column(found)[0].cells
        return np.ones(len(self._hop.ends)) if self._hop.weights is None else self._hop.weights

    def vectors(self, found: Input, width: int) -> Features:
        """The (rows, at least `width`) cells of a vector column or a matrix, with NaN where one is missing."""
        cells = self._matrix() if found.place == "matrix" else self._column(found)[0].cells
        if cells is None or cells.shape[1] < width:
            raise self._lost(found)
        return cells

    def sparse(self, found: Input) -> SparseInput:
        """The features of categories, tags, words, ids or a sparse matrix."""
        everything = np.ones(self._nodes.count, bool)
        if found.place == "id":
            return SparseInput(sp.eye_array(self._nodes.count, format="csr"), self._nodes.node_ids(), everything)
        if found.place == "matrix":
            matrix = sp.csr_array(self.vectors(found, 1))
            return SparseInput(matrix, list(map(str, range(matrix.shape[1]))), everything)
        column, rule = self._column(found)
        if found.place == "edge by id" and self._edges is not None:
            ends = self._edges.sources if self._step.backwards else self._edges.targets
            entries = (np.asarray(encode([column], (rule,)))[:, 0], ends, np.arange(len(ends) + 1))
            matrix = sp.csr_array(entries, (len(ends), self._nodes.count))
            return SparseInput(matrix, self._nodes.node_ids(), ~column.is_missing())
        if found.place == "node" and self._nodes.features is not None:
            first = sum(earlier.width for earlier in self._nodes.encoding[: self._nodes.encoding.index(rule)])
            matrix = sp.csr_array(self._nodes.features[:, first : first + rule.width])
        else:
            matrix = token_features(column, rule)
        return SparseInput(matrix[:, : len(rule.vocabulary)], rule.vocabulary, ~column.is_missing())

    def _time(self) -> Column | None:
        if self._edges is not None and self._edges.time is not None:
            return self._edges.time
        return self._nodes.time

    def _column(self, found: Input) -> tuple[Column, Rule]:
        place = "edge" if found.place == "edge by id" else found.place
        if (place, found.column) not in self._columns:
            raise self._lost(found)
        return self._columns[place, found.column]

    def _matrix(self) -> Features | None:
        """The end type's features that come from no column, if any."""
        features, encoded = self._nodes.features, sum(rule.width for rule in self._nodes.encoding)
        if features is None or features.shape[1] <= encoded:
            return None
        return features[:, encoded:] if encoded else features

    def _lost(self, found: Input) -> LspiError:
        owner = f"{self._step.relation} edges" if found.place.startswith("edge") else f"{self._step.end} nodes"
        what = f"column {found.column!r}" if found.column else "feature matrix"
        if found.place == "time":
            owner, what = f"{self._step.relation} edges or the {owner}", "time"
        return LspiError(f"The earlier artifact summarises the {what} of the {owner}, which they no longer have.")


def _is_sparse(matrix: Features) -> bool:
    if not isinstance(matrix, np.ndarray):
        return True
    return matrix.shape[1] > WIDE and int(np.count_nonzero(matrix)) < _SPARSE_SHARE * matrix.size
