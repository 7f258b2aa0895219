"""Link prediction: edges of one relation are held out of the graph, to be predicted from the rest."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from ..errors import LspiError
from ..graph import Graph, Relation, RelationKey, StoredArrays, Task, spell_relation
from ..graph.checks import check_relations
from ..graph.task import PygAttributes
from ..records import Record
from . import held_edges
from .held_edges import among, edge_codes, edges_of, only, put_back
from .leaks import check_links
from .link_parts import checked_edges, complete_parts, gives_away, pair_codes
from .link_splits import split_pairs, unweighted, with_edges

# A relation is many-to-one if most nodes have one edge and hardly any has many. Sparse interactions have as many
# nodes with one edge, but also active ones to learn from. A handful of edges says nothing either way.
_LEAST_SHARE_WITH_ONE_EDGE = 0.85
_MOST_SHARE_PAST_SECOND_EDGE = 0.02
_LEAST_NODES_TO_JUDGE = 10


class LinksHeader(Record, frozen=True):
    """What an artifact's metadata says of a link task: the fields of `Links`, with the keys of `removed`.

    `with_rows` has the keys of those among them that have columns or times. `test_from` is that of a
    `DatedLinks`, and None for any other task.
    """

    relation: RelationKey
    removed: tuple[RelationKey, ...] = ()
    dropped: int = 0
    drawn: bool = False
    with_rows: tuple[RelationKey, ...] = ()
    repeats: bool = False
    test_from: int | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Links(Task):
    """A link-prediction task. The graph's relation keeps only the training edges.

    Attributes:
        relation: The key of the relation to predict.
        val: (2, edges) source and target rows of the validation edges.
        test: (2, edges) source and target rows of the test edges.
        removed: The edges, with their weights and rows, that each relation lacks because of the split.
        dropped: How many given validation and test edges are not scored, because their pair is a training edge.
        drawn: Whether `hold_out` may draw the split anew, because no part of it was given.
        repeats: Whether a target that the source has had before is predicted too. Only `DatedLinks` allows it.
    """

    name = "links"
    Header = LinksHeader
    needs_paths_on_every_type = True
    uses_summaries = False
    uses_candidates = True

    relation: RelationKey
    val: np.ndarray
    test: np.ndarray
    removed: tuple[Relation, ...] = ()
    dropped: int = 0
    drawn: bool = False
    repeats: bool = False

    def __repr__(self) -> str:
        held_out = f"{self.val.shape[1]:,} validation, {self.test.shape[1]:,} test edges"
        return f"{type(self).__name__}({spell_relation(self.relation)}; {held_out})"

    @staticmethod
    def split(
        graph: Graph,
        predicted: Relation,
        val: np.ndarray | None,
        test: np.ndarray | None,
        seed: int = 0,
        held: Relation | None = None,
        dropped: int = 0,
    ) -> Graph:
        """`graph` with this task. The (2, m) parts that are None are drawn by `seed`, and both are taken out.

        `held` has the given edges with their weights, which are 1 by default. `dropped` is passed on to the task.
        """
        drawn, held = val is None and test is None, held or unweighted(predicted, [val, test])
        val, test = complete_parts(graph, predicted, val, test, seed)
        relations, removed = split_pairs(graph, predicted, np.hstack([val, test]), held)
        task = Links(predicted.key, val, test, removed, dropped, drawn)
        graph = replace(graph, relations=relations, target=predicted.source, task=task)
        graph.task.check_leaks(graph)
        return graph

    @classmethod
    def without_split(cls, relation: RelationKey) -> Self:
        """The task of predicting `relation` with no edge held out."""
        return cls(relation, np.empty((2, 0), np.int32), np.empty((2, 0), np.int32))

    def fitted_to(self, graph: Graph) -> Self:
        """The task with int32 edges, once its relation is in `graph` and the ends of all its edges exist."""
        predicted = graph.relation(self.relation)
        if graph.target != predicted.source:
            raise LspiError(
                f"The target of a graph that predicts {spell_relation(predicted.key)} is {predicted.source}."
            )
        check_relations(self.removed, graph.nodes)
        val, test = (checked_edges(part, predicted) for part in (self.val, self.test))
        return replace(self, relation=predicted.key, val=val, test=test)

    def check_leaks(
        self,
        graph: Graph,
        columns: Mapping[str, Collection[str]] | None = None,
        relations: Collection[RelationKey] | None = None,
    ) -> None:
        """Refuse a column or a relation that holds the held-out edges."""
        check_links(graph, graph.relation(self.relation), np.hstack([self.val, self.test]), columns, relations)

    def embedded_types(self, graph: Graph) -> tuple[str, ...]:
        """The source type, and the target type if it is another."""
        source, _, target = self.relation
        return (source,) if source == target else (source, target)

    def needs_relation(self, key: RelationKey) -> bool:
        """Whether `key` is the relation to predict."""
        return key == self.relation

    def describe(self, graph: Graph) -> list[str]:
        """The numbers of held-out edges, and of those that were dropped."""
        val, test = self.val.shape[1], self.test.shape[1]
        lines = [f"  held out {val:,} validation and {test:,} test edges of {spell_relation(self.relation)}"]
        if self.dropped:
            lines.append(f"  dropped  {self.dropped:,} held-out edges whose pair is also a training edge")
        return lines

    def check_learnable(self, graph: Graph) -> None:
        """Refuse a relation that gives the nodes at one end about one edge each.

        Holding that edge out leaves its node without any, unlike every node that training sees.
        """
        relation = graph.relation(self.relation)
        held = np.hstack([self.val, self.test])
        if relation.symmetric:
            held = np.hstack([held, held[::-1]])
        source, _, target = self.relation
        degrees = (
            np.diff(relation.matrix.indptr),
            np.bincount(relation.matrix.indices, minlength=relation.matrix.shape[1]),
        )
        for end, (one, other) in enumerate(((source, target), (target, source))):
            known = degrees[end] + np.bincount(held[end], minlength=len(degrees[end]))
            if _about_one_each(known):
                raise LspiError(
                    f"{spell_relation(self.relation)} cannot be predicted as links: {(known == 1).sum():,} of its "
                    f"{np.count_nonzero(known):,} {one} nodes have only one {other}, so holding that edge out leaves "
                    f"nothing to predict it from. To predict the {other} of each {one}, use it as the label: set "
                    f'target = "{one}", name its column as label in [nodes.{one}], and leave the relation out.'
                )

    def moments(self, graph: Graph) -> tuple[float, float]:
        """The times at which the validation and the test edges are predicted. Without times, all is known by then."""
        return np.inf, np.inf

    def whole_graph(self, graph: Graph) -> Graph:
        """`graph` with every known edge, and a link task that holds none out. If it holds none out, `graph` itself."""
        if not (self.removed or self.val.size or self.test.size):
            return graph
        if self.removed:
            removed = {taken.key: taken for taken in self.removed}
            relations = tuple(put_back(r, removed[r.key]) if r.key in removed else r for r in graph.relations)
        else:  # version 1 stored only the ends of the held-out edges
            predicted = graph.relation(self.relation)
            relations = with_edges(graph, predicted, unweighted(predicted, [self.val, self.test]))
        return replace(graph, relations=relations, task=replace(self.without_split(self.relation), drawn=True))

    def relations_that_lose_pairs(self, graph: Graph) -> set[RelationKey]:
        """The keys of the relation to predict and of those that would give its hidden edges away."""
        predicted = graph.relation(self.relation)
        keys = {relation.key for relation in graph.relations if gives_away(graph, relation, predicted)}
        return keys | {predicted.key} | {taken.key for taken in self.removed}

    def without_edges(self, graph: Graph, edges: np.ndarray) -> Graph:
        """`graph` without the (2, m) `edges` of the relation to predict, and without their mirrors in any relation.

        Its task holds nothing out, and a relation that loses nothing is the same object as before.
        """
        losing = self.relations_that_lose_pairs(graph)
        hidden = np.sort(pair_codes(graph.relation(self.relation), edges))
        relations = []
        for relation in graph.relations:
            if relation.key in losing:
                is_hidden = self._among_pairs(graph, relation, hidden)
                if is_hidden.any():
                    relation = only(relation, ~is_hidden)
            relations.append(relation)
        return replace(graph, relations=tuple(relations), task=self.without_split(self.relation))

    def with_validation_edges(self, graph: Graph) -> Graph:
        """`graph` with the validation edges and their mirrors put back. The test edges stay out."""
        pairs = np.sort(pair_codes(graph.relation(self.relation), self.val))
        removed = tuple(only(taken, self._among_pairs(graph, taken, pairs)) for taken in self.removed)
        return replace(self, test=self.test[:, :0], removed=removed).whole_graph(graph)

    def _among_pairs(self, graph: Graph, relation: Relation, pairs: np.ndarray) -> np.ndarray:
        """A mask of the edges of `relation`, which may run back, whose pair is among the sorted `pairs`."""
        edges = edges_of(relation)
        edges = edges if relation.key == self.relation else edges[::-1]
        return among(pair_codes(graph.relation(self.relation), edges), pairs)

    def pyg_attributes(self, graph: Graph) -> PygAttributes:
        """The training edges as `edge_index`, and each held-out part as PyG's `*_edge_label_index` and labels."""
        relation = graph.relation(self.relation)
        attributes = {"edge_index": edges_of(relation).astype(np.int64)}
        attributes["edge_weight"] = relation.matrix.data.astype(np.float32)
        for part, edges in (("val", self.val), ("test", self.test)):
            attributes[f"{part}_edge_label_index"] = edges.astype(np.int64)
            attributes[f"{part}_edge_label"] = np.ones(edges.shape[1], np.float32)
        return {self.relation: attributes}

    def split_as(self, graph: Graph, earlier: Graph) -> Graph:
        """`graph`, where each edge that `earlier` has is in its old part, unless the source gives the split."""
        return self._with_old_parts(graph, earlier) if self.drawn else graph

    def merged(self, graph: Graph, earlier: Graph, added: Graph, rows: Mapping[str, np.ndarray], seed: int) -> Graph:
        """`graph` without the old held-out edges, and without the new ones that `added` gives or the seed draws."""
        self._check_same_relation(added)
        new, predicted = added.links, graph.relation(self.relation)
        if new is None or new.drawn:
            graph = self.split(graph, predicted, None, None, seed)
        else:
            sources, targets = rows[self.relation[0]], rows[self.relation[2]]
            val, test = (np.array([sources[part[0]], targets[part[1]]]) for part in (new.val, new.test))
            graph = self.split(graph, predicted, checked_edges(val, predicted), checked_edges(test, predicted))
        return cast(Links, graph.task)._with_old_parts(graph, earlier)

    def _check_same_relation(self, added: Graph) -> None:
        new = added.links
        if new is not None and new.relation != self.relation:
            raise LspiError(f"it predicts {spell_relation(self.relation)}, not {spell_relation(new.relation)}.")

    def _with_old_parts(self, graph: Graph, earlier: Graph) -> Graph:
        """`graph`, whose task this is, with every pair that `earlier` has in the part that it has there."""
        old = earlier.links
        if old is None or old.relation != self.relation:
            return graph
        whole = self.whole_graph(graph)
        predicted = whole.relation(self.relation)
        sources, targets = (graph.nodes[end].rows_of(earlier.nodes[end].node_ids()) for end in self.relation[::2])

        def renumbered(edges: np.ndarray) -> np.ndarray:
            edges = np.array([sources[edges[0]], targets[edges[1]]])
            return edges[:, (edges >= 0).all(axis=0)]

        old_edges = renumbered(edges_of(old.whole_graph(earlier).relation(self.relation)))
        old_pairs, present = np.sort(pair_codes(predicted, old_edges)), edge_codes(edges_of(predicted))
        parts = []
        for own, before in ((self.val, renumbered(old.val)), (self.test, renumbered(old.test))):
            is_new = ~among(pair_codes(predicted, own), old_pairs)
            parts.append(np.hstack([before[:, among(edge_codes(before), present)], own[:, is_new]]))
        graph = self.split(whole, predicted, checked_edges(parts[0], predicted), checked_edges(parts[1], predicted))
        return replace(graph, task=replace(cast(Links, graph.task), drawn=self.drawn and old.drawn))

    def restricted_to(self, graph: Graph, kept: Mapping[str, np.ndarray]) -> Self:
        """The task with the held-out edges whose ends are both among the `kept` rows."""
        sources, targets = kept[self.relation[0]], kept[self.relation[2]]

        def renumbered(edges: np.ndarray) -> np.ndarray:
            edges = edges[:, np.isin(edges[0], sources) & np.isin(edges[1], targets)]
            return np.array([np.searchsorted(sources, edges[0]), np.searchsorted(targets, edges[1])], np.int32)

        removed = tuple(taken.between(kept[taken.source], kept[taken.target]) for taken in self.removed)
        return replace(self, val=renumbered(self.val), test=renumbered(self.test), removed=removed)

    def stored(self) -> tuple[Record, dict[str, np.ndarray]]:
        """The header, the arrays `val` and `test`, and a group for each of `removed`."""
        arrays = {"val": self.val.astype(np.int32), "test": self.test.astype(np.int32)}
        for number, taken in enumerate(self.removed):
            arrays |= held_edges.to_arrays(taken, f"removed/{number}")
        return self._header(None), arrays

    def _header(self, test_from: int | None) -> LinksHeader:
        keys = tuple(taken.key for taken in self.removed)
        with_rows = tuple(taken.key for taken in self.removed if taken.rows is not None)
        return LinksHeader(self.relation, keys, self.dropped, self.drawn, with_rows, self.repeats, test_from)

    @classmethod
    def from_stored(cls, header: LinksHeader, arrays: StoredArrays, counts: Mapping[str, int], target: str) -> Links:
        """Read the held-out edges back, and check that their ends exist."""

        def shape_of(key: RelationKey) -> tuple[int, int]:
            return counts[key[0]], counts[key[2]]

        val, test = (held_edges.read_edges(arrays, part, shape_of(header.relation)) for part in ("val", "test"))
        removed = tuple(
            held_edges.from_arrays(arrays, f"removed/{number}", key, shape_of(key), key in header.with_rows)
            for number, key in enumerate(header.removed)
        )
        return Links(header.relation, val, test, removed, header.dropped, header.drawn)


def _about_one_each(degrees: np.ndarray) -> bool:
    degrees = degrees[degrees > 0]
    if len(degrees) < _LEAST_NODES_TO_JUDGE:
        return False
    past_second = np.maximum(degrees - 2, 0).sum() / degrees.sum()
    return bool((degrees == 1).mean() >= _LEAST_SHARE_WITH_ONE_EDGE and past_second <= _MOST_SHARE_PAST_SECOND_EDGE)
