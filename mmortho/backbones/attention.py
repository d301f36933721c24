"""What can sit in a block's attention slot: our two gates, and the papers' baselines."""

from collections.abc import Mapping
from typing import Any

from mmcv.cnn import ContextBlock
from mmengine.registry import MODELS
from torch import nn

from ..layers import FcaAttention, OrthoAttention

# Registered, they also serve as `plugins=` of a stock mmdet ResNet.
MODELS.register_module(module=OrthoAttention)
MODELS.register_module(module=FcaAttention)

_GATES = {"ortho": OrthoAttention, "fca": FcaAttention}
KINDS = (*_GATES, "se", "eca", "cbam", "gc")

Attention = str | Mapping[str, Any] | None


def build_attention(attention: Attention, channels: int, stage: int = 0) -> nn.Module | None:
    """Build the layer that ``"se"`` or ``dict(kind="ortho", ...)`` names.

    A ``filter_size`` may be a sequence with one entry for each stage, which counts from 0.
    """
    if attention is None:
        return None
    options: dict[str, Any] = {"kind": attention} if isinstance(attention, str) else dict(attention)
    kind = options.pop("kind", None)
    if kind not in KINDS:
        raise ValueError(f"attention must be None or one of {KINDS}, got {attention!r}")
    if isinstance(sizes := options.get("filter_size"), list | tuple):
        if stage >= len(sizes):
            raise ValueError(f"the filter sizes {sizes} have no entry for stage {stage + 1}")
        options["filter_size"] = sizes[stage]
    if kind in _GATES:
        return _GATES[kind](channels, **options)

    from timm import layers  # It takes seconds to import, and only the baselines need it.

    if kind == "eca":
        return layers.EcaModule(channels, **options)
    hidden = max(channels // options.pop("reduction", 16), 1)
    if kind == "se":
        return layers.SEModule(channels, rd_channels=hidden, bias=False, **options)
    if kind == "cbam":
        return layers.cbam.CbamModule(channels, rd_channels=hidden, **options)
    return ContextBlock(channels, ratio=(hidden + 0.5) / channels, **options)
