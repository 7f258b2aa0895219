"""The totals from which summaries are read, and how they add up.

A node has `TOTALS` float64 totals for each of `COLUMNS` columns, which are worked on as one vector. `MASS` is the
chance that a random walk from the node ends on a known cell. `MEAN` and `VARIANCE` are those of that cell, given that
it is known, and else 0. `SUM`, `LEAST` and `GREATEST` run over all walks.

A *piece* is a tuple of these six vectors, for some of a node's walks. *Running totals* are a tuple of seven: the mass,
the weighted sum, a running mean, the squares around that, the sum and the extremes. Squares are always taken around a
mean, which keeps the variance exact for large numbers such as timestamps.
"""

from typing import Any

import numpy as np

from .jit import helper
from .lanes import COLUMNS, larger, load_columns, repeat_columns, smaller, store, where_known

MASS, MEAN, VARIANCE, SUM, LEAST, GREATEST = range(6)
TOTALS = 6
NODE_TOTALS = TOTALS * COLUMNS
"""How many numbers one node's totals are."""


@helper
def no_totals() -> Any:
    """The running totals of no cell."""
    zero = repeat_columns(0.0)
    return zero, zero, zero, zero, zero, repeat_columns(np.inf), repeat_columns(-np.inf)


@helper
def cell_piece(cells: np.ndarray, row: int, weight: float) -> Any:
    """The piece of one walk with this `weight` to a `row` of the flat (rows, `COLUMNS`) `cells`. NaN is empty."""
    cell = load_columns(cells, row * COLUMNS)
    known = where_known(cell, cell)
    return where_known(cell, weight), known, repeat_columns(0.0), known, cell, cell


@helper
def stored_piece(stored: np.ndarray, number: int, weight: float) -> Any:
    """The piece of entry `number` of the flat `stored` totals, with its mass multiplied by `weight`."""
    at = number * NODE_TOTALS
    return (
        load_columns(stored, at + MASS * COLUMNS) * weight,
        load_columns(stored, at + MEAN * COLUMNS),
        load_columns(stored, at + VARIANCE * COLUMNS),
        load_columns(stored, at + SUM * COLUMNS),
        load_columns(stored, at + LEAST * COLUMNS),
        load_columns(stored, at + GREATEST * COLUMNS),
    )


@helper
def with_piece(totals: Any, piece: Any) -> Any:
    """The running `totals` with one more `piece`, by Chan's update of the variance."""
    old_mass, weighted, centre, squares, old_total, old_least, old_greatest = totals
    share, mean, variance, total, least, greatest = piece
    mass = old_mass + share
    part = share / mass
    part = where_known(part, part)
    offset = mean - centre
    squares = squares + share * variance + old_mass * part * offset * offset
    least, greatest = smaller(old_least, least), larger(greatest, old_greatest)  # in this order, NaN never wins
    return mass, weighted + share * mean, centre + part * offset, squares, old_total + total, least, greatest


@helper
def as_piece(totals: Any) -> Any:
    """The piece of all that the running `totals` hold. Its mean is kept between its extremes, despite rounding."""
    mass, weighted, _, squares, total, least, greatest = totals
    mean, variance = weighted / mass, squares / mass
    mean = where_known(mean, smaller(larger(mean, least), greatest))
    return mass, mean, where_known(variance, variance), total, least, greatest


@helper
def store_totals(out: np.ndarray, number: int, totals: Any) -> None:
    """Write the running `totals` as entry `number` of the flat (entries, `TOTALS`, `COLUMNS`) `out`."""
    at = number * NODE_TOTALS
    mass, mean, variance, total, least, greatest = as_piece(totals)
    store(out, at + MASS * COLUMNS, mass)
    store(out, at + MEAN * COLUMNS, mean)
    store(out, at + VARIANCE * COLUMNS, variance)
    store(out, at + SUM * COLUMNS, total)
    store(out, at + LEAST * COLUMNS, least)
    store(out, at + GREATEST * COLUMNS, greatest)
