"""The WA block's two bands for Haar's wavelet, without a convolution."""

from typing import Any

import torch
from torch import Tensor

from .modes import layout_of
from .pages import new_map


class HaarBands(torch.autograd.Function):
    """For each 2x2 tile [[a, b], [c, d]]: LL = (a + b + c + d) / 2 and LH + HL = a - d."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> tuple[Tensor, Tensor]:
        ctx.shape, ctx.layout = x.shape, layout_of(x)
        a, b, c, d = (x[:, :, row::2, column::2] for row in (0, 1) for column in (0, 1))
        # Halving as we go keeps the sum inside float16's range whenever the result is.
        return (a * 0.5).add_(b, alpha=0.5).add_(c, alpha=0.5).add_(d, alpha=0.5), a - d

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Tensor:
        low, detail = grads[0] * 0.5, grads[1]
        grad = new_map(low, ctx.shape, ctx.layout)
        for row in (0, 1):
            for column in (0, 1):
                corner = grad[:, :, row::2, column::2].copy_(low)
                if row == column:
                    corner.add_(detail, alpha=-1 if row else 1)
        return grad
