"""The peers of the `summaries` suite. This runs as a script, in a Python that has DuckDB and featuretools.

Its argument is a folder with `level0.parquet`, `level1.parquet` and perhaps `level2.parquet`. Each has an `id`, each
but the first a `parent`, and the last its number columns. It prints each peer's seconds and sum of the first column.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
import featuretools
import pandas as pd


def timed(call: Callable[[], float], repeats: int) -> tuple[float, float]:
    """The fewest seconds of so many `repeats` of `call`, and its result."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - started)
    return min(times), result


def with_duckdb(levels: list[pd.DataFrame], columns: list[str]) -> tuple[float, float]:
    """Join and group tables that are already loaded into the database."""
    database = duckdb.connect()
    for number, level in enumerate(levels):
        database.from_df(level).create(f"level{number}")
    functions = ("sum", "avg", "min", "max", "stddev_pop")
    aggregates = ", ".join(f'{f}("{column}") as {f}{n}' for n, column in enumerate(columns) for f in functions)
    joined = "level1" if len(levels) == 2 else "level1 join level2 on level2.parent = level1.id"
    query = (
        f"select * from level0 left join (select level1.parent, count(*), {aggregates} from {joined} group by 1) "
        "as grouped on grouped.parent = level0.id"
    )
    return timed(lambda: float(database.sql(query).fetchnumpy()["sum0"].sum()), 5)


def with_featuretools(levels: list[pd.DataFrame], columns: list[str]) -> tuple[float, float]:
    """Calculate only the same features, on an entity set that is already built."""
    entities = featuretools.EntitySet()
    for number, level in enumerate(levels):
        types = {column: "Double" for column in columns if column in level}
        entities.add_dataframe(level.copy(), f"level{number}", "id", logical_types=types)
        if number:
            entities.add_relationship(f"level{number - 1}", "id", f"level{number}", "parent")
    last, kinds = entities[f"level{len(levels) - 1}"], featuretools.primitives
    wanted = [(column, kind) for column in columns for kind in (kinds.Sum, kinds.Mean, kinds.Min, kinds.Max, kinds.Std)]
    features = [
        featuretools.Feature(last.ww[column], parent_dataframe_name="level0", primitive=kind)
        for column, kind in [*wanted, ("id", kinds.Count)]
    ]
    return timed(lambda: float(featuretools.calculate_feature_matrix(features, entities).iloc[:, 0].sum()), 2)


if __name__ == "__main__":
    tables = [pd.read_parquet(file) for file in sorted(Path(sys.argv[1]).glob("level?.parquet"))]
    numbers = [column for column in tables[-1] if column not in ("id", "parent")]
    print(json.dumps({"DuckDB": with_duckdb(tables, numbers), "featuretools": with_featuretools(tables, numbers)}))
