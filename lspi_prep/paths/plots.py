"""The degree distributions of meta-paths (the paper's Figure 2)."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ..arguments import checked_arguments
from ..errors import LspiError, optional, unknown
from ..files import PathLike, replacing
from .statistics import PathStatistics

MAX_BINS = 40


@checked_arguments
def plot_degrees(paths: Iterable[PathStatistics], out: PathLike) -> None:
    """Draw a histogram of degrees per path, with T marked on large ones.

    Args:
        paths: Statistics from `measure`, `build` or `Artifact.paths`.
        out: The file to write. Its suffix chooses PNG, SVG, PDF or JPEG.
    """
    paths = list(paths)
    if not paths:
        raise LspiError("There are no degrees to plot, as no meta-path is measured. Name one with --metapath.")
    if not all(isinstance(path, PathStatistics) for path in paths):
        raise LspiError("paths must be the statistics that measure or build gives, not names or candidates.")
    columns = 2 if len(paths) == 4 else min(len(paths), 3)
    rows = math.ceil(len(paths) / columns)
    figure = optional("matplotlib.figure", "plot").Figure((4.2 * columns, 3 * rows), layout="constrained")
    kind = Path(out).suffix.lower().removeprefix(".") or "png"
    if kind not in ("png", "svg", "pdf", "jpg", "jpeg"):
        raise unknown("plot format", kind, ("png", "svg", "pdf", "jpg"))
    for number, path in enumerate(paths, 1):
        _draw_histogram(figure.add_subplot(rows, columns, number), path)
    with replacing(out) as temporary:
        figure.savefig(temporary, format=kind, dpi=130)


def _draw_histogram(axes: Any, path: PathStatistics) -> None:
    max_degree = int(path.degrees.max())
    bin_width = math.ceil((max_degree + 1) / MAX_BINS)
    bin_edges = np.arange(0, max_degree + bin_width + 1, bin_width) - 0.5
    axes.hist(path.degrees, bin_edges, color="#d95f02" if path.large else "#1b7eb5")
    if path.top_t is not None and path.top_t <= bin_edges[-1]:
        axes.axvline(path.top_t, color="black", linestyle="--", label=f"T = {path.top_t}")
        axes.legend(frameon=False)
    size = "large" if path.large else "small"
    axes.set_title(f"{path.name}\n{size}, mean {path.degrees.mean():,.1f}", parse_math=False, size=10)
    axes.set(xlabel="neighbours", ylabel="nodes")
    axes.spines[["top", "right"]].set_visible(False)
