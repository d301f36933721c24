"""Convolution, frozen BatchNorm, residual sum and ReLU as one operation.

Folding the norm into the weights, gradients included, saves a pass over the map, and the copy of it
that BatchNorm would keep for the backward.
"""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from . import winograd
from .modes import cpu_compute_dtype, is_exactly, is_unobserved, layout_of, needs_gradient
from .pages import in_layout, is_large, new_map, relu_gradient

Weights = tuple[Tensor, Tensor | None]


class PreparedWeights(dict[tuple, Weights]):
    """As a convolution's ``prepared``, keeps weights that never change in each kernel's layout."""

    def __reduce__(self) -> tuple:
        return type(self), ()  # oneDNN's packed tensors can be neither copied nor pickled.


def is_ordinary_conv(module: nn.Module) -> bool:
    if not is_exactly(module, nn.Conv2d):
        return False
    return module.padding_mode == "zeros" and not isinstance(module.padding, str)


def is_frozen_norm(module: nn.Module) -> bool:
    if not isinstance(module, _BatchNorm) or module.training:
        return False
    usual = type(module).forward in (_BatchNorm.forward, nn.SyncBatchNorm.forward)
    return usual and module.affine and module.running_var is not None


def _corrupts_onednn(conv: nn.Conv2d) -> bool:
    """Its channels-last backward of a narrow, strided 1x1 convolution writes out of bounds."""
    subsamples = (conv.kernel_size, conv.padding) == ((1, 1), (0, 0)) and conv.stride != (1, 1)
    return subsamples and conv.in_channels // conv.groups % 16 != 0


def takes_any_layout(module: nn.Module) -> bool:
    """Compiled mmcv misreads channels-last maps, and a user's layer may take a view of them."""
    if isinstance(module, nn.Conv2d) and _corrupts_onednn(module):
        return False
    return type(module).__module__.startswith(("torch.", "timm.", "mmortho."))


def finish(x: Tensor, residual: Tensor | None, relu: bool) -> Tensor:
    """Add the residual and apply the ReLU, overwriting ``x``."""
    if residual is not None:
        x += residual
    return x.relu_() if relu else x


def _folded(conv: nn.Conv2d, norm: Any, dtype: torch.dtype | None = None) -> Weights:
    weight: Tensor = conv.weight
    bias: Tensor | None = conv.bias
    if norm is not None:
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        mean = norm.running_mean if bias is None else norm.running_mean - bias
        weight, bias = weight * scale[:, None, None, None], norm.bias - mean * scale
    dtype = dtype or conv.weight.dtype
    return weight.to(dtype), None if bias is None else bias.to(dtype)


def _pixels(x: Tensor) -> int:
    return x.numel() // x.shape[1]


def _suits_winograd(conv: nn.Conv2d, x: Tensor, residual: Tensor | None) -> bool:
    geometry = (conv.kernel_size, conv.stride, conv.padding, conv.dilation, conv.groups)
    return (
        geometry == ((3, 3), (1, 1), (1, 1), (1, 1), 1)
        and x.dtype == torch.float32
        and residual is None
        # On narrow or small maps the transforms cost more than they save.
        and min(conv.in_channels, conv.out_channels) >= 128
        and _pixels(x) >= 768
    )


