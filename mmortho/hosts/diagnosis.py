"""Examining the installed stack by trying it."""

import platform
from collections.abc import Callable
from importlib import import_module, metadata
from importlib.util import find_spec

from ..errors import UserError
from .ext_finder import has_compiled_ext
from .stack import WORKING_SET, explain_import_error, install_line

_PACKAGES = ("torch", "torchvision", "numpy", *WORKING_SET)


def _try_torchvision() -> str:
    import torch
    import torchvision

    torchvision.ops.nms(torch.zeros(1, 4), torch.ones(1), 0.5)
    return "torchvision's ops run"


def _try_ops() -> str:
    import mmcv.ops
    import torch

    mmcv.ops.nms(torch.zeros(1, 4), torch.ones(1), 0.5)
    return "compiled mmcv" if has_compiled_ext(mmcv) else "mmortho's stand-in"


def _try_hosts() -> str:
    for host in ("mmdet", "mmpretrain"):
        import_module(f"{host}.models")
    return "mmdet's and mmpretrain's models import"


_TRIALS: dict[str, tuple[Callable[[], str], str]] = {
    "kernels": (_try_torchvision, "Install torch and torchvision together, so that they match."),
    "ops": (_try_ops, f"Rebuild mmcv for this torch, or replace it with {WORKING_SET['mmcv']}."),
    "hosts": (_try_hosts, f"These work together: {' '.join(WORKING_SET.values())}"),
}


def diagnose(try_training: Callable[[], str]) -> tuple[dict[str, str], list[str]]:
    """Return what is installed, and a line of advice for each fault."""
    trials = {**_TRIALS, "training": (try_training, "Try --device cpu, to see if the GPU is why.")}
    facts, faults = {"python": platform.python_version()}, []
    owners = metadata.packages_distributions()
    for package in _PACKAGES:
        names = sorted(set(owners.get(package, ())))
        found = ", ".join(f"{name} {metadata.version(name)}" for name in names)
        facts[package] = (found or "installed") if find_spec(package) else "missing"
        if len(names) > 1:
            faults.append(f"{found} overwrite each other's files. Uninstall all, then install one.")
    if line := install_line():
        faults.append(f"OpenMMLab packages are missing. Run: {line}")
    for name, (trial, advice) in list(trials.items())[: 1 if line else None]:
        try:
            facts[name] = trial()
        except Exception as error:  # Whatever goes wrong is the finding.
            known = explain_import_error(error) if isinstance(error, ImportError) else None
            known = error if isinstance(error, UserError) else known
            faults.append(str(known or f"{type(error).__name__}: {error} {advice}"))
            break
    return facts, faults
