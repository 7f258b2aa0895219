"""What `lspi-prep` prints."""

import csv
import json
import os
from pathlib import Path

import pytest
from support import G0_EDGES, built, g0, python, run

import lspi_prep


def test_build_says_what_it_read_and_ends_with_the_table():
    result = run("prep", "build", "--dataset", "demo")
    for fact in ("synthetic", "paper: 1,200", "3,596, 4 repeats", "databases", "712 training", "artifacts/demo.h5"):
        assert fact in result.stderr
    assert (
        result.stdout
        == run("prep", "stats", "artifacts/demo.h5").stdout
        == run("prep", "stats", "--dataset", "demo").stdout
    )


def test_stats_in_every_format():
    built(g0(), metapaths=["PAP", "PAPAP", "PAPAPAP"], tau=10, top_t=2).close()
    rows = json.loads(run("prep", "stats", "built.h5", "--format", "json").stdout)
    assert rows[1] == {
        "name": "PAPAP",
        "node_type": "paper",
        "end_type": "paper",
        "degree_sum": 9,
        "mean_degree": 3,
        "min_degree": 3,
        "median_degree": 3,
        "max_degree": 3,
        "relative_difference": 200 / 7,
        "large": True,
        "kept_edges": 6,
        "kept_share": 2 / 3,
        "suggested_t": 3,
        "same_as": None,
    }
    table = list(csv.DictReader(run("prep", "stats", "built.h5", "--format", "csv").stdout.splitlines()))
    assert [(row["name"], row["degree_sum"], row["large"]) for row in table[:2]] == [
        ("PAP", "7", "false"),
        ("PAPAP", "9", "true"),
    ]
    assert (
        "| PAP | 7 | 2.33 | 2 | 2 | 3 | 0.00 | small | 100.0% |"
        in run("prep", "stats", "built.h5", "--format", "markdown").stdout
    )
    assert "PAPAPAP and PAPAP have identical" in run("prep", "stats", "built.h5", "--plot", "degrees.png").stdout
    assert Path("degrees.png").read_bytes().startswith(b"\x89PNG")


def test_neighbors_explains_each_score():
    built(g0(features=[[1, 0], [-1, 0], [0, 1]], ids={"paper": ["007", "7", "x"]}), metapaths=["PAP"]).close()
    rows = json.loads(run("prep", "neighbors", "built.h5", "7", "--format", "json").stdout)
    assert [(r["id"], r["transit_probability"], r["similarity"]) for r in rows] == [
        ("7", 0.5, 1),
        ("x", 0.25, 0),
        ("007", 0.25, -1),
    ]
    assert [row["score"] for row in rows] == pytest.approx([0.5, 0.25e-8, -0.25])


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("build", "Give one source"),
        ("build --graph nowhere", "nowhere: no such file"),
        ("build --dataset demo --tau nan", "tau is a percentage"),
        ("build --dataset demo --threads 0", "at least 1"),
        ("build --dataset demo --predict cites", "Unknown relation 'cites'"),
        ("build --dataset demo --out .", "not a regular file"),
        ("stats DEMO --tau 0", "as it was built"),
        ("stats DEMO --plot a.doc", "Unknown plot format"),
        ("neighbors DEMO q1", "Unknown paper id 'q1'"),
        ("neighbors DEMO p1 --metapath PAPP", "no relation fits the step paper-paper"),
        ("paths --dataset demo --max-hops 99", "above the limit"),
    ],
)
def test_mistakes_are_named(demo, command, message):
    assert message in run("prep", *command.replace("DEMO", str(demo)).split(), fails=True).stderr


def test_a_name_outside_the_outputs_encoding_is_spelled_out():
    graph = lspi_prep.from_arrays({("paper", "by", "作者"): G0_EDGES}, target="paper")
    built(graph, metapaths=["paper-作者-paper"]).close()
    code = "from lspi_cli.prep import main; main(['stats', 'built.h5'])"
    assert r"paper-\u4f5c\u8005-paper" in python(code, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
