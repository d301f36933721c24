"""The gate with constant filters, in as few passes over the map as eager torch allows.

It is bound by memory, so on a CPU each chain of operations runs band by band, inside the cache.
The backward allocates one map where autograd would allocate four.
"""

from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .modes import at_least_float32, is_channels_last, layout_of, needs_gradient, without_autocast
from .pages import new_map, relu_gradient
from .pooling import pool_by_products, pooling_matrix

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
    layout = layout_of(x)
    if height * width > size * size:
        x = F.adaptive_avg_pool2d(x, size) if is_channels_last(x) else pool_by_products(x, size)
    elif (height, width) != (size, size):
        # Pooling would enlarge the map, so shrink the filters instead.
        rows, columns = (pooling_matrix(size, length, filters) for length in (height, width))
        filters = rows.T @ filters @ columns
    filters = filters[None].to(x.dtype).contiguous(memory_format=layout)
    return _spatial_dot(x, filters), filters


def _excite(z: Tensor, w1: Tensor, w2: Tensor) -> Tensor:
    return F.linear(F.linear(z, w1.to(z.dtype)).relu(), w2.to(z.dtype)).sigmoid()


def _scale(y: Tensor, x: Tensor, gates: Tensor, residual: Tensor | None, relu: bool) -> Tensor:
    gates = gates.to(x.dtype)[..., None, None]
    for band, given, shortcut in _bands(y, x, x if residual is None else residual):
        if residual is None:
            torch.mul(given, gates, out=band)
        else:
            torch.addcmul(shortcut, given, gates, out=band)
        if relu:
            band.relu_()
    return y


def _input_gradient(grad: Tensor, gates: Tensor, grad_z: Tensor, filters: Tensor) -> Tensor:
    """``gates * grad + P_h^T (grad_z * filters) P_w``."""
    size, (height, width) = filters.shape[-1], grad.shape[2:]
    total = new_map(grad, grad.shape, layout_of(grad))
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


class _LeanGate(torch.autograd.Function):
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
        y = _scale(new_map(x, x.shape, layout_of(x)), x, _excite(z, w1, w2), residual, relu)
        ctx.save_for_backward(x, w1, w2, filters, z, applied, y if relu else None)
        return y

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, w1, w2, filters, z, applied, rectified = ctx.saved_tensors
        if rectified is not None:
            grad = relu_gradient(grad, rectified)
        rest = (None, grad if ctx.needs_input_grad[4] else None, None)
        with without_autocast(x):
            if torch.is_grad_enabled():  # A second derivative is wanted.
                inputs = [
                    t if t.requires_grad else t.detach().requires_grad_() for t in (x, w1, w2)
                ]
                pooled = pool_by_products(at_least_float32(inputs[0]), filters.shape[-1])
                gates = _excite((pooled * filters).sum((2, 3)), *inputs[1:])
                y = inputs[0] * gates.to(x.dtype)[..., None, None]
                return *torch.autograd.grad(y, inputs, grad, create_graph=True), *rest
            leaves = [tensor.detach().requires_grad_() for tensor in (z, w1, w2)]
            with torch.enable_grad():
                gates = _excite(*leaves)
            grad_z, *grad_weights = torch.autograd.grad(gates, leaves, _spatial_dot(x, grad))
            gates, grad_z = (values.to(x.dtype)[..., None, None] for values in (gates, grad_z))
            return _input_gradient(grad, gates, grad_z, applied), *grad_weights, *rest


def lean_gate(
    x: Tensor,
    filters: Tensor,
    w1: Tensor,
    w2: Tensor,
    residual: Tensor | None = None,
    relu: bool = False,
    overwrite: bool = False,
) -> Tensor:
    """The gate, then the residual sum and the ReLU. ``overwrite`` lets it reuse ``x``'s memory."""
    with without_autocast(x):
        if overwrite and not needs_gradient(x, w1, w2, residual):
            return _scale(x, x, _excite(_squeeze(x, filters)[0], w1, w2), residual, relu)
        return _LeanGate.apply(x, w1, w2, filters, residual, relu)
