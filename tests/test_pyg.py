"""From and to PyTorch Geometric, and the transform."""

import numpy as np
import pytest
import torch
from support import G0_EDGES, WRITES, built, dense

import lspi_prep
from lspi_prep import LspiError

pytest.importorskip("torch_geometric")

from torch_geometric.data import Data, HeteroData
from torch_geometric.nn import GCNConv, HANConv, SAGEConv, to_hetero
from torch_geometric.transforms import AddMetaPaths

from lspi_prep.pyg import neighbors, sparse_paths, weights

pytestmark = pytest.mark.pyg

G0 = [[1, 0], [1, 1], [0, 1]]


def hetero_g0():
    data = HeteroData()
    data["paper"].x, data["paper"].y = torch.tensor(G0).float(), torch.tensor([0, -1, 1])
    data["paper"].train_mask = torch.tensor([True, True, False])
    data["author"].num_nodes = 2
    data[WRITES].edge_index = torch.tensor(G0_EDGES)
    data["author", "writes", "paper"].edge_index = torch.tensor(G0_EDGES[::-1])
    data["paper", "cites", "paper"].edge_index = torch.tensor([[0, 1], [2, 2]])
    return data


def test_from_pyg():
    graph = lspi_prep.from_pyg(hetero_g0())
    assert [r.name for r in graph.relations] == ["by", "cites"] and dense(graph.relation("by").matrix).tolist() == G0
    assert [part.tolist() for part in graph.labels.split] == [[0], [], [2]]


@pytest.mark.parametrize("drop", [False, True])
def test_the_transform_equals_addmetapaths_when_nothing_is_cut(drop):
    cites = ("paper", "cites", "paper")
    paths = [
        [("paper", "author"), ("author", "paper")],
        [cites, ("paper", "author")],
        [cites, WRITES, ("author", "paper")],
    ]
    data = hetero_g0()
    ours, theirs = (kind(paths, drop_orig_edge_types=drop)(data) for kind in (lspi_prep.AddTopMetaPaths, AddMetaPaths))
    assert ours.edge_types == theirs.edge_types and list(ours.metapath_dict) == list(theirs.metapath_dict)
    for key in ours.edge_types:
        assert sorted(ours[key].edge_index.T.tolist()) == sorted(theirs[key].edge_index.T.tolist())
    assert len(data.edge_types) == 3


def test_the_transform_keeps_each_receivers_best():
    data = lspi_prep.AddTopMetaPaths([[("paper", "author"), ("author", "paper")]], weighted=True, top_t=2)(hetero_g0())
    kept = data["paper", "metapath_0", "paper"]
    assert kept.edge_index.tolist() == [[0, 1, 1, 0, 2, 1], [0, 0, 1, 1, 2, 2]]
    assert kept.edge_weight.tolist() == [1, 1, 2, 1, 1, 1]
    assert kept.edge_score.tolist() == pytest.approx([1 / 2, 8**-0.5, 1 / 2, 32**-0.5, 1 / 2, 8**-0.5])


def test_pygs_hanconv_learns_from_the_pruned_graph(demo):
    torch.manual_seed(0)
    data = lspi_prep.to_pyg(demo, top=10)
    assert data.validate() and torch.bincount(data["PSP"].edge_index[1]).tolist() == [10] * 1200
    papers, conv, head = data["paper"], HANConv(300, 16, data.metadata()), torch.nn.Linear(16, 3)
    optimizer = torch.optim.Adam([*conv.parameters(), *head.parameters()], 0.02)
    for _ in range(30):
        optimizer.zero_grad()
        logits = head(conv(data.x_dict, data.edge_index_dict)["paper"])
        torch.nn.functional.cross_entropy(logits[papers.train_mask], papers.y[papers.train_mask]).backward()
        optimizer.step()
    assert (logits.argmax(1) == papers.y)[papers.test_mask].float().mean() > 0.7


CITES, WROTE = ("paper", "cites", "paper"), ("author", "writes", "paper")


def random_data(seed, weighted):
    """Signed features, and distinct edges."""
    torch.manual_seed(seed)
    data = HeteroData()
    data["paper"].x, data["author"].num_nodes = torch.randn(12, 3), 7
    data[WRITES].edge_index = (
        torch.stack([torch.randint(12, (25,)), torch.randint(7, (25,))]).unique(dim=1).contiguous()
    )
    data[WROTE].edge_index = data[WRITES].edge_index.flip(0)
    data[CITES].edge_index = torch.randint(12, (2, 20)).unique(dim=1).contiguous()
    if weighted:
        data[WRITES].edge_weight = data[WROTE].edge_weight = torch.rand(data[WRITES].num_edges) + 0.1
    return data


