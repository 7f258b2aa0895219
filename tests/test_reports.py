"""A run's report, parsed as a browser would."""

import base64
import json
import re
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from support import ROOT, run

import lspi_model
import lspi_prep
from lspi_model.reports.classes import calibration
from lspi_model.reports.figures import plot
from lspi_model.reports.wording import shortened
from lspi_prep.sources.benchmarks.demo import make_demo

NAMES = ["<b>x", "</script>", "$\\frac{", "_x", "\"q' & 論文"]
TAGS = {
    *("html", "head", "meta", "title", "style", "body", "h1", "h2", "h3", "p", "nav", "a", "section", "article"),
    *("div", "span", "b", "i", "table", "thead", "tbody", "tr", "th", "td", "figure", "figcaption", "img"),
}


class Page(HTMLParser):
    """The text and the table rows of each section, by its heading. It checks that nothing is fetched or run."""

    def __init__(self, path):
        super().__init__()
        self.text, self.rows, self.cases, self._section, self._tag = {"": ""}, {}, [], "", ""
        source = Path(path).read_text("utf-8")
        assert "<b>x" not in source and "</script>" not in source and "url(" not in source
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        assert tag in TAGS
        self._tag = tag
        for name, value in attributes:
            assert not name.startswith("on") and (name != "href" or value.startswith("#"))
            if name == "src":
                assert svg_texts(value.removeprefix("data:image/svg+xml;base64,"))
        if tag == "tr":
            self.rows.setdefault(self._section, []).append([])

    def handle_endtag(self, tag):
        self._tag = ""

    def handle_data(self, data):
        data = data.replace("\N{NO-BREAK SPACE}", " ")
        if self._tag == "h2":
            self._section = data
        elif self._tag == "h3":
            self.cases.append(data)
        elif self._tag in ("td", "th"):
            self.rows[self._section][-1].append(data)
        self.text[self._section] = self.text.get(self._section, "") + data


def svg_texts(encoded):
    return [element.text for element in ElementTree.fromstring(base64.b64decode(encoded)).findall(".//{*}text")]


@pytest.fixture(autouse=True)
def _without_the_slow_evaluation(monkeypatch):
    monkeypatch.setattr("lspi_model.tasks.classes.embedding_scores.REPEATS", 1)


def papers(target, make, parts=("train", "train", "val", "test")):
    """Build `g.h5`, in which each paper's `target` is `make(its venue's number)`, or for a fifth another venue's."""
    rng = np.random.default_rng(0)
    venues = rng.integers(20, size=400)
    told = np.where(rng.random(400) < 0.2, rng.integers(20, size=400), venues)
    table = pd.DataFrame(
        {
            "id": [f"{NAMES[row % 5]}{row}" for row in range(400)],
            "venue": [f"{NAMES[venue % 5]}v{venue}" for venue in venues],
            "<b>x": venues + rng.normal(0, 5, 400),
            "y": [make(venue) for venue in told],
            "part": np.resize(parts, 400),
        }
    )
    table.to_csv("papers.csv", index=False)
    Path("graph.toml").write_text(
        'target = "<b>x論"\n'
        f'[nodes."<b>x論"]\nfile = "papers.csv"\nid = "id"\nfeatures = ["<b>x"]\n{target}\nsplit = "part"\n'
        '[[edges]]\nfile = "papers.csv"\nsource = { type = "<b>x論", column = "id" }\n'
        'target = { type = "_venue", column = "venue" }\n'
    )
    run("prep", "build", "--graph", "graph.toml", "--out", "g.h5")
    return table.set_index("id")


def test_a_report_agrees_with_the_runs_own_predictions():
    table = papers('label = "y"', lambda venue: NAMES[venue % 5])
    run("train", "g.h5", "--runs", 2, "--epochs", 20, "--report", "--out", "run")
    page, metrics = Page("run/report.html"), json.loads(Path("run/metrics.json").read_text())
    assert list(page.text)[1:] == [
        *("Conclusion", "Scores", "Importance", "Calibration", "Confusion", "Worst errors", "What was read", "Paths")
    ]
    score = f"{metrics['mean']['test']['macro_f1']:.4f} ± {metrics['std']['test']['macro_f1']:.4f}"
    assert f"test Macro-F1 is {score}. That is better than the best baseline" in page.text["Conclusion"]
    assert page.rows["Scores"][1][:2] == ["test", score] and "baseline: own features" in page.text["Scores"]
    assert {row[0] for row in page.rows["Importance"][1:]} == set(metrics["mean"]["importance"])
    assert "<b>x: numeric" in page.text["What was read"] and "100 test nodes" in page.text["What was read"]

    test = table.query("part == 'test'").join(pd.DataFrame(lspi_model.predict("run", "g.h5").columns()).set_index("id"))
    heading, *rows = page.rows["Confusion"]
    assert sorted(heading[1:]) == sorted(NAMES)
    for true, *counts in rows:
        assert counts == [str(((test.y == true) & (test.prediction == taken)).sum()) for taken in heading[1:]]
    wrong = test[test.y != test.prediction]
    worst = sorted(wrong.index, key=lambda node: wrong.loc[node, f"p_{wrong.y[node]}"])[:5]
    assert [case.partition(": predicted")[0] for case in page.cases] == worst
    assert "_venue" in page.text["Worst errors"]


