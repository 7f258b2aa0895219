"""What a build computes for a link task: each source's short list of candidates, with several scores for each.

A *score* rates pairs of a source and a target. A *stage* is a graph of input edges, with the edges to find from them.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..records import Record

VALIDATION, TEST, SERVING = "validation", "test", "serving"
"""The stages that follow `fit-0`, `fit-1` and so on."""


class Score(Record, frozen=True):
    """A score's `name`, and the meta-path that it is credited to, or `popularity`, in `path`."""

    name: str
    path: str


class CandidateBlock(NamedTuple):
    """The candidates of some sources.

    None is the source itself, nor an input edge of the stage unless edges may repeat.

    Attributes:
        sources: (sources,) rows, ascending.
        indptr: (sources + 1,) offsets of each source's pairs.
        targets: (pairs,) int32 rows, ascending for each source.
        scores: (pairs, scores) float32 values.
    """

    sources: np.ndarray
    indptr: np.ndarray
    targets: np.ndarray
    scores: np.ndarray


class Stage(NamedTuple):
    """What a stage is to find, and the degrees in its input edges.

    Attributes:
        wanted: (all sources, all targets) bool matrix of the edges to find for the stage's sources, also those that are
            no candidate. A symmetric edge is there in both directions. It is empty for `serving`.
        source_degrees: (all sources,) numbers of input edges.
        target_degrees: (all targets,) numbers of input edges.
        dated: Whether the scores use times. Some targets may then not exist yet.
    """

    wanted: sp.csr_array
    source_degrees: np.ndarray
    target_degrees: np.ndarray
    dated: bool = False

    @property
    def mean_target_degree(self) -> float:
        """The mean of `target_degrees`. If `dated`, it leaves out the zeros, whose number depends on later targets."""
        count = np.count_nonzero(self.target_degrees) if self.dated else len(self.target_degrees)
        return float(self.target_degrees.sum() / max(int(count), 1))
