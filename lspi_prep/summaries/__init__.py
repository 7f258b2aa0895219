"""Path summaries: counts, statistics and mixes of what lies at the end of each target node's walks.

`planning` decides what is summarised, `computing` computes it, and `votes` adds the labels. With times,
`recency` and `as_of` do the first two, votes included. Reading summaries, and `votes`, load no Numba.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..paths.syntax import MetaPath


class StaleSummaries(NamedTuple):
    """Other summaries of the nodes whose times lie long after the last event of anyone, as when an export ends early.

    Attributes:
        rows: (stale nodes,) ascending int32 rows.
        values: (stale nodes, width) float32, with recency counted from shortly after that event.
    """

    rows: np.ndarray
    values: np.ndarray


class PathSummaries(NamedTuple):
    """The summaries of every target node along one path.

    Attributes:
        path: The path.
        names: The name of each column of `values`, such as `user-post: count` or `user-post: mean(Score)`.
        values: (target nodes, len(names)) float32. Where no walk reaches a value, it is NaN, or 0 for counts and sums.
        mix_names: The name of each column of `mix`, such as `user-movie-genre: share(genre=Drama)`.
        mix: (target nodes, len(mix_names)) float32 means of sparse features.
        columns: The names of the end type's columns that were read.
        stale: What a model reads in place of some rows of `values`, if anything.
    """

    path: MetaPath
    names: list[str]
    values: np.ndarray
    mix_names: list[str]
    mix: sp.csr_array
    columns: tuple[str, ...]
    stale: StaleSummaries | None = None
