"""Numbers as spreadsheets write them: either decimal mark, grouped thousands, units, and words for "missing"."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import LspiError

_MISSING = pa.array(["", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none"])
_TRIAL_CELLS = 1000
_SIGNS = r"[\s\p{Z}%\p{Sc}]*"
"""Spaces, and the signs for percent and currencies."""
_GROUP_MARK = r"[\p{Z}'\x{2019}]"
_GROUPED = rf"^[+-]?[1-9]\d{{0,2}}({_GROUP_MARK}\d{{3}})+([.,]\d*)?$"


def without_missing_words(cells: pa.ChunkedArray, missing: tuple[str, ...] | None) -> pa.ChunkedArray:
    """`cells` with null for the empty ones and, unless the manifest has said what is `missing`, for `NA` and such."""
    is_missing = pc.is_in(pc.utf8_lower(cells), _MISSING) if missing is None else pc.equal(cells, "")
    return pc.if_else(is_missing, None, cells) if pc.any(is_missing).as_py() else cells


def parse_numbers(
    cells: pa.ChunkedArray, usual_mark: str | None, decimal: str | None, missing: tuple[str, ...] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Read a column of text as numbers.

    Args:
        cells: (rows,) trimmed strings.
        usual_mark: The decimal mark that is usual where they came from, which settles `1.234`. None if neither is.
        decimal: The decimal mark, or None to find it from the cells.
        missing: The manifest's words for "missing", which are empty in `cells`, or None to take the usual ones.

    Returns:
        The (rows,) float64 values, with NaN where there is no number; and a (rows,) mask of the cells that hold
        neither a number nor a word for "missing".

    Raises:
        LspiError: The cells can be read with either decimal mark, to different values.
    """
    # Most columns are plain, so Arrow's fast cast is tried first, and again without the words for "missing".
    expects_point = decimal != "," and usual_mark == "."
    if expects_point and (values := _cast(cells)) is not None and not np.isnan(values).any():
        return values, np.zeros(len(cells), bool)
    text = without_missing_words(cells, missing)
    is_filled = pc.is_valid(text).to_numpy()
    if expects_point and (values := _cast(text)) is not None:
        spells_nan = np.isnan(values) & is_filled
        return values, np.zeros(len(cells), bool) if missing is None else spells_nan

    distinct = pa.chunked_array([pc.unique(text)])
    bare = _bare_numbers(distinct)
    readings = {".": _read_with(bare, decimal=".", thousands=","), ",": _read_with(bare, decimal=",", thousands=".")}
    mark = decimal or _decimal_mark(distinct, readings["."], readings[","], usual_mark)
    values = readings[mark][pc.index_in(text, distinct).to_numpy()]
    return values, np.isnan(values) & is_filled


def _bare_numbers(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """`text` without signs around a number, and without the spaces or apostrophes that group whole thousands."""
    text = pc.replace_substring(pc.utf8_lower(text), "\N{MINUS SIGN}", "-")
    has_signs = pc.match_substring_regex(text, r"[%\p{Sc}]|^[+-][\s\p{Z}]")
    if pc.any(has_signs).as_py():
        text = pc.replace_substring_regex(text, rf"^{_SIGNS}([+-]?){_SIGNS}(.*?){_SIGNS}$", r"\1\2")
    is_grouped = pc.match_substring_regex(text, _GROUPED)
    return pc.if_else(is_grouped, pc.replace_substring_regex(text, _GROUP_MARK, ""), text)


def _cast(cells: pa.ChunkedArray) -> np.ndarray | None:
    try:
        pc.cast(cells[:_TRIAL_CELLS], pa.float64())  # a failing cast of a long column of words is slow
        return pc.cast(cells, pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def _read_with(text: pa.ChunkedArray, decimal: str, thousands: str) -> np.ndarray:
    """The values under one pair of marks, with NaN for the cells that do not fit them."""
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands}]\d{{3}})+)"
    number = rf"^[+-]?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[+-]?\d+)?|inf|infinity)$"
    plain = pc.replace_substring(pc.replace_substring(text, thousands, ""), decimal, ".")
    fitting = pc.if_else(pc.match_substring_regex(text, number), plain, None)
    return pc.cast(fitting, pa.float64()).to_numpy()


def _decimal_mark(cells: pa.ChunkedArray, with_point: np.ndarray, with_comma: np.ndarray, usual: str | None) -> str:
    """The mark under which more cells are numbers. In a tie, the cells' mark must be the `usual` one."""
    point_failures, comma_failures = np.isnan(with_point).sum(), np.isnan(with_comma).sum()
    if point_failures != comma_failures:
        return "." if point_failures < comma_failures else ","
    differing = (with_point < with_comma) | (with_point > with_comma)  # unlike !=, this is false for NaN
    if not differing.any():
        return "."
    example = cells[int(np.argmax(differing))].as_py()
    mark = "," if "," in example else "."
    if mark != usual:
        raise LspiError(f'{example!r} could have a decimal mark or grouped thousands. Say decimal = "." or ",".')
    return mark
