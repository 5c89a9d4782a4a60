import numpy as np
import pytest
import torch
from scipy import sparse
from torch import nn
from torch.testing import assert_close
from torch_geometric.nn import ChebConv, GATConv, GCNConv

from skneuro.neural._adjacency import (
    BlockAdjacency,
    CliqueAdjacency,
    SparseAdjacency,
    fastest_adjacency,
)
from skneuro.neural._graph_layers import AttentionConv, ChebyshevConv, KipfConv, PopulationNorm
from skneuro.neural._graph_networks import KipfNetwork, MultiBranchNetwork
from skneuro.neural._graph_training import FrozenPopulation, NodeTask
from skneuro.neural._messages import Population
from skneuro.neural._span import IsotropicAdam, Span
from skneuro.neural._state import export_weights

N = 90


def normal(seed, *shape):
    return torch.tensor(np.random.default_rng(seed).normal(size=shape))


def randomized(module):
    for seed, parameter in enumerate(module.double().parameters()):
        parameter.data = 0.3 * normal(seed, *parameter.shape)
    return module.eval()


@pytest.fixture(params=[SparseAdjacency, BlockAdjacency, CliqueAdjacency])
def matrix(request):
    """A graph with an isolated node, for each way of holding one."""
    rng = np.random.default_rng(0)
    site = rng.permutation([0] * 50 + [1] * 39 + [2])
    dense = np.triu(site[:, None] == site, 1).astype(float)
    if request.param is not CliqueAdjacency:
        density = 0.1 if request.param is SparseAdjacency else 0.7
        dense *= rng.uniform(size=(N, N)) * (rng.uniform(size=(N, N)) < density)
    matrix = sparse.csr_matrix(dense + dense.T)
    assert type(fastest_adjacency(matrix, torch.zeros(1))) is request.param
    return matrix


def population(matrix, sends=None, receives=None):
    ones = torch.ones(2, matrix.shape[0], 1, dtype=torch.float64)
    sends, receives = (ones if mask is None else mask for mask in (sends, receives))
    return Population(fastest_adjacency(matrix, ones), sends, receives, ones)


def edges(matrix):
    coo = matrix.tocoo()
    return torch.tensor(np.array([coo.col, coo.row]), dtype=torch.int64), torch.tensor(coo.data)


def call(stock, weights, *arguments):
    """Run a stock layer on slices of our parameters, so that its gradients land in them."""
    assert set(weights) == set(dict(stock.named_parameters()))
    return torch.func.functional_call(stock, weights, arguments)


def stock_gcn(layer, member, x, matrix):
    *root, shared = layer.project.weight[:, member]
    weights = {"lin.weight": shared, "bias": layer.bias[member, 0]}
    return call(GCNConv(1, 1), weights, x, *edges(matrix)) + sum(x @ own.T for own in root)


def stock_chebyshev(layer, member, x, matrix):
    terms = layer.project.weight[:, member]
    weights = {f"lins.{k}.weight": term for k, term in enumerate(terms)}
    weights["bias"] = layer.bias[member, 0]
    lambda_max = torch.tensor(2.0, dtype=torch.float64)
    return call(ChebConv(1, 1, len(terms)), weights, x, *edges(matrix), None, lambda_max)


def stock_attention(layer, member, x, matrix):
    source, target = layer.score.weight[0, member, :, None, None]
    weights = {
        "lin.weight": layer.project.weight[0, member],
        "att_src": source,
        "att_dst": target,
        "bias": layer.bias[member, 0],
    }
    return call(GATConv(1, source.shape[-1]), weights, x, edges(matrix)[0])


@pytest.mark.parametrize(
    ("layer", "stock"),
    [
        (KipfConv(2, 7, 4, root_weight=False), stock_gcn),
        (KipfConv(2, 7, 4, root_weight=True), stock_gcn),
        *((ChebyshevConv(2, 7, 4, n_terms), stock_chebyshev) for n_terms in (1, 2, 3, 5)),
        (AttentionConv(2, 7, 4), stock_attention),
    ],
)
def test_outputs_and_gradients_equal_torch_geometrics(layer, stock, matrix):
    layer, x = randomized(layer), normal(9, N, 7).requires_grad_()
    ours = layer(x, population(matrix))
    theirs = torch.stack([stock(layer, member, x, matrix) for member in range(2)])
    assert_close(ours, theirs)
    leaves, upstream = [x, *layer.parameters()], normal(8, 2, N, 4)
    assert_close(*(torch.autograd.grad(out, leaves, upstream) for out in (ours, theirs)))


