"""The options that name a graph and say what to build from it."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import lspi_prep
from lspi_prep.reporting import log
from lspi_prep.settings import DATASETS, DEFAULT_TAU, DEFAULT_TOP_T, DEGREE_MEASURES, BuildSettings

if TYPE_CHECKING:
    from lspi_prep import Graph

PATH = click.Path(path_type=Path, readable=False)


def options(*decorators: Callable[..., Any]) -> Callable[..., Any]:
    """Several click options as one decorator."""

    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


source_options = options(
    click.option("--dataset", type=click.Choice(DATASETS), help="A named dataset, with its preset paths, tau and T."),
    click.option("--graph", type=PATH, help="A graph.toml, a MAGNN, HGB or OGB folder, or an artifact."),
    click.option(
        "--data-dir", type=PATH, help="Where datasets live.  [default: $LSPI_DATA_DIR, else the user's cache]"
    ),
    click.option("--predict", metavar="RELATION", help="Hold out edges of this relation, for link prediction."),
    click.option(
        "--split-seed",
        type=click.IntRange(min=0),
        default=0,
        help="Seed for a split that the source does not give.",
    ),
)
threads_option = click.option("--threads", type=int, help="Threads to use.  [default: every core]")
setting_options = options(
    click.option("--metapath", "metapaths", multiple=True, help="As PAP or paper-author-paper; repeat for more."),
    click.option("--auto-paths", is_flag=True, help="Choose paths automatically, even if the source names some."),
    click.option(
        "--tau",
        type=float,
        help="A path is large if its degree sum exceeds the smallest by this percentage: 0 for all, inf for none.  "
        f"[default: the preset's, else {DEFAULT_TAU:g} or a mean degree above T]",
    ),
    click.option(
        "--T",
        "top_t",
        type=int,
        help=f"Neighbours kept on large paths.  [default: the preset's, else {DEFAULT_TOP_T}]",
    ),
    click.option(
        "--degree",
        type=click.Choice(DEGREE_MEASURES),
        help="Sum degrees, or their square roots.  [default: neighbors]",
    ),
)


def take_settings(given: dict[str, Any]) -> dict[str, Any]:
    """Remove `setting_options` from a command's arguments, and return the `BuildSettings` that they change."""
    changes = {}
    for name in ("metapaths", "tau", "top_t", "degree"):
        value = given.pop(name)
        if value not in (None, ()):
            changes[name] = value
    if given.pop("auto_paths"):
        if "metapaths" in changes:
            raise click.UsageError("Give either --metapath or --auto-paths.")
        changes["metapaths"] = ()
    BuildSettings(**changes)  # refuse bad values before the graph is read
    return changes


def file_name(graph: "Graph") -> str:
    """What to call a graph's outputs by default."""
    return Path(graph.origin.name.removesuffix(" (synthetic)")).name


def load_source(
    dataset: str | None,
    graph: Path | None,
    data_dir: Path | None,
    predict: str | None,
    split_seed: int,
    like: Path | None = None,
    extend: Path | None = None,
    repeats: bool = False,
) -> "Graph":
    """Load the graph that `source_options` name, as following the artifact `like` or `extend`, and describe it."""
    if graph is not None and dataset is None:
        loaded = lspi_prep.load_graph(graph, predict=predict, seed=split_seed, like=like, extend=extend)
    elif dataset is not None and graph is None:
        loaded = lspi_prep.load_dataset(dataset, data_dir)
        if predict:
            loaded = lspi_prep.hold_out(loaded, predict, seed=split_seed)
    else:
        raise click.UsageError("Give one source: --dataset NAME or --graph PATH.")
    if repeats:
        loaded = loaded.task.with_repeats(loaded)
    log.info("Read %s", loaded.describe())
    return loaded
