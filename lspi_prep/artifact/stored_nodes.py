"""A node set whose features stay in the artifact until they are used."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..graph import Features, NodeSet


class LazyNodeSet(NodeSet):
    """Nodes whose features are read when they are first used, or a few rows at a time. The file must stay open."""

    _width: int
    _read: Callable[[np.ndarray | None], Features]
    _checksums: np.ndarray | None

    @classmethod
    def of(
        cls, nodes: NodeSet, width: int, read: Callable[[np.ndarray | None], Features], checksums: np.ndarray | None
    ) -> LazyNodeSet:
        """Give some nodes their stored features.

        Args:
            nodes: The nodes, without features.
            width: The number of features.
            read: Gives the features of some ascending rows, or of all for None.
            checksums: The (count,) `feature_checksums`, if they are stored.
        """
        lazy = cls(**vars(nodes))
        del vars(lazy)["features"]
        vars(lazy).update(_width=width, _read=read, _checksums=checksums)
        return lazy

    @cached_property
    def features(self) -> Features | None:
        """The (count, width) float32 matrix."""
        return self._read(None)

    @property
    def width(self) -> int | None:
        """The number of features."""
        return super().width if self._is_read else self._width

    def features_at(self, rows: np.ndarray) -> Features | None:
        """The (rows, width) features of the nodes in `rows`."""
        if self._is_read:
            return super().features_at(rows)
        distinct, places = np.unique(rows, return_inverse=True)
        features = self._read(distinct)
        return features if np.array_equal(distinct, rows) else features[places]

    def feature_checksums(self, rows: np.ndarray | None = None) -> np.ndarray:
        """As for any nodes, but without reading their features where the checksums are stored."""
        if self._is_read or self._checksums is None or rows is None:
            return super().feature_checksums(rows)
        return self._checksums[rows]

    @property
    def _is_read(self) -> bool:
        return "features" in vars(self)
