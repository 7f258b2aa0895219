"""`lspi-train`."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import Field, fields
from functools import partial
from pathlib import Path
from typing import Any, get_args

import click

import lspi_model
from lspi_model.runs.score_tables import graph_note
from lspi_model.settings import DEVICES, MODELS, RECIPES, TrainSettings
from lspi_prep.reporting import log

from .console import CONTEXT, Command, SectionOption, verbose_option
from .progress import show_progress
from .scores import show_metrics
from .source import PATH, options, threads_option

device_option = click.option("--device", type=click.Choice(DEVICES), default="auto", help="Where to compute.")
recipe_option = click.option(
    "--recipe", type=click.Choice(list(RECIPES)), default="default", help="Our settings, or the paper's."
)


_SETTINGS_BY_SECTION = {
    "Scores and saved files": ("k", "all_classes", "components"),
    "Network size and optimiser": (
        *("epochs", "patience", "batch_size", "learning_rate", "weight_decay"),
        *("hidden", "heads", "layers", "dropout", "input_dropout"),
    ),
}
"""The settings under each heading of `--help`. All other settings are research switches."""


def _create_setting_options() -> list[Callable[..., Any]]:
    """Create an option for each described field of `TrainSettings`, in the order of the sections of `--help`."""
    remaining = {setting.name: setting for setting in fields(TrainSettings) if hasattr(setting.type, "__metadata__")}
    sectioned = [
        _create_setting_option(remaining.pop(name), section)
        for section, names in _SETTINGS_BY_SECTION.items()
        for name in names
    ]
    return sectioned + [_create_setting_option(setting, "Research switches") for setting in remaining.values()]


def _create_setting_option(setting: Field[Any], section: str) -> Callable[..., Any]:
    """Create the option for `setting` under the heading `section`. Its default, None, means the recipe's value."""
    value_type, meta = get_args(setting.type)
    flag, defaults = setting.name.replace("_", "-"), f"default: {setting.default}"
    if setting.name in RECIPES["paper"]:
        defaults += f"; paper: {RECIPES['paper'][setting.name]}"
    create_option = partial(click.option, cls=SectionOption, section=section, help=f"{meta.description}  [{defaults}]")
    if value_type is bool:
        return create_option(f"--{flag}/--no-{flag}", default=None, show_default=False)
    choices = get_args(value_type)
    return create_option(f"--{flag}", type=click.Choice(choices) if choices else value_type)


@click.command(cls=Command, context_settings=CONTEXT)
@click.argument("file", type=PATH)
@click.option("--out", type=PATH, help="The run directory.  [default: a new one under runs/]")
@click.option(
    "--model",
    type=click.Choice(list(MODELS)),
    default="auto",
    help="auto weighs the LSPI network against trees. mlp sees only own features.",
)
@click.option("--runs", type=int, default=1, help="How many seeds to train, for a mean and a spread.")
@click.option("--seed", type=int, default=0, help="The first seed.")
@click.option("--final", is_flag=True, help="Then train on every label, with what validation chose, for deployment.")
@click.option("--report", is_flag=True, help="Also write report.html in the run directory. It needs the plot extra.")
@recipe_option
@click.option("--T", "top_t", type=int, help="Cut large paths to their best T neighbours.  [default: as built]")
@device_option
@threads_option
@verbose_option
@options(*_create_setting_options())
@click.version_option(package_name="lspi")
def main(file: Path, out: Path | None, **given: Any) -> None:
    """Train on the artifact FILE, evaluate, and save the run. HAN and link prediction have defaults of their own."""
    from lspi_model.runs.training import new_run_folder

    changes = {name: value for name, value in given.items() if value is not None}
    start_time = time.perf_counter()
    with nullcontext(out) if out else new_run_folder(file, given["model"]) as directory, show_progress() as progress:
        metrics = lspi_model.train(file, directory, progress=progress, **changes)
    show_metrics(metrics, time.perf_counter() - start_time)
    log.info("Saved the run in %s", directory)
    for note in graph_note(metrics):
        click.echo(note)
