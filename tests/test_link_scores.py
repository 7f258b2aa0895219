"""A link task's scores and candidates equal dense oracles, and no stage sees what it is to find."""

from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pytest
import scipy.sparse as sp
from support import ROOT, built

import lspi_prep
from lspi_prep.recommend import factors, items, planning, stages
from lspi_prep.recommend.pairs import ServingScores
from lspi_prep.recommend.scoring import FittedScores
from lspi_prep.recommend.stages import Inputs, stages_of
from lspi_prep.workers import block_map

BUYS, BOUGHT = ("user", "buys", "item"), ("item", "bought", "user")
FRIEND, TAGGED = ("user", "friend", "user"), ("item", "tagged", "tag")


def shop(users=60, targets=25, weighted=False, mirrored=False, seed=0):
    """User 0 and item 0 have no purchases, but features and side relations."""
    rng = np.random.default_rng(seed)
    buys = (rng.random((users, targets)) < 8 / targets) * 1.0
    if weighted:
        buys *= rng.lognormal(size=buys.shape)
    buys[0] = buys[:, 0] = 0
    friends = np.triu(rng.random((users, users)) < 0.1, 1)
    relations = {BUYS: buys, FRIEND: (friends + friends.T) * 1.0, TAGGED: np.eye(5)[np.arange(targets) % 5]}
    if mirrored:
        relations[BOUGHT] = buys.T
    features = {"user": rng.normal(size=(users, 2)), "item": rng.normal(size=(targets, 40))}
    return lspi_prep.hold_out(lspi_prep.from_arrays(relations, target="user", features=features), "buys")


def network(symmetric, count=50):
    edges = np.random.default_rng(1).random((count, count)) < 0.12
    np.fill_diagonal(edges, False)
    edges = edges | edges.T if symmetric else edges
    return lspi_prep.hold_out(lspi_prep.from_arrays({FRIEND: edges * 1.0}, target="user"), "friend")


def all_scores(graph, plan):
    """Each score's dense (sources, targets) matrix, by its name."""
    inputs = Inputs(graph)
    rows, columns = inputs.edges.shape
    with block_map(1) as run:
        pairs = np.arange(rows), np.arange(rows + 1) * columns, np.tile(np.arange(columns), rows)
        values = FittedScores(inputs, plan, run).at(*pairs)
    return {score.score.name: values[:, n].reshape(rows, columns) for n, score in enumerate(plan.scores)}


def transit(*hops):
    return np.linalg.multi_dot([hop / np.maximum(hop.sum(axis=1, keepdims=True), 1e-300) for hop in hops])


def off_diagonal(matrix):
    return matrix - np.diag(np.diag(matrix))


@pytest.mark.parametrize("weighted", [False, True])
def test_scores_equal_dense_oracles(weighted):
    graph = shop(weighted=weighted)
    found = all_scores(graph, planning.plan_scores(graph))
    weights, friends, tags = (graph.relation(key).matrix.toarray().astype(float) for key in (BUYS, FRIEND, TAGGED))
    edges = (weights > 0) * 1.0
    degrees = edges.sum(axis=0)
    items_scaled, users_scaled = edges / np.sqrt(degrees + 10), edges / np.sqrt(edges.sum(axis=1)[:, None] + 10)
    cosines = off_diagonal(users_scaled @ users_scaled.T)
    expected = {
        "rp3beta": transit(edges, np.eye(25)) @ off_diagonal(transit(edges.T, edges)) / np.maximum(degrees, 1) ** 0.4,
        "item cosine": edges @ off_diagonal(items_scaled.T @ items_scaled),
        "user cosine": cosines @ edges,
        "transit user-user-item": transit(friends, weights),
        "transit user-item-tag-item": transit(weights, tags, tags.T),
        "transit user-item-user-item": transit(weights, weights.T, weights),
        "popularity": np.tile(degrees / degrees.max(), (60, 1)),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, rtol=1e-4, atol=1e-5, err_msg=name)
    assert ("weighted ridge" in found) == weighted


def test_an_svd_of_full_rank_gives_the_edges_back():
    graph = shop()
    edges = graph.relation(BUYS).matrix.astype(np.float32)
    found = factors.svd_factors(edges, graph.nodes["item"].id_hashes, 32)
    np.testing.assert_allclose(found.sources @ found.targets.T, edges.toarray(), atol=1e-5)


def test_als_solves_each_users_weighted_ridge_regression(monkeypatch):
    monkeypatch.setattr(factors, "_GRADIENT_STEPS", 12)
    graph = shop()
    edges = graph.relation(BUYS).matrix.astype(np.float32)
    found = factors.als_factors(edges, graph.nodes["item"].id_hashes, 6)
    assert (found.sources @ found.targets.T)[edges.nonzero()].mean() > 0.5
    for row, vector in zip(edges.toarray(), found.sources, strict=True):
        weighted = found.targets.T * np.where(row > 0, 30, 1)
        solution = np.linalg.solve(weighted @ found.targets + 100 * np.eye(6), weighted @ row)
        np.testing.assert_allclose(vector, solution, atol=1e-3)


