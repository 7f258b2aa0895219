"""The decorators that compile this package's functions, their cache, and the notice of a first compilation."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import event

from ..reporting import log

int64: Any = np.int64
"""Casts in kernels. It also wraps literal arguments, for which Numba would compile a callee once more."""
boolean: Any = np.bool_
"""Wraps literal truth values in kernels, for the same reason."""
uint64: Any = np.uint64
"""Casts in kernels. An unsigned index saves Numba's check for a negative one."""

# Kernels allocate nothing, so they run without reference counts, over which threads would contend.
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def _digest_sources() -> str:
    """A short hash of every source file in this package."""
    digest = hashlib.sha256()
    for source in sorted(Path(__file__).parent.glob("[!.]*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:12]


_SOURCE_DIGEST = _digest_sources()


def kernel(function: Callable[..., Any]) -> Any:
    """Return `function` as an entry point that compiles on its first call, cached where a folder is writable."""
    # Numba's cache notices edits to the function's own file only, but names its files after the qualified name.
    # With the digest in that name, an edit to any file here starts a new cache. An old cache is never even opened,
    # which matters because it cannot be unpickled once a record that it names has moved.
    function.__qualname__ += f"_{_SOURCE_DIGEST}"
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # Numba found no writable folder.
        return numba.njit(**_OPTIONS)(function)


def helper(function: Callable[..., Any]) -> Any:
    """Return `function` in a form that only kernels can call. It is compiled and cached with them."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Return `function` as a helper that is compiled only as a part of its caller, which should be a single one.

    Numba optimises a helper together with all that it calls, and then again within each caller. For a helper that
    calls much code, this saves one such round.
    """
    return numba.njit(no_cpython_wrapper=True, inline="always", **_OPTIONS)(function)


class _CompileNotice(event.Listener):
    """Logs once that the kernels are being compiled, so that the wait is explained."""

    logged = False

    def on_start(self, started: Any) -> None:
        if not self.logged and started.data["dispatcher"].py_func.__module__.startswith(__package__):
            self.logged = True
            log.info("Compiling kernels for this kind of job. This can take half a minute, and happens only once.")

    def on_end(self, ended: Any) -> None:
        """Only the start is worth a message."""


event.register("numba:compile", _CompileNotice())
