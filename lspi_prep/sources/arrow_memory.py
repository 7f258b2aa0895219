"""Input for Arrow's threaded readers that holds no Python object.

An Arrow pool thread may drop the last reference to a reader's input after the read has returned or raised. If that
input is a Python object (bytes, a file object or a callback), the thread needs the GIL to release it. During
interpreter shutdown it blocks forever, and so does the main thread, which joins the pool. A threaded reader therefore
gets only a path, a `pyarrow.OSFile` or memory that Arrow owns.
"""

from collections.abc import Buffer

import pyarrow as pa


def copy_to_arrow(data: Buffer) -> pa.Buffer:
    """Return a copy of `data` in memory that Arrow owns."""
    source = pa.py_buffer(data)
    # The system allocator returns a large block when it is freed, whereas Arrow's default pool would keep it.
    copy = pa.allocate_buffer(source.size, pa.system_memory_pool())
    memoryview(copy)[:] = memoryview(source)
    return copy
