"""Recognise a source by its files. To add one, write its reader and list it in `FORMATS`."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from ..arguments import checked_arguments
from ..errors import LspiError
from ..files import PathLike
from ..graph import Graph
from ..tasks import hold_out
from .earlier import open_earlier


class Format(NamedTuple):
    """A kind of file or folder that `load_graph` reads.

    Attributes:
        description: What the message about an unrecognised path calls it.
        matches: Whether an existing path is of this format.
        module: The reader's module within `sources`. It is imported on demand, so that no source waits for the
            libraries of another.
        reader: The name of a function `(path, seed=...) -> Graph` in that module.
        holds_out_links: Whether the reader also takes `predict=...`, because the format may say which edges to hold
            out. Otherwise `load_graph` draws them.
        takes_earlier: Whether the reader also takes `earlier=...`, because it reads by that artifact's columns and ids.
    """

    description: str
    matches: Callable[[Path], bool]
    module: str
    reader: str
    holds_out_links: bool = False
    takes_earlier: bool = False


_OGB_FILES = ("relations", "edge_index_dict.npz", "edge.csv.gz", "data.npz")

FORMATS = (
    Format(
        "a graph.toml",
        lambda path: path.suffix.lower() == ".toml",
        ".tables.reader",
        "read_manifest",
        holds_out_links=True,
        takes_earlier=True,
    ),
    Format(
        "an artifact",
        lambda path: path.is_file() and path.suffix.lower() in (".h5", ".hdf5"),
        ".artifact",
        "read_artifact_graph",
    ),
    Format(
        "an unzipped folder with node.dat (HGB)",
        lambda path: (path / "node.dat").exists(),
        ".benchmarks.hgb",
        "read_hgb",
        holds_out_links=True,
    ),
    Format(
        "one with adjM.npz (MAGNN)",
        lambda path: (path / "adjM.npz").exists(),
        ".benchmarks.magnn",
        "read_magnn",
    ),
    Format(
        "one with raw/relations or raw/edge_index_dict.npz (OGB)",
        lambda path: any((path / "raw" / name).exists() for name in _OGB_FILES),
        ".benchmarks.ogb",
        "read_ogb",
    ),
)
"""The formats, in the order in which they are tried."""


@checked_arguments
def load_graph(
    path: PathLike,
    *,
    predict: str | None = None,
    seed: int = 0,
    like: PathLike | None = None,
    extend: PathLike | None = None,
) -> Graph:
    """Read a graph from files.

    Args:
        path: A `graph.toml` or its folder; a MAGNN, HGB or OGB folder; or an artifact, whose source graph is read.
        predict: The name of a relation whose edges to hold out for link prediction, in place of the source's task.
        seed: Seeds any split that the source does not give.
        like: An artifact of an earlier state of the graph. Its columns' kinds and encodings and its split are kept,
            and `build` takes its paths and T.
        extend: As `like`, but the source holds only new rows. The result is that artifact's graph with them added.

    Returns:
        The graph, with its labels or its held-out links.

    Raises:
        LspiError: `path` is of no known format, or a file in it is wrong. The message names the file and the cause.
    """
    path = Path(path)
    if not path.exists():
        raise LspiError(f"{path}: no such file or folder.")
    if (path / "graph.toml").is_file():
        path = path / "graph.toml"
    found = next((candidate for candidate in FORMATS if candidate.matches(path)), None)
    if found is None:
        raise _not_a_graph(path)
    read = getattr(import_module(found.module, __package__), found.reader)
    with open_earlier(like, extend) as earlier:
        if found.takes_earlier:
            return read(path, predict=predict, seed=seed, earlier=earlier)
        if found.holds_out_links:
            graph = read(path, predict=predict, seed=seed)
        else:
            graph = read(path, seed=seed)
            if predict:
                graph = hold_out(graph, predict, seed=seed)
        return earlier.continued_by(graph, seed) if earlier else graph


def _not_a_graph(path: Path) -> LspiError:
    *others, last = (known.description for known in FORMATS)
    message = f"{path} is not a graph. Give {', '.join(others)}, or {last}."
    if path.is_dir():
        # Unzipping often puts the files one folder deeper.
        subfolders = [inner for inner in path.iterdir() if inner.is_dir() and not inner.name.startswith((".", "__"))]
        if len(subfolders) == 1:
            message += f" Did you mean {subfolders[0]}?"
    return LspiError(message)
