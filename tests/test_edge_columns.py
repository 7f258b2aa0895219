"""The columns of edges: how they are read, and that their rows follow the relation everywhere."""

from collections import Counter
from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import built

import lspi_prep
from lspi_model.studies.deletion import without_nodes
from lspi_prep import LspiError
from lspi_prep.graph.encoding import fit_encoding

RATED = ("user", "rated", "movie")
ENDS = {"source": {"type": "user", "column": "user"}, "target": {"type": "movie", "column": "movie"}}
PATHS = {"metapaths": ["user-movie-user"]}
COLUMNS = ["stars", "device"]


def ratings(count=300):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "user": [f"u{number}" for number in rng.integers(40, size=count)],
            "movie": [f"m{number}" for number in rng.integers(15, size=count)],
            "stars": rng.random(count).round(6),
            "device": rng.choice(["phone", "tv"], count),
        }
    )


def entry(frame, **keys):
    return {"frame": frame, "name": "rated", **ENDS, "features": COLUMNS} | keys


def read(frame, keys=(), **options):
    if "predict" not in options:
        options["target"] = "user"
    return lspi_prep.from_frames(edges=[entry(frame, **dict(keys))], **options)


def rows_in(graph, name="rated"):
    """Each row as its two ids and its cells, with None for a missing number."""
    relation = graph.relation(name)
    rows = relation.rows
    sources = map(graph.nodes[relation.source].node_id, rows.sources)
    targets = map(graph.nodes[relation.target].node_id, rows.targets)
    cells = [[None if cell != cell else cell for cell in column.cells] for column in rows.columns]
    return Counter(zip(sources, targets, *cells, strict=True))


def rows_of(frame):
    return Counter(frame[["user", "movie", *COLUMNS]].itertuples(index=False, name=None))


@given(st.lists(st.tuples(*[st.lists(st.sampled_from("abc"), max_size=2)] * 2, st.integers(0, 2))), st.booleans())
def test_every_row_is_kept_for_each_of_its_edges(lines, symmetric):
    lines = [(["a"], ["b"], 1), *lines]
    frame = {
        "from": ["|".join(line[0]) for line in lines],
        "to": ["|".join(line[1]) for line in lines],
        "weight": [line[2] for line in lines],
        "line": list(range(len(lines))),
    }
    ends = {"source": {"type": "user", "column": "from"}, "target": {"type": "user", "column": "to"}}
    keys = {"separator": "|", "weight": "weight", "features": "line", "symmetric": symmetric}
    graph = lspi_prep.from_frames(target="user", edges=[{"frame": frame, "name": "knows", **ends, **keys}])
    expected = [
        (a, b, n) for n, (firsts, seconds, weight) in enumerate(lines) for a in firsts for b in seconds if weight
    ]
    if symmetric:
        expected += [(b, a, n) for a, b, n in expected if a != b]
    assert rows_in(graph, "knows") == Counter(expected)
    relation = graph.relation("knows")
    sums = np.zeros(relation.matrix.shape)
    np.add.at(sums, (relation.rows.sources, relation.rows.targets), relation.rows.weights)
    assert np.array_equal(sums, relation.matrix.toarray())


def test_a_relation_without_columns_keeps_no_rows():
    assert read(ratings(), {"features": None}).relation("rated").rows is None


def test_every_kind_is_described_and_stored():
    frame = ratings(40).assign(
        day="31/01/2020", note=["a fine film", "a bore"] * 20, tags=[["x", "y"]] * 40, place=[[1.0, 2.0]] * 40
    )
    keys = {"features": [*COLUMNS, "tags", "place"], "text": "note", "dates": {"day": "%d/%m/%Y"}}
    graph = read(frame, keys)
    assert "column day: time, 0 missing, 2020-01-31 to 2020-01-31" in graph.describe()
    with built(graph, **PATHS) as artifact:
        stored = artifact.graph.relation("rated").rows
        assert artifact.graph.describe() == graph.describe()
    rows = graph.relation("rated").rows
    assert [column.kind for column in stored.columns] == ["numeric", "categorical", "tags", "vector", "text", "time"]
    assert stored.encoding == rows.encoding == fit_encoding(rows.columns)[0]
    assert all(np.array_equal(a.cells, b.cells) for a, b in zip(stored.columns, rows.columns, strict=True))


