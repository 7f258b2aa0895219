"""Mixes: the means of sparse features along a path, and the choice of features that keeps them linear in the graph."""

from collections.abc import Sequence
from itertools import repeat

import numpy as np
import scipy.sparse as sp

from ..workers import BlockMap
from .hops import Hop
from .inputs import Inputs
from .plans import Input, MixPlan
from .products import expect_dense, expect_sparse

MIX_FEATURES = 50_000
"""The most features of one input that a mix keeps."""
LEAST_ENTRIES = 1_000_000
ENTRIES_PER_EDGE = 2
ENTRIES_PER_NODE = 16
"""A mix may hold `LEAST_ENTRIES`, or so many for each edge or input entry and for each node, if that is more."""
_STEPS_PER_ENTRY = 32
"""How many multiplications a hop may take for each entry that the mix may hold."""


def commonest_features(hops: Sequence[Hop], inputs: Inputs, found: Input) -> tuple[str, ...]:
    """The features of the input `found` that most walks along `hops` reach, as many as fit the budget of a mix.

    A feature that no walk reaches is left out, and so is an id that only one does. Ties go by the features' text.
    """
    by_id = found.place in ("id", "edge by id")
    if by_id and not any(hop.shares_ends for hop in hops):
        return ()
    hops = [*hops[:-1], inputs.hop_to(found)]
    arrivals = [_arrivals(hops[first:]) for first in range(len(hops))]
    fewest = 2 if by_id else 1
    matrix, features, _ = inputs.sparse(found)
    walks = [_walks_to_features(arrived, matrix) for arrived in arrivals]
    if len(features) > MIX_FEATURES:
        fewest = max(fewest, np.partition(walks[0], -MIX_FEATURES)[-MIX_FEATURES])
    by_text = np.array(sorted(np.flatnonzero(walks[0] >= fewest).tolist(), key=features.__getitem__), np.int64)
    order = by_text[np.argsort(-walks[0][by_text], kind="stable")][:MIX_FEATURES]

    edges, nodes = sum(len(hop.ends) for hop in hops), max(len(hop.degrees) for hop in hops)
    budget = max(LEAST_ENTRIES, ENTRIES_PER_EDGE * (edges + matrix.nnz) + ENTRIES_PER_NODE * nodes)
    fits = np.ones(len(order), bool)
    for hop, reaching in zip(hops, walks, strict=True):
        # On each hop, a feature takes at most one entry for each node and one multiplication for each edge.
        fits &= np.cumsum(np.minimum(reaching[order], len(hop.degrees))) <= budget
        fits &= np.cumsum(np.minimum(reaching[order], len(hop.ends))) <= _STEPS_PER_ENTRY * budget
    return tuple(features[feature] for feature in order[fits].tolist())


def most_entries(hops: Sequence[Hop], inputs: Inputs, plan: MixPlan) -> int:
    """A bound on the entries of the mix of `plan` along `hops`, and of what it is on any hop on the way."""
    hops = [*hops[:-1], inputs.hop_to(plan.input)]
    matrix, _ = kept_features(inputs, plan)
    entries = []
    for first, hop in enumerate(hops):
        walks = _walks_to_features(_arrivals(hops[first:]), matrix)
        entries.append(int(np.minimum(walks, len(hop.degrees)).sum()))
    return max(entries)


def mix_along(hops: Sequence[Hop], inputs: Inputs, plan: MixPlan, run: BlockMap) -> sp.csr_array:
    """The (start nodes, kept features) float32 means of the features in `plan`. Missing cells are left out."""
    hops = [*hops[:-1], inputs.hop_to(plan.input)]
    matrix, known = kept_features(inputs, plan)
    mix = expect_sparse(hops, matrix, run)
    mass = expect_dense(hops, known.astype(np.float64)[:, None], run)[:, 0]
    return normalised_mix(mix, mass)


def normalised_mix(mix: sp.csr_array, mass: np.ndarray) -> sp.csr_array:
    """The expectations in `mix` over the (rows,) `mass` of the walks to a known cell, as float32 with sorted rows."""
    mix.data /= np.repeat(mass, np.diff(mix.indptr))
    mix = mix.astype(np.float32)
    mix.sort_indices()
    return mix


def kept_features(inputs: Inputs, plan: MixPlan) -> tuple[sp.csr_array, np.ndarray]:
    """The input's (rows, kept features) float64 matrix and its mask of known rows. A feature that is gone is empty."""
    matrix, features, known = inputs.sparse(plan.input)
    place_of = {feature: place for place, feature in enumerate(plan.features)}
    places = np.fromiter(map(place_of.get, features, repeat(-1)), np.int32, len(features))
    kept = np.flatnonzero(places >= 0).astype(np.int32)
    choice = sp.csr_array((np.ones(len(kept)), (kept, places[kept])), (len(features), len(plan.features)))
    return matrix @ choice, known


def _arrivals(hops: Sequence[Hop]) -> np.ndarray:
    """The (end nodes,) numbers of walks along `hops` that end on each."""
    walks = np.ones(len(hops[0].degrees))
    for hop in hops:
        walks = walks @ hop.matrix()
    return walks


def _walks_to_features(arrivals: np.ndarray, matrix: sp.csr_array) -> np.ndarray:
    """The (features,) numbers of walks that reach each feature of `matrix`, where (rows,) `arrivals` reach its rows."""
    return np.bincount(matrix.indices, np.repeat(arrivals, np.diff(matrix.indptr)), matrix.shape[1])
