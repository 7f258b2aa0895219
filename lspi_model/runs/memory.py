"""Giving freed memory back to the system between the steps of training.

Each step frees gradients of up to tens of megabytes. glibc then places a small array that lives on, such as a cached
batch, in that space, and the next gradients no longer fit there. The heap so grows by gigabytes that nothing uses.
"""

import ctypes
import sys

import psutil

TOLERATED_BYTES = 1 << 28
"""The process may grow by this much between two trims, since trimmed pages cost time to use again."""


class HeapTrimmer:
    """Releases the heap's free pages as the process grows. It does nothing where the C library is not glibc."""

    def __init__(self) -> None:
        self._malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None
        self._process = psutil.Process()
        self._allowed_size = 0  # so that what an earlier stage has freed is released too

    def trim_if_grown(self) -> None:
        """Trim the heap if the process is larger than before the last trim, and `TOLERATED_BYTES` larger than after.

        Steps that only use the same pages again thus stop causing trims.
        """
        size = self._process.memory_info().rss
        if self._malloc_trim and size > self._allowed_size:
            self._malloc_trim(ctypes.c_size_t(0))
            self._allowed_size = max(size, self._process.memory_info().rss + TOLERATED_BYTES)
