"""Sort a short array of 64-bit words, largest first, with a bitonic network of vectors.

The network makes the same comparisons for any input, so it has no branch to mispredict. It doubles the length of the
sorted runs until there is one. Two runs are merged by comparing the first with the mirror image of the second, and then
each place with the one half as far away, and so on down to neighbours. Every comparison puts the larger word first. So
one that reaches past the end would change nothing and is left out, and the length need not be a power of two.
"""

from typing import Any

import numpy as np

from .jit import helper, uint64
from .lanes import WORDS, larger, load, mirror, order_lanes, smaller, store


@helper
def _merge_lanes(vector: Any) -> Any:
    """The last three steps of a merge, which stay within one `vector`."""
    return order_lanes(order_lanes(order_lanes(vector, 4), 2), 1)


@helper
def _sort_lanes(vector: Any) -> Any:
    """`vector` with its lanes sorted."""
    pairs = order_lanes(vector, 1)
    fours = order_lanes(order_lanes(pairs, 3), 1)
    return order_lanes(order_lanes(order_lanes(fours, 7), 2), 1)


@helper
def sort_words(words: np.ndarray, count: int) -> None:
    """Sort the first `count` of the uint64 `words`, largest first. The next `WORDS` are overwritten with zeros."""
    store(words, count, 0)
    size, step = uint64(count), uint64(WORDS)
    for at in range(uint64(0), size, step):
        store(words, at, _sort_lanes(load(words, at)))
    run = step
    while run < size:
        for middle in range(run, size, run + run):
            for offset in range(uint64(0), min(run, size - middle), step):
                before, after = middle - step - offset, middle + offset
                first, second = load(words, before), mirror(load(words, after))
                store(words, before, larger(first, second))
                store(words, after, mirror(smaller(first, second)))
        distance = run >> uint64(1)
        while distance >= step:
            after = distance
            while after < size:
                first, second = load(words, after - distance), load(words, after)
                store(words, after - distance, larger(first, second))
                store(words, after, smaller(first, second))
                after = (after + step) | distance  # The next place in the second half of a group.
            distance >>= uint64(1)
        for at in range(uint64(0), size, step):
            store(words, at, _merge_lanes(load(words, at)))
        run += run
