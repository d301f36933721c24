"""Writing ONNX, and checking it against PyTorch before it takes its name."""

import copy
import inspect
import io
import json
import warnings
from dataclasses import asdict
from typing import Any

import onnx
import torch
from mmengine.model import BaseModel
from torch import nn

from ..backbones.block import ResidualBlock
from ..errors import UserError
from ..layers import ChannelGate
from ..settings.families import box_limits
from ..settings.image_size import input_size
from .detector_graph import DetectorGraph
from .host_pipeline import plain_preprocessing
from .onnx_check import check_detector, check_tensors
from .onnx_runtime import ONNX_FORMAT
from .trained import Trained

_OPSET = 17


def _trace(graph: nn.Module, outputs: dict[str, dict[int, str]], batched: bool) -> onnx.ModelProto:
    free = {0: "batch", 2: "height", 3: "width"} if batched else {2: "height", 3: "width"}
    # The tracing exporter takes seconds, handles NMS's output size, and exists in every torch.
    takes_dynamo = "dynamo" in inspect.signature(torch.onnx.export).parameters
    options: dict[str, Any] = {"dynamo": False} if takes_dynamo else {}
    file: Any = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # The check afterwards answers the tracer's doubts.
        try:
            torch.onnx.export(
                graph.eval(),
                (torch.randn(1, 3, 120, 152),),
                file,
                input_names=["image"],
                output_names=list(outputs),
                dynamic_axes={"image": free, **outputs},
                opset_version=_OPSET,
                **options,
            )
        except RuntimeError as error:
            raise UserError(f"This model does not export: {str(error).splitlines()[0]}") from error
    return onnx.load_from_string(file.getvalue())


def _metadata(trained: Trained, task: str) -> dict[str, object]:
    preprocessing, limits = plain_preprocessing(trained.cfg), box_limits(trained.cfg)
    short, long = input_size(trained.cfg) or (None, None)
    meta = {
        "mmortho": ONNX_FORMAT,
        "task": task,
        "classes": trained.classes,
        "category_ids": trained.category_ids,
        "image_size": long if short == long else None,
        "pixel_range": trained.run.pixel_range,
        "data": trained.checkpoint.meta.get("data"),
        **(asdict(preprocessing) if preprocessing else {}),
    }
    if task == "classification":
        is_multiple = "MultiLabel" in type(trained.model.head).__name__
        meta["activation"] = "sigmoid" if is_multiple else "softmax"
    if task == "detection":
        meta.update(max_detections=limits.max_per_img, mask_threshold=limits.get("mask_thr_binary"))
    return meta


@torch.no_grad()
def _without_idle_gates(model: BaseModel) -> BaseModel:
    """A gate frozen at its neutral start only halves its map, as the norm before it can."""
    for block in (model := copy.deepcopy(model)).modules():
        if not (isinstance(block, ResidualBlock) and isinstance(gate := block.attn, ChannelGate)):
            continue
        if type(gate).forward is ChannelGate.forward and not gate.fc2.weight.any():
            for parameter in block.norm(block.attended_step).parameters():
                parameter.mul_(0.5)
            block.attn = None
    return model


def trace_detector(model: BaseModel) -> onnx.ModelProto:
    graph = DetectorGraph(_without_idle_gates(model))
    return _trace(graph, {name: {0: "objects"} for name in graph.outputs}, batched=False)


def export_onnx(trained: Trained, backbone_only: bool = False) -> tuple[bytes, str]:
    """The model, or its backbone, with free sizes; and how the check against PyTorch went."""
    model = trained.model
    task = "features" if backbone_only else "classification" if trained.classifies else "detection"
    if backbone_only:
        stages = [f"stage{index + 1}" for index in sorted(model.backbone.out_indices)]
        axes = {name: {0: "batch", 2: f"{name}_height", 3: f"{name}_width"} for name in stages}
        exported = _trace(_without_idle_gates(model.backbone), axes, batched=True)
        verdict = check_tensors(exported, model.backbone)
    elif trained.classifies:
        exported = _trace(_without_idle_gates(model), {"logits": {0: "batch"}}, batched=True)
        verdict = check_tensors(exported, model)
    else:
        exported = trace_detector(model)
        verdict = check_detector(exported, model)
    meta = {key: json.dumps(value) for key, value in _metadata(trained, task).items()}
    onnx.helper.set_model_props(exported, meta)
    return exported.SerializeToString(), verdict
