"""mmcv's wrappers on our stand-in: against formulas, and against compiled mmcv if it is there."""

import importlib
import sys

import mmcv.ops
import pytest
import torch
import torch.nn.functional as F
import torchvision
from helpers import assert_all_close, outputs_and_gradients, relative_error
from mmdet.models.losses.focal_loss import py_sigmoid_focal_loss

from mmortho.hosts import ext_stand_in
from mmortho.hosts.ext_finder import has_compiled_ext

needs_compiled = pytest.mark.skipif(not has_compiled_ext(mmcv), reason="needs compiled mmcv")


def use_stand_in(monkeypatch):
    for name in (
        "nms",
        "roi_align",
        "roi_pool",
        "deform_conv",
        "modulated_deform_conv",
        "focal_loss",
    ):
        monkeypatch.setattr(importlib.import_module(f"mmcv.ops.{name}"), "ext_module", ext_stand_in)


@pytest.fixture
def stand_in(monkeypatch):
    use_stand_in(monkeypatch)


def scored_boxes():
    corner = torch.rand(80, 2) * 30
    return torch.cat([corner, corner + 2 + torch.rand(80, 2) * 12], 1), torch.rand(80)


def deform(version, x, offset, weight, mask, bias):
    geometry = ((2, 1), (1, 2), (1, 2), 2, 2)  # stride, padding, dilation, groups, deform groups
    if version == "torchvision":
        return torchvision.ops.deform_conv2d(x, offset, weight, bias, *geometry[:3], mask)
    if version == 1:
        return mmcv.ops.deform_conv2d(x, offset, weight, *geometry)
    return mmcv.ops.modulated_deform_conv2d(x, offset, mask, weight, bias, *geometry)


def deform_results(version, modulated):
    torch.manual_seed(0)
    shapes = [(2, 4, 9, 8), (2, 36, 5, 8), (6, 2, 3, 3), *[(2, 18, 5, 8), (6,)] * modulated]
    absent = [None, None] * (not modulated)
    return outputs_and_gradients(lambda *t: deform(version, *t, *absent), *map(torch.randn, shapes))


def roi_results(align, ratio, aligned, channels=3):
    torch.manual_seed(0)
    rois = F.pad(scored_boxes()[0], (1, 0))
    x = torch.randn(1, channels, 17, 19)
    return outputs_and_gradients(lambda x: align(x, rois, (3, 4), 0.5, ratio, aligned), x)


def mmcv_align(x, rois, size, scale, ratio, aligned):
    return mmcv.ops.roi_align(x, rois, size, scale, ratio, "avg", aligned)


def nms_results(function, **options):
    torch.manual_seed(0)
    return function(*scored_boxes(), iou_threshold=0.3, **options)


@needs_compiled
@pytest.mark.parametrize(
    "compute",
    [
        *(lambda o=o: nms_results(mmcv.ops.nms, offset=o) for o in (0, 1)),
        *(
            lambda o=o, m=m: nms_results(mmcv.ops.soft_nms, offset=o, method=m, min_score=0.1)
            for o in (0, 1)
            for m in ("naive", "linear", "gaussian")
        ),
        *(lambda r=r, a=a: roi_results(mmcv_align, r, a) for r in (0, 2) for a in (True, False)),
        lambda: deform_results(1, False),
        lambda: deform_results(2, True),
    ],
)
def test_equals_compiled_mmcv(compute, monkeypatch):
    expected = compute()
    use_stand_in(monkeypatch)
    assert_all_close(compute(), expected, 1e-5)


def test_a_compiled_mmcv_is_never_replaced():
    assert sys.modules["mmcv._ext"].__file__.endswith("ext_stand_in.py") != has_compiled_ext(mmcv)


@pytest.mark.parametrize("version", [1, 2])
def test_deformable_convolution(stand_in, version):
    expected = deform_results("torchvision", version == 2)
    assert_all_close(deform_results(version, version == 2), expected, 1e-5)


@pytest.mark.parametrize("channels", [1, 3])
def test_roi_align(stand_in, channels):
    expected = roi_results(torchvision.ops.roi_align, 0, True, channels)
    assert_all_close(roi_results(mmcv_align, 0, True, channels), expected, 1e-5)


def test_nms_offset_counts_the_last_pixel(stand_in):
    boxes, scores = torch.tensor([[0.0, 0, 2, 2], [1, 0, 3, 2]]), torch.tensor([0.9, 0.8])
    assert mmcv.ops.nms(boxes, scores, 0.4)[1].tolist() == [0, 1]  # IoU 2 / 6
    assert mmcv.ops.nms(boxes, scores, 0.4, offset=1)[1].tolist() == [0]  # IoU 6 / 12


@pytest.mark.parametrize("method,decayed", [("linear", 0.8 * 2 / 3), ("gaussian", 0.8 * 0.80074)])
def test_soft_nms(stand_in, method, decayed):
    boxes, scores = torch.tensor([[1.0, 0, 3, 2], [0, 0, 2, 2]]), torch.tensor([0.8, 0.9])
    found, kept = mmcv.ops.soft_nms(boxes, scores, 0.3, sigma=0.5, method=method)
    assert kept.tolist() == [1, 0]
    assert relative_error(found, [[0, 0, 2, 2, 0.9], [1, 0, 3, 2, decayed]]) < 1e-5


def test_focal_loss_as_mmdet_calls_it_on_cuda(stand_in):
    logits, target = torch.randn(9, 4), torch.arange(9) % 5
    one_hot = F.one_hot(target)[:, :4]
    assert_all_close(
        outputs_and_gradients(
            lambda x: mmcv.ops.sigmoid_focal_loss(x, target, 2.0, 0.25, None, "none"), logits
        ),
        outputs_and_gradients(
            lambda x: py_sigmoid_focal_loss(x, one_hot, reduction="none"), logits
        ),
        1e-5,
    )


@pytest.mark.parametrize(
    "layer,named",
    [(mmcv.ops.RoIPool(2), "roi_pool_forward"), (mmcv.ops.RoIAlign(2, pool_mode="max"), "max")],
)
def test_other_ops_say_how_to_get_mmcv(stand_in, layer, named):
    with pytest.raises(NotImplementedError, match=f"{named}.*pip install.*mmcv"):
        layer(torch.rand(1, 2, 4, 4), torch.tensor([[0.0, 0, 0, 2, 2]]))


def test_offsets_larger_than_the_output_are_read_as_compiled_mmcv_reads_them():
    """DyHead relies on it. tools/check_classic.sh runs this on the compiled op."""
    x, weight = torch.randn(2, 4, 5, 6), torch.randn(3, 4, 3, 3)
    offset, mask = torch.randn(2, 18, 9, 11), torch.rand(2, 9, 9, 11)
    first = [v.flatten(1)[:, : v.shape[1] * 30].view(2, -1, 5, 6) for v in (offset, mask)]
    expected = torchvision.ops.deform_conv2d(x, first[0], weight, padding=1, mask=first[1])
    found = mmcv.ops.modulated_deform_conv2d(x, offset, mask, weight, None, 1, 1)
    assert relative_error(found, expected) < 1e-5
