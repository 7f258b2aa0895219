"""Read the stages, candidates and scores of a link task."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from ..errors import unknown
from ..graph import node_rows
from ..recommend import CandidateBlock, Stage
from ..recommend.forms import Factors, Fitted
from ..recommend.plans import LinkPlan
from .metadata import Metadata
from .store import FINITE_FLOAT32, Store

_PAIRS_PER_BLOCK = 1 << 20


class StoredCandidates:
    """Reads the candidates in `store`, as `metadata` describes them.

    Attributes:
        stage_names: The names of the stages, in order.
    """

    def __init__(self, store: Store, metadata: Metadata) -> None:
        self._store = store
        self._metadata = metadata
        self.stage_names = [] if metadata.candidates is None else list(metadata.candidates.stages)

    @cached_property
    def plan(self) -> LinkPlan | None:
        """How the candidates were chosen and scored, or None if there are none."""
        return self._store.json("candidates/plan", LinkPlan) if self.stage_names else None

    def stage(self, name: str) -> Stage:
        """The edges to find in the stage `name`, and its degrees."""
        group = self._group(name)
        sources, targets = self._shape
        return Stage(
            self._store.sparse(f"{group}/wanted", None, self._shape, (1, 1)).astype(bool),
            self._store.array(f"{group}/source_degrees", np.int32, (sources,), (0, targets)),
            self._store.array(f"{group}/target_degrees", np.int32, (targets,), (0, sources)),
            self.plan is not None and self.plan.dated,
        )

    def blocks(self, name: str, rows: np.ndarray | None) -> Iterator[CandidateBlock]:
        """The candidates of the stage `name`, of all its sources or of those among `rows`."""
        group = self._group(name)
        assert self.plan is not None
        sources = self._store.array(f"{group}/sources", np.int32, (None,), (0, self._shape[0] - 1))
        indptr = self._store.array(f"{group}/indptr", np.int64, (len(sources) + 1,))
        with self._store.reading(group):
            if indptr[0] != 0 or (np.diff(indptr) < 0).any() or (np.diff(sources) <= 0).any():
                raise ValueError("the sources or their offsets do not ascend")
        places = np.arange(len(sources))
        if rows is not None:
            places = places[np.isin(sources, node_rows(rows, self._shape[0], "The list of rows", "source"))]
        if not len(places):
            return
        pairs, width = int(indptr[-1]), len(self.plan.scores)
        for block in np.split(places, np.flatnonzero(np.diff(indptr[places] // _PAIRS_PER_BLOCK)) + 1):
            first, end = block[0], block[-1] + 1
            part = slice(indptr[first], indptr[end])
            targets = self._store.array(f"{group}/targets", np.int32, (pairs,), (0, self._shape[1] - 1), part)
            scores = self._store.array(f"{group}/scores", np.float32, (pairs, width), FINITE_FLOAT32, part)
            lengths = np.diff(indptr[first : end + 1])
            if len(block) < end - first:
                kept = np.repeat(np.isin(np.arange(first, end), block), lengths)
                targets, scores, lengths = targets[kept], scores[kept], lengths[block - first]
            yield CandidateBlock(sources[block], np.concatenate([[0], np.cumsum(lengths)]), targets, scores)

    def fitted(self) -> Fitted:
        """The weights and factors that were fitted to the stage `serving`."""
        numbers = set() if self.plan is None else set(self.plan.fitted_numbers)
        return {number: self._read_fitted(number) for number in numbers if number is not None}

    def _read_fitted(self, number: int) -> sp.csr_array | Factors:
        assert self.plan is not None
        group, kind = f"candidates/fitted/{number}", self.plan.scores[number].kind
        sources, targets = self._shape
        if kind in ("als", "svd"):
            of_sources = self._store.array(f"{group}/sources", np.float32, (sources, None), FINITE_FLOAT32)
            shape = (targets, of_sources.shape[1])
            return Factors(of_sources, self._store.array(f"{group}/targets", np.float32, shape, FINITE_FLOAT32))
        rows = len(self._store.array(f"{group}/indptr", np.int64, (None,))) - 1
        columns = sources if kind == "user cosine" else targets
        return self._store.sparse(group, np.float32, (rows, columns), FINITE_FLOAT32)

    @property
    def _shape(self) -> tuple[int, int]:
        assert self._metadata.candidates is not None
        counts = self._metadata.node_counts
        return counts[self._metadata.target], counts[self._metadata.candidates.target_type]

    def _group(self, name: str) -> str:
        if name not in self.stage_names:
            raise unknown("stage", name, self.stage_names)
        return f"candidates/{self.stage_names.index(name)}"
