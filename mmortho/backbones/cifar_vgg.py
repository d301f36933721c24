"""The WA paper's VGG16bn."""

from collections.abc import Sequence
from typing import Any

from mmengine.registry import MODELS
from torch import Tensor, nn

from ..errors import UserError
from .attention import Attention, build_attention, build_wavelet
from .base import StagedBackbone
from .steps import Block, PlainSteps

_STAGES = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))  # (channels, convolutions)


class _ConvBlock(Block):
    def __init__(self, in_channels: int, channels: int, attn: nn.Module | None) -> None:
        super().__init__()
        self.conv = nn.Conv2d(in_channels, channels, 3, padding=1)
        self.bn = nn.BatchNorm2d(channels)
        self.attn = attn

    def run(self, x: Tensor, steps: PlainSteps) -> Tensor:
        x = steps.conv_norm(self.conv, self.bn, x, relu=self.attn is None)
        return x if self.attn is None else steps.attend(self.attn, x, None, relu=True)


@MODELS.register_module()
class CifarVGG(StagedBackbone):
    """VGG16bn's five stages. Takes the arguments of :class:`StagedBackbone`, and:

    Args:
        wavelet_stages: The stages, from 1 to 5, whose max pooling becomes the WA block.
        low_band_only: Downsample with LL alone, as a control.
        attention: As in :class:`AttentionResNet`; it follows the last norm of each stage.
    """

    def __init__(
        self,
        wavelet_stages: Sequence[int] = (),
        wavelet: str = "haar",
        attention: Attention = None,
        in_channels: int = 3,
        low_band_only: bool = False,
        **staging: Any,
    ) -> None:
        super().__init__(len(_STAGES), **staging)
        if not set(wavelet_stages) <= {1, 2, 3, 4, 5}:
            raise UserError(f"wavelet_stages must be from 1 to 5, got {wavelet_stages}")
        stages = []
        for index, (channels, length) in enumerate(_STAGES):
            blocks: list[nn.Module] = []
            for position in range(1, length + 1):
                attn = build_attention(attention if position == length else None, channels, index)
                blocks.append(_ConvBlock(in_channels, channels, attn))
                in_channels = channels
            halver = build_wavelet(wavelet, low_band_only) if index + 1 in wavelet_stages else None
            stages.append([*blocks, halver or nn.MaxPool2d(2, ceil_mode=True)])
        self.set_stages(stages)
