"""The time to explain one prediction beyond the imports: on the jobs in `LSPI_TASKS_DIR`, and at ogbn-mag's size."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import lspi_model
import lspi_prep

from .graphs import make_graph
from .timing import duration

NODES = 5
PAPERS = 736_000
_EXPLAIN = """
import json, sys, time
import lspi_model.explanations.nodes, lspi_model.models.lspi, lspi_model.tasks.classes, lspi_model.tasks.links
import lspi_model.tasks.values
from lspi_model import explain
wall, cpu = time.perf_counter(), time.process_time()
explain(sys.argv[1], sys.argv[2], nodes=[sys.argv[3]], device="cpu")
print(json.dumps([time.perf_counter() - wall, time.process_time() - cpu]))
"""


def measure(name: str, saved: Path, artifact: Path) -> dict[str, str]:
    """The row of one job: some random nodes, each explained in a process of its own after one that warms the cache."""
    with lspi_prep.open_artifact(artifact) as opened:
        ids = opened.node_ids(opened.target)
    times = []
    for row in np.random.default_rng(0).choice(len(ids), NODES + 1):
        line = [sys.executable, "-c", _EXPLAIN, str(saved), str(artifact), ids[row]]
        times.append(json.loads(subprocess.run(line, stdout=subprocess.PIPE, check=True).stdout))
    wall, cpu = np.array(times[1:]).T
    return {
        "Job": name,
        "Nodes": f"{len(ids):,}",
        "Median": duration(np.median(wall)),
        "Slowest": duration(wall.max()),
        "Median CPU time": duration(np.median(cpu)),
    }


def run(folder: Path) -> Iterator[dict[str, str]]:
    for manifest in sorted(Path(os.environ["LSPI_TASKS_DIR"]).glob("*/graph.toml")):
        job = manifest.parent.name
        lspi_prep.build(lspi_prep.load_graph(manifest), folder / f"{job}.h5")
        lspi_model.train(folder / f"{job}.h5", folder / job)
        yield measure(job, folder / job, folder / f"{job}.h5")
    lspi_prep.build(make_graph(PAPERS), folder / "papers.h5", metapaths=["0-1-0", "0-2-0"], tau=0)
    lspi_model.train(folder / "papers.h5", folder / "papers")
    yield measure("Synthetic papers", folder / "papers", folder / "papers.h5")
