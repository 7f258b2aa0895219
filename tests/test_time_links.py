"""Links with times: the latest edges are held out, no stage sees its future, and pairs may repeat."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import run

import lspi_model
import lspi_prep
from lspi_model.tasks.links.candidates import RankedStage
from lspi_prep import LspiError
from lspi_prep.recommend.planning import plan_scores
from lspi_prep.recommend.scoring import FittedScores
from lspi_prep.recommend.stages import stages_of
from lspi_prep.tasks.link_cuts import Events, events_of, own_starts
from lspi_prep.workers import block_map


def edge(name, frame, source="user", target="item", **more):
    ends = {"source": {"type": source, "column": source}, "target": {"type": target, "column": target}}
    return {"name": name, "frame": frame, **ends, **more}


def table(text, columns=("user", "item", "day")):
    """Rows such as `a x 1`, joined by commas."""
    return pd.DataFrame([row.split() for row in text.split(",")], columns=list(columns)).astype({"day": int})


def shop(buys, *others, split=None, weight=None, **options):
    edges = [edge("buys", buys, time="day", split=split, weight=weight), *others]
    return lspi_prep.from_frames(predict="buys", edges=edges, **options)


def named(graph, edges):
    return sorted(graph.nodes["user"].node_id(user) + graph.nodes["item"].node_id(item) for user, item in edges.T)


def days(graph, name="buys"):
    return sorted(events_of(graph, graph.relation(name)).times.tolist())


TEN = table("a x 1, a y 2, b x 3, b z 4, c y 5, c z 6, a x 7, a z 8, b y 9, a z 10")


def test_the_latest_rows_are_held_out_and_every_relation_is_cut_with_them():
    views = table("a z 7, b y 8, c x 9, c x 12")
    graph = shop(TEN, edge("views", views, time="day"))
    links = graph.links
    assert (named(graph, links.val), named(graph, links.test), links.dropped) == (["az"], ["by"], 1)
    assert days(graph) == [1, 2, 3, 4, 5, 6, 7] and days(graph, "views") == [7]
    assert 7 <= links.training_time(graph) < 8
    later, whole = links.with_validation_edges(graph), links.whole_graph(graph)
    assert days(later) == list(range(1, 9)) and days(later, "views") == [7, 8]
    assert days(whole) == list(range(1, 11)) and days(whole, "views") == [7, 8, 9, 12]
    assert "periods  training 1 to 7; validation 8; test 9 to 10" in graph.describe()
    assert "dropped  1 held-out edges that repeat a pair" in graph.describe()


def test_with_repeats_a_known_pair_is_an_answer():
    graph = shop(TEN, repeats=True)
    assert (named(graph, graph.links.val), named(graph, graph.links.test)) == (["az"], ["az", "by"])


def test_equal_times_stay_together_and_each_part_gets_one():
    graph = shop(TEN.assign(day=[1, 2, 3, 3, 3, 3, 3, 3, 3, 3]))
    assert days(graph) == [1] and named(graph, graph.links.val) == ["ay"] and graph.links.test.shape[1] == 6


def test_edges_of_one_time_are_refused():
    with pytest.raises(LspiError, match="cannot be split by time: all its edges are of 3"):
        lspi_prep.build(shop(TEN.assign(day=3)), "shop.h5")


def test_a_mirror_without_times_loses_the_new_pairs_and_the_later_weights():
    buys = TEN.assign(count=np.arange(1, 11))
    for weight in (None, "count"):
        graph = shop(buys, edge("bought", buys, "item", "user", weight=weight), weight=weight)
        for own in (graph, graph.links.with_validation_edges(graph), graph.links.whole_graph(graph)):
            assert own.relation("bought").mirrors(own.relation("buys"))
    assert graph.relation("buys").matrix.sum() == 28


def test_times_of_the_ends_split_a_relation_without_its_own():
    users = pd.DataFrame({"id": list("abcde"), "day": [1, 2, 3, 4, 5], "age": [10, 20, 30, 40, 1000]})
    buys = pd.DataFrame({"user": list("aabbccddee"), "item": list("xyyzxzxyyz")})
    nodes = {"user": {"frame": users, "id": "id", "time": "day", "features": ["age"]}}
    graph = lspi_prep.from_frames(predict="buys", nodes=nodes, edges=[edge("buys", buys)])
    assert (named(graph, graph.links.val), named(graph, graph.links.test)) == (["dx", "dy"], ["ey", "ez"])
    assert graph.nodes["user"].features[1, 0] == 0  # the middle of the three users that exist in training


def test_times_of_the_targets_alone_leave_the_split_drawn():
    rng = np.random.default_rng(0)
    buys = pd.DataFrame({"user": rng.integers(0, 20, 200), "item": rng.integers(0, 30, 200)})
    items = pd.DataFrame({"id": range(30), "year": range(1990, 2020)})

    def graph_with(**time):
        nodes = {"item": {"frame": items, "id": "id", **time}}
        return lspi_prep.from_frames(predict="buys", nodes=nodes, edges=[edge("buys", buys)])

    dated, plain = graph_with(time="year"), graph_with()
    assert named(dated, dated.links.test) == named(plain, plain.links.test)
    scores = []
    for graph in (dated, plain):
        lspi_prep.build(graph, "shop.h5")
        metrics = lspi_model.train("shop.h5", model="ranker", k=5)
        assert metrics["periods"] == {}
        scores.append(metrics["mean"]["test"]["recall_at_5"])
    assert scores[0] == scores[1] > 0


def test_a_given_split_may_hold_out_the_latest_of_each_source():
    buys = table("a x 1, a y 2, a z 3, a w 4, b x 5, b y 6, b w 7, b z 7")
    buys["part"] = ["train", "train", "val", "test", "train", "val", "val", "test"]
    graph = shop(buys, edge("views", table("a w 2, a w 4, b z 4"), time="day"), split="part")
    assert (named(graph, graph.links.val), named(graph, graph.links.test)) == (["az", "bw", "by"], ["aw", "bz"])
    assert days(graph) == [1, 2, 5] and days(graph, "views") == [2, 4]
    graph = shop(buys.replace({"val": "train"}), split="part")
    assert (named(graph, graph.links.val), named(graph, graph.links.test)) == (["az", "bw"], ["aw", "bz"])


def test_a_given_split_that_runs_against_time_is_refused():
    buys = table("a x 1, a y 3, a z 2, b x 1").assign(part=["train", "train", "test", "train"])
    with pytest.raises(
        LspiError, match="against time: the user 'a' has a training edge of 3, after its test edge of 2"
    ):
        shop(buys, split="part")
    whole = shop(TEN)
    with pytest.raises(LspiError, match="against time"):
        lspi_prep.hold_out(whole, "buys", test=np.array([[0], [1]]))


def test_repeats_need_times():
    with pytest.raises(LspiError, match="only for links with times"):
        lspi_prep.from_frames(predict="buys", edges=[edge("buys", TEN)], repeats=True)


def test_a_source_keeps_its_first_events():
    events = Events(
        np.array([0] * 5 + [1] * 3 + [2] * 2), np.zeros(10, int), np.array([5, 4, 3, 2, 1, 1, 2, 2, 7, 7.0])
    )
    assert own_starts(events, 4, 0.4).tolist() == [4, 2, np.inf, np.inf]


def random_tables(rng, first_day, last_day, rows, prefix=""):
    """Dated tables whose nodes and edges lie between the two days. Edges also name the nodes of no `prefix`."""

    def dated(length, **columns):
        return pd.DataFrame(columns).assign(day=rng.integers(first_day, last_day + 1, length))

    def some(letter, count):
        return [f"{rng.choice(['', prefix])}{letter}{number}" for number in rng.integers(20, size=count)]

    names = {letter: [f"{prefix}{letter}{number}" for number in range(20)] for letter in "ui"}
    users = dated(20, id=names["u"], age=rng.normal(first_day, 1, 20))
    items = dated(20, id=names["i"], kind=rng.choice(["p", "q", prefix + "r"], 20))
    if not prefix:
        users["day"] = items["day"] = first_day
    return {
        "users": users,
        "items": items,
        "buys": dated(rows, user=some("u", rows), item=some("i", rows), count=rng.integers(1, 4, rows)),
        "views": dated(rows, user=some("u", rows), item=some("i", rows)),
        "tags": dated(20, item=some("i", 20), tag=some("t", 20)),
    }


def stages_before(past, future, repeats):
    """The plan, and by stage the scores of each (user, item) candidate, where `future` is the test part."""
    tables = {name: pd.concat([future[name], past[name]]) for name in past}
    part = np.select([tables["buys"].day > 30, tables["buys"].day > 25], ["test", "val"], "train")
    nodes = {
        "user": {"frame": tables["users"], "id": "id", "time": "day", "features": ["age"]},
        "item": {"frame": tables["items"], "id": "id", "time": "day", "features": ["kind"]},
    }
    others = edge("views", tables["views"], time="day"), edge("tags", tables["tags"], "item", "tag", time="day")
    graph = shop(tables["buys"].assign(part=part), *others, split="part", weight="count", nodes=nodes, repeats=repeats)
    plan, found = plan_scores(graph), {}
    users, items = (np.array(graph.nodes[name].node_ids()) for name in ("user", "item"))
    everyone = np.sort(graph.nodes["user"].rows_of(past["users"].id.tolist()))
    with block_map(1) as blocks:
        for stage in list(stages_of(graph, graph.task.whole_graph(graph), plan))[:-1]:
            block = FittedScores(stage.inputs, plan, blocks).candidates(everyone)
            pairs = [users[block.sources].repeat(np.diff(block.indptr)), items[block.targets]]
            found[stage.name] = pd.DataFrame(block.scores, pairs).sort_index()
    return plan, found


@pytest.mark.parametrize("seed", range(4))
def test_nothing_after_a_cut_changes_an_earlier_stage(seed):
    rng = np.random.default_rng(seed)
    past = random_tables(rng, 1, 30, 200)
    futures = [random_tables(rng, 31, 40, rows, prefix) for rows, prefix in ((60, "new"), (25, "other"))]
    for future in futures:
        future["buys"].loc[0] = ["u0", "i0", 1, 31]  # the test period starts on the same day
    (plan, stages), (other_plan, other_stages) = (stages_before(past, future, seed % 2 == 1) for future in futures)
    assert plan == other_plan and list(stages) == plan.stage_names[:-1]
    for name, scores in stages.items():
        assert scores.index.equals(other_stages[name].index) and len(scores)
        np.testing.assert_allclose(scores, other_stages[name], atol=2e-3)


def sequences(users=150, items=120, length=12):
    """Each user walks up the items from a random one, so the latest purchase tells the next."""
    rng = np.random.default_rng(0)
    steps = np.tile(np.arange(length), users)
    starts, first_days = rng.integers(items, size=users), rng.integers(10, size=users)
    owners = np.repeat(np.arange(users), length)
    return pd.DataFrame({"user": owners, "item": (starts[owners] + steps) % items, "day": first_days[owners] + steps})


def suggested(artifact, top):
    return pd.DataFrame(lspi_model.predict("run", artifact, top=top).columns()).astype({"source": int, "target": int})


def share_of_next_items(buys, artifact):
    latest = buys.sort_values("day").groupby("user").item.last()
    best = suggested(artifact, 1).set_index("source").target
    return (best == (latest[best.index] + 1) % 120).mean()


def test_a_model_suggests_what_comes_next_also_after_like_and_extend():
    buys = sequences()
    old, new = buys[buys.day < 16], buys[buys.day >= 16]
    lspi_prep.build(shop(old), "old.h5")
    lspi_model.train("old.h5", "run", model="ranker")
    assert share_of_next_items(old, "old.h5") > 0.8
    lspi_prep.build(shop(buys, like="old.h5"), "like.h5")
    lspi_prep.build(shop(new, extend="old.h5"), "extended.h5")
    assert share_of_next_items(buys, "like.h5") > 0.8
    like, extended = (suggested(name, 3).sort_values(["source", "rank"]) for name in ("like.h5", "extended.h5"))
    np.testing.assert_allclose(like.score, extended.score, atol=1e-2)
    with lspi_prep.open_artifact("extended.h5") as artifact:
        assert days(artifact.graph) == days(shop(buys)) and days(artifact.for_prediction().graph) == sorted(buys.day)
    with pytest.raises(LspiError, match="does not predict repeats"):
        lspi_prep.build(shop(buys), "again.h5", like="old.h5", repeats=True)
    with pytest.raises(LspiError, match="times"):
        lspi_prep.build(lspi_prep.from_frames(predict="buys", edges=[edge("buys", buys)]), "again.h5", like="old.h5")


@pytest.mark.parametrize("following", ["like", "extend"])
def test_earlier_edges_that_are_added_do_not_move_the_cuts_back(following):
    buys = sequences()
    old, added = buys[buys.day >= 10], buys[buys.day < 10]
    assert max(days(shop(buys))) < max(days(shop(old)))
    lspi_prep.build(shop(old), "old.h5")
    graph = shop(buys if following == "like" else added, **{following: "old.h5"})
    assert days(graph) == sorted([*added.day, *days(shop(old))])
    for part in ("val", "test"):
        held, held_before = (set(named(own, getattr(own.links, part))) for own in (graph, shop(old)))
        assert held and held <= held_before


def test_the_network_is_not_weighed_on_edges_that_it_was_trained_on(monkeypatch):
    weighed_on, ndcg = set(), RankedStage.ndcg

    def noting(self, score, k):
        head = getattr(getattr(score, "func", None), "__self__", None)
        if head is not None and head.network_weight.item() == pytest.approx(0.1):
            weighed_on.add(self.stage.wanted.nnz)
        return ndcg(self, score, k)

    monkeypatch.setattr(RankedStage, "ndcg", noting)
    graph = shop(sequences())
    lspi_prep.build(graph, "shop.h5")
    (result,) = lspi_model.train("shop.h5", "run", epochs=2)["runs"]
    assert result["members"]["network"] == 0 and weighed_on == {graph.links.val.shape[1]}


def habits(users=120, length=20):
    """Four in five of a user's purchases are of the item with the user's number, modulo 60."""
    rng = np.random.default_rng(0)
    owners = np.repeat(np.arange(users), length)
    items = np.where(rng.random(len(owners)) < 0.8, owners % 60, rng.integers(60, size=len(owners)))
    return pd.DataFrame({"user": owners, "item": items, "day": np.tile(np.arange(length), users)})


def test_the_flag_for_repeats_is_kept_and_lets_known_targets_be_suggested():
    buys = habits()
    buys[buys.day < 18].to_csv("buys.csv", index=False)
    ends = 'source = { type = "user", column = "user" }\ntarget = { type = "item", column = "item" }'
    Path("graph.toml").write_text(
        f'predict = "buys"\n[[edges]]\nname = "buys"\nfile = "buys.csv"\ntime = "day"\n{ends}'
    )
    said = run("prep", "build", "--graph", "graph.toml", "--repeats", "--out", "old.h5")
    assert "periods  training 0 to 11; validation 12 to 13; test 14 to 17" in said.output
    lspi_model.train("old.h5", "run", model="ranker")
    lspi_prep.build(shop(buys, like="old.h5"), "like.h5")
    lspi_prep.build(shop(buys[buys.day >= 18], extend="old.h5"), "extended.h5")
    for name in ("old.h5", "like.h5", "extended.h5"):
        best = suggested(name, 1)
        assert (best.target == best.source % 60).mean() > 0.95


@pytest.mark.parametrize("model", ["lspi", "han"])
def test_a_network_learns_nothing_from_the_test_period(model):
    buys, results = sequences(users=60, items=40), []
    nodes = {"item": {"frame": pd.DataFrame({"id": range(40)}), "id": "id"}}
    nodes["user"] = {"frame": pd.DataFrame({"id": range(60)}), "id": "id"}
    for shift in (0, 7):
        changed = buys.assign(item=np.where(buys.day >= 16, (buys.item + shift) % 40, buys.item))
        changed["part"] = np.select([buys.day >= 16, buys.day >= 13], ["test", "val"], "train")
        views = edge("views", changed.assign(item=(changed.item + 1) % 40), time="day")
        lspi_prep.build(shop(changed, views, split="part", nodes=nodes), "shop.h5")
        lspi_model.train("shop.h5", f"run{shift}", model=model, epochs=2)
        results.append(json.loads(Path(f"run{shift}/metrics.json").read_text())["runs"][0])
    assert results[0]["validation"] == results[1]["validation"] and results[0]["test"] != results[1]["test"]
