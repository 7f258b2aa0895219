"""Label votes: the mean of the known labels along a closed path, in which no node's own label takes part."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from ..arguments import checked_arguments
from ..errors import LspiError
from ..graph import Graph
from ..graph.hashing import uniform
from ..paths.syntax import MetaPath
from ..workers import in_parallel
from .hops import Hops, hops_from

FOLDS = 5
"""The labelled nodes fall into so many folds, and each gets the votes of the other folds."""
PRIOR_WALKS = 1.0
"""The prior counts as so many walks."""
_OUTPUTS_AT_ONCE = 8
_FOLD_DRAW = 0x766F7465
"""Added to the seed, so that the folds are independent of a split that was drawn from the same ids and seed."""


@checked_arguments
def label_votes(
    graph: Graph,
    path: MetaPath,
    rows: np.ndarray,
    targets: np.ndarray | sp.csr_array,
    *,
    seed: int = 0,
    mutual: bool = True,
    starts: np.ndarray | None = None,
    hashes: np.ndarray | None = None,
) -> np.ndarray:
    """The mean known label at the end of a random walk from each node.

    A node in `rows` gets the votes of the folds that it is not in. Leaving out only its own label would not do: behind
    a hub, the mean of all others is lower exactly where the own label is higher, and trees learn to read that.

    Args:
        graph: The graph.
        path: A path that returns to the type on which it starts.
        rows: (known nodes,) distinct row numbers of that type.
        targets: (known nodes, outputs) labels of `rows`, dense or sparse.
        seed: Seeds the folds, which otherwise depend only on the nodes' ids.
        mutual: Whether two known nodes may each see the other's label. Without it, a fold sees only half of the other
            folds. That gives less evidence, but is needed for honest scores in a cross-validation within `rows`.
        starts: The distinct rows of the nodes that get votes, from which alone the path is walked. None is all nodes.
        hashes: The (known nodes,) `id_hashes` of `rows`, if the caller has them. Else the ids of all nodes are hashed.

    Returns:
        A (starts, outputs + 1) float32 matrix. The last column is the evidence: the effective number of walks that end
        on a known node, which for `rows` is scaled up by the share of labels that their fold hides. The other columns
        are the mean label, shrunk towards the mean of all visible labels as if `PRIOR_WALKS` more walks ended on that.
    """
    if path.steps[-1].end != path.node_type:
        raise LspiError(f"Labels vote only along a path that returns to {path.node_type}, which {path.name} does not.")
    nodes, rows = graph.nodes[path.node_type], np.asarray(rows, np.int64)
    hops = Hops(graph).along(path) if starts is None else hops_from(graph, path, starts)
    hashes = nodes.id_hashes[rows] if hashes is None else hashes
    transits = [hop.transit for hop in hops]
    squares = [hop.matrix(hop.chances**2) for hop in hops]
    transits[-1], squares[-1] = transits[-1][:, rows], squares[-1][:, rows]  # only walks to known nodes count
    known_folds = (uniform(hashes, seed + _FOLD_DRAW) * FOLDS).astype(np.int8)
    folds = np.full(nodes.count, FOLDS, np.int8)  # the nodes without a known label see every fold
    folds[rows] = known_folds
    if starts is not None:
        folds = folds[starts]
    labels = sp.csc_array(targets) if sp.issparse(targets) else np.asarray(targets)
    votes = np.empty((len(folds), labels.shape[1] + 1), np.float32)
    largest = np.finfo(np.float32).max

    def vote(fold: int) -> None:
        voted, is_visible = np.flatnonzero(folds == fold), _is_visible(known_folds, fold, mutual)
        visible_count = max(int(is_visible.sum()), 1)
        chain = [transits[0][voted], *transits[1:]]
        known = is_visible.astype(np.float64)
        mass = _expect(chain, known)
        concentration = _expect([squares[0][voted], *squares[1:]], known)
        walks = np.divide(mass**2, concentration, out=np.zeros(len(voted)), where=concentration > 0)
        votes[voted, -1] = walks * (len(rows) / visible_count)
        trust = walks / (walks + PRIOR_WALKS)
        scale = np.divide(trust, mass, out=np.zeros(len(voted)), where=mass > 0)
        for first in range(0, labels.shape[1], _OUTPUTS_AT_ONCE):
            part = slice(first, min(first + _OUTPUTS_AT_ONCE, labels.shape[1]))
            block = labels[:, part]
            cells = np.array(block if isinstance(block, np.ndarray) else block.toarray(), np.float64, order="C")
            cells[~is_visible] = 0
            prior = cells.sum(axis=0) / visible_count
            means = _expect(chain, cells) * scale[:, None] + np.outer(1 - trust, prior)
            votes[voted, part] = np.clip(means, -largest, largest)

    in_parallel(vote, np.flatnonzero(np.bincount(folds)).tolist())
    return votes


def _is_visible(folds: np.ndarray, fold: int, mutual: bool) -> np.ndarray:
    """The mask of the known nodes, in these `folds`, whose labels the nodes of `fold` see."""
    if mutual or fold == FOLDS:
        return folds != fold
    ahead = (folds - fold) % FOLDS
    return (ahead > 0) & (2 * ahead < FOLDS)


def _expect(chain: Sequence[sp.csr_array], values: np.ndarray) -> np.ndarray:
    """The product of the matrices in `chain` and `values`, taken from the right."""
    for matrix in reversed(chain):
        values = matrix @ values
    return values
