"""Summaries as of each row's time, against DuckDB's as-of join and featuretools with cutoff times.

`LSPI_PEER_PYTHON` may have the peers in place of this Python.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from msgspec.structs import replace

import lspi_prep
from lspi_prep.graph.columns import Column
from lspi_prep.paths.syntax import parse_metapath
from lspi_prep.summaries.computing import summarise
from lspi_prep.summaries.planning import plan_summaries
from lspi_prep.summaries.timelines import hops_of
from lspi_prep.workers import block_map

from .graphs import dated_visits
from .timing import best_of, data_dir, duration, ratio


def seconds_of(times: pd.Series) -> Column:
    return Column("time", "time", times.to_numpy("datetime64[us]").astype(np.int64) / 1e6)


def ours(rows: pd.DataFrame, events: pd.DataFrame) -> tuple[float, float, float]:
    """The seconds for the peers' statistics and for the default ones, with the sorting, and the sum of one column."""
    customers, stores = int(max(rows.customer.max(), events.customer.max())) + 1, int(events.store.max()) + 1
    nodes = {
        "row": lspi_prep.NodeSet(len(rows), time=seconds_of(rows.time)),
        "customer": lspi_prep.NodeSet(customers),
        "store": lspi_prep.NodeSet(stores),
    }
    columns = [Column(name, "numeric", events[name].to_numpy(float)) for name in ("value", "lines")]
    relations = (
        lspi_prep.Relation.from_edges(("row", "of", "customer"), (len(rows), customers), rows.index, rows.customer),
        lspi_prep.Relation.from_edges(
            ("customer", "visits", "store"),
            (customers, stores),
            events.customer,
            events.store,
            columns=columns,
            time=seconds_of(events.time),
        ),
    )
    graph = lspi_prep.Graph(nodes, relations, "row")
    (default,) = plan_summaries(hops_of(graph), [parse_metapath(graph, "row-customer-store")])
    default = replace(default, mixes=())
    plain = tuple(number for number in default.numbers if number.window is None and number.equals is None)
    same = replace(default, counts=("count",), numbers=plain, pauses=())
    with block_map() as threads:
        summaries = summarise(hops_of(graph), same, threads)
        seconds = [best_of(lambda plan=plan: summarise(hops_of(graph), plan, threads)) for plan in (same, default)]
    sums = summaries.values[:, summaries.names.index("row-customer-store: sum(value)")]
    return seconds[0], seconds[1], float(sums.sum(dtype=np.float64))


def cases() -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    """Each input's name, rows and events. The churn task is read from `tasks/`, beside the datasets."""
    for rows, dates in ((10_000, 10), (10_000, 100), (1_000_000, 10), (1_000_000, 100), (1_000_000, None)):
        yield f"{rows:,} rows of {dates or 'distinct'} dates, {10 * rows:,} events", *dated_visits(rows, dates)
    folder = data_dir().parent / "tasks" / "churn"
    tables = [pd.read_parquet(folder / f"{name}.parquet") for name in ("cases", "baskets")]
    yield "Households, 23,935 rows, 142,672 events", *(t.rename(columns={"household": "customer"}) for t in tables)


def run(folder: Path) -> Iterator[dict[str, str]]:
    """Write the inputs to the scratch `folder`, and yield a row of timings for each."""
    script = [os.environ.get("LSPI_PEER_PYTHON", sys.executable), str(Path(__file__).with_name("cutoffs_peers.py"))]
    for name, rows, events in cases():
        rows[["customer", "time"]].to_parquet(folder / "rows.parquet")
        events.to_parquet(folder / "events.parquet")
        seconds, default_seconds, total = ours(rows, events)
        row = {"Input": name, "lspi": duration(seconds), "With recent windows": duration(default_seconds)}
        peers = json.loads(subprocess.run([*script, folder], check=True, capture_output=True).stdout)
        for peer, (their_seconds, their_total) in peers.items():
            if their_total is not None:
                np.testing.assert_allclose(total, their_total, rtol=1e-6)
            extrapolated = "*" if their_total is None else ""
            row[peer] = f"{duration(their_seconds)}{extrapolated} ({ratio(their_seconds, seconds)})"
        yield row
