"""The fixed filter banks that tell OrthoNet, WaveNet and FcaNet apart."""

import math
import re
from collections.abc import Sequence

import torch
from torch import Tensor

from ..errors import UserError

Frequencies = str | Sequence[Sequence[int]]

GRID = 7
# FcaNet's rankings of the 7x7 frequencies; each digit is one u (first string) or v (second).
_RANKINGS = {
    "top": ("00600114513000324635526553342261", "01052020060463526333511242113053"),
    "low": ("00110221203401301234501234561234", "01012012230043154321065432106543"),
    "bot": ("61332412445146256162243355625536", "64466314456522514350311242115333"),
}


def orthonormal_filters(
    count: int, shape: Sequence[int], generator: torch.Generator | None = None
) -> Tensor:
    """Draw ``count`` random orthonormal filters of ``shape`` (OrthoNets, Algorithm 1).

    Only ``prod(shape)`` filters can be mutually orthogonal, so a larger count gets several bases.
    QR with a positive diagonal gives the same filters as the paper's Gram-Schmidt.

    >>> bank = orthonormal_filters(4, (3, 3)).flatten(1)
    >>> torch.allclose(bank @ bank.T, torch.eye(4), atol=1e-5)
    True
    """
    length = math.prod(shape)
    bases = math.ceil(count / length)
    draws = torch.rand(bases, min(count, length), length, generator=generator)
    q, r = torch.linalg.qr(draws.mT)
    q = torch.where(r.diagonal(dim1=1, dim2=2)[:, None] < 0, -q, q)
    return q.mT.reshape(-1, *shape)[:count].clone(memory_format=torch.contiguous_format)


def wavenet_filters(count: int, size: int) -> Tensor:
    """Draw WaveNet-C's (count, size, size) bank: ``K[c] = f (x) f (x) ...``, a Kronecker power.

    It equals applying the channel's 2x2 filter f at stride 2 until one value is left. The f are
    random, in orthonormal sets of four.
    """
    if size & (size - 1):
        raise UserError(f"WaveNet's filter_size must be a power of two, got {size}")
    steps, bank = orthonormal_filters(count, (2, 2)), torch.ones(count, 1, 1)
    while (side := bank.shape[-1]) < size:
        bank = torch.einsum("cij,ckl->cikjl", bank, steps).reshape(count, 2 * side, 2 * side)
    return bank


def frequency_pairs(frequencies: Frequencies) -> list[tuple[int, int]]:
    """Turn ``"topN"``, ``"lowN"``, ``"botN"`` or an explicit list into (u, v) on the 7x7 grid.

    >>> frequency_pairs("low2")
    [(0, 0), (0, 1)]
    """
    if isinstance(frequencies, str):
        named = re.fullmatch(r"(top|low|bot)(\d+)", frequencies)
        if named and 1 <= (count := int(named[2])) <= 32:
            return [(int(u), int(v)) for u, v in zip(*_RANKINGS[named[1]], strict=True)][:count]
    elif frequencies and all(
        isinstance(pair, Sequence) and len(pair) == 2 and all(f in range(GRID) for f in pair)
        for pair in frequencies
    ):
        return [(u, v) for u, v in frequencies]
    raise UserError(
        "frequencies must be 'topN', 'lowN' or 'botN' with N from 1 to 32, or a list of (u, v) "
        f"pairs from 0 to 6, got {frequencies!r}"
    )


def channel_groups(channels: int, groups: int) -> Tensor:
    """Each channel's group. They are consecutive, and differ in size by at most one."""
    return torch.arange(channels) * min(groups, channels) // channels


def dct_filters(count: int, size: int, frequencies: Frequencies = "top16") -> Tensor:
    """Build FcaNet's (count, size, size) bank: consecutive channels share one DCT-II filter.

    ``K[c] = b(u) b(v)^T`` with ``b(f)[i] = cos(pi f (i + 0.5) / size)`` scaled to unit length.
    """
    pairs = torch.tensor(frequency_pairs(frequencies))
    # Below the grid's size the authors' factor of size // 7 would make every frequency 0.
    pairs = pairs * (size // GRID) if size >= GRID else pairs * size // GRID
    positions = torch.arange(size, dtype=torch.float64) + 0.5
    waves = torch.cos(math.pi / size * positions * pairs[..., None])
    waves = waves / waves.norm(dim=-1, keepdim=True)
    distinct = (waves[:, 0, :, None] * waves[:, 1, None, :]).float()
    return distinct[channel_groups(count, len(pairs))]
