"""Opens a table: delimited text, a workbook, Parquet, Feather or a data frame."""

import lzma
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from ...errors import LspiError, naming
from ..arrow_memory import copy_to_arrow
from .cells import Table, release_memory, widened
from .delimited import DelimitedFile
from .manifest import TableSpec
from .packing import ZIP_SIGNATURE, open_unpacked
from .parquet import read_parquet, read_parts
from .typed import column_index, frame_columns, wanted_columns

_READ_ERRORS = (OSError, EOFError, LookupError, pa.ArrowException, lzma.LZMAError, zipfile.BadZipFile, zlib.error)
_WORKBOOK_SIGNATURES = (ZIP_SIGNATURE, b"\xd0\xcf\x11\xe0")
_FEATHER_SIGNATURE = b"ARROW1\0\0"
_ARROW_STREAM_SIGNATURE = b"\xff\xff\xff\xff"


def read_table(spec: TableSpec) -> Table:
    """Read the columns that `spec` wants. Their names in the table may differ in case and surrounding spaces.

    Raises:
        LspiError: The table cannot be read, or lacks a wanted column.
    """
    with naming(spec.name, *_READ_ERRORS):
        if not isinstance(spec.source, Path):
            table = _from_frame(spec, spec.source)
        elif spec.source.is_dir():
            table = _from_frame(spec, read_parts(spec.source, spec.wanted))
        else:
            with open_unpacked(spec.source) as file:
                table = _read_file(spec, file)
    columns = {name: widened(column) for name, column in table.columns.items()}
    release_memory()
    dialect = spec.dialect
    return replace(
        table, columns=columns, decimal=dialect.decimal, missing=dialect.missing, exact_ids=dialect.exact_ids
    )


def _read_file(spec: TableSpec, file: pa.NativeFile) -> Table:
    """Choose the reader by the file's first bytes, since extensions vary."""
    start = file.read(512)
    file.seek(0)
    if start.startswith(_WORKBOOK_SIGNATURES):
        return _read_workbook(spec, file)
    if spec.sheet is not None:
        raise LspiError(f"it is not a workbook, so it has no sheet {spec.sheet!r}. Remove that key.")
    if start.startswith(b"PAR1"):
        return _from_frame(spec, read_parquet(file, spec.wanted))
    if start.startswith(_FEATHER_SIGNATURE):
        return _from_frame(spec, pa.ipc.open_file(file).read_all())
    if start.startswith(_ARROW_STREAM_SIGNATURE):
        return _from_frame(spec, pa.ipc.open_stream(file).read_all())
    if start[257:263] in (b"ustar\0", b"ustar ") and b"\0" in start[:257]:
        raise LspiError("it is a tar archive. Unpack it, and name one of its files.")
    text = DelimitedFile(file.read_buffer(), spec.dialect, spec.wanted)
    marks = dict.fromkeys(spec.wanted, "," if text.delimiter == ";" else ".")
    return _from_text(spec, text, partial(_line_in_file, spec), marks)


def _line_in_file(spec: TableSpec, row: int) -> str:
    """Where `row` stands in a text file. Only an error asks, so the file is read again and not kept in memory."""
    with naming(spec.name, *_READ_ERRORS), open_unpacked(spec.source) as file:
        return f"line {DelimitedFile(file.read_buffer(), spec.dialect, spec.wanted).line_of(row)}"


def _read_workbook(spec: TableSpec, file: pa.NativeFile) -> Table:
    from .workbooks import sheet_as_csv

    data, with_fractions = sheet_as_csv(file, spec.sheet, spec.wanted, spec.dialect.decimal or ".")
    text = DelimitedFile(copy_to_arrow(data), replace(spec.dialect, delimiter=",", encoding=None), spec.wanted)
    # Where no cell is a typed fraction, `1.234` was saved as text, and its point may group thousands.
    marks = {name: "." if column_index(name, text.names) in with_fractions else None for name in spec.wanted}
    return _from_text(spec, text, lambda row: f"row {text.line_of(row)}", marks)


def _from_text(
    spec: TableSpec, file: DelimitedFile, locate: Callable[[int], str], usual_marks: Mapping[str, str | None]
) -> Table:
    return Table(
        spec.name,
        wanted_columns(file.table, file.names, spec.wanted),
        file.table.num_rows,
        locate=locate,
        usual_marks=usual_marks,
        is_trimmed_text=True,
        has_blank_lines=file.has_blank_lines(),
    )


def _from_frame(spec: TableSpec, frame: object) -> Table:
    return Table(spec.name, *frame_columns(frame, spec.wanted))
