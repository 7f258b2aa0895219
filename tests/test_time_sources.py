"""Times and horizons in tables, arrays and PyG."""

import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp
import torch

import lspi_prep
from lspi_prep import LspiError

DAY = 86_400.0
JAN_1 = 1_704_067_200.0  # 2024-01-01
DATES = ["2024-01-01", "2024-01-13", "2024-02-01"]
SECONDS = [JAN_1, JAN_1 + 12 * DAY, JAN_1 + 31 * DAY]
OF = {"name": "of", "source": {"type": "case"}, "target": {"type": "user", "column": "user"}}
ENDS = {"source": {"type": "user", "column": "user"}, "target": {"type": "item", "column": "item"}}
BUYS = ("user", "buys", "item")


def read(case_times=DATES, event_times=None, node=(), edge=(), cases=(), events=(), more=(), **options):
    """Three cases of one user, who buys one item three times."""
    case_frame = {"id": ["a", "b", "c"], "user": ["u"] * 3, "at": case_times} | dict(cases)
    event_times = case_times if event_times is None else event_times
    event_frame = {"user": ["u"] * 3, "item": ["i"] * 3, "on": event_times} | dict(events)
    return lspi_prep.from_frames(
        target="case",
        nodes={"case": {"frame": case_frame, "id": "id", "time": "at"} | dict(node)},
        edges=[OF, {"name": "buys", "frame": event_frame, **ENDS, "time": "on"} | dict(edge), *more],
        **options,
    )


@pytest.mark.parametrize(
    "times",
    [
        DATES,
        ["01/01/2024", "13/01/2024", "01/02/2024"],
        ["Jan 1, 2024", "Jan 13, 2024", "Feb 1, 2024"],
        ["2024-01-01T01:00:00+01:00", "2024-01-12T19:00:00-05:00", "2024-02-01T00:00:00Z"],
        [20240101, 20240113, 20240201],
        [20240101.0, 20240113.0, 20240201.0],
        ["20240101", "20240113", "20240201"],
        [20240101000000, 20240113000000, 20240201000000],
        [datetime.date.fromisoformat(date) for date in DATES],
        pa.array(np.array(DATES, "M8[D]")).cast(pa.date64()),
        *(np.array(DATES, f"M8[{unit}]") for unit in ("s", "ms", "us", "ns")),
        pd.Series(pd.to_datetime(DATES, utc=True)).dt.tz_convert("Asia/Tokyo"),
        pd.Series(DATES, dtype="category"),
    ],
)
def test_every_spelling_of_dates_gives_the_same_times(times):
    graph = read(times, node={"horizon": "28d"})
    assert graph.has_dates and graph.nodes["case"].horizon == 28 * DAY
    assert graph.nodes["case"].times.tolist() == SECONDS
    assert graph.relation("buys").time.cells.tolist() == SECONDS
    assert graph.relation("buys").matrix.nnz == 1 and graph.nodes["case"].features is None


def test_a_moment_is_one_number_in_every_unit():
    moments = np.datetime64("2024-01-01", "ms") + np.random.default_rng(0).integers(0, 10**10, 3000).astype("m8[ms]")
    for three in moments.reshape(-1, 3)[:40]:
        graph = read(three.astype("M8[ns]"), [str(moment) for moment in three])
        assert graph.nodes["case"].times.tolist() == graph.relation("buys").time.cells.tolist()
        assert graph.nodes["case"].times.tolist() == (three.astype(int) / 1000).tolist()


@pytest.mark.parametrize("times", [[1999, 2000, 2024], ["1999", "2000", "2024"], SECONDS, [-1.5, 0, 2.25]])
def test_plain_numbers_stay_numbers(times):
    graph = read(times, node={"horizon": 2})
    assert not graph.has_dates and graph.nodes["case"].horizon == 2
    assert graph.nodes["case"].times.tolist() == list(map(float, times))


def test_months_written_as_numbers_are_dates():
    assert read([202312, 202401, 202402]).nodes["case"].times.tolist() == [JAN_1 - 31 * DAY, JAN_1, JAN_1 + 31 * DAY]


