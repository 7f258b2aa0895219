"""What `metrics.json` holds, and the means and spreads over seeds."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

import numpy as np

from lspi_prep.graph import Graph
from lspi_prep.tasks.periods import Period

from ..tasks.base import Scores

METRICS_FILE = "metrics.json"


class Metrics(TypedDict):
    """The keys of the dict that `train` returns.

    Attributes:
        source: The name of the graph's source.
        checksum: The source's checksum, or None.
        targets_checksum: That of its labels, values or held-out edges, and their split.
        recipe: The recipe that the settings started from.
        final: Whether the saved models were trained on every label.
        periods: The first and last time of `training`, `validation` and `test`. It is empty without a split by time.
        settings: Every setting, by name.
        runs: For each seed, its number, epochs and time, and its groups of scores, such as `test` and `validation`.
        mean: The mean over the seeds of each group of scores.
        std: Their sample standard deviation.
    """

    source: str
    checksum: str | None
    targets_checksum: str
    recipe: str
    final: bool
    periods: dict[str, Period]
    settings: dict[str, object]
    runs: list[Scores]
    mean: Scores
    std: Scores


def targets_checksum(graph: Graph) -> str:
    """The hexadecimal SHA-256 of the arrays of the task of `graph`, which hold its targets and their split."""
    digest = hashlib.sha256()
    for array in graph.task.stored()[1].values():
        digest.update(repr(array.shape).encode() + array.tobytes())
    return digest.hexdigest()


def spread(values: Sequence[float]) -> float:
    """The sample standard deviation of `values`, or 0 for a single one."""
    return float(np.std(values, ddof=1)) if len(values) > 1 else 0.0


def over_seeds(runs: Sequence[Scores], statistic: Callable[[list[float]], Any]) -> Scores:
    """The `statistic` over the `runs` of every score that stands in a group, under the same keys."""

    def combine(values: list[Any]) -> float | Scores:
        if isinstance(values[0], Mapping):
            return {key: combine([value[key] for value in values]) for key in values[0]}
        return float(statistic(values))

    return {key: combine([run[key] for run in runs]) for key, value in runs[0].items() if isinstance(value, Mapping)}
