"""A path's summaries as a model's input: the same columns on every artifact, scaled for a network."""

from typing import Self

import numpy as np
import scipy.sparse as sp
import torch

from lspi_prep.errors import LspiError
from lspi_prep.graph.scaling import inverse_document_frequency, normalize_rows
from lspi_prep.records import Record
from lspi_prep.summaries import PathSummaries

QUANTILES = 32


class NormalScores(Record, frozen=True):
    """Maps a column to about a standard normal one, by straight lines from its `quantiles` to their `scores`."""

    quantiles: tuple[float, ...]
    scores: tuple[float, ...]

    @classmethod
    def fit(cls, column: np.ndarray) -> Self:
        """The map for a (nodes,) `column` with NaN where it is empty. Equal values share their middle rank."""
        known = column[~np.isnan(column)]
        if not len(known):
            return cls((0.0,), (0.0,))
        quantiles = np.quantile(known, (np.arange(QUANTILES) + 0.5) / QUANTILES, method="nearest")
        distinct, counts = np.unique(quantiles, return_counts=True)
        ranks = torch.from_numpy((np.cumsum(counts) - counts / 2) / QUANTILES)
        return cls(tuple(distinct.tolist()), tuple(torch.special.ndtri(ranks).tolist()))

    def apply(self, column: np.ndarray) -> np.ndarray:
        """The scores of a (nodes,) `column`, with 0 where it is empty."""
        return np.nan_to_num(np.interp(column, self.quantiles, self.scores))


class SummaryInput(Record, frozen=True):
    """Which of a path's summaries a model reads, and how it scales them.

    Attributes:
        names: The dense summaries.
        normal_scores: The scaling of each.
        mix_names: The features of the mix, commonest first.
        mix_weights: The factor on each.
        medians: The median of each dense summary, or None, and then of each feature that most nodes have.
    """

    names: tuple[str, ...]
    normal_scores: tuple[NormalScores, ...]
    mix_names: tuple[str, ...]
    mix_weights: tuple[float, ...]
    medians: tuple[float | None, ...]

    @classmethod
    def fit(cls, summaries: PathSummaries, rows: np.ndarray) -> Self:
        """Take all of the `summaries` but the mix's features that fewer than two of the nodes `rows` have."""
        frequencies = np.bincount(summaries.mix[rows].indices, minlength=len(summaries.mix_names))
        order = np.lexsort((np.array(summaries.mix_names, str), -frequencies))
        shared = order[frequencies[order] > 1]
        common = summaries.mix[rows][:, shared[2 * frequencies[shared] > len(rows)]].toarray()
        return cls(
            tuple(summaries.names),
            tuple(NormalScores.fit(column) for column in summaries.values[rows].T),
            tuple(summaries.mix_names[number] for number in shared),
            tuple(np.sqrt(inverse_document_frequency(frequencies[shared], len(rows))).tolist()),
            tuple(map(_median, [*summaries.values[rows].T, *common.T])),
        )

    @property
    def width(self) -> int:
        """The number of columns that a network sees."""
        return len(self.names) + len(self.mix_names)

    def usual(self, column: int) -> float | None:
        """The median of a `column`, counted through the dense summaries and then the mix."""
        return self.medians[column] if column < len(self.medians) else 0.0

    def select(self, summaries: PathSummaries) -> tuple[np.ndarray, sp.csr_array]:
        """The (nodes, names) values and the (nodes, mix_names) mix in `summaries`. An absent share is zero.

        A node that lies long after the last events gets its `stale` values, since no model has learned from such a gap.
        """
        places = {name: place for place, name in enumerate(summaries.names)}
        absent = [name for name in self.names if name not in places]
        if absent:
            raise LspiError(f"it lacks the summary {absent[0]!r}.")
        wanted = {name: place for place, name in enumerate(self.mix_names)}
        pairs = [(place, wanted[name]) for place, name in enumerate(summaries.mix_names) if name in wanted]
        entries = (np.ones(len(pairs), np.float32), np.array(pairs, np.int32).reshape(-1, 2).T)
        mix = summaries.mix @ sp.csr_array(entries, (len(summaries.mix_names), len(wanted)))
        columns = [places[name] for name in self.names]
        values = summaries.values[:, columns]
        if summaries.stale is not None:
            values[summaries.stale.rows] = summaries.stale.values[:, columns]
        return values, mix

    def scaled(self, values: np.ndarray, mix: sp.csr_array) -> tuple[np.ndarray, sp.csr_array]:
        """The two parts that `select` gave, each with rows of about unit length."""
        dense = np.empty(values.shape, np.float32)
        for number, scaling in enumerate(self.normal_scores):
            dense[:, number] = scaling.apply(values[:, number]) / np.sqrt(len(self.names))
        if not self.mix_names:
            return dense, mix
        return dense, normalize_rows(mix @ sp.diags_array(np.array(self.mix_weights, np.float32)), 2)


def _median(column: np.ndarray) -> float | None:
    known = column[~np.isnan(column)]
    return float(np.median(known)) if len(known) else None
