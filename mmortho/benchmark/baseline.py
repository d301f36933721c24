"""The papers' layers as the papers write them, on the hosts' stock ResNets."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class PaperGate(nn.Module):
    def __init__(self, channels: int, size: int) -> None:
        super().__init__()
        self.register_buffer("filters", torch.randn(channels, size, size) / size)
        self.fc1 = nn.Linear(channels, channels // 16, bias=False)
        self.fc2 = nn.Linear(channels // 16, channels, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        filters = self.get_buffer("filters")
        size = filters.shape[1:]
        pooled = x if x.shape[2:] == size else F.adaptive_avg_pool2d(x, (size[0], size[1]))
        gates = self.fc2(self.fc1((pooled * filters).sum((2, 3))).relu()).sigmoid()
        return x * gates[:, :, None, None]


def paper_wavelet(x: Tensor) -> tuple[Tensor, Tensor]:
    """Z and LL with Haar's filters, by the matrix form ``L X L^T`` (equation 5), without HH."""

    def matrices(length: int) -> tuple[Tensor, Tensor]:
        picks = torch.eye(length + length % 2, length, device=x.device) / math.sqrt(2)
        return picks[::2] + picks[1::2], picks[::2] - picks[1::2]

    (low_rows, high_rows), (low_columns, high_columns) = map(matrices, x.shape[2:])
    low, high = low_rows @ x, high_rows @ x
    ll, lh, hl = low @ low_columns.T, high @ low_columns.T, low @ high_columns.T
    return ll + ll * (lh + hl).softmax(1), ll


def gram_schmidt_filters(channels: int, size: int) -> Tensor:
    """Algorithm 1 of the OrthoNets paper, as a loop."""
    bank: list[Tensor] = []
    for index in range(channels):
        vector = torch.rand(size * size)
        for earlier in bank[index - index % (size * size) :]:
            vector = vector - (vector * earlier).sum() * earlier
        bank.append(vector / vector.norm())
    return torch.stack(bank).view(channels, size, size)


def _downsample_by_wavelet(block: Any) -> None:
    block.conv2.stride = block.downsample[0].stride = (1, 1)

    def split(_: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        z, block.low = paper_wavelet(inputs[0])
        return z

    block.register_forward_pre_hook(split)
    block.downsample.register_forward_pre_hook(lambda *_: block.__dict__.pop("low"))


def add_attention(resnet: Any, model: str) -> None:
    """Turn mmdet's or mmpretrain's ResNet-50 into one of the benchmark's models."""
    if model == "waresnet50":
        _downsample_by_wavelet(resnet.layer4[0])
        return
    norm, size = ("bn2", 64) if model == "orthonet_mod50" else ("bn3", 56)
    for stage in range(4):
        for block in getattr(resnet, f"layer{stage + 1}"):
            layer = getattr(block, norm)
            setattr(block, norm, nn.Sequential(layer, PaperGate(layer.num_features, size >> stage)))
