"""From frames to predictions in Python: tables, the types of ids, similar nodes, reprs and wrong arguments."""

import gc
import io
import json
import pickle
import tempfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner
from lspi_cli.predict import main as predict_command

import lspi_model
import lspi_prep
from lspi_prep import LspiError

QUICK = {"model": "lspi", "epochs": 5}
ENDS = {"source": {"type": "user", "column": "user"}, "target": {"type": "item", "column": "item"}}


def shop(first=0, count=120):
    """Users whose class is their id's parity, and who buy items of the same parity."""
    rng, ids = np.random.default_rng(first), np.arange(first, first + count) + 100
    users = pd.DataFrame({"id": ids, "age": rng.normal(40, 9, count), "odd": ids % 2})
    buyers = ids.repeat(5)
    return users, pd.DataFrame({"user": buyers, "item": rng.integers(0, 15, len(buyers)) * 2 + buyers % 2})


def graph_of(users, orders, label="odd", **options):
    nodes = {"user": {"frame": users, "id": "id", "label": label, "features": ["age"]}}
    return lspi_prep.from_frames(target="user", nodes=nodes, edges=[{"frame": orders, **ENDS}], **options)


@pytest.fixture(scope="module")
def run():
    return lspi_model.train(graph_of(*shop()), metapaths=["user-item-user"], **QUICK)


@pytest.fixture(scope="module")
def links():
    graph = lspi_prep.from_frames(predict="buys", edges=[{"frame": shop()[1], "name": "buys", **ENDS}])
    return lspi_model.train(graph, **QUICK)


def test_predictions_merge_with_the_frame_that_they_came_from(run):
    users, predictions = shop()[0], run.predict()
    merged = users.merge(pd.DataFrame(predictions), on="id")
    assert len(merged) == len(predictions) == 120 and (merged.prediction == merged.odd).mean() > 0.9
    assert list(merged)[3:] == ["prediction", "p_0", "p_1"]
    narrow = pl.from_pandas(users).with_columns(pl.col("id").cast(pl.UInt16))
    assert narrow.join(pl.DataFrame(predictions), on="id")["prediction"].to_list() == merged.prediction.tolist()
    assert predictions.ids[0] == "100" and predictions.labels[0] in "01" and predictions["id"][0] == 100
    assert json.loads(json.dumps(run))["mean"]["test"]["macro_f1"] > 0.9


@pytest.mark.parametrize(
    ("ids", "id_type"),
    [
        (pl.Series([7, 8], dtype=pl.Int8), "integer"),
        (pl.Series([7, 2**63 + 1], dtype=pl.UInt64), "integer"),
        (pl.Series([7.0, 8.0]), "float"),
        (pl.Series([7.5, 8.0]), "float"),
        (pl.Series(["7", "8"]), "text"),
        (pl.Series(["b", "a"], dtype=pl.Categorical), "category"),
    ],
)
def test_ids_keep_their_type_in_an_artifact(ids, id_type):
    frame = pl.DataFrame({"user": ids, "item": ["x", "x"]})
    lspi_prep.build(lspi_prep.from_frames(target="user", edges=[{"frame": frame, **ENDS}]), "ids.h5")
    with lspi_prep.open_artifact("ids.h5") as artifact:
        nodes = artifact.graph.nodes["user"]
    assert nodes.id_type == id_type and nodes.find(ids.to_list(), "user").tolist() == [0, 1]
    assert len(frame.join(pl.DataFrame({"user": nodes.typed_ids()}), on="user")) == 2
    assert len(frame.to_pandas().merge(pd.DataFrame({"user": nodes.typed_ids()}), on="user")) == 2


def test_text_files_have_integer_ids_only_if_all_are_written_so(tmp_path):
    (tmp_path / "orders.csv").write_text("user,item\n7,007\n-8,8\n")
    ends = 'source = {type = "user", column = "user"}\ntarget = {type = "item", column = "item"}'
    (tmp_path / "graph.toml").write_text(f'target = "user"\n[[edges]]\nfile = "orders.csv"\n{ends}')
    nodes = lspi_prep.load_graph(tmp_path / "graph.toml").nodes
    assert nodes["user"].typed_ids().tolist() == [7, -8] and nodes["item"].typed_ids() == ["007", "8"]


def test_arrays_have_row_numbers_or_their_own_ids():
    edges = {("a", "to", "b"): ([0, 1], [0, 1]), ("a", "at", "c"): ([0], [0])}
    nodes = lspi_prep.from_arrays(edges, target="a", ids={"b": np.array([5, 3]), "c": ["5"]}).nodes
    assert [list(own.typed_ids()) for own in nodes.values()] == [[0, 1], [5, 3], ["5"]]


