"""A study's outcomes as rows of means and spreads."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..reports.wording import Estimate, merit
from ..runs.metrics import spread
from .trials import Outcome

HEADINGS = {
    "test_macro_f1": "Test Macro-F1",
    "test_micro_f1": "Test Micro-F1",
    "svm_0.8_macro_f1": "SVM Macro-F1 at 80%",
    "kmeans_nmi": "NMI",
    "kmeans_ari": "ARI",
    "validation_macro_f1": "Validation Macro-F1",
    "test_recall_at_20": "Test Recall@20",
    "test_ndcg_at_20": "Test NDCG@20",
    "test_roc_auc": "Test ROC-AUC",
    "test_average_precision": "Test AP",
    "validation_recall_at_20": "Validation Recall@20",
    "test_mae": "Test MAE",
    "test_rmse": "Test RMSE",
    "test_r2": "Test R²",
    "validation_mae": "Validation MAE",
}
"""The scores that reports show. The CSV tables hold all."""

_MAIN_SCORES = ("macro_f1", "recall_at_20", "mae")
_TABULATED_METRICS = ("test", "validation", "popularity", "svm", "kmeans", "epochs", "train_seconds")


@dataclass
class StudyResult:
    """What one study gave on one graph.

    Attributes:
        study: The study's name.
        source: The graph's name.
        outcomes: What each trial gave.
        notes: Its conclusion, in sentences. A sweep's starts with its recommendation.
        left_out: A sentence on each group of variants that would mean nothing for the graph.
    """

    study: str
    source: str
    outcomes: list[Outcome]
    notes: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"StudyResult({self.study!r} on {self.source}, {len(self.outcomes):,} outcomes, notes={self.notes})"

    @property
    def label_names(self) -> list[str]:
        """The columns that tell the trials apart, which come first in every row."""
        return list(self.outcomes[0].trial.labels)

    def run_rows(self) -> list[dict[str, Any]]:
        """A row for each trial and seed: the trial's labels, the `seed` and every score."""
        rows = []
        for outcome in self.outcomes:
            for run in outcome.runs:
                rows.append({**outcome.trial.labels, "seed": run["seed"], **_scores(run)})
        return rows

    def rows(self) -> list[dict[str, Any]]:
        """A row for each trial: its labels, `kept_edges`, `runs`, and unless skipped each score's mean and `_std`."""
        return [_summary_row(outcome) for outcome in self.outcomes]

    def shown_scores(self) -> list[str]:
        """The keys of the scores that reports show, as far as any trial has them."""
        present = {key for row in self.rows() for key in row}
        return [key for key in HEADINGS if key in present]

    def main_score(self, parts: Sequence[str] = ("test", "validation")) -> str | None:
        """The key of the score by which trials are compared, on the first of `parts` that has one; or None."""
        shown = self.shown_scores()
        keys = (f"{part}_{score}" for part in parts for score in _MAIN_SCORES)
        return next((key for key in keys if key in shown), None)

    def best_row(self, key: str) -> dict[str, Any]:
        """The row with the best score `key`, and of equal ones that with the fewest edges."""
        trained = [row for row in self.rows() if row["runs"]]
        return max(trained, key=lambda row: (merit(key, row[key]), -row["kept_edges"]))

    def text_rows(self) -> list[dict[str, str]]:
        """The rows for people to read, keyed by heading."""
        scores = self.shown_scores()
        text_rows = []
        for row in self.rows():
            cells = {name[0].upper() + name[1:]: str(row[name]) for name in self.label_names}
            for key in scores:
                cells[HEADINGS[key]] = str(estimate(row, key)) if key in row else "skipped"
            cells["Kept edges"] = f"{row['kept_edges']:,}"
            cells["Seconds"] = f"{row['train_seconds']:.1f}" if row["runs"] else "-"
            text_rows.append(cells)
        return text_rows

    def recommendation(self, degree: str) -> str:
        """A sentence on a sweep's best setting under the `degree` measure: by validation score, then fewest edges."""
        score = self.main_score(("validation",))
        if score is None:
            return "There are no validation scores to recommend a setting by."
        best = self.best_row(score)
        tau = "" if best["tau"] == "default" else f"--degree {degree} --tau {best['tau']} "
        return (
            f"Recommended: {tau}--T {best['T']}, with the best {HEADINGS[score]} ({best[score]:.4f}). "
            f"It keeps {best['kept_edges']:,} edges and trains in {best['train_seconds']:.1f} s."
        )


def estimate(row: dict[str, Any], key: str) -> Estimate:
    """The score `key` of one of a result's rows."""
    return Estimate(row[key], row[f"{key}_std"] if row["runs"] > 1 else None)


def _summary_row(outcome: Outcome) -> dict[str, Any]:
    row: dict[str, Any] = {**outcome.trial.labels, "kept_edges": outcome.kept_edges, "runs": len(outcome.runs)}
    if not outcome.runs:
        return row
    runs = [_scores(run) for run in outcome.runs]
    for key in runs[0]:
        values = [run[key] for run in runs]
        row[key] = float(np.mean(values))
        row[f"{key}_std"] = spread(values)
    return row


def _scores(run: dict[str, Any]) -> dict[str, float]:
    """A run's metrics as one flat mapping, with keys such as `test_macro_f1`."""
    scores: dict[str, float] = {}
    for name in _TABULATED_METRICS:
        if name in run:
            scores |= _flattened(name, run[name])
    return scores


def _flattened(key: str, value: Any) -> dict[str, float]:
    if not isinstance(value, dict):
        return {key: value}
    flat: dict[str, float] = {}
    for name, inner in value.items():
        flat |= _flattened(f"{key}_{name}", inner)
    return flat
