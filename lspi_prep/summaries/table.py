"""Summaries as a table with a row for each target node."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..graph.id_types import IdType
from ..results import NodeTable


@dataclass(frozen=True, eq=False, repr=False)
class PathFeatures(NodeTable):
    """The features of every target node, in the order of the graph's rows.

    Attributes:
        ids: The nodes' ids, as text.
        names: The name of each column of `matrix`.
        matrix: (nodes, len(names)) float32 summaries, and any dense mix features and votes. NaN is empty.
        mix_names: The name of each column of `mix`.
        mix: (nodes, len(mix_names)) float32: the mix features that are not in `matrix`.
        id_type: The type of the column `id`.
    """

    ids: list[str]
    names: list[str]
    matrix: np.ndarray
    mix_names: list[str]
    mix: sp.csr_array
    id_type: IdType

    def columns(self) -> dict[str, Any]:
        """The column `id` and those of `matrix`, by name."""
        return {"id": self.id_column(), **dict(zip(self.names, self.matrix.T, strict=True))}
