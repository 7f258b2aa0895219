"""What an explanation holds. `lspi-predict --explain --format json` prints these records."""

import math
from typing import Literal, NamedTuple

from lspi_prep.records import Record

type Scale = Literal["log-odds", "value", "score"]

_LEAST_SHOWN = 0.05
"""As text, the parts up to this share of the largest are joined into one line."""


class ColumnEvidence(Record, frozen=True):
    """A column or a summary that moved a prediction.

    Attributes:
        name: Its name, such as `age` or `mean(amount, latest 5)`.
        value: What the node has there, or None if it is empty.
        usual: What a typical training node has, or None if there is no such value.
        effect: About how much of the path's contribution is its own.
    """

    name: str
    value: float | str | None
    usual: float | str | None
    effect: float


class NodeName(Record, frozen=True):
    """The `type` and the `id` of a node."""

    type: str
    id: str


class NeighborEvidence(Record, frozen=True):
    """A node that weighed on a prediction. For a link, it is one that the source has, or is like.

    Attributes:
        type: Its type.
        id: Its id.
        weight: Its share of what the path gathers.
        label: Its label or value, if the model may know it.
        through: The nodes between, on the likeliest walk to it.
    """

    type: str
    id: str
    weight: float
    label: float | str | None = None
    through: tuple[NodeName, ...] = ()


class Part(Record, frozen=True):
    """One path's share of an output.

    Attributes:
        path: The path's name.
        contribution: What it adds to the base.
        because: The evidence as short phrases for a person, strongest first.
        columns: The columns that moved it most.
        neighbors: The nodes that weighed most.
        through: On a path of several hops, the first node on the way to most of what the neighbours add.
    """

    path: str
    contribution: float
    because: tuple[str, ...] = ()
    columns: tuple[ColumnEvidence, ...] = ()
    neighbors: tuple[NeighborEvidence, ...] = ()
    through: NodeName | None = None


class Term(NamedTuple):
    """A line of an explanation's sum: its `number`, that rounded as `text`, its `label`, and any evidence `because`."""

    number: float
    text: str
    label: str
    because: tuple[str, ...] = ()


class Explanation(Record, frozen=True, kw_only=True):
    """One prediction, taken apart. `base` plus the contributions of `parts` is `output`.

    Attributes:
        scale: What `output` is: the log-odds of a class, a predicted value, or a link's score.
        base: The output for a typical node or link.
        output: The model's output.
        parts: Each path's part, the largest contribution in either direction first.
    """

    scale: Scale
    base: float
    output: float
    parts: tuple[Part, ...]

    def subject(self) -> dict[str, object]:
        """What is explained, as the first cells of a table's row."""
        raise NotImplementedError

    def headline(self) -> str:
        """The prediction, as a line for a person."""
        raise NotImplementedError

    def terms(self) -> list[Term]:
        """The sum as a person reads it: the base, the large parts, the small ones together, and the output."""
        largest = max((abs(part.contribution) for part in self.parts), default=0.0)
        shown = [part for part in self.parts if abs(part.contribution) > _LEAST_SHOWN * largest]
        digits = max(2 - math.floor(math.log10(largest)), 0) if largest else 2
        terms = [Term(self.base, f"{self.base:.{digits}f}", f"the usual {self.scale}")]
        terms += [
            Term(part.contribution, f"{part.contribution:+.{digits}f}", part.path, part.because) for part in shown
        ]
        others = self.parts[len(shown) :]
        if others:
            label = others[0].path if len(others) == 1 else f"{len(others)} other paths"
            rest = sum(part.contribution for part in others)
            terms.append(Term(rest, f"{rest:+.{digits}f}", label))
        return [*terms, Term(self.output, f"{self.output:.{digits}f}", f"its {self.scale}")]

    def __str__(self) -> str:
        """The headline, and then the sum that leads from the base to the output, with the evidence under each part."""
        terms = self.terms()
        lines, width = [self.headline()], max(len(term.text) for term in terms)
        for _, number, label, because in terms:
            lines.append(f"  {number:>{width}}  {label}")
            lines += [f"  {'':>{width}}    {phrase}" for phrase in because]
        return "\n".join(line.replace("\n", "\\n") for line in lines)


class NodeExplanation(Explanation, frozen=True, kw_only=True):
    """The explanation of a class or a value.

    Attributes:
        id: The node's id.
        prediction: Its predicted class or value.
        explained_class: The class whose log-odds `output` is, or None for a value.
        probability: That class's probability.
    """

    id: str
    prediction: float | str
    explained_class: str | None = None
    probability: float | None = None

    def subject(self) -> dict[str, object]:
        """The node's id and prediction."""
        return {"id": self.id, "prediction": self.prediction}

    def headline(self) -> str:
        """The id and the prediction, with the probability of a class."""
        if self.probability is None:
            return f"{self.id}: {self.prediction:.6g}"
        probability = "above 0.999" if self.probability > 0.999 else f"{self.probability:.3g}"
        if self.explained_class == self.prediction:
            return f"{self.id}: {self.prediction}, with probability {probability}"
        return f"{self.id}: {self.prediction or 'no class'}; {self.explained_class} has probability {probability}"


class LinkExplanation(Explanation, frozen=True, kw_only=True):
    """The explanation of a link from `source` to `target`, which has this `rank` among the source's links."""

    source: str
    target: str
    rank: int

    def subject(self) -> dict[str, object]:
        """The link's ends and rank."""
        return {"source": self.source, "target": self.target, "rank": self.rank}

    def headline(self) -> str:
        """The link's ends, rank and score."""
        return f"{self.source} to {self.target}: rank {self.rank}, score {self.output:.4g}"
