"""Freed memory goes back to the system as training grows."""

import platform

import numpy as np
import psutil
import pytest

from lspi_model.runs import memory


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's heap is trimmed")
def test_free_space_between_live_arrays_is_released_once_the_process_has_grown(monkeypatch):
    monkeypatch.setattr(memory, "TOLERATED_BYTES", 100_000_000)
    heap, process, live = memory.HeapTrimmer(), psutil.Process(), []
    memory.HeapTrimmer().trim_if_grown()  # what earlier tests have freed
    heap.trim_if_grown()

    def released_after_freeing(megabytes):
        arrays = [np.ones(100_000, np.uint8) for _ in range(10 * megabytes)]  # too small for mappings of their own
        live.extend(arrays[9::10])
        del arrays
        before = process.memory_info().rss
        heap.trim_if_grown()
        return before - process.memory_info().rss

    assert released_after_freeing(30) < 10_000_000
    assert released_after_freeing(200) > 100_000_000
