"""Degrees that are counted by whole buckets of end nodes, and the fingerprints that tell equal neighbourhoods."""

from itertools import pairwise

import numpy as np
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ABOUT, WRITES

import lspi_prep
from lspi_prep.kernels.buckets import hub_buckets, order_by_hubs
from lspi_prep.kernels.degrees import count_neighbors
from lspi_prep.paths.degrees import LEAST_BUCKETED_ROWS
from lspi_prep.paths.walks import pack


@settings(max_examples=60)
@given(
    seed=st.integers(0, 2**32),
    rows=st.sampled_from([1, 512, 1700]),
    middle=st.lists(st.sampled_from([1, 3, 40]), max_size=3),
    ends=st.sampled_from([1, 130, 2100]),
    exponent=st.sampled_from([0.0, 0.7, 2.0]),
)
def test_counting_by_buckets_gives_the_dense_products_degrees(seed, rows, middle, ends, exponent):
    rng = np.random.default_rng(seed)
    hops = []
    for starts, stops in pairwise([rows, *middle, ends]):
        popularity = rng.choice([0.1, 0.8, 1.0]) * np.arange(1, min(starts, stops) + 1) ** -exponent
        hops.append(rng.random((starts, stops)) < (popularity if stops <= starts else popularity[:, None]))
    reached = np.eye(rows, dtype=np.float32)
    for hop in hops:
        reached = np.minimum(reached @ hop.astype(np.float32), 1)
    walk = pack([sp.csr_array(hop.astype(float)) for hop in hops], sp.csr_array(hops[-1].T.astype(float)))
    buckets = hub_buckets(walk)
    order = order_by_hubs(walk, buckets, np.arange(rows))
    np.testing.assert_array_equal(np.sort(order), np.arange(rows))
    np.testing.assert_array_equal(count_neighbors(walk, order, buckets)[0], reached.sum(axis=1)[order])


def test_a_bucket_holds_the_nodes_of_just_its_hubs():
    nodes = np.arange(256)
    hop = sp.csr_array(np.stack([nodes < 200, nodes == 7, nodes >= 150], axis=1).astype(float))
    buckets = hub_buckets(pack([hop, hop.T.tocsr()], hop))
    assert buckets.hubs.tolist() == [2, 0]
    assert np.diff(buckets.starts).tolist() == [0, 56, 150, 50]
    assert buckets.indices.tolist() == [1]


def test_paths_with_equal_degrees_are_the_same_only_if_their_neighbours_are():
    papers = np.arange(LEAST_BUCKETED_ROWS)
    halves = 2 * papers // len(papers)
    edges = {WRITES: (papers, halves), ABOUT: (papers, papers % 2), ("paper", "in", "venue"): (papers, 1 - halves)}
    paths = lspi_prep.measure(lspi_prep.from_arrays(edges, target="paper"), metapaths=["PAP", "PSP", "PVP"])
    assert [path.same_as for path in paths] == [None, None, "PAP"]
    assert all((path.degrees == len(papers) // 2).all() for path in paths)
