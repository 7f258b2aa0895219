"""Degree statistics of meta-paths, and the split into large and small ones (Eq. 1-5)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..errors import LspiError
from ..results import Row
from ..settings import DEFAULT_TAU, DEFAULT_TOP_T, BuildSettings
from .syntax import MetaPath

MAX_SUGGESTED_T = 1000
"""The greatest T that the paper evaluates. Through hubs, a typical degree is most of the graph."""
MAX_SUGGESTED_EDGES = 100_000_000
"""A suggested T above the default keeps at most this many edges on a path, which take 1.2 GB in an artifact."""


class DegreeSummary(NamedTuple):
    """The sum, mean, least, median and greatest of a path's degrees."""

    degree_sum: int
    mean_degree: float
    min_degree: int
    median_degree: float
    max_degree: int


class MeasuredPath(NamedTuple):
    """A meta-path and its degrees.

    Attributes:
        path: The meta-path.
        degrees: The (nodes,) numbers of neighbours.
        fingerprint: A hash that paths with identical neighbourhoods share.
        early_rows: Where the nodes have times, those up to the training time, which alone decide whether it is large.
    """

    path: MetaPath
    degrees: np.ndarray
    fingerprint: str
    early_rows: np.ndarray | None = None

    @property
    def deciding_degrees(self) -> np.ndarray:
        """The degrees of the nodes that decide whether the path is large."""
        return self.degrees if self.early_rows is None else self.degrees[self.early_rows]


@dataclass(frozen=True, eq=False, repr=False)
class PathStatistics(Row):
    """A measured meta-path. As a mapping, it is its `summary`.

    Attributes:
        path: The meta-path.
        degrees: (nodes,) int64 number of each node's neighbours, before any are dropped.
        relative_difference: By what percentage its degree sum exceeds the smallest between the same types (Eq. 3).
        top_t: How many neighbours a node keeps if the path is large, else None.
        same_as: The name of an earlier path with identical neighbourhoods, or None.
    """

    path: MetaPath
    degrees: np.ndarray
    relative_difference: float
    top_t: int | None
    same_as: str | None

    @property
    def name(self) -> str:
        """The meta-path's name."""
        return self.path.name

    @property
    def large(self) -> bool:
        """Whether each node keeps only its best `top_t` neighbours."""
        return self.top_t is not None

    @property
    def kept(self) -> np.ndarray:
        """(nodes,) number of neighbours that each node keeps."""
        return self.degrees if self.top_t is None else np.minimum(self.degrees, self.top_t)

    @property
    def kept_edges(self) -> int:
        """How many neighbours all nodes keep together."""
        return int(self.kept.sum())

    @property
    def row_offsets(self) -> np.ndarray:
        """(nodes + 1,) int64 CSR offsets of each node's kept neighbours."""
        return np.concatenate([[0], np.cumsum(self.kept, dtype=np.int64)])

    def summary(self) -> dict[str, Any]:
        """The path's row of `lspi-prep stats --format json`."""
        degrees = summarize(self.degrees)
        return {
            "name": self.name,
            "node_type": self.path.node_type,
            "end_type": self.path.end_type,
            **degrees._asdict(),
            "relative_difference": self.relative_difference,
            "large": self.large,
            "kept_edges": self.kept_edges,
            "kept_share": self.kept_edges / degrees.degree_sum if degrees.degree_sum else 1.0,
            "suggested_t": suggest_top_t(degrees, len(self.degrees)),
            "same_as": self.same_as,
        }


def summarize(degrees: np.ndarray) -> DegreeSummary:
    """The statistics of a path's (nodes,) `degrees`."""
    return DegreeSummary(
        degree_sum=int(degrees.sum()),
        mean_degree=float(degrees.mean()),
        min_degree=int(degrees.min()),
        median_degree=float(np.median(degrees)),
        max_degree=int(degrees.max()),
    )


def suggest_top_t(degrees: DegreeSummary, node_count: int) -> int:
    """Return the midpoint of the mean and median of `degrees`, capped at a T that is practical for `node_count`."""
    max_top_t = min(max(MAX_SUGGESTED_EDGES // node_count, DEFAULT_TOP_T), MAX_SUGGESTED_T)
    return min(max(round((degrees.mean_degree + degrees.median_degree) / 2), 1), max_top_t)


def check_has_neighbors(measured: MeasuredPath) -> None:
    """Refuse the `measured` path if no node that a model could learn from has a neighbour on it."""
    if measured.deciding_degrees.any():
        return
    cause = "no walk gets through its steps"
    if measured.early_rows is not None:
        cause += " over the edges that a training node can see at its time"
    raise LspiError(f"Meta-path {measured.path.name!r} has no neighbours: {cause}. Leave it out.")


def split_paths(measured: Sequence[MeasuredPath], settings: BuildSettings, top_t: int) -> list[PathStatistics]:
    """Tell large paths from small ones, each among those with the same two end types (Eq. 2-5).

    Args:
        measured: The paths and their degrees.
        settings: Gives the degree measure, and tau or the names of the large paths.
        top_t: How many neighbours a node keeps on a large path.

    Returns:
        The statistics of each of `measured`, in order.
    """
    sums: dict[MetaPath, float] = {}
    for one in measured:
        terms = one.deciding_degrees if settings.degree == "neighbors" else np.sqrt(one.deciding_degrees)
        sums[one.path] = float(terms.sum())
    first_names: dict[tuple[str, str, str], str] = {}
    statistics = []
    for one in measured:
        path, degrees, fingerprint, _ = one
        difference = 0.0
        if sums[path]:
            least = min(total for other, total in sums.items() if total and _ends(other) == _ends(path))
            difference = (sums[path] - least) * 100 / least
        if settings.large is not None:
            large = path.name in settings.large
        elif settings.tau is not None:
            large = difference >= settings.tau
        else:
            large = difference >= DEFAULT_TAU or one.deciding_degrees.mean() > top_t
        same_as = first_names.get((*_ends(path), fingerprint))
        if same_as is None:
            first_names[path.node_type, path.end_type, fingerprint] = path.name
        statistics.append(PathStatistics(path, degrees, difference, top_t if large else None, same_as))
    return statistics


def _ends(path: MetaPath) -> tuple[str, str]:
    return path.node_type, path.end_type
