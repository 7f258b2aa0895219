"""Training, evaluation and the run folder."""

import csv
import json
import os
import random
import signal
import subprocess
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from sklearn.metrics import f1_score
from sklearn.model_selection import train_test_split
from sklearn.svm import LinearSVC
from support import DEVICES, ROOT, g0, program, run

import lspi_model
import lspi_prep
from lspi_model.inputs import batches
from lspi_model.inputs.components import principal_components
from lspi_model.inputs.labels import KnownLabels
from lspi_model.inputs.views import Inputs
from lspi_model.models.lspi import LSPIEncoder
from lspi_model.runs.saving import load_network
from lspi_model.settings import MODELS, RECIPES
from lspi_model.tasks.classes.embedding_scores import affordable_nodes, score_embeddings
from lspi_model.tasks.nodes.head import neighbor_votes
from lspi_prep.sources.benchmarks.demo import make_demo


def trained(graph, name="run", build=None, **settings):
    lspi_prep.build(graph, f"{name}.h5", **build or {})
    metrics = lspi_model.train(f"{name}.h5", name, **{"device": "cpu"} | settings)
    return metrics["runs"][0], np.load(f"{name}/seed-0/probabilities.npy")


def test_many_test_nodes_are_sampled_and_it_is_said(caplog):
    truth = np.arange(10_001) % 2
    with caplog.at_level("DEBUG", "lspi"):
        scores = score_embeddings(truth[:, None].astype(np.float32), truth)
    assert scores["evaluation_sample"] == 10_000 and "a sample of 10,000" in caplog.text
    assert scores["svm"]["0.2"]["macro_f1"] == scores["kmeans"]["ari"] == 1


def test_the_papers_datasets_are_scored_whole_and_very_many_classes_not_at_all(caplog):
    assert [affordable_nodes(nodes, 3) for nodes in (3219, 3478, 2014)] == [3219, 3478, 2014]
    assert [affordable_nodes(*size) for size in ((100, 16), (2000, 16), (500_000, 16))] == [100, 375, 1250]
    with caplog.at_level("DEBUG", "lspi"):
        assert score_embeddings(np.zeros((50_000, 1)), np.arange(50_000) % 349) == {"evaluation_sample": 0}
    assert "Skipping the SVM and K-means" in caplog.text


def test_components_span_the_leading_directions():
    rng = np.random.default_rng(0)
    features = (rng.normal(size=(200, 30)) * np.r_[9, 5, np.ones(28) / 10] + 3).astype(np.float32)
    adjacency = sp.random_array((200, 200), density=0.02, format="csr", dtype=np.float32, random_state=0)
    gathered = features + adjacency @ features
    expected = np.linalg.svd(gathered - gathered.mean(axis=0), full_matrices=False)[0][:, :2]
    found = principal_components(Inputs(features, {"a": adjacency}), 2)
    np.testing.assert_allclose(np.abs(expected.T @ (found / np.linalg.norm(found, axis=0))), np.eye(2), atol=1e-3)


