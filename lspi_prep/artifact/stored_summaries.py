"""Read the path summaries of an artifact."""

from functools import cached_property

import numpy as np

from ..errors import unknown
from ..paths.syntax import MetaPath
from ..summaries import PathSummaries, StaleSummaries
from ..summaries.plans import PathPlan
from .metadata import Metadata
from .store import FINITE_FLOAT32, Store


class StoredSummaries:
    """Reads the summaries in `store`, as `metadata` describes them.

    Attributes:
        paths: The summarised paths, by name.
    """

    def __init__(self, store: Store, metadata: Metadata) -> None:
        self._store = store
        self._metadata = metadata
        self._groups = {entry.name: f"summaries/{number}" for number, entry in enumerate(metadata.summaries)}
        self.paths = {entry.name: MetaPath(entry.name, entry.steps) for entry in metadata.summaries}

    @cached_property
    def plans(self) -> tuple[PathPlan, ...]:
        """What is summarised along each of the `paths`."""
        return tuple(map(self._plan, self.paths))

    def read(self, name: str, rows: np.ndarray | None = None) -> PathSummaries:
        """The summaries along the path `name` of the ascending `rows`, or of all."""
        if name not in self.paths:
            raise unknown("summarised path", name, self.paths)
        plan, group = self._plan(name), self._groups[name]
        count, stale = self._metadata.node_counts[self._metadata.target], None
        values = self._values(f"{group}/values", (count, plan.width), rows)
        mixes = []
        if plan.mix_width:
            mixes.append(self._store.sparse(f"{group}/mix", np.float32, (count, plan.mix_width), FINITE_FLOAT32, rows))
        if plan.pauses:
            stale = self._stale(group, (count, plan.width), rows)
        return plan.named(values, mixes, stale)

    def _stale(self, group: str, shape: tuple[int, int], rows: np.ndarray | None) -> StaleSummaries | None:
        """The stale summaries in `group`, whose values have this `shape`: all, or those of `rows` by their places."""
        stale_rows = self._store.array(f"{group}/stale_rows", np.int32, (None,), (0, shape[0] - 1))
        stale_shape, part = (len(stale_rows), shape[1]), None
        if rows is not None:
            part = np.flatnonzero(np.isin(stale_rows, rows))
            stale_rows = np.searchsorted(rows, stale_rows[part]).astype(np.int32)
        values = self._values(f"{group}/stale_values", stale_shape, part)
        return StaleSummaries(stale_rows, values) if len(stale_rows) else None

    def _values(self, name: str, shape: tuple[int, int], rows: np.ndarray | None) -> np.ndarray:
        values = self._store.array(name, np.float32, shape, part=rows)
        with self._store.reading(name):
            if np.isinf(values).any():
                raise ValueError("a value is infinite")
        return values

    def _plan(self, name: str) -> PathPlan:
        dataset = f"{self._groups[name]}/plan"
        plan = self._store.json(dataset, PathPlan)
        with self._store.reading(dataset):
            if plan.path != self.paths[name]:
                raise ValueError(f"it is not the plan of {name}")
        return plan
