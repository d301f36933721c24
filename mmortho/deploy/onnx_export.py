"""Writing ONNX, and checking it against PyTorch before it takes its name."""

import inspect
import io
import json
import warnings
from typing import Any

import onnx
import torch
from torch import nn

from ..errors import UserError
from ..files import Output
from ..settings.image_size import input_size, resize_step
from ..settings.parts import dataset_cfg, loads_files, preprocessor_cfg
from .detector_graph import DetectorGraph
from .onnx_check import check_detector, check_tensors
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


def _metadata(trained: Trained) -> dict[str, object]:
    cfg, settings = trained.cfg, trained.model.data_preprocessor
    swaps = any(preprocessor_cfg(cfg).get(key) for key in ("to_rgb", "bgr_to_rgb", "rgb_to_bgr"))
    short, long = input_size(cfg) or (None, None)
    return {
        "classes": trained.classes,
        "channels": "RGB" if swaps == loads_files(dataset_cfg(cfg, "test")) else "BGR",
        "mean": settings.mean.flatten().tolist() if hasattr(settings, "mean") else [0, 0, 0],
        "std": settings.std.flatten().tolist() if hasattr(settings, "std") else [1, 1, 1],
        "pixel_range": trained.run.pixel_range or None,
        "keep_ratio": bool((resize_step(cfg) or {}).get("keep_ratio")),
        "scale": (resize_step(cfg) or {}).get("scale"),
        "image_size": long if short == long else None,
    }


def export_onnx(trained: Trained, output: Output, backbone_only: bool = False) -> str:
    """Write the model, or its backbone, with free sizes. Returns how the check went."""
    model = trained.model
    if backbone_only:
        stages = [f"stage{index + 1}" for index in sorted(model.backbone.out_indices)]
        axes = {name: {0: "batch", 2: f"{name}_height", 3: f"{name}_width"} for name in stages}
        exported = _trace(model.backbone, axes, batched=True)
        verdict = check_tensors(exported, model.backbone)
    elif trained.classifies:
        exported = _trace(model, {"logits": {0: "batch"}}, batched=True)
        verdict = check_tensors(exported, model)
    else:
        graph = DetectorGraph(model)
        exported = _trace(graph, {name: {0: "objects"} for name in graph.outputs}, batched=False)
        verdict = check_detector(exported, model)
    onnx.helper.set_model_props(exported, {k: json.dumps(v) for k, v in _metadata(trained).items()})
    output.write(exported.SerializeToString())
    return verdict
