"""A fast copy of a model, for inference."""

import copy
import warnings
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import torch
from torch import nn

from ..kernels.conv import PreparedWeights
from .accelerate import accelerate, to_float32
from .compilation import compile_trunk
from .precision import DTYPES, best_half_precision


def _in_own_precision(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        device, half = next(self.parameters()).device.type, self._precision != "fp32"
        dtype = DTYPES[self._precision] if half else None
        with torch.no_grad(), torch.autocast(device, dtype, enabled=half):
            return method(self, *args, **kwargs)

    return call


@cache
def _inference_class(base: type) -> type:
    class Optimized(base):  # type: ignore[misc]
        def train(self, mode: bool = True) -> Any:
            if mode:
                raise RuntimeError("An optimised model is for inference; train the original.")
            return super().train(False)

        def __reduce_ex__(self, protocol: Any) -> tuple:
            return _blank_optimized, (base,), self.__dict__  # pickle cannot name this class.

    for name in ("forward", "predict", "extract_feat"):
        if hasattr(base, name):
            setattr(Optimized, name, _in_own_precision(getattr(base, name)))
    Optimized.__name__ = base.__name__
    return Optimized


def _blank_optimized(base: type) -> Any:
    return object.__new__(_inference_class(base))


def _forget_prepared(model: nn.Module, *_: object) -> None:
    for module in model.modules():
        getattr(module, "prepared", {}).clear()


def freeze_for_inference(model: Any, precision: str) -> None:
    """Make ``model`` run in ``precision`` without autograd, and keep its weights prepared."""
    model.eval().requires_grad_(False)
    for module in model.modules():
        if isinstance(module, nn.Conv2d):
            module.prepared = PreparedWeights()  # type: ignore[assignment]
            module.register_load_state_dict_post_hook(_forget_prepared)
        elif isinstance(module, nn.Linear) and module.weight.numel() >= 2**20:
            module.to(DTYPES[precision])  # Autocast would convert these again on every call.
    if hasattr(model, "head"):
        model.head.register_forward_hook(to_float32)
    if not hasattr(model, "_precision"):
        model.__class__ = _inference_class(model.__class__)
    model._precision = precision


def optimize(model: nn.Module, precision: str = "fp32", compile: bool = False) -> nn.Module:
    """Return a faster copy of a backbone, classifier or detector. ``model`` is left as it was.

    The copy takes the same calls, at any input size, and needs no compiler.

    Args:
        precision: ``"fp32"``, ``"bf16"`` or ``"fp16"``. Boxes and scores stay float32.
        compile: Also pass the backbone and neck through ``torch.compile``.
    """
    if precision not in DTYPES:
        raise ValueError(f"precision must be one of {tuple(DTYPES)}, got {precision!r}")
    device = next(model.parameters()).device
    native = ("fp32", best_half_precision(device), *["fp16"] * (device.type == "cuda"))
    if precision not in native:
        warnings.warn(f"This {device.type} has no native {precision}; using fp32.", stacklevel=2)
        precision = "fp32"

    fast = accelerate(copy.deepcopy(model))
    freeze_for_inference(fast, precision)
    if compile:
        compile_trunk(fast, dynamic=True)
    return fast
