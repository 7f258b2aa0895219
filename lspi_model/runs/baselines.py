"""The baselines beside which a run is shown, and whether the graph beats them."""

from collections.abc import Mapping
from typing import NamedTuple, cast

import numpy as np

from lspi_prep.artifact.reader import Artifact

from ..settings import MODELS
from ..tasks import task_type_of
from ..tasks.base import Scores
from .seeds import Run, run_seeds, settings_for

OWN_FEATURES = "own features"


class Comparison(NamedTuple):
    """A run against its baselines.

    Attributes:
        baselines: Each baseline's scores, by name.
        graph_helps: Whether the run's validation loss is clearly below that of the best of them; None if unknown.
    """

    baselines: dict[str, Scores]
    graph_helps: bool | None


def own_features_run(artifact: Artifact, run: Run, device: str) -> Run | None:
    """A model of the target's own features alone, with trees if `run` kept any; None where that says nothing."""
    graph, settings = artifact.graph, run.network.design.settings
    applies = task_type_of(graph).has_own_features_baseline and MODELS[settings.model].uses_paths
    if not applies or graph.nodes[graph.target].features is None:
        return None
    own_settings = settings_for(graph, model="mlp", trees=bool(cast(Scores, run.metrics["members"])["trees"]))
    return next(run_seeds(artifact, own_settings, [run.seed], device))


def compare(run: Run, own_features: Run | None, part: str) -> Comparison:
    """Set a `run` beside its task's baselines and the `own_features` run, by their scores on this `part`."""
    by_name = dict(cast(Mapping[str, Scores], run.metrics["baselines"]))
    if own_features:
        by_name[OWN_FEATURES] = own_features.metrics
    baselines = {name: cast(Scores, scores[part]) for name, scores in by_name.items() if part in scores}
    losses = run.validation_losses
    if losses is None or losses.shape[1] < 2 or not MODELS[run.network.design.settings.model].uses_paths:
        return Comparison(baselines, None)
    simpler = [losses[1]]
    if own_features and own_features.validation_losses is not None:
        simpler.append(own_features.validation_losses[0])
    gains = min(simpler, key=np.mean) - losses[0]
    return Comparison(baselines, bool(gains.mean() > 2 * gains.std(ddof=1) / np.sqrt(len(gains))))
