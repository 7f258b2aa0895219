"""Edge rows as named arrays, in which an artifact keeps those of a relation and those that a task holds out."""

import json
from typing import Any

import msgspec
import numpy as np

from ..records import Record, to_plain
from .columns import NUMBER_KINDS, Column, Encoding, Kind
from .edge_rows import EdgeRows
from .task import StoredArrays

POSITIVE_FLOAT64 = (float(np.finfo(np.float64).smallest_subnormal), float(np.finfo(np.float64).max))
"""The range of a stored weight."""


class _TimeHeader(Record, frozen=True, forbid_unknown_fields=False):
    """The fields of a time's `Column`, less its cells."""

    name: str
    kind: Kind
    date_format: str | None = None
    zoned: bool | None = None


def rows_to_arrays(rows: EdgeRows, group: str) -> dict[str, np.ndarray]:
    """The arrays that store `rows`, by their names under `group`."""
    arrays = {
        "sources": rows.sources,
        "targets": rows.targets,
        "weights": np.empty(0) if rows.weights is None else rows.weights,
        "encoding": json_array(to_plain(rows.encoding)),
        **time_to_arrays(rows.time),
    }
    for number, column in enumerate(rows.columns):
        is_numbers = column.kind in NUMBER_KINDS
        arrays[f"columns/{number}"] = np.asarray(column.cells, np.float64) if is_numbers else json_array(column.cells)
    return {f"{group}/{name}": values for name, values in arrays.items()}


def rows_from_arrays(arrays: StoredArrays, group: str, shape: tuple[int, int]) -> EdgeRows:
    """Read back what `rows_to_arrays` stored under `group`, as rows between `shape` source and target nodes.

    Raises:
        ValueError: The arrays contradict each other.
    """
    sources = arrays(f"{group}/sources", np.int32, (None,), (0, shape[0] - 1))
    targets = arrays(f"{group}/targets", np.int32, sources.shape, (0, shape[1] - 1))
    weights = arrays(f"{group}/weights", np.float64, (None,), POSITIVE_FLOAT64)
    encoding, columns = _read_json(arrays, f"{group}/encoding", Encoding), []
    for number, rule in enumerate(encoding):
        if rule.kind in NUMBER_KINDS:
            cells = arrays(f"{group}/columns/{number}", np.float64, rule.cell_shape(len(sources)))
            columns.append(Column(rule.name, rule.kind, cells, date_format=rule.date_format))
        else:
            texts = _read_json(arrays, f"{group}/columns/{number}", list[str])
            columns.append(Column(rule.name, rule.kind, texts, exact=rule.exact))
    time = time_from_arrays(arrays, group, len(sources))
    return EdgeRows(sources, targets, weights if len(weights) else None, tuple(columns), encoding, time)


def time_to_arrays(time: Column | None) -> dict[str, np.ndarray]:
    """The arrays that store the `time` of a table, by their names within its group."""
    if time is None:
        return {"time": json_array(None)}
    header = _TimeHeader(time.name, time.kind, time.date_format, time.zoned)
    return {"time": json_array(to_plain(header)), "times": time.cells}


def time_from_arrays(arrays: StoredArrays, group: str, count: int) -> Column | None:
    """Read back what `time_to_arrays` stored under `group`, for a table of `count` rows."""
    header = _read_json(arrays, f"{group}/time", _TimeHeader | None)
    if header is None:
        return None
    cells = arrays(f"{group}/times", np.float64, (count,))
    return Column(header.name, header.kind, cells, header.date_format, zoned=header.zoned)


def _read_json(arrays: StoredArrays, name: str, value_type: Any) -> Any:
    return msgspec.convert(json.loads(arrays(name, np.uint8, (None,)).tobytes()), value_type)


def json_array(value: Any) -> np.ndarray:
    """The plain `value` as JSON in a uint8 array, since HDF5 keeps variable-length strings without a checksum."""
    # Unlike msgspec's, this encoder escapes lone surrogates, which ids and file names may hold.
    return np.frombuffer(json.dumps(value, separators=(",", ":")).encode(), np.uint8)
