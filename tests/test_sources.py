"""Arrays, the benchmark folder layouts, and downloading."""

import gzip
import hashlib
import http.server
import json
import socket
import subprocess
import sys
import threading
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from support import G0_EDGES, WRITES, dense, g0, run

import lspi_prep
from lspi_prep import LspiError
from lspi_prep.sources.benchmarks import presets

G0 = [[1, 0], [1, 1], [0, 1]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"edges": ([0, -1], [0, 0])}, "names node -1"),
        ({"edges": ([0, 3], [0, 0]), "features": G0}, "names node 3, but type 'paper' has nodes 0 to 2"),
        ({"edges": ([0.5], [0])}, "whole numbers"),
        ({"edges": ([0, 1], [0])}, "equally long"),
        ({"edges": ([0, 1], [0, 0], [1, -2])}, "from node 1 to node 0 has weight -2"),
        ({"edges": np.ones((4, 2)), "features": G0}, "'paper' has 3 nodes"),
        (
            {"features": [[0, 0], [0, np.nan], [0, 0]], "ids": {"paper": "abc"}},
            "column 1 of paper 'b' is nan",
        ),
        ({"features": sp.csr_array([[0], [0], [1e300]])}, "column 0 of paper '2' is inf"),
        ({"ids": {"paper": "aba"}}, r"Repeated: 'a'"),
        ({"labels": [0, 1.5, 1]}, "Node 1 has the label 1.5"),
        ({"labels": [0, 1, 1], "train": [0, 1], "test": [1]}, "Node 1 is in more than one"),
        ({"labels": [-1, -1, -1]}, "No paper node has a label"),
    ],
)
def test_bad_arrays(change, message):
    with pytest.raises(LspiError, match=message):
        g0(**change)


def write_magnn(folder):
    """G0, with papers and authors interleaved, a weight, and a directed paper-paper link."""
    folder.mkdir()
    whole = np.zeros((5, 5))
    whole[np.ix_([0, 2, 4], [1, 3])] = [[2, 0], [1, 1], [0, 1]]
    whole += whole.T
    whole[0, 4] = 1
    sp.save_npz(folder / "adjM.npz", sp.csr_matrix(whole))
    np.save(folder / "node_types.npy", [0, 1, 0, 1, 0])
    sp.save_npz(folder / "features_0_P.npz", sp.csr_matrix(G0))
    np.save(folder / "features_10.npy", [1])
    np.save(folder / "labels.npy", [0, 1, 0])
    np.savez(folder / "train_val_test_idx.npz", train_idx=[2], val_idx=[0], test_idx=[1])
    return folder


def test_magnn(tmp_path):
    graph = lspi_prep.load_graph(write_magnn(tmp_path / "g"))
    assert {r.key[::2]: dense(r.matrix).tolist() for r in graph.relations} == {
        ("0", "0"): [[0, 0, 1], [0, 0, 0], [0, 0, 0]],
        ("0", "1"): [[2, 0], [1, 1], [0, 1]],
    }
    assert dense(graph.nodes["0"].features).tolist() == G0 and graph.nodes["1"].features is None
    assert [part.tolist() for part in graph.labels.split] == [[2], [0], [1]]
    np.save("g/labels.npy", [1, 1, 0])
    assert lspi_prep.load_graph("g").origin.checksum != graph.origin.checksum


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (
            lambda: np.savez("g/train_val_test_idx.npz", train_idx=[-1]),
            "train_val_test_idx.npz: The split names node -1",
        ),
        (lambda: np.save("g/labels.npy", np.array([{}] * 3)), "labels.npy: cannot be read"),
        (
            lambda: np.save("g/features_1.npy", [[0], [np.inf]]),
            "features_1.npy: Feature column 0 of 1 '1' is inf",
        ),
        (lambda: np.save("g/node_types.npy", [0, 1]), "does not fit"),
        (lambda: np.save("g/features_0_x.npy", G0), "several feature files"),
        (lambda: Path("g/adjM.npz").write_bytes(b"PK\x03\x04"), "adjM.npz: cannot be read"),
        (lambda: Path("g/adjM.npz").unlink(), "is not a graph"),
        (
            lambda: np.savez(
                "g/adjM.npz", format="csr", shape=(5, 5), data=[1], indices=[-1], indptr=[0, 1, 1, 1, 1, 1]
            ),
            "adjM.npz.*-1",
        ),
    ],
)
def test_bad_magnn_folders(tmp_path, damage, message):
    write_magnn(tmp_path / "g")
    damage()
    with pytest.raises(LspiError, match=message):
        lspi_prep.load_graph("g")