@pytest.mark.parametrize(("name", "value"), [("sources", 999), ("targets", -1), ("columns/0", np.inf)])
def test_damaged_rows_are_refused(name, value):
    built(read(ratings()), **PATHS).close()
    with h5py.File("built.h5", "r+") as file:
        file[f"relations/0/rows/{name}"][0] = value
    with pytest.raises(LspiError, match="is damaged"), lspi_prep.open_artifact("built.h5") as artifact:
        artifact.graph.describe()


def test_entries_of_one_relation_share_their_columns():
    first = {"user": ["a"], "movie": ["x"], "stars": [4], "device": [None]}
    second = {"user": ["b"], "movie": ["x"], "Device": ["tv"]}
    third = {"user": ["c"], "movie": ["x"]}
    entries = [entry(first), entry(second, features="Device"), entry(third, features=None)]
    graph = lspi_prep.from_frames(target="user", edges=entries)
    assert rows_in(graph) == Counter([("a", "x", 4, ""), ("b", "x", None, "tv"), ("c", "x", None, "")])
    with pytest.raises(LspiError, match=r"'stars' is categorical, but another entry .* numeric"):
        lspi_prep.from_frames(target="user", edges=[entry(first), entry(first | {"stars": ["good"]})])


def test_bad_columns_are_refused():
    with pytest.raises(LspiError, match="row 2: column 'stars' holds 'inf'"):
        read(ratings(3).assign(stars=[1, np.inf, 2]))
    with pytest.raises(LspiError, match="not a matrix"):
        read(ratings(3), {"features": np.ones((3, 2))})


def test_a_relation_refuses_rows_of_other_pairs():
    relation = read(ratings()).relation("rated")
    with pytest.raises(LspiError, match="other pairs than its matrix"):
        replace(relation, matrix=np.ones(relation.matrix.shape))
    with pytest.raises(LspiError, match="300 edges, but 2 cells in 'stars'"):
        short = tuple(column.take([0, 1]) for column in relation.rows.columns)
        replace(relation, rows=replace(relation.rows, columns=short))


@pytest.mark.parametrize("split", [None, "part"])
def test_held_out_links_take_their_rows_and_give_them_back(split):
    frame = ratings()
    frame["part"] = [("val", "test", "train", "train")[(int(u[1:]) + int(m[1:])) % 4] for u, m in frame.values[:, :2]]
    graph = read(frame, {"split": split}, predict="rated")
    held = np.hstack([graph.links.val, graph.links.test])
    pairs = {(graph.nodes["user"].node_id(user), graph.nodes["movie"].node_id(movie)) for user, movie in held.T}
    is_held = np.array([pair in pairs for pair in zip(frame.user, frame.movie, strict=True)])
    assert 50 < is_held.sum() < 200
    with built(graph) as artifact:
        assert rows_in(artifact.graph) == rows_of(frame[~is_held])
        assert rows_in(artifact.for_prediction().graph) == rows_of(frame)


def test_a_symmetric_link_leaves_in_both_directions():
    frame = ratings().assign(movie=lambda table: table.movie.str.replace("m", "u"))
    keys = {"target": {"type": "user", "column": "movie"}, "symmetric": True}
    graph, whole = read(frame, keys, predict="rated"), read(frame, keys)
    rows = graph.relation("rated").rows
    kept = set(zip(rows.sources, rows.targets, strict=True))
    assert not any((a, b) in kept or (b, a) in kept for a, b in graph.links.test.T)
    assert rows_in(graph.task.whole_graph(graph)) == rows_in(whole)


def test_deleted_nodes_take_their_rows():
    frame = ratings()
    graph = without_nodes(read(frame), 0.3)
    stays = frame.user.isin(graph.nodes["user"].ids) & frame.movie.isin(graph.nodes["movie"].ids)
    assert rows_in(graph) == rows_of(frame[stays])


def test_like_reads_columns_as_they_were():
    frame = ratings()
    with built(read(frame), **PATHS) as artifact:
        encoding = artifact.graph.relation("rated").rows.encoding
    rows = read(frame.assign(device=7), {"features": COLUMNS[::-1]}, like="built.h5").relation("rated").rows
    assert rows.encoding == encoding and set(rows.columns[1].cells) == {"7"}
    with pytest.raises(LspiError, match=r"edges of user-\[rated\]-movie cannot be encoded.*now are none"):
        read(frame, {"features": None}, like="built.h5")


