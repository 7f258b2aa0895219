"""What `train` returns: a run's metrics, with its model at hand."""

import json
import shutil
import weakref
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from lspi_prep.arguments import checked_arguments
from lspi_prep.errors import LspiError
from lspi_prep.files import PathLike

from .metrics import METRICS_FILE

if TYPE_CHECKING:
    from ..explanations.table import Explanations
    from .similarity import Embeddings, SimilarNodes

GRAPH_FILE = "graph.h5"
"""The artifact in the folder of a run that was trained from a graph."""


class TrainedRun(dict[str, Any]):
    """A dict with the keys of `Metrics`, which can also predict.

    The methods take the keywords of the functions of the same names. Their `graph` is a graph or an artifact, by
    default the one that was trained on.

    Attributes:
        folder: The run folder. A temporary one is deleted with this object, and is pickled with it.
        artifact: The artifact that was trained on.
    """

    def __init__(
        self, metrics: Any, folder: Path, artifact: Path, temporary: TemporaryDirectory[str] | None = None
    ) -> None:
        super().__init__(metrics)
        self.folder, self.artifact, self._temporary = folder.absolute(), artifact.absolute(), temporary
        if temporary is not None:
            weakref.finalize(self, temporary.cleanup)  # its implicit cleanup would emit a ResourceWarning

    def predict(self, graph: Any = None, **options: Any) -> Any:
        """The predictions for `graph`, as `lspi_model.predict` gives them."""
        from .prediction import predict

        return predict(self, graph, **options)

    def explain(self, graph: Any = None, **options: Any) -> "Explanations":
        """The reasons for the predictions for `graph`, as `lspi_model.explain` gives them."""
        from .prediction import explain

        return explain(self, graph, **options)

    def embeddings(self, graph: Any = None, **options: Any) -> "Embeddings":
        """The learned vectors of the nodes of `graph`, as `lspi_model.embeddings` gives them."""
        from .similarity import embeddings

        return embeddings(self, graph, **options)

    def similar(self, node: Any, top: int = 10, *, graph: Any = None, **options: Any) -> "SimilarNodes":
        """The `top` nodes of `graph` that are most like the one with the id `node`, as `lspi_model.similar` gives."""
        from .similarity import similar

        return similar(self, graph, node, top, **options)

    @checked_arguments
    def report(self, out: PathLike, *, device: str = "auto") -> Path:
        """Write the run's report to the HTML file `out`, as `lspi_model.write_report` does, and return that path."""
        from ..reports.run import write_report

        return write_report(self.folder, self.artifact, out, device=device)

    @checked_arguments
    def save(self, folder: PathLike) -> None:
        """Copy the run and its artifact, as `graph.h5`, to `folder`, which must not hold a run yet."""
        target = Path(folder)
        check_free(target, with_graph=True)
        try:
            target.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.artifact, target / GRAPH_FILE)
            for seed in sorted(self.folder.glob("seed-*")):
                shutil.copytree(seed, target / seed.name)
            for name in ("ids.json", METRICS_FILE):
                shutil.copyfile(self.folder / name, target / name)
        except OSError as error:
            raise LspiError(f"Cannot save the run to {folder}: {error}.") from error

    def __repr__(self) -> str:
        lines = [f"TrainedRun: {self['settings']['model']} on {self['source']}, seeds: {len(self['runs'])}"]
        for part in ("validation", "test"):
            scores = self["mean"].get(part, {})
            shown = [f"{name} {score:.4g}" for name, score in scores.items() if isinstance(score, float)]
            if shown:
                lines.append(f"  {part:<10}  {', '.join(shown)}")
        return "\n".join([*lines, f"  {'keys':<10}  {', '.join(self)}"])

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def __reduce__(self) -> tuple[Any, ...]:
        if self._temporary is None:
            return TrainedRun, (dict(self), self.folder, self.artifact)
        files = {
            path.relative_to(self.folder).as_posix(): path.read_bytes()
            for path in self.folder.rglob("*")
            if path.is_file()
        }
        return _unpacked, (dict(self), files, self.artifact)


@checked_arguments
def load_run(folder: PathLike, artifact: PathLike | None = None) -> TrainedRun:
    """The run that `train`, `lspi-train` or `save` wrote to `folder`. Name its `artifact` unless the folder has it."""
    path = Path(folder)
    if not (path / METRICS_FILE).is_file():
        raise LspiError(f"{folder} holds no finished run, since it has no {METRICS_FILE}.")
    if artifact is None and not (path / GRAPH_FILE).is_file():
        raise LspiError(f"{folder} has no {GRAPH_FILE}. Give the file that it was trained on as artifact.")
    return TrainedRun(json.loads((path / METRICS_FILE).read_bytes()), path, Path(artifact or path / GRAPH_FILE))


def check_free(folder: Path, with_graph: bool) -> None:
    """Refuse a `folder` that holds a run or, if the new run comes `with_graph`, a file of that artifact's name."""
    if (folder / METRICS_FILE).exists() or any(folder.glob("seed-*")):
        raise LspiError(f"{folder} already holds a run. Choose another --out, or delete it first.")
    if with_graph and (folder / GRAPH_FILE).exists():
        raise LspiError(f"{folder} already has a {GRAPH_FILE}, which the run would replace. Choose another folder.")


def _unpacked(metrics: dict[str, Any], files: dict[str, bytes], artifact: Path) -> TrainedRun:
    """A pickled run, whose `files` are written to a temporary folder of its own."""
    temporary = TemporaryDirectory(prefix="lspi-")
    folder = Path(temporary.name)
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    return TrainedRun(metrics, folder, folder / GRAPH_FILE if GRAPH_FILE in files else artifact, temporary)
