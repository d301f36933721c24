"""The gate with constant filters, in as few passes over the map as eager torch allows.

It is bound by memory, so on a CPU each chain of operations runs band by band, inside the cache.
The backward allocates one map where autograd would allocate four.
"""

from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .modes import at_least_float32, is_channels_last
from .squeeze import excite, plain_gate, pool, pooling_matrix

_BAND_BYTES = 2**20


def _bands(*maps: Tensor) -> Iterator[tuple[Tensor, ...]]:
    x = maps[0]
    row_bytes = max(x.numel() // x.shape[2] * x.element_size(), 1)
    rows = max(_BAND_BYTES // row_bytes, 1) if x.is_cpu else x.shape[2]
    return zip(*(tensor.split(rows, dim=2) for tensor in maps), strict=True)


def _spatial_dot(x: Tensor, y: Tensor) -> Tensor:
    # Half types accumulate in float32 anyway, but a float16 result could overflow.
    dtype = torch.float32 if x.dtype == torch.float16 else None
    return at_least_float32(
        torch.stack([(a * b).sum((2, 3), dtype=dtype) for a, b in _bands(x, y)])
    ).sum(0)


def _squeeze(x: Tensor, filters: Tensor) -> tuple[Tensor, Tensor]:
    """Return ``z``, and the filters as they were applied: at the map's size or at their own."""
    size, (height, width) = filters.shape[-1], x.shape[2:]
    layout = torch.channels_last if is_channels_last(x) else torch.contiguous_format
    if height * width > size * size:
        x = F.adaptive_avg_pool2d(x, size) if is_channels_last(x) else pool(x, size)
    elif (height, width) != (size, size):
        # Pooling would enlarge the map, so shrink the filters instead.
        rows, columns = (pooling_matrix(size, length, filters) for length in (height, width))
        filters = rows.T @ filters @ columns
    filters = filters[None].to(x.dtype).contiguous(memory_format=layout)
    return _spatial_dot(x, filters), filters


def _input_gradient(grad: Tensor, gates: Tensor, grad_z: Tensor, filters: Tensor) -> Tensor:
    """``gates * grad + P_h^T (grad_z * filters) P_w``."""
    size, (height, width) = filters.shape[-1], grad.shape[2:]
    total = torch.empty_like(grad)
    if filters.shape[2:] == grad.shape[2:]:
        for band, given, taps in _bands(total, grad, filters):
            torch.mul(given, gates, out=band).addcmul_(grad_z, taps)
        return total

    pooled, columns = filters * grad_z, pooling_matrix(size, width, grad)
    if is_channels_last(pooled):
        wide = (columns.T @ pooled.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
    else:
        wide = pooled @ columns
    if not grad.is_cpu:  # There, launching kernels for each band would cost more than a product.
        return torch.addcmul(pooling_matrix(size, height, grad).T @ wide, grad, gates, out=total)
    done = 0
    for index in range(size):
        start, stop = index * height // size, -(-(index + 1) * height // size)
        torch.mul(grad[:, :, done:stop], gates, out=total[:, :, done:stop])
        total[:, :, start:stop].add_(wide[:, :, index : index + 1], alpha=1 / (stop - start))
        done = stop
    return total


class LeanGate(torch.autograd.Function):
    """:func:`plain_gate`, then the optional residual sum and ReLU."""

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        w1: Tensor,
        w2: Tensor,
        filters: Tensor,
        residual: Tensor | None,
        relu: bool,
    ) -> Tensor:
        z, applied = _squeeze(x, filters)
        gates = excite(z, w1, w2).to(x.dtype)[..., None, None]
        y = torch.empty_like(x)
        for band, given, *shortcut in _bands(y, x, *(() if residual is None else (residual,))):
            if shortcut:
                torch.addcmul(shortcut[0], given, gates, out=band)
            else:
                torch.mul(given, gates, out=band)
            if relu:
                band.relu_()
        ctx.save_for_backward(x, w1, w2, filters, z, applied, y if relu else None)
        return y

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, w1, w2, filters, z, applied, rectified = ctx.saved_tensors
        if rectified is not None:
            grad = torch.ops.aten.threshold_backward(grad, rectified, 0)
        rest = (None, grad if ctx.needs_input_grad[4] else None, None)
        with torch.autocast(x.device.type, enabled=False):
            if torch.is_grad_enabled():  # A second derivative is wanted.
                inputs = [
                    t if t.requires_grad else t.detach().requires_grad_() for t in (x, w1, w2)
                ]
                y = plain_gate(inputs[0], filters, *inputs[1:])
                return *torch.autograd.grad(y, inputs, grad, create_graph=True), *rest
            leaves = [tensor.detach().requires_grad_() for tensor in (z, w1, w2)]
            with torch.enable_grad():
                gates = excite(*leaves)
            grad_z, *grad_weights = torch.autograd.grad(gates, leaves, _spatial_dot(x, grad))
            gates, grad_z = (values.to(x.dtype)[..., None, None] for values in (gates, grad_z))
            return _input_gradient(grad, gates, grad_z, applied), *grad_weights, *rest
