"""Run benchmark suites, and print each one's figures as a Markdown table."""

import importlib
import tempfile
from pathlib import Path

import click
from lspi_cli.tables import show

SUITES = (
    "selection",
    "shapes",
    "featureless",
    "startup",
    "training",
    "readers",
    "features",
    "summaries",
    "cutoffs",
    "links",
    "scale",
    "training_scale",
    "busy",
    "link_scale",
    "time_scale",
    "explanations",
    "one_node",
    "accuracy",
    "tasks",
)


@click.command()
@click.argument("suites", nargs=-1, type=click.Choice(SUITES))
def main(suites: tuple[str, ...]) -> None:
    """Run SUITES (default: all) on an otherwise idle Linux machine, with LSPI_DATA_DIR set to the real datasets."""
    for suite in suites or SUITES:
        with tempfile.TemporaryDirectory() as folder:
            rows = []
            for row in importlib.import_module(f"benchmarks.{suite}").run(Path(folder)):
                click.echo(row, err=True)
                rows.append(row)
        click.echo(f"\n## {suite}\n")
        show(rows, {name: (name, ">" * (number > 0)) for number, name in enumerate(rows[0])}, "markdown")


if __name__ == "__main__":
    main()
