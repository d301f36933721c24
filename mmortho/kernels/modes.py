"""Questions about the mode that torch is running in, answered for every supported version."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.nn.modules import module as every_module

_is_compiling = getattr(torch.compiler, "is_compiling", None) or torch._utils.is_compiling
_AUTOCAST_TAKES_A_DEVICE = hasattr(torch, "get_autocast_dtype")  # torch 2.4


def is_capturing() -> bool:
    """Whether a compiler, tracer or ``torch.func`` transform is recording, and needs plain ops."""
    return _is_compiling() or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active()


def is_hooked(module: nn.Module) -> bool:
    return bool(
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
    )


def is_unobserved(x: Tensor, modules: Iterable[nn.Module] = ()) -> bool:
    """Whether nobody could tell if a kernel did the work of these modules on ``x``."""
    if is_capturing() or type(x) is not Tensor or not (x.is_cpu or x.is_cuda) or x.is_quantized:
        return False
    everywhere = (
        torch._C._len_torch_dispatch_stack()  # Such as FlopCounterMode
        or torch._C._len_torch_function_stack()
        or forward_ad._current_level >= 0
        or every_module._global_forward_hooks
        or every_module._global_forward_pre_hooks
        or every_module._global_backward_hooks
        or every_module._global_backward_pre_hooks
    )
    return not everywhere and not any(is_hooked(m) or "forward" in vars(m) for m in modules)


def is_exactly(module: nn.Module, kind: type) -> bool:
    """Quantisers and parametrisations change a layer's class or its weight's."""
    return type(module) is kind and type(module.weight) in (nn.Parameter, Tensor)


def without_autocast(x: Tensor) -> AbstractContextManager:
    # Other devices, and torch.fx's stand-ins for tensors, have no autocast to turn off.
    if isinstance(x, Tensor) and x.device.type in ("cpu", "cuda"):
        return torch.autocast(x.device.type, enabled=False)
    return nullcontext()


def cpu_compute_dtype(x: Tensor) -> torch.dtype:
    """The type in which a convolution of the CPU tensor ``x`` would run."""
    if x.dtype == torch.float64:
        return x.dtype
    if _AUTOCAST_TAKES_A_DEVICE:
        return torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else x.dtype
    return torch.get_autocast_cpu_dtype() if torch.is_autocast_cpu_enabled() else x.dtype


def needs_gradient(*tensors: Tensor | None) -> bool:
    return torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in tensors)


def is_channels_last(x: Tensor) -> bool:
    return x.is_contiguous(memory_format=torch.channels_last) and not x.is_contiguous()


def layout_of(x: Tensor) -> torch.memory_format:
    return torch.channels_last if is_channels_last(x) else torch.contiguous_format


def at_least_float32(x: Tensor) -> Tensor:
    return x if x.dtype == torch.float64 else x.float()
