"""The RPN's layers with a sparse backward.

The RPN's loss reads 256 of an image's quarter of a million anchors, so the gradient of its outputs
is zero almost everywhere. The dense backward, a fifth of a training step, mostly multiplies zeros.
"""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..kernels.conv import fused_conv
from ..kernels.modes import at_least_float32


def dense_rpn(layers: Sequence[nn.Conv2d], x: Tensor) -> tuple[Tensor, Tensor]:
    """Scores and box offsets from the 3x3 convolution and the two 1x1 ones."""
    conv, score, regress = layers
    hidden = fused_conv(conv, x, relu=True)
    return score(hidden), regress(hidden)


class SparseRPN(torch.autograd.Function):
    """:func:`dense_rpn`, given also each layer's weight and bias. Keeps no hidden map."""

    @staticmethod
    def forward(
        ctx: Any, layers: Sequence[nn.Conv2d], x: Tensor, *parameters: Tensor
    ) -> tuple[Tensor, Tensor]:
        ctx.save_for_backward(x, *parameters)
        return dense_rpn(layers, x)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        x, *parameters = ctx.saved_tensors
        batch, channels, height, width = x.shape
        grad = torch.cat(grads, dim=1).permute(0, 2, 3, 1)
        image, row, column = grad.ne(0).any(3).nonzero(as_tuple=True)

        # Recompute the layers on the 3x3 patch around each pixel that has a gradient.
        steps = torch.arange(-1, 2, device=x.device)
        rows, columns = row[:, None, None] + steps[:, None], column[:, None, None] + steps
        inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        where = (image[:, None, None], rows.clamp(0, height - 1), columns.clamp(0, width - 1))
        patches = at_least_float32(x.permute(0, 2, 3, 1)[where])
        leaves = [tensor.detach().requires_grad_() for tensor in (patches, *parameters)]
        with torch.enable_grad(), torch.autocast(x.device.type, enabled=False):
            patches, weight, bias, *outer = leaves
            flat = (patches * inside[..., None]).flatten(1)
            hidden = F.linear(flat, weight.permute(0, 2, 3, 1).flatten(1), bias).relu()
            outputs = F.linear(hidden, torch.cat(outer[::2]).flatten(1), torch.cat(outer[1::2]))
        grad_patches, *grad_parameters = torch.autograd.grad(
            outputs, leaves, grad[image, row, column].to(outputs.dtype)
        )

        pixels = ((where[0] * height + where[1]) * width + where[2]).flatten()
        grad_x = x.new_zeros(batch * height * width, channels)
        grad_x.index_add_(0, pixels, grad_patches.flatten(0, 2).to(x.dtype))
        grad_x = grad_x.view(batch, height, width, channels).permute(0, 3, 1, 2)
        # DDP wants each gradient in its parameter's layout.
        pairs = zip(parameters, grad_parameters, strict=True)
        return None, grad_x, *(torch.empty_like(p).copy_(grad) for p, grad in pairs)
