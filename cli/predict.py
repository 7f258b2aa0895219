"""`lspi-predict`."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import lspi_model
from lspi_model.settings import DEFAULT_LINKS
from lspi_prep.files import write_blocks, write_csv, write_json, write_table
from lspi_prep.reporting import log

from .console import CONTEXT, Command, printable
from .source import PATH
from .train import device_option

if TYPE_CHECKING:
    from lspi_model import Explanations


@click.command(cls=Command, context_settings=CONTEXT)
@click.argument("run", metavar="RUN_DIR", type=PATH)
@click.argument("file", type=PATH)
@click.option("--out", type=PATH, help="A CSV or .parquet file.  [default: CSV on standard output]")
@click.option("--node", "nodes", multiple=True, metavar="ID", help="Predict for this node only; repeat for more.")
@click.option("--top", type=int, help=f"New links for each node, or similar nodes.  [default: {DEFAULT_LINKS}]")
@click.option("--pairs", type=PATH, help="Score the links in this table, with columns source and target.")
@click.option("--all-classes", is_flag=True, help="Give every class's probability, however many there are in all.")
@click.option("--explain", is_flag=True, help="Say why: each path's contribution, and the evidence behind it.")
@click.option("--class", "of_class", metavar="NAME", help="The class to explain.  [default: the predicted one]")
@click.option(
    "--format", "style", type=click.Choice(["table", "json"]), help="How to print explanations.  [default: table]"
)
@click.option("--similar", is_flag=True, help="List the nodes that are most like the one given with --node.")
@click.option("--node-type", metavar="TYPE", help="For --similar with a link model: the type of that node.")
@click.option("--new-graph", is_flag=True, help="FILE holds another graph than the one that the model learned from.")
@device_option
@click.version_option(package_name="lspi")
def main(
    run: Path,
    file: Path,
    out: Path | None,
    nodes: tuple[str, ...],
    top: int | None,
    pairs: Path | None,
    all_classes: bool,
    explain: bool,
    of_class: str | None,
    style: str | None,
    similar: bool,
    node_type: str | None,
    new_graph: bool,
    device: str,
) -> None:
    """Predict classes, values or new links, for the nodes of the artifact FILE from a saved run.

    FILE may hold a grown graph. The run's seeds are averaged; give RUN_DIR/seed-N for one alone.
    """
    if out and out.suffix.lower() in (".h5", ".hdf5", ".safetensors"):
        raise click.UsageError(
            f"--out writes a table, and would overwrite or pose as {out}. Name a .csv or .parquet file."
        )
    if similar and (len(nodes) != 1 or pairs or explain):
        raise click.UsageError("--similar needs exactly one --node, and takes neither --pairs nor --explain.")
    if node_type and not similar:
        raise click.UsageError("--node-type is for similar nodes. Add --similar, or leave it out.")
    if all_classes and (similar or explain or pairs):
        raise click.UsageError("--all-classes takes none of --similar, --explain and --pairs.")
    if explain:
        explanations = lspi_model.explain(
            run, file, nodes=nodes, top=top, pairs=pairs, of_class=of_class, new_graph=new_graph, device=device
        )
        _show_explanations(explanations, style, out)
        return
    if of_class or style:
        raise click.UsageError("--class and --format are for explanations. Add --explain, or leave them out.")
    tables: Iterable[Any]
    if similar:
        count = DEFAULT_LINKS if top is None else top
        table = lspi_model.similar(run, file, nodes[0], count, node_type=node_type, new_graph=new_graph, device=device)
        tables = [table]
    elif pairs:
        tables = [lspi_model.predict(run, file, nodes=nodes, top=top, pairs=pairs, new_graph=new_graph, device=device)]
    else:
        from lspi_model.runs.prediction import predicted_blocks  # not above, so that --help loads no torch

        tables = predicted_blocks(run, file, nodes, top, all_classes, new_graph, device)
    blocks = (table.as_text().columns() for table in tables)
    if out:
        write_blocks(out, blocks)
        log.info("Wrote %s", out)
    else:
        for number, columns in enumerate(blocks):
            write_csv(sys.stdout.buffer, columns, header=number == 0)


def _show_explanations(explanations: "Explanations", style: str | None, out: Path | None) -> None:
    """Print the `explanations` in this `style`, or write them to `out`: as JSON if either says so, else as a table."""
    if out is None and style == "json":
        click.echo(json.dumps(explanations.to_list(), indent=2))
    elif out is None:
        click.echo(printable(str(explanations)))
    else:
        if style == "json" or out.suffix.lower() == ".json":
            write_json(out, explanations.to_list(), indent=2)
        else:
            write_table(out, explanations.columns())
        log.info("Wrote %s", out)
