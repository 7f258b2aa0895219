"""Pseudo-random numbers that depend only on ids, so that a draw survives any growth or reordering of the tables."""

import zlib
from collections.abc import Sequence

import numpy as np


def hash_ids(ids: Sequence[str]) -> np.ndarray:
    """A uint64 hash of each of `ids`, which is the same in every process and release."""
    checksums = (zlib.crc32(text.encode(errors="surrogatepass")) for text in ids)
    return _mix(np.fromiter(checksums, np.uint64, len(ids)))


def hash_cells(cells: np.ndarray | Sequence[str]) -> np.ndarray:
    """A uint64 hash of each of `cells`, which are strings, or (rows,) or (rows, length) float64 numbers."""
    if not isinstance(cells, np.ndarray):
        return hash_ids(cells)
    hashes = np.zeros(len(cells), np.uint64)
    for numbers in np.atleast_2d(cells.T):
        bits = np.where(np.isnan(numbers), np.inf, numbers + 0.0).view(np.uint64)  # one form for NaN, and for zero
        hashes = hash_pairs(hashes, bits)
    return hashes


def hash_pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A uint64 hash of each ordered pair of the equally long hashes `first` and `second`."""
    return _mix(_mix(first) + second)


def uniform(hashes: np.ndarray, seed: int) -> np.ndarray:
    """A float64 from 0 to below 1 for each of the `hashes`. Another `seed` gives independent numbers."""
    return (_mix(hashes ^ _mix(np.array([seed % 2**64], np.uint64))) >> np.uint64(11)) / 2.0**53


def _mix(values: np.ndarray) -> np.ndarray:
    """SplitMix64's output function (Steele, Lea and Flood, 2014)."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))
