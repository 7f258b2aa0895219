"""The scalings that table columns and feature matrices share.

scikit-learn has most of them, but importing it would add half a second to every build and prediction.
"""

import numpy as np
import scipy.sparse as sp

from ..records import Record

FENCE_SPANS = 20
"""A value is an outlier if it lies this many times the width of its column's core outside that core."""
FEWEST_VALUES = 20
"""Fewer values than this do not show what is usual."""
_BLOCK_ROWS = 4096


class Fences(Record, frozen=True):
    """The usual range of a column. Values outside it keep their order, but are pulled in to a few units from it.

    Attributes:
        low: The lowest value that stays as it is.
        high: The highest one.
        unit: The standard deviation of the values between them.
    """

    low: float
    high: float
    unit: float

    def is_outside(self, values: np.ndarray) -> np.ndarray:
        """The mask of the `values` that `pull_in` moves."""
        return (values < self.low) | (values > self.high)

    def pull_in(self, values: np.ndarray) -> np.ndarray:
        """`values` as float64, with a distance of `d` units beyond a fence shrunk to `log(1 + log(1 + d))`."""
        pulled = values.astype(np.float64)
        outside = self.is_outside(pulled)
        fence = np.clip(pulled[outside], self.low, self.high)
        with np.errstate(over="ignore"):
            distance = np.nan_to_num((pulled[outside] - fence) / self.unit)
        pulled[outside] = fence + np.sign(distance) * np.log1p(np.log1p(np.abs(distance))) * self.unit
        return pulled


def fit_fences(values: np.ndarray) -> Fences | None:
    """The fences of the (rows,) finite float64 `values`, or None if they are too few or all alike.

    The core is the narrowest range that holds the median and half of the distinct values. Counting each value once
    keeps the ones of a rare flag and the tail of a count inside, and a code such as -9999 outside however often it
    stands. Where the middle 99% of the rows vary over a narrower range, that is the core. On a side with outliers, the
    fence is the last usual value.
    """
    ordered = np.sort(values)
    if len(ordered) < FEWEST_VALUES or ordered[0] == ordered[-1]:
        return None
    distinct = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    steps = max((len(distinct) - 1) // 2, 1)
    starts, ends = distinct[:-steps], distinct[steps:]
    median = ordered[len(ordered) // 2]
    with np.errstate(over="ignore"):
        spans = np.where((starts <= median) & (median <= ends), ends - starts, np.inf)
        core = np.argmin(spans)
        start, end = starts[core], ends[core]
        tail = len(ordered) // 200
        if 0 < ordered[-tail - 1] - ordered[tail] < end - start:
            start, end = ordered[tail], ordered[-tail - 1]
        low, high = start - FENCE_SPANS * (end - start), end + FENCE_SPANS * (end - start)
        if not np.isfinite(high - low):
            return None
    usual = ordered[np.searchsorted(ordered, low) : np.searchsorted(ordered, high, side="right")]
    if ordered[0] < low:
        low = usual[0]
    if ordered[-1] > high:
        high = usual[-1]
    return Fences(float(low), float(high), float(mean_and_scale(usual)[1]))


def mean_and_scale(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the standard deviation of each column of the (rows, ...) `values`. A constant column has scale 1."""
    lowest, highest = values.min(axis=0), values.max(axis=0)
    varies = lowest < highest
    peak = np.where(varies, np.maximum(-lowest, highest), 1).astype(np.float64)
    shrunk = values / peak  # so that no square overflows
    np.copyto(shrunk, 0, where=~varies)
    return np.where(varies, shrunk.mean(axis=0) * peak, lowest), np.where(varies, shrunk.std(axis=0) * peak, 1)


def inverse_document_frequency(frequencies: np.ndarray, documents: int) -> np.ndarray:
    """The smoothed IDF of terms that each stand in `frequencies` of so many `documents`."""
    return 1 + np.log((1 + documents) / (1 + frequencies))


def normalize_rows(matrix: sp.csr_array, order: int) -> sp.csr_array:
    """Scale each row of `matrix` to length 1 in the norm of this `order`, in place, and return the matrix.

    No entry is moved or dropped, and a zero row stays zero. The work goes by blocks, to need little memory.
    """
    for start in range(0, matrix.shape[0], _BLOCK_ROWS):
        offsets = matrix.indptr[start : start + _BLOCK_ROWS + 1]
        values, counts = matrix.data[offsets[0] : offsets[-1]], np.diff(offsets)
        if len(values):
            sums = np.add.reduceat(np.abs(values, dtype=np.float64) ** order, offsets[:-1][counts > 0] - offsets[0])
            values /= (np.where(sums > 0, sums, 1) ** (1 / order)).repeat(counts[counts > 0])
    return matrix
