"""The models' arithmetic, against literal values and dense implementations of the equations."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import DEVICES, built, g0
from torch.nn.functional import elu, leaky_relu

import lspi_prep
from lspi_model import HAN, LSPI, TrainSettings
from lspi_model.inputs.batches import all_nodes, embed, fix_attention
from lspi_model.inputs.views import Inputs
from lspi_model.inputs.weights import edge_weights
from lspi_model.models.gat import GraphAttention
from lspi_model.models.han import HANEncoder
from lspi_model.models.layers import SemanticAttention, dropout
from lspi_model.models.lspi import LSPIEncoder
from lspi_model.models.sparse import SparseMatrix


def random_paths(nodes, seed):
    rng = np.random.default_rng(seed)
    return {
        name: sp.csr_array(rng.random((nodes, nodes), np.float32) * (rng.random((nodes, nodes)) < 0.3)) for name in "ab"
    }


def randomized(module):
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    return module


def assert_same_with_gradients(ours, theirs, parameters):
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    probe = torch.randn_like(ours)
    gradients = (torch.autograd.grad((out * probe).sum(), parameters, materialize_grads=True) for out in (ours, theirs))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


def dense_semantic(attention, views):
    scores = torch.stack(
        [(torch.tanh(view @ attention.hidden + attention.bias) @ attention.query).mean() for view in views]
    )
    weights = (1 - attention.floor) * scores.softmax(0) + attention.floor / len(views)
    return sum(weight * view for weight, view in zip(weights, views, strict=True))


def dense_gat(gat, features, neighbors):
    heads = []
    for head, projected in enumerate((features @ gat.weight).chunk(len(gat.own), dim=1)):
        scores = leaky_relu((projected @ gat.own[head])[:, None] + projected @ gat.neighbor[head], 0.2)
        heads.append((scores.masked_fill(~neighbors, -1e9).softmax(1) * neighbors) @ projected)
    return torch.cat(heads, dim=1) + gat.bias


def test_a_node_gathers_from_its_own_row():
    mean = SparseMatrix(sp.csr_array([[0, 0.5, 0.5], [0, 1, 0], [0, 0, 1]]))
    assert (mean @ torch.tensor([[1.0], [10], [100]])).flatten().tolist() == [55, 10, 100]


def test_the_gradient_goes_through_the_transpose():
    vector = torch.ones(2, 1, requires_grad=True)
    (SparseMatrix(sp.csr_array([[1, 2], [0, 3]])) @ vector).sum().backward()
    assert vector.grad.flatten().tolist() == [1, 5]


def test_attention_is_a_mean_over_nodes(monkeypatch):
    attention = SemanticAttention(2, 2)
    monkeypatch.setattr(attention, "scores", lambda views: torch.tensor([[4.0, 0], [0, 2]]))
    fused = attention(torch.eye(2)[:, None, :].expand(2, 2, 2))
    torch.testing.assert_close(fused, torch.tensor([[0.731, 0.269]] * 2), atol=1e-3, rtol=0)


def test_dropout_keeps_the_mean():
    torch.manual_seed(0)
    values = dropout(torch.ones(1000, 203), 0.6, True)
    assert values.mean() == pytest.approx(1, abs=0.02) and (values == 0).float().mean() == pytest.approx(0.6, abs=0.01)


@pytest.mark.parametrize(
    ("weighting", "middle_row"),
    [
        ("transit", [1, 2**0.5, 1] / np.float64(2 + 2**0.5)),
        ("score", [1, 2, 1] / np.sqrt(6)),
        ("symmetric", [6**-0.5, 1 / 3, 6**-0.5]),
    ],
)
def test_edge_weights_add_no_second_self_loop(weighting, middle_row):
    with built(g0(), metapaths=["PAP"], tau=0) as artifact:
        weights = edge_weights(artifact, "PAP", 100, weighting)
    assert weights.nnz == 7
    np.testing.assert_allclose(weights.toarray()[1], middle_row, rtol=1e-6)


@pytest.mark.parametrize("device", DEVICES)
@given(
    seed=st.integers(0, 999),
    nodes=st.integers(1, 12),
    recipe=st.sampled_from(["default", "paper"]),
    sparse=st.booleans(),
)
def test_lspi_equals_the_dense_equations(device, seed, nodes, recipe, sparse):
    torch.manual_seed(seed)
    paths, features = random_paths(nodes, seed), torch.randn(nodes, 5)
    model = randomized(LSPIEncoder(list(paths), 5, TrainSettings.for_recipe(recipe, hidden=4))).to(device).eval()
    rows = np.arange(nodes)[seed % 2 * (nodes > 1) :]
    ours = model(model.prepare(Inputs(sp.csr_array(features.numpy()) if sparse else features.numpy(), paths), rows))
    dense = [torch.from_numpy(matrix.toarray())[rows].to(device) for matrix in paths.values()]
    if recipe == "paper":
        projected = torch.tanh(features.to(device) @ model.projections[0])
        views = [torch.tanh(a @ projected @ model.convolution + b) for a, b in zip(dense, model.bias, strict=True)]
    else:
        gathered = [*(a @ features.to(device) for a in dense), features[rows].to(device)]
        views = [elu(x @ w + b) for x, w, b in zip(gathered, model.projections, model.bias, strict=True)]
    assert_same_with_gradients(ours, dense_semantic(model.attentions[0], views), list(model.parameters()))


@pytest.mark.parametrize("device", DEVICES)
@given(
    seed=st.integers(0, 999),
    nodes=st.integers(1, 12),
    heads=st.lists(st.integers(1, 3), min_size=1, max_size=2),
    sparse=st.booleans(),
)
def test_han_equals_the_dense_equations(device, seed, nodes, heads, sparse):
    torch.manual_seed(seed)
    paths, features = random_paths(nodes, seed), torch.randn(nodes, 5, device=device, requires_grad=not sparse)
    model = randomized(HAN({"x": {"a": ["r", "s"], "b": ["t"]}, "y": ["b"]}, 5, 3, 2, heads, 0.0)).to(device)
    given_ = sp.csr_array(features.cpu().numpy()) if sparse else features
    logits = model(paths, {"x": given_, "y": given_})
    for node_type, encoder, head in zip("xy", model.encoders, model.heads, strict=True):
        hidden, masks = (
            features,
            [torch.from_numpy(paths[name].toarray() > 0).to(device) for name in encoder.view_names],
        )
        for layer, attention in zip(encoder.layers, encoder.attentions, strict=True):
            hidden = dense_semantic(
                attention, [elu(dense_gat(gat, hidden, mask)) for gat, mask in zip(layer, masks, strict=True)]
            )
        assert_same_with_gradients(logits[node_type], head(hidden), [*model.parameters(), *[features] * (not sparse)])


@given(seed=st.integers(0, 999), nodes=st.integers(1, 9), heads=st.integers(1, 3))
def test_hans_gradient_under_dropout_equals_finite_differences(seed, nodes, heads):
    torch.manual_seed(seed)
    edges = SparseMatrix(random_paths(nodes, seed)["a"])
    gat = randomized(GraphAttention(3, 2, heads, 0.4)).double()
    names = [name for name, _ in gat.named_parameters()]

    def with_the_same_masks(features, *weights):
        torch.manual_seed(seed)
        parameters = dict(zip(names, weights, strict=True))
        return torch.func.functional_call(gat, parameters, (features, edges, torch.arange(nodes)))

    arguments = (torch.randn(nodes, 3, dtype=torch.float64, requires_grad=True), *gat.parameters())
    assert torch.autograd.gradcheck(with_the_same_masks, arguments, fast_mode=True)


def test_dropout_on_attention_drops_single_edges():
    torch.manual_seed(0)
    gat, features = GraphAttention(1, 1, 1, 0.5), torch.ones(1, 1)
    torch.nn.init.ones_(gat.weight)
    edges = SparseMatrix(sp.csr_array(np.ones((400, 1))))
    while not (outputs := gat(features, edges, torch.zeros(400, dtype=torch.int64))).any():
        pass  # the one feature itself was dropped
    assert set(outputs.flatten().tolist()) == {0, 4} and (outputs == 0).float().mean() == pytest.approx(0.5, abs=0.1)


def test_lspi_trains_in_a_users_own_loop(demo):
    torch.manual_seed(0)
    model = LSPI(["PAP", "PSP"], 300, 3, TrainSettings(hidden=16, dropout=0.2))
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    with lspi_prep.open_artifact(demo) as artifact:
        features, labels = artifact.graph.nodes["paper"].features, artifact.graph.labels
        truth, (train, _, test) = torch.from_numpy(labels.values).long(), labels.split
        for _ in range(10):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(artifact, features)[train], truth[train]).backward()
            optimizer.step()
        assert (model.eval()(artifact, features).argmax(1) == truth)[test].float().mean() > 0.75


@pytest.mark.pyg
def test_node_level_attention_equals_pygs_gatconv():
    from torch_geometric.nn import GATConv

    torch.manual_seed(0)
    matrix, features = random_paths(30, 0)["a"], 20 * torch.randn(30, 5, requires_grad=True)
    ours, theirs = randomized(GraphAttention(5, 3, 4, 0.0)), GATConv(5, 3, 4, add_self_loops=False)
    weights = {
        "lin.weight": ours.weight.T,
        "att_dst": ours.own[None],
        "att_src": ours.neighbor[None],
        "bias": ours.bias,
    }
    edge_index = torch.from_numpy(np.array(matrix.tocoo().coords[::-1], np.int64))
    expected = torch.func.functional_call(theirs, weights, (features, edge_index))
    actual = ours(features, SparseMatrix(matrix), torch.arange(30))
    torch.testing.assert_close(actual, expected, atol=1e-3, rtol=1e-4)


def test_han_takes_an_artifact_and_keeps_nothing_of_edges_by_features(demo):
    model, sizes = HAN({"paper": ["PAP", "PSP"]}, 300, 16, 3, [2], 0.5), []
    with (
        lspi_prep.open_artifact(demo) as artifact,
        torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()) or t, lambda t: t),
    ):
        assert model(artifact, {"paper": artifact.graph.nodes["paper"].features})["paper"].shape == (1200, 3)
        assert max(sizes) < artifact.adjacency("PSP").nnz * 16


@pytest.mark.parametrize("kind", ["lspi", "han"])
def test_an_embedding_does_not_depend_on_its_batch(kind):
    torch.manual_seed(0)
    inputs = Inputs(torch.randn(40, 5).numpy(), random_paths(40, 0))
    encoder = randomized(
        HANEncoder("ab", 5, 3, [2, 2], 0.5)
        if kind == "han"
        else LSPIEncoder("ab", 5, TrainSettings.for_recipe("paper", hidden=4))
    )
    whole = embed(encoder, all_nodes(encoder, inputs))
    fix_attention(encoder, inputs, 7)
    for size in (1, 13):
        torch.testing.assert_close(embed(encoder, all_nodes(encoder, inputs, size)), whole, atol=1e-5, rtol=1e-4)
