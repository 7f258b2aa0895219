"""What is summarised along a path. An artifact keeps these plans, so that a later build gives the same columns."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Literal

import numpy as np
import scipy.sparse as sp
from msgspec.structs import replace

from ..paths.syntax import MetaPath, Step
from ..records import Record
from . import PathSummaries, StaleSummaries

type Place = Literal[
    "node", "matrix", "id", "edge", "weight", "edge by id", "time", "walks", "first edges", "label", "voters"
]
"""Where an input is: a column, the feature matrix or the ids of the end type; a column or the weights of the edges; or
a numeric column of the edges, kept apart by the id of the node that they reach. A graph with times also has the time of
the edges or of their ends; a 1 for each walk, or for each pair's first edge; and a known label, or a 1 for each."""
type Statistic = Literal["mean", "sum", "max", "min", "spread", "since_latest", "since_first", "since_mean"]


class Input(Record, frozen=True):
    """Something that a path's last hop reaches.

    Attributes:
        place: Where it is.
        column: The column's name, or "" if it is none.
        label: What the summaries' names call it. No other input of the path has it.
    """

    place: Place
    column: str
    label: str


WALKS = Input("walks", "", "count")
FIRST_EDGES = Input("first edges", "", "distinct")
VOTERS = Input("voters", "", "voters")


class Window(Record, frozen=True):
    """The recent part of a history.

    Attributes:
        label: What the summaries' names call it.
        hops: The numbers of the hops on which a walk takes only recent edges.
        span: If positive, those are the edges less than so long before the target node's time.
        latest: If positive, they are so many of each node's latest edges, and any others of the same time as those.
    """

    label: str
    hops: tuple[int, ...]
    span: float = 0.0
    latest: int = 0


class Pause(Record, frozen=True):
    """How long before a training node's time the last event of anyone was.

    Attributes:
        votes: Whether the events are labels that become known.
        hop: The number of the hop that has the events.
        usual: The median pause.
        longest: A node with a longer pause than this is stale.
    """

    votes: bool
    hop: int
    usual: float
    longest: float


class NumberPlan(Record, frozen=True):
    """Statistics of one number for each row of an input.

    Attributes:
        input: The input.
        statistics: The statistics.
        window: The recent walks over which they run, or None for all.
        equals: If given, the number is 1 where the cell is this value or category, and else 0. "" is an empty cell.
        position: If given, the number is this position of a vector.
    """

    input: Input
    statistics: tuple[Statistic, ...]
    window: Window | None = None
    equals: str | float | None = None
    position: int | None = None

    @property
    def is_vote(self) -> bool:
        """Whether the walks end on known labels."""
        return self.input.place in ("label", "voters")

    @property
    def column(self) -> NumberPlan:
        """The number alone, which is the same for any statistics and window."""
        return replace(self, statistics=(), window=None)

    def names(self) -> list[str]:
        """The name of each statistic, without the path."""
        label = self.input.label
        if self.input in (WALKS, VOTERS):
            return [f"{label}({self.window.label})" if self.window else label]
        functions: Sequence[str] = self.statistics
        if self.input.place == "label":
            functions = ["vote"]
        elif self.equals == "":
            functions = ["missing"]
        elif self.equals is not None:
            value = self.equals if isinstance(self.equals, str) else f"{self.equals:.15g}"
            functions, label = ["share"], f"{label}={value}"
        if self.window:
            label += f", {self.window.label}"
        return [f"{function}({label})" for function in functions]


class VectorPlan(Record, frozen=True):
    """The means of the first `width` positions of an `input` that is a vector or a dense matrix."""

    input: Input
    width: int

    def names(self) -> list[str]:
        """The name of each mean, without the path."""
        return [f"mean({_position(self.input, str(number))})" for number in range(self.width)]


