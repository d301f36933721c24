"""The residual block, basic or bottleneck, with one slot for attention."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from mmcv.cnn import build_conv_layer, build_norm_layer, build_plugin_layer
from torch import Tensor, nn

from ..layers import ChannelGate, WaveletAttention
from ..layers.conv import conv_norm, finish
from .attention import Attention, build_attention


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


class ResidualBlock(nn.Module):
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
        wavelet: str | None = None,
    ) -> None:
        super().__init__()
        self.out_channels = width * 4 if design.bottleneck else width
        projects = stride != 1 or in_channels != self.out_channels
        self.wavelet = WaveletAttention(wavelet) if wavelet else None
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
                raise ValueError(f"position must be in {positions}, got {plugin['position']!r}")
            step, cfg = positions.index(plugin["position"]), dict(plugin["cfg"])
            postfix = cfg.pop("postfix", "")
            name, layer = build_plugin_layer(cfg, postfix, in_channels=widths[step])
            if hasattr(self, name):
                raise ValueError(f"two plugins are named {name!r}; give one a postfix")
            self.add_module(name, layer)
            names[step].append(name)
        return names

    def norm(self, step: int) -> nn.Module:
        return getattr(self, self.norm_names[step])

    def _step(self, step: int, x: Tensor, residual: Tensor | None) -> Tensor:
        conv, plugins = getattr(self, f"conv{step + 1}"), self.plugin_names[step]
        attn = self.attn if step == self.attended_step else None
        if attn is None and not plugins:
            return conv_norm(conv, self.norm(step), x, residual, relu=True)
        x = conv_norm(conv, self.norm(step), x)
        if isinstance(attn, ChannelGate) and not plugins:
            return attn(x, residual, relu=True)
        if attn is not None:
            x = attn(x)
        # As in mmdet, plugins follow a step's ReLU, but precede the residual sum.
        x = finish(x, None, relu=residual is None)
        for name in plugins:
            x = getattr(self, name)(x)
        return x if residual is None else finish(x, residual, relu=True)

    def forward(self, x: Tensor) -> Tensor:
        shortcut = x
        if self.wavelet is not None:
            shortcut, detail = self.wavelet.bands(x)
            x = self.wavelet.attend(shortcut, detail)
        if self.downsample is not None:
            *pool, conv, norm = self.downsample
            shortcut = conv_norm(conv, norm, pool[0](shortcut) if pool else shortcut)
        last = len(self.norm_names) - 1
        for step in range(last):
            x = self._step(step, x, None)
        return self._step(last, x, shortcut)
