"""Keep and sort a row's best candidates.

A candidate is ranked by one 64-bit key, which holds its float32 score above its inverted index. So a larger key is a
better candidate, ties go to the lower index, and no two keys of a row are equal. A row's threshold is the T-th best
key known so far, or 0 while none is known. A candidate that does not exceed it cannot be among the best T.
"""

from typing import NamedTuple

import numpy as np

from .jit import helper, int64, uint64
from .lanes import (
    WORDS,
    above,
    aligned_empty,
    compress,
    compress_is_fast,
    count_bits,
    float_bits,
    load,
    load_beside_words,
    store,
)
from .sorting import sort_words

_PLACE_BITS = 9
"""A range of up to `2 ** _PLACE_BITS` keys is sorted by a network. A longer one is partitioned first."""
_LEAST_SURPLUS = 64
"""A shorter range is partitioned too, if at least this many of its keys, and a third of them, will not be kept."""


class Kept(NamedTuple):
    """The CSR arrays of kept neighbours, each row best first.

    Attributes:
        indptr: Where each row starts, int64 of shape (rows + 1,).
        indices: The neighbours, of shape (kept,). They are uint32 inside the kernels and int32 outside.
        scores: Their scores (Eq. 9), float32 of shape (kept,).
        transit: Their transit probabilities (Eq. 6), float32 of shape (kept,). A kernel leaves an empty one alone.
    """

    indptr: np.ndarray
    indices: np.ndarray
    scores: np.ndarray
    transit: np.ndarray


class Pool(NamedTuple):
    """The candidates that exceeded the threshold when they were scored, in no order.

    Attributes:
        keys: Their keys, uint64.
        transit: Their transit probabilities, float32, which move with the keys.
        stack: The ranges that `write_ranked` has yet to sort, as pairs of int64.
        spare_keys: Room for the keys of one part, while they are partitioned or sorted.
        spare_transit: Room for their transit probabilities.
    """

    keys: np.ndarray
    transit: np.ndarray
    stack: np.ndarray
    spare_keys: np.ndarray
    spare_transit: np.ndarray


def new_kept(counts: np.ndarray, index_type: type = np.uint32, with_transit: bool = True) -> Kept:
    """Allocate rows of `counts` neighbours each, of shape (rows,), with indices of `index_type`.

    Unless `with_transit` is set, the transit probabilities get an empty array.
    """
    indptr = np.concatenate([[0], np.cumsum(counts)])
    size = indptr[-1]
    transit = np.empty(size if with_transit else 0, np.float32)
    return Kept(indptr, np.empty(size, index_type), np.empty(size, np.float32), transit)


def new_pool(capacity: int, rows: int = 1) -> Pool:
    """Allocate a pool of `rows` equal parts, each for up to `capacity` candidates."""
    part = capacity + WORDS  # Whole vectors are stored, so one may reach past the last key.
    return Pool(
        keys=np.empty(part * rows, np.uint64),
        transit=np.empty(part * rows, np.float32),
        stack=np.empty(2 * 64, np.int64),  # The smaller side of a partition goes first, so fewer than 64 ranges wait.
        spare_keys=aligned_empty(part, np.uint64),
        spare_transit=np.empty(part, np.float32),
    )


@helper
def make_key(score: float, node: int) -> np.uint64:
    """The key of `node` with this `score`, rounded to float32."""
    bits = int64(float_bits(np.float32(score) + np.float32(0)))  # Adding zero turns -0.0 into 0.0.
    # Floats sort as unsigned integers once a negative one has all bits flipped, and any other its sign bit.
    ordered = bits ^ (0xFFFFFFFF if bits >> 31 else 0x80000000)
    return uint64((ordered << 32) | (0xFFFFFFFF - node))


@helper
def score_of(key: np.uint64) -> np.float32:
    """The score that `key` holds."""
    ordered = int64(key >> uint64(32))
    return float_bits(np.uint32(ordered ^ (0x80000000 if ordered >> 31 else 0xFFFFFFFF)))


@helper
def _split_by_scalars(pool: Pool, low: int, high: int, pivot: np.uint64) -> int:
    """Move the keys from `low` to `high` that exceed `pivot` before the others, and return where the others start.

    This is Lomuto's partition without branches.
    """
    keys, transit = pool.keys, pool.transit
    split, next_key = uint64(low), keys[low]
    for i in range(uint64(low), uint64(high)):
        key, value = next_key, transit[i]
        next_key = keys[i + uint64(1)]  # Loaded early, so that it does not wait for the stores below.
        keys[i], transit[i] = keys[split], transit[split]
        keys[split], transit[split] = key, value
        split += uint64(key > pivot)
    return int64(split)


