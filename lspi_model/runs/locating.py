"""From what a caller gives for a run and a graph to the folder and the artifact file to open."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import lspi_prep
from lspi_prep.artifact.reader import Artifact
from lspi_prep.errors import LspiError
from lspi_prep.files import PathLike
from lspi_prep.graph import Graph

from .trained import GRAPH_FILE, TrainedRun

type RunLike = PathLike | TrainedRun
type GraphLike = PathLike | Artifact | Graph


@contextmanager
def located(run: RunLike, graph: GraphLike | None, extend: bool) -> Iterator[tuple[Path, Path]]:
    """Yield the folder of `run` and the artifact of `graph`, with the parameters of `predict`.

    A `Graph` is built into a temporary file, which lasts as long as the block.
    """
    folder = run.folder if isinstance(run, TrainedRun) else Path(run)
    if folder.is_file():
        raise LspiError(f"{folder} is a file, but run is the folder that lspi-train wrote. The artifact comes second.")
    if not isinstance(graph, Graph):
        if extend:
            raise LspiError("extend=True needs a Graph of the new rows. An artifact already holds a whole graph.")
        yield folder, _own_artifact(run) if graph is None else artifact_path(graph)
        return
    with TemporaryDirectory(prefix="lspi-") as temporary:
        built = Path(temporary, GRAPH_FILE)
        if graph.origin.follows:
            lspi_prep.build(graph, built)
        elif extend:
            lspi_prep.build(graph, built, extend=_own_artifact(run))
        else:
            lspi_prep.build(graph, built, like=_own_artifact(run))
        yield folder, built


def artifact_path(artifact: PathLike | Artifact) -> Path:
    """The file of an `artifact` that is open or named."""
    return artifact.path if isinstance(artifact, Artifact) else Path(artifact)


def id_list(nodes: Any) -> list[Any]:
    """A caller's `nodes`, which are one id, or a list, an array or a Series of them, as a list. It is empty for all."""
    if nodes is None:
        return []
    shape = getattr(nodes, "shape", ())
    if isinstance(nodes, Mapping) or len(shape) > 1:
        raise LspiError(f"nodes must be an id or one column of ids, not a whole {type(nodes).__name__}.")
    if shape == (0,):
        raise LspiError(f"nodes is an empty {type(nodes).__name__}. Give some ids, or leave it out for all nodes.")
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(nodes, method):
            nodes = getattr(nodes, method)()
            break
    return list(nodes) if isinstance(nodes, Iterable) and not isinstance(nodes, str) else [nodes]


def _own_artifact(run: RunLike) -> Path:
    """The artifact that `run` was trained on."""
    if isinstance(run, TrainedRun):
        return run.artifact
    folder = Path(run)
    path = (folder.parent if folder.name.startswith("seed-") else folder) / GRAPH_FILE
    if not path.is_file():
        raise LspiError(
            f"{run} has no {GRAPH_FILE}, so the graph that it was trained on is not known. Give an artifact, or a "
            "graph that was read with like= or extend= and that artifact."
        )
    return path
