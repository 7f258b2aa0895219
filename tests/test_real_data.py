"""The published figures and outside oracles, on the real datasets."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from support import ROOT, assert_exact, built, oracle, run

import lspi_model
import lspi_prep

# Degree sum, min, median, max, and R by both measures.
FIGURES = {
    "acm": {
        "PAP": (57_853, 1, 8, 122, 0, 0),
        "PAPAP": (375_369, 1, 47, 754, 548.83, 137.03),
        "PSP": (4_338_213, 1, 811, 1841, 7398.68, 809.28),
        "PSPSP": (4_338_213, 1, 811, 1841, 7398.68, 809.28),
    },
    "imdb": {
        "MDM": (17_446, 1, 3, 22, 0, 0),
        "MDMDM": (17_446, 1, 3, 22, 0, 0),
        "MAM": (85_358, 1, 14, 105, 389.27, 116.56),
        "MAMAM": (1_198_708, 1, 196, 1365, 6770.96, 676.42),
    },
    "yelp": {
        "BUB": (528_332, 13, 143, 1053, 0, 0),
        "BLBLB": (1_487_306, 1, 755, 757, 181.51, 77.25),
        "BSBSB": (2_477_722, 16, 996, 1119, 368.97, 133.46),
        "BUBUB": (4_929_528, 74, 2034, 2575, 833.04, 227.98),
    },
}
PAPERS_LARGE_PATHS = {"acm": ["PAPAP", "PSPSP"], "imdb": ["MAMAM"], "yelp": ["BUBUB", "BSBSB"]}


def example(name, data):
    shutil.copy(ROOT / "examples" / f"{name}.toml", ".")
    for path in data.iterdir():
        Path(path.name).symlink_to(path)
    run("prep", "build", "--graph", f"{name}.toml")
    return f"artifacts/{name}.h5"


@pytest.mark.parametrize("name", FIGURES)
def test_degree_statistics(data_dir, name):
    graph = lspi_prep.load_dataset(name, data_dir)
    for plain, normalized in zip(
        *(lspi_prep.measure(graph, metapaths=list(FIGURES[name]), degree=d) for d in ("neighbors", "normalized")),
        strict=True,
    ):
        row = plain.summary()
        differences = (round(path.relative_difference, 2) for path in (plain, normalized))
        assert (row["degree_sum"], row["min_degree"], row["median_degree"], row["max_degree"], *differences) == FIGURES[
            name
        ][plain.name]


def test_the_main_job_prints_few_lines_and_no_warning(data_dir):
    build = run("prep", "build", "--dataset", "acm", "--data-dir", data_dir, "--tau", 30, "--T", 500)
    train = run("train", "artifacts/acm.h5")
    assert len(build.output.splitlines()) <= 25 and len(train.output.splitlines()) <= 40
    assert "Warning" not in build.output + train.output and build.stdout in (ROOT / "README.md").read_text()


def test_transit_probabilities_equal_the_authors(data_dir):
    theirs = sp.csr_array(sp.load_npz(data_dir / "acm-reference" / "pro-papap.npz")).sorted_indices()
    with built(lspi_prep.load_dataset("acm", data_dir), metapaths=["PAPAP"], tau=np.inf) as artifact:
        ours = artifact.adjacency("PAPAP", values="transit")
    np.testing.assert_array_equal(ours.indices, theirs.indices)
    np.testing.assert_allclose(ours.data, theirs.data, rtol=2e-7)


@pytest.mark.parametrize(("name", "floor"), [("acm", 0.933), ("imdb", 0.608), ("yelp", 0.935)])
def test_selection_is_exact_and_the_papers_recipe_reaches_its_figures(data_dir, name, floor):
    graph = lspi_prep.load_dataset(name, data_dir)
    with built(graph, degree="normalized") as artifact:
        assert [path.name for path in artifact.paths.values() if path.large] == PAPERS_LARGE_PATHS[name]
        for path in artifact.paths.values():
            assert_exact(artifact.ranked(path.name), oracle(graph, path.name), path.top_t or 10**6)
    assert lspi_model.train("built.h5", recipe="paper", runs=5)["mean"]["svm"]["0.8"]["macro_f1"] >= floor


@pytest.mark.parametrize(
    ("name", "nodes", "floor"), [("ACM", 10_942, 0.92), ("IMDB", 21_420, 0.65), ("Freebase", 43_854, 0.6)]
)
def test_hgb_builds_and_trains_with_no_option(data_dir, name, nodes, floor):
    shutil.unpack_archive(data_dir / "hgb" / f"{name}.zip", "." if name == "Freebase" else name)
    run("prep", "build", "--graph", name)
    assert sum(lspi_prep.open_artifact(f"artifacts/{name}.h5").node_counts.values()) == nodes
    assert lspi_model.train(f"artifacts/{name}.h5")["mean"]["test"]["macro_f1"] > floor


def test_the_raw_movie_table_beats_its_features(data_dir):
    artifact = example("movies", data_dir / "imdb-table")
    assert len(set(lspi_prep.open_artifact(artifact).node_ids("movie"))) == 4919
    lspi, mlp = (lspi_model.train(artifact, model=model)["mean"]["test"] for model in ("lspi", "mlp"))
    assert lspi["macro_f1"] > mlp["macro_f1"] + 0.05 and lspi["micro_f1"] > mlp["micro_f1"] + 0.05


def test_lastfm_links(data_dir):
    artifact = example("lastfm", data_dir / "lastfm")
    assert lspi_prep.open_artifact(artifact).graph.links.test.shape == (2, 18_567)
    mean = lspi_model.train(artifact, model="lspi", epochs=12)["mean"]
    assert mean["test"]["roc_auc"] >= 0.957 and mean["test"]["recall_at_20"] > 1.5 * mean["popularity"]["recall_at_20"]


def test_the_papers_study_runs(data_dir, monkeypatch):
    monkeypatch.setattr("lspi_model.tasks.classes.embedding_scores.score_embeddings", lambda *_: {})
    monkeypatch.setattr("lspi_model.studies.tsne.MAX_NODES", 50)
    said = run("study", "paper", "--dataset", "imdb", "--data-dir", data_dir, "--runs", 1, "--epochs", 1).stdout
    assert all(f"imdb: {study}" in said for study in ("compare", "ablation", "sweep", "lengths"))
    assert Path("studies/paper/paper.html").exists() and "MAMAM" in Path("studies/paper/imdb/lengths.csv").read_text()
