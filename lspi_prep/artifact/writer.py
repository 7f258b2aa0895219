"""Write an artifact atomically, taking each path's rows in blocks."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import h5py
import numpy as np
import scipy.sparse as sp

from ..errors import LspiError
from ..files import replacing
from ..graph import Graph, NodeSet
from ..graph.stored_rows import json_array, rows_to_arrays, time_to_arrays
from ..paths.statistics import PathStatistics
from ..recommend import CandidateBlock, Stage
from ..recommend.forms import Factors, Fitted
from ..recommend.plans import LinkPlan
from ..records import to_plain
from ..settings import BuildSettings
from ..summaries import PathSummaries
from ..summaries.plans import PathPlan
from . import FORMAT, VERSION
from .metadata import TaskEntry, describe_build, to_document

CHUNK_BYTES = 1 << 17
EDGE_ARRAYS = {"indices": np.int32, "scores": np.float32, "transit": np.float32}
EDGE_BYTES = sum(np.dtype(dtype).itemsize for dtype in EDGE_ARRAYS.values())


class EdgeBlock(Protocol):
    """The kept neighbours of consecutive rows: a (edges,) array under each name of `EDGE_ARRAYS`."""

    @property
    def indices(self) -> np.ndarray:
        """The neighbours' row numbers."""


class Selection(NamedTuple):
    """Meta-paths and their kept neighbours.

    Attributes:
        paths: The measured paths.
        blocks_of: Yields a path's kept neighbours, in blocks of consecutive rows.
        scores_are_transit: Tells whether a path's scores are its transit probabilities, which are then stored once.
    """

    paths: Sequence[PathStatistics]
    blocks_of: Callable[[PathStatistics], Iterable[EdgeBlock]]
    scores_are_transit: Callable[[PathStatistics], bool]


class Summarising(NamedTuple):
    """The `plans` of the summarised paths, and `summaries_of`, which computes one."""

    plans: Sequence[PathPlan]
    summaries_of: Callable[[PathPlan], PathSummaries]


class Recommending(NamedTuple):
    """The `plan` of a link task's scores, and its `stages`, each with the blocks of its candidates and any weights."""

    plan: LinkPlan
    stages: Iterable[tuple[Stage, Iterable[CandidateBlock], Fitted]]


def write_artifact(
    out: Path,
    graph: Graph,
    settings: BuildSettings,
    selection: Selection,
    whole: Selection,
    summarising: Summarising,
    recommending: Recommending | None,
) -> None:
    """Write an artifact, which replaces `out` only once it is whole.

    Args:
        out: The file.
        graph: The graph and its task.
        settings: The resolved settings of the build.
        selection: The meta-paths on `graph`.
        whole: The same paths on the task's whole graph. It has none if that is `graph` itself.
        summarising: The summaries, which are computed and written one path at a time.
        recommending: The candidates of a link task, which are computed and written one block at a time.
    """
    task_header, task_arrays = graph.task.stored()
    summarised = [plan.path for plan in summarising.plans]
    stages = recommending.plan.stage_names if recommending else []
    metadata = describe_build(graph, settings, selection.paths, bool(whole.paths), summarised, stages)
    document = to_document(metadata, TaskEntry(type(graph.task), task_header))
    with replacing(out) as temporary:
        # From HDF5 1.10 on, the file's own structure carries checksums. Without a chunk cache, a failed write
        # is reported by the call that made it.
        file = h5py.File(temporary, "w", libver=("v110", "v110"), locking=False, rdcc_nbytes=0)
        try:
            file.attrs["format"] = np.bytes_(FORMAT)
            file.attrs["version"] = np.int64(VERSION)
            _write_json(file, "metadata", document)
            _write_graph(file, graph)
            for name, values in task_arrays.items():
                _write_array(file, f"{graph.task.name}/{name}", values, values.dtype.type)
            for number, plan in enumerate(summarising.plans):
                _write_summaries(file.create_group(f"summaries/{number}"), plan, summarising.summaries_of(plan))
            for group, selected in {"paths": selection, "whole_paths": whole}.items():
                for number, path in enumerate(selected.paths):
                    _write_path(file.create_group(f"{group}/{number}"), path, selected)
            if recommending:
                _write_json(file, "candidates/plan", to_plain(recommending.plan))
                for number, (stage, blocks, fitted) in enumerate(recommending.stages):
                    _write_stage(
                        file.create_group(f"candidates/{number}"), stage, blocks, len(recommending.plan.scores)
                    )
                    _write_fitted(file, fitted)
            file.flush()
        except BaseException:
            with suppress(OSError, RuntimeError):
                file.close()
            raise
        file.close()


