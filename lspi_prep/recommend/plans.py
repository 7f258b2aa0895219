"""The recorded choice of a link task's scores. A later build with the same plan computes the same scores."""

from typing import Literal

from ..paths.syntax import Step
from ..records import Record
from . import SERVING, TEST, VALIDATION, Score

type Kind = Literal[
    "ridge",
    "weighted ridge",
    "rp3beta",
    "item cosine",
    "user cosine",
    "svd",
    "als",
    "transit",
    "walks",
    "popularity",
    "successors",
    "predecessors",
    "contemporaries",
    "newness",
    "repeats",
]


class ScorePlan(Record, frozen=True):
    """How one score is computed.

    Attributes:
        kind: The method.
        path: The meta-path that the score is credited to.
        nominated: How many of each source's best targets under this score become candidates.
        steps: The hops of a `transit` or `walks` score.
        top: How many entries a row keeps where a product is cut, or the rank of `svd` or `als`. None cuts nothing.
        memory: A source's edge counts `exp(-steps back / memory)`. None counts all alike.
        span: An edge counts less with its age, on this scale of time. None counts all alike.
        period: `span`, as it is written in the score's name.
    """

    kind: Kind
    path: str
    nominated: int = 0
    steps: tuple[Step, ...] = ()
    top: int | None = None
    memory: float | None = None
    span: float | None = None
    period: str = ""

    @property
    def score(self) -> Score:
        """The score's name and path."""
        name = f"{self.kind} {self.path}" if self.steps else self.kind
        if self.memory is not None:
            name += f" (latest {self.memory:g})"
        if self.span is not None:
            name += f" ({self.period})"
        return Score(name, self.path)

    @property
    def is_fitted(self) -> bool:
        """Whether the score needs weights or factors that are computed from the whole graph."""
        return self.kind == "contemporaries" or (self.top is not None and len(self.steps) != 1)


class LinkPlan(Record, frozen=True):
    """All that decides a link task's candidates and scores, but for the graph.

    Attributes:
        scores: The scores, in the order of their columns.
        penalty: The ridge's penalty.
        neighbors: On how many other targets the ridge regresses each target.
        least_candidates: A source's list is filled up to this length with popular targets.
        folds: The number of fit stages.
        own_folds: With times, how many of those hold out each source's own latest edges. The others cut at one time.
        dated: Whether the scores need times.
        repeats: Whether a source's earlier targets are among its candidates.
    """

    scores: tuple[ScorePlan, ...]
    penalty: float
    neighbors: int
    least_candidates: int
    folds: int
    own_folds: int = 0
    dated: bool = False
    repeats: bool = False

    @property
    def fitted_numbers(self) -> list[int | None]:
        """For each score, the number of the first one that has the same fitted weights, or None if it has none."""
        keys = [(score.kind.removeprefix("weighted "), score.steps, score.top) for score in self.scores]
        return [keys.index(key) if score.is_fitted else None for key, score in zip(keys, self.scores, strict=True)]

    @property
    def stage_names(self) -> list[str]:
        """The names of the stages, in order."""
        return [*(f"fit-{fold}" for fold in range(self.folds)), VALIDATION, TEST, SERVING]
