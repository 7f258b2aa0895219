"""Checks on a column that would become one feature per distinct value."""

from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...tasks.class_names import other_spelling
from .cells import Table, factorize
from .numbers import without_missing_words

FEWEST_ROWS = 30
"""In fewer filled cells, honest categories may well each stand once."""
MOST_GRADES = 12
"""Up to so many values that hold numbers, such as `1st` or `18-24`, pass for categories."""
_MOST_UNITS = 5
_MOSTLY = 0.75


def check_is_categorical(table: Table, name: str) -> None:
    """Refuse the column `name`, whose kind nobody gave, if it holds measurements or a new value in most rows."""
    filled = without_missing_words(table.text(name), table.missing).drop_null()
    distinct, codes = factorize(filled)
    stands_once = np.bincount(codes, minlength=len(distinct)) == 1
    example = _measurement(distinct)
    if example is not None:
        problem = "which is not one plain number. Give each number a column of its own, without a unit"
    elif len(filled) >= FEWEST_ROWS and 2 * stands_once.sum() > len(filled):
        example = distinct[int(np.argmax(stands_once))].as_py()
        problem = (
            f"and {stands_once.sum():,} of its {len(filled):,} values stand in one row only, so as categories they "
            "would teach nothing. Take it out of features, give a date's format under dates"
        )
    else:
        return
    raise table.error_at(
        pc.index(table.text(name), example).as_py(),
        f'column {name!r} holds {example!r}, {problem}, or say categorical = ["{name}"] or text = ["{name}"].',
    )


def check_spellings(table: Table, name: str) -> None:
    """Refuse two categories of the column `name` that look like one, at the first row of the rarer."""
    texts = table.text(name)
    distinct, codes = factorize(texts.filter(pc.not_equal(texts, "")))
    spellings = other_spelling(distinct.to_pylist(), np.bincount(codes))
    if spellings is None:
        return
    rarer, usual = spellings
    difference = "Unicode form" if normalize("NFC", rarer) == normalize("NFC", usual) else "spelling"
    raise table.error_at(
        pc.index(texts, rarer).as_py(),
        f"in column {name!r}, {rarer!r} looks like another {difference} of {usual!r}. "
        "Spell them alike, or say exact_categories = true if they are different categories.",
    )


def _measurement(distinct: pa.Array) -> str | None:
    """An example, if the `distinct` values are mostly numbers with units, or several numbers each."""
    with_number = distinct.filter(pc.match_substring_regex(distinct, r"^(\PL*|[A-Z]{3} )\d"))
    if not len(with_number) or len(with_number) < _MOSTLY * len(distinct):
        return None
    # Codes that merely start with a digit, such as postcodes and hashes, have many different letters.
    units = pc.unique(pc.replace_substring_regex(pc.utf8_lower(with_number), r"\PL", ""))
    if len(units) > _MOST_UNITS:
        return None
    with_fraction = with_number.filter(pc.match_substring_regex(with_number, r"^\PL?\d+[.,]\d+ ?\pL"))
    if len(with_fraction):
        return with_fraction[0].as_py()
    return with_number[0].as_py() if len(with_number) > MOST_GRADES else None
