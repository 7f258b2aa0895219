"""Default trainings on inputs that are large in different ways: nodes, classes, categories and ids."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import lspi_prep

from .graphs import CLASSES, make_graph
from .timing import command

BOTH_PATHS = ["0-1-0", "0-2-0"]


def make_categories(rows: int, categories: int) -> lspi_prep.Graph:
    """Orders of shops, whose label follows a number and a `product` column with so many `categories`."""
    rng = np.random.default_rng(0)
    products, amounts = rng.integers(categories, size=rows), rng.standard_normal(rows)
    returned = rng.standard_normal(categories)[products] + amounts + rng.standard_normal(rows) > 1
    orders = pd.DataFrame(
        {
            "id": np.arange(rows),
            "shop": rng.integers(rows // 20, size=rows),
            "product": np.char.add("p", products.astype(str)),
            "amount": amounts,
            "returned": returned,
        }
    )
    table = {"frame": orders, "id": "id", "label": "returned", "features": ["amount"], "categorical": ["product"]}
    edges = {"frame": orders, "source": {"type": "order", "column": "id"}, "target": {"type": "shop", "column": "shop"}}
    return lspi_prep.from_frames(target="order", nodes={"order": table}, edges=[edges])


INPUTS: dict[str, tuple[Callable[[], lspi_prep.Graph], list[str]]] = {
    f"736,000 papers, {CLASSES} classes": (partial(make_graph, 736_000), BOTH_PATHS),
    "736,000 papers, 349 classes": (partial(make_graph, 736_000, classes=349), BOTH_PATHS),
    "100,000 papers, 3,000 classes": (partial(make_graph, 100_000, classes=3000), BOTH_PATHS),
    "500,000 orders, 100,000 categories": (partial(make_categories, 500_000, 100_000), ["order-shop-order"]),
    "1,000,000 papers without features": (partial(make_graph, 1_000_000, features=None), ["0-1-0"]),
}


def run(folder: Path) -> Iterator[dict[str, str]]:
    """A row for each of the `INPUTS`, which is built, trained and predicted in `folder`."""
    artifact, table = folder / "graph.h5", folder / "predicted.csv"
    for number, (name, (make, paths)) in enumerate(INPUTS.items()):
        lspi_prep.build(make(), artifact, metapaths=paths, tau=0, top_t=100)
        out = folder / f"run{number}"
        trained = command("lspi-train", artifact, "--out", out)
        predicted = command("lspi-predict", out, artifact, "--out", table)
        validation = json.loads((out / "metrics.json").read_text())["mean"]["validation"]
        yield {
            "Input": name,
            "lspi-train": str(trained),
            "lspi-predict": str(predicted),
            "CSV": f"{table.stat().st_size / 1e6:,.0f} MB",
            "Validation Macro-F1": f"{100 * validation['macro_f1']:.1f}",
        }
        artifact.unlink()
