"""Recall and NDCG of ranked links."""

import numpy as np
import pytest
import scipy.sparse as sp

from lspi_model.tasks.links.metrics import Ranked, part_scores, ranking_scores

WANTED = sp.csr_array(np.array([[0, 1, 0, 1, 1], [1, 0, 0, 0, 0], [0, 0, 1, 0, 0], [0, 0, 0, 0, 0]], bool))
RANKED = Ranked(np.array([0, 0, 0, 1, 1, 1]), np.array([1, 2, 3, 1, 2, 3]), np.array([0, 1, 3, 4, 3, 0]))


@pytest.mark.parametrize(
    ("k", "recall", "ndcg"),
    [(1, [0, 0, 0], [0, 0, 0]), (2, [1 / 3, 0, 0], [0.38685, 0, 0]), (3, [2 / 3, 1, 0], [0.53072, 0.5, 0])],
)
def test_scores_of_each_source(k, recall, ndcg):
    scores = ranking_scores(*RANKED, WANTED, np.arange(3), k)
    assert list(scores) == [f"recall_at_{k}", f"ndcg_at_{k}"]
    np.testing.assert_allclose(list(scores.values()), [recall, ndcg], atol=1e-5)


def test_sources_without_any_ranked_link_score_nothing():
    scores = ranking_scores(*np.empty((3, 0), int), WANTED, np.array([2, 0]), 20)
    assert [values.tolist() for values in scores.values()] == [[0, 0], [0, 0]]


def test_nodes_without_history_are_counted_and_scored_apart():
    scores = part_scores(RANKED, WANTED, np.arange(3), np.array([2, 0, 1, 0]), np.array([1, 1, 1, 0, 0]), 2)
    assert list(scores.overall) == ["recall_at_2", "ndcg_at_2", "recall_at_20", "ndcg_at_20"]
    assert list(scores.overall.values()) == pytest.approx([1 / 9, 0.38685 / 3, 5 / 9, 1.03072 / 3], abs=1e-5)
    assert scores.cold_sources == {"count": 1, "recall_at_2": 0, "ndcg_at_2": 0, "recall_at_20": 1, "ndcg_at_20": 0.5}
    assert list(scores.cold_targets.values()) == pytest.approx([2, 0, 0, 0.5, 0.30657], abs=1e-5)


def test_an_empty_cold_group_has_only_its_count():
    scores = part_scores(RANKED, WANTED, np.arange(3), np.ones(4), np.ones(5), 20)
    assert scores.cold_sources == scores.cold_targets == {"count": 0}
