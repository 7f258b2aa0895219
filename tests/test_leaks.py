"""An input that holds the answer is refused on every route, and an honest one on none."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import run

import lspi_prep
from lspi_prep import LspiError
from lspi_prep.tasks import Labels


def films(count=200):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"id": [f"f{i}" for i in range(count)], "stars": rng.integers(1, 4, count)})
    frame["studio"] = [f"s{i}" for i in rng.integers(0, 9, count)]
    frame["cast"] = ["|".join(f"a{i}" for i in rng.choice(40, 4, replace=False)) for _ in range(count)]
    frame["rating"] = frame.stars.astype(float)
    frame["percent"] = frame.stars * 20
    frame["nearly"] = np.where(np.arange(count) % 40 == 0, frame.stars % 3 + 1, frame.stars)
    return frame


def edge(node_type, column, **keys):
    return {"name": column, "source": {"type": "film"}, "target": {"type": node_type, "column": column}, **keys}


def graph_of(frame, *edges, others=None, **keys):
    return lspi_prep.from_frames(
        target="film",
        nodes={"film": {"frame": frame, "id": "id", "label": "stars", **keys}, **(others or {})},
        edges=[edge("actor", "cast", separator="|"), *edges],
    )


def review(frame, column):
    ends = {"source": {"type": "film", "column": "id"}, "target": {"type": "review", "column": "id"}}
    others = {"review": {"frame": frame, "id": "id", "features": [column]}}
    return {"frame": frame, **ends}, others


def test_the_label_column_is_not_read_twice_even_in_a_tiny_table():
    frame = films(4)
    with pytest.raises(LspiError, match="both the label and the weight"):
        graph_of(frame, edge("studio", "studio", weight="STARS"))
    with pytest.raises(LspiError, match="both the label and an end"):
        graph_of(frame, edge("grade", "Stars"))
    reviews, others = review(frame, "Stars")
    with pytest.raises(LspiError, match="both the label and a feature of review"):
        graph_of(frame, reviews, others=others)


def test_a_copy_of_the_label_is_refused_by_its_content():
    frame = films()
    reviews, others = review(frame.copy(), "percent")
    leaky = {
        "column 'rating'": graph_of(frame, features=["rating"]),
        "weight of film-.studio.-studio": graph_of(frame, edge("studio", "studio", weight="percent")),
        "grade in film-.rating.-grade": graph_of(frame, edge("grade", "rating")),
        "column 'percent' of review": graph_of(frame, reviews, others=others),
    }
    for what, graph in leaky.items():
        with pytest.raises(LspiError, match=f"{what}.* matches the label of film one to one"):
            lspi_prep.build(graph, "g.h5")


def test_strong_features_and_tiny_tables_are_accepted():
    for graph in (
        graph_of(films(), edge("studio", "studio", weight="nearly"), features=["nearly"]),
        graph_of(films(), categorical=["percent"]),
        graph_of(films(12), features=["rating"]),
    ):
        assert lspi_prep.build(graph, "g.h5", metapaths=["FAF"])


def test_training_refuses_a_leaky_artifact_that_still_opens_and_predicts(monkeypatch):
    with monkeypatch.context() as unchecked:
        unchecked.setattr(Labels, "check_leaks", lambda *args: None)
        lspi_prep.build(graph_of(films(), features=["rating"]), "g.h5")
        run("train", "g.h5", "--out", "model", "--epochs", "2")
    run("predict", "model", "g.h5", "--out", "p.csv")
    assert len(pd.read_csv("p.csv")) == 200
    import lspi_model

    with pytest.raises(LspiError, match=r"g\.h5.*column 'rating'"):
        lspi_model.train("g.h5", epochs=2)


@pytest.mark.parametrize(("relation", "keys"), [("studio", {"features": ["studio"]}), ("cast", {"text": ["cast"]})])
def test_the_links_to_predict_are_no_feature_on_any_route(relation, keys):
    graph = graph_of(films(), edge("studio", "studio"), **keys)
    with pytest.raises(LspiError, match=f"'{relation}' holds the links to predict"):
        lspi_prep.hold_out(graph, relation)
    lspi_prep.build(graph, "g.h5")
    with pytest.raises(LspiError, match=f"'{relation}' holds the links to predict"):
        lspi_prep.load_graph("g.h5", predict=relation)


def test_held_out_edges_stay_in_no_relation():
    graph = graph_of(films(), features=["studio", "rating"])
    held = lspi_prep.hold_out(graph, "cast")
    with pytest.raises(LspiError, match="still in"):
        lspi_prep.build(replace(held, relations=graph.relations), "g.h5")
    twice = replace(graph, relations=(*graph.relations, replace(graph.relations[0], name="stars_in")))
    with pytest.raises(LspiError, match=r"stars_in.* has the same edges"):
        lspi_prep.hold_out(twice, "cast")


@pytest.mark.parametrize("answers", [{"labels": [0, 1, 0, 1, 0, 1]}, {"values": [1.0, 2, 3, 4, 5, 6]}])
@pytest.mark.parametrize("backwards", [False, True])
def test_a_copy_of_dated_edges_without_their_times_is_refused(answers, backwards):
    users, items = np.arange(6), np.array([0, 0, 1, 1, 2, 2])
    buys = ("user", "buys", "item")
    copy = {("item", "sold", "user"): (items, users)} if backwards else {("user", "sold", "item"): (users, items)}

    def check(delay):
        times = {"times": {"user": users}, "edge_times": {buys: users + delay}}
        graph = lspi_prep.from_arrays({buys: (users, items)} | copy, target="user", **times, **answers)
        graph.task.check_leaks(graph)

    check(delay=0)
    with pytest.raises(LspiError, match=r"sold.* has the edges of user-\[buys\]-item, but not their times"):
        check(delay=1)
