"""Holding out links, and predicting them."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import DEVICES, contents, dense, run

import lspi_model
import lspi_prep
from lspi_model.models.lspi import LSPIEncoder
from lspi_model.settings import MODELS
from lspi_model.tasks.links.folds import walk_shares
from lspi_model.tasks.links.objective import LinkObjective
from lspi_model.tasks.links.ranking import KnownLinks, best_links, non_edges, score_links

BUYS = ("user", "buys", "item")


def purchases(seed=0):
    """Distinct pairs of 150 users and 200 items, mostly within ten tastes."""
    rng = np.random.default_rng(seed)
    users = np.repeat(np.arange(150), 12)
    return rng.permutation(np.unique([users, rng.integers(20, size=len(users)) * 10 + users % 10], axis=1), axis=1)


def test_held_out_edges_and_their_mirrors_take_no_part():
    edges = purchases()
    relations = {BUYS: tuple(edges), ("item", "sold_to", "user"): (edges[1], edges[0], 2.0 + edges[0])}
    graph = lspi_prep.hold_out(lspi_prep.from_arrays(relations, target="user"), "buys")
    buys, sold = (dense(relation.matrix) for relation in graph.relations)
    sizes = [int(buys.sum()), graph.links.val.shape[1], graph.links.test.shape[1]]
    assert sum(sizes) == edges.shape[1] and np.allclose(np.divide(sizes, sum(sizes)), [0.7, 0.1, 0.2], atol=0.03)
    assert not buys[tuple(graph.links.val)].any() and not buys[tuple(graph.links.test)].any()
    np.testing.assert_array_equal(sold.T, buys * (2 + np.arange(150))[:, None])


@pytest.mark.parametrize("symmetric", [False, True])
def test_a_link_within_one_type_leaves_with_its_mirror(symmetric):
    matrix = np.random.default_rng(0).random((40, 40)) < 0.3
    graph = lspi_prep.from_arrays(
        {("user", "knows", "user"): matrix | matrix.T if symmetric else matrix}, target="user"
    )
    graph = lspi_prep.hold_out(graph, "knows")
    left = dense(graph.relations[0].matrix)
    assert graph.links.test.size and not (left + left.T)[tuple(np.hstack([graph.links.val, graph.links.test]))].any()
    lspi_prep.build(graph, "a.h5")
    lspi_model.train("a.h5", "run", epochs=2)
    links = lspi_model.predict("run", "a.h5", top=40)
    offered = np.zeros((40, 40), bool)
    offered[np.array(links.source, int), np.array(links.target, int)] = True
    np.testing.assert_array_equal(offered, ~(matrix | matrix.T * symmetric | np.eye(40, dtype=bool)))


def test_changing_held_out_edges_changes_no_adjacency():
    edges = purchases()
    Path("graph.toml").write_text(
        'predict = "buys"\n[[edges]]\nname = "buys"\nfile = "buys.csv"\nsplit = "part"\n'
        'source = { type = "user", column = "user" }\ntarget = { type = "item", column = "item" }\n'
    )
    training = [f"u{user},i{item},train" for user, item in edges.T]
    for number, shift in enumerate((1, 2)):
        held = [f"u{edges[0, n]},i{(edges[1, n] + shift) % 200},{'val' if n % 2 else 'test'}" for n in range(100)]
        Path("buys.csv").write_text("\n".join(["user,item,part", *held, *training]))
        run("prep", "build", "--graph", "graph.toml", "--tau", 0, "--T", 5, "--out", f"{number}.h5")
    assert contents("0.h5", "paths") == contents("1.h5", "paths") and contents("0.h5", "links") != contents(
        "1.h5", "links"
    )
    assert list(lspi_prep.open_artifact("0.h5").paths) == ["user-item-user", "item-user-item"]


def test_non_edges_are_uniform():
    pairs = non_edges(sp.csr_array([[1, 0, 1], [0, 1, 1]]), 2000, np.random.default_rng(0))
    found, counts = np.unique(pairs, axis=1, return_counts=True)
    assert found.T.tolist() == [[0, 1], [1, 0]] and abs(counts[0] - 1000) < 80


def test_recall_ranks_all_candidates_but_the_known():
    graph = lspi_prep.from_arrays({BUYS: ([0], [0])}, target="user", counts={"user": 2, "item": 30})
    graph = lspi_prep.hold_out(graph, "buys", val=[[0], [1]], test=[[0, 0, 1], [21, 22, 19]])
    factors = (torch.ones(2, 1), -torch.arange(30.0)[:, None])
    assert score_links(factors, KnownLinks(graph, graph.links), "test").overall["recall_at_20"] == (1 / 2 + 1) / 2


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "flags",
    [["--model", "lspi"], ["--model", "han"], ["--model", "lspi", "--batch-size", 200], ["--recipe", "paper"]],
    ids=str,
)
def test_models_beat_popularity_and_offer_only_new_links(flags, device):
    edges = purchases()
    lspi_prep.build(lspi_prep.from_arrays({BUYS: tuple(edges)}, target="user"), "whole.h5")
    run("prep", "build", "--graph", "whole.h5", "--predict", "buys", "--out", "a.h5")
    assert "popularity" in run("train", "a.h5", "--out", "run", "--epochs", 40, "--device", device, *flags).stdout
    mean = json.loads(Path("run/metrics.json").read_text())["mean"]
    assert mean["test"]["roc_auc"] > 0.85 > mean["popularity"]["roc_auc"]
    assert mean["test"]["recall_at_20"] > 0.7 > 0.3 > mean["popularity"]["recall_at_20"]
    rows = list(csv.DictReader(run("predict", "run", "a.h5", "--node", 7, "--top", 3).stdout.splitlines()))
    assert [(row["source"], row["rank"]) for row in rows] == [("7", "1"), ("7", "2"), ("7", "3")]
    assert all(int(row["target"]) % 10 == 7 and int(row["target"]) not in edges[1, edges[0] == 7] for row in rows)


def test_another_two_way_relation_does_not_mark_the_held_out_pairs():
    buys, views = tuple(purchases()), tuple(np.hstack([purchases(), purchases(1)]))
    relations = {BUYS: buys, ("user", "views", "item"): views, ("item", "viewed_by", "user"): views[::-1]}
    graph = lspi_prep.hold_out(lspi_prep.from_arrays(relations, target="user"), "buys")
    assert graph.relation("viewed_by").mirrors(graph.relation("views"))


def flat_table(**node_keys):
    films = {
        "director": list("aabbcc"),
        "genre": list("xyxyxy"),
        "share": [1, 1, 1, 0, 1, 1],
        "part": ["", "", "test", "test", "val", ""],
    }
    edges = [
        {"source": {"type": "film"}, "target": {"type": column, "column": column}} for column in ("director", "genre")
    ]
    edges[0] |= {"name": "by", "weight": "share", "split": "part"}
    return lspi_prep.from_frames(predict="by", nodes={"film": {"frame": films, **node_keys}}, edges=edges)


def test_a_many_to_one_relation_with_a_zero_weight():
    graph = flat_table()
    assert graph.links.test.tolist() == [[2], [2]] and graph.nodes["director"].node_id(2) == "b"
    assert lspi_prep.choose_metapaths(graph, "film") == ["film-director-film", "film-genre-film"]


def test_the_links_to_predict_may_not_be_a_feature():
    with pytest.raises(lspi_prep.LspiError, match="'director' holds the links to predict"):
        flat_table(features=["Director"])


@given(seed=st.integers(0, 999), width=st.sampled_from([3, 127, 128, 700, 1301]), count=st.integers(1, 5))
def test_the_best_links_equal_a_full_sort(seed, width, count):
    rng = np.random.default_rng(seed)
    scores, taken = rng.permutation(4 * width).reshape(4, width).astype(np.float32), rng.random((4, width)) < 0.3
    ((sources, _, targets, _),) = best_links(
        (torch.eye(4), torch.from_numpy(scores.T)), np.arange(4), sp.csr_array(taken), count
    )
    for row in range(4):
        assert targets[sources == row].tolist() == [t for t in np.argsort(-scores[row]) if not taken[row, t]][:count]


@pytest.mark.parametrize("settings", [{}, {"batch_size": 500}], ids=str)
def test_a_seed_gives_the_same_embeddings(settings):
    lspi_prep.build(
        lspi_prep.hold_out(lspi_prep.from_arrays({BUYS: tuple(purchases())}, target="user"), "buys"), "a.h5"
    )
    for folder in "ab":
        lspi_model.train("a.h5", folder, epochs=3, device="cpu", **settings)
    np.testing.assert_array_equal(*(np.load(f"{folder}/seed-0/embeddings.npy") for folder in "ab"))


@pytest.mark.parametrize("model", sorted(MODELS.keys() - {"trees", "ranker"}))
def test_test_edges_change_no_embedding(model):
    edges = purchases()
    graph = lspi_prep.from_arrays({BUYS: tuple(edges[:, 200:])}, target="user", counts={"user": 150, "item": 200})
    for name, test in (("a", edges[:, 100:150]), ("b", edges[:, 150:200])):
        lspi_prep.build(lspi_prep.hold_out(graph, "buys", val=edges[:, :100], test=test), f"{name}.h5")
        lspi_model.train(f"{name}.h5", name, model=model, epochs=3, device="cpu")
    for file in ("embeddings.npy", "target-embeddings.npy"):
        np.testing.assert_array_equal(np.load(f"a/seed-0/{file}"), np.load(f"b/seed-0/{file}"))


@pytest.mark.parametrize("symmetric", [False, True])
def test_no_input_of_a_step_holds_the_edges_that_it_must_find(symmetric, monkeypatch):
    # Each source has two targets of its own, so only that very edge joins a target to its source or its sibling.
    sources, targets = np.arange(120) // 2, np.arange(120) + 60 * symmetric
    edges = np.hstack([[sources, targets], [targets, sources]]) if symmetric else np.array([sources, targets])
    monkeypatch.setattr(lspi_prep.tasks.Links, "check_learnable", lambda self, graph: None)
    key = ("user", "buys", "user") if symmetric else BUYS
    graph = lspi_prep.from_arrays({key: tuple(edges)}, target="user")
    graph = lspi_prep.hold_out(graph, "buys", val=np.empty((2, 0), int), test=[[0], [targets[0]]])
    lspi_prep.build(graph, "a.h5", metapaths=["user-user-user"] if symmetric else ["user-item-user", "item-user-item"])
    prepared, found = [], []
    prepare, loss = LSPIEncoder.prepare, LinkObjective._loss

    def record_inputs(self, inputs, *arguments):
        prepared.append(inputs)
        return prepare(self, inputs, *arguments)

    def count_targets_without_input(self, ends, source_rows):
        if torch.is_grad_enabled():
            inputs = prepared[-1]
            seen = abs(dense(inputs.features)).sum(1) + sum(m.sum(0) + m.sum(1) for m in inputs.paths.values())
            unseen = targets[1:][seen[targets[1:]] == 0]
            assert sorted(sources[np.isin(targets, unseen)]) == sorted(source_rows[source_rows < 60])
            found.extend(unseen)
        return loss(self, ends, source_rows)

    monkeypatch.setattr(LSPIEncoder, "prepare", record_inputs)
    monkeypatch.setattr(LinkObjective, "_loss", count_targets_without_input)
    lspi_model.train("a.h5", model="lspi", epochs=1, device="cpu")
    assert sorted(found) == targets[1:].tolist()


def test_walks_estimate_weighted_transit_probabilities():
    hops = [sp.csr_array([[1.0, 3, 0], [0, 0, 0], [0, 2, 2]]), sp.csr_array([[1.0, 1], [0, 1], [0, 0]])]
    shares = walk_shares(hops, 4000, np.random.default_rng(0))
    np.testing.assert_allclose(dense(shares), [[0.125, 0.875], [0, 0], [0, 0.5]], atol=0.02)


def test_a_run_reports_its_own_k_first_with_cold_groups_and_importance():
    graph = lspi_prep.from_arrays({BUYS: tuple(purchases())}, target="user", counts={"user": 151, "item": 201})
    test = np.hstack([purchases()[:, :200], [[150, 3, 4], [7, 200, 200]]])
    lspi_prep.build(lspi_prep.hold_out(graph, "buys", val=purchases()[:, 200:400], test=test), "a.h5")
    said = run("train", "a.h5", "--model", "lspi", "--k", 5, "--epochs", 15, "--out", "run", "--verbose").stdout
    assert said.index("Recall@5") < said.index("NDCG@20") < said.index("ROC-AUC") < said.index("Without history")
    mean = json.loads(Path("run/metrics.json").read_text())["mean"]
    names = ["recall_at_5", "ndcg_at_5", "recall_at_20", "ndcg_at_20", "roc_auc", "average_precision"]
    assert list(mean["test"]) == list(mean["baselines"]["popularity"]) == names
    assert (mean["cold_sources"]["count"], mean["cold_targets"]["count"]) == (1, 2)
    assert list(mean["importance"]) == list(mean["attention"]) and max(mean["importance"].values()) > 0


def test_node_tasks_refuse_k():
    lspi_prep.build(lspi_prep.load_dataset("demo"), "a.h5")
    with pytest.raises(lspi_prep.LspiError, match="does not use k"):
        lspi_model.train("a.h5", k=5)
