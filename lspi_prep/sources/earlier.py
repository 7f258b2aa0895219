"""The earlier artifact that `--like` or `--extend` names, and what a source's graph takes from it."""

import hashlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace

from ..artifact.reader import Artifact, open_artifact
from ..errors import LspiError, naming
from ..files import PathLike
from ..graph import Graph
from ..graph.merging import merge_graphs, merge_nodes


@dataclass(frozen=True)
class Earlier:
    """An open `artifact`, and whether the source `extends` its graph or holds a later state of all of it."""

    artifact: Artifact
    extends: bool

    def continued_by(self, graph: Graph, seed: int = 0) -> Graph:
        """The graph to build from the source's `graph`. `seed` seeds the split of added nodes and edges."""
        if graph.origin.follows == self._identity:
            return graph
        if not self.extends:
            return self.as_origin_of(self.artifact.match(graph)[0])
        old = self.artifact.graph
        with self.naming():
            merged = {name: merge_nodes(old, name, nodes) for name, nodes in graph.nodes.items()}
            return self.as_origin_of(merge_graphs(old, graph, merged, seed))

    def as_origin_of(self, graph: Graph) -> Graph:
        """`graph`, marked as following the artifact, so that `build` takes its settings and adds nothing twice."""
        checksum, old_checksum = graph.origin.checksum, self.artifact.origin.checksum
        if self.extends and checksum:
            checksum = old_checksum and hashlib.sha256((old_checksum + checksum).encode()).hexdigest()
        origin = replace(
            graph.origin,
            checksum=checksum,
            follows=self._identity,
            settings=self.artifact.later_settings,
            summary_plans=self.artifact.summary_plans,
            link_plan=self.artifact.link_plan,
        )
        nodes, old = dict(graph.nodes), self.artifact.graph.nodes.get(graph.target)
        if not graph.task.name and old is not None and old.label_type != "text":  # tables that are only for predicting
            nodes[graph.target] = replace(nodes[graph.target], label_type=old.label_type)
        return replace(graph, nodes=nodes, origin=origin)

    def naming(self) -> AbstractContextManager[None]:
        """A context in which errors say that the artifact cannot be extended."""
        return naming(f"{self.artifact.path} cannot be extended")

    @property
    def _identity(self) -> tuple[str, bool]:
        return str(self.artifact.path.resolve()), self.extends


@contextmanager
def open_earlier(like: PathLike | None, extend: PathLike | None) -> Iterator[Earlier | None]:
    """Open the artifact `like` or the artifact `extend`, or give None if neither is named."""
    if like is not None and extend is not None:
        raise LspiError("Give either --like, for tables that hold the whole graph, or --extend, for only the new rows.")
    path = extend if like is None else like
    if path is None:
        yield None
    else:
        with open_artifact(path) as artifact:
            yield Earlier(artifact, extend is not None)
