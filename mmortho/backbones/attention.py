"""What can sit in a block's attention slot: any registered layer that takes ``in_channels``."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from mmengine.registry import MODELS
from torch import nn

from ..errors import UserError
from ..layers import FcaAttention, OrthoAttention

# Registered, they also serve as `plugins=` of a stock mmdet ResNet.
MODELS.register_module(module=OrthoAttention)
MODELS.register_module(module=FcaAttention)

KINDS = {
    "ortho": "OrthoAttention",
    "fca": "FcaAttention",
    "se": "SeAttention",
    "eca": "EcaAttention",
    "cbam": "CbamAttention",
    "gc": "GcAttention",
}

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

    A ``filter_size`` may be a sequence with one entry for each stage, which counts from 0.
    """
    if attention is None:
        return None
    options: dict[str, Any] = {"kind": attention} if isinstance(attention, str) else dict(attention)
    options.pop("_scope_", None)
    kind = attention_class(options.pop("type" if "type" in options else "kind", None))
    if isinstance(sizes := options.get("filter_size"), list | tuple):
        if stage >= len(sizes):
            raise UserError(f"the filter sizes {sizes} have no entry for stage {stage + 1}")
        options["filter_size"] = sizes[stage]
    return MODELS.build({"type": kind, "in_channels": channels, **options})