def test_the_command_reports_and_saves_a_run(demo):
    said = run("train", demo, "--runs", 2, "--seed", 3, "--out", "run", "--verbose").stdout
    assert all(word in said for word in ("Macro-F1", "±", "SVM", "NMI", "ARI", "PAPAP", "databases", "synthetic"))
    metrics = json.loads(Path("run/metrics.json").read_text())
    first, second = metrics["runs"]
    assert (first["seed"], second["seed"], list(first["svm"])) == (3, 4, ["0.8", "0.6", "0.4", "0.2"])
    assert metrics["mean"]["kmeans"]["nmi"] == pytest.approx((first["kmeans"]["nmi"] + second["kmeans"]["nmi"]) / 2)
    assert sum(first["attention"].values()) == pytest.approx(1) == sum(first["influence"].values())
    assert first["influence"]["PAP"] > first["influence"]["PSP"]

    labels = lspi_prep.load_dataset("demo").labels
    truth = labels.values[labels.split.test]
    probabilities, embeddings = (
        np.load(f"run/seed-3/{name}.npy")[labels.split.test] for name in ("probabilities", "embeddings")
    )
    decided = (probabilities / list(first["thresholds"].values())).argmax(1)
    assert first["test"]["macro_f1"] == pytest.approx(f1_score(truth, decided, average="macro"))
    assert embeddings.shape[1] == 64
    splits = (train_test_split(embeddings, truth, test_size=0.2, random_state=182318 + i) for i in range(10))
    svm = [f1_score(y1, LinearSVC(dual=False).fit(x0, y0).predict(x1), average="macro") for x0, x1, y0, y1 in splits]
    assert first["svm"]["0.8"]["macro_f1"] == pytest.approx(np.mean(svm))
    rows = list(csv.DictReader(Path("run/seed-3/predictions.csv").read_text().splitlines()))
    assert (
        [row["id"] for row in rows]
        == json.loads(Path("run/ids.json").read_text())["paper"]
        == [f"p{n}" for n in range(1200)]
    )


def test_components_are_appended_on_request_and_never_scored(demo):
    plain, appended = (lspi_model.train(demo, f"run{count}", epochs=2, components=count)["mean"] for count in (0, 5))
    assert plain == appended and np.load("run5/seed-0/embeddings.npy").shape == (1200, 69)


def test_runs_that_start_together_get_a_folder_each(demo):
    runs = [subprocess.Popen([program("lspi-train"), demo, "--epochs", "1"]) for _ in range(2)]
    assert [process.wait() for process in runs] == [0, 0]
    assert len(list(Path("runs").glob("*/seed-0/model.safetensors"))) == 2


def test_an_interrupt_in_the_svm_waits_for_no_fit_and_keeps_the_model(demo, monkeypatch):
    released, finished = threading.Event(), []

    def endless_fit(embeddings, truth, share, repeat):
        if (share, repeat) == (0.8, 0):
            released.wait(0.2)  # until the main thread waits for this result
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        released.wait(30)
        finished.append(repeat)

    monkeypatch.setattr("lspi_model.tasks.classes.embedding_scores._svm", endless_fit)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        lspi_model.train(demo, "run", epochs=1)
    signal.signal(signal.SIGINT, handler)
    assert not finished
    released.set()
    assert len(lspi_model.predict("run", demo).ids) == 1200


def test_options_of_another_task_are_refused(demo):
    run("prep", "build", "--dataset", "demo", "--predict", "written_by", "--out", "links.h5")
    assert "task does not use balance" in run("train", "links.h5", "--no-balance", fails=True).stderr
    run("train", demo, "--epochs", 1, "--out", "run")
    assert "does not use top" in run("predict", "run", demo, "--top", 3, fails=True).stderr


def test_a_new_run_never_destroys_an_earlier_one(demo):
    for _ in range(2):
        run("train", demo, "--epochs", 1)
    assert sorted(path.name for path in Path("runs").iterdir()) == ["demo-auto-1", "demo-auto-2"]
    assert "already holds a run" in run("train", demo, "--out", "runs/demo-auto-1", fails=True).stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--T", 51], "Rebuild it with --T 51"),
        (["--T", 0], "at least 1"),
        (["--dropout", 1], "dropout cannot be 1.0"),
        (["--runs", 0], "at least 1 run"),
        (["--heads", 4], "The model auto does not use heads (--heads)"),
        (["--model", "han", "--weighting", "score"], "The model han does not use weighting"),
        (["--model", "mlp", "--T", 5], "The model mlp does not use top_t (--T)"),
    ],
)
def test_bad_settings(demo, flags, message):
    assert message in run("train", demo, *flags, fails=True).stderr
    assert not Path("runs").exists()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"recipe": "paper"},
        {"model": "han"},
        {"batch_size": 200},
        {"model": "han", "batch_size": 400, "layers": 2, "heads": 2},
    ],
    ids=str,
)
def test_the_graph_adds_to_the_features(demo, settings, device):
    alone, with_graph = (
        lspi_model.train(demo, device=device, epochs=30, **chosen)["mean"]["test"]["macro_f1"]
        for chosen in ({"model": "mlp"}, settings | {"top_t": 10})
    )
    assert with_graph > alone + 0.03 > 0.55