@pytest.mark.parametrize("task", [{}, {"predict": "rated"}])
def test_extend_adds_rows_once(task):
    frame = ratings()
    built(read(frame[:290], **task), "old.h5", **PATHS).close()
    with built(read(frame[290:], extend="old.h5", **task), "new.h5") as artifact:
        assert rows_in(artifact.for_prediction().graph) == rows_of(frame)
    for again in (frame[290:][::-1], frame[:100], frame):
        with pytest.raises(LspiError, match="would count twice"):
            read(again, extend="new.h5", **task)
    with pytest.raises(LspiError, match="feature columns were stars"):
        read(frame[290:], {"features": None}, extend="old.h5", **task)


def test_extend_reports_a_row_that_equals_an_old_one(caplog):
    frame = ratings()
    built(read(frame[:290]), **PATHS).close()
    assert len(read(frame[288:], extend="built.h5").relation("rated").rows) == 302
    assert "2 new rows of user-[rated]-movie equal an old row" in caplog.text


@pytest.mark.parametrize("key", ["label", "value"])
@pytest.mark.parametrize("symmetric", [False, True])
def test_the_answer_as_an_edge_column_is_refused(key, symmetric):
    frame = ratings()
    users = pd.DataFrame({"id": [f"u{number}" for number in range(40)], "answer": np.arange(40) % 3})
    frame["stars"] = frame.user.map(users.set_index("id").answer)
    keys = {}
    if symmetric:
        frame["movie"] = frame.movie.str.replace("m", "u")
        keys = {"target": {"type": "user", "column": "movie"}, "symmetric": True}
    graph = read(frame, keys, nodes={"user": {"frame": users, "id": "id", key: "answer"}})
    with pytest.raises(LspiError, match=r"'stars' of user-\[rated\].*give the answer away"):
        lspi_prep.build(graph, "built.h5")
    with pytest.raises(LspiError, match=f"'stars' is both the {key} and a feature of user-"):
        read(frame, labels={"frame": frame, "id": "user", key: "stars"})


def test_the_links_to_predict_are_no_column_of_other_edges():
    frame = ratings()
    uses = entry(frame, name="uses", target={"type": "device", "column": "device"}, features="movie")
    with pytest.raises(LspiError, match="'movie' holds the links to predict"):
        lspi_prep.from_frames(predict="rated", edges=[entry(frame), uses])


def test_arrays_give_columns():
    def read_arrays(features, edges=([0, 0, 1], [1, 1, 0])):
        return lspi_prep.from_arrays({RATED: edges}, target="user", edge_features={RATED: features})

    graph = read_arrays({"stars": [1, np.nan, 3], "device": ["tv", None, "tv"]})
    assert rows_in(graph) == Counter([("0", "1", 1, "tv"), ("0", "1", None, ""), ("1", "0", 3, "tv")])
    assert read_arrays(np.ones((3, 4))).relation("rated").rows.columns[0].cells.shape == (3, 4)
    for features, message in (([1, 2], "3 edges, but 2 cells"), ([1, 2, np.inf], "holds inf")):
        with pytest.raises(LspiError, match=message):
            read_arrays(features)
    with pytest.raises(LspiError, match="no order of edges"):
        read_arrays([1, 2], np.eye(2))


@pytest.mark.parametrize(
    ("forward", "backward", "relations"),
    [([4, 5], [4, 5], 1), (None, [4, 5], 1), ([4, 5], None, 1), ([4, 5], [5, 4], 2)],
)
@pytest.mark.pyg
def test_a_reverse_edge_type_goes_unless_its_attributes_differ(forward, backward, relations):
    from torch_geometric.data import HeteroData

    data, index = HeteroData(), torch.tensor([[0, 1], [1, 2]])
    data["user"].num_nodes = 2
    for key, edges, cells in ((RATED, index, forward), (("movie", "rev", "user"), index.flip(0), backward)):
        data[key].edge_index = edges
        if cells:
            data[key].edge_attr = torch.tensor(cells)[:, None]
    graph = lspi_prep.from_pyg(data, "user")
    assert len(graph.relations) == relations
    assert rows_in(graph) == Counter([("0", "1", 4), ("1", "2", 5)])
