"""A run's report."""

from pathlib import Path

from lspi_prep.arguments import checked_arguments
from lspi_prep.artifact.reader import Artifact
from lspi_prep.errors import LspiError, counted
from lspi_prep.files import PathLike
from lspi_prep.summaries.report import describe_plans

from ..runs.trained import load_run
from . import figures  # noqa: F401  so that importing this module checks the whole `plot` extra
from .data import data_section, paths_section
from .page import write_page
from .saved_run import SavedRun, open_run
from .scores import importance_section, scores_section
from .wording import WITHIN_SPREAD

REPORT_FILE = "report.html"


@checked_arguments
def write_report(
    run: PathLike, artifact: PathLike | None = None, out: PathLike | None = None, *, device: str = "auto"
) -> Path:
    """Write one self-contained HTML page on a saved run. It needs the `plot` extra.

    Args:
        run: The run folder.
        artifact: The artifact that the run was trained on. By default, the folder's `graph.h5`.
        out: The page to write, whose name ends in `.html`. By default, `report.html` in the run folder.
        device: `auto`, `cpu` or `cuda`, for the explanations.

    Returns:
        The page's path.
    """
    page = Path(run, REPORT_FILE) if out is None else Path(out)
    if page.suffix.lower() not in (".html", ".htm"):
        raise LspiError(f"out names the page to write, so it must end in .html, unlike {page}.")
    with open_run(load_run(run, artifact), device) as saved:
        sections = [
            scores_section(saved),
            importance_section(saved),
            *saved.model.design.task.report_sections(saved),
            data_section(saved.artifact.graph),
            paths_section(list(saved.artifact.paths.values()), _summary_lines(saved.artifact)),
        ]
    write_page(page, f"Run on {saved.metrics['source']}", _method(saved), sections)
    return page


def _summary_lines(artifact: Artifact) -> list[str]:
    """What `artifact` summarises along each path, and by which scores it ranks links."""
    lines = describe_plans(artifact.summary_plans).splitlines() if artifact.summary_plans else []
    if artifact.link_scores:
        lines.append(f"Candidate links have {counted(len(artifact.link_scores), 'score')}:")
        lines += [f"  {score.name}" for score in artifact.link_scores]
    return lines


def _method(run: SavedRun) -> str:
    """The paragraph on how the numbers of `run` were made."""
    metrics, seeds = run.metrics, len(run.metrics["runs"])
    model = f"The model is {metrics['settings']['model']}, with the {metrics['recipe']} recipe"
    if seeds == 1:
        return f"{model} and seed {metrics['runs'][0]['seed']}."
    return (
        f"{model}. Scores are means ± standard deviations over {seeds} seeds. {WITHIN_SPREAD} "
        "Plots, errors and explanations are of the seeds' mean prediction."
    )
