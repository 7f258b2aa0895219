"""A workbook's sheet as CSV text, so that its header, blank rows and totals are treated as those of any text file."""

import csv
import io
from collections.abc import Collection
from typing import Any, BinaryIO

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, MergedCellsNotSupported

from ...errors import LspiError, unknown
from .header import SEARCHED_ROWS

_EXACT_BELOW = 1e15
"""A spreadsheet keeps 15 digits of a number."""


def sheet_as_csv(file: BinaryIO, name: str | None, wanted: Collection[str], decimal: str) -> tuple[bytes, set[int]]:
    """One sheet of a workbook as UTF-8 text, with commas between cells and a line per row.

    Args:
        file: The open workbook.
        name: The sheet, or None for the only one that has cells, or else the only one with the `wanted` columns.
        wanted: The columns that the manifest names.
        decimal: The decimal mark with which to write numbers.

    Returns:
        The text, and the numbers, from 0, of the columns in which some cell is typed as a number with a fraction.

    Raises:
        LspiError: The workbook is damaged, or it is unclear which sheet is meant.
    """
    try:
        sheet = _choose_sheet(CalamineWorkbook.from_filelike(file), name, wanted)
        rows = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise LspiError(f"cannot be read as a workbook ({error}). Save it again, without a password.") from error
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:  # a cell that is merged down holds for each of its rows
            if left < len(row):
                row[left] = rows[top][left]
    text = io.StringIO()
    csv.writer(text).writerows([_cell_text(cell, decimal) for cell in row] for row in rows)
    with_fractions = {column for row in rows for column, cell in enumerate(row) if _is_fraction(cell)}
    return text.getvalue().encode(), with_fractions


def _is_fraction(cell: Any) -> bool:
    return isinstance(cell, float) and not cell.is_integer()


def _choose_sheet(workbook: CalamineWorkbook, name: str | None, wanted: Collection[str]) -> CalamineSheet:
    if name is not None:
        if name not in workbook.sheet_names:
            raise unknown("sheet", name, workbook.sheet_names)
        return _sheet(workbook, name)
    sheets = [_sheet(workbook, title) for title in workbook.sheet_names]
    filled = [sheet for sheet in sheets if sheet.height]
    if not filled:
        raise LspiError("it is empty.")
    fitting = filled if len(filled) == 1 else [sheet for sheet in filled if _has_columns(sheet, wanted)]
    if len(fitting) != 1:
        names = [sheet.name for sheet in fitting or filled]
        raise LspiError(f'it has the sheets {", ".join(names)}. Name one, as in sheet = "{names[0]}".')
    return fitting[0]


def _sheet(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return workbook.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # OpenDocument
        return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _has_columns(sheet: CalamineSheet, wanted: Collection[str]) -> bool:
    names = {name.casefold() for name in wanted}
    first_rows = sheet.to_python(nrows=SEARCHED_ROWS)
    return any(names <= {_cell_text(cell, ".").strip().casefold() for cell in row} for row in first_rows)


def _cell_text(cell: Any, decimal: str) -> str:
    if not isinstance(cell, float):
        return " ".join(str(cell).splitlines())
    if abs(cell) >= _EXACT_BELOW:
        return f"{cell:.15e}".replace(".", decimal)  # in this form it is refused as an id
    return str(int(cell)) if cell.is_integer() else str(cell).replace(".", decimal)
