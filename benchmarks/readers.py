"""Reading big files: a CSV edge list against Arrow alone, and HGB's IMDB against PyG's `HGBDataset`."""

import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lspi_prep

from .graphs import write_edge_list
from .timing import best_of, data_dir, isolated


def ours(source: Path) -> float:
    """The seconds that `load_graph` takes on the folder `source`."""
    return best_of(lambda: lspi_prep.load_graph(source))


def arrow(source: Path) -> float:
    """The seconds that Arrow takes to read and number both columns in `source`, with no matrix and no checks."""
    import pyarrow.compute as pc
    import pyarrow.csv

    with ThreadPoolExecutor() as pool:
        return best_of(lambda: list(pool.map(pc.dictionary_encode, pyarrow.csv.read_csv(source / "buys.csv").columns)))


def pyg(source: Path) -> float:
    """The seconds that `HGBDataset` takes on the IMDB files in `source`, without its cache or a download."""
    from torch_geometric.datasets import HGBDataset

    class Local(HGBDataset):
        def download(self) -> None:
            raise FileNotFoundError(self.raw_paths)

    return best_of(lambda: Local(str(source.parents[2]), "imdb", force_reload=True), 2)


def run(folder: Path) -> Iterator[dict[str, str]]:
    """Write the inputs to the scratch `folder`, and yield a row of timings for each."""
    imdb = folder / "imdb" / "raw" / "IMDB"
    shutil.unpack_archive(data_dir() / "hgb" / "IMDB.zip", imdb)
    cases = [
        (f"{n:,} CSV edges, against Arrow alone", write_edge_list(n, folder / str(n)), arrow) for n in (10**6, 10**7)
    ]
    for name, source, peer in [*cases, ("HGB's IMDB, against HGBDataset", imdb, pyg)]:
        mine, theirs = isolated(ours, source), isolated(peer, source)
        yield {
            "Input": name,
            "lspi": str(mine),
            "Peer": str(theirs),
            "lspi / peer": f"{mine.seconds / theirs.seconds:.2f}",
        }
