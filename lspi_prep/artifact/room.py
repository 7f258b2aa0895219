"""Refuse, before the long work, a build that the format, the disk or the memory cannot hold."""

import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from .. import limits
from ..errors import LspiError
from ..graph import EdgeRows, Features, Graph
from ..kernels.cosines import TERMS
from ..kernels.lanes import LANES
from ..kernels.memory import degree_bytes, selection_bytes
from ..machine import available_memory
from ..paths.dated import copied_size, is_dated
from ..paths.selection import BLOCK_EDGES
from ..paths.statistics import PathStatistics
from ..paths.syntax import MetaPath
from ..reporting import log
from ..workers import thread_count
from .writer import EDGE_BYTES

_BLOCKS_PER_THREAD = 3
_COPIED_EDGE_BYTES = 48
"""The most that an edge of a dated path takes while it is packed, with weights: as a matrix, transposed and stacked."""
_COPIED_NODE_BYTES = 48
_SHORTCUT_EDGE_BYTES = 72
"""About what an edge of a long path takes while `with_shortcuts` multiplies hops out, and they are packed."""
_FEWER_PATHS = "Name fewer paths with --metapath"


def threads_that_fit(graph: Graph, tops: Mapping[MetaPath, int], threads: int | None, remote: bool = False) -> int:
    """Check that the memory suffices to work on some paths.

    Args:
        graph: The graph.
        tops: For each path, the most neighbours that a row keeps, or 0 if only its degrees are counted.
        threads: The number of threads asked for. None is one per core, or as many as fit.
        remote: Whether the kernels run on a cluster, so that this machine holds none of their scratch.

    Returns:
        The number of threads to use.

    Raises:
        LspiError: The threads asked for, or even one thread, would not fit.
    """
    shared = _relation_bytes(graph)  # the packed path
    if any(tops.values()):
        shared = 2 * _graph_bytes(graph) + _signature_bytes(graph, tops)
    shared += max((_copied_bytes(graph, path) for path in tops), default=0)
    per_thread = 1
    for path, top in tops.items():
        block_edges = min(graph.nodes[path.node_type].count * top, max(BLOCK_EDGES, LANES * top))
        scratch = 0 if remote else _scratch_bytes(graph, path, top)
        per_thread = max(per_thread, scratch + _BLOCKS_PER_THREAD * EDGE_BYTES * block_edges)
    return _fit(shared, per_thread, 1 if remote else threads)


def threads_for_a_search(graph: Graph, threads: int | None) -> int:
    """As `threads_that_fit`, to count the degrees of any path in `graph`."""
    most_nodes = max(nodes.count for nodes in graph.nodes.values())
    return _fit(_relation_bytes(graph), degree_bytes([most_nodes, most_nodes]), threads)


def check_disk(
    graph: Graph, paths: Sequence[PathStatistics], out: Path, summary_bytes: int = 0, candidate_bytes: int = 0
) -> None:
    """Raise an `LspiError` with a remedy unless `graph`, its `paths` and the other bytes can be written to `out`."""
    path_bytes = EDGE_BYTES * sum(path.kept_edges for path in paths)
    size = path_bytes + summary_bytes + candidate_bytes + _graph_bytes(graph)
    situation = f"The artifact would take up to {_spell_size(size)}, with {_spell_size(summary_bytes)} of summaries"
    remedy = _FEWER_PATHS
    if candidate_bytes:
        situation = (
            f"The artifact would take about {_spell_size(size)}, with {_spell_size(candidate_bytes)} of candidates"
        )
        remedy = "Free some room"
    largest = max(paths, key=lambda path: path.kept_edges, default=None)
    if largest is not None and (path_bytes >= summary_bytes + candidate_bytes or largest.kept_edges > limits.EDGES):
        situation = (
            f"The artifact would take {_spell_size(size)}, since {largest.name} keeps {largest.kept_edges:,} edges"
        )
        remedy = (
            "Lower --T"
            if largest.large
            else "Make it a large path with --tau 0, so that each node keeps only its best T"
        )
        if largest.kept_edges > limits.EDGES:
            raise LspiError(f"{situation}, above the limit of {limits.EDGES:,}. {remedy}.")

    folder = next(folder for folder in out.resolve().parents if folder.exists())
    room = _room_for_a_file(folder)
    if size > room:
        raise LspiError(
            f"{situation}, but {folder} has room for {_spell_size(room)}. {remedy}, or choose another --out."
        )


