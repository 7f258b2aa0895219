"""A study's plots."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..reports.blocks import Plots
from ..reports.figures import COLOURS, colour, plot
from ..reports.wording import shortened
from .results import HEADINGS, StudyResult
from .tsne import Projection

_LINES = {"sweep": ("tau", "T"), "robustness": ("model", "deleted")}
"""For studies drawn as lines: the label that tells the lines apart, and the one along the axis."""
_PLOTTED = ("svm_0.8_macro_f1", "kmeans_nmi", "test_roc_auc")
"""The scores that are plotted beside the main one."""
_LONGEST_NAME = 50


def draw(result: StudyResult) -> list[Plots]:
    """The plots of the scores in `result`, if it has several rows, and of any t-SNE."""
    return [plots for plots in (_score_plots(result), _tsne_plots(result)) if plots.plots]


def _score_plots(result: StudyResult) -> Plots:
    rows = [row for row in result.rows() if row["runs"]]
    wanted = [result.main_score(), *_PLOTTED]
    if result.study == "sweep":
        wanted.append(result.main_score(("validation",)))
    keys = [key for key in result.shown_scores() if key in wanted and len(rows) > 1]
    caption = "Points are means, and bars are standard deviations if there are several seeds."
    if result.study not in _LINES:
        height = 0.45 + 0.42 * len(rows)
        points = partial(_draw_points, rows=rows, labels=result.label_names)
        return Plots([plot(HEADINGS[key], partial(points, key=key), height) for key in keys], caption)
    line_label, x_label = _LINES[result.study]
    lines: dict[str, list[dict[str, Any]]] = {}
    for row in rows:
        lines.setdefault(f"{line_label}: {row[line_label]}", []).append(row)
    draw_lines = partial(_draw_lines, lines=list(lines.values()), x_label=x_label)
    legend = [(colour(number), name) for number, name in enumerate(lines)]
    return Plots([plot(HEADINGS[key], partial(draw_lines, key=key)) for key in keys], caption, legend)


def _draw_lines(axes: Any, lines: list[list[dict[str, Any]]], key: str, x_label: str) -> None:
    """The score `key` against `x_label`, for each of the `lines` of rows."""
    for number, line in enumerate(lines):
        means, spreads = _means_and_spreads(line, key)
        x = [row[x_label] for row in line]
        axes.errorbar(x, means, spreads, marker="o", markersize=3, capsize=2, color=colour(number))
    axes.set_xlabel(x_label)
    if x_label == "T":
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_xticks(_spaced({row["T"] for line in lines for row in line}))
        axes.minorticks_off()


def _spaced(values: set[int]) -> list[int]:
    """Those of the positive `values` that are far enough apart to be labelled on a logarithmic axis."""
    least_ratio = (max(values) / min(values)) ** (1 / 7)
    ticks = [min(values)]
    for value in sorted(values):
        if value > ticks[-1] * least_ratio:
            ticks.append(value)
    return ticks


def _draw_points(axes: Any, rows: list[dict[str, Any]], key: str, labels: list[str]) -> None:
    """The score `key` of each row, top to bottom, under its values of `labels`."""
    means, spreads = _means_and_spreads(rows, key)
    axes.hlines(range(len(rows)), 0, 1, transform=axes.get_yaxis_transform(), color="0.9", zorder=0)
    axes.errorbar(means, range(len(rows)), xerr=spreads, fmt="o", capsize=3, color=colour(0))
    for place, row in enumerate(rows):
        name = shortened(" on ".join(str(row[label]) for label in labels), _LONGEST_NAME)
        axes.text(0, place - 0.22, name, transform=axes.get_yaxis_transform(), size=8, in_layout=False)
    axes.set(yticks=[], ylim=(len(rows) - 0.6, -0.6))
    axes.spines["left"].set_visible(False)
    axes.locator_params(axis="x", nbins=4)


def _means_and_spreads(rows: list[dict[str, Any]], key: str) -> tuple[list[float], list[float]]:
    """The score `key` of each row, which is NaN where a row lacks it."""
    return [row.get(key, np.nan) for row in rows], [row.get(f"{key}_std", 0.0) for row in rows]


def _tsne_plots(result: StudyResult) -> Plots:
    """A plot for each trial that has a t-SNE. With more classes than colours, there is no legend."""
    projections = {
        str(outcome.trial.labels["model"]): outcome.projection for outcome in result.outcomes if outcome.projection
    }
    classes = sorted({name for projection in projections.values() for name in projection.classes})
    plots = [plot(name, partial(_draw_tsne, projection=one, classes=classes)) for name, one in projections.items()]
    legend = list(zip(COLOURS, classes, strict=False)) if len(classes) <= len(COLOURS) else []
    return Plots(plots, "t-SNE of test nodes' embeddings, first seed.", legend)


def _draw_tsne(axes: Any, projection: Projection, classes: Sequence[str]) -> None:
    colours = {name: colour(number) for number, name in enumerate(classes)}
    x, y = np.array(projection.points).T
    axes.scatter(x, y, c=[colours[name] for name in projection.classes], s=4, rasterized=True)
    axes.set_axis_off()
