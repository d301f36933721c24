"""The papers' baselines, from timm and mmcv, each with its neutral start.

In each, the layers before the zeroed one stay random, or no gradient would ever flow.
"""

from typing import Any

from mmcv.cnn import ContextBlock
from mmengine.registry import MODELS
from timm import layers
from torch import nn


def _hidden(channels: int, reduction: int) -> int:
    return max(channels // reduction, 1)


@MODELS.register_module()
class SeAttention(layers.SEModule):
    def __init__(self, in_channels: int, reduction: int = 16, **options: Any) -> None:
        hidden = _hidden(in_channels, reduction)
        super().__init__(in_channels, rd_channels=hidden, bias=False, **options)

    def start_neutral(self) -> float:
        nn.init.zeros_(self.fc2.weight)
        return 0.5


@MODELS.register_module()
class EcaAttention(layers.EcaModule):
    def __init__(self, in_channels: int, **options: Any) -> None:
        super().__init__(in_channels, **options)

    def start_neutral(self) -> float:
        nn.init.zeros_(self.conv.weight)
        return 0.5


@MODELS.register_module()
class CbamAttention(layers.cbam.CbamModule):
    def __init__(self, in_channels: int, reduction: int = 16, **options: Any) -> None:
        super().__init__(in_channels, rd_channels=_hidden(in_channels, reduction), **options)

    def start_neutral(self) -> float:
        for parameter in (self.channel.fc2.weight, *self.spatial.conv.bn.parameters()):
            nn.init.zeros_(parameter)
        return 0.25


@MODELS.register_module()
class GcAttention(ContextBlock):
    def __init__(self, in_channels: int, reduction: int = 16, **options: Any) -> None:
        ratio = (_hidden(in_channels, reduction) + 0.5) / in_channels  # mmcv rounds down.
        super().__init__(in_channels, ratio, **options)

    def start_neutral(self) -> float:
        for parameter in self.channel_add_conv[-1].parameters():
            nn.init.zeros_(parameter)
        return 1.0
