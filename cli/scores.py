"""A training run's scores as tables."""

from collections.abc import Mapping
from typing import Any

import click

from lspi_model.runs.score_tables import FINAL_NOTE, ScoreTable, build_main_tables, members_note, score_tables

from .console import is_verbose, printable
from .tables import show


def show_metrics(metrics: Mapping[str, Any], seconds: float) -> None:
    """Print the scores beside the baselines, and the most important paths. `--verbose` prints every table.

    Args:
        metrics: What `train` returned.
        seconds: The wall time of that call.
    """
    from lspi_prep.tasks.periods import describe_periods  # not above, so that --help loads no NumPy

    runs = metrics["runs"]
    seeds = f"mean ± standard deviation of {len(runs)} seeds" if len(runs) > 1 else f"seed {runs[0]['seed']}"
    click.echo(f"Trained {metrics['settings']['model']} on {printable(metrics['source'])} in {seconds:.1f} s, {seeds}")
    for line in describe_periods(metrics["periods"]):
        click.echo(line)
    for table in score_tables(metrics).values() if is_verbose() else build_main_tables(metrics):
        _show_table(table)
    click.echo()
    for note in members_note(metrics) if is_verbose() else []:
        click.echo(note)
    if metrics["final"]:
        click.echo(FINAL_NOTE)


def _show_table(table: ScoreTable) -> None:
    title, *scores = table.headings
    layout = {title: (title, "")} | {name: (name, ">") for name in scores}
    click.echo()
    show([dict(zip(layout, row, strict=True)) for row in table.rows], layout, notes=[table.note] if table.note else [])
