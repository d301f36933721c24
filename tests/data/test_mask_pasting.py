import numpy as np
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from mmdet.models.roi_heads.mask_heads.fcn_mask_head import _do_paste_mask
from pycocotools import mask as rle

from mmortho.data.mask_pasting import paste_mask

CORNER = st.integers(-20, 70).map(lambda value: value + 0.3)


@given(
    x=CORNER, y=CORNER, width=st.integers(1, 90), height=st.integers(1, 90), least=st.floats(0, 1)
)
@example(x=-9.3, y=-9.3, width=90, height=90, least=0.9)
def test_it_is_mmdetections_mask(x, y, width, height, least):
    chances = torch.rand(7, 7, generator=torch.Generator().manual_seed(width)).clamp(min=least)
    box = [x, y, x + width, y + height]
    expected = _do_paste_mask(chances[None, None], torch.tensor([box]), 40, 50, False)[0][0]
    ours = paste_mask(chances.numpy(), box, 40, 50, 0.5)
    decided = (expected - 0.5).abs().numpy() > 1e-5
    assert np.array_equal(rle.decode(ours)[decided], (expected >= 0.5).numpy()[decided])
    assert rle.encode(rle.decode(ours)) == ours


def test_a_huge_mask_is_made_in_strips():
    import tracemalloc

    tracemalloc.start()
    mask = paste_mask(np.ones((28, 28), np.float32), [-200, -200, 9200, 9200], 9000, 8888, 0.5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rle.area(mask) == 9000 * 8888 and peak < 50e6
