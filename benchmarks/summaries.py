"""Path summaries against DuckDB's joins and featuretools, which `LSPI_PEER_PYTHON` may have in place of this Python."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import lspi_prep
from lspi_prep.graph.columns import Column
from lspi_prep.graph.encoding import fit_encoding
from lspi_prep.paths.syntax import parse_metapath
from lspi_prep.summaries.computing import summarise
from lspi_prep.summaries.hops import Hops
from lspi_prep.summaries.planning import plan_summaries
from lspi_prep.workers import block_map

from .timing import best_of, data_dir, duration, ratio


def shop(customers: int, hops: int) -> list[pd.DataFrame]:
    """Customers with ten orders each on average and, for two `hops`, three items an order, in random row order."""
    rng = np.random.default_rng(0)
    levels = [pd.DataFrame({"id": np.arange(customers)})]
    for count in (10 * customers, 30 * customers)[:hops]:
        parents = (len(levels[-1]) * rng.random(count) ** 2).astype(np.int64)
        levels.append(pd.DataFrame({"id": np.arange(count), "parent": parents}))
    for name in "abcd":
        levels[-1][name] = np.where(rng.random(count) < 0.05, np.nan, rng.lognormal(size=count))
    return levels


def badges(folder: Path) -> list[pd.DataFrame]:
    """The users and posts of the task in `folder`, with row numbers as ids."""
    users, posts = pd.read_parquet(folder / "users.parquet"), pd.read_parquet(folder / "posts.parquet")
    parents = pd.Index(users["id"]).get_indexer(posts["OwnerUserId"])
    numbers = posts.loc[parents >= 0, ["Score", "ViewCount", "AnswerCount", "CommentCount"]].astype(float)
    level = numbers.assign(id=np.arange(len(numbers)), parent=parents[parents >= 0]).reset_index(drop=True)
    return [pd.DataFrame({"id": np.arange(len(users))}), level]


def ours(levels: list[pd.DataFrame]) -> tuple[float, float]:
    """The seconds from the key columns to the summaries, with the edges' sorting, and the sum of the first column."""
    names = [name for name in levels[-1] if name not in ("id", "parent")]
    columns = tuple(Column(name, "numeric", levels[-1][name].to_numpy()) for name in names)
    encoding, features = fit_encoding(columns)
    types = [f"level{number}" for number in range(len(levels))]
    nodes = {name: lspi_prep.NodeSet(len(level)) for name, level in zip(types, levels, strict=True)}
    nodes[types[-1]] = lspi_prep.NodeSet(len(levels[-1]), None, features, columns, encoding)
    checked = lspi_prep.Graph(nodes, (), types[0]).nodes

    def work() -> lspi_prep.PathSummaries:
        relations = []
        for parent, child, level in zip(types, types[1:], levels[1:], strict=False):
            shape, ends = (nodes[parent].count, len(level)), (level["parent"].to_numpy(), level["id"].to_numpy())
            relations.append(lspi_prep.Relation.from_edges((parent, "has", child), shape, *ends))
        hops = Hops(lspi_prep.Graph(checked, tuple(relations), types[0]))
        (plan,) = plan_summaries(hops, [parse_metapath(hops.graph, "-".join(types))])
        with block_map() as threads:
            return summarise(hops, plan, threads)

    summaries = work()
    sums = summaries.values[:, summaries.names.index(f"{summaries.path.name}: sum({names[0]})")]
    return best_of(work, 5), float(sums.sum(dtype=np.float64))


def cases() -> Iterator[tuple[str, list[pd.DataFrame]]]:
    """Each input's name and tables. The badges task is read from `tasks/`, beside the datasets."""
    for hops in (1, 2):
        for customers in (10_000, 100_000):
            levels = shop(customers, hops)
            yield f"{('One hop', 'Two hops')[hops - 1]}, {len(levels[-1]):,} rows", levels
    levels = badges(data_dir().parent / "tasks" / "badges")
    yield f"Stack Exchange posts, {len(levels[-1]):,} rows", levels


def run(folder: Path) -> Iterator[dict[str, str]]:
    """Write the inputs to the scratch `folder`, and yield a row of timings for each."""
    script = [os.environ.get("LSPI_PEER_PYTHON", sys.executable), str(Path(__file__).with_name("summaries_peers.py"))]
    for case, (name, levels) in enumerate(cases()):
        tables = folder / str(case)
        tables.mkdir()
        for number, level in enumerate(levels):
            level.to_parquet(tables / f"level{number}.parquet")
        seconds, total = ours(levels)
        row = {"Input": name, "lspi": duration(seconds)}
        peers = json.loads(subprocess.run([*script, tables], check=True, capture_output=True).stdout)
        for peer, (their_seconds, their_total) in peers.items():
            np.testing.assert_allclose(total, their_total, rtol=1e-6)
            row[peer] = f"{duration(their_seconds)} ({ratio(their_seconds, seconds)})"
        yield row
