import zlib

import numpy as np
import pytest
import pywt
import torch
import torch.nn.functional as F
from helpers import ROOT, assert_all_close, outputs_and_gradients, relative_error

from mmortho.benchmark.baseline import paper_wavelet
from mmortho.layers import WaveletAttention


@pytest.mark.parametrize("wavelet", ["haar", "db2", "db3", "bior2.2", "bior3.3"])
def test_the_authors_outputs(wavelet):
    stored = np.load(ROOT / "tests/fixtures/wavelet_attention.npz")
    x = torch.tensor(np.random.RandomState(zlib.crc32(b"12x16")).randn(2, 5, 12, 16)).float()
    block = WaveletAttention(wavelet)
    assert np.abs(block(x).numpy() - stored[f"{wavelet}/z"]).max() < 1e-5
    assert np.abs(block.bands(x)[0].numpy() - stored[f"{wavelet}/ll"]).max() < 1e-5


def test_every_wavelet_agrees_with_pywavelets():
    x = torch.randn(1, 1, 24, 20)
    for name in pywt.wavelist(kind="discrete"):
        # The authors correlate with the reconstruction filters, which swaps a biorthogonal pair.
        swapped = pywt.Wavelet(name, pywt.Wavelet(name).inverse_filter_bank)
        half = swapped.dec_len // 2
        # PyWavelets pads by K - 2 and we by K / 2 - 1; a shift brings the two grids into step.
        shift = (half - 1) % 2
        ll, (lh, hl, _) = pywt.dwt2(np.pad(x[0, 0].numpy(), (shift, 0)), swapped, "zero")
        start = (half - 1 + shift) // 2
        expected = [band[start : start + 12, start : start + 10] for band in (ll, lh + hl)]
        assert_all_close([band[0, 0] for band in WaveletAttention(name).bands(x)], expected, 1e-5)


@pytest.mark.parametrize("shape", [(2, 5, 8, 6), (1, 3, 7, 10), (2, 4, 9, 5), (1, 2, 1, 1)])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_the_haar_shortcut_equals_the_matrix_form(shape, layout):
    x = torch.randn(shape).contiguous(memory_format=layout)
    expected = outputs_and_gradients(lambda x: paper_wavelet(x)[0], x)
    assert_all_close(outputs_and_gradients(WaveletAttention(), x), expected, 1e-5)


def test_odd_sizes_get_one_more_zero_row():
    block, x = WaveletAttention("db3"), torch.randn(1, 4, 7, 9)
    assert block(x).shape == (1, 4, 4, 5)
    assert torch.equal(block(x), block(F.pad(x, (0, 1, 0, 1))))


@pytest.mark.parametrize("wavelet", ["haar", "bior2.2"])
def test_mixed_precision(wavelet):
    block, x = WaveletAttention(wavelet), torch.randn(2, 8, 9, 12)
    with torch.autocast("cpu", torch.bfloat16):
        half = block(x.bfloat16())
    assert half.dtype == torch.bfloat16
    assert relative_error(half, block(x)) < 0.03


def test_a_continuous_wavelet_is_refused():
    with pytest.raises(ValueError, match="morl"):
        WaveletAttention("morl")
