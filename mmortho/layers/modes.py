"""Questions about the mode that torch is running in, answered for every supported version."""

import torch
from torch import Tensor

_is_compiling = getattr(torch.compiler, "is_compiling", None) or torch._utils.is_compiling
_AUTOCAST_TAKES_A_DEVICE = hasattr(torch, "get_autocast_dtype")  # torch 2.4


def is_capturing() -> bool:
    """Whether a compiler, tracer or ``torch.func`` transform is watching, and needs plain ops."""
    return _is_compiling() or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active()


def cpu_compute_dtype(x: Tensor) -> torch.dtype:
    """The type in which a convolution of the CPU tensor ``x`` would run."""
    if _AUTOCAST_TAKES_A_DEVICE:
        return torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else x.dtype
    return torch.get_autocast_cpu_dtype() if torch.is_autocast_cpu_enabled() else x.dtype


def is_channels_last(x: Tensor) -> bool:
    return x.is_contiguous(memory_format=torch.channels_last) and not x.is_contiguous()


def at_least_float32(x: Tensor) -> Tensor:
    return x if x.dtype == torch.float64 else x.float()