@pytest.mark.parametrize(
    ("horizon", "seconds"),
    [
        ("4w", 28 * DAY),
        ("12h", DAY / 2),
        ("30 days", 30 * DAY),
        ("90min", 5400),
        ("1.5 Hours", 5400),
        ("1d 12h", 1.5 * DAY),
        (0, 0),
        (datetime.timedelta(days=2), 2 * DAY),
        (pd.Timedelta("36h"), 1.5 * DAY),
        (np.timedelta64(3, "D"), 3 * DAY),
    ],
)
def test_horizons(horizon, seconds):
    assert read(node={"horizon": horizon}).nodes["case"].horizon == seconds


CLOCK = ["2024-01-01 10:00", "2024-01-02 10:00", "2024-01-03 10:00"]
ZONED = [f"{time}:00+02:00" for time in CLOCK]
UNDATED = {"name": "buys", "frame": {"user": ["u"], "item": ["j"]}, **ENDS}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"node": {"horizon": "1 month"}}, r'differ in length.*"31d"'),
        ({"node": {"horizon": np.timedelta64(1, "Y")}}, "differ in length"),
        ({"node": {"horizon": "3M"}}, "minutes or months"),
        ({"node": {"horizon": "3 fortnights"}}, "unknown unit 'fortnights'"),
        ({"node": {"horizon": "-3d"}}, "from 0 on"),
        ({"node": {"horizon": np.timedelta64("NaT", "s")}}, "from 0 on"),
        ({"node": {"horizon": True}}, "such as"),
        ({"node": {"horizon": 28}}, r'\[nodes.case\].*needs a unit, as in "28d"'),
        ({"node": {"horizon": 28}, "case_times": [20240101, 20240113, 20240201]}, "needs a unit"),
        ({"node": {"horizon": "28d"}, "case_times": SECONDS}, "If they are seconds, say horizon = 2419200"),
        ({"node": {"horizon": "28d", "time": None}}, "Give them a time"),
        ({"event_times": [1, 2, 3]}, r"case nodes are dates, but those of user-\[buys\]-item are plain numbers"),
        ({"case_times": [1000 * time for time in SECONDS], "event_times": SECONDS}, "different units"),
        ({"case_times": [2022, 2023, 2024], "event_times": SECONDS}, "case nodes end at 2024, .* different units"),
        ({"case_times": ZONED, "event_times": CLOCK}, "have a time zone, but .* are clock times without one"),
        ({"case_times": [*ZONED[:2], CLOCK[2]]}, "row 3: .* without the time zone"),
        ({"case_times": [*DATES[:2], None]}, "case frame, row 3: the time column 'at' is empty"),
        ({"case_times": [1.0, np.nan, 3.0]}, "row 2: the time column 'at' is empty"),
        ({"event_times": [DATES[0], "NA", DATES[2]]}, "buys frame, row 2: the time column 'on' holds 'NA'"),
        ({"event_times": [None] * 3}, "buys frame, row 1: the time column 'on' is empty"),
        ({"case_times": [*DATES[:2], "soon"]}, "row 3: column 'at' holds 'soon'"),
        ({"case_times": [*DATES[:2], "17"]}, "row 3: column 'at' holds '17'"),
        ({"case_times": ["1", "2", DATES[0]]}, "row 3: .* other cells hold plain numbers"),
        ({"case_times": [20240101, 20240230, 20240301]}, "row 2: column 'at' holds '20240230'"),
        ({"case_times": ["x", "y", "z"]}, "neither a date nor a number"),
        ({"case_times": ["01/02/2024", "01/03/2024", "01/04/2024"]}, "day and month could swap"),
        ({"case_times": pd.to_timedelta([1, 2, 3], unit="D")}, "not moments"),
        ({"more": [UNDATED]}, r"number 3 has no time, but another entry of user-\[buys\]-item has one"),
        ({"more": [UNDATED | {"frame": {"user": ["u"], "item": ["j"], "t": [5]}, "time": "t"}]}, "plain numbers"),
        ({"cases": {"id": ["a", "b", "a"]}}, "Each row with a time is a node of its own"),
        ({"cases": {"id": ["a", "b", "a"]}, "node": {"duplicates": "first"}}, "row 3: .* a node has one time"),
        ({"labels": {"frame": {"id": ["a"], "y": [1]}, "id": "id", "label": "y", "time": "t"}}, r"under \[nodes.case"),
        ({"node": {"label": "at"}}, "both the label and the time of case"),
    ],
)
def test_doubtful_times_are_refused(arguments, message):
    with pytest.raises(LspiError, match=message):
        read(**arguments)


