"""The source graph that an artifact keeps."""

from pathlib import Path

from ..artifact.reader import open_artifact
from ..graph import Graph


def read_artifact_graph(path: Path, seed: int = 0) -> Graph:
    """The graph in the artifact at `path`. It has its split already, so `seed` is not used."""
    with open_artifact(path) as artifact:
        return artifact.graph
