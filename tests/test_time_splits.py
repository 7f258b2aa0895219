"""The split by time, the encodings that leave later rows out, and later states of a graph with times."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lspi_prep
from lspi_prep import LspiError

OF = ("case", "of", "user")


def split_of(times, horizon=None, labels=None, **parts):
    labels = np.arange(len(times)) % 2 if labels is None else labels
    edges = {OF: (np.arange(len(times)), np.zeros(len(times), int))}
    graph = lspi_prep.from_arrays(edges, target="case", times={"case": times}, horizon=horizon, labels=labels, **parts)
    return [np.asarray(times)[rows].tolist() for rows in graph.labels.split]


TEN = list(range(10))


@pytest.mark.parametrize(
    ("times", "arguments", "expected"),
    [
        (TEN, {}, [[0, 1, 2, 3, 4, 5], [6, 7], [8, 9]]),
        (TEN[::-1], {}, [[5, 4, 3, 2, 1, 0], [7, 6], [9, 8]]),
        (TEN, {"horizon": 1}, [[0, 1, 2, 3, 4, 5], [6, 7], [8, 9]]),
        (TEN, {"horizon": 2}, [[0, 1, 2, 3], [5, 6], [8, 9]]),
        (TEN, {"horizon": 4}, [[0], [4], [8, 9]]),
        (TEN, {"horizon": 5}, [[0, 1, 2], [7, 8, 9], []]),
        (TEN, {"labels": [0, 1, 0, 1, 0, -1, -1, -1, -1, -1]}, [[0, 1, 2], [3], [4]]),
        (TEN, {"test": [8, 9]}, [[0, 1, 2, 3, 4, 5], [6, 7], [8, 9]]),
        (TEN, {"train": [0, 1, 2, 3]}, [[0, 1, 2], [3], [4, 5, 6, 7, 8, 9]]),
        (TEN, {"val": [4, 5]}, [[0, 1, 2, 3], [4, 5], [6, 7, 8, 9]]),
        (TEN, {"train": TEN[:5], "val": [5, 6], "test": [7], "horizon": 2}, [[0, 1, 2, 3], [5], [7]]),
        ([1, 2, 2, 3], {"train": [0, 1], "val": [2], "test": [3]}, [[1], [2], [3]]),
        ([1] * 8 + [2, 3], {}, [[1] * 8, [2], [3]]),
        ([1, 2] + [3] * 8, {}, [[1], [2], [3] * 8]),
        ([1, 1, 2, 2], {}, [[1, 1], [2, 2], []]),
    ],
)
def test_splits(times, arguments, expected):
    assert split_of(times, **arguments) == expected


def test_a_split_against_time_is_refused():
    with pytest.raises(LspiError, match=r"against time: the training case '7' is of 7, after the test case '2' of 2"):
        split_of(TEN, train=[0, 7], val=[8], test=[2])


@given(st.lists(st.integers(0, 12), min_size=2, max_size=40), st.integers(0, 5), st.randoms())
def test_every_label_is_known_when_the_next_part_starts(times, horizon, random):
    train, val, test = parts = split_of(times, horizon)
    for earlier, later in ((train, val + test), (val, test)):
        assert all(first < second and first + horizon <= second for first in earlier for second in later)
    for time in set(times) - set(train + val + test):  # a label is left out only if it comes too late
        assert any(time < min(part) < time + horizon for part in (val, test) if part)
    assert all(part.count(time) == times.count(time) for part in parts for time in part)
    assert train and bool(val) == (max(times) >= min(times) + max(horizon, 1))
    assert list(map(sorted, split_of(random.sample(times, len(times)), horizon))) == list(map(sorted, parts))


DAY = np.timedelta64(1, "D")


def tables(weeks=range(10)):
    """Eight users, each with a case and a purchase in every one of some `weeks`."""
    week, user = np.repeat(range(20), 8), np.tile(range(8), 20)
    at = np.datetime64("2024-01-01") + 7 * week * DAY
    cases = pd.DataFrame({"id": [f"c{n}" for n in range(160)], "user": user, "at": at, "week": week})
    cases["y"], cases["plan"] = np.where(user % 3 == 0, "left", "stayed"), np.where(week < 4, "old", "new")
    events = pd.DataFrame({"user": user, "item": user % 3, "on": at - DAY, "week": week, "how": cases.plan})
    return cases[cases.week.isin(weeks)], events[events.week.isin(weeks)]


def read(cases, events, node=(), edge=(), **options):
    case = {"frame": cases, "id": "id", "label": "y", "time": "at", "horizon": "14d", "features": ["week", "plan"]}
    user, item = {"type": "user", "column": "user"}, {"type": "item", "column": "item"}
    buys = {"name": "buys", "frame": events, "source": user, "target": item, "time": "on", "features": ["week", "how"]}
    return lspi_prep.from_frames(
        target="case",
        nodes={"case": case | dict(node)},
        edges=[{"name": "of", "source": {"type": "case"}, "target": user}, buys | dict(edge)],
        **options,
    )


def weeks_of(graph):
    weeks = graph.nodes["case"].columns[0].cells
    return [np.unique(weeks[rows]).astype(int).tolist() for rows in graph.task.split]


def built(graph, out="old.h5"):
    lspi_prep.build(graph, out)
    with lspi_prep.open_artifact(out) as artifact:
        return artifact.graph


def test_the_description_gives_the_periods():
    lines = read(*tables()).describe().splitlines()
    assert "    time   at: 2024-01-01 to 2024-03-04; labels are known 14d later" in lines
    assert "    time   on: 2023-12-31 to 2024-03-03" in lines
    assert lines[-3:] == [
        "  split    32 training, 16 validation, 16 test nodes",
        "  periods  training 2024-01-01 to 2024-01-22; validation 2024-02-05 to 2024-02-12; "
        "test 2024-02-26 to 2024-03-04",
        "  left out 16 labels that are in no part, or are not yet known when the next starts",
    ]


def test_encodings_are_fitted_without_later_rows():
    graph = read(*tables())
    for week, word in (graph.nodes["case"].encoding, graph.relation("buys").rows.encoding):
        assert (week.mean, week.scale, word.vocabulary) == (1.5, pytest.approx(1.25**0.5), ("old",))
    assert graph.nodes["case"].features.toarray()[-1].tolist() == [pytest.approx(7.5 / 1.25**0.5), 0]


def test_a_table_that_starts_after_training_still_builds():
    cases, events = tables()
    graph = built(read(cases.assign(plan=cases.plan.where(cases.week > 5)), events[events.week > 5]))
    assert graph.relation("buys").rows.encoding[1].vocabulary == graph.nodes["case"].encoding[1].vocabulary == ()
    assert "column how" in graph.describe()


def test_an_artifact_keeps_times_and_split():
    cases, events = tables()
    graph = read(cases, events.assign(on=events.on.dt.tz_localize("Europe/Paris")))
    stored = built(graph)
    assert stored.describe() == graph.describe() and weeks_of(stored) == [[0, 1, 2, 3], [5, 6], [8, 9]]
    assert stored.nodes["case"].times.tolist() == graph.nodes["case"].times.tolist()
    assert stored.relation("buys").time.cells.tolist() == graph.relation("buys").time.cells.tolist()
    assert stored.relation("buys").time.zoned


def test_labels_of_one_date_cannot_be_built():
    with pytest.raises(LspiError, match="cannot be split by time: all are of 2024-01-01"):
        built(read(*tables([0])))


def test_an_answer_in_edges_after_the_rows_time_is_no_leak():
    def build(delay):
        cases, _ = tables()
        cases["y"] = np.where(cases.user % 2, "left", "stayed")
        ends = pd.DataFrame({"id": cases.id, "status": cases.y, "on": cases["at"] + pd.Timedelta(days=delay)})
        edge = {"source": {"type": "case", "column": "id"}, "target": {"type": "status", "column": "status"}}
        graph = lspi_prep.from_frames(
            target="case",
            nodes={"case": {"frame": cases, "id": "id", "label": "y", "time": "at"}},
            edges=[edge | {"frame": ends, "time": "on", "features": ["status"]}],
        )
        graph.task.check_leaks(graph)

    build(1)
    with pytest.raises(LspiError, match="would give the answer away"):
        build(0)


def rows_of(graph):
    rows, users = graph.relation("buys").rows, graph.nodes["user"].node_ids()
    return sorted(zip([users[user] for user in rows.sources], rows.time.cells, rows.columns[0].cells, strict=True))


def test_like_and_extend_agree_and_keep_the_cut_dates():
    old = built(read(*tables()))
    like, extended = read(*tables(range(14)), like="old.h5"), read(*tables(range(10, 14)), extend="old.h5")
    for graph in (like, extended):
        assert weeks_of(graph) == [[0, 1, 2, 3], [5, 6], [8, 9, 10, 11, 12, 13]]
        assert graph.nodes["case"].encoding == old.nodes["case"].encoding
        assert graph.relation("buys").rows.encoding == old.relation("buys").rows.encoding
        assert graph.nodes["case"].horizon == 14 * 86_400
    assert like.nodes["case"].times.tolist() == extended.nodes["case"].times.tolist()
    assert rows_of(like) == rows_of(extended) and len(rows_of(like)) == 14 * 8
    assert built(extended, "new.h5").describe() == built(like, "like.h5").describe()
    with pytest.raises(LspiError, match="would count twice"):
        read(*tables(range(10, 14)), extend="new.h5")
    with pytest.raises(LspiError, match="would count twice"):
        read(*tables([9]), extend="old.h5")


def test_a_graph_that_is_read_by_itself_can_follow_an_artifact():
    built(read(*tables()))
    lspi_prep.build(read(*tables(range(10, 14))), "extended.h5", extend="old.h5")
    lspi_prep.build(read(*tables(range(14))), "like.h5", like="old.h5")
    for name in ("extended.h5", "like.h5"):
        assert weeks_of(lspi_prep.load_graph(name)) == [[0, 1, 2, 3], [5, 6], [8, 9, 10, 11, 12, 13]]


def test_a_drawn_validation_part_keeps_its_start():
    def with_parts(weeks, test_from, **options):
        cases, events = tables(weeks)
        cases = cases.assign(part=np.where(cases.week < test_from, "train", "test"))
        return read(cases, events, node={"split": "part"}, **options)

    assert weeks_of(built(with_parts(range(10), 8))) == [[0, 1, 2, 3], [5, 6], [8, 9]]
    assert weeks_of(with_parts(range(14), 12, like="old.h5")) == [[0, 1, 2, 3], [5, 6, 7, 8, 9, 10], [12, 13]]


@pytest.mark.parametrize("node", [{"label": None, "horizon": None}, {}])
def test_todays_rows_need_no_labels(node):
    built(read(*tables()))
    cases, events = tables([10])
    graph = built(read(cases.assign(y=None), events, node=node, extend="old.h5"), "today.h5")
    assert graph.nodes["case"].count == 88 and graph.nodes["case"].horizon == 14 * 86_400
    assert weeks_of(graph) == [[0, 1, 2, 3], [5, 6], [8, 9]]
    only_labels = {"time": None, "horizon": None, "features": []}
    labelled = read(cases, events[:0], node=only_labels, extend="today.h5")
    assert weeks_of(labelled)[2] == [8, 9, 10] and len(labelled.relation("buys").rows) == 88


def test_like_takes_todays_rows_alone():
    old = built(read(*tables()))
    graph = built(read(tables([10])[0], tables(range(11))[1], node={"label": None}, like="old.h5"), "today.h5")
    assert graph.nodes["case"].count == 8 and graph.nodes["case"].encoding == old.nodes["case"].encoding


def test_the_earlier_format_settles_day_and_month():
    def written(weeks):
        cases, events = tables(weeks)
        return cases.assign(at=cases["at"].dt.strftime("%d/%m/%Y")), events.assign(on=events.on.dt.strftime("%d/%m/%Y"))

    built(read(*written(range(9))))
    graph = read(*written([9]), extend="old.h5")  # 04/03/2024
    assert graph.nodes["case"].spell_time(graph.latest_time) == "2024-03-04"


@pytest.mark.parametrize("option", ["like", "extend"])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"node": {"time": None, "horizon": None}}, r'(have none|has no time).* time = "at"'),
        ({"edge": {"time": None}}, r'edges of user-\[buys\]-item have times.* time = "on"'),
        ({"node": {"horizon": "1w"}}, "horizon of its case nodes is 14d, but that of the new ones is 7d"),
        ({"node": {"time": "week", "horizon": 2}, "edge": {"time": "week"}}, "are dates, but .* are plain numbers"),
    ],
)
def test_later_rows_need_the_same_sort_of_times(option, arguments, message):
    built(read(*tables()))
    with pytest.raises(LspiError, match=message):
        read(*tables([10, 11]), **arguments, **{option: "old.h5"})


@pytest.mark.parametrize("option", ["like", "extend"])
def test_times_cannot_join_a_graph_without_any(option):
    undated = {"time": None, "horizon": None}
    built(read(*tables(), node=undated, edge={"time": None, "features": []}))
    with pytest.raises(LspiError, match="have no times, but the new ones have"):
        read(*tables([10, 11]), node=undated, edge={"features": []}, **{option: "old.h5"})


@pytest.mark.parametrize("node", [{}, {"duplicates": "first"}])
def test_an_old_id_cannot_take_a_new_time(node):
    built(read(*tables()))
    cases, events = tables([10])
    with pytest.raises(LspiError, match="its case 'c0' is of 2024-01-01, but the new rows have that id at 2024-03-11"):
        read(cases.assign(id=[f"c{n}" for n in range(8)]), events, node=node, extend="old.h5")


def test_a_class_that_training_lacks_stays_in_its_later_parts():
    cases, events = tables()
    graph = built(read(cases.assign(y=cases.y.where(cases.week < 9, "moved")), events))
    assert graph.labels.classes == ("left", "moved", "stayed") and weeks_of(graph) == [[0, 1, 2, 3], [5, 6], [8, 9]]
    assert [(graph.labels.values[rows] == 1).sum() for rows in graph.labels.split] == [0, 0, 8]