def test_only_the_target_takes_a_horizon():
    users = {"frame": {"id": ["u"], "t": [1]}, "id": "id", "time": "t", "horizon": 1}
    with pytest.raises(LspiError, match=r"\[nodes.user\].*only the target type"):
        lspi_prep.from_frames(target="item", nodes={"user": users}, edges=[UNDATED])


def test_whole_days_go_with_zoned_times():
    graph = read(DATES, ZONED)
    assert graph.relation("buys").time.cells[0] == JAN_1 + 8 * 3600 and graph.nodes["case"].times[0] == JAN_1


def test_a_row_that_is_no_edge_needs_no_time():
    events = {"item": ["i", None, "j"], "n": [2, 1, 0]}
    rows = read(event_times=[DATES[0], None, None], events=events, edge={"weight": "n"}).relation("buys").rows
    assert rows.time.cells.tolist() == [JAN_1] and rows.weights.tolist() == [2]


def test_each_listed_id_takes_its_rows_time():
    graph = read(events={"item": ["i|j", "", "j"]}, edge={"separator": "|"})
    assert graph.relation("buys").time.cells.tolist() == [SECONDS[0], SECONDS[0], SECONDS[2]]


def test_a_format_does_not_make_the_time_a_feature_but_listing_it_does():
    times, dates = ["01/01/24", "13/01/24", "01/02/24"], {"AT": "%d/%m/%y"}
    plain = read(times, DATES, node={"dates": dates}).nodes["case"]
    assert plain.times.tolist() == SECONDS and not plain.columns
    listed = read(times, DATES, node={"dates": {"at": "%d/%m/%y"}, "features": ["at"]}).nodes["case"]
    assert listed.times.tolist() == listed.columns[0].cells.tolist() == SECONDS


def test_copies_of_a_row_and_a_table_of_labels():
    labels = {"frame": {"id": ["b", "a"], "y": ["no", "yes"]}, "id": "id", "label": "y"}
    graph = read([DATES[0], DATES[1], DATES[0]], cases={"id": list("aba")}, node={"duplicates": "first"}, labels=labels)
    assert graph.nodes["case"].times.tolist() == SECONDS[:2]
    assert [part.tolist() for part in graph.labels.split] == [[0], [1], []]


def test_past_answers_may_be_edges_that_come_later():
    def history(ended):
        edge = {"name": "ran", "source": ENDS["source"], "target": {"type": "item", "column": "item"}}
        cases = {"id": list("abc"), "user": ["u"] * 3, "item": ["i"] * 3, "at": [1, 2, 3], "end": ended, "y": [0, 1, 0]}
        return lspi_prep.from_frames(
            target="case",
            nodes={"case": {"frame": cases, "id": "id", "time": "at", "label": "y"}},
            edges=[OF, edge | {"frame": cases, "time": "end", "features": ["y"]}],
        )

    assert history([1.5, 2.5, 3.5]).relation("ran").rows.columns[0].cells.tolist() == [0, 1, 0]
    with pytest.raises(LspiError, match=r"row 2: 'y' is both the answer and a feature .* is not after"):
        history([1.5, 2, 3.5])


MANIFEST = """
target = "case"
[nodes.case]
file = "{cases}"
id = "id"
label = "y"
time = "at"
horizon = "1d"
[[edges]]
name = "of"
source = {{ type = "case" }}
target = {{ type = "user", column = "user" }}
[[edges]]
name = "buys"
file = "events.csv"
source = {{ type = "user", column = "user" }}
target = {{ type = "item", column = "item" }}
time = "on"
"""


@pytest.mark.parametrize("name", ["cases.csv", "cases.xlsx", "cases.parquet"])
def test_files(name):
    cases = pd.DataFrame({"id": list("abc"), "user": "u", "y": [0, 1, 0], "at": pd.to_datetime(DATES)})
    writers = {".csv": cases.to_csv, ".xlsx": cases.to_excel, ".parquet": cases.to_parquet}
    writers[Path(name).suffix](name, index=False)
    Path("events.csv").write_text("user,item,on\nu,i,2024-01-01\nu,i,2024-01-01 06:00\n")
    Path("graph.toml").write_text(MANIFEST.format(cases=name))
    graph = lspi_prep.load_graph("graph.toml")
    assert graph.nodes["case"].times.tolist() == SECONDS
    assert graph.relation("buys").time.cells.tolist() == [JAN_1, JAN_1 + DAY / 4]
    Path("events.csv").write_text("user,item,on\nu,i,2024-01-01\n\nu,i,\n")
    with pytest.raises(LspiError, match=r"events.csv, line 4: the time column 'on' is empty"):
        lspi_prep.load_graph("graph.toml")


