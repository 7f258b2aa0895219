"""The sort of edges by start node and time."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lspi_prep.summaries import time_order

TIMES = st.sampled_from([-np.inf, np.inf, 0.0, 1.0, 1 + 2e-16, 1e30]) | st.floats(-1e30, 1e30)


def assert_sorted_stably(starts, count, times):
    expected = np.lexsort((times, starts))
    expected = expected[times[expected] < np.inf]
    indptr, edges, sorted_times = time_order.by_start_and_time(starts, count, times)
    assert edges.tolist() == expected.tolist()
    assert sorted_times.tolist() == times[expected].tolist()
    assert indptr.tolist() == [0, *np.cumsum(np.bincount(starts[expected], minlength=count))]


@given(st.lists(st.tuples(st.integers(0, 3), TIMES)))
def test_any_times_are_sorted_stably(edges):
    starts = np.array([start for start, _ in edges], np.int32)
    assert_sorted_stably(starts, 4, np.array([time for _, time in edges], np.float64))


@pytest.mark.parametrize("key_bits", [25, 30, 63])
def test_times_that_share_their_leading_bits_are_told_apart(monkeypatch, key_bits):
    monkeypatch.setattr(time_order, "_KEY_BITS", key_bits)
    rng = np.random.default_rng(0)
    times = np.where(rng.random(70_000) < 0.01, 2.5e11, 1.7e9 + rng.integers(0, 5000, 70_000) / 8)
    assert_sorted_stably(rng.integers(0, 100, len(times), np.int32), 100, times)
