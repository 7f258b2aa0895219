"""From a table of purchases to every user's suggestions, by the commands with no options, at two sizes."""

import json
from collections.abc import Iterator
from pathlib import Path

from .graphs import write_purchases
from .timing import command, duration

USERS = (100_000, 1_000_000)


def run(folder: Path) -> Iterator[dict[str, str]]:
    for users in USERS:
        source = write_purchases(users, folder / str(users))
        artifact, saved = source / "built.h5", source / "run"
        costs = {
            "Build": command("lspi-prep", "build", "--graph", source, "--out", artifact),
            "Train": command("lspi-train", artifact, "--out", saved),
            "Predict": command("lspi-predict", saved, artifact, "--top", 20, "--out", source / "links.parquet"),
        }
        (result,) = json.loads((saved / "metrics.json").read_text())["runs"]
        yield {
            "Users": f"{users:,}",
            **{name: str(cost) for name, cost in costs.items()},
            "All three": duration(sum(cost.seconds for cost in costs.values())),
            "Recall@20": f"{100 * result['test']['recall_at_20']:.2f}",
            "Best single score": f"{100 * result['baselines']['best single score']['recall_at_20']:.2f}",
        }
