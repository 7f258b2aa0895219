"""A synthetic shop's tables, in each file format, with a manifest for each job."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

START = np.datetime64("2024-01-01", "s")
SECOND = np.timedelta64(1, "s")
DAY = 86_400
CASE_DAYS = (150, 210, 270, 330)
HORIZON_DAYS = 28

_CUSTOMERS = 'file = "customers.{suffix}"\nid = "id"\nfeatures = ["age", "plan", "joined", "newsletter"]\n'
_PRODUCTS = '[nodes.product]\nfile = "products.{suffix}"\nid = "id"\nfeatures = ["price", "category"]\n'
_ORDERS = """[[edges]]
name = "ordered"
file = "orders.{suffix}"
source = {{ type = "customer", column = "customer" }}
target = {{ type = "product", column = "product" }}
features = ["amount", "quantity", "channel"]
"""
_CASES = f"""[nodes.case]
file = "cases.{{suffix}}"
id = "id"
label = "idle"
time = "date"
horizon = "{HORIZON_DAYS}d"
[[edges]]
name = "of"
source = {{{{ type = "case" }}}}
target = {{{{ type = "customer", column = "customer" }}}}
"""
MANIFESTS = {
    "classes": f'target = "customer"\n[nodes.customer]\nlabel = "left"\n{_CUSTOMERS}{_PRODUCTS}{_ORDERS}',
    "values": f'target = "customer"\n[nodes.customer]\nvalue = "worth"\n{_CUSTOMERS}{_PRODUCTS}{_ORDERS}',
    "dated": f'target = "case"\n{_CASES}[nodes.customer]\n{_CUSTOMERS}{_PRODUCTS}{_ORDERS}time = "date"\n',
}


class Shop(NamedTuple):
    """The tables.

    Attributes:
        customers: With the class `left` and the value `worth`, which depend on what they ordered.
        products: A tenth as many.
        orders: Ten for a customer on average, over one year.
        cases: A quarter of the customers at each of four dates, with whether they then stay `idle` for the horizon.
    """

    customers: pd.DataFrame
    products: pd.DataFrame
    orders: pd.DataFrame
    cases: pd.DataFrame


def make_shop(count: int) -> Shop:
    """A shop with `count` customers, in which both customers and products have hubs."""
    rng = np.random.default_rng(count)
    customer_ids = np.char.add("c", np.arange(count).astype(str))
    product_ids = np.char.add("p", np.arange(count // 10).astype(str))
    prices, categories = rng.lognormal(3, 1, len(product_ids)).round(2), rng.integers(12, size=len(product_ids))
    products = pd.DataFrame({"id": product_ids, "price": prices, "category": np.char.add("k", categories.astype(str))})

    buyers = (count * rng.random(10 * count) ** 2).astype(np.int64)
    bought = (len(product_ids) * rng.random(len(buyers)) ** 2).astype(np.int64)
    quantities, seconds = rng.geometric(0.4, len(buyers)), rng.integers(365 * DAY, size=len(buyers))
    orders = pd.DataFrame(
        {"customer": customer_ids[buyers], "product": product_ids[bought], "date": START + seconds * SECOND}
    )
    orders["amount"] = (quantities * prices[bought] * rng.uniform(0.7, 1, len(buyers))).round(2)
    orders["quantity"], orders["channel"] = quantities, rng.choice(["web", "app", "store"], len(buyers))

    ages, plans = rng.integers(18, 80, count), rng.choice(["free", "basic", "plus"], count)
    spent = np.log1p(np.bincount(buyers, orders["amount"], count))
    rare_share = np.bincount(buyers, categories[bought] < 3, count) / np.maximum(np.bincount(buyers, None, count), 1)
    signal = spent + 3 * rare_share + ages / 40 + (plans == "plus")
    customers = pd.DataFrame({"id": customer_ids, "age": ages, "plan": plans})
    customers["joined"], customers["newsletter"] = (
        START - DAY * rng.integers(900, size=count) * SECOND,
        rng.random(count) < 0.3,
    )
    customers["left"] = (signal + rng.logistic(size=count) < np.median(signal)).astype(int)
    customers["worth"] = (10 * signal + rng.normal(0, 8, count)).round(2)

    cases = []
    for day in CASE_DAYS:
        active = buyers[(seconds > day * DAY) & (seconds <= (day + HORIZON_DAYS) * DAY)]
        rows = np.arange(0, count, 4)
        idle = np.isin(rows, active, invert=True).astype(int)
        cases.append(pd.DataFrame({"customer": customer_ids[rows], "date": START + day * DAY * SECOND, "idle": idle}))
    return Shop(customers, products, orders, pd.concat(cases, ignore_index=True).reset_index(names="id"))


def write_shop(shop: Shop, folder: Path, suffix: str) -> Path:
    """Write the tables of `shop` as files with this `suffix` into a new `folder`, beside `JOB.toml` for each job."""
    folder.mkdir()
    for name, frame in shop._asdict().items():
        file = folder / f"{name}.{suffix}"
        if suffix == "xlsx":
            frame.to_excel(file, index=False, engine="xlsxwriter")
        elif suffix == "parquet":
            frame.to_parquet(file)
        elif suffix == "feather":
            frame.to_feather(file)
        else:
            with pa.output_stream(file) as stream:  # It compresses as the suffix says.
                pyarrow.csv.write_csv(pa.Table.from_pandas(frame, preserve_index=False), stream)
    for job, manifest in MANIFESTS.items():
        (folder / f"{job}.toml").write_text(manifest.format(suffix=suffix))
    return folder