def test_batches_are_used_when_the_graph_outgrows_a_step(demo, monkeypatch):
    sizes, prepare = [], LSPIEncoder.prepare
    monkeypatch.setattr(LSPIEncoder, "edges_per_batch", 20_000)
    monkeypatch.setattr(batches.Batches.__init__, "__defaults__", (0, None, 0, False))
    monkeypatch.setattr(
        LSPIEncoder,
        "prepare",
        lambda self, inputs, rows, depth=None: (
            sizes.append(len(rows) if self.paths else 0) or prepare(self, inputs, rows)
        ),
    )
    assert lspi_model.train(demo, epochs=5)["mean"]["test"]["macro_f1"] > 0.8
    assert max(sizes) <= 200


@pytest.mark.parametrize("tau", [0, np.inf])
@pytest.mark.parametrize(
    "settings", [{}, {"recipe": "paper"}, {"weighting": "symmetric"}, {"model": "han"}, {"model": "mlp"}], ids=str
)
@pytest.mark.parametrize("features", [[[1, 0], [-1, 0], [1, 0], [0, 0]], None], ids=["opposed and zero", "none"])
def test_g0_with_an_isolated_node_trains_to_finite_predictions(tau, settings, features):
    graph = g0(features=features, labels=[0, 1, 0, -1])
    _, probabilities = trained(graph, build={"metapaths": ["PAP"], "tau": tau}, epochs=5, **settings)
    np.testing.assert_allclose(probabilities.sum(axis=1), np.ones(4), rtol=1e-5)


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("model", sorted(MODELS.keys() - {"ranker"}))
def test_test_labels_change_nothing_but_the_score(recipe, model):
    graph = make_demo(300)
    values, test = graph.labels.values.copy(), graph.labels.split.test
    values[test] = np.random.default_rng(0).permutation(values[test])
    limit = {} if model == "trees" else {"epochs": 20}
    shuffled = replace(graph, task=replace(graph.labels, values=values))
    (first, ours), (second, theirs) = (
        trained(g, name, recipe=recipe, model=model, **limit) for g, name in ((graph, "a"), (shuffled, "b"))
    )
    np.testing.assert_array_equal(ours, theirs)
    for path in Path("a/seed-0").iterdir():
        assert path.read_bytes() == Path("b/seed-0", path.name).read_bytes()
    assert first["best_epoch"] == second["best_epoch"] and first["test"] != second["test"]


def test_each_view_declares_what_it_came_from():
    trained(lspi_prep.load_graph(ROOT / "examples" / "library"), build={"metapaths": ["paper-author-paper"]}, epochs=1)
    authors, own = load_network(Path("run/seed-0")).design.inputs[0].views
    writes = ("author", "writes", "paper")
    assert (authors.relations, authors.columns, authors.labels) == ((writes, writes), ("year", "title"), True)
    assert (own.name, own.relations, own.columns, own.labels) == ("(own features)", (), ("year", "title"), False)


def test_settings_can_be_given_whole(demo):
    settings = lspi_model.TrainSettings.for_recipe("paper", epochs=np.int64(2))
    metrics = lspi_model.train(demo, settings=settings, hidden=5)
    assert metrics["settings"] == lspi_model.train(demo, recipe="paper", epochs=2, hidden=5)["settings"]
    with pytest.raises(lspi_prep.LspiError, match=r"Unknown setting 'hiden'. Did you mean 'hidden'"):
        lspi_model.train(demo, hiden=5)
    with pytest.raises(lspi_prep.LspiError, match=r"epochs cannot be 2.5"):
        lspi_model.train(demo, epochs=2.5)


