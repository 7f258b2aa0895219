"""The features of a shop's tables: file formats, edge columns, values, dates, trees, explanations and reports."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

import lspi_model
import lspi_prep

from . import shop_peers
from .feature import Feature, Peer
from .shop_tables import Shop, make_shop, write_shop

FORMATS = {"CSV": "csv", "gzipped CSV": "csv.gz", "Parquet": "parquet", "Feather": "feather", "xlsx": "xlsx"}
JOBS = {"classes": "classes with edge columns", "values": "values", "dated": "dated tables"}
EXPLAINED = 500
"""How many nodes the row for many explanations has."""


def features(folder: Path, customers: int) -> Iterator[Feature]:
    """The features on a shop of so many `customers`, whose files go into `folder`."""
    shop = make_shop(customers)
    yield from _reading(shop, folder)
    yield from _building(shop, folder)
    yield from _training(shop, folder)
    yield from _predicting(shop, folder)


def _reading(shop: Shop, folder: Path) -> Iterator[Feature]:
    for name, suffix in FORMATS.items():
        # Workbooks are slow to write, so they hold a shop of a quarter of the size.
        tables = make_shop(len(shop.customers) // 4) if suffix == "xlsx" else shop
        source = write_shop(tables, folder / suffix, suffix)
        line = ["lspi-prep", "stats", "--graph", source / "classes.toml", "--metapath", "customer-product"]
        peer = Peer("pandas", partial(_read_with_pandas, source, suffix))
        yield Feature(f"Read {name}", partial(lspi_prep.load_graph, source / "classes.toml"), line, peer)
    own_columns = ["age", "plan", "joined", "newsletter"]
    nodes = {
        "customer": {"frame": shop.customers, "id": "id", "label": "left", "features": own_columns},
        "product": {"frame": shop.products, "id": "id", "features": ["price", "category"]},
    }
    ends = {"source": {"type": "customer", "column": "customer"}, "target": {"type": "product", "column": "product"}}
    edges = [{"frame": shop.orders, "features": ["amount", "quantity", "channel"], **ends}]
    call = partial(lspi_prep.from_frames, target="customer", nodes=nodes, edges=edges)
    yield Feature("from_frames", call, peer=Peer("pandas", lambda: shop_peers.encode(shop)))


def _building(shop: Shop, folder: Path) -> Iterator[Feature]:
    source = folder / "parquet"
    for job, name in JOBS.items():
        manifest, artifact = source / f"{job}.toml", folder / f"{job}.h5"
        line = ["lspi-prep", "build", "--graph", manifest, "--out", artifact]
        peer = Peer("pandas", partial(_write_features, source, job, folder / f"{job}.parquet"))
        yield Feature(f"Read and build, {name}", partial(_build, manifest, artifact), line, peer)

    batch = write_shop(_new_rows(shop), folder / "batch", "parquet") / "classes.toml"
    artifact, grown = folder / "classes.h5", folder / "grown.h5"
    yield Feature(
        "build --extend, 1% more rows",
        lambda: lspi_prep.build(lspi_prep.load_graph(batch, extend=artifact), grown),
        ["lspi-prep", "build", "--graph", batch, "--extend", artifact, "--out", grown],
        Peer("pandas", lambda: _write_features(source, "classes", folder / "grown.parquet")),
    )
    yield Feature(
        "features",
        lambda: lspi_prep.path_features(artifact).to_pandas(),
        ["lspi-prep", "features", artifact, "--out", folder / "exported.parquet"],
        Peer("pandas", lambda: shop_peers.customer_features(shop)),
    )


def _training(shop: Shop, folder: Path) -> Iterator[Feature]:
    answers = {"classes": shop.customers["left"], "values": shop.customers["worth"], "dated": shop.cases["idle"]}
    for job, model in (("classes", "trees"), ("classes", "auto"), ("values", "auto"), ("dated", "auto")):
        artifact = folder / f"{job}.h5"
        line = ["lspi-train", artifact, "--model", model, "--out", folder / f"{job}-{model}"]
        peer = partial(shop_peers.train_and_save, folder / f"{job}.parquet", answers[job], folder / f"{job}.txt")
        call = partial(lspi_model.train, artifact, model=model)
        yield Feature(f"Train {model}, {JOBS[job]}", call, line, Peer("LightGBM", peer))


def _predicting(shop: Shop, folder: Path) -> Iterator[Feature]:
    for job, name in JOBS.items():
        run, artifact = folder / f"{job}-auto", folder / f"{job}.h5"
        line = ["lspi-predict", run, artifact, "--out", folder / "predictions.csv"]
        peer = Peer("LightGBM", partial(shop_peers.predict, folder / f"{job}.parquet", folder / f"{job}.txt"))
        yield Feature(f"Predict, {name}", partial(lspi_model.predict, run, artifact), line, peer)

    run, artifact = folder / "classes-auto", folder / "classes.h5"
    predict = partial(shop_peers.predict, folder / "classes.parquet", folder / "classes.txt")
    ids = shop.customers["id"][-EXPLAINED:].tolist()
    yield Feature(
        "Predict one node",
        lambda: lspi_model.predict(run, artifact, nodes=ids[-1]),
        ["lspi-predict", run, artifact, "--node", ids[-1]],
        Peer("LightGBM", lambda: predict(slice(-1, None))),
    )
    for name, nodes in (("one node", ids[-1:]), (f"{EXPLAINED} nodes", ids)):
        line = ["lspi-predict", run, artifact, "--explain", *(f"--node={node}" for node in nodes)]
        peer = Peer("LightGBM's SHAP", partial(predict, slice(-len(nodes), None), explain=True))
        yield Feature(f"Explain {name}", partial(lspi_model.explain, run, artifact, nodes=nodes), line, peer)
    line = ["lspi-train", artifact, "--model", "lspi", "--epochs", 1, "--report", "--out", folder / "reported"]
    yield Feature("Report (its command trains one epoch)", lambda: lspi_model.write_report(run, artifact), line)


def _build(manifest: Path, artifact: Path) -> None:
    lspi_prep.build(lspi_prep.load_graph(manifest), artifact)


def _read_with_pandas(source: Path, suffix: str) -> None:
    shop_peers.encode(shop_peers.read_shop(source, suffix))


def _write_features(source: Path, job: str, out: Path) -> None:
    """Read the Parquet files in `source` with pandas, and write the features of this `job` to `out`."""
    shop = shop_peers.read_shop(source, "parquet", dated=job == "dated")
    table = shop_peers.case_features(shop) if job == "dated" else shop_peers.customer_features(shop)
    table.to_parquet(out)


def _new_rows(shop: Shop) -> Shop:
    """The last hundredth of the customers of `shop` under new ids, with their orders."""
    customers = shop.customers[-len(shop.customers) // 100 :]
    orders = shop.orders[shop.orders["customer"].isin(customers["id"])]
    customers, orders = customers.assign(id="n" + customers["id"]), orders.assign(customer="n" + orders["customer"])
    return Shop(customers, shop.products[:0], orders, pd.DataFrame({"id": []}))
