"""Explanations of classes and values."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from dated_shop import HORIZON, graph_of, shop
from scipy.special import logit
from support import DEVICES, ROOT, run

import lspi_model
import lspi_prep
from lspi_prep import limits
from lspi_prep.paths.connections import Walker
from lspi_prep.paths.syntax import parse_metapath

PAPERS = 600


def library(cause, seed=0):
    """Papers with venues and authors, in which only `cause` makes a paper `hot`. Returns the graph and those papers."""
    rng = np.random.default_rng(seed)
    papers = pd.DataFrame({"id": [f"p{number}" for number in range(PAPERS)], "pages": rng.integers(4, 30, PAPERS)})
    papers["venue"] = [f"v{number}" for number in rng.integers(0, 30, PAPERS)]
    papers["kind"] = rng.choice(["full", "short"], PAPERS, p=[0.8, 0.2])
    authors = pd.DataFrame({"id": [f"a{number}" for number in range(900)], "age": rng.integers(25, 60, 900)})
    authors.loc[:79, "age"] = 90
    wrote = pd.DataFrame({"paper": papers["id"].repeat(2), "author": rng.choice(authors["id"], 2 * PAPERS)})
    affected = {
        "venue": papers["venue"].isin(["v0", "v1", "v2", "v3", "v4"]),
        "author": papers["id"].isin(wrote["paper"][wrote["author"].isin(authors["id"][:80])]),
        "pages": papers["pages"] > 25,
    }[cause]
    papers["y"] = np.where(affected, "hot", "plain")
    paper = {"frame": papers, "id": "id", "label": "y", "features": ["pages", "kind"]}
    ends = {"source": {"type": "paper", "column": "paper"}, "target": {"type": "author", "column": "author"}}
    graph = lspi_prep.from_frames(
        target="paper",
        nodes={"paper": paper, "author": {"frame": authors, "id": "id", "features": ["age"]}},
        edges=[{"source": {"type": "paper"}, "target": {"type": "venue", "column": "venue"}}, {"frame": wrote, **ends}],
    )
    return graph, papers[affected], wrote


def planted(cause, paths):
    graph, affected, wrote = library(cause)
    lspi_prep.build(graph, "a.h5", metapaths=paths)
    lspi_model.train("a.h5", "run")
    return lspi_model.explain("run", "a.h5", nodes=affected["id"].tolist()), affected, wrote


def test_a_planted_venue_leads_and_is_named():
    found, affected, _ = planted("venue", ["paper-venue-paper", "paper-author-paper", "paper-author"])
    leading = [(one.parts[0], venue) for one, venue in zip(found, affected["venue"], strict=True)]
    assert np.mean([part.path == "paper-venue-paper" for part, _ in leading]) >= 0.95
    part, venue = leading[0]
    assert [(one.label, one.through[0].id) for one in part.neighbors] == [("hot", venue)] * 3
    assert (part.through.type, part.through.id) == ("venue", venue)
    assert part.because[-1].endswith(f"(hot), through venue {venue}")


def test_a_planted_column_of_neighbours_leads_and_names_the_neighbour():
    found, _, wrote = planted("author", ["paper-venue-paper", "paper-author"])
    assert np.mean([one.parts[0].path == "paper-author" for one in found]) >= 0.95
    assert (
        np.mean([(one.parts[0].columns[0].name, one.parts[0].columns[0].value) == ("max(age)", 90) for one in found])
        > 0.9
    )
    assert np.mean([int(one.parts[0].neighbors[0].id[1:]) < 80 for one in found]) >= 0.95
    assert found[0].parts[0].neighbors[0].id in wrote["author"][wrote["paper"] == found[0].id].tolist()


def test_a_planted_own_column_leads_with_its_value_and_the_usual_one():
    found, affected, _ = planted("pages", ["paper-venue-paper", "paper-author"])
    assert np.mean([one.parts[0].path == "(own features)" for one in found]) >= 0.95
    column = found[0].parts[0].columns[0]
    assert (column.name, column.value) == ("pages", affected["pages"].iloc[0]) and 15 <= column.usual <= 18
    assert found[0].parts[0].because[0] == f"pages is {column.value:g}, usually {column.usual:g}"


def test_the_gateway_carries_most_of_what_is_reached():
    graph = lspi_prep.from_arrays({("paper", "by", "author"): ([0, 0, 1, 2, 3, 3], [0, 1, 0, 1, 0, 1])}, target="paper")
    reach = Walker(graph).reach(parse_metapath(graph, "PAP"), 0)
    np.testing.assert_allclose(reach.chances, [1 / 3, 1 / 6, 1 / 6, 1 / 3])
    assert [reach.gateway(np.array(amounts)) for amounts in ([0, 2, 1, 9], [0, 1, 2, 9])] == [0, 1]


def assert_adds_up(run_folder, artifact, nodes, **options):
    found = lspi_model.explain(run_folder, artifact, nodes=nodes, **options)
    table = pd.DataFrame(lspi_model.predict(run_folder, artifact, nodes=nodes).columns())
    for one, (_, row) in zip(found, table.iterrows(), strict=True):
        assert one.base + sum(part.contribution for part in one.parts) == pytest.approx(one.output, abs=1e-9)
        if one.scale == "value":
            assert (one.output, one.prediction) == pytest.approx([row["prediction"]] * 2, rel=1e-5)
        else:
            assert str(one.prediction) == str(row["prediction"])
            assert one.probability == pytest.approx(row[f"p_{one.explained_class}"], abs=1e-5)
            assert one.output == pytest.approx(logit(one.probability), abs=1e-6)
    return found


@pytest.mark.parametrize(
    "options",
    [
        {"runs": 2},
        {"model": "han", "layers": 2},
        {"model": "trees"},
        {"model": "mlp"},
        {"recipe": "paper"},
        {"final": True},
    ],
    ids=str,
)
def test_the_parts_add_up_to_the_real_output_from_one_base(options):
    lspi_prep.build(lspi_prep.load_graph(ROOT / "examples/library"), "a.h5")
    lspi_model.train("a.h5", "run", **options, **({} if options.get("model") == "trees" else {"epochs": 12}))
    found = assert_adds_up("run", "a.h5", ["p221", "p3", "p100", "p3"], of_class="vision")
    # The base is found as the rest, so it is the same for all only if the parts are complete.
    np.testing.assert_allclose([one.base for one in found], found[0].base, atol=1e-3)


@pytest.mark.parametrize("kind", ["values", "labels"])
def test_values_and_several_labels_add_up(kind):
    rng = np.random.default_rng(0)
    group, features = rng.integers(0, 12, 300), rng.normal(size=(300, 3))
    amounts = 100 * group + 50 * features[:, 0]
    targets = amounts if kind == "values" else np.column_stack([amounts > 500, features[:, 1] > 0]).astype(int)
    edges = {("item", "in", "group"): (np.arange(300), group)}
    lspi_prep.build(lspi_prep.from_arrays(edges, target="item", features={"item": features}, **{kind: targets}), "a.h5")
    lspi_model.train("a.h5", "run", epochs=20)
    found = assert_adds_up("run", "a.h5", ["1", "2", "3"], **({"of_class": "0"} if kind == "labels" else {}))
    np.testing.assert_allclose([one.base for one in found], found[0].base, rtol=1e-4, atol=1e-3)
    labelled = [one for own in found for part in own.parts for one in part.neighbors if one.label is not None]
    assert pd.DataFrame(found)["id"].tolist() == found.to_polars()["id"].to_list() == [1, 2, 3]
    if kind == "values":
        assert labelled and [one.label for one in labelled] == pytest.approx(
            [amounts[int(one.id)] for one in labelled], abs=0.01
        )
        with pytest.raises(lspi_prep.LspiError, match="--class"):
            lspi_model.explain("run", "a.h5", nodes=["1"], of_class="x")


@pytest.mark.parametrize("device", DEVICES)
def test_evidence_respects_time(device):
    tables = shop(0, cases=300, events=600)
    lspi_prep.build(graph_of(tables), "a.h5")
    lspi_model.train("a.h5", "run", epochs=10, device=device)
    cases, orders = tables["case"].set_index("id"), tables["order"].set_index("id")
    times, labels = {"case": cases["time"], "order": orders["time"]}, 0
    for one in assert_adds_up("run", "a.h5", cases.index[:25].tolist()):
        for neighbor in (neighbor for part in one.parts for neighbor in part.neighbors):
            for node in (neighbor, *neighbor.through):
                assert node.type not in times or times[node.type][node.id] <= cases["time"][one.id]
            if neighbor.label is not None:
                labels += 1
                assert neighbor.label == cases["left"][neighbor.id]
                assert cases["time"][neighbor.id] + HORIZON <= cases["time"][one.id]
    assert labels


def test_the_command_prints_text_and_json_and_writes_a_table(demo):
    run("train", demo, "--out", "run", "--epochs", 10)
    asked = ("run", demo, "--node", "p7", "--explain")
    (found,) = json.loads(run("predict", *asked, "--format", "json").stdout)
    assert found["base"] + sum(part["contribution"] for part in found["parts"]) == pytest.approx(found["output"])
    text = run("predict", *asked).stdout
    assert text.startswith(f"p7: {found['prediction']}, with probability") and found["parts"][0]["because"][0] in text
    run("predict", *asked, "--out", "why.csv")
    run("predict", *asked, "--out", "why.json")
    row, leading = pd.read_csv("why.csv").iloc[0], found["parts"][0]
    assert (row["id"], row["leading_path"]) == ("p7", leading["path"])
    assert row[leading["path"]] == pytest.approx(leading["contribution"])
    assert json.loads(Path("why.json").read_text()) == [found]
    assert "--explain" in run("predict", "run", demo, "--format", "json", fails=True).stderr
    assert "class 'nope'" in run("predict", *asked, "--class", "nope", fails=True).stderr


def test_too_many_nodes_are_refused(demo, monkeypatch):
    monkeypatch.setattr(limits, "EXPLAINED", 1000)
    with pytest.raises(lspi_prep.LspiError, match=r"1,200, above the limit of 1,000.*--node"):
        lspi_model.train(demo, model="mlp", epochs=1).explain()


def test_neighbors_have_labels_and_connecting_nodes():
    edges = {
        ("paper", "by", "author"): ([0, 0, 1, 2, 2], [0, 1, 0, 1, 2]),
        ("author", "at", "lab"): ([0, 1, 2], [0, 1, 1]),
    }
    lspi_prep.build(lspi_prep.from_arrays(edges, target="paper", labels=["x", "y", None]), "a.h5", metapaths=["PAP"])
    rows = json.loads(run("prep", "neighbors", "a.h5", "0", "--format", "json").stdout)
    assert [(str(row["id"]), row["label"], row["through"]) for row in rows[1:]] == [
        ("1", "y", "author 0"),
        ("2", None, "author 1"),
    ]
    with lspi_prep.open_artifact("a.h5") as artifact:
        found = lspi_prep.connections(artifact, "1", "paper-author-paper-author-lab")
    assert [one.through for one in found] == ["author 0", "author 0, paper 0, author 1"]
    lspi_prep.build(lspi_prep.from_arrays(edges, target="paper", labels=[3, 7, -1]), "b.h5", metapaths=["PAP"])
    with lspi_prep.open_artifact("b.h5") as artifact:
        assert [one.label for one in lspi_prep.connections(artifact, 0)] == [3, 7, None]


def test_a_node_without_features_is_told_only_by_ids_that_it_has():
    users = pd.DataFrame({"id": range(200), "plan": ["free", "paid"] * 100, "shop": [user % 10 for user in range(200)]})
    shops = lspi_prep.from_frames(
        target="user",
        nodes={"user": {"frame": users, "id": "id", "label": "plan"}},
        edges=[{"source": {"type": "user"}, "target": {"type": "shop", "column": "shop"}}],
    )
    for explanation in lspi_model.train(shops).explain(nodes=[7, 12]):
        (own,) = [part for part in explanation.parts if part.path == "(own features)"]
        assert [column.value for column in own.columns if column.name == "shop"] == [explanation.id[-1]]
