import pytest
import torch
import torch.nn.functional as F
from helpers import assert_all_close, outputs_and_gradients, relative_error
from hypothesis import example, given
from hypothesis import strategies as st

from mmortho.backbones.steps import FUSED
from mmortho.layers import FcaAttention, OrthoAttention


def as_in_the_paper(gate, x):
    z = (F.adaptive_avg_pool2d(x, gate.filters.shape[-1]) * gate.filters).sum((2, 3))
    return x * gate.fc2(gate.fc1(z).relu()).sigmoid()[:, :, None, None]


@given(
    shape=st.tuples(st.integers(1, 3), st.integers(1, 40), st.integers(1, 30), st.integers(1, 30)),
    size=st.integers(1, 9),
    channels_last=st.booleans(),
    kind=st.sampled_from([OrthoAttention, FcaAttention]),
    finished=st.booleans(),
)
@example((2, 32, 8, 8), 8, True, OrthoAttention, True)
@example((2, 32, 3, 50), 8, False, OrthoAttention, False)
@example((2, 48, 101, 77), 16, True, FcaAttention, True)  # Several bands
@example((9, 40, 31, 32), 32, False, OrthoAttention, False)
def test_outputs_and_gradients_follow_the_formula(shape, size, channels_last, kind, finished):
    gate = kind(shape[1], size).double()
    x, residual = torch.randn(2, *shape).double()
    x = x.contiguous(memory_format=torch.channels_last) if channels_last else x
    inputs = (x, residual) if finished else (x,)

    def plain(x, residual=None):
        return (
            (as_in_the_paper(gate, x) + residual).relu() if finished else as_in_the_paper(gate, x)
        )

    ours, expected = (
        outputs_and_gradients(f, *inputs, parameters=list(gate.parameters()))
        for f in ((lambda *both: FUSED.attend(gate, *both, True)) if finished else gate, plain)
    )
    assert_all_close(ours, expected, 1e-9)


def test_learnt_filters_get_their_gradient():
    gate = OrthoAttention(32, 4, learn_filters=True)
    x = torch.randn(2, 32, 9, 5)
    ours = outputs_and_gradients(gate, x, parameters=[gate.filters])
    expected = outputs_and_gradients(
        lambda x: as_in_the_paper(gate, x), x, parameters=[gate.filters]
    )
    assert_all_close(ours, expected, 1e-5)
    assert ours[-1].abs().max() > 0


def test_second_derivatives_and_functional_transforms():
    gate = OrthoAttention(4, 2, reduction=1).double()
    x = torch.randn(1, 4, 3, 5).double().requires_grad_()
    assert torch.autograd.gradgradcheck(gate, x)
    expected = torch.autograd.grad(gate(x).sum(), x)[0]
    assert relative_error(torch.func.grad(lambda x: gate(x).sum())(x), expected) < 1e-9


@pytest.mark.parametrize("size", [56, 70])
@pytest.mark.skipif(torch.__version__ < (2, 2), reason="no float16 products on a CPU")
def test_the_squeeze_does_not_overflow_in_float16(size):
    gate = FcaAttention(16, 56, [(0, 0)])
    with torch.no_grad():
        gate.fc1.weight.fill_(1e-6)
    x = torch.full((1, 16, size, size), 2000.0)  # z is 112,000
    assert relative_error(gate(x.half()), gate(x)) < 5e-3


@pytest.mark.parametrize("group_size,reads", [(4, 4), ("hw", 16)])
def test_each_filter_reads_its_group(group_size, reads):
    gate = OrthoAttention(32, 4, group_size=group_size)
    x = torch.randn(2, 32, 4, 4)
    groups = x.view(2, -1, reads, 4, 4).repeat_interleave(reads, dim=1)
    z = (groups * gate.filters).sum((2, 3, 4))
    assert relative_error(gate.gates(x), gate.fc2(gate.fc1(z).relu()).sigmoid()) < 1e-5


def test_filters_without_gram_schmidt_are_the_raw_draws():
    filters = OrthoAttention(8, 4, orthogonal=False).filters
    assert filters.min() >= 0 and 0.4 < filters.mean() < 0.6


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match=r"filter_size.*0"):
        OrthoAttention(8, 0)
    with pytest.raises(ValueError, match="does not divide"):
        OrthoAttention(8, group_size=3)
    with pytest.raises(ValueError, match=r"\(1, 1, 4, 4\)"):
        OrthoAttention(8)(torch.rand(1, 1, 4, 4))
