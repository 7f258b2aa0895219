"""Predicting a few nodes gives what predicting all of them does, and reads and embeds only what they depend on."""

from dataclasses import replace
from functools import cache
from itertools import product

import h5py
import lightgbm
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from dated_shop import graph_of, shop
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ABOUT, ROOT, WRITES, python

import lspi_model
import lspi_prep
from lspi_model.inputs.labels import KnownLabels
from lspi_model.models.encoder import Encoder
from lspi_model.models.grown_trees import GrownTrees
from lspi_model.runs.saving import load_network, save_network
from lspi_prep import LspiError
from lspi_prep.artifact.store import Store
from lspi_prep.graph import NodeSet, Relation
from lspi_prep.graph.columns import Column
from lspi_prep.paths.connections import Walker
from lspi_prep.paths.syntax import parse_metapath
from lspi_prep.summaries.votes import label_votes

FROZEN = ROOT / "tests" / "fixtures" / "v1"
FROZEN_MODELS = {name: name for name in ("classes", "featureless", "multilabel")} | dict.fromkeys(
    ("han", "paper", "mlp"), "classes"
)
MODELS = [
    ("dense", {}),
    ("dense", {"model": "trees"}),
    ("dense", {"model": "mlp"}),
    ("dense", {"model": "han", "layers": 2}),
    ("dense", {"recipe": "paper"}),
    ("dense", {"model": "lspi", "weighting": "symmetric", "top_t": 2}),
    ("sparse", {}),
    ("featureless", {}),
    ("featureless", {"model": "lspi", "neighbor_ids": False}),
    ("library", {}),
    ("dated", {}),
]


