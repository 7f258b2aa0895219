"""Every feature through its command and its Python call, on a small input and on one ten times as large.

Each stands beside a peer's way to do the same job, where there is one.
"""

from collections.abc import Iterator
from pathlib import Path

from . import papers, purchases, shop, transforms
from .feature import measure

GROUPS = ((papers.features, 2_500), (transforms.features, 1_000), (shop.features, 1_000), (purchases.features, 500))
"""What yields each group's features from a folder and a size, and the smaller size."""


def run(folder: Path) -> Iterator[dict[str, str]]:
    """Write the inputs to the scratch `folder`, and yield a row of timings for each feature."""
    for number, (features, size) in enumerate(GROUPS):
        small_folder, large_folder = folder / f"{number}-small", folder / f"{number}-large"
        small_folder.mkdir()
        large_folder.mkdir()
        for small, large in zip(features(small_folder, size), features(large_folder, 10 * size), strict=True):
            row = {"Feature": small.name, "Peer": small.peer.name if small.peer else "-"}
            yield row | measure(small, "small") | measure(large, "large")
