"""Faster equivalents of a model's layers, swapped in without changing its state dict."""

from .accelerate import accelerate
from .inference import optimize
from .precision import best_half_precision

__all__ = ["accelerate", "best_half_precision", "optimize"]
