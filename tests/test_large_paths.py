"""Which paths are large, where the settings name them or take them from an earlier artifact."""

from dataclasses import replace
from math import inf

import pytest

import lspi_prep


def large(graph, settings=None, **changes):
    return [path.name for path in lspi_prep.build(graph, "new.h5", settings, **changes) if path.large]


def test_matched_large_paths_hold_until_their_rule_changes():
    demo = lspi_prep.load_dataset("demo")
    lspi_prep.build(demo, "old.h5", metapaths=["PAP", "PSP"], large="PAP", top_t=3)
    with lspi_prep.open_artifact("old.h5") as artifact:
        graph, settings = artifact.match(demo)
    assert large(graph, settings) == ["PAP"]
    assert large(graph, settings, top_t=2) == large(graph, replace(settings, top_t=2)) == ["PAP"]
    assert large(graph, settings, tau=inf) == large(graph, replace(settings, tau=inf)) == []
    assert large(graph, settings, metapaths=["PSP"], tau=0) == ["PSP"]
    assert large(graph, settings, tau=inf, large=["PSP"]) == large(graph, replace(settings, large="PSP")) == ["PSP"]


def test_large_takes_whole_names_and_refuses_others():
    graph = lspi_prep.load_dataset("demo")
    assert large(graph, metapaths=["PAP", "PAPAP"], large="PAPAP") == ["PAPAP"]
    with pytest.raises(lspi_prep.LspiError, match=r"large meta-path 'PAPPA'.*PAPAP"):
        large(graph, metapaths=["PAP", "PAPAP"], large=["PAPPA"])
