"""The accuracy figures of `docs/results.md`: means and standard deviations over seeds, in percent."""

import math
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lspi_model
import lspi_prep

from .timing import data_dir

COLUMNS = {
    "Test Macro-F1": ("test", "macro_f1"),
    "Test Micro-F1": ("test", "micro_f1"),
    **{
        f"SVM {kind} {share}": ("svm", share, f"{kind}_f1")
        for kind in ("macro", "micro")
        for share in ("0.8", "0.6", "0.4", "0.2")
    },
    "NMI": ("kmeans", "nmi"),
    "ARI": ("kmeans", "ari"),
    **{
        f"{part} {key}": (part, key)
        for part in ("test", "popularity")
        for key in ("roc_auc", "average_precision", "recall_at_20")
    },
}


def _cases(folder: Path) -> Iterator[tuple[str, Any, dict[str, Any], dict[str, Any]]]:
    """A name, a graph, and what differs from a plain build and from ten plain runs."""
    for name in ("acm", "imdb", "yelp"):
        graph = lspi_prep.load_dataset(name)
        yield name, graph, {}, {}
        yield f"{name}, chosen paths", graph, {"metapaths": []}, {}
        yield f"{name}, paper recipe", graph, {"degree": "normalized"}, {"recipe": "paper", "runs": 5}
    unpruned, han = {"metapaths": ["PAP", "PSP"], "tau": math.inf}, {"model": "han", "runs": 5}
    for name, changes in (
        ("", {}),
        (", paper recipe", {"recipe": "paper"}),
    ):
        yield f"acm, HAN{name}", lspi_prep.load_dataset("acm"), unpruned, han | changes
    for name in ("ACM", "IMDB", "Freebase"):
        shutil.unpack_archive(data_dir() / "hgb" / f"{name}.zip", folder if name == "Freebase" else folder / name)
        yield f"HGB {name}", lspi_prep.load_graph(folder / name), {}, {"runs": 3}
    for name, data, models, runs in (
        ("movies", "imdb-table", ("auto", "mlp"), 3),
        ("lastfm", "lastfm", ("lspi", "han"), 3),
    ):
        shutil.copytree(data_dir() / data, folder / name, copy_function=shutil.copyfile).chmod(0o755)
        graph = lspi_prep.load_graph(
            shutil.copy(Path(__file__).parents[1] / "examples" / f"{name}.toml", folder / name)
        )
        yield from ((f"{name}, {model}", graph, {}, {"model": model, "runs": runs}) for model in models)


def run(folder: Path) -> Iterator[dict[str, str]]:
    for name, graph, build, settings in _cases(folder):
        lspi_prep.build(graph, folder / "built.h5", **build)
        metrics = lspi_model.train(folder / "built.h5", **{"runs": 10} | settings)
        yield {"Case": name, "Seeds": str(len(metrics["runs"]))} | {
            heading: _cell(metrics, keys) for heading, keys in COLUMNS.items()
        }


def _cell(metrics: dict[str, Any], keys: tuple[str, ...]) -> str:
    mean, std = metrics["mean"], metrics["std"]
    for key in keys:
        if key not in mean:
            return "-"
        mean, std = mean[key], std[key]
    return f"{100 * mean:.2f} ± {100 * std:.2f}"
