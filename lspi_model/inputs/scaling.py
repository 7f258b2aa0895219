"""Bringing features to the scale that the networks expect."""

import numpy as np
import scipy.sparse as sp
from msgspec.structs import replace

from lspi_prep.graph import Features
from lspi_prep.graph.scaling import Fences, fit_fences, inverse_document_frequency, mean_and_scale, normalize_rows
from lspi_prep.records import Record

SAMPLE_ROWS = 50_000
FEWEST_TERMS = 17
"""A mostly-zero matrix of at least this width is taken for counts of terms."""


class Scaling(Record, frozen=True):
    """Maps a feature `x` to `outer * arcsinh(inner * (x - centre))`, which tames heavy tails.

    Attributes:
        centre: (width,) subtracted from each column.
        inner: (width,) factors inside the signed logarithm.
        outer: (width,) factors outside it.
        unit_rows: Whether each row then gets unit length.
        fences: The number and the fences of each column whose outliers are pulled in first.
    """

    centre: tuple[float, ...]
    inner: tuple[float, ...]
    outer: tuple[float, ...]
    unit_rows: bool
    fences: tuple[tuple[int, Fences], ...] = ()

    def apply(self, features: Features) -> Features:
        """The scaled copy of the (nodes, width) `features`. A sparse matrix stays sparse unless it is centred."""
        centre, inner, outer = (np.asarray(values, np.float32) for values in (self.centre, self.inner, self.outer))
        if self.fences:
            features = _pulled_in(as_dense(features), self.fences)
        if centre.any() or (isinstance(features, np.ndarray) and not self.unit_rows):
            values = as_dense(features) * inner
            values -= centre * inner
            return np.multiply(np.arcsinh(values, out=values), outer, out=values)
        matrix = sp.csr_array(features, copy=True)
        matrix.data = np.arcsinh(matrix.data * inner[matrix.indices]) * outer[matrix.indices]
        return normalize_rows(matrix, 2) if self.unit_rows else matrix


def fit_scaling(features: Features, encoded: bool) -> Scaling:
    """Choose the scaling of a feature matrix, so that its rows have about unit length.

    Args:
        features: (nodes, width) matrix.
        encoded: Whether it comes from a table. Such columns are standardised or weighted by TF-IDF as they are read,
            and are not again here. A raw matrix gets TF-IDF if it is mostly zeros, and else standard scores, which
            its outliers do not flatten.
    """
    count, width = features.shape
    centre, inner = np.zeros(width), np.ones(width)
    if not encoded and width >= FEWEST_TERMS:
        frequencies = np.asarray((features != 0).sum(axis=0))
        if sp.issparse(features) or frequencies.mean() < count / 2:
            return _scaling(centre, inner, np.sqrt(inverse_document_frequency(frequencies, count)), unit_rows=True)
    sample = features[:: -(-count // SAMPLE_ROWS)]
    fences: tuple[tuple[int, Fences], ...] = ()
    if not encoded:
        sample = as_dense(sample).astype(np.float64)
        fences = _columns_with_outliers(as_dense(features), sample)
        sample = _pulled_in(sample, fences)
        centre, scale = mean_and_scale(sample)
        inner = 1 / scale
    tamed = _scaling(centre, inner, np.ones(width), unit_rows=False).apply(sample)
    typical_length = np.sqrt((tamed * tamed).sum() / sample.shape[0])
    return replace(_scaling(centre, inner, np.ones(width) / (typical_length or 1), unit_rows=False), fences=fences)


def as_dense(features: Features) -> np.ndarray:
    """`features` as an array, without a copy if they are one."""
    return features if isinstance(features, np.ndarray) else features.toarray()


def _columns_with_outliers(features: np.ndarray, sample: np.ndarray) -> tuple[tuple[int, Fences], ...]:
    """The number and the fences, as the rows in `sample` give them, of each column with a value beyond those."""
    extremes = np.stack([features.min(axis=0), features.max(axis=0)], axis=1)
    found = []
    for column, values in enumerate(sample.T):
        fences = fit_fences(values)
        if fences is not None and fences.is_outside(extremes[column].astype(np.float64)).any():
            found.append((column, fences))
    return tuple(found)


def _pulled_in(features: np.ndarray, fences: tuple[tuple[int, Fences], ...]) -> np.ndarray:
    pulled = features.copy()
    for column, own in fences:
        pulled[:, column] = own.pull_in(features[:, column])
    return pulled


def _scaling(centre: np.ndarray, inner: np.ndarray, outer: np.ndarray, unit_rows: bool) -> Scaling:
    return Scaling(tuple(centre.tolist()), tuple(inner.tolist()), tuple(outer.tolist()), unit_rows)
