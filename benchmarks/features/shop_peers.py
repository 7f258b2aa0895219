"""The pandas and LightGBM script that someone would write for the shop's jobs."""

from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import scipy.sparse as sp

from .shop_tables import Shop

STATISTICS = ["sum", "mean", "min", "max", "std"]
NUMBERS = ["amount", "quantity", "price"]
WINDOW_DAYS = (7, 28, 90)
DATES = {"customers": ["joined"], "products": [], "orders": ["date"], "cases": ["date"]}


def read_table(folder: Path, name: str, suffix: str) -> pd.DataFrame:
    """The table of this `name` and `suffix` in `folder`, by pandas' fastest reader for it."""
    file = folder / f"{name}.{suffix}"
    if suffix == "xlsx":
        return pd.read_excel(file, engine="calamine")
    if suffix == "parquet":
        return pd.read_parquet(file)
    if suffix == "feather":
        return pd.read_feather(file)
    return pd.read_csv(file, engine="pyarrow", parse_dates=DATES[name])


def read_shop(folder: Path, suffix: str, dated: bool = False) -> Shop:
    """The tables with this `suffix` in `folder`. The cases are read only if the job is `dated`."""
    tables = [read_table(folder, name, suffix) for name in ("customers", "products", "orders")]
    return Shop(*tables, read_table(folder, "cases", suffix) if dated else pd.DataFrame())


def encode(shop: Shop) -> tuple[sp.csr_array, pd.DataFrame, pd.DataFrame]:
    """The orders of `shop` as a matrix of customers by products, and the columns of both as numbers."""
    rows = pd.Index(shop.customers["id"]).get_indexer(shop.orders["customer"])
    columns = pd.Index(shop.products["id"]).get_indexer(shop.orders["product"])
    matrix = sp.csr_array((np.ones(len(rows), np.float32), (rows, columns)))
    return matrix, own_columns(shop.customers), pd.get_dummies(shop.products.set_index("id"), dtype=float)


def own_columns(customers: pd.DataFrame) -> pd.DataFrame:
    """The feature columns of `customers` as numbers, by id."""
    own = customers.set_index("id")[["age", "plan", "joined", "newsletter"]]
    return pd.get_dummies(own.assign(joined=own["joined"].astype("int64")), dtype=float).astype(float)


def order_features(orders: pd.DataFrame, own: pd.DataFrame) -> pd.DataFrame:
    """For each customer, statistics of the `orders`, and the mean `own` columns of the same products' buyers."""
    by_customer = orders.groupby("customer")
    numbers = by_customer[NUMBERS].agg(STATISTICS)
    numbers.columns = ["_".join(name) for name in numbers.columns]
    shares = pd.get_dummies(orders[["channel", "category"]], dtype=float).groupby(orders["customer"]).mean()
    buyers = orders[["customer", "product"]].join(own, on="customer").drop(columns="customer").groupby("product").mean()
    alike = orders[["customer", "product"]].join(buyers, on="product").drop(columns="product").groupby("customer")
    counts = by_customer["product"].agg(["size", "nunique"])
    return pd.concat([counts, numbers, shares, alike.mean().add_prefix("buyers_")], axis=1)


def customer_features(shop: Shop) -> pd.DataFrame:
    """A row of features for each customer of `shop`."""
    own = own_columns(shop.customers)
    return own.join(order_features(shop.orders.join(shop.products.set_index("id"), on="product"), own))


def case_features(shop: Shop) -> pd.DataFrame:
    """A row of features for each case of `shop`, from the orders up to its date and from the recent ones."""
    own, orders = own_columns(shop.customers), shop.orders.join(shop.products.set_index("id"), on="product")
    parts = []
    for date, cases in shop.cases.groupby("date"):
        past = orders[orders["date"] <= date]
        ages = (date - past["date"]).dt.total_seconds() / 86_400
        blocks = [own, order_features(past, own), ages.groupby(past["customer"]).agg(["min", "max", "mean"])]
        for days in WINDOW_DAYS:
            recent = past[ages < days].groupby("customer")[NUMBERS].agg(["count", "sum", "mean"])
            blocks.append(recent.set_axis([f"{a}_{b}_{days}" for a, b in recent.columns], axis=1))
        parts.append(cases[["customer"]].join(pd.concat(blocks, axis=1), on="customer").drop(columns="customer"))
    return pd.concat(parts).sort_index()


def fit_trees(features: pd.DataFrame, answers: pd.Series) -> lightgbm.Booster:
    """LightGBM's defaults on the first 60% of the `features` and `answers`, stopped early on the next 20%."""
    train_end, val_end = int(0.6 * len(features)), int(0.8 * len(features))
    train = lightgbm.Dataset(features[:train_end], answers[:train_end])
    val = train.create_valid(features[train_end:val_end], answers[train_end:val_end])
    settings = {"objective": "binary" if answers.nunique() == 2 else "l2", "learning_rate": 0.05, "verbose": -1}
    return lightgbm.train(settings, train, 1000, [val], callbacks=[lightgbm.early_stopping(50, verbose=False)])


def train_and_save(features: Path, answers: pd.Series, model: Path) -> None:
    """Fit trees to the `answers` on the Parquet file `features`, and save the `model` and its predictions."""
    table = pd.read_parquet(features)
    trees = fit_trees(table, answers)
    trees.save_model(model)
    pd.Series(trees.predict(table), table.index).to_csv(model.with_suffix(".csv"))


def predict(features: Path, model: Path, rows: slice = slice(None), explain: bool = False) -> np.ndarray:
    """The saved `model`'s predictions for some `rows` of the file `features` or, to `explain`, its SHAP values."""
    return lightgbm.Booster(model_file=model).predict(pd.read_parquet(features)[rows], pred_contrib=explain)
