"""Meta-paths that end on another type, and the choice of the paths to summarise."""

import json
from dataclasses import replace

import numpy as np
import pytest
from support import ABOUT, WRITES, assert_exact, built, dense, g0, oracle, run

import lspi_prep
from lspi_prep import LspiError
from lspi_prep.paths.summary_choice import MAX_PATHS, judge_summary_paths


def owned(rng, rows, owners):
    """The edges of a many-to-one relation."""
    return np.arange(rows), rng.integers(owners, size=rows)


def shop(label_seed=0, target="customer"):
    rng = np.random.default_rng(0)
    counts = {"customer": 200, "order": 600, "line": 2000, "product": 150, "category": 10}
    relations = {
        ("order", "by", "customer"): owned(rng, 600, 200),
        ("line", "in", "order"): owned(rng, 2000, 600),
        ("line", "of", "product"): owned(rng, 2000, 150),
        ("product", "kind", "category"): owned(rng, 150, 10),
    }
    features = {name: rng.normal(size=(counts[name], 3)) for name in ("customer", "order", "line", "product")}
    labels = np.random.default_rng(label_seed).integers(2, size=counts[target])
    return lspi_prep.from_arrays(relations, target=target, features=features, counts=counts, labels=labels)


def reasons(graph):
    return {candidate.path.name: candidate.reason for candidate in judge_summary_paths(graph) if not candidate.chosen}


@pytest.mark.parametrize("name", ["customer-order", "customer-order-line-product", "product-line-order-customer"])
@pytest.mark.parametrize("tau", [0, np.inf])
def test_an_open_path_is_ranked_by_transit_alone(name, tau):
    graph = shop()
    without_features = replace(graph, nodes={key: replace(nodes, features=None) for key, nodes in graph.nodes.items()})
    with built(graph, metapaths=[name], tau=tau, top_t=3) as artifact:
        assert_exact(artifact.ranked(name), oracle(without_features, name), 3 if tau == 0 else 10**6)


def test_a_node_may_have_more_neighbours_than_its_type_has_nodes():
    with built(g0(([0] * 5 + [1], [0, 1, 2, 3, 4, 4])), metapaths=["PA"]) as artifact:
        np.testing.assert_allclose(dense(artifact.adjacency("PA")), [[0.2] * 5, [0, 0, 0, 0, 1]])


def test_only_paths_between_the_same_types_are_compared():
    paths = lspi_prep.measure(g0(), metapaths=["PA", "PAP", "PAPA"])
    assert [path.relative_difference for path in paths] == [0, 0, 50]


def test_neighbours_on_a_path_that_was_not_kept():
    ids = {"paper": ["a", "b", "c"], "author": ["y", "x"]}
    with built(g0(features=np.eye(3), ids=ids), metapaths=["PAP"]) as artifact:
        assert artifact.neighbors("b", "PA") == [("PA", 1, "x", 0.5, None, 0.5), ("PA", 2, "y", 0.5, None, 0.5)]
        assert [(found.id, found.score) for found in artifact.neighbors("x", "APA")] == [("x", 0.75), ("y", 0.25)]
        assert artifact.neighbors("b", "paper-author-paper") == artifact.neighbors("b", "PAP")


@pytest.mark.pyg
def test_pyg_gets_an_open_path_from_its_end_type():
    with built(g0(), metapaths=["PA"]) as artifact:
        data = lspi_prep.to_pyg(artifact)
    assert data["author", "PA", "paper"].edge_index.tolist() == [[0, 0, 1, 1], [0, 1, 1, 2]]
    assert data.validate()


@pytest.mark.parametrize("label_seed", [0, 1])
def test_a_shops_paths_follow_from_its_schema(label_seed):
    settings = lspi_prep.resolve_settings(shop(label_seed))
    chain = ["customer", "order", "line", "product", "category"]
    assert settings.summary_paths == settings.metapaths == ["-".join(chain[:length]) for length in range(2, 6)]
    assert reasons(shop())["customer-order-customer"] == "it only walks straight back"


def test_rows_reach_their_owners_history():
    chosen = lspi_prep.resolve_settings(shop(target="order")).summary_paths
    assert {"order-customer-order", "order-customer-order-line", "order-line-product-category"} <= set(chosen)


def test_a_graph_within_one_type_takes_one_and_two_hops():
    ends = np.random.default_rng(0).integers(100, size=(2, 300))
    graph = lspi_prep.from_arrays({("a", "near", "a"): tuple(np.hstack([ends, ends[::-1]]))}, target="a")
    assert [candidate.path.name for candidate in judge_summary_paths(graph) if candidate.chosen] == ["a-a", "a-a-a"]


def test_a_path_with_the_same_walks_as_another_is_left_out():
    rng = np.random.default_rng(0)
    shops, towns = rng.integers(20, size=100), rng.integers(5, size=20)
    relations = {
        ("sale", "at", "shop"): (np.arange(100), shops),
        ("shop", "in", "town"): (np.arange(20), towns),
        ("sale", "where", "town"): (np.arange(100), towns[shops]),
    }
    assert reasons(lspi_prep.from_arrays(relations, target="sale"))["sale-shop-town"] == "same walks as sale-town"


