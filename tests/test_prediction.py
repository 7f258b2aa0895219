"""Predicting from saved runs, also on grown graphs."""

import csv
import random
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import ROOT, run

import lspi_model
from lspi_prep import LspiError
from lspi_prep.files import spreadsheet_text

FROZEN = ROOT / "tests" / "fixtures" / "v1"


def replace_in(path, old, new):
    assert old in Path(path).read_text()
    Path(path).write_text(Path(path).read_text().replace(old, new))


def library(*flags, featureless=False, build_flags=()):
    shutil.copytree(ROOT / "examples" / "library", ".", dirs_exist_ok=True)
    if featureless:
        replace_in("graph.toml", 'features = ["year"]\ntext = ["title"]\n', "")
    run("prep", "build", "--graph", "graph.toml", "--out", "old.h5", *build_flags)
    run("train", "old.h5", "--out", "run", "--epochs", 20, "--device", "cpu", *flags)
    return np.load("run/seed-0/probabilities.npy")


@pytest.mark.parametrize("featureless", [False, True])
@pytest.mark.parametrize("flags", [[], ["--recipe", "paper"], ["--model", "han"], ["--model", "mlp"]], ids=str)
def test_a_grown_graph_leaves_untouched_nodes_their_predictions(flags, featureless):
    before = library(*flags, featureless=featureless)
    np.testing.assert_allclose(lspi_model.predict("run", "old.h5").probabilities, before, atol=1e-5)
    replace_in("papers.csv", "area\n", "area\nnew,Aardvark image pixel camera,1900,press-9,vision\n")
    replace_in("authorship.csv", "paper_id\n", "paper_id\nnovice,new\n")
    run("prep", "build", "--graph", "graph.toml", "--like", "old.h5", "--out", "new.h5")
    after = lspi_model.predict("run", "new.h5")
    assert after.ids[:2] == ["new", "p1"] and np.isfinite(after.probabilities).all()
    np.testing.assert_allclose(after.probabilities[1:], before, atol=1e-5)


def test_a_new_node_is_classified_by_its_neighbours_after_a_plain_rebuild():
    library()
    papers = pd.read_csv("papers.csv").merge(pd.read_csv("authorship.csv"), left_on="id", right_on="paper_id")
    authors = papers[papers.area == "vision"].author_id.value_counts().index[:3]
    replace_in("papers.csv", "area\n", "area\nnew,,,,\n")
    replace_in("authorship.csv", "paper_id\n", "paper_id\n" + "".join(f"{author},new\n" for author in authors))
    run("prep", "build", "--graph", "graph.toml", "--out", "new.h5")
    (row,) = csv.DictReader(run("predict", "run", "new.h5", "--node", "new").stdout.splitlines())
    assert list(row) == ["id", "prediction", "p_databases", "p_networks", "p_vision"] and row["prediction"] == "vision"


@pytest.mark.parametrize(
    ("file", "old", "new", "flags", "message"),
    [
        ("graph.toml", 'text = ["title"]', "", [], r"columns were year \(numeric\), title \(text\), but now are year"),
        ("graph.toml", "features =", "categorical =", [], "'year' was read as numeric, but now as categorical"),
        ("papers.csv", "vision", "graphics", [], "has the classes graphics"),
        ("graph.toml", '"writes"', '"reviews"', ["--tau", "inf"], "lacks the meta-path paper-author-paper"),
        ("graph.toml", "", "", ["--tau", 0, "--T", 2], "kept every neighbour in training, but here it is cut to 2"),
    ],
)
def test_a_changed_meaning_is_refused(file, old, new, flags, message):
    library(build_flags=["--tau", "inf"])
    replace_in(file, old, new)
    run("prep", "build", "--graph", "graph.toml", "--out", "new.h5", *flags)
    with pytest.raises(LspiError, match=f"new.h5 does not fit the model.*{message}"):
        lspi_model.predict("run", "new.h5")


def test_seeds_are_averaged():
    first = library("--runs", 2)
    run("predict", "run", "old.h5", "--out", "both.parquet")
    table = pd.read_parquet("both.parquet")
    np.testing.assert_allclose(table.iloc[:, 2:], (first + np.load("run/seed-1/probabilities.npy")) / 2, atol=1e-5)


def test_users_text_stays_text():
    library()
    ids = {"p1": "=1+1", "p2": "<b>x", "p3": "[red]x", "p4": "\x1b[2J", "p5": "-5"}
    for old, new in ids.items():
        replace_in("papers.csv", f"\n{old},", f"\n{new},")
        replace_in("authorship.csv", f",{old}\n", f",{new}\n")
    run("prep", "build", "--graph", "graph.toml", "--out", "new.h5", "--like", "old.h5")
    written = [row[0] for row in csv.reader(run("predict", "run", "new.h5").stdout.splitlines())]
    assert written[1:6] == ["'=1+1", "<b>x", "[red]x", "\x1b[2J", "-5"]
    assert "[red]x" in run("prep", "neighbors", "new.h5", "[red]x").stdout
    assert "\\x1b[2J" in run("prep", "neighbors", "new.h5", "\x1b[2J").stdout
    assert "\\<b\\>x" in run("prep", "neighbors", "new.h5", "<b>x", "--format", "markdown").stdout
    assert [spreadsheet_text(text) for text in ("'=1", "@a", "-a", "it's")] == ["''=1", "'@a", "'-a", "it's"]


def test_a_damaged_model_is_the_same_or_an_error():
    good, rng = (FROZEN / "run" / "seed-0" / "model.safetensors").read_bytes(), random.Random(0)
    expected = lspi_model.predict(FROZEN / "run", FROZEN / "demo.h5").probabilities
    places = [*range(0, 1200, 3), *rng.sample(range(len(good)), 300)]
    flipped = [good[:at] + bytes([good[at] ^ rng.randrange(1, 256)]) + good[at + 1 :] for at in places]
    for content in [b"", good[: len(good) // 2], b"\x80\x04cos\nsystem\n.", *flipped]:
        Path("model.safetensors").write_bytes(content)
        try:
            np.testing.assert_array_equal(lspi_model.predict(".", FROZEN / "demo.h5").probabilities, expected)
        except LspiError as error:
            assert "model.safetensors" in str(error)