def test_the_best_weights_are_restored():
    graph = lspi_prep.load_dataset("demo")
    stopped, restored = trained(graph, "a", recipe="paper")
    assert stopped["best_epoch"] < stopped["epochs"] < 1000
    np.testing.assert_array_equal(restored, trained(graph, "b", recipe="paper", epochs=stopped["best_epoch"])[1])


def test_t_trains_on_a_prefix_as_a_rebuild_would():
    graph = lspi_prep.load_dataset("demo")
    np.testing.assert_array_equal(
        trained(graph, "a", top_t=5, epochs=3)[1], trained(graph, "b", {"top_t": 5}, epochs=3)[1]
    )


def test_the_same_seed_gives_the_same_predictions(demo):
    for name in "12":
        command = [program("lspi-train"), demo, "--device", "cpu", "--epochs", "8", "--out", name]
        subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": name}, check=True)
    assert Path("1/seed-0/predictions.csv").read_bytes() == Path("2/seed-0/predictions.csv").read_bytes()


def test_the_callers_random_state_is_left_alone(demo):
    def states():
        legacy = np.random.get_state()  # noqa: NPY002 (the global state is the subject)
        return torch.get_rng_state().tolist(), legacy[1].tolist(), legacy[2:], random.getstate()

    before = states()
    assert "svm" in lspi_model.train(demo, "run", epochs=1)["mean"]
    lspi_model.predict("run", demo)
    assert states() == before


def known_labels(graph):
    return KnownLabels.of(
        graph.nodes["paper"], graph.labels.split.train, graph.labels.targets(graph.labels.split.train)
    )


def test_votes_leave_out_a_nodes_own_label():
    graph = g0(labels=[0, 1, 1], train=[0, 1], val=[2])
    known = known_labels(graph).voters(graph.nodes["paper"]).label_matrix(np.arange(3))
    assert known.entries.toarray().tolist() == [[1, 0, 1], [0, 1, 1], [0, 0, 0]]
    voted = neighbor_votes(sp.csr_array(np.float32([[1, 1, 0], [1, 1, 1], [0, 1, 1]])), np.arange(3), known)
    assert voted.tolist() == [[-0.5, 0.5], [0.5, -0.5], [-0.5, 0.5]]


def test_a_row_number_that_became_another_node_does_not_vote():
    graph = g0(features=[[1, 0], [1, 1], [0, 1]], labels=[0, 1, 1], train=[0, 1], val=[2])
    changed = g0(features=[[1, 0], [5, 1], [0, 1]]).nodes["paper"]
    known = known_labels(graph).voters(changed).label_matrix(np.arange(3))
    assert known.entries.toarray()[:, -1].tolist() == [1, 0, 0]


def test_several_labels_and_no_features():
    graph = lspi_prep.load_dataset("demo")
    areas = graph.labels.values
    relations = {relation.key: relation.matrix for relation in graph.relations}
    result, probabilities = trained(
        lspi_prep.from_arrays(relations, target="paper", labels=np.stack([areas > 0, areas < 2], axis=1))
    )
    assert "svm" not in result and "kmeans" not in result and result["test"]["macro_f1"] > 0.84
    assert probabilities.sum(axis=1).max() > 1.5


def test_an_artifact_without_labels_is_refused():
    with pytest.raises(lspi_prep.LspiError, match="no training labels"):
        trained(g0())


def test_the_papers_recipe_has_none_of_the_defaults_additions(demo):
    (result,) = lspi_model.train(demo, "run", recipe="paper", epochs=1)["runs"]
    assert list(result["attention"]) == ["PAP", "PAPAP", "PSP"] and np.load("run/seed-0/embeddings.npy").shape == (
        1200,
        64,
    )
