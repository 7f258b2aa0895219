"""Products of a hop's transition matrix with a dense or sparse matrix, in blocks of rows on several threads."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from ..workers import BlockMap
from .hops import Hop

_BLOCK_EDGES = 1 << 16
"""About how many edges and nodes one thread takes at a time."""


def row_blocks(hop: Hop) -> list[tuple[int, int]]:
    """The first node, and the node after the last, of each block of `hop`. There is at least one block."""
    count = len(hop.degrees)

    def work_before(node: int) -> int:
        return hop.indptr.item(node) + node

    work = work_before(count)
    blocks = -(-work // _BLOCK_EDGES)
    inner = {bisect_left(range(count), work * block // blocks, key=work_before) for block in range(1, blocks)}
    return list(pairwise([0, *sorted(inner - {count}), count]))


def expect_dense(hops: Sequence[Hop], values: np.ndarray, run: BlockMap) -> np.ndarray:
    """The (start nodes, width) expectation of the (end nodes, width) float64 `values`. A walk that stops gives 0."""
    for hop in reversed(hops):
        out = np.empty((len(hop.degrees), values.shape[1]))
        blocks = row_blocks(hop)
        for (start, end), block in zip(blocks, run(_multiply, (hop.transit, values), blocks), strict=True):
            out[start:end] = block
        values = out
    return values


def expect_sparse(hops: Sequence[Hop], values: sp.csr_array, run: BlockMap) -> sp.csr_array:
    """As `expect_dense`, for sparse `values`, which stay sparse. Each row of the result is sorted by column."""
    for hop in reversed(hops):
        blocks = list(run(_multiply_sparse, (hop.transit, values), row_blocks(hop)))
        values = blocks[0] if len(blocks) == 1 else sp.vstack(blocks, format="csr")
    return values


def _multiply_sparse(factors: tuple[sp.csr_array, sp.csr_array], block: tuple[int, int]) -> sp.csr_array:
    """As `_multiply`, with sorted rows. Two transpositions sort them in linear time."""
    return sp.csr_array(_multiply(factors, block)).tocsc().tocsr()


def _multiply(
    factors: tuple[sp.csr_array, np.ndarray | sp.csr_array], block: tuple[int, int]
) -> np.ndarray | sp.csr_array:
    """The rows `block` of a product. SciPy releases the interpreter's lock while it multiplies."""
    transit, values = factors
    if block == (0, transit.shape[0]):
        return transit @ values
    return transit[block[0] : block[1]] @ values