def test_held_out_rows_keep_their_times():
    rows = {"user": list("uuuv"), "item": list("ijki"), "on": [1, 2, 3, 1], "part": ["", "val", "test", ""]}
    entry = {"name": "buys", "frame": rows, **ENDS, "time": "on", "split": "part"}
    graph = lspi_prep.from_frames(predict="buys", edges=[entry])
    assert graph.relation("buys").time.cells.tolist() == [1, 1]
    assert sorted(graph.task.whole_graph(graph).relation("buys").time.cells) == [1, 1, 2, 3]


def arrays(times, edge_times=None, **more):
    edge_times = times if edge_times is None else edge_times
    edges = {BUYS: ([0, 0, 1], [0, 0, 1])}
    return lspi_prep.from_arrays(edges, target="user", times={"user": times}, edge_times={BUYS: edge_times}, **more)


@pytest.mark.parametrize(
    "times",
    [
        DATES,
        *(np.array(DATES, f"M8[{unit}]") for unit in ("D", "h", "ns")),
        np.array(DATES, "M8[D]")[:, None],
        [datetime.datetime.fromisoformat(date) for date in DATES],
        pd.to_datetime(DATES, utc=True).tz_convert("America/Lima"),
        pd.Series(pd.to_datetime(DATES, utc=True)).dt.tz_convert("America/Lima"),
        pa.chunked_array([np.array(DATES, "M8[D]")]),
    ],
)
def test_arrays_of_dates(times):
    graph = arrays(times, horizon="2d")
    assert graph.nodes["user"].times.tolist() == graph.relation(BUYS).time.cells.tolist() == SECONDS
    assert graph.has_dates and graph.nodes["user"].horizon == 2 * DAY


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: arrays(np.array([DATES[0], "NaT", DATES[1]], "M8[D]")), "Row 1 of the user nodes has no time"),
        (lambda: arrays([1, 2, 3], [1, None, 3]), r"Row 1 of user-\[buys\]-item has no time"),
        (lambda: arrays([1, 2, 3], [1, 2]), "has 3 rows, but its times"),
        (lambda: arrays([1, 2, 3], counts={"user": 4}), "has 4 rows, but its times"),
        (lambda: arrays(np.ones((3, 2))), "one time for each row"),
        (lambda: arrays([1, 2, 3], DATES), "cannot be compared"),
        (lambda: arrays([1, 2, 3], horizon="1d"), "plain numbers"),
        (lambda: arrays(None, [1, 2, 3], horizon=1), "Give them a time"),
        (lambda: lspi_prep.from_arrays({BUYS: sp.eye(2)}, target="user", edge_times={BUYS: [1, 2]}), "as a tuple"),
        (lambda: lspi_prep.from_arrays({BUYS: sp.eye(2)}, target="user", times={"users": [1, 2]}), "'user'"),
    ],
)
def test_doubtful_arrays_are_refused(make, message):
    with pytest.raises(LspiError, match=message):
        make()


@pytest.fixture
def data():
    from torch_geometric.data import HeteroData

    data = HeteroData()
    data["user"].num_nodes, data["item"].num_nodes = 3, 2
    data["user"].y = torch.tensor([0, 1, 0])
    data[BUYS].edge_index = torch.tensor([[0, 0, 1, 2], [0, 0, 1, 1]])
    return data


def dated_pairs(relation):
    return sorted(zip(relation.rows.sources, relation.rows.targets, relation.time.cells, strict=True))


@pytest.mark.parametrize("name", ["time", "edge_time"])
@pytest.mark.parametrize("dated", ["forward", "reverse", "both"])
@pytest.mark.parametrize("has_cells", [False, True])
@pytest.mark.pyg
def test_pyg_times_survive_a_reverse_edge_type(data, name, dated, has_cells):
    reverse = ("item", "rev_buys", "user")
    data[reverse].edge_index = data[BUYS].edge_index.flip(0)
    for key in {"forward": [BUYS], "reverse": [reverse], "both": [BUYS, reverse]}[dated]:
        data[key][name] = torch.tensor([4, 5, 6, 7])
    if has_cells:
        data[BUYS].edge_attr = data[reverse].edge_attr = torch.arange(4.0)
    (relation,) = lspi_prep.from_pyg(data).relations
    assert relation.key == BUYS and dated_pairs(relation) == [(0, 0, 4), (0, 0, 5), (1, 1, 6), (2, 1, 7)]


