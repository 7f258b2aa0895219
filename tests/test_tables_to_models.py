"""Learning from other tables: summaries as views, trees, numeric targets, baselines and final training."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_absolute_error, r2_score
from support import DEVICES, run

import lspi_model
import lspi_prep
from lspi_model.runs.saving import load_network

ORDERS, VISITS = "customer-order", "customer-shop"


def shop(target="label", signal=True, customers=1500):
    """Customers whose target lies in the amounts of their orders. Their own age and their visits say nothing."""
    rng = np.random.default_rng(0)
    owners = rng.integers(customers, size=5 * customers)
    orders = pd.DataFrame({"id": range(len(owners)), "customer": owners, "amount": rng.gamma(2, 10, len(owners))})
    spent = np.bincount(owners, orders.amount, customers)
    people = pd.DataFrame({"id": range(customers), "age": rng.integers(18, 80, customers)})
    people["value"] = (spent if signal else rng.permutation(spent)) + rng.normal(0, 5, customers)
    people["label"] = np.where(people.value > 120, "big", "small")
    visits = pd.DataFrame({"customer": rng.integers(customers, size=3000), "shop": rng.zipf(1.5, 3000) % 20})
    ends = {"source": {"type": "customer", "column": "customer"}, "target": {"type": "shop", "column": "shop"}}
    return lspi_prep.from_frames(
        target="customer",
        nodes={
            "customer": {"frame": people, "id": "id", target: target, "features": ["age"]},
            "order": {"frame": orders, "id": "id", "features": ["amount"]},
        },
        edges=[
            {"name": "by", "source": {"type": "order"}, "target": {"type": "customer", "column": "customer"}},
            {"name": "visits", "frame": visits, **ends},
        ],
    )


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("model", ["auto", "lspi", "trees"])
def test_another_tables_column_reaches_every_model(model, device):
    lspi_prep.build(shop(), "shop.h5")
    (result,) = lspi_model.train("shop.h5", "run", model=model, device=device)["runs"]
    assert result["test"]["roc_auc"] > 0.97 and result["graph_helps"]
    assert result["baselines"]["own features"]["roc_auc"] < 0.6
    assert result["baselines"]["commonest class"]["roc_auc"] == 0.5
    assert result["importance"][ORDERS] > 10 * abs(result["importance"][VISITS])
    assert Path("run/seed-0/embeddings.npy").exists() == (model != "trees")
    assert (0 < result["members"]["trees"] < 1) == (model == "auto")
    saved = np.load("run/seed-0/probabilities.npy")
    np.testing.assert_allclose(lspi_model.predict("run", "shop.h5").probabilities, saved, atol=1e-4)


@pytest.mark.parametrize("target", ["label", "value"])
def test_without_signal_scores_sit_at_chance_and_the_run_says_so(target):
    lspi_prep.build(shop(target, signal=False), "shop.h5")
    assert "The graph adds nothing" in run("train", "shop.h5", "--out", "run").stdout
    mean = json.loads(Path("run/metrics.json").read_text())["mean"]
    if target == "label":
        assert mean["test"]["roc_auc"] == pytest.approx(0.5, abs=0.1)
    else:
        assert mean["test"]["mae"] == pytest.approx(mean["baselines"]["median"]["mae"], rel=0.04)


@pytest.mark.parametrize("model", ["auto", "lspi", "trees"])
def test_a_numeric_target_goes_through_every_command(model):
    graph = shop("value")
    lspi_prep.build(graph, "shop.h5")
    said = run("train", "shop.h5", "--out", "run", "--model", model).stdout
    assert all(word in said for word in ("MAE", "RMSE", "baseline: median", "baseline: own features", "Importance"))
    run("predict", "run", "shop.h5", "--out", "out.csv")
    table, test = pd.read_csv("out.csv"), graph.task.split.test
    assert list(table) == ["id", "prediction"]
    np.testing.assert_allclose(table, pd.read_csv("run/seed-0/predictions.csv"), atol=1e-2)
    scores = json.loads(Path("run/metrics.json").read_text())["mean"]["test"]
    pair = (graph.task.values[test], table.prediction[test])
    assert (scores["mae"], scores["r2"]) == pytest.approx((mean_absolute_error(*pair), r2_score(*pair)), rel=1e-3)
    assert scores["r2"] > 0.9


@pytest.mark.parametrize("flags", [["--model", "han"], ["--model", "mlp"], ["--recipe", "paper"]], ids=str)
def test_the_other_models_take_a_numeric_target(flags):
    lspi_prep.build(shop("value", customers=200), "shop.h5", metapaths=["customer-shop-customer"])
    run("train", "shop.h5", "--out", "run", "--epochs", 5, *flags)
    assert 60 < lspi_model.predict("run", "shop.h5").predictions.mean() < 140


def test_test_values_change_no_prediction():
    graph = shop("value", customers=400)
    values = graph.task.values.copy()
    values[graph.task.split.test] *= -3
    for name, variant in (("a", graph), ("b", replace(graph, task=replace(graph.task, values=values)))):
        lspi_prep.build(variant, f"{name}.h5")
        lspi_model.train(f"{name}.h5", name, device="cpu")
    assert Path("a/seed-0/predictions.csv").read_bytes() == Path("b/seed-0/predictions.csv").read_bytes()


@pytest.mark.parametrize("target", ["label", "value"])
def test_final_trains_on_every_label_with_what_validation_chose(target):
    lspi_prep.build(shop(target, customers=600), "shop.h5")
    (plain,) = lspi_model.train("shop.h5", "plain")["runs"]
    assert "no test score" in run("train", "shop.h5", "--out", "final", "--final").stdout
    metrics = json.loads(Path("final/metrics.json").read_text())
    assert not {"test", "per_class", "svm", "kmeans"} & {*metrics["runs"][0], *metrics["mean"]}
    assert metrics["final"] and metrics["mean"]["validation"] == pytest.approx(plain["validation"])
    first, final = (load_network(Path(name, "seed-0")) for name in ("plain", "final"))
    assert len(final.design.task.known_labels.ids) == 600 > len(first.design.task.known_labels.ids)
    assert final.head.tree_share == first.head.tree_share
    for before, after in zip(first.head.trees.ensembles, final.head.trees.ensembles, strict=True):
        assert before[0].rounds == after[0].rounds and before[0].text != after[0].text
    columns = [lspi_model.predict(name, "shop.h5").columns() for name in ("plain", "final")]
    assert np.corrcoef([list(table.values())[-1] for table in columns])[0, 1] > 0.95


def test_the_noisy_path_gets_less_attention_and_importance(demo):
    mean = lspi_model.train(demo, runs=2)["mean"]
    assert mean["attention"]["PAP"] > 2 * mean["attention"]["PSP"]
    assert mean["importance"]["PAP"] > 5 * abs(mean["importance"]["PSP"])


def test_an_artifact_without_the_summaries_is_refused():
    lspi_prep.build(shop(customers=200), "all.h5", metapaths=[ORDERS, VISITS])
    lspi_prep.build(shop(customers=200), "fewer.h5", metapaths=[VISITS])
    lspi_model.train("all.h5", "run", epochs=2)
    with pytest.raises(lspi_prep.LspiError, match=f"lacks the meta-path {ORDERS}"):
        lspi_model.predict("run", "fewer.h5")
