"""Users' own tables: `graph.toml` and data frames."""

import gzip
import shutil
import tomllib
from pathlib import Path
from types import MappingProxyType

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, built, dense, run

import lspi_prep
from lspi_prep import LspiError

PAPERS = [
    ["id", "year", "venue", "title", "area", "split"],
    ["007", "1.5", "kdd", "graph mining", "db", "train"],
    ["7", "", "www", "Graph", "ml", "Validation"],
    ["NA", "3.5", "kdd", "", "db", "test"],
    ["#论文", "2.5", "", "mining", "", ""],
]
WRITES = [
    ["author", "paper", "share"],
    ["ann", "007", "0.5"],
    ["bo", "7", "1"],
    ["ann", "NA", "2"],
    ["ann", "007", "0.25"],
]
MANIFEST = """
target = "paper"
[nodes.paper]
file = "papers.csv"
id = "id"
label = "area"
features = ["year", "venue"]
text = ["title"]
split = "split"
[[edges]]
name = "writes"
file = "writes.csv"
source = { type = "author", column = "author" }
target = { type = "paper", column = "paper" }
weight = "share"
"""


def text(rows, delimiter=",", end="\n"):
    return "".join(delimiter.join(row) + end for row in rows)


def load(papers=None, writes=None, manifest=MANIFEST, save=text):
    for name, given_, rows in (("papers.csv", papers, PAPERS), ("writes.csv", writes, WRITES)):
        content = save(rows) if given_ is None else given_
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    Path("graph.toml").write_text(manifest)
    return lspi_prep.load_graph("graph.toml")


def assert_is_the_example(graph):
    assert graph.nodes["paper"].node_ids() == ["007", "7", "NA", "#论文"]
    assert graph.nodes["author"].node_ids() == ["ann", "bo"]
    assert dense(graph.relation("writes").matrix).tolist() == [[0.75, 0, 2, 0], [0, 1, 0, 0]]
    assert (graph.labels.classes, graph.labels.values.tolist()) == (("db", "ml"), [0, 1, 0, -1])
    assert [part.tolist() for part in graph.labels.split] == [[0], [1], [2]]
    year, half = 1.5**0.5, 0.5**0.5
    expected = [[-year, 1, 0, half, half], [0, 0, 1, 1, 0], [year, 1, 0, 0, 0], [0, 0, 0, 0, 1]]
    np.testing.assert_allclose(dense(graph.nodes["paper"].features), expected, rtol=1e-6)


SAVED = {
    "clean": text,
    "bom and crlf": lambda rows: "\ufeff" + text(rows, end="\r\n"),
    "old mac": lambda rows: text(rows, end="\r"),
    "tabs": lambda rows: text(rows, "\t"),
    "decimal commas": lambda rows: text(rows, ";").replace(".", ","),
    "quoted decimal commas": lambda rows: text([[f'"{cell.replace(".", ",")}"' for cell in row] for row in rows]),
    "title": lambda rows: "Export, 2027\n\n" + text(rows),
    "padded title": lambda rows: text([["Title"] + [""] * (len(rows[0]) - 1), *rows], ";"),
    "blank rows": lambda rows: text([rows[0], [], *rows[1:3], [""] * len(rows[0]), [" "], ["", ""], *rows[3:], []]),
    "spaces": lambda rows: text([[f" {cell}\xa0" for cell in row] for row in rows]),
    "upper-case header": lambda rows: text([[cell.upper() for cell in rows[0]], *rows[1:]]),
    "no final newline": lambda rows: text(rows).rstrip("\n"),
    "joined files": lambda rows: text([*rows[:3], rows[0], *rows[3:]]),
    "other columns": lambda rows: text([['"a ""note"",\non two lines"', *reversed(row), ""] for row in rows]),
}


@pytest.mark.parametrize("style", SAVED)
def test_files_as_people_save_them_give_the_same_graph(style):
    assert_is_the_example(load(save=SAVED[style]))


