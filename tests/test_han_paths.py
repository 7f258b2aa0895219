"""`HAN` with paths written as OpenHGNN writes them."""

import pytest
import torch
from support import G0_EDGES, WRITES, built

import lspi_prep
from lspi_model import HAN
from lspi_prep import LspiError

CITES = ("paper", "cites", "paper")


@pytest.fixture
def artifact():
    graph = lspi_prep.from_arrays({WRITES: G0_EDGES, CITES: ([0, 1], [2, 2])}, target="paper")
    return built(graph, metapaths=["PAP", "paper-[cites]-paper", "paper-[~cites]-paper"])


def logits(paths, graph):
    torch.manual_seed(0)
    return HAN({"paper": paths}, 3, 4, 2, [2], 0.0)(graph, {"paper": torch.eye(3)})["paper"]


@pytest.mark.parametrize(
    ("edge_types", "name"),
    [
        ([WRITES, ("author", "writes", "paper")], "PAP"),
        (["by", "by"], "PAP"),
        ([CITES], "paper-[~cites]-paper"),  # A message along `cites` reaches the cited paper.
        (["~cites"], "paper-[cites]-paper"),
    ],
)
def test_the_edge_types_choose_the_path_whatever_its_name(artifact, edge_types, name):
    for key in ("mine", "PAP"):
        assert torch.equal(logits({key: edge_types}, artifact), logits([name], artifact))


@pytest.mark.parametrize("edge_types", [[CITES, CITES], ["reviewed_by", "reviews"], ["by", "cites"], "by"])
def test_edge_types_that_the_artifact_lacks_are_refused(artifact, edge_types):
    with pytest.raises(LspiError, match=r"has no meta-path of 'paper' along 'PAP'.*PAP is"):
        logits({"PAP": edge_types}, artifact)


def test_lists_without_names_are_refused():
    with pytest.raises(LspiError, match="a dict from a name"):
        HAN({"paper": [[CITES]]}, 3, 4, 2, [2], 0.0)
