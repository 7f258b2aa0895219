"""The kinds of file and frame that a table may come in."""

import bz2
import gzip
import io
import lzma
import tarfile
import uuid
import zipfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from support import dense
from test_tables import MANIFEST, PAPERS, WRITES, assert_is_the_example, load, text

import lspi_prep
from lspi_prep import LspiError
from lspi_prep.files import spreadsheet_text, write_table
from lspi_prep.sources.tables import cells


def arrow(rows):
    return pa.table(list(map(list, zip(*rows[1:], strict=True))), rows[0])


def zipped(members):
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return sink.getvalue()


def workbook(**sheets):
    """Cells are numbers wherever a spreadsheet would make them so without loss."""
    sink = io.BytesIO()
    with xlsxwriter.Workbook(sink, {"in_memory": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                typed = [float(cell) if cell.replace(".", "").isdigit() and cell != "007" else cell for cell in row]
                sheet.write_row(number, 1, typed)
    return sink.getvalue()


def written(rows, writer):
    sink, table = io.BytesIO(), arrow(rows)
    with writer(sink, table.schema) as file:
        file.write_table(table)
    return sink.getvalue()


SAVED = {
    "gzip": lambda rows: gzip.compress(text(rows).encode()),
    "bzip2": lambda rows: bz2.compress(text(rows).encode()),
    "bzip2 in two streams": lambda rows: bz2.compress(text(rows[:2]).encode()) + bz2.compress(text(rows[2:]).encode()),
    "xz": lambda rows: lzma.compress(text(rows).encode()),
    "zstd": lambda rows: pa.compress(text(rows).encode(), "zstd", asbytes=True),
    "lz4": lambda rows: pa.compress(text(rows).encode(), "lz4", asbytes=True),
    "zip": lambda rows: zipped({"a/table.csv": text(rows), "__MACOSX/a/._table.csv": "x"}),
    "feather": lambda rows: written(rows, pa.ipc.new_file),
    "arrow stream": lambda rows: written(rows, pa.ipc.new_stream),
    "gzipped parquet": lambda rows: gzip.compress(written(rows, pq.ParquetWriter)),
    "xlsx": lambda rows: workbook(data=rows, empty=[]),
    "xlsx with a title and notes": lambda rows: workbook(notes=[["Read me"]], data=[["Export"], [], *rows]),
}


@pytest.mark.parametrize("kind", SAVED)
def test_every_kind_of_file_gives_the_same_graph(kind):
    assert_is_the_example(load(save=SAVED[kind]))


@pytest.mark.parametrize("kind", sorted(set(SAVED) - {"arrow stream"}))
def test_a_file_that_was_cut_short_is_refused(kind):
    with pytest.raises(LspiError, match=r"papers\.csv: .*cannot be read"):
        load(SAVED[kind](PAPERS)[:-20])


def test_archives_of_several_files_are_refused():
    with pytest.raises(LspiError, match=r"zip archive of 2 files \(a.csv, b.csv\). Unpack"):
        load(zipped({"a.csv": text(PAPERS), "b.csv": text(PAPERS)}))
    with tarfile.open("all.tgz", "w:gz") as archive:
        archive.add("writes.csv")
    with pytest.raises(LspiError, match="it is a tar archive"):
        load(Path("all.tgz").read_bytes())


def test_sheets_are_named_where_several_fit():
    book = workbook(old=PAPERS[:2], new=PAPERS, writes=WRITES)
    with pytest.raises(LspiError, match=r'the sheets old, new\. Name one, as in sheet = "old"'):
        load(book)
    manifest = MANIFEST.replace('"papers.csv"', '"papers.csv"\nsheet = "new"')
    assert_is_the_example(load(book, manifest=manifest.replace('"writes.csv"', '"papers.csv"\nsheet = "writes"')))
    with pytest.raises(LspiError, match="Unknown sheet 'nwe'"):
        load(book, manifest=manifest.replace('"new"', '"nwe"'))


def test_a_workbook_keeps_long_ids_until_it_has_rounded_them():
    graph = load(writes=workbook(data=[WRITES[0], ["9780312345678", "7", "1"]]))
    assert graph.nodes["author"].node_ids() == ["9780312345678"]
    with pytest.raises(LspiError, match=r"row 3: column 'author' holds .* may have lost digits"):
        load(writes=workbook(data=[[], WRITES[0], ["4000123412341234", "7", "1"]]))


def test_a_workbook_asks_about_a_point_only_where_it_was_saved_as_text():
    def weights(cell):
        with xlsxwriter.Workbook("weights.xlsx") as book:
            sheet = book.add_worksheet()
            for number, row in enumerate([WRITES[0], ["ann", "007", cell], ["ann", "7", 950]]):
                sheet.write_row(number, 0, row)
        return load(writes=Path("weights.xlsx").read_bytes()).relation("writes").matrix.data.tolist()

    assert weights(2.804) == [2.804, 950]
    assert weights("2.8") == [2.8, 950]
    with pytest.raises(LspiError, match=r"'2\.804' could have a decimal mark or grouped thousands"):
        weights("2.804")


def test_a_cell_that_is_merged_down_holds_for_its_rows():
    with xlsxwriter.Workbook("merged.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([WRITES[0], [None, "007", 1], [None, "7", 2]]):
            sheet.write_row(number, 0, row)
        sheet.merge_range(1, 0, 2, 0, "ann")
    graph = load(writes=Path("merged.xlsx").read_bytes())
    assert dense(graph.relation("writes").matrix).tolist() == [[1, 2, 0, 0]]


def test_a_folder_of_parquet_parts():
    Path("papers").mkdir()
    for number, row in zip((1, 2, 10, 11), PAPERS[1:], strict=True):
        part = arrow([PAPERS[0], [cell or None for cell in row]])  # a column without values has no type
        pq.write_table(part, f"papers/part.{number}.parquet")
    Path("papers/_SUCCESS").touch()
    Path("papers/.part.1.parquet.crc").write_text("crc")
    pq.write_to_dataset(arrow(WRITES), "writes", partition_cols=["paper"])
    manifest = MANIFEST.replace(".csv", "")
    assert_is_the_example(load(manifest=manifest))
    pq.write_table(arrow(PAPERS).drop_columns("area"), "papers/part.12.parquet")
    with pytest.raises(LspiError, match=r"its part part\.12\.parquet: Unknown column 'area'"):
        load(manifest=manifest)


def from_frame(frame):
    edges = [{"name": "by", "source": {"type": "paper"}, "target": {"type": "author", "column": "by"}}]
    return lspi_prep.from_frames(target="paper", nodes={"paper": {"frame": frame, "id": "id"}}, edges=edges)


@pytest.mark.parametrize("kind", [pa.uuid(), pa.binary(16)])
def test_uuids_are_ids_also_in_lists(kind):
    first, second = uuid.UUID(int=2**127 + 1), uuid.UUID(int=2)
    ids = pa.array([first.bytes, second.bytes], pa.binary(16)).cast(kind)
    graph = from_frame(pa.table({"id": ids, "by": pa.ListArray.from_arrays([0, 2, 2], ids)}))
    assert graph.nodes["paper"].node_ids() == graph.nodes["author"].node_ids() == [str(first), str(second)]
    assert dense(graph.relation("by").matrix).tolist() == [[1, 1], [0, 0]]


def test_lists_of_a_fixed_size_are_edges_but_not_ids():
    pairs = pa.array([[1, 2], [2, 3]], pa.list_(pa.int8(), 2))
    assert dense(from_frame({"id": ["a", "b"], "by": pairs}).relation("by").matrix).tolist() == [[1, 1, 0], [0, 1, 1]]
    with pytest.raises(LspiError, match="column 'id' holds lists"):
        from_frame({"id": pairs, "by": pairs})


@pytest.mark.parametrize("frame_type", [pd.DataFrame, dict])
def test_a_column_of_mixed_types_is_named(frame_type):
    columns = {"id": ["a", "b", "c"], "by": [None, 12, "ann"], "unused": [1, "x", object()]}
    with pytest.raises(LspiError, match=r"paper frame: column 'by' mixes types: 12 \(int\) in row 2 and 'ann'.*astype"):
        from_frame(frame_type(columns))
    assert from_frame(frame_type(columns | {"by": ["ann"] * 3})).nodes["author"].count == 1


def test_large_text_gives_the_same_graph(monkeypatch):
    monkeypatch.setattr(cells, "LARGE_TEXT", 1)
    assert cells.widened(pa.chunked_array([["a"]])).type == pa.large_string()
    assert_is_the_example(load(manifest=MANIFEST + 'missing = ["?"]\nseparator = "|"'))


def test_a_plain_number_is_written_without_a_guard():
    write_table("out.csv", {"prediction": ["+1", "-1", "+.5", "-1e-3"], "p_+1": [1, 0, 0, 0]})
    assert Path("out.csv").read_text().replace('"', "").split() == [
        "prediction,p_+1",
        "+1,1",
        "-1,0",
        "+.5,0",
        "-1e-3,0",
    ]
    assert [spreadsheet_text(cell) for cell in ("+1+1", "+", "-1e", "'+1")] == ["'+1+1", "'+", "'-1e", "''+1"]