def check_memory(needed: int, subject: str, fewer_paths_help: bool = False) -> None:
    """Raise an `LspiError` unless the `needed` bytes are free. `subject` starts it, as in "The summaries need"."""
    free = available_memory()
    if needed > free:
        remedy = f"{_FEWER_PATHS}, or give" if fewer_paths_help else "Give"
        raise LspiError(
            f"{subject} about {_spell_size(needed)} more memory, but {_spell_size(free)} is free. "
            f"{remedy} the job or container more memory."
        )


def _fit(shared: int, per_thread: int, threads: int | None) -> int:
    """The number of threads to use, where each takes `per_thread` bytes beside the `shared` ones."""
    wanted, free = thread_count(threads), available_memory()
    fitting = (free - shared) // per_thread
    if fitting >= wanted:
        return wanted
    if fitting >= 1 and threads is None:
        log.info("Using %d of %d cores, since %s of memory is free", fitting, wanted, _spell_size(free))
        return fitting
    if fitting >= 1:
        needed, remedy = shared + wanted * per_thread, f"Use --threads {fitting}"
    else:
        needed, remedy = shared + per_thread, "Even --threads 1 is too many: give the job or container more memory"
    raise LspiError(f"This needs about {_spell_size(needed)} more memory, but {_spell_size(free)} is free. {remedy}.")


def _copied_bytes(graph: Graph, path: MetaPath) -> int:
    """About the most that the copies of the relations of `path` hold together: its snapshots, or its shortcuts."""
    if is_dated(graph, path):
        size = copied_size(graph, path)
        return _COPIED_EDGE_BYTES * size.edges + _COPIED_NODE_BYTES * sum(size.nodes)
    relations = {graph.relation(step.key) for step in path.steps}
    if len(path.steps) < 3 or any(relation.weighted for relation in relations):  # such a path has no shortcuts
        return 0
    return _SHORTCUT_EDGE_BYTES * sum(relation.matrix.nnz for relation in relations)


def _scratch_bytes(graph: Graph, path: MetaPath, top: int) -> int:
    """The most that one thread's kernels hold on `path`, where a row keeps up to `top` neighbours."""
    nodes = graph.nodes[path.node_type]
    sizes = [nodes.count, *(graph.nodes[step.end].count for step in path.steps)]
    if is_dated(graph, path):
        sizes = copied_size(graph, path).nodes
    if not top:
        return degree_bytes(sizes)
    features = nodes.features if path.is_closed else None
    width = query_columns = 0 if features is None else features.shape[1]
    if isinstance(features, sp.csr_array):
        longest_row = int(np.diff(features.indptr).max(initial=0))
        query_columns = min(width, LANES * (longest_row + TERMS))
    return max(degree_bytes(sizes), selection_bytes(sizes, width, query_columns, min(top, sizes[-1])))


def _graph_bytes(graph: Graph) -> int:
    """About how much room the graph's features and relations take."""
    features = sum(_matrix_bytes(nodes.features) for nodes in graph.nodes.values() if nodes.features is not None)
    rows = sum(_rows_bytes(relation.rows) for relation in graph.relations if relation.rows is not None)
    return features + rows + _relation_bytes(graph)


def _rows_bytes(rows: EdgeRows) -> int:
    """About the room for two int32 ends, and eight bytes for a row's weight, its time and each of its cells."""
    numbers = sum(rule.width if rule.kind == "vector" else 1 for rule in rows.encoding)
    if rows.time is not None:
        numbers += 1
    return 8 * len(rows) * (2 + numbers)


def _signature_bytes(graph: Graph, paths: Iterable[MetaPath]) -> int:
    """The most that the signatures of a last hop take. Only the `paths` that are scored by features have any."""
    scored = [path for path in paths if path.is_closed and graph.nodes[path.node_type].features is not None]
    return 8 * max((graph.relation(path.steps[-1].key).matrix.nnz for path in scored), default=0)


def _relation_bytes(graph: Graph) -> int:
    return sum(_matrix_bytes(relation.matrix) for relation in graph.relations)


def _matrix_bytes(matrix: Features) -> int:
    if isinstance(matrix, np.ndarray):
        return matrix.nbytes
    return matrix.data.nbytes + 4 * matrix.nnz + 8 * matrix.shape[0]  # values, int32 columns and int64 row offsets


def _room_for_a_file(folder: Path) -> int:
    """The free bytes in `folder`, or this process's limit on the size of a file if that is less."""
    free = shutil.disk_usage(folder).free
    if sys.platform == "win32":
        return free
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_FSIZE)
    return free if limit == resource.RLIM_INFINITY else min(free, limit)


def _spell_size(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"
