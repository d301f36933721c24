"""Recording what a model's attention does on one image."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from mmengine.dataset import pseudo_collate
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from ..backbones import StagedBackbone
from ..errors import UserError
from ..layers import ChannelGate, WaveletAttention
from .host_pipeline import Preparer
from .trained import Trained

_ROI_HEADS = ("StandardRoIHead", "CascadeRoIHead")  # Those whose logits for a box we can ask


@dataclass
class Observation:
    image: np.ndarray  # The model's input without its padding, as RGB from 0 to 1.
    # By stage: the first gate's filters; and the (blocks, channels) factors of all its gates.
    filters: dict[str, Tensor] = field(default_factory=dict)
    gates: dict[str, Tensor] = field(default_factory=dict)
    # By stage: LL and LH + HL, each (C, H, W).
    bands: dict[str, tuple[Tensor, Tensor]] = field(default_factory=dict)
    # By caption: a class-activation map of the image's size.
    activations: dict[str, Tensor] = field(default_factory=dict)


def _watch_attention(stage: nn.Module, name: str, seen: Observation) -> list[RemovableHandle]:
    def gate(layer: ChannelGate, inputs: tuple[Tensor]) -> None:
        seen.filters.setdefault(name, layer.bank().detach())
        factors = layer.gates(inputs[0])
        seen.gates[name] = torch.cat([seen.gates[name], factors]) if name in seen.gates else factors

    def wavelet(layer: WaveletAttention, inputs: tuple[Tensor]) -> None:
        low, detail = layer.bands(inputs[0])
        seen.bands[name] = low[0], detail[0]

    handles = []
    for module in stage.modules():
        if isinstance(module, ChannelGate):
            handles.append(module.register_forward_pre_hook(gate))
        elif isinstance(module, WaveletAttention):
            handles.append(module.register_forward_pre_hook(wavelet))
    return handles


def _evidence(trained: Trained, features: Any, sample: Any) -> dict[str, Tensor]:
    """By caption, the logit of each of the likeliest classes, less the mean over classes."""
    model, names = trained.model, trained.classes
    if trained.classifies:
        logits = model.head(features)[0]
        best = sample.pred_score.topk(min(3, len(names) - 1)).indices.tolist()
        return {f"{names[i]} {sample.pred_score[i]:.2f}": logits[i] - logits.mean() for i in best}
    found = sample.pred_instances
    if type(getattr(model, "roi_head", None)).__name__ not in _ROI_HEADS or not len(found):
        return {}
    found = found[found.scores >= (least := min(0.5, float(found.scores.max())))]
    boxes = found.bboxes * found.bboxes.new_tensor(sample.scale_factor).repeat(2)
    stage = (0,) if hasattr(model.roi_head, "num_stages") else ()  # A cascade's first head
    logits = model.roi_head._bbox_forward(*stage, features, F.pad(boxes, (1, 0)))["cls_score"]
    evidence = {}
    for label in list(dict.fromkeys(found.labels.tolist()))[:3]:
        own = logits[found.labels == label]
        caption = f"{names[label]}: {len(own)} found, scoring {least:.2f} or more"
        evidence[caption] = (own[:, label] - own.mean(1)).sum()
    return evidence


def _differentiable_features(trained: Trained, image: Tensor) -> tuple[Any, Sequence[Tensor]]:
    """What the heads read, and the maps in which to look for their evidence."""
    model = trained.model
    if not trained.classifies:
        with torch.no_grad():
            features = model.extract_feat(image)
        return features, [y.requires_grad_() for y in features]
    maps: list[Tensor] = []
    stages = model.backbone.stages
    handles = [stage.register_forward_hook(lambda _, __, y: maps.append(y)) for stage in stages]
    features = model.extract_feat(image.requires_grad_())
    for handle in handles:
        handle.remove()
    shaped = [y for y in maps if min(y.shape[2:]) >= 4] or maps[:1]
    return features, shaped[-1:]


def _activation_map(logit: Tensor, sources: Sequence[Tensor], size: Sequence[int]) -> Tensor:
    """Gradient times activation (HiResCAM); on a pooled linear head it is the classic CAM."""
    gradients = torch.autograd.grad(logit, sources, retain_graph=True, allow_unused=True)
    heat = torch.zeros(*size)
    for source, gradient in zip(sources, gradients, strict=True):
        if gradient is not None:
            cells = (gradient * source.detach()).sum(1, keepdim=True).relu()
            cells *= cells.numel() / sources[0][0, 0].numel()  # A coarse cell covers more pixels.
            heat += F.interpolate(cells, size, mode="bilinear")[0, 0]
    return heat


def observe(trained: Trained, bgr: np.ndarray) -> Observation:
    model = trained.model
    if not isinstance(model.backbone, StagedBackbone):
        raise UserError(f"explain needs one of our backbones, not {type(model.backbone).__name__}.")
    prepare = Preparer(trained.cfg)
    item = prepare(bgr)
    pixels = item["inputs"].permute(1, 2, 0).numpy() / 255
    seen = Observation(pixels if prepare.takes_rgb else pixels[..., ::-1])
    data = model.data_preprocessor(pseudo_collate([item]), False)

    stages = dict(enumerate(model.backbone.stages, start=1))
    handles = [
        h for n, stage in stages.items() for h in _watch_attention(stage, f"stage {n}", seen)
    ]
    with torch.no_grad():
        sample = model(**data, mode="predict")[0]
    for handle in handles:
        handle.remove()

    features, sources = _differentiable_features(trained, data["inputs"])
    evidence = _evidence(trained, features, sample)
    for caption, logit in evidence.items():
        heat = _activation_map(logit, sources, data["inputs"].shape[2:])
        seen.activations[caption] = heat[: pixels.shape[0], : pixels.shape[1]]
    return seen