@pytest.mark.parametrize("neighbors", [4, 200])
def test_the_ridge_regresses_each_item_on_its_nearest(neighbors, monkeypatch):
    monkeypatch.setattr(items, "_LEAST_GRAM_ENTRIES", 1)
    graph = shop()
    plan = msgspec.structs.replace(planning.plan_scores(graph), neighbors=neighbors)
    with block_map(2) as run:
        weights = items.ItemWeights(Inputs(graph), plan, run).ridge(1000).toarray()
    edges = graph.relation(BUYS).matrix.toarray().astype(float)
    gram = edges.T @ edges
    for item, column in enumerate(weights.T):
        near, cosines = np.flatnonzero(column), off_diagonal(gram)[item] / np.sqrt(np.diag(gram) + 10)
        np.testing.assert_allclose(np.sort(cosines[near]), np.sort(cosines[cosines > 0])[-neighbors:], rtol=1e-5)
        solution = np.linalg.solve(gram[np.ix_(near, near)] + plan.penalty * np.eye(len(near)), gram[near, item])
        np.testing.assert_allclose(column[near], solution, atol=1e-3)


def test_one_type_has_common_neighbours_and_resource_allocation():
    graph = network(symmetric=True)
    found, edges = all_scores(graph, planning.plan_scores(graph)), graph.relation(FRIEND).matrix.toarray() * 1.0
    np.testing.assert_allclose(found["walks user-user-user"], edges @ edges)
    np.testing.assert_allclose(found["transit user-user-user"], transit(edges, edges), rtol=1e-5)


@pytest.mark.parametrize("graph", [shop(mirrored=True), shop(weighted=True), network(True), network(False)])
def test_no_stage_sees_what_it_is_to_find_or_a_later_part(graph):
    links, whole = graph.links, graph.task.whole_graph(graph)
    for name, inputs, _, stage in stages_of(graph, whole, planning.plan_scores(graph)):
        hidden = stage.wanted.toarray()
        assert hidden.any() == (name != "serving")
        if name == "serving":
            continue
        hidden[tuple(links.test)] = True
        hidden[tuple(links.val)] |= name != "test"
        if links.relation == FRIEND:
            hidden |= hidden.T
        expected = whole.relation(links.relation).matrix.toarray() * ~hidden
        np.testing.assert_array_equal(inputs.predicted.matrix.toarray(), expected)
        if any(relation.key == BOUGHT for relation in graph.relations):
            np.testing.assert_array_equal(inputs.graph.relation(BOUGHT).matrix.toarray(), expected.T)


def test_other_test_edges_change_only_the_serving_scores():
    graph = shop(mirrored=True)
    links, matrix = graph.links, graph.task.whole_graph(graph).relation(BUYS).matrix.toarray()
    matrix[tuple(links.test[:, ::2])] = 0
    changed = {BUYS: sp.csr_array(matrix), BOUGHT: sp.csr_array(matrix.T)}
    relations = tuple(replace(r, matrix=changed.get(r.key, r.matrix)) for r in graph.relations)
    other = replace(graph, relations=relations, task=links.without_split(BUYS))
    other = lspi_prep.hold_out(other, "buys", links.val, links.test[:, 1::2])
    first, second = built(graph, "first.h5"), built(other, "second.h5")
    for name in first.stage_names:
        (block,) = second.candidates(name)
        (same_rows,) = first.candidates(name, block.sources)
        assert all(map(np.array_equal, block, same_rows, strict=True)) == (name != "serving")


@pytest.mark.parametrize("graph", [shop(targets=300), network(True, 200), network(False, 200)])
def test_candidates_hold_each_scores_best_and_no_input_edge(graph):
    artifact = built(graph)
    (block,) = artifact.candidates("serving")
    whole = graph.task.whole_graph(graph)
    barred = Inputs(whole).excluded.toarray() > 0
    listed = sp.csr_array((np.ones(len(block.targets), bool), block.targets, block.indptr), barred.shape).toarray()
    assert not (listed & barred).any()
    assert listed.sum(axis=1).min() >= 100
    for score, values in zip(artifact.link_plan.scores, all_scores(whole, artifact.link_plan).values(), strict=True):
        if score.nominated:
            last_nominated = np.sort(np.where(barred, 0, values), axis=1)[:, [-score.nominated]]
            assert listed[~barred & (values > np.maximum(last_nominated, 0) + 1e-6)].all()
    np.testing.assert_allclose(ServingScores(artifact).at(*block[:3]), block.scores, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("large", [False, True])
def test_nodes_without_edges_are_reached_through_features_and_side_relations(large, monkeypatch):
    if large:
        for name in ("SMALL_EDGES", "LEAST_STEPS", "STEPS_PER_EDGE"):
            monkeypatch.setattr(planning, name, 1)
        monkeypatch.setattr(stages, "SAMPLED_SOURCES", 10)
    artifact = built(shop(targets=300))
    assert bool(artifact.paths) != large
    assert (len(next(artifact.candidates("test")).sources) == 10) == large
    names = [score.name for score in artifact.link_scores]
    (newcomer,), (block,) = artifact.candidates("serving", np.array([0])), artifact.candidates("serving")
    for name in ("transit user-user-item", "transit user-(user features)-user-item"):
        assert newcomer.scores[:, names.index(name)].any()
    for name in ("transit user-item-tag-item", "transit user-item-(item features)-item"):
        assert block.scores[block.targets == 0, names.index(name)].any()


def test_a_later_build_has_the_same_scores():
    earlier = built(shop(), "earlier.h5")
    assert planning.plan_scores(shop(users=90)) != earlier.link_plan
    assert built(shop(users=90), "later.h5", like="earlier.h5").link_plan == earlier.link_plan


def test_a_small_link_artifact_is_a_small_file():
    lspi_prep.build(lspi_prep.load_graph(ROOT / "tests" / "fixtures" / "v1" / "tables" / "links.toml"), "small.h5")
    assert Path("small.h5").stat().st_size < 500_000
