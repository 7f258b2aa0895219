"""Checks on the names of classes, which tables and arrays share."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal

import numpy as np

from ..graph.vocabulary import spelling_key

NO_VALUE_PATTERN = (
    r"(?i)^(na|n/a|n\.a\.|<na>|#n/a|nan|nat|null|\(null\)|\\N|none|nil|undefined|unknown|missing|\(blank\)"
    r"|unlabell?ed|#(ref|value|div/0|num|null)!|#name\?|\?+|-+|\.|–|—)$"  # noqa: RUF001
)
"""The words that programs and people write where they have no value."""

MOST_WHOLE_NUMBERS = 50
"""Beyond so many classes, whole numbers are taken for amounts, unless they number the classes from 0 or 1."""
MOST_FRACTIONS = 20
"""Beyond so many classes, numbers with fractions are taken for amounts."""
_LEAST_SHARE_USED = 0.9

_NUMBER = re.compile(r"[+-]?((0|[1-9][0-9]*)([.,][0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")
"""With a leading zero, as in 007, digits are a code and not a number."""


def no_value_words(names: Iterable[str]) -> list[str]:
    """Those of the `names` that often mean "no value"."""
    return [name for name in names if re.match(NO_VALUE_PATTERN, name)]


def other_spelling(names: Sequence[str], counts: np.ndarray) -> tuple[str, str] | None:
    """The rarer and the commoner of two `names` that look like one class, or None. `counts` has each name's labels.

    Such names are the same number, or differ only in letter case, Unicode form, spacing or a final period.
    """
    commonest: dict[str | Decimal, str] = {}
    for index in np.argsort(-counts, kind="stable"):
        name = names[index]
        number = _number(name)
        usual = commonest.setdefault(spelling_key(name) if number is None else number, name)
        if usual != name:
            return name, usual
    return None


def look_like_amounts(names: Sequence[str], label_count: int) -> bool:
    """Whether the distinct `names` of `label_count` labels are many numbers that do not simply number the classes."""
    numbers = [number for number in map(_number, names) if number is not None]
    if len(numbers) <= MOST_FRACTIONS or len(numbers) < _LEAST_SHARE_USED * len(names):
        return False
    if any(number != number.to_integral_value() for number in numbers):
        return True
    is_numbering = min(numbers) >= -1 and len(numbers) >= _LEAST_SHARE_USED * float(max(numbers))
    return len(numbers) > MOST_WHOLE_NUMBERS and not (is_numbering and label_count >= 2 * len(numbers))


def _number(name: str) -> Decimal | None:
    return Decimal(name.replace(",", ".")) if _NUMBER.fullmatch(name) else None
