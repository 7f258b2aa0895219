"""The part of the split that each row of a table belongs to."""

from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from ...errors import naming
from ...graph import node_rows
from ..numpy_files import load_split
from .cells import Table, factorize

NO_PART, TRAIN, VAL, TEST = -1, 0, 1, 2
PARTS = (TRAIN, VAL, TEST)

_PART_OF_WORD = {
    "train": TRAIN,
    "training": TRAIN,
    "val": VAL,
    "valid": VAL,
    "validation": VAL,
    "dev": VAL,
    "test": TEST,
    "testing": TEST,
    "": NO_PART,
}


def parts_from_column(table: Table, column: str) -> np.ndarray:
    """The (rows,) part that `column` names for each row of `table`, with `NO_PART` for an empty cell."""
    distinct, codes = factorize(pc.utf8_lower(table.text(column)))
    words = distinct.to_pylist()
    for code, word in enumerate(words):
        if word not in _PART_OF_WORD:
            raise table.error_at(np.argmax(codes == code), f"column {column!r} holds {word!r}, not train, val or test.")
    return np.array([_PART_OF_WORD[word] for word in words], int)[codes]


def parts_from_file(table: Table, path: Path) -> np.ndarray:
    """The (rows,) part of each row of `table`, by the row numbers in the `.npz` at `path`.

    A row that the file does not list has `NO_PART`, or is a training row if the file has no `train_idx`.
    """
    given = load_split(path)
    parts = np.full(table.length, TRAIN if given[TRAIN] is None else NO_PART)
    with naming(path):
        for part, rows in zip(PARTS, given, strict=True):
            if rows is not None:
                parts[node_rows(rows, table.length, "The split", f"row of {table.name}")] = part
    return parts
