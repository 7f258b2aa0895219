"""Each source's best candidates, less its known edges, against `sparse_dot_topn` and `similaripy`.

LSPI_TASKS_DIR holds `lastfm` and `movies`, and LSPI_PEER_PYTHON may name another Python that has the peers.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from lspi_prep.paths.candidates import best_targets
from lspi_prep.paths.transit import row_normalised
from lspi_prep.workers import block_map

from .link_peers import read_task
from .timing import duration, ratio

TOP = 100


def draw_edges(sources: int, targets: int, per_source: int, hubs: float, seed: int = 0) -> sp.csr_array:
    """About `per_source` edges for each source, where target `r` has a popularity of `r ** -hubs`."""
    rng = np.random.default_rng(seed)
    popularity = np.arange(1, targets + 1) ** -hubs
    owners = np.arange(sources, dtype=np.int32).repeat(rng.poisson(per_source - 1, sources) + 1)
    ends = rng.choice(rng.permutation(targets).astype(np.int32), len(owners), p=popularity / popularity.sum())
    return sp.csr_array((np.ones(len(owners), bool), (owners, ends)), (sources, targets)).astype(np.float32)


def three_hops(edges: sp.csr_array) -> list[sp.csr_array]:
    return [edges, edges.T.tocsr(), edges]


def time_peers(
    folder: Path, hops: list[sp.csr_array], known: sp.csr_array | None, rows: np.ndarray, totals: np.ndarray
) -> dict[str, float]:
    """Each peer's CPU seconds, extrapolated from `rows`, whose best scores must add up to our `totals`."""
    folder.mkdir()
    np.save(folder / "rows.npy", rows)
    if known is not None:
        sp.save_npz(folder / "known.npz", known, compressed=False)
    for number, hop in enumerate(hops):
        sp.save_npz(folder / f"hop-{number}.npz", row_normalised(hop).astype(np.float32), compressed=False)
    script = Path(__file__).with_name("candidate_peers.py")
    line = [os.environ.get("LSPI_PEER_PYTHON", sys.executable), str(script), str(folder), str(TOP)]
    peers = json.loads(subprocess.run(line, check=True, stdout=subprocess.PIPE).stdout)
    for peer in peers:
        np.testing.assert_allclose(np.load(folder / f"{peer}.npy"), totals, rtol=1e-3, err_msg=peer)
    return peers


def compare(name: str, hops: list[sp.csr_array], folder: Path, sample: int | None = None) -> dict[str, str]:
    """CPU seconds on one thread. The peers are extrapolated from `sample` rows, on which they must agree with us."""
    times = []
    with block_map(1) as run:
        while len(times) < 3 and sum(times) < 5:
            started = time.process_time()
            kept = best_targets(hops, hops[0], TOP, run)
            times.append(time.process_time() - started)

    rows = np.sort(np.random.default_rng(0).permutation(hops[0].shape[0])[:sample])
    totals = [kept.scores[kept.indptr[row] : kept.indptr[row + 1]].sum(dtype=np.float64) for row in rows]
    peers = time_peers(folder / name, hops, hops[0], rows, np.array(totals))
    figures = {peer: duration(seconds) for peer, seconds in peers.items()}
    return {"Input": name, "lspi": duration(min(times)), **figures, "Lead": ratio(min(peers.values()), min(times))}


def run(folder: Path) -> Iterator[dict[str, str]]:
    with block_map(1) as blocks:  # Starts Numba, so that no row pays for it.
        best_targets(three_hops(draw_edges(100, 100, 5, 1.0)), None, TOP, blocks)
    for name in ("lastfm", "movies"):
        given, _ = read_task(Path(os.environ["LSPI_TASKS_DIR"]) / name)
        yield compare(name, three_hops(given), folder, 2000)
    for users, items, hubs in ((10_000, 1000, 1.0), (100_000, 10_000, 1.0), (10_000, 10_000, 0.7)):
        name = f"{users:,} users, {items:,} items, exponent {hubs}"
        yield compare(name, three_hops(draw_edges(users, items, 20, hubs)), folder, 1000)
    edges = draw_edges(1_000_000, 100_000, 20, 0.8)
    for neighbors in (100, 200):
        similar = draw_edges(100_000, 100_000, neighbors, 0.8, seed=1)
        similar.data = np.random.default_rng(0).random(similar.nnz, np.float32)
        yield compare(f"Two hops, a million users, {neighbors} neighbours an item", [edges, similar], folder, 20_000)
