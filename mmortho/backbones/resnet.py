"""The one ResNet behind OrthoNet, FcaNet, WAResNet and the controls."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from mmcv.cnn import build_conv_layer, build_norm_layer
from mmengine.registry import MODELS
from torch import Tensor, nn

from ..errors import UserError
from .attention import Attention, build_wavelet
from .base import StagedBackbone
from .block import BlockDesign, ResidualBlock
from .steps import PlainSteps


def _per_stage(name: str, values: Sequence | None, default: Sequence, count: int) -> Sequence:
    if values is not None and len(values) < count:
        raise UserError(f"{name} needs an entry for each of {count} stages, got {values}")
    return default if values is None else values


@MODELS.register_module()
class AttentionResNet(StagedBackbone):
    """ResNet with an attention slot in each block. With the slot empty it is mmdet's ResNet.

    Takes the arguments of mmdet's and mmseg's ResNets, those of :class:`StagedBackbone`, and:

    Args:
        attention: ``None``, a kind (one of :data:`.attention.KINDS`, such as ``"se"``),
            ``dict(kind=..., **options)``, or ``dict(type=...)`` of a registered layer.
        variant: ``"standard"`` puts attention after a block's last norm; ``"mod"`` after the norm
            of its last 3x3 convolution; ``"last"`` is standard, in each stage's last block only.
        wavelet_stages: The stages, counted from 1, that downsample with the WA block.
        wavelet: The WA block's wavelet.
        low_band_only: Downsample with LL alone, as a control.
    """

    # depth: (bottleneck, blocks in each stage)
    layouts: ClassVar[Mapping[int, tuple[bool, Sequence[int]]]] = {
        18: (False, (2, 2, 2, 2)),
        34: (False, (3, 4, 6, 3)),
        50: (True, (3, 4, 6, 3)),
        101: (True, (3, 4, 23, 3)),
        152: (True, (3, 8, 36, 3)),
    }

    def __init__(
        self,
        depth: int = 50,
        *,
        attention: Attention = None,
        variant: str = "standard",
        wavelet_stages: Sequence[int] = (),
        wavelet: str = "haar",
        low_band_only: bool = False,
        in_channels: int = 3,
        stem_channels: int | None = None,
        base_channels: int = 64,
        num_stages: int | None = None,
        strides: Sequence[int] | None = None,
        dilations: Sequence[int] | None = None,
        multi_grid: Sequence[int] | None = None,
        contract_dilation: bool = False,
        style: str = "pytorch",
        deep_stem: bool = False,
        avg_down: bool = False,
        conv_cfg: dict | None = None,
        norm_cfg: dict | None = None,
        dcn: dict | None = None,
        stage_with_dcn: Sequence[bool] | None = None,
        plugins: Sequence[dict] | None = None,
        zero_init_residual: bool = True,
        pretrained: str | None = None,
        **staging: Any,
    ) -> None:
        for name, value, choices in (
            ("depth", depth, tuple(self.layouts)),
            ("variant", variant, ("standard", "mod", "last")),
            ("style", style, ("pytorch", "caffe")),
        ):
            if value not in choices:
                raise UserError(f"{name} must be one of {choices}, got {value!r}")
        bottleneck, depths = self.layouts[depth]
        count = len(depths) if num_stages is None else num_stages
        if not 1 <= count <= len(depths):
            raise UserError(f"num_stages must be from 1 to {len(depths)}, got {num_stages}")
        if pretrained:  # mmseg's segmentors hand their `pretrained` to the backbone.
            staging["init_cfg"] = {"type": "Pretrained", "checkpoint": pretrained}
        super().__init__(count, **staging)
        self.depth = depth
        self.style = style
        self.zero_init_residual = zero_init_residual

        strides = _per_stage("strides", strides, (1, 2, 2, 2), count)
        dilations = _per_stage("dilations", dilations, (1, 1, 1, 1), count)
        stage_with_dcn = _per_stage("stage_with_dcn", stage_with_dcn, (False,) * 4, count)
        halving = [index + 1 for index in range(count) if strides[index] == 2]
        if not set(wavelet_stages) <= set(halving):
            raise UserError(
                f"wavelet_stages must be among the stages of stride 2, {halving}, "
                f"got {wavelet_stages}"
            )
        dcn = dict(dcn or {})
        if dcn.pop("fallback_on_stride", False):
            dcn = {}
        norm_cfg = norm_cfg or {"type": "BN"}
        channels = stem_channels or base_channels
        self.build_stem(in_channels, channels, deep_stem, conv_cfg, norm_cfg)

        stages = []
        for index, length in enumerate(depths[:count]):
            design = BlockDesign(
                stage=index,
                bottleneck=bottleneck,
                attention=attention,
                attend_after_3x3=variant == "mod",
                stride_first=style == "caffe",
                avg_down=avg_down,
                conv_cfg=conv_cfg,
                norm_cfg=norm_cfg,
                dcn=dcn if stage_with_dcn[index] else None,
                plugins=[p for p in plugins or () if not p.get("stages") or p["stages"][index]],
            )
            rates = [dilations[index]] * length
            if multi_grid and index == count - 1:
                rates = list(multi_grid)
            elif contract_dilation:
                rates[0] = max(rates[0] // 2, 1)
            designs = [design] * length
            if variant == "last":
                designs[:-1] = [replace(design, attention=None)] * (length - 1)
            width, stride = base_channels * 2**index, strides[index]
            halver = build_wavelet(wavelet, low_band_only) if index + 1 in wavelet_stages else None
            first = ResidualBlock(designs[0], channels, width, stride, rates[0], halver)
            channels = first.out_channels
            rest = (
                ResidualBlock(designs[i], channels, width, 1, rates[i]) for i in range(1, length)
            )
            stages.append([first, *rest])
        self.feat_dim = channels
        self.set_stages(stages)

    def build_stem(
        self, in_channels: int, channels: int, deep: bool, conv_cfg: dict | None, norm_cfg: dict
    ) -> None:
        if deep:
            half = channels // 2
            layers = []
            for inputs, outputs, stride in (
                (in_channels, half, 2),
                (half, half, 1),
                (half, channels, 1),
            ):
                conv = build_conv_layer(conv_cfg, inputs, outputs, 3, stride, 1, bias=False)
                layers += [conv, build_norm_layer(norm_cfg, outputs)[1], nn.ReLU(inplace=True)]
            self.stem = nn.Sequential(*layers)
        else:
            self.conv1 = build_conv_layer(conv_cfg, in_channels, channels, 7, 2, 3, bias=False)
            self.add_module(*build_norm_layer(norm_cfg, channels, postfix=1))
        self.maxpool: nn.Module = nn.MaxPool2d(3, stride=2, padding=1)

    def forward_stem(self, x: Tensor, steps: PlainSteps) -> Tensor:
        if self._stem_names[0] == "stem":
            return super().forward_stem(x, steps)
        conv, norm, pool = [getattr(self, name) for name in self._stem_names]
        return pool(steps.conv_norm(conv, norm, x, relu=True))

    def get_layer_depth(self, param_name: str, prefix: str = "") -> tuple[int, int]:
        """A parameter's depth and the number of depths, as MMPretrain's ResNet counts them.

        The stem is 0 and the head is last. The first and last stages count once, and the others
        once for every few blocks.
        """
        lengths = [len(stage) for stage in self.stages]
        shared = (4, 4) if self.depth == 152 else (2, 3)
        groups = [max(lengths), *shared, max(lengths)][: len(lengths)]
        depths = [math.ceil(length / group) for length, group in zip(lengths, groups, strict=True)]
        count = sum(depths) + 2
        if not param_name.startswith(prefix):
            return count - 1, count
        if not (place := re.match(r"layer(\d+)\.(\d+)\.", param_name.removeprefix(prefix))):
            return 0, count
        stage, block = int(place[1]) - 1, int(place[2])
        return 1 + sum(depths[:stage]) + block // groups[stage], count

    def init_from_scratch(self) -> None:
        super().init_from_scratch()
        if self.zero_init_residual:
            for block in self.modules():
                if isinstance(block, ResidualBlock):
                    nn.init.zeros_(block.norm(-1).get_parameter("weight"))
