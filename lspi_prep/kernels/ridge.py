"""Ridge regressions of each column of a 0/1 matrix on a few other columns, without the whole Gram matrix."""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from .jit import helper, kernel, uint64

_TOLERANCE = 1e-3
"""Conjugate gradients stop when the residual has shrunk to this share of its first length."""
_MOST_ITERATIONS = 100


class Regressions(NamedTuple):
    """The regressions to solve, as the offsets and indices of three sparse matrices.

    Attributes:
        history_indptr: With `history_indices`, each source's targets.
        holder_indptr: With `holder_indices`, each target's sources.
        neighbor_indptr: With `neighbor_indices`, the targets on which each target is regressed.
        penalty: What is added to the diagonal of each Gram matrix.
    """

    history_indptr: np.ndarray
    history_indices: np.ndarray
    holder_indptr: np.ndarray
    holder_indices: np.ndarray
    neighbor_indptr: np.ndarray
    neighbor_indices: np.ndarray
    penalty: float

    @classmethod
    def of(cls, histories: sp.csr_array, holders: sp.csr_array, neighbors: sp.csr_array, penalty: float) -> Self:
        """Pack the (sources, targets) `histories`, their transpose `holders` and the (targets, targets) `neighbors`."""
        return cls(*_packed(histories), *_packed(holders), *_packed(neighbors), float(penalty))


def _packed(matrix: sp.csr_array) -> tuple[np.ndarray, np.ndarray]:
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32)


def solve_block(regressions: Regressions, block: tuple[int, int]) -> np.ndarray:
    """The float32 weights of the neighbours of the targets from `block[0]` to before `block[1]`, in their order.

    Each row of the whole Gram matrix that the block needs is counted once, and copied to every regression that has it.
    """
    first, end = map(int, block)
    count = len(regressions.neighbor_indptr) - 1
    indptr = regressions.neighbor_indptr[first : end + 1] - regressions.neighbor_indptr[first]
    neighbors = regressions.neighbor_indices[regressions.neighbor_indptr[first] : regressions.neighbor_indptr[end]]
    sizes = np.diff(indptr)
    owners = np.repeat(np.arange(end - first), sizes)
    gram_starts = np.concatenate([[0], np.cumsum(sizes**2)])
    grams = np.empty(gram_starts[-1], np.float32)
    weights = np.empty(len(neighbors), np.float32)
    by_neighbor = np.argsort(neighbors, kind="stable")
    row = np.zeros(count, np.float32)
    _fill_grams(regressions, first, indptr, neighbors, owners, by_neighbor, gram_starts, row, grams, weights)
    scratch = np.empty((3, sizes.max(initial=0)), np.float32)
    _solve_all(indptr, gram_starts, grams, np.float32(regressions.penalty), scratch, weights)
    return weights


@kernel
def _fill_grams(
    regressions: Regressions,
    first: int,
    indptr: np.ndarray,
    neighbors: np.ndarray,
    owners: np.ndarray,
    by_neighbor: np.ndarray,
    gram_starts: np.ndarray,
    row: np.ndarray,
    grams: np.ndarray,
    sides: np.ndarray,
) -> None:
    """Fill each regression's Gram matrix in `grams`, and its right-hand side in `sides`. `row` is zeroed scratch."""
    place = 0
    while place < len(by_neighbor):
        neighbor = neighbors[by_neighbor[place]]
        steps = _add_gram_row(regressions, neighbor, np.float32(1), row)
        while place < len(by_neighbor) and neighbors[by_neighbor[place]] == neighbor:
            slot = by_neighbor[place]
            owner = owners[slot]
            own = neighbors[indptr[owner] : indptr[owner + 1]]
            start = gram_starts[owner] + (slot - indptr[owner]) * len(own)
            for k in range(len(own)):
                grams[uint64(start + k)] = row[own[uint64(k)]]
            sides[slot] = row[first + owner]
            place += 1
        if 16 * steps > len(row):
            for k in range(len(row)):
                row[uint64(k)] = 0
        else:
            _add_gram_row(regressions, neighbor, np.float32(-1), row)


@helper
def _add_gram_row(regressions: Regressions, target: int, amount: float, row: np.ndarray) -> int:
    """Add `amount` to `row` for each source that `target` shares with each target, and return how often."""
    steps = 0
    for edge in range(regressions.holder_indptr[target], regressions.holder_indptr[target + 1]):
        source = regressions.holder_indices[edge]
        start, end = regressions.history_indptr[source], regressions.history_indptr[source + 1]
        for other in range(start, end):
            row[regressions.history_indices[uint64(other)]] += amount
        steps += end - start
    return steps


@kernel
def _solve_all(
    indptr: np.ndarray,
    gram_starts: np.ndarray,
    grams: np.ndarray,
    penalty: float,
    scratch: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Replace each right-hand side in `weights` by its solution, which conjugate gradients find."""
    for owner in range(len(indptr) - 1):
        solution = weights[indptr[owner] : indptr[owner + 1]]
        size = len(solution)
        residual, direction, image = scratch[0, :size], scratch[1, :size], scratch[2, :size]
        for k in range(size):
            residual[k] = direction[k] = solution[k]
            solution[k] = 0
        error = _dot(residual, residual)
        enough = error * _TOLERANCE**2
        for _ in range(_MOST_ITERATIONS):
            if error <= enough:
                break
            _multiply(grams[gram_starts[owner] : gram_starts[owner + 1]], penalty, direction, image)
            length = error / _dot(direction, image)
            for k in range(size):
                solution[k] += length * direction[k]
                residual[k] -= length * image[k]
            last_error, error = error, _dot(residual, residual)
            for k in range(size):
                direction[k] = residual[k] + error / last_error * direction[k]


@helper
def _multiply(gram: np.ndarray, penalty: float, vector: np.ndarray, image: np.ndarray) -> None:
    """Set `image` to `(gram + penalty * I) @ vector`. `gram` is symmetric, so its rows are added, which vectorises."""
    size = len(vector)
    for k in range(size):
        image[k] = penalty * vector[k]
    for j in range(size):
        factor, row = vector[j], gram[j * size : (j + 1) * size]
        for k in range(size):
            image[uint64(k)] += factor * row[uint64(k)]


@helper
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for k in range(len(first)):
        total += first[k] * second[k]
    return total
