"""What a study's results say, in sentences."""

from typing import Any

from lspi_prep.errors import counted

from ..reports.wording import ONE_SEED, listed
from .results import HEADINGS, StudyResult, estimate

_NAMES = {
    "compare": ("{model}", "“{model}”"),
    "ablation": ("{variant}", "“{variant}”"),
    "lengths": ("{model} on {path}", "the doubled path"),
    "robustness": ("{model} on the whole graph", "deleting {deleted}"),
}
"""How each study's conclusion calls the row that others are set against, and those others."""
_WITHIN_MODELS = ("lengths", "robustness")
"""The studies in which a row is set against its own model's first row. In the others, it is against the study's."""
_LEADS = {
    "better": "It is beaten by",
    "worse": "It does better than",
    "alike": "Within the seeds' spread, it cannot be told from",
}
_ONE_SEED_LEADS = {
    "better": "On this seed, it is behind",
    "worse": "On this seed, it is ahead of",
    "alike": "It ties with",
}


def conclude(result: StudyResult, degree: str) -> list[str]:
    """The conclusion of `result`. A sweep's is a recommendation under the `degree` measure."""
    rows = [row for row in result.rows() if row["runs"]]
    key = result.main_score()
    if key is None:
        return ["No trial has a score, so there is nothing to conclude."]
    if result.study == "sweep":
        return [result.recommendation(degree), *_near_the_best(result, rows)]
    groups: dict[str, list[dict[str, Any]]] = {}
    for row in rows:
        groups.setdefault(row["model"] if result.study in _WITHIN_MODELS else "", []).append(row)
    sentences = [_against_first(group, key, *_NAMES[result.study]) for group in groups.values()]
    if len(rows) > 1 and rows[0]["runs"] == 1:
        sentences.append(ONE_SEED)
    return sentences


def _against_first(rows: list[dict[str, Any]], key: str, first_name: str, name: str) -> str:
    """The score `key` of the first of `rows`, and which others do better, worse or alike. The names format a row."""
    first, *others = rows
    opening = f"{first_name.format(**first)} has a {HEADINGS[key]} of {estimate(first, key)}."
    if not others:
        return f"{opening} No other variant could be set against it."
    names: dict[str, list[str]] = {"better": [], "worse": [], "alike": []}
    for row in others:
        verdict = estimate(row, key).against(estimate(first, key), key)
        names[verdict].append(f"{name.format(**row)} ({row[key]:.4f})")
    leads = _LEADS if first["runs"] > 1 else _ONE_SEED_LEADS
    return " ".join([opening, *(f"{leads[verdict]} {listed(found)}." for verdict, found in names.items() if found)])


def _near_the_best(result: StudyResult, rows: list[dict[str, Any]]) -> list[str]:
    """A sentence, if there is one to say, on how many of a sweep's `rows` do as well as the recommended one."""
    key = result.main_score(("validation",))
    if key is None or len(rows) == 1:
        return []
    if rows[0]["runs"] == 1:
        return [ONE_SEED]
    best = estimate(result.best_row(key), key)
    alike = sum(estimate(row, key).against(best, key) == "alike" for row in rows) - 1
    others = counted(len(rows) - 1, "other setting")
    if not alike:
        return [f"Its lead over the {others} is greater than the seeds' spread."]
    return [f"Its lead over {alike} of the {others} is within the seeds' spread, and may be chance."]
