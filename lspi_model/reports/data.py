"""The sections on what was read and on its paths."""

from collections.abc import Sequence

from lspi_prep.graph import Graph, spell_relation
from lspi_prep.graph.column_report import describe_columns
from lspi_prep.graph.times import describe_time
from lspi_prep.paths.statistics import PathStatistics, summarize

from .blocks import Block, Lines, Section, Table


def data_section(graph: Graph, title: str = "What was read") -> Section:
    """The section called `title` on the tables, columns, targets and split of `graph`."""
    rows = []
    for name, nodes in graph.nodes.items():
        lines = describe_time(nodes.time, nodes.horizon) + describe_columns(nodes.columns, nodes.encoding)
        if nodes.features is not None and not nodes.columns:
            lines.append(f"a matrix of {nodes.features.shape[1]:,} features")
        rows.append([f"{name}\n{nodes.count:,} nodes", _column_cell(lines)])
    for relation in graph.relations:
        lines = ["weights"] if relation.weighted else []
        if relation.rows is not None:
            lines += describe_time(relation.rows.time) + describe_columns(relation.rows.columns, relation.rows.encoding)
        rows.append([f"{spell_relation(relation.key)}\n{relation.matrix.nnz:,} edges", _column_cell(lines)])
    targets = Lines([line.strip() for line in graph.task.describe(graph)])
    about = f"The source is {graph.origin.name}, and predictions are made for its {graph.target} nodes."
    return Section(title, [about, targets, Table(["Table", "Columns"], rows, labels=2)])


def paths_section(paths: Sequence[PathStatistics], summaries: Sequence[str], title: str = "Paths") -> Section:
    """The section called `title` on the `paths` whose neighbours are kept, followed by the lines on `summaries`."""
    blocks: list[Block] = ["No path's neighbours are kept."]
    if paths:
        headings = ["Path", "Size", "Mean", "Min", "Median", "Max", "Kept edges", "Kept"]
        caption = "Mean, min, median and max count a node's neighbours. On a large path, each node keeps its best T."
        blocks = [Table(headings, [_path_row(path) for path in paths], labels=2, caption=caption)]
    if summaries:
        blocks.append(Lines(summaries))
    return Section(title, blocks)


def _column_cell(lines: Sequence[str]) -> str:
    """The `lines` that `Graph.describe` has for a table's time and columns, without their indented first words."""
    plain = [line.replace("    time   ", "timed by ", 1).removeprefix("    column ") for line in lines]
    return "\n".join(plain) or "none"


def _path_row(path: PathStatistics) -> list[str]:
    degrees = summarize(path.degrees)
    return [
        path.name,
        f"large, T = {path.top_t:,}" if path.large else "small",
        f"{degrees.mean_degree:,.1f}",
        f"{degrees.min_degree:,}",
        f"{degrees.median_degree:,.7g}",
        f"{degrees.max_degree:,}",
        f"{path.kept_edges:,}",
        f"{path.summary()['kept_share']:.1%}",
    ]
