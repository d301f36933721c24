"""Starting a network with attention from the weights of a plain ResNet."""

from typing import Any

import torch
from torch import nn

# By class, the tensors whose zeros make a layer multiply by a constant, and that constant. The
# layers before them stay random, or no gradient would ever flow.
_NEUTRAL = {
    "ChannelGate": (("fc2.weight",), 0.5),
    "SEModule": (("fc2.weight",), 0.5),
    "EcaModule": (("conv.weight",), 0.5),
    "CbamModule": (("channel.fc2.weight", "spatial.conv.bn.weight", "spatial.conv.bn.bias"), 0.25),
    "ContextBlock": (("channel_add_conv.3.weight", "channel_add_conv.3.bias"), 1.0),
}
_LL_GAIN = 2


@torch.no_grad()
def neutralise_attention(block: Any) -> None:
    """Make the gate a constant and undo it in the norm before, so the block computes as it did."""
    kinds = (kind.__name__ for kind in type(block.attn).__mro__)
    names, factor = next(_NEUTRAL[kind] for kind in kinds if kind in _NEUTRAL)
    for name in names:
        nn.init.zeros_(block.attn.get_parameter(name))
    for parameter in block.norm(block.attended_step).parameters():
        parameter /= factor


@torch.no_grad()
def undo_wavelet_gain(block: Any) -> None:
    """Halve the two convolutions that read LL. Smoothing remains, so this start is not exact."""
    block.conv1.weight /= _LL_GAIN
    block.downsample[-2].weight /= _LL_GAIN
