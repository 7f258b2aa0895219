"""What keeps training fast: shared projections, and bounds that follow from sizes."""

import numpy as np
import pytest
from support import WRITES

import lspi_model
import lspi_prep
from lspi_model.inputs.features import choose_id_features
from lspi_model.models import trees
from lspi_model.runs.seeds import settings_for
from lspi_prep.paths.syntax import parse_metapath


def test_shared_projections_train_the_same_network(monkeypatch):
    rng = np.random.default_rng(0)
    words = (rng.random((300, 400)) < 0.05).astype(np.float32)
    edges = {WRITES: (np.arange(300), rng.integers(30, size=300))}
    graph = lspi_prep.from_arrays(edges, target="paper", features={"paper": words}, labels=words[:, :20].argmax(1) % 3)
    lspi_prep.build(graph, "words.h5")
    found = []
    for least_share in (0, np.inf):
        monkeypatch.setattr("lspi_model.models.lspi.LEAST_SHARE", least_share)
        trained = lspi_model.train("words.h5", model="lspi", input_dropout=0, epochs=10, batch_size=100, blend=False)
        found.append(trained.predict().probabilities)
    np.testing.assert_allclose(*found, atol=2e-3)


def test_only_the_commonest_neighbours_become_features():
    authors, papers = [0, 0, 1, 1, 1, 1, 2, 2, 2, 3], [0, 1, 0, 1, 2, 3, 1, 2, 3, 3]
    graph = lspi_prep.from_arrays({WRITES: (papers, authors)}, target="paper")
    steps = parse_metapath(graph, "paper-author-paper").steps[:1]
    chosen = [choose_id_features(graph, "paper", steps, 2, most)[0].ids for most in (None, 2)]
    assert chosen == [("0", "1", "2"), ("1", "2")]


@pytest.mark.parametrize(("nodes", "patience"), [(1000, 15), (500, 10), (10, 5)])
def test_patience_falls_with_many_training_nodes(monkeypatch, nodes, patience):
    monkeypatch.setattr("lspi_model.tasks.nodes.task.FULL_PATIENCE_NODES", nodes)
    graph = lspi_prep.load_dataset("demo")
    assert settings_for(graph).patience == pytest.approx(patience, abs=1)
    assert settings_for(graph, patience=20).patience == 20 and settings_for(graph, "paper").patience == 30


def test_fewer_rounds_of_trees_take_larger_steps():
    assert trees.SMALL_TABLE.within(10**6) == (0.03, 3000) and trees.LARGE_TABLE.within(10**6) == (0.1, 500)
    assert [trees.LARGE_TABLE.within(rounds) for rounds in (400, 125, 1)] == [(0.1, 400), (0.2, 125), (0.3, 50)]


def test_the_nodes_to_score_count_towards_the_trees_budget():
    table = np.random.default_rng(0).random((400, 2), np.float32)
    options = [[trees.TreeProblem({"objective": "l2"}, table.sum(1))]]
    train, no_validation = trees.Part(np.arange(400), table), trees.Part(np.arange(0), table[:0])
    rounds = []
    for nodes in (400, 10**9):
        model = trees.Trees(1)
        model.fit(options, train, no_validation, lambda _: 0, np.inf, nodes, seed=0)
        rounds.append(model.ensembles[0][0].rounds)
    assert rounds == [200, 50]