def weights_of(store):
    return dict(zip(map(tuple, store.edge_index.T.tolist()), store.edge_weight.tolist(), strict=True))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("block_entries", "walks_per_entry"), [(5, 0), (1000, 0), (1000, 1000)])
@pytest.mark.parametrize("path", [[WRITES, WROTE], [CITES, WRITES], [WRITES, WROTE] * 2, [CITES, CITES, WRITES, WROTE]])
def test_weights_are_those_of_addmetapaths(path, weighted, block_entries, walks_per_entry, monkeypatch):
    monkeypatch.setattr(sparse_paths, "WALKS_PER_ENTRY", walks_per_entry)
    monkeypatch.setattr(weights, "BLOCK_ENTRIES", block_entries)
    data = random_data(0, weighted)
    theirs = weights_of(AddMetaPaths([path], weighted=True)(data)["metapath_0"])
    assert weights_of(lspi_prep.AddTopMetaPaths([path], weighted=True)(data)["metapath_0"]) == pytest.approx(theirs)
    cut = lspi_prep.AddTopMetaPaths([path], False, False, False, 2, True)(data)["metapath_0"]
    assert torch.bincount(cut.edge_index[1]).max() == 2
    assert weights_of(cut) == pytest.approx({pair: theirs[pair] for pair in weights_of(cut)})


@pytest.mark.parametrize(("walks_per_entry", "few_nodes"), [(0, 0), (1000, 0), (1000, 1)])
@pytest.mark.parametrize("top_t", [1, 3, 8, 100])
@pytest.mark.parametrize("path", [[CITES], [WRITES, WROTE], [CITES, WRITES], [CITES, CITES, WRITES, WROTE]])
def test_the_same_edges_are_kept_without_weights(path, top_t, walks_per_entry, few_nodes, monkeypatch):
    monkeypatch.setattr(neighbors, "_FEW_NODES", few_nodes)
    monkeypatch.setattr(sparse_paths, "WALKS_PER_ENTRY", walks_per_entry)
    for seed in range(3):
        data = random_data(seed, weighted=False)
        plain, scored = (
            lspi_prep.AddTopMetaPaths([path], weighted=weighted, top_t=top_t)(data)["metapath_0"].edge_index
            for weighted in (False, True)
        )
        assert plain.is_contiguous() and torch.equal(plain[1], scored[1])
        assert sorted(plain.T.tolist()) == sorted(scored.T.tolist())


@pytest.mark.parametrize("weighted", [False, True])
def test_a_path_without_walks_adds_no_edges(weighted):
    added = lspi_prep.AddTopMetaPaths([[CITES, CITES]], weighted=weighted)(hetero_g0())["metapath_0"]
    assert added.edge_index.shape == (2, 0)


@pytest.mark.parametrize("few_nodes", [0, 1])
def test_features_that_decide_a_ranking_must_be_finite(few_nodes, monkeypatch):
    monkeypatch.setattr(neighbors, "_FEW_NODES", few_nodes)
    data = hetero_g0()
    data["paper"].x[2, 0] = torch.nan
    with pytest.raises(LspiError, match="paper"):
        lspi_prep.AddTopMetaPaths([[WRITES, WROTE]], top_t=2)(data)


def test_a_repeated_edge_is_another_walk():
    data = hetero_g0()
    data[WRITES].edge_index = torch.tensor([[0, 0], [0, 0]])
    added = lspi_prep.AddTopMetaPaths([[WRITES, WROTE]], weighted=True)(data)["metapath_0"]
    assert weights_of(added) == {(0, 0): 2, (0, 1): 2}


def test_a_link_tasks_edges_go_to_pyg_and_back(demo):
    artifact = built(lspi_prep.load_graph(demo, predict="written_by"), metapaths=["PAP", "APA"])
    graph, again = artifact.graph, lspi_prep.from_pyg(lspi_prep.to_pyg(artifact))
    assert (again.relation("written_by").matrix != graph.relation("written_by").matrix).nnz == 0
    assert np.array_equal(again.links.val, graph.links.val) and np.array_equal(again.links.test, graph.links.test)


def test_the_datas_weights_count_only_if_weighted():
    transform = lspi_prep.AddTopMetaPaths([[WRITES, WROTE]], top_t=2)
    plain, weighted = (transform(random_data(1, weighted))["metapath_0"] for weighted in (False, True))
    assert torch.equal(plain.edge_index, weighted.edge_index) and "edge_weight" not in weighted
    with pytest.raises(LspiError, match="fifth argument"):
        lspi_prep.AddTopMetaPaths([], False, False, False, True)