def _onednn_runs(dtype: torch.dtype) -> bool:
    if not (torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled):
        return False
    return dtype == torch.float32 or (
        dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


def _output_shape(conv: nn.Conv2d, x: Tensor) -> list[int]:
    shape = [len(x), conv.out_channels]
    for axis, side in enumerate(x.shape[2:]):
        reach = conv.dilation[axis] * (conv.kernel_size[axis] - 1) + 1
        shape.append((side + 2 * int(conv.padding[axis]) - reach) // conv.stride[axis] + 1)
    return shape


def _onednn_conv(
    conv: nn.Conv2d, x: Tensor, weights: Weights, residual: Tensor | None, relu: bool
) -> Tensor:
    """The kernels that Inductor emits for a CPU; they need no compiler. Sums into ``residual``."""
    geometry = (conv.padding, conv.stride, conv.dilation, conv.groups)
    if residual is None and is_large(x, shape := _output_shape(conv, x)):
        residual = new_map(x, shape, torch.channels_last).zero_()  # Cheaper than the page faults.
    if residual is None:
        plain = torch.ops.mkldnn._convolution_pointwise.default
        return plain(x, *weights, *geometry, "relu" if relu else "none", [], "")
    summing = torch.ops.mkldnn._convolution_pointwise_.binary
    return summing(residual, x, *weights, *geometry, "add", 1.0, "relu" if relu else None, [], "")


class _CpuConv(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        conv: nn.Conv2d,
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        residual: Tensor | None,
        relu: bool,
    ) -> Tensor:
        ctx.conv, ctx.winograd = conv, _suits_winograd(conv, x, residual)
        if ctx.winograd:
            y = winograd.convolve(x, winograd.transform_weight(weight), bias, relu)
        else:
            if residual is not None:
                residual = new_map(x, residual.shape, torch.channels_last).copy_(residual)
            y = _onednn_conv(conv, x, (weight, bias), residual, relu)
        ctx.save_for_backward(x, weight, y if relu else None)
        return y

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight, rectified), conv = ctx.saved_tensors, ctx.conv
        _, for_x, for_weight, for_bias, for_residual, _ = ctx.needs_input_grad
        grad = in_layout(grad, torch.channels_last)
        if rectified is not None:
            grad = relu_gradient(grad, rectified)
        # A second derivative needs the direct form, which autograd can differentiate.
        if ctx.winograd and not torch.is_grad_enabled():
            grads = (
                winograd.input_gradient(grad, weight) if for_x else None,
                winograd.weight_gradient(grad, x) if for_weight else None,
                grad.sum((0, 2, 3)) if for_bias else None,
            )
        else:
            geometry = (conv.stride, conv.padding, conv.dilation, False, (0, 0), conv.groups)
            wanted = (for_x, for_weight or for_bias, for_bias)
            grads = torch.ops.aten.convolution_backward(
                grad, x, weight, [len(weight)], *geometry, wanted
            )
        grad_x, grad_weight, grad_bias = grads
        if grad_weight is not None and conv.kernel_size == (1, 1):
            # Both layouts are the same memory here, but DDP compares the strides.
            grad_weight = grad_weight.as_strided(weight.shape, conv.weight.stride())
        grad_residual = grad if for_residual else None
        return None, grad_x, grad_weight, grad_bias if for_bias else None, grad_residual, None


def _without_autograd(
    conv: nn.Conv2d, norm: nn.Module | None, x: Tensor, residual: Tensor | None, relu: bool
) -> Tensor:
    by_winograd = _suits_winograd(conv, x, residual)
    kept = getattr(conv, "prepared", None)
    key = (x.dtype, by_winograd, norm is None)
    if kept is not None and key in kept:
        weight, bias = kept[key]
    else:
        weight, bias = _folded(conv, norm, x.dtype)
        if by_winograd:
            weight = winograd.transform_weight(weight)
        if kept is not None:
            weight = weight.mT.contiguous().mT if by_winograd else _packed(conv, weight, x)
            kept[key] = weight, bias
    if by_winograd:
        return winograd.convolve(x, weight, bias, relu)
    return _onednn_conv(conv, x, (weight, bias), residual, relu)


def _packed(conv: nn.Conv2d, weight: Tensor, x: Tensor) -> Tensor:
    geometry = (conv.padding, conv.stride, conv.dilation, conv.groups)
    return torch.ops.aten.mkldnn_reorder_conv2d_weight(weight.to_mkldnn(), *geometry, x.shape)


def fused_conv(
    conv: nn.Conv2d,
    x: Tensor,
    norm: nn.Module | None = None,
    residual: Tensor | None = None,
    relu: bool = False,
) -> Tensor:
    """``relu(norm(conv(x)) + residual)``, for an ordinary convolution and a frozen norm.

    Where no gradient is needed, ``residual`` may be overwritten.
    """
    if x.is_cpu and _corrupts_onednn(conv):
        picked = x[..., :: conv.stride[0], :: conv.stride[1]]
        return finish(F.conv2d(picked, *_folded(conv, norm), groups=conv.groups), residual, relu)
    dtype = cpu_compute_dtype(x)
    usual = x.is_cpu and x.dim() == 4 and x.numel() and x.shape[1] == conv.in_channels
    if not (usual and _onednn_runs(dtype)):
        return finish(conv._conv_forward(x, *_folded(conv, norm)), residual, relu)
    if not hasattr(conv, "prepared") and 8 * _pixels(x) < math.prod(conv.weight.shape[1:]):
        # The weights far outnumber the map's values, so it is cheaper to leave them as they are.
        y = conv._conv_forward(in_layout(x, layout_of(conv.weight)), conv.weight, conv.bias)
        return finish(y if norm is None else norm(y), residual, relu)
    x = in_layout(x.to(dtype), torch.channels_last)
    if residual is not None:
        residual = in_layout(residual.to(dtype), torch.channels_last)
    affine = () if norm is None else norm.parameters()
    if needs_gradient(x, residual, conv.weight, conv.bias, *affine):
        return _CpuConv.apply(conv, x, *_folded(conv, norm, dtype), residual, relu)
    with torch.no_grad():
        return _without_autograd(conv, norm, x, residual, relu)


def fast_conv(conv: nn.Conv2d, x: Tensor) -> Tensor:
    """An ordinary convolution's ``forward``."""
    if is_unobserved(x):
        return fused_conv(conv, x)
    return conv._conv_forward(
        x if takes_any_layout(conv) else x.contiguous(), conv.weight, conv.bias
    )
