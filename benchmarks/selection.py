"""Top-T selection on the large paths of the paper's datasets, against blocked SciPy and blocked torch."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lspi_prep
from lspi_prep.kernels.ranking import Kept
from lspi_prep.paths.degrees import count_degrees
from lspi_prep.paths.selection import make_scorer, select_blocks
from lspi_prep.paths.walks import walk_of
from lspi_prep.workers import block_map

from .selection_peers import blocked_scipy, blocked_torch, fastest
from .timing import best_of, duration, ratio


def select(graph: Any, paths: list[Any], top_t: int, threads: int | None = None) -> list[Kept]:
    """Go from the graph to the ranked rows, by way of the exact degrees, and return the last path's blocks."""
    with block_map(threads) as run:
        scorer = make_scorer(graph.nodes[graph.target].features)
        for path in paths:
            blocks: list[Kept] = []
            walk = walk_of(graph, path)
            blocks += select_blocks(walk, scorer, count_degrees(walk, run).counts, top_t, run)
    return blocks


def compare(graph: Any, paths: list[Any], top_t: int, sample: int = 0) -> dict[str, str]:
    """Wall times on all cores. The peers are extrapolated from `sample` rows, if that is given."""
    seconds = best_of(lambda: select(graph, paths, top_t), 2 if sample else 7)
    scipy, torch = (
        sum(fastest(peer, graph, path, top_t, sample) for path in paths) for peer in (blocked_scipy, blocked_torch)
    )
    return {
        "lspi": duration(seconds),
        "SciPy": duration(scipy),
        "torch": duration(torch),
        "Lead": ratio(min(scipy, torch), seconds),
    }


def run(folder: Path) -> Iterator[dict[str, str]]:
    for name in ("acm", "imdb", "yelp"):
        graph = lspi_prep.load_dataset(name)
        paths = [path.path for path in lspi_prep.measure(graph, degree="normalized") if path.large]
        yield {"Data": f"{name}: {', '.join(path.name for path in paths)}"} | compare(graph, paths, 500)
