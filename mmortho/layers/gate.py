"""The channel gate that OrthoNet and FcaNet share."""

import torch
from torch import Tensor, nn

from .conv import finish
from .filters import Frequencies, dct_filters, orthonormal_filters
from .lean_gate import LeanGate
from .modes import is_capturing
from .squeeze import excite, plain_gate, squeeze


def _require_positive(**values: object) -> None:
    for name, value in values.items():
        if not isinstance(value, int) or value < 1:
            raise ValueError(f"{name} must be a positive integer, got {value!r}")


class ChannelGate(nn.Module):
    """``y = x * sigmoid(W2 relu(W1 z))``, where ``z`` is ``x`` squeezed by a filter bank.

    Maps (N, C, H, W) to the same shape for any H and W. The filters are saved in the state dict.

    Args:
        filters: (C, k, k), or (C, g, k, k) when each output reads a group of g channels.
        reduction: The hidden width is ``C // reduction``, and at least 1.
        learn_filters: Make the filters a parameter instead of a buffer.
    """

    filters: Tensor

    def __init__(self, filters: Tensor, reduction: int = 16, learn_filters: bool = False) -> None:
        super().__init__()
        _require_positive(reduction=reduction)
        hidden = max(len(filters) // reduction, 1)
        self.fc1 = nn.Linear(len(filters), hidden, bias=False)
        self.fc2 = nn.Linear(hidden, len(filters), bias=False)
        if learn_filters:
            self.filters = nn.Parameter(filters)
        else:
            self.register_buffer("filters", filters)

    def gates(self, x: Tensor) -> Tensor:
        """The (N, C) factors, between 0 and 1, that :meth:`forward` applies."""
        with torch.autocast(x.device.type, enabled=False):
            return excite(squeeze(x, self.filters), self.fc1.weight, self.fc2.weight)

    def forward(self, x: Tensor, residual: Tensor | None = None, relu: bool = False) -> Tensor:
        """Gate ``x``. A block's ``residual`` sum and ``relu`` can follow in the same pass."""
        if not torch.jit.is_tracing() and (x.dim() != 4 or x.shape[1] != len(self.filters)):
            raise ValueError(f"expected (N, {len(self.filters)}, H, W), got {tuple(x.shape)}")
        weights = self.fc1.weight, self.fc2.weight
        with torch.autocast(x.device.type, enabled=False):
            if is_capturing() or self.filters.requires_grad or self.filters.dim() == 4:
                return finish(plain_gate(x, self.filters, *weights), residual, relu)
            return LeanGate.apply(x, *weights, self.filters, residual, relu)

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
            raise ValueError(f"group_size {group_size} does not divide {in_channels} channels")
        shape = (int(group_size), filter_size, filter_size)[group_size == 1 :]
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
