"""Meta-paths: how they are written, and the relations that they walk."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from .. import limits
from ..errors import LspiError, naming, unknown
from ..graph import Graph, RelationKey, spell_relation

_MAX_TYPES_READ = limits.HOPS + 2
"""One type more than the longest path has, which is enough to refuse a longer one."""


class Step(NamedTuple):
    """One hop, from type `start` to type `end`, over the named `relation`, walked forwards or `backwards`."""

    start: str
    relation: str
    end: str
    backwards: bool = False

    @property
    def key(self) -> RelationKey:
        """The relation's source type, name and target type, as it is stored."""
        return (self.end, self.relation, self.start) if self.backwards else (self.start, self.relation, self.end)

    def reversed(self) -> Step:
        """The same hop, walked the other way."""
        return Step(self.end, self.relation, self.start, not self.backwards)

    def matrix(self, graph: Graph, rows: np.ndarray | None = None) -> sp.csr_array:
        """The (start nodes, end nodes) weights of this hop in `graph`, or only their `rows`, which is faster."""
        relation = graph.relation(self.key)
        if rows is None:
            return relation.transposed if self.backwards else relation.matrix
        return relation.matrix[:, rows].T.tocsr() if self.backwards else relation.matrix[rows]


@dataclass(frozen=True)
class MetaPath:
    """A walk over the schema. It is closed if it ends on the type where it starts, and open otherwise.

    Attributes:
        name: The path as the user wrote it.
        steps: Its hops, in order.
    """

    name: str
    steps: tuple[Step, ...]

    @property
    def node_type(self) -> str:
        """The type on which the path starts."""
        return self.steps[0].start

    @property
    def end_type(self) -> str:
        """The type on which the path ends."""
        return self.steps[-1].end

    @property
    def is_closed(self) -> bool:
        """Whether the path returns to the type on which it starts."""
        return self.node_type == self.end_type


def steps_from(graph: Graph, start: str) -> list[Step]:
    """Every hop that leaves type `start`. A symmetric relation gives one, since both directions are the same."""
    forwards = [Step(*r.key) for r in graph.relations if r.source == start]
    backwards = [Step(*r.key).reversed() for r in graph.relations if r.target == start and not r.symmetric]
    return forwards + backwards


def parse_metapath(graph: Graph, text: str) -> MetaPath:
    """Read a meta-path against a graph's schema.

    Args:
        graph: The graph.
        text: Initials (`PAP`), type names (`paper-author-paper`), or names with relations (`paper-[~cites]-paper`),
            where `~` walks a relation backwards.

    Returns:
        The path, with `text` as its name.

    Raises:
        LspiError: A type or relation is unknown or ambiguous, or the path is too long.
    """
    with naming(f"Meta-path {text[:200]!r}"):
        types, names = _tokens(graph, text.strip())
        if len(types) < 2:
            raise LspiError("it needs at least one step, as in paper-author-paper.")
        limits.check_limit("its number of hops", len(types) - 1, limits.HOPS)
        steps = tuple(_step(graph, start, name, end) for start, name, end in zip(types, names, types[1:], strict=False))
    return MetaPath(text, steps)


def spell(graph: Graph, steps: Sequence[Step]) -> str:
    """Write `steps` with type names, and with a relation's name only where `graph` would leave a doubt."""
    words = [steps[0].start]
    for step in steps:
        if _steps_between(graph, step.start, step.end) != [step]:
            words.append(f"[~{step.relation}]" if step.backwards else f"[{step.relation}]")
        words.append(step.end)
    return "-".join(words)


def _tokens(graph: Graph, text: str) -> tuple[list[str], list[str | None]]:
    """The node types along the path, and the relation name (or None) after each."""
    if "-" not in text and text not in graph.nodes:
        return [_type_named(graph, letter) for letter in text[:_MAX_TYPES_READ]], [None] * len(text)
    known = "|".join(map(re.escape, sorted(graph.nodes, key=len, reverse=True)))
    # A type, where a known name may itself hold a dash; then perhaps -[relation]; then a dash or the end.
    word = re.compile(rf"\s*({known}|[^-]*?)\s*(?:-\s*\[(.*?)\]\s*)?(?:-|$)")
    found = [match for match in word.finditer(text) if match[0]]
    types = [m[1] if m[1] in graph.nodes else _type_named(graph, m[1]) for m in found[:_MAX_TYPES_READ]]
    return types, [match[2] for match in found]


def _type_named(graph: Graph, word: str) -> str:
    """The type that `word` means: by its initial, by its name in another case, or by its number."""
    fitting = [name for name in graph.nodes if word.casefold() in (name[:1].casefold(), name.casefold())]
    if not fitting and word.isdecimal():  # a numbered type that its source has also named
        number = int(word[:9])  # more digits than that fit no type
        if number < len(graph.nodes):
            return list(graph.nodes)[number]
    if len(fitting) > 1:
        raise LspiError(f"{word!r} could be {' or '.join(fitting)}. Write the types in full, joined by '-'.")
    if not fitting:
        raise unknown("node type", word, graph.nodes)
    return fitting[0]


def _steps_between(graph: Graph, start: str, end: str) -> list[Step]:
    """The relations stored in this direction, else those stored the other way."""
    joining = [step for step in steps_from(graph, start) if step.end == end]
    return [step for step in joining if not step.backwards] or joining


def _steps_over(graph: Graph, start: str, name: str, end: str) -> list[Step]:
    """The step over the relation `name`, if any: forwards where it is stored so and has no `~`, else backwards."""
    stored = {relation.key for relation in graph.relations}
    forwards = Step(start, name, end)
    if not name.startswith("~") and forwards.key in stored:
        return [forwards]
    backwards = Step(start, name.removeprefix("~"), end, backwards=True)
    return [backwards] if backwards.key in stored else []


def _step(graph: Graph, start: str, name: str | None, end: str) -> Step:
    if name is None:
        options = _steps_between(graph, start, end)
        written = f"{start}-{end}"
    else:
        options = _steps_over(graph, start, name, end)
        written = spell_relation((start, name, end))
    if not options:
        raise LspiError(f"no relation fits the step {written}. {_list_relations(graph)}")
    if len(options) > 1:
        choices = " or ".join(spell_relation((start, step.relation, end)) for step in options)
        raise LspiError(f"the step {written} is ambiguous. Write {choices}.")
    return options[0]


def _list_relations(graph: Graph) -> str:
    return f"The relations are: {', '.join(spell_relation(r.key) for r in graph.relations) or 'none'}."
