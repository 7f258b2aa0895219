"""Split a score into terms, one for each node through which it reaches a target."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from .forms import ALS_PENALTY, CONFIDENCE, Factors, path_hops
from .pairs import ServingScores


class Terms(NamedTuple):
    """What each of the (nodes,) `rows` adds to one source's score of some targets, in the (nodes, targets) `values`."""

    rows: np.ndarray
    values: np.ndarray


class Walks(NamedTuple):
    """A path score of one source with some targets, split by the nodes on the way.

    Attributes:
        first: The terms of the nodes that the first hop reaches.
        last: The terms of the nodes that the last hop leaves. On a path of two hops, these are `first`.
        starts: (first nodes, targets) the weight with which each first node starts walks that count for a target.
        between: On a path of three hops, the (first nodes, last nodes) weights of the middle hop.
        ends: (last nodes, targets) the weights of the last hop.
    """

    first: Terms
    last: Terms
    starts: np.ndarray
    between: sp.csr_array | None
    ends: np.ndarray

    def best_last(self, first_row: int, link: int) -> int | None:
        """The row of the last node on the likeliest walk from `first_row` to target number `link`, if there is one."""
        places = np.flatnonzero(self.first.rows == first_row)
        if self.between is None or not len(places):
            return None
        return _best(self.last.rows, self.between[places].toarray()[0] * self.ends[:, link])

    def best_first(self, last_row: int, link: int) -> int | None:
        """The row of the first node on the likeliest walk through `last_row` to target number `link`, if any."""
        places = np.flatnonzero(self.last.rows == last_row)
        if self.between is None or not len(places):
            return None
        return _best(self.first.rows, self.between[:, places].toarray()[:, 0] * self.starts[:, link])


class ScoreTerms:
    """Splits the serving `scores`, each of which is named by its number in the plan."""

    def __init__(self, scores: ServingScores) -> None:
        self._scores = scores
        self._uncut: dict[int, list[sp.csr_array]] = {}
        self._grams: dict[int, np.ndarray] = {}

    def direct(self, number: int, source: int, targets: np.ndarray) -> np.ndarray:
        """The (targets,) values of a score of one hop, from `source` to `targets`."""
        return self._hops(number)[0][[source]].toarray()[0, targets]

    def first_terms(self, number: int, source: int, targets: np.ndarray) -> Terms:
        """The terms of the nodes that a score of two hops or of factors reaches first from `source`, for `targets`."""
        form = self._scores.forms[number]
        if isinstance(form, Factors):
            return self._factor_terms(number, form, source, targets)
        start = form[0][[source]]
        return Terms(start.indices, start.data[:, None] * form[1][start.indices][:, targets].toarray())

    def walks(self, number: int, source: int, targets: np.ndarray) -> Walks:
        """The terms of a path score of two or three hops, from `source` to `targets`.

        On a cut path, the first nodes have their true terms, and pass them on in proportion to all their walks.
        """
        hops = self._hops(number)
        start = hops[0][[source]]
        starts = np.repeat(start.data[:, None], len(targets), axis=1)
        if len(hops) == 2:
            terms = self.first_terms(number, source, targets)
            return Walks(terms, terms, starts, None, terms.values)
        middle = hops[1][start.indices]
        last_rows = np.flatnonzero(np.bincount(middle.indices))
        between = middle[:, last_rows]
        ends = hops[2][last_rows][:, targets].toarray()
        onward = between @ ends
        first = Terms(start.indices, starts * onward)
        if self._scores.plan.scores[number].is_fitted:
            first = self.first_terms(number, source, targets)
            starts = np.divide(first.values, onward, out=np.zeros_like(onward), where=onward > 0)
        return Walks(first, Terms(last_rows, (between.T @ starts) * ends), starts, between, ends)

    def _hops(self, number: int) -> Sequence[sp.csr_array]:
        scores, plan = self._scores, self._scores.plan.scores[number]
        if not plan.is_fitted:
            return list(scores.forms[number])
        if number not in self._uncut:
            self._uncut[number] = path_hops(plan, scores.inputs, scores.history)
        return self._uncut[number]

    def _factor_terms(self, number: int, factors: Factors, source: int, targets: np.ndarray) -> Terms:
        """A source's factors are a sum over its targets: exactly for `svd`, and once converged for `als`."""
        rows = self._scores.inputs.edges[[source]].indices
        own, wanted = factors.targets[rows], factors.targets[targets].T
        if self._scores.plan.scores[number].kind == "svd":
            return Terms(rows, own @ wanted)
        if number not in self._grams:
            self._grams[number] = factors.targets.T @ factors.targets + ALS_PENALTY * np.eye(own.shape[1])
        normal_matrix = self._grams[number] + (CONFIDENCE - 1) * own.T @ own
        return Terms(rows, CONFIDENCE * own @ np.linalg.solve(normal_matrix, wanted))


def _best(rows: np.ndarray, weights: np.ndarray) -> int | None:
    return int(rows[weights.argmax()]) if weights.any() else None