def test_a_new_id_that_is_no_number_makes_ids_text(run):
    rows = {"user": ["100"], "item": ["gift"]}
    nodes = lspi_prep.from_frames(target="user", edges=[{"frame": rows, **ENDS}], extend=run.artifact).nodes
    assert (nodes["user"].id_type, nodes["item"].id_type) == ("integer", "text")


def test_boolean_classes_come_back_as_booleans():
    users, orders = shop()
    run = lspi_model.train(graph_of(users.assign(odd=users.odd == 1), orders), **QUICK)
    assert run.predict(nodes=[100, 101])["prediction"].tolist() == [False, True]
    assert run.predict()["prediction"].dtype == bool and len(run.explain(nodes=100, of_class=True)) == 1


@pytest.mark.parametrize("kind", [list, np.array, pd.Series, pl.Series, pd.Index])
def test_nodes_are_any_column_of_ids(run, kind):
    assert run.predict(nodes=kind([105, 101])).ids == ["105", "101"]


def test_a_grown_graph_and_its_new_rows_alone_give_the_same(run):
    (users, orders), (new_users, new_orders) = shop(), shop(120, 10)
    whole = run.predict(graph_of(pd.concat([users, new_users]), pd.concat([orders, new_orders]), None))
    added = run.predict(graph_of(new_users, new_orders, None), extend=True)
    read_so = lspi_model.predict(run, graph_of(new_users, new_orders, None, extend=run.artifact))
    for other in (added, read_so):
        assert other["id"].tolist() == list(range(100, 230)) and other["prediction"].dtype == np.int64
        np.testing.assert_allclose(other.probabilities, whole.probabilities, atol=1e-5)
    assert whole["prediction"][-10:].tolist() == new_users.odd.tolist()


def test_a_run_is_saved_and_pickled_whole(run):
    run.save("kept")
    expected = run.predict()
    assert lspi_model.predict("kept") == lspi_model.load_run("kept").predict() == expected
    copy = pickle.loads(pickle.dumps(run))
    assert copy == run and copy.folder != run.folder and copy.predict() == pickle.loads(pickle.dumps(expected))
    with pytest.raises(LspiError, match="already holds a run"):
        run.save("kept")


def test_temporary_files_go_with_the_result(run, tmp_path, monkeypatch):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    from_artifact = lspi_model.train(run.artifact, **QUICK)
    assert from_artifact.predict() == run.predict() and len(list(scratch.glob("lspi-*"))) == 1
    saved = lspi_model.train(graph_of(*shop()), "saved", **QUICK)
    assert saved.artifact == saved.folder / "graph.h5" and len(saved.predict(graph_of(*shop()))) == 120
    with pytest.raises(LspiError, match="nowhere"):
        lspi_model.train(graph_of(*shop()), metapaths=["nowhere"])
    del from_artifact
    gc.collect()
    assert not list(scratch.glob("lspi-*"))


def test_similar_nodes_are_the_nearest_saved_embeddings(run):
    saved = np.load(run.folder / "seed-0" / "embeddings.npy")
    np.testing.assert_allclose(pd.DataFrame(run.embeddings()).set_index("id").loc[100:], saved, atol=1e-5)
    unit = saved / np.linalg.norm(saved, axis=1, keepdims=True)
    cosines = unit @ unit[3]
    found = pd.DataFrame(run.similar(103))
    assert list(found) == ["rank", "id", "similarity", "label"] and 103 not in set(found.id)
    np.testing.assert_allclose(found.similarity, np.sort(cosines)[::-1][1:11], atol=1e-5)
    np.testing.assert_allclose(found.similarity, cosines[found.id - 100], atol=1e-5)
    assert found.label.tolist() == [1] * 10 and len(run.similar("103", top=1000)) == 119


def test_a_link_model_has_typed_ends_and_similar_nodes_of_both(links):
    suggested = pl.DataFrame(links.predict(nodes=100, top=3))
    assert suggested["source"].to_list() == [100] * 3 and suggested["target"].dtype == pl.Int64
    assert links.predict(pairs=suggested)["target"].tolist() == suggested["target"].to_list()
    assert max(links.similar(4)["id"]) < 30 and min(links.similar(104)["id"]) >= 100
    assert list(links.similar(4)) == ["rank", "id", "similarity"] and len(links.embeddings(node_type="item")) == 30
    for node_type in (None, "item"):
        everything = links.embeddings(node_type=node_type)
        some = links.embeddings(nodes=[everything.ids[7], everything.ids[2]], node_type=node_type)
        np.testing.assert_allclose(some.matrix, everything.matrix[[7, 2]], atol=1e-5)


def test_a_model_without_a_network_has_no_similar_nodes(run):
    with pytest.raises(LspiError, match=r"\(trees\) has no network, and so no embeddings"):
        lspi_model.train(run.artifact, model="trees").similar(100)