def test_a_final_run_shows_the_errors_of_the_training_that_had_not_seen_them():
    table = papers('value = "y"', float)
    lspi_model.train("g.h5", "first", epochs=20)
    lspi_model.train("g.h5", "run", epochs=20, final=True, report=True)
    page = Page("run/report.html")
    errors = (table.y - np.load("first/seed-0/predictions.npy")).abs()[table.part == "val"]
    assert f"Half of its validation predictions are within {errors.median():.3g} " in page.text["Conclusion"]
    assert "learned from every label" in page.text["Conclusion"] and "Residuals" in page.text
    assert [case.partition(": predicted")[0] for case in page.cases] == list(errors.nlargest(5).index)


def test_many_classes_are_listed_by_their_commonest_confusions():
    papers('label = "y"', lambda venue: f"{NAMES[venue % 5]}{venue}", parts=("train", "train", "val"))
    page = Page(lspi_model.train("g.h5", model="lspi", epochs=5).report("pages/many.html"))
    counts = [int(row[2]) for row in page.rows["Confusion"][1:]]
    right = int(re.search(r"classifies (\d+) of 133 validation", page.text["Conclusion"])[1])
    assert sum(counts) == 133 - right and counts == sorted(counts, reverse=True)
    assert page.rows["Confusion"][0][:2] == ["True class", "Taken for"]
    assert "There is no test part" in page.text["Conclusion"] and "With one seed" in page.text["Conclusion"]


def test_several_labels_are_counted_by_class():
    table = papers('label = "y"\nseparator = "|"', lambda venue: f"{NAMES[venue % 2]}|{NAMES[2 + venue % 3]}")
    lspi_model.train("g.h5", "run", model="lspi", epochs=20, report=True)
    page, labels = Page("run/report.html"), table.y[table.part == "test"].str.split("|").explode()
    assert {name: int(found) + int(missed) for name, found, missed, _ in page.rows["Confusion"][1:]} == dict(
        labels.value_counts()
    )
    assert len(page.cases) == 5


def test_a_dated_graph_of_two_classes_shows_its_periods():
    run("prep", "build", "--graph", ROOT / "examples" / "churn", "--out", "g.h5")
    metrics = lspi_model.train("g.h5", "run", model="trees", report=True)
    page = Page("run/report.html")
    assert f"test ROC-AUC is {metrics['mean']['test']['roc_auc']:.4f}" in page.text["Conclusion"]
    assert f"test {metrics['periods']['test']['first']}" in page.text["What was read"]
    assert "recent: " in page.text["Paths"] and len(page.cases) == 5


def test_links_show_baselines_and_explained_suggestions():
    lspi_prep.build(lspi_prep.hold_out(make_demo(200), "written_by"), "g.h5")
    metrics = lspi_model.train("g.h5", "run", model="ranker", epochs=2, runs=2, report=True)
    page = Page("run/report.html")
    assert f"test Recall@20 is {metrics['mean']['test']['recall_at_20']:.4f}" in page.text["Conclusion"]
    assert metrics["mean"]["cold_sources"]["count"] and "Without history" in page.text["Scores"]
    assert "baseline: popularity" in page.text["Scores"] and len(page.cases) == 4
    for case in page.cases:
        source = case.partition(" to ")[0]
        assert case.startswith(f"{source} to {lspi_model.predict('run', 'g.h5', nodes=[source], top=1).target[0]}:")


def test_a_report_refuses_other_data_and_other_files():
    for name, count in (("g.h5", 120), ("other.h5", 130)):
        lspi_prep.build(make_demo(count), name)
    graph = make_demo(120)
    train, _, test = graph.labels.split
    swapped = replace(graph.labels, split=graph.labels.split._replace(train=test, test=train))
    lspi_prep.build(replace(graph, task=swapped), "swapped.h5")
    lspi_model.train("g.h5", "run", model="mlp", epochs=1)
    for arguments, message in (
        (("run", "other.h5"), "trained on other data"),
        (("run", "swapped.h5"), "another split"),
        (("run/seed-0", "g.h5"), "has no metrics.json"),
        (("run", "g.h5", "g.h5"), "must end in .html"),
    ):
        with pytest.raises(lspi_prep.LspiError, match=message):
            lspi_model.write_report(*arguments)
    with pytest.raises(lspi_prep.LspiError, match="Give out"):
        lspi_model.train("g.h5", report=True)
    assert "Conclusion" in Page(lspi_model.write_report("run", "g.h5")).text


@pytest.mark.parametrize("library", ["matplotlib", "jinja2"])
def test_a_missing_extra_stops_before_training(library, monkeypatch):
    lspi_prep.build(make_demo(120), "g.h5")
    for name in [name for name in sys.modules if name.startswith("lspi_model.reports")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(lspi_prep.LspiError, match=rf"needs {library}.*\[plot\]"):
        lspi_model.train("g.h5", "run", report=True)
    assert not Path("run").exists()


def test_calibration_has_a_bin_for_each_tenth_that_occurs():
    bins = calibration(np.array([0.0, 0.08, 0.55, 0.9, 1.0]), np.array([False, True, False, True, True]))
    np.testing.assert_allclose(bins, [[2, 1, 2], [0.04, 0.55, 0.95], [0.5, 0, 1]])


def test_text_in_a_plot_stays_text():
    def draw(axes):
        for name in [*NAMES, "$a$", "a\x01b"]:
            axes.text(0, 0, shortened(name, 20))

    assert {*NAMES, "$a$", "a b"} <= set(svg_texts(plot("title", draw).svg))
