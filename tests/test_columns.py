"""How feature columns are read: their kinds, what is refused, and later rows."""

import datetime as dt
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import built, dense

import lspi_prep
from lspi_prep import LspiError
from lspi_prep.graph.columns import Column, Rule
from lspi_prep.graph.encoding import encode, fit_encoding
from lspi_prep.sources.tables.cells import Table
from lspi_prep.sources.tables.features import read_columns

NAN = np.nan
MARCH_4, MARCH_25 = 1709510400, 1711324800  # of 2024


def read(cells, kind=None, missing=None, **options):
    table = Table("t.csv", {"x": pa.chunked_array([pa.array(cells)])}, len(cells), missing=missing)
    return read_columns(table, {"x": kind}, **options)[0]


def graph_of(keys="", **columns):
    frame = pd.DataFrame(columns)
    frame.assign(id=range(len(frame)), shop="s").to_parquet("items.parquet")
    Path("graph.toml").write_text(f"""
        target = "item"
        [nodes.item]
        file = "items.parquet"
        id = "id"
        features = {list(columns)}
        {keys}
        [[edges]]
        source = {{ type = "item" }}
        target = {{ type = "shop", column = "shop" }}
    """)
    return lspi_prep.load_graph("graph.toml")


@pytest.mark.parametrize(
    "cells",
    [
        [dt.date(2024, 3, 4), dt.date(2024, 3, 25), None],
        [dt.datetime(2024, 3, 4), dt.datetime(2024, 3, 25), None],
        pd.to_datetime(["2024-03-04 09:00", "2024-03-25 09:00", None]).tz_localize("Asia/Tokyo"),
        ["2024-03-04", "2024-03-25 00:00:00.000000000", ""],
        ["2024-03-04T02:00:00+02:00", "2024-03-25T00:00Z", "NA"],
        ["2024-03-04 00:00:00 UTC", "2024-03-25 00:00:00 UTC", ""],
        ["2024/03/04", "2024/3/25", ""],
        ["04/03/2024", "25/03/2024", ""],
        ["3/4/2024", "3/25/2024", ""],
        ["3/4/2024 12:00 AM", "3/25/2024 12:00 AM", ""],
        ["04.03.2024 00:00", "25.03.2024 00:00", ""],
        ["March 4, 2024", "March 25, 2024", ""],
        ["4-Mar-2024", "25-Mar-2024", "-"],
        ["Mon, 04 Mar 2024 01:00:00 +0100", "Mon, 25 Mar 2024 00:00:00 +0000", ""],
    ],
)
def test_dates_are_times(cells):
    column = read(cells)
    assert column.kind == "time"
    np.testing.assert_array_equal(column.cells, [MARCH_4, MARCH_25, NAN])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/01/2024", "04/03/2024"], r"row 2: .*'04/03/2024', whose day and month could swap.*%d/%m/%Y.*%m/%d/%Y"),
        (["25/03/2024", "26/03/2024", "03/25/2024"], "row 3: .*not a date.*dates ="),
        (["04/03/24", "05/03/24"], "'04/03/24'.*dates ="),
        (["2024-03-04", "2024-03-05", "soon"], "'soon'.*under missing"),
        (["2024-03-04", "2024-02-30"], "'2024-02-30'"),
        (["2024-03-04 10:00Z", "2024-03-04 10:00"], "row 2: .*time zone"),
        (["12.5 kg", "3 kg"], "'12.5 kg'.*categorical = .*text = "),
        ([f"{n % 20} kg" for n in range(400)], "'0 kg'.*categorical = "),
        ([f"{5 + n % 2}'{n % 11}" for n in range(400)], "not one plain number"),
        ([f"{n % 3} {n % 4} {n % 5}" for n in range(400)], "'0 0 0'.*not one plain number"),
        ([f"[{n}.5, 2, 3]" for n in range(40)], "not one plain number"),
        (["1", "2"] * 35 + ["unknown"] * 30, "row 71: .*'unknown'.*missing.*categorical = "),
        ([str(n) for n in range(10)] + ["unknown"] * 90, "'unknown'.*missing"),
        ([f"name {n}" for n in range(60)] + ["nobody"] * 40, "60 of its 100 values.*categorical = .*text = "),
        (["Paris", "Paris", "paris "], "row 3: .*'paris' looks like another spelling of 'Paris'.*exact_categories"),
        (["é", unicodedata.normalize("NFD", "é")], "another Unicode form"),
        ([[1.0, 2.0], [1.0]], "row 2: .*list of 1 numbers.*categorical = "),
        ([[1.0, np.inf]], "not a finite number"),
    ],
)
def test_doubtful_columns_are_refused_until_declared(cells, message):
    with pytest.raises(LspiError, match=message) as refusal:
        read(cells)
    assert str(refusal.value).startswith("t.csv, row") and "column 'x'" in str(refusal.value)
    assert read(cells, "categorical", exact_categories=True).kind in ("categorical", "tags")


