"""Float32 matrix products on a CPU, by the faster of torch's two libraries.

On AMD processors MKL leaves AVX-512 unused, and oneDNN is then twice as fast.
"""

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .modes import cpu_compute_dtype, is_unobserved

_CPU_INFO = Path("/proc/cpuinfo")
_ONEDNN_IS_FASTER = (
    torch.backends.mkldnn.is_available()
    and torch.backends.cpu.get_cpu_capability() == "AVX512"
    and _CPU_INFO.exists()
    and b"AuthenticAMD" in _CPU_INFO.read_bytes()
)


def product(a: Tensor, b: Tensor) -> Tensor:
    """``a @ b`` for two matrices or two stacks of them, outside autograd."""
    if not _ONEDNN_IS_FASTER:
        return a @ b
    if a.dim() == 3:
        return torch.stack([product(*pair) for pair in zip(a, b, strict=True)])
    return torch.ops.mkldnn._linear_pointwise(a, b.T, None, "none", [], "")


def fast_linear(layer: nn.Linear, x: Tensor) -> Tensor:
    """Runs as a 1x1 convolution, which torch gives to oneDNN with its backward."""
    suits = _ONEDNN_IS_FASTER and is_unobserved(x) and x.is_cpu and x.dim() == 2
    if not (suits and len(x) >= 64 and cpu_compute_dtype(x) == torch.float32):
        return F.linear(x, layer.weight, layer.bias)
    pixels = x.contiguous()[None, :, None].permute(0, 3, 1, 2)
    return F.conv2d(pixels, layer.weight[..., None, None], layer.bias)[0, :, :, 0].T.contiguous()