def write_hgb(files):
    Path("hgb").mkdir()
    base = {
        "node.dat": '0\t"A\t0\t1,0\r\n1\tB\t0\t1,1\n2\t\t0\t0,1\n3\tann\t1\n4\tbo\t1\t\n',
        "link.dat": "".join(f"{p}\t{a + 3}\t0\t1.0\r\n{a + 3}\t{p}\t1\t1.0\n" for p, a in zip(*G0_EDGES, strict=True)),
    }
    for name, content in (base | files).items():
        Path("hgb", name).write_bytes(content.encode())
    return "hgb"


def test_hgb_with_names_and_several_labels():
    info = {
        "node.dat": {"node type": {"0": "paper", "1": "author"}, "colour": {"0": float("nan")}},
        "link.dat": {"link type": {"0": {"start": "0", "end": "1", "meaning": "by"}}},
        "label.dat": {"node type": {"0": {"0": "x", "1": "y"}}},
    }
    graph = lspi_prep.load_graph(
        write_hgb({"info.dat": json.dumps(info), "label.dat": "2\t\t0\t1,0\n", "label.dat.test": "0\tA\t0\t1\n"})
    )
    assert [(r.key, dense(r.matrix).tolist()) for r in graph.relations] == [(WRITES, G0)]
    assert dense(graph.nodes["paper"].features).tolist() == G0 and graph.nodes["author"].node_ids() == [
        "3",
        "4",
    ]
    assert (graph.labels.classes, graph.labels.values.tolist()) == (("x", "y"), [[0, 1], [-1, -1], [1, 1]])
    assert graph.labels.split.test.tolist() == [0]


def test_hgb_held_out_links_leave_both_directions():
    links = "0\t3\t0\n1\t3\t0\n2\t4\t0\n3\t0\t1\n3\t1\t1\n4\t1\t1\n4\t2\t1\n"  # 4-1 mirrors a tested link
    tested = "1\t4\t0\t1.0\n0\t3\t0\t1.0\n"  # 0-3 is known
    graph = lspi_prep.load_graph(write_hgb({"info.dat": "free text", "link.dat": links, "link.dat.test": tested}))
    assert graph.links.test.tolist() == [[1], [1]]
    assert [dense(r.matrix).tolist() for r in graph.relations] == [[[1, 0], [1, 0], [0, 1]]]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"link.dat": "0\t9\t0\t1\n"}, "link.dat: the node 9 is not in node.dat"),
        ({"node.dat": "0\tA\t0\t1,0\n1\tB\t0\t1\n"}, "node 1 does not have 2 features"),
        ({"node.dat": "0\tA\t0\n0,A,0\n"}, "node.dat: line 2"),
        ({"link.dat": ""}, "link.dat is empty"),
        ({"link.dat.test": "\n"}, "link.dat.test is empty"),
        ({"label.dat": "0\tA\t0\t1\n", "label.dat.test": ""}, "label.dat.test holds no label"),
        ({"label.dat": "0\tA\t0\tx\n"}, "label.dat: cannot be read"),
    ],
)
def test_bad_hgb_folders(files, message):
    with pytest.raises(LspiError, match=message):
        lspi_prep.load_graph(write_hgb(files))


TEXT_INFO = (
    "node.dat\r\nTYPE\tMEANING\r\n0\t\tPAPER\r\n1\t\tAUTHOR\r\n\r\n-----\r\nLINK\tSTART\tEND\tMEANING\r\n"
    "0\t0\t1\tPAPER-by-AUTHOR\n2\t\t0\t0\tPAPER-and-PAPER\n3\t0\t0\tPAPER-and-PAPER\n\n"
    "TYPE\tCLASS\tMEANING\n0\t0\tshort story\n0\t1\tpoem\n"
)


def test_hgb_with_names_in_text():
    graph = lspi_prep.load_graph(write_hgb({"info.dat": TEXT_INFO, "label.dat": "0\t\t0\t0\n1\t\t0\t1\n"}))
    assert [r.key for r in graph.relations] == [WRITES] and graph.labels.classes == ("short story", "poem")


def test_hgb_says_which_link_type_has_no_name():
    folder = write_hgb({"info.dat": TEXT_INFO})
    assert "no readable name for link type 1" in run("prep", "stats", "--graph", folder, "--metapath", "PAP").stderr