def check_replaceable(out: Path) -> None:
    """Refuse an `out` that is some other file. An artifact, even a damaged one, may be rebuilt."""
    if not out.is_file() or not out.stat().st_size:
        return
    try:
        with out.open("rb") as stream, h5py.File(stream, "r") as file:
            ours = file.attrs.get("format") == FORMAT.encode()
    except OSError, KeyError, RuntimeError, ValueError:
        ours = out.suffix.lower() in (".h5", ".hdf5") or h5py.is_hdf5(out)
    if not ours:
        raise LspiError(f"{out} exists and is not an lspi artifact. Choose another --out, or remove it first.")


def _write_graph(file: h5py.File, graph: Graph) -> None:
    for number, nodes in enumerate(graph.nodes.values()):
        _write_nodes(file.create_group(f"nodes/{number}"), nodes)
    for number, relation in enumerate(graph.relations):
        dtype = np.float64 if relation.weighted else None
        _write_sparse(file.create_group(f"relations/{number}"), relation.matrix, dtype)
        if relation.rows is not None:
            for name, values in rows_to_arrays(relation.rows, f"relations/{number}/rows").items():
                _write_array(file, name, values, values.dtype.type)


def _write_nodes(group: h5py.Group, nodes: NodeSet) -> None:
    _write_json(group, "ids", None if nodes.ids is None else list(nodes.ids))
    _write_json(group, "encoding", to_plain(nodes.encoding))
    if nodes.time is not None:
        for name, values in time_to_arrays(nodes.time).items():
            _write_array(group, name, values, values.dtype.type)
    if isinstance(nodes.features, np.ndarray):
        _write_array(group, "features", nodes.features, np.float32)
    elif nodes.features is not None:
        _write_sparse(group.create_group("features"), nodes.features, np.float32)
    if nodes.ids is None and nodes.features is not None:
        _write_array(group, "checksums", nodes.feature_checksums(), np.float64)
    for number, column in enumerate(nodes.columns):
        if isinstance(column.cells, np.ndarray):
            _write_array(group, f"columns/{number}", column.cells, np.float64)
        else:
            _write_json(group, f"columns/{number}", column.cells)


def _write_path(group: h5py.Group, path: PathStatistics, selection: Selection) -> None:
    _write_array(group, "degrees", path.degrees, np.int64)
    _write_array(group, "indptr", path.row_offsets, np.int64)
    datasets: dict[str, h5py.Dataset] = {}
    for name, dtype in EDGE_ARRAYS.items():
        if name == "transit" and selection.scores_are_transit(path):
            group[name] = datasets["scores"]  # a hard link: one dataset under two names
        else:
            datasets[name] = _create_dataset(group, name, (path.kept_edges,), dtype)
    start = 0
    for block in selection.blocks_of(path):
        for name, dataset in datasets.items():
            dataset[start : start + len(block.indices)] = getattr(block, name)
        start += len(block.indices)


