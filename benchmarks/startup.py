"""Whole commands on ACM, where start-up is most of the time."""

from collections.abc import Iterator
from pathlib import Path

from .timing import command


def run(folder: Path) -> Iterator[dict[str, str]]:
    artifact = folder / "acm.h5"
    build = ("lspi-prep", "build", "--dataset", "acm", "--out", artifact)
    costs = {
        "lspi-prep build, first run (compiles)": command(*build, NUMBA_CACHE_DIR=str(folder / "cache")),
        "lspi-prep build": command(*build, repeats=7),
        "Importing numba, scipy.sparse and h5py": command(
            "python", "-c", "import numba, scipy.sparse, h5py", repeats=7
        ),
        "lspi-prep --help": command("lspi-prep", "--help", repeats=3),
        "lspi-prep stats FILE.h5": command("lspi-prep", "stats", artifact, repeats=3),
    }
    for recipe in ("default", "paper"):
        runs = (command("lspi-train", artifact, "--recipe", recipe, "--out", folder / f"{recipe}{n}") for n in range(3))
        costs[f"lspi-train --recipe {recipe}"] = min(runs)
    return ({"Command": name, "Time, peak memory": str(cost)} for name, cost in costs.items())
