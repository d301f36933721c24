"""Large new maps on a CPU, without a page fault for every 4 KiB of them.

glibc takes each large block fresh from the kernel. Asking for huge pages on our own blocks avoids
most of the faults, and changes nothing else in the process.
"""

import ctypes
import math
import mmap
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .modes import layout_of

_LARGE = 2**22  # Bytes in two huge pages
_GROUP = 16
_LIBC = ctypes.CDLL(None) if hasattr(mmap, "MADV_HUGEPAGE") else None
memory_is_kept = False  # Set once the whole process reuses freed blocks, which then fault no more.


def is_large(like: Tensor, shape: Sequence[int]) -> bool:
    faults = _LIBC is not None and like.is_cpu and not memory_is_kept
    return faults and math.prod(shape) * like.element_size() >= _LARGE


def new_map(like: Tensor, shape: Sequence[int], layout: torch.memory_format) -> Tensor:
    """An uninitialised tensor of ``like``'s type and device."""
    y = torch.empty(shape, dtype=like.dtype, device=like.device, memory_format=layout)
    if _LIBC and is_large(like, shape):
        size = y.numel() * y.element_size()
        skipped = -y.data_ptr() % mmap.PAGESIZE
        length = (size - skipped) // mmap.PAGESIZE * mmap.PAGESIZE
        start = ctypes.c_void_p(y.data_ptr() + skipped)
        _LIBC.madvise(start, ctypes.c_size_t(length), mmap.MADV_HUGEPAGE)
    return y


def relu_gradient(grad: Tensor, rectified: Tensor) -> Tensor:
    if torch.is_grad_enabled():  # A second derivative is wanted.
        return torch.ops.aten.threshold_backward(grad, rectified, 0)
    passed = new_map(grad, grad.shape, layout_of(rectified))
    return torch.ops.aten.threshold_backward.grad_input(grad, rectified, 0, grad_input=passed)


def _channel_groups(image: Tensor) -> tuple[Tensor, ...]:
    """A (C, H, W) map as (C / 16, pixels, 16) views, each small enough for the cache."""
    return image.flatten(1).unflatten(0, (-1, _GROUP)).mT.split(2**18 // len(image) or 1, dim=1)


class _Rearranged(torch.autograd.Function):
    """torch's own transposition misses the cache at every value, and takes five times as long."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, layout: torch.memory_format) -> Tensor:
        ctx.layout = layout_of(x)
        y = new_map(x, x.shape, layout)
        for target, source in zip(y, x, strict=True):
            for part, given in zip(_channel_groups(target), _channel_groups(source), strict=True):
                part.copy_(given.contiguous())
        return y

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        return in_layout(grad, ctx.layout), None


def in_layout(x: Tensor, layout: torch.memory_format) -> Tensor:
    """``x.contiguous(memory_format=layout)``."""
    transposes = x.is_contiguous(memory_format=layout_of(x)) and layout_of(x) != layout
    if transposes and x.is_cpu and x.shape[1] % _GROUP == 0 and math.prod(x.shape[1:]) >= 2**18:
        return _Rearranged.apply(x, layout)
    return x.contiguous(memory_format=layout)
