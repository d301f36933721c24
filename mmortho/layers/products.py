"""Float32 matrix products on a CPU, by the faster of torch's two libraries.

On AMD processors MKL leaves AVX-512 unused, and oneDNN is then twice as fast.
"""

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .modes import cpu_compute_dtype, is_capturing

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


class FastLinear(nn.Linear):
    """Runs as a 1x1 convolution, which torch gives to oneDNN with its backward."""

    def forward(self, x: Tensor) -> Tensor:
        suits = _ONEDNN_IS_FASTER and x.is_cpu and x.dim() == 2 and not is_capturing()
        if not (suits and len(x) >= 64 and cpu_compute_dtype(x) == torch.float32):
            return super().forward(x)
        pixels = x.contiguous()[None, :, None].permute(0, 3, 1, 2)
        return F.conv2d(pixels, self.weight[..., None, None], self.bias)[0, :, :, 0].T.contiguous()
