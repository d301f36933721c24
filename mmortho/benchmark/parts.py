"""Work on single layers. Each function takes a job and returns its step, given the round."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torchvision
from torch import Tensor

from .. import ops
from ..layers import OrthoAttention, WaveletAttention
from ..speed.allocator import keep_freed_memory
from .baseline import PaperGate, gram_schmidt_filters, paper_wavelet
from .plan import Job, image_size


def _forward_and_backward(job: Job, work: Sequence[tuple[Any, int, int]]) -> Callable[[int], None]:
    """Run each (layer, channels, stride) on two images' map, cut from stored noise."""
    if job.contender.as_in_training:
        keep_freed_memory()
    noise = torch.randn(2, 2 * 256 * 200 * 336, device=job.device)

    def cut(values: Tensor, batch: int, channels: int, height: int, width: int) -> Tensor:
        values = values[: batch * channels * height * width]
        if job.contender.as_in_training:
            return values.view(batch, height, width, channels).permute(0, 3, 1, 2)
        return values.view(batch, channels, height, width)

    def step(number: int) -> None:
        height, width = image_size(number, job.shrink)
        for layer, channels, stride in work:
            x = cut(noise[0], 2, channels, height // stride, width // stride).requires_grad_()
            y = layer(x)
            weights = list(getattr(layer, "parameters", list)())
            torch.autograd.grad(y, [x, *weights], cut(noise[1], *y.shape))

    return step


def gates(job: Job) -> Callable[[int], None]:
    width, size = (64, 64) if job.model == "orthonet_mod50" else (256, 56)
    kind = PaperGate if job.stock else OrthoAttention
    work = [(kind(width << i, size >> i).to(job.device), width << i, 4 << i) for i in range(4)]
    return _forward_and_backward(job, work)


def wavelet(job: Job) -> Callable[[int], None]:
    layer = (lambda x: paper_wavelet(x)[0]) if job.stock else WaveletAttention().to(job.device)
    return _forward_and_backward(job, [(layer, 256 << i, 4 << i) for i in range(3)])


def roi_align(job: Job) -> Callable[[int], None]:
    align = torchvision.ops.roi_align if job.stock else ops.roi_align

    def pool(x: Tensor) -> Tensor:
        # Boxes of up to 112 pixels, which an FPN gives to its finest level.
        draws = torch.rand(512, 5, generator=torch.Generator().manual_seed(0))
        extent = (16 + 96 * draws[:, 3:]) / job.shrink
        corner = draws[:, 1:3] * (torch.tensor(x.shape[:1:-1]) * 4 - extent)
        rois = torch.cat([draws[:, :1].round(), corner, corner + extent], 1)
        return align(x, rois.to(x.device), (7, 7), 0.25, 0, True)

    return _forward_and_backward(job, [(pool, 256, 4)])


def build(job: Job) -> Callable[[int], None]:
    """The standard OrthoNet-50, which has the most filters; the baseline draws only those."""
    from ..backbones import OrthoNet

    def step(_: int) -> None:
        if not job.stock:
            OrthoNet(50, base_channels=64 // job.shrink)
            return
        for stage, blocks in enumerate((3, 4, 6, 3)):
            for _ in range(blocks):
                gram_schmidt_filters((256 << stage) // job.shrink, 64 >> stage)

    return step
