"""Nothing after a row's time reaches its inputs or a model's prediction for it."""

import numpy as np
import pandas as pd
import pytest
from dated_shop import HORIZON, graph_of, shop
from hypothesis import given, settings
from hypothesis import strategies as st

import lspi_model
import lspi_prep
from lspi_model.runs.saving import load_network

DATED = ("case", "visit", "order")
SIZE = {"cases": 300, "events": 600}


def learnable(seed):
    tables = shop(seed, **SIZE)
    cases = tables["case"]
    noise = np.random.default_rng(seed).normal(size=len(cases))
    cases["left"] = np.where(cases["size"] + (cases["customer"] == "c1") + noise > 0.5, "yes", "no")
    cases["split"] = pd.cut(cases["time"], [-1, 29, 44, 999], labels=["train", "val", "test"]).astype(str)
    return tables


def with_another_future(tables, time, change, seed):
    """`tables`, in which what comes after `time` is deleted, added to or replaced, and the unknown labels flip."""
    other = learnable(seed)
    for name, columns in {"case": ["id"], "order": ["id"], "line": ["order"]}.items():
        other[name][columns] = "new " + other[name][columns]
    other["visit"] = other["visit"].assign(spent=other["visit"]["spent"] * 1e6, paid="gold")
    other["visit"].loc[::7, ["customer", "store"]] = "new"
    changed = dict(tables)
    for name in DATED:
        past = tables[name] if change == "add" else tables[name].query("time <= @time")
        changed[name] = past if change == "delete" else pd.concat([other[name].query("time > @time"), past])
    lines = pd.concat([tables["line"], other["line"]])
    changed["line"] = lines[lines["order"].isin(changed["order"]["id"])]
    cases = changed["case"].copy()
    unknown = cases["time"] + HORIZON > time
    cases.loc[unknown, "left"] = cases.loc[unknown, "left"].map({"yes": "no", "no": "yes"})
    return changed | {"case": cases}


def inputs_and_predictions(run, artifact, ids):
    features = lspi_prep.path_features(artifact, mix_columns=1000).columns()
    predictions = lspi_model.predict(run, artifact, nodes=ids).columns()
    return pd.DataFrame(features).set_index("id").loc[ids], pd.DataFrame(predictions).set_index("id")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder, tables = tmp_path_factory.mktemp("dated"), learnable(0)
    lspi_prep.build(graph_of(tables), folder / "first.h5")
    metrics = lspi_model.train(folder / "first.h5", folder / "run", epochs=20)
    assert 0 < metrics["mean"]["members"]["trees"] < 1
    return tables, folder / "first.h5", folder / "run"


@settings(max_examples=9)
@given(time=st.integers(3, 55), change=st.sampled_from(["replace", "add", "delete"]), seed=st.integers(1, 99))
def test_the_future_changes_no_input_and_no_prediction(trained, time, change, seed):
    tables, first, run = trained
    ids = tables["case"].query("time <= @time")["id"].tolist()
    lspi_prep.build(graph_of(with_another_future(tables, time, change, seed), like=first), "second.h5")
    before, after = (inputs_and_predictions(run, artifact, ids) for artifact in (first, "second.h5"))
    pd.testing.assert_frame_equal(after[0], before[0], check_exact=True)
    pd.testing.assert_frame_equal(after[1], before[1], atol=1e-6)


def test_the_future_changes_neither_the_paths_nor_what_a_model_learns(trained):
    tables, first, run = trained
    ids = tables["case"].query("time <= 48")["id"].tolist()
    lspi_prep.build(graph_of(with_another_future(tables, 48, "add", 1)), "second.h5")
    with lspi_prep.open_artifact(first) as old, lspi_prep.open_artifact("second.h5") as new:
        assert (new.summary_plans, new.settings) == (old.summary_plans, old.settings)
    truncated = with_another_future(tables, 48, "delete", 1)
    lspi_prep.build(graph_of(truncated), "third.h5")
    lspi_model.train("third.h5", "again", epochs=20)
    expected = inputs_and_predictions(run, first, ids)[1]
    pd.testing.assert_frame_equal(inputs_and_predictions("again", "third.h5", ids)[1], expected, atol=1e-5)


def test_the_later_trees_score_only_rows_that_know_every_validation_label(trained):
    _, first, run = trained
    head = load_network(run / "seed-0").head
    with lspi_prep.open_artifact(first) as artifact:
        last = artifact.graph.nodes["case"].times[artifact.graph.task.split.val].max()
    (early, early_places), (late, late_places) = head.trees_for(np.array([last, last + HORIZON - 1, last + HORIZON]))
    assert (early_places.tolist(), late_places.tolist()) == ([0, 1], [2])
    assert early is head.trees and late.ensembles and late.ensembles != early.ensembles


def test_a_row_long_after_the_last_event_is_predicted_from_where_the_events_end(trained, caplog):
    tables, first, _ = trained
    late = pd.DataFrame({"id": ["soon", "late", "later"], "customer": "c2", "time": [60, 500, 900], "size": 0.0})
    lspi_prep.build(graph_of(tables | {"case": pd.concat([tables["case"], late])}, like=first), "second.h5")
    assert "2 case nodes, from 500 on" in caplog.text
    name = "case-customer-store: since_latest(time)"
    with lspi_prep.open_artifact("second.h5") as artifact:
        summaries = artifact.summary_arrays("case-customer-store")
    soon, *exact = summaries.values[-3:, summaries.names.index(name)]
    assert exact == [soon + 440, soon + 840]
    assert summaries.stale.values[:, summaries.names.index(name)].tolist() == [soon - 1] * 2
    np.testing.assert_array_equal(*summaries.stale.values)
