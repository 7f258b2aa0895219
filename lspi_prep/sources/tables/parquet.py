"""Parquet: one file, or a folder of parts as Spark, Dask and DuckDB write them."""

import re
from collections.abc import Collection
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from ...errors import LspiError, naming
from .typed import column_index

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(source: pa.NativeFile | Path, wanted: Collection[str]) -> pa.Table:
    """The `wanted` columns of the Parquet file `source`, under those names."""
    from pyarrow import parquet

    with parquet.ParquetFile(source) as file:
        names = file.schema_arrow.names
        spelt = {name: names[column_index(name, names)] for name in wanted}
        table = file.read(list(set(spelt.values())))
    return table.select(list(spelt.values())).rename_columns(list(spelt)) if spelt else table


def read_parts(folder: Path, wanted: Collection[str]) -> pa.Table:
    """The `wanted` columns of all the parts in `folder`. A subfolder `NAME=VALUE` gives its parts a column of text."""
    if (folder / "_delta_log").exists():
        raise LspiError("it is a Delta table, whose files include deleted rows. Export it as Parquet.")
    tables = []
    for path in part_files(folder):
        place = path.relative_to(folder)
        pairs = [name.split("=", 1) for name in place.parent.parts if "=" in name]
        partition = {unquote(key).casefold(): unquote(value) for key, value in pairs}
        with naming(f"its part {place}", pa.ArrowException):
            table = read_parquet(path, [name for name in wanted if name.casefold() not in partition])
        for name in wanted:
            value = partition.get(name.casefold())
            if value is not None:
                table = table.append_column(name, pa.repeat("" if value == _NULL_PARTITION else value, table.num_rows))
        tables.append(table)
    if not tables:
        raise LspiError("it is a folder without Parquet files.")
    return pa.concat_tables(tables, promote_options="permissive")


def part_files(folder: Path) -> list[Path]:
    """The files under `folder`, with part 2 before part 10. Those that start with `.` or `_` hold no rows."""

    def is_part(path: Path) -> bool:
        names = path.relative_to(folder).parts
        return path.is_file() and not any(name.startswith((".", "_")) and "=" not in name for name in names)

    def order(path: Path) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.as_posix())

    return sorted(filter(is_part, sorted(folder.rglob("*"))), key=order)
