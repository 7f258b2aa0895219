"""What a manifest asks for: which tables to read, and which of their columns make each node type and relation."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from ...errors import LspiError, naming, unknown
from ...graph import RelationKey, spell_relation
from ...graph.columns import Kind
from ...records import Record, convert_table
from .delimited import Dialect
from .keys import EdgeKeys, EndKeys, FeatureKeys, LabelKeys, ManifestKeys, NodeKeys, TableKeys
from .leaks import check_column_uses, same_column
from .parquet import part_files


@dataclass(eq=False)
class TableSpec:
    """A table to read. All the entries that name one file or frame share its spec.

    Attributes:
        source: The path of a file or a folder of parts, or a data frame.
        name: What messages call the table.
        sheet: The sheet of a workbook, if the entries name one.
        dialect: How the table is written, as far as the entries say.
        wanted: The columns that the entries need.
    """

    source: Any
    name: str
    sheet: str | None = None
    dialect: Dialect = field(default_factory=Dialect)
    wanted: set[str] = field(default_factory=set)

    def require(self, column: object) -> str:
        """Add `column`, a name or a number, to the wanted columns, and return it as trimmed text."""
        name = str(column).strip()
        self.wanted.add(name)
        return name

    def require_if_given(self, column: object) -> str | None:
        """As `require`, but a `column` of None stays None."""
        return None if column is None else self.require(column)


@dataclass(frozen=True)
class TimeSpec:
    """The `column` that gives each row its time, and the `strptime` format that the entry's `dates` has for it."""

    column: str
    date_format: str | None


@dataclass(frozen=True, eq=False)
class NodeSpec:
    """How to read one node type.

    Attributes:
        table: Its table.
        id: The id column, or None to number the nodes from 0.
        label: The class column, if any.
        value: In place of `label`, the column of numbers to predict.
        separator: Splits a label cell into several labels.
        split: The column that names each node's part of the split, if any.
        columns: The kind of each feature column, or None where its cells are to decide.
        dates: The `strptime` format of each feature column that is declared as dates.
        exact_categories: As `exact_labels`, for the categories of feature columns.
        matrix: A (rows, width) feature matrix, the path of one, or None.
        keep_first: Whether a repeated id is one node, rather than an error.
        exact_labels: Whether labels are classes as they are written, however they look.
        time: The column of times, if any.
        horizon: The horizon as the entry gives it, or None.
    """

    table: TableSpec
    id: str | None
    label: str | None
    value: str | None
    separator: str | None
    split: str | None
    columns: dict[str, Kind | None]
    dates: dict[str, str]
    exact_categories: bool
    matrix: Any
    keep_first: bool
    exact_labels: bool
    time: TimeSpec | None
    horizon: Any


@dataclass(frozen=True, eq=False)
class LabelSpec:
    """How to read a table of labels, in which a target node has any number of rows.

    Attributes:
        table: The table.
        id: The column of the nodes' ids.
        label: The class column, or None.
        value: In place of `label`, the column of numbers to predict.
        separator: Splits a label cell into several labels.
        split: The column that names each node's part of the split, if any.
        exact_labels: Whether labels are classes as they are written, however they look.
    """

    table: TableSpec
    id: str
    label: str | None
    value: str | None
    separator: str | None
    split: str | None
    exact_labels: bool


@dataclass(frozen=True)
class EndSpec:
    """How to read one end of some edges.

    Attributes:
        type: The node type.
        column: The column of ids, or None for the row's own node in a node table without ids.
        separator: Splits a cell into several ids.
    """

    type: str
    column: str | None
    separator: str | None


