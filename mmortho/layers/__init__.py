"""The papers' maths in plain torch. Nothing here needs an mm package."""

from .filters import dct_filters, orthonormal_filters
from .gate import ChannelGate, FcaAttention, OrthoAttention, WaveNetAttention
from .wavelet import LowBand, WaveletAttention

__all__ = [
    "ChannelGate",
    "FcaAttention",
    "LowBand",
    "OrthoAttention",
    "WaveNetAttention",
    "WaveletAttention",
    "dct_filters",
    "orthonormal_filters",
]
