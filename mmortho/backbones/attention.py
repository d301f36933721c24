"""What can sit in a block's attention slot: any registered layer that takes ``in_channels``."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import torch
from mmengine.registry import MODELS
from torch import nn

from ..errors import UserError
from ..layers import FcaAttention, LowBand, OrthoAttention, WaveletAttention, WaveNetAttention
from .gsop import GsopAttention

# Registered, they also serve as `plugins=` of a stock mmdet ResNet.
for _layer in (OrthoAttention, FcaAttention, WaveNetAttention, GsopAttention):
    MODELS.register_module(module=_layer)

KINDS = {
    "ortho": "OrthoAttention",
    "fca": "FcaAttention",
    "wavenet": "WaveNetAttention",
    "se": "SeAttention",
    "eca": "EcaAttention",
    "cbam": "CbamAttention",
    "gc": "GcAttention",
    "gsop": "GsopAttention",
}
_PER_STAGE = ("filter_size", "sampling_stride")

Attention = str | Mapping[str, Any] | None


def attention_class(name: object) -> type[nn.Module]:
    """The layer that a short name of :data:`KINDS`, or a registered one, stands for."""
    if isinstance(name, str):
        name = KINDS.get(name, name)
        if name in KINDS.values() and name not in MODELS.module_dict:
            import_module(".baselines", __package__)  # timm takes seconds to import.
        with MODELS.switch_scope_and_registry(None) as registry:
            found = registry.get(name)
    else:
        found = name
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        raise UserError(
            f"attention must be None, one of {tuple(KINDS)} or a registered layer, got {name!r}. "
            "For a layer of your own, name its module in custom_imports."
        )
    return found


def build_attention(attention: Attention, channels: int, stage: int = 0) -> nn.Module | None:
    """Build what ``"se"``, ``dict(kind="ortho", ...)`` or ``dict(type="MyLayer", ...)`` names.

    A ``filter_size`` or ``sampling_stride`` may be a sequence with one entry for each stage, which
    counts from 0.
    """
    if attention is None:
        return None
    options: dict[str, Any] = {"kind": attention} if isinstance(attention, str) else dict(attention)
    options.pop("_scope_", None)
    kind = attention_class(options.pop("type" if "type" in options else "kind", None))
    for name in _PER_STAGE:
        if isinstance(values := options.get(name), list | tuple):
            if stage >= len(values):
                raise UserError(f"{name} {values} has no entry for stage {stage + 1}")
            options[name] = values[stage]
    # The layer draws from a stream of its own, so one seed gives every attention the same network.
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(int(torch.randint(2**31, (), device="cpu")))
        return MODELS.build({"type": kind, "in_channels": channels, **options})


def build_wavelet(wavelet: str, low_band_only: bool) -> LowBand:
    return LowBand(wavelet) if low_band_only else WaveletAttention(wavelet)