@dataclass(frozen=True, eq=False)
class EdgeSpec:
    """How to read one `[[edges]]` entry.

    Attributes:
        key: The relation that the edges belong to.
        table: Their table.
        ends: The source and the target.
        weight: The weight column, if any.
        split: The column that names each row's part of the split, the path of an `.npz` of row numbers, or None.
        symmetric: Whether each edge runs both ways.
        predicted: Whether the relation is the one to predict.
        columns: As in `NodeSpec`.
        dates: As in `NodeSpec`.
        exact_categories: As in `NodeSpec`.
        time: As in `NodeSpec`.
    """

    key: RelationKey
    table: TableSpec
    ends: tuple[EndSpec, EndSpec]
    weight: str | None
    split: str | Path | None
    symmetric: bool
    predicted: bool
    columns: dict[str, Kind | None]
    dates: dict[str, str]
    exact_categories: bool
    time: TimeSpec | None


class Manifest:
    """A checked manifest. Making one reads no table.

    Args:
        entries: The parsed `graph.toml`, or the same keys from Python. A key whose value is None counts as absent.
        folder: The folder that file names are relative to.
        predict: A relation whose links to predict, in place of the task that the entries name.

    Attributes:
        target: The node type whose labels or values to predict, or None.
        predict: The relation whose links to predict, or None.
        repeats: Whether a target that the source has had before is predicted too.
        metapaths: The paths that the manifest names.
        nodes: The spec of each node type that has a table.
        labels: The spec of the table of labels, or None.
        edges: The spec of each `[[edges]]` entry.

    Raises:
        LspiError: A key is unknown or has a wrong value, or a column would give the answer away.
    """

    def __init__(self, entries: Mapping[str, Any], folder: Path, predict: str | None = None) -> None:
        keys = _parse(entries, ManifestKeys)
        if keys.target is not None and keys.predict is not None and not predict:
            raise LspiError("give either target (a node type to classify) or predict (a relation), not both.")
        self.target = None if predict else keys.target
        self.predict = predict or keys.predict
        self.repeats = bool(keys.repeats)
        self.metapaths = tuple(map(str, keys.metapaths))
        self._folder = folder
        self._tables: dict[tuple[Path, str | None] | int, TableSpec] = {}
        self.nodes: dict[str, NodeSpec] = {}
        for name, entry in (keys.nodes or {}).items():
            with naming(f"[nodes.{name}]"):
                node_keys = _parse(entry, NodeKeys)
                if node_keys.horizon is not None and name != keys.target:
                    raise LspiError(
                        "a horizon says when a label becomes known, so only the target type takes one. "
                        f'Remove it, or say target = "{name}".'
                    )
                self.nodes[name] = self._node(name, node_keys)
        self.labels: LabelSpec | None = None
        if keys.labels is not None and self.target is not None:
            with naming("[labels]"):
                _check_no_time(self.target, keys.labels)
                self.labels = self._labels(self.target, _parse(keys.labels, LabelKeys))
        self.edges: list[EdgeSpec] = []
        for number, entry in enumerate(keys.edges, 1):
            with naming(f"[[edges]] number {number}"):
                self.edges.append(self._edge(_parse(entry, EdgeKeys)))
        if not self.edges:
            raise LspiError("it needs at least one [[edges]] entry.")
        types = dict.fromkeys([*self.nodes, *(end.type for edge in self.edges for end in edge.ends)])
        if self.labels is not None and self.target not in types:
            raise unknown("target type", self.target, types)
        _check_all_or_no_times(self.edges)
        check_column_uses(self)

    @property
    def tables(self) -> list[TableSpec]:
        """The distinct tables that the entries read."""
        return list(self._tables.values())

    def files(self) -> list[Path]:
        """The paths of the tables, matrices and splits that the manifest names."""
        named = [table.source for table in self.tables]
        named += [node.matrix for node in self.nodes.values()]
        named += [edge.split for edge in self.edges]
        paths = [path for path in named if isinstance(path, Path)]
        return [file for path in paths for file in (part_files(path) if path.is_dir() else [path])]

    def _table(self, keys: TableKeys, frame_name: str, default: TableSpec | None = None) -> TableSpec:
        """The table that an entry names, else `default`, with the entry's dialect keys applied."""
        if keys.frame is not None:
            table = self._tables.setdefault(id(keys.frame), TableSpec(keys.frame, frame_name))
        elif keys.file is not None:
            path = self._folder / keys.file
            name = str(path) if keys.sheet is None else f"{path}, sheet {keys.sheet!r}"
            table = self._tables.setdefault((path.resolve(), keys.sheet), TableSpec(path, name, keys.sheet))
        elif default is not None and keys.sheet is None:
            table = default
        else:
            raise LspiError("it needs a file.")
        table.dialect = _updated_dialect(table.dialect, keys)
        return table

    def _node(self, name: str, keys: NodeKeys) -> NodeSpec:
        table = self._table(keys, f"The {name} frame")
        matrix = self._matrix(keys.features)
        columns, dates = _feature_columns(keys, table, keys.features if matrix is None else ())
        if keys.duplicates not in (None, "first"):
            raise unknown("value of duplicates", keys.duplicates, ["first"])
        label, value = _answer_columns(keys, table)
        return NodeSpec(
            table=table,
            id=table.require_if_given(keys.id),
            label=label,
            value=value,
            separator=keys.separator,
            split=table.require_if_given(keys.split),
            columns=columns,
            dates=dates,
            exact_categories=bool(keys.exact_labels if keys.exact_categories is None else keys.exact_categories),
            matrix=matrix,
            keep_first=keys.duplicates == "first",
            exact_labels=bool(keys.exact_labels),
            time=_time_column(keys, table),
            horizon=keys.horizon if name == self.target else None,
        )

    def _labels(self, target: str, keys: LabelKeys) -> LabelSpec:
        table = self._table(keys, "The labels frame")
        label, value = _answer_columns(keys, table)
        if label is None and value is None:
            raise LspiError("it needs the key 'label', for classes, or 'value', for numbers.")
        own = self.nodes.get(target)
        if own is not None and (own.label is not None or own.value is not None):
            key = "value" if own.label is None else "label"
            raise LspiError(f"[nodes.{target}] names a {key} too. Keep one of the two.")
        if own is not None and own.split is not None and keys.split is not None:
            raise LspiError(f"[nodes.{target}] names a split too. Keep one of the two.")
        split = table.require_if_given(keys.split)
        return LabelSpec(table, table.require(keys.id), label, value, keys.separator, split, bool(keys.exact_labels))

    def _matrix(self, features: Any) -> Any:
        """The matrix, or the path of one, that a `features` key gives. None if it names columns."""
        if not isinstance(features, str):
            return features if hasattr(features, "shape") else None
        if not features:
            raise LspiError("features must be a column name, not ''.")
        return self._folder / features if features.lower().endswith((".npy", ".npz")) else None

    def _edge(self, keys: EdgeKeys) -> EdgeSpec:
        source, target = keys.source.type, keys.target.type
        name = keys.name or f"{source}_{target}"
        key = (source, name, target)
        table = self._table(keys, f"The {name} frame", self._node_table_of(keys))
        predicted = self.predict in (name, spell_relation(key))
        ends = (self._end(keys.source, table, keys.separator), self._end(keys.target, table, keys.separator))
        if keys.symmetric and source != target:
            raise LspiError("only a relation within one type can be symmetric. Any relation can be walked both ways.")
        split: str | Path | None
        if isinstance(keys.split, str) and keys.split.lower().endswith(".npz"):
            split = self._folder / keys.split
        else:
            split = table.require_if_given(keys.split)
        if self._matrix(keys.features) is not None:
            raise LspiError("the features of edges are columns of their table, not a matrix. A cell may hold a vector.")
        columns, dates = _feature_columns(keys, table, keys.features)
        return EdgeSpec(
            key=key,
            table=table,
            ends=ends,
            weight=table.require_if_given(keys.weight),
            split=split,
            symmetric=bool(keys.symmetric),
            predicted=predicted,
            columns=columns,
            dates=dates,
            exact_categories=bool(keys.exact_categories),
            time=_time_column(keys, table),
        )

    def _node_table_of(self, keys: EdgeKeys) -> TableSpec | None:
        """The node table that edges without a file come from. An end that names no column is preferred."""
        for end in sorted((keys.source, keys.target), key=lambda end: end.column is not None):
            if end.type in self.nodes:
                return self.nodes[end.type].table
        return None

    def _end(self, keys: EndKeys, table: TableSpec, entry_separator: str | None) -> EndSpec:
        column = table.require_if_given(keys.column)
        node = self.nodes.get(keys.type)
        if node is not None and node.table is table:
            if not column or same_column(column, node.id):
                return EndSpec(keys.type, node.id, None)  # a node's own id is never split at a separator
        elif column is None:
            raise LspiError(f"the {keys.type} end needs a column, since this is not the table of [nodes.{keys.type}].")
        return EndSpec(keys.type, column, keys.separator or entry_separator)


