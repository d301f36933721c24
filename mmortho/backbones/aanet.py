"""Attention-augmented convolutions (AANet, arXiv 1904.09925), a baseline of the OrthoNets paper."""

from typing import Any

import torch
import torch.nn.functional as F
from mmengine.registry import MODELS
from torch import Tensor, nn

from ..errors import UserError
from .resnet import AttentionResNet

_HEADS = 8
_LEAST_KEY_CHANNELS = 160
# For stages 2 to 4: the side of the map that is attended to, on a 224x224 image
_SIDES = (14, 14, 7)


def _by_offset(table: Tensor, length: int) -> Tensor:
    """(length, length, D): the embedding of j - i. Offsets beyond the table take its last one."""
    reach, places = table.shape[0] // 2, torch.arange(length, device=table.device)
    return table[(places - places[:, None]).clamp(-reach, reach) + reach]


class AugmentedConv(nn.Module):
    """A convolution that gives up a tenth of its outputs to self-attention over all positions.

    The logit of position i for j is ``q_i . (k_j + height[y_j - y_i] + width[x_j - x_i])``, over
    the root of a head's depth.

    Args:
        conv: The 3x3 convolution whose place it takes.
        side: The largest map whose every offset has an embedding of its own.
        pooled: Attend on a map of half the size, and enlarge the result.
    """

    def __init__(self, conv: Any, side: int, pooled: bool = False) -> None:
        super().__init__()
        inputs, outputs = conv.in_channels, conv.out_channels
        keys = max(outputs // 5 // _HEADS * _HEADS, _LEAST_KEY_CHANNELS)
        values = max(outputs // 10 // _HEADS, 1) * _HEADS
        geometry = {name: getattr(conv, name) for name in ("stride", "padding", "dilation")}
        self.conv = nn.Conv2d(inputs, outputs - values, 3, bias=False, **geometry)
        strides = [conv.stride[0], 2 if pooled else 1]
        self.pool = nn.Sequential(
            *(
                nn.AvgPool2d(3, stride, 1, count_include_pad=False)
                for stride in strides
                if stride > 1
            )
        )
        self.pooled, self.widths = pooled, [keys, keys, values]
        self.qkv = nn.Conv2d(inputs, sum(self.widths), 1, bias=False)
        self.project = nn.Conv2d(values, values, 1, bias=False)
        depth = keys // _HEADS
        self.height = nn.Parameter(torch.randn(2 * side - 1, depth) * depth**-0.5)
        self.width = nn.Parameter(torch.randn(2 * side - 1, depth) * depth**-0.5)

    def attend(self, x: Tensor) -> Tensor:
        batch, _, rows, columns = x.shape
        q, k, v = (
            part.reshape(batch, _HEADS, -1, rows * columns).transpose(2, 3)
            for part in self.qkv(x).split(self.widths, 1)
        )
        q = q * q.shape[-1] ** -0.5
        grid = q.reshape(batch, _HEADS, rows, columns, -1)
        down = torch.einsum("nhyxd,yvd->nhyxv", grid, _by_offset(self.height, rows))
        across = torch.einsum("nhyxd,xud->nhyxu", grid, _by_offset(self.width, columns))
        relative = (down[..., :, None] + across[..., None, :]).flatten(4).flatten(2, 3)
        attended = (q @ k.transpose(2, 3) + relative).softmax(-1) @ v
        return self.project(attended.transpose(2, 3).reshape(batch, -1, rows, columns))

    def forward(self, x: Tensor) -> Tensor:
        local, attended = self.conv(x), self.attend(self.pool(x))
        if self.pooled:
            attended = F.interpolate(attended, local.shape[2:], mode="bilinear")
        return torch.cat([local, attended], 1)


@MODELS.register_module()
class AANet(AttentionResNet):
    """From stage 2 on, each block's last 3x3 convolution is an :class:`AugmentedConv`."""

    def __init__(self, depth: int = 50, **resnet: Any) -> None:
        if resnet.get("dcn") or resnet.get("conv_cfg"):
            raise UserError("AANet has its own 3x3 convolutions, so it takes no dcn or conv_cfg.")
        super().__init__(depth, **resnet)
        for index, (stage, side) in enumerate(zip(self.stages[1:], _SIDES, strict=False)):
            for block in stage:
                block.conv2 = AugmentedConv(block.conv2, side, pooled=index == 0)
        self.train()  # Freezes the new layers of frozen stages.
