"""Train on an artifact over several seeds, and keep the results in a run folder."""

import inspect
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, fields, replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import lspi_prep
from lspi_prep.arguments import checked_arguments
from lspi_prep.artifact.reader import Artifact, open_artifact
from lspi_prep.errors import LspiError, unknown
from lspi_prep.files import PathLike, replacing, write_json, write_table
from lspi_prep.graph import Graph
from lspi_prep.reporting import Progress, silent
from lspi_prep.settings import BuildSettings
from lspi_prep.tasks.periods import periods_of

from ..settings import TrainSettings
from ..tasks.base import Scores
from .baselines import compare, own_features_run
from .locating import GraphLike, artifact_path
from .metrics import METRICS_FILE, Metrics, over_seeds, spread, targets_checksum
from .saving import save_network
from .seeds import Run, refuse_unused, run_seeds, settings_for
from .threads import limited_threads
from .trained import GRAPH_FILE, TrainedRun, check_free

BUILD_KEYWORDS = tuple(setting.name for setting in fields(BuildSettings))


@checked_arguments
def train(
    artifact: GraphLike,
    out: PathLike | None = None,
    settings: TrainSettings | None = None,
    *,
    build: BuildSettings | None = None,
    recipe: str = "default",
    seed: int = 0,
    runs: int = 1,
    final: bool = False,
    report: bool = False,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress = silent,
    **changes: Any,
) -> TrainedRun:
    """Train and evaluate a model for each of several seeds.

    Args:
        artifact: The file that `lspi_prep.build` wrote, or a `Graph`, which is built first.
        out: The folder in which to save the models, embeddings and predictions. It must not hold an earlier run.
            A graph's artifact is kept there as `graph.h5`. Without a folder, all is deleted with the result.
        settings: Every setting. By default, those of the `recipe` for the artifact's task.
        build: How to build a graph.
        recipe: `default` or `paper`.
        seed: The first seed.
        runs: How many seeds to train.
        final: Whether to train each seed again on every label, with what validation chose, for deployment. The scores
            are then the first training's on the validation part, and there is no test score.
        report: Whether to write `report.html` in `out`, as `write_report` does. It needs the `plot` extra.
        device: `auto`, `cpu` or `cuda`.
        threads: The most CPU threads to use. By default, every core.
        progress: Called with a stage's name, the steps done and the steps in all.
        **changes: Single `TrainSettings` to change, such as `model="han"` or `top_t=20`; and for a graph, single
            `BuildSettings`, such as `metapaths`. There, `top_t` is the build's.

    Returns:
        What `metrics.json` holds, as a dict that can also predict.

    >>> import lspi_prep
    >>> run = train(lspi_prep.load_dataset("demo"), epochs=20)
    >>> run["mean"]["test"]["macro_f1"] > 0.8, len(run.predict())
    (True, 1200)
    """
    if runs < 1 or not 0 <= seed < 2**32:
        raise LspiError("Give at least 1 run, and a seed from 0 to 2^32 - 1.")
    if settings is not None and recipe != "default":
        raise LspiError("Give either settings or a recipe. TrainSettings.for_recipe makes a recipe's settings.")
    if report:
        if out is None:
            raise LspiError(
                'report is written in the folder out. Give out, or call .report("FILE.html") on the result.'
            )
        from ..reports.run import write_report  # now, so that a missing extra costs no training
    from_graph = isinstance(artifact, Graph)
    build_changes = _take_build_changes(changes, build, from_graph)
    if out is not None:
        if Path(out).is_file():
            raise LspiError(f"{out} is a file, but out is the folder to save the run in.")
        check_free(Path(out), from_graph)
    with ExitStack() as cleanup:
        temporary = TemporaryDirectory(prefix="lspi-") if out is None or from_graph else None
        scratch = Path(cleanup.enter_context(temporary)) if temporary else Path()
        folder = scratch if out is None else Path(out)
        if isinstance(artifact, Graph):
            _settle(artifact, settings, recipe, changes)  # first, so that a wrong setting costs no build
            file = scratch / GRAPH_FILE
            lspi_prep.build(artifact, file, build, threads=threads, progress=progress, **build_changes)
        else:
            file = artifact_path(artifact)
        with open_artifact(file) as opened, limited_threads(threads):
            settings, recipe = _settle(opened.graph, settings, recipe, changes)
            metrics = _train(opened, folder, settings, recipe, range(seed, seed + runs), final, device, progress)
        if out is None:
            cleanup.pop_all()
            return TrainedRun(metrics, folder, file, temporary)
        if from_graph:
            with replacing(folder / GRAPH_FILE) as kept:
                shutil.move(file, kept)
            file = folder / GRAPH_FILE
        if report:
            with limited_threads(threads):
                write_report(folder, file, device=device)
        return TrainedRun(metrics, folder, file)


