"""Building at ogbn-mag's size, and at a tenth of it. Blocked torch is extrapolated from sampled rows."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import lspi_prep
from lspi_prep.paths.syntax import parse_metapath

from .graphs import make_graph, write_magnn
from .selection_peers import blocked_torch, fastest
from .timing import command, duration, ratio

SIZES = (73_600, 736_000)
PATHS = ("0-1-0", "0-2-0")
TOP_T, CHECKED_ROWS = 100, 100


def check_rows(graph: Any, artifact: Path) -> int:
    """Hold sampled rows to a float64 brute force; return how many were checked."""
    features = graph.nodes["0"].features.astype(np.float64)
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    with lspi_prep.open_artifact(artifact) as opened:
        for name, relation in zip(PATHS, graph.relations, strict=True):
            kept, matrix = opened.ranked(name), relation.matrix.astype(np.float64)
            sizes = np.maximum(matrix.sum(axis=0), 1)
            for row in np.random.default_rng(1).choice(len(features), CHECKED_ROWS, replace=False):
                first = matrix[[row]].toarray()[0]
                transit = matrix @ (first / first.sum() / sizes)
                scores = np.where(transit > 0, transit * (features @ features[row] + 1e-8), -np.inf)
                ours = slice(*kept.indptr[row : row + 2])
                best = np.sort(scores)[::-1][: min(TOP_T, np.count_nonzero(transit))]
                np.testing.assert_equal(opened.paths[name].degrees[row], np.count_nonzero(transit))
                for found in (kept.data[ours], scores[kept.indices[ours]]):
                    np.testing.assert_allclose(found, best, rtol=1e-5, atol=1e-6 * transit.max())
    return CHECKED_ROWS * len(PATHS)


def run(folder: Path) -> Iterator[dict[str, str]]:
    columns = {}
    for size in SIZES:
        graph, artifact = make_graph(size), folder / f"{size}.h5"
        build = ["lspi-prep", "build", "--graph", write_magnn(graph, folder / str(size)), "--tau", 0, "--out", artifact]
        build += [word for name in PATHS for word in ("--metapath", name)]
        peer = fastest(blocked_torch, graph, parse_metapath(graph, PATHS[1]), TOP_T, 512)
        one, two = (command(*build, "--threads", threads) for threads in (1, 2))
        checked = check_rows(graph, artifact)
        unasked = command("lspi-prep", "build", "--graph", folder / str(size), "--out", folder / "chosen.h5")
        with lspi_prep.open_artifact(artifact) as opened:
            pairs = opened.paths[PATHS[1]].summary()["degree_sum"]
        columns[f"{size:,} papers"] = {
            "Neighbour pairs on 0-2-0": f"{pairs:,}",
            "Whole build, two threads": str(two),
            "Blocked torch, selection on 0-2-0 alone": duration(peer),
            "Lead": ratio(peer, two.seconds),
            "Whole build, one thread": str(one),
            "Two threads against one": f"{one.seconds / two.seconds:.2f}x",
            "Sampled rows equal to the oracle": f"{checked} of {checked}",
            "Whole build with no options, two threads": str(unasked),
        }
    return (
        {"Measure": name} | {size: column[name] for size, column in columns.items()}
        for name in next(iter(columns.values()))
    )
