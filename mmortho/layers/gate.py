"""The channel gate that OrthoNet, FcaNet and WaveNet share."""

import torch
import torch.fx
import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import UserError
from ..kernels.gate import lean_gate
from ..kernels.modes import at_least_float32, is_exactly, is_unobserved, without_autocast
from ..kernels.pooling import pool
from .filters import Frequencies, dct_filters, orthonormal_filters, wavenet_filters


def _require_positive(**values: object) -> None:
    for name, value in values.items():
        if not isinstance(value, int) or value < 1:
            raise UserError(f"{name} must be a positive integer, got {value!r}")


@torch.fx.wrap
def squeeze(x: Tensor, filters: Tensor) -> Tensor:
    """``z[n, c] = sum(K[c] * pool(x)[n, c])``, for (C, k, k) or grouped (C, g, k, k) filters."""
    if not torch.jit.is_tracing() and (x.dim() != 4 or x.shape[1] != len(filters)):
        raise ValueError(f"expected (N, {len(filters)}, H, W), got {tuple(x.shape)}")
    pooled = pool(at_least_float32(x), filters.shape[-1])  # The sum could overflow float16.
    filters = filters.to(pooled.dtype)
    if filters.dim() == 3:
        return (pooled * filters).sum((2, 3))
    return F.conv2d(pooled, filters, groups=int(filters.shape[0] // filters.shape[1])).flatten(1)


class ChannelGate(nn.Module):
    """``y = x * sigmoid(W2 relu(W1 z))``, where ``z`` is ``x`` squeezed by a filter bank.

    Maps (N, C, H, W) to the same shape for any H and W. The filters are saved in the state dict.

    Args:
        filters: (C, k, k), or (C, g, k, k) when each output reads a group of g channels.
        reduction: The hidden width is ``C // reduction``, and at least 1.
        learn_filters: Make the filters a parameter instead of a buffer.
        in_channels: C, for a subclass whose :meth:`bank` is made from other ``filters``.
    """

    filters: Tensor
    fused = True

    def __init__(
        self,
        filters: Tensor,
        reduction: int = 16,
        learn_filters: bool = False,
        in_channels: int | None = None,
    ) -> None:
        super().__init__()
        _require_positive(reduction=reduction)
        channels = in_channels or len(filters)
        hidden = max(channels // reduction, 1)
        self.fc1 = nn.Linear(channels, hidden, bias=False)
        self.fc2 = nn.Linear(hidden, channels, bias=False)
        if learn_filters:
            self.filters = nn.Parameter(filters)
        else:
            self.register_buffer("filters", filters)

    def bank(self) -> Tensor:
        """The filter of each channel."""
        return self.filters

    def gates(self, x: Tensor) -> Tensor:
        """The (N, C) factors, between 0 and 1, that :meth:`forward` applies."""
        with without_autocast(x):
            z = squeeze(x, self.bank()).to(self.filters.dtype)
            return self.fc2(self.fc1(z).relu()).sigmoid()

    def forward(self, x: Tensor) -> Tensor:
        if self.has_kernel(x):
            return lean_gate(x, self.filters, self.fc1.weight, self.fc2.weight)
        return x * self.gates(x).to(x.dtype)[..., None, None]

    def has_kernel(self, x: Tensor) -> bool:
        """Whether :func:`lean_gate` can stand for this gate."""
        layers = (self.fc1, self.fc2)
        return (
            self.fused
            and is_unobserved(x, layers)
            and (type(self).gates, type(self).bank) == (ChannelGate.gates, ChannelGate.bank)
            and all(is_exactly(layer, nn.Linear) and layer.bias is None for layer in layers)
            and (x.dim(), self.filters.dim()) == (4, 3)
            and x.shape[1] == len(self.filters)
            and not self.filters.requires_grad
        )

    @torch.no_grad()
    def start_neutral(self) -> float:
        """Make every factor 0.5. ``fc1`` stays random, or no gradient would ever flow."""
        self.fc2.weight.zero_()
        return 0.5

    def extra_repr(self) -> str:
        return f"filters={tuple(self.filters.shape)}"


class OrthoAttention(ChannelGate):
    """OrthoNet's gate: random orthonormal filters, drawn from torch's global generator.

    Args:
        group_size: How many channels each filter reads (Table V); ``"hw"`` is ``filter_size ** 2``,
            capped at the channel count.
        orthogonal: ``False`` keeps the raw uniform draws (section VI-A).

    >>> OrthoAttention(24, filter_size=8)(torch.rand(2, 24, 13, 50)).shape
    torch.Size([2, 24, 13, 50])
    """

    def __init__(
        self,
        in_channels: int,
        filter_size: int = 8,
        reduction: int = 16,
        group_size: int | str = 1,
        orthogonal: bool = True,
        learn_filters: bool = False,
    ) -> None:
        if group_size == "hw":
            group_size = min(filter_size**2, in_channels)
        _require_positive(in_channels=in_channels, filter_size=filter_size, group_size=group_size)
        if in_channels % int(group_size):
            raise UserError(f"group_size {group_size} does not divide {in_channels} channels")
        shape = [filter_size, filter_size]
        if group_size != 1:
            shape.insert(0, int(group_size))
        if orthogonal:
            filters = orthonormal_filters(in_channels, shape)
        else:
            filters = torch.rand(in_channels, *shape)
        super().__init__(filters, reduction, learn_filters)


class FcaAttention(ChannelGate):
    """FcaNet's gate: DCT filters.

    Args:
        frequencies: ``"topN"``, ``"lowN"``, ``"botN"``, or (u, v) pairs on the 7x7 grid.

    >>> FcaAttention(20, frequencies=[(0, 0), (1, 2)])(torch.rand(1, 20, 5, 9)).shape
    torch.Size([1, 20, 5, 9])
    """

    def __init__(
        self,
        in_channels: int,
        filter_size: int = 7,
        frequencies: Frequencies = "top16",
        reduction: int = 16,
    ) -> None:
        _require_positive(in_channels=in_channels, filter_size=filter_size)
        super().__init__(dct_filters(in_channels, filter_size, frequencies), reduction)


class WaveNetAttention(ChannelGate):
    """WaveNet-C's gate (arXiv 2211.02695): random wavelet filters, of a side that is a power of 2.

    >>> WaveNetAttention(10, filter_size=4)(torch.rand(1, 10, 5, 9)).shape
    torch.Size([1, 10, 5, 9])
    """

    def __init__(self, in_channels: int, filter_size: int = 8, reduction: int = 16) -> None:
        _require_positive(in_channels=in_channels, filter_size=filter_size)
        super().__init__(wavenet_filters(in_channels, filter_size), reduction)