def test_the_multibranch_network_is_the_papers(matrix):
    network = randomized(MultiBranchNetwork(2, [7, 3], 3, 4, (2, 5), 0.5, attention=True))
    views = [normal(1, N, 7), normal(2, N, 3)]
    branches = []
    for branch, x in zip(network.branches, views, strict=True):
        x = stock_chebyshev(branch.first, 1, x, matrix).relu()
        branches.append(x + stock_chebyshev(branch.second, 1, x, matrix).relu())
    x = torch.cat(branches, 1) * network.norm.gain[1] / (1 + 1e-5) ** 0.5 + network.norm.bias[1]
    x = x + stock_attention(network.attention, 1, x, matrix)
    expected = stock_chebyshev(network.output, 1, x, matrix)
    assert_close(network(views, population(matrix))[1], expected)


def test_normalisation_is_batch_norm_over_the_nodes_present(matrix):
    graph, x = population(matrix), normal(0, 2, N, 4)
    graph.present = (torch.arange(N) < 60).double().expand(2, N)[..., None]
    norm = PopulationNorm(2, 4).double()
    ours = norm(x, graph)
    assert_close(ours[1, :60], nn.BatchNorm1d(4).double()(x[1, :60]))
    assert_close(norm.eval()(x, graph), ours)


@pytest.fixture(params=["kipf", "multibranch"])
def network(request):
    if request.param == "kipf":
        return randomized(KipfNetwork(2, 7, 3, (5, 4, 4), (0.2,) * 3, root_weight=True))
    return randomized(MultiBranchNetwork(2, [7], 3, 4, (2, 5), 0.5, attention=True))


def freeze(network, x, matrix):
    task = NodeTask(network, matrix, np.arange(len(x)) % 3, np.ones(3), [], 0)
    return FrozenPopulation(network, export_weights(network), task.record([x]))


def test_a_query_with_a_nodes_features_and_row_gives_its_output(network, matrix):
    x = normal(0, N, 7)
    expected = network([x], population(matrix)).mean(0)
    frozen = freeze(network, x, matrix)
    for rows in [np.arange(N), [5], np.flatnonzero(matrix.getnnz(axis=1) == 0)]:
        assert_close(torch.tensor(frozen.logits([x.numpy()[rows]], matrix[rows])), expected[rows])


def test_held_out_nodes_are_queries(network, matrix):
    x, sends = normal(0, N, 7), (torch.arange(N) < 70).double().expand(2, N)[..., None]
    ours = network([x], population(matrix, sends)).mean(0)
    frozen = freeze(network, x[:70], matrix[:70, :70])
    assert_close(ours, torch.tensor(frozen.logits([x.numpy()], matrix[:, :70])))


def test_dropped_nodes_lose_all_their_edges(network, matrix):
    x, linked = normal(0, N, 7), np.arange(N) % 3 > 0
    mask = torch.tensor(linked).double().expand(2, N)[..., None]
    rest = sparse.csr_matrix(matrix.toarray() * np.outer(linked, linked))
    assert_close(network([x], population(matrix, mask, mask)), network([x], population(rest)))


def test_attention_weights_equal_torch_geometrics(matrix):
    network = randomized(MultiBranchNetwork(1, [7], 3, 4, (2, 5), 0.5, attention=True))
    x, seen = normal(0, N, 7), []
    layer, stock = network.attention, GATConv(4, 4).double()
    layer.register_forward_pre_hook(lambda _, arguments: seen.append(arguments[0][0]))
    ours = freeze(network, x, matrix).attention([x.numpy()], matrix)
    stock.lin.weight.data = layer.project.weight[0, 0]
    stock.att_src.data, stock.att_dst.data = layer.score.weight[0, 0, :, None, None]
    _, (_, alpha) = stock(seen[0], edges(matrix)[0], return_attention_weights=True)
    assert_close(torch.tensor(ours.data), alpha[: matrix.nnz, 0])


def test_training_in_the_span_equals_training_on_the_features():
    X, new, target = normal(0, 20, 300).float(), normal(1, 5, 300).float(), normal(2, 20).float()

    def fit(x):
        weight = nn.Parameter(torch.zeros(1, x.shape[1]))
        # A step moves the output by the input's length times the root of its width.
        optimizer = IsotropicAdam([weight], 0.2 / x.shape[1], weight_decay=0)
        for _ in range(20):
            optimizer.zero_grad()
            (torch.tanh(x @ weight[0]) - target).square().mean().backward()
            optimizer.step()
        return weight.detach()

    span = Span(X.numpy())
    assert span.coordinates.shape == (20, 20)
    lifted = torch.tensor(span.lift(fit(span.coordinates).numpy()))
    assert_close(new @ lifted.T, new @ fit(X).T, atol=2e-3, rtol=0)
