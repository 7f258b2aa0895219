"""The order of a type's ids, which breaks ties between nodes in the same way however the tables are ordered."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class IdOrder(NamedTuple):
    """Nodes sorted by their ids: the (nodes,) int32 `rows` in that order, and each row's place in it, in `places`."""

    rows: np.ndarray
    places: np.ndarray


def order_ids(ids: Sequence[str] | None) -> IdOrder | None:
    """Sort `ids` by length and then by text, so that p2 comes before p10. None if the rows are in that order."""
    if ids is None or len(ids) < 2:
        return None
    import pyarrow as pa  # imported here, so that a graph without ids does not wait for it
    import pyarrow.compute as pc

    texts = pa.array([text.encode(errors="surrogatepass") for text in ids], pa.large_binary())
    lengths = pc.binary_length(texts)
    growth = np.diff(lengths.to_numpy())
    rising = pc.less(texts[:-1], texts[1:]).to_numpy(zero_copy_only=False)
    if np.where(growth == 0, rising, growth > 0).all():
        return None
    keys = pa.table({"length": lengths, "text": texts})
    rows = pc.sort_indices(keys, [("length", "ascending"), ("text", "ascending")]).to_numpy().astype(np.int32)
    places = np.empty_like(rows)
    places[rows] = np.arange(len(rows), dtype=np.int32)
    return IdOrder(rows, places)
