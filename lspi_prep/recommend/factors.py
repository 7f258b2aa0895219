"""Low-rank scores: a truncated singular value decomposition of the edges, and alternating least squares."""

import numpy as np
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from ..graph.hashing import uniform
from ..kernels.lanes import LANES
from ..kernels.least_squares import add_edge_terms
from ..kernels.shortlists import dot_pairs
from .forms import ALS_PENALTY, CONFIDENCE, Factors
from .weights import scaled

_SPARE_RANK = 8
_ITERATIONS = 3
_ALS_SWEEPS, _GRADIENT_STEPS = 6, 3


def dot_products(factors: Factors, sources: np.ndarray, indptr: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The (pairs,) float32 scores under `factors` of each of `sources` with its `targets`, which `indptr` delimits."""
    scores = np.empty(len(targets), np.float32)
    dot_pairs(factors.sources[sources], factors.targets, indptr.astype(np.int64), targets.astype(np.int32), scores)
    return scores


def svd_factors(edges: sp.csr_array, target_hashes: np.ndarray, rank: int) -> Factors:
    """Project each source's edges on the leading right singular vectors of `edges`.

    Each source's row is first divided by the root of its degree, so that the most active do not decide the vectors.

    Args:
        edges: (sources, targets) float32 matrix of ones.
        target_hashes: (targets,) hashes of the ids. They seed the iteration, so the order of rows does not matter.
        rank: The most vectors to keep.
    """
    matrix = scaled(edges, rows=np.maximum(np.diff(edges.indptr), 1) ** -0.5)
    width = min(rank + _SPARE_RANK, *edges.shape)
    basis = np.stack([uniform(target_hashes, seed) - 0.5 for seed in range(width)], axis=1).astype(np.float32)
    with threadpool_limits(1):  # the same sums on any machine
        for _ in range(_ITERATIONS):
            basis = np.linalg.qr(matrix.T @ (matrix @ basis))[0]
        projected = matrix @ basis
        rotation = np.linalg.eigh((projected.T @ projected).astype(np.float64))[1][:, ::-1]
        vectors = np.ascontiguousarray(basis @ rotation[:, :rank], np.float32)
    return Factors(edges @ vectors, vectors)


def als_factors(edges: sp.csr_array, target_hashes: np.ndarray, rank: int) -> Factors:
    """Factorise `edges` by weighted alternating least squares (Hu, Koren and Volinsky, 2008).

    It starts from `svd_factors`, and has the same parameters.
    """
    start = svd_factors(edges, target_hashes, rank).targets
    rank = start.shape[1]
    targets = np.pad(start, ((0, 0), (0, -rank % LANES)))  # The kernel takes whole vectors. These columns stay zero.
    sources, transposed = np.zeros((edges.shape[0], targets.shape[1]), np.float32), edges.T.tocsr()
    with threadpool_limits(1):
        for _ in range(_ALS_SWEEPS):
            targets = _improved(transposed, targets, _improved(edges, sources, targets))
        sources = _improved(edges, sources, targets)
    return Factors(np.ascontiguousarray(sources[:, :rank]), np.ascontiguousarray(targets[:, :rank]))


def _improved(edges: sp.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Improve the factors of the `rows` of `edges` in place, by conjugate gradients for all rows at once."""
    gram = columns.T @ columns + ALS_PENALTY * np.eye(columns.shape[1], dtype=np.float32)
    indptr, indices = edges.indptr.astype(np.int64), edges.indices.astype(np.int32)

    def normal_matrix_times(vectors: np.ndarray) -> np.ndarray:
        product = vectors @ gram
        add_edge_terms(indptr, indices, columns, vectors, float(CONFIDENCE - 1), product)
        return product

    residual = CONFIDENCE * (edges @ columns) - normal_matrix_times(rows)
    direction, length = residual.copy(), _row_dots(residual, residual)
    for _ in range(_GRADIENT_STEPS):
        product = normal_matrix_times(direction)
        step = length / (_row_dots(direction, product) + 1e-20)
        rows += step * direction
        residual -= step * product
        length, before = _row_dots(residual, residual), length
        direction = residual + length / (before + 1e-20) * direction
    return rows


def _row_dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", left, right)[:, None]
