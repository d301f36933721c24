"""The papers' maths in plain torch. Nothing here needs an mm package."""

from .filters import dct_filters, orthonormal_filters
from .gate import ChannelGate, FcaAttention, OrthoAttention
from .wavelet import WaveletAttention

__all__ = [
    "ChannelGate",
    "FcaAttention",
    "OrthoAttention",
    "WaveletAttention",
    "dct_filters",
    "orthonormal_filters",
]
