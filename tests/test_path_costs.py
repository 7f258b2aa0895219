"""Path choice weighs what a path costs."""

import json

import numpy as np
import pytest
from support import built, g0, run

import lspi_prep
from lspi_prep.paths import effort
from lspi_prep.paths.effort import Efforts
from lspi_prep.paths.syntax import parse_metapath

PAP, PSP, PAPAP = "paper-author-paper", "paper-subject-paper", "paper-author-paper-author-paper"


def library(papers, features=True):
    """Three authors a paper, mostly of its class, and one of three giant subjects, which says less."""
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 3, papers)

    def mostly(classes, share):
        return np.where(rng.random(len(classes)) < share, classes, rng.integers(0, 3, len(classes)))

    authors = 3 * rng.integers(0, papers // 6, 3 * papers) + mostly(labels.repeat(3), 0.95)
    edges = {
        ("paper", "by", "author"): (np.arange(papers).repeat(3), authors),
        ("paper", "on", "subject"): (np.arange(papers), mostly(labels, 0.6)),
    }
    values = rng.normal(size=(papers, 4)) if features else None
    return lspi_prep.from_arrays(edges, target="paper", features={"paper": values}, labels=labels)


def cost(graph, name):
    return Efforts(graph).of(parse_metapath(graph, name))


def test_the_cost_of_a_tiny_path():
    # Both hops have 4 edges, which the 3 rows share. There are 8 walks, and 9 pairs of papers.
    degrees, first_hop, kept, last_hop = 8 + 2 * 3 * 4 / 512, 3 * 4 / 16, 20 * 8, (3 * 4 + 9) / 16
    assert cost(g0(), "PAP") == pytest.approx(degrees + first_hop + kept + last_hop)


def test_costs_grow_as_the_work_does():
    small, large = library(3000), library(30_000)
    assert cost(large, PAP) / cost(small, PAP) == pytest.approx(10, rel=0.1)
    assert cost(large, PSP) / cost(small, PSP) > 50
    assert cost(library(30_000, features=False), PSP) < cost(large, PSP) / 4  # ties end the search of a giant group


def test_a_costly_path_is_only_summarised_unless_it_is_named(monkeypatch):
    graph = library(3000)
    assert {PAP, PSP, PAPAP} <= set(lspi_prep.choose_metapaths(graph))
    monkeypatch.setattr(effort, "LEAST_BUDGET", 0)
    monkeypatch.setattr(effort, "BUDGET_PER_NODE", 1.1 * max(cost(graph, PSP), cost(graph, PAPAP)) / 3000)
    with built(graph) as artifact:
        assert [name for name, path in artifact.paths.items() if path.path.is_closed] == [PAP]
        assert PSP in artifact.summary_paths
    reasons = {candidate.path.name: candidate.reason for candidate in lspi_prep.find_metapaths(graph)}
    assert "too long to select" in reasons[PSP] and "too long to select" in reasons[PAPAP]
    with built(graph, metapaths=[PSP]) as artifact:
        assert list(artifact.paths) == [PSP]


def test_a_link_network_keeps_its_cheapest_path(monkeypatch):
    monkeypatch.setattr(effort, "LEAST_BUDGET", 0)
    monkeypatch.setattr(effort, "BUDGET_PER_NODE", 1)
    assert lspi_prep.choose_metapaths(lspi_prep.hold_out(library(3000), "by")) == [PAP]


def test_paths_shows_the_cost():
    rows = json.loads(run("prep", "paths", "--dataset", "demo", "--format", "json").stdout)
    assert {row["name"]: row["cost"] for row in rows}[PSP] == round(cost(lspi_prep.load_dataset("demo"), PSP))
    assert "Cost" in run("prep", "paths", "--dataset", "demo").stdout.splitlines()[0]