def _parse[Keys: Record](entry: Any, keys_type: type[Keys]) -> Keys:
    return convert_table(entry, keys_type, unlisted=["frame"])


def _answer_columns(keys: NodeKeys | LabelKeys, table: TableSpec) -> tuple[str | None, str | None]:
    """The entry's label column and its value column, of which it has at most one."""
    if keys.label is not None and keys.value is not None:
        raise LspiError("give either label (classes to predict) or value (a number to predict), not both.")
    return table.require_if_given(keys.label), table.require_if_given(keys.value)


def _feature_columns(
    keys: FeatureKeys, table: TableSpec, undeclared: Any
) -> tuple[dict[str, Kind | None], dict[str, str]]:
    """The kind of each feature column of an entry, with None for the `undeclared` ones, and the formats of dates."""
    listed: list[tuple[Any, Kind | None]] = [(undeclared, None), (keys.categorical, "categorical"), (keys.text, "text")]
    columns = {table.require(column): kind for given, kind in listed for column in _as_list(given)}
    dates = {table.require(column): date_format for column, date_format in (keys.dates or {}).items()}
    time = table.require_if_given(keys.time)
    for column in dates:
        if column in columns or not same_column(column, time):  # the time's format does not make it a feature
            columns[column] = "time"
    return columns, dates


