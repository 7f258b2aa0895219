"""Ids and labels as exports write them, and tables of labels."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from support import dense, run

import lspi_model
import lspi_prep
from lspi_prep import LspiError
from lspi_prep.sources.tables.pairs import read_pairs

NODES = '[nodes.paper]\nfile = "papers.csv"\nid = "id"\n'
LABELS = '[labels]\nfile = "labels.csv"\nid = "id"\nlabel = "area"\n'
EDGES = """
[[edges]]
name = "by"
file = "by.csv"
source = { type = "paper", column = "paper" }
target = { type = "author", column = "author" }
"""


def load(entries=EDGES, **files):
    """Each file is given with spaces between its rows."""
    for name, rows in files.items():
        Path(f"{name}.csv").write_text(rows.replace(" ", "\n") + "\n")
    Path("graph.toml").write_text('target = "paper"\n' + entries)
    return lspi_prep.load_graph("graph.toml")


def authors(cells, keys=""):
    rows = "".join(f'p{number},"{cell}"\n' for number, cell in enumerate(cells))
    Path("by.csv").write_text("paper,author\n" + rows)
    return load(EDGES + keys).nodes["author"].node_ids()


def labelled(cells, keys=""):
    rows = " ".join(f'p{number},"{cell}"' for number, cell in enumerate(cells))
    return load(f'{NODES}label = "area"\n{keys}{EDGES}', papers=f"id,area {rows}", by="paper,author p0,ann").labels


def from_arrays(labels, **options):
    rows = np.arange(len(labels))
    return lspi_prep.from_arrays({("p", "by", "a"): (rows, rows % 3)}, target="p", labels=labels, **options).labels


@pytest.mark.parametrize("word", ["NA", "NULL", "?", "n/a", "None", "nan", "-", "#N/A", "\\N", "missing"])
def test_a_word_for_no_value_is_refused_until_missing_says_what_it_is(word):
    with pytest.raises(LspiError, match=r"papers\.csv, line 3: the label column 'area' holds .*missing = \["):
        labelled(["a", word, "b"])
    assert labelled(["a", word, "b"], f"missing = ['{word}']").values.tolist() == [0, -1, 1]
    assert set(labelled(["a", word, "b"], "missing = []").classes) == {"a", "b", word}
    with pytest.raises(LspiError, match=r"by\.csv, line 3: column 'author' holds .*missing = \["):
        authors(["ann", word])
    assert authors(["ann", word], f"missing = ['{word}']") == ["ann"]
    assert authors(["ann", f"bo|{word}"], f"missing = ['{word}']\nseparator = '|'") == ["ann", "bo"]
    assert authors(["ann", word], "missing = []") == ["ann", word]


def test_unknown_is_a_doubtful_label_but_an_ordinary_category():
    with pytest.raises(LspiError, match="missing = "):
        labelled(["a", "unknown", "b"])
    assert authors(["ann", "unknown"]) == ["ann", "unknown"]


def test_a_declared_id_is_always_an_id():
    files = {"papers": "id NA US", "by": "paper,author NA,ann NULL,bo US,NA US,cy"}
    missing = 'missing = ["NA", "NULL"]\n'
    graph = load(NODES + missing + EDGES + missing, **files)
    assert (graph.nodes["paper"].node_ids(), graph.nodes["author"].node_ids()) == (["NA", "US"], ["ann", "bo", "cy"])
    assert dense(graph.relation("by").matrix).tolist() == [[1, 0, 0], [0, 0, 1]]
    with pytest.raises(LspiError, match=r"line 3: the paper 'NULL' is not in .*missing = \['NULL'\]"):
        load(NODES + EDGES, **files)


@pytest.mark.parametrize(("declared", "named"), [("12 7 007", "12.0"), ("12.0 7.0 007", "12"), ("12 7 007", "12.00")])
def test_a_whole_number_is_one_id_with_or_without_a_fraction(declared, named):
    graph = load(NODES + EDGES, papers=f"id {declared}", by=f"paper,author {named},3 007,3.0")
    assert (graph.nodes["paper"].node_ids(), graph.nodes["author"].node_ids()) == (["12", "7", "007"], ["3"])
    assert dense(graph.relation("by").matrix).tolist() == [[1], [0], [1]]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["250", "250.0", "250.1"], "another spelling of the id '250'"),
        (["1", "1.000"], "another spelling of the id '1'"),
        (["Ann Lee", "Ann\xa0Lee"], "the kind of a space"),
        (["a", "Jos\xe9", "Jose\u0301"], "Unicode form"),
        (["a", "9.78031E+11"], "lost digits"),
        (["a", "9,78031E+11"], "lost digits"),
        (["a", "1e+05"], "lost digits"),
        (["1", "9007199254740992.0"], "lost digits"),
        (["a", "['a', 'b']"], "a list written as text"),
        (["a", "[1, 2]"], "a list written as text"),
    ],
)
def test_damaged_ids_are_refused_unless_they_are_exact(cells, message):
    with pytest.raises(LspiError, match=rf"by\.csv, line 3: column 'author' holds .*{message}.*exact_ids = true"):
        authors(cells)
    assert authors(cells, "exact_ids = true") == cells


def test_ids_that_only_resemble_damaged_ones_are_kept():
    cells = ["007", "7", "12e45", "1.1", "1.10", "2.0", "[REC]", "(500) Days", "9007199254740993", "Nancy"]
    assert authors(cells) == cells


def test_a_node_table_with_rounded_ids_is_refused():
    with pytest.raises(LspiError, match=r"papers\.csv, line 3: the id column 'id' holds '9\.78031E\+11'"):
        load(NODES + 'duplicates = "first"' + EDGES, papers="id 1 9.78031E+11 9.78031E+11", by="paper,author 1,ann")


@pytest.mark.parametrize("cell", ["['a','b']", "[1,2]", "{a,b}", "('a','b')", "['a']"])
def test_a_list_written_as_text_is_not_split_at_commas(cell):
    with pytest.raises(LspiError, match=r"column 'author' holds .* a list written as text"):
        authors([cell], 'separator = ","')
    with pytest.raises(LspiError, match=r"column 'area' holds .* a list written as text"):
        labelled([cell], 'separator = ","')


@pytest.mark.parametrize(("kind", "bits"), [(pa.float64(), 53), (pa.float32(), 24)])
def test_floats_are_ids_only_while_they_hold_every_whole_number(kind, bits):
    def ids(largest):
        frame = {"paper": ["a", "b"], "author": pa.array([None, float(largest)], kind)}
        ends = {end: {"type": name, "column": name} for end, name in (("source", "paper"), ("target", "author"))}
        return lspi_prep.from_frames(target="paper", edges=[{"frame": frame, **ends}]).nodes["author"].node_ids()

    assert ids(2**bits - 1) == [str(2**bits - 1)]
    with pytest.raises(LspiError, match=r"column 'author' holds the float .* lost digits"):
        ids(2**bits)


def test_labels_that_are_one_number_are_one_class_or_refused():
    labels = labelled(["1", "1.0", "2.0", "01"])
    assert (labels.classes, labels.values.tolist()) == (("1", "2", "01"), [0, 0, 1, 2])
    for cells in (["1", "1", "+1"], ["1.5", "1.5", "1.50"], ["1", "1", "1.0", "other"]):
        with pytest.raises(LspiError, match=r"line 4: the label column 'area' .* another spelling"):
            labelled(cells)
    assert labelled(["-1", "+1"]).classes == ("+1", "-1")
    assert from_arrays(np.array([1, 1.0, None, 2], object)).values.tolist() == [0, 0, -1, 1]


@pytest.mark.parametrize("amounts", [np.arange(259).repeat(3) * 7, np.arange(259), np.arange(30).repeat(9) / 4])
def test_amounts_are_not_classes(amounts):
    with pytest.raises(LspiError, match=r"column 'area' holds .* look like amounts.*exact_labels = true"):
        labelled(amounts)
    assert len(labelled(amounts, "exact_labels = true").classes) == len(set(amounts))
    with pytest.raises(LspiError, match=r"look like amounts.*classes=|whole numbers or names"):
        from_arrays(amounts)


def test_many_numbered_classes_are_classes():
    numbers = np.arange(349).repeat(3)
    assert len(labelled(numbers).classes) == len(from_arrays(numbers).classes) == 349
    assert len(from_arrays(np.arange(259), classes=list(map(str, range(259)))).classes) == 259


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([-1, 1, 1, -1], r"include -1, 1, but a negative number means .*\(y \+ 1\) // 2"),
        ([[-1.0], [1.0]], "include -1, 1"),
        ([-2, -1, 0, 1, 2], "include -2, -1, 0"),
        ([[-1, 1], [1, 1], [1, -1]], "Give 0 for an absent class"),
        (["a", "NULL", "b"], "include 'NULL'. Give None"),
        (["1", "1.0", "2"], "'1.0' and '1' look like one"),
    ],
)
def test_doubtful_labels_in_arrays_are_refused(labels, message):
    with pytest.raises(LspiError, match=message):
        from_arrays(labels)


def test_minus_one_beside_other_classes_is_unlabelled():
    assert from_arrays([-1, 0, 1]).values.tolist() == [-1, 0, 1]
    assert from_arrays([-1, 1], classes=["no", "yes"]).values.tolist() == [-1, 1]


def test_a_single_class_builds_but_does_not_train():
    labelled(["fraud"] * 10 + [""] * 10)
    built = run("prep", "build", "--graph", "graph.toml", "--metapath", "PAP", "--out", "one.h5")
    assert "the label column 'area' holds only the class 'fraud'" in built.stderr
    with pytest.raises(LspiError, match=r"training nodes have the label 'fraud'.*another class"):
        lspi_model.train("one.h5")


def test_a_table_of_labels_for_only_some_nodes():
    files = {"labels": "id,area,split p2,b,train p0,a,test alone,a,train", "by": "paper,author p0,ann p1,ann p2,bo"}
    graph = load(LABELS + 'split = "split"' + EDGES, **files)
    assert graph.nodes["paper"].node_ids() == ["p0", "p1", "p2", "alone"]
    assert graph.labels.values.tolist() == [0, -1, 1, 0] and graph.labels.split.test.tolist() == [0]
    with pytest.raises(LspiError, match=r"'p1' is not in the table .* belongs under \[labels\]"):
        load(LABELS.replace("[labels]", "[nodes.paper]") + EDGES)
    with pytest.raises(LspiError, match=r"labels\.csv, line 4: the paper 'alone' is not in the table"):
        load(NODES + LABELS + EDGES, papers="id p0 p1 p2")


def test_a_table_with_a_row_per_node_and_label():
    files = {"labels": "id,area p1,b p0,a p1,a p1,b p2,", "by": "paper,author p0,ann"}
    with pytest.raises(LspiError, match=r"repeated from line 2.*move label = 'area' to a \[labels\] entry"):
        load(LABELS.replace("[labels]", "[nodes.paper]") + EDGES, **files)
    advised = load(NODES.replace("papers", "labels") + 'duplicates = "first"\n' + LABELS + EDGES)
    assert advised.labels.values.tolist() == [[1, 1], [1, 0], [-1, -1]]
    graph = load(NODES + 'split = "part"\n' + LABELS + EDGES, papers="id,part p0,test p1,train p2,")
    assert graph.labels.values.tolist() == [[1, 0], [1, 1], [-1, -1]] and graph.labels.split.test.tolist() == [0]


@pytest.mark.parametrize(
    ("entries", "labels", "message"),
    [
        (LABELS + EDGES, "id,area p0,a ,b", "line 3: the id column 'id' is empty"),
        (LABELS + 'split = "s"' + EDGES, "id,area,s p0,a,train p0,b,test", "another row of this node"),
        (NODES + 'label = "x"\n' + LABELS + EDGES, "", "names a label too"),
        (NODES.replace("papers", "labels") + 'features = "area"\n' + LABELS + EDGES, "", "label and a feature"),
        (
            LABELS + EDGES.replace("by.csv", "labels.csv").replace('"author" }', '"area" }'),
            "",
            "both the label and an end",
        ),
    ],
)
def test_faults_in_a_table_of_labels_are_named(entries, labels, message):
    with pytest.raises(LspiError, match=message):
        load(entries, labels=labels, by="paper,author p0,ann")


def test_a_table_of_labels_does_not_make_a_mistyped_target_a_type():
    with pytest.raises(LspiError, match=r"Unknown target type 'paper'\. Did you mean 'Paper'"):
        load(LABELS + EDGES.replace('type = "paper"', 'type = "Paper"'), labels="id,area p0,a", by="paper,author p0,x")


def test_the_line_that_tells_excel_the_delimiter_is_no_edge():
    edges = EDGES.replace('column = "paper"', "column = 1").replace('column = "author"', "column = 2")
    assert load(edges + "header = false", by="sep=, p0,ann").nodes["paper"].node_ids() == ["p0"]


def test_a_table_of_labels_extends_an_artifact():
    old = load(LABELS + EDGES, labels="id,area p0,a p1,b", by="paper,author p0,ann p1,ann p2,bo")
    lspi_prep.build(old, "old.h5", metapaths=["PAP"])
    load(LABELS + EDGES, labels="id,area p3,a p2,b", by="paper,author p3,bo")
    graph = lspi_prep.load_graph("graph.toml", extend="old.h5")
    assert (graph.nodes["paper"].node_ids(), graph.labels.values.tolist()) == (["p0", "p1", "p2", "p3"], [0, 1, 1, 0])


def test_a_frame_of_labels():
    ends = {"source": {"type": "paper", "column": "paper"}, "target": {"type": "author", "column": "author"}}
    graph = lspi_prep.from_frames(
        target="paper",
        edges=[{"frame": {"paper": [1, 2, 3], "author": ["a", "a", "b"]}, **ends}],
        labels={"frame": {"id": [3.0, 1.0], "area": ["x", "y"]}, "id": "id", "label": "area"},
    )
    assert graph.labels.values.tolist() == [1, -1, 0]


@pytest.mark.parametrize("pairs", [["10", "21"], [0, 1], [(0,)]])
def test_a_list_that_does_not_hold_pairs_is_refused(pairs):
    key = ("paper", "by", "author")
    graph = lspi_prep.from_arrays({key: ([0, 1, 2], [0, 0, 1])}, target="paper")
    with pytest.raises(LspiError, match="each must be a source id and a target id"):
        read_pairs(pairs, graph, key)
