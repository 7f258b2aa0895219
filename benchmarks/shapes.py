"""Selection on many shapes of graph. The peers are extrapolated from sampled rows."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lspi_prep.paths.syntax import parse_metapath

from .graphs import make_graph
from .selection import compare

PAPERS, SAMPLE = 20_000, 512
GROUPS = {"fields": 3, "per_paper": 1}
SHAPES: list[tuple[str, dict[str, Any], str, int]] = [
    ("Hubs (exponent 1.1)", {}, "0-2-0", 100),
    ("Hubs, T = 10", {}, "0-2-0", 10),
    ("Hubs, T = 1,000", {}, "0-2-0", 1000),
    ("Mild hubs (0.7)", {"hubs": 0.7}, "0-2-0", 100),
    ("Heavy hubs (2.0)", {"hubs": 2.0}, "0-2-0", 100),
    ("Weighted hubs", {"weighted": True}, "0-2-0", 100),
    ("No hubs", {"hubs": 0.0}, "0-2-0", 100),
    ("Sparse path", {}, "0-1-0", 100),
    ("Sparse path, no features", {"features": None}, "0-1-0", 100),
    ("Three giant groups", GROUPS, "0-2-0", 100),
    ("Three giant groups, no features", GROUPS | {"features": None}, "0-2-0", 100),
    ("One giant group, 768 features", {"fields": 1, "per_paper": 1, "features": 768}, "0-2-0", 100),
    ("4 hops through hubs", {}, "0-2-0-2-0", 100),
    ("4 hops, no features", {"features": None}, "0-2-0-2-0", 100),
    ("4 hops, authors then hubs", {}, "0-1-0-2-0", 100),
    ("4 hops, 768 features, T = 1,000", {"features": 768}, "0-2-0-2-0", 1000),
    ("4 hops without hubs", {}, "0-1-0-1-0", 100),
    ("Hubs, 768 features", {"features": 768}, "0-2-0", 100),
    ("Hubs, 100,000 sparse features", {"features": (100_000, 50)}, "0-2-0", 100),
    ("Giant groups, 100,000 sparse features", GROUPS | {"features": (100_000, 50)}, "0-2-0", 100),
    ("Hubs, no features", {"features": None}, "0-2-0", 100),
]


def run(folder: Path) -> Iterator[dict[str, str]]:
    for seed, (name, shape, path, top_t) in enumerate(SHAPES, 100):
        graph = make_graph(PAPERS, seed, **shape)
        yield {"Shape": name} | compare(graph, [parse_metapath(graph, path)], top_t, SAMPLE)
