"""Evidence for a link, and the wording that its phrases share. "You" is the link's source, and "it" its target."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..reports.wording import listed
from .records import ColumnEvidence, NeighborEvidence, NodeName

MOST_NEIGHBORS = 5
"""The most nodes of one kind that a part lists."""
MOST_NAMED = 3
"""The most of them that a phrase names."""


@dataclass(frozen=True)
class LinkEvidence:
    """The `because`, `columns` and `neighbors` of a `Part`. Adding two joins them."""

    because: tuple[str, ...] = ()
    columns: tuple[ColumnEvidence, ...] = ()
    neighbors: tuple[NeighborEvidence, ...] = ()

    def __add__(self, other: LinkEvidence) -> LinkEvidence:
        return LinkEvidence(
            self.because + other.because, self.columns + other.columns, self.neighbors + other.neighbors
        )


def heaviest(rows: np.ndarray, weights: np.ndarray) -> list[tuple[int, float]]:
    """The few `rows` with the largest positive `weights`, each with its weight, the largest first."""
    places = np.argsort(-weights, kind="stable")[:MOST_NEIGHBORS]
    return [(int(rows[place]), float(weights[place])) for place in places if weights[place] > 0]


def named(nodes: Sequence[NeighborEvidence | NodeName]) -> str:
    """The first few of `nodes`, as in "movie 50, movie 7 and movie 181". A feature is named without its type."""
    first = nodes[:MOST_NAMED]
    return listed([node.id if node.type.endswith(" features)") else f"{node.type} {node.id}" for node in first])


def who_have(nodes: Sequence[NeighborEvidence]) -> str:
    """The words "who has" or "who have", as the number of `nodes` needs."""
    return "who has" if len(nodes) == 1 else "who have"
