"""Ids and labels that an export has damaged: whole numbers with a decimal point, rounded numbers, lists as text."""

import json
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from ...errors import LspiError

type Refusal = Callable[[str, str], LspiError]
"""Makes the error for an id, at the first place where it stands, from the id and the words for what is wrong."""

AS_WRITTEN = "If the ids are meant as they are written, say exact_ids = true."

_WHOLE = r"^(-?\d+)(?:[.,](?:00?|0{4,}))?$"
"""A whole number, perhaps with a zero fraction. Three zeros could be grouped thousands."""
_ZERO_FRACTION = r"^(-?\d+)[.,]0+$"
_ROUNDED = r"^[+-]?(\d[.,]\d+[eE][+-]?\d+|\d[eE]\+\d+|(9\d{15}|[1-9]\d{16,})[.,]0+)$"
"""Scientific notation, and floats that may pass 2^53. A hexadecimal id such as 12e45 is neither."""
_LIST = r"""^([\[{]\s*['"].*['"]\s*[\]}]|\[[^\]]*,[^\]]*\]|\[\s*\d+(\s+\d+)+\s*\]|\[\])$"""
_LIST_START = r"^[\[{(][^\]})]*$"
_LIST_END = r"^[^\[{(]*[\]})]$"


def matching(texts: pa.Array, pattern: str) -> pa.Array:
    """The `texts` that match a regular expression."""
    return texts.filter(pc.match_substring_regex(texts, pattern))


def without_zero_fractions(texts: pa.Array) -> pa.Array:
    """The `texts` with each `12.0` as `12`."""
    return pc.replace_substring_regex(texts, _WHOLE, r"\1")


def as_whole_numbers(texts: pa.Array) -> pa.Array:
    """The `texts` with each `12.0` as `12` if they are all whole numbers, and else as they are."""
    return without_zero_fractions(texts) if len(matching(texts, _WHOLE)) == len(texts) else texts


def checked_ids(ids: pa.Array, refusal: Refusal) -> pa.Array:
    """One type's `ids`, as `as_whole_numbers` gives them.

    Raises:
        LspiError: An id has lost digits, or ids that are not all whole numbers include both `12` and `12.0`.
    """
    floats = matching(ids, r"^[+-]?\d+[.,eE][\d+-]")  # the only pass over ordinary ids
    if not len(floats):
        return ids
    rounded = matching(floats, _ROUNDED)
    if len(rounded):
        problem = "a number that may have lost digits, so that different ids become one. Export the column as text."
        raise refusal(rounded[0].as_py(), f"{problem} {AS_WRITTEN}")
    plain = as_whole_numbers(ids)
    long = matching(plain, _ZERO_FRACTION)
    short = pc.replace_substring_regex(long, _ZERO_FRACTION, r"\1")
    twin = pc.index(pc.is_in(short, plain), True).as_py()
    if twin >= 0:
        problem = f"which looks like another spelling of the id {short[twin].as_py()!r}. Spell them alike."
        raise refusal(long[twin].as_py(), f"{problem} {AS_WRITTEN}")
    return plain


def check_no_lookalikes(ids: pa.Array, refusal: Refusal) -> None:
    """Refuse distinct `ids` that look the same, and differ only in Unicode form or in the kind of a space."""
    unusual = ids.filter(pc.invert(pc.string_is_ascii(ids)))
    if not len(unusual):
        return
    plain = pc.replace_substring_regex(pc.utf8_normalize(unusual, "NFD"), r"\p{Zs}", " ")
    repeated = pc.value_counts(plain)
    repeated = repeated.field("values").filter(pc.greater(repeated.field("counts"), 1))
    is_another_id = pc.and_(pc.not_equal(plain, unusual), pc.is_in(plain, ids))
    found = unusual.filter(pc.or_(pc.is_in(plain, repeated), is_another_id))
    if len(found):
        problem = "which differs from another id only in Unicode form or in the kind of a space. Spell them alike."
        raise refusal(found[0].as_py(), f"{problem} {AS_WRITTEN}")


def check_no_lists(items: pa.Array, refusal: Refusal, otherwise: str) -> None:
    """Refuse `items` that are lists written as text, whole or split. `otherwise` says how to keep them as they are."""
    opening = matching(items, r"^[\[{(]")  # the only pass over ordinary items
    found = matching(opening, _LIST)
    if not len(found):
        found = matching(opening, _LIST_START)
        if not len(found) or not len(matching(items, _LIST_END)):
            return
    remedy = 'Write the items as a|b with separator = "|", or keep them as a list column in Parquet or a frame.'
    raise refusal(found[0].as_py(), f"which looks like a list written as text, or a piece of one. {remedy} {otherwise}")


def missing_advice(words: list[str], other_meaning: str) -> str:
    """The end of the message for `words` that may mean "no value", or else `other_meaning`, such as "a class"."""
    listed = json.dumps(words, ensure_ascii=False)
    return f'which may mean "no value". If so, say missing = {listed}. If it is {other_meaning}, say missing = [].'
