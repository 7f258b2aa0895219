"""Degrees and top-T selection, against literal values and a dense oracle."""

from itertools import pairwise

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ABOUT, G0_EDGES, WRITES, assert_exact, built, contents, g0, one_subject, oracle, rows_of

import lspi_prep
from lspi_prep.kernels.costs import ADDING_UP, BOUNDED_SEARCH, MERGE, SWEEP, estimate_costs
from lspi_prep.kernels.degrees import count_neighbors
from lspi_prep.kernels.selection import select_block
from lspi_prep.kernels.signatures import with_signatures
from lspi_prep.paths.selection import make_scorer
from lspi_prep.paths.syntax import parse_metapath
from lspi_prep.paths.walks import pack, walk_of

G0_TRANSIT = [[1 / 2, 1 / 2, 0], [1 / 4, 1 / 2, 1 / 4], [0, 1 / 2, 1 / 2]]
PATHS = ["PAP", "PSP", "PP", "P-[~cites]-P", "PPAP", "PAPSP", "PSPAP", "PAPAPAP", "APA", "SPAPS"]


def random_graph(seed, papers, kind, weighted):
    rng = np.random.default_rng(seed)

    def edges(others):
        count = int(papers * rng.choice([0.5, 2, 8])) + 1
        popularity = np.arange(1, others + 1) ** -rng.choice([0.0, 1.0, 2.5])
        ends = (rng.integers(papers, size=count), rng.choice(others, count, p=popularity / popularity.sum()))
        return (*ends, rng.choice([0, 1e-30, 0.5, 1, 3, 1e6], count)) if weighted else ends

    width = rng.choice([1, 3, 32, 45])
    features = {
        "none": None,
        "dense": rng.normal(rng.choice([0, 1]), size=(papers, width)) * (rng.random((papers, 1)) > 0.1),
        "ties": rng.integers(-1, 2, (4, width))[rng.integers(4, size=papers)],
        "opposed": np.where(rng.random((papers, 1)) < 0.05, 1, -1) + rng.normal(0, 0.1, (papers, width)),
        "sparse": sp.csr_array(rng.normal(size=(papers, 200)) * (rng.random((papers, 200)) < 0.03)),
    }[kind]
    counts = {"paper": papers, "author": papers // 2 + 1, "subject": int(rng.integers(1, 40))}
    relations = {
        WRITES: edges(counts["author"]),
        ABOUT: edges(counts["subject"]),
        ("paper", "cites", "paper"): edges(papers),
    }
    return lspi_prep.from_arrays(relations, target="paper", features={"paper": features}, counts=counts)


def forcing(costs):
    """For each method, costs under which it is the cheapest. Merging leaves some rows to the others."""
    merging = costs._replace(merged_candidates=min(costs.merged_candidates, 20))
    costs = costs._replace(merged_candidates=0)
    return {
        BOUNDED_SEARCH: costs._replace(swept_row=1e30, add=1e6, pull=1e-6),
        ADDING_UP: costs._replace(swept_row=1e30, add=0.0),
        SWEEP: costs._replace(swept_row=-1e30),
        MERGE: merging,
    }


def methods_that_ran(graph, name, top_t, forced=None):
    walk, scorer = walk_of(graph, parse_metapath(graph, name)), make_scorer(graph.nodes["paper"].features)
    rows, costs = np.arange(graph.nodes["paper"].count), estimate_costs(walk, scorer)
    costs = costs if forced is None else forcing(costs)[forced]
    return set(select_block(walk, scorer, costs, rows, count_neighbors(walk, rows)[0], top_t)[1].tolist())


@pytest.mark.parametrize("method", [BOUNDED_SEARCH, ADDING_UP, SWEEP, MERGE])
def test_the_costs_decide_which_method_runs(method):
    assert methods_that_ran(one_subject(300), "PSP", 5, method) == {method}


def test_each_shape_of_graph_gets_its_method():
    papers = np.arange(4000)
    featured = lspi_prep.from_arrays(
        {ABOUT: (papers, papers * 0), WRITES: (papers, papers // 3)},
        target="paper",
        features={"paper": np.random.default_rng(0).normal(size=(4000, 8))},
    )
    assert methods_that_ran(one_subject(4000), "PSP", 5) == {MERGE}
    assert methods_that_ran(one_subject(4000), "PSPSP", 5) == {BOUNDED_SEARCH}
    assert methods_that_ran(featured, "PAP", 5) == {ADDING_UP}
    assert methods_that_ran(featured, "PSP", 5) == {SWEEP}


@settings(max_examples=400)
@given(
    seed=st.integers(0, 2**32),
    papers=st.sampled_from([1, 2, 7, 40, 150, 600]),
    kind=st.sampled_from(["none", "dense", "ties", "opposed", "sparse"]),
    weighted=st.booleans(),
    name=st.sampled_from(PATHS),
    top_t=st.sampled_from([1, 2, 5, 33, 100, 10_000]),
)
def test_every_method_gives_the_oracles_answer_and_the_same_bits(seed, papers, kind, weighted, name, top_t):
    graph = random_graph(seed, papers, kind, weighted)
    path, truth = parse_metapath(graph, name), oracle(graph, name)
    walk, scorer = walk_of(graph, path), make_scorer(graph.nodes[path.node_type].features)
    rows = np.arange(len(truth[0]))
    degrees = count_neighbors(walk, rows)[0]
    np.testing.assert_array_equal(degrees, truth[0].sum(axis=1))
    usual = estimate_costs(walk, scorer)
    signed = with_signatures(walk, 0)
    runs = [(walk, forcing(usual)[BOUNDED_SEARCH]), *((signed, costs) for costs in (usual, *forcing(usual).values()))]
    first, *others = (select_block(one, scorer, costs, rows, degrees, top_t)[0] for one, costs in runs)
    assert_exact(sp.csr_array((first.scores, first.indices, first.indptr), truth[0].shape), truth, top_t)
    owners = np.repeat(rows, np.diff(first.indptr))
    np.testing.assert_allclose(first.transit, truth[1][owners, first.indices], rtol=1e-6, atol=1e-37)
    for other in others:
        for ours, theirs in zip(first, other, strict=True):
            np.testing.assert_array_equal(ours, theirs)


@given(
    seed=st.integers(0, 2**32),
    sizes=st.lists(st.sampled_from([1, 5, 70, 400]), min_size=2, max_size=4),
    top_t=st.sampled_from([1, 10, 1000]),
)
def test_a_path_without_features_may_end_on_another_type(seed, sizes, top_t):
    rng = np.random.default_rng(seed)
    hops = [rng.integers(1, 4, shape) * (rng.random(shape) < 0.2) for shape in pairwise(sizes)]
    transit = np.eye(sizes[0])
    for hop in hops:
        transit = transit @ (hop / np.maximum(hop.sum(axis=1, keepdims=True), 1))
    walk = pack([sp.csr_array(hop) for hop in hops], sp.csr_array(hops[-1].T))
    rows, scorer = np.arange(sizes[0]), make_scorer(None)
    degrees = count_neighbors(walk, rows)[0]
    np.testing.assert_array_equal(degrees, (transit > 0).sum(axis=1))
    for costs in forcing(estimate_costs(walk, scorer)).values():
        kept, _ = select_block(walk, scorer, costs, rows, degrees, top_t)
        ranked = sp.csr_array((kept.scores, kept.indices, kept.indptr), transit.shape)
        assert_exact(ranked, (transit > 0, transit, transit), top_t)


@pytest.mark.parametrize("edges", [G0_EDGES, ([0, 0, 1, 1, 2], [0, 0, 0, 1, 1])], ids=["plain", "repeated edge"])
def test_g0(edges):
    with built(g0(edges), metapaths=["PAP"], tau=0, top_t=500) as artifact:
        assert artifact.paths["PAP"].degrees.tolist() == [2, 3, 2]
        assert artifact.adjacency("PAP").toarray().tolist() == G0_TRANSIT
        assert rows_of(artifact.adjacency("PAP"))[0] == [0, 1]


def test_repeated_weights_add_up_and_zero_is_no_edge():
    graph = g0(([0, 0, 0, 1, 2], [0, 0, 1, 1, 1], [1, 2, 1, 3, 0]))
    assert graph.relations[0].matrix.toarray().tolist() == [[3, 1], [0, 3], [0, 0]]
    with built(graph, metapaths=["PAP"]) as artifact:
        assert artifact.adjacency("PAP").toarray().tolist() == [
            [13 / 16, 3 / 16, 0],
            [1 / 4, 3 / 4, 0],
            [0, 0, 0],
        ]


def test_narrow_input_types_do_not_overflow():
    graph = lspi_prep.from_arrays({WRITES: sp.csr_array(np.ones((2, 256), np.uint8))}, target="paper")
    with built(graph, metapaths=["PAP"]) as artifact:
        assert rows_of(artifact.adjacency("PAP")) == [[0, 1], [0, 1]]


def test_negative_similarity_is_kept_and_a_stranger_is_not():
    with built(g0(features=[[1, 0], [-1, 0], [1, 0]]), metapaths=["PAP"], tau=0, top_t=2) as artifact:
        assert rows_of(artifact.ranked("PAP")) == [[0, 1], [1, 0], [2, 1]]
        assert artifact.adjacency("PAP")[0, 1] == -0.5


def test_an_isolated_node_has_degree_zero():
    with built(g0(features=[[1, 0], [1, 1], [0, 1], [0, 0]]), metapaths=["PAP"]) as artifact:
        assert artifact.paths["PAP"].degrees.tolist() == [2, 3, 2, 0]
        assert np.isfinite(artifact.adjacency("PAP").data).all()


def test_ties_go_to_the_lower_index():
    with built(one_subject(10), metapaths=["PSP"], tau=0, top_t=3) as artifact:
        assert rows_of(artifact.ranked("PSP")) == [[0, 1, 2]] * 10


def test_a_huge_product_is_counted_in_64_bits_and_never_stored():
    with built(one_subject(50_000), metapaths=["PSP"], tau=0, top_t=5) as artifact:
        assert artifact.paths["PSP"].summary()["degree_sum"] == 2_500_000_000
        assert artifact.adjacency("PSP").nnz == 250_000


@pytest.mark.parametrize("kind", ["dense", "sparse", "none"])
def test_a_smaller_t_is_a_prefix_and_threads_change_nothing(kind):
    graph, names = random_graph(3, 2500, kind, False), ["PSP", "PAPSP"]
    lspi_prep.build(graph, "one.h5", metapaths=names, tau=0, top_t=7, threads=1)
    with (
        built(graph, "three.h5", metapaths=names, tau=0, top_t=7, threads=3) as small,
        built(graph, metapaths=names, tau=0, top_t=300) as big,
    ):
        for name in names:
            assert (small.adjacency(name) != big.adjacency(name, top=7)).nnz == 0
    assert contents("one.h5") == contents("three.h5")


def test_ablation_criteria():
    graph = random_graph(1, 200, "dense", False)
    reach, transit, scores = oracle(graph, "PSP")
    cosines = scores / np.where(reach, transit, 1)
    for criterion, truth in {
        "topology": (reach, transit, transit),
        "features": (reach, reach * 1.0, cosines),
    }.items():
        with built(graph, metapaths=["PSP"], tau=0, top_t=4, criterion=criterion) as artifact:
            assert_exact(artifact.ranked("PSP"), truth, 4)
    with built(one_subject(200), metapaths=["PSP"], tau=0, top_t=4, criterion="random") as artifact:
        assert len(set(map(tuple, rows_of(artifact.adjacency("PSP"))))) > 150
