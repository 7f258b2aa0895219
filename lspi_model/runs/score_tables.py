"""A run's scores as tables of text and as sentences, for the terminal and for its report. This loads no NumPy."""

from collections.abc import Mapping
from typing import Any, NamedTuple

type Rows = Mapping[str, Mapping[str, float]]
"""Scores by row and column."""

_HEADINGS = {
    "macro_f1": "Macro-F1",
    "micro_f1": "Micro-F1",
    "roc_auc": "ROC-AUC",
    "average_precision": "AP",
    "count": "Count",
    "log_loss": "Log loss",
    "mae": "MAE",
    "rmse": "RMSE",
    "r2": "R²",
    "importance": "Importance",
    "threshold": "Threshold",
    "nmi": "NMI",
    "ari": "ARI",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "support": "Nodes",
    "attention": "Attention",
    "influence": "Influence",
}
_AT_RANK = {"recall": "Recall", "ndcg": "NDCG"}
_COLD_GROUPS = {"cold_sources": "sources", "cold_targets": "edges to targets"}
_MOST_CLASSES = 30
_MAIN_PATH_COUNT = 5
_SPLITS_TITLE = "Part"

PATHS_TITLE = "Path"
FINAL_NOTE = "The saved model then learned from every label, so it has no test score."


class ScoreTable(NamedTuple):
    """A table's `headings`, its `rows`, each with its name first, and a `note` on what it leaves out."""

    headings: list[str]
    rows: list[list[str]]
    note: str = ""


def score_tables(metrics: Mapping[str, Any]) -> dict[str, ScoreTable]:
    """A table for each group of scores in the `metrics` that `train` returns, by its title."""
    spreads, has_spreads = _tables(metrics["std"]), len(metrics["runs"]) > 1
    tables = {}
    for title, means in _tables(metrics["mean"]).items():
        if means:
            tables[title] = _as_text(title, means, spreads[title] if has_spreads else None)
    classes = len(metrics["mean"].get("thresholds", ()))
    if classes > _MOST_CLASSES:
        tables["Class"] = tables["Class"]._replace(note=f"metrics.json holds all {classes} classes.")
    return tables


def build_main_tables(metrics: Mapping[str, Any]) -> list[ScoreTable]:
    """Return two tables of `score_tables(metrics)`, where the run has them: the scores, and the leading paths.

    The latter has up to `_MAIN_PATH_COUNT` paths with a positive importance, in descending order. A run without
    importance has their attention instead.
    """
    tables = score_tables(metrics)
    main_tables = [tables[_SPLITS_TITLE]] if _SPLITS_TITLE in tables else []
    key = "importance" if metrics["mean"].get("importance") else "attention"
    scores = metrics["mean"].get(key, {})
    ranked = sorted((name for name in scores if round(scores[name], 4) > 0), key=scores.get, reverse=True)
    if ranked:
        means = {name: {key: scores[name]} for name in ranked[:_MAIN_PATH_COUNT]}
        spreads = _tables(metrics["std"])[PATHS_TITLE] if len(metrics["runs"]) > 1 else None
        note = f"--verbose lists all {len(scores):,}." if len(means) < len(scores) else ""
        main_tables.append(_as_text(PATHS_TITLE, means, spreads)._replace(note=note))
    return main_tables


def members_note(metrics: Mapping[str, Any]) -> list[str]:
    """The sentence on the trees' weight in the run with these `metrics`, or none if they have no weight."""
    share = metrics["mean"].get("members", {}).get("trees")
    return [f"The trees have {share:.0%} of the weight, and the network {1 - share:.0%}."] if share else []


def graph_note(metrics: Mapping[str, Any]) -> list[str]:
    """The sentence that the graph adds nothing, if most seeds in `metrics` find so."""
    verdicts = [run["graph_helps"] for run in metrics["runs"]]
    if verdicts.count(False) > verdicts.count(True):
        return ["The graph adds nothing that validation can tell from chance: the best baseline does as well."]
    return []


def heading(key: str) -> str:
    """The heading of the score `key`, such as Recall@20 for `recall_at_20`."""
    score, _, rank = key.partition("_at_")
    return f"{_AT_RANK[score]}@{rank}" if rank else _HEADINGS[key]


def _tables(scores: Mapping[str, Any]) -> dict[str, Rows]:
    """The rows of each table, by its title."""
    per_class = scores.get("per_class", {})
    thresholds = list(scores.get("thresholds", {}).items())[:_MOST_CLASSES]
    baselines = {f"baseline: {name}": row for name, row in scores["baselines"].items()}
    parts = [(part, scores[part]) for part in ("test", "validation") if part in scores]
    by_path: dict[str, dict[str, float]] = {}
    for key in ("attention", "influence", "importance"):
        for name, value in scores.get(key, {}).items():
            by_path.setdefault(name, {})[key] = value
    # An empty group has its count, and no scores.
    cold = {name: scores[key] for key, name in _COLD_GROUPS.items() if len(scores.get(key, ())) > 1}
    return {
        _SPLITS_TITLE: dict([*parts[:1], *baselines.items(), *parts[1:]]),  # baselines are scored on the first part
        "Without history": cold,
        "Class": {name: {**per_class.get(name, {}), "threshold": threshold} for name, threshold in thresholds},
        "SVM trained on": {f"{float(key):.0%} of the test nodes": row for key, row in scores.get("svm", {}).items()},
        "Clusters": {"K-means": scores["kmeans"]} if "kmeans" in scores else {},
        PATHS_TITLE: by_path,
    }


def _as_text(title: str, means: Rows, spreads: Rows | None) -> ScoreTable:
    def cell(row: str, key: str) -> str:
        if key not in means[row]:
            return "-"
        if key in ("support", "count"):
            return f"{means[row][key]:,.0f}"
        if spreads is None:
            return f"{means[row][key]:z.4f}"
        return f"{means[row][key]:z.4f} ± {spreads[row][key]:.4f}"

    keys = list(dict.fromkeys(key for scores in means.values() for key in scores))
    rows = [[row, *(cell(row, key) for key in keys)] for row in means]
    return ScoreTable([title, *map(heading, keys)], rows)
