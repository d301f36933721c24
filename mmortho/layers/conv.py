"""Convolution, normalisation, residual sum and ReLU: plainly, or as one operation."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn.modules.batchnorm import _BatchNorm

from . import winograd
from .modes import cpu_compute_dtype, is_capturing


def conv_norm(
    conv: nn.Module, norm: nn.Module, x: Tensor, residual: Tensor | None = None, relu: bool = False
) -> Tensor:
    """``relu(norm(conv(x)) + residual)``. A :class:`FusedConv2d` does it in one pass if it can."""
    if isinstance(conv, FusedConv2d) and conv.can_absorb(norm):
        return conv(x, norm, residual, relu)
    return finish(norm(conv(x)), residual, relu)


def finish(x: Tensor, residual: Tensor | None, relu: bool) -> Tensor:
    """Add the residual and apply the ReLU, overwriting ``x``."""
    if residual is not None:
        x += residual
    return x.relu_() if relu else x


def _suits_winograd(conv: nn.Conv2d, x: Tensor, residual: Tensor | None) -> bool:
    geometry = (conv.kernel_size, conv.stride, conv.padding, conv.dilation, conv.groups)
    return (
        geometry == ((3, 3), (1, 1), (1, 1), (1, 1), 1)
        and x.dtype == torch.float32
        and residual is None
        # On narrow or small maps the transforms cost more than they save.
        and min(conv.in_channels, conv.out_channels) >= 128
        and x.shape[0] * x.shape[2] * x.shape[3] >= 768
    )


def _onednn_runs(dtype: torch.dtype) -> bool:
    if not (torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled):
        return False
    return dtype == torch.float32 or (
        dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


def _corrupts_onednn(conv: nn.Conv2d) -> bool:
    """Its channels-last backward of a narrow, strided 1x1 convolution writes out of bounds."""
    subsamples = (conv.kernel_size, conv.padding) == ((1, 1), (0, 0)) and conv.stride != (1, 1)
    return subsamples and conv.in_channels // conv.groups % 16 != 0


def _onednn_conv(
    conv: nn.Conv2d,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    residual: Tensor | None,
    relu: bool,
) -> Tensor:
    """The kernels that Inductor emits for a CPU; calling them directly needs no compiler."""
    geometry = (conv.padding, conv.stride, conv.dilation, conv.groups)
    fused = torch.ops.mkldnn._convolution_pointwise
    if residual is None:
        return fused.default(x, weight, bias, *geometry, "relu" if relu else "none", [], "")
    activation = "relu" if relu else None
    return fused.binary(x, residual, weight, bias, *geometry, "add", 1.0, activation, [], "")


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
            y = _onednn_conv(conv, x, weight, bias, residual, relu)
        ctx.save_for_backward(x, weight, y if relu else None)
        return y

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight, rectified), conv = ctx.saved_tensors, ctx.conv
        _, for_x, for_weight, for_bias, for_residual, _ = ctx.needs_input_grad
        grad = grad.contiguous(memory_format=torch.channels_last)
        if rectified is not None:
            grad = torch.ops.aten.threshold_backward(grad, rectified, 0)
        if ctx.winograd:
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
        grad_bias, grad_residual = grads[2] if for_bias else None, grad if for_residual else None
        return None, grads[0], grads[1], grad_bias, grad_residual, None


class FusedConv2d(nn.Conv2d):
    """A convolution that folds a frozen BatchNorm into its weights, gradients included.

    That saves a pass over the map, and the copy of it that BatchNorm would keep for the backward.
    """

    # Set by optimize(), on a copy whose weights never change: the weights in each kernel's layout.
    prepared: dict[tuple, tuple[Tensor, Tensor | None]] | None = None

    def can_absorb(self, norm: nn.Module) -> bool:
        watched = self._forward_hooks or norm._forward_hooks or norm._forward_pre_hooks
        frozen = isinstance(norm, _BatchNorm) and not norm.training and norm.track_running_stats
        return bool(frozen and norm.affine and not watched)

    def _folded(self, norm: Any) -> tuple[Tensor, Tensor | None]:
        if norm is None:
            return self.weight, self.bias
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        mean = norm.running_mean if self.bias is None else norm.running_mean - self.bias
        return self.weight * scale[:, None, None, None], norm.bias - mean * scale

    def _cast(self, norm: nn.Module | None, dtype: torch.dtype) -> tuple[Tensor, Tensor | None]:
        weight, bias = self._folded(norm)
        return weight.to(dtype), None if bias is None else bias.to(dtype)

    def forward(
        self,
        x: Tensor,
        norm: nn.Module | None = None,
        residual: Tensor | None = None,
        relu: bool = False,
    ) -> Tensor:
        if x.is_cpu and _corrupts_onednn(self):
            picked = x[..., :: self.stride[0], :: self.stride[1]]
            return finish(F.conv2d(picked, *self._folded(norm), groups=self.groups), residual, relu)
        dtype = cpu_compute_dtype(x)
        if is_capturing() or not (x.is_cpu and x.dim() == 4 and x.numel() and _onednn_runs(dtype)):
            return finish(self._conv_forward(x, *self._folded(norm)), residual, relu)
        x = x.to(dtype).contiguous(memory_format=torch.channels_last)
        if residual is not None:
            residual = residual.to(dtype).contiguous(memory_format=torch.channels_last)
        if self.prepared is None or torch.is_grad_enabled():
            return _CpuConv.apply(self, x, *self._cast(norm, dtype), residual, relu)

        by_winograd = _suits_winograd(self, x, residual)
        key = (dtype, by_winograd, norm is None)
        if key not in self.prepared:
            weight, bias = self._cast(norm, dtype)
            if by_winograd:
                weight = winograd.transform_weight(weight).mT.contiguous().mT
            else:
                weight = self._packed(weight, x)
            self.prepared[key] = weight, bias
        if by_winograd:
            return winograd.convolve(x, *self.prepared[key], relu)
        return _onednn_conv(self, x, *self.prepared[key], residual, relu)

    def _packed(self, weight: Tensor, x: Tensor) -> Tensor:
        geometry = (self.padding, self.stride, self.dilation, self.groups)
        return torch.ops.aten.mkldnn_reorder_conv2d_weight(weight.to_mkldnn(), *geometry, x.shape)

    def __getstate__(self) -> dict[str, Any]:
        # oneDNN's packed tensors can be neither copied nor pickled; they are rebuilt on demand.
        return {**self.__dict__, "prepared": None if self.prepared is None else {}}
