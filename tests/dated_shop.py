"""Generated tables with times, and an oracle of their summaries that filters row by row."""

import re

import numpy as np
import pandas as pd

import lspi_prep

HORIZON = 4


def shop(seed, cases=40, events=300, days=60):
    """Cases of customers, who visit stores, and place orders that list products of a brand. Times are day numbers."""
    rng = np.random.default_rng(seed)

    def ids(prefix, count, size):
        return [f"{prefix}{number}" for number in np.minimum(rng.geometric(2 / count, size), count)]

    def with_gaps(values):
        return np.where(rng.random(len(values)) < 0.2, np.nan, values)

    orders = events // 3
    return {
        "case": pd.DataFrame(
            {
                "id": [f"k{number}" for number in range(cases)],
                "customer": ids("c", 6, cases),
                "time": rng.integers(0, days, cases),
                "size": rng.normal(size=cases),
                "left": rng.choice(["no", "yes"], cases),
            }
        ),
        "visit": pd.DataFrame(
            {
                "customer": ids("c", 6, events),
                "store": ids("s", 4, events),
                "time": rng.integers(-5, days, events),
                "spent": with_gaps(rng.integers(-3, 4, events) * 1.5),
                "paid": rng.choice(["card", "cash", None], events),
                "stay": rng.integers(1, 5, events),
            }
        ),
        "order": pd.DataFrame(
            {
                "id": [f"o{number}" for number in range(orders)],
                "customer": ids("c", 6, orders),
                "time": rng.integers(-5, days, orders),
                "total": with_gaps(rng.random(orders)),
            }
        ),
        "line": pd.DataFrame(
            {"order": rng.choice([f"o{n}" for n in range(orders)], events), "product": ids("p", 8, events)}
        ).drop_duplicates(),
        "product": pd.DataFrame(
            {"id": [f"p{number}" for number in range(1, 9)], "price": with_gaps(rng.random(8)) + np.arange(8) % 2}
        ),
    }


def graph_of(tables, dated_target=True, **options):
    def end(node_type, column=True):
        return {"type": node_type, "column": node_type if column else None}

    case = {"frame": tables["case"], "id": "id", "label": "left", "features": ["size"]}
    if dated_target:
        case |= {"time": "time", "horizon": HORIZON}
    if "split" in tables["case"]:
        case["split"] = "split"
    product = {"frame": tables["product"], "id": "id", "features": ["price"]}
    if "time" in tables["product"]:
        product["time"] = "time"
    order = {"frame": tables["order"], "id": "id", "time": "time", "features": ["total"]}
    visit = {"frame": tables["visit"], "time": "time", "features": ["spent", "paid"], "weight": "stay"}
    edges = [
        {"name": "of", "source": end("case", False), "target": end("customer")},
        {"name": "visit", "source": end("customer"), "target": end("store"), **visit},
        {"name": "by", "source": end("order", False), "target": end("customer")},
        {"name": "line", "frame": tables["line"], "source": end("order"), "target": end("product")},
    ]
    nodes = {"case": case, "order": order, "product": product}
    return lspi_prep.from_frames(target="case", nodes=nodes, edges=edges, **options)


def hop_table(tables, start, end, dated_target):
    """A row for each edge from `start` to `end`: its ends, weight, cells, and from `when` it exists."""
    edges = {
        ("case", "customer"): tables["case"][["id", "customer"]].rename(columns={"id": "case"}),
        ("order", "customer"): tables["order"][["id", "customer"]].rename(columns={"id": "order"}),
        ("customer", "store"): tables["visit"],
        ("order", "product"): tables["line"],
    }
    hop = edges.get((start, end), edges.get((end, start))).copy()
    hop["weight"] = hop.get("stay", 1.0)
    hop["when"] = hop.get("time", -np.inf)
    for node_type in (start, end):
        if node_type in ("case", "order", "product"):
            nodes = tables[node_type].set_index("id").loc[hop[node_type]]
            if "time" in nodes and (dated_target or node_type != "case"):
                hop["when"] = np.maximum(hop["when"], nodes["time"].to_numpy())
            if node_type == end:
                hop = hop.assign(**{name: nodes[name].to_numpy() for name in nodes if name not in hop})
    return hop.assign(start=hop[start], end=hop[end])


def walks_of(hops, case, time, window):
    """A row for each walk from `case` at `time`, with its probability `p` and the cells of its last edge."""
    walks = pd.DataFrame({"end": [case], "p": [1.0]})
    for number, hop in enumerate(hops):
        hop = hop[hop["when"] <= time]
        if window and number in window.hops and window.span:
            hop = hop[hop["when"] > time - window.span]
        if window and number in window.hops and window.latest:
            hop = hop[hop.groupby("start")["when"].rank(method="min", ascending=False) <= window.latest]
        hop = hop.assign(chance=hop["weight"] / hop.groupby("start")["weight"].transform("sum"))
        walks = walks[["end", "p"]].rename(columns={"end": "start"}).merge(hop, on="start")
        walks["p"] *= walks["chance"]
    return walks


def summary_of(walks, time, function, column):
    """The summary `function(column)` of some `walks`, where `column` may be `NAME=VALUE`."""
    if function in ("count", "voters"):
        return len(walks)
    if function == "distinct":
        return walks["end"].nunique()
    name, _, value = column.partition("=")
    if function == "vote":
        cells = (walks["left"] == name).astype(float)
    elif function == "missing":
        cells = walks[name].isna().astype(float)
    elif function == "share":
        wanted = float(value) if walks[name].dtype.kind in "if" else value
        cells = (walks[name] == wanted).astype(float).where(walks[name].notna())
    else:
        cells = walks[name].astype(float)
    chances, cells = walks["p"][cells.notna()], cells.dropna()
    if function == "sum":
        return cells.sum()
    if cells.empty:
        return np.nan
    mean = np.average(cells, weights=chances)
    return {
        "spread": np.sqrt(np.average((cells - mean) ** 2, weights=chances)),
        "min": cells.min(),
        "max": cells.max(),
        "since_latest": time - cells.max(),
        "since_first": time - cells.min(),
        "since_mean": time - mean,
    }.get(function, mean)


def oracle_row(tables, plan, case, time, dated_target=True):
    """Every dense summary and mix share of `plan` for one `case`, by name. Only the windows are taken from `plan`."""
    hops = [hop_table(tables, step.start, step.end, dated_target) for step in plan.steps]
    windows = {(number.is_vote, number.window.label): number.window for number in plan.numbers if number.window}
    walks, found = {}, {}
    for name in plan.names() + plan.mix_names():
        function, inside = re.fullmatch(r".*: (\w+)(?:\((.*)\))?", name).groups("")
        if function == "score":
            continue
        column, _, label = inside.partition(", ")
        if function in ("count", "voters"):
            label = column
        key = (function in ("vote", "voters"), label)
        if key not in walks:
            last = hops[-1].assign(when=hops[-1]["time"] + HORIZON) if key[0] else hops[-1]
            walks[key] = walks_of([*hops[:-1], last], case, time, windows.get(key))
        found[name] = summary_of(walks[key], time, function, column)
    return found | {name: np.nan_to_num(found[name]) for name in plan.mix_names() if name in found}