@pytest.mark.pyg
def test_an_undated_reverse_within_one_type_takes_the_times(data):
    data["user", "asks", "user"].edge_index = torch.tensor([[0, 1], [1, 2]])
    data["user", "asks", "user"].time = torch.tensor([8, 9])
    data["user", "rev_asks", "user"].edge_index = torch.tensor([[1, 2], [0, 1]])
    assert dated_pairs(lspi_prep.from_pyg(data).relation("rev_asks")) == [(1, 0, 8), (2, 1, 9)]


@pytest.mark.pyg
def test_pyg_node_times_go_in_and_out(data):
    data["user"].time = torch.tensor([10, 20, 30])
    graph = lspi_prep.from_pyg(data, horizon=5)
    assert [part.tolist() for part in graph.labels.split] == [[0], [1], [2]]
    lspi_prep.build(graph, "g.h5", metapaths=["user-item-user"])
    out = lspi_prep.to_pyg("g.h5")
    assert out["user"].time.dtype == torch.int64 and out["user"].time.tolist() == [10, 20, 30]
    again = lspi_prep.from_pyg(out).nodes["user"]
    assert again.times.tolist() == [10, 20, 30] and again.horizon == 5


@pytest.mark.pyg
def test_pyg_times_can_be_left_unread(data):
    data["user"].time = torch.tensor([30, 20, 10])
    data["user"].train_idx, data["user"].val_idx = torch.tensor([0, 1]), torch.tensor([2])
    with pytest.raises(LspiError, match="runs against time"):
        lspi_prep.from_pyg(data)
    assert not lspi_prep.from_pyg(data, times=False).has_times
    data["user"].time, data["item"].time = torch.ones(3, 4), 7
    assert not lspi_prep.from_pyg(data).has_times


@pytest.mark.pyg
def test_the_time_of_a_plain_data_is_that_of_its_nodes_or_its_edges():
    from torch_geometric.data import Data

    def graph(time):
        return lspi_prep.from_pyg(Data(edge_index=torch.tensor([[0, 1], [1, 2]]), num_nodes=3, time=torch.tensor(time)))

    assert graph([1, 2, 3]).nodes["node"].times.tolist() == [1, 2, 3]
    assert dated_pairs(graph([4, 5]).relations[0]) == [(0, 1, 4), (1, 2, 5)]
    assert not graph([9]).has_times


@pytest.mark.pyg
def test_pyg_links_with_times(data):
    data[BUYS].time = torch.tensor([4, 5, 6, 7])
    data[BUYS].val_edge_label_index = torch.tensor([[0, 2], [1, 0]])
    data[BUYS].val_edge_label, data[BUYS].val_edge_label_time = torch.tensor([1, 0]), torch.tensor([8, 9])
    data[BUYS].test_edge_label_index = torch.tensor([[1], [0]])
    graph = lspi_prep.from_pyg(data)
    pairs = dated_pairs(graph.task.whole_graph(graph).relation(BUYS))
    assert [pair for pair in pairs if pair[2] > 7] == [(0, 1, 8), (1, 0, np.nextafter(8, 9))]


@pytest.mark.pyg
def test_the_times_of_links_go_out_to_pyg_and_back():
    rng = np.random.default_rng(0)
    users, items = rng.integers(12, size=150), rng.integers(30, size=150)
    graph = lspi_prep.from_arrays({BUYS: (users, items)}, target="user", edge_times={BUYS: np.arange(150)})
    lspi_prep.build(lspi_prep.hold_out(graph, "buys"), "g.h5")
    out = lspi_prep.to_pyg("g.h5")
    store = out[BUYS]
    for (user, item), time in zip(store.edge_index.T.tolist(), store.time.tolist(), strict=True):
        assert time == np.flatnonzero((users == user) & (items == item))[0]
    for part, period in (("val", range(105, 120)), ("test", range(120, 150))):
        times = store[f"{part}_edge_label_time"].numpy()
        assert len(times) and np.isin(times, period).all()
        assert store[f"{part}_edge_label_index"].tolist() == [users[times].tolist(), items[times].tolist()]
    assert lspi_prep.from_pyg(out).links.test.tolist() == store.test_edge_label_index.tolist()
