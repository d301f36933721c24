"""FcaNet's search for its frequencies."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import torch
from mmengine.registry import MODELS
from torch import Tensor, nn

from ..errors import UserError
from ..layers import ChannelGate, dct_filters
from ..layers.filters import GRID, channel_groups
from .resnet import AttentionResNet

_PAIRS = list(product(range(GRID), repeat=2))


class FrequencyChoice(nn.Module):
    """For each group of channels, a logit for each of the 49 frequencies."""

    def __init__(self, groups: int) -> None:
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(groups, len(_PAIRS)))

    def shares(self) -> Tensor:
        return self.logits.softmax(1)


class SearchingGate(ChannelGate):
    """FcaNet's gate, where a group's filter is ``sum over f of shares[group, f] * DCT[f]``."""

    def __init__(
        self, in_channels: int, shares: Callable[[], Tensor], filter_size: int, reduction: int
    ) -> None:
        bases = dct_filters(len(_PAIRS), filter_size, _PAIRS)
        super().__init__(bases, reduction, in_channels=in_channels)
        self.shares = shares

    def bank(self) -> Tensor:
        mixed = torch.tensordot(self.shares(), self.filters, 1)
        return mixed[channel_groups(self.fc1.in_features, mixed.shape[0])]


@MODELS.register_module()
class FcaNetSearch(AttentionResNet):
    """An FcaNet that learns which frequency each of its ``groups`` of channels should take.

    All gates share the choice, so its result is one list, which an ordinary FcaNet takes.
    """

    def __init__(
        self,
        depth: int = 50,
        groups: int = 16,
        *,
        filter_sizes: Sequence[int] = (56, 28, 14, 7),
        reduction: int = 16,
        **resnet: Any,
    ) -> None:
        if not isinstance(groups, int) or groups < 1:
            raise UserError(f"groups must be a positive integer, got {groups!r}")
        choice = FrequencyChoice(groups)
        gate = dict(shares=choice.shares, filter_size=filter_sizes, reduction=reduction)
        super().__init__(depth, attention={"type": SearchingGate, **gate}, **resnet)
        # One gate owns the logits, so they are saved once, and a warm start knows them as new.
        self._last_gate.choice = choice
        self.train()

    @property
    def _last_gate(self) -> Any:
        return self.stages[-1][-1].attn

    @property
    def choice(self) -> FrequencyChoice:
        return self._last_gate.choice

    @property
    def frequencies(self) -> list[tuple[int, int]]:
        """Each group's likeliest (u, v) so far."""
        return [_PAIRS[index] for index in self.choice.logits.argmax(1)]