def _write_summaries(group: h5py.Group, plan: PathPlan, summaries: PathSummaries) -> None:
    _write_json(group, "plan", to_plain(plan))
    _write_array(group, "values", summaries.values, np.float32)
    if plan.pauses:
        rows, values = summaries.stale or (np.empty(0, np.int32), summaries.values[:0])
        _write_array(group, "stale_rows", rows, np.int32)
        _write_array(group, "stale_values", values, np.float32)
    _write_sparse(group.create_group("mix"), summaries.mix, np.float32)


def _write_stage(group: h5py.Group, stage: Stage, blocks: Iterable[CandidateBlock], width: int) -> None:
    _write_sparse(group.create_group("wanted"), stage.wanted, None)
    _write_array(group, "source_degrees", stage.source_degrees, np.int32)
    _write_array(group, "target_degrees", stage.target_degrees, np.int32)
    sources, ends, pairs = [np.empty(0, np.int32)], [np.zeros(1, np.int64)], 0
    for block in blocks:
        if len(block.targets):
            _append(group, "targets", block.targets, np.int32)
            _append(group, "scores", block.scores, np.float32)
        sources.append(block.sources)
        ends.append(pairs + block.indptr[1:].astype(np.int64))
        pairs += len(block.targets)
    if not pairs:
        _create_dataset(group, "targets", (0,), np.int32)
        _create_dataset(group, "scores", (0, width), np.float32)
    _write_array(group, "sources", np.concatenate(sources), np.int32)
    _write_array(group, "indptr", np.concatenate(ends), np.int64)


def _write_fitted(file: h5py.File, fitted: Fitted) -> None:
    for number, weights in fitted.items():
        group = file.create_group(f"candidates/fitted/{number}")
        if isinstance(weights, Factors):
            _write_array(group, "sources", weights.sources, np.float32)
            _write_array(group, "targets", weights.targets, np.float32)
        else:
            _write_sparse(group, weights.sorted_indices(), np.float32)


def _append(group: h5py.Group, name: str, values: np.ndarray, dtype: type) -> None:
    """Add one or more rows of `values` to the dataset `name`, which the first call creates with a checksum."""
    if name not in group:
        row_shape = values.shape[1:]
        # A chunk takes its whole size on disk, so it has no more rows than the first, and often only, block.
        rows = min(max(CHUNK_BYTES // np.empty(row_shape, dtype).nbytes, 1), len(values))
        group.create_dataset(
            name, (0, *row_shape), dtype, chunks=(rows, *row_shape), maxshape=(None, *row_shape), fletcher32=True
        )
    dataset = group[name]
    dataset.resize(len(dataset) + len(values), axis=0)
    dataset[-len(values) :] = values


def _write_sparse(group: h5py.Group, matrix: sp.csr_array, dtype: type | None) -> None:
    _write_array(group, "indptr", matrix.indptr, np.int64)
    _write_array(group, "indices", matrix.indices, np.int32)
    if dtype:
        _write_array(group, "data", matrix.data, dtype)


def _write_json(group: h5py.Group, name: str, value: Any) -> None:
    _write_array(group, name, json_array(value), np.uint8)


def _write_array(group: h5py.Group, name: str, values: np.ndarray, dtype: type) -> None:
    _create_dataset(group, name, values.shape, dtype)[...] = values


def _create_dataset(group: h5py.Group, name: str, shape: tuple[int, ...], dtype: type) -> h5py.Dataset:
    """An empty dataset with a checksum, in chunks of up to `CHUNK_BYTES` that fill the last axis first."""
    if 0 in shape:  # a checksum needs chunks, and a chunk may exceed the shape only if that can grow
        return group.create_dataset(
            name, shape, dtype, chunks=(1,) * len(shape), maxshape=(None,) * len(shape), fletcher32=True
        )
    room = CHUNK_BYTES // np.dtype(dtype).itemsize
    chunk = []
    for length in reversed(shape):
        chunk.append(min(length, room))
        room //= chunk[-1]
    return group.create_dataset(name, shape, dtype, chunks=tuple(reversed(chunk)), fletcher32=True)
