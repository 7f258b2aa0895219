"""A run folder, opened for its report."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lspi_prep.artifact.reader import Artifact, open_artifact
from lspi_prep.errors import LspiError, naming

from ..runs.metrics import Metrics, targets_checksum
from ..runs.opening import OpenModel, open_model
from ..runs.seeds import BEFORE_FINAL
from ..runs.trained import TrainedRun
from ..tasks.nodes.task import split_of


@dataclass(frozen=True)
class SavedRun:
    """A run with the artifact that it was trained on.

    Attributes:
        folder: The run folder.
        metrics: What its `metrics.json` holds.
        artifact: The open artifact, as training saw it.
        model: The saved seeds, ready to predict.
    """

    folder: Path
    metrics: Mapping[str, Any]
    artifact: Artifact
    model: OpenModel

    @property
    def part(self) -> str:
        """The part on which the run is judged: `test` if it has scores there, and else `validation`."""
        return "test" if "test" in self.metrics["mean"] else "validation"

    @property
    def scored_rows(self) -> np.ndarray:
        """The target nodes of that `part`, for a task on nodes."""
        split = split_of(self.artifact.graph)
        return split.test if self.part == "test" else split.val

    def mean_outputs(self, name: str, places: np.ndarray | None = None) -> np.ndarray:
        """The seeds' mean of the array `name` at `places` or the `scored_rows`, from models that did not see those."""
        runs, total = self.metrics["runs"], np.zeros(())
        for run in runs:
            file = self._array_file(run["seed"], name)
            with naming(file, OSError, ValueError, EOFError, IndexError):
                total = total + np.load(file, mmap_mode="r")[self.scored_rows if places is None else places]
        return total / len(runs)

    def class_probabilities(self) -> tuple[np.ndarray, np.ndarray]:
        """The `scored_rows` whose probabilities are all saved, which may be a sample, and their `mean_outputs`."""
        file = self._array_file(self.metrics["runs"][0]["seed"], "sample-rows")
        if not file.exists():
            return self.scored_rows, self.mean_outputs("probabilities")
        with naming(file, OSError, ValueError, EOFError):
            rows, places, _ = np.intersect1d(np.load(file), self.scored_rows, return_indices=True)
        return rows, self.mean_outputs("sample-probabilities", places)

    def _array_file(self, seed: int, name: str) -> Path:
        prefix = BEFORE_FINAL if self.metrics["final"] else ""
        return self.folder / f"seed-{seed}" / f"{prefix}{name}.npy"

    def id_of(self, row: int) -> str:
        """The id of the target node in this `row`."""
        return self.artifact.graph.nodes[self.artifact.target].node_id(int(row))


@contextmanager
def open_run(run: TrainedRun, device: str) -> Iterator[SavedRun]:
    """Open `run` on `device`, or raise an `LspiError` unless it is whole and was trained on its artifact."""
    folder, artifact, metrics = run.folder, run.artifact, dict(run)
    with naming(folder / "ids.json", OSError, ValueError):
        ids = json.loads((folder / "ids.json").read_bytes())
    if not Metrics.__required_keys__ <= set(metrics):
        raise LspiError(f"{folder} is from an earlier release, and lacks what a report shows. Train again.")
    with open_artifact(artifact) as opened:
        same_nodes = all(name in opened.node_counts and opened.node_ids(name) == ids[name] for name in ids)
        same_targets = targets_checksum(opened.graph) == metrics["targets_checksum"]
        if opened.origin.checksum != metrics["checksum"] or not same_nodes or not same_targets:
            raise LspiError(
                f"{folder} was trained on other data or another split than {opened.path}. Give its own artifact."
            )
        with open_model(folder, artifact, False, device) as model:
            yield SavedRun(folder, metrics, opened, model)
