"""The Wavelet-Attention block, and its control."""

import pywt
import torch
import torch.fx
import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import UserError
from ..kernels.haar import HaarBands
from ..kernels.modes import is_capturing, is_channels_last, is_unobserved


def _with_even_sides(x: Tensor) -> Tensor:
    if is_capturing():
        return F.pad(x, (0, 1, 0, 1))  # Right for either parity: an even size never reads it.
    right, bottom = x.shape[3] % 2, x.shape[2] % 2
    return F.pad(x, (0, right, 0, bottom)) if right or bottom else x


@torch.fx.wrap
def band(x: Tensor, taps: Tensor) -> Tensor:
    """Each channel's stride-2 cross-correlation with the (K, K) ``taps``, over a zero border."""
    channels, border = int(x.shape[1]), int(taps.shape[-1]) // 2 - 1
    taps = taps.to(x.dtype)[None, None].repeat(channels, 1, 1, 1)
    return F.conv2d(_with_even_sides(x), taps, stride=2, padding=border, groups=channels)


def _band_filters(wavelet: str) -> Tensor:
    """The taps of LL and of LH + HL. The sum is linear, so one filter gives it."""
    if wavelet not in pywt.wavelist(kind="discrete"):
        raise UserError(
            f"wavelet must be a discrete PyWavelets name such as 'haar', 'db2' or 'bior2.2', "
            f"got {wavelet!r}"
        )
    taps = pywt.Wavelet(wavelet)
    low, high = torch.tensor([taps.rec_lo, taps.rec_hi], dtype=torch.float64)
    return torch.stack([low.outer(low), high.outer(low) + low.outer(high)]).float()


class LowBand(nn.Module):
    """``Z = LL``: what :class:`WaveletAttention` does without its attention map.

    >>> LowBand("haar")(torch.ones(1, 1, 2, 2))
    tensor([[[[2.]]]])
    """

    filters: Tensor
    band_count = 1

    def __init__(self, wavelet: str = "haar") -> None:
        super().__init__()
        self.wavelet = wavelet
        # Saving the filters marks a checkpoint as this block's.
        self.register_buffer("filters", _band_filters(wavelet)[: self.band_count].clone())

    def low_band(self, x: Tensor) -> Tensor:
        return band(x, self.filters[0])

    def forward(self, x: Tensor) -> Tensor:
        return self.low_band(x)

    def split(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Z and LL, for the price of Z."""
        return (low := self(x)), low

    def extra_repr(self) -> str:
        return repr(self.wavelet)


class WaveletAttention(LowBand):
    """``Z = LL * (1 + softmax over channels of (LH + HL))``. It has no parameters.

    Maps (N, C, H, W) to (N, C, ceil(H / 2), ceil(W / 2)), so it replaces a pooling layer (WA) or
    the stride of the convolution after it (WA-stride, WA-1). LL is twice the local mean.

    Args:
        wavelet: The name of any discrete wavelet in PyWavelets.

    >>> WaveletAttention("db2")(torch.rand(1, 3, 9, 12)).shape
    torch.Size([1, 3, 5, 6])
    """

    band_count = 2
    fused = True

    def bands(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return LL and LH + HL."""
        if self.wavelet == "haar" and self.fused and is_unobserved(x):
            return HaarBands.apply(_with_even_sides(x))
        return self.low_band(x), band(x, self.filters[1])

    def attend(self, low: Tensor, detail: Tensor) -> Tensor:
        """Combine the two bands into Z."""
        if is_unobserved(detail) and is_channels_last(detail):
            attention = detail.permute(0, 2, 3, 1).softmax(3).permute(0, 3, 1, 2)
        else:
            attention = detail.softmax(1)
        return torch.addcmul(low, low, attention).to(low.dtype)

    def forward(self, x: Tensor) -> Tensor:
        return self.attend(*self.bands(x))

    def split(self, x: Tensor) -> tuple[Tensor, Tensor]:
        low, detail = self.bands(x)
        return self.attend(low, detail), low
