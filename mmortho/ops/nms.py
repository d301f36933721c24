"""Non-maximum suppression, with mmcv's conventions."""

import torch
import torchvision
from torch import Tensor

NAIVE, LINEAR, GAUSSIAN = range(3)


def _with_offset(boxes: Tensor, offset: int) -> Tensor:
    """mmcv's ``offset=1`` counts a box's last row and column as inside it."""
    boxes = boxes.float()
    return torch.cat([boxes[:, :2], boxes[:, 2:] + offset], dim=1) if offset else boxes


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int = 0) -> Tensor:
    """Return the indices of the kept (x1, y1, x2, y2) boxes, best first."""
    return torchvision.ops.nms(_with_offset(boxes, offset), scores.float(), iou_threshold)


def soft_nms(
    boxes: Tensor,
    scores: Tensor,
    iou_threshold: float,
    sigma: float,
    min_score: float,
    method: int,
    offset: int = 0,
) -> tuple[Tensor, Tensor]:
    """Soft-NMS (Bodla et al., 2017). Return the kept indices and their decayed scores."""
    boxes, scores = _with_offset(boxes, offset), scores.float().clone()
    remaining = torch.arange(len(boxes), device=boxes.device)
    kept = []
    while len(remaining):
        best = remaining[scores[remaining].argmax()]
        kept.append(int(best))
        remaining = remaining[remaining != best]
        iou = torchvision.ops.box_iou(boxes[best][None], boxes[remaining])[0].nan_to_num()
        if method == GAUSSIAN:
            scores[remaining] *= torch.exp(-iou * iou / sigma)
        else:
            decay = 1 - iou if method == LINEAR else torch.zeros_like(iou)
            scores[remaining] *= torch.where(iou >= iou_threshold, decay, 1)
        remaining = remaining[scores[remaining] >= min_score]
    indices = torch.tensor(kept, dtype=torch.long, device=boxes.device)
    return indices, scores[indices]
