"""Scores of grown trees, through LightGBM's C API.

Importing its Python package also imports scikit-learn and pandas, which takes several times as long as predicting a
node does. Only growing trees needs that package.
"""

import ctypes
import runpy
import sys
import weakref
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

_TREES_AT_ONCE = 512
"""So many trees stay in a core's cache while the rows pass through them."""
_FLOAT32, _ROW_MAJOR, _RAW_SCORE, _CONTRIBUTIONS = 0, 1, 1, 3
"""Constants of LightGBM's `c_api.h`."""


class GrownTrees:
    """The booster that LightGBM has written as `text`.

    Attributes:
        rounds: The number of its rounds.
        outputs: The number of trees in each.
    """

    def __init__(self, text: str) -> None:
        self._handle, rounds, outputs = ctypes.c_void_p(), ctypes.c_int(), ctypes.c_int()
        _call("LGBM_BoosterLoadModelFromString", text.encode(), ctypes.byref(rounds), ctypes.byref(self._handle))
        weakref.finalize(self, load_library().LGBM_BoosterFree, self._handle)
        _call("LGBM_BoosterGetNumClasses", self._handle, ctypes.byref(outputs))
        self.rounds, self.outputs = rounds.value, outputs.value

    def scores(self, table: np.ndarray, threads: int) -> np.ndarray:
        """The (rows, outputs) raw scores of a (rows, columns) `table`, on so many `threads`."""
        step = -(-max(_TREES_AT_ONCE, table.shape[1]) // self.outputs)
        scores = np.zeros((len(table), self.outputs))
        for first in range(0, self.rounds, step):
            scores += self._predict(table, _RAW_SCORE, first, step, threads).reshape(scores.shape)
        return scores

    def contributions(self, table: np.ndarray, threads: int) -> np.ndarray:
        """The (rows, outputs, columns) Shapley values of a (rows, columns) `table`, on so many `threads`."""
        found = self._predict(table, _CONTRIBUTIONS, 0, self.rounds, threads)
        return found.reshape(len(table), self.outputs, table.shape[1] + 1)[..., :-1]

    def _predict(self, table: np.ndarray, kind: int, first: int, rounds: int, threads: int) -> np.ndarray:
        """The flat results of this `kind` from up to so many `rounds`, from the `first` on."""
        table, length = np.ascontiguousarray(table, np.float32), ctypes.c_int64()
        _call("LGBM_BoosterCalcNumPredict", self._handle, len(table), kind, first, rounds, ctypes.byref(length))
        results = np.empty(length.value)
        matrix = (table.ctypes.data_as(ctypes.c_void_p), _FLOAT32, *table.shape, _ROW_MAJOR)
        options = (kind, first, rounds, f"num_threads={threads} verbosity=-1".encode())
        out = (ctypes.byref(length), results.ctypes.data_as(ctypes.c_void_p))
        _call("LGBM_BoosterPredictForMat", self._handle, *matrix, *options, *out)
        return results


@cache
def load_library() -> ctypes.CDLL:
    """Load LightGBM's shared library through the package's `libpath` module, and on macOS limit it to one thread.

    There, torch and LightGBM have separate OpenMP runtimes, which crash when both start threads. The limit is
    process-wide, because loading a model runs a parallel loop that takes no `num_threads`.
    """
    package = find_spec("lightgbm")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("No module named 'lightgbm'", name="lightgbm")
    library = runpy.run_path(str(Path(package.origin).with_name("libpath.py")))["_LIB"]
    library.LGBM_GetLastError.restype = ctypes.c_char_p
    if sys.platform == "darwin":
        library.LGBM_SetMaxThreads(1)
    return library


def _call(function: str, *arguments: object) -> None:
    if getattr(load_library(), function)(*arguments):
        raise RuntimeError(f"LightGBM failed: {load_library().LGBM_GetLastError().decode()}")
