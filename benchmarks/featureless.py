"""Selection without features, where it is the best T of a sparse product, against `sparse_dot_topn` and `similaripy`.

Times are CPU seconds on one thread. LSPI_PEER_PYTHON may name another Python that has the peers.
"""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import lspi_prep
from lspi_prep.paths.syntax import parse_metapath

from .graphs import make_graph
from .links import time_peers
from .selection import select
from .shapes import PAPERS, SHAPES
from .timing import data_dir, duration, ratio

GENE_PATHS = ("paper-gene-paper", "gene-paper-gene", "gene-paper-gene-paper-gene")
TOP = 100


def read_genes(target: str) -> lspi_prep.Graph:
    ends = {"source": {"type": "gene", "column": "gene"}, "target": {"type": "paper", "column": "paper"}}
    return lspi_prep.from_frames(target=target, edges=[{"file": str(data_dir() / "genes/gene_paper.parquet"), **ends}])


def least_cpu_time(call: Callable[[], Any]) -> tuple[float, Any]:
    """The least time of two to five calls, fewer if they are slow, and the last result."""
    times: list[float] = []
    while len(times) < 2 or (len(times) < 5 and sum(times) < 4):
        result = None  # Frees the last one.
        started = time.process_time()
        result = call()
        times.append(time.process_time() - started)
    return min(times), result


def compare(label: str, graph: lspi_prep.Graph, name: str, folder: Path) -> dict[str, str]:
    """The peers multiply two matrices, so they run on paths of two hops. Every row's scores must add up as ours do."""
    path = parse_metapath(graph, name)
    seconds, blocks = least_cpu_time(lambda: select(graph, [path], TOP, threads=1))
    owners = (np.repeat(np.arange(len(block.indptr) - 1), np.diff(block.indptr)) for block in blocks)
    totals = [
        np.bincount(rows, block.scores, len(block.indptr) - 1) for rows, block in zip(owners, blocks, strict=True)
    ]
    del blocks

    def build() -> None:
        lspi_prep.build(graph, folder / "built.h5", metapaths=[name], tau=0, top_t=TOP, threads=1)

    row = {"Path": label, "lspi": duration(seconds), "Whole build": duration(least_cpu_time(build)[0])}
    if len(path.steps) > 2:
        return row | dict.fromkeys(("sparse_dot_topn", "similaripy", "Lead"), "-")
    hops, rows = [step.matrix(graph) for step in path.steps], np.arange(graph.nodes[graph.target].count)
    peers = time_peers(folder / label, hops, None, rows, np.concatenate(totals))
    figures = {peer: duration(theirs) for peer, theirs in peers.items()}
    return row | figures | {"Lead": ratio(min(peers.values()), seconds)}


def run(folder: Path) -> Iterator[dict[str, str]]:
    for seed, (label, shape, name, _) in enumerate(SHAPES, 100):
        if shape.get("features", True) is None and name.count("-") == 2:
            yield compare(label, make_graph(PAPERS, seed, **shape), name, folder)
    for name in GENE_PATHS:
        yield compare(name, read_genes(name.partition("-")[0]), name, folder)
