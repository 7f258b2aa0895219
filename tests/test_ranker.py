"""The default link model: a ranker over path scores, its fallback, cold starts, and given pairs."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import DEVICES, ROOT, run

import lspi_model
import lspi_prep
from lspi_model.runs.saving import load_network
from lspi_model.tasks.links.ranker_objective import RankerObjective

TASTES = 10
ENDS = {side: {"type": name, "column": name} for side, name in (("source", "user"), ("target", "item"))}


def purchases(users=300, items=400):
    """A user buys items of the taste that the last digit of both ids gives, popular ones more often."""
    rng = np.random.default_rng(0)
    buyers = np.repeat(np.arange(users), 10)
    picks = (rng.random(len(buyers)) ** 2 * (items // TASTES)).astype(int) * TASTES + buyers % TASTES
    return pd.DataFrame({"user": buyers, "item": picks}).drop_duplicates()


def shop(users=300, items=400, features=False, **options):
    """Users from 300 on and items from 400 on have no purchase."""
    nodes = {}
    for name, count in (("user", users), ("item", items)):
        frame = pd.DataFrame({"id": range(count), "taste": [f"t{n % TASTES}" for n in range(count)]})
        nodes[name] = {"frame": frame, "id": "id", "features": ["taste"] if features else []}
    edges = [{"name": "buys", "frame": purchases(), **ENDS}]
    return lspi_prep.from_frames(predict="buys", nodes=nodes, edges=edges, **options)


def suggested(artifact="shop.h5", **options):
    return pd.DataFrame(lspi_model.predict("run", artifact, **options).columns()).astype({"source": int, "target": int})


@pytest.mark.parametrize("device", DEVICES)
def test_the_default_leads_its_baselines_and_suggests_only_new_links(device):
    lspi_prep.build(shop(), "shop.h5")
    said = run("train", "shop.h5", "--out", "run", "--k", 5, "--epochs", 15, "--device", device).stdout
    assert said.index("Recall@5") < said.index("NDCG@5") < said.index("ROC-AUC") and "baseline: neighbourhood" in said
    (result,) = json.loads(Path("run/metrics.json").read_text())["runs"]
    recalls = {name: scores["recall_at_5"] for name, scores in result["baselines"].items()}
    assert result["test"]["recall_at_5"] > max(3 * recalls["popularity"], recalls["neighbourhood"] - 0.02)
    assert result["test"]["roc_auc"] > 0.9 and result["importance"]["user-item-user-item"] > 0
    assert np.load("run/seed-0/target-embeddings.npy").shape[0] == 400
    links = suggested(top=5)
    assert len(links) == 1500 and (links.source % TASTES == links.target % TASTES).mean() > 0.95
    assert links.merge(purchases(), left_on=["source", "target"], right_on=["user", "item"]).empty


def test_where_validation_shows_no_gain_the_best_single_score_is_used(monkeypatch):
    losses = RankerObjective._list_losses
    monkeypatch.setattr(RankerObjective, "_list_losses", lambda self, lists, wanted: losses(self, lists, ~wanted))
    lspi_prep.build(shop(), "shop.h5")
    (result,) = lspi_model.train("shop.h5", "run", model="ranker", epochs=3)["runs"]
    assert result["members"]["ranker"] == 0 and result["test"] == result["baselines"]["best single score"]
    network = load_network(Path("run/seed-0"))
    assert network.design.task.scores[network.head.single_score].name == result["best_single_score"]


def test_a_source_without_history_or_features_gets_the_popular_targets():
    lspi_prep.build(shop(users=301), "shop.h5")
    lspi_model.train("shop.h5", "run", model="ranker")
    counts = purchases().item.value_counts()
    assert counts[suggested(nodes=["300"], top=5).target].tolist() == counts.head(5).tolist()


def test_features_place_new_sources_and_new_targets():
    lspi_prep.build(shop(users=310, items=410, features=True), "shop.h5")
    (result,) = lspi_model.train("shop.h5", "run", model="ranker")["runs"]
    assert result["cold_targets"]["count"] > 0
    links = suggested(nodes=list(map(str, range(300, 310))), top=5)
    assert (links.source % TASTES == links.target % TASTES).mean() > 0.9
    scores = suggested(pairs=[(3, 403), (3, 404)]).score
    assert scores[0] > scores[1] and 403 in suggested(nodes=["3"], top=50).target.tolist()


def test_new_users_and_edges_need_no_training():
    lspi_prep.build(shop(), "shop.h5")
    lspi_model.train("shop.h5", "run", epochs=10)
    nodes = {"user": {"frame": {"id": [777]}, "id": "id"}}
    edges = [{"name": "buys", "frame": {"user": [777] * 3, "item": [4, 14, 24]}, **ENDS}]
    lspi_prep.build(
        lspi_prep.from_frames(predict="buys", nodes=nodes, edges=edges, extend="shop.h5"), "grown.h5", extend="shop.h5"
    )
    targets = suggested("grown.h5", nodes=["777"], top=5).target
    assert (targets % TASTES == 4).all() and not {4, 14, 24} & set(targets)


@pytest.mark.parametrize("model", ["auto", "lspi"])
def test_given_pairs_score_as_suggestions_do_and_any_top_is_filled(model):
    lspi_prep.build(shop(), "shop.h5")
    lspi_model.train("shop.h5", "run", model=model, epochs=3)
    links = suggested(nodes=["9", "2"], top=350)
    assert links.source.tolist() == [9] * 350 + [2] * 350 and not links.duplicated(["source", "target"]).any()
    pd.testing.assert_frame_equal(links[:4], suggested(nodes=["9"], top=4), atol=1e-4)
    given = links.iloc[[352, 0, 300, 352]].reset_index(drop=True)
    Path("pairs.csv").write_text(
        "My pairs\nUser;Item\n" + "".join(f"{a};{b}\n" for a, b in given[["source", "target"]].values)
    )
    run("predict", "run", "shop.h5", "--pairs", "pairs.csv", "--out", "scored.csv")
    pd.testing.assert_frame_equal(
        pd.read_csv("scored.csv"), given.assign(rank=[1, 1, 2, 1]), check_dtype=False, atol=1e-4
    )
    Path("pairs.csv").write_text("source,target\n9,1\n9,nobody\n")
    assert (
        "line 3: the item 'nobody' is not in"
        in run("predict", "run", "shop.h5", "--pairs", "pairs.csv", fails=True).stderr
    )
    Path("pairs.csv").write_text("source,target\n9,1\n9,\n")
    with pytest.raises(lspi_prep.LspiError, match="line 3: the column 'target' is empty"):
        suggested(pairs="pairs.csv")


@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
def test_links_within_one_type(symmetric, weighted):
    rng = np.random.default_rng(0)
    a = rng.integers(400, size=3000)
    frame = pd.DataFrame({"a": a, "b": a // 20 * 20 + rng.integers(20, size=3000), "w": rng.gamma(2, size=3000)})
    ends = {side: {"type": "author", "column": column} for side, column in (("source", "a"), ("target", "b"))}
    entry = {"name": "with", "frame": frame, "symmetric": symmetric, "weight": "w" if weighted else None, **ends}
    lspi_prep.build(lspi_prep.from_frames(predict="with", edges=[entry]), "shop.h5")
    mean = lspi_model.train("shop.h5", "run", model="ranker")["mean"]
    assert mean["test"]["recall_at_20"] > 0.95 > 0.2 > mean["popularity"]["recall_at_20"]
    links = suggested(top=2)
    assert (links.source != links.target).all() and (links.source // 20 == links.target // 20).mean() > 0.9


def test_an_artifact_of_version_1_trains_the_network_alone():
    frozen = ROOT / "tests" / "fixtures" / "v1" / "links.h5"
    assert "members" not in lspi_model.train(frozen, epochs=2)["mean"]
    with pytest.raises(lspi_prep.LspiError, match="no path scores"):
        lspi_model.train(frozen, model="ranker")
