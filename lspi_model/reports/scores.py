"""The sections on a run's scores and on the importance of its paths."""

from ..runs.baselines import OWN_FEATURES
from ..runs.score_tables import FINAL_NOTE, PATHS_TITLE, graph_note, heading, members_note, score_tables
from .blocks import Block, Cell, Section, Table
from .saved_run import SavedRun
from .wording import ONE_SEED, Estimate, listed, merit

_MAIN_SCORES = ("recall_at_20", "mae", "roc_auc", "macro_f1")
"""The conclusion quotes the first of these that a run has."""
_NAMED_PATHS = 3
_LEAST_IMPORTANCE = 0.1
"""The conclusion names a path only if it has this share of the greatest importance."""
_NEGLIGIBLE = 5e-5
"""A smaller importance is shown as 0.0000."""


def scores_section(run: SavedRun) -> Section:
    """The scores of `run` beside its baselines, and what they say."""
    metrics = run.metrics
    about = [f"The baselines are scored on the {run.part} part."]
    if len(metrics["runs"]) > 1 and OWN_FEATURES in metrics["mean"]["baselines"]:
        about.append(f"That of {OWN_FEATURES} is trained with the first seed only.")
    blocks: list[Block] = [" ".join([*about, *members_note(metrics)])]
    tables = score_tables(metrics)
    tables.pop(PATHS_TITLE, None)
    blocks += [Table(table.headings, table.rows, caption=table.note) for table in tables.values()]
    findings = [*_against_baselines(run), *graph_note(metrics)]
    if metrics["final"]:
        findings.append(f"{FINAL_NOTE} The scores and errors here are those of the training before, on validation.")
    elif "test" not in metrics["mean"] and "validation" in metrics["mean"]:
        findings.append("There is no test part. Validation also chose the model, so its scores may be too good.")
    return Section("Scores", blocks, findings)


def importance_section(run: SavedRun) -> Section:
    """What validation loses without each path of `run`, the most important first."""
    names = run.metrics["mean"].get("importance", {})
    estimates = {name: _estimate(run, "importance", name) for name in names}
    if not estimates:
        return Section("Importance", ["This run has no importance to show: it needs paths and a validation part."])
    ranked = sorted(estimates, key=lambda name: -estimates[name].mean)
    widest = max(_NEGLIGIBLE, *(abs(estimate.mean) for estimate in estimates.values()))
    rows: list[list[str | Cell]] = [
        [name, Cell(str(estimates[name]), estimates[name].mean / widest)] for name in ranked
    ]
    about = (
        "A path's importance is how much worse validation gets without it. "
        "Paths that say the same thing can each seem unimportant."
    )
    least = max(_LEAST_IMPORTANCE * estimates[ranked[0]].mean, _NEGLIGIBLE)
    leading = [name for name in ranked if estimates[name].mean > max(least, estimates[name].spread or 0)]
    finding = "No single path clearly matters on validation."
    if leading:
        finding = f"The model relies most on {listed(leading[:_NAMED_PATHS])}."
    return Section("Importance", [about, Table(["Path", "Importance"], rows)], [finding])


def _against_baselines(run: SavedRun) -> list[str]:
    """Sentences on the main score of `run` and on its best baseline."""
    means = run.metrics["mean"]
    key = next((key for key in _MAIN_SCORES if key in means.get(run.part, {})), None)
    if key is None:
        return ["The run has no held-out part to be scored on."]
    own = _estimate(run, run.part, key)
    opening = f"The model's {run.part} {heading(key)} is {own}."
    baselines = {name: _estimate(run, "baselines", name, key) for name, row in means["baselines"].items() if key in row}
    if not baselines:
        return [opening]
    name = max(baselines, key=lambda name: merit(key, baselines[name].mean))
    verdicts = {
        "better": "That is better than",
        "worse": "That is worse than",
        "alike": "That ties with" if own.spread is None else "Within the seeds' spread, that cannot be told from",
    }
    verdict = verdicts[own.against(baselines[name], key)]
    sentence = f"{opening} {verdict} the best baseline, “{name}”, at {baselines[name].mean:.4f}."
    return [f"{sentence} {ONE_SEED}" if own.spread is None else sentence]


def _estimate(run: SavedRun, *keys: str) -> Estimate:
    """The score that the nested `keys` lead to in the means and spreads of `run`."""
    mean, spread = run.metrics["mean"], run.metrics["std"]
    for key in keys:
        mean, spread = mean[key], spread[key]
    return Estimate(mean, spread if len(run.metrics["runs"]) > 1 else None)
