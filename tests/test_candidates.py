"""The best targets and the pair scores of a product of sparse matrices, against dense products."""

from itertools import pairwise

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from lspi_prep.graph.ordering import IdOrder
from lspi_prep.paths import candidates
from lspi_prep.paths.candidates import best_targets, pair_scores
from lspi_prep.paths.products import Method, method_costs, pack_hops
from lspi_prep.workers import block_map

METHODS = [None, *Method]
SIZES = st.lists(st.sampled_from([1, 2, 7, 33, 70, 400]), min_size=2, max_size=5)
DENSITIES = st.sampled_from([0.0, 0.02, 0.2, 0.9])
SEEDS = st.integers(0, 2**32 - 1)
quick = settings(max_examples=60, deadline=None, derandomize=True)


def serial(function, shared, blocks):
    return (function(shared, block) for block in blocks)


def random_hops(rng, sizes, density, weights):
    return [rng.choice(weights, shape) * (rng.random(shape) < density) for shape in pairwise(sizes)]


def dense_product(hops, normalise):
    product = np.eye(len(hops[0]))
    for hop in hops:
        product = product @ (hop / np.maximum(hop.sum(axis=1, keepdims=True), 1e-9) if normalise else hop)
    return product


def rows_of(kept, values):
    return np.split(values, kept.indptr[1:-1])


@pytest.mark.parametrize("method", METHODS)
@quick
@given(SIZES, DENSITIES, st.sampled_from([1, 3, 40, 1000]), st.sampled_from([(1,), (1, 2, 3), (-2, -1, 1, 2)]), SEEDS)
def test_whole_weights_give_the_dense_ranking_with_ties_in_id_order(method, sizes, density, top, weights, seed):
    rng = np.random.default_rng(seed)
    hops = random_hops(rng, sizes, density, weights)
    excluded = rng.random((sizes[0], sizes[-1])) < rng.choice([0, 0.3])
    factors = rng.choice([0, 0.5, 1, 2], sizes[-1]) if seed % 2 else None
    by_id = rng.permutation(sizes[-1]).astype(np.int32)
    order = IdOrder(by_id, np.argsort(by_id).astype(np.int32))
    rows = rng.integers(sizes[0], size=rng.integers(1, 80))

    options = {"normalise": False, "factors": factors, "id_order": order, "method": method}
    kept = best_targets([sp.csr_array(hop) for hop in hops], sp.csr_array(excluded), top, serial, rows, **options)

    product = dense_product(hops, False)
    scores = np.where(excluded, 0, product * (1 if factors is None else factors)).astype(np.float32)
    for position, row in enumerate(rows):
        best = np.lexsort((order.places, -scores[row]))[: min(top, (scores[row] > 0).sum())]
        span = slice(*kept.indptr[position : position + 2])
        assert kept.indices[span].tolist() == best.tolist()
        assert kept.scores[span].tolist() == scores[row, best].tolist()
        assert kept.transit[span].tolist() == product[row, best].astype(np.float32).tolist()


@pytest.mark.parametrize("method", METHODS)
@quick
@given(SIZES, DENSITIES, st.sampled_from([1, 10, 100]), SEEDS)
def test_transit_probabilities_are_the_best_and_equal_the_pair_scores(method, sizes, density, top, seed):
    rng = np.random.default_rng(seed)
    hops = random_hops(rng, sizes, density, (0.25, 1, 7))
    sparse, factors = [sp.csr_array(hop) for hop in hops], rng.random(sizes[-1])
    kept = best_targets(sparse, None, top, serial, factors=factors, method=method)

    scores = dense_product(hops, True) * factors
    for row, found in enumerate(rows_of(kept, kept.indices)):
        best = np.sort(scores[row][scores[row] > 0])[::-1][:top]
        np.testing.assert_allclose(scores[row, found], best, rtol=1e-6)
        assert len(set(found)) == len(found)
    again = pair_scores(sparse, np.arange(sizes[0]), kept.indptr, kept.indices, serial, factors=factors)
    np.testing.assert_allclose(again, kept.scores, rtol=2e-7)


@pytest.mark.parametrize("method", METHODS)
@quick
@given(SIZES, DENSITIES, st.booleans(), SEEDS)
def test_pair_scores_are_entries_of_the_dense_product(method, sizes, density, normalise, seed):
    rng = np.random.default_rng(seed)
    hops = random_hops(rng, sizes, density, (1, 2.5) if normalise else (-1.5, 1, 2))
    sources = rng.integers(sizes[0], size=rng.integers(0, 80))
    counts = rng.integers(0, 6, len(sources))
    targets = rng.integers(sizes[-1], size=counts.sum())
    indptr = np.concatenate([[0], np.cumsum(counts)])

    sparse = [sp.csr_array(hop) for hop in hops]
    scores = pair_scores(sparse, sources, indptr, targets, serial, normalise=normalise, method=method)

    assert scores.dtype == np.float32
    np.testing.assert_allclose(scores, dense_product(hops, normalise)[sources.repeat(counts), targets], rtol=1e-6)


def test_a_small_example_by_hand():
    likes = sp.csr_array([[1, 0, 0], [1, 1, 0], [1, 1, 1], [0, 0, 0]])
    kept = best_targets([likes, likes.T.tocsr(), likes], likes, 2, serial)
    assert [row.tolist() for row in rows_of(kept, kept.indices)] == [[1, 2], [2], [], []]
    np.testing.assert_allclose(kept.scores, [5 / 18, 1 / 9, 5 / 36], rtol=1e-6)


@pytest.mark.parametrize("method", list(Method))
def test_blocks_and_threads_do_not_change_the_result(method, monkeypatch):
    likes = sp.csr_array(np.random.default_rng(0).random((300, 90)) < 0.05)
    hops = [likes, likes.T.tocsr(), likes]
    whole = best_targets(hops, likes, 10, serial, method=Method.ROWS)
    monkeypatch.setattr(candidates, "BLOCK_KEPT", 1)
    with block_map(2) as run:
        cut = best_targets(hops, likes, 10, run, method=method)
        scores = pair_scores(hops, np.arange(300), whole.indptr, whole.indices, run, method=method)
    for ours, theirs in zip(cut, whole, strict=True):
        np.testing.assert_array_equal(ours, theirs)
    np.testing.assert_array_equal(scores, whole.scores)


def test_a_sparse_product_is_never_offered_every_target():
    ring = sp.csr_array(sp.eye_array(50_000, k=1) + sp.eye_array(50_000, k=-7))
    costs = method_costs(pack_hops([ring] * 3, True), 50_000, 1)
    assert costs[Method.TARGET_PANELS] > 10 * costs[Method.ROWS]


def test_shapes_and_targets_that_do_not_fit_are_refused():
    hop = sp.csr_array(np.ones((2, 3)))
    with pytest.raises(ValueError, match="cannot follow"):
        best_targets([hop, hop], None, 1, serial)
    with pytest.raises(ValueError, match="excluded pairs have shape"):
        best_targets([hop], hop.T, 1, serial)
    with pytest.raises(ValueError, match="2 factors for 3 targets"):
        best_targets([hop], None, 1, serial, factors=np.ones(2))
    with pytest.raises(ValueError, match="from 0 to 2"):
        pair_scores([hop], np.array([0]), np.array([0, 1]), np.array([3]), serial)
    with pytest.raises(ValueError, match="offsets"):
        pair_scores([hop], np.array([0]), np.array([0, 2]), np.array([1]), serial)
