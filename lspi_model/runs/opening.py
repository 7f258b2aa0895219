"""Open a saved run together with an artifact that it can predict on."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from lspi_prep.artifact.reader import Artifact
from lspi_prep.errors import LspiError, naming
from lspi_prep.graph import NodeSet

from ..models.network import Design, Network, choose_device
from ..tasks.base import Problem, Task
from .locating import GraphLike, RunLike, located
from .saving import MODEL_FILE, load_network
from .seeds import load_problem
from .threads import sharing_cores


class OpenModel(NamedTuple):
    """The trained `networks` of a run's seeds, their `design`, and an open `artifact` that fits them."""

    networks: list[Network]
    design: Design[Task]
    artifact: Artifact

    @property
    def embedded_types(self) -> list[str]:
        """The target type, or the types at the ends of the relation to predict. Predictions are for the first."""
        return [spec.node_type for spec in self.design.inputs]

    @property
    def embedded_nodes(self) -> list[NodeSet]:
        """The nodes of each of the `embedded_types`."""
        return [self.artifact.graph.nodes[name] for name in self.embedded_types]

    def rows_of(self, ids: Sequence[str]) -> np.ndarray:
        """The rows of the nodes with these `ids`, of the type that is predicted for. Without any id, every row."""
        node_type, nodes = self.embedded_types[0], self.embedded_nodes[0]
        ids = [ids] if isinstance(ids, str) else list(ids)
        return nodes.find(ids, node_type) if ids else np.arange(nodes.count)

    def problem(self, rows: np.ndarray | None = None) -> Problem:
        """The inputs that predictions for these `rows` need. None is all rows."""
        focus = None
        if rows is not None:
            asked = np.flatnonzero(np.bincount(rows))
            if len(asked) < self.embedded_nodes[0].count:
                focus = self.design.task.focus(self.networks, asked)
        return load_problem(self.artifact, self.design, self.artifact.graph, focus)


@contextmanager
def open_model(
    run: RunLike,
    artifact: GraphLike | None,
    new_graph: bool,
    device: str,
    extend: bool = False,
    all_classes: bool = False,
) -> Iterator[OpenModel]:
    """Load the seeds of `run` onto `device`, and open `artifact`, with the parameters of `predict`.

    Raises:
        LspiError: The run holds no model, or the artifact does not fit it.
    """
    with located(run, artifact, extend) as (folder, file):
        networks = _load_seeds(folder, device)
        if all_classes:
            _want_all_classes(networks)
        design = networks[0].design
        with Artifact(file, lazy=True) as stored, sharing_cores():
            opened = stored.for_prediction()
            _check_fit(opened, design, new_graph)
            if new_graph:
                design = msgspec.structs.replace(design, task=design.task.for_new_graph())
            yield OpenModel(networks, design, opened)


def _load_seeds(run: Path, device: str) -> list[Network]:
    networks = [load_network(folder).to(choose_device(device)) for folder in _seed_folders(run)]
    if any(network.design != networks[0].design for network in networks[1:]):
        raise LspiError(f"The seeds in {run} come from different runs. Name one seed-N folder.")
    return networks


def _want_all_classes(networks: Sequence[Network]) -> None:
    """Have the `networks` give every class's probability, or refuse if they predict no classes."""
    design = networks[0].design
    if not design.task.has_classes:
        raise LspiError("This model predicts no classes, so it does not use all_classes (--all-classes). Leave it out.")
    for network in networks:
        network.design = msgspec.structs.replace(design, settings=replace(design.settings, all_classes=True))


def _check_fit(artifact: Artifact, design: Design[Task], new_graph: bool) -> None:
    """Refuse an `artifact` that a model of this `design` cannot predict on. Its inputs are checked as they load."""
    graph = artifact.graph
    with naming(f"{artifact.path} does not fit the model"):
        if artifact.settings.criterion != design.criterion:
            raise LspiError(f"it selects by {artifact.settings.criterion}, and the model's by {design.criterion}.")
        design.task.check_artifact(artifact)
        design.graph.check(graph, design.inputs, new_graph)
        for spec in design.inputs:
            if spec.node_type not in graph.nodes:
                raise LspiError(f"it has no nodes of type {spec.node_type!r}.")


def _seed_folders(run: Path) -> list[Path]:
    if (run / MODEL_FILE).exists():
        return [run]
    folders = sorted(run.glob("seed-*"))
    if not folders:
        raise LspiError(f"{run} holds no saved model. Give the folder that lspi-train wrote.")
    return folders
