"""Table columns as features: fit a rule once, and apply it to any later rows in the same way."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from ..errors import LspiError
from .columns import NUMBER_KINDS, Column, Encoding, Rule, empty_column, join_features
from .scaling import fit_fences, mean_and_scale
from .vocabulary import boolean_categories, fit_vocabulary, token_features, vocabulary_rule


def fit_encoding(columns: Sequence[Column]) -> tuple[Encoding, np.ndarray | sp.csr_array]:
    """Standardise numbers, booleans, times and vectors, one-hot categories and tags, and weight words by TF-IDF.

    Args:
        columns: One or more columns of equal length.

    Returns:
        The fitted rules, and the (rows, total width) float32 features, which are sparse if any column has strings.
    """
    rules, blocks = [], []
    for column in columns:
        if column.kind in NUMBER_KINDS:
            rule = _fit_numbers(column)
            block = _standardise(column.cells, rule)
        else:
            rule, block = fit_vocabulary(column)
        rules.append(rule)
        blocks.append(block)
    return tuple(rules), join_features(blocks)


def fit_rules(columns: Sequence[Column]) -> Encoding:
    """The rules that `fit_encoding` gives `columns`, for cells whose features are not kept."""
    return tuple(_fit_numbers(column) if column.kind in NUMBER_KINDS else vocabulary_rule(column) for column in columns)


def encode(columns: Sequence[Column], encoding: Encoding) -> np.ndarray | sp.csr_array:
    """Apply an earlier encoding. Categories and words that it never saw are left out.

    Args:
        columns: Columns that `conform` accepts, with any rows.
        encoding: The rules.

    Returns:
        The (rows, total width) float32 features, in the order of `encoding`.
    """
    blocks = []
    for column, rule in zip(conform(columns, encoding), encoding, strict=True):
        if rule.kind in NUMBER_KINDS:
            blocks.append(_standardise(column.cells, rule))
        else:
            blocks.append(token_features(column, rule))
    return join_features(blocks)


def conform(columns: Sequence[Column], encoding: Encoding) -> tuple[Column, ...]:
    """Give columns the order and the kinds of an earlier encoding.

    Args:
        columns: The columns that the encoding was fitted to, in any order and letter case. A column may be of another
            kind if it is empty, or if its categories were read as numbers or booleans.
        encoding: The rules.

    Returns:
        The column of each rule.

    Raises:
        LspiError: The columns are not those of the encoding, or one cannot take its rule's kind.
    """
    found = {column.name.casefold(): column for column in columns}
    if set(found) != {rule.name.casefold() for rule in encoding}:
        raise LspiError(f"the feature columns were {_list_columns(encoding)}, but now are {_list_columns(columns)}.")
    return tuple(_as_kind_of(rule, found[rule.name.casefold()]) for rule in encoding)


def _as_kind_of(rule: Rule, column: Column) -> Column:
    if column.kind == rule.kind and (rule.kind != "vector" or column.cells.shape[1] == rule.width):
        return column
    if column.is_missing().all():
        return empty_column(rule, len(column.cells))
    if {column.kind, rule.kind} == {"numeric", "boolean"}:
        return replace(column, kind=rule.kind)
    if (column.kind, rule.kind) == ("numeric", "categorical"):
        codes = ["" if np.isnan(value) else repr(value).removesuffix(".0") for value in column.cells.tolist()]
        return Column(column.name, rule.kind, codes)
    if (column.kind, rule.kind) == ("boolean", "categorical"):
        return Column(column.name, rule.kind, boolean_categories(column.cells, rule))
    if column.kind == rule.kind:
        raise LspiError(f"the column {rule.name!r} had {rule.width} numbers a row, but now {column.cells.shape[1]}.")
    raise LspiError(
        f"the column {rule.name!r} was read as {rule.kind}, but now as {column.kind}. "
        "Build with --like and the earlier artifact, to read it in the same way."
    )


def _list_columns(columns: Iterable[Column | Rule]) -> str:
    return ", ".join(f"{column.name} ({column.kind})" for column in columns) or "none"


def _fit_numbers(column: Column) -> Rule:
    if column.kind == "vector":
        parts = (Column(f"{column.name}[{i}]", "numeric", cells) for i, cells in enumerate(column.cells.T))
        return Rule(column.name, column.kind, components=tuple(map(_fit_numbers, parts)))
    is_missing = np.isnan(column.cells)
    known = column.cells[~is_missing] if is_missing.any() else np.ascontiguousarray(column.cells)
    if not known.size:
        return Rule(column.name, column.kind)
    fences = fit_fences(known)
    mean, scale = mean_and_scale(known if fences is None else fences.pull_in(known))
    return Rule(column.name, column.kind, float(mean), float(scale), fences=fences, date_format=column.date_format)


def _standardise(cells: np.ndarray, rule: Rule) -> np.ndarray:
    """A (rows, width) matrix, in which a missing value becomes 0, the mean."""
    if rule.components:
        return np.hstack([_standardise(part, own) for part, own in zip(cells.T, rule.components, strict=True)])
    if rule.fences is not None:
        cells = rule.fences.pull_in(cells)
    return np.nan_to_num((cells - rule.mean) / rule.scale).astype(np.float32)[:, None]
