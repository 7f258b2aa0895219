"""Join each source's nominated targets into one list, and score such lists by dot products."""

import numpy as np

from .jit import kernel, uint64


@kernel
def fill_up(
    indptr: np.ndarray,
    nominated: np.ndarray,
    excluded_indptr: np.ndarray,
    excluded: np.ndarray,
    popular: np.ndarray,
    always: int,
    least: int,
    marks: np.ndarray,
    out_indptr: np.ndarray,
    out: np.ndarray,
) -> None:
    """List each row's nominated targets, and then popular ones.

    Args:
        indptr: (rows + 1,) offsets into `nominated`, which holds distinct targets that are not excluded.
        nominated: The targets.
        excluded_indptr: (rows + 1,) offsets into `excluded`.
        excluded: The targets that a row never gets.
        popular: Every target, the most popular first.
        always: A row has so many of the most popular targets that are not excluded.
        least: It has more of them until its list has this length.
        marks: (targets,) int64 zeros, as scratch.
        out_indptr: (rows + 1,) zeros, which become the offsets into `out`.
        out: Room for the lists.
    """
    end = 0
    for row in range(len(indptr) - 1):
        is_excluded, is_listed = 2 * row + 1, 2 * row + 2
        for edge in range(excluded_indptr[row], excluded_indptr[row + 1]):
            marks[excluded[edge]] = is_excluded
        for edge in range(indptr[row], indptr[row + 1]):
            marks[nominated[edge]] = is_listed
            out[end] = nominated[edge]
            end += 1
        passed = 0
        for target in popular:
            if passed >= always and end - out_indptr[row] >= least:
                break
            if marks[target] == is_excluded:
                continue
            passed += 1
            if marks[target] != is_listed:
                out[end] = target
                end += 1
        out_indptr[row + 1] = end


@kernel
def dot_pairs(left: np.ndarray, right: np.ndarray, indptr: np.ndarray, targets: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the dot product of each row of `left` and the rows of `right` that its `targets` name."""
    for row in range(len(left)):
        for pair in range(indptr[row], indptr[row + 1]):
            total = np.float32(0)
            for k in range(left.shape[1]):
                total += left[row, uint64(k)] * right[targets[pair], uint64(k)]
            out[pair] = total