def test_hgb_tests_the_right_one_of_two_link_types_of_one_name_and_both_ways():
    links = "0\t1\t2\t1\n1\t2\t3\t2\n0\t1\t3\t5\n1\t0\t3\t5\n"
    graph = lspi_prep.load_graph(write_hgb({"info.dat": TEXT_INFO, "link.dat": links, "link.dat.test": "2\t0\t3\t1\n"}))
    assert graph.links.relation == ("paper", "and_3", "paper") and sorted(graph.links.test.ravel()) == [0, 2]
    assert dense(graph.relation("and_3").matrix).tolist() == [[0, 5, 0], [5, 0, 2], [0, 2, 0]]
    assert dense(graph.relation("and").matrix).tolist() == [[0, 1, 0], [0, 0, 0], [0, 0, 0]]


def write_ogb(changed, split_folder="split"):
    files = {
        "raw/num-node-dict": "author,paper\n3,4\n",
        "raw/relations/author___writes___paper/edge": "0,0\n0,1\n1,1\n",
        "raw/relations/author___writes___paper/num-edge-list": "3\n",
        "raw/relations/author___writes___paper/edge_reltype": "0\n0\n0\n",
        "raw/triplet-type-list": "author,writes,paper\n",
        "raw/nodetype-has-label": "author,paper\nFalse,True\n",
        f"{split_folder}/time/nodetype-has-split": "author,paper\nFalse,True\n",
        "raw/node-feat/paper/node-feat": "1,0\n1,1\n0,1\n0.5,0\n",
        "raw/node-label/paper/node-label": "5\nnan\n7\n5\n",
    } | {
        f"{split_folder}/time/paper/{part}": rows
        for part, rows in (("train", "0\n1\n"), ("valid", "2\n"), ("test", "3\n"))
    }
    for name, content in (files | changed).items():
        Path("mag", name).parent.mkdir(parents=True, exist_ok=True)
        Path("mag", f"{name}.csv.gz").write_bytes(gzip.compress(content.encode()))
    return "mag"


@pytest.mark.parametrize("split_folder", ["split", "raw/split"])
def test_ogb(split_folder):
    graph = lspi_prep.load_graph(write_ogb({}, split_folder))
    assert dense(graph.relation("writes").matrix).tolist() == [[1, 1, 0, 0], [0, 1, 0, 0], [0, 0, 0, 0]]
    assert graph.nodes["paper"].features.tolist() == [*G0, [0.5, 0]]
    assert (graph.target, graph.labels.classes, graph.labels.values.tolist()) == (
        "paper",
        ("5", "7"),
        [0, -1, 1, 0],
    )
    assert [part.tolist() for part in graph.labels.split] == [[0], [2], [3]]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"raw/num-node-dict": "author,paper\ninf,4\n"}, "num-node-dict.csv.gz: cannot be read"),
        ({"raw/relations/author___writes___paper/edge": "0,0\n0,1\n"}, "has 2 edges, but num-edge-list.csv.gz says 3"),
        ({"raw/relations/author___writes___paper/edge": ""}, "has 0 edges"),
        ({"raw/relations/paper___cites___paper/edge": ""}, "edge.csv.gz: it is empty"),
        ({"split/time/paper/test": ""}, "test.csv.gz is empty"),
    ],
)
def test_bad_ogb_folders(files, message):
    with pytest.raises(LspiError, match=message):
        lspi_prep.load_graph(write_ogb(files))


def test_ogb_with_a_missing_label_as_pandas_writes_it():
    graph = lspi_prep.load_graph(write_ogb({"raw/node-label/paper/node-label": '5.0\n""\n7.0\n5.0\n'}))
    assert graph.labels.values.tolist() == [0, -1, 1, 0]


def save_split(make_part):
    Path("mag/split/time").mkdir(parents=True, exist_ok=True)
    split = {name: {"paper": make_part([row])} for name, row in (("train", 3), ("valid", 0), ("test", 2))}
    torch.save(split, "mag/split/time/split_dict.pt")


