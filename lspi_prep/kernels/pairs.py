"""Single entries of a product of two sparse matrices."""

import numpy as np

from .jit import kernel

type Rows = tuple[np.ndarray, np.ndarray, np.ndarray]
"""A CSR matrix's int64 row offsets, its int32 columns and its values."""


@kernel
def add_pair_products(left: Rows, right: Rows, pairs: Rows, dense_row: np.ndarray, totals: np.ndarray) -> None:
    """Add the dot products of some rows of `left` and `right` to `totals`.

    Args:
        left: A matrix with float64 values.
        right: Another, with the same columns.
        pairs: An entry for each pair of a `left` row and a `right` row, whose int64 value is its place in `totals`.
        dense_row: Scratch, float64 zeros of shape (columns,).
        totals: Float64 of shape (pairs,).
    """
    left_indptr, left_columns, left_values = left
    right_indptr, right_columns, right_values = right
    pair_indptr, partners, places = pairs
    for row in range(len(pair_indptr) - 1):
        first, last = left_indptr[row], left_indptr[row + 1]
        if first == last:
            continue
        for entry in range(first, last):
            dense_row[left_columns[entry]] = left_values[entry]
        for pair in range(pair_indptr[row], pair_indptr[row + 1]):
            total = 0.0
            for entry in range(right_indptr[partners[pair]], right_indptr[partners[pair] + 1]):
                total += dense_row[right_columns[entry]] * right_values[entry]
            totals[places[pair]] += total
        for entry in range(first, last):
            dense_row[left_columns[entry]] = 0
