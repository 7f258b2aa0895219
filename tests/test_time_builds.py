"""What a build and a run choose and say on graphs with times."""

import json
import logging
from pathlib import Path

import numpy as np
import pytest
from dated_shop import graph_of, shop
from support import built, run

import lspi_model
import lspi_prep
from lspi_prep.kernels import timelines
from lspi_prep.paths.summary_choice import judge_summary_paths

CITES, BY = ("paper", "cites", "paper"), ("paper", "by", "author")
PAPERS = np.arange(60)
YEARS = 2000 + PAPERS // 6
AUTHORS = (PAPERS, PAPERS % 7)


def papers(edges, **more):
    """Sixty papers, six in each year from 2000 to 2009."""
    return lspi_prep.from_arrays(edges, target="paper", times={"paper": YEARS}, labels=PAPERS % 2, **more)


@pytest.mark.parametrize(("gap", "chosen"), [(6, False), (5, True)])
def test_later_citations_are_summarised_only_if_some_are_of_the_same_year(gap, chosen):
    graph = papers({CITES: (PAPERS[gap:], PAPERS[:-gap])})
    judged = {candidate.path.name: candidate for candidate in judge_summary_paths(graph)}
    assert judged["paper-paper"].chosen
    assert judged["paper-[~cites]-paper"].chosen == chosen
    assert ("all come after" in judged["paper-[~cites]-paper"].reason) != chosen


def test_a_graph_whose_edges_all_come_too_late_is_refused():
    graph = papers({BY: AUTHORS}, edge_times={BY: YEARS + 1})
    with pytest.raises(lspi_prep.LspiError, match="edges that exist by its own time"):
        lspi_prep.build(graph, "late.h5")


def test_a_relation_that_starts_after_training_is_named(caplog):
    graph = papers({BY: AUTHORS, CITES: (PAPERS[54:], PAPERS[:6])})
    with caplog.at_level(logging.WARNING):
        lspi_prep.build(graph, "late.h5")
    (warning,) = [message for message in caplog.messages if "is not used" in message]
    assert "cites" in warning and "latest training paper, of 2005" in warning


def test_a_run_prints_and_saves_the_periods():
    lspi_prep.build(papers({BY: AUTHORS}), "papers.h5")
    said = run("train", "papers.h5", "--out", "run", "--epochs", 2).stdout
    assert "periods  training 2000 to 2005; validation 2006 to 2007; test 2008 to 2009" in said
    assert json.loads(Path("run/metrics.json").read_text())["periods"] == {
        "training": {"first": "2000", "last": "2005"},
        "validation": {"first": "2006", "last": "2007"},
        "test": {"first": "2008", "last": "2009"},
    }


def test_han_says_how_to_get_a_path_where_only_summaries_were_chosen():
    lspi_prep.build(papers({BY: AUTHORS}), "papers.h5")
    with pytest.raises(lspi_prep.LspiError, match="--metapath"):
        lspi_model.train("papers.h5", model="han")


def test_each_timeline_kernel_has_one_signature():
    lspi_prep.build(graph_of(shop(0)), "shop.h5")
    with lspi_prep.open_artifact("shop.h5") as artifact:
        lspi_prep.build(artifact.graph, "again.h5")
    lspi_prep.build(graph_of(shop(1), dated_target=False), "undated.h5")
    twice, times = np.tile(AUTHORS, 2), np.tile(YEARS, 2).astype(np.float32)
    weights = np.arange(1, 121, dtype=np.float32)
    for array in (twice, times, weights):
        array.flags.writeable = False
    built(papers({BY: (*twice, weights)}, edge_times={BY: times}), "weighted.h5").close()
    built(papers({BY: (*twice, weights)}), "undated_edges.h5").close()
    for name in ("find_ranges", "advance", "total_blocks", "total_ranges", "mark_first_edges"):
        assert len(getattr(timelines, name).signatures) == 1, name
