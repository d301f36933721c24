import copy

import pytest
import torch
import torch.nn.functional as F
from helpers import assert_all_close, outputs_and_gradients, randomise_norms, relative_error
from torch import nn

from mmortho.layers import winograd
from mmortho.layers.conv import FusedConv2d, conv_norm


@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (2, 5, 7), (1, 64, 60), (3, 61, 83), (30, 14, 14), (1, 3, 900)]
)
def test_winograd_equals_the_direct_convolution(shape):
    x, weight, bias = torch.randn(shape[0], 6, *shape[1:]), torch.randn(5, 6, 3, 3), torch.randn(5)
    y, grad_x, grad_weight = outputs_and_gradients(
        lambda x, w: F.conv2d(x, w, bias, 1, 1), x, weight
    )
    grad = torch.randn(y.shape, generator=torch.Generator().manual_seed(1))
    ours = [
        winograd.convolve(x, winograd.transform_weight(weight), bias),
        winograd.input_gradient(grad, weight),
        winograd.weight_gradient(grad, x),
    ]
    assert_all_close(ours, [y, grad_x, grad_weight], 1e-5)


def fused(conv):
    conv = copy.deepcopy(conv)
    conv.__class__ = FusedConv2d
    return conv


@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize("with_residual", [False, True])
@pytest.mark.parametrize(
    "geometry",
    [
        dict(kernel_size=1, bias=False),
        dict(kernel_size=3, padding=1),  # Wide enough for Winograd
        dict(kernel_size=3, stride=2, padding=2, dilation=2, groups=4),
    ],
)
def test_fusing_keeps_outputs_and_gradients(geometry, with_residual, relu):
    conv, norm = nn.Conv2d(128, 128, **geometry), randomise_norms(nn.BatchNorm2d(128)).eval()
    x = torch.randn(2, 128, 21, 19)
    inputs = (x, torch.randn_like(conv(x))) if with_residual else (x,)
    ours, expected = (
        outputs_and_gradients(
            lambda *both, layer=layer: conv_norm(layer, norm, *both, relu=relu),
            *inputs,
            parameters=[*layer.parameters(), *norm.parameters()],
        )
        for layer in (fused(conv), conv)
    )
    assert_all_close(ours, expected, 2e-5)


def test_a_norm_that_trains_or_is_watched_still_runs():
    conv, norm, x = fused(nn.Conv2d(3, 4, 1)), nn.BatchNorm2d(4), torch.randn(2, 3, 5, 5) + 3
    assert conv_norm(conv, norm, x).mean().abs() < 1e-5
    assert norm.num_batches_tracked == 1
    seen = []
    norm.eval().register_forward_hook(lambda *call: seen.append(call[2]))
    assert relative_error(conv_norm(conv, norm, x), seen[0]) == 0


@pytest.mark.parametrize("channels", [4, 8, 12])
def test_a_narrow_strided_shortcut_does_not_crash_onednn(channels):
    conv, x = nn.Conv2d(channels, 2 * channels, 1, 2), torch.randn(2, channels, 80, 80)
    ours, expected = (
        outputs_and_gradients(layer, x, parameters=list(layer.parameters()))
        for layer in (fused(conv).to(memory_format=torch.channels_last), conv)
    )
    assert_all_close(ours, expected, 1e-4)