@pytest.mark.parametrize("make_part", [np.array, torch.tensor, list])
def test_ogb_in_npz_files_with_a_saved_split(make_part):
    save_split(make_part)
    Path("mag/raw").mkdir()
    np.savez("mag/raw/num_nodes_dict.npz", author=[3], paper=[4])
    np.savez("mag/raw/edge_index_dict.npz", author___writes___paper=[[0, 0, 1], [0, 1, 1]])
    np.savez("mag/raw/node_feat_dict.npz", paper=[*G0, [0.5, 0]])
    np.savez("mag/raw/node-label.npz", paper=[[5], [np.nan], [7], [5]])
    graph = lspi_prep.load_graph("mag")
    assert dense(graph.relation("writes").matrix).tolist() == [[1, 1, 0, 0], [0, 1, 0, 0], [0, 0, 0, 0]]
    assert graph.nodes["paper"].features.tolist() == [*G0, [0.5, 0]] and graph.labels.values.tolist() == [0, -1, 1, 0]
    assert [part.tolist() for part in graph.labels.split] == [[3], [0], [2]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda: save_split(lambda rows: Path("any object")), "split_dict.pt: .*could run code"),
        (lambda: Path("mag/split/time/split_dict.pt").write_bytes(b""), "split_dict.pt: it is damaged"),
        (lambda: Path("mag/split/random").mkdir(), "several splits: random, time"),
        (lambda: Path("mag/split/time/paper").rename("mag/split/time/other"), "neither split_dict.pt nor paper/train"),
        (lambda: Path("mag/raw/node-feat/paper/node-feat.csv.gz").rename("mag/raw/node-feat.csv"), "was unzipped"),
        (lambda: Path("mag/raw/relations").rename("mag/raw/data.npz"), "without node types"),
    ],
)
def test_ogb_files_that_cannot_be_used_are_not_passed_over(change, message):
    write_ogb({})
    change()
    with pytest.raises(LspiError, match=message):
        lspi_prep.load_graph("mag")


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The acm preset, pointed at a loopback server that holds G0."""
    folder = write_magnn(tmp_path / "server")
    server = http.server.HTTPServer(("127.0.0.1", 0), partial(http.server.SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    digests = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in folder.iterdir()}
    preset = replace(
        presets.PRESETS["acm"],
        url=f"http://127.0.0.1:{server.server_port}",
        sha256=digests,
        metapaths=("PAP",),
    )
    monkeypatch.setitem(presets.PRESETS, "acm", preset)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield folder
    server.shutdown()
    server.server_close()


def test_missing_files_are_downloaded_once_and_always_checked(served):
    assert "Downloading" in run("prep", "build", "--dataset", "acm", "--data-dir", "data").stderr
    assert "Downloading" not in run("prep", "build", "--dataset", "acm", "--data-dir", "data").stderr
    np.save("data/acm/labels.npy", [1, 1, 0])
    with pytest.raises(LspiError, match=r"labels\.npy does not match its pinned SHA-256"):
        lspi_prep.load_dataset("acm", "data")


def test_a_wrong_download_is_not_kept(served):
    np.save(served / "labels.npy", [1, 1, 0])
    with pytest.raises(LspiError, match="checksum did not match"):
        lspi_prep.load_dataset("acm", "data")
    assert not Path("data/acm/labels.npy").exists()


def test_without_a_network_the_error_says_which_files_to_put_where(served, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setitem(
            presets.PRESETS,
            "acm",
            replace(presets.PRESETS["acm"], url=f"http://127.0.0.1:{closed.getsockname()[1]}"),
        )
        said = run("prep", "build", "--dataset", "acm", "--data-dir", "data", fails=True).stderr
    assert "Put these files in data/acm" in said and all(f"/{path.name}" in said for path in served.iterdir())


def test_missing_class_names_and_integer_masks():
    labels = g0(labels=["b", float("nan"), "a"], train=np.array([1, 0, 1], np.uint8)).labels
    assert (labels.classes, labels.values.tolist(), labels.split.train.tolist()) == (("a", "b"), [1, -1, 0], [0, 2])


def test_an_unknown_folder_lists_the_formats_and_points_one_level_down(tmp_path):
    write_magnn(tmp_path / "inner")
    with pytest.raises(LspiError, match=r"not a graph.*graph.toml.*HGB.*MAGNN.*OGB.*Did you mean .*inner"):
        lspi_prep.load_graph(tmp_path)


def test_a_source_without_tables_does_not_load_arrow(tmp_path):
    code = "import sys, lspi_prep; lspi_prep.load_graph(sys.argv[1]); print('pyarrow' in sys.modules)"
    folder = write_magnn(tmp_path / "magnn")
    assert subprocess.check_output([sys.executable, "-c", code, folder], text=True).strip() == "False"
