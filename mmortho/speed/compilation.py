"""Compiling the parts of a model that compile well."""

import os
import shutil
import warnings
from importlib.util import find_spec
from typing import Any

import torch
from torch import nn


def missing_compiler(device: torch.device) -> str | None:
    """Name what Inductor needs on this device and cannot find."""
    if device.type == "cuda":
        if find_spec("triton") is None:
            return "Triton"
        return None if shutil.which(os.environ.get("CC", "gcc")) else "a C compiler"
    names = [os.environ["CXX"]] if "CXX" in os.environ else ["g++", "clang++", "cl"]
    return None if any(map(shutil.which, names)) else "a C++ compiler"


def compile_trunk(model: nn.Module, **options: Any) -> None:
    """Compile the backbone and neck in place. The heads' shapes change with every image."""
    if missing := missing_compiler(next(model.parameters()).device):
        warnings.warn(
            f"Not compiling, for lack of {missing}; the rest still applies.", stacklevel=2
        )
        return
    parts = [getattr(model, "backbone", model), getattr(model, "neck", None)]
    for part in parts:
        if part is not None:
            part.forward = torch.compile(part.forward, **options)