def test_gcnconv_takes_the_exported_weights_of_signed_features():
    data = random_data(2, weighted=True)
    artifact = built(lspi_prep.from_pyg(data, "paper"), metapaths=["PAP", "paper-[~cites]-paper"])
    exported = lspi_prep.to_pyg(artifact)
    theirs = AddMetaPaths([[WRITES, WROTE]], weighted=True)(data)["metapath_0"]
    assert weights_of(exported["PAP"]) == pytest.approx(weights_of(theirs)) and exported["PAP"].edge_score.min() < 0
    assert weights_of(exported["paper_rev_cites_paper"]) == dict.fromkeys(
        map(tuple, data[CITES].edge_index.T.tolist()), 1
    )
    assert GCNConv(3, 2)(exported["paper"].x, exported["PAP"].edge_index, exported["PAP"].edge_weight).isfinite().all()


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.head = SAGEConv(2, 4), torch.nn.Linear(4, 3)

    def forward(self, x, edge_index):
        return self.head(self.conv(x, edge_index))


@pytest.mark.parametrize(("node_type", "renamed"), [("paper", "paper"), ("a.b", "a_b"), ("items", "items_2")])
def test_to_hetero_takes_the_names(node_type, renamed):
    edges = {(node_type, name, node_type): ([0, 1], [2, 2]) for name in ("cites", "rev cites")}
    graph = lspi_prep.from_arrays(edges, target=node_type, features={node_type: G0})
    paths = [f"{node_type}-[{name}]-{node_type}" for name in ("~cites", "rev cites")]
    data = lspi_prep.to_pyg(built(graph, metapaths=paths))
    assert list(data.path_names.values()) == paths and list(data.path_names) == data.edge_types
    assert to_hetero(Network(), data.metadata())(data.x_dict, data.edge_index_dict)[renamed].shape == (3, 3)


def test_from_pyg_reads_ids_and_indices():
    data = hetero_g0()
    papers = data["paper"]
    del papers.train_mask
    papers.node_id, papers.y, papers.y_index = torch.tensor([70, 80, 90]), torch.tensor([1, 0]), torch.tensor([2, 1])
    papers.train_idx, papers.valid_idx = torch.tensor([2]), torch.tensor([1])
    graph = lspi_prep.from_pyg(data)
    assert graph.nodes["paper"].node_ids() == ["70", "80", "90"] and graph.labels.values.tolist() == [-1, 0, 1]
    assert [part.tolist() for part in graph.labels.split] == [[2], [1], []]


def test_from_pyg_reads_a_plain_data():
    data = Data(torch.tensor(G0).float(), torch.tensor([[0, 1], [2, 2]]), y=torch.tensor([0, 1, 1]))
    data.edge_weight, data.train_mask = torch.tensor([2.0, 3.0]), torch.tensor([[True], [True], [False]])
    graph = lspi_prep.from_pyg(data)
    assert dense(graph.relation("to").matrix)[:, 2].tolist() == [2, 3, 0] and graph.labels.split.train.tolist() == [
        0,
        1,
    ]
    data.edge_type = torch.tensor([0, 1])
    with pytest.raises(LspiError, match="to_heterogeneous"):
        lspi_prep.from_pyg(data)
    with pytest.raises(LspiError, match="not a list"):
        lspi_prep.from_pyg([data])


def test_from_pyg_reads_held_out_links_without_their_negatives():
    data = hetero_g0()
    data[WRITES].test_edge_label_index, data[WRITES].test_edge_label = (
        torch.tensor([[0, 2], [1, 0]]),
        torch.tensor([0, 1]),
    )
    np.testing.assert_array_equal(lspi_prep.from_pyg(data).links.test, [[2], [0]])


@pytest.mark.parametrize(
    ("holder", "name", "value", "message"),
    [
        (WRITES, "edge_label_index", [[0], [0]], "has edge_label_index.*test_edge_label_index"),
        (WRITES, "train_mask", [True] * 4, "has train_mask"),
        ("paper", "train_mask", [[True, False]] * 3, r"2 columns.*train_mask\[:, 0\]"),
        ("paper", "train_idx", [2], "train_mask and train_idx of 'paper' name different nodes"),
        ("paper", "y_index", [0, 0, 1], "a different node"),
        ("paper", "node_id", [4, 4, 5], "Repeated: '4'"),
    ],
)
def test_from_pyg_refuses_what_is_ambiguous(holder, name, value, message):
    data = hetero_g0()
    data[holder][name] = torch.tensor(value)
    with pytest.raises(LspiError, match=message):
        lspi_prep.from_pyg(data)
