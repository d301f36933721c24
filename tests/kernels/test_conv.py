import pytest
import torch
import torch.nn.functional as F
from helpers import assert_all_close, outputs_and_gradients, randomise_norms, relative_error
from torch import nn

from mmortho.backbones.steps import FUSED, PLAIN
from mmortho.kernels import winograd
from mmortho.kernels.conv import fused_conv
from mmortho.kernels.pages import in_layout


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
            lambda *both, steps=steps: steps.conv_norm(conv, norm, *both, relu=relu),
            *inputs,
            parameters=[*conv.parameters(), *norm.parameters()],
        )
        for steps in (FUSED, PLAIN)
    )
    assert_all_close(ours, expected, 2e-5)


def test_a_norm_that_trains_still_runs():
    conv, norm, x = nn.Conv2d(3, 4, 1), nn.BatchNorm2d(4), torch.randn(2, 3, 5, 5) + 3
    assert FUSED.conv_norm(conv, norm, x).mean().abs() < 1e-5
    assert norm.num_batches_tracked == 1


@pytest.mark.parametrize("with_residual", [False, True])
@pytest.mark.parametrize("kernel", [1, 3])
def test_large_maps_without_autograd(kernel, with_residual):
    conv, norm = (
        nn.Conv2d(16, 64, kernel, 2, kernel // 2),
        randomise_norms(nn.BatchNorm2d(64)).eval(),
    )
    x = torch.randn(2, 16, 201, 190)
    with torch.no_grad():
        residual = torch.randn_like(conv(x)) if with_residual else None
        expected = PLAIN.conv_norm(conv, norm, x, residual, relu=True)
        assert relative_error(FUSED.conv_norm(conv, norm, x, residual, relu=True), expected) < 1e-5


@pytest.mark.parametrize(
    "shape", [(2, 32, 101, 97), (1, 24, 120, 120), (1, 16, 3, 2), (0, 16, 200, 200)]
)
def test_changing_the_layout_keeps_values_and_gradients(shape):
    x = torch.randn(shape, requires_grad=True)
    last = in_layout(x, torch.channels_last)
    back = in_layout(last, torch.contiguous_format)
    assert last.is_contiguous(memory_format=torch.channels_last) and back.is_contiguous()
    assert torch.equal(last, x) and torch.equal(back, x)
    assert torch.equal(torch.autograd.grad(back, x, x)[0], x)


@pytest.mark.parametrize("channels", [4, 8, 12])
def test_a_narrow_strided_shortcut_does_not_crash_onednn(channels):
    conv, x = nn.Conv2d(channels, 2 * channels, 1, 2), torch.randn(2, channels, 80, 80)
    ours, expected = (
        outputs_and_gradients(layer, x.to(memory_format=layout), parameters=list(conv.parameters()))
        for layer, layout in (
            (lambda x: fused_conv(conv, x), torch.channels_last),
            (conv, torch.contiguous_format),
        )
    )
    assert_all_close(ours, expected, 1e-4)
