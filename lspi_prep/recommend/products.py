"""Sparse products that keep only each row's largest entries."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from ..graph.ordering import IdOrder
from ..paths.candidates import best_targets
from ..workers import BlockMap


def top_product(
    hops: Sequence[sp.csr_array],
    top: int,
    id_order: IdOrder | None,
    run: BlockMap,
    without_self: bool = False,
    priorities: np.ndarray | None = None,
) -> sp.csr_array:
    """The product of `hops`, with only the largest positive entries of each row.

    Args:
        hops: The matrices, whose weights are taken as they are.
        top: The most entries of a row.
        id_order: The order of the ids of the product's columns, which settles ties.
        run: Runs the blocks of rows.
        without_self: Whether the diagonal is left out.
        priorities: A number for each column, by which its entries are multiplied when they are compared.
    """
    shape = hops[0].shape[0], hops[-1].shape[1]
    diagonal = sp.eye_array(shape[0], dtype=bool, format="csr") if without_self else None
    kept = best_targets(hops, diagonal, top, run, normalise=False, factors=priorities, id_order=id_order)
    return sp.csr_array((kept.transit, kept.indices, kept.indptr), shape).sorted_indices()


def largest_in_rows(matrix: sp.csr_array, top: int, id_order: IdOrder | None, run: BlockMap) -> sp.csr_array:
    """`matrix` with only the `top` entries of each row that are largest in size. `id_order` settles ties."""
    if np.diff(matrix.indptr).max(initial=0) <= top:
        return matrix
    return sp.csr_array(matrix.multiply(top_product([abs(matrix)], top, id_order, run).sign()))
