"""`.npy` and `.npz` files, read without unpickling."""

import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..errors import LspiError, naming
from ..graph import checked_sparse

_READ_ERRORS = (
    OSError,
    EOFError,
    KeyError,
    ValueError,
    TokenError,
    NotImplementedError,
    zipfile.BadZipFile,
    zlib.error,
)


def load_matrix(path: Path) -> Any:
    """The one matrix in the file at `path`: a NumPy array, or a SciPy matrix as CSR."""
    # Given a path, np.load leaves a damaged archive open.
    with naming(path, *_READ_ERRORS), path.open("rb") as file:
        loaded = np.load(file)
        if isinstance(loaded, np.ndarray):
            return loaded
        with loaded:
            if "format" in loaded:
                return checked_sparse(sp.load_npz(path))
            if len(loaded) != 1:
                raise LspiError(f"it should hold one matrix, but holds {', '.join(loaded)}.")
            return loaded[loaded.files[0]]


def load_arrays(path: Path) -> dict[str, np.ndarray]:
    """Each array of the `.npz` at `path`, by its name."""
    with naming(path, TypeError, *_READ_ERRORS), path.open("rb") as file, np.load(file) as loaded:
        return dict(loaded)


def load_split(path: Path) -> list[np.ndarray | None]:
    """The arrays `train_idx`, `val_idx` and `test_idx` of the `.npz` at `path`; None for a missing one."""
    with naming(path, TypeError, *_READ_ERRORS), path.open("rb") as file, np.load(file) as loaded:
        parts = [loaded.get(name) for name in ("train_idx", "val_idx", "test_idx")]
        if all(part is None for part in parts):
            raise LspiError(f"it should hold train_idx, val_idx and test_idx, but holds {', '.join(loaded)}.")
        return parts
