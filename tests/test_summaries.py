"""Path summaries against a pandas oracle and literal values, their budgets, and their storage."""

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from support import built, contents, run

import lspi_prep
from lspi_prep import LspiError
from lspi_prep.artifact import room
from lspi_prep.summaries import mixes, planning, products

NAN = np.nan


def shop(items, buys, weight=None, **options):
    """Users a, b and c, who buy `items`. Every column but the keys is a feature."""
    items, buys = pd.DataFrame(items), pd.DataFrame(buys)
    edge = {
        "name": "buys",
        "frame": buys,
        "source": {"type": "user", "column": "user"},
        "target": {"type": "item", "column": "item"},
        "weight": weight,
        "features": [name for name in buys if name not in ("user", "item", weight)] or None,
    }
    nodes = {
        "user": {"frame": {"id": list("abc")}, "id": "id"},
        "item": {"frame": items, "id": "id", "features": [name for name in items if name != "id"] or None},
    }
    return lspi_prep.from_frames(target="user", nodes=nodes, edges=[edge], **options)


def read(artifact, path):
    """Every column of a path's summaries, by its name without the path."""
    found = artifact.summary_arrays(path)
    columns = np.hstack([found.values, found.mix.toarray()]).T
    return {n.removeprefix(f"{path}: "): c for n, c in zip(found.names + found.mix_names, columns, strict=True)}


def summarised(graph, path, **options):
    with built(graph, metapaths=[path], **options) as artifact:
        return read(artifact, path)


ITEMS = {"id": ["x", "y", "z"], "price": [1.0, 4.0, NAN], "kind": ["toy", "book", "toy"], "new": [True, False, True]}
BUYS = {"user": list("aaab"), "item": list("xxyz"), "price": [2.0, 2.0, 5.0, 7.0]}


def test_one_hop_by_hand():
    expected = {
        "count": [3, 1, 0],
        "distinct": [2, 1, 0],
        "mean(price)": [2, NAN, NAN],
        "sum(price)": [6, 0, 0],
        "max(price)": [4, NAN, NAN],
        "min(price)": [1, NAN, NAN],
        "spread(price)": [2**0.5, NAN, NAN],
        "mean(new)": [2 / 3, 1, NAN],
        "sum(new)": [2, 1, 0],
        "mean(buys.price)": [3, 7, NAN],
        "sum(buys.price)": [9, 7, 0],
        "max(buys.price)": [5, 7, NAN],
        "min(buys.price)": [2, 7, NAN],
        "spread(buys.price)": [2**0.5, 0, NAN],
        "share(kind=toy)": [2 / 3, 1, 0],
        "share(kind=book)": [1 / 3, 0, 0],
        "share(item=x)": [2 / 3, 0, 0],
    }
    found = summarised(shop(ITEMS, BUYS), "user-item")
    del found["score(price for item=x)"]
    assert list(found) == list(expected)
    np.testing.assert_allclose(list(found.values()), list(expected.values()), rtol=1e-6)


def walks_oracle(buys, hops):
    """A row for each walk that goes to and fro over `buys`, with its chance and its last edge's columns."""
    walks = pd.DataFrame({"start": list("abc"), "end": list("abc"), "chance": 1.0})
    for hop in range(hops):
        near, far = ("item", "user") if hop % 2 else ("user", "item")
        edges = buys.assign(step=buys["w"] / buys.groupby(near)["w"].transform("sum"))
        walks = walks[["start", "end", "chance"]].merge(edges, left_on="end", right_on=near)
        walks = walks.assign(end=walks[far], chance=walks["chance"] * walks["step"])
    return walks


def statistics_oracle(walks, column):
    known = walks.dropna(subset=column)
    cells, starts = known[column], known["start"]
    chance = known["chance"] / known.groupby("start")["chance"].transform("sum")
    mean = (chance * cells).groupby(starts).sum()
    variance = (chance * (cells - starts.map(mean)) ** 2).groupby(starts).sum()
    found = cells.groupby(starts).agg(["sum", "min", "max"]).assign(mean=mean, spread=variance**0.5)
    return found.reindex(list("abc")).fillna({"sum": 0})


CELLS = st.one_of(st.just(NAN), st.integers(-40, 40).map(lambda number: number / 4))
ROWS = st.tuples(st.sampled_from("abc"), st.sampled_from("wxyz"), st.sampled_from([0.5, 1, 3]), CELLS)