def test_gzip_parquet_encodings_and_frames_give_the_same_graph():
    frames = {name: pd.DataFrame(rows[1:], columns=rows[0]) for name, rows in (("papers", PAPERS), ("writes", WRITES))}
    frames["papers"]["year"] = pd.to_numeric(frames["papers"]["year"])
    frames["papers"].to_parquet("papers.pq")
    Path("writes.txt.gz").write_bytes(gzip.compress(text(WRITES).encode()))
    assert_is_the_example(
        load(manifest=MANIFEST.replace("papers.csv", "papers.pq").replace("writes.csv", "writes.txt.gz"))
    )
    assert_is_the_example(
        load(
            text(PAPERS).encode("utf-16"),
            manifest=MANIFEST.replace('id = "id"', 'id = "id"\nencoding = "utf-16"'),
        )
    )
    keys = tomllib.loads(MANIFEST)
    for entry in (keys["nodes"]["paper"], keys["edges"][0]):
        entry["frame"] = frames[entry.pop("file").removesuffix(".csv")]
    assert_is_the_example(lspi_prep.from_frames(**keys))


def changed(rows, row, column, value):
    return text([[value if (i, j) == (row, column) else cell for j, cell in enumerate(r)] for i, r in enumerate(rows)])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"writes": changed(WRITES, 1, 2, "1,1")}, "writes.csv: line 2 has 4 cells"),
        ({"writes": text(WRITES) + "\nbo,7"}, "writes.csv: line 7 has 2 cells"),
        ({"papers": changed(PAPERS, 2, 5, '"val')}, "papers.csv: line 3 has a stray quote"),
        (
            {"writes": "Title\n\n" + changed(WRITES, 3, 1, "p9")},
            "writes.csv, line 6: the paper 'p9' is not in",
        ),
        (
            {"writes": changed(WRITES, 2, 2, "-1")},
            "line 3: the weight column 'share' holds '-1'.*'bo' to '7'",
        ),
        ({"writes": changed(WRITES, 2, 2, "")}, "line 3: the weight column 'share' holds ''"),
        ({"papers": changed(PAPERS, 2, 1, "inf")}, "line 3: column 'year' holds 'inf' for node '7'"),
        ({"papers": changed(PAPERS, 2, 1, "2 years")}, "'2 years'.*categorical"),
        ({"papers": changed(PAPERS, 3, 0, "7")}, "line 4: the id '7' is repeated from line 3"),
        ({"papers": changed(PAPERS, 3, 0, "")}, "line 4: the id column 'id' is empty"),
        ({"papers": changed(PAPERS, 1, 5, "trian")}, "line 2: column 'split' holds 'trian'"),
        ({"papers": changed(PAPERS, 0, 1, "years")}, "Unknown column 'year'. Did you mean 'years'"),
        ({"papers": text(PAPERS).encode("utf-16")}, "papers.csv: it is not UTF-8.*encoding"),
        ({"papers": text(PAPERS).encode() + b"\xe9,1,a,b,db,test\n"}, "papers.csv: it is not UTF-8"),
        ({"papers": ""}, "papers.csv: it is empty"),
        ({"papers": text(PAPERS[:1])}, "not in the table"),
        (
            {"writes": 'author,paper,share\nann,7,"1,234"\n'},
            "'1,234' could have a decimal mark or grouped thousands",
        ),
        (
            {"manifest": MANIFEST.replace("label =", "lable =")},
            r"\[nodes.paper\]: Unknown key 'lable'. Did you mean 'label'",
        ),
        ({"manifest": MANIFEST.replace('target = "paper"', 'target = "papers"')}, "Did you mean 'paper'"),
        ({"manifest": MANIFEST.replace('"venue"]', '"area"]')}, "both the label and a feature"),
        ({"manifest": MANIFEST.replace("writes.csv", "gone.csv")}, "gone.csv: cannot be read"),
        ({"manifest": MANIFEST.replace('"writes"', "writes")}, "graph.toml: cannot be read.*line 11"),
        ({"manifest": MANIFEST + "symmetric = 1"}, "symmetric must be true or false"),
        (
            {"manifest": MANIFEST.replace('id = "id"', "id = 1.5")},
            r"\[nodes.paper\]: id must be a column name, not 1.5",
        ),
        ({"manifest": MANIFEST.replace('"papers.csv"', '""')}, "file must be text in quotes, not ''"),
        ({"manifest": 'metapaths = "PAP"' + MANIFEST}, "graph.toml: metapaths must be a list, not 'PAP'"),
        (
            {"manifest": MANIFEST.replace('column = "author"', 'colum = "author"')},
            r"\[\[edges\]\] number 1: source: Unknown key 'colum'. Did you mean 'column'",
        ),
        ({"manifest": MANIFEST.replace('type = "author", ', "")}, "source: it needs the key 'type'"),
        (
            {"manifest": MANIFEST.replace('{ type = "author", column = "author" }', '"author"')},
            "source: expected a table",
        ),
    ],
)
def test_faults_are_named(change, message):
    with pytest.raises(LspiError, match=message):
        load(**change)


