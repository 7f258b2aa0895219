"""The weights with which a node gathers from its kept neighbours."""

import numpy as np
import scipy.sparse as sp

from lspi_prep.artifact.reader import Artifact
from lspi_prep.graph import Features
from lspi_prep.graph.scaling import normalize_rows

from ..models.sparse import multiply
from .scaling import as_dense

SKETCH_WIDTH = 32


def edge_weights(
    artifact: Artifact, name: str, top_t: int | None, weighting: str, rows: np.ndarray | None = None
) -> sp.csr_array:
    """The matrix that gathers along a path. No self-loop is added.

    Args:
        artifact: An open artifact.
        name: The path's name there.
        top_t: How many neighbours each node keeps, or None if the path is small.
        weighting: `transit` is a mean weighted by the square roots of the transit probabilities. `score` has Eq. 9's
            scores on a large path and transit probabilities on a small one, in rows of unit length. `symmetric` is
            Eq. 12 read literally.
        rows: The ascending rows to read, or None for all.

    Returns:
        (rows, nodes) float32 matrix in which each row gathers for its node, best neighbour first.
    """
    matrix = artifact.ranked(name, top_t, "scores" if weighting == "score" and top_t else "transit", rows)
    if weighting != "symmetric":
        return weighted(matrix, weighting)
    kept = artifact.paths[name].kept
    return weighted(matrix, weighting, kept if top_t is None else np.minimum(kept, top_t))


def weighted(matrix: sp.csr_array, weighting: str, end_degrees: np.ndarray | None = None) -> sp.csr_array:
    """Turn a path's (rows, nodes) `matrix` of values into the weights of this `weighting`, in place, and return it.

    If it has only some rows, `symmetric` needs the (nodes,) `end_degrees`: how many neighbours each node keeps.
    """
    if weighting == "transit":
        np.sqrt(matrix.data, out=matrix.data)
        return normalize_rows(matrix, 1)
    if weighting == "score":
        return normalize_rows(matrix, 2)
    degrees = np.diff(matrix.indptr)
    end_roots = _inverse_roots(degrees if end_degrees is None else end_degrees)
    matrix.data = _inverse_roots(degrees).repeat(degrees) * end_roots[matrix.indices]
    return matrix


def restore_lengths(matrices: list[sp.csr_array], features: Features) -> None:
    """Divide each row of the `matrices`, in place, by the root of the length of the `features` that it gathers.

    Averaging shrinks a row more the more neighbours it has, and this gives part of that back.
    """
    sketch = _random_projection(features)
    for matrix in matrices:
        lengths = np.linalg.norm(multiply(matrix, sketch), axis=1)
        matrix.data *= ((lengths + 0.05) ** -0.5).repeat(np.diff(matrix.indptr))


def _inverse_roots(degrees: np.ndarray) -> np.ndarray:
    return np.maximum(degrees, 1).astype(np.float32) ** -0.5


def _random_projection(features: Features) -> np.ndarray:
    """A narrow matrix whose rows have about the same lengths. `RandomState`'s stream is the same in every NumPy."""
    if features.shape[1] <= SKETCH_WIDTH:
        return as_dense(features)
    signs = np.random.RandomState(0).randint(2, size=(features.shape[1], SKETCH_WIDTH), dtype=np.int8)
    return multiply(features, (2 * signs - 1).astype(np.float32) / np.float32(SKETCH_WIDTH**0.5))
