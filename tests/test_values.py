"""Numbers to predict, from every source and through an artifact."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from support import built, g0

import lspi_prep
from lspi_model.studies.deletion import without_nodes
from lspi_prep import LspiError

PATHS = {"metapaths": ["user-town-user"]}
LIVES = {"name": "lives", "source": {"type": "user"}, "target": {"type": "town", "column": "town"}}


def users(count=100):
    numbers = np.arange(count)
    return pd.DataFrame({"id": [f"u{n}" for n in numbers], "town": numbers % 7, "spend": numbers * 1.1 - 20})


def read(frame, keys=(), **options):
    node = {"frame": frame, "id": "id", "value": "spend"} | dict(keys)
    return lspi_prep.from_frames(target="user", nodes={"user": node}, edges=[LIVES], **options)


def parts_by_id(graph):
    nodes = graph.nodes["user"]
    return dict(zip(nodes.ids, graph.values.split.parts(nodes.count).tolist(), strict=True))


def test_cells_are_read_and_stored():
    frame = users(5).assign(spend=["-1", "", "$1,200.5", "NA", "0"], part=["train", "train", "val", "", "test"])
    with built(read(frame, {"split": "part"}), **PATHS) as artifact:
        graph = artifact.graph
    np.testing.assert_array_equal(graph.values.values, [-1, np.nan, 1200.5, np.nan, 0])
    assert [part.tolist() for part in graph.values.split] == [[0], [2], [4]]
    assert graph.values.targets(np.array([2, 0])).tolist() == [[1200.5], [-1]]
    assert graph.values.output_names == ("spend",) and graph.labels is None
    assert "values   spend of 3 user nodes: -1 to 1200.5, median 0" in graph.describe()


def test_durations_are_seconds():
    assert read(users(2).assign(spend=pd.to_timedelta(["1min", "2s"]))).values.values.tolist() == [60, 2]


@pytest.mark.parametrize(
    ("cells", "keys", "message"),
    [
        (["1", "much", "3"], {}, "row 2: the value column 'spend' holds 'much'"),
        ([1, 2, np.inf], {}, "row 3: the value column 'spend' holds 'inf'"),
        ([1, 2, 1e300], {}, "row 3: the value column 'spend'"),
        ([4, 4, None], {}, "All 2 labelled nodes have the same spend, 4"),
        ([1, 2, 3], {"label": "town"}, "either label .* or value"),
        ([1, 2, 3], {"features": ["Spend"]}, "both the value and a feature of user"),
    ],
)
def test_bad_values_are_refused(cells, keys, message):
    with pytest.raises(LspiError, match=message):
        read(users(3).assign(spend=cells), keys)


def test_amounts_as_labels_point_to_value():
    with pytest.raises(LspiError, match=r"look like amounts. To predict the number, say value = 'spend'"):
        read(users(), {"value": None, "label": "spend"})


def test_a_table_of_values():
    def read_table(ids, cells):
        labels = {"frame": {"user": ids, "spend": cells}, "id": "user", "value": "spend"}
        return read(users(3), {"value": None}, labels=labels).values.values

    np.testing.assert_array_equal(read_table(["u2", "u0", "u2", "u0"], [5, -1, 5, None]), [-1, np.nan, 5])
    with pytest.raises(LspiError, match="another row of this node holds 6"):
        read_table(["u2", "u2"], [5, 6])
    with pytest.raises(LspiError, match="the id column 'user' is empty"):
        read_table(["u2", None], [5, 6])


def test_the_split_follows_the_ids_alone():
    parts = parts_by_id(read(users(500)))
    assert np.bincount(list(parts.values())) == pytest.approx([300, 100, 100], abs=30)
    other = users(600)[::-1].assign(spend=np.arange(600))
    assert parts.items() <= parts_by_id(read(other)).items()


def test_a_copy_is_refused_and_a_near_one_is_not():
    frame = users()
    for copy in (frame.spend, frame.spend.astype(np.float32), frame.spend.where(frame.town > 0)):
        with pytest.raises(LspiError, match="'other' is a copy of the value of user"):
            lspi_prep.build(read(frame.assign(other=copy), {"features": "other"}), "built.h5", **PATHS)
    graph = read(frame.assign(other=frame.spend + frame.town), {"features": "other"})
    with built(graph, **PATHS) as artifact:
        assert artifact.graph.nodes["user"].feature_names() == ["other"]


def test_like_and_extend_keep_the_old_parts():
    frame, old = users(), read(users(80), seed=5)
    built(old, **PATHS).close()
    for graph in (read(frame, like="built.h5"), read(frame[80:], extend="built.h5")):
        assert graph.values.values.tolist() == frame.spend.tolist()
        assert parts_by_id(old).items() <= parts_by_id(graph).items() and min(parts_by_id(graph).values()) == 0
    changed = read(frame[78:82].assign(spend=[None, 3, 3, None]), extend="built.h5")
    np.testing.assert_array_equal(changed.values.values[78:], [frame.spend[78], 3, 3, np.nan])
    with pytest.raises(LspiError, match="predicts a value of user nodes"):
        read(frame[80:].assign(spend="high"), {"value": None, "label": "spend"}, extend="built.h5")


def test_ranges_stand_in_for_classes():
    graph = read(users(10).assign(spend=[0, 0, 0, 0, 0, 0, 1, 2, 30, 400]))
    everyone, nobody = np.arange(10), np.empty(0, int)
    training = replace(graph.values, split=lspi_prep.Split(everyone, nobody, nobody))
    assert training.training_labels(graph, "user").indicators.indices.tolist() == [0] * 6 + [1, 1, 2, 2]
    assert training.training_labels(graph, "town") is None
    testing = replace(graph.values, split=lspi_prep.Split(nobody, nobody, everyone))
    assert testing.named_test_nodes()[1] == ["0"] * 6 + ["1 to 2"] * 2 + ["30 to 400"] * 2


def test_deleted_nodes_take_their_values():
    graph = without_nodes(read(users()), 0.5)
    assert graph.values.values.tolist() == users().set_index("id").spend[graph.nodes["user"].ids].tolist()


def test_arrays_give_values():
    np.testing.assert_array_equal(g0(values=[-1, None, 2.5]).values.values, [-1, np.nan, 2.5])
    refused = {
        "not both": {"values": [1, 2, 3], "labels": [0, 1, 0]},
        "paper '1' is inf": {"values": [1, np.inf, 3]},
        "must be numbers": {"values": ["a", "b", "c"]},
        "No paper node has a value": {"values": [np.nan] * 3},
        "the same value, 2": {"values": [2, 2, 2]},
        "give values=": {"labels": [0.5, 1, 2]},
    }
    for message, options in refused.items():
        with pytest.raises(LspiError, match=message):
            g0(**options)


@pytest.mark.pyg
def test_pyg_takes_and_gives_a_float_y():
    from torch_geometric.data import Data

    def read_data(y, numeric=None, **more):
        data = Data(edge_index=torch.tensor([[0, 1], [1, 2]]), y=torch.tensor(y), num_nodes=3, **more)
        return lspi_prep.from_pyg(data, numeric=numeric)

    assert read_data([0.0, 1.0, 1.0]).labels.classes == ("0", "1")
    assert read_data([0.0, 1.0, 1.0], numeric=True).values.values.tolist() == [0, 1, 1]
    some = read_data([[0.5], [-1.0]], y_index=torch.tensor([2, 0]))
    np.testing.assert_array_equal(some.values.values, [-1, np.nan, 0.5])
    frame = users()
    graph = read(frame.assign(spend=frame.spend.where(frame.town > 0)))
    with built(graph, **PATHS) as artifact:
        again = lspi_prep.from_pyg(lspi_prep.to_pyg(artifact))
    np.testing.assert_array_equal(again.values.values, graph.values.values.astype(np.float32))
    assert all(map(np.array_equal, again.values.split, graph.values.split, strict=True))
