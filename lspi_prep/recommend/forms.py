"""The form of each score: a product of hops, a dot product of factors, or a number for each target.

What is costly in a score is *fitted* once for a stage. The rest is put together here, without Numba, so that
prediction can do it again from the fitted weights that an artifact stores.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from .history import History
from .plans import LinkPlan, ScorePlan
from .stages import Inputs
from .weights import relative_weights, row_normalised

CONFIDENCE, ALS_PENALTY = 30, 100
"""In alternating least squares, the weight of an edge against a non-edge's 1, and the L2 penalty on the factors."""


class Factors(NamedTuple):
    """A score that is the dot product of rows of the (sources, rank) `sources` and the (targets, rank) `targets`."""

    sources: np.ndarray
    targets: np.ndarray


type Fitted = Mapping[int, sp.csr_array | Factors]
"""A stage's fitted weights and factors, by the plan's `fitted_numbers`."""
type Form = list[sp.csr_array] | Factors | np.ndarray
"""The hops whose product is a score, its factors, or its (targets,) values."""


def forms_of(plan: LinkPlan, inputs: Inputs, history: History, fitted: Fitted) -> list[Form]:
    """The form of each score of `plan`, from the edges of `inputs`, their `history` and what was `fitted` to them."""
    forms: list[Form] = []
    for score, number in zip(plan.scores, plan.fitted_numbers, strict=True):
        if number is None:
            forms.append(_plain_form(score, inputs, history))
            continue
        weights = fitted[number]
        if isinstance(weights, Factors):
            forms.append(weights)
        elif score.kind == "user cosine":
            forms.append([weights, inputs.edges])
        else:
            forms.append([_first_hop(score, inputs, history), weights])
    return forms


def path_hops(score: ScorePlan, inputs: Inputs, history: History) -> list[sp.csr_array]:
    """The weights of each step of a `transit` or `walks` `score`, before any cut."""
    return [_first_hop(score, inputs, history), *(_step_weights(score, inputs, n) for n in range(1, len(score.steps)))]


def _plain_form(score: ScorePlan, inputs: Inputs, history: History) -> Form:
    if score.steps:
        return path_hops(score, inputs, history)
    if score.kind == "repeats":
        return [history.repeats(score.memory, score.span)]
    if score.kind == "newness":
        return history.newness(score.span or 1)
    if score.span is not None:
        return history.popularity(score.span)
    return (inputs.target_degrees / max(inputs.target_degrees.max(initial=0), 1)).astype(np.float32)


def _first_hop(score: ScorePlan, inputs: Inputs, history: History) -> sp.csr_array:
    if score.steps and score.memory is not None:
        return row_normalised(history.latest(score.memory, score.steps[0]))
    if score.steps:
        return _step_weights(score, inputs, 0)
    if score.kind == "contemporaries":
        return history.latest_eras()
    if score.kind == "weighted ridge":
        return relative_weights(inputs.predicted.matrix)
    if score.span is not None:
        return history.near_latest(score.span)
    edges = inputs.edges if score.memory is None else history.latest(score.memory)
    return row_normalised(edges) if score.kind == "rp3beta" else edges


def _step_weights(score: ScorePlan, inputs: Inputs, number: int) -> sp.csr_array:
    weigh = row_normalised if score.kind == "transit" else relative_weights
    return weigh(inputs.hop(score.steps[number]))
