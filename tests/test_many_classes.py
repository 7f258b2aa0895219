"""Predicting in blocks, and giving only the likeliest classes where all would be too many."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import WRITES, run

import lspi_model
import lspi_prep
from lspi_prep import LspiError

NODES, CLASSES = 600, 40


@pytest.fixture(params=["one label", "several labels"])
def artifact(request, monkeypatch):
    rng = np.random.default_rng(0)
    labels = np.arange(NODES) % CLASSES
    features = (np.eye(CLASSES)[labels] + rng.normal(0, 0.4, (NODES, CLASSES))).astype(np.float32)
    edges = {WRITES: (np.arange(NODES), labels // 2)}
    if request.param == "several labels":
        labels = (np.eye(CLASSES)[labels] + np.eye(CLASSES)[(labels + 1) % CLASSES]).astype(int)
    train, val, test = np.split(np.arange(NODES), [200, 400])
    graph = lspi_prep.from_arrays(
        edges, target="paper", features={"paper": features}, labels=labels, train=train, val=val, test=test
    )
    lspi_prep.build(graph, "many.h5")
    monkeypatch.setattr("lspi_model.tasks.classes.predictions.MOST_PROBABILITIES", NODES * CLASSES - 1)
    return "many.h5"


def test_the_likeliest_classes_in_blocks_are_those_of_the_whole_table(artifact, monkeypatch):
    whole = lspi_model.train(artifact, "whole", epochs=5, all_classes=True)["runs"][0]
    monkeypatch.setattr("lspi_model.tasks.nodes.head.BLOCK_CELLS", 70 * CLASSES)
    short = lspi_model.train(artifact, "short", epochs=5)["runs"][0]
    for part in ("validation", "test"):
        assert short[part] == pytest.approx(whole[part], abs=1e-5)
    assert not Path("short/seed-0/probabilities.npy").exists()
    probabilities, table = np.load("whole/seed-0/probabilities.npy"), pd.read_csv("short/seed-0/predictions.csv")
    assert list(table)[:5] == ["id", "prediction", "class_1", "probability_1", "class_2"] and table.shape == (NODES, 12)
    assert table["prediction"].equals(pd.read_csv("whole/seed-0/predictions.csv")["prediction"])
    best = -np.sort(-probabilities)[:, :5]
    np.testing.assert_allclose(table.iloc[:, 3::2], best, atol=1e-5)
    np.testing.assert_allclose(np.take_along_axis(probabilities, table.iloc[:, 2::2].to_numpy(), 1), best, atol=1e-5)
    np.testing.assert_array_equal(np.load("short/seed-0/likeliest-classes.npy"), table.iloc[:, 2::2])

    run("predict", "short", artifact, "--out", "again.csv")
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), table, atol=1e-5)
    run("predict", "short", artifact, "--all-classes", "--out", "all.parquet")
    np.testing.assert_allclose(pd.read_parquet("all.parquet").iloc[:, 2:], probabilities, atol=1e-5)
    assert isinstance(lspi_model.predict("short", artifact), lspi_model.LikeliestClasses)
    for options, rows in (({"all_classes": True}, slice(None)), ({"nodes": [3, 1]}, [3, 1])):
        predicted = lspi_model.predict("short", artifact, **options)
        np.testing.assert_allclose(predicted.probabilities, probabilities[rows], atol=1e-5)


@pytest.mark.parametrize("final", [False, True])
def test_the_report_reads_a_sample_and_says_so(artifact, monkeypatch, final):
    monkeypatch.setattr("lspi_model.tasks.classes.objective.REPORT_CELLS", 150 * CLASSES)
    lspi_model.train(artifact, "run", epochs=2, final=final, report=True)
    part = "test" if "test" in json.loads(Path("run/metrics.json").read_text())["mean"] else "validation"
    assert f"150 sampled {part} nodes" in Path("run/report.html").read_text()


def test_only_a_classifier_takes_all_classes():
    edges, values = {WRITES: (np.arange(60), np.arange(60) // 3)}, np.arange(60.0)
    trained = lspi_model.train(lspi_prep.from_arrays(edges, target="paper", values=values), epochs=1, trees=False)
    with pytest.raises(LspiError, match="predicts no classes"):
        trained.predict(all_classes=True)
