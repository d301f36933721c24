import pytest
import scipy.fft
import torch
from helpers import relative_error

from mmortho.layers import dct_filters, orthonormal_filters
from mmortho.layers.filters import frequency_pairs


def test_qr_gives_the_filters_of_gram_schmidt():
    bank = orthonormal_filters(10, (4, 4), torch.Generator().manual_seed(3))
    expected = []
    for vector in torch.rand(10, 16, generator=torch.Generator().manual_seed(3)).double():
        vector = vector - sum((vector @ earlier) * earlier for earlier in expected)
        expected.append(vector / vector.norm())
    assert relative_error(bank.flatten(1), torch.stack(expected)) < 1e-5


@pytest.mark.parametrize("channels,size", [(1, 1), (5, 1), (20, 3), (64, 8), (130, 8), (64, 64)])
def test_each_basis_is_orthonormal(channels, size):
    bank = orthonormal_filters(channels, (size, size))
    assert bank.shape == (channels, size, size)
    for basis in bank.flatten(1).split(size * size):
        assert relative_error(basis @ basis.T, torch.eye(len(basis))) < 1e-5


def test_bases_are_independent_draws():
    first, second = orthonormal_filters(8, (2, 2)).split(4)
    assert not torch.allclose(first, second)


@pytest.mark.parametrize("size", [7, 14, 56])
def test_dct_filters_pick_scipys_coefficients(size):
    x, step = torch.randn(size, size), size // 7
    spectrum = scipy.fft.dctn(x.numpy(), norm="ortho")
    expected = [spectrum[u * step, v * step] for u, v in frequency_pairs("top16") for _ in range(2)]
    assert relative_error((dct_filters(32, size) * x).sum((1, 2)), expected) < 1e-5


def test_small_filters_and_unequal_groups_keep_several_frequencies():
    assert len(dct_filters(20, 7).unique(dim=0)) == 16
    assert len(dct_filters(3, 7).unique(dim=0)) == 3
    assert len(dct_filters(16, 4).unique(dim=0)) > 4
    assert dct_filters(4, 1).eq(1).all()


def test_rankings():
    assert frequency_pairs("top4") == [(0, 0), (0, 1), (6, 0), (0, 5)]
    assert frequency_pairs("bot2") == [(6, 6), (1, 4)]
    assert frequency_pairs([[1, 2]]) == [(1, 2)]
    assert all(len(set(frequency_pairs(f"{name}32"))) == 32 for name in ("top", "low", "bot"))


@pytest.mark.parametrize("bad", ["nas", "top0", "top33", [], [(0, 7)], [1, 2]])
def test_bad_frequencies(bad):
    with pytest.raises(ValueError, match="frequencies must be"):
        frequency_pairs(bad)
