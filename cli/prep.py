"""`lspi-prep`."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import lspi_prep
from lspi_prep.reporting import log
from lspi_prep.settings import DEFAULT_MAX_HOPS, DEFAULT_MIX_COLUMNS, DEFAULT_WAIT_SECONDS

from .console import CONTEXT, Group, verbose_option
from .progress import show_progress
from .source import (
    PATH,
    file_name,
    load_source,
    setting_options,
    source_options,
    take_settings,
    threads_option,
)
from .tables import format_option, show

if TYPE_CHECKING:
    from lspi_prep import PathStatistics

_DEGREES = {
    "name": ("Path", ""),
    "degree_sum": ("Degree sum", ","),
    "mean_degree": ("Mean", ",.2f"),
    "min_degree": ("Min", ","),
    "median_degree": ("Median", ",.7g"),
    "max_degree": ("Max", ","),
}
_STATISTICS = _DEGREES | {
    "relative_difference": ("R %", ",.2f"),
    "large": ("Size", ""),
    "kept_share": ("Kept", ".1%"),
}
_CANDIDATES = _DEGREES | {
    "agreement": ("Agree", ".0%"),
    "coverage": ("Cover", ".0%"),
    "cost": ("Cost", ",.0f"),
    "verdict": ("Verdict", ""),
    "reason": ("Why", ""),
}
_NEIGHBORS = {
    "metapath": ("Path", ""),
    "rank": ("Rank", "d"),
    "id": ("Neighbour", ""),
    "transit_probability": ("Transit probability", ".6f"),
    "similarity": ("Similarity", ".4f"),
    "score": ("Score", ".6f"),
    "label": ("Label", ""),
    "through": ("Through", ""),
}

scheduler_option = click.option("--scheduler", metavar="ADDRESS", help="Run the row blocks on this Dask cluster.")
wait_option = click.option(
    "--wait",
    type=float,
    metavar="SECONDS",
    help=f"How long to wait while the cluster has no worker.  [default: {DEFAULT_WAIT_SECONDS}]",
)


@click.group(cls=Group, context_settings=CONTEXT)
@verbose_option
@click.version_option(package_name="lspi")
def main() -> None:
    """Measure meta-paths and keep each node's exact best T neighbours."""


@main.command()
@source_options
@setting_options
@click.option(
    "--like", type=PATH, metavar="FILE.h5", help="Take paths, T, column encodings and the split from this artifact."
)
@click.option(
    "--extend",
    type=PATH,
    metavar="FILE.h5",
    help="The source holds only new rows: add them to this artifact's graph, as --like would.",
)
@click.option("--repeats", is_flag=True, help="For links with times: also predict targets that the source has had.")
@click.option("--out", type=PATH, help="The artifact to write.  [default: artifacts/NAME.h5]")
@threads_option
@scheduler_option
@wait_option
@verbose_option
def build(
    like: Path | None,
    extend: Path | None,
    repeats: bool,
    out: Path | None,
    threads: int | None,
    scheduler: str | None,
    wait: float | None,
    **given: Any,
) -> None:
    """Write an artifact for lspi-train. Without any meta-path, choose a good set."""
    from rich import filesize

    changes = take_settings(given)
    graph = load_source(**given, like=like, extend=extend, repeats=repeats)
    out = out or Path("artifacts", f"{file_name(graph)}.h5")
    with show_progress() as progress:
        paths = lspi_prep.build(
            graph,
            out,
            like=like,
            extend=extend,
            threads=threads,
            scheduler=scheduler,
            wait=wait,
            progress=progress,
            **changes,
        )
    if paths:
        _show_statistics(paths, "table")
    log.info("Wrote %s (%s)", out, filesize.decimal(out.stat().st_size))


@main.command()
@click.argument("file", type=PATH, required=False)
@source_options
@setting_options
@format_option
@click.option("--plot", type=PATH, help="Draw the degree distributions in this PNG, SVG or PDF file.")
@threads_option
@scheduler_option
@wait_option
@verbose_option
def stats(
    file: Path | None,
    style: str,
    plot: Path | None,
    threads: int | None,
    scheduler: str | None,
    wait: float | None,
    **given: Any,
) -> None:
    """Print each meta-path's degree statistics, from the artifact FILE or straight from a source."""
    changes = take_settings(given)
    if file is None:
        graph = load_source(**given)
        with show_progress() as progress:
            paths = lspi_prep.measure(
                graph, threads=threads, scheduler=scheduler, wait=wait, progress=progress, **changes
            )
    elif given["dataset"] or given["graph"] or given["predict"] or changes:
        raise click.UsageError(f"FILE shows an artifact as it was built. To try other settings, use --graph {file}.")
    else:
        with lspi_prep.open_artifact(file) as artifact:
            log.info("Built from %s", artifact.origin.name)
            paths = lspi_prep.Rows(artifact.paths.values())
    if plot:
        lspi_prep.plot_degrees(paths, plot)
    _show_statistics(paths, style)


