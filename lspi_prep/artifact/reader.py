"""An open artifact: its paths, their kept neighbours, and its graph. Each array is checked as it is read."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from ..arguments import checked_arguments
from ..errors import LspiError, listed, naming, unknown
from ..files import PathLike
from ..graph import Graph, NodeSet, Origin, Relation, spell_relation
from ..graph.id_types import IdType, spellings_of, typed_id
from ..graph.matching_times import check_times_match
from ..graph.nodes import node_rows
from ..paths.statistics import PathStatistics
from ..paths.syntax import MetaPath, parse_metapath
from ..paths.transit import ranked_transit
from ..recommend import CandidateBlock, Score, Stage
from ..recommend.forms import Fitted
from ..recommend.plans import LinkPlan
from ..results import Rows
from ..settings import BuildSettings, check_top_t
from ..summaries import PathSummaries
from ..summaries.plans import PathPlan
from ..summaries.table import PathFeatures
from .metadata import PathEntry
from .store import Part, Store, entries_of_rows
from .stored_candidates import StoredCandidates
from .stored_graph import StoredGraph
from .stored_summaries import StoredSummaries
from .versions import read_metadata

_VALUE_SPANS = {"scores": (-1.001, 1.001), "transit": (0.0, 1.001)}
"""The values that an edge has, and their ranges with room for rounding."""
_HINTED_IDS = 5000
"""How many ids are searched for one that resembles an unknown id."""


class Neighbor(NamedTuple):
    """A kept neighbour, and why it was kept.

    Attributes:
        metapath: The name of the path that leads to it.
        rank: Its place among the node's neighbours on that path, from 1.
        id: Its id, of the type that it came in.
        transit_probability: The chance that a random walk along the path ends on it (Eq. 6).
        similarity: The cosine of the two nodes' features, or None if the score does not hold it.
        score: `transit_probability` times `similarity` (Eq. 9).
    """

    metapath: str
    rank: int
    id: Any
    transit_probability: float
    similarity: float | None
    score: float


class Artifact:
    """An open artifact, as `open_artifact` gives it.

    Args:
        path: The file.
        lazy: Whether the features of its `graph` are read only when they are used, which must be before it is closed.

    Attributes:
        path: The file.
        settings: How it was built.
        origin: The name and checksum of its source.
        target: The type whose nodes are predicted; for links, the type that they leave.
        node_counts: The number of nodes of each type.
        paths: The statistics of each meta-path whose neighbours are kept, by its name. There may be none.
        summary_paths: The summarised paths, by name. There are none for links, and in format version 1.
        stage_names: The stages of a link task's candidates. There are none for nodes, and in format version 1.
    """

    def __init__(self, path: PathLike, lazy: bool = False) -> None:
        self.path, self._lazy = Path(path), lazy
        self._store = Store(self.path)
        metadata, task = read_metadata(self._store)
        self._stored_graph = StoredGraph(self._store, metadata, task)
        self.origin = Origin(metadata.source.name, metadata.source.checksum, batches=metadata.source.batches)
        self.target = metadata.target
        self.node_counts = metadata.node_counts
        self._metadata = metadata
        with self._store.reading("metadata"):
            self.settings = metadata.settings.to_settings()
        self._open_paths("paths")
        self._stored_summaries = StoredSummaries(self._store, metadata)
        self.summary_paths = self._stored_summaries.paths
        self._stored_candidates = StoredCandidates(self._store, metadata)
        self.stage_names = self._stored_candidates.stage_names

    def __repr__(self) -> str:
        nodes = listed(f"{name} {count:,}" for name, count in self.node_counts.items())
        lines = [f"Artifact {str(self.path)!r} of {self.origin.name}, for {self.target}", f"  nodes      {nodes}"]
        lines += [f"  paths      {listed(self.paths)}", f"  summaries  {listed(self.summary_paths)}"]
        return "\n".join(lines)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the file. What was read from it stays usable."""
        self._store.close()

    @cached_property
    def graph(self) -> Graph:
        """The graph that was built from: nodes, features, relations and task, without any held-out edge."""
        origin = replace(self.origin, metapaths=tuple(self.paths), tau=self.settings.tau, top_t=self.settings.top_t)
        origin = replace(origin, summary_paths=tuple(self.settings.summary_paths or ()))
        return self._stored_graph.read(origin, self._lazy)

    def for_prediction(self) -> Self:
        """This artifact with every known edge in its `graph` and its paths. Both share one open file.

        It is the artifact itself where no edge is held out, and in version 1, which has no such paths.
        """
        if (self.paths or self.summary_paths) and not self._metadata.whole_paths:
            return self
        whole = copy(self)
        whole.graph = self.graph.task.whole_graph(self.graph)
        whole._open_paths("whole_paths")
        return whole

    @checked_arguments
    def match(self, grown: Graph) -> tuple[Graph, BuildSettings]:
        """Prepare a later state of the graph for a build that a model of this artifact can predict on.

        Args:
            grown: A graph with the same feature columns, and any nodes and edges.

        Returns:
            `grown` with its columns encoded as here and, unless its source gives the split, its old nodes or edges in
            their old parts; and `later_settings`.
        """
        with naming(f"The graph cannot be built like {self.path}"):
            check_times_match(self.graph, grown)
        nodes = {node_type: self._encoded_as_here(node_type, node_set) for node_type, node_set in grown.nodes.items()}
        grown = replace(grown, nodes=nodes, relations=tuple(map(self._with_columns_as_here, grown.relations)))
        return grown.task.split_as(grown, self.graph), self.later_settings

    @property
    def later_settings(self) -> BuildSettings:
        """The settings that give a later state of the graph the same paths, large paths and T."""
        return self.settings.keeping_large(name for name, path in self.paths.items() if path.large)

    @property
    def summary_plans(self) -> tuple[PathPlan, ...]:
        """What is summarised along each of the `summary_paths`. A later build takes its columns from this."""
        return self._stored_summaries.plans

    @checked_arguments
    def summaries(self, name: str) -> PathFeatures:
        """The target nodes' summaries along `name`, one of the `summary_paths`, as a table. Mixes stay sparse."""
        read, ids = self.summary_arrays(name), self.node_ids(self.target)
        return PathFeatures(ids, read.names, read.values, read.mix_names, read.mix, self.id_type(self.target))

    def summary_arrays(self, name: str, rows: np.ndarray | None = None) -> PathSummaries:
        """The summaries along `name`, one of the `summary_paths`, of all target nodes or of their ascending `rows`."""
        return self._stored_summaries.read(name, self._checked_rows(rows, self.target))

    @property
    def link_plan(self) -> LinkPlan | None:
        """How the candidates were chosen and scored, or None without any. A later build takes its scores from this."""
        return self._stored_candidates.plan

    @property
    def link_scores(self) -> tuple[Score, ...]:
        """The scores of each candidate, in the order of their columns."""
        return () if self.link_plan is None else tuple(plan.score for plan in self.link_plan.scores)

    def stage(self, name: str) -> Stage:
        """The edges to find in the stage `name`, which is one of the `stage_names`, and its degrees."""
        return self._stored_candidates.stage(name)

    def candidates(self, stage: str, rows: np.ndarray | None = None) -> Iterator[CandidateBlock]:
        """The candidates of a `stage`, in blocks of ascending sources. With `rows`, only those of these sources."""
        return self._stored_candidates.blocks(stage, rows)

    def fitted_scores(self) -> Fitted:
        """The weights and factors behind the `link_scores` of the stage `serving`."""
        return self._stored_candidates.fitted()

    @checked_arguments
    def node_ids(self, node_type: str) -> list[str]:
        """The user's ids of `node_type` in row order, or the row numbers as text where the source has no ids."""
        if node_type not in self.node_counts:
            raise unknown("node type", node_type, self.node_counts)
        return NodeSet(self.node_counts[node_type], self._stored_graph.ids(node_type)).node_ids()

    def id_type(self, node_type: str) -> IdType:
        """The type that the ids of `node_type` came in."""
        (entry,) = [entry for entry in self._metadata.nodes if entry.type == node_type]
        if entry.id_type == "text" and self._stored_graph.ids(node_type) is None:  # row numbers in format version 1
            return "integer"
        return entry.id_type

    @checked_arguments
    def adjacency(self, name: str, top: int | None = None, values: str = "scores") -> sp.csr_array:
        """The kept neighbours on a meta-path, as a matrix.

        Args:
            name: The meta-path's name.
            top: Give only each node's best so many, at most the T of the build. None gives all that were kept.
            values: `scores` (Eq. 9) or `transit` probabilities (Eq. 6).

        Returns:
            A (start nodes, end nodes) float32 matrix with sorted columns, whose row `v` holds the neighbours of `v`.
            A stored zero is an edge.
        """
        matrix = self.ranked(name, top, values)
        matrix.sort_indices()
        return matrix

    @checked_arguments
    def ranked(
        self, name: str, top: int | None = None, values: str = "scores", rows: np.ndarray | None = None
    ) -> sp.csr_array:
        """As `adjacency`, but with each row best first. Many SciPy operations re-sort a matrix in place.

        With ascending `rows`, only those are read, and the matrix has a row for each.
        """
        path = self._path(name)
        if values not in _VALUE_SPANS:
            raise unknown("kind of value", values, _VALUE_SPANS)
        if top is not None:
            check_top_t(top)
            if path.top_t is not None and top > path.top_t:
                raise LspiError(
                    f"{self.path} keeps the best {path.top_t} on {name}, not {top}. Rebuild it with --T {top}."
                )
        indptr, part, lengths = path.row_offsets, None, path.kept
        rows = self._checked_rows(rows, path.path.node_type)
        if rows is not None:
            lengths = lengths[rows]
            indptr, part = entries_of_rows(indptr[rows], lengths)
        indices, data = self._read_edges(path, "indices", part), self._read_edges(path, values, part)
        if top is not None and top < lengths.max(initial=0):
            best = _first_of_each_row(lengths, top)
            indices, data = indices[best], data[best]
            indptr = np.concatenate([[0], np.cumsum(np.minimum(lengths, top))])
        shape = (len(lengths), self.node_counts[path.path.end_type])
        return sp.csr_array((data, indices, indptr.astype(np.int32)), shape)

    @checked_arguments
    def neighbors(self, node_id: str | float, metapath: str | None = None) -> Rows[Neighbor]:
        """A node's kept neighbours.

        Args:
            node_id: The user's id of the node.
            metapath: A path, or None for each of `paths` whose first type has that id. On a path that is not among
                `paths`, all the node's neighbours are computed now, and ranked by transit probability alone.
                Either way, a target node with a time has only neighbours that exist by then.

        Returns:
            The neighbours path by path, each path's best first.
        """
        spellings = spellings_of(node_id)
        paths = [path.path for path in self.paths.values()] if metapath is None else [self._any_path(metapath)]
        node_types = sorted({path.node_type for path in paths}) or [self.target]
        ids = {node_type: self.node_ids(node_type) for node_type in node_types}
        rows = {node_type: known.index(text) for node_type, known in ids.items() for text in spellings if text in known}
        if not rows:
            raise unknown(f"{' or '.join(node_types)} id", str(node_id), ids[node_types[0]][:_HINTED_IDS])
        found: Rows[Neighbor] = Rows()
        for path in paths:
            if path.node_type not in rows:
                continue
            if path.name in self.paths:
                found += self._neighbors_on(self.paths[path.name], rows[path.node_type])
            else:
                found += self._walked_neighbors(path, rows[path.node_type])
        return found

    def _open_paths(self, group: str) -> None:
        entries = self._metadata.paths
        self._groups = {entry.name: f"{group}/{number}" for number, entry in enumerate(entries)}
        with self._store.reading("metadata"):
            self.paths = {entry.name: self._read_statistics(entry) for entry in entries}

    def _checked_rows(self, rows: np.ndarray | None, node_type: str) -> np.ndarray | None:
        if rows is None:
            return None
        rows = node_rows(rows, self.node_counts[node_type], "The argument rows", node_type)
        if (np.diff(rows) <= 0).any():
            raise LspiError("The argument rows must be in ascending order, without repeats.")
        return rows

    def _path(self, name: str) -> PathStatistics:
        if name not in self.paths:
            raise unknown("meta-path", name, self.paths)
        return self.paths[name]

    def _any_path(self, text: str) -> MetaPath:
        """The path that `text` means, under its stored name if its neighbours are kept."""
        if text in self.paths:
            return self.paths[text].path
        path = parse_metapath(self.graph, text)
        return next((kept.path for kept in self.paths.values() if kept.path.steps == path.steps), path)

    def _walked_neighbors(self, path: MetaPath, row: int) -> list[Neighbor]:
        ends, transits = ranked_transit(self.graph, path, row)
        node_id = self.graph.nodes[path.end_type].typed_id
        ranked = enumerate(zip(ends.tolist(), transits.tolist(), strict=True), 1)
        return [Neighbor(path.name, rank, node_id(end), transit, None, transit) for rank, (end, transit) in ranked]

    def _encoded_as_here(self, node_type: str, nodes: NodeSet) -> NodeSet:
        if node_type not in self.node_counts:
            return nodes
        encoding = self._stored_graph.encoding(node_type)
        if not encoding:
            return nodes
        with naming(f"The {node_type} nodes cannot be encoded as in {self.path}"):
            return nodes.encoded_as(encoding)

    def _with_columns_as_here(self, relation: Relation) -> Relation:
        encoding = self.graph.edge_encoding(relation.key)
        if not encoding:
            return relation
        with naming(f"The edges of {spell_relation(relation.key)} cannot be encoded as in {self.path}"):
            return relation.encoded_as(encoding)

    def _neighbors_on(self, path: PathStatistics, row: int) -> list[Neighbor]:
        compares_features = self.settings.criterion == "both" and path.path.is_closed
        has_similarity = compares_features and self._stored_graph.has_features(path.path.node_type)
        ids = self.node_ids(path.path.end_type)
        id_type = self.id_type(path.path.end_type)
        part = slice(*path.row_offsets[row : row + 2])
        indices = self._read_edges(path, "indices", part).tolist()
        transits = self._read_edges(path, "transit", part).tolist()
        scores = self._read_edges(path, "scores", part).tolist()
        found = []
        for rank, (index, transit, score) in enumerate(zip(indices, transits, scores, strict=True), 1):
            similarity = _similarity(score, transit) if has_similarity and transit > 0 else None
            found.append(Neighbor(path.name, rank, typed_id(ids[index], id_type), transit, similarity, score))
        return found

    def _read_statistics(self, entry: PathEntry) -> PathStatistics:
        path, group = MetaPath(entry.name, entry.steps), self._groups[entry.name]
        count = self.node_counts[path.node_type]
        degrees = self._store.array(f"{group}/degrees", np.int64, (count,), (0, self.node_counts[path.end_type]))
        statistics = PathStatistics(path, degrees, entry.relative_difference, entry.top_t, entry.same_as)
        indptr = self._store.array(f"{group}/indptr", np.int64, (count + 1,))
        # A later build for a target with times keeps even a path that has lost all its neighbours.
        dated = any(nodes.type == self.target and nodes.horizon is not None for nodes in self._metadata.nodes)
        if (indptr[-1] == 0 and not dated) or not np.array_equal(indptr, statistics.row_offsets):
            raise ValueError(f"the row offsets of {path.name} do not fit its degrees")
        return statistics

    def _read_edges(self, path: PathStatistics, array: str, part: Part = None) -> np.ndarray:
        """A `part` of the path's `indices`, `scores` or `transit`."""
        name, shape = f"{self._groups[path.name]}/{array}", (path.kept_edges,)
        if array == "indices":
            return self._store.array(name, np.int32, shape, (0, self.node_counts[path.path.end_type] - 1), part)
        return self._store.array(name, np.float32, shape, _VALUE_SPANS[array], part)


@checked_arguments
def open_artifact(path: PathLike) -> Artifact:
    """Open the artifact at `path` for reading, best in a `with` block. It takes no lock, so others may rebuild it."""
    return Artifact(path)


def _first_of_each_row(lengths: np.ndarray, top: int) -> np.ndarray:
    """A mask over the entries of rows with these `lengths`, true for the first `top` of each row."""
    kept = np.minimum(lengths, top)
    run_lengths = np.stack([kept, lengths - kept], axis=1).ravel()
    return np.repeat(np.tile([True, False], len(lengths)), run_lengths)


def _similarity(score: float, transit: float) -> float:
    """The cosine in a score, which is `transit * (cosine + 1e-8)`, rounded to the precision of float32."""
    cosine = min(score / transit - 1e-8, 1)
    return round(cosine, 7) + 0.0  # adding zero turns -0.0 into 0.0
