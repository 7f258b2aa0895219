"""The Yelp graph of HGSL (Zhao et al., 2021)."""

import io
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from ...graph import Graph
from ..arrays import from_arrays

_NODES = {
    "business": slice(0, 2614),
    "user": slice(2614, 3900),
    "service": slice(3900, 3904),
    "level": slice(3904, 3913),
}
"""The rows of each type in the files' matrices, which span all nodes."""
_SPARSE_CLASSES = {("scipy.sparse.csr", "csr_matrix"): sp.csr_array, ("scipy.sparse.csc", "csc_matrix"): sp.csc_array}


class _Unpickler(pickle.Unpickler):
    """Loads sparse matrices without the modules that the pickles name, which SciPy 2 removes."""

    def find_class(self, module: str, name: str) -> Any:
        return _SPARSE_CLASSES.get((module, name)) or super().find_class(module, name)


def read_yelp(verified: dict[str, bytes]) -> Graph:
    """The graph in the `verified` contents of each file, by file name.

    The files are pickles, so this takes only bytes whose checksum has matched the pinned one.
    """
    contents = {Path(name).stem: _Unpickler(io.BytesIO(data)).load() for name, data in verified.items()}
    businesses = _NODES["business"]
    relations = {}
    for other, matrix_name in (("user", "b-u"), ("service", "b-s"), ("level", "b-l")):
        matrix = contents["edges"][matrix_name].tocsr()
        relations["business", f"business_{other}", other] = matrix[businesses, _NODES[other]] != 0
    train, val, test = (np.array(part) for part in contents["labels"])  # a (node, class) row per labelled node
    labels = np.full(businesses.stop, -1)
    for part in (train, val, test):
        labels[part[:, 0]] = part[:, 1]
    return from_arrays(
        relations,
        target="business",
        features={"business": contents["node_features"][businesses]},
        labels=labels,
        train=train[:, 0],
        val=val[:, 0],
        test=test[:, 0],
    )
