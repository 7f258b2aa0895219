"""The keys that `graph.toml` and `from_frames` take. `docs/manifest.md` gives their meanings."""

from typing import Annotated, Any

from msgspec import Meta

from ...records import Record

type _NonEmpty = Annotated[str, Meta(min_length=1)]
# A data frame's columns may be labelled by numbers or booleans, and a file without a header numbers them.
type _ColumnLabel = _NonEmpty | int | bool

# Each description completes the message "KEY must be ...".
type Text = Annotated[_NonEmpty | None, Meta(description="text in quotes")]
type RequiredText = Annotated[_NonEmpty, Meta(description="text in quotes")]
type Flag = Annotated[bool | None, Meta(description="true or false")]
type ColumnName = Annotated[_ColumnLabel | None, Meta(description="a column name")]
type RequiredColumnName = Annotated[_ColumnLabel, Meta(description="a column name")]
type ColumnNames = Annotated[_ColumnLabel | tuple[Any, ...], Meta(description="a column name or a list of them")]
type Words = Annotated[tuple[str | int, ...] | None, Meta(description='a list of words, as in ["NA", "?"]')]
type Formats = Annotated[
    dict[Any, _NonEmpty] | None, Meta(description='a format for each column, as in { joined = "%d/%m/%Y" }')
]
type Items = Annotated[tuple[Any, ...], Meta(description="a list")]
type Tables = Annotated[dict[Any, Any] | None, Meta(description="a table")]


class TableKeys(Record, frozen=True, kw_only=True):
    """The keys that say which table an entry reads, and how it is written. `frame` is for `from_frames` only."""

    file: Text = None
    frame: Any = None
    sheet: Text = None
    header: Flag = None
    encoding: Text = None
    delimiter: Text = None
    decimal: Text = None
    missing: Words = None
    exact_ids: Flag = None
    separator: Text = None


class FeatureKeys(TableKeys, frozen=True, kw_only=True):
    """The keys that name the time and the feature columns of a table of nodes or of edges."""

    time: ColumnName = None
    features: Any = ()
    categorical: ColumnNames = ()
    text: ColumnNames = ()
    dates: Formats = None
    exact_categories: Flag = None


class NodeKeys(FeatureKeys, frozen=True, kw_only=True):
    """The keys of `[nodes.TYPE]`. `features` is a column, a list of columns, a matrix or a matrix's file."""

    id: ColumnName = None
    label: ColumnName = None
    value: ColumnName = None
    split: ColumnName = None
    horizon: Any = None
    duplicates: Text = None
    exact_labels: Flag = None


class LabelKeys(TableKeys, frozen=True, kw_only=True):
    """The keys of `[labels]`."""

    id: RequiredColumnName
    label: ColumnName = None
    value: ColumnName = None
    split: ColumnName = None
    exact_labels: Flag = None


class EndKeys(Record, frozen=True):
    """The keys of an edge's `source` or `target`."""

    type: RequiredText
    column: ColumnName = None
    separator: Text = None


class EdgeKeys(FeatureKeys, frozen=True, kw_only=True):
    """The keys of an `[[edges]]` entry."""

    name: Text = None
    source: EndKeys
    target: EndKeys
    weight: ColumnName = None
    split: ColumnName = None
    symmetric: Flag = None


class ManifestKeys(Record, frozen=True):
    """The top-level keys. Each entry of `nodes` and `edges` is checked apart, so that a message can name it."""

    target: Text = None
    predict: Text = None
    repeats: Flag = None
    metapaths: Items = ()
    nodes: Tables = None
    labels: Tables = None
    edges: Items = ()
