"""The sections on a model of values: its residuals and its worst errors."""

from functools import partial
from typing import Any, cast

import numpy as np

from lspi_prep.tasks import Values

from .blocks import Plots, Section
from .cases import SHOWN_ERRORS, Error, errors_section
from .figures import colour, plot
from .saved_run import SavedRun

MOST_POINTS = 3000
GROUPS = 10
"""Calibration is shown for so many groups of nodes with similar predictions."""


def value_sections(run: SavedRun) -> list[Section]:
    """The sections on the values that `run` predicts for the nodes that it is scored on, if there are any."""
    rows = run.scored_rows
    if not len(rows):
        return []
    truth, predicted = cast(Values, run.artifact.graph.task).values[rows], run.mean_outputs("predictions")
    residuals = truth - predicted
    half, most = np.quantile(np.abs(residuals), [0.5, 0.9])
    finding = (
        f"Half of its {run.part} predictions are within {half:.3g} of the truth, and nine in ten within {most:.3g}."
    )
    plots = [
        plot("True against predicted values", partial(_draw_points, predicted=predicted, truth=truth)),
        plot("Calibration", partial(_draw_calibration, predicted=predicted, truth=truth)),
        plot("Residuals", partial(_draw_residuals, residuals=residuals)),
    ]
    caption = (
        f"The first plot has at most {MOST_POINTS:,} nodes. The second groups all nodes by prediction, and shows the "
        "median and the middle half of each group's true values. The third leaves out the outer 1% on each side."
    )
    worst = np.argsort(-np.abs(residuals), kind="stable")[:SHOWN_ERRORS]
    errors = [Error(rows[node], f"predicted {predicted[node]:.6g}, but is {truth[node]:.6g}") for node in worst]
    return [
        Section("Residuals", [Plots(plots, caption)], [finding]),
        errors_section(run, errors, "the greatest absolute error"),
    ]


def _draw_points(axes: Any, predicted: np.ndarray, truth: np.ndarray) -> None:
    sample = np.random.default_rng(0).permutation(len(truth))[:MOST_POINTS]
    axes.scatter(predicted[sample], truth[sample], s=8, alpha=0.4, linewidths=0, color=colour(0), rasterized=True)
    _draw_diagonal(axes, predicted)


def _draw_calibration(axes: Any, predicted: np.ndarray, truth: np.ndarray) -> None:
    groups = np.array_split(np.argsort(predicted), min(GROUPS, len(truth)))
    centres = np.array([np.median(predicted[group]) for group in groups])
    lows, medians, highs = np.transpose([np.quantile(truth[group], [0.25, 0.5, 0.75]) for group in groups])
    axes.vlines(centres, lows, highs, color=colour(0), alpha=0.4)
    axes.plot(centres, medians, "o", markersize=5, color=colour(0))
    _draw_diagonal(axes, centres)


def _draw_diagonal(axes: Any, predicted: np.ndarray) -> None:
    ends = [predicted.min(), predicted.max()]
    axes.plot(ends, ends, color="0.5", linestyle="--", linewidth=1)
    axes.set(xlabel="predicted value", ylabel="true value")
    axes.locator_params(nbins=5)


def _draw_residuals(axes: Any, residuals: np.ndarray) -> None:
    axes.hist(residuals, 30, range=tuple(np.quantile(residuals, [0.01, 0.99], method="nearest")), color=colour(0))
    axes.axvline(0, color="0.5", linestyle="--", linewidth=1)
    axes.set(xlabel="true minus predicted value", ylabel="nodes")
    axes.locator_params(nbins=5)
