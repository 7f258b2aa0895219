"""The peers of the `cutoffs` suite. This runs as a script, in a Python that has DuckDB and featuretools.

Its argument is a folder with `rows.parquet` and `events.parquet`. It prints each peer's seconds and its total of the
sums of `value`, which is null where the seconds are extrapolated.
"""

import json
import sys
from pathlib import Path

import duckdb
import featuretools
import pandas as pd
from summaries_peers import timed

COLUMNS = ("value", "lines")
MOST_DATES = 10
"""featuretools makes a pass for each distinct cutoff. Of more, so many are timed, and the rest is extrapolated."""


def with_duckdb(rows: pd.DataFrame, events: pd.DataFrame) -> tuple[float, float]:
    """Running totals by a window function and one as-of join, on tables that are already loaded."""
    database = duckdb.connect()
    database.from_df(rows).create("cases")
    database.from_df(events).create("events")
    functions = ("sum", "avg", "min", "max", "stddev_pop")
    totals = ", ".join(f'{f}("{column}") over w as {f}_{column}' for column in COLUMNS for f in functions)
    query = (
        "select running.*, cases.time - running.time as since_latest, cases.time - first as since_first "
        f"from cases asof left join (select customer, time, count(*) over w, min(time) over w as first, {totals} "
        "from events window w as (partition by customer order by time)) as running using (customer, time)"
    )
    return timed(lambda: float(database.sql(query).fetchnumpy()["sum_value"].sum()), 3)


def with_featuretools(rows: pd.DataFrame, events: pd.DataFrame) -> tuple[float, float | None]:
    """Calculate the count and the columns' statistics at the cutoffs, on an entity set that is already built."""
    entities = featuretools.EntitySet()
    customers = pd.DataFrame({"customer": pd.concat([rows.customer, events.customer]).unique()})
    entities.add_dataframe(customers, "customers", "customer")
    types = dict.fromkeys(COLUMNS, "Double")
    entities.add_dataframe(events.drop(columns="store"), "events", "id", types, make_index=True, time_index="time")
    entities.add_relationship("customers", "customer", "events", "customer")
    kinds = featuretools.primitives
    wanted = [(column, kind) for column in COLUMNS for kind in (kinds.Sum, kinds.Mean, kinds.Min, kinds.Max, kinds.Std)]
    features = [
        featuretools.Feature(entities["events"].ww[column], parent_dataframe_name="customers", primitive=kind)
        for column, kind in [*wanted, ("id", kinds.Count)]
    ]
    dates = rows.time.drop_duplicates()
    cutoffs = rows[rows.time.isin(dates.sample(min(MOST_DATES, len(dates)), random_state=0))]
    seconds, total = timed(
        lambda: float(featuretools.calculate_feature_matrix(features, entities, cutoffs).iloc[:, 0].sum()), 1
    )
    return (seconds, total) if len(dates) <= MOST_DATES else (seconds * len(dates) / MOST_DATES, None)


if __name__ == "__main__":
    tables = [pd.read_parquet(Path(sys.argv[1], f"{name}.parquet")) for name in ("rows", "events")]
    tables = [table.astype({"time": "datetime64[ns]"}) for table in tables]
    print(json.dumps({"DuckDB": with_duckdb(*tables), "featuretools": with_featuretools(*tables)}))
