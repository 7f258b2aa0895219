"""Which edges are held out, and getting every known edge back for rebuilds and suggestions."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import contents, dense, run

import lspi_model
import lspi_prep

BUYS, SOLD, KNOWS = ("user", "buys", "item"), ("item", "sold_to", "user"), ("user", "knows", "user")


def matrices(graph):
    return {relation.name: dense(relation.matrix).tolist() for relation in graph.relations}


def shop(seed=0):
    rng = np.random.default_rng(seed)
    buys, knows = rng.random((30, 20)) < 0.3, rng.random((30, 30)) < 0.2
    relations = {BUYS: buys * rng.random(buys.shape), SOLD: buys.T * 3.0, KNOWS: knows * rng.random(knows.shape)}
    relations["user", "meets", "user"] = (knows | knows.T) * 2.0
    return lspi_prep.from_arrays(relations, target="user")


def from_rows(rows, target="item", columns=("a", "b"), **keys):
    frame = dict(zip(columns, map(list, zip(*rows, strict=True)), strict=True))
    ends = {"source": {"type": "user", "column": "a"}, "target": {"type": target, "column": "b"}}
    return lspi_prep.from_frames(predict="r", edges=[{"name": "r", "frame": frame, **ends, **keys}])


def named(graph, edges):
    source, _, target = graph.links.relation
    return {(graph.nodes[source].node_id(a), graph.nodes[target].node_id(b)) for a, b in edges.T}


def tastes(users=range(150), each=12):
    """Each user buys within one of ten tastes, which the last digit of an id gives."""
    rng = np.random.default_rng(0)
    return [(f"u{user}", f"i{item * 10 + user % 10}") for user in users for item in rng.permutation(20)[:each]]


@given(seed=st.integers(0, 999), name=st.sampled_from(["buys", "sold_to", "knows", "meets"]))
def test_the_whole_graph_has_every_edge_and_weight(seed, name):
    graph = shop(seed)
    held = lspi_prep.hold_out(graph, name, seed=seed)
    assert matrices(held) != matrices(graph) == matrices(held.task.whole_graph(held))


def test_rebuilding_and_predicting_another_relation_lose_no_edge():
    lspi_prep.build(lspi_prep.hold_out(shop(), "buys"), "a.h5")
    run("prep", "build", "--graph", "a.h5", "--out", "b.h5")
    run("prep", "build", "--graph", "b.h5", "--predict", "knows", "--out", "c.h5")
    graph = lspi_prep.load_graph("c.h5")
    assert matrices(graph) == matrices(lspi_prep.hold_out(shop(), "knows"))
    assert matrices(graph.task.whole_graph(graph)) == matrices(shop())


def test_edges_stored_without_weights_come_back_with_weight_one():
    graph = lspi_prep.from_arrays({BUYS: [[2.0, 0], [0, 0]]}, target="user")
    task = lspi_prep.tasks.Links(BUYS, np.array([[0], [1]]), np.array([[1], [1]]))
    assert matrices(task.whole_graph(graph)) == {"buys": [[2, 1], [0, 1]]}


@pytest.mark.parametrize(("target", "symmetric"), [("item", False), ("user", False), ("user", True)])
def test_an_edge_keeps_its_part_as_the_table_grows_and_is_reordered(target, symmetric):
    rng = np.random.default_rng(0)
    rows = [(f"n{a}", f"n{b}") for a, b in rng.integers(80, size=(900, 2))]
    later = rows + [(f"n{a}", f"n{b}") for a, b in rng.integers(120, size=(500, 2))]
    graphs = [from_rows(table, target, symmetric=symmetric) for table in (rows, rng.permutation(later).tolist())]
    pair = frozenset if symmetric else tuple
    for part in ("val", "test"):
        before, after = (set(map(pair, named(graph, getattr(graph.links, part)))) for graph in graphs)
        assert len(before) > 50 and before == after & set(map(pair, rows))


@pytest.mark.parametrize("word", ["train", ""])
def test_a_split_of_only_training_rows_is_respected_and_training_stops(word):
    graph = from_rows([(*row, word) for row in tastes()], columns="abc", split="c")
    assert graph.relation("r").matrix.nnz == 1800 and not graph.links.val.size and not graph.links.test.size
    lspi_prep.build(graph, "a.h5")
    assert not lspi_prep.load_graph("a.h5", predict="r").links.test.size
    metrics = lspi_model.train("a.h5", "run")
    assert metrics["runs"][0]["epochs"] < 60 and "test" not in metrics["runs"][0]
    links = lspi_model.predict("run", "a.h5", top=3)
    assert np.mean([a[-1] == b[-1] for a, b in zip(links.source, links.target, strict=True)]) > 0.95


def test_a_pair_in_training_stays_known_and_its_held_out_copy_is_counted():
    rows = [("u", "x", "train", 2), ("u", "x", "test", 5), ("v", "y", "train", 3), ("v", "y", "val", 7)]
    rows += [("u", "y", "test", 4), ("v", "x", "val", 6)]
    graph = from_rows(rows, columns="abcd", split="c", weight="d")
    assert matrices(graph) == {"r": [[2, 0], [0, 3]]}
    assert (named(graph, graph.links.val), named(graph, graph.links.test)) == ({("v", "x")}, {("u", "y")})
    assert matrices(graph.task.whole_graph(graph)) == {"r": [[2, 4], [6, 3]]}
    lspi_prep.build(graph, "a.h5", metapaths=["user-item-user", "item-user-item"])
    assert "dropped  2 held-out edges" in lspi_prep.load_graph("a.h5").describe()


@pytest.mark.parametrize("symmetric", [False, True])
def test_the_mirror_of_a_training_edge_is_known_but_not_scored(symmetric):
    rows = [("u", "v", "train"), ("v", "u", "test"), ("u", "w", "val")]
    graph = from_rows(rows, "user", "abc", split="c", symmetric=symmetric)
    assert (graph.links.test.size, graph.links.dropped) == (0, 1)
    assert matrices(graph) == {"r": [[0, 1, 0], [symmetric, 0, 0], [0, 0, 0]]}
    assert matrices(graph.task.whole_graph(graph)) == {"r": [[0, 1, 1], [1, 0, 0], [symmetric, 0, 0]]}


def test_prediction_reads_the_paths_of_a_build_without_held_out_edges():
    lspi_prep.build(lspi_prep.hold_out(shop(), "buys"), "held.h5", tau=0, top_t=4)
    with lspi_prep.open_artifact("held.h5") as artifact:
        lspi_prep.build(shop(), "whole.h5", artifact.settings)
        assert matrices(artifact.for_prediction().graph) == matrices(shop()) != matrices(artifact.graph)
    assert contents("held.h5", "whole_paths") == contents("whole.h5", "paths") != contents("held.h5", "paths")


def test_users_with_only_held_out_edges_and_new_users_get_their_own_suggestions():
    rows = [(*row, "train") for row in tastes()] + [(*row, "test") for row in tastes(range(150, 160), 4)]
    lspi_prep.build(from_rows(rows, columns="abc", split="c"), "a.h5")
    lspi_model.train("a.h5", "run", epochs=30)
    rows += [(*row, "test") for row in tastes(range(160, 170), 4)]
    with lspi_prep.open_artifact("a.h5") as artifact:
        graph, settings = artifact.match(from_rows(rows, columns="abc", split="c"))
    lspi_prep.build(graph, "b.h5", settings)
    for file, users in (("a.h5", range(150, 160)), ("b.h5", range(160, 170))):
        links = lspi_model.predict("run", file, nodes=[f"u{user}" for user in users], top=3)
        pairs = set(zip(links.source, links.target, strict=True))
        assert len(pairs) == 30 and all(a[-1] == b[-1] for a, b in pairs) and not pairs & {row[:2] for row in rows}


@pytest.mark.parametrize("with_two", [0, 5, 30])
@pytest.mark.parametrize("backwards", [False, True])
def test_a_many_to_one_relation_is_refused(with_two, backwards):
    users = np.concatenate([np.arange(300), np.arange(with_two)])
    items = (users + (np.arange(len(users)) >= 300)) % 7
    relations = {SOLD: (items, users)} if backwards else {BUYS: (users, items)}
    graph = lspi_prep.from_arrays(relations, target="user")
    name = graph.relations[0].name
    with pytest.raises(lspi_prep.LspiError, match="item of each user, use it as the label"):
        lspi_prep.build(lspi_prep.hold_out(graph, name), "a.h5")
    lspi_prep.build(graph, "a.h5")
    result = run("prep", "build", "--graph", "a.h5", "--predict", name, "--out", "b.h5", fails=True)
    assert "use it as the label" in " ".join(result.stderr.split()) and not Path("b.h5").exists()


@pytest.mark.parametrize("exponent", [2.0, 3.0, 3.5])
def test_sparse_interactions_are_not_refused(exponent):
    rng = np.random.default_rng(0)
    users = np.repeat(np.arange(3000), np.minimum(rng.zipf(exponent, 3000), 50))
    graph = lspi_prep.from_arrays({BUYS: (users, rng.integers(300, size=len(users)))}, target="user")
    assert lspi_prep.build(lspi_prep.hold_out(graph, "buys"), "a.h5", top_t=5)


@pytest.mark.pyg
def test_to_pyg_has_the_training_and_the_held_out_edges():
    graph = lspi_prep.hold_out(shop(), "buys")
    lspi_prep.build(graph, "a.h5")
    store, matrix = lspi_prep.to_pyg("a.h5")[BUYS], dense(graph.relation("buys").matrix)
    np.testing.assert_array_equal(store.edge_index, np.nonzero(matrix))
    np.testing.assert_allclose(store.edge_weight, matrix[matrix > 0], rtol=1e-6)
    np.testing.assert_array_equal(store.val_edge_label_index, graph.links.val)
    np.testing.assert_array_equal(store.test_edge_label_index, graph.links.test)
    assert store.test_edge_label.tolist() == [1] * graph.links.test.shape[1]
