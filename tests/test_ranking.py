"""Ranking a pool of candidates, with both ways to partition it, of which a processor uses only one."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lspi_prep.kernels.ranking import _split_by_scalars, _split_by_vectors, make_key, new_kept, new_pool, write_ranked


def callable_from_python(split):
    return numba.njit(lambda pool, low, high, pivot: split(pool, low, high, pivot))


@pytest.mark.parametrize("split", [callable_from_python(_split_by_scalars), callable_from_python(_split_by_vectors)])
@given(seed=st.integers(0, 2**32), low=st.integers(0, 20), length=st.integers(0, 80), pivot=st.integers(0, 140))
def test_larger_keys_go_first_with_their_values_and_nothing_else_moves(split, seed, low, length, pivot):
    pool, high = new_pool(100), low + length
    keys = np.random.default_rng(seed).permutation(len(pool.keys))
    pool.keys[:], pool.transit[:] = keys, keys
    middle = split(pool, low, high, np.uint64(pivot))
    assert sorted(pool.keys[low:middle]) == sorted(key for key in keys[low:high] if key > pivot)
    assert sorted(pool.keys[middle:high]) == sorted(key for key in keys[low:high] if key <= pivot)
    np.testing.assert_array_equal(np.delete(pool.keys, slice(low, high)), np.delete(keys, slice(low, high)))
    np.testing.assert_array_equal(pool.transit, pool.keys)


@numba.njit
def rank(pool, first, held, kept):
    write_ranked(pool, first, held, kept, 1)


@numba.njit
def fill(pool, first, scores, nodes):
    for i in range(len(nodes)):
        pool.keys[first + i] = make_key(scores[i], nodes[i])


@given(
    seed=st.integers(0, 2**32),
    held=st.integers(0, 40) | st.integers(0, 1500),
    share=st.just(1.0) | st.floats(0, 1),
    index_bits=st.sampled_from([11, 23, 24, 28, 31]),
    distinct_scores=st.sampled_from([1, 5, 10_000]),
)
def test_rows_are_written_by_falling_score_and_then_rising_index(seed, held, share, index_bits, distinct_scores):
    rng, top, first = np.random.default_rng(seed), int(share * held), 3
    nodes = rng.choice(2**index_bits, held, replace=False)
    scores = rng.choice(rng.standard_normal(distinct_scores, np.float32), held)
    transit = rng.random(held, np.float32)
    pool, kept = new_pool(first + held), new_kept(np.array([2, top, 2]))
    kept.indices[:] = 7
    fill(pool, first, scores, nodes)
    pool.transit[first : first + held] = transit
    rank(pool, first, held, kept)
    best = np.lexsort((nodes, -scores))[:top]
    assert kept.indices.tolist() == [7, 7, *nodes[best], 7, 7]
    np.testing.assert_array_equal(kept.scores[2:-2], scores[best])
    np.testing.assert_array_equal(kept.transit[2:-2], transit[best])
