"""The fast CPU layers against torch's own."""

import copy

import numpy as np
import pytest
import torch
from torch import nn

from skneuro.neural import _pooling
from skneuro.neural._cnn_maps import integrated_gradients, log_odds, occlusion
from skneuro.neural._cnn_network import ConvolutionBlock, VolumeNetwork
from skneuro.neural._state import seeded
from skneuro.neural._winograd import WinogradConvolution


@pytest.fixture(autouse=True)
def _seed():
    with seeded(0):
        yield


def assert_close(actual, expected, tolerance=1e-4):
    for a, b in zip(actual, expected, strict=True):
        torch.testing.assert_close(a, b.to(a), rtol=0, atol=tolerance * b.abs().max().item())


def with_gradients(function, x, parameters):
    x = x.clone().requires_grad_()
    output = function(x)
    weights = torch.arange(output.numel()).reshape(output.shape).sin()
    return [output, *torch.autograd.grad((output * weights).sum(), [x, *parameters])]


@pytest.mark.parametrize("depth", range(1, 10))
def test_winograd_equals_conv3d(depth):
    layer, x = nn.Conv3d(3, 5, 3, padding=1), torch.randn(2, 3, depth, 1 + depth % 4, 5)
    parameters = list(layer.parameters())
    assert_close(
        with_gradients(lambda x: WinogradConvolution.apply(x, *parameters), x, parameters),
        with_gradients(layer, x, parameters),
    )


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("form", ["fused", "layered"])
@pytest.mark.parametrize("shape", [(3, 2, 5, 4, 7), (4, 3, 1, 1, 1), (2, 16, 5, 16, 17)])
def test_block_equals_the_stock_layers(shape, form, training):
    block = ConvolutionBlock(shape[1], 6).train(training)
    for value in (block.norm.weight, block.norm.bias, block.norm.running_mean):
        nn.init.normal_(value)
    assert block.norm.weight.min() < 0 < block.norm.weight.max()
    twin = copy.deepcopy(block).double()
    stock = nn.Sequential(twin.convolution, nn.ReLU(), twin.norm, nn.MaxPool3d(2, ceil_mode=True))
    x = torch.randn(shape)
    assert_close(
        with_gradients(getattr(block, form), x, block.parameters()),
        with_gradients(stock, x.double(), stock.parameters()),
        tolerance=1e-3,
    )
    assert_close(list(block.norm.buffers())[:2], list(twin.norm.buffers())[:2])


def test_threads_change_nothing_in_pooling(monkeypatch):
    block, x = ConvolutionBlock(2, 4), torch.randn(3, 2, 5, 4, 7)
    alone = with_gradients(block, x, [])
    monkeypatch.setattr(_pooling, "_MIN_VALUES_FOR_THREADS", 0)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    assert_close(with_gradients(block, x, []), alone, tolerance=0)


def test_a_second_backward_pass_is_an_error_and_not_a_wrong_gradient():
    x = torch.randn(2, 3, 4, 4, 4).contiguous(memory_format=torch.channels_last_3d)
    loss = _pooling.RectifyAndPool.apply(x.requires_grad_() * 2, torch.ones(3))[0].sum()
    loss.backward(retain_graph=True)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


def test_running_statistics_start_from_the_first_batch():
    block, x = ConvolutionBlock(2, 4), 50 + torch.randn(4, 2, 8, 8, 8)
    assert_close([block(x)], [block.eval()(x)], tolerance=1e-2)


def test_the_papers_network():
    network = VolumeNetwork(19, 2, n_filters=32, n_blocks=4, dense_units=1024, dropout=0.5)
    assert [b.convolution.out_channels for b in network.blocks] == [32, 32, 64, 128, 256]
    assert network.features(torch.randn(2, 3, 4, 3, 19)).shape == (2, 1024)


@pytest.fixture
def network():
    network = VolumeNetwork(2, 3, n_filters=4, n_blocks=1, dense_units=8, dropout=0)
    network(torch.randn(4, 6, 5, 4, 2))
    return network.eval().requires_grad_(False)


def test_saliency_sums_to_the_change_in_log_odds(network):
    volume = torch.randn(6, 5, 4, 2)
    probabilities = network(torch.stack([volume, 0 * volume])).softmax(dim=1)[:, 1]
    expected = -probabilities.logit().diff()[0]
    assert_close([integrated_gradients(network, volume, 1, 500).sum()], [expected], 0.02)


def test_occlusion_is_the_fall_in_log_odds(network):
    volume = torch.randn(6, 5, 4, 2)
    hidden = volume.clone()
    hidden[4:, 3:, :2] = 0
    fall = -log_odds(network, torch.stack([volume, hidden]), 2).diff()
    falls = occlusion(network, volume, 2, np.array([4, 3, 2]))
    assert_close([falls[4:, 3:, :2]], [fall.expand(2, 2, 2)], 1e-3)
