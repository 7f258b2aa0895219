"""The features of a link task: candidates, the ranker, given pairs and their explanations, against EASE."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp

import lspi_model
import lspi_prep

from .. import graphs, link_peers
from .feature import Feature, Peer

TOP = 10
PAIRS = 1000
EPOCHS = 3
PENALTY = 100
"""EASE's penalty in the rows that do not tune it."""


def features(folder: Path, users: int) -> Iterator[Feature]:
    """The features on the purchases of so many `users`, whose files go into `folder`."""
    source = graphs.write_purchases(users, folder / "plain")
    purchases = pd.read_csv(source / "buys.csv")
    dated = _with_dates(purchases, source, folder / "dated")
    artifact, run = folder / "plain.h5", folder / "ranker"
    for name, tables in (("links", source), ("links with times", dated)):
        out = folder / f"{tables.name}.h5"
        line = ["lspi-prep", "build", "--graph", tables, "--out", out]
        peer = Peer("Tuned EASE", partial(_tune_ease, tables))
        yield Feature(f"Read and build, {name}", partial(_build, tables, out), line, peer)
    yield Feature("Train the link ranker", lambda: lspi_model.train(artifact), ["lspi-train", artifact, "--out", run])
    yield Feature(
        f"Train lspi on links, {EPOCHS} epochs",
        lambda: lspi_model.train(artifact, model="lspi", epochs=EPOCHS),
        ["lspi-train", artifact, "--model", "lspi", "--epochs", EPOCHS, "--out", folder / "lspi"],
    )
    edges = _matrix(purchases)
    yield Feature(
        "Suggest links for every source",
        lambda: lspi_model.predict(run, artifact, top=TOP),
        ["lspi-predict", run, artifact, "--out", folder / "suggestions.csv"],
        Peer("EASE", lambda: _suggest(edges)),
    )
    rng = np.random.default_rng(0)
    pairs = pd.DataFrame({"source": rng.choice(purchases["a"], PAIRS), "target": rng.choice(purchases["b"], PAIRS)})
    pairs.to_csv(folder / "pairs.csv", index=False)
    yield Feature(
        f"Score {PAIRS:,} pairs",
        lambda: lspi_model.predict(run, artifact, pairs=pairs),
        ["lspi-predict", run, artifact, "--pairs", folder / "pairs.csv"],
        Peer("EASE", lambda: _score_pairs(purchases, edges, pairs)),
    )
    user = purchases["a"].iloc[0]
    line = ["lspi-predict", run, artifact, "--explain", "--node", user]
    yield Feature("Explain one source's links", lambda: lspi_model.explain(run, artifact, nodes=user), line)


def _with_dates(purchases: pd.DataFrame, source: Path, folder: Path) -> Path:
    """A copy of the task in `source`, in a new `folder`, where each of the `purchases` has a random day."""
    folder.mkdir()
    days = np.datetime64("2024-01-01") + np.random.default_rng(0).integers(365, size=len(purchases)).astype("m8[D]")
    purchases.assign(day=days).to_csv(folder / "buys.csv", index=False)
    (folder / "graph.toml").write_text((source / "graph.toml").read_text() + 'time = "day"\n')
    return folder


def _build(source: Path, artifact: Path) -> None:
    lspi_prep.build(lspi_prep.load_graph(source), artifact)


def _matrix(purchases: pd.DataFrame) -> sp.csr_array:
    """The (users, items) ones of `purchases`, with both numbered in order of first appearance."""
    ends = pd.factorize(purchases["a"])[0], pd.factorize(purchases["b"])[0]
    return sp.csr_array((np.ones(len(purchases), np.float32), ends))


def _tune_ease(source: Path) -> float:
    """Read the purchases in `source`, and return the penalty with which EASE does best on held-out ones."""
    training, validation = link_peers.split(_matrix(pd.read_csv(source / "buys.csv", engine="pyarrow")))
    penalties = link_peers.PEERS["EASE"].grid["penalty"]
    recalls = [link_peers.recall(link_peers.ease(training, penalty), training, validation) for penalty in penalties]
    return penalties[int(np.argmax(recalls))]


def _suggest(edges: sp.csr_array) -> np.ndarray:
    """Fit EASE to `edges`, and return each user's best new items, as (users, `TOP`)."""
    scores = link_peers.ease(edges, PENALTY)
    scores[edges.nonzero()] = -np.inf
    return np.argpartition(-scores, TOP, axis=1)[:, :TOP]


def _score_pairs(purchases: pd.DataFrame, edges: sp.csr_array, pairs: pd.DataFrame) -> np.ndarray:
    """Fit EASE to the `edges` of `purchases`, and return its scores of the `pairs`."""
    users = pd.Index(purchases["a"].unique()).get_indexer(pairs["source"])
    items = pd.Index(purchases["b"].unique()).get_indexer(pairs["target"])
    return link_peers.ease(edges, PENALTY)[users, items]
