"""Faster subclasses of mmdet's two-stage heads."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
import torchvision
from mmcv.ops import RoIAlign
from mmdet.models import BaseDetector, RPNHead, SingleRoIExtractor
from mmdet.models.dense_heads.base_dense_head import BaseDenseHead
from mmdet.models.roi_heads import BBoxHead, FCNMaskHead
from mmdet.models.task_modules import RandomSampler
from torch import Tensor, nn

from ..kernels.conv import is_ordinary_conv
from ..kernels.modes import is_hooked, is_unobserved
from ..ops import roi_align
from .sparse_rpn import SparseRPN, dense_rpn


class SparseRPNHead(RPNHead):
    """An RPN whose backward visits only the sampled anchors."""

    def forward_single(self, x: Tensor) -> tuple[Tensor, Tensor]:
        layers = (self.rpn_conv, self.rpn_cls, self.rpn_reg)
        if not is_unobserved(x) or any(is_hooked(c) or not is_ordinary_conv(c) for c in layers):
            return super().forward_single(x)
        if not torch.is_grad_enabled():
            return dense_rpn(layers, x)
        return SparseRPN.apply(layers, x, *(p for layer in layers for p in layer.parameters()))

    def _bbox_post_process(self, results: Any, cfg: Any, *args: Any, **kwargs: Any) -> Any:
        if results.scores.is_cpu:
            # NMS is quadratic, so a level at a time is faster. mmdet has copied cfg already.
            cfg.nms.setdefault("split_thr", 1)
        return super()._bbox_post_process(results, cfg, *args, **kwargs)


class FastRoIExtractor(SingleRoIExtractor):
    """Pools from channels-last maps, and keeps the boxes in float32 under mixed precision."""

    def forward(
        self, feats: Sequence[Tensor], rois: Tensor, roi_scale_factor: float | None = None
    ) -> Tensor:
        rois = rois.float()
        if not is_unobserved(rois, self.roi_layers):
            maps = [x.float().contiguous() for x in feats]
            return super().forward(maps, rois, roi_scale_factor).to(feats[0].dtype)
        levels = self.map_roi_levels(rois, len(feats))
        if roi_scale_factor is not None and len(feats) > 1:
            rois = self.roi_rescale(rois, roi_scale_factor)
        pooled = feats[0].new_empty(len(rois), self.out_channels, *self.roi_layers[0].output_size)
        for level, (x, layer) in enumerate(zip(feats, self.roi_layers, strict=False)):
            chosen = (levels == level).nonzero()[:, 0]
            sampling = (layer.output_size, layer.spatial_scale, layer.sampling_ratio, layer.aligned)
            if len(chosen):
                if x.is_cuda and not torch.are_deterministic_algorithms_enabled():
                    values = torchvision.ops.roi_align(x.float(), rois[chosen], *sampling)
                else:
                    values = roi_align(x, rois[chosen], *sampling)
                pooled[chosen] = values.to(pooled.dtype)
            elif x.requires_grad:  # DDP needs a gradient for every level.
                pooled[chosen] = x[0, :, :1, :1].expand(0, *pooled.shape[1:])
        return pooled


def swap_heads(model: nn.Module) -> set[nn.Module]:
    """Returns the RoIAlign layers that no longer need a particular layout."""
    freed: set[nn.Module] = set()
    part: Any
    for part in model.modules():
        if type(part) is RPNHead and part.num_convs == 1:
            if isinstance(getattr(part, "sampler", None), RandomSampler):
                part.__class__ = SparseRPNHead
        elif type(part) is SingleRoIExtractor and all(
            type(layer) is RoIAlign and layer.pool_mode == "avg" for layer in part.roi_layers
        ):
            part.__class__ = FastRoIExtractor
            freed.update(part.roi_layers)
    return freed


def heads(model: nn.Module) -> Iterator[nn.Module]:
    """The modules whose outputs are decoded into boxes, scores and masks."""
    return (m for m in model.modules() if isinstance(m, BaseDenseHead | BBoxHead | FCNMaskHead))


def takes_channels_last(model: nn.Module) -> bool:
    """False for a detector that is not known to: its heads may take views, or call ops."""
    checked = ("FasterRCNN", "MaskRCNN", "CascadeRCNN", "RetinaNet")
    return not isinstance(model, BaseDetector) or type(model).__name__ in checked