def _take_build_changes(changes: dict[str, Any], build: BuildSettings | None, from_graph: bool) -> dict[str, Any]:
    """Remove the build's keywords from `changes` and return them, if training is `from_graph`. Refuse unknown ones."""
    training_keywords = [setting.name for setting in fields(TrainSettings)]
    strangers = [name for name in changes if name not in (*training_keywords, *BUILD_KEYWORDS)]
    if strangers:
        own = [name for name in inspect.signature(train).parameters if name != "changes"]
        raise unknown("setting", strangers[0], dict.fromkeys([*training_keywords, *BUILD_KEYWORDS, *own]))
    if from_graph:
        return {name: changes.pop(name) for name in BUILD_KEYWORDS if name in changes}
    misplaced = [name for name in changes if name not in training_keywords]
    if build is not None or misplaced:
        name = misplaced[0] if misplaced else "build"
        raise LspiError(f"{name} is for building, and this artifact is built. Give train a graph, or build it again.")
    return {}


def _settle(
    graph: Graph, settings: TrainSettings | None, recipe: str, changes: dict[str, Any]
) -> tuple[TrainSettings, str]:
    """The settings for `graph` that the arguments of `train` come to, and the name of their recipe."""
    if settings is None:
        settings = settings_for(graph, recipe, **changes)
    else:
        settings, recipe = replace(settings, **changes), "custom"
    refuse_unused(changes, graph, settings)
    return settings, recipe


def _train(
    opened: Artifact,
    folder: Path,
    settings: TrainSettings,
    recipe: str,
    seeds: range,
    final: bool,
    device: str,
    progress: Progress,
) -> Metrics:
    """Train the `seeds` on the `opened` artifact, and write the run to `folder`."""
    periods = periods_of(opened.graph.task.part_times(opened.graph), opened.graph.has_dates)
    pending = run_seeds(opened, settings, seeds, device, progress, final)
    # First, so that a folder that cannot be written costs no training.
    write_json(folder / "ids.json", {name: opened.node_ids(name) for name in opened.graph.embedded_types})
    results: list[Scores] = []
    own_features = None
    for run in pending:
        _save(run, folder / f"seed-{run.seed}")
        if not results:
            own_features = own_features_run(opened, run, device)
        comparison = compare(run, own_features, "test" if "test" in run.metrics else "validation")
        embedding_scores = {} if final else run.embedding_scores(opened.graph)
        results.append({**run.metrics, **embedding_scores, **comparison._asdict()})
    metrics = Metrics(
        source=opened.origin.name,
        checksum=opened.origin.checksum,
        targets_checksum=targets_checksum(opened.graph),
        recipe=recipe,
        final=final,
        periods=periods,
        settings=asdict(settings),
        runs=results,
        mean=over_seeds(results, np.mean),
        std=over_seeds(results, spread),
    )
    write_json(folder / METRICS_FILE, metrics, indent=2)
    return metrics


@contextmanager
def new_run_folder(artifact: PathLike, model: str) -> Iterator[Path]:
    """Make and yield the first free folder of `runs/NAME-MODEL-1`, `-2`, ..., named after `artifact` and `model`.

    Making it is what claims it, so runs that start together get a folder each. If it stays empty, it is removed.
    """
    for number in count(1):
        folder = Path("runs", f"{Path(artifact).stem}-{model}-{number}")
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
    try:
        yield folder
    finally:
        with suppress(OSError):
            os.removedirs(folder)


def _save(run: Run, folder: Path) -> None:
    try:
        folder.mkdir()
    except FileExistsError as error:
        raise LspiError(f"Another run is writing to {folder.parent}. Choose another --out.") from error
    for name, array in run.arrays.items():
        with replacing(folder / f"{name}.npy") as temporary, temporary.open("wb") as file:
            np.save(file, array)
    if run.predictions is not None:
        write_table(folder / "predictions.csv", run.predictions.columns())
    save_network(run.network, folder)
