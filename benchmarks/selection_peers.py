"""The fastest ways that we know to select top-T neighbours with SciPy or torch alone."""

import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch

warnings.filterwarnings("ignore", "Sparse (CSR|invariant)")
BLOCKS = (32, 64, 128, 256)

Selector = Callable[[np.ndarray, int], Any]


def transitions(graph: Any, path: Any) -> list[sp.csr_array]:
    """The row-normalised relations of Eq. 6."""
    matrices = [step.matrix(graph) for step in path.steps]
    return [(sp.diags_array(1 / np.maximum(m.sum(axis=1), 1e-30)) @ m).astype("f4").tocsr() for m in matrices]


def unit_rows(features: Any) -> Any:
    if features is None:
        return None
    return (sp.diags_array(1 / np.maximum(np.sqrt((features * features).sum(axis=1)), 1e-30)) @ features).astype("f4")


def torch_csr(matrix: Any) -> torch.Tensor:
    matrix = sp.csr_array(matrix).sorted_indices()
    arrays = (matrix.indptr.astype("i4"), matrix.indices.astype("i4"), matrix.data.astype("f4"))
    return torch.sparse_csr_tensor(*map(torch.from_numpy, arrays), matrix.shape)


def blocked_scipy(graph: Any, path: Any, top_t: int) -> Selector:
    """Sparse products, a block of cosines, and `argpartition`."""
    hops, unit = transitions(graph, path), unit_rows(graph.nodes[path.node_type].features)
    transposed = unit.T.tocsr() if sp.issparse(unit) else None if unit is None else unit.T

    def select(rows: np.ndarray, block: int) -> list[np.ndarray]:
        kept = []
        for part in np.split(rows, range(block, len(rows), block)):
            transit = hops[0][part]
            for hop in hops[1:]:
                transit = transit @ hop
            scores = -transit.data
            if unit is not None:
                cosines = unit[part] @ transposed
                cosines = cosines.toarray() if sp.issparse(cosines) else cosines
                scores *= cosines[np.arange(len(part)).repeat(np.diff(transit.indptr)), transit.indices] + np.float32(
                    1e-8
                )
            for low, high in zip(transit.indptr[:-1].tolist(), transit.indptr[1:].tolist(), strict=True):
                best = scores[low:high].argpartition(top_t)[:top_t] if high - low > top_t else slice(None)
                kept.append(transit.indices[low:high][best][scores[low:high][best].argsort()])
        return kept

    return select


def blocked_torch(graph: Any, path: Any, top_t: int) -> Selector:
    """CSR times dense for P, a product for the cosines, and `topk`, all into buffers that are reused."""
    hops, unit = transitions(graph, path), unit_rows(graph.nodes[path.node_type].features)
    later, nodes = [torch_csr(hop.T) for hop in hops[1:]], hops[0].shape[0]
    everyone = None if unit is None else torch_csr(unit) if sp.issparse(unit) else torch.from_numpy(unit)
    buffers: dict[Any, torch.Tensor] = {}

    def buffer(name: Any, *shape: int) -> torch.Tensor:
        if name not in buffers or buffers[name].shape != shape:
            buffers[name] = torch.zeros(shape)
        return buffers[name]

    def select(rows: np.ndarray, block: int) -> list[Any]:
        kept = []
        for part in np.split(rows, range(block, len(rows), block)):
            transit = buffer("first", hops[0].shape[1], len(part))
            hops[0][part].T.toarray(out=transit.numpy())
            for number, hop in enumerate(later):
                out = buffer(number, hop.shape[0], len(part))
                transit = torch.addmm(out, hop, transit, beta=0, out=out)
            if unit is not None:
                own = torch.from_numpy(unit[part].T.toarray(order="C") if sp.issparse(unit) else unit[part].T)
                out = buffer("cosines", nodes, len(part))
                # Strangers score zero rather than minus infinity: a shortcut that favours the peer.
                transit *= torch.addmm(out, everyone, own, beta=0, out=out).add_(1e-8)
            kept.append(buffer("scores", len(part), nodes).copy_(transit.T).topk(min(top_t, nodes)))
        return kept

    return select


def fastest(make: Callable[..., Selector], graph: Any, path: Any, top_t: int, sample: int = 0) -> float:
    """A peer's seconds at its best block size, set-up left out; extrapolated from `sample` rows if given."""
    select, nodes = make(graph, path, top_t), graph.nodes[path.node_type].count
    rows = np.sort(np.random.default_rng(0).permutation(nodes)[: sample or nodes])
    times = []
    for block in BLOCKS if make is blocked_torch or not sample else BLOCKS[-1:]:
        select(rows[: block if make is blocked_torch else 1], block)
        started = time.perf_counter()
        select(rows, block)
        times.append((time.perf_counter() - started) * nodes / len(rows))
    return min(times)
