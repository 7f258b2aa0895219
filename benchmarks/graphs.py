"""Synthetic paper/author/field graphs of any size and shape, and their files in each source format."""

import gzip
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import scipy.sparse as sp

import lspi_prep

CLASSES = 16


def make_graph(
    papers: int,
    seed: int = 0,
    hubs: float = 1.1,
    fields: int = 0,
    per_paper: int = 11,
    features: Any = 128,
    weighted: bool = False,
    classes: int = CLASSES,
) -> lspi_prep.Graph:
    """Field `r` has a popularity of `r ** -hubs`. At 736,000 papers the defaults have ogbn-mag's size.

    `features` is a dense width, a pair (sparse width, entries per row), or None.
    """
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=papers)

    def links(others: int, mean: float, exponent: float, flat_top: int, loyalty: float) -> tuple[np.ndarray, ...]:
        owners = np.arange(papers).repeat(rng.poisson(mean - 1, papers) + 1)
        popularity = np.arange(flat_top, flat_top + others) ** -exponent
        ranks = rng.choice(others, len(owners), p=popularity / popularity.sum())
        own_class = (ranks // classes * classes + labels[owners]) % others
        ends = rng.permutation(others)[np.where(rng.random(len(owners)) < loyalty, own_class, ranks)]
        return (owners, ends, rng.lognormal(size=len(owners))) if weighted else (owners, ends)

    counts = {"0": papers, "1": int(1.54 * papers), "2": fields or papers // 12}
    relations = {
        ("0", "by", "1"): links(counts["1"], 9.7, 0.6, 200, 0.3),
        ("0", "in", "2"): links(counts["2"], per_paper, hubs, 1, 0.15),
    }
    values = None
    if isinstance(features, tuple):
        owners, words = links(*features, 1.0, 10, 0.3)[:2]
        values = sp.csr_array((np.ones(len(owners), np.float32), (owners, words)), (papers, features[0]))
    elif features:
        values = rng.standard_normal((papers, features), np.float32)
        values += rng.normal(0.6, 0.15, (classes, features)).astype(np.float32)[labels]
    train, val, test = np.split(rng.permutation(papers), [papers // 10, papers // 5])
    return lspi_prep.from_arrays(
        relations, target="0", features={"0": values}, labels=labels, train=train, val=val, test=test, counts=counts
    )


def write_magnn(graph: Any, folder: Path) -> Path:
    folder.mkdir()
    authors, fields = (relation.matrix for relation in graph.relations)
    whole = sp.block_array([[None, authors, fields], [authors.T, None, None], [fields.T, None, None]], format="csr")
    sp.save_npz(folder / "adjM.npz", whole, compressed=False)
    np.save(folder / "node_types.npy", np.repeat([0, 1, 2], [nodes.count for nodes in graph.nodes.values()]))
    np.save(folder / "features_0.npy", graph.nodes["0"].features)
    np.save(folder / "labels.npy", graph.labels.values)
    np.savez(
        folder / "train_val_test_idx.npz",
        **{f"{part}_idx": rows for part, rows in graph.labels.split._asdict().items()},
    )
    return folder


def write_ogb(graph: Any, folder: Path) -> Path:
    files = {f"raw/relations/{'___'.join(r.key)}/edge": r.matrix.tocoo().coords for r in graph.relations}
    files |= {
        "raw/node-feat/0/node-feat": graph.nodes["0"].features.T.round(4),
        "raw/node-label/0/node-label": [graph.labels.values],
    }
    files |= {
        f"split/time/0/{part}": [rows]
        for part, rows in zip(("train", "valid", "test"), graph.labels.split, strict=True)
    }
    texts = {name: _text(columns) for name, columns in files.items()}
    texts["raw/num-node-dict"] = b"0,1,2\n" + _text([[nodes.count] for nodes in graph.nodes.values()])
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.csv.gz").write_bytes(gzip.compress(text, 1))
    return folder


def write_hgb(graph: Any, folder: Path) -> Path:
    folder.mkdir()
    starts = dict(zip(graph.nodes, np.cumsum([0, *(nodes.count for nodes in graph.nodes.values())]), strict=False))
    cells = _text(graph.nodes["0"].features.T.round(4)).decode().splitlines()
    lines = [f"{row}\t\t0\t{cell}" for row, cell in enumerate(cells)]
    lines += [f"{starts[kind] + row}\t\t{kind}" for kind in "12" for row in range(graph.nodes[kind].count)]
    (folder / "node.dat").write_text("\n".join(lines))
    edges = [(r.matrix.tocoo(), starts[r.target]) for r in graph.relations]
    (folder / "link.dat").write_bytes(
        b"".join(_text([m.row, m.col + start, np.full(m.nnz, n), m.data], "\t") for n, (m, start) in enumerate(edges))
    )
    for name, rows in (
        ("label.dat", np.concatenate(graph.labels.split[:2])),
        ("label.dat.test", graph.labels.split.test),
    ):
        (folder / name).write_text("".join(f"{row}\t\t0\t{graph.labels.values[row]}\n" for row in rows))
    return folder


def write_tables(graph: Any, folder: Path) -> Path:
    """CSV files with text ids, sixteen numeric columns and a manifest."""
    folder.mkdir()
    names = [f"x{number}" for number in range(16)]
    papers = [
        _ids("0", np.arange(graph.nodes["0"].count)),
        graph.labels.values,
        *graph.nodes["0"].features.T[:16].round(4),
    ]
    (folder / "papers.csv").write_bytes(f"id,area,{','.join(names)}\n".encode() + _text(papers))
    manifest = f'target = "0"\n[nodes.0]\nfile = "papers.csv"\nid = "id"\nlabel = "area"\nfeatures = {names}\n'
    for r in graph.relations:
        (folder / f"{r.name}.csv").write_bytes(
            b"a,b\n" + _text(list(map(_ids, r.key[::2], r.matrix.tocoo().coords, strict=True)))
        )
        manifest += _edges_entry(r.name, r.source, r.target)
    (folder / "graph.toml").write_text(manifest)
    return folder


def write_edge_list(edges: int, folder: Path) -> Path:
    """One CSV of random edges between text ids, a tenth as many of each type as there are edges."""
    folder.mkdir()
    ends = np.random.default_rng(0).integers(edges // 10, size=(2, edges))
    (folder / "buys.csv").write_bytes(b"a,b\n" + _text(list(map(_ids, ("user", "item"), ends, strict=True))))
    (folder / "graph.toml").write_text('target = "user"\n' + _edges_entry("buys", "user", "item"))
    return folder


def write_purchases(users: int, folder: Path, seed: int = 0) -> Path:
    """A link task with hubs at both ends: a tenth as many items as `users`, and twenty times as many distinct edges.

    An item's popularity falls with its rank, and users' degrees are log-normal. Each user has a taste, which about
    500 items share, and draws half of the edges among those.
    """
    folder.mkdir()
    rng = np.random.default_rng(seed)
    items, edges = users // 10, 20 * users
    tastes = max(items // 500, 1)
    activity = rng.lognormal(sigma=1.0, size=users)
    owners = np.arange(users).repeat(rng.poisson(activity * 21 / activity.mean()) + 2)
    popularity = np.arange(5, 5 + items) ** -0.9
    ranks = rng.choice(items, len(owners), p=popularity / popularity.sum())
    own_taste = (ranks // tastes * tastes + rng.integers(tastes, size=users)[owners]) % items
    ends = rng.permutation(items)[np.where(rng.random(len(owners)) < 0.5, own_taste, ranks)]
    pairs = np.array(sp.csr_array((np.ones(len(owners), bool), (owners, ends)), (users, items)).tocoo().coords)
    pairs = pairs[:, rng.random(pairs.shape[1]) * pairs.shape[1] < edges]
    (folder / "buys.csv").write_bytes(b"a,b\n" + _text(list(map(_ids, ("user", "item"), pairs, strict=True))))
    (folder / "graph.toml").write_text('predict = "buys"\n' + _edges_entry("buys", "user", "item"))
    return folder


def _edges_entry(name: str, source: str, target: str) -> str:
    ends = f'source = {{ type = "{source}", column = "a" }}\ntarget = {{ type = "{target}", column = "b" }}\n'
    return f'[[edges]]\nname = "{name}"\nfile = "{name}.csv"\n{ends}'


def _ids(prefix: str, rows: np.ndarray) -> Any:
    return pc.binary_join_element_wise(prefix, pc.cast(pa.array(rows), pa.string()), "-")


def _text(columns: Any, delimiter: str = ",") -> bytes:
    sink, table = pa.BufferOutputStream(), pa.table({str(number): column for number, column in enumerate(columns)})
    pyarrow.csv.write_csv(
        table, sink, pyarrow.csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style="none")
    )
    return sink.getvalue().to_pybytes()


def dated_visits(rows: int, dates: int | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """So many `rows` of customers at so many `dates` (None is all distinct), and ten visits a row in random order.

    Customers and stores are skewed, so that both have hubs.
    """
    rng, customers, events = np.random.default_rng(0), rows // 10, 10 * rows
    start, year = np.datetime64("2024-01-01", "us"), 365 * 86_400_000_000
    offsets = rng.integers(year // 5, year, rows)
    if dates is not None:
        offsets = np.linspace(year // 5, year, dates, dtype=np.int64)[np.arange(rows) * dates // rows]
    cases = {
        "customer": np.arange(rows) % customers,
        "time": start + offsets.astype("m8[us]"),
        "left": rng.integers(0, 2, rows),
    }
    visits = {
        "customer": (customers * rng.random(events) ** 2).astype(np.int64),
        "store": (customers // 20 * rng.random(events) ** 3).astype(np.int64),
        "time": start + rng.integers(0, year, events).astype("m8[us]"),
        "value": rng.lognormal(3, 1, events).round(2),
        "lines": rng.geometric(0.2, events),
    }
    return pd.DataFrame(cases), pd.DataFrame(visits)
