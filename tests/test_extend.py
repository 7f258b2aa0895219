"""Adding new rows to an artifact's graph with `--extend`, and what `--like` keeps of the split."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from support import ROOT, WRITES, contents, g0, run

import lspi_model
import lspi_prep
from lspi_prep import LspiError

FROZEN = ROOT / "tests" / "fixtures" / "v1"
PATHS = {"metapaths": ["paper-author-paper"]}


def tables(rows):
    """Some `rows` of 200 papers, and their edges."""
    rng = np.random.default_rng(0)
    ids = [f"p{number}" for number in range(200)]
    papers = pd.DataFrame(
        {
            "id": ids,
            "year": rng.integers(1990, 2020, 200).astype(float),
            "venue": rng.choice(["x", "y", "z"], 200),
            "area": rng.choice(["db", "ml", "os"], 200),
        }
    )
    papers["areas"] = papers.area + "|" + rng.choice(["old", "new"], 200)
    authors = [f"a{rng.integers(10 + number // 10)}" for number in range(600)]
    edges = pd.DataFrame({"paper": np.repeat(ids, 3), "author": authors, "share": rng.integers(1, 4, 600)})
    papers = papers.iloc[rows]
    return papers, edges[edges.paper.isin(papers.id)]


def read(papers, edges, node=(), edge=(), **options):
    ends = {"source": {"type": "paper", "column": "paper"}, "target": {"type": "author", "column": "author"}}
    entry = {"frame": papers, "id": "id", "features": ["year", "venue"], "label": "area"} | dict(node)
    if "predict" not in options:
        options["target"] = "paper"
    return lspi_prep.from_frames(
        nodes={"paper": entry}, edges=[{"frame": edges, "name": "by", **ends, **dict(edge)}], **options
    )


def build_old(rows=slice(150), **options):
    graph = read(*tables(rows), **options)
    lspi_prep.build(graph, "old.h5", tau=0, top_t=10, **PATHS)
    return graph


def frame(columns, *rows):
    return pd.DataFrame(list(rows), columns=columns.split())


NO_PAPERS, NO_EDGES = frame("id year venue area"), frame("paper author share")


def parts_by_id(graph):
    split = graph.labels.split
    return {graph.nodes["paper"].node_id(row): part for part, rows in split._asdict().items() for row in rows}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"edge": {"weight": "share"}},
        {"node": {"features": []}},
        {"node": {"label": "areas", "separator": "|"}},
        {"predict": "by"},
        {"predict": "by", "edge": {"weight": "share"}},
    ],
    ids=str,
)
def test_extending_equals_building_the_appended_tables(options):
    build_old(seed=5, **options)
    lspi_prep.build(read(*tables(slice(200)), like="old.h5", **options), "whole.h5")
    lspi_prep.build(read(*tables(slice(150, 200)), extend="old.h5", **options), "extended.h5", extend="old.h5")
    lspi_prep.build(read(*tables(slice(150, 200)), **options), "direct.h5", extend="old.h5")
    whole = contents("whole.h5")
    for name in ("extended.h5", "direct.h5"):
        assert [key for key, value in contents(name).items() if value != whole[key] and key != "metadata"] == []


@pytest.mark.parametrize("route", ["like", "extend"])
def test_old_nodes_keep_their_part_under_another_seed(route):
    before = parts_by_id(build_old(seed=5))
    rows = slice(None, None, -1) if route == "like" else slice(150, 200)
    after = parts_by_id(read(*tables(rows), **{route: "old.h5"}))
    assert len(after) == 200 and after.items() >= before.items()


@pytest.mark.parametrize("route", ["like", "extend"])
def test_old_edges_keep_their_part_under_another_seed(route):
    def held_out(graph, part):
        papers, authors = graph.nodes["paper"], graph.nodes["author"]
        return {(papers.node_id(source), authors.node_id(target)) for source, target in getattr(graph.links, part).T}

    old = build_old(seed=5, predict="by")
    rows = slice(None, None, -1) if route == "like" else slice(140, 200)
    new = read(*tables(rows), predict="by", **{route: "old.h5"})
    for part in ("val", "test"):
        assert {pair for pair in held_out(new, part) if int(pair[0][1:]) < 150} == held_out(old, part)
        assert held_out(new, part) > held_out(old, part)


def test_a_given_split_is_respected():
    before = parts_by_id(build_old())
    papers, edges = tables(slice(200))
    papers = papers.assign(part=np.resize(["train", "val", "test"], 200))
    given = dict(zip(papers.id, papers.part, strict=True))
    assert parts_by_id(read(papers, edges, {"split": "part"}, like="old.h5")) == given
    assert parts_by_id(read(papers[140:], NO_EDGES, {"split": "part"}, extend="old.h5")) == given | before


def test_a_repeated_id_is_the_same_node_and_its_filled_cells_win(caplog):
    old = build_old()
    rows = frame("id year venue area", ["p0", 2030.0, "", ""], ["p1", np.nan, "", "hci"], ["new", np.nan, "x", ""])
    with caplog.at_level("INFO", "lspi"):
        graph = read(rows, frame("paper author", ["p7", "novice"], ["new", "a1"]), extend="old.h5")
    nodes, old_nodes = graph.nodes["paper"], old.nodes["paper"]
    year, venue = nodes.columns
    assert nodes.count == 151 and year.cells[0] == 2030 and venue.cells == [*old_nodes.columns[1].cells, "x"]
    assert (nodes.features[1:150] != old_nodes.features[1:]).nnz == 0 and nodes.features[0, 0] > 2
    assert graph.labels.classes == ("db", "ml", "os", "hci")
    assert graph.labels.values[[0, 1, 150]].tolist() == [old.labels.values[0], 3, -1]
    assert graph.relation("by").matrix[7, old.nodes["author"].count] == 1
    assert "2 new rows repeat the id of a paper" in caplog.text and "change the label of 1 paper" in caplog.text


def test_new_rows_are_read_with_the_recorded_kinds():
    papers, edges = tables(slice(150))
    numbers = np.arange(150)
    papers = papers.assign(
        day=[f"2020-01-{number % 28 + 1:02}" for number in numbers],
        is_open=numbers % 2 == 0,
        vector=[[number, 1.5] for number in numbers],
        venue=np.resize(["1", "x", "y"], 150),
    )
    node = {"features": ["day", "is_open", "vector", "venue"]}
    old = read(papers, edges, node)
    lspi_prep.build(old, "old.h5", **PATHS)
    rows = frame(
        "id day is_open vector venue area", ["new", None, None, None, 1.0, ""], ["p3", None, None, None, None, ""]
    )
    nodes = read(rows, NO_EDGES, node, extend="old.h5").nodes["paper"]
    assert (nodes.features[:150] != old.nodes["paper"].features).nnz == 0
    assert nodes.features[[150]].toarray().tolist() == [[0, 0, 0, 0, 1, 0, 0]]


def test_the_first_row_wins_where_the_manifest_says_so():
    old = build_old()
    rows = frame("id year venue area", ["p0", 2030.0, "x", "hci"], ["new", 2000.0, "x", "db"])
    graph = read(rows, NO_EDGES, {"duplicates": "first"}, extend="old.h5")
    assert graph.nodes["paper"].columns[0].cells.tolist() == [*old.nodes["paper"].columns[0].cells, 2000]
    assert graph.labels.values.tolist() == [*old.labels.values, 0]


def test_labels_alone_can_arrive_later():
    papers, edges = tables(slice(150))
    lspi_prep.build(read(papers.assign(area=""), edges), "old.h5", **PATHS)
    graph = read(papers[["id", "area"]], NO_EDGES, {"features": []}, extend="old.h5")
    assert parts_by_id(graph) == parts_by_id(read(papers, edges))
    assert graph.nodes["paper"].features.shape == (150, 4)


def test_weights_add_up_once():
    lspi_prep.build(g0(ids={"paper": ["p0", "p1", "p2"], "author": ["a0", "a1"]}), "old.h5", **PATHS)
    edges = frame("paper author share", ["p0", "a0", 1], ["p0", "a1", 1])
    plain = read(NO_PAPERS, edges, extend="old.h5")
    assert plain.relation("by").matrix.toarray().tolist() == [[1, 1], [1, 1], [0, 1]]
    summed = read(NO_PAPERS, edges, edge={"weight": "share"}, extend="old.h5")
    assert summed.relation("by").matrix.toarray().tolist() == [[2, 1], [1, 1], [0, 1]]
    lspi_prep.build(summed, "old.h5")
    lspi_prep.build(read(NO_PAPERS, edges[:1], edge={"weight": "share"}, extend="old.h5"), "old.h5")
    with pytest.raises(LspiError, match=r"old.h5 cannot be extended: it already holds these edges.*twice"):
        read(NO_PAPERS, edges[::-1], edge={"weight": "share"}, extend="old.h5")


@pytest.mark.parametrize("rows", [slice(150), slice(200)])
def test_the_whole_weighted_tables_are_not_new_rows(rows):
    build_old(edge={"weight": "share"})
    with pytest.raises(LspiError, match="already holds these edges"):
        read(*tables(rows), edge={"weight": "share"}, extend="old.h5")


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_feature_matrices_are_stacked(layout):
    matrix = np.arange(400.0).reshape(200, 2)
    build_old(node={"features": matrix[:150]})
    graph = read(*tables(slice(150, 200)), {"features": layout(matrix[150:])}, extend="old.h5")
    np.testing.assert_array_equal(graph.nodes["paper"].features, matrix)
    with pytest.raises(LspiError, match="have 2 features, but the new ones have 1"):
        read(*tables(slice(150, 200)), {"features": layout(matrix[150:, :1])}, extend="old.h5")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"node": {"id": None}}, "new paper rows have no ids.*0 to 149"),
        ({"node": {"features": []}}, "'p150' is new and has no features"),
        ({"node": {"features": ["year"]}}, "feature columns were"),
        ({"edge": {"name": "writes"}}, r"no relation paper-\[writes\]-author"),
        ({"predict": "by"}, "classifies paper nodes"),
        ({"like": "old.h5"}, "either --like"),
    ],
)
def test_rows_that_do_not_fit_are_refused(options, message):
    build_old()
    with pytest.raises(LspiError, match=message):
        read(*tables(slice(150, 200)), extend="old.h5", **options)


def test_another_spelling_of_an_old_class_is_refused():
    build_old()
    rows = frame("id year venue area", ["new", 2000.0, "x", "ML"])
    with pytest.raises(LspiError, match=r"label 'ML' in column 'area'.*spelling of 'ml'"):
        read(rows, NO_EDGES, extend="old.h5")
    assert read(rows, NO_EDGES, {"exact_labels": True}, extend="old.h5").labels.classes[-1] == "ML"


def test_a_table_of_labels_may_name_old_nodes():
    old = build_old()
    labels = {"frame": frame("id area", ["p3", "db"], ["p3", "os"]), "id": "id", "label": "area"}
    graph = read(NO_PAPERS, NO_EDGES, {"label": None}, labels=labels, extend="old.h5")
    expected = np.eye(3)[old.labels.values]
    expected[3] = [1, 0, 1]
    np.testing.assert_array_equal(graph.labels.values, expected)
    assert parts_by_id(graph) == parts_by_id(old)


def test_an_edge_to_an_unknown_node_is_refused():
    build_old()
    with pytest.raises(LspiError, match="the paper 'p999' is not in the table"):
        read(NO_PAPERS, frame("paper author", ["p999", "a0"]), extend="old.h5")


def test_nodes_with_row_numbers_take_edges_and_rows_with_ids():
    lspi_prep.build(g0(), "old.h5", **PATHS)
    graph = read(
        frame("id", [3]), frame("paper author", [3, 0], [0, 1]), {"features": [], "label": None}, extend="old.h5"
    )
    assert graph.relation(WRITES).matrix.toarray().tolist() == [[1, 1], [1, 1], [0, 1], [1, 0]]


def test_the_command_extends_an_artifact_in_place():
    shutil.copytree(ROOT / "examples" / "library", "all")
    shutil.copytree("all", "day")
    run("prep", "build", "--graph", "all", "--out", "graph.h5")
    run("train", "graph.h5", "--out", "run", "--epochs", 10, "--device", "cpu")
    headers = {table.name: table.read_text().splitlines()[0] + "\n" for table in Path("all").glob("*.csv")}
    for name, header in headers.items():
        Path("day", name).write_text(header)
    run("prep", "build", "--graph", "day", "--extend", "graph.h5", "--out", "same.h5")
    assert contents("same.h5", "paths") == contents("graph.h5", "paths")

    new_rows = {"papers.csv": "new,Image pixel camera,2020,,\n", "authorship.csv": "novice,new\nnovice,p1\n"}
    for name, rows in new_rows.items():
        for folder in ("all", "day"):
            Path(folder, name).write_text(Path(folder, name).read_text() + rows)
    run("prep", "build", "--graph", "all", "--like", "graph.h5", "--out", "whole.h5")
    for _ in range(2):  # without weights, the same rows change nothing
        run("prep", "build", "--graph", "day", "--extend", "graph.h5", "--out", "graph.h5")
        assert run("predict", "run", "graph.h5").stdout == run("predict", "run", "whole.h5").stdout


@pytest.mark.parametrize("name", ["classes", "featureless", "multilabel", "links"])
def test_an_artifact_of_version_1_is_extended(name):
    old = lspi_prep.load_graph(FROZEN / f"{name}.h5")
    source, relation, target = old.relations[0].key
    edges = frame("source target", ["newcomer", old.nodes[target].node_id(0)])
    ends = {"source": {"type": source, "column": "source"}, "target": {"type": target, "column": "target"}}
    added = lspi_prep.from_frames(target=target, edges=[{"frame": edges, "name": relation, **ends}])
    lspi_prep.build(added, "new.h5", extend=FROZEN / f"{name}.h5")
    new = lspi_prep.load_graph("new.h5")
    assert new.nodes[source].node_ids() == [*old.nodes[source].node_ids(), "newcomer"]
    assert new.task.whole_graph(new).relations[0].matrix.nnz == old.task.whole_graph(old).relations[0].matrix.nnz + 1
    assert lspi_model.predict(FROZEN / "models" / name, "new.h5").columns()