class MixPlan(Record, frozen=True):
    """The means of some sparse features.

    Attributes:
        input: The categories, tags, words, ids or sparse matrix.
        features: The kept categories, tags, words, ids or positions, commonest first.
        words: Whether they are the words of a text.
    """

    input: Input
    features: tuple[str, ...]
    words: bool = False

    def names(self) -> list[str]:
        """The name of each mean, without the path."""
        if self.input.place == "matrix":
            return [f"mean({_position(self.input, feature)})" for feature in self.features]
        if self.input.place == "edge by id":
            return [f"score({self.input.label}={feature})" for feature in self.features]
        if self.words:
            return [f"mean({self.input.label}:{feature})" for feature in self.features]
        return [f"share({self.input.label}={feature})" for feature in self.features]


class PathPlan(Record, frozen=True):
    """The summaries along one path, in the order of their columns.

    Attributes:
        name: The path's name.
        steps: Its hops.
        counts: `count` for the number of walks, and `distinct` for that of different neighbours on one hop.
        numbers: The statistics of numbers, booleans and times. With times, also recent ones, and votes.
        vectors: The means of vectors and dense matrices.
        mixes: The means of sparse features.
        pauses: The pauses in its events, where target nodes have times.
    """

    name: str
    steps: tuple[Step, ...]
    counts: tuple[Literal["count", "distinct"], ...]
    numbers: tuple[NumberPlan, ...]
    vectors: tuple[VectorPlan, ...]
    mixes: tuple[MixPlan, ...]
    pauses: tuple[Pause, ...] = ()

    @property
    def path(self) -> MetaPath:
        """The path."""
        return MetaPath(self.name, self.steps)

    @property
    def width(self) -> int:
        """The number of dense columns."""
        statistics = sum(len(number.statistics) for number in self.numbers)
        return len(self.counts) + statistics + sum(vector.width for vector in self.vectors)

    @property
    def mix_width(self) -> int:
        """The number of sparse columns."""
        return sum(len(mix.features) for mix in self.mixes)

    def names(self) -> list[str]:
        """The name of each dense column."""
        names: list[str] = list(self.counts)
        for number in self.numbers:
            names += number.names()
        for vector in self.vectors:
            names += vector.names()
        return [f"{self.name}: {name}" for name in names]

    def number_positions(self) -> list[tuple[NumberPlan, int]]:
        """Every dense column as a statistic of a number, counts and vectors too, with each number's first position."""
        numbers = [NumberPlan(WALKS if count == "count" else FIRST_EDGES, ("sum",)) for count in self.counts]
        numbers += self.numbers
        for vector in self.vectors:
            numbers += [NumberPlan(vector.input, ("mean",), position=position) for position in range(vector.width)]
        return list(zip(numbers, accumulate((len(number.statistics) for number in numbers), initial=0), strict=False))

    def mix_names(self) -> list[str]:
        """The name of each sparse column."""
        return [f"{self.name}: {name}" for mix in self.mixes for name in mix.names()]

    def inputs(self) -> list[Input]:
        """Everything that is read."""
        parts: list[NumberPlan | VectorPlan | MixPlan] = [*self.numbers, *self.vectors, *self.mixes]
        return [part.input for part in parts]

    def columns(self) -> tuple[str, ...]:
        """The names of the end type's columns that are read."""
        return tuple(dict.fromkeys(found.column for found in self.inputs() if found.place == "node"))

    def named(
        self, values: np.ndarray, mixes: Sequence[sp.csr_array], stale: StaleSummaries | None = None
    ) -> PathSummaries:
        """The (nodes, `width`) `values` and the columns of all the `mixes` as the summaries of this plan."""
        if len(mixes) == 1:
            mix = mixes[0]
        elif mixes:
            mix = sp.hstack(mixes, format="csr")
        else:
            mix = sp.csr_array((len(values), 0), dtype=np.float32)
        return PathSummaries(self.path, self.names(), values, self.mix_names(), mix, self.columns(), stale)


def _position(vector: Input, number: str) -> str:
    return f"{vector.label}[{number}]"
