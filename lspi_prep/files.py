"""Writing results so that a crash loses nothing, and so that users' text stays text."""

import glob
import json
import os
import re
import secrets
import socket
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import psutil

from .errors import LspiError

type PathLike = str | os.PathLike[str]

_FORMULA = re.compile(r"(?![+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?\Z)'*\s*[=+\-@\t\r]")
"""The start of a formula, after any apostrophes. A plain number with a sign is none."""


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary file beside `path`, which takes its place only if the block succeeds."""
    target = Path(path).resolve()
    prefix = f".{target.name[:100]}.{socket.gethostname()}."
    temporary = target.with_name(f"{prefix}{os.getpid()}.{secrets.token_hex(4)}.partial")
    try:
        if target.exists() and not target.is_file():
            raise LspiError(f"Cannot write {path}: it is not a regular file. Give a file name.")
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_leftovers(target.parent, prefix)
        temporary.touch()
        try:
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise LspiError(f"Cannot write {path}: {cause}. Any earlier file of that name is unchanged.") from error


def _remove_leftovers(folder: Path, prefix: str) -> None:
    """Remove the files `PREFIX` + `PID.TOKEN.partial` whose writers were killed."""
    for leftover in folder.glob(f"{glob.escape(prefix)}[0-9]*.????????.partial"):
        pid = int(leftover.name.split(".")[-3])
        if not psutil.pid_exists(pid):
            leftover.unlink(missing_ok=True)


def spreadsheet_text(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula. Distinct texts stay distinct."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def write_json(path: PathLike, value: Any, indent: int | None = None) -> None:
    """Write the plain data `value` to `path` as JSON: on one line, or with this `indent`."""
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(value, indent=indent) + "\n")


def write_table(path: PathLike, columns: Mapping[str, Any]) -> None:
    """Write named `columns`, each a list or an array of numbers, to `path`: Parquet if it ends so, else CSV."""
    write_blocks(path, [columns])


def write_blocks(path: PathLike, blocks: Iterable[Mapping[str, Any]]) -> None:
    """As `write_table`, for one or more `blocks` of rows with the same columns. One at a time is held in memory."""
    blocks = iter(blocks)
    first = next(blocks)  # so that an error in making it is not taken for one in writing
    with replacing(path) as temporary, temporary.open("wb") as file:
        if Path(path).suffix.lower() == ".parquet":
            import pyarrow.parquet

            table = pyarrow.table(dict(first))
            with pyarrow.parquet.ParquetWriter(file, table.schema) as writer:
                writer.write_table(table)
                for columns in blocks:
                    writer.write_table(pyarrow.table(dict(columns)))
        else:
            write_csv(file, first)
            for columns in blocks:
                write_csv(file, columns, header=False)


def write_csv(file: BinaryIO, columns: Mapping[str, Any], header: bool = True) -> None:
    """Write `columns`, and their `header`, to the open `file` as CSV that is safe to open in a spreadsheet."""
    import pyarrow.csv

    table = pyarrow.table({spreadsheet_text(name): _spreadsheet_column(cells) for name, cells in columns.items()})
    pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=header))


def _spreadsheet_column(cells: Any) -> Any:
    if not isinstance(cells, list):
        return cells
    return [spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in cells]
