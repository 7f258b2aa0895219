"""Ids and class names are kept as text. Their type remembers what they came in as, so that results give that back."""

from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

type IdType = Literal["text", "category", "integer", "float", "boolean"]
"""`category` is text from a categorical column, which Polars joins only with another such column."""


def typed(texts: Sequence[str], id_type: IdType) -> Any:
    """The `texts` as values of `id_type`: a list of text, a categorical pandas Series, or a NumPy array."""
    if id_type == "integer":
        numbers = list(map(int, texts))
        return np.array(numbers, np.uint64 if max(numbers, default=0) >= 2**63 else np.int64)
    if id_type == "float":
        return np.array(list(map(float, texts)), np.float64)
    if id_type == "boolean":
        return np.array([text.lower() in ("true", "1") for text in texts], bool)
    if id_type == "category":
        import pandas

        return pandas.Series(texts, dtype="str").astype("category")
    return list(texts)


def typed_id(text: str, id_type: IdType) -> Any:
    """One `text` as a plain Python value of `id_type`."""
    return text if id_type in ("text", "category") else typed([text], id_type).item()


def type_of(values: Iterable[Any]) -> IdType:
    """The type of Python's or NumPy's `values`. Values of several types are text."""
    kinds = set(map(type, values))
    if not kinds:
        return "text"
    if kinds <= {bool, np.bool_}:
        return "boolean"
    if bool not in kinds and all(issubclass(kind, Integral) for kind in kinds):
        return "integer"
    if all(issubclass(kind, Real) and not issubclass(kind, Integral) for kind in kinds):
        return "float"
    return "text"


def fitting_type(texts: Sequence[str], id_type: IdType) -> IdType:
    """`id_type` if the distinct `texts` are distinct values of it, spelt as such values are, and else text."""
    if id_type in ("text", "category"):
        return id_type
    if id_type == "boolean":
        spellings = {text.lower() for text in texts}
        return id_type if spellings <= {"true", "false"} or spellings <= {"0", "1"} else "text"
    try:
        values = typed(texts, id_type).tolist()
    except ValueError, OverflowError:
        return "text"
    if id_type == "integer":
        return id_type if list(map(str, values)) == list(texts) else "text"
    return id_type if len(set(values)) == len(values) else "text"


def spellings_of(node_id: Any) -> list[str]:
    """The texts that a caller's `node_id` may be kept as, likeliest first. Tables keep the float 12.0 as `12`."""
    if type_of([node_id]) == "float" and float(node_id).is_integer():
        return [str(int(node_id)), str(node_id)]
    if type_of([node_id]) == "boolean":
        return [str(node_id), str(node_id).lower()]
    return [str(node_id)]
