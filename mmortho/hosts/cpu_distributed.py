"""Answers ``Found no NVIDIA driver`` under torchrun: mmengine assumes that every rank has a GPU."""

import torch.distributed
from mmengine.device import get_device
from mmengine.model import MMDistributedDataParallel
from torch import nn


def runs_on_cpu() -> bool:
    return get_device() == "cpu"


def join_cpu_group() -> None:
    """Join torchrun's process group before mmengine tries to, and selects a CUDA device."""
    if not torch.distributed.is_initialized():
        torch.distributed.init_process_group("gloo")


def wrap_for_cpu(model: nn.Module, find_unused_parameters: bool) -> nn.Module:
    return MMDistributedDataParallel(
        module=model, broadcast_buffers=False, find_unused_parameters=find_unused_parameters
    )
