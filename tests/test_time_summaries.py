"""Summaries as of each row's time."""

import numpy as np
import pandas as pd
import pytest
from dated_shop import graph_of, oracle_row, shop
from hypothesis import given, settings
from hypothesis import strategies as st
from support import built

import lspi_prep
from lspi_prep import limits
from lspi_prep.summaries import recency

PATHS = [
    "case-customer",
    "case-customer-case",
    "case-customer-store",
    "case-customer-store-customer",
    "case-customer-order",
    "case-customer-order-product",
    "case-customer-order-product-order",
    "case-customer-store-customer-case",
]


def table_of(artifact):
    parts = []
    for name in artifact.summary_paths:
        summaries = artifact.summary_arrays(name)
        parts.append(pd.DataFrame(summaries.values, columns=summaries.names))
        parts.append(pd.DataFrame(summaries.mix.toarray(), columns=summaries.mix_names))
    return pd.concat(parts, axis=1).set_axis(artifact.node_ids(artifact.target))


def assert_equal_to_the_oracle(tables, rows, dated_target=True):
    with built(graph_of(tables, dated_target), summary_paths=PATHS) as artifact:
        found, plans = table_of(artifact), artifact.summary_plans
    now = max(tables[name]["time"].max() for name in ("visit", "order"))
    for case in tables["case"].iloc[rows].itertuples():
        for plan in plans:
            expected = pd.Series(oracle_row(tables, plan, case.id, case.time if dated_target else now, dated_target))
            actual = found.loc[case.id, expected.index]
            pd.testing.assert_series_equal(actual, expected, check_dtype=False, check_names=False, rtol=1e-5, atol=1e-6)
    return found


@settings(max_examples=3)
@given(seed=st.integers(0, 1000), events=st.sampled_from([300, 900, 30]))
def test_summaries_equal_an_oracle_that_filters_row_by_row(seed, events):
    assert_equal_to_the_oracle(shop(seed, events=events), rows=[0, 1, 2])


def test_a_product_that_is_launched_after_its_order_counts_from_its_launch():
    tables = shop(1)
    tables["product"]["time"] = [-9, 10, -9, 30, -9, 50, -9, 20]
    assert_equal_to_the_oracle(tables, rows=[0, 1])


def test_a_target_without_times_is_summarised_as_of_the_latest_time():
    found = assert_equal_to_the_oracle(shop(2), rows=[0], dated_target=False)
    assert "case-customer-store: mean(spent, latest 5)" in found


def visits(spent, times, case_times, labels=None, horizon=None):
    cases = {"who": "a", "time": pd.to_datetime(case_times), "y": labels or [0, 1] * (len(case_times) // 2)}
    events = pd.DataFrame({"who": "a", "at": "x", "time": pd.to_datetime(times, format="ISO8601"), "spent": spent})
    person = {"type": "person", "column": "who"}
    graph = lspi_prep.from_frames(
        target="case",
        nodes={"case": {"frame": pd.DataFrame(cases), "label": "y", "time": "time", "horizon": horizon}},
        edges=[
            {"source": {"type": "case"}, "target": person},
            {
                "frame": events,
                "source": person,
                "target": {"type": "shop", "column": "at"},
                "time": "time",
                "features": "spent",
            },
        ],
    )
    with built(graph) as artifact:
        return table_of(artifact)


MONDAYS = ["2024-01-01", "2024-01-08", "2024-01-15", "2024-01-22", "2024-01-29", "2024-02-05"]


def test_an_event_counts_from_its_own_moment_on():
    table = visits(
        [1.0, 2.0, 4.0, 8.0], ["2024-01-01T00:00:01", "2024-01-08", "2024-01-08", "2024-01-20T12:00"], MONDAYS
    )
    np.testing.assert_array_equal(table["case-person-shop: count"], [0, 3, 3, 4, 4, 4])
    np.testing.assert_array_equal(table["case-person-shop: sum(spent)"], [0, 7, 7, 15, 15, 15])
    np.testing.assert_array_equal(table["case-person-shop: since_latest(time)"], [np.nan, 0, 7, 1.5, 8.5, 15.5])
    np.testing.assert_array_equal(table["case-person-shop: mean(spent, latest 1)"], [np.nan, 3, 3, 8, 8, 8])


@pytest.mark.parametrize(
    ("horizon", "voters", "votes"),
    [(None, [0, 1, 2, 3, 4, 5], [np.nan, 1, 1, 0, 0, 1]), ("14d", [0, 0, 1, 2, 3, 4], [np.nan, np.nan, 1, 1, 0, 0])],
)
def test_a_label_votes_once_it_is_known(horizon, voters, votes):
    days = [*MONDAYS, *pd.date_range("2024-02-12", periods=14, freq="7D").astype(str)]
    table = visits([1.0], ["2024-01-01"], days, [1, 1, 0, 0] * 5, horizon)[:6]
    np.testing.assert_array_equal(table["case-person-case: voters"], voters)
    np.testing.assert_array_equal(table["case-person-case: vote(1, latest 1)"], votes)


def test_an_early_outlier_does_not_spoil_recent_means():
    times = pd.date_range("2023-01-01", periods=400).astype(str)
    table = visits([1e30, *[0.25] * 399], times, MONDAYS)
    assert (table["case-person-shop: mean(spent, latest 20)"] == 0.25).all()
    assert (table["case-person-shop: max(spent)"] == np.float32(1e30)).all()


def test_spans_follow_the_unit_of_the_times():
    def spans(factor):
        tables = shop(3)
        for name in ("case", "visit", "order"):
            tables[name]["time"] *= factor
        with built(graph_of(tables), summary_paths=["case-customer-store"]) as artifact:
            plan = artifact.summary_plans[-1]
        return {number.window.span for number in plan.numbers if number.window} - {0, 4}

    assert max(spans(1)) < 60 < 100 <= min(spans(1000))


def test_a_path_through_hubs_keeps_only_the_windows_that_are_cheap(monkeypatch):
    monkeypatch.setattr(recency, "LEAST_EDGES", 0)
    with built(graph_of(shop(4, cases=300, events=900)), summary_paths=["case-customer-store-customer"]) as artifact:
        names = artifact.summary_arrays("case-customer-store-customer").names
    assert "case-customer-store-customer: mean(spent, latest 5)" in names
    assert "case-customer-store-customer: mean(spent)" not in names


def test_a_named_path_with_too_many_walks_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "DATED_WALKS", 1000)
    with pytest.raises(lspi_prep.LspiError, match=r"case-customer-store-customer-case as of.*limit of 1,000"):
        built(graph_of(shop(4, cases=300, events=900)), metapaths=["case-customer-store-customer-case"])


def test_threads_and_the_order_of_rows_change_nothing():
    tables = shop(5, cases=5000, events=3000)
    shuffled = {name: table.sample(frac=1, random_state=0) for name, table in tables.items()}
    with built(graph_of(tables), "a.h5", threads=1) as first, built(graph_of(shuffled), "b.h5", threads=3) as second:
        expected = table_of(first)
        pd.testing.assert_frame_equal(table_of(second).loc[expected.index], expected, rtol=1e-5, atol=1e-6)