@helper
def _split_by_vectors(pool: Pool, low: int, high: int, pivot: np.uint64) -> int:
    """As `_split_by_scalars`. The larger keys are packed in place, while the others wait in the spare arrays."""
    keys, transit, _, spare_keys, spare_transit = pool
    # Whole vectors are stored, so the one after the range is put back at the end.
    keys_after, transit_after = load(keys, high), load_beside_words(transit, high)
    split, waiting = low, 0
    for start in range(low, high, WORDS):
        some_keys, some_transit = load(keys, start), load_beside_words(transit, start)
        inside = (1 << min(high - start, WORDS)) - 1
        larger = above(some_keys, pivot) & inside
        store(keys, split, compress(some_keys, larger))
        store(transit, split, compress(some_transit, larger))
        store(spare_keys, waiting, compress(some_keys, ~larger))
        store(spare_transit, waiting, compress(some_transit, ~larger))
        split += count_bits(larger)
        waiting += WORDS - count_bits(larger)
    for start in range(0, high - split, WORDS):
        store(keys, split + start, load(spare_keys, start))
        store(transit, split + start, load_beside_words(spare_transit, start))
    store(keys, high, keys_after)
    store(transit, high, transit_after)
    return split


@helper
def _partition(pool: Pool, low: int, high: int) -> int:
    """Move the keys from `low` to `high` that exceed the median of three of them before it, and return its place."""
    keys, transit = pool.keys, pool.transit
    last = high - 1
    a, b, c = low + (high - low) // 5, (low + high) // 2, last - (high - low) // 7
    if keys[a] > keys[b]:
        a, b = b, a
    if keys[c] > keys[b]:
        median = b
    elif keys[a] > keys[c]:
        median = a
    else:
        median = c
    pivot, pivot_transit = keys[median], transit[median]
    keys[median], transit[median] = keys[last], transit[last]
    if compress_is_fast():
        split = _split_by_vectors(pool, low, last, pivot)
    else:
        split = _split_by_scalars(pool, low, last, pivot)
    keys[last], transit[last] = keys[split], transit[split]
    keys[split], transit[split] = pivot, pivot_transit
    return split


@helper
def keep_best(pool: Pool, first: int, held: int, top: int) -> np.uint64:
    """Quickselect: move the best `top` of the `held` keys from `first` on to the front, and return the worst kept."""
    low, high, wanted = first, first + held, first + top - 1
    while high - low > 1:
        split = _partition(pool, low, high)
        if split == wanted:
            break
        if split < wanted:
            low = split + 1
        else:
            high = split
    return pool.keys[wanted]


@helper
def _write_range(pool: Pool, low: int, high: int, bits: int, kept: Kept, start: int, count: int) -> None:
    """Sort the keys from `low` to `high`, and write the best `count` of them to `kept` from `start` on.

    The network sorts bare words. So each key gives up the first `bits` of its index, which no node may use, to end with
    its own place in the range. That place then finds its transit probability.
    """
    keys, transit, words = pool.keys[low:], pool.transit[low:], pool.spare_keys
    shift, index_mask = uint64(bits), uint64(0xFFFFFFFF)
    for i in range(uint64(high - low)):
        words[i] = (keys[i] & ~index_mask) | ((keys[i] << shift) & index_mask) | i
    sort_words(words, high - low)
    indices, scores = kept.indices[start:], kept.scores[start:]
    for i in range(uint64(count)):
        indices[i] = (~words[i] & index_mask) >> shift
        scores[i] = score_of(words[i])
    if len(kept.transit):
        kept_transit, place_mask = kept.transit[start:], (uint64(1) << shift) - uint64(1)
        for i in range(uint64(count)):
            kept_transit[i] = transit[words[i] & place_mask]


@helper
def _unused_index_bits(keys: np.ndarray) -> int:
    """How many leading bits, up to `_PLACE_BITS`, are zero in the 32-bit index of every one of the `keys`."""
    used = uint64(0)
    for i in range(uint64(len(keys))):
        used |= ~keys[i]
    bits = int64(_PLACE_BITS)
    while (used & uint64(0xFFFFFFFF)) >> uint64(32 - bits):
        bits -= 1
    return bits


@helper
def write_ranked(pool: Pool, first: int, held: int, kept: Kept, row: int) -> None:
    """Fill `row` of `kept` with the best of the `held` keys from `first` on, best first.

    This is a quicksort that skips the ranges beyond the row's length, and leaves short ranges to a sorting network.
    """
    stack = pool.stack
    end = first + kept.indptr[row + 1] - kept.indptr[row]
    shift = kept.indptr[row] - first
    bits = _unused_index_bits(pool.keys[first : first + held])
    stack[0], stack[1] = first, first + held
    depth = 2
    while depth:
        depth -= 2
        low, high = stack[depth], stack[depth + 1]
        while high - low > 1 << bits or high - end >= max(_LEAST_SURPLUS, (high - low) // 3):
            split = _partition(pool, low, high)
            # The pivot stays in the range of the keys before it, so that it is written out with them.
            if split + 1 >= end:
                high = split + 1 if split < end else split
            elif split - low < high - split:
                stack[depth], stack[depth + 1] = split + 1, high
                high = split + 1
                depth += 2
            else:
                stack[depth], stack[depth + 1] = low, split + 1
                low = split + 1
                depth += 2
        _write_range(pool, low, high, bits, kept, low + shift, min(high, end) - low)
