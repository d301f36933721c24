"""The speed-ups that keep float32 results, for training and inference alike."""

import sys
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from ..kernels import pages
from ..kernels.conv import fast_conv, is_ordinary_conv, takes_any_layout
from ..kernels.products import fast_linear
from ..layers import ChannelGate
from .allocator import GrowthLimit, keep_freed_memory


def to_float32(module: nn.Module, inputs: object, outputs: object) -> object:
    """A forward hook. Half precision has too few digits for box coordinates and score ranks."""
    halves = (torch.bfloat16, torch.float16)
    return tree_map_only(Tensor, lambda x: x.float() if x.dtype in halves else x, outputs)


def _inside(root: nn.Module, allowed: Callable[[nn.Module], bool]) -> Iterator[nn.Module]:
    for child in filter(allowed, root.children()):
        yield child
        yield from _inside(child, allowed)


def _store_channels_last(module: nn.Module) -> None:
    if isinstance(module, nn.Conv2d) and is_ordinary_conv(module):
        # A 1x1 weight's layout would only decide which kernel a CPU takes for small maps.
        if module.kernel_size != (1, 1) or not module.weight.is_cpu:
            module.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    elif isinstance(module, ChannelGate) and module.filters.dim() == 3:
        module.filters.data = module.filters.data.permute(1, 2, 0).contiguous().permute(2, 0, 1)


def _speed_up(module: nn.Module) -> None:
    # The class stays, since FLOP counters and quantisers look layers up by it.
    _store_channels_last(module)
    if isinstance(module, nn.Conv2d) and is_ordinary_conv(module):
        module.forward = partial(fast_conv, module)  # type: ignore[method-assign]
    elif type(module) is nn.Linear and module.weight.numel() >= 2**20:
        module.forward = partial(fast_linear, module)  # type: ignore[method-assign]


def _is_mmcv_op(module: nn.Module) -> bool:
    return any(kind.__module__.startswith("mmcv.ops") for kind in type(module).__mro__)


def accelerate(model: nn.Module) -> nn.Module:
    """Switch ``model`` to faster, channels-last layers, in place. Call it before wrapping in DDP.

    Our backbones fuse their layers by themselves. This extends their layout to the necks and heads
    that are known to take it; compiled mmcv's ops would misread it.
    """
    if getattr(model, "_accelerated", False):
        return model
    backbone = getattr(model, "backbone", model)
    rest = list(_inside(model, lambda part: part is not backbone)) if backbone is not model else []
    is_ours = hasattr(backbone, "output_layout")
    channels_last, ops = is_ours, set(filter(_is_mmcv_op, rest))
    if "mmdet.models" in sys.modules:
        from . import detection

        ops -= detection.swap_heads(model)
        for head in detection.heads(model):
            head.register_forward_hook(to_float32)
        channels_last = is_ours and detection.takes_channels_last(model)
    if channels_last and not ops:
        backbone.output_layout = torch.channels_last
        for module in _inside(backbone, takes_any_layout):
            _store_channels_last(module)
        for module in rest:
            _speed_up(module)
    if next(model.parameters()).is_cpu and keep_freed_memory():
        backbone.register_forward_pre_hook(GrowthLimit())
        pages.memory_is_kept = True
    model._accelerated = True  # type: ignore[assignment]
    return model
