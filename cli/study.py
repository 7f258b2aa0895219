"""`lspi-study`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import lspi_model
from lspi_model.studies import DEFAULT_RUNS, PAPER_DATASETS, STUDIES
from lspi_prep.settings import BuildSettings

from .console import CONTEXT, Group, verbose_option
from .progress import show_progress
from .source import PATH, file_name, load_source, options, setting_options, source_options, take_settings
from .tables import show
from .train import device_option, recipe_option

if TYPE_CHECKING:
    from lspi_model import StudyResult

run_options = options(
    click.option("--runs", type=int, default=DEFAULT_RUNS, help="Seeds for each trial."),
    click.option("--epochs", type=int, help="The most epochs of a run.  [default: the recipe's]"),
    device_option,
    click.option("--out", type=PATH, help="The folder for tables, report and scores.  [default: studies/NAME]"),
    verbose_option,
)


@click.group(cls=Group, context_settings=CONTEXT)
@click.version_option(package_name="lspi")
def main() -> None:
    """Run the paper's experiments on any graph. Repeat a command to resume it."""


def _add_study(name: str, about: str) -> None:
    @main.command(name, help=about, short_help=about)
    @source_options
    @setting_options
    @recipe_option
    @run_options
    def study(recipe: str, runs: int, epochs: int | None, device: str, out: Path | None, **given: Any) -> None:
        settings = BuildSettings(**take_settings(given))
        graph = load_source(**given)
        out = out or Path("studies", file_name(graph))
        training = _training_changes(epochs)
        with show_progress() as progress:
            results = lspi_model.run_study(
                name, graph, out, settings, recipe=recipe, runs=runs, device=device, progress=progress, **training
            )
        _show(results)


for _name, _about in (STUDIES | {"all": "All five studies, in one report."}).items():
    _add_study(_name, _about)


@main.command()
@click.option(
    "--dataset",
    "datasets",
    type=click.Choice(PAPER_DATASETS),
    multiple=True,
    default=PAPER_DATASETS,
    help="Repeat for more.",
)
@click.option("--data-dir", type=PATH, help="Where datasets live, as for lspi-prep.")
@run_options
def paper(data_dir: Path | None, epochs: int | None, out: Path | None, **given: Any) -> None:
    """Every experiment of the paper, as it ran them."""
    out = out or Path("studies", "paper")
    with show_progress() as progress:
        results = lspi_model.run_paper(out, data_dir, progress=progress, **given, **_training_changes(epochs))
    _show(results)


def _training_changes(epochs: int | None) -> dict[str, Any]:
    return {} if epochs is None else {"epochs": epochs}


def _show(results: list["StudyResult"]) -> None:
    for result in results:
        rows = result.text_rows()
        layout = {}
        for number, heading in enumerate(rows[0]):
            is_label = number < len(result.label_names)
            layout[heading] = (heading, "" if is_label else ">")  # scores are text already, to be aligned right
        click.echo(f"\n{result.source}: {result.study}")
        show(rows, layout, notes=[*result.notes, *result.left_out])
