"""Adaptive average pooling as the product ``P_h x P_w^T``.

Written so, it has a deterministic backward on CUDA and exports to ONNX at any size, which
``adaptive_avg_pool2d`` does not.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from .modes import at_least_float32, is_capturing


def pooling_matrix(size: int, length: int, like: Tensor) -> Tensor:
    """The (size, length) matrix of adaptive average pooling along one axis."""
    bins = torch.arange(size, device=like.device)[:, None]
    cells = torch.arange(length, device=like.device)
    overlaps = ((cells + 1) * size > bins * length) & (cells * size < (bins + 1) * length)
    weights = at_least_float32(overlaps.to(like.dtype))
    return (weights / weights.sum(1, keepdim=True)).to(like.dtype)


def pool_by_products(x: Tensor, size: int) -> Tensor:
    rows, columns = pooling_matrix(size, x.shape[2], x), pooling_matrix(size, x.shape[3], x)
    return rows @ (x @ columns.T)


def pool(x: Tensor, size: int) -> Tensor:
    """``adaptive_avg_pool2d(x, size)``, wherever it runs."""
    if x.device.type in ("cpu", "meta") and not is_capturing():
        return F.adaptive_avg_pool2d(x, size)
    return pool_by_products(x, size)
