"""Counting a model's parameters and multiply-adds."""

import copy
import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
import torchvision  # noqa: F401 (registers its ops)
from mmengine.config import Config
from mmengine.model import BaseModel
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from ..settings.families import smallest_input
from ..settings.image_size import input_size
from ..settings.parts import nested_dicts
from ..speed.masks import predict_run_lengths


def _deformable_cost(x: Sequence[int], weight: Sequence[int], *_: Any, **sizes: Any) -> int:
    return 2 * math.prod(sizes["out_shape"]) * math.prod(weight[1:])


def counted_size(cfg: Config, asked: Sequence[int] | None = None) -> tuple[int, int]:
    """The height and width at which a model's cost is given: its test size, unless ``asked``."""
    sides = [max(side, smallest_input(cfg)) for side in asked or input_size(cfg) or [224]]
    return sides[0], sides[-1]


def random_prediction(model: BaseModel, height: int, width: int) -> Callable[[], object]:
    """A call that runs the model on one random image. It takes away the model's thresholds."""
    multiple = getattr(model.data_preprocessor, "pad_size_divisor", 1)
    padded = tuple(math.ceil(side / multiple) * multiple for side in (height, width))
    image = torch.randn(1, 3, *padded, generator=torch.Generator().manual_seed(0))
    image = image.to(next(model.parameters()).device)
    if hasattr(model, "head"):
        return partial(model, image)
    from mmdet.structures import DetDataSample

    predict_run_lengths(model)
    # With no threshold, the heads run on as many boxes as testing allows.
    for limits in nested_dicts([getattr(part, "test_cfg", None) for part in model.modules()]):
        if "score_thr" in limits:
            limits["score_thr"] = 0.0
    size = (height, width)
    sizes = dict(img_shape=size, ori_shape=size, pad_shape=padded, batch_input_shape=padded)
    sample = DetDataSample(
        metainfo=dict(sizes, scale_factor=(1.0, 1.0), border=(0, height, 0, width))
    )
    return partial(model, image, [sample], mode="predict")


def _flops_by_module(model: BaseModel, height: int, width: int) -> Counter[str]:
    """What each module computes itself, by torch's counter. The model's own share is under ""."""
    deformable = {torch.ops.torchvision.deform_conv2d: _deformable_cost}
    counter = FlopCounterMode(display=False, custom_mapping=deformable)
    costs: Counter[str] = Counter()
    running = [""]

    def settle() -> None:
        costs[running[-1]] += counter.get_total_flops() // 2 - costs.total()

    def enter(name: str, *_: object) -> None:
        settle()
        running.append(name)

    def leave(*_: object) -> None:
        settle()
        running.pop()

    for name, module in model.named_modules():
        module.register_forward_pre_hook(partial(enter, name))
        module.register_forward_hook(leave)
    with torch.no_grad(), counter:
        # The counter fails on a view of a trainable parameter, as DETR's queries are.
        random_prediction(model.eval().requires_grad_(False), height, width)()
    return costs


def _by_part(counts: Counter[str]) -> Counter[str]:
    parts: Counter[str] = Counter()
    for name, count in counts.items():
        parts[name.partition(".")[0]] += count
        # All that a block with a wavelet computes itself is LL, for its shortcut.
        attends = {"attn", "wavelet"} & set(name.split(".")) or f"{name}.wavelet" in counts
        if attends and name.startswith("backbone."):
            parts["attention"] += count
    return parts


def measure(model: nn.Module, height: int, width: int) -> dict[str, Any]:
    """Count for one image, by part. One multiply-add is one FLOP, as in the papers.

    Convolutions and matrix products are counted; norms, activations and pooling are not.
    """
    parameters = Counter({name: value.numel() for name, value in model.named_parameters()})
    flops = _flops_by_module(copy.deepcopy(model), height, width)
    sizes, costs = _by_part(parameters), _by_part(flops)
    parts = [*(part for part in sizes if part != "attention"), "attention"]
    return {
        "input": [height, width],
        "parameters": parameters.total(),
        "trainable_parameters": sum(p.numel() for p in model.parameters() if p.requires_grad),
        "flops": flops.total(),
        "parts": {part: {"parameters": sizes[part], "flops": costs[part]} for part in parts},
    }
