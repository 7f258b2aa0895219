"""`lspi-study`."""

import csv
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, dense, run

import lspi_model
import lspi_prep
from lspi_model.studies import STUDIES, plans, workspace
from lspi_model.studies.conclusions import conclude
from lspi_model.studies.deletion import without_nodes
from lspi_prep.sources.benchmarks.demo import make_demo


def table(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


@pytest.fixture(autouse=True)
def _without_the_slow_evaluation(monkeypatch):
    monkeypatch.setattr("lspi_model.tasks.classes.embedding_scores.REPEATS", 1)


def test_every_study_runs_on_a_users_tables_and_text_stays_text():
    shutil.copytree(ROOT / "examples" / "library", "<b>x")
    said = run("study", "all", "--graph", "<b>x", "--runs", 2, "--epochs", 2, "--T", 5, "--out", "out").stdout
    assert [len(table(f"out/{study}.csv")) for study in STUDIES if study != "sweep"] == [4, 5, 4, 10]
    assert [row["path"] for row in table("out/lengths.csv")][:2] == [
        "paper-author-paper",
        "paper-author-paper-author-paper",
    ]
    sweep = table("out/sweep.csv")
    assert {word for row in sweep for word in row["degree"].split()} == {"min", "median", "mean", "max"}
    best = max(sweep, key=lambda row: (float(row["validation_macro_f1"]), -int(row["kept_edges"])))
    assert f"--T {best['T']}, with the best Validation" in said
    lspi_runs = [float(row["test_macro_f1"]) for row in table("out/compare-runs.csv") if row["model"] == "LSPI"]
    assert float(table("out/compare.csv")[0]["test_macro_f1"]) == pytest.approx(np.mean(lspi_runs))
    page = Path("out/all.html").read_text()
    assert "&lt;b&gt;x" in page and "<b>x" not in page
    assert set(re.findall(r'src="(.{10})', page)) == {"data:image"}
    assert page.index("Conclusion") < page.index("Compare. LSPI has a Test Macro-F1 of") < page.index("<table>")
    assert "paper-author-paper" in page.partition("<h2>Paths</h2>")[2] and "240 nodes" in page


def test_a_study_resumes_and_never_reuses_another_graphs_results(monkeypatch):
    graph, seeds, run_seeds = make_demo(120), [], workspace.run_seeds

    def counting(*args):
        for result in run_seeds(*args):
            if len(seeds) == 3 and interrupt:
                raise KeyboardInterrupt
            seeds.append(result.metrics["seed"])
            yield result

    monkeypatch.setattr(workspace, "run_seeds", counting)
    interrupt = True
    with pytest.raises(KeyboardInterrupt):
        lspi_model.run_study("lengths", graph, "out", runs=2, epochs=1)
    assert len(list(Path("out/builds").iterdir())) == 1
    interrupt = False
    for same in (graph, make_demo(120)):
        lspi_model.run_study("lengths", same, "out", runs=2, epochs=1)
    assert seeds == [0, 1] * 4 and not Path("out/builds").exists()
    relabelled = replace(graph, task=replace(graph.labels, values=graph.labels.values[::-1]))
    lspi_model.run_study("lengths", relabelled, "out", runs=1, epochs=1)
    assert len(seeds) == 12
    papers = graph.nodes["paper"]
    renamed = replace(graph, nodes=graph.nodes | {"paper": replace(papers, ids=papers.node_ids()[::-1])})
    lspi_model.run_study("lengths", renamed, "out", runs=1, epochs=1)
    assert len(seeds) == 16


def test_links_are_studied_and_a_trial_that_is_too_big_is_skipped(monkeypatch):
    monkeypatch.setattr(workspace, "MAX_EDGES", 2500)
    graph = lspi_prep.hold_out(make_demo(120), "written_by")
    settings = lspi_prep.BuildSettings(["PSP", "APA"], tau=0, top_t=5)
    (result,) = lspi_model.run_study("robustness", graph, "out", settings, runs=1, epochs=1)
    assert [row["runs"] for row in result.rows()][:6] == [1, 1, 1, 1, 1, 0] and "test_recall_at_20" in result.rows()[0]
    assert "skipped" in Path("out/robustness.html").read_text()


def test_deleting_nodes_keeps_the_rest_as_it_was():
    graph = make_demo(100)
    smaller = without_nodes(graph, 1 / 5)
    papers = [int(name[1:]) for name in smaller.nodes["paper"].ids]
    authors = list(map(int, smaller.nodes["author"].ids))
    assert (len(papers), len(authors)) == (80, 60)
    np.testing.assert_array_equal(
        dense(smaller.relations[0].matrix), dense(graph.relations[0].matrix)[np.ix_(papers, authors)]
    )
    np.testing.assert_array_equal(smaller.labels.values, graph.labels.values[papers])
    assert {papers[row] for row in smaller.labels.split.test} == set(graph.labels.split.test) & set(papers)


def customers(with_towns):
    """A graph whose value to predict is the sum of a column of another table."""
    rng = np.random.default_rng(0)
    owners, prices = rng.integers(150, size=600), rng.random((600, 1))
    relations = {("order", "by", "customer"): (np.arange(600), owners)}
    if with_towns:
        relations["customer", "in", "town"] = (np.arange(150), rng.integers(5, size=150))
    values = np.bincount(owners, prices[:, 0], 150)
    return lspi_prep.from_arrays(relations, target="customer", features={"order": prices}, values=values)


def test_a_sweep_over_values_recommends_the_least_error():
    settings = lspi_prep.BuildSettings(["customer-town-customer", "customer-order"], top_t=5)
    (result,) = lspi_model.run_study("sweep", customers(with_towns=True), "out", settings, runs=1, epochs=2)
    errors = [row["validation_mae"] for row in result.rows()]
    assert min(errors) < max(errors) and f"Validation MAE ({min(errors):.4f})" in result.notes[0]


def test_without_a_closed_path_only_the_possible_studies_run():
    graph = customers(with_towns=False)
    results = lspi_model.run_study("all", graph, "out", runs=1, epochs=2)
    assert [result.study for result in results] == ["compare", "robustness"]
    assert [row["model"] for row in results[0].rows()] == ["LSPI"]
    assert results[0].left_out == [
        "Left out: “HAN” and “HAN on LSPI's selection”, since no meta-path returns to customer.",
        "Left out: “Features only”, since customer nodes have no features.",
        "Left out: the studies ablation, sweep and lengths, since no meta-path returns to customer.",
    ]
    assert "Test MAE" in Path("out/all.html").read_text()
    with pytest.raises(lspi_prep.LspiError, match="no meta-path returns to customer"):
        lspi_model.run_study("sweep", graph, "out")


def planned(study, graph, **settings):
    settings = lspi_prep.BuildSettings(**settings)
    return plans.PLANS[study](workspace.Workspace(graph, Path("out"), settings, {"recipe": "default"}, range(1), "cpu"))


def test_variants_that_would_change_nothing_are_left_out():
    graph, paths = customers(with_towns=True), ["customer-town-customer"]
    plan = planned("ablation", graph, metapaths=paths, top_t=5)
    assert [trial.build for trial in plan.trials] == [{}, {"tau": np.inf}, {"criterion": "random"}]
    assert "“Selection by features only”, since customer nodes have no features" in plan.left_out[0]
    plan = planned("ablation", graph, metapaths=paths, top_t=500)
    assert [trial.labels["variant"] for trial in plan.trials] == ["LSPI"]
    assert "“Selection at random”, since no path is cut" in plan.left_out[0]
    plan = planned("sweep", graph, metapaths=paths, top_t=500)
    assert [trial.labels["T"] for trial in plan.trials] == [20, 100] and "4 settings of T" in plan.left_out[0]


def concluded(score, **values_by_model):
    outcomes = []
    for model, values in values_by_model.items():
        runs = [{"test": {score: value}} for value in values]
        outcomes.append(lspi_model.Outcome(lspi_model.Trial({"model": model}), 0, runs))
    return conclude(lspi_model.StudyResult("compare", "graph", outcomes), "neighbors")


def test_a_conclusion_claims_only_differences_beyond_the_seeds_spread():
    assert concluded("macro_f1", A=[0.5, 0.6, 0.7], B=[0.6, 0.7, 0.8], C=[0.2, 0.3, 0.4], D=[0.9] * 3, E=[]) == [
        "A has a Test Macro-F1 of 0.6000 ± 0.1000. It is beaten by “D” (0.9000). It does better than “C” (0.3000). "
        "Within the seeds' spread, it cannot be told from “B” (0.7000)."
    ]
    errors, caution = concluded("mae", A=[2.0], B=[3.0])
    assert (
        errors == "A has a Test MAE of 2.0000. On this seed, it is ahead of “B” (3.0000)."
        and "may be chance" in caution
    )


def test_the_papers_page_names_each_dataset(monkeypatch):
    graphs = {name: make_demo(120) for name in ("acm", "imdb")}
    graphs = {name: replace(graph, origin=replace(graph.origin, name=name)) for name, graph in graphs.items()}
    monkeypatch.setattr("lspi_model.studies.runner.load_dataset", lambda name, folder: graphs[name])
    monkeypatch.setattr("lspi_model.studies.runner.PAPER_STUDIES", dict.fromkeys(graphs, ("lengths",)))
    lspi_model.run_paper("out", datasets=list(graphs), runs=1, epochs=1)
    page = Path("out/paper.html").read_text()
    assert re.findall("<h2>(.*)</h2>", page)[1:] == [
        f"{name}: {title}" for name in graphs for title in ("Lengths", "What was read", "Paths")
    ]
    assert page.count("With one seed") == 1
