"""The sections on a classifier: its calibration, its confusion and its worst errors."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from lspi_prep.errors import counted
from lspi_prep.tasks import Labels

from ..tasks.classes.decisions import decide
from ..tasks.classes.scores import positive_class
from .blocks import Cell, Plots, Section, Table
from .cases import SHOWN_ERRORS, Error, errors_section
from .figures import colour, plot
from .saved_run import SavedRun
from .wording import shortened

BINS = 10
MOST_MATRIX_CLASSES = 12
"""With more classes, a list of the commonest confusions takes the place of the matrix."""
_LISTED_ROWS = 20
_LONGEST_HEADING = 18


class Answers(NamedTuple):
    """A classifier's answers on some labelled nodes.

    Attributes:
        classes: The class names.
        truth: (nodes,) class numbers, or with several labels a (nodes, classes) mask.
        decided: The model's decisions, in the same form.
        probabilities: (nodes, classes) array.
    """

    classes: Sequence[str]
    truth: np.ndarray
    decided: np.ndarray
    probabilities: np.ndarray


class Calibration(NamedTuple):
    """For each range that has probabilities: their `counts`, their `stated` mean, and the share that `came_true`."""

    counts: np.ndarray
    stated: np.ndarray
    came_true: np.ndarray


def class_sections(run: SavedRun) -> list[Section]:
    """The sections on how `run` classifies the nodes that it is scored on, if there are any."""
    labels, rows = cast(Labels, run.artifact.graph.task), run.scored_rows
    if not len(rows):
        return []
    rows, probabilities = run.class_probabilities()
    thresholds = np.array([run.metrics["mean"]["thresholds"][name] for name in labels.classes])
    truth = labels.values[rows] == 1 if labels.multilabel else labels.values[rows]
    answers = Answers(labels.classes, truth, decide(probabilities, thresholds, labels.multilabel), probabilities)
    if labels.multilabel:
        confusion, errors = _label_confusion(answers), _label_errors(answers, rows)
    else:
        confusion, errors = _class_confusion(answers, run.part), _class_errors(answers, rows)
    order = "the most confident wrong decisions"
    if len(rows) < len(run.scored_rows):
        sample = f"Calibration, confusion and errors are those of {len(rows):,} sampled {run.part} nodes."
        confusion = confusion._replace(findings=[*confusion.findings, sample])
    return [_calibration_section(answers, labels), confusion, errors_section(run, errors, order)]


def calibration(probabilities: np.ndarray, outcomes: np.ndarray) -> Calibration:
    """Set the (events,) `probabilities` against their boolean `outcomes`, in `BINS` ranges of equal width."""
    bins = np.minimum((probabilities * BINS).astype(int), BINS - 1)
    counts = np.bincount(bins)
    stated, came_true = np.bincount(bins, probabilities), np.bincount(bins, outcomes)
    filled = counts > 0
    return Calibration(counts[filled], stated[filled] / counts[filled], came_true[filled] / counts[filled])


def _calibration_section(answers: Answers, labels: Labels) -> Section:
    classes, truth, _, probabilities = answers
    if labels.multilabel:
        subject, bins = "each class", calibration(probabilities.ravel(), truth.ravel())
    elif len(classes) == 2:
        positive = positive_class(labels)
        subject, bins = f"“{classes[positive]}”", calibration(probabilities[:, positive], truth == positive)
    else:
        subject, bins = "the likeliest class", calibration(probabilities.max(1), probabilities.argmax(1) == truth)
    gap = np.average(np.abs(bins.stated - bins.came_true), weights=bins.counts)
    plots = [
        plot("How often a probability comes true", partial(_draw_calibration, bins=bins)),
        plot("How often it is given", partial(_draw_counts, bins=bins)),
    ]
    caption = f"The probability of {subject}. Honest ones lie on the diagonal. Bars are 95% Wilson intervals."
    finding = (
        f"Its probabilities for {subject} are off by {100 * gap:.1f} percentage points on average, "
        "against how often they come true."
    )
    return Section("Calibration", [Plots(plots, caption)], [finding])


def _draw_calibration(axes: Any, bins: Calibration) -> None:
    from scipy.stats import binomtest

    hits = np.rint(bins.came_true * bins.counts).astype(int)
    tests = (binomtest(hit, count) for hit, count in zip(hits.tolist(), bins.counts.tolist(), strict=True))
    lows, highs = zip(*(test.proportion_ci(method="wilson") for test in tests), strict=True)
    axes.plot([0, 1], [0, 1], color="0.7", linestyle="--", linewidth=1)
    axes.vlines(bins.stated, lows, highs, color=colour(0), alpha=0.4)
    axes.plot(bins.stated, bins.came_true, "o", markersize=5, color=colour(0))
    axes.set(xlabel="probability", ylabel="share that comes true")


def _draw_counts(axes: Any, bins: Calibration) -> None:
    starts = np.minimum(np.floor(bins.stated * BINS), BINS - 1) / BINS
    axes.bar(starts, bins.counts, 1 / BINS, align="edge", color=colour(0), edgecolor="white")
    axes.set(xlabel="probability", ylabel="predictions", xlim=(0, 1))


def _class_confusion(answers: Answers, part: str) -> Section:
    """With one label per node: the matrix of true against predicted classes, or its greatest wrong entries."""
    classes, truth, decided, _ = answers
    pairs = Counter(zip(truth.tolist(), decided.tolist(), strict=True))
    sizes = np.bincount(truth, minlength=len(classes))
    wrong = [(true, taken, count) for (true, taken), count in pairs.most_common() if true != taken]
    finding = f"It classifies {np.count_nonzero(truth == decided):,} of {counted(len(truth), f'{part} node')} rightly."
    if wrong and wrong[0][2] > 1:
        true, taken, count = wrong[0]
        finding += f" Its commonest error is to take “{classes[true]}” for “{classes[taken]}” ({count:,} times)."
    rows: list[list[str | Cell]] = []
    if len(classes) <= MOST_MATRIX_CLASSES:
        for true, name in enumerate(classes):
            counts = [pairs[true, taken] for taken in range(len(classes))]
            rows.append([name, *(Cell(f"{count:,}", shade=count / max(sizes[true], 1)) for count in counts)])
        headings = ["True class", *(shortened(name, _LONGEST_HEADING) for name in classes)]
        table = Table(headings, rows, caption="Columns are the predicted classes. The shade is the share of the row.")
    else:
        for true, taken, count in wrong[:_LISTED_ROWS]:
            share = count / sizes[true]
            rows.append([classes[true], classes[taken], f"{count:,}", Cell(f"{share:.0%}", shade=share)])
        caption = f"{len(rows)} of {counted(len(wrong), 'confusion')} among {len(classes):,} classes, commonest first."
        table = Table(["True class", "Taken for", "Nodes", "Share of the class"], rows, 2, caption)
    return Section("Confusion", [table], [finding])


def _label_confusion(answers: Answers) -> Section:
    """With several labels per node: how often each class is found, missed and wrongly given."""
    classes, truth, decided, _ = answers
    found, missed, added = (truth & decided).sum(0), (truth & ~decided).sum(0), (~truth & decided).sum(0)
    shown = np.argsort(-(missed + added), kind="stable")[:_LISTED_ROWS]
    rows = [[classes[one], f"{found[one]:,}", f"{missed[one]:,}", f"{added[one]:,}"] for one in shown]
    caption = f"{len(shown)} of {len(classes):,} classes, those with the most errors first."
    finding = (
        f"It finds {found.sum():,} of {counted(int(truth.sum()), 'label')}, "
        f"and gives {counted(int(added.sum()), 'wrong one')}."
    )
    return Section("Confusion", [Table(["Class", "Found", "Missed", "Wrongly given"], rows, 1, caption)], [finding])


def _class_errors(answers: Answers, rows: np.ndarray) -> list[Error]:
    classes, truth, decided, probabilities = answers
    wrong = np.flatnonzero(truth != decided)
    errors = []
    for node in wrong[np.argsort(probabilities[wrong, truth[wrong]], kind="stable")[:SHOWN_ERRORS]]:
        taken, probability = classes[decided[node]], probabilities[node, decided[node]]
        errors.append(
            Error(rows[node], f"predicted “{taken}” at {probability:.1%}, but is “{classes[truth[node]]}”", taken)
        )
    return errors


def _label_errors(answers: Answers, rows: np.ndarray) -> list[Error]:
    """The worst nodes, each by its worst class."""
    classes, truth, decided, probabilities = answers
    misses = np.where(truth != decided, np.abs(truth - probabilities), 0)
    wrong = np.flatnonzero(misses.any(1))
    errors = []
    for node in wrong[np.argsort(-misses[wrong].max(1), kind="stable")[:SHOWN_ERRORS]]:
        worst = misses[node].argmax()
        fact = "is one of its classes" if truth[node, worst] else "is not one of its classes"
        what = f"“{classes[worst]}” has probability {probabilities[node, worst]:.1%}, but {fact}"
        errors.append(Error(rows[node], what, classes[worst]))
    return errors