@settings(max_examples=40)
@given(st.lists(ROWS, max_size=12), st.lists(CELLS, min_size=3, max_size=3), st.booleans(), st.integers(1, 3))
def test_summaries_equal_joins(rows, prices, weighted, hops):
    buys = pd.DataFrame([("a", "w", 2.0, 1.5), ("a", "x", 1.0, 2.5), *rows], columns=["user", "item", "w", "paid"])
    items = pd.DataFrame({"id": list("wxyz"), "price": [0.25, *prices], "kind": ["toy", None, "book", "toy"]})
    path = "-".join(["user", "item", "user", "item"][: hops + 1])
    graph = shop(items, buys, "w") if weighted else shop(items, buys.drop(columns="w"))
    found = summarised(graph, path)

    walks = walks_oracle(buys if weighted else buys.assign(w=1.0), hops)
    walks = walks.merge(items, how="left", left_on="end", right_on="id").rename(columns={"w": "weight"})
    np.testing.assert_array_equal(found["count"], walks.groupby("start").size().reindex(list("abc"), fill_value=0))
    for column in ["paid", *(["weight"] if weighted else []), *(["price"] if hops % 2 else [])]:
        for statistic, expected in statistics_oracle(walks, column).items():
            np.testing.assert_allclose(found[f"{statistic}({column})"], expected, rtol=1e-6, atol=1e-9)
    if hops % 2:
        toys = walks.assign(toy=walks["kind"].map({"toy": 1.0, "book": 0.0}))
        np.testing.assert_allclose(found["share(kind=toy)"], statistics_oracle(toys, "toy")["mean"].fillna(0), 1e-6)


def test_large_numbers_keep_their_spread_and_stay_finite():
    items = {"id": list("xyz"), "at": 1.7e12 + np.array([0.0, 2, 9]), "huge": [3e38, 3e38, 1]}
    graph = shop(items, {"user": list("aa"), "item": list("xy")})
    for path in ("user-item", "user-item-user-item"):
        found = summarised(graph, path)
        assert found["spread(at)"][0] == 1
        assert found["sum(huge)"][0] == np.finfo(np.float32).max


def test_statistics_that_repeat_each_other_are_left_out():
    items = {"id": list("xyz"), "price": [1.0, 4.0, 6.0], "made": ["2020-01-01", "2020-01-03", "2020-01-05"]}
    found = summarised(shop(items, {"user": list("abc"), "item": list("xyz")}), "user-item")
    assert list(found) == ["mean(price)", "mean(made)"]
    found = summarised(shop(items, {"user": list("aac"), "item": list("xyz")}), "user-item")
    assert [name for name in found if "made" in name] == ["mean(made)", "max(made)", "min(made)", "spread(made)"]
    assert found["spread(made)"][0] == 86_400


def test_vectors_and_matrices_get_means():
    items = {"id": list("xyz"), "v": [[1.0, 2.0], [3.0, 6.0], None]}
    found = summarised(shop(items, {"user": list("aaab"), "item": list("xyzz")}), "user-item")
    np.testing.assert_array_equal([found["mean(v[0])"], found["mean(v[1])"]], [[2, NAN, NAN], [4, NAN, NAN]])
    matrix = np.array([[1.0, 0], [3, 8]])
    for features, is_sparse in ((matrix, False), (sp.csr_array(matrix), True)):
        graph = lspi_prep.from_arrays({("a", "to", "b"): ([0, 0], [0, 1])}, target="a", features={"b": features})
        with built(graph, metapaths=["a-b"]) as artifact:
            assert read(artifact, "a-b") == {"count": 2, "mean(x[0])": 2, "mean(x[1])": 4}
            assert bool(artifact.summary_arrays("a-b").mix_names) == is_sparse


def random_graph(width=3):
    rng = np.random.default_rng(0)
    edges = np.stack([rng.integers(0, 300, 2000), (40 * rng.random(2000) ** 3).astype(int)])
    features = {"a": rng.random((300, width)), "b": rng.random((40, width))}
    return lspi_prep.from_arrays({("a", "to", "b"): tuple(edges)}, target="a", features=features)


def test_a_selected_closed_path_skips_the_wide_features_of_the_target():
    with built(random_graph(width=100), metapaths=["a-b-a"], summary_paths=["a-b-a-b-a"]) as artifact:
        assert [len(artifact.summary_arrays(name).names) for name in artifact.summary_paths] == [1, 101]


def test_the_columns_keep_to_their_budget(monkeypatch):
    monkeypatch.setattr(planning, "PATH_COLUMNS", 6)
    found = summarised(shop(ITEMS, BUYS), "user-item")
    dense = [name for name in found if not name.startswith(("share", "score"))]
    assert dense == ["count", "distinct", "mean(price)", "sum(price)", "mean(new)", "mean(buys.price)"]
    monkeypatch.setattr(planning, "PATH_COLUMNS", 100)
    monkeypatch.setattr(planning, "ALL_COLUMNS", 50)
    with built(random_graph(width=60), metapaths=["a-b", "a-b-a"]) as artifact:
        assert [len(artifact.summary_arrays(name).names) for name in artifact.summary_paths] == [25, 25]


