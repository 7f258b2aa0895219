"""The bounds by which the search rules candidates out, on lists that are longer than its batches."""

import os

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from support import python

from lspi_prep.kernels.costs import ADDING_UP, BOUNDED_SEARCH, SWEEP, estimate_costs
from lspi_prep.kernels.selection import select_block
from lspi_prep.kernels.signatures import with_signatures
from lspi_prep.paths.selection import make_scorer
from lspi_prep.paths.walks import pack

NODES, ROWS = 6000, 12


def features_of(kind, rng):
    width = rng.choice([32, 45, 200])
    noise = rng.normal(size=(NODES, width))
    if kind == "common direction":
        return noise + 1
    if kind == "nearly equal":
        return noise * 1e-4 + 1
    if kind == "opposed":
        return noise * 0.1 + np.where(np.arange(NODES) < ROWS, 1, -1)[:, None]
    if kind == "uneven columns":
        return noise * 10.0 ** rng.integers(-12, 3, width) * (rng.random((NODES, 1)) > 0.2)
    if kind == "narrow":
        return noise[:, :5]
    return noise


@settings(max_examples=60)
@given(
    seed=st.integers(0, 2**32),
    kind=st.sampled_from(["plain", "common direction", "nearly equal", "opposed", "uneven columns", "narrow"]),
    weighted=st.booleans(),
    by_transit=st.booleans(),
    top_t=st.sampled_from([1, 10, 100, 1500]),
)
def test_screening_keeps_the_best_of_long_overlapping_lists(seed, kind, weighted, by_transit, top_t):
    rng = np.random.default_rng(seed)
    edges = (rng.random((NODES, 40)) < 0.8 * np.arange(1, 41) ** -rng.uniform(0.2, 1.5)).astype(float)
    edges[:, 0] += edges.sum(axis=1) == 0
    if weighted:
        edges *= rng.lognormal(sigma=3, size=edges.shape)
    features = features_of(kind, rng).astype(np.float32)
    transit = (edges[:ROWS] / edges[:ROWS].sum(axis=1, keepdims=True)) @ (edges / edges.sum(axis=0)).T
    unit = features / np.maximum(np.linalg.norm(features.astype(float), axis=1, keepdims=True), 1e-300)
    factor = transit if by_transit else np.ones_like(transit)
    scores = np.where(transit > 0, factor * (unit[:ROWS] @ unit.T + 1e-8), -np.inf)

    hop = sp.csr_array(edges)
    walk, scorer = with_signatures(pack([hop, hop.T.tocsr()], hop), 0), make_scorer(features, by_transit)
    usual, results = estimate_costs(walk, scorer), []
    for method, costs in {
        SWEEP: usual._replace(swept_row=-1e30),
        BOUNDED_SEARCH: usual._replace(swept_row=1e30, add=1e6, pull=1e-6),
        ADDING_UP: usual._replace(swept_row=1e30, add=0.0),
        None: usual._replace(swept_row=1e30, add=0.1, pull=1.0),  # may start by bounds and then add up
    }.items():
        kept, methods = select_block(walk, scorer, costs, np.arange(ROWS), (transit > 0).sum(axis=1), top_t)
        assert method is None or method in methods or top_t == 1500
        results.append(kept)
    for other in results[1:]:
        for ours, theirs in zip(results[0], other, strict=True):
            np.testing.assert_array_equal(ours, theirs)
    for row in range(ROWS):
        chosen = kept.indices[kept.indptr[row] : kept.indptr[row + 1]]
        best = np.sort(scores[row])[::-1][: len(chosen)]
        np.testing.assert_allclose(scores[row, chosen], best, rtol=1e-5, atol=2e-6 * factor[row].max())


@pytest.mark.parametrize(("top_t", "entries"), [(5, 100), (25, 0)])
def test_only_lists_much_longer_than_t_get_signatures(top_t, entries):
    hop = sp.csr_array(np.ones((100, 1)))
    assert len(with_signatures(pack([hop, hop.T.tocsr()], hop), top_t).signatures) == entries


def test_a_processor_without_wide_vectors_selects_the_same():
    code = """
import numpy as np, scipy.sparse as sp
from lspi_prep.paths.selection import make_scorer, select_rows
from lspi_prep.paths.degrees import count_degrees
from lspi_prep.paths.walks import pack
from lspi_prep.workers import block_map
rng = np.random.default_rng(0)
hop = sp.csr_array((rng.random((3000, 200)) < 0.8 / np.arange(1, 201)).astype(float))
walk, scorer = pack([hop, hop.T.tocsr()], hop), make_scorer(rng.normal(1, 1, (3000, 40)).astype(np.float32))
with block_map(1) as run:
    np.save({!r}, select_rows(walk, scorer, count_degrees(walk, run).counts, 10, run).scores)
"""
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": "cache"}
    python(code.format("own.npy"))
    python(code.format("generic.npy"), env=os.environ | generic)
    np.testing.assert_allclose(np.load("generic.npy"), np.load("own.npy"), rtol=1e-5, atol=1e-9)
