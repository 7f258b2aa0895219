"""A build of dated rows over ten times as many events, by the command with no options."""

from collections.abc import Iterator
from pathlib import Path

from .graphs import dated_visits
from .timing import command

MANIFEST = """target = "row"

[nodes.row]
file = "rows.parquet"
label = "left"
time = "time"
horizon = "28d"

[[edges]]
name = "of"
source = { type = "row" }
target = { type = "customer", column = "customer" }

[[edges]]
name = "visits"
file = "events.parquet"
source = { type = "customer", column = "customer" }
target = { type = "store", column = "store" }
time = "time"
features = ["value", "lines"]
"""


def run(folder: Path) -> Iterator[dict[str, str]]:
    (folder / "graph.toml").write_text(MANIFEST)
    for count, dates in ((100_000, 10), (1_000_000, 10), (1_000_000, None)):
        for name, table in zip(("rows", "events"), dated_visits(count, dates), strict=True):
            table.to_parquet(folder / f"{name}.parquet")
        cost = command("lspi-prep", "build", "--graph", folder, "--out", folder / "built.h5")
        yield {
            "Rows": f"{count:,}",
            "Events": f"{10 * count:,}",
            "Dates": str(dates or "all distinct"),
            "Build": str(cost),
            "Artifact": f"{(folder / 'built.h5').stat().st_size / 1e6:,.0f} MB",
        }
