"""What a page is made of. All text is plain, and `page.html` escapes it. A plain `str` is a paragraph."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple


class Cell(NamedTuple):
    """A table's cell.

    Attributes:
        text: What it says.
        bar: From -1 to 1, the length of a bar beside the text; or None for no bar.
        shade: From 0 to 1, how dark its background is.
    """

    text: str
    bar: float | None = None
    shade: float = 0.0


@dataclass(frozen=True)
class Table:
    """A table.

    Attributes:
        headings: Each column's heading.
        rows: Each row's cells.
        labels: How many of the first columns hold text. The others hold numbers.
        caption: A line under it.
    """

    kind: ClassVar[str] = "table"

    headings: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    labels: int = 1
    caption: str = ""


@dataclass(frozen=True)
class Lines:
    """Some `lines` whose indentation is kept, as the commands print them."""

    kind: ClassVar[str] = "lines"

    lines: Sequence[str]


class Plot(NamedTuple):
    """A plot's `title`, and its `svg` file in base64."""

    title: str
    svg: str


@dataclass(frozen=True)
class Plots:
    """Some `plots` side by side over one `caption`. The `legend` has a colour and a name for each entry."""

    kind: ClassVar[str] = "plots"

    plots: Sequence[Plot]
    caption: str
    legend: Sequence[tuple[str, str]] = ()


@dataclass(frozen=True)
class Case:
    """One explained prediction: a `title`, a `note` on its scale, and the `table` of its paths and their evidence."""

    kind: ClassVar[str] = "case"

    title: str
    note: str
    table: Table


type Block = str | Table | Lines | Plots | Case


class Section(NamedTuple):
    """A part of a page: its `title`, its `blocks`, and the `findings` that it adds to the page's conclusion."""

    title: str
    blocks: Sequence[Block]
    findings: Sequence[str] = ()