def papers(count=400, kind="dense"):
    """Numbered papers whose class shows in their features and their authors. The last few have no edge."""
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=count)
    linked = np.repeat(np.arange(count - 5), 2)
    edges = {
        WRITES: (linked, 3 * rng.integers(count // 6, size=len(linked)) + labels[linked]),
        ABOUT: (linked, rng.integers(4, size=len(linked))),
    }
    dense = rng.normal(size=(count, 6)) + np.eye(3, 6)[labels]
    sparse = sp.hstack([sp.csr_array(dense > 1), sp.random_array((count, 300), density=0.03, rng=rng)])
    features = {"dense": dense, "sparse": sparse, "featureless": None}[kind]
    return lspi_prep.from_arrays(edges, target="paper", features={"paper": features}, labels=labels)


def build(kind, path, count=400):
    if kind == "library":
        lspi_prep.build(lspi_prep.load_graph(ROOT / "examples" / "library" / "graph.toml"), path)
    elif kind == "dated":
        tables = shop(0, cases=300, events=600)
        cases = tables["case"]
        cases["left"] = np.where(cases["size"] + np.random.default_rng(0).normal(size=len(cases)) > 0, "yes", "no")
        cases["split"] = pd.cut(cases["time"], [-1, 29, 44, 999], labels=["train", "val", "test"]).astype(str)
        cases.loc[cases["time"] > 55, "time"] += 500  # long after the last event
        lspi_prep.build(graph_of(tables), path)
    else:
        lspi_prep.build(papers(count, kind), path, metapaths=["PAP", "PSP"], top_t=3, tau=0)


def train(artifact, run, smoothing, **options):
    """Train briefly, and then have the blend use the votes, any trees and this much `smoothing`."""
    lspi_model.train(artifact, run, **({} if options.get("model") == "trees" else {"epochs": 3}), **options)
    network = load_network(run / "seed-0")
    if network.encoders and network.design.task.known_labels:
        network.head.blend_weights[1] = smoothing
        network.head.blend_weights[2:] = 0.3
    if network.encoders and network.head.trees.ensembles:
        network.head.tree_share.fill_(0.5)
    save_network(network, run / "seed-0")


@cache
def all_predictions(run, artifact):
    return pd.DataFrame(lspi_model.predict(run, artifact).columns())


def assert_same_as_among_all(run, artifact, data):
    everything = all_predictions(run, artifact)
    rows = data.draw(st.lists(st.integers(0, len(everything) - 1), min_size=1, max_size=5))
    expected = everything.iloc[rows].reset_index(drop=True)
    found = pd.DataFrame(lspi_model.predict(run, artifact, nodes=expected["id"].tolist()).columns())
    pd.testing.assert_frame_equal(found, expected, atol=1e-5)


@pytest.fixture(scope="module", params=MODELS, ids=str)
def trained(request, tmp_path_factory):
    (kind, options), folder = request.param, tmp_path_factory.mktemp("model")
    build(kind, folder / "graph.h5")
    train(folder / "graph.h5", folder / "run", 0.4, **options)
    return folder / "run", folder / "graph.h5"


@settings(max_examples=10)
@given(data=st.data())
def test_a_few_nodes_get_the_predictions_that_they_get_among_all(trained, data):
    assert_same_as_among_all(*trained, data)


def test_a_few_nodes_get_the_embeddings_that_they_get_among_all(trained):
    run, artifact = trained
    if not load_network(run / "seed-0").encoders:
        pytest.skip("trees have no embeddings")
    everything, rows = lspi_model.embeddings(run, artifact), [9, 2, 9, -1]
    found = lspi_model.embeddings(run, artifact, nodes=[everything.ids[row] for row in rows])
    assert found.ids == [everything.ids[row] for row in rows]
    np.testing.assert_allclose(found.matrix, everything.matrix[rows], atol=1e-5)


def test_an_explanation_reads_no_label_of_a_row_that_now_holds_another_node():
    graph = papers(40)
    nodes = graph.nodes["paper"]
    known = KnownLabels.of(nodes, np.array([1, 4, 6]), np.eye(3))
    features = nodes.features.copy()
    features[4] += 1
    changed = replace(nodes, features=features)
    rows, targets = known.among(changed)
    assert rows.tolist() == known.voters(changed).rows.tolist() == [1, 6]
    assert targets.toarray().tolist() == [[1, 0, 0], [0, 0, 1]]


@pytest.mark.parametrize(("model", "artifact"), FROZEN_MODELS.items())
@settings(max_examples=5)
@given(data=st.data())
def test_the_same_holds_for_a_model_of_version_1(model, artifact, data):
    assert_same_as_among_all(FROZEN / "models" / model, FROZEN / f"{artifact}.h5", data)


@given(seed=st.integers(0, 999), path=st.sampled_from(["PAP", "PAPAP", "PSPAP"]), has_rows=st.booleans())
def test_votes_from_some_nodes_are_their_votes_among_all(seed, path, has_rows):
    rng, graph = np.random.default_rng(seed), papers(40)
    shape = graph.relation(WRITES).matrix.shape
    sources, targets = rng.integers(shape, size=(70, 2)).T
    columns = [Column("hours", "numeric", rng.random(70))] if has_rows else []
    writes = Relation.from_edges(WRITES, shape, sources, targets, rng.random(70), columns=columns)
    graph = replace(graph, relations=(writes, graph.relation(ABOUT)))
    voting = (graph, parse_metapath(graph, path), rng.permutation(40)[:25], rng.normal(size=(25, 10)))
    starts = rng.permutation(40)[: rng.integers(1, 6)]
    np.testing.assert_allclose(label_votes(*voting, starts=starts), label_votes(*voting)[starts], atol=1e-6)


@pytest.mark.parametrize(("smoothing", "most_embedded"), [(0.0, 1), (0.4, 7)])
@pytest.mark.parametrize("call", ["predict", "explain", "embeddings"])
def test_one_node_reads_and_embeds_only_its_surroundings(tmp_path, monkeypatch, smoothing, most_embedded, call):
    build("dense", "graph.h5", 2000)
    train("graph.h5", tmp_path / "run", smoothing)
    read, embedded = [], []
    array, forward = Store.array, Encoder.forward

    def counting_array(store, name, *args, **options):
        values = array(store, name, *args, **options)
        if name.endswith(("/features", "/transit")) or (name.startswith("summaries") and name.endswith("/values")):
            read.append(len(values))
        return values

    def counting_forward(encoder, batch):
        embeddings = forward(encoder, batch)
        embedded.append(len(embeddings))
        return embeddings

    monkeypatch.setattr(Store, "array", counting_array)
    monkeypatch.setattr(Encoder, "forward", counting_forward)
    getattr(lspi_model, call)("run", "graph.h5", nodes=["7"])
    assert 0 < sum(embedded) <= most_embedded
    assert 0 < max(read) <= 7 * most_embedded


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr("lspi_prep.artifact.writer.CHUNK_BYTES", 64)
    build("sparse", "graph.h5", 60)
    return "graph.h5"


@given(rows=st.sets(st.integers(0, 59)), top=st.sampled_from([None, 1]))
def test_some_rows_of_an_artifact_are_those_of_the_whole(small_chunks, rows, top):
    rows = np.array(sorted(rows), int)
    with lspi_prep.Artifact(small_chunks, lazy=True) as artifact:
        some, whole = artifact.ranked("PAP", top, rows=rows), artifact.ranked("PAP", top)[rows]
        assert (some.indices.tolist(), some.data.tolist()) == (whole.indices.tolist(), whole.data.tolist())
        np.testing.assert_array_equal(some.indptr, whole.indptr)
        for name in artifact.summary_paths:
            some, whole = artifact.summary_arrays(name, rows), artifact.summary_arrays(name)
            np.testing.assert_array_equal(some.values, whole.values[rows])
            np.testing.assert_array_equal(some.mix.toarray(), whole.mix[rows].toarray())
        nodes = artifact.graph.nodes["paper"]
        np.testing.assert_array_equal(nodes.features_at(rows[::-1]).toarray(), nodes.features[rows[::-1]].toarray())


@pytest.mark.parametrize(("rows", "message"), [([3, 2], "ascending"), ([2, 2], "ascending"), ([60], "0 to 59")])
def test_wrong_rows_are_refused(small_chunks, rows, message):
    with lspi_prep.open_artifact(small_chunks) as artifact, pytest.raises(LspiError, match=message):
        artifact.ranked("PAP", rows=np.array(rows))


@pytest.mark.parametrize("damage", ["flipped byte", "out of range"])
def test_damage_in_the_rows_that_are_read_is_found(small_chunks, damage):
    with h5py.File(small_chunks, "r+") as file:
        offset = file["paths/0/indices"].id.get_chunk_info(0).byte_offset
        if damage == "out of range":
            file["paths/0/indices"][0] = 60
    if damage == "flipped byte":
        content = np.memmap(small_chunks, np.uint8, "r+")
        content[offset] ^= 1
        content.flush()
    with lspi_prep.open_artifact(small_chunks) as artifact:
        assert artifact.ranked("PAP", rows=np.array([50])).nnz
        with pytest.raises(LspiError, match="damaged"):
            artifact.ranked("PAP", rows=np.array([0]))


def test_a_row_number_is_an_id_only_as_it_is_written():
    ids = ["0", "11", "12", "07", "-1", "+1", " 1", "1.0", "\N{ARABIC-INDIC DIGIT ONE}", "", "9" * 30]
    assert NodeSet(12).rows_of(ids).tolist() == [0, 11] + [-1] * 9


def test_stored_checksums_are_those_of_the_features(small_chunks):
    rows = np.array([41, 3, 17])
    with lspi_prep.Artifact(small_chunks, lazy=True) as artifact:
        nodes = artifact.graph.nodes["paper"]
        stored = nodes.feature_checksums(rows)
        np.testing.assert_allclose(stored, nodes.features.toarray()[rows] @ np.cos(np.arange(306)))


def test_a_model_with_trees_predicts_without_importing_lightgbms_package(tmp_path):
    build("dense", "graph.h5")
    train("graph.h5", tmp_path / "run", 0, model="trees")
    code = "import sys, lspi_model; lspi_model.explain('run', 'graph.h5', nodes=[1]); print('lightgbm' in sys.modules)"
    assert python(code) == "False"


@pytest.mark.parametrize("objective", [{"objective": "l2"}, {"objective": "multiclass", "num_class": 3}], ids=str)
def test_grown_trees_score_as_lightgbms_package_does(objective):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(100, 4)).astype(np.float32)
    table[::7, 1] = np.nan
    booster = lightgbm.train(objective | {"verbose": -1}, lightgbm.Dataset(table, rng.integers(3, size=100)), 600)
    grown = GrownTrees(booster.model_to_string())
    np.testing.assert_allclose(grown.scores(table, 1), booster.predict(table, raw_score=True).reshape(100, -1))
    expected = booster.predict(table, pred_contrib=True).reshape(100, -1, 5)[..., :-1]
    np.testing.assert_allclose(grown.contributions(table, 1), expected)
    assert grown.scores(table[:0], 1).shape == (0, grown.outputs)
    with pytest.raises(RuntimeError, match="number of features"):
        grown.scores(table[:, :3], 1)


@pytest.mark.parametrize("kind", ["dense", "dated"])
def test_a_walk_that_scans_the_edges_reaches_what_one_on_sorted_edges_does(kind):
    build(kind, "graph.h5")
    with lspi_prep.open_artifact("graph.h5") as artifact:
        graph, paths = artifact.graph, artifact.summary_paths.values()
    practised = Walker(graph)
    for path, row in product(paths, range(0, 300, 10)):
        for found, expected in zip(Walker(graph).reach(path, row)[:2], practised.reach(path, row)[:2], strict=True):
            np.testing.assert_allclose(found, expected)
