"""Calibrated probabilities, the thresholds that decide classes, and their scores."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score
from support import ABOUT, g0, run

import lspi_model
import lspi_prep
from lspi_model.tasks.classes.decisions import choose_thresholds, decide
from lspi_model.tasks.classes.scores import Outcomes, score_predictions


def build_fraud(share, nodes=10_000, multilabel=False):
    """Write fraud.h5, where a `share` of the nodes favours a few devices, and return its labels."""
    rng = np.random.default_rng(0)
    fraud = rng.permutation(nodes) < share * nodes
    devices = np.where(fraud & (rng.random(nodes) < 0.7), rng.integers(30, size=nodes), rng.integers(1000, size=nodes))
    features = rng.normal(size=(nodes, 8)) + 0.6 * fraud[:, None]
    graph = lspi_prep.from_arrays(
        {ABOUT: (np.arange(nodes), devices)},
        target="paper",
        features={"paper": features},
        labels=np.stack([fraud, features[:, 0] > 1], axis=1) if multilabel else ~fraud,
        classes=["fraud", "ok"],
    )
    lspi_prep.build(graph, "fraud.h5", metapaths=["PSP"])
    return graph.labels


def calibration_error(probabilities, truth):
    bins = np.minimum(probabilities * 10, 9).astype(int)
    return np.abs(np.bincount(bins, probabilities - truth)).sum() / len(truth)


@pytest.mark.parametrize(
    ("share", "model", "multilabel"),
    [(0.095, "lspi", False), (0.005, "lspi", False), (0.02, "han", False), (0.02, "mlp", False), (0.02, "lspi", True)],
)
def test_a_rare_class_gets_its_true_share_of_probability(share, model, multilabel):
    labels = build_fraud(share, multilabel=multilabel)
    lspi_model.train("fraud.h5", "run", model=model, epochs=30)
    test = labels.split.test
    probabilities = lspi_model.predict("run", "fraud.h5").probabilities[test, 0]
    assert probabilities.mean() == pytest.approx(share, rel=0.15, abs=0.004)
    assert calibration_error(probabilities, labels.indicators(test).toarray()[:, 0]) < 0.02


def test_a_rare_class_is_still_predicted_by_a_threshold_that_is_saved_and_shown():
    labels = build_fraud(0.02)
    said = run("train", "fraud.h5", "--out", "run", "--verbose").stdout
    (result,) = json.loads(Path("run/metrics.json").read_text())["runs"]
    threshold, scores = result["thresholds"]["fraud"], result["per_class"]["fraud"]
    assert threshold < 0.5 and f"{threshold:.4f}" in said and scores["recall"] >= 0.35 and scores["f1"] >= 0.4
    predictions = lspi_model.predict("run", "fraud.h5")
    np.testing.assert_array_equal(np.equal(predictions.labels, "fraud"), predictions.probabilities[:, 0] >= threshold)
    truth, probabilities = labels.values[labels.split.test], predictions.probabilities[labels.split.test]
    assert result["test"]["roc_auc"] == pytest.approx(roc_auc_score(truth, probabilities[:, 1]), abs=1e-4)
    assert result["test"]["average_precision"] == pytest.approx(
        average_precision_score(truth == 0, probabilities[:, 0])
    )
    assert result["test"]["log_loss"] == pytest.approx(log_loss(truth, probabilities), rel=1e-4)


def test_missing_labels_are_not_scored():
    graph = g0(labels=[0, 1, 0, 1, 0, 1, -1, -1], train=[0, 1], val=[2, 3], test=[4, 5, 6, 7])
    outcomes = Outcomes.of(graph.labels.values, np.eye(2)[[0, 1, 0, 1, 0, 1, 0, 0]], np.full(2, 0.5))
    scores = score_predictions(graph.labels, outcomes)
    assert scores["test"] == {"macro_f1": 1, "micro_f1": 1, "roc_auc": 1, "average_precision": 1, "log_loss": 0}
    assert [row["support"] for row in scores["per_class"].values()] == [1, 1]


def test_decisions_by_hand():
    probabilities = np.array([[0.9, 0.4, 0.1], [0.5, 0.5, 0]])
    assert decide(probabilities, np.full(3, 0.5), True).tolist() == [[True, False, False], [True, True, False]]
    assert decide(np.array([[0.75, 0.25], [0.85, 0.15]]), np.array([0.8, 0.2]), False).tolist() == [1, 0]


@given(st.integers(0, 999))
def test_a_labels_threshold_has_the_best_expected_f1(seed):
    probabilities = np.random.default_rng(seed).beta(0.5, 2, 30)

    def expected_f1(threshold):
        chosen = probabilities >= threshold
        return 2 * probabilities[chosen].sum() / (chosen.sum() + probabilities.sum())

    (threshold,) = choose_thresholds(probabilities[:, None], multilabel=True)
    assert expected_f1(threshold) == pytest.approx(max(map(expected_f1, probabilities)))
