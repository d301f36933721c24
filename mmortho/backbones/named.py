"""The papers' ResNets. Each takes every argument of :class:`AttentionResNet` besides its own."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from mmcv.cnn import build_conv_layer, build_norm_layer
from mmengine.registry import MODELS
from torch import nn

from ..errors import UserError
from ..layers.filters import Frequencies
from .resnet import AttentionResNet


@MODELS.register_module()
class OrthoNet(AttentionResNet):
    """OrthoNet, or OrthoNet-MOD with ``variant="mod"`` (arXiv 2311.03071).

    The options are those of :class:`mmortho.layers.OrthoAttention`, with a filter size per stage.
    """

    def __init__(
        self,
        depth: int = 50,
        variant: str = "standard",
        *,
        filter_sizes: Sequence[int] = (64, 32, 16, 8),
        reduction: int = 16,
        group_size: int | str = 1,
        orthogonal: bool = True,
        learn_filters: bool = False,
        **resnet: Any,
    ) -> None:
        attention = dict(
            kind="ortho",
            filter_size=filter_sizes,
            reduction=reduction,
            group_size=group_size,
            orthogonal=orthogonal,
            learn_filters=learn_filters,
        )
        super().__init__(depth, attention=attention, variant=variant, **resnet)


@MODELS.register_module()
class FcaNet(AttentionResNet):
    """FcaNet (arXiv 2012.11879): ``"top16"`` is FcaNet-TS and ``"low2"`` is FcaNet-LF."""

    def __init__(
        self,
        depth: int = 50,
        frequencies: Frequencies = "top16",
        *,
        filter_sizes: Sequence[int] = (56, 28, 14, 7),
        reduction: int = 16,
        **resnet: Any,
    ) -> None:
        attention = dict(
            kind="fca", filter_size=filter_sizes, frequencies=frequencies, reduction=reduction
        )
        super().__init__(depth, attention=attention, **resnet)


@MODELS.register_module()
class WAResNet(AttentionResNet):
    """Wavelet attention (arXiv 2201.09271) in the ImageNet layout, which the paper does not cover.

    By default only the last stage uses it, the placement that did best on CIFAR.
    """

    def __init__(
        self,
        depth: int = 50,
        wavelet: str = "haar",
        wavelet_stages: Sequence[int] = (4,),
        **resnet: Any,
    ) -> None:
        super().__init__(depth, wavelet=wavelet, wavelet_stages=wavelet_stages, **resnet)


@MODELS.register_module()
class CifarResNet(AttentionResNet):
    """ResNet-20, -32 and -56, which the WA paper calls ResNet18, 34 and 50."""

    layouts: ClassVar[Mapping[int, tuple[bool, Sequence[int]]]] = {
        depth: (False, [(depth - 2) // 6] * 3) for depth in (20, 32, 56)
    }

    def __init__(self, depth: int = 20, base_channels: int = 16, **resnet: Any) -> None:
        super().__init__(depth, base_channels=base_channels, **resnet)

    def build_stem(
        self, in_channels: int, channels: int, deep: bool, conv_cfg: dict | None, norm_cfg: dict
    ) -> None:
        if deep:
            raise UserError("a CIFAR ResNet has no deep stem")
        self.conv1 = build_conv_layer(conv_cfg, in_channels, channels, 3, 1, 1, bias=False)
        self.add_module(*build_norm_layer(norm_cfg, channels, postfix=1))
        self.maxpool = nn.Identity()
