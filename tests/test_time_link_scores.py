"""The link scores that need times equal dense oracles."""

import numpy as np
import pandas as pd
import pytest

import lspi_prep
from lspi_prep.recommend import history
from lspi_prep.recommend.fitting import fit_scores
from lspi_prep.recommend.history import History
from lspi_prep.recommend.plans import LinkPlan, ScorePlan
from lspi_prep.recommend.stages import Inputs
from lspi_prep.recommend.weights import SHRINKAGE
from lspi_prep.workers import block_map

USERS, ITEMS = 12, 9


def purchases(seed, ties):
    """The last user and the last item have none."""
    rng = np.random.default_rng(seed)
    days = rng.integers(20, size=150) if ties else rng.permutation(150)
    return pd.DataFrame(
        {"user": rng.integers(USERS - 1, size=150), "item": rng.integers(ITEMS - 1, size=150), "day": days}
    )


@pytest.fixture
def history_of():
    def make(buys):
        nodes = {
            name: {"frame": {"id": list(range(count))}, "id": "id"}
            for name, count in (("user", USERS), ("item", ITEMS))
        }
        ends = {"source": {"type": "user", "column": "user"}, "target": {"type": "item", "column": "item"}}
        graph = lspi_prep.from_frames(
            predict="buys", nodes=nodes, edges=[{"name": "buys", "frame": buys, "time": "day", **ends}]
        )
        return History(Inputs(graph.task.whole_graph(graph)))

    return make


def dense(buys, weights, combine):
    matrix = np.zeros((USERS, ITEMS))
    combine.at(matrix, (buys.user, buys.item), np.asarray(weights))
    return matrix


@pytest.mark.parametrize("seed", range(3))
def test_weights_fade_by_steps_and_by_age(history_of, seed):
    buys = purchases(seed, ties=True)
    own, ages = history_of(buys), buys.day.max() - buys.day
    places = buys.groupby("user").day.rank(ascending=False)
    fading = np.exp(-(places - places.groupby(buys.user).transform("min")) / 4)
    gaps = buys.groupby("user").day.transform("max") - buys.day
    for found, truth in (
        (own.latest(4), dense(buys, fading, np.maximum)),
        (own.near_latest(3), dense(buys, 3 / (3 + gaps), np.maximum)),
        (own.repeats(None, None), dense(buys, np.ones(150), np.add)),
        (own.repeats(4, None), dense(buys, fading, np.add)),
        (own.repeats(None, 3), dense(buys, 3 / (3 + ages), np.add)),
    ):
        np.testing.assert_allclose(found.toarray(), truth, rtol=1e-5)
    popularity = dense(buys, np.exp(-ages / 5), np.add).sum(0)
    np.testing.assert_allclose(own.popularity(5), popularity / popularity.max(), rtol=1e-5)
    np.testing.assert_allclose(own.newness(5), [*(5 / (5 + ages.groupby(buys.item).max())), 0], rtol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_successors_count_what_a_source_took_soon_after(history_of, seed):
    buys = purchases(seed, ties=False)
    truth = np.zeros((ITEMS, ITEMS))
    for _, items in buys.sort_values("day").groupby("user").item:
        for place, item in enumerate(items):
            for between, later in enumerate(items.tolist()[place + 1 :][: history.WINDOW]):
                if later != item:
                    truth[item, later] += np.exp(-between / history.WINDOW_MEMORY)
    scales = (np.bincount(buys.item, minlength=ITEMS) + SHRINKAGE) ** -0.5
    truth *= np.outer(scales, scales)
    own = history_of(buys)
    plan = LinkPlan(tuple(ScorePlan(kind, "path", top=ITEMS) for kind in ("successors", "predecessors")), 1, 1, 1, 1)
    with block_map(1) as run:
        fitted = fit_scores(plan, own._inputs, own, run)
    np.testing.assert_allclose(fitted[0].toarray(), truth, rtol=1e-5)
    np.testing.assert_allclose(fitted[1].toarray(), truth.T, rtol=1e-5)


def test_contemporaries_are_the_shares_of_targets_up_to_a_sources_latest_era(history_of):
    buys = purchases(0, ties=True)
    eras = (buys.day.rank(method="min").astype(int) - 1) * history.ERAS // len(buys)
    own = history_of(buys)
    first, second = own.latest_eras(), own.era_shares(lambda matrix, top: matrix)
    for user, era in enumerate([*eras.groupby(buys.user).max(), history.ERAS - 1]):
        weights = np.where(eras <= era, np.exp((eras - era) / history.ERA_MEMORY), 0)
        truth = np.bincount(buys.item, weights, ITEMS) / weights.sum()
        np.testing.assert_allclose((first @ second).toarray()[user], truth, rtol=1e-4, atol=1e-8)
