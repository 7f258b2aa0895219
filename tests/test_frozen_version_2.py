"""The frozen artifacts and models of format version 2, with their tables and the predictions that they gave then."""

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support import ROOT

import lspi_model
import lspi_prep
from lspi_model.runs.saving import load_network
from lspi_model.tasks.links.ranker_head import NO_SINGLE_SCORE
from lspi_prep.artifact.store import Store
from lspi_prep.recommend.pairs import ServingScores

FROZEN = ROOT / "tests" / "fixtures" / "v2"
NODE_MODELS = {"classes": "classes", "han": "classes", "multilabel": "multilabel", "value": "value", "dated": "dated"}
LINK_MODELS = {"ranker": "links", "link_network": "links", "dated_links": "dated_links"}
"""The artifact of each model."""
NODE_ARTIFACTS, LINK_ARTIFACTS = sorted(set(NODE_MODELS.values())), sorted(set(LINK_MODELS.values()))
ITEMS = 12
CLOSE = {"rtol": 1e-4, "atol": 1e-4}
"""Room for float32 sums in another order, or without fused multiply-add."""


def files(model):
    return FROZEN / "models" / model, FROZEN / f"{(NODE_MODELS | LINK_MODELS)[model]}.h5"


def saved_predictions(model):
    return pd.read_csv(FROZEN / "models" / model / "predictions.csv", keep_default_na=False)


def assert_adds_up(explanation):
    total = explanation.base + sum(part.contribution for part in explanation.parts)
    assert explanation.parts and total == pytest.approx(explanation.output, abs=1e-3)


def read_everything(artifact):
    for own in (artifact, artifact.for_prediction()):
        assert own.graph.target == own.target
        for name, path in own.paths.items():
            assert own.adjacency(name).nnz == own.adjacency(name, values="transit").nnz == path.kept_edges > 0
    for name in artifact.summary_paths:
        assert len(artifact.summaries(name)) == artifact.node_counts[artifact.target]
    for name in artifact.stage_names:
        assert artifact.stage(name).source_degrees.any()
        assert all(block.scores.shape[1] == len(artifact.link_scores) for block in artifact.candidates(name))
    assert bool(artifact.fitted_scores()) == bool(artifact.stage_names)


@pytest.mark.parametrize("name", NODE_ARTIFACTS + LINK_ARTIFACTS)
def test_every_array_of_an_artifact_is_read(monkeypatch, name):
    read, array = set(), Store.array

    def noting(store, dataset, *arguments, **options):
        read.add(dataset)
        return array(store, dataset, *arguments, **options)

    monkeypatch.setattr(Store, "array", noting)
    with lspi_prep.open_artifact(FROZEN / f"{name}.h5") as artifact:
        read_everything(artifact)
    with h5py.File(FROZEN / f"{name}.h5") as file:
        names = []
        file.visit(names.append)
        datasets = {own for own in names if isinstance(file[own], h5py.Dataset) and file[own].size}
        assert file.attrs["version"] == 2
    # The offsets of a mix without columns say nothing.
    assert {own for own in datasets - read if not own.endswith("/mix/indptr")} == set()


def test_an_artifact_keeps_the_rows_and_times_of_its_tables():
    cases, visits = (pd.read_csv(FROZEN / "tables" / f"{name}.csv") for name in ("cases", "visits"))
    with lspi_prep.open_artifact(FROZEN / "dated.h5") as artifact:
        nodes, rows = artifact.graph.nodes["case"], artifact.graph.relation(("customer", "visits", "store")).rows
        assert artifact.summary_arrays("case-customer-store").stale is not None
    assert nodes.node_ids() == cases.id.tolist() and nodes.horizon == 28 * 86_400
    for seconds, dates in ((nodes.times, cases.date), (rows.time.cells, visits.date)):
        assert pd.to_datetime(seconds, unit="s").strftime("%Y-%m-%d").tolist() == dates.tolist()
    assert rows.columns[0].cells.tolist() == visits.amount.tolist()


@pytest.mark.parametrize("name", NODE_ARTIFACTS)
def test_a_later_build_computes_the_frozen_summaries(name):
    frozen = FROZEN / f"{name}.h5"
    lspi_prep.build(lspi_prep.load_graph(FROZEN / "tables" / f"{name}.toml", like=frozen), "later.h5", like=frozen)
    found, expected = lspi_prep.path_features("later.h5"), lspi_prep.path_features(frozen)
    assert found.names == expected.names
    np.testing.assert_allclose(found.matrix, expected.matrix, **CLOSE)


@pytest.mark.parametrize("name", LINK_ARTIFACTS)
def test_the_frozen_weights_give_the_frozen_link_scores(name):
    with lspi_prep.open_artifact(FROZEN / f"{name}.h5") as artifact:
        (block,) = artifact.candidates("serving")
        np.testing.assert_allclose(ServingScores(artifact).at(*block[:3]), block.scores, **CLOSE)


@pytest.mark.parametrize("model", ["classes", "dated"])
def test_both_the_network_and_the_trees_count_in_a_frozen_model(model):
    head = load_network(FROZEN / "models" / model).head
    assert head.trees.ensembles and 0.1 <= head.tree_share <= 0.9
    assert bool(head.later_trees.ensembles) == (model == "dated")


@pytest.mark.parametrize("model", ["ranker", "dated_links"])
def test_a_frozen_ranker_is_not_a_single_score(model):
    assert load_network(FROZEN / "models" / model).head.single_score == NO_SINGLE_SCORE


@pytest.mark.parametrize("model", NODE_MODELS)
def test_a_node_model_predicts_as_it_did(model):
    found = lspi_model.predict(*files(model)).to_pandas()
    pd.testing.assert_frame_equal(found, saved_predictions(model), check_dtype=False, **CLOSE)


@pytest.mark.parametrize("model", LINK_MODELS)
def test_a_link_model_suggests_as_it_did(model):
    expected, found = saved_predictions(model), lspi_model.predict(*files(model), top=ITEMS).to_pandas()
    # Near ties may swap on another processor, so the score of each rank and that of each pair are compared apart.
    for key in (["source", "rank"], ["source", "target"]):
        np.testing.assert_allclose(expected[key].merge(found, how="left", on=key).score, expected.score, **CLOSE)


@pytest.mark.parametrize("model", NODE_MODELS)
def test_a_node_model_explains_its_saved_predictions(model):
    expected = saved_predictions(model).iloc[[0, 41, -1]].set_index("id")
    explanations = lspi_model.explain(*files(model), nodes=expected.index.tolist())
    assert [explanation.id for explanation in explanations] == expected.index.tolist()
    for explanation in explanations:
        assert_adds_up(explanation)
        if model == "value":
            np.testing.assert_allclose(explanation.output, expected.prediction[explanation.id], **CLOSE)
        else:
            saved = expected.loc[explanation.id, f"p_{explanation.explained_class}"]
            np.testing.assert_allclose([explanation.probability, expit(explanation.output)], saved, **CLOSE)


@pytest.mark.parametrize("model", LINK_MODELS)
def test_a_link_model_explains_its_saved_suggestions(model):
    expected = saved_predictions(model).query("source == 'u3'")
    explanations = lspi_model.explain(*files(model), nodes=["u3"], top=len(expected))
    np.testing.assert_allclose([explanation.output for explanation in explanations], expected.score, **CLOSE)
    for explanation in explanations:
        assert_adds_up(explanation)
