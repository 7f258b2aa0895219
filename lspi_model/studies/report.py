"""Studies as CSV tables and one self-contained HTML page."""

from collections.abc import Sequence
from pathlib import Path

from lspi_prep.files import write_table

from ..reports.blocks import Block, Section, Table
from ..reports.data import data_section, paths_section
from ..reports.page import write_page
from ..reports.wording import ONE_SEED, listed
from . import STUDIES
from .figures import draw
from .results import StudyResult
from .workspace import Workspace


def write_tables(result: StudyResult, folder: Path) -> None:
    """Write `result` in `folder`: `STUDY.csv` with a row per trial, and `STUDY-runs.csv` with one per seed."""
    for name, rows in ((result.study, result.rows()), (f"{result.study}-runs", result.run_rows())):
        keys = dict.fromkeys(key for row in rows for key in row)
        write_table(folder / f"{name}.csv", {key: [row.get(key) for row in rows] for key in keys})


def write_report(studied: Sequence[tuple[Workspace, Sequence[StudyResult]]], method: str, path: Path) -> None:
    """Write a study's page.

    Args:
        studied: Each graph's workspace and results.
        method: The paragraph on how the numbers were made.
        path: The file to write. Its stem names the study.
    """
    sections = []
    is_single = sum(len(results) for _, results in studied) == 1
    for workspace, results in studied:
        prefix = f"{workspace.graph.origin.name}: " if len(studied) > 1 else ""
        sections += [_section(result, prefix + result.study.capitalize(), is_single) for result in results]
        summaries = results[0].outcomes[0].summaries.splitlines()
        sections.append(data_section(workspace.graph, f"{prefix}What was read"))
        sections.append(paths_section(workspace.measure(), summaries, f"{prefix}Paths"))
    if any(ONE_SEED in result.notes for _, results in studied for result in results):
        sections[-1] = sections[-1]._replace(findings=[ONE_SEED])
    sources = listed([workspace.graph.origin.name for workspace, _ in studied])
    write_page(path, f"Study of {sources}: {path.stem}", method, sections)


def _section(result: StudyResult, title: str, is_single: bool) -> Section:
    """The section called `title`. Its findings start with that title, unless it `is_single` on its page."""
    rows = result.text_rows()
    table = Table(list(rows[0]), [list(row.values()) for row in rows], len(result.label_names))
    blocks: list[Block] = [STUDIES[result.study], table, *result.left_out, *draw(result)]
    findings = [note for note in result.notes if note != ONE_SEED]  # the page says that once
    return Section(title, blocks, findings if is_single else [f"{title}. {' '.join(findings)}"])
