"""Writing meta-paths, telling large from small, and finding paths."""

import json
from dataclasses import replace

import numpy as np
import pytest
from support import ABOUT, G0_EDGES, WRITES, g0, one_subject, run

import lspi_prep
from lspi_prep import LspiError
from lspi_prep.paths.syntax import Step, parse_metapath, spell

PAIR = ([0, 1], [1, 0])
SHOP = lspi_prep.from_arrays(
    {
        ("user", "buys", "item"): PAIR,
        ("user", "looks-at", "item"): PAIR,
        ("user", "follows", "user"): ([0], [1]),
        ("in-tray", "holds", "item"): PAIR,
    },
    target="user",
)


@pytest.mark.parametrize(
    "text", ["PAP", "pap", "P-A-P", "paper-author-paper", "paper-[by]-author-[~by]-paper", "0-1-0"]
)
def test_spellings_of_one_path(text):
    path = parse_metapath(g0(), text)
    assert (path.name, path.steps) == (text, (Step(*WRITES), Step("author", "by", "paper", True)))


@pytest.mark.parametrize(
    "text", ["user-[looks-at]-item-[~buys]-user", "user-[~follows]-user", "user-user", "item-in-tray-item"]
)
def test_a_path_is_spelled_as_it_is_read(text):
    assert spell(SHOP, parse_metapath(SHOP, text).steps) == text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user-item-user", r"ambiguous. Write user-\[buys\]-item or user-\[looks-at\]-item"),
        ("UIU", "could be item or in-tray"),
        (
            "user-in-tray-user",
            r"no relation fits the step user-in-tray. The relations are: user-\[buys\]-item",
        ),
        ("user-[sells]-item-[buys]-user", r"the step user-\[sells\]-item"),
        ("usr-user", "Did you mean 'user'"),
        ("user", "at least one step"),
        ("", "at least one step"),
        ("U" * 10**6, "above the limit of 16"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_paths(text, message):
    with pytest.raises(LspiError, match=message):
        parse_metapath(SHOP, text)


def test_an_empty_path_is_named():
    graph = lspi_prep.from_arrays({WRITES: G0_EDGES, ABOUT: ([], [])}, target="paper")
    with pytest.raises(LspiError, match="'PSP' has no neighbours"):
        lspi_prep.measure(graph, metapaths=["PAP", "PSP"])


@pytest.mark.parametrize(
    ("tau", "large"),
    [(0, [True, True]), (200 / 7, [False, True]), (29, [False, False]), (np.inf, [False, False])],
)
def test_the_split_by_tau(tau, large):
    paths = lspi_prep.measure(g0(), metapaths=["PAP", "PAPAP"], tau=tau)
    assert [path.relative_difference for path in paths] == [0, 200 / 7]
    assert [path.large for path in paths] == large


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"metapath": "PAP"}, "Unknown setting 'metapath'. Did you mean 'metapaths'"),
        ({"tau": "high"}, "tau cannot be 'high'"),
        ({"metapaths": [1]}, "metapaths cannot be"),
        ({"top_t": 2.5}, "whole number"),
    ],
)
def test_a_wrong_setting_is_named(changes, message):
    with pytest.raises(LspiError, match=message):
        lspi_prep.measure(g0(), **changes)


def test_settings_take_numpy_values_and_any_collection_of_names():
    settings = lspi_prep.BuildSettings(np.array(["PAP"]), np.float64(5), np.int64(3), large={"PAP": 1}.keys())
    assert settings == lspi_prep.BuildSettings("PAP", 5.0, 3, large="PAP")


def test_each_node_type_has_its_own_smallest_path():
    assert [path.relative_difference for path in lspi_prep.measure(g0(), metapaths=["PAP", "APA"])] == [0, 0]


def test_without_tau_a_high_mean_degree_makes_a_path_large():
    def large(papers, **settings):
        return lspi_prep.measure(one_subject(papers), metapaths=["PSP"], **settings)[0].large

    assert (large(100), large(101), large(101, tau=100), large(11, top_t=10)) == (False, True, False, True)


def test_equal_degrees_are_not_identical_neighbourhoods():
    relations = {WRITES: ([0, 1, 2, 3], [0, 0, 1, 1]), ABOUT: ([0, 1, 2, 3], [0, 1, 0, 1])}
    paths = lspi_prep.measure(lspi_prep.from_arrays(relations, target="paper"), metapaths=["PAP", "PSP", "PAPAP"])
    assert [path.same_as for path in paths] == [None, None, "PAP"]


def test_paths_tells_signal_from_noise_and_marks_repeats():
    found = {
        row["name"]: row for row in json.loads(run("prep", "paths", "--dataset", "demo", "--format", "json").stdout)
    }
    authors, subjects = found["paper-author-paper"], found["paper-subject-paper"]
    assert authors["chosen"] and authors["agreement"] > 0.6 and authors["degree_sum"] == 15_412
    assert not subjects["chosen"] and subjects["agreement"] == pytest.approx(1 / 3, abs=0.03)
    assert found["paper-subject-paper-subject-paper"]["redundant_with"] == "paper-subject-paper"
    said = run("prep", "build", "--dataset", "demo", "--auto-paths", "--verbose").stderr
    assert all((f"Chose {name}:" in said) == row["chosen"] for name, row in found.items())


def test_agreement_by_hand():
    graph = g0(labels=[0, 0, 1], train=[0, 1, 2], val=None, test=[])
    graph = replace(graph, task=replace(graph.labels, split=graph.labels.split._replace(train=np.arange(3), val=[])))
    found = lspi_prep.find_metapaths(graph, 2)[0]
    assert found.agreement == pytest.approx((1 + 1 / 2 + 0) / 3)
    assert found.chance == pytest.approx((1 / 2 + 1 / 2 + 0) / 3)


def test_only_training_labels_are_judged():
    graph = lspi_prep.load_dataset("demo")
    values = np.zeros_like(graph.labels.values)
    values[graph.labels.split.train] = graph.labels.values[graph.labels.split.train]
    changed = replace(graph, task=replace(graph.labels, values=values))
    assert [c.summary() for c in lspi_prep.find_metapaths(graph)] == [
        c.summary() for c in lspi_prep.find_metapaths(changed)
    ]


def test_a_rich_schema_stays_bounded():
    rng = np.random.default_rng(0)
    relations = {("a", f"r{number}", "a"): tuple(rng.integers(30, size=(2, 40))) for number in range(12)}
    graph = lspi_prep.from_arrays(relations, target="a", labels=rng.integers(2, size=30))
    assert 64 <= len(lspi_prep.find_metapaths(graph, 16)) <= 64 + 128
    assert len(lspi_prep.resolve_settings(graph).summary_paths) == 24 + 4
    assert len(lspi_prep.choose_metapaths(graph)) == 8
