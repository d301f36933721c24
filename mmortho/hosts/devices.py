"""Choosing the device for a model, and saying what was chosen."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
from mmengine.device import utils as mmengine_device
from mmengine.structures import InstanceData

from ..errors import UserError

# Files that NVIDIA's and AMD's drivers make, on Linux, under WSL and on Windows
_GPU_DRIVERS = (
    "/dev/nvidiactl",
    "/dev/kfd",
    "/usr/lib/wsl/lib/libcuda.so",
    "C:/Windows/System32/nvcuda.dll",
)


@dataclass(frozen=True)
class Choice:
    device: torch.device
    remark: str = ""  # Why a GPU is left unused, if one is
    is_fallback: bool = False

    def __str__(self) -> str:
        name = str(self.device)
        if self.device.type == "cuda":
            name += f" ({torch.cuda.get_device_name(self.device)})"
        elif self.device.type == "cpu":
            name += f" ({torch.get_num_threads()} threads)"
        return f"{name}. {self.remark}".strip()


def _first_sentence(error: Exception) -> str:
    return re.split(r"\n|\. ", str(error).strip())[0] or type(error).__name__


def _fault(device: str) -> str | None:
    """A GPU that is too old or too new for this torch shows only when a kernel runs."""
    try:
        torch.ones(1, device=device).add(1)
    except (RuntimeError, AssertionError, ImportError) as error:
        return _first_sentence(error)
    return None


def _runs_detectors(device: str) -> bool:
    index = torch.zeros(1, dtype=torch.long, device=device)
    try:
        InstanceData(labels=index)[index]
    except (AssertionError, TypeError):  # mmengine lists the devices whose tensors may index.
        return False
    return True


def _hidden() -> bool:
    return os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")


def _unusable_gpu() -> str | None:
    if torch.cuda.is_available() or not any(Path(driver).exists() for driver in _GPU_DRIVERS):
        return None
    if _hidden():
        return "CUDA_VISIBLE_DEVICES hides this machine's GPU."
    built_for = torch.version.cuda or torch.version.hip
    reason = f"its driver does not run version {built_for}" if built_for else "it is a CPU build"
    return f"This machine has a GPU that torch {torch.__version__} cannot use: {reason}."


def choose_device(asked: str | None, detects: bool, distributed: bool = False) -> Choice:
    """The device that was asked for, or else the best; the CPU if that cannot run the model."""
    cpu, best = torch.device("cpu"), mmengine_device.get_device()
    name = asked or best
    if name.partition(":")[0] not in ("cpu", "cuda", "mps", best):
        raise UserError(f"The device must be cpu, cuda, cuda:N or mps, got {asked!r}.")
    if name == "cpu":
        if best != "cpu":
            return Choice(cpu, f"The {best} device is left unused, as asked.")
        unusable = _unusable_gpu()
        return Choice(
            cpu, unusable or "", is_fallback=bool(unusable) and not asked and not _hidden()
        )
    if distributed and name.startswith("cuda") and torch.cuda.is_available():
        if name != "cuda":
            raise UserError("Each process takes its own GPU; choose them by CUDA_VISIBLE_DEVICES.")
        return Choice(torch.device(name))  # A trial would put every process on the first GPU.
    if fault := _fault(name):
        if asked:
            raise UserError(f"Cannot use the device {asked!r}: {fault}")
        return Choice(cpu, f"The {name} device is left unused, as torch fails on it: {fault}", True)
    if detects and not _runs_detectors(name):
        return Choice(cpu, f"The {name} device is left unused: MMDetection cannot run on it.", True)
    device = torch.device(name)
    count = torch.cuda.device_count() if device.type == "cuda" else 1
    several = f"Only one of {count} GPUs is used; tools/dist_train.sh trains on several."
    return Choice(device, several if count > 1 else "")


def make_current(device: torch.device) -> None:
    """mmengine has no setting for this: it puts everything on the device that it found first."""
    mmengine_device.DEVICE = device.type
    if device.type == "cuda" and device.index is not None:
        torch.cuda.set_device(device)


@contextmanager
def restoring_the_device() -> Iterator[None]:
    found = mmengine_device.DEVICE
    try:
        yield
    finally:
        mmengine_device.DEVICE = found
