"""Faster and Mask R-CNN's prediction in traceable operations, through NMS."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import nms, roi_align

from ..errors import UserError

_LARGEST_GROWTH = math.log(1000 / 16)  # mmdet's limit on a box's predicted change of scale


def _decode(coder: Any, boxes: Tensor, deltas: Tensor, limits: Tensor) -> Tensor:
    deltas = deltas * torch.tensor(coder.stds) + torch.tensor(coder.means)
    size = boxes[:, 2:] - boxes[:, :2]
    centre = (boxes[:, :2] + boxes[:, 2:]) * 0.5 + size * deltas[:, :2]
    half = size * deltas[:, 2:].clamp(-_LARGEST_GROWTH, _LARGEST_GROWTH).exp() * 0.5
    corners = torch.cat([centre - half, centre + half], 1)
    return torch.minimum(corners.clamp(min=0), limits) if coder.clip_border else corners


def _best(scores: Tensor, count: int) -> Tensor:
    return scores.sort(descending=True)[1][:count]


def _pool(extractor: Any, features: Sequence[Tensor], boxes: Tensor) -> Tensor:
    rois = F.pad(boxes, (1, 0))
    levels = extractor.map_roi_levels(rois, len(extractor.roi_layers))
    pooled, places = [], []
    for level, (x, layer) in enumerate(zip(features, extractor.roi_layers, strict=False)):
        places.append((levels == level).nonzero()[:, 0])
        sampling = (layer.output_size, layer.spatial_scale, layer.sampling_ratio, layer.aligned)
        pooled.append(roi_align(x, rois[places[-1]], *sampling))
    return torch.cat(pooled)[torch.cat(places).sort()[1]]


class DetectorGraph(nn.Module):
    """Maps one normalised (1, 3, H, W) image to boxes, scores, labels and 28x28 masks."""

    score_threshold: Tensor

    def __init__(self, model: Any) -> None:
        super().__init__()
        tested = model.test_cfg
        if (
            type(getattr(model, "roi_head", None)).__name__ != "StandardRoIHead"
            or not model.with_neck
            or tested.rcnn.nms.type != "nms"
            or not model.rpn_head.use_sigmoid_cls
            or model.roi_head.bbox_head.custom_cls_channels
        ):
            raise UserError(
                "Only a standard Faster or Mask R-CNN with an FPN and plain NMS exports whole. "
                "Add --backbone to export the backbone."
            )
        self.model = model
        self.outputs = ["boxes", "scores", "labels", *["masks"] * model.roi_head.with_mask]
        self.register_buffer("score_threshold", torch.tensor(float(tested.rcnn.score_thr)))

    def _proposals(self, features: Sequence[Tensor], limits: Tensor) -> Tensor:
        head, cfg = self.model.rpn_head, self.model.test_cfg.rpn
        all_boxes, all_scores = [], []
        for level, (logits, deltas) in enumerate(zip(*head(features), strict=True)):
            anchors = head.prior_generator.single_level_grid_priors(
                logits.shape[2:], level, device="cpu"
            )
            scores = logits.permute(0, 2, 3, 1).reshape(-1).sigmoid()
            best = _best(scores, cfg.nms_pre)
            deltas = deltas.permute(0, 2, 3, 1).reshape(-1, 4)
            boxes, scores = (
                _decode(head.bbox_coder, anchors[best], deltas[best], limits),
                scores[best],
            )
            large = ((boxes[:, 2:] - boxes[:, :2]).amin(1) > cfg.min_bbox_size).nonzero()[:, 0]
            kept = large[nms(boxes[large], scores[large], cfg.nms.iou_threshold)]
            all_boxes.append(boxes[kept])
            all_scores.append(scores[kept])
        return torch.cat(all_boxes)[_best(torch.cat(all_scores), cfg.max_per_img)]

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        heads, cfg = self.model.roi_head, self.model.test_cfg.rcnn
        height, width = image.shape[2:]
        limits = torch.stack([torch.as_tensor(side) for side in (width, height) * 2]).float()
        multiple = self.model.data_preprocessor.pad_size_divisor
        right, bottom = ((multiple - side % multiple) % multiple for side in (width, height))
        features = self.model.extract_feat(F.pad(image, (0, right, 0, bottom)))

        proposals = self._proposals(features, limits)
        logits, deltas = heads.bbox_head(_pool(heads.bbox_roi_extractor, features, proposals))
        classes = heads.bbox_head.num_classes
        scores = logits.softmax(1)[:, :classes]
        row, labels = (scores > self.score_threshold).nonzero().unbind(1)
        scores = scores.reshape(-1)[row * classes + labels]
        chosen = row if heads.bbox_head.reg_class_agnostic else row * classes + labels
        boxes = _decode(
            heads.bbox_head.bbox_coder, proposals[row], deltas.reshape(-1, 4)[chosen], limits
        )
        # Shifted apart by class, boxes of different classes never overlap.
        shift = 0 if cfg.nms.get("class_agnostic") else labels[:, None] * (limits.max() + 1)
        kept = nms(boxes + shift, scores, cfg.nms.iou_threshold)[: cfg.max_per_img]
        boxes, scores, labels = boxes[kept], scores[kept], labels[kept]
        if not heads.with_mask:
            return boxes, scores, labels

        # One spare box keeps the mask head's convolutions from meeting an empty batch.
        padded = torch.cat([boxes, limits[None] * torch.tensor([0.0, 0.0, 1.0, 1.0])])
        masks = heads.mask_head(_pool(heads.mask_roi_extractor, features, padded))
        channel = 0 if heads.mask_head.class_agnostic else labels
        rows = torch.arange(labels.shape[0]) * masks.shape[1] + channel
        return boxes, scores, labels, masks.flatten(0, 1)[rows].sigmoid()
