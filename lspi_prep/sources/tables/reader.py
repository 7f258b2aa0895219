"""Reads the tables that a manifest names, and joins their nodes, edges and targets into a graph."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...arguments import checked_arguments
from ...errors import LspiError, naming
from ...files import PathLike
from ...graph import Graph, Origin
from ...workers import in_parallel
from ..assembly import assemble, with_origin
from ..earlier import Earlier, open_earlier
from .edges import read_groups
from .extension import extend_graph
from .files import read_table
from .id_types import with_label_type
from .joining import hold_out_rows, id_columns, read_relations, report_repeats, target_labels
from .manifest import Manifest
from .nodes import first_rows, read_nodes
from .numbering import number_nodes
from .time_columns import check_answers_come_later


def read_manifest(path: Path, predict: str | None = None, seed: int = 0, earlier: Earlier | None = None) -> Graph:
    """Read the graph that a `graph.toml` describes.

    Args:
        path: The manifest.
        predict: A relation whose links to predict, in place of the manifest's own `target` or `predict`.
        seed: Seeds any split that the tables do not give.
        earlier: The artifact that the tables follow or extend, if any.

    Returns:
        The graph, named after the manifest, or after its folder if it is called `graph.toml`.
    """
    with naming(path, OSError, UnicodeError, tomllib.TOMLDecodeError):
        entries = tomllib.loads(path.read_text("utf-8-sig"))
        manifest = Manifest(entries, path.parent, predict)
    name = path.resolve().parent.name if path.stem == "graph" else path.stem
    graph = _read_graph(manifest, seed, earlier)
    graph = with_origin(graph, replace(graph.origin, name=name or "graph"), [path, *manifest.files()])
    return earlier.as_origin_of(graph) if earlier else graph


@checked_arguments
def from_frames(
    *,
    edges: Sequence[Mapping[str, Any]],
    nodes: Mapping[str, Mapping[str, Any]] | None = None,
    labels: Mapping[str, Any] | None = None,
    target: str | None = None,
    predict: str | None = None,
    repeats: bool = False,
    metapaths: Sequence[str] = (),
    seed: int = 0,
    like: PathLike | None = None,
    extend: PathLike | None = None,
) -> Graph:
    """Make a graph from pandas, Polars or Arrow tables.

    The entries take the keys of `graph.toml`, with `frame` in place of `file`. A key whose value is None is absent.

    Args:
        edges: An entry per table of edges. `source` and `target` are each `{"type": ..., "column": ...}`. `name`,
            `weight`, `separator`, `symmetric`, `split`, `time`, and the columns in `features`, `categorical`, `text`
            and `dates` are optional. Without a `frame`, the edges come from the node table of one of their ends.
        nodes: An entry per node type that has a table: `frame`, and any of `id`, `label` or `value`, `split`, `time`,
            `horizon` (as in "28d", a timedelta, or a number for numeric times), `features` (columns, or a matrix with
            a row per node), `categorical`, `text`, `separator`, `duplicates` and `exact_labels`. Other types take their
            ids from the edges.
        labels: A table of labels in which a target node has any number of rows: `frame`, `id`, `label` or
            `value`, and any of `split`, `separator` and `exact_labels`.
        target: The node type whose labels or values to predict.
        predict: In place of `target`, the name of the relation whose links to predict.
        repeats: Whether a target that the source has had before is predicted too. It needs links with times.
        metapaths: The paths that `build` takes unless it is given others.
        seed: Seeds any split that the tables do not give.
        like: An artifact of an earlier state of the tables, as for `load_graph`.
        extend: An artifact to whose graph the tables' rows are added, as for `load_graph`.

    Returns:
        The graph, with its labels or its held-out links.

    Raises:
        LspiError: A key, column or cell is wrong. The message names it.

    Examples:
        >>> rows = {"paper": ["p0", "p1", "p1"], "author": ["ann", "ann", "bo"]}
        >>> paper, author = {"type": "paper", "column": "paper"}, {"type": "author", "column": "author"}
        >>> graph = from_frames(target="paper", edges=[{"frame": rows, "source": paper, "target": author}])
        >>> graph.nodes["author"].node_ids()
        ['ann', 'bo']
    """
    entries = {"target": target, "predict": predict, "metapaths": list(metapaths), "nodes": nodes, "edges": list(edges)}
    manifest = Manifest({**entries, "labels": labels, "repeats": repeats}, Path())
    with open_earlier(like, extend) as earlier:
        graph = _read_graph(manifest, seed, earlier)
        return earlier.as_origin_of(graph) if earlier else graph


def _read_graph(manifest: Manifest, seed: int, earlier: Earlier | None) -> Graph:
    if manifest.target is None and manifest.predict is None:
        raise LspiError('The manifest must say what to learn: target = "NODE TYPE", or predict = "RELATION".')
    tables = dict(zip(manifest.tables, in_parallel(read_table, manifest.tables), strict=True))

    rows = {name: first_rows(name, spec, tables[spec.table]) for name, spec in manifest.nodes.items()}
    old = earlier.artifact.graph if earlier else None
    old_nodes = {} if old is None else old.nodes
    declared = {}
    for name, spec in manifest.nodes.items():
        declared[name] = read_nodes(name, spec, tables[spec.table], rows[name], old_nodes.get(name))
        report_repeats(name, spec.table.name, tables[spec.table].length - len(rows[name]))

    groups = read_groups(manifest.edges, tables, old)
    check_answers_come_later(manifest, tables, old)
    if earlier and earlier.extends:
        with earlier.naming():
            graph = extend_graph(earlier.artifact.graph, manifest, tables, rows, declared, groups, seed)
        return graph.task.with_repeats(graph) if manifest.repeats else graph
    ends = id_columns(manifest, tables, groups)
    nodes = number_nodes(ends, declared)
    relations = read_relations(manifest, groups, nodes)
    if manifest.predict is not None:
        graph = assemble(nodes, relations, relations[0].source)
        graph = hold_out_rows(graph, graph.relation(manifest.predict).key, groups, seed)
    else:
        labels = target_labels(manifest, tables, rows, ends, nodes, {name: np.arange(len(rows[name])) for name in rows})
        graph = assemble(
            with_label_type(nodes, labels, manifest, tables), relations, str(manifest.target), labels, seed
        )
        if earlier is None:  # tables that follow an artifact may be only for predicting
            graph.task.check_varies()
    if manifest.repeats:
        graph = graph.task.with_repeats(graph)
    graph = replace(graph, origin=Origin(metapaths=manifest.metapaths))
    return earlier.artifact.match(graph)[0] if earlier else graph
