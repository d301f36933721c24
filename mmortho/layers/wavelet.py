"""The Wavelet-Attention block."""

from typing import Any

import pywt
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .modes import is_capturing, is_channels_last


class _HaarBands(torch.autograd.Function):
    """For each 2x2 tile [[a, b], [c, d]]: LL = (a + b + c + d) / 2 and LH + HL = a - d."""

    @staticmethod
    def _corners(x: Tensor) -> list[Tensor]:
        return [x[:, :, row::2, column::2] for row in (0, 1) for column in (0, 1)]

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> tuple[Tensor, Tensor]:
        ctx.shape = x.shape
        ctx.layout = torch.channels_last if is_channels_last(x) else torch.contiguous_format
        a, b, c, d = _HaarBands._corners(x)
        # Halving as we go keeps the sum inside float16's range whenever the result is.
        return (a * 0.5).add_(b, alpha=0.5).add_(c, alpha=0.5).add_(d, alpha=0.5), a - d

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Tensor:
        low, detail = grads[0] * 0.5, grads[1]
        grad = torch.empty(ctx.shape, dtype=low.dtype, device=low.device, memory_format=ctx.layout)
        for row in (0, 1):
            for column in (0, 1):
                corner = grad[:, :, row::2, column::2].copy_(low)
                if row == column:
                    corner.add_(detail, alpha=-1 if row else 1)
        return grad


class WaveletAttention(nn.Module):
    """``Z = LL * (1 + softmax over channels of (LH + HL))``. It has no parameters.

    Maps (N, C, H, W) to (N, C, ceil(H / 2), ceil(W / 2)), so it replaces a pooling layer (WA) or
    the stride of the convolution after it (WA-stride, WA-1). LL is twice the local mean.

    Args:
        wavelet: The name of any discrete wavelet in PyWavelets.

    >>> WaveletAttention("db2")(torch.rand(1, 3, 9, 12)).shape
    torch.Size([1, 3, 5, 6])
    """

    filters: Tensor

    def __init__(self, wavelet: str = "haar") -> None:
        super().__init__()
        if wavelet not in pywt.wavelist(kind="discrete"):
            raise ValueError(
                f"wavelet must be a discrete PyWavelets name such as 'haar', 'db2' or 'bior2.2', "
                f"got {wavelet!r}"
            )
        self.wavelet = wavelet
        taps = pywt.Wavelet(wavelet)
        low, high = torch.tensor([taps.rec_lo, taps.rec_hi], dtype=torch.float64)
        # LH + HL is linear, so one filter gives it. Saving the pair marks a checkpoint as WA's.
        pair = torch.stack([low.outer(low), high.outer(low) + low.outer(high)])
        self.register_buffer("filters", pair.float())

    def bands(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return LL and LH + HL: stride-2 cross-correlations over a zero border."""
        if is_capturing():
            x = F.pad(x, (0, 1, 0, 1))  # Right for either parity: an even size never reads it.
        elif x.shape[2] % 2 or x.shape[3] % 2:
            x = F.pad(x, (0, x.shape[3] % 2, 0, x.shape[2] % 2))
        if self.wavelet == "haar" and not is_capturing():
            return _HaarBands.apply(x)
        channels, border = int(x.shape[1]), int(self.filters.shape[-1]) // 2 - 1
        taps = self.filters.to(x.dtype)[:, None, None].repeat(1, channels, 1, 1, 1)
        geometry = (None, 2, border, 1, channels)
        return F.conv2d(x, taps[0], *geometry), F.conv2d(x, taps[1], *geometry)

    def attend(self, low: Tensor, detail: Tensor) -> Tensor:
        """Combine the two bands into Z."""
        if not is_capturing() and is_channels_last(detail):
            attention = detail.permute(0, 2, 3, 1).softmax(3).permute(0, 3, 1, 2)
        else:
            attention = detail.softmax(1)
        return torch.addcmul(low, low, attention).to(low.dtype)

    def forward(self, x: Tensor) -> Tensor:
        return self.attend(*self.bands(x))

    def extra_repr(self) -> str:
        return repr(self.wavelet)
