"""The features of a paper, author and field graph: the benchmark formats, selection, the networks and embeddings."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.cluster import KMeans
from sklearn.model_selection import train_test_split
from sklearn.neighbors import NearestNeighbors
from sklearn.svm import LinearSVC

import lspi_model
import lspi_prep
from lspi_model.tasks.classes.embedding_scores import affordable_nodes, score_embeddings
from lspi_prep.paths.syntax import parse_metapath

from .. import graphs
from ..selection_peers import blocked_scipy, blocked_torch, fastest, transitions
from ..timing import best_of
from ..training import our_epoch
from ..training_peers import gcn_epoch
from .feature import Feature, Peer, Seconds

PATHS = ["0-1-0", "0-2-0"]
FLAGS = ["--metapath", PATHS[0], "--metapath", PATHS[1]]
EPOCHS = 10
PEER_ROWS = 512
"""The rows from which the peers of `stats` and `build` are extrapolated."""


def features(folder: Path, papers: int) -> Iterator[Feature]:
    """The features on a graph of so many `papers`, whose files go into `folder`."""
    graph = graphs.make_graph(papers, seed=papers, hubs=0.9, features=64)
    yield from _reading(graph, folder)
    yield from _building(graph, folder)
    yield from _learning(graph, folder)


def _reading(graph: lspi_prep.Graph, folder: Path) -> Iterator[Feature]:
    for name, write in (("MAGNN", graphs.write_magnn), ("HGB", graphs.write_hgb), ("OGB", graphs.write_ogb)):
        source = write(graph, folder / name)
        line = ["lspi-prep", "stats", "--graph", source, *FLAGS[:2]]
        peer = Peer("pandas", partial(_read_ogb, source)) if name == "OGB" else None
        yield Feature(f"Read {name}", partial(lspi_prep.load_graph, source), line, peer)
    matrices = {relation.key: relation.matrix for relation in graph.relations}
    given = {"target": "0", "features": {"0": graph.nodes["0"].features}, "labels": graph.labels.values}
    yield Feature("from_arrays", lambda: lspi_prep.from_arrays(matrices, **given))


def _building(graph: lspi_prep.Graph, folder: Path) -> Iterator[Feature]:
    source, artifact = ["--graph", folder / "MAGNN"], folder / "papers.h5"
    yield Feature(
        "stats",
        lambda: lspi_prep.measure(graph, metapaths=PATHS),
        ["lspi-prep", "stats", *source, *FLAGS],
        Peer("SciPy", lambda: _count_by_products(graph)),
    )
    yield Feature("paths", lambda: lspi_prep.find_metapaths(graph), ["lspi-prep", "paths", *source])
    yield Feature(
        "build, named paths",
        lambda: lspi_prep.build(graph, artifact, metapaths=PATHS),
        ["lspi-prep", "build", *source, *FLAGS, "--out", artifact],
        Peer("torch or SciPy", lambda: _select_by_products(graph)),
    )
    yield Feature(
        "build, choosing paths",
        lambda: lspi_prep.build(graph, folder / "chosen.h5"),
        ["lspi-prep", "build", *source, "--out", folder / "chosen.h5"],
    )
    with lspi_prep.open_artifact(artifact) as opened:
        yield Feature("neighbors", lambda: lspi_prep.connections(opened, "7"), ["lspi-prep", "neighbors", artifact, 7])
    yield Feature("to_pyg", lambda: lspi_prep.to_pyg(artifact))


def _learning(graph: lspi_prep.Graph, folder: Path) -> Iterator[Feature]:
    artifact, run = folder / "papers.h5", folder / "lspi"
    for model in ("lspi", "han"):
        line = ["lspi-train", artifact, "--model", model, "--epochs", EPOCHS, "--out", folder / model]
        train = partial(lspi_model.train, artifact, model=model, epochs=EPOCHS)
        yield Feature(f"Train {model}, {EPOCHS} epochs", train, line)
    yield Feature(
        "An epoch of lspi",
        lambda: Seconds(our_epoch(artifact, {"epochs": EPOCHS})),
        peer=Peer("GCNConv", lambda: Seconds(gcn_epoch(artifact))),
    )
    saved, test = run / "seed-0" / "embeddings.npy", graph.labels.split.test
    scored = np.load(saved)[test], graph.labels.values[test]
    peer = Peer("scikit-learn", lambda: _score_in_a_loop(*scored))
    yield Feature("SVM and K-means", lambda: score_embeddings(*scored), peer=peer)
    line = ["lspi-predict", run, artifact, "--out", folder / "predictions.csv"]
    yield Feature("Predict with the network", lambda: lspi_model.predict(run, artifact), line)
    yield Feature(
        "Similar nodes",
        lambda: lspi_model.similar(run, artifact, 7),
        ["lspi-predict", run, artifact, "--similar", "--node", 7],
        Peer("scikit-learn", lambda: _nearest_saved(saved, 7)),
    )


def _read_ogb(source: Path) -> None:
    """Parse the files in `source` as OGB's and PyG's loaders do, and build each relation's matrix."""
    for path in source.rglob("*.csv.gz"):
        frame = pd.read_csv(path, header=None)
        if frame.shape[1] == 2:
            sp.csr_array((np.ones(len(frame), np.float32), (frame[0], frame[1])))


def _count_by_products(graph: lspi_prep.Graph) -> Seconds:
    hops = [transitions(graph, parse_metapath(graph, name)) for name in PATHS]
    seconds = best_of(lambda: [(first[:PEER_ROWS] @ second).nnz for first, second in hops])
    return Seconds(seconds * graph.nodes["0"].count / PEER_ROWS)


def _select_by_products(graph: lspi_prep.Graph) -> Seconds:
    """The seconds of blocked SciPy or torch, whichever is faster for each path."""
    total = 0.0
    for name in PATHS:
        path = parse_metapath(graph, name)
        total += min(fastest(peer, graph, path, 100, PEER_ROWS) for peer in (blocked_scipy, blocked_torch))
    return Seconds(total)


def _score_in_a_loop(embeddings: np.ndarray, truth: np.ndarray) -> None:
    """The paper's protocol as a plain loop, on as many nodes as lspi samples."""
    sample = affordable_nodes(len(truth), graphs.CLASSES)
    embeddings, truth = embeddings[:sample], truth[:sample]
    for repeat in range(10):
        KMeans(graphs.CLASSES, n_init=3).fit(embeddings)
        for share in (0.2, 0.4, 0.6, 0.8):
            seen, unseen, classes, _ = train_test_split(embeddings, truth, test_size=share, random_state=repeat)
            LinearSVC(dual=False).fit(seen, classes).predict(unseen)


def _nearest_saved(file: Path, row: int) -> np.ndarray:
    """The rows most like `row`, by the embeddings that a run has already saved in `file`."""
    embeddings = np.load(file)
    return NearestNeighbors(n_neighbors=11, metric="cosine").fit(embeddings).kneighbors(embeddings[[row]])[1]
