"""The runs of one graph's studies, each kept on disk under a hash of all that it depends on."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import lspi_prep
from lspi_prep import BuildSettings, Graph, PathStatistics
from lspi_prep.errors import naming
from lspi_prep.files import write_json
from lspi_prep.records import Record, convert, to_plain
from lspi_prep.reporting import log
from lspi_prep.summaries.report import describe_plans

from ..runs.seeds import run_seeds, settings_for
from .deletion import without_nodes
from .fingerprint import fingerprint
from .trials import Outcome, Trial
from .tsne import Projection, can_project, project

MAX_EDGES = 200_000_000
"""A trial that would keep more edges than this is skipped."""


class SavedSeed(Record, frozen=True):
    """One seed's entry of `metrics.json`, any `projection` of its embeddings, and the lines on its `summaries`."""

    metrics: dict[str, Any]
    projection: Projection | None
    summaries: str = ""


@dataclass
class Workspace:
    """Runs trials on one graph, and reuses whatever an earlier call finished.

    Attributes:
        graph: The graph.
        folder: Holds each finished seed's scores in `runs/`, and the current trial's artifact in `builds/`.
        settings: The build settings that trials change. They are resolved on creation.
        training: The `recipe`, and the changes to its `TrainSettings` that all trials share.
        seeds: The seeds of each trial.
        device: Where to train.
    """

    graph: Graph
    folder: Path
    settings: BuildSettings
    training: Mapping[str, Any]
    seeds: range
    device: str

    def __post_init__(self) -> None:
        self.settings = lspi_prep.resolve_settings(self.graph, self.settings)
        self._measured: dict[str, list[PathStatistics]] = {}
        self._current_build: Path | None = None

    def measure(self, deleted: float = 0.0, **changes: Any) -> list[PathStatistics]:
        """The paths' statistics once the share `deleted` of the nodes is gone, under `changes` to the settings."""
        key = repr((deleted, changes))
        if key not in self._measured:
            self._measured[key] = lspi_prep.measure(self._graph(deleted), self.settings, **changes)
        return self._measured[key]

    def closed_paths(self) -> list[PathStatistics]:
        """The statistics of the paths that return to their first type, whose kept neighbours a model reads."""
        return [path for path in self.measure() if path.path.is_closed]

    def run(self, trial: Trial) -> Outcome:
        """The outcome of `trial`. Seeds that were finished before come from disk, and the others are trained now."""
        settings = settings_for(self.graph, **{"model": "lspi", **self.training, **trial.train})
        built_paths = self.measure(trial.deleted, **trial.build)
        trained_paths = [_cut_to(path, settings.top_t) for path in built_paths]
        edges = 0 if settings.model == "mlp" else kept_edges([path for path in trained_paths if path.path.is_closed])
        if kept_edges(built_paths) > MAX_EDGES:
            log.info("Skipping %s: it would keep %s edges.", trial.labels, f"{kept_edges(built_paths):,}")
            return Outcome(trial, edges, [])

        # T enters a run's key through its paths, so builds with different T share the runs on a common prefix.
        files = {
            seed: self.folder / "runs" / f"{self._key(trial, trained_paths, replace(settings, top_t=None), seed)}.json"
            for seed in self.seeds
        }
        saved = {seed: _read_run(file) for seed, file in files.items() if file.exists()}
        projected_seed = self.seeds[0] if trial.tsne and can_project(self.graph) else None
        if projected_seed in saved and saved[projected_seed].projection is None:
            del saved[projected_seed]  # another study ran it without t-SNE
        missing = [seed for seed in self.seeds if seed not in saved]
        build = self._switch_build(trial, built_paths)
        if missing:
            if not build.exists():
                lspi_prep.build(self._graph(trial.deleted), build, self.settings, **trial.build)
            with lspi_prep.open_artifact(build) as artifact:
                summaries = describe_plans(artifact.summary_plans) if artifact.summary_plans else ""
                for seed, run in zip(missing, run_seeds(artifact, settings, missing, self.device), strict=True):
                    projection = project(self.graph, run.arrays["embeddings"]) if seed == projected_seed else None
                    saved[seed] = SavedSeed(
                        {**run.metrics, **run.embedding_scores(artifact.graph)}, projection, summaries
                    )
                    write_json(files[seed], to_plain(saved[seed]))
        projection = None if projected_seed is None else saved[projected_seed].projection
        runs = [saved[seed].metrics for seed in self.seeds]
        return Outcome(trial, edges, runs, projection, saved[self.seeds[0]].summaries)

    def drop_build(self) -> None:
        """Delete the latest trial's artifact, and `builds/` if that empties it. Resuming needs only `runs/`."""
        if self._current_build is not None:
            self._current_build.unlink(missing_ok=True)
            with suppress(OSError):
                self._current_build.parent.rmdir()
        self._current_build = None

    @cached_property
    def _fingerprint(self) -> str:
        return fingerprint(self.graph)

    def _graph(self, deleted: float) -> Graph:
        return without_nodes(self.graph, deleted) if deleted else self.graph

    def _switch_build(self, trial: Trial, paths: Sequence[PathStatistics]) -> Path:
        """Where the trial's artifact belongs. The previous trial's is deleted, unless they share it."""
        build = self.folder / "builds" / f"{self._key(trial, paths)}.h5"
        if build != self._current_build:
            self.drop_build()
        self._current_build = build
        return build

    def _key(self, trial: Trial, paths: Sequence[PathStatistics], *more: object) -> str:
        """A hash of the trial's graph, of what is selected on `paths` and summarised, and of `more`."""
        settings = self.settings.changed(**trial.build)
        selection = [(path.name, path.top_t) for path in paths]
        inputs = (self._fingerprint, trial.deleted, settings.criterion, selection, settings.summary_paths, more)
        return hashlib.sha256(repr(inputs).encode()).hexdigest()[:20]


def kept_edges(paths: Sequence[PathStatistics]) -> int:
    """How many edges `paths` keep together."""
    return sum(path.kept_edges for path in paths)


def _cut_to(path: PathStatistics, top_t: int | None) -> PathStatistics:
    """The path as a model reads it. Training's own T, if it has one, applies to large paths only."""
    if path.large and top_t is not None:
        return replace(path, top_t=top_t)
    return path


def _read_run(file: Path) -> SavedSeed:
    with naming(file, ValueError):
        return convert(json.loads(file.read_bytes()), SavedSeed)
