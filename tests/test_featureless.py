"""The routes that only paths without features take, and shortcuts, against the dense oracle."""

import h5py
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ABOUT, assert_exact, built, g0, oracle

import lspi_prep
from lspi_prep.kernels import unions
from lspi_prep.kernels.twins import find_twins
from lspi_prep.paths import shortcuts
from lspi_prep.paths.degrees import count_degrees
from lspi_prep.paths.selection import make_scorer, select_rows
from lspi_prep.paths.syntax import parse_metapath
from lspi_prep.paths.walks import pack, walk_of
from lspi_prep.workers import block_map


def hubs_at_both_ends(seed, papers, subjects, edges):
    rng = np.random.default_rng(seed)

    def draw(count):
        popularity = rng.permutation(np.arange(1, count + 1) ** -rng.choice([0.0, 0.7, 1.5]))
        return rng.choice(count, edges, p=popularity / popularity.sum())

    counts = {"paper": papers, "subject": subjects}
    return lspi_prep.from_arrays({ABOUT: (draw(papers), draw(subjects))}, target="paper", counts=counts)


def assert_selects_exactly(graph, name, top_t):
    walk, truth = walk_of(graph, parse_metapath(graph, name)), oracle(graph, name)
    with block_map(1) as run:
        degrees = count_degrees(walk, run).counts
        kept = select_rows(walk, make_scorer(None), degrees, top_t, run)
    np.testing.assert_array_equal(degrees, truth[0].sum(axis=1))
    np.testing.assert_array_equal(kept.scores, kept.transit)
    assert_exact(sp.csr_array((kept.scores, kept.indices, kept.indptr), truth[0].shape), truth, top_t)


@settings(max_examples=200)
@given(
    seed=st.integers(0, 2**32),
    papers=st.sampled_from([3, 60, 700]),
    subjects=st.sampled_from([1, 4, 30, 300]),
    edges=st.sampled_from([10, 500, 5000]),
    name=st.sampled_from(["PSP", "SPS"]),
    top_t=st.sampled_from([1, 3, 20, 1000]),
)
def test_merged_lists_give_the_oracles_answer(seed, papers, subjects, edges, name, top_t):
    assert_selects_exactly(hubs_at_both_ends(seed, papers, subjects, edges), name, top_t)


@given(seed=st.integers(0, 2**32), papers=st.sampled_from([3, 60, 1100]), edges=st.sampled_from([10, 500, 5000]))
def test_unions_give_the_oracles_degrees(seed, papers, edges):
    graph = hubs_at_both_ends(seed, papers, 50, edges)
    walk, rows = walk_of(graph, parse_metapath(graph, "PSP")), np.random.default_rng(seed).permutation(papers)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(unions, "_unions_are_cheaper", lambda *_: True)
        degrees = unions.count_unions(walk, rows)
    np.testing.assert_array_equal(degrees, oracle(graph, "PSP")[0].sum(axis=1)[rows])


@given(seed=st.integers(0, 2**32), weighted=st.booleans())
def test_twins_are_the_first_rows_with_the_same_edges(seed, weighted):
    rng = np.random.default_rng(seed)
    hop = (rng.random((200, 5)) < 0.4) * (rng.choice([1, 1e-30, 1e-40], (200, 5)) if weighted else 1.0)
    hop[:, 0] = 1
    rows = rng.permutation(200)[:150]
    twins = find_twins(pack([sp.csr_array(hop)], sp.csr_array(hop.T)), rows.astype(np.uint32))
    np.testing.assert_array_equal(twins, (hop[rows, None] == hop[rows]).all(axis=2).argmax(axis=1))


@given(
    seed=st.integers(0, 2**32),
    edges=st.sampled_from([600, 1200]),
    name=st.sampled_from(["SPSPS", "PSPSP", "SPSPSPS"]),
    top_t=st.sampled_from([2, 1000]),
    most_entries=st.sampled_from([0, 10**6]),
)
def test_shortcuts_change_no_neighbour(seed, edges, name, top_t, most_entries):
    graph = hubs_at_both_ends(seed, 400, 20, edges)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shortcuts, "_MOST_ENTRIES", most_entries)
        patch.setattr(shortcuts, "_LEAST_NODES", 0)
        patch.setattr(shortcuts, "_LEAST_SHRINKING", 1)
        assert walk_of(graph, parse_metapath(graph, name)).sizes.tolist().count(400) < name.count("P")
        assert_selects_exactly(graph, name, top_t)


def test_two_hops_between_few_nodes_become_one():
    graph = hubs_at_both_ends(0, 900, 4, 1500)
    assert walk_of(graph, parse_metapath(graph, "PSPSP")).sizes.tolist() == [900, 4, 4, 900]
    assert_selects_exactly(graph, "PSPSP", 10)


@pytest.mark.parametrize("features", [None, [[1, 0], [1, 1], [0, 1]]])
def test_scores_that_are_transit_probabilities_are_stored_once(features):
    with built(g0(features=features), metapaths=["PAP"]) as artifact, h5py.File("built.h5") as file:
        assert (file["paths/0/scores"] == file["paths/0/transit"]) == (features is None)
        assert artifact.adjacency("PAP", values="transit").toarray()[1].tolist() == [0.25, 0.5, 0.25]
