"""Starting a network with attention from the weights of a plain ResNet."""

from typing import Any

import torch

from ..errors import UserError

_LL_GAIN = 2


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
    for parameter in block.norm(block.attended_step).parameters():
        parameter /= factor
    return True


@torch.no_grad()
def undo_wavelet_gain(block: Any) -> None:
    """Halve the two convolutions that read LL. Smoothing remains, so this start is not exact."""
    block.conv1.weight /= _LL_GAIN
    block.downsample[-2].weight /= _LL_GAIN
