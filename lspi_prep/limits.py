"""The stated limits on input. Each is checked before any work that grows with it."""

from .errors import LspiError

NODES = 200_000_000
"""Nodes of one type."""
EDGES = 2**31 - 1
"""Edges of one relation, and kept edges of one meta-path."""
FEATURES = 50_000_000
"""Feature columns of one type."""
CLASSES = 10_000
"""Classes of one task."""
HOPS = 16
"""Hops of one meta-path."""
TOP_T = 1_000_000
"""Neighbours that a node keeps on a large path."""
DATED_WALKS = 10_000_000_000
"""Edges that all the rows with times follow on one hop of a path whose neighbours are kept."""
EXPLAINED = 50_000
"""Nodes that are explained in one call."""


def check_limit(what: str, value: int, limit: int, remedy: str = "") -> None:
    """Refuse a `value` above `limit`, with a message that starts with `what` it counts and ends with `remedy`."""
    if value > limit:
        raise LspiError(f"{what} is {value:,}, above the limit of {limit:,}. {remedy}".strip())
