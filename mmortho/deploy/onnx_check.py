"""Comparing an exported graph in ONNX Runtime with the model, at sizes it was not traced at."""

import copy
from collections.abc import Callable

import numpy as np
import onnx
import onnxruntime
import torch
import torch.nn.functional as F
from mmengine.model import BaseModel
from torch import Tensor

from ..errors import UserError

_TOLERANCE = 1e-3
_SHAPES = ((2, 3, 224, 224), (1, 3, 97, 203), (3, 3, 160, 64))
# Rounding can flip a near tie in NMS, so a few detections may differ.
_LEAST_AGREEMENT = 0.9


def _runner(exported: onnx.ModelProto) -> Callable[[Tensor], list[Tensor]]:
    session = onnxruntime.InferenceSession(
        exported.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    return lambda image: [torch.from_numpy(y) for y in session.run(None, {"image": image.numpy()})]


def _blotches(*shape: int) -> Tensor:
    coarse = torch.randn(*shape[:2], 9, 9, generator=torch.Generator().manual_seed(shape[-1]))
    return F.interpolate(coarse, shape[2:], mode="bicubic")


@torch.no_grad()
def check_tensors(exported: onnx.ModelProto, module: torch.nn.Module) -> str:
    run, errors = _runner(exported), []
    for shape in _SHAPES:
        expected = module(image := _blotches(*shape))
        expected = [expected] if isinstance(expected, Tensor) else expected
        for ours, theirs in zip(expected, run(image), strict=True):
            difference = (ours - theirs).abs().max() if ours.shape == theirs.shape else np.inf
            errors.append(float(difference / ours.abs().max().clamp(min=1e-12)))
    if not np.max(errors) <= _TOLERANCE:
        raise UserError(
            f"The export differs from PyTorch by {np.max(errors):.1e}; nothing was written."
        )
    return f"It matches PyTorch to {max(errors):.1e} at {len(_SHAPES)} other sizes."


def _predict(model: BaseModel, image: Tensor) -> list[Tensor]:
    """What mmdet itself predicts with no score threshold, in the graph's outputs."""
    from mmdet.structures import DetDataSample

    size, multiple = tuple(image.shape[2:]), model.data_preprocessor.pad_size_divisor
    padded = F.pad(image, (0, -size[1] % multiple, 0, -size[0] % multiple))
    sample = DetDataSample(metainfo=dict(img_shape=size, ori_shape=size, scale_factor=(1.0, 1.0)))
    heads = model.roi_head
    usual, heads.test_cfg.score_thr = heads.test_cfg.score_thr, 0.0
    found = model.predict(padded, [sample])[0].pred_instances
    heads.test_cfg.score_thr = usual
    outputs = [found.bboxes, found.scores, found.labels]
    if heads.with_mask and len(found):
        rois = F.pad(found.bboxes, (1, 0))
        masks = heads._mask_forward(model.extract_feat(padded), rois)["mask_preds"].sigmoid()
        outputs.append(masks[range(len(found)), found.labels * (masks.shape[1] > 1)])
    return outputs


def _agreeing(ours: list[Tensor], theirs: list[Tensor]) -> int:
    if not len(ours[0]) or not len(theirs[0]):
        return 0
    same = torch.ones(len(ours[0]), len(theirs[0]), dtype=torch.bool)
    for a, b, tolerance in zip(ours, theirs, (0.1, _TOLERANCE, 0, 1e-2), strict=False):
        a, b = (values.reshape(len(values), -1).float() for values in (a, b))
        same &= torch.cdist(a, b, p=np.inf) <= tolerance
    return int(same.any(1).sum())


@torch.no_grad()
def check_detector(exported: onnx.ModelProto, model: BaseModel) -> str:
    images = [_blotches(1, *shape[1:]) for shape in _SHAPES[:2]]
    # These images hold no objects, so lower the threshold until there is something to compare.
    expected = [_predict(model, image) for image in images]
    lowered = copy.deepcopy(exported)
    threshold = next(t for t in lowered.graph.initializer if t.name == "score_threshold")
    lowest = 0.99 * min(float(outputs[1].min()) for outputs in expected)
    threshold.CopyFrom(onnx.numpy_helper.from_array(np.array(lowest, np.float32), threshold.name))
    run = _runner(lowered)
    results = [run(image) for image in images]
    agreeing = sum(map(_agreeing, expected, results))
    total = sum(max(len(a[0]), len(b[0])) for a, b in zip(expected, results, strict=True))
    if agreeing < _LEAST_AGREEMENT * total:
        raise UserError(
            f"Only {agreeing} of {total} detections match PyTorch's; nothing was written."
        )
    return f"{agreeing} of {total} detections match PyTorch's at {len(images)} other sizes."
