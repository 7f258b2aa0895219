"""A meta-path's hops, and the nodes that a walk along them has reached, as the kernels read them."""

from typing import NamedTuple

import numpy as np


class Walk(NamedTuple):
    """The hops of a path, stacked into one CSR matrix, and the last hop transposed.

    An edge's probability (Eq. 6) is its row's scale times its weight. Each row's indices are in rising order.

    Attributes:
        sizes: Node counts, int64 of shape (hops + 1,). Hop `h` leads from `sizes[h]` to `sizes[h + 1]` nodes.
        first_row: Where each hop's rows start in the stacked matrix, int64 of shape (hops,).
        indptr: Where each row's edges start, int64 of shape (stacked rows + 1,).
        indices: The node that each edge leads to, uint32 of shape (edges,).
        weights: Each edge's weight, at most 1, float64 of shape (edges,). It is empty if all weights are 1.
        scales: One over each row's total weight, float64 of shape (stacked rows,).
        in_indptr: Where each end node's in-edges of the last hop start, int64 of shape (sizes[-1] + 1,).
        in_indices: The node that each in-edge comes from, uint32.
        in_weights: Each in-edge's weight, float64. It is empty if `weights` is.
        start_places: The walk's number for each row of the first type, int32. It is empty if they are equal.
        end_rows: The row of each end node of the walk, int32. It is empty if they are equal. No search reads these two.
        signatures: For each edge of the last hop, its end's signature, uint64. It is empty until `with_signatures`.
    """

    sizes: np.ndarray
    first_row: np.ndarray
    indptr: np.ndarray
    indices: np.ndarray
    weights: np.ndarray
    scales: np.ndarray
    in_indptr: np.ndarray
    in_indices: np.ndarray
    in_weights: np.ndarray
    start_places: np.ndarray
    end_rows: np.ndarray
    signatures: np.ndarray = np.empty(0, np.uint64)


class Frontier(NamedTuple):
    """The nodes that a walk has reached after some hops. A kernel keeps two, and uses them for alternate hops.

    Attributes:
        nodes: The reached nodes, uint32. The kernel knows how many of them are in use, or "active".
        values: What has arrived at them: probabilities or bit masks, laid out as the kernel's scratch record says.
    """

    nodes: np.ndarray
    values: np.ndarray
