"""The residual block, basic or bottleneck, with one slot for attention."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from mmcv.cnn import build_conv_layer, build_norm_layer, build_plugin_layer
from torch import Tensor, nn

from ..errors import UserError
from ..layers import LowBand
from .attention import Attention, build_attention
from .steps import Block, PlainSteps


@dataclass(frozen=True)
class BlockDesign:
    """The choices that all blocks of a stage share."""

    stage: int
    bottleneck: bool
    attention: Attention = None
    attend_after_3x3: bool = False
    stride_first: bool = False
    avg_down: bool = False
    conv_cfg: dict | None = None
    norm_cfg: dict = field(default_factory=lambda: {"type": "BN"})
    dcn: dict | None = None
    plugins: Sequence[dict] = ()


class ResidualBlock(Block):
    """Two or three steps of convolution, norm and ReLU, named as in torchvision.

    Attention sits between one step's norm and its ReLU (or the residual sum). With a ``wavelet``,
    the WA block does the downsampling: Z feeds the steps and LL the shortcut.
    """

    def __init__(
        self,
        design: BlockDesign,
        in_channels: int,
        width: int,
        stride: int = 1,
        dilation: int = 1,
        wavelet: LowBand | None = None,
    ) -> None:
        super().__init__()
        self.out_channels = width * 4 if design.bottleneck else width
        projects = stride != 1 or in_channels != self.out_channels
        self.wavelet = wavelet
        stride = 1 if wavelet else stride

        # (channels, kernel, stride, dilation) of each step
        if design.bottleneck:
            first, second = (stride, 1) if design.stride_first else (1, stride)
            steps = [(width, 1, first, 1), (width, 3, second, dilation), (width * 4, 1, 1, 1)]
        else:
            steps = [(width, 3, stride, dilation), (width, 3, 1, 1)]
        self.norm_names: list[str] = []
        channels = in_channels
        for number, (outputs, kernel, step_stride, rate) in enumerate(steps, start=1):
            conv_cfg = design.dcn if design.dcn and number == 2 else design.conv_cfg
            geometry = {"stride": step_stride, "padding": kernel // 2 * rate, "dilation": rate}
            conv = build_conv_layer(conv_cfg, channels, outputs, kernel, bias=False, **geometry)
            norm_name, norm = build_norm_layer(design.norm_cfg, outputs, postfix=number)
            self.add_module(f"conv{number}", conv)
            self.add_module(norm_name, norm)
            self.norm_names.append(norm_name)
            channels = outputs

        self.attended_step = 1 if design.attend_after_3x3 else len(steps) - 1
        self.attn = build_attention(design.attention, steps[self.attended_step][0], design.stage)
        self.downsample = self._shortcut(design, in_channels, stride) if projects else None
        self.plugin_names = self._add_plugins(design.plugins, [step[0] for step in steps])

    def _shortcut(self, design: BlockDesign, in_channels: int, stride: int) -> nn.Sequential:
        pool = []
        if design.avg_down:
            pool, stride = [nn.AvgPool2d(stride, ceil_mode=True, count_include_pad=False)], 1
        return nn.Sequential(
            *pool,
            build_conv_layer(
                design.conv_cfg, in_channels, self.out_channels, 1, stride, bias=False
            ),
            build_norm_layer(design.norm_cfg, self.out_channels)[1],
        )

    def _add_plugins(self, plugins: Sequence[dict], widths: Sequence[int]) -> list[list[str]]:
        positions = [f"after_conv{number + 1}" for number in range(len(widths))]
        names: list[list[str]] = [[] for _ in widths]
        for plugin in plugins:
            if plugin["position"] not in positions:
                raise UserError(f"position must be in {positions}, got {plugin['position']!r}")
            step, cfg = positions.index(plugin["position"]), dict(plugin["cfg"])
            postfix = cfg.pop("postfix", "")
            name, layer = build_plugin_layer(cfg, postfix, in_channels=widths[step])
            if hasattr(self, name):
                raise UserError(f"two plugins are named {name!r}; give one a postfix")
            self.add_module(name, layer)
            names[step].append(name)
        return names

    def norm(self, step: int) -> nn.Module:
        return getattr(self, self.norm_names[step])

    def _step(self, step: int, x: Tensor, residual: Tensor | None, steps: PlainSteps) -> Tensor:
        conv, norm = getattr(self, f"conv{step + 1}"), self.norm(step)
        plugins = self.plugin_names[step]
        # As in mmdet, plugins follow a step's ReLU, but precede the residual sum.
        ending = (None, residual is None) if plugins else (residual, True)
        if self.attn is not None and step == self.attended_step:
            x = steps.attend(self.attn, steps.conv_norm(conv, norm, x), *ending)
        else:
            x = steps.conv_norm(conv, norm, x, *ending)
        for name in plugins:
            x = steps.call(getattr(self, name), x)
        return steps.finish(x, residual, True) if plugins and residual is not None else x

    def run(self, x: Tensor, steps: PlainSteps) -> Tensor:
        shortcut = x
        if self.wavelet is not None:
            x, shortcut = steps.split(self.wavelet, x)
        if self.downsample is not None:
            shortcut = steps.project(self.downsample, shortcut)
        last = len(self.norm_names) - 1
        for step in range(last):
            x = self._step(step, x, None, steps)
        return self._step(last, x, shortcut, steps)