@pytest.mark.parametrize(
    "cells",
    [
        ["ann", "bo", "cy"],
        ["1st", "2nd", "3rd"] * 20,
        ["18-24", "25-34", "65+"] * 20,
        ["May", "June", "Marketing 1"] * 20,
        ["5'11", "6'1"],
        ["3 4 5", "1 23", "5%3"],
        [f"city {n}" for n in np.random.default_rng(0).integers(0, 1500, 3000)],
        [f"{n % 200 * 2654435761 % 2**32:08x}" for n in range(1000)],
    ],
)
def test_honest_categories_stay_categories(cells):
    column = read(cells)
    assert (column.kind, column.cells) == ("categorical", cells)


def test_only_whole_thousands_are_grouped():
    cells = ["1'234'567.5", "12\N{NARROW NO-BREAK SPACE}345", "-$ 5", "$-5", "7 €"]
    assert read(cells).cells.tolist() == [1234567.5, 12345, -5, -5, 7]
    for cell in ("5'11", "3 4 5", "1234 567", "5'", "5%3"):
        with pytest.raises(LspiError, match="not a finite number"):
            read([*cells, cell])


def test_once_missing_is_said_no_other_word_is_missing():
    np.testing.assert_array_equal(read(["1", "2", "unknown"], missing=("unknown",)).cells, [1, 2, NAN])
    for word in ("NA", "nan"):
        with pytest.raises(LspiError, match=word):
            read(["1", "2", word], missing=())


@pytest.mark.parametrize("cells", [[True, False, None], ["TRUE", "false", ""], ["Yes", "no", "N/A"]])
def test_booleans(cells):
    column = read(cells)
    assert column.kind == "boolean"
    np.testing.assert_array_equal(column.cells, [1, 0, NAN])


def test_the_manifest_settles_dates_and_spellings():
    keys = 'dates = { day = "%d/%m/%y" }\nexact_categories = true'
    day, grade = graph_of(keys, day=["04/03/24"] * 2, grade=["a", "A"]).nodes["item"].columns
    assert (day.cells.tolist(), grade.cells) == ([MARCH_4] * 2, ["a", "A"])
    with pytest.raises(LspiError, match=r"column 'day'.*format under dates"):
        graph_of('dates = { day = "%Q" }', day=["04/03/24"])


def test_every_kind_is_described_named_and_stored():
    graph = graph_of(
        'text = ["note"]',
        size=[1.5, None, 3],
        day=["2024-03-04", "2024-03-25 10:30", ""],
        new=[True, False, True],
        place=[[1, 4], None, [3, 2]],
        city=["Rome", "Oslo", "Rome"],
        tags=[["C++", "C#"], [], ["C#"]],
        note=["a b", "b", ""],
    )
    assert graph.describe().splitlines()[2:9] == [
        "    column size: numeric, 1 missing, 1.5 to 3",
        "    column day: time, 1 missing, 2024-03-04 to 2024-03-25T10:30:00",
        "    column new: boolean, 0 missing, 2 true, 1 false",
        "    column place: vector, 1 missing, 2 numbers a row, 1 to 4",
        "    column city: categorical, 0 missing, 2 distinct, commonest 'Rome' (2), 'Oslo' (1)",
        "    column tags: tags, 1 missing, 2 distinct, such as 'C#', 'C++'",
        "    column note: text, 1 missing, 2 words, commonest 'b', 'a'",
    ]
    nodes = graph.nodes["item"]
    features = pd.DataFrame(dense(nodes.features), columns=nodes.feature_names())
    assert features[["day", "place[1]", "city=Oslo", "tags=C#"]].T.to_numpy().tolist() == [
        [-1, 1, 0],
        [1, 0, -1],
        [0, 1, 0],
        [1, 0, 1],
    ]
    with built(graph, metapaths=["ISI"]) as artifact:
        assert artifact.graph.describe() == graph.describe()
        stored = artifact.graph.nodes["item"]
    np.testing.assert_array_equal(dense(stored.features_under(nodes.encoding)), features)


def test_a_wide_table_is_described_briefly():
    lines = graph_of(**{f"n{n}": [1, 2] for n in range(100)}, city=["a", "b"]).describe().splitlines()
    assert lines[21].startswith("    column city") and lines[22] == "    and 81 more columns: 81 numeric"


