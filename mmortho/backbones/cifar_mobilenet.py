"""The WA paper's MobileNetV2."""

from collections.abc import Sequence
from typing import Any

from mmcv.cnn import ConvModule
from mmengine.registry import MODELS
from torch import Tensor, nn

from ..errors import UserError
from .attention import Attention, build_attention, build_wavelet
from .base import StagedBackbone
from .steps import Block, PlainSteps

# (expansion, channels, blocks, stride)
_STAGES = (
    (1, 16, 1, 1),
    (6, 24, 2, 1),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
)


def _conv(inputs: int, outputs: int, kernel: int = 1, relu: bool = True, **conv: int) -> nn.Module:
    return ConvModule(
        inputs,
        outputs,
        kernel,
        padding=kernel // 2,
        norm_cfg={"type": "BN"},
        act_cfg={"type": "ReLU"} if relu else None,
        **conv,
    )


class _InvertedResidual(Block):
    def __init__(
        self,
        inputs: int,
        outputs: int,
        expansion: int,
        stride: int,
        wavelet: nn.Module | None,
        attn: nn.Module | None,
    ) -> None:
        super().__init__()
        hidden = inputs * expansion
        self.expand = _conv(inputs, hidden)
        self.wavelet = wavelet or nn.Identity()
        self.depthwise = _conv(hidden, hidden, 3, stride=1 if wavelet else stride, groups=hidden)
        self.project = _conv(hidden, outputs, relu=False)
        self.attn = attn or nn.Identity()
        self.shortcut: nn.Module | None = None
        if stride == 1:
            self.shortcut = (
                nn.Identity() if inputs == outputs else _conv(inputs, outputs, relu=False)
            )

    def run(self, x: Tensor, steps: PlainSteps) -> Tensor:
        y = steps.call(self.attn, self.project(self.depthwise(self.wavelet(self.expand(x)))))
        return y if self.shortcut is None else y + self.shortcut(x)


@MODELS.register_module()
class CifarMobileNetV2(StagedBackbone):
    """Seven stages of inverted residuals, then the 1x1 convolution to 1280 channels as an eighth.

    Takes the arguments of :class:`StagedBackbone`, and:

    Args:
        wavelet_stages: Which of the stride-2 stages, 3, 4 and 6, downsample with the WA block.
        low_band_only: Downsample with LL alone, as a control.
        attention: As in :class:`AttentionResNet`; it follows the last norm of each block.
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
        super().__init__(len(_STAGES) + 1, **staging)
        if not set(wavelet_stages) <= {3, 4, 6}:
            raise UserError(f"wavelet_stages must be among 3, 4 and 6, got {wavelet_stages}")
        inputs = 32
        self.stem = _conv(in_channels, inputs, 3)
        stages = []
        for index, (expansion, outputs, length, stride) in enumerate(_STAGES):
            blocks: list[nn.Module] = []
            halver = build_wavelet(wavelet, low_band_only) if index + 1 in wavelet_stages else None
            for _ in range(length):
                attn = build_attention(attention, outputs, index)
                blocks.append(_InvertedResidual(inputs, outputs, expansion, stride, halver, attn))
                inputs, stride, halver = outputs, 1, None
            stages.append(blocks)
        self.set_stages([*stages, [_conv(inputs, 1280)]])
