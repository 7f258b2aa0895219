"""Rewrite a long path's hops so that its walks take less work, and end with the same probabilities."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from ..kernels.lanes import LANES
from .transit import row_normalised

_LEAST_NODES = 1 << 16
"""A smaller type is not bypassed, since a walk's values on it fit in the processor's caches."""
_LEAST_SHRINKING = 4
"""How many times fewer nodes a bypass must leave, to repay its making."""
_MOST_ENTRIES = 1 << 22
"""The most entries that the product of two hops may have."""


def with_shortcuts(hops: Sequence[sp.csr_array]) -> list[sp.csr_array]:
    """Hops with the same transit probabilities as the weight matrices `hops`, or else these themselves.

    A path of two hops stays as it is, because a row reaches only its own neighbours there. So does one with weights,
    since their products could underflow.
    """
    if len(hops) < 3 or any((hop.data != 1).any() for hop in hops):
        return list(hops)
    if _product_pays(*hops[:3]):
        return [hops[0], _product(hops[1], hops[2]), *hops[3:]]
    shorter = list(hops)
    made: dict[tuple[int, int], tuple[sp.csr_array, sp.csr_array]] = {}
    for second in range(len(hops) - 1, 0, -1):
        into, onward = hops[second - 1], hops[second]
        if shorter[second] is onward:
            if (id(into), id(onward)) not in made:
                made[id(into), id(onward)] = _bypass(into, onward)
            shorter[second - 1], shorter[second] = made[id(into), id(onward)]
    return shorter


def _product_pays(first: sp.csr_array, into: sp.csr_array, onward: sp.csr_array) -> bool:
    """Whether to multiply out the second and third hops, as between the few subjects of many papers."""
    leaving = np.diff(onward.indptr).astype(np.float64)
    if into.shape[0] * onward.shape[1] > _MOST_ENTRIES or not leaving[into.indices].all():
        return False  # The product must be small, and lose no walks, since its rows are normalised again.
    rows, walks = first.shape[0], into @ leaving
    # The chance that a panel of rows reaches each node after the first hop, and after the second.
    chances = -np.expm1(-LANES / rows * np.bincount(first.indices, minlength=first.shape[1]))
    middle_chances = np.minimum(chances @ into, 1)
    edges_before = chances @ np.diff(into.indptr) + middle_chances @ leaving
    edges_after = chances @ np.minimum(walks, onward.shape[1])
    return bool(2 * walks.sum() + rows / LANES * edges_after < rows / LANES * edges_before)


def _product(into: sp.csr_array, onward: sp.csr_array) -> sp.csr_array:
    """One hop for `into` and then `onward`."""
    product = into @ row_normalised(onward)
    product.sort_indices()
    return product


def _bypass(into: sp.csr_array, onward: sp.csr_array) -> tuple[sp.csr_array, sp.csr_array]:
    """Two hops for `into` and then `onward`, in which the walks through nodes with few edges are multiplied out.

    The new middle type has the other nodes, and then one for each start node, which stands for all its bypassed
    neighbours. If that would not make it far smaller, the hops are returned as they are.
    """
    starts, middles = into.shape
    if middles < max(_LEAST_NODES, _LEAST_SHRINKING * starts):
        return into, onward
    entering = np.bincount(into.indices, minlength=middles)
    leaving = np.diff(onward.indptr).astype(np.int64)
    bypassed = (leaving > 0) & (entering * leaving <= 2 * (entering + leaving))
    if _LEAST_SHRINKING * (starts + np.count_nonzero(~bypassed)) > middles:
        return into, onward
    into_bypassed = into[:, bypassed].astype(np.float64)
    counts = sp.csr_array(sp.diags_array(np.diff(into_bypassed.indptr).astype(np.float64)))
    first = sp.hstack([into[:, ~bypassed], counts], "csr", np.float64)
    second = sp.vstack([onward[~bypassed], _product(into_bypassed, onward[bypassed])], "csr", np.float64)
    first.eliminate_zeros()
    first.sort_indices()
    return first, second
