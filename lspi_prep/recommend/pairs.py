"""The scores of any pairs, for a ranker to combine as it combines those of the stored candidates."""

from collections.abc import Sequence
from functools import reduce
from operator import matmul

import numpy as np
import scipy.sparse as sp

from ..artifact.reader import Artifact
from ..errors import LspiError
from .forms import Factors, forms_of
from .history import History
from .stages import Inputs

_MOST_ENTRIES = 1 << 24
"""Sources are taken in blocks whose products can have at most about so many entries."""


class ServingScores:
    """The `link_scores` of an open `artifact` on every known edge, from the weights that it stores.

    Attributes:
        plan: The scores.
        inputs: The edges that they read.
        history: The weights that come from those edges' times.
        forms: The form of each score.
    """

    def __init__(self, artifact: Artifact) -> None:
        if artifact.link_plan is None:
            raise LspiError(f"{artifact.path} has no link scores. Build it again with `lspi-prep build`.")
        self.plan = artifact.link_plan
        self.inputs = Inputs(artifact.graph.task.whole_graph(artifact.graph))
        self.history = History(self.inputs)
        self.forms = forms_of(self.plan, self.inputs, self.history, artifact.fitted_scores())

    def at(self, sources: np.ndarray, indptr: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The (pairs, scores) float32 scores of each of `sources` with its `targets`, which `indptr` delimits.

        Those of a candidate are what the stage `serving` holds for it.
        """
        scores = np.empty((len(targets), len(self.forms)), np.float32)
        owners = np.repeat(np.arange(len(sources)), np.diff(indptr))
        for column, form in zip(scores.T, self.forms, strict=True):
            if isinstance(form, Factors):
                column[:] = _dot_products(form, sources[owners], targets)
            elif isinstance(form, list):
                column[:] = _products(form, sources, owners, targets)
            else:
                column[:] = form[targets]
        return scores


def _dot_products(factors: Factors, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    scores = np.empty(len(targets), np.float32)
    step = _MOST_ENTRIES // (4 * factors.targets.shape[1] + 1)
    for start in range(0, len(targets), step):
        part = slice(start, start + step)
        scores[part] = np.einsum("ij,ij->i", factors.sources[sources[part]], factors.targets[targets[part]])
    return scores


def _products(hops: Sequence[sp.csr_array], sources: np.ndarray, owners: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The product of `hops` at the pairs of `sources[owners]` and `targets`. `owners` ascend."""
    scores = np.zeros(len(targets), np.float32)
    step = max(_MOST_ENTRIES // max(hop.shape[1] for hop in hops), 256)
    for start in range(0, len(sources), step):
        part = slice(*np.searchsorted(owners, [start, start + step]))
        if part.start < part.stop:
            product = reduce(matmul, hops[1:], hops[0][sources[start : start + step]])
            places = owners[part] - start, targets[part]
            # Indexing the whole product would scan a row for each pair.
            wanted = sp.csr_array((np.ones(len(places[0]), bool), places), product.shape)
            scores[part] = product.multiply(wanted).sorted_indices()[places]
    return scores