def test_every_result_is_a_frame_in_one_call(run):
    graph = graph_of(*shop())
    with lspi_prep.open_artifact(run.artifact) as artifact:
        with_ids = [artifact.summaries("user-item-user"), artifact.neighbors(100), lspi_prep.connections(artifact, 100)]
    with_ids += [
        lspi_prep.path_features(run.artifact),
        run.embeddings(),
        run.similar(100),
        run.explain(nodes=[100, 101]),
    ]
    for result in [
        *with_ids,
        lspi_prep.measure(graph),
        lspi_prep.find_metapaths(graph),
        lspi_prep.build(graph, "g.h5"),
    ]:
        frames = [pd.DataFrame(result), pl.DataFrame(result), result.to_pandas(), result.to_polars()]
        assert {(len(frame), *frame.columns) for frame in frames} == {(len(result), *result.to_arrow().column_names)}
    for result in with_ids:
        assert pd.DataFrame(result).id.dtype == np.int64 and pl.DataFrame(result)["id"].dtype == pl.Int64


def test_statistics_are_still_lists():
    paths = lspi_prep.measure(graph_of(*shop()), metapaths=["user-item-user"])
    (path,) = paths
    assert isinstance(paths, list) and paths == [path] and {path: 1}[paths[0]] == 1
    assert pd.DataFrame(paths).to_dict("records") == [path.summary()] and path.summary()["degree_sum"] > 120


def test_reprs_are_short_and_name_what_matters(run, demo):
    graph = lspi_prep.load_dataset("demo")
    assert "paper 1,200" in repr(graph) and "databases, networks, vision" in repr(graph) and "macro_f1" in repr(run)
    with lspi_prep.open_artifact(demo) as artifact:
        assert "PAP" in repr(artifact)
        shown = [graph, graph.nodes, graph.relations, graph.task, lspi_prep.hold_out(graph, "about"), artifact, run]
        assert all(len(repr(one)) < 400 for one in shown)
        tables = [artifact.summaries("PAP"), artifact.neighbors("p7"), run.predict(), run.embeddings()]
        assert all(len(repr(table).splitlines()) == 13 for table in tables)
    assert repr(lspi_model.TrainSettings(epochs=3)) == "TrainSettings(epochs=3)"


def test_html_shows_ids_as_text():
    table = lspi_model.Embeddings(["<b>x"], np.ones((1, 1)), "text")
    assert "<td>&lt;b&gt;x</td>" in table._repr_html_() and "<b>" not in table._repr_html_()


def test_the_command_lists_similar_nodes(run):
    arguments = [str(run.folder), str(run.artifact), "--similar", "--top", "3"]
    listed = pd.read_csv(io.StringIO(CliRunner().invoke(predict_command, [*arguments, "--node", "103"]).stdout))
    assert listed.id.tolist() == run.similar(103, 3)["id"].tolist() and listed.label.tolist() == [1, 1, 1]
    assert "exactly one --node" in CliRunner().invoke(predict_command, arguments).output


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda graph, run: lspi_model.train(shop()[0]), "artifact must be .* a Graph, not a DataFrame"),
        (lambda graph, run: lspi_model.train(graph, run=2), "'run'. Did you mean 'runs'"),
        (lambda graph, run: lspi_model.train(graph, runs=2.0), "runs must be a whole number, not 2.0"),
        (lambda graph, run: lspi_model.train(run.artifact, tau=3), "tau is for building"),
        (lambda graph, run: lspi_model.predict(run.artifact, run.folder), "The artifact comes second"),
        (lambda graph, run: run.predict(node=100), "'node'. Did you mean 'nodes'"),
        (lambda graph, run: run.predict(nodes=shop()[0]), "nodes must be an id or one column"),
        (lambda graph, run: run.predict(nodes=np.array([], int)), "nodes is an empty"),
        (lambda graph, run: run.similar(100, top=True), "top must be a whole number, not True"),
        (lambda graph, run: lspi_prep.build("g.h5", graph), "graph must be a Graph, not 'g.h5'"),
        (lambda graph, run: lspi_prep.choose_metapaths(graph, "usr"), "node_type 'usr'"),
        (lambda graph, run: lspi_model.LSPI("PAP", 3, 3), "LSPI: metapaths must be a list, not 'PAP'"),
        (lambda graph, run: graph_of(shop()[0], pl.LazyFrame(shop()[1])), "not a LazyFrame. Call its .collect"),
        (lambda graph, run: lspi_prep.from_frames(target="user", edges=[shop()[1]]), "not a DataFrame itself"),
    ],
)
def test_a_wrong_argument_is_named(run, call, message):
    with pytest.raises((LspiError, TypeError), match=message):
        call(graph_of(*shop()), run)
