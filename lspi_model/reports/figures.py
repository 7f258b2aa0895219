"""Plots for pages. They are SVG whose text stays text, so that the browser's fonts draw every script."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import Any

from lspi_prep.errors import optional

from .blocks import Plot

matplotlib = optional("matplotlib", "plot")
Figure = optional("matplotlib.figure", "plot").Figure

COLOURS = ("#1b7eb5", "#d95f02", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#7f7f7f", "#bcbd22", "#17becf")
WIDTH = 3.6
"""In inches. A plot this wide fits a phone without scaling."""

_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "lspi",  # so that the same results give the same page
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def plot(title: str, draw: Callable[[Any], None], height: float = 2.9) -> Plot:
    """The plot called `title`, `height` inches high, on whose matplotlib axes `draw` draws."""
    buffer = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # matplotlib only measures the text
        figure = Figure((WIDTH, height), layout="constrained")
        draw(figure.add_subplot())
        figure.savefig(buffer, format="svg", dpi=170, metadata={"Date": None})
    return Plot(title, base64.b64encode(buffer.getvalue()).decode())


def colour(number: int) -> str:
    """The colour of the series with this `number`. They repeat after `len(COLOURS)`."""
    return COLOURS[number % len(COLOURS)]
