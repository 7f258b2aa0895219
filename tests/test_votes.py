"""Label votes, and the export of features, which must give no label away."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
from support import g0, oracle, python, run

import lspi_prep
from lspi_prep import Labels, LspiError, Split, label_votes
from lspi_prep.paths.syntax import parse_metapath

PAP = "paper-author-paper"


def test_votes_by_hand():
    graph = g0(([0, 1, 2, 3], [0, 0, 0, 1]))
    votes = label_votes(graph, parse_metapath(graph, PAP), np.array([0, 1, 3]), np.array([[6.0], [12.0], [0.0]]))
    np.testing.assert_allclose(votes[2], [(6 + 12 + 6) / 3, 2])  # two walks, and one more to the prior of 6
    assert votes[3, 1] == 0
    with pytest.raises(LspiError, match="returns to paper"):
        label_votes(graph, parse_metapath(graph, "paper-author"), np.array([0]), np.ones((1, 1)))


@given(st.integers(0, 1000))
def test_votes_follow_the_walk_and_never_the_own_label(seed):
    rng = np.random.default_rng(seed)
    graph = g0((np.r_[np.arange(30), rng.integers(0, 30, 20)], rng.integers(0, 6, 50)))
    path, rows, labels = parse_metapath(graph, PAP), rng.permutation(30)[:20], rng.random((20, 10))
    votes = label_votes(graph, path, rows, labels)
    np.testing.assert_array_equal(votes, label_votes(graph, path, rows, sp.csr_array(labels)))

    others = np.setdiff1d(np.arange(30), rows)
    transit, walks = oracle(graph, PAP)[1][others][:, rows], votes[others, -1:]
    means = transit @ labels / np.maximum(transit.sum(axis=1, keepdims=True), 1e-300)
    np.testing.assert_allclose(votes[others, :-1], (walks * means + labels.mean(axis=0)) / (walks + 1), rtol=1e-5)

    labels[0] += 1000
    np.testing.assert_array_equal(label_votes(graph, path, rows, labels)[rows[0]], votes[rows[0]])


def test_without_mutual_votes_no_two_nodes_see_each_other():
    graph = g0((np.arange(40), np.zeros(40, int)))
    path = parse_metapath(graph, PAP)
    sees = label_votes(graph, path, np.arange(30), np.eye(30), mutual=False)[:, :-1] > 0
    assert sees[:30].any(axis=1).all() and not (sees[:30] & sees[:30].T).any()
    assert sees[30:].all()


def hubs_with_random_labels(count, hubs, seed=0):
    rng = np.random.default_rng(seed)
    graph = g0((np.arange(count), (hubs * rng.random(count) ** 2).astype(int)))
    split = Split(*np.split(np.arange(count), [count * 6 // 10, count * 8 // 10]))
    return replace(graph, task=Labels(("no", "yes"), rng.integers(0, 2, count), split))


def exported(graph, **options):
    lspi_prep.build(graph, "hubs.h5", metapaths=["paper-author", PAP], top_t=5)
    return lspi_prep.path_features("hubs.h5", **options)


def test_the_export_reads_no_held_out_label_and_no_own_one():
    graph = hubs_with_random_labels(200, 5)
    before, values = exported(graph), graph.task.values.copy()
    values[120:] = 1 - values[120:]
    after = exported(replace(graph, task=replace(graph.task, values=values)))
    np.testing.assert_array_equal(after.matrix, before.matrix)
    values[7] = 1 - values[7]
    after = exported(replace(graph, task=replace(graph.task, values=values)))
    np.testing.assert_array_equal(after.matrix[7], before.matrix[7])
    assert (after.matrix != before.matrix).any()


@pytest.mark.parametrize("hubs", [5, 60])
def test_trees_on_the_export_of_random_labels_score_at_chance(hubs):
    graph = hubs_with_random_labels(5000, hubs)
    features, labels = exported(graph).matrix, graph.task.values
    trees = HistGradientBoostingClassifier(max_iter=30, learning_rate=0.3)
    within = cross_val_predict(trees, features[:3000], labels[:3000], cv=3, method="predict_proba")
    held_out = trees.fit(features[:3000], labels[:3000]).predict_proba(features[3000:])
    assert roc_auc_score(labels[:3000], within[:, 1]) == pytest.approx(0.5, abs=0.04)
    assert roc_auc_score(labels[3000:], held_out[:, 1]) == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize(("out", "reader"), [("f.csv", pd.read_csv), ("f.parquet", pd.read_parquet)])
def test_the_features_command(out, reader):
    features = exported(hubs_with_random_labels(200, 5), mix_columns=1)
    assert features.mix.shape == (200, 4)
    assert "4 rarer" in run("prep", "features", "hubs.h5", "--out", out, "--mix-columns", 1).output
    table = reader(out)
    votes = [f"{PAP}: {name}" for name in ("count", "vote(no)", "vote(yes)", "voters")]
    assert list(table) == ["id", "paper-author: share(author=0)", *votes]
    np.testing.assert_allclose(table.iloc[:, 1:], features.matrix, rtol=1e-6)
    assert "not an artifact" in run("prep", "features", "hubs.h5", "--out", "hubs.h5", fails=True).output


def test_the_export_loads_no_numba():
    exported(hubs_with_random_labels(200, 5))
    assert python("import sys, lspi_prep; lspi_prep.path_features('hubs.h5'); print('numba' in sys.modules)") == "False"
