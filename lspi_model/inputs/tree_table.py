"""The table of plain columns that trees read."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lspi_prep.graph import Features
from lspi_prep.graph.columns import NUMBER_KINDS, Column, Encoding

from .scaling import as_dense

OWN_COLUMNS = 256
MIX_COLUMNS = 256
"""Trees gain little from rare sparse features. They read so many own features, and so many of all mixes together."""


class TreeTable(NamedTuple):
    """Columns for the nodes of some inputs, which become one dense array only for the rows that are asked for.

    Attributes:
        blocks: For each group of columns, the view that it belongs to and its (nodes, columns) matrix.
        times: (nodes,) the time of each node, which is no column.
    """

    blocks: Sequence[tuple[str, Features]]
    times: np.ndarray

    @property
    def column_views(self) -> np.ndarray:
        """The (columns,) name of each column's view."""
        return np.repeat([name for name, _ in self.blocks], [block.shape[1] for _, block in self.blocks])

    def take(self, rows: np.ndarray) -> np.ndarray:
        """The (rows, columns) float32 table, with NaN where a value is missing."""
        return np.hstack([as_dense(block[rows]) for _, block in self.blocks], dtype=np.float32)


def commonest_features(features: Features) -> tuple[int, ...]:
    """The ascending numbers of the `OWN_COLUMNS` columns of `features` that the fewest nodes have as zero."""
    frequencies = np.asarray((features != 0).sum(axis=0))
    return tuple(np.sort(np.argsort(-frequencies, kind="stable")[:OWN_COLUMNS]).tolist())


def own_columns(columns: Sequence[Column], features: Features, encoding: Encoding, chosen: Sequence[int]) -> Features:
    """The `chosen` ones of the `features` that `encoding` made of a table's `columns`, with NaN for an empty number."""
    block = features if len(chosen) == features.shape[1] else features[:, list(chosen)]
    cells, start = {column.name.casefold(): column for column in columns}, 0
    for rule in encoding:
        if rule.kind in NUMBER_KINDS and rule.width == 1 and start in chosen:
            missing = cells[rule.name.casefold()].is_missing()
            if missing.any():
                block = as_dense(block).copy() if block is features else as_dense(block)
                block[missing, chosen.index(start)] = np.nan
        start += rule.width
    return block
