"""Features as nodes: each category, word or range of a number joins the nodes that have it, so paths can cross it."""

import numpy as np
import scipy.sparse as sp

from ..graph import NodeSet
from ..graph.columns import NUMBER_KINDS, Rule
from ..graph.times import spell_time
from ..paths.syntax import Step

_RELATION = ""
"""The relation's name in a step to or from features. No real relation has it."""
_BIN_WIDTH, _BINS = 0.5, 13
"""A standardised number falls into one of so many ranges around 0. They are fixed, so a later build has the same."""
_MOST_BINNED = 32
"""More numbers than this are taken as one vector."""
_HASHES, _BITS = 12, 6
"""A vector is hashed so many times, by the sides of so many random planes that it lies on."""


def feature_step(node_type: str) -> Step:
    """The hop from `node_type` to its features."""
    return Step(node_type, _RELATION, f"({node_type} features)")


def crosses_features(step: Step) -> bool:
    """Whether `step` leads to features or comes from them."""
    return step.relation == _RELATION


def feature_edges(nodes: NodeSet) -> sp.csr_array:
    """The (nodes, feature nodes) positive weights of `nodes`, which have features. A missing cell has no edge."""
    features = nodes.features
    assert features is not None
    is_number = _is_number(nodes)
    known = []
    for rule, column in zip(nodes.encoding, nodes.columns, strict=False):
        if rule.kind in NUMBER_KINDS:
            known += [~column.is_missing()] * rule.width
    known += [np.ones(nodes.count, bool)] * (int(is_number.sum()) - len(known))

    blocks = [abs(sp.csr_array(features[:, np.flatnonzero(~is_number)]))]
    if known:
        chosen = features[:, np.flatnonzero(is_number)]
        numbers = chosen if isinstance(chosen, np.ndarray) else chosen.toarray()
        if len(known) <= _MOST_BINNED:
            bins = np.clip(np.round(numbers / _BIN_WIDTH) + _BINS // 2, 0, _BINS - 1)
            blocks.append(_one_hot(bins, _BINS, np.array(known).T))
        else:
            has_vector = np.broadcast_to(np.any(numbers, axis=1, keepdims=True), (nodes.count, _HASHES))
            blocks.append(_one_hot(_hashed(numbers), 1 << _BITS, has_vector))
    edges = sp.hstack(blocks, format="csr", dtype=np.float32)
    edges.eliminate_zeros()
    edges.sort_indices()
    return edges


def feature_node_names(nodes: NodeSet) -> list[str]:
    """A name for each column of `feature_edges(nodes)`, such as `city=Paris` or `age near 30`."""
    is_number, names = _is_number(nodes), nodes.feature_names()
    found = [name for name, number in zip(names, is_number, strict=True) if not number]
    if is_number.sum() > _MOST_BINNED:
        return found + ["like numbers"] * (_HASHES << _BITS)
    rules = [part for rule in nodes.encoding for part in rule.components or [rule] * rule.width]
    for place in np.flatnonzero(is_number).tolist():
        rule = rules[place] if place < len(rules) else Rule(names[place], "numeric")
        found += [_range_name(rule, (step - _BINS // 2) * _BIN_WIDTH) for step in range(_BINS)]
    return found


def _range_name(rule: Rule, middle: float) -> str:
    """The name of the range of a number with this `rule`, around the standardised value `middle`."""
    value = rule.mean + middle * rule.scale
    if rule.kind == "boolean":
        return f"{rule.name}={'true' if value > rule.mean else 'false'}"
    if rule.kind == "time":
        return f"{rule.name} near {spell_time(value, dates=True).split()[0]}"
    digits = 0 if rule.scale >= 2 else 1 - int(np.floor(np.log10(rule.scale)))
    return f"{rule.name} near {value:.{digits}f}"


def _is_number(nodes: NodeSet) -> np.ndarray:
    """The (width,) mask of the features of `nodes` that are numbers, and not categories or words."""
    assert nodes.features is not None
    is_number = np.full(nodes.features.shape[1], not sp.issparse(nodes.features))
    start = 0
    for rule in nodes.encoding:
        is_number[start : start + rule.width] = rule.kind in NUMBER_KINDS
        start += rule.width
    return is_number


def _hashed(vectors: np.ndarray) -> np.ndarray:
    """The (nodes, hashes) buckets of `vectors`. The smaller the angle between two, the more buckets they share."""
    planes = np.random.default_rng(0).standard_normal((vectors.shape[1], _HASHES * _BITS), np.float32)
    sides = (vectors @ planes > 0).reshape(len(vectors), _HASHES, _BITS)
    return sides @ (1 << np.arange(_BITS))


def _one_hot(codes: np.ndarray, choices: int, known: np.ndarray) -> sp.csr_array:
    """A (nodes, columns * choices) matrix with a 1 for each of the (nodes, columns) `codes` that is `known`."""
    rows, columns = np.nonzero(known)
    places = columns * choices + codes[rows, columns].astype(np.int64)
    return sp.csr_array((np.ones(len(rows), np.float32), (rows, places)), (len(codes), codes.shape[1] * choices))
