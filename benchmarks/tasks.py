"""Jobs on real tables, run with no options and scored on withheld answers, beside a hand-made baseline.

LSPI_TASKS_DIR holds a folder for each job: its tables, a `graph.toml`, `answers.parquet`, and a `task.json` with the
`metric`, the `baseline` and its `method`. LSPI_TASKS may name some of them, joined by commas.
"""

import json
import os
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import lspi_model
import lspi_prep

from .timing import duration

SEEDS = 3
TOP = 20


def score(metric: str, run: Path, artifact: Path, answers: pd.DataFrame) -> float:
    if metric == f"recall_at_{TOP}":
        links = pd.DataFrame(lspi_model.predict(run, artifact, top=TOP).columns())
        hits = answers.astype(str).merge(links[["source", "target"]].astype(str).assign(hit=1), how="left")
        return 100 * hits.hit.fillna(0).groupby(hits.source).mean().mean()
    table = pd.DataFrame(lspi_model.predict(run, artifact, nodes=answers.id.astype(str).tolist()).columns())
    if metric == "mae":
        return float(np.abs(table.prediction.to_numpy() - answers.answer.to_numpy(float)).mean())
    return 100 * roc_auc_score(answers.answer, table.p_1)


def run(folder: Path) -> Iterator[dict[str, str]]:
    tasks = Path(os.environ["LSPI_TASKS_DIR"])
    for name in os.environ.get("LSPI_TASKS", ",".join(sorted(path.name for path in tasks.iterdir()))).split(","):
        task, answers = (
            json.loads((tasks / name / "task.json").read_text()),
            pd.read_parquet(tasks / name / "answers.parquet"),
        )
        artifact, started = folder / f"{name}.h5", time.perf_counter()
        lspi_prep.build(lspi_prep.load_graph(tasks / name), artifact)
        built = time.perf_counter()
        lspi_model.train(artifact, folder / name, runs=SEEDS)
        trained = time.perf_counter()
        scores = [score(task["metric"], seed, artifact, answers) for seed in sorted((folder / name).glob("seed-*"))]
        yield {
            "Task": name,
            "Metric": task["metric"],
            "lspi": f"{np.mean(scores):.2f} ± {np.std(scores, ddof=1):.2f}",
            "Baseline": f"{task['baseline']:.2f}",
            "Build": duration(built - started),
            "Training, a seed": duration((trained - built) / SEEDS),
        }
