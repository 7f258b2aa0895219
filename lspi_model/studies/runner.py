"""Run studies on a graph, or all of the paper's on its three datasets."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lspi_prep import BuildSettings, Graph, load_dataset
from lspi_prep.arguments import checked_arguments
from lspi_prep.errors import LspiError, unknown
from lspi_prep.files import PathLike
from lspi_prep.reporting import Progress, silent

from ..reports.wording import WITHIN_SPREAD, listed
from . import DEFAULT_RUNS, PAPER_DATASETS, STUDIES
from .conclusions import conclude
from .plans import NEED_CLOSED_PATHS, PLANS, no_closed_path
from .report import write_report, write_tables
from .results import StudyResult
from .workspace import Workspace

PAPER_STUDIES = {"acm": tuple(STUDIES), "imdb": tuple(STUDIES)[:-1], "yelp": tuple(STUDIES)[:-1]}
"""The paper tests robustness on ACM alone."""


@checked_arguments
def run_study(
    study: str,
    graph: Graph,
    out: PathLike,
    settings: BuildSettings | None = None,
    *,
    recipe: str = "default",
    runs: int = DEFAULT_RUNS,
    device: str = "auto",
    progress: Progress = silent,
    **training: Any,
) -> list[StudyResult]:
    """Run one of the paper's experiments on a graph, and write `STUDY.csv`, `STUDY-runs.csv` and `STUDY.html`.

    Args:
        study: `compare`, `ablation`, `sweep`, `lengths`, `robustness`, or `all`.
        graph: A graph with labels, values or held-out links.
        out: The folder to write. Finished runs' scores stay in it, so a later call resumes where this one stopped.
        settings: The build settings from which the trials start. None takes the source's preset and the defaults.
        recipe: `default` or `paper`.
        runs: How many seeds each trial trains.
        device: `auto`, or a torch device such as `cpu` or `cuda`.
        progress: Called with a study's name, the trials done and the trials in all.
        **training: Single fields of `TrainSettings`, which override the recipe.

    Returns:
        A result for each study that ran.

    Example:
        >>> import lspi_model, lspi_prep, tempfile
        >>> graph = lspi_prep.load_dataset("demo")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     (result,) = lspi_model.run_study("lengths", graph, folder, runs=1, epochs=1)
        >>> [(row["model"], row["path"]) for row in result.rows()]
        [('HAN', 'PAP'), ('HAN', 'PAPAP'), ('LSPI', 'PAP'), ('LSPI', 'PAPAP')]
    """
    if study not in (*STUDIES, "all"):
        raise unknown("study", study, (*STUDIES, "all"))
    workspace = Workspace(
        graph, Path(out), settings or BuildSettings(), training | {"recipe": recipe}, _seeds(runs), device
    )
    results = _run(workspace, _possible_studies(study, workspace), progress)
    if study == "all" and not workspace.closed_paths():
        results[0].left_out.append(f"Left out: the studies {listed(NEED_CLOSED_PATHS)}, since {no_closed_path(graph)}.")
    write_report([(workspace, results)], _method(recipe, runs, training), Path(out, f"{study}.html"))
    return results


@checked_arguments
def run_paper(
    out: PathLike,
    data_dir: PathLike | None = None,
    *,
    datasets: Sequence[str] = PAPER_DATASETS,
    runs: int = DEFAULT_RUNS,
    device: str = "auto",
    progress: Progress = silent,
    **training: Any,
) -> list[StudyResult]:
    """Run every experiment of the paper, with its recipe and its splits into large and small paths.

    Args:
        out: The folder for `paper.html`, and for a folder of tables and scores per dataset.
        data_dir: Where datasets live, as for `load_dataset`.
        datasets: Any of `acm`, `imdb` and `yelp`.
        runs: How many seeds each trial trains.
        device: `auto`, or a torch device such as `cpu` or `cuda`.
        progress: Called with a study's name, the trials done and the trials in all.
        **training: Single fields of `TrainSettings`, which override the recipe.

    Returns:
        A result for each dataset and study.
    """
    for name in datasets:
        if name not in PAPER_STUDIES:
            raise unknown("dataset of the paper", name, PAPER_STUDIES)
    graphs = {name: load_dataset(name, data_dir) for name in datasets}  # a missing one fails before any work
    studied = []
    for name, graph in graphs.items():
        workspace = Workspace(
            graph,
            Path(out, name),
            BuildSettings(degree="normalized"),
            training | {"recipe": "paper"},
            _seeds(runs),
            device,
        )
        studied.append((workspace, _run(workspace, PAPER_STUDIES[name], progress)))
    write_report(studied, _method("paper", runs, training), Path(out, "paper.html"))
    return [result for _, results in studied for result in results]


def _possible_studies(study: str, workspace: Workspace) -> list[str]:
    """The studies that the name `study` stands for, without those that the graph's paths do not allow."""
    studies = list(STUDIES) if study == "all" else [study]
    if workspace.closed_paths():
        return studies
    cause = no_closed_path(workspace.graph)
    if study in NEED_CLOSED_PATHS:
        raise LspiError(f"The {study} study varies the neighbours on closed paths, but {cause}.")
    return [name for name in studies if name not in NEED_CLOSED_PATHS]


def _run(workspace: Workspace, studies: Sequence[str], progress: Progress) -> list[StudyResult]:
    results = []
    for study in studies:
        plan = PLANS[study](workspace)
        result = StudyResult(study, workspace.graph.origin.name, [], left_out=plan.left_out)
        for done, trial in enumerate(plan.trials):
            progress(f"{result.source}: {study}", done, len(plan.trials))
            result.outcomes.append(workspace.run(trial))
        result.notes = conclude(result, workspace.settings.degree)
        write_tables(result, workspace.folder)
        results.append(result)
    workspace.drop_build()
    return results


def _seeds(runs: int) -> range:
    if runs < 1:
        raise LspiError(f"A study needs at least 1 run of each trial, not {runs}.")
    return range(runs)


def _method(recipe: str, runs: int, training: dict[str, Any]) -> str:
    """The report's paragraph on how its numbers were made."""
    changes = "".join(f", {name} = {value}" for name, value in training.items())
    seeds = "The scores of 1 seed" if runs == 1 else f"Means ± standard deviations over {runs} seeds"
    return (
        f"{seeds}, with the {recipe} recipe{changes}. {WITHIN_SPREAD} "
        "Seconds are the training time of one run. Tables and figures named in brackets are those of the LSPI paper "
        "(arXiv:2405.18933)."
    )
