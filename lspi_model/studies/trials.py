"""The trials of a study, and what each gave."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .tsne import Projection


@dataclass(frozen=True)
class Trial:
    """One row of a study.

    Attributes:
        labels: What tells this trial from the study's others, by column name.
        build: Changes to the study's `BuildSettings`.
        train: Changes to the study's recipe and `TrainSettings`.
        deleted: The share of each type's nodes to delete first.
        tsne: Whether to project the first seed's test embeddings with t-SNE.
    """

    labels: Mapping[str, str | int]
    build: Mapping[str, Any] = field(default_factory=dict)
    train: Mapping[str, Any] = field(default_factory=dict)
    deleted: float = 0.0
    tsne: bool = False


@dataclass(frozen=True)
class Outcome:
    """What a trial gave.

    Attributes:
        trial: The trial.
        kept_edges: How many meta-path edges its model reads.
        runs: Each seed's entry of `metrics.json`. It is empty if the trial was skipped.
        projection: The t-SNE of the first seed, if the trial asked for one and the task has classes to show.
        summaries: The lines that say what its build summarised.
    """

    trial: Trial
    kept_edges: int
    runs: list[dict[str, Any]]
    projection: Projection | None = None
    summaries: str = ""


@dataclass(frozen=True)
class Plan:
    """A study's `trials`, and a sentence on each group of variants that is `left_out` as meaningless for the graph."""

    trials: list[Trial]
    left_out: list[str] = field(default_factory=list)