def test_an_open_path_through_hubs_is_only_summarised():
    rng = np.random.default_rng(0)
    relations = {("user", "likes", "film"): owned(rng, 500, 3), ("review", "of", "film"): owned(rng, 500, 3)}
    settings = lspi_prep.resolve_settings(lspi_prep.from_arrays(relations, target="user"))
    assert "user-film-review" in set(settings.summary_paths) - set(settings.metapaths)
    assert "user-film" in settings.metapaths


@pytest.mark.parametrize("signal", ["column", "count", "id"])
def test_training_labels_decide_on_a_wide_schema(signal):
    rng = np.random.default_rng(0)
    relations = {(f"t{number}", f"r{number}", "user"): owned(rng, 3000, 1000) for number in range(40)}
    features = {f"t{number}": rng.normal(size=(3000, 5)) for number in range(40)}
    _, owners = relations["t39", "r39", "user"]
    if signal == "id":
        clubs = rng.integers(100, size=1000)
        relations["t39", "r39", "user"] = (np.r_[clubs, clubs + 100], np.tile(np.arange(1000), 2))
        labels = rng.random(3000)[clubs] > 0.5
    else:
        totals = np.bincount(owners, features["t39"][:, 4] if signal == "column" else None, 1000)
        labels = totals > np.median(totals)
    graph = lspi_prep.from_arrays(relations, target="user", features=features, labels=labels.astype(int))
    chosen = {candidate.path.name: candidate.reason for candidate in judge_summary_paths(graph) if candidate.chosen}
    assert len(chosen) == MAX_PATHS and "training labels" in chosen["user-t39"]
    assert sum("training labels" in reason for reason in chosen.values()) <= 3


def test_named_paths_are_the_only_ones_but_a_preset_gets_more():
    demo = lspi_prep.load_dataset("demo")
    assert lspi_prep.resolve_settings(demo, metapaths=["PAP", "APA"]).summary_paths == ["PAP"]
    settings = lspi_prep.resolve_settings(demo)
    assert settings.metapaths == ["PAP", "PAPAP", "PSP"]
    assert {"PAP", "PSP", "paper-author", "paper-subject"} <= set(settings.summary_paths)
    assert lspi_prep.resolve_settings(demo, settings) == settings
    with pytest.raises(LspiError, match="'AP' must start on the target"):
        lspi_prep.resolve_settings(demo, summary_paths=["AP"])


def test_a_later_build_keeps_the_summary_paths():
    with (
        built(shop(), "old.h5", metapaths=["customer-order"], summary_paths=["customer-order-line"]) as old,
        built(shop(), "like.h5", like="old.h5") as like,
        built(old.graph, "again.h5") as again,
    ):
        for artifact in (like, again):
            assert artifact.settings.summary_paths == ["customer-order", "customer-order-line"]


def test_the_commands_take_a_graph_without_a_returning_path():
    built(shop(), "shop.h5").close()
    rows = json.loads(run("prep", "stats", "shop.h5", "--format", "json").stdout)
    assert [row["end_type"] for row in rows] == ["order", "line", "product", "category"]
    listed = json.loads(run("prep", "paths", "--graph", "shop.h5", "--format", "json").stdout)
    assert [row["name"] for row in listed if row["chosen"]] == [row["name"] for row in rows]
    assert "left out" in run("prep", "paths", "--graph", "shop.h5").stdout
    assert "customer-order-line" in run("prep", "neighbors", "shop.h5", "1").stdout


def test_a_target_without_edges_is_refused():
    graph = lspi_prep.from_arrays(
        {WRITES: ([], []), ABOUT: ([], [])}, target="paper", counts={"paper": 3, "author": 1, "subject": 1}
    )
    with pytest.raises(LspiError, match="No meta-path leads from a paper"):
        lspi_prep.resolve_settings(graph)


def test_each_table_of_edge_columns_is_reached_through_a_single_hop():
    rng = np.random.default_rng(0)
    visits = {"home": rng.integers(40, size=300), "store": rng.integers(200, size=300), "paid": rng.random(300)}
    ends = {"source": {"type": "home", "column": "home"}, "target": {"type": "store", "column": "store"}}
    graph = lspi_prep.from_frames(
        target="case",
        nodes={
            "case": {
                "frame": {"id": np.arange(80), "home": np.arange(80) // 2, "y": rng.random(80)},
                "id": "id",
                "value": "y",
            }
        },
        edges=[
            {"name": "of", "source": {"type": "case"}, "target": {"type": "home", "column": "home"}},
            {"name": "bought", "frame": visits, "features": ["paid"], **ends},
            {"name": "returned", "frame": visits, "features": ["paid"], **ends},
        ],
    )
    chosen = lspi_prep.resolve_settings(graph).summary_paths
    assert {"case-home-case", "case-home-[bought]-store", "case-home-[returned]-store"} <= set(chosen)
