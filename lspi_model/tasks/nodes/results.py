"""Tables with a row for each node, which are made a block of nodes at a time."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from lspi_prep.results import NodeTable


class NodePredictions(NodeTable):
    """A dataclass of predictions, whose `node_arrays` name its fields that have a row for each of the `ids`."""

    node_arrays: ClassVar[tuple[str, ...]]

    def arrays(self) -> dict[str, np.ndarray]:
        """The `node_arrays`, which a run saves under their names."""
        return {name: getattr(self, name) for name in self.node_arrays}


class Collected:
    """Arrays with a row for each of `count` nodes, which are filled a block at a time.

    Keeping each block's own arrays would double the memory. They would also lie between the freed (block, outputs)
    tensors, whose room the C library could then not use again.
    """

    def __init__(self, count: int) -> None:
        self.arrays: list[np.ndarray] = []
        self._count, self._filled = count, 0

    def add(self, *blocks: np.ndarray) -> None:
        """Append the next nodes' rows to each array."""
        if not self.arrays:
            self.arrays = [np.empty((self._count, *block.shape[1:]), block.dtype) for block in blocks]
        for array, block in zip(self.arrays, blocks, strict=True):
            array[self._filled : self._filled + len(block)] = block
        self._filled += len(blocks[0])


def joined(tables: Iterable[NodePredictions], count: int) -> NodePredictions:
    """One table of the `count` rows of all the `tables`, which are of one model."""
    ids, collected = [], Collected(count)
    table: Any
    for table in tables:
        ids += table.ids
        collected.add(*(getattr(table, name) for name in table.node_arrays))
    return replace(table, ids=ids, **dict(zip(table.node_arrays, collected.arrays, strict=True)))