@pytest.mark.parametrize(
    ("delimiter", "cells", "values"),
    [
        (";", ["1,234", "2"], [1.234, 2]),
        (";", ["1.234,5", "1.000"], [1234.5, 1000]),
        (";", ["0.125", "1.234"], [0.125, 1.234]),
        ("\t", ["1,234,567", "1,000"], [1234567, 1000]),
        ("\t", ["$1 200.50", "\N{MINUS SIGN}3%", "N/A", "1E3"], [1200.5, -3, np.nan, 1000]),
    ],
)
def test_numbers_as_spreadsheets_write_them(delimiter, cells, values):
    rows = [PAPERS[0], *([str(number), cell, "", "", "db", ""] for number, cell in enumerate(cells))]
    graph = load(text(rows, delimiter), "author,paper,share\nann,0,1\n")
    np.testing.assert_array_equal(graph.nodes["paper"].columns[0].cells, values)


def test_one_flat_table_with_lists_and_repeats():
    manifest = """
    target = "movie"
    nodes.movie = { file = "papers.csv", id = "title", label = "genres", separator = "|", duplicates = "first" }
    [[edges]]
    name = "stars"
    file = "papers.csv"
    source = { type = "movie", column = "title" }
    target = { type = "actor", column = "lead" }
    [[edges]]
    name = "stars"
    source = { type = "movie" }
    target = { type = "actor", column = 'a"; drop' }
    separator = "|"
    """
    graph = load(
        'title,genres,lead,"a""; drop"\nA|B,x|y,ann,bo | cy\nC,y,,ann|\nA|B,z,dee,\nD,,cy,cy\n',
        manifest=manifest,
    )
    assert graph.nodes["actor"].node_ids() == ["ann", "dee", "cy", "bo"]
    assert dense(graph.relation("stars").matrix).tolist() == [[1, 1, 1, 1], [1, 0, 0, 0], [0, 0, 1, 0]]
    assert (graph.labels.classes, graph.labels.values.tolist()) == (("x", "y"), [[1, 1], [0, 1], [-1, -1]])


def test_headerless_symmetric_edges_and_a_feature_matrix():
    manifest = """
    target = "user"
    nodes.user = { file = "papers.csv", header = false, label = 1, features = "x.npz" }
    [[edges]]
    file = "writes.csv"
    header = false
    symmetric = true
    source = { type = "user", column = 1 }
    target = { type = "user", column = 2 }
    """
    sp.save_npz("x.npz", sp.csr_array([[5.0], [0], [7]]))
    graph = load("a\nb\na\n", "0 1\n1 0\n2 2\n2 1\n", manifest)
    assert dense(graph.relations[0].matrix).tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 1]]
    assert sp.issparse(graph.nodes["user"].features) and dense(graph.nodes["user"].features).tolist() == [
        [5],
        [0],
        [7],
    ]


def test_keys_from_python_may_be_none_tuples_numbers_and_single_columns():
    frame = pd.DataFrame([["a", 1.0, 7, "db", "ann"], ["b", 3.0, 8, "ml", "ann"]])
    paper = {"frame": frame, "id": 0, "features": (1,), "categorical": 2, "text": None, "split": None}
    author = MappingProxyType({"type": np.str_("author"), "column": 4, "separator": None})
    graph = lspi_prep.from_frames(
        target="paper",
        nodes=MappingProxyType({"paper": paper}),
        edges=({"name": None, "source": {"type": "paper"}, "target": author},),
    )
    assert dense(graph.nodes["paper"].features).tolist() == [[-1, 1, 0], [1, 0, 1]]
    assert dense(graph.relation("paper_author").matrix).tolist() == [[1], [1]]


def test_a_generated_split_holds_rare_classes_and_is_seeded():
    papers = pd.DataFrame({"area": ["rare"] * 10 + ["common"] * 490, "group": 1})
    edges = [{"source": {"type": "paper"}, "target": {"type": "group", "column": "group"}}]
    first, again, other = (
        lspi_prep.from_frames(
            target="paper", nodes={"paper": {"frame": papers, "label": "area"}}, edges=edges, seed=seed
        ).labels.split
        for seed in (0, 0, 1)
    )
    assert [len(part) for part in first] == pytest.approx([300, 100, 100], abs=25)
    assert all((part < 10).any() for part in first)
    assert sorted(np.concatenate(first)) == list(range(500))
    assert np.array_equal(first.test, again.test) and not np.array_equal(first.test, other.test)


