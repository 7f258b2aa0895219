"""A link model's output."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from lspi_prep.graph import NodeSet
from lspi_prep.graph.id_types import IdType, typed
from lspi_prep.results import Table


@dataclass(frozen=True, eq=False, repr=False)
class LinkPredictions(Table):
    """New links, best first for each source.

    Attributes:
        source: Each link's source id, as text.
        rank: (links,) its place among that source's links, from 1.
        target: Its target id, as text.
        score: (links,) scores. They order the links, and are not probabilities.
        id_types: The types of the columns `source` and `target`.
    """

    source: list[str]
    rank: np.ndarray
    target: list[str]
    score: np.ndarray
    id_types: tuple[IdType, IdType] = ("text", "text")

    def columns(self) -> dict[str, Any]:
        """The columns `source`, `rank`, `target` and `score`."""
        source, target = typed(self.source, self.id_types[0]), typed(self.target, self.id_types[1])
        return {"source": source, "rank": self.rank, "target": target, "score": self.score}

    def typed_as(self, nodes: Sequence[NodeSet]) -> Self:
        """This table with the types that the ids of the first and the last of `nodes` came in."""
        return replace(self, id_types=(nodes[0].id_type, nodes[-1].id_type))

    def as_text(self) -> Self:
        """This table with its ids as text, as files have them."""
        return replace(self, id_types=("text", "text"))

    def arrays(self) -> dict[str, np.ndarray]:
        """A run saves no array of suggestions."""
        return {}
