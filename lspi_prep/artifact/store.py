"""Checked access to an artifact's HDF5 objects: whatever is wrong becomes an error that names the file."""

import io
import json
import os
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import h5py
import msgspec
import numpy as np
import scipy.sparse as sp

from ..errors import LspiError
from . import FORMAT

type Shape = tuple[int | None, ...]
"""The length of each axis, where None is any length."""
type Span = tuple[float, float]
"""The least and the greatest value allowed."""
type Part = slice | np.ndarray | None
"""Some rows of a dataset: a slice, ascending row numbers, or None for all."""
FINITE_FLOAT32: Span = (float(np.finfo(np.float32).min), float(np.finfo(np.float32).max))


class _PositionedFile(io.FileIO):
    """A file that keeps its own position. The system's position is shared with forked processes, which move it."""

    _position = 0

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_CUR:
            offset += self._position
        elif whence == os.SEEK_END:
            offset += os.fstat(self.fileno()).st_size
        self._position = offset
        return offset

    def readinto(self, buffer: Any) -> int:
        count = os.preadv(self.fileno(), [buffer], self._position)
        self._position += count
        return count


def _open_for_reading(path: Path) -> io.BufferedReader:
    if not hasattr(os, "preadv"):  # Windows, which does not fork either
        return path.open("rb")
    return io.BufferedReader(_PositionedFile(path))


class Store:
    """The HDF5 file of the artifact at `path`, open for reading.

    Attributes:
        path: The file.
        version: Its format version.
        close: Closes it, as collecting the store does too.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        handles = ExitStack()
        self.close = weakref.finalize(self, handles.close)
        if not path.is_file():
            raise LspiError(f"{path}: no such file. Make an artifact with `lspi-prep build`.")
        with self.reading("it is empty, cut short or not an HDF5 file"):
            # Through a Python file, HDF5 takes no lock and does not clash with the caller's own handles on it.
            stream = handles.enter_context(_open_for_reading(path))
            self._file = handles.enter_context(h5py.File(stream, "r"))
        with self.reading("its header"):
            name = self._file.attrs.get("format")
            if not isinstance(name, bytes) or name != FORMAT.encode():
                raise LspiError(f"{path} is an HDF5 file, but not an lspi artifact. Make one with `lspi-prep build`.")
            self.version = int(self._file.attrs.get("version"))

    @contextmanager
    def reading(self, what: str) -> Iterator[None]:
        """Report any failure within the block as damage to `what`."""
        if not self.close.alive:
            raise LspiError(f"{self.path} was closed. Read from it inside the `with` block.")
        try:
            yield
        except LspiError:
            raise
        except PermissionError as error:
            raise LspiError(f"{self.path}: no permission to read it.") from error
        except (OSError, LookupError, OverflowError, RuntimeError, TypeError, ValueError, AttributeError) as error:
            raise LspiError(f"{self.path} is damaged ({what}: {error}). Rebuild it with `lspi-prep build`.") from error

    def has(self, name: str) -> bool:
        """Whether there is a group or a dataset `name`."""
        with self.reading(name):
            return name in self._file

    def is_group(self, name: str) -> bool:
        """Whether `name` is a group, and not a dataset."""
        with self.reading(name):
            return isinstance(self._file[name], h5py.Group)

    def array(self, name: str, dtype: type, shape: Shape, span: Span | None = None, part: Part = None) -> np.ndarray:
        """Read `part` of the dataset `name`, which must have this `dtype` and `shape`, and values within `span`."""
        with self.reading(name):
            dataset = self._file[name]
            if dataset.dtype != dtype or not _fits(dataset.shape, shape):
                raise ValueError(f"it is {dataset.dtype} {dataset.shape}, not {np.dtype(dtype)} {shape}")
            values = _take_rows(dataset, part) if isinstance(part, np.ndarray) else dataset[part or slice(None)]
            if span and values.size and not (span[0] <= values.min() and values.max() <= span[1]):
                raise ValueError(f"a value is out of range, {span[0]} to {span[1]}")
            return values

    def json(self, name: str, value_type: Any = Any) -> Any:
        """Read the JSON in the dataset `name`, which must be a `value_type`."""
        with self.reading(name):
            # msgspec's own parser refuses lone surrogates, which ids and file names may hold.
            value = json.loads(self.array(name, np.uint8, (None,)).tobytes())
            return msgspec.convert(value, value_type)

    def strings(self, name: str, count: int) -> list[str] | None:
        """Read the JSON in the dataset `name`, which must be null or a list of `count` strings."""
        strings = self.json(name, list[str] | None)
        with self.reading(name):
            if strings is not None and len(strings) != count:
                raise ValueError(f"it should hold {count} strings")
        return strings

    def sparse(
        self, name: str, dtype: type | None, shape: tuple[int, int], span: Span, rows: np.ndarray | None = None
    ) -> sp.csr_array:
        """Read the ascending `rows`, or all, of the CSR matrix in the group `name`, checked as in `array`.

        Without a `dtype`, its values are all 1.
        """
        indptr = self.array(f"{name}/indptr", np.int64, (shape[0] + 1,))
        with self.reading(name):
            if indptr[0] != 0 or indptr[-1] != len(self._file[f"{name}/indices"]) or (np.diff(indptr) < 0).any():
                raise ValueError("the row offsets do not fit the entries")
        entries, part = (int(indptr[-1]),), None
        if rows is not None:
            indptr, part = entries_of_rows(indptr[rows], indptr[rows + 1] - indptr[rows])
        indices = self.array(f"{name}/indices", np.int32, entries, (0, shape[1] - 1), part)
        data = self.array(f"{name}/data", dtype, entries, span, part) if dtype else np.ones(len(indices), np.float32)
        with self.reading(name):
            matrix = sp.csr_array((data, indices, indptr.astype(np.int32)), (len(indptr) - 1, shape[1]))
            if not matrix.has_canonical_format:
                raise ValueError("a row's columns are not sorted and distinct")
            return matrix


def entries_of_rows(starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The CSR offsets of some rows alone and the stored places of their entries, from their `starts` and `lengths`."""
    indptr = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
    return indptr, np.arange(indptr[-1]) + np.repeat(starts - indptr[:-1], lengths)


def _take_rows(dataset: h5py.Dataset, rows: np.ndarray) -> np.ndarray:
    """The ascending `rows` of `dataset`. Only the chunks that hold one are read, each once and under its checksum."""
    values = np.empty((len(rows), *dataset.shape[1:]), dataset.dtype)
    if not values.size:
        return values
    chunks = rows // (dataset.chunks or dataset.shape)[0]
    for start, stop in pairwise([*np.flatnonzero(np.diff(chunks, prepend=-1)).tolist(), len(rows)]):
        first, last = int(rows[start]), int(rows[stop - 1])
        values[start:stop] = dataset[first : last + 1][rows[start:stop] - first]
    return values


def _fits(found: tuple[int, ...], wanted: Shape) -> bool:
    if len(found) != len(wanted):
        return False
    return all(wanted_length in (None, length) for length, wanted_length in zip(found, wanted, strict=True))