def test_a_mix_through_hubs_keeps_its_commonest_features_exactly(monkeypatch):
    whole = summarised(random_graph(), "a-b-a-b")
    for name in ("LEAST_ENTRIES", "ENTRIES_PER_EDGE"):
        monkeypatch.setattr(mixes, name, 0)
    cut = summarised(random_graph(), "a-b-a-b")
    assert 4 + 16 <= len(cut) < len(whole)
    assert list(cut) == list(whole)[: len(cut)]
    np.testing.assert_array_equal(list(cut.values()), [whole[name] for name in cut])


def test_threads_blocks_and_row_order_change_nothing(monkeypatch):
    def stored(threads):
        lspi_prep.build(shop(ITEMS, BUYS), "shop.h5", metapaths=["user-item-user-item"], threads=threads)
        return contents("shop.h5", "summaries")

    expected = stored(1)
    monkeypatch.setattr(products, "_BLOCK_EDGES", 1)
    assert stored(3) == expected
    found = summarised(shop(ITEMS, BUYS), "user-item-user-item")
    turned = summarised(shop(pd.DataFrame(ITEMS)[::-1], pd.DataFrame(BUYS)[::-1]), "user-item-user-item")
    assert list(turned) == list(found)
    np.testing.assert_allclose(list(turned.values()), list(found.values()), rtol=1e-6)


@pytest.mark.parametrize("way", ["like", "extend"])
def test_a_grown_graph_has_the_same_columns(way):
    items = {"id": list("xy"), "price": [1.0, 4.0], "kind": ["toy", "book"]}
    before = summarised(shop(items, {"user": list("abc"), "item": list("xxy")}), "user-item")
    items = {"id": list("xyz"), "price": [1.0, 4.0, 7.0], "kind": ["toy", "book", "tool"]}
    buys = {"user": list("aababc"), "item": list("yzzxxy")}
    if way == "extend":
        buys = pd.DataFrame(buys)[:3]
    with built(shop(items, buys, **{way: "built.h5"}), "grown.h5") as artifact:
        after = read(artifact, "user-item")
    assert list(after) == list(before) == ["mean(price)", "share(kind=toy)", "share(kind=book)", "share(item=x)"]
    np.testing.assert_allclose([after["mean(price)"], after["share(item=x)"]], [[4, 4, 4], [1 / 3, 1 / 2, 0]], 1e-6)


def test_damaged_summaries_are_refused():
    lspi_prep.build(shop(ITEMS, BUYS), "shop.h5", metapaths=["user-item"])
    with h5py.File("shop.h5", "r+") as file:
        file["summaries/0/values"][0, 0] = np.inf
    with lspi_prep.open_artifact("shop.h5") as artifact:
        with pytest.raises(LspiError, match=r"damaged.*infinite"):
            artifact.summary_arrays("user-item")
        with pytest.raises(LspiError, match="summarised path"):
            artifact.summary_arrays("item")


def test_the_checks_of_room_count_the_summaries(monkeypatch):
    graph = random_graph(width=1000)
    monkeypatch.setattr(room, "_room_for_a_file", lambda folder: 2_000_000)
    with pytest.raises(LspiError, match=r"with 1\.2 MB of summaries"):
        lspi_prep.build(graph, "wide.h5", metapaths=["a-b"])


def test_build_says_what_it_summarised():
    output = run("prep", "build", "--dataset", "demo", "--metapath", "paper-subject", "--verbose").output
    assert "Summarised 1 path:\n  paper-subject: " in output


def test_an_edge_column_is_also_summarised_for_each_end_node():
    ratings = {"user": list("aabb"), "movie": list("xyxy"), "rating": [5, 1, 1, 5]}
    ends = {side: {"type": name, "column": name} for side, name in (("source", "user"), ("target", "movie"))}
    graph = lspi_prep.from_frames(target="user", edges=[{"frame": ratings, "features": ["rating"], **ends}])
    lspi_prep.build(graph, "a.h5", metapaths=["user-movie"])
    with lspi_prep.open_artifact("a.h5") as artifact:
        summaries = artifact.summary_arrays("user-movie")
    found = dict(zip(summaries.mix_names, summaries.mix.toarray().T.tolist(), strict=True))
    assert found["user-movie: score(rating for movie=x)"] == [0.5, -0.5]
    assert found["user-movie: score(rating for movie=y)"] == [-0.5, 0.5]
