"""The types that the ids and the labels of tables came in."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from ...graph import NodeSet
from ...graph.id_types import IdType, fitting_type
from ..assembly import GivenLabels, GivenValues
from .cells import Table
from .manifest import Manifest, TableSpec


def id_type_of(columns: Sequence[tuple[Table, str]], ids: Sequence[str]) -> IdType:
    """The type of the distinct `ids` that stand in some `columns`, each given by its table and its name.

    A file without types has integers where every id is written as one, so `007` stays text.
    """
    texts = pa.array(ids, pa.large_string())
    types = [_stated_type(table, name) for table, name in columns]
    if ("integer" in types or None in types) and len(ids):
        for integers in (pa.int64(), pa.uint64()):
            try:
                if pc.cast(pc.cast(texts, integers), texts.type).equals(texts):
                    return "integer"
            except pa.ArrowInvalid:
                continue
    if types[0] is None:
        return "boolean" if ids and all(text.lower() in ("true", "false") for text in ids) else "text"
    return fitting_type(ids, types[0])


def with_label_type(
    nodes: Mapping[str, NodeSet],
    labels: GivenLabels | GivenValues | None,
    manifest: Manifest,
    tables: Mapping[TableSpec, Table],
) -> Mapping[str, NodeSet]:
    """`nodes`, whose target type remembers the type of the column in `tables` that gave any classes in `labels`."""
    if not isinstance(labels, GivenLabels):
        return nodes
    target = str(manifest.target)
    spec = manifest.labels or manifest.nodes[target]
    label_type = id_type_of([(tables[spec.table], str(spec.label))], labels.classes or ())
    return {**nodes, target: replace(nodes[target], label_type=label_type)}


def _stated_type(table: Table, name: str) -> IdType | None:
    """The type of the values or the list items in the column `name` of `table`, or None if the file has no types."""
    if table.is_trimmed_text:
        return None
    column_type = table.columns[name].type
    inner = getattr(column_type, "value_type", column_type)
    if pa.types.is_integer(inner):
        return "integer"
    if pa.types.is_floating(inner):
        return "float"
    if pa.types.is_boolean(inner):
        return "boolean"
    return "category" if pa.types.is_dictionary(column_type) else "text"
