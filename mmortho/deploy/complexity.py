"""Counting a model's parameters and multiply-adds."""

from collections import Counter
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ..layers import ChannelGate, WaveletAttention


def _layer_cost(layer: Any, x: Tensor, y: Tensor) -> int:
    if isinstance(layer, ChannelGate):
        pooling = x.numel() if x.shape[2:] != layer.filters.shape[-2:] else 0
        weights = layer.filters.numel() + layer.fc1.weight.numel() + layer.fc2.weight.numel()
        return pooling + weights + y.numel()
    weight = getattr(layer, "weight", None)
    if weight is None or weight.dim() < 2:
        return 0
    return (x if isinstance(layer, nn.ConvTranspose2d) else y).numel() * weight[0].numel()


def _run(model: Any, image: Tensor) -> None:
    features = model.extract_feat(image)
    if not hasattr(model, "roi_head"):
        (model.head if hasattr(model, "head") else model.bbox_head)(features)
        return
    model.rpn_head(features)
    # The heads run on as many boxes as testing allows. Their cost does not depend on where.
    limits = {"bbox": model.test_cfg.rpn.max_per_img, "mask": model.test_cfg.rcnn.max_per_img}
    for part, boxes in limits.items():
        if (heads := getattr(model.roi_head, f"{part}_head", None)) is not None:
            pool: Any = getattr(model.roi_head, f"{part}_roi_extractor")
            pool = pool[0] if isinstance(pool, nn.ModuleList) else pool
            pooled = image.new_zeros(boxes, pool.out_channels, *pool.roi_layers[0].output_size)
            for head in heads if isinstance(heads, nn.ModuleList) else [heads]:
                head(pooled)


def measure(model: Any, height: int, width: int) -> dict[str, Any]:
    """Count for one image, by part. One multiply-add is one FLOP, as in the papers.

    Convolutions, linear layers and attention are counted; norms, activations and pooling are not.
    """
    costs: Counter[str] = Counter()

    def count(name: str, layer: nn.Module, inputs: tuple, output: Any) -> None:
        if inputs and isinstance(inputs[0], Tensor) and isinstance(output, Tensor):
            cost = _layer_cost(layer, inputs[0], output)
            if name.endswith(".attn") and not isinstance(layer, ChannelGate | nn.Identity):
                cost += 2 * output.numel()  # A baseline's pooling and scaling
            costs[name.partition(".")[0]] += cost
            costs["attention"] += cost if ".attn" in name else 0

    def count_bands(layer: WaveletAttention, x: Tensor) -> tuple[Tensor, Tensor]:
        low, detail = WaveletAttention.bands(layer, x)
        for part in ("backbone", "attention"):
            costs[part] += low.numel() * (layer.filters.numel() + 1)
        return low, detail

    handles = [m.register_forward_hook(partial(count, name)) for name, m in model.named_modules()]
    wavelets: list[Any] = [m for m in model.modules() if isinstance(m, WaveletAttention)]
    for layer in wavelets:
        layer.bands = partial(count_bands, layer)
    with torch.no_grad():
        _run(model.eval(), torch.zeros(1, 3, height, width))
    for handle in handles:
        handle.remove()
    for layer in wavelets:
        del layer.bands

    sizes: Counter[str] = Counter()
    for name, parameter in model.named_parameters():
        sizes[name.partition(".")[0]] += parameter.numel()
        sizes["attention"] += parameter.numel() if ".attn." in name else 0
    parts = [part for part in sizes if part != "attention"]
    return {
        "input": [height, width],
        "parameters": sum(sizes[part] for part in parts),
        "trainable_parameters": sum(p.numel() for p in model.parameters() if p.requires_grad),
        "flops": sum(costs[part] for part in parts),
        "parts": {p: {"parameters": sizes[p], "flops": costs[p]} for p in [*parts, "attention"]},
    }
