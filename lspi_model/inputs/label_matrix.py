"""The known labels as a network's neighbours vote with them."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp


class LabelMatrix(NamedTuple):
    """The known labels of some nodes, kept sparse.

    Attributes:
        entries: (nodes, outputs + 1) each known node's labels or value, and then a 1. The other rows are empty.
        means: (outputs,) the means by which votes are standardised.
        deviations: (outputs,) their standard deviations.
    """

    entries: sp.csr_array
    means: np.ndarray
    deviations: np.ndarray

    def weighted_sums(self, weights: sp.csr_array) -> tuple[np.ndarray, np.ndarray]:
        """Under (rows, nodes) `weights`: the (rows, outputs) sums of standardised labels, and the (rows,) of 1s."""
        sums = (weights @ self.entries).toarray()
        totals = sums[:, -1]
        return (sums[:, :-1] - totals[:, None] * self.means) / self.deviations, totals
