"""The gate's two passes over a feature map: the squeeze, and the scaling.

``z[n, c] = sum(K[c] * pool(x)[n, c])``, where ``pool`` is adaptive average pooling to the filters'
size. Pooling is the product ``P_h x P_w^T``. Written so, it has a deterministic backward on CUDA
and exports to ONNX at any size, which ``adaptive_avg_pool2d`` does not.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .modes import at_least_float32, is_channels_last


def pooling_matrix(size: int, length: int, like: Tensor) -> Tensor:
    """The (size, length) matrix of adaptive average pooling along one axis."""
    bins = torch.arange(size, device=like.device)[:, None]
    cells = torch.arange(length, device=like.device)
    overlaps = ((cells + 1) * size > bins * length) & (cells * size < (bins + 1) * length)
    weights = at_least_float32(overlaps.to(like.dtype))
    return (weights / weights.sum(1, keepdim=True)).to(like.dtype)


def _pooling_matrices(size: int, x: Tensor, like: Tensor) -> tuple[Tensor, Tensor]:
    return pooling_matrix(size, x.shape[2], like), pooling_matrix(size, x.shape[3], like)


def squeeze(x: Tensor, filters: Tensor) -> Tensor:
    """The squeeze in ordinary ops, for (C, k, k) filters or grouped (C, g, k, k) ones."""
    x = at_least_float32(x)
    rows, columns = _pooling_matrices(filters.shape[-1], x, x)
    pooled = rows @ (x @ columns.T)
    filters = filters.to(x.dtype)
    if filters.dim() == 3:
        return (pooled * filters).sum((2, 3))
    return F.conv2d(pooled, filters, groups=len(filters) // filters.shape[1]).flatten(1)


def _spatial_sum(x: Tensor) -> Tensor:
    # Half types accumulate in float32 anyway, but a float16 result could overflow.
    return x.sum((2, 3), dtype=torch.float32 if x.dtype == torch.float16 else None)


def _laid_out_like(filters: Tensor, x: Tensor) -> Tensor:
    layout = torch.channels_last if is_channels_last(x) else torch.contiguous_format
    return filters[None].to(x.dtype).contiguous(memory_format=layout)


def _add_unpooled(total: Tensor, pooled: Tensor) -> None:
    """``total += P_h^T pooled P_w``, in place."""
    batch, channels, height, width = total.shape
    size = pooled.shape[-1]
    rows, columns = _pooling_matrices(size, total, total)
    if is_channels_last(total):
        wide = (columns.T @ pooled.permute(0, 2, 3, 1)).view(batch, size, width * channels)
        flat = total.permute(0, 2, 3, 1).view(batch, height, width * channels)
    else:
        wide = (pooled @ columns).view(batch * channels, size, width)
        flat = total.view(batch * channels, height, width)
    flat.baddbmm_(rows.T.expand(len(flat), -1, -1), wide)


class LeanSqueeze(torch.autograd.Function):
    """The squeeze with constant (C, k, k) filters. Returns ``z``, and ``x`` for :class:`LeanScale`.

    Passing ``x`` through lets the backward add its share to the gradient that the scaling has just
    made, where autograd would build a second map and then a third for their sum.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, filters: Tensor) -> tuple[Tensor, Tensor]:
        size = filters.shape[-1]
        ctx.folded = x.shape[2] * x.shape[3] <= size * size
        pooled = x
        if not ctx.folded and is_channels_last(x):
            pooled = F.adaptive_avg_pool2d(x, size)
        elif not ctx.folded:
            rows, columns = _pooling_matrices(size, x, x)
            pooled = rows @ x @ columns.T
        elif x.shape[2:] != filters.shape[1:]:
            # Pooling would enlarge the map, so shrink the filters instead.
            rows, columns = _pooling_matrices(size, x, filters)
            filters = rows.T @ filters @ columns
        ctx.filters = _laid_out_like(filters, pooled)
        return _spatial_sum(pooled * ctx.filters), x.view_as(x)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None]:
        grad_z, grad_x = grads[0][..., None, None].to(grads[1].dtype), grads[1]
        if not is_channels_last(grad_x):
            grad_x = grad_x.contiguous()
        if ctx.folded:
            grad_x.addcmul_(grad_z, ctx.filters)
        else:
            with torch.autocast(grad_x.device.type, enabled=False):
                _add_unpooled(grad_x, ctx.filters * grad_z)
        return grad_x, None


class LeanScale(torch.autograd.Function):
    """``x * gates[:, :, None, None]``, with a backward that allocates one map, not two."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, gates: Tensor) -> Tensor:
        ctx.save_for_backward(x, gates)
        return x * gates[..., None, None].to(x.dtype)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, Tensor]:
        (x, gates), (grad,) = ctx.saved_tensors, grads
        product = x * grad
        grad_gates = _spatial_sum(product)
        reusable = None if torch.is_grad_enabled() else product
        return torch.mul(grad, gates[..., None, None].to(x.dtype), out=reusable), grad_gates
