"""Starting a network with attention from the weights of a plain ResNet."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from ..errors import UserError

_LL_GAIN = 2


def _scales_by(layer: nn.Module, factor: float, channels: Tensor) -> bool:
    x = torch.randn(2, len(channels), 8, 8, generator=torch.Generator().manual_seed(0)).to(channels)
    return torch.allclose(copy.deepcopy(layer).eval()(x), x * factor, rtol=1e-2, atol=1e-4)


@torch.no_grad()
def neutralise_attention(block: Any) -> bool:
    """Make the attention a constant and undo it in the norm before, so that nothing changes.

    A layer's ``start_neutral()`` returns that constant. False if it has no such method.
    """
    if not hasattr(block.attn, "start_neutral"):
        return False
    factor = block.attn.start_neutral()
    if not isinstance(factor, int | float) or not factor > 0:
        name = type(block.attn).__name__
        raise UserError(f"{name}.start_neutral() must return a positive number, got {factor!r}.")
    norm = block.norm(block.attended_step)
    if not _scales_by(block.attn, factor, norm.weight):
        name = type(block.attn).__name__
        raise UserError(f"After start_neutral(), {name} must return its input times {factor}.")
    for parameter in norm.parameters():
        parameter /= factor
    return True


@torch.no_grad()
def undo_wavelet_gain(block: Any) -> None:
    """Halve the two convolutions that read LL. Smoothing remains, so this start is not exact."""
    block.conv1.weight /= _LL_GAIN
    block.downsample[-2].weight /= _LL_GAIN
