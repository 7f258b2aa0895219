"""Rows of results on standard output, as a table, JSON, CSV or Markdown."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import click

from .console import printable

type Layout = Mapping[str, tuple[str, str]]
"""The columns that people see: a field's heading and format. Text has the empty format."""

format_option = click.option(
    "--format",
    "style",
    type=click.Choice(["table", "json", "csv", "markdown"]),
    default="table",
    help="How to print.",
)


def show(rows: Sequence[Mapping[str, Any]], layout: Layout, style: str = "table", notes: Sequence[str] = ()) -> None:
    """Print a table on standard output.

    Args:
        rows: The rows, which all have the same fields.
        layout: The fields that `table` and `markdown` show. `json` and `csv` hold every field, at full precision.
        style: `table`, `json`, `csv` or `markdown`.
        notes: Sentences to print under a `table` or `markdown`. Without rows, only they are printed.
    """
    if style == "json":
        click.echo(json.dumps(rows, indent=2))
        return
    if style == "csv":
        from lspi_prep.files import write_csv

        names = rows[0] if rows else layout
        write_csv(sys.stdout.buffer, {name: [row[name] for row in rows] for name in names})
        return
    if not rows:
        for note in notes:
            click.echo(_escape(printable(note)) if style == "markdown" else printable(note))
        return
    headings = [heading for heading, _ in layout.values()]
    numeric = [bool(spec) for _, spec in layout.values()]
    cells = [[_cell(row[name], spec) for name, (_, spec) in layout.items()] for row in rows]
    if style == "markdown":
        _print_markdown(headings, numeric, cells)
        for note in notes:
            click.echo(f"\n{_escape(printable(note))}")
    else:
        _print_table(headings, numeric, cells)
        for note in notes:
            click.echo(printable(note))


def _cell(value: Any, spec: str) -> str:
    if value is None:
        return "-"
    return printable(value).replace("\n", "\\n") if isinstance(value, str) else format(value, spec)


def _escape(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", text)


def _print_markdown(headings: list[str], numeric: list[bool], cells: list[list[str]]) -> None:
    rule = ["---:" if right else "---" for right in numeric]
    escaped = [[_escape(cell) for cell in row] for row in cells]
    for line in (headings, rule, *escaped):
        click.echo(f"| {' | '.join(line)} |")


def _print_table(headings: list[str], numeric: list[bool], cells: list[list[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading, right in zip(headings, numeric, strict=True):
        table.add_column(Text(heading), justify="right" if right else "left", no_wrap=right, overflow="fold")
    for row in cells:
        table.add_row(*map(Text, row))
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)
