"""Letting an R-CNN predict run lengths. MMDetection holds every mask at the image's full size."""

from functools import partial

from mmengine.config import ConfigDict
from torch import Tensor, nn

from ..data.mask_pasting import paste_mask


def _run_lengths(
    head: nn.Module,
    mask_preds: Tensor,
    bboxes: Tensor,
    labels: Tensor,
    img_meta: dict,
    rcnn_test_cfg: ConfigDict,
    rescale: bool = False,
    activate_map: bool = False,
) -> Tensor | list[dict]:
    threshold = rcnn_test_cfg.mask_thr_binary
    if activate_map or not rescale or threshold <= 0:
        given = mask_preds, bboxes, labels, img_meta, rcnn_test_cfg, rescale, activate_map
        return type(head)._predict_by_feat_single(head, *given)  # type: ignore[attr-defined]
    bboxes /= bboxes.new_tensor(img_meta["scale_factor"]).repeat(2)  # In place, as the host does
    chances = mask_preds[range(len(labels)), labels * (not head.class_agnostic)].float().sigmoid()
    pairs = zip(chances.cpu().numpy(), bboxes.tolist(), strict=True)
    height, width = img_meta["ori_shape"][:2]
    return [paste_mask(mask, box, height, width, threshold) for mask, box in pairs]


def predict_run_lengths(model: nn.Module) -> None:
    """For callers that only score, draw or write the masks. The hosts' tools expect tensors."""
    for head in model.modules():
        paste = getattr(type(head), "_predict_by_feat_single", None)
        if getattr(paste, "__qualname__", "").startswith("FCNMaskHead."):
            head._predict_by_feat_single = partial(_run_lengths, head)  # type: ignore[assignment]
