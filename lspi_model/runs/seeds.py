"""From an open artifact to trained and evaluated networks, one for each seed."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np
import torch

from lspi_prep.artifact.reader import Artifact
from lspi_prep.errors import LspiError
from lspi_prep.graph import Graph
from lspi_prep.reporting import Progress, silent

from ..inputs.components import principal_components
from ..inputs.fitting import fit_spec
from ..inputs.loading import load_inputs
from ..inputs.scope import Focus
from ..inputs.training_graph import TrainingGraph
from ..models.network import Design, Network, choose_device
from ..settings import MODELS, TrainSettings
from ..tasks import task_type_of
from ..tasks.base import Problem, Scores, Table, Task
from .loop import Fit, fit
from .threads import sharing_cores

BEFORE_FINAL = "before-final-"
"""Starts the file name of the predictions that a seed made before it was trained on every label."""


class Run(NamedTuple):
    """One trained seed.

    Attributes:
        seed: Its number.
        network: The trained network.
        metrics: Its entry in `metrics.json`, apart from `embedding_scores`.
        arrays: The arrays to save, by file name.
        predictions: The table to save beside them, if any.
        validation_losses: As in `Evaluation`.
        fits: How each stage of training went.
    """

    seed: int
    network: Network
    metrics: Scores
    arrays: dict[str, np.ndarray]
    predictions: Table | None
    validation_losses: np.ndarray | None
    fits: list[Fit]

    def embedding_scores(self, graph: Graph) -> Scores:
        """The task's scores of the learned embeddings of `graph`. They may take a while, so save the run first."""
        if not self.network.encoders:
            return {}
        learned = self.arrays["embeddings"][:, : self.network.encoders[0].width]
        return self.network.design.task.score_embeddings(graph, learned)


def settings_for(graph: Graph, recipe: str = "default", model: str = "auto", **changes: Any) -> TrainSettings:
    """The settings of a `recipe` for a `model` and the task of `graph`, with `changes` laid over them."""
    for_task = {}
    if recipe == "default":
        model = task_type_of(graph).model_for(graph, model)
        for_task = dict(task_type_of(graph).default_settings(graph, model))
    return TrainSettings.for_recipe(recipe, model, **{**for_task, **changes})


def refuse_unused(names: Iterable[str], graph: Graph, settings: TrainSettings) -> None:
    """Refuse the first of the given settings' `names` that the model of `settings` or the task of `graph` ignores."""
    for name in names:
        flag = "--T" if name == "top_t" else f"--{name.replace('_', '-')}"
        if name in MODELS[settings.model].unused:
            raise LspiError(f"The model {settings.model} does not use {name} ({flag}). Leave it out.")
        if name in task_type_of(graph).unused_settings(graph):
            raise LspiError(f"This artifact's task does not use {name} ({flag}). Leave it out.")


def run_seeds(
    artifact: Artifact,
    settings: TrainSettings,
    seeds: Iterable[int],
    device: str = "auto",
    progress: Progress = silent,
    final: bool = False,
) -> Iterator[Run]:
    """Prepare the inputs now, and train a seed whenever one is asked for. The caller's random state is untouched.

    Args:
        artifact: The open artifact to train on.
        settings: Every setting.
        seeds: The seeds to train.
        device: `auto`, `cpu` or `cuda`.
        progress: Called as training goes on.
        final: Whether to train each seed again on every label, with all that validation chose the first time.
    """
    where, graph = choose_device(device), artifact.graph
    task = task_type_of(graph).for_training(artifact, settings)
    specs = tuple(fit_spec(artifact, name, task, settings) for name in graph.embedded_types)
    design = Design(settings, specs, task, artifact.settings.criterion, TrainingGraph.of(graph, specs))
    problem = load_problem(artifact, design, graph)
    train = partial(_run, device=where, progress=progress)
    if not final:
        return (train(design, problem, seed) for seed in seeds)
    whole = task.with_every_label(graph)
    final_design = msgspec.structs.replace(design, task=task.knowing(whole))
    final_problem = load_problem(artifact, final_design, whole)
    return (train(final_design, final_problem, seed, chosen=train(design, problem, seed)) for seed in seeds)


def load_problem(artifact: Artifact, design: Design[Task], graph: Graph, focus: Focus | None = None) -> Problem:
    """The inputs that `design` takes from `artifact`, for training or predicting on `graph` or on a `focus` in it."""
    labels, settings = design.task.voting_labels, design.settings
    return Problem(artifact, graph, [load_inputs(artifact, spec, labels, settings, focus) for spec in design.inputs])


@sharing_cores()
def _run(
    design: Design[Task],
    problem: Problem,
    seed: int,
    device: torch.device,
    progress: Progress,
    chosen: Run | None = None,
) -> Run:
    """Train one seed: with validation, or else as validation chose in the `chosen` run, whose scores it then keeps."""
    inputs = problem.inputs
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            torch.cuda.manual_seed(seed)
        network = Network(design).to(device)
        objective = design.task.objective(network, problem, np.random.default_rng(seed))
        name = f"Training seed {seed} on every label" if chosen else f"Training seed {seed}"
        fits = fit(network, objective, name, progress, chosen.fits if chosen else None)
    progress(f"{'Boosting and scoring' if design.settings.trees else 'Scoring'} seed {seed}", 0, 1)
    scores, arrays, predictions, losses = objective.finish_like(chosen.network) if chosen else objective.finish()
    del objective  # its cached batches may be large
    if design.settings.components:
        components = principal_components(inputs[0], design.settings.components)
        arrays["embeddings"] = np.hstack([arrays["embeddings"], components])
    if chosen:
        kept = {key: value for key, value in chosen.metrics.items() if key not in ("test", "per_class")}
        arrays |= {BEFORE_FINAL + name: array for name, array in chosen.arrays.items() if "embeddings" not in name}
        return Run(seed, network, kept, arrays, predictions, chosen.validation_losses, fits)
    attention, influence = network.view_shares(inputs)
    first_stage = fits[0]._asdict() if fits else {"epochs": 0, "best_epoch": 0, "train_seconds": 0.0}
    metrics = {"seed": seed, **first_stage, **scores, "attention": attention, "influence": influence}
    return Run(seed, network, metrics, arrays, predictions, losses, fits)
