"""A model refuses an artifact that has lost the graph it learned from."""

from dataclasses import replace

import numpy as np
import pytest
from support import ROOT, WRITES, run

import lspi_model
import lspi_prep
from lspi_prep import LspiError

PAPERS = np.arange(300)
FROZEN = ROOT / "tests" / "fixtures" / "v1"


def write(out, rows=PAPERS, *, named=True, scale=1.0, featureless=False, rewired=False, predict=None):
    """Build the `rows` of 600 papers, whose class follows their two authors and, weakly, their features."""
    rng = np.random.default_rng(0)
    classes = np.arange(600) % 2
    features = (rng.normal(size=(600, 3)) + 0.3 * classes[:, None]) * scale
    authors = rng.integers(20, size=(600, 2)) * 2 + classes[:, None]
    if rewired:
        authors = rng.permutation(authors)
    ids = {"author": [f"a{number}" for number in range(40)]}
    if named:
        ids["paper"] = [f"p{row}" for row in rows]
    graph = lspi_prep.from_arrays(
        {WRITES: (np.arange(len(rows)).repeat(2), authors[rows].ravel())},
        target="paper",
        features={"paper": None if featureless else features[rows]},
        labels=classes[rows],
        ids=ids,
    )
    if predict:
        graph = lspi_prep.hold_out(graph, predict)
    lspi_prep.build(graph, out, metapaths=["paper-author-paper"], tau=0, top_t=50)
    return out


def train(artifact, **settings):
    lspi_model.train(artifact, "run", epochs=5, device="cpu", **settings)


@pytest.mark.parametrize(
    ("graph", "settings"),
    [
        ({}, {}),
        ({}, {"recipe": "paper"}),
        ({}, {"model": "han"}),
        ({"featureless": True}, {}),
        ({"predict": "by"}, {}),
    ],
    ids=str,
)
def test_only_new_rows_are_refused_but_a_changed_graph_is_not(graph, settings):
    train(write("old.h5", **graph), **settings)
    with pytest.raises(LspiError, match=r"new.h5 does not fit.*100% of the paper nodes.*--extend.*--new-graph"):
        lspi_model.predict("run", write("new.h5", np.arange(300, 600), **graph))
    if "predict" not in graph:  # a link model knows its nodes by their ids alone
        assert "p300" in run("predict", "run", "new.h5", "--new-graph", "--node", "p300").stdout
    for rows in (np.arange(600), PAPERS[::-1], np.arange(70, 400)):
        assert lspi_model.predict("run", write("later.h5", rows, **graph), nodes="p100").columns()


def test_old_nodes_without_their_edges_are_refused():
    train(write("old.h5"))
    with pytest.raises(LspiError, match=r"of the paper-\[by\]-author edges that the model learned from"):
        lspi_model.predict("run", write("new.h5", rewired=True))


def test_a_model_of_own_features_needs_no_graph():
    train(write("old.h5"), model="mlp")
    assert len(lspi_model.predict("run", write("new.h5", np.arange(300, 600))).ids) == 300


@pytest.mark.parametrize("change", [{"scale": 1.001}, {"rows": PAPERS[::-1]}, {"rows": PAPERS[1:]}])
def test_row_numbers_that_mean_other_nodes_are_refused(change):
    train(write("old.h5", named=False))
    assert len(lspi_model.predict("run", write("grown.h5", np.arange(400), named=False)).ids) == 400
    with pytest.raises(LspiError, match=r"known by their row numbers.*--new-graph"):
        lspi_model.predict("run", write("new.h5", named=False, **change))


def test_no_label_votes_in_a_new_graph():
    train(write("old.h5", named=False))
    with_votes = lspi_model.predict("run", "old.h5").probabilities
    flagged = lspi_model.predict("run", "old.h5", new_graph=True).probabilities
    renamed = lspi_model.predict("run", write("renamed.h5"), new_graph=True).probabilities
    np.testing.assert_allclose(flagged, renamed, atol=1e-6)
    assert np.abs(flagged - with_votes).max() > 0.01


def test_what_was_learned_of_row_numbers_does_not_carry_to_a_new_graph():
    train(write("old.h5", named=False, predict="by"))
    with pytest.raises(LspiError, match="learned each paper by its row number"):
        lspi_model.predict("run", write("new.h5", np.arange(300, 600), named=False, predict="by"), new_graph=True)


@pytest.mark.parametrize("model", ["classes", "featureless", "links"])
def test_a_model_of_version_1_is_checked_by_the_ids_that_it_holds(model):
    with lspi_prep.open_artifact(FROZEN / f"{model}.h5") as artifact:
        graph = artifact.graph
        renamed = {
            name: replace(nodes, ids=[f"x{row}" for row in range(nodes.count)]) for name, nodes in graph.nodes.items()
        }
        lspi_prep.build(replace(graph, nodes=renamed), "new.h5", artifact.settings)
    with pytest.raises(LspiError, match=r"lacks about 100% of the .* nodes.*--extend"):
        lspi_model.predict(FROZEN / "models" / model, "new.h5")
