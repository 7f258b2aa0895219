"""The training labels that a model keeps, so that they can vote among a node's neighbours."""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from lspi_prep.graph import NodeSet
from lspi_prep.graph.hashing import hash_ids
from lspi_prep.records import Record

from .label_matrix import LabelMatrix
from .training_graph import row_checksums, same_nodes


class Voters(NamedTuple):
    """The nodes of a graph whose labels vote.

    Attributes:
        rows: (voters,) ascending rows.
        targets: (voters, outputs) float32 labels or values.
        means: (outputs,) their means over all known nodes.
        deviations: (outputs,) their standard deviations.
        hashes: (voters,) the hashes of their ids.
    """

    rows: np.ndarray
    targets: sp.csr_array
    means: np.ndarray
    deviations: np.ndarray
    hashes: np.ndarray

    def standardised(self) -> np.ndarray:
        """The `targets` as standard scores, in a dense array."""
        return (self.targets.toarray() - self.means) / self.deviations

    def label_matrix(self, rows: np.ndarray) -> LabelMatrix:
        """The labels of the distinct `rows`."""
        _, places, voters = np.intersect1d(rows, self.rows, assume_unique=True, return_indices=True)
        ones = np.ones(len(places), np.float32)
        known = sp.hstack([self.targets[voters], sp.csr_array(ones[:, None])], format="coo")
        coordinates = (places[known.row].astype(np.int32), known.col.astype(np.int32))
        entries = sp.csr_array((known.data, coordinates), (len(rows), known.shape[1]))
        return LabelMatrix(entries, self.means, self.deviations)


class KnownLabels(Record, frozen=True):
    """Some nodes and their labels or values, as a model saves them.

    Attributes:
        ids: The nodes' ids.
        checksums: Where ids are mere row numbers, a checksum of each node's features, which tells whether a later
            graph still has the same node there. Else empty.
        outputs: The number of columns of the (nodes, outputs) matrix of their targets.
        indptr: That matrix's row offsets in CSR form.
        indices: Its column numbers.
        data: Its entries, or none if they are all 1.
    """

    ids: tuple[str, ...]
    checksums: tuple[float, ...]
    outputs: int
    indptr: tuple[int, ...]
    indices: tuple[int, ...]
    data: tuple[float, ...] = ()

    @classmethod
    def of(cls, nodes: NodeSet, rows: np.ndarray, targets: np.ndarray | sp.csr_array) -> Self:
        """The `nodes` in `rows`, with their (rows, outputs) `targets`."""
        matrix = sp.csr_array(targets)
        ids = tuple(map(nodes.node_id, rows.tolist()))
        data = () if (matrix.data == 1).all() else tuple(matrix.data.tolist())
        indptr, indices = tuple(matrix.indptr.tolist()), tuple(matrix.indices.tolist())
        return cls(ids, row_checksums(nodes, rows), matrix.shape[1], indptr, indices, data)

    def voters(self, nodes: NodeSet) -> Voters:
        """The known nodes that are still among `nodes`."""
        known = self._targets()
        if not self.ids:
            means = np.zeros(self.outputs, np.float32)
            return Voters(np.empty(0, np.int64), known, means, means + 1, hash_ids(()))
        means = known.mean(axis=0)
        deviations = np.sqrt(np.maximum(known.power(2).mean(axis=0) - means**2, 0.01))
        rows, present = self._present(nodes)
        scale = (means.astype(np.float32), deviations.astype(np.float32))
        return Voters(rows, known[present], *scale, hash_ids(self.ids)[present])

    def among(self, nodes: NodeSet) -> tuple[np.ndarray, sp.csr_array]:
        """The `rows` and the `targets` of the `voters` among `nodes`, without the cost of the rest."""
        rows, present = self._present(nodes)
        return rows, self._targets()[present]

    def _present(self, nodes: NodeSet) -> tuple[np.ndarray, np.ndarray]:
        """The ascending rows of the known nodes that are still among `nodes`, and their places in `ids`."""
        rows = nodes.rows_of(self.ids)
        present = np.flatnonzero(same_nodes(nodes, rows, self.checksums))
        present = present[np.argsort(rows[present])]
        return rows[present], present

    def _targets(self) -> sp.csr_array:
        data = np.array(self.data, np.float32) if self.data else np.ones(len(self.indices), np.float32)
        return sp.csr_array((data, self.indices, self.indptr), (len(self.ids), self.outputs))