@given(
    st.lists(
        st.text(st.characters(exclude_categories=["Cs", "Cc", "Zs", "Zl", "Zp"]), min_size=1),
        min_size=1,
        unique=True,
    )
)
def test_any_ids_survive(ids):
    rows = [
        ["author", "paper", "share"],
        *([f'"{name.replace(chr(34), 2 * chr(34))}"', "7", "1"] for name in ids),
    ]
    assert (
        load(writes=text(rows), manifest=MANIFEST + "missing = []\nexact_ids = true").nodes["author"].node_ids() == ids
    )


def test_stored_columns_encode_new_rows_in_the_old_way():
    with built(load(), metapaths=["PAP"]) as artifact:
        before = artifact.graph.nodes["paper"]
    grown = load(text([PAPERS[0], ["new", "100", "aaai", "novel graph", "", ""], *PAPERS[1:]])).nodes["paper"]
    features = dense(grown.features_under(before.encoding))
    np.testing.assert_array_equal(features[1:], dense(before.features))
    np.testing.assert_allclose(features[0], [97.5 * 1.5**0.5, 0, 0, 1, 0], rtol=1e-6)


def test_a_manifest_names_the_artifact_after_its_folder():
    shutil.copytree(ROOT / "examples" / "library", "mine")
    assert "Wrote artifacts/mine.h5" in run("prep", "build", "--graph", "mine/graph.toml").stderr


def test_a_blank_line_in_a_lone_column_without_ids_is_ambiguous():
    manifest = MANIFEST[: MANIFEST.index('id = "id"')] + 'label = "area"\n' + MANIFEST[MANIFEST.index("[[edges]]") :]
    with pytest.raises(LspiError, match="a blank line could be a node"):
        load("area\ndb\n\nml\n", "author,paper,share\nann,1,1\n", manifest)


@pytest.mark.parametrize("slip", ["DB", "db.", "\N{FULLWIDTH LATIN SMALL LETTER D}b"])
def test_another_spelling_of_a_label_is_no_silent_class(slip):
    papers = text([*PAPERS, ["8", "1", "kdd", "", slip, "train"]])
    with pytest.raises(LspiError, match=r"line 6: the label .* another spelling of 'db'"):
        load(papers)
    exact = MANIFEST.replace('label = "area"', 'label = "area"\nexact_labels = true')
    assert set(load(papers, manifest=exact).labels.classes) == {"db", "ml", slip}


def test_a_row_of_totals_is_not_read_as_a_node():
    with pytest.raises(LspiError, match="line 6 looks like a spreadsheet's row of totals"):
        load(text([*PAPERS, ["Total", "7.5", "", "", "", ""]]))
    assert load(text([*PAPERS, ["Total", "7.5", "kdd", "", "", ""]])).nodes["paper"].count == 5


def test_text_in_views_as_polars_keeps_it():
    view = pa.string_view()
    frame = {
        "id": pa.array(["a", "b", "b"], view),
        "area": pa.DictionaryArray.from_arrays([0, 1, 1], pa.array(["db", "ml"], view)),
        "by": pa.array([["ann"], ["ann", "bo"], []], pa.large_list(view)),
    }
    graph = lspi_prep.from_frames(
        target="paper",
        nodes={"paper": {"frame": frame, "id": "id", "label": "area", "duplicates": "first"}},
        edges=[{"name": "by", "source": {"type": "paper"}, "target": {"type": "author", "column": "by"}}],
    )
    assert graph.labels.classes == ("db", "ml") and dense(graph.relation("by").matrix).tolist() == [[1, 0], [1, 1]]


def test_a_word_for_no_value_is_an_id_only_beside_other_items():
    def keywords(*cells):
        ends = {"source": {"type": "movie", "column": "m"}, "target": {"type": "word", "column": "w", "separator": "|"}}
        edges = [{"name": "about", "frame": {"m": ["a", "b"], "w": list(cells)}, **ends}]
        return lspi_prep.from_frames(target="movie", edges=edges).nodes["word"].node_ids()

    assert sorted(keywords("child|missing", "war")) == ["child", "missing", "war"]
    with pytest.raises(LspiError, match="holds 'missing', which may mean"):
        keywords("child|missing", "missing")
