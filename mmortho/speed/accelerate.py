"""The speed-ups that keep float32 results, for training and inference alike."""

import sys
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from ..layers import ChannelGate
from ..layers.conv import FusedConv2d
from ..layers.products import FastLinear
from .allocator import GrowthLimit, keep_freed_memory


def to_float32(module: nn.Module, inputs: Any, outputs: Any) -> Any:
    """A forward hook. Half precision has too few digits for box coordinates and score ranks."""
    halves = (torch.bfloat16, torch.float16)
    return tree_map_only(Tensor, lambda x: x.float() if x.dtype in halves else x, outputs)


def _swap_layers(root: nn.Module) -> None:
    for module in root.modules():
        plain = type(module) is nn.Conv2d and module.padding_mode == "zeros"
        if plain and not isinstance(module.padding, str):
            module.__class__ = FusedConv2d
            module.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        elif type(module) is nn.Linear and module.weight.numel() >= 2**20:
            module.__class__ = FastLinear
        elif isinstance(module, ChannelGate) and module.filters.dim() == 3:
            module.filters.data = module.filters.data.permute(1, 2, 0).contiguous().permute(2, 0, 1)


def accelerate(model: nn.Module) -> nn.Module:
    """Switch ``model`` to fused, channels-last layers, in place. Call it before wrapping in DDP.

    It covers our backbones, and the necks and heads that are known to take channels-last maps.
    Models on other backbones keep their layout.
    """
    if getattr(model, "_accelerated", False):
        return model
    parts = list(model.children()) if hasattr(model, "backbone") else [model]
    if "mmdet.models" in sys.modules:
        from . import detection

        detection.swap_heads(model)
        for head in detection.heads(model):
            head.register_forward_hook(to_float32)
        if not detection.takes_channels_last(model):
            parts = []
    if hasattr(getattr(model, "backbone", model), "stages"):
        for part in parts:
            _swap_layers(part)
    if next(model.parameters()).is_cpu and keep_freed_memory():
        getattr(model, "backbone", model).register_forward_pre_hook(GrowthLimit())
    model._accelerated = True  # type: ignore[assignment]
    return model