@main.command()
@source_options
@click.option("--max-hops", type=int, default=DEFAULT_MAX_HOPS, help="The longest paths to list.")
@format_option
@threads_option
@verbose_option
def paths(max_hops: int, style: str, threads: int | None, **given: Any) -> None:
    """List the meta-paths that the schema allows, and why a build would use each or not."""
    from lspi_prep.paths.dated import has_dated_target

    graph = load_source(**given)
    with show_progress() as progress:
        candidates = lspi_prep.find_metapaths(graph, max_hops, threads=threads, progress=progress)
    rows = [candidate.summary() for candidate in candidates]
    chances = [candidate.chance for candidate in candidates if candidate.chance is not None]
    notes = []
    if not candidates:
        notes.append(f"No meta-path of at most {max_hops} hops leads anywhere from {graph.target}.")
    if any(candidate.summarised and not candidate.chosen for candidate in candidates):
        notes.append("Summarised: a build summarises the path, but keeps no neighbours on it.")
    if candidates:
        notes.append(
            "Cost: selection's estimated work, in millions of edges. A core follows about 300 million a second."
        )
    if candidates and has_dated_target(graph):
        notes.append(f"Degrees: of the {graph.target} nodes up to the latest training one, each as of its own time.")
    if chances:
        notes.append(f"Agree: walks between training nodes that join equal labels; about {chances[0]:.0%} by chance.")
        notes.append("Cover: training nodes that reach another one.")
    if style in ("table", "markdown"):
        for row in rows:
            row.update(verdict=_verdict(row["chosen"], row["summarised"]), cost=math.ceil(row["cost"] / 1e6))
    show(rows, _CANDIDATES, style, notes)


@main.command()
@click.argument("file", type=PATH)
@click.argument("node_id")
@click.option("--metapath", help="Show this path only. It may be any path of the schema.")
@click.option("--top", type=click.IntRange(min=1), help="Show only the best so many of each path.")
@format_option
@verbose_option
def neighbors(file: Path, node_id: str, metapath: str | None, top: int | None, style: str) -> None:
    """Show a node's kept neighbours, best first, with their labels and the nodes that connect them.

    The score is transit probability times similarity.
    """
    from lspi_prep.graph.id_types import spellings_of

    with lspi_prep.open_artifact(file) as artifact:
        found = lspi_prep.connections(artifact, node_id, metapath, top)
        if metapath is None and not artifact.paths:
            note = f"{file} keeps no neighbours. To follow a path from {node_id}, name it with --metapath."
        else:
            note = f"{node_id} has no neighbours."
    rows = [neighbor._asdict() | {"id": spellings_of(neighbor.id)[0]} for neighbor in found]
    show(rows, _NEIGHBORS, style, [] if rows else [note])


def _verdict(chosen: bool, summarised: bool) -> str:
    if chosen:
        return "chosen"
    return "summarised" if summarised else "left out"


@main.command()
@click.argument("file", type=PATH)
@click.option("--out", type=PATH, required=True, help="The table to write: Parquet if its name ends so, else CSV.")
@click.option(
    "--mix-columns",
    type=click.IntRange(min=0),
    default=DEFAULT_MIX_COLUMNS,
    help="How many of the commonest categories, words or ids of each mix to write.",
)
@verbose_option
def features(file: Path, out: Path, mix_columns: int) -> None:
    """Write each target node's path summaries and label votes from the artifact FILE, for a model of your own."""
    import pyarrow

    from lspi_prep.files import write_table

    if out.suffix.lower() in (".h5", ".hdf5") or out.resolve() == file.resolve():
        raise click.UsageError(f"--out names the table to write, such as features.csv, and not an artifact: {out}.")
    table = lspi_prep.path_features(file, mix_columns)
    numbers = [pyarrow.array(cells, from_pandas=True) for cells in table.matrix.T]  # NaN becomes an empty cell
    write_table(out, {"id": table.ids, **dict(zip(table.names, numbers, strict=True))})
    log.info("Wrote %s: %s rows, with an id and %s features", out, f"{len(table.ids):,}", f"{len(table.names):,}")
    if table.mix_names:
        log.info("%s rarer mix features are left out. --mix-columns adds more.", f"{len(table.mix_names):,}")


def _format_suggestion(row: Mapping[str, Any]) -> str:
    """Format the `suggested_t` of a statistics `row`, and mark it if the cap put it below both degrees."""
    is_capped = row["suggested_t"] < math.floor(min(row["mean_degree"], row["median_degree"]))
    return f"{row['suggested_t']:,}{' (capped)' if is_capped else ''} for {row['name']}"


def _show_statistics(paths: Iterable["PathStatistics"], style: str) -> None:
    rows = [path.summary() for path in paths]
    notes = [f"{row['name']} and {row['same_as']} have identical neighbourhoods." for row in rows if row["same_as"]]
    suggested = [_format_suggestion(row) for row in rows if row["large"] and row["suggested_t"] < row["max_degree"]]
    if not rows:
        notes.append("No meta-path is measured, and no neighbours are kept. `lspi-prep paths` says why.")
    if suggested:
        notes.append(f"Suggested T, between the mean and median degree: {', '.join(suggested)}.")
    if style in ("table", "markdown"):
        rows = [row | {"large": "large" if row["large"] else "small"} for row in rows]
    show(rows, _STATISTICS, style, notes)