def _time_column(keys: FeatureKeys, table: TableSpec) -> TimeSpec | None:
    if keys.time is None:
        return None
    column = table.require(keys.time)
    formats = (given for name, given in (keys.dates or {}).items() if same_column(str(name).strip(), column))
    return TimeSpec(column, next(formats, None))


def _check_no_time(target: str, label_keys: Mapping[str, Any]) -> None:
    """Refuse a time or a horizon among the `label_keys`, and say where they belong."""
    if label_keys.get("time") is not None or label_keys.get("horizon") is not None:
        raise LspiError(
            f"time and horizon belong under [nodes.{target}], since a node has one time. To predict one {target} at "
            f"several dates, make this table the target type's own, with a node per row and an edge to its {target}."
        )


def _check_all_or_no_times(edges: list[EdgeSpec]) -> None:
    """Refuse a relation that has a time in only some of its entries among `edges`."""
    dated = {edge.key for edge in edges if edge.time is not None}
    for number, edge in enumerate(edges, 1):
        if edge.time is None and edge.key in dated:
            raise LspiError(
                f"[[edges]] number {number} has no time, but another entry of {spell_relation(edge.key)} has one. "
                "Give it a time too, or another name."
            )


def _updated_dialect(dialect: Dialect, keys: TableKeys) -> Dialect:
    """`dialect` with whatever `keys` says in place of its own values."""
    delimiter_is_valid = keys.delimiter is None or len(keys.delimiter.encode()) == 1
    if keys.decimal not in (None, ".", ",") or not delimiter_is_valid:
        raise LspiError('decimal is "." or ",", and delimiter is one ASCII character.')
    values = {option.name: getattr(keys, option.name) for option in fields(Dialect)}
    if keys.missing is not None:
        values["missing"] = tuple(str(word).strip() for word in keys.missing)
    return replace(dialect, **{name: value for name, value in values.items() if value is not None})


def _as_list(columns: Any) -> list[Any]:
    return list(columns) if isinstance(columns, list | tuple) else [columns]
