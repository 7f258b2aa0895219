"""EASE, RP3beta and `implicit`'s ALS on a link task, by Recall@20 on its withheld answers.

Each is tuned on an eighth of the given edges, and fitted again on all of them. This is also a script, so that another
Python that has `implicit` can run it: `python benchmarks/link_peers.py TASK_FOLDER` prints JSON for each peer.
"""

import json
import sys
import time
import tomllib
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.linalg
import scipy.sparse as sp

TOP = 20
VALIDATION_SHARE = 1 / 8


class Peer(NamedTuple):
    scores: Callable[..., np.ndarray]  # From the edges and the settings to dense (sources, targets) scores.
    grid: dict[str, tuple[float, ...]]
    seeds: int = 0  # How many seeds the last fit is repeated with, if it is random.


class Result(NamedTuple):
    peer: str
    settings: dict[str, float]
    validation: float
    recalls: list[float]  # On the answers, for each seed.
    seconds: float  # CPU time of the last fit and its scores.


def read_task(folder: Path) -> tuple[sp.csr_array, sp.csr_array]:
    """The given and the withheld edges of the predicted relation, unweighted and of the same shape."""
    description = tomllib.loads((folder / "graph.toml").read_text())
    relation = next(edges for edges in description["edges"] if edges["name"] == description["predict"])
    given = pd.read_parquet(folder / relation["file"]).astype(str)
    answers = pd.read_parquet(folder / "answers.parquet").astype(str)
    sources, targets = (
        pd.factorize(pd.concat([given[relation[end]["column"]], answers[end]]))[0].astype(np.int32)
        for end in ("source", "target")
    )
    shape = (sources.max() + 1, targets.max() + 1)

    def matrix(part: slice) -> sp.csr_array:
        return sp.csr_array((np.ones(len(sources[part]), bool), (sources[part], targets[part])), shape).astype("f4")

    return matrix(slice(len(given))), matrix(slice(len(given), None))


def ease(edges: sp.csr_array, penalty: float) -> np.ndarray:
    """EASE (Steck, 2019). With fewer sources than targets, Woodbury's identity gives it from a smaller inverse."""
    if edges.shape[0] < edges.shape[1]:
        gram = (edges @ edges.T).toarray().astype(np.float64)
        weighted = (edges.T @ scipy.linalg.inv(gram + penalty * np.eye(len(gram)))).T
        diagonal = (1 - edges.multiply(weighted).sum(axis=0)) / penalty
    else:
        gram = (edges.T @ edges).toarray()
        inverse = scipy.linalg.inv(gram + penalty * np.eye(len(gram), dtype=np.float32))
        weighted, diagonal = edges @ inverse, inverse.diagonal()
    return edges.toarray() - weighted / diagonal


def rp3beta(edges: sp.csr_array, alpha: float, beta: float, neighbors: int) -> np.ndarray:
    """RP3beta (Paudel et al., 2016), with each item's `neighbors` best other items."""
    popularity = np.maximum(edges.sum(axis=0), 1)
    activity = np.maximum(edges.sum(axis=1), 1)
    forwards = sp.diags_array(activity**-alpha) @ edges @ sp.diags_array(popularity**-beta)
    similar = (sp.diags_array(popularity**-alpha) @ edges.T).tocsr() @ forwards
    for item in range(similar.shape[0]):
        span = slice(similar.indptr[item], similar.indptr[item + 1])
        weights = similar.data[span]
        weights[similar.indices[span] == item] = 0
        if len(weights) > neighbors:
            weights[np.argpartition(-weights, neighbors)[neighbors:]] = 0
    similar.eliminate_zeros()
    return (edges @ similar).toarray()


def als(edges: sp.csr_array, factors: int, regularization: float, alpha: float, seed: int = 0) -> np.ndarray:
    """Alternating least squares for implicit feedback (Hu et al., 2008), at `implicit`'s 15 iterations."""
    from implicit.cpu.als import AlternatingLeastSquares  # not a dependency

    model = AlternatingLeastSquares(factors, regularization, alpha, random_state=seed, num_threads=1)
    model.fit(sp.csr_matrix(edges), show_progress=False)
    return model.user_factors @ model.item_factors.T


PEERS = {
    "EASE": Peer(ease, {"penalty": (10, 30, 100, 300, 1000, 3000)}),
    "RP3beta": Peer(rp3beta, {"alpha": (0.4, 0.7, 1.0), "beta": (0.2, 0.4, 0.6, 0.8), "neighbors": (200, 1000, 5000)}),
    "ALS": Peer(
        als, {"factors": (64, 128, 256, 512), "regularization": (30, 100, 300), "alpha": (10, 30, 100)}, seeds=3
    ),
}


def recall(scores: np.ndarray, known: sp.csr_array, wanted: sp.csr_array) -> float:
    """The mean Recall@20 in percent, over the sources with `wanted` edges. It overwrites `scores`."""
    scores[known.nonzero()] = -np.inf
    scores[:, known.sum(axis=0) == 0] = -np.inf
    best = np.argpartition(-scores, TOP, axis=1)[:, :TOP]
    hits = np.take_along_axis(wanted.toarray(), best, axis=1).sum(axis=1)
    counts = wanted.sum(axis=1)
    return float(100 * np.mean(hits[counts > 0] / counts[counts > 0]))


def split(given: sp.csr_array) -> tuple[sp.csr_array, sp.csr_array]:
    """Training and validation edges."""
    validation = given.copy()
    validation.data[np.random.default_rng(0).random(given.nnz) >= VALIDATION_SHARE] = 0
    validation.eliminate_zeros()
    return given - validation, validation


def evaluate(folder: Path) -> Iterator[Result]:
    given, answers = read_task(folder)
    training, validation = split(given)
    for name, peer in PEERS.items():
        grid = [dict(zip(peer.grid, values, strict=True)) for values in product(*peer.grid.values())]
        trials = [recall(peer.scores(training, **settings), training, validation) for settings in grid]
        best = grid[int(np.argmax(trials))]
        recalls = []
        for settings in [best | {"seed": seed} for seed in range(peer.seeds)] or [best]:
            started = time.process_time()
            scores = peer.scores(given, **settings)
            seconds = time.process_time() - started
            recalls.append(recall(scores, given, answers))
        yield Result(name, best, max(trials), recalls, seconds)


if __name__ == "__main__":
    for result in evaluate(Path(sys.argv[1])):
        print(json.dumps(result._asdict()), flush=True)
