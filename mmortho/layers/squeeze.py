"""The gate's formula in ordinary operations.

``z[n, c] = sum(K[c] * pool(x)[n, c])``, where ``pool`` is adaptive average pooling to the filters'
size. Pooling is the product ``P_h x P_w^T``. Written so, it has a deterministic backward on CUDA
and exports to ONNX at any size, which ``adaptive_avg_pool2d`` does not.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from .modes import at_least_float32


def pooling_matrix(size: int, length: int, like: Tensor) -> Tensor:
    """The (size, length) matrix of adaptive average pooling along one axis."""
    bins = torch.arange(size, device=like.device)[:, None]
    cells = torch.arange(length, device=like.device)
    overlaps = ((cells + 1) * size > bins * length) & (cells * size < (bins + 1) * length)
    weights = at_least_float32(overlaps.to(like.dtype))
    return (weights / weights.sum(1, keepdim=True)).to(like.dtype)


def pool(x: Tensor, size: int) -> Tensor:
    rows, columns = pooling_matrix(size, x.shape[2], x), pooling_matrix(size, x.shape[3], x)
    return rows @ (x @ columns.T)


def squeeze(x: Tensor, filters: Tensor) -> Tensor:
    """(N, C, H, W) to (N, C), by (C, k, k) filters or grouped (C, g, k, k) ones."""
    pooled = pool(at_least_float32(x), filters.shape[-1])
    filters = filters.to(pooled.dtype)
    if filters.dim() == 3:
        return (pooled * filters).sum((2, 3))
    return F.conv2d(pooled, filters, groups=int(filters.shape[0] // filters.shape[1])).flatten(1)


def excite(z: Tensor, w1: Tensor, w2: Tensor) -> Tensor:
    """``sigmoid(W2 relu(W1 z))``."""
    z = at_least_float32(z)
    return F.linear(F.linear(z, w1.to(z.dtype)).relu(), w2.to(z.dtype)).sigmoid()


def plain_gate(x: Tensor, filters: Tensor, w1: Tensor, w2: Tensor) -> Tensor:
    return x * excite(squeeze(x, filters), w1, w2).to(x.dtype)[..., None, None]
