import pytest
import torch
import torchvision
from helpers import assert_all_close, outputs_and_gradients, relative_error
from hypothesis import given
from hypothesis import strategies as st

from mmortho.ops import roi_align


@given(
    seed=st.integers(0, 10**6),
    size=st.tuples(st.integers(1, 7), st.integers(1, 7)),
    map_size=st.tuples(st.integers(1, 25), st.integers(1, 25)),
    ratio=st.integers(0, 3),
    aligned=st.booleans(),
)
def test_equals_torchvision(seed, size, map_size, ratio, aligned):
    torch.manual_seed(seed)
    x = torch.randn(2, 3, *map_size).double()
    # Boxes lie inside, across and beyond the map; some are tiny and one has no area.
    corner, extent = torch.rand(12, 2) * 70 - 15, torch.rand(12, 2) ** 3 * 90
    corner[1], extent[0] = 0, 0
    rois = torch.cat([torch.randint(2, (12, 1)), corner, corner + extent], 1).double()
    ours, expected = (
        outputs_and_gradients(lambda x, f=f: f(x, rois, size, 0.5, ratio, aligned), x)
        for f in (roi_align, torchvision.ops.roi_align)
    )
    assert_all_close(ours, expected, 1e-10)


def test_bfloat16_maps_keep_exact_boxes():
    x, rois = torch.randn(1, 8, 20, 400), torch.tensor([[0, 1501.3, 10, 1530.9, 60]])
    pooled = roi_align(x.bfloat16(), rois, (7, 7), 0.25)
    assert pooled.dtype == torch.bfloat16
    assert relative_error(pooled, roi_align(x, rois, (7, 7), 0.25)) < 0.02


def test_no_boxes_and_boxes_outside():
    x = torch.randn(1, 2, 5, 5, requires_grad=True)
    assert roi_align(x, torch.zeros(0, 5), (3, 3)).shape == (0, 2, 3, 3)
    outside = roi_align(x, torch.tensor([[0.0, 50, 50, 60, 60]]), (3, 3))
    outside.sum().backward()
    assert not outside.any() and not x.grad.any()


@pytest.mark.parametrize("roi", [[1, 0, 0, 2, 2], [0, 0, 0, float("nan"), 2]])
def test_bad_boxes(roi):
    with pytest.raises(ValueError, match="RoIs must be finite"):
        roi_align(torch.randn(1, 2, 5, 5), torch.tensor([roi]).float(), (2, 2))
