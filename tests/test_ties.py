"""The order of a table's rows changes no neighbour, path or prediction."""

import numpy as np
import pandas as pd
import pytest
from support import run

import lspi_prep

PATHS = ["PAP", "PSP", "PAPAP", "paper-[cites]-paper", "paper-[~cites]-paper"]


def library(shuffle=None, count=300, **features):
    rng = np.random.default_rng(0)
    area = rng.integers(0, 3, count)
    ids = np.array([f"p{i}" for i in range(count)])
    papers = pd.DataFrame({"id": ids, "area": area, "subject": (area + (rng.random(count) < 0.3)) % 3})
    papers["word"] = rng.integers(0, 30, count)
    papers[[f"x{i}" for i in range(20)]] = rng.integers(-1, 2, (4, 20))[rng.integers(0, 4, count)]
    writes = pd.DataFrame({"paper": np.tile(ids, 2), "author": np.tile(area, 2) + 2 * rng.integers(0, 20, 2 * count)})
    writes["share"] = rng.integers(1, 4, len(writes))
    cites = pd.DataFrame({"a": rng.choice(ids, 8 * count), "b": rng.choice(ids, 8 * count)})
    if shuffle is not None:
        papers, writes, cites = (frame.sample(frac=1, random_state=shuffle) for frame in (papers, writes, cites))

    def end(node_type, column):
        return {"type": node_type, "column": column}

    return lspi_prep.from_frames(
        target="paper",
        nodes={"paper": {"frame": papers, "id": "id", "label": "area", **features}},
        edges=[
            {"frame": writes, "source": end("paper", "paper"), "target": end("author", "author"), "weight": "share"},
            {"source": {"type": "paper"}, "target": end("subject", "subject")},
            {"frame": cites, "name": "cites", "source": end("paper", "a"), "target": end("paper", "b")},
        ],
    )


def neighbours(graph, **settings):
    lspi_prep.build(graph, "g.h5", metapaths=PATHS, tau=0, top_t=4, **settings)
    found = {}
    with lspi_prep.open_artifact("g.h5") as artifact:
        ids = np.array(artifact.node_ids("paper"))
        for name in PATHS:
            matrix = artifact.ranked(name)
            for row, node in enumerate(ids):
                kept = slice(*matrix.indptr[row : row + 2])
                found[name, node] = ids[matrix.indices[kept]].tolist(), matrix.data[kept].tolist()
    return found


@pytest.mark.parametrize(
    "features", [{}, {"features": ["x0", "x1"]}, {"features": [f"x{i}" for i in range(20)]}, {"categorical": ["word"]}]
)
def test_shuffled_tables_keep_the_same_neighbours(features):
    assert neighbours(library(1, **features)) == neighbours(library(**features))


def test_the_random_criterion_follows_ids():
    assert neighbours(library(1), criterion="random") == neighbours(library(), criterion="random")


def test_ties_go_to_the_shorter_and_then_the_earlier_id():
    rows = {"paper": ["p10", "q1", "p9", "p100", "p2"], "subject": ["s"] * 5}
    ends = {"source": {"type": "paper", "column": "paper"}, "target": {"type": "subject", "column": "subject"}}
    lspi_prep.build(lspi_prep.from_frames(target="paper", edges=[{"frame": rows, **ends}]), "g.h5", tau=0, top_t=4)
    with lspi_prep.open_artifact("g.h5") as artifact:
        assert artifact.ranked("paper-subject-paper").indices.tolist() == [4, 2, 1, 0] * 5


def test_shuffled_tables_give_the_same_evidence_for_paths():
    first, second = (lspi_prep.find_metapaths(library(shuffle, count=2500), 2) for shuffle in (None, 1))
    assert [path.summary() for path in first] == [path.summary() for path in second]


def test_shuffled_tables_flip_no_prediction():
    predictions = []
    for name, shuffle in (("a", None), ("b", 1)):
        lspi_prep.build(library(shuffle), f"{name}.h5", metapaths=["PAP", "PSP"], tau=0, top_t=5)
    run("train", "a.h5", "--out", "model", "--epochs", "10")
    for name in "ab":
        run("predict", "model", f"{name}.h5", "--out", f"{name}.csv")
        predictions.append(pd.read_csv(f"{name}.csv", index_col=0).sort_index())
    pd.testing.assert_frame_equal(*predictions, atol=1e-4)