def test_words_are_whole_and_in_one_form():
    cells = ["किताब", "कातिब", "Résumé", unicodedata.normalize("NFD", "résumé"), "论文"]
    (rule,), features = fit_encoding([Column("x", "text", cells)])
    assert rule.vocabulary == ("résumé", "कातिब", "किताब", "文", "论")
    assert (dense(features)[:4].argmax(axis=1) == [2, 1, 0, 0]).all()


def test_a_rule_of_version_1_cuts_words_and_scales_as_it_did():
    words = Rule("x", "text", vocabulary=("re", "résumé"), weights=(1.0, 1.0))
    assert dense(encode([Column("x", "text", [unicodedata.normalize("NFD", "résumé")])], (words,))).tolist() == [[1, 0]]
    assert encode([Column("x", "numeric", np.array([2.0**30]))], (Rule("x", "numeric", scale=2.0),)) == 2**29
    assert not encode([Column("x", "categorical", ["paris"])], (Rule("x", "categorical", vocabulary=("Paris",)),)).nnz


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize(
    ("first", "later", "expected"),
    [
        (["1", "2", "3"], ["3.0", "1.0", "", "4.0"], [[0, 0, 1], [1, 0, 0], [0, 0, 0], [0, 0, 0]]),
        (["1.0", "2.50"], [2.5, 1], [[0, 1], [1, 0]]),
        (["007", "12"], [7], [[1, 0]]),
        (["Oslo", "Paris"], ["PARIS"], [[0, 1]]),
        (["No", "Yes", "maybe"], ["Yes", "No"], [[0, 1, 0], [1, 0, 0]]),
        (["Oslo", "Paris"], ["", ""], [[0, 0], [0, 0]]),
        (["Oslo", "Paris"], [None], [[0, 0]]),
    ],
)
def test_later_rows_get_the_same_categories(first, later, expected, recorded):
    encoding, _ = fit_encoding([read(first, "categorical")])
    column = read(later, earlier=encoding if recorded else ())
    assert dense(encode([column], encoding)).tolist() == expected


@pytest.mark.parametrize("first", [[[1, 2], [3, 4]], [["a"], ["b"]], ["2024-03-04", "2024-03-25"], [True, False]])
@pytest.mark.parametrize("later", [[""], [None], [NAN]])
def test_a_column_of_any_kind_may_be_empty_later(first, later):
    encoding, features = fit_encoding([read(first)])
    for column in (read(later), read(later, earlier=encoding)):
        assert dense(encode([column], encoding)).tolist() == [[0] * features.shape[1]]


def test_the_recorded_kind_leaves_nothing_to_guess():
    days, _ = fit_encoding([read(["25/03/2024"])])
    assert read(["04/03/2024"], earlier=days).cells.tolist() == [MARCH_4]
    cities, _ = fit_encoding([read(["Oslo"])])
    assert read([f"city {n}" for n in range(100)], earlier=cities).kind == "categorical"
    numbers, _ = fit_encoding([read([1, 2])])
    with pytest.raises(LspiError, match=r"'unknown'.*read the column as numeric"):
        read(["unknown"], earlier=numbers)


def test_an_artifact_matches_a_graph_whose_columns_were_guessed_otherwise():
    with built(graph_of('categorical = ["code"]', code=[1, 2], city=["a", "b"]), metapaths=["ISI"]) as artifact:
        graph, _ = artifact.match(graph_of(code=[2.0], city=[None]))
    assert dense(graph.nodes["item"].features).tolist() == [[0, 1, 0, 0]]
    assert [column.cells for column in graph.nodes["item"].columns] == [["2"], [""]]


@pytest.mark.parametrize("route", ["like", "extend"])
def test_new_rows_are_read_as_the_artifact_records(route):
    keys = 'categorical = ["code"]'
    first = graph_of(keys, code=[1, 2], city=["a", "b"], day=["25/03/2024", "04/03/2024"], place=[[1], [3]])
    lspi_prep.build(first, "first.h5", metapaths=["ISI"])
    graph_of(keys, code=["2.0"], city=["A"], day=["2024-03-04"], place=[[3]])
    pd.read_parquet("items.parquet").assign(id=9, city=None, day="04/03/2024").to_parquet("items.parquet")
    nodes = lspi_prep.load_graph("graph.toml", **{route: "first.h5"}).nodes["item"]
    assert dense(nodes.features_under(first.nodes["item"].encoding))[-1].tolist() == [0, 1, 0, 0, -1, 1]
